// The kernels of the operators in double that work element by element, or row by row. The other
// plans hold the products and the windows.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "qnpu/kernels/common/byte_map.hpp"
#include "qnpu/kernels/reals/plan_bytes.hpp"
#include "qnpu/kernels/reals/plan_products.hpp"
#include "qnpu/kernels/reals/plan_windows.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/common/run_byte_map.hpp"
#include "qnpu/kernels/reals/run.hpp"
#endif

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// Any elementwise operator from one tensor of bytes to another, beside constant single numbers.
template <class Derived = DoubleParams>
class RealTableKernel {
 public:
  using Params = Derived;

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    constexpr std::int64_t entries = 256;
    isa_ = isa;
    elements_ = outputs[0].elements();
    source_ = inputs[0].shape == outputs[0].shape ? 0 : inputs.size() - 1;
    const auto has_bytes = [&](const TensorInfo& tensor) {
      return is_8_bit(tensor.dtype) && !tensor.quant.is_per_channel() &&
             tensor.shape == outputs[0].shape;
    };
    const auto is_number = [](const AnyConstView& input) {
      return input.elements() == 1 && input.data != nullptr;
    };
    if (elements_ < entries || !has_bytes(inputs[source_]) || !has_bytes(outputs[0]) ||
        (inputs.size() > 1 && !is_number(inputs[1 - source_]))) {
      return false;
    }
    std::vector<AnyConstView> views(inputs.begin(), inputs.end());
    views[source_].data = simd::every_byte.bytes;
    double results[entries];
    params.fill(Operands(views), {0, entries}, results);
    for (std::int64_t i = 0; i < entries; ++i) {
      write_value(outputs[0].dtype, map_.table, i, params.output.stored(results[i], i));
    }
    return true;
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return 2 * elements_; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const Interval range = part.of(elements_, memory_alignment);
    with_tier(isa_, [&](auto tier) {
      simd::map_bytes<decltype(tier)>(
          map_, static_cast<const std::uint8_t*>(in[source_].data()) + range.begin,
          static_cast<std::uint8_t*>(out[0].data) + range.begin, range.size());
    });
  }

 private:
  Isa isa_ = Isa::reference;
  std::int64_t elements_ = 0;
  std::size_t source_ = 0;
  simd::ByteMap map_ = {};
};

template <class Estimator = RealEstimator<>>
class RealMapKernel {
 public:
  using Params = DoubleParams;

  explicit RealMapKernel(const simd::RealMap& map) : map_(map) {}

  bool prepare(const Params& params, Inputs inputs, Outputs outputs, Isa isa) {
    elements_ = outputs[0].elements();
    return (!has_pairs() || Estimator::is_loadable(inputs[1])) &&
           estimator_.prepare(params, inputs[0], isa);
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  std::int64_t cost() const { return 24 * elements_; }

  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    alignas(memory_alignment) double arrays[3][Estimator::block + 2 * simd::real_overrun];
    const simd::RealEstimates own{arrays[0], arrays[1]};
    const Interval range = part.of(elements_, memory_alignment);
    for (std::int64_t first = range.begin; first < range.end; first += Estimator::block) {
      const Interval positions{first, smaller(first + Estimator::block, range.end)};
      estimator_.load_broadcast(in[0], positions, own.values);
      if (has_pairs()) {
        estimator_.load_broadcast(in[1], positions, arrays[2]);
      }
      estimator_.passes.map(map_, own, arrays[2], positions.size());
      estimator_.settle(in, own, out[0], first, positions.size());
    }
  }

 private:
  bool has_pairs() const { return map_.formula < simd::RealFormula::identity; }

  simd::RealMap map_;
  Estimator estimator_;
  std::int64_t elements_ = 0;
};

enum class RowFormula : std::uint8_t { softmax, normalize, sum, mean };

/// Over rows of `depth` neighbouring elements of the first input.
template <class Estimator = RealEstimator<>>
class RealRowKernel {
 public:
  using Params = DoubleParams;

  RealRowKernel(RowFormula formula, std::int64_t depth, const simd::RealNorm& norm = {})
      : formula_(formula), depth_(depth), norm_(norm) {}

  bool prepare(const Params& params, Inputs inputs, Outputs /*outputs*/, Isa isa) {
    rows_ = depth_ > 0 ? inputs[0].elements() / depth_ : 0;
    const auto is_usable = [](const TensorInfo& input) {
      return is_absent(input) || Estimator::is_loadable(input);
    };
    return rows_ > 0 && norm_.epsilon >= 0 &&
           std::all_of(inputs.begin(), inputs.end(), is_usable) &&
           estimator_.prepare(params, inputs[0], isa, /*shares_rows=*/!reduces());
  }

  struct Scratch {
    simd::RealEstimates row;
    double* lists[2];
  };

  Scratch carve(Carver& carver) const {
    const std::int64_t listed = formula_ == RowFormula::softmax ? 0 : depth_;
    return {Estimator::take_estimates(carver, reduces() ? Estimator::block : depth_),
            {Estimator::take_reals(carver, listed), Estimator::take_reals(carver, listed)}};
  }

  std::size_t scratch_bytes() const { return carved_bytes(*this); }
  std::int64_t cost() const { return 24 * rows_ * depth_; }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    Carver carver(scratch);
    const Scratch own = carve(carver);
    reduces() ? add_rows(in, out[0], part.of(rows_), own)
              : map_rows(in, out[0], part.of(rows_), own);
  }

 private:
  bool reduces() const { return formula_ >= RowFormula::sum; }

  void map_rows(const Operands& in, const AnyView& output, Interval rows,
                const Scratch& own) const {
    // Where the gain and the bias start that are loaded. Most rows have the same.
    std::int64_t starts[2] = {-1, -1};
    if (formula_ == RowFormula::normalize) {
      std::fill_n(own.lists[1], depth_ + simd::real_overrun, 0.0);
    }
    for (std::int64_t first = rows.begin * depth_; first < rows.end * depth_; first += depth_) {
      for (std::size_t i = 0; i < 2 && in.has(i + 1); ++i) {
        const std::int64_t start = broadcast_position(in[i + 1].info().shape, output.shape, first);
        if (std::exchange(starts[i], start) != start) {
          estimator_.load_broadcast(in[i + 1], {first, first + depth_}, own.lists[i]);
        }
      }
      estimator_.load(in[0], first, 1, own.row.values, depth_);
      formula_ == RowFormula::softmax
          ? estimator_.passes.softmax(own.row, depth_)
          : estimator_.passes.normalize(norm_, own.row, own.lists[0], own.lists[1], depth_);
      estimator_.settle(in, own.row, output, first, depth_);
    }
  }

  void add_rows(const Operands& in, const AnyView& output, Interval rows,
                const Scratch& own) const {
    const double share = formula_ == RowFormula::mean ? 1 / static_cast<double>(depth_) : 1;
    for (std::int64_t first = rows.begin; first < rows.end; first += Estimator::block) {
      const std::int64_t count = smaller(Estimator::block, rows.end - first);
      for (std::int64_t i = 0; i < count; ++i) {
        estimator_.load(in[0], (first + i) * depth_, 1, own.lists[0], depth_);
        estimator_.passes.add_up({own.row.values + i, own.row.errors + i}, own.lists[0], depth_);
        own.row.values[i] *= share;
        own.row.errors[i] *= share;
      }
      std::fill_n(own.row.values + count, simd::real_overrun, 0.0);
      std::fill_n(own.row.errors + count, simd::real_overrun, 0.0);
      estimator_.settle(in, own.row, output, first, count);
    }
  }

  RowFormula formula_;
  std::int64_t depth_;
  simd::RealNorm norm_;
  Estimator estimator_;
  std::int64_t rows_ = 0;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
