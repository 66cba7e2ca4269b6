// The operators that map each code on its own. For 8-bit inputs each becomes a table.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "qnpu/spec/fixed_point.hpp"
#include "qnpu/spec/interpolated.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

/// Rescales to the output, and clamps to the activation's range.
struct Relu {
  Activation activation = Activation::relu;
  static constexpr const char* name() { return "relu"; }
};

/// `Relu` with any real bounds.
struct Clip {
  RealRange range = range_of(Activation::none);
  static constexpr const char* name() { return "clip"; }
};

struct LeakyRelu {
  float alpha = 0.01F;
  static constexpr const char* name() { return "leaky_relu"; }
};

struct Sigmoid {
  static constexpr const char* name() { return "sigmoid"; }
};

struct Tanh {
  static constexpr const char* name() { return "tanh"; }
};

struct HardSwish {
  static constexpr const char* name() { return "hard_swish"; }
};

/// What concat does to an input whose quantization is not the output's.
struct ConcatRescale {
  static constexpr const char* name() { return "concat"; }
};

enum class UnaryForm : std::uint8_t {
  rescale,        ///< the stage on `code - zero_point`, with a multiplier for each sign
  real_identity,  ///< dequantize, quantize
  real_sigmoid,   ///< the same around a float32 function
  real_tanh,
  rational_sigmoid,
  fixed_sigmoid,  ///< gemmlowp's fixed point, for int8
  fixed_tanh,
  interpolated_sigmoid,  ///< a table with linear interpolation, for int16
  interpolated_tanh,
  hard_swish,
  scale_and_offset,
};

struct UnaryParams {
  UnaryForm form = UnaryForm::rescale;
  float input_scale = 1;
  std::int32_t input_zero_point = 0;
  float output_scale = 1;
  OutputStage stage;
  Multiplier multiplier;
  /// For negative inputs in `rescale`, and for the gate in `hard_swish`.
  Multiplier second_multiplier;
  QuantizeRule quantize;
};

/// Softmax and the fixed-point curves write at one scale only. TFLite allows it 0.1% of slack.
constexpr Status check_fixed_output(const char* subject, const TensorInfo& output,
                                    std::int32_t steps_per_unit, std::int32_t zero_point) {
  const double units = detail::times(detail::widen(output.quant.scale()), 1.0 * steps_per_unit);
  if (units < 0.999 || units > 1.001 || output.quant.zero_point() != zero_point) {
    return invalid(subject, "the output has scale {} and zero point {}, and must have 1/{} and {}",
                   output.quant.scale(), output.quant.zero_point(), steps_per_unit, zero_point);
  }
  return {};
}

namespace detail {

[[gnu::noinline]] constexpr Result<UnaryParams> unary_params(const char* subject,
                                                             const TensorInfo& input,
                                                             const TensorInfo& output,
                                                             const Engine& engine, bool has_rule) {
  QNPU_TRY(check_activations(subject, input, output, input.shape));
  QNPU_TRY(check_same_layout(subject, input, output));
  QNPU_TRY(check_engine_has(subject, engine, has_rule));
  UnaryParams params;
  params.input_scale = input.quant.scale();
  params.input_zero_point = input.quant.zero_point();
  params.output_scale = output.quant.scale();
  params.stage = {engine.relu.rounding, output.quant.zero_point(), bounds_of(output.dtype),
                  engine.relu.formula};
  params.quantize = engine.quantize;
  return params;
}

[[gnu::noinline]] constexpr Result<UnaryParams> derive_slopes(const char* subject, RealRange range,
                                                              float alpha, const TensorInfo& input,
                                                              const TensorInfo& output,
                                                              const Engine& engine) {
  QNPU_LET(params, unary_params(subject, input, output, engine, engine.relu.defined));
  const auto slope = [&](float factor) {
    return derive_multiplier(input.quant.scale(), factor, output.quant.scale(),
                             engine.relu.precision, engine.multiplier);
  };
  params.multiplier = slope(1);
  params.second_multiplier = slope(alpha);
  params.stage.bounds = activation_bounds(range, output.dtype, params.output_scale,
                                          params.stage.zero_point, engine.activation);
  return params;
}

/// The input in steps of 1/(3 x 4096), by a multiplier of 15 bits with no rounding.
constexpr Multiplier interpolated_curve_multiplier(float input_scale, bool is_tanh) {
  // A scale within a thousandth of an octave of 2^-12, or for tanh of 2^-11, counts as exact.
  const double octaves = widen(input_scale) * 4096;
  for (int exponent = 0; exponent <= (is_tanh ? 1 : 0); ++exponent) {
    const double ratio = times(octaves, two_to_the(-exponent));
    if (ratio > 0.99930709299 && ratio < 1.00069338746) {
      return {std::int64_t{3} << exponent, 31};
    }
  }
  double scaled = times(octaves, 3.0);
  int shift = 0;
  for (; scaled <= 32767.0 / 2 && shift <= 30; ++shift) {
    scaled = times(scaled, 2.0);
  }
  return {round_real(scaled, Direction::toward_zero), 31 - shift};
}

[[gnu::noinline]] constexpr Result<UnaryParams> derive_curve(const char* subject, bool is_tanh,
                                                             const TensorInfo& input,
                                                             const TensorInfo& output,
                                                             const Engine& engine) {
  const CurveRule rule = is_tanh ? engine.tanh : engine.sigmoid;
  QNPU_LET(params, unary_params(subject, input, output, engine, rule != CurveRule::none));
  params.form = is_tanh ? UnaryForm::real_tanh : UnaryForm::real_sigmoid;
  if (rule == CurveRule::rational || rule == CurveRule::reals) {
    params.form =
        rule == CurveRule::rational && !is_tanh ? UnaryForm::rational_sigmoid : params.form;
  } else if (input.dtype == DType::int16) {
    QNPU_TRY(check_dtype(subject, "the output", output.dtype, DType::int16));
    QNPU_TRY(check_fixed_output(subject, output, 32768, 0));
    params.form = is_tanh ? UnaryForm::interpolated_tanh : UnaryForm::interpolated_sigmoid;
    params.multiplier = interpolated_curve_multiplier(params.input_scale, is_tanh);
  } else if (rule == CurveRule::fixed_point && input.dtype == DType::int8) {
    QNPU_TRY(check_fixed_output(subject, output, is_tanh ? 128 : 256, is_tanh ? 0 : -128));
    params.form = is_tanh ? UnaryForm::fixed_tanh : UnaryForm::fixed_sigmoid;
    params.multiplier = multiplier_with_bits(times(widen(params.input_scale), 0x1p27), 31);
    params.stage.rounding = engine.inner_rounding;
  } else {
    params.quantize = {/*reciprocal=*/true};
  }
  return params;
}

}  // namespace detail

[[gnu::noinline]] constexpr Result<UnaryParams> derive(const Relu& op, const TensorInfo& input,
                                                       const TensorInfo& output,
                                                       const Engine& engine) {
  const RealRange range = range_of(op.activation);
  QNPU_LET(params, detail::derive_slopes(op.name(), range, 1, input, output, engine));
  if (engine.relu6_keeps_codes && op.activation == Activation::relu6) {
    QNPU_TRY(check_dtype(op.name(), "the output", output.dtype, input.dtype));
    return detail::derive_slopes(op.name(), range, 1, input, input, engine);
  }
  return params;
}

[[gnu::noinline]] constexpr Result<UnaryParams> derive(const Clip& op, const TensorInfo& input,
                                                       const TensorInfo& output,
                                                       const Engine& engine) {
  if (detail::is_nan(detail::widen(op.range.low)) || detail::is_nan(detail::widen(op.range.high)) ||
      op.range.low > op.range.high) {
    return invalid(op.name(), "the bounds {} and {} are not a range", op.range.low, op.range.high);
  }
  return detail::derive_slopes(op.name(), op.range, 1, input, output, engine);
}

[[gnu::noinline]] constexpr Result<UnaryParams> derive(const LeakyRelu& op, const TensorInfo& input,
                                                       const TensorInfo& output,
                                                       const Engine& engine) {
  if (!detail::is_finite(detail::widen(op.alpha))) {
    return invalid(op.name(), "alpha is {}, and must be finite", op.alpha);
  }
  return detail::derive_slopes(op.name(), range_of(Activation::none), op.alpha, input, output,
                               engine);
}

[[gnu::noinline]] constexpr Result<UnaryParams> derive(Sigmoid op, const TensorInfo& input,
                                                       const TensorInfo& output,
                                                       const Engine& engine) {
  return detail::derive_curve(op.name(), false, input, output, engine);
}

[[gnu::noinline]] constexpr Result<UnaryParams> derive(Tanh op, const TensorInfo& input,
                                                       const TensorInfo& output,
                                                       const Engine& engine) {
  return detail::derive_curve(op.name(), true, input, output, engine);
}

[[gnu::noinline]] constexpr Result<UnaryParams> derive(HardSwish op, const TensorInfo& input,
                                                       const TensorInfo& output,
                                                       const Engine& engine) {
  QNPU_LET(params, detail::unary_params(op.name(), input, output, engine, engine.has_hard_swish));
  if (!is_8_bit(input.dtype)) {
    return unsupported(op.name(), "the engine {} has no arithmetic for {} input", engine.name,
                       name(input.dtype));
  }
  const auto from_fine_steps = [&](float scale) {
    return derive_multiplier(input.quant.scale(), 0x1p-7F, scale, ScalePrecision::f32,
                             MultiplierRule::reduce15);
  };
  params.form = UnaryForm::hard_swish;
  params.multiplier = from_fine_steps(params.output_scale);
  params.second_multiplier = from_fine_steps(3.0F / 32768);
  if (params.multiplier.shift > 0) {
    return invalid(op.name(), "the input's scale {} must be under 128 times the output's {}",
                   params.input_scale, params.output_scale);
  }
  return params;
}

[[gnu::noinline]] constexpr Result<UnaryParams> derive(ConcatRescale op, const TensorInfo& input,
                                                       const TensorInfo& output,
                                                       const Engine& engine) {
  QNPU_LET(params, detail::unary_params(op.name(), input, output, engine, true));
  if (engine.concat == ConcatRule::none) {
    return unsupported(op.name(), "the engine {} cannot join tensors of different quantization",
                       engine.name);
  }
  params.form =
      engine.concat == ConcatRule::reals ? UnaryForm::real_identity : UnaryForm::scale_and_offset;
  return params;
}

}  // namespace qnpu

namespace qnpu::reference {

// exp and tanh are taken in double, so that every C library gives the same float32.

inline float real_sigmoid(float real) {
  using namespace detail;
  const float power = to_float(opaque(std::exp(clamped(-widen(real), -200.0, 88.0))));
  return over(1.0F, plus(1.0F, power));
}

inline float real_tanh(float real) {
  return detail::to_float(detail::opaque(std::tanh(detail::widen(real))));
}

/// ONNX Runtime's approximation, whose coefficients it credits to Eigen.
constexpr float rational_sigmoid(float real) {
  using namespace detail;
  const float value = clamped(real, -18.0F, 18.0F);
  const float square = times(value, value);
  float odd = 0;
  for (const float coefficient :
       {4.37031012579801e-11F, 1.15627324459942e-07F, 6.08574864600143e-05F, 8.51377133304701e-03F,
        2.48287947061529e-01F}) {
    odd = fused_multiply_add(odd, square, coefficient);
  }
  float even = 0;
  for (const float coefficient :
       {6.10247389755681e-13F, 5.76102136993427e-09F, 6.29106785017040e-06F, 1.70198817374094e-03F,
        1.16817656904453e-01F, 9.93151921023180e-01F}) {
    even = fused_multiply_add(even, square, coefficient);
  }
  return larger(plus(over(times(odd, value), even), 0.5F), 0.0F);
}

/// TFLite Micro's int8 sigmoid and tanh, in output steps.
constexpr std::int32_t fixed_curve(const UnaryParams& params, std::int32_t steps) {
  const bool is_tanh = params.form == UnaryForm::fixed_tanh;
  const std::int64_t radius =
      shift_right(std::int64_t{15} << 27, params.multiplier.shift, Direction::floor);
  if (steps <= -radius) {
    return is_tanh ? -128 : 0;
  }
  if (steps >= radius) {
    return 256;
  }
  const std::int32_t value = qnpu::requantize(steps, params.multiplier, params.stage.rounding);
  const std::int32_t negated = value > 0 ? -value : value;
  if (value == 0) {
    return is_tanh ? 0 : 128;
  }
  if (is_tanh) {
    const std::int64_t quarter = two_over_one_plus(exp_of_negative(negated, 5)) - (1 << 29);
    const auto size = detail::saturate<std::int32_t>(4 * quarter);
    return rounding_divide_by_pot(value > 0 ? size : -size, 24);
  }
  const std::int32_t upper = one_over_one_plus(exp_of_negative(negated, 4));
  return rounding_divide_by_pot(value > 0 ? upper : q31_one - upper, 23);
}

/// TFLite's hard swish in int16, in output steps.
constexpr std::int64_t hard_swish(const UnaryParams& params, std::int32_t steps) {
  using detail::saturate;
  const auto high_mul16 = [](std::int64_t value, Multiplier multiplier) {
    return shift_product(value, multiplier.mantissa, 31, Direction::nearest_up);
  };
  const std::int64_t fine = std::int64_t{steps} * 128;
  const Multiplier slope = params.second_multiplier;
  std::int64_t gate = 0;
  if (slope.shift > 0) {
    const auto raised =
        saturate<std::int16_t>(shift_right(fine, 1 - slope.shift, Direction::floor));
    gate = saturate<std::int16_t>(2 * high_mul16(raised, slope));
  } else {
    gate = shift_right(high_mul16(fine, slope), -slope.shift, Direction::nearest_away);
  }
  const std::int64_t product = (gate + 32768) / 2 * high_mul16(fine, params.multiplier) / 32768;
  return shift_right(product, -params.multiplier.shift, Direction::nearest_away);
}

/// TFLite's rescale in concat, in output steps.
constexpr std::int64_t scale_and_offset(const UnaryParams& params, std::int32_t code) {
  using namespace detail;
  const float ratio = times(params.input_scale, over(1.0F, params.output_scale));
  const float offset = times(to_float(-params.input_zero_point), ratio);
  return round_real(plus(times(to_float(code), ratio), offset), Direction::nearest_away);
}

constexpr std::int32_t rescale_code(const UnaryParams& params, std::int32_t code) {
  const std::int32_t steps = code - params.input_zero_point;
  return params.stage(steps, steps >= 0 ? params.multiplier : params.second_multiplier);
}

inline std::int32_t unary_code(const UnaryParams& params, std::int32_t code) {
  const OutputStage& stage = params.stage;
  const std::int32_t steps = code - params.input_zero_point;
  const auto from_steps = [&](std::int64_t result) {
    return stage.bounds.clamp(result + stage.zero_point);
  };
  const auto through_reals = [&](auto function) {
    const float real = dequantize_value(code, params.input_scale, params.input_zero_point);
    return quantize_code(function(real), params.output_scale, stage.zero_point, stage.bounds,
                         params.quantize);
  };
  switch (params.form) {
    case UnaryForm::real_identity:
      return through_reals([](float real) { return real; });
    case UnaryForm::real_sigmoid:
      return through_reals(real_sigmoid);
    case UnaryForm::real_tanh:
      return through_reals(real_tanh);
    case UnaryForm::rational_sigmoid:
      return through_reals(rational_sigmoid);
    case UnaryForm::fixed_sigmoid:
    case UnaryForm::fixed_tanh:
      return from_steps(fixed_curve(params, steps));
    case UnaryForm::interpolated_sigmoid:
      return from_steps(interpolated_sigmoid(params.multiplier, steps));
    case UnaryForm::interpolated_tanh:
      return from_steps(interpolated_tanh(params.multiplier, steps));
    case UnaryForm::hard_swish:
      return from_steps(hard_swish(params, steps));
    case UnaryForm::scale_and_offset:
      return from_steps(scale_and_offset(params, code));
    case UnaryForm::rescale:
      break;
  }
  return rescale_code(params, code);
}

}  // namespace qnpu::reference
