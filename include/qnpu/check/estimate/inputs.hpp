// Inputs that a kernel reads wrongly: from other places, with bits stuck, or not at all.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "qnpu/check/estimate/sample.hpp"

namespace qnpu::detail::estimate {
inline namespace QNPU_BUILD {

/// There are hundreds of candidates, so each must first give a few of the wrong elements exactly.
/// For that, only the codes that those elements read are written to a copy of the input.
class InputCandidates {
 public:
  InputCandidates(const Sums& sums, std::size_t input, const Sample& sample,
                  const Observed& observed, const RunOptions& options, const Propose& propose)
      : sums_(sums),
        given_(sums.trial->call.inputs[input]),
        input_(input),
        role_(input_role(sums.trial->call, input)),
        samples_(sample_of(sample.wrong_positions(), 24)),
        observed_(observed),
        options_(options),
        propose_(propose),
        copy_(*sums.trial) {}

  void run() {
    const TensorInfo& info = given_.info();
    const Result<Tensor> codes = given_.clone();
    if (!codes || given_.elements() == 0 || is_packed(info.dtype) || !has_cheap_samples()) {
      return;
    }
    copy_.call.inputs[input_] = *codes;
    const Result<Tracer> tracer = make_tracer(copy_);
    if (!tracer || !*tracer) {
      return;
    }
    tracer_ = *tracer;
    misplaced();
    if (is_activation_type(info.dtype)) {
      stuck_bits();
      other_contents();
    }
  }

 private:
  /// The value that the kernel takes for the one at a position.
  using Read = std::function<double(Index)>;

  const Case& call() const { return sums_.trial->call; }
  bool has_windows() const {
    return sums_.products && (sums_.stage->has_bias || sums_.products->pool);
  }
  bool is_elementwise() const {
    return !sums_.products && given_.info().shape == call().outputs[0].info().shape;
  }
  bool has_cheap_samples() const {
    return has_windows() || is_elementwise() || given_.elements() <= 1 << 13;
  }

  /// The input's positions that an output element depends on.
  template <class Visit>
  void for_each_source(Index position, Visit visit) const {
    if (has_windows()) {
      const Products& products = *sums_.products;
      const Cell cell = products.cell(position);
      const Index inputs = products.geometry.filter.inputs;
      const Index first = products.group_of(cell.channel) * inputs;
      List<Index> pixels;
      products.taps(cell, pixels);
      for (const Index pixel : pixels) {
        for (Index i = first; pixel >= 0 && i < first + inputs; ++i) {
          visit(pixel + i * products.geometry.input.channel_stride());
        }
      }
    } else if (is_elementwise()) {
      visit(position);
    } else {
      for (Index i = 0; i < given_.elements(); ++i) {
        visit(i);
      }
    }
  }

  void add(const Fault& fault, const Read& read) {
    for (const Index position : samples_) {
      for_each_source(position, [&](Index i) { copy_.call.inputs[input_].set(i, read(i)); });
      const Step step = tracer_(position);
      if (!observed_.elements[position].agrees(step.stage.bounds.clamp(step.unclamped))) {
        return;
      }
    }
    Result<Tensor> whole = Tensor::allocate(given_.info());
    if (!whole) {
      return;
    }
    for (Index i = 0; i < given_.elements(); ++i) {
      whole->set(i, read(i));
    }
    Trial trial = *sums_.trial;
    trial.call.inputs[input_] = *whole;
    if (const Result<Sums> sums = sums_of(trial, sums_.faults + Faults{fault}, options_)) {
      propose_(*sums);
    }
  }

  void misplaced() {
    const TensorInfo& info = given_.info();
    const int rank = info.shape.rank();
    const std::string remedy = ": check the addresses that it reads from.";
    const Arrangements orders(info.shape, info.layout, {Grid(info).channels_first ? 1 : rank - 1});
    for (const Arrangement& order : orders.all()) {
      add({"misplaced", "input",
           "The kernel computes as if the elements of " + role_ + " were " + order.text + remedy,
           order.bits + 2},
          [&](Index position) {
            const Index from = order.source(position);
            return from < 0 ? 0 : given_.get(from);
          });
    }
    for (int axis = 1; axis <= rank; ++axis) {
      const Index size = info.shape.product(axis, rank);
      if (size < given_.elements()) {
        add({"misplaced", "input",
             "The kernel reads the first " + std::to_string(size) + " of the elements of " + role_ +
                 " again and again" + remedy,
             6},
            [&](Index position) { return given_.get(position % size); });
      }
    }
  }

  void stuck_bits() {
    const DType dtype = given_.info().dtype;
    for (int bit = 0; bit < bits_of(dtype); ++bit) {
      for (const Index value : {0, 1}) {
        add({"bits", "input",
             "The kernel reads " + role_ + " with bit " + std::to_string(bit) + " stuck at " +
                 std::to_string(value) + ": check the data lines, and any mask on the way in.",
             8},
            [&](Index position) {
              const auto code = static_cast<Index>(given_.get(position));
              return in_type((code & ~power_of_two(bit)) | value << bit, dtype);
            });
      }
    }
  }

  void other_contents() {
    // In a product, blank inputs look just like blank weights.
    if (sums_.products) {
      return;
    }
    add({"unwritten", "input", "The kernel reads the code 0 in place of " + role_ + ".", 5},
        [](Index) { return 0; });
    if (call().inputs.size() != 2) {
      return;
    }
    add({"attribute", "operands", "The kernel leaves out " + role_ + ".", 4},
        [&](Index) { return given_.info().quant.zero_point(); });
    const Tensor& other = call().inputs[1 - input_];
    if (other.elements() >= given_.elements() && other.info().dtype == given_.info().dtype) {
      add({"attribute", "operands",
           "The kernel reads the codes of its other input in place of " + role_ + ".", 5},
          [&](Index position) { return other.get(position); });
    }
  }

  const Sums& sums_;
  const Tensor& given_;
  std::size_t input_;
  std::string role_;
  List<Index> samples_;
  const Observed& observed_;
  const RunOptions& options_;
  const Propose& propose_;
  /// The tracer reads it.
  Trial copy_;
  Tracer tracer_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail::estimate
