// Where an engine's kernel is defined, and yet far from what its operator stands for.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "qnpu/check/truth.hpp"
#include "qnpu/model/text.hpp"

namespace qnpu::detail {

/// Whether the engine works on the stored codes, although they stand for different reals.
inline bool ignores_scales(const Case& call, const Definition& definition) {
  const auto* function = definition.params_if<FunctionParams>();
  const auto* pair = definition.params_if<PairwiseParams>();
  const auto* reduction = definition.params_if<ReduceParams>();
  const TensorInfo& first = call.inputs[0].info();
  const TensorInfo& output = call.outputs[0].info();
  const bool is_on_codes = (function != nullptr && function->form == FunctionForm::codes) ||
                           (pair != nullptr && !pair->is_fixed_point) ||
                           (reduction != nullptr && !reduction->is_fixed_point);
  // A negated code is the negated real only around a zero point of 0.
  return is_on_codes && holds_scaled_codes(first) &&
         (call.inputs.back().info().quant != first.quant ||
          (holds_scaled_codes(output) && output.quant != first.quant) ||
          (function != nullptr && first.quant.zero_point() != 0));
}

/// A sentence on the element at which an int16 table strays furthest, if that is far.
inline std::string interpolation_error(const Case& call, const FunctionParams& params) {
  // One step of an 8-bit output.
  constexpr double far = 256;
  const Truth truth = make_truth(call);
  const Elements codes(call.inputs[0].info(), call.inputs[0].data());
  double worst = far;
  std::int64_t place = -1;
  for (std::int64_t i = 0, count = call.inputs[0].elements(); i < count; ++i) {
    if (const double gap = std::abs(params.curve(codes[i]) - truth(i)); gap > worst) {
      worst = gap;
      place = i;
    }
  }
  return place < 0 ? std::string()
                   : "At " + list_text(coordinates_of(place, codes.info().shape)) +
                         " the engine's table of 512 straight pieces is " +
                         std::to_string(std::llround(worst)) +
                         " steps from the real result, and qnpu follows it.";
}

/// A sentence on it, or nothing.
inline std::string find_oddity(const Case& call, const Definition& definition) {
  if (const auto* layer = definition.params_if<LstmParams>();
      layer != nullptr && layer->skips_tanh()) {
    return "The cell state's scale is under 2^-15, where the engine takes the input gate in place "
           "of the cell's tanh, and qnpu follows it.";
  }
  if (const auto* function = definition.params_if<FunctionParams>();
      function != nullptr && function->form == FunctionForm::interpolated &&
      call.inputs[0].has_data()) {
    return interpolation_error(call, *function);
  }
  if (const auto* pair = definition.params_if<PairwiseParams>();
      pair != nullptr && gives_bool(pair->kind) &&
      larger(pair->lifted[0].shift, pair->lifted[1].shift) > 0) {
    return "An input's scale is 1 or more, where the engine's own comparison is undefined; qnpu "
           "compares the real values.";
  }
  return !call.inputs.empty() && !call.outputs.empty() && ignores_scales(call, definition)
             ? "The engine's " + std::string(name(call.op)) +
                   " ignores the scales and zero points, which matter here, and qnpu follows it."
             : std::string();
}

}  // namespace qnpu::detail
