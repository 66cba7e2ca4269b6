// Functions of one element: abs, exp, gelu, rsqrt and their like, on codes, integers and floats.
#pragma once

#include <cmath>
#include <cstdint>

#include "qnpu/spec/fixed_functions.hpp"
#include "qnpu/spec/interpolated.hpp"
#include "qnpu/spec/values.hpp"

namespace qnpu {

enum class FunctionKind : std::uint8_t {
  abs,
  neg,
  sign,
  square,
  floor,
  ceil,
  round,
  logical_not,
  // Those above have a result for plain integers, and round a float once.
  sqrt,
  rsqrt,
  exp,
  log,
  sin,
  cos,
  elu,
  gelu,
  gelu_tanh,
  erf,
  softplus,
  hard_sigmoid,
};

enum class FunctionForm : std::uint8_t {
  codes,
  float_table,   ///< the function in float32, times the reciprocal of the output scale, ties away
  reals,         ///< the function in float32, then the engine's quantize
  truncated,     ///< the function in float32, over the output scale, toward zero
  interpolated,  ///< int16: 512 straight pieces
  fixed_point,   ///< abs and rsqrt, by a multiplier
};

/// A function with its arguments.
struct RealFunction {
  FunctionKind kind = FunctionKind::abs;
  /// The factor below zero, for `elu`.
  float alpha = 1;

  /// `hard_sigmoid` is `alpha x + beta`, held within 0 and 1.
  float beta = 0.5F;

  double operator()(double real) const {
    constexpr double sqrt_half = 0.70710678118654752;
    constexpr double sqrt_two_over_pi = 0.79788456080286536;
    switch (kind) {
      case FunctionKind::abs:
        return std::abs(real);
      case FunctionKind::neg:
        return -real;
      case FunctionKind::sign:
        return real > 0 ? 1 : (real < 0 ? -1 : 0);
      case FunctionKind::square:
        return real * real;
      case FunctionKind::floor:
        return std::floor(real);
      case FunctionKind::ceil:
        return std::ceil(real);
      case FunctionKind::round:
        return std::abs(real) < 0x1p52 ? real - std::remainder(real, 1.0) : real;
      case FunctionKind::logical_not:
        return real == 0 ? 1 : 0;
      case FunctionKind::sqrt:
        return std::sqrt(real);
      case FunctionKind::rsqrt:
        return 1 / std::sqrt(real);
      case FunctionKind::exp:
        return std::exp(real);
      case FunctionKind::log:
        return std::log(real);
      case FunctionKind::sin:
        return std::sin(real);
      case FunctionKind::cos:
        return std::cos(real);
      case FunctionKind::elu:
        return real < 0 ? detail::widen(alpha) * std::expm1(real) : real;
      case FunctionKind::erf:
        return std::erf(real);
      case FunctionKind::softplus:
        return detail::larger(real, 0.0) + std::log1p(std::exp(-std::abs(real)));
      case FunctionKind::hard_sigmoid:
        return detail::clamped(real * detail::widen(alpha) + detail::widen(beta), 0.0, 1.0);
      case FunctionKind::gelu:
        return real / 2 * std::erfc(-real * sqrt_half);
      case FunctionKind::gelu_tanh:
        return real / 2 * (1 + std::tanh(sqrt_two_over_pi * real * (1 + 0.044715 * real * real)));
    }
    return real;
  }

  /// As engines fill their tables. They call the C library's float functions, whose last bit an
  /// int16 table shows, so this calls the same.
  float in_float(float real) const {
    using namespace detail;
    switch (kind) {
      case FunctionKind::rsqrt:
        return over(1.0F, to_float(std::sqrt(widen(real))));
      case FunctionKind::exp:
        return opaque(std::exp(opaque(real)));
      case FunctionKind::log:
        return opaque(std::log(opaque(real)));
      case FunctionKind::elu:
        return real < 0 ? times(alpha, std::expm1(opaque(real))) : real;
      case FunctionKind::gelu:
        return times(times(0.5F, real), std::erfc(times(real, -0.70710678F)));
      case FunctionKind::gelu_tanh: {
        const float cubic = plus(real, times(times(times(0.044715F, real), real), real));
        return times(times(0.5F, real), plus(1.0F, std::tanh(times(0.79788456F, cubic))));
      }
      default:
        return to_float((*this)(widen(real)));
    }
  }
};

/// From integers to integers.
struct FunctionParams {
  RealFunction function;
  FunctionForm form = FunctionForm::codes;
  TensorInfo input;
  TensorInfo output;
  OutputStage stage = {};
  Multiplier multiplier = {};
  QuantizeRule quantize = {};
  reference::Int16Curve curve = {};

  /// With the ends of the output's range where the function has no value.
  float in_float(float real) const {
    const bool is_log = function.kind == FunctionKind::log;
    if (real <= 0 && (is_log || function.kind == FunctionKind::rsqrt)) {
      return dequantize_value(is_log ? stage.bounds.low : stage.bounds.high, output.quant.scale(),
                              stage.zero_point);
    }
    return function.in_float(real);
  }

  Step of_code(std::int64_t code) const {
    using namespace detail;
    if (form == FunctionForm::codes) {
      return Step::of_code(of_integer(code));
    }
    if (form == FunctionForm::fixed_point) {
      return in_fixed_point(static_cast<std::int32_t>(code) - input.quant.zero_point());
    }
    if (form == FunctionForm::interpolated) {
      return Step::of_code(curve(code), 0, stage.bounds);
    }
    const float result =
        in_float(dequantize_value(code, input.quant.scale(), input.quant.zero_point()));
    const float scale = output.quant.scale();
    return Step::of_code(
        form == FunctionForm::truncated
            ? round_real(over(result, scale), Direction::toward_zero) + stage.zero_point
            : quantize_code(result, scale, stage.zero_point, {}, quantize),
        stage.zero_point, stage.bounds);
  }

  Step step(const Operands& in, std::int64_t position) const { return of_code(in[0][position]); }

  double real(const Operands& in, std::int64_t position) const {
    return holds_scaled_codes(input) ? function(in[0].real(position))
                                     : static_cast<double>(of_integer(in[0][position]));
  }

  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit visit) const {
    if (form == FunctionForm::fixed_point) {
      visit(function.kind == FunctionKind::abs ? Rescale{multiplier, stage, most_steps(input)}
                                               : Rescale::inner(multiplier, stage.rounding));
    }
  }

 private:
  std::int64_t of_integer(std::int64_t value) const {
    const auto bits = static_cast<std::uint64_t>(value);
    switch (function.kind) {
      case FunctionKind::abs:
        return detail::wrapped_to(output.dtype, detail::magnitude(value));
      case FunctionKind::neg:
        return detail::wrapped_to(output.dtype, 0 - bits);
      case FunctionKind::square:
        return detail::wrapped_to(output.dtype, bits * bits);
      default:
        // A double may not hold the integer, so one that the function keeps is not converted.
        const auto real = static_cast<double>(value);
        return function(real) == real ? value : round_real(function(real), Direction::toward_zero);
    }
  }

  Step in_fixed_point(std::int32_t steps) const {
    if (function.kind == FunctionKind::abs) {
      return Step::rescaled(steps < 0 ? -steps : steps, multiplier, stage);
    }
    if (steps <= 0) {
      return Step::of_code(stage.bounds.high, stage.zero_point, stage.bounds);
    }
    // The root passes through an integer with 20 fraction bits.
    const Multiplier root = reference::inverse_sqrt(steps);
    return Step::rescaled(qnpu::requantize(1, {root.mantissa, root.shift + 20}, stage.rounding),
                          {multiplier.mantissa, multiplier.shift - 20}, stage);
  }
};

struct Function : RealFunction {
  using Kind = FunctionKind;

  // clang-format off
  static constexpr const char* names[] = {
      "abs", "neg", "sign", "square", "floor", "ceil", "round", "logical_not",
      "sqrt", "rsqrt", "exp", "log", "sin", "cos", "elu", "gelu", "gelu_tanh",
      "erf", "softplus", "hard_sigmoid"};
  // clang-format on

  constexpr Function(Kind which = Kind::abs, float factor = 1) : RealFunction{which, factor} {}

  constexpr const char* name() const { return detail::name_at(names, kind); }
  static constexpr Signature signature = {
      ports::number_input,
      ports::number_output,
      {"codes float_table reals truncated interpolated fixed_point", ""}};
  template <class List>
  void attributes(List& list) {
    if (kind == Kind::elu) {
      list.optional("alpha", alpha);
    } else if (kind == Kind::hard_sigmoid) {
      list.required("alpha", alpha);
      list.optional("beta", beta);
    }
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  constexpr Result<Shape> output_shape(const TensorInfo& input) const {
    return same_shape(name(), input);
  }

  Result<FunctionParams> derive(const TensorInfo& input, const TensorInfo& output,
                                const Engine& engine) const {
    QNPU_TRY(check_elementwise(name(), input, output));
    QNPU_LET(rule, detail::choose_value_rule(engine, name(), signature.words, {&input, &output}));
    const auto form = rule.as<FunctionForm>();
    QNPU_TRY(check_dtype(name(), "the output", output.dtype, input.dtype));
    FunctionParams params{*this, form, input, output, output_stage(rule, output)};
    params.quantize = form == FunctionForm::reals ? rule.quantize : QuantizeRule{true};
    if (form == FunctionForm::codes && kind > Kind::logical_not) {
      return unsupported(name(), "{} input needs a scale", qnpu::name(input.dtype));
    }
    if (form == FunctionForm::interpolated) {
      QNPU_TRY(check_dtype(name(), "the input", input.dtype, DType::int16));
      if (input.quant.zero_point() != 0 || output.quant.zero_point() != 0) {
        return invalid(name(), "the zero points of int16 tensors must be 0");
      }
      params.curve.fill(input.quant.scale(), 0, output.quant.scale(),
                        [&](float real) { return params.in_float(real); });
    } else if (form == FunctionForm::fixed_point) {
      QNPU_LET(scale, fixed_point_scale(input.quant.scale(), output.quant.scale(), rule.precision));
      params.multiplier = quantize_multiplier(scale, rule.multiplier);
    }
    return params;
  }

 private:
  Result<double> fixed_point_scale(float input, float output, ScalePrecision precision) const {
    using namespace detail;
    if (kind == Kind::abs) {
      return effective_scale(input, 1, output, precision);
    }
    if (kind != Kind::rsqrt) {
      return invalid(name(), "only abs and rsqrt have the form fixed_point");
    }
    const double root = opaque(std::sqrt(widen(input)));
    if (precision == ScalePrecision::f64) {
      return over(1.0, times(root, widen(output)));
    }
    const float product = times(to_float(root), output);
    return precision == ScalePrecision::mixed ? over(1.0, widen(product))
                                              : widen(over(1.0F, product));
  }
};

inline Result<Reals> reals_of(const Function& op, Inputs inputs, const TensorInfo& output) {
  QNPU_TRY(check_elementwise(op.name(), inputs[0], output));
  const Reals reals =
      Reals::each([op](const Operands& in, std::int64_t i) { return op(in[0].real(i)); });
  if (op.kind == FunctionKind::sqrt) {
    return reals.as(FloatOperation::square_root);
  }
  return op.kind <= FunctionKind::logical_not ? reals.rounded_once(output) : reals;
}

}  // namespace qnpu
