// How far a model's tensors drift apart when each side carries its own errors forward.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "qnpu/model/model.hpp"

namespace qnpu {

/// Between the real values of two tensors, summed over any number of inputs.
class Similarity {
 public:
  /// They have the same number of elements.
  void add(const Tensor& reference, const Tensor& other) {
    for (std::int64_t i = 0, count = reference.elements(); i < count; ++i) {
      const double wanted = real_at(reference, i);
      const double got = real_at(other, i);
      signal_ += wanted * wanted;
      other_signal_ += got * got;
      product_ += wanted * got;
      noise_ += (got - wanted) * (got - wanted);
    }
    elements_ += reference.elements();
  }

  bool empty() const { return elements_ == 0; }

  /// The reference's power over that of the difference, in decibels. Infinite for equal tensors.
  double snr_db() const {
    return noise_ == 0 ? std::numeric_limits<double>::infinity()
                       : 10 * std::log10(signal_ / noise_);
  }

  /// 1 for equal tensors, and 0 where only one is all zeros.
  double cosine() const {
    const double norms = std::sqrt(signal_ * other_signal_);
    return noise_ == 0 ? 1 : (norms == 0 ? 0 : product_ / norms);
  }

 private:
  static double real_at(const Tensor& tensor, std::int64_t position) {
    const QuantParams& quant = tensor.info().quant;
    if (quant.empty()) {
      return tensor.get(position);
    }
    const std::int64_t index = quant.is_list() ? scale_index(tensor.info(), position) : 0;
    return (tensor.get(position) - quant.zero_point(index)) * detail::widen(quant.scale(index));
  }

  std::int64_t elements_ = 0;
  double signal_ = 0;
  double other_signal_ = 0;
  double product_ = 0;
  double noise_ = 0;
};

/// Of one tensor. The engine's side is computed from the model's inputs alone.
struct AccumulatedError {
  Similarity dump_to_engine;
  Similarity dump_to_float;
  Similarity engine_to_float;

  /// Any of the three may lack its elements.
  void add(const Tensor& dump, const Tensor& engines, const Tensor& floats) {
    const auto add_to = [](Similarity& sums, const Tensor& reference, const Tensor& other) {
      if (reference.has_data() && other.has_data()) {
        sums.add(reference, other);
      }
    };
    add_to(dump_to_engine, engines, dump);
    add_to(dump_to_float, floats, dump);
    add_to(engine_to_float, floats, engines);
  }
};

inline namespace QNPU_BUILD {

/// Every tensor as the model's engine computes it from the inputs and states in `given`, which has
/// an entry for each tensor. A layer that cannot be computed passes on what is given for its
/// outputs.
inline std::vector<Tensor> carried_forward(const Model& model, const std::vector<Tensor>& given,
                                           const RunOptions& options = {}) {
  std::vector<Tensor> values = tensors_of(model);
  const auto take_given = [&](std::size_t index) {
    values[index] = given[index].described_as(values[index].info());
  };
  for (const std::size_t index : model.inputs) {
    take_given(index);
  }
  for (const ModelState& state : model.states) {
    if (given[state.read].has_data()) {
      take_given(state.read);
    } else if (const Result<Tensor> initial = initial_state(values[state.read])) {
      values[state.read] = *initial;
    }
  }
  for (const Layer& layer : model.layers) {
    bool can_run = layer.op.has_value();
    for (const std::size_t index : layer.inputs) {
      can_run = can_run && (values[index].has_data() || values[index].elements() == 0);
    }
    const Result<std::vector<Tensor>> outputs =
        can_run ? run_case(case_of(model, layer, values), options)
                : Result<std::vector<Tensor>>(unsupported("model", "the layer cannot run"));
    for (std::size_t i = 0; i < layer.outputs.size(); ++i) {
      if (outputs) {
        values[layer.outputs[i]] = (*outputs)[i];
      } else {
        take_given(layer.outputs[i]);
      }
    }
  }
  return values;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
