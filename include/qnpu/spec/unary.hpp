// The formulas of the operators that map each code on its own. For 8-bit inputs each becomes a
// table.
#pragma once

#include <cmath>
#include <cstdint>

#include "qnpu/spec/fixed_point.hpp"
#include "qnpu/spec/gate_curves.hpp"
#include "qnpu/spec/interpolated.hpp"
#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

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
  real_slopes,       ///< dequantize, multiply a negative number by `argument`, quantize
  fixed_sigmoid_16,  ///< gemmlowp's fixed point on Q3.12, for int16
  fixed_tanh_16,
  negated_slope,  ///< as `rescale`, but the result for a negative input changes its sign
  real_function,  ///< dequantize, `function` in double and rounded to float32, quantize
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

  /// The real function, of the input and `argument`. Its result is then held within `range`.
  using Function = double (*)(double real, double argument);
  Function function = nullptr;
  float argument = 0;
  RealRange range = range_of(Activation::none);

  Step step(const Operands& in, std::int64_t position) const;

  double real(const Operands& in, std::int64_t position) const {
    return within(range, function(in[0].real(position), detail::widen(argument)));
  }

  template <class Visit>
  void for_each_rescale(const Operands& in, Visit visit) const {
    if (form == UnaryForm::rescale || form == UnaryForm::negated_slope) {
      visit(Rescale{multiplier, stage, most_steps(in[0].info())});
      if (second_multiplier != multiplier) {
        visit(Rescale{second_multiplier, stage, most_steps(in[0].info())});
      }
    } else if (form == UnaryForm::fixed_sigmoid || form == UnaryForm::fixed_tanh) {
      visit(Rescale::inner(multiplier, stage.rounding));
    }
  }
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

/// What all forms need.
QNPU_NOINLINE constexpr Result<UnaryParams> unary_params(const char* subject,
                                                         UnaryParams::Function function,
                                                         const TensorInfo& input,
                                                         const TensorInfo& output,
                                                         const Engine& engine) {
  QNPU_TRY(check_elementwise(subject, input, output));
  UnaryParams params;
  params.input_scale = input.quant.scale();
  params.input_zero_point = input.quant.zero_point();
  params.output_scale = output.quant.scale();
  params.stage = {engine.inner_rounding, output.quant.zero_point(), bounds_of(output.dtype)};
  params.quantize = engine.quantize;
  params.function = function;
  return params;
}

}  // namespace detail

namespace reference {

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

/// For every form but `rescale`.
inline std::int64_t unclamped_curve(const UnaryParams& params, std::int32_t code) {
  const OutputStage& stage = params.stage;
  const std::int32_t steps = code - params.input_zero_point;
  const auto from_steps = [&](std::int64_t result) { return result + stage.zero_point; };
  const auto through_reals = [&](auto function) {
    const float real = dequantize_value(code, params.input_scale, params.input_zero_point);
    return quantize_code(function(real), params.output_scale, stage.zero_point, {},
                         params.quantize);
  };
  switch (params.form) {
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
    case UnaryForm::real_slopes:
      return through_reals(
          [&](float real) { return real < 0 ? detail::times(real, params.argument) : real; });
    case UnaryForm::fixed_sigmoid_16:
      return fixed_point_sigmoid_16(detail::saturate<std::int16_t>(steps));
    case UnaryForm::fixed_tanh_16:
      return fixed_point_tanh_16(
          detail::saturate<std::int16_t>(qnpu::requantize(steps, params.multiplier)), 3);
    case UnaryForm::negated_slope:
      return steps >= 0 ? stage.unclamped(steps, params.multiplier)
                        : 2 * std::int64_t{stage.zero_point} -
                              stage.unclamped(steps, params.second_multiplier);
    case UnaryForm::real_function:
      return through_reals([&](float real) {
        return detail::to_float(
            params.function(detail::widen(real), detail::widen(params.argument)));
      });
    case UnaryForm::real_identity:
    case UnaryForm::rescale:
      break;
  }
  return through_reals([](float real) { return real; });
}

constexpr Multiplier slope_at(const UnaryParams& params, std::int32_t steps) {
  return steps >= 0 ? params.multiplier : params.second_multiplier;
}

inline std::int32_t unary_code(const UnaryParams& params, std::int32_t code) {
  const std::int32_t steps = code - params.input_zero_point;
  return params.form == UnaryForm::rescale
             ? params.stage(steps, slope_at(params, steps))
             : params.stage.bounds.clamp(unclamped_curve(params, code));
}

}  // namespace reference

inline Step UnaryParams::step(const Operands& in, std::int64_t position) const {
  const auto code = static_cast<std::int32_t>(in[0][position]);
  const std::int32_t steps = code - input_zero_point;
  return form == UnaryForm::rescale
             ? Step::rescaled(steps, reference::slope_at(*this, steps), stage)
             : Step::of_code(reference::unclamped_curve(*this, code), stage.zero_point,
                             stage.bounds);
}

}  // namespace qnpu
