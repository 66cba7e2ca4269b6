// sigmoid, tanh and hard_swish.
#pragma once

#include <cmath>
#include <cstdint>

#include "qnpu/spec/unary.hpp"

namespace qnpu {
namespace detail {

enum class CurveForm : std::uint8_t {
  float_table,   ///< exp or tanh in float32, times the reciprocal of the output scale, ties away
  reals,         ///< the same function, then the engine's quantize
  fixed_point,   ///< gemmlowp's functions, for int8; and for int16 with a `power_of_two` scale
  interpolated,  ///< a table with linear interpolation, for int16
  rounded_once,  ///< the function in double, rounded to float32, then the engine's quantize
  rational,      ///< sigmoid as a ratio of two float32 polynomials, then the engine's quantize
};

inline constexpr Signature sigmoid_signature = {
    ports::scaled_input,
    ports::scaled_output,
    {"float_table reals fixed_point interpolated rounded_once rational", "power_of_two"}};
inline constexpr Signature tanh_signature = {
    ports::scaled_input,
    ports::scaled_output,
    {"float_table reals fixed_point interpolated rounded_once", "power_of_two"}};

inline double sigmoid_of(double real, double /*argument*/) {
  return 0.5 + 0.5 * std::tanh(real / 2);
}
inline double tanh_of(double real, double /*argument*/) {
  return std::tanh(real);
}
constexpr double hard_swish_of(double real, double /*argument*/) {
  return real * clamped(real + 3, 0.0, 6.0) / 6;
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

QNPU_NOINLINE constexpr Result<UnaryParams> derive_curve(const char* subject, bool is_tanh,
                                                         const TensorInfo& input,
                                                         const TensorInfo& output,
                                                         const Engine& engine) {
  QNPU_LET(params, unary_params(subject, is_tanh ? tanh_of : sigmoid_of, input, output, engine));
  const Multiplier knots = interpolated_curve_multiplier(params.input_scale, is_tanh);
  const bool is_power_of_two = knots.shift == 31 && knots.mantissa <= 6;
  QNPU_LET(rule, choose_rule(engine, subject, (is_tanh ? tanh_signature : sigmoid_signature).words,
                             input.dtype, {is_power_of_two}));
  params.form = is_tanh ? UnaryForm::real_tanh : UnaryForm::real_sigmoid;
  params.quantize = rule.quantize;
  switch (rule.as<CurveForm>()) {
    case CurveForm::float_table:
      params.quantize = {/*reciprocal=*/true};
      break;
    case CurveForm::reals:
      break;
    case CurveForm::rounded_once:
      params.form = UnaryForm::real_function;
      break;
    case CurveForm::fixed_point:
      if (input.dtype == DType::int16 && is_power_of_two) {
        QNPU_TRY(check_dtype(subject, "the output", output.dtype, DType::int16));
        QNPU_TRY(check_fixed_output(subject, output, 32768, 0));
        params.form = is_tanh ? UnaryForm::fixed_tanh_16 : UnaryForm::fixed_sigmoid_16;
        params.multiplier = quantize_multiplier(knots.mantissa == 3 ? 1 : 2);
        break;
      }
      QNPU_TRY(check_dtype(subject, "the input", input.dtype, DType::int8));
      QNPU_TRY(check_fixed_output(subject, output, is_tanh ? 128 : 256, is_tanh ? 0 : -128));
      params.form = is_tanh ? UnaryForm::fixed_tanh : UnaryForm::fixed_sigmoid;
      params.multiplier = multiplier_with_bits(times(widen(params.input_scale), 0x1p27), 31);
      break;
    case CurveForm::interpolated:
      QNPU_TRY(check_dtype(subject, "the input", input.dtype, DType::int16));
      QNPU_TRY(check_dtype(subject, "the output", output.dtype, DType::int16));
      QNPU_TRY(check_fixed_output(subject, output, 32768, 0));
      params.form = is_tanh ? UnaryForm::interpolated_tanh : UnaryForm::interpolated_sigmoid;
      params.multiplier = knots;
      break;
    case CurveForm::rational:
      params.form = UnaryForm::rational_sigmoid;
      break;
  }
  return params;
}

}  // namespace detail

struct Sigmoid {
  static constexpr const char* name() { return "sigmoid"; }
  static constexpr Signature signature = detail::sigmoid_signature;
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }
  static constexpr Result<UnaryParams> derive(const TensorInfo& input, const TensorInfo& output,
                                              const Engine& engine) {
    return detail::derive_curve(name(), /*is_tanh=*/false, input, output, engine);
  }
};

struct Tanh {
  static constexpr const char* name() { return "tanh"; }
  static constexpr Signature signature = detail::tanh_signature;
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }
  static constexpr Result<UnaryParams> derive(const TensorInfo& input, const TensorInfo& output,
                                              const Engine& engine) {
    return detail::derive_curve(name(), /*is_tanh=*/true, input, output, engine);
  }
};

struct HardSwish {
  static constexpr const char* name() { return "hard_swish"; }
  static constexpr Signature signature = {
      ports::scaled_input, ports::scaled_output, {"fixed_point", ""}};
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }

  QNPU_NOINLINE static constexpr Result<UnaryParams> derive(const TensorInfo& input,
                                                            const TensorInfo& output,
                                                            const Engine& engine) {
    QNPU_LET(params, detail::unary_params(name(), detail::hard_swish_of, input, output, engine));
    QNPU_TRY(choose_rule(engine, name(), signature.words, input.dtype).status());
    QNPU_TRY(check_port_type(name(), {"the input", ports::bytes, Scales::one}, input.dtype));
    const auto from_fine_steps = [&](float scale) {
      return derive_multiplier(input.quant.scale(), 0x1p-7F, scale, ScalePrecision::f32,
                               MultiplierRule::reduce15);
    };
    params.form = UnaryForm::hard_swish;
    params.multiplier = from_fine_steps(params.output_scale);
    params.second_multiplier = from_fine_steps(3.0F / 32768);
    if (params.multiplier.shift > 0) {
      return invalid(name(), "the input's scale {} must be under 128 times the output's {}",
                     params.input_scale, params.output_scale);
    }
    return params;
  }
};

}  // namespace qnpu
