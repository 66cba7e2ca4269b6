// What the descriptions share: given multipliers, and the output stage that an engine derives.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/quant/activation.hpp"
#include "qnpu/spec/ports.hpp"
#include "qnpu/spec/step.hpp"

namespace qnpu {

/// Multipliers as TFLite and CMSIS-NN keep them, standing in for the scales. Each list has one
/// entry, or one a channel.
struct GivenMultipliers {
  Span<const std::int32_t> mantissas = {};
  Span<const std::int32_t> shifts = {};

  constexpr bool empty() const { return mantissas.empty() && shifts.empty(); }
  constexpr bool is_per_channel() const { return mantissas.size() > 1 || shifts.size() > 1; }

  template <class List>
  void attributes(List& list) {
    list.optional("multiplier", mantissas);
    list.optional("shift", shifts);
  }

  constexpr Multiplier operator[](std::int64_t channel) const {
    const auto index = static_cast<std::size_t>(channel);
    return {mantissas[mantissas.size() > 1 ? index : 0], shifts[shifts.size() > 1 ? index : 0]};
  }
};

constexpr Status check_given(const char* subject, const GivenMultipliers& given,
                             std::int64_t channels) {
  for (const std::size_t count : {given.mantissas.size(), given.shifts.size()}) {
    if (count != 1 && (count == 0 || static_cast<std::int64_t>(count) != channels)) {
      return invalid(subject, "there are {} multipliers and {} shifts for {} channels",
                     given.mantissas.size(), given.shifts.size(), channels);
    }
  }
  for (const std::int32_t mantissa : given.mantissas) {
    if (mantissa < 0) {
      return invalid(subject, "the multiplier {} is negative", mantissa);
    }
  }
  for (const std::int32_t shift : given.shifts) {
    if (shift < -62 || shift > 31) {
      return invalid(subject, "the shift {} must be from -62 to 31; a positive one shifts left",
                     shift);
    }
  }
  return {};
}

/// The codes of `output` that a fused activation lets through.
QNPU_NOINLINE constexpr Result<Bounds> output_bounds(const char* subject, const Chosen& rule,
                                                     FusedActivation activation,
                                                     const TensorInfo& output) {
  if (output.quant.empty() &&
      (activation == Activation::relu6 || activation == Activation::relu_n1_to_1)) {
    return invalid(subject, "the activation {} needs the output's scale", name(activation));
  }
  QNPU_TRY(check_activation_codes(subject, activation, output.dtype));
  return activation_bounds(activation, output.dtype, output.quant.scale(),
                           output.quant.zero_point(), rule.activation);
}

constexpr OutputStage output_stage(const Chosen& rule, const TensorInfo& output) {
  return {rule.rounding, output.quant.zero_point(), bounds_of(output.dtype), rule.formula};
}

constexpr Result<OutputStage> output_stage(const char* subject, const Chosen& rule,
                                           FusedActivation activation, const TensorInfo& output) {
  QNPU_LET(bounds, output_bounds(subject, rule, activation, output));
  return OutputStage{rule.rounding, output.quant.zero_point(), bounds, rule.formula};
}

constexpr RealRange range_of(FusedActivation activation, const TensorInfo& output) {
  return range_of(activation, output.quant.scale(), output.quant.zero_point());
}

/// NaN passes through.
constexpr double within(RealRange range, double real) {
  return detail::clamped(real, detail::widen(range.low), detail::widen(range.high));
}

/// The furthest that a code can lie from the tensor's zero point.
constexpr std::int64_t most_steps(const TensorInfo& tensor) {
  const std::int64_t zero_point = tensor.quant.zero_point();
  // The lowest int64 cannot be negated.
  const std::int64_t low =
      detail::larger(lowest_code(tensor.dtype), -detail::highest<std::int64_t>);
  return detail::larger(highest_code(tensor.dtype) - zero_point, zero_point - low);
}

/// The multiplier for `input x weights / output`.
constexpr Multiplier derive_multiplier(float input, float weights, float output,
                                       ScalePrecision precision = ScalePrecision::f64,
                                       MultiplierRule rule = MultiplierRule::q31_flush) {
  return quantize_multiplier(effective_scale(input, weights, output, precision), rule);
}

/// One multiplier for each weight scale, in TFLite's and CMSIS-NN's two arrays.
template <class Shift>
constexpr Status derive_multipliers(float input_scale, Span<const float> weight_scales,
                                    float output_scale, std::int32_t* mantissas, Shift* shifts,
                                    const Engine& engine = Engine::tflite()) {
  const char* subject = "derive_multipliers";
  QNPU_TRY(check_scale(subject, "the input", input_scale));
  QNPU_TRY(check_scale(subject, "the output", output_scale));
  for (const float scale : weight_scales) {
    QNPU_TRY(check_scale(subject, "a weight channel", scale));
  }
  for (const float scale : weight_scales) {
    // Vela's mantissa of 2^31 has to be halved to fit.
    const Multiplier multiplier = detail::renormalized(derive_multiplier(
        input_scale, scale, output_scale, engine.product.precision, engine.multiplier));
    *mantissas++ = static_cast<std::int32_t>(multiplier.mantissa);
    *shifts++ = detail::saturate<Shift>(multiplier.shift);
  }
  return {};
}

/// Operators that work element by element cannot also change the layout.
constexpr Status check_same_layout(const char* subject, const TensorInfo& input,
                                   const TensorInfo& output) {
  if (input.layout != output.layout && input.layout != Layout::any &&
      output.layout != Layout::any) {
    return invalid(subject, "the layouts {} and {} differ; change the layout with convert",
                   name(input.layout), name(output.layout));
  }
  return {};
}

constexpr Status check_elementwise(const char* subject, const TensorInfo& input,
                                   const TensorInfo& output) {
  QNPU_TRY(check_same_layout(subject, input, output));
  return check_same_shape(subject, "the output", output.shape, input.shape);
}

/// The `output_shape` of such an operator.
constexpr Result<Shape> same_shape(const char* subject, const TensorInfo& input) {
  QNPU_TRY(check_shape(subject, "the input", input.shape));
  return input.shape;
}

}  // namespace qnpu
