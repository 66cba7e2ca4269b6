// An engine's arithmetic as data. To describe your own NPU, copy the nearest row and change it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "qnpu/quant/scalar.hpp"

namespace qnpu {

// In each rule, `none` means that the engine has no arithmetic for the operator.

/// A rescale of one accumulator: the precision of its scale and the scheme that applies it.
struct RescaleRule {
  bool defined = false;
  ScalePrecision precision = ScalePrecision::f64;
  Rounding rounding = Rounding::double_round;
  Formula formula = Formula::scheme;
};

/// What a convolution does with a real-valued bias.
enum class RealBiasRule : std::uint8_t {
  none,
  added_in_float,  ///< added to the accumulator in float32, before the multiply
  rounded,         ///< rounded to an integer bias first
};

enum class AddRule : std::uint8_t {
  none,
  lifted,            ///< both inputs shifted left by 20 and rescaled, then the sum rescaled
  weighted_sum,      ///< integer weights of 21 bits, and one shift
  weighted_by_type,  ///< the same; for uint8 22 bits with ties away, and `reals` when broadcast
  fused_floats,      ///< two float32 fused multiply-adds on the raw codes
  reals,             ///< dequantize, add, quantize
};

enum class AverageRule : std::uint8_t {
  none,
  divide_codes,        ///< an integer division of the raw codes' sum
  sum_reals,           ///< dequantize, add in float32, divide, quantize
  reciprocal,          ///< the integer sum times the float32 reciprocal of the count
  reciprocal_by_type,  ///< the same; for uint8 one scale, which counts the whole window
};

enum class ConcatRule : std::uint8_t {
  none,
  scale_and_offset,  ///< code x ratio + offset in float32, ties away
  reals,             ///< dequantize, quantize
};

enum class CurveRule : std::uint8_t {
  none,
  float_table,  ///< exp or tanh in float32, times the reciprocal of the output scale, ties away
  fixed_point,  ///< gemmlowp's fixed-point functions for int8, otherwise `float_table`
  rational,     ///< a ratio of two float32 polynomials, then the engine's quantize
  reals,        ///< exp in float32, then the engine's quantize
};

struct Engine {
  const char* name = "custom";
  MultiplierRule multiplier = MultiplierRule::q31_flush;

  QuantizeRule quantize = {};
  /// How a fused activation's real bounds become codes.
  QuantizeRule activation = {};
  RescaleRule requantize = {};

  /// The convolutions and fully_connected.
  RescaleRule product = {};
  ScalePrecision uint8_product_precision = ScalePrecision::f64;
  /// For fully_connected with one weight scale, unless it is uint8.
  ScalePrecision matrix_precision = ScalePrecision::f64;
  /// int16 activations with an int64 bias, or none, take a 15-bit multiplier and one rounding.
  bool reduces_wide_multiplier = false;
  RealBiasRule real_bias = RealBiasRule::none;

  AddRule add_rule = AddRule::none;
  /// The sum's rescale, for the rules that have one.
  RescaleRule add = {};
  /// Its scheme for uint8 under `AddRule::weighted_by_type`.
  Rounding uint8_add_rounding = Rounding::single_round_away;
  bool has_sub = false;
  ScalePrecision sub_precision = ScalePrecision::f64;
  /// The rescales inside an operator: the inputs of `AddRule::lifted` and of the fixed-point
  /// curves.
  Rounding inner_rounding = Rounding::double_round;

  RescaleRule mul = {};
  /// For uint8, and for int8 with the zero point 127, multiply by the output scale's reciprocal.
  bool mul_reciprocal_by_type = false;

  AverageRule average = AverageRule::none;
  /// For `AverageRule::divide_codes`.
  Direction average_direction = Direction::nearest_away;
  RescaleRule mean = {};

  /// relu and leaky_relu.
  RescaleRule relu = {};
  /// relu6 clamps in the input's quantization and does not rescale.
  bool relu6_keeps_codes = false;
  CurveRule sigmoid = CurveRule::none;
  CurveRule tanh = CurveRule::none;
  bool has_hard_swish = false;
  bool has_softmax = false;
  /// The most that softmax's `beta x scale x 2^26` may be.
  std::int32_t softmax_scale_cap = detail::highest<std::int32_t>;
  /// int16 softmax: the precision of `scale x beta`, and the one in which its tables are computed.
  ScalePrecision softmax_scale_precision = ScalePrecision::mixed;
  ScalePrecision softmax_table_precision = ScalePrecision::f64;
  /// For inputs whose quantization differs from the output's.
  ConcatRule concat = ConcatRule::none;

  /// The same engine with this scheme wherever it rescales by a multiplier. Quantize, the pools
  /// and the float forms of add have no such step and stay as they are.
  constexpr Engine with_rounding(Rounding rounding) const {
    Engine changed = with_last_rounding(rounding);
    // A value lifted by 20 bits does not survive a cut to 16.
    changed.inner_rounding = rounding == Rounding::preshift16 ? inner_rounding : rounding;
    return changed;
  }

  /// The same for each operator's last rescale only.
  constexpr Engine with_last_rounding(Rounding rounding, Formula formula = Formula::scheme) const {
    Engine changed = *this;
    for (RescaleRule* rule : {&changed.requantize, &changed.product, &changed.add, &changed.mul,
                              &changed.mean, &changed.relu}) {
      rule->rounding = rounding;
      rule->formula = formula;
    }
    changed.uint8_add_rounding = rounding;
    return changed;
  }

  static constexpr Engine tflite() {
    Engine engine;
    engine.name = "tflite";
    engine.requantize = engine.product = engine.add = engine.mean = {true, ScalePrecision::f64};
    engine.mul = engine.relu = {true, ScalePrecision::f32};
    engine.uint8_product_precision = engine.matrix_precision = ScalePrecision::mixed;
    engine.reduces_wide_multiplier = true;
    engine.add_rule = AddRule::lifted;
    engine.has_sub = true;
    engine.average = AverageRule::divide_codes;
    engine.sigmoid = engine.tanh = CurveRule::float_table;
    engine.has_hard_swish = engine.has_softmax = true;
    engine.concat = ConcatRule::scale_and_offset;
    return engine;
  }

  static constexpr Engine tflite_micro() {
    Engine engine = tflite();
    engine.name = "tflite-micro";
    engine.mul.precision = ScalePrecision::f64;
    engine.sub_precision = ScalePrecision::f32;
    engine.relu6_keeps_codes = true;
    engine.softmax_scale_precision = ScalePrecision::f64;
    engine.softmax_table_precision = ScalePrecision::f32;
    engine.sigmoid = engine.tanh = CurveRule::fixed_point;
    return engine;
  }

  static constexpr Engine tflite_single() {
    Engine engine = tflite().with_rounding(Rounding::single_round);
    engine.name = "tflite-single";
    engine.multiplier = MultiplierRule::q31_flush_cap;
    engine.softmax_scale_cap = (std::int32_t{1} << 30) - 1;
    return engine;
  }

  static constexpr Engine cmsis_nn() {
    Engine engine = tflite();
    engine.name = "cmsis-nn";
    engine.mul.precision = ScalePrecision::f64;
    engine.softmax_scale_precision = ScalePrecision::f64;
    engine.softmax_table_precision = ScalePrecision::f32;
    engine.mean.defined = engine.relu.defined = engine.has_hard_swish = false;
    engine.sigmoid = engine.tanh = CurveRule::none;
    engine.concat = ConcatRule::none;
    return engine;
  }

  static constexpr Engine cmsis_nn_single() {
    Engine engine = cmsis_nn().with_rounding(Rounding::single_round);
    engine.name = "cmsis-nn-single";
    return engine;
  }

  static constexpr Engine xnnpack() {
    Engine engine = float_engine("xnnpack");
    engine.quantize.reciprocal = true;
    engine.activation.biased = true;
    engine.add_rule = AddRule::weighted_sum;
    engine.has_sub = true;
    engine.sub_precision = ScalePrecision::f32;
    return engine;
  }

  static constexpr Engine onnx() {
    Engine engine = float_engine("onnx");
    engine.product.formula = Formula::fp64_even_biased;
    engine.mul.defined = false;
    return engine;
  }

  static constexpr Engine onnxruntime() {
    Engine engine = float_engine("onnxruntime");
    engine.add_rule = AddRule::fused_floats;
    engine.mul.rounding = Rounding::fp32_even_biased;
    engine.average = AverageRule::sum_reals;
    engine.sigmoid = CurveRule::rational;
    engine.concat = ConcatRule::reals;
    return engine;
  }

  static constexpr Engine pytorch_fbgemm() {
    Engine engine = float_engine("pytorch-fbgemm");
    engine.quantize.reciprocal = true;
    engine.real_bias = RealBiasRule::added_in_float;
    engine.add_rule = AddRule::reals;
    engine.mul_reciprocal_by_type = true;
    engine.average = AverageRule::reciprocal;
    engine.sigmoid = CurveRule::reals;
    engine.concat = ConcatRule::reals;
    return engine;
  }

  static constexpr Engine pytorch_qnnpack() {
    Engine engine = pytorch_fbgemm();
    engine.name = "pytorch-qnnpack";
    engine.real_bias = RealBiasRule::rounded;
    engine.uint8_product_precision = ScalePrecision::f32_reciprocal;
    engine.add_rule = AddRule::weighted_by_type;
    engine.average = AverageRule::reciprocal_by_type;
    return engine;
  }

 private:
  /// What the engines that rescale in float32 have in common.
  static constexpr Engine float_engine(const char* engine_name) {
    Engine engine;
    engine.name = engine_name;
    engine.multiplier = MultiplierRule::q31;
    engine.quantize.ties_to_even = engine.activation.ties_to_even = true;
    engine.product = engine.mul = {true, ScalePrecision::f32, Rounding::fp32_even};
    engine.uint8_product_precision = engine.matrix_precision = ScalePrecision::f32;
    engine.add = {true, ScalePrecision::f32, Rounding::single_round};
    return engine;
  }
};

inline constexpr Engine all_engines[] = {
    Engine::tflite(),         Engine::tflite_micro(),    Engine::tflite_single(),
    Engine::cmsis_nn(),       Engine::cmsis_nn_single(), Engine::xnnpack(),
    Engine::onnx(),           Engine::onnxruntime(),     Engine::pytorch_fbgemm(),
    Engine::pytorch_qnnpack()};

template <class Row = Engine>
constexpr std::optional<Row> parse_engine(std::string_view text) {
  for (const Engine& engine : all_engines) {
    if (text == engine.name) {
      return engine;
    }
  }
  return std::nullopt;
}

/// The refusal for an operator that the engine lacks. qnpu never borrows another engine's rule.
constexpr Status check_engine_has(const char* subject, const Engine& engine, bool has_rule) {
  if (!has_rule) {
    return unsupported(subject, "the engine {} has no arithmetic for this operator", engine.name);
  }
  return {};
}

}  // namespace qnpu
