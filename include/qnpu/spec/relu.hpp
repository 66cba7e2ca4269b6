// relu, clip and leaky_relu: a slope for each sign, and a clamp.
#pragma once

#include "qnpu/spec/quantize.hpp"
#include "qnpu/spec/unary.hpp"

namespace qnpu {
namespace detail {

/// `clamp_codes` clamps in the input's quantization, and does not rescale. `reals` dequantizes
/// and quantizes. `rescale_fixed8` has multipliers by the rule `fixed8`. `rescale_negated` applies
/// a negative slope as its magnitude, and negates the result.
inline constexpr Signature slopes_signature = {
    ports::scaled_input,
    ports::scaled_output,
    {"rescale clamp_codes reals rescale_fixed8 rescale_negated", "relu6 extreme_scales"}};

constexpr double leaky_relu_of(double real, double alpha) {
  return real < 0 ? real * alpha : real;
}

QNPU_NOINLINE constexpr Result<UnaryParams> derive_slopes(const char* subject, RealRange range,
                                                          float alpha, const TensorInfo& input,
                                                          const TensorInfo& output,
                                                          const Engine& engine) {
  QNPU_LET(params, unary_params(subject, leaky_relu_of, input, output, engine));
  const float ratio = over(params.input_scale, params.output_scale);
  const bool is_extreme =
      is_extreme_slope(ratio) || is_extreme_slope(times(ratio, larger(alpha, -alpha)));
  QNPU_LET(rule, choose_rule(engine, subject, slopes_signature.words, input.dtype,
                             {range.low == 0 && range.high == 6, is_extreme}));
  if (rule.form == slopes_signature.words.forms.find("clamp_codes")) {
    QNPU_TRY(check_dtype(subject, "the output", output.dtype, input.dtype));
    params.output_scale = params.input_scale;
    params.stage.zero_point = params.input_zero_point;
  }
  if (rule.form == slopes_signature.words.forms.find("reals")) {
    params.form = UnaryForm::real_slopes;
  }
  const auto slope = [&](float factor) {
    if (rule.form == slopes_signature.words.forms.find("rescale_fixed8")) {
      return quantize_multiplier(widen(times(ratio, factor)), MultiplierRule::fixed8);
    }
    return derive_multiplier(input.quant.scale(), factor, params.output_scale, rule.precision,
                             rule.multiplier);
  };
  params.multiplier = slope(1);
  params.second_multiplier = slope(alpha);
  if (alpha < 0 && rule.form == slopes_signature.words.forms.find("rescale_negated")) {
    params.form = UnaryForm::negated_slope;
    params.second_multiplier = slope(-alpha);
  }
  params.stage.rounding = rule.rounding;
  params.stage.formula = rule.formula;
  params.stage.bounds = activation_bounds(range, output.dtype, params.output_scale,
                                          params.stage.zero_point, rule.activation);
  params.argument = alpha;
  params.range = range;
  return params;
}

}  // namespace detail

/// Rescales to the output, and clamps to the activation's range. With two codes it is TVM's clip.
struct Relu {
  FusedActivation activation = Activation::relu;

  static constexpr const char* name() { return "relu"; }
  static constexpr Signature signature = detail::slopes_signature;
  template <class List>
  void attributes(List& list) {
    list.optional("activation", activation);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }
  constexpr Result<UnaryParams> derive(const TensorInfo& input, const TensorInfo& output,
                                       const Engine& engine) const {
    QNPU_TRY(check_activation_codes(name(), activation, output.dtype));
    QNPU_LET(params, detail::derive_slopes(name(), range_of(activation), 1, input, output, engine));
    Bounds& bounds = params.stage.bounds;
    bounds = {bounds.clamp(activation.codes().low), bounds.clamp(activation.codes().high)};
    params.range = range_of(activation, output);
    return params;
  }
};

/// `Relu` with any real bounds.
struct Clip {
  RealRange range = range_of(Activation::none);

  static constexpr const char* name() { return "clip"; }
  static constexpr Signature signature = detail::slopes_signature;
  template <class List>
  void attributes(List& list) {
    list.optional("min", range.low);
    list.optional("max", range.high);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }
  constexpr Result<UnaryParams> derive(const TensorInfo& input, const TensorInfo& output,
                                       const Engine& engine) const {
    if (detail::is_nan(detail::widen(range.low)) || detail::is_nan(detail::widen(range.high)) ||
        range.low > range.high) {
      return invalid(name(), "the bounds {} and {} are not a range", range.low, range.high);
    }
    return detail::derive_slopes(name(), range, 1, input, output, engine);
  }
};

struct LeakyRelu {
  float alpha = 0.01F;

  static constexpr const char* name() { return "leaky_relu"; }
  static constexpr Signature signature = detail::slopes_signature;
  template <class List>
  void attributes(List& list) {
    list.required("alpha", alpha);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }
  constexpr Result<UnaryParams> derive(const TensorInfo& input, const TensorInfo& output,
                                       const Engine& engine) const {
    if (!detail::is_finite(detail::widen(alpha))) {
      return invalid(name(), "alpha is {}, and must be finite", alpha);
    }
    return detail::derive_slopes(name(), range_of(Activation::none), alpha, input, output, engine);
  }
};

}  // namespace qnpu
