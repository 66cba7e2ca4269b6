// An engine's arithmetic as data: a few settings, and a table of rules.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "qnpu/engines/cmsis_nn.hpp"
#include "qnpu/engines/onnx.hpp"
#include "qnpu/engines/onnxruntime.hpp"
#include "qnpu/engines/pytorch.hpp"
#include "qnpu/engines/tflite.hpp"
#include "qnpu/engines/tflite_micro.hpp"
#include "qnpu/engines/xnnpack.hpp"
#include "qnpu/quant/scalar.hpp"

namespace qnpu {

/// A rescale of one accumulator: the precision of its scale and the scheme that applies it.
struct RescaleRule {
  ScalePrecision precision = ScalePrecision::f64;
  Rounding rounding = Rounding::double_round;
  Formula formula = Formula::scheme;
};

struct Engine {
  const char* name = "custom";
  MultiplierRule multiplier = MultiplierRule::q31_flush;
  QuantizeRule quantize = {};
  /// How a fused activation's real bounds become codes.
  QuantizeRule activation = {};
  /// The rescale of the operators with weights, and of any rule that states none.
  RescaleRule product = {};
  /// The rescales inside an operator, such as those of the inputs of a lifted add.
  Rounding inner_rounding = Rounding::double_round;
  /// What it states replaces the value in every rule.
  RescaleRule forced = {unstated<ScalePrecision>, unstated<Rounding>};

  /// The first rule that fits a call decides it, and with none the call is refused. These come
  /// first, and must outlive the engine.
  Span<const Rule> own_rules = {};
  const RuleTable* rules = nullptr;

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
    changed.product.rounding = changed.forced.rounding = rounding;
    changed.product.formula = changed.forced.formula = formula;
    return changed;
  }

  /// The same engine with every scale computed in this precision.
  constexpr Engine with_precision(ScalePrecision precision) const {
    Engine changed = *this;
    changed.product.precision = changed.forced.precision = precision;
    return changed;
  }

  static constexpr Engine tflite() { return integer_engine("tflite", rules::tflite); }
  static constexpr Engine tflite_micro() {
    return integer_engine("tflite-micro", rules::tflite_micro);
  }
  static constexpr Engine tflite_single() {
    Engine engine = integer_engine("tflite-single", rules::tflite_single);
    engine.multiplier = MultiplierRule::q31_flush_cap;
    return engine.with_rounding(Rounding::single_round);
  }

  static constexpr Engine cmsis_nn() { return integer_engine("cmsis-nn", rules::cmsis_nn); }
  static constexpr Engine cmsis_nn_single() {
    return integer_engine("cmsis-nn-single", rules::cmsis_nn).with_rounding(Rounding::single_round);
  }

  static constexpr Engine xnnpack() {
    Engine engine = float_engine("xnnpack", rules::xnnpack);
    engine.quantize.reciprocal = engine.activation.biased = true;
    return engine;
  }

  static constexpr Engine onnx() {
    Engine engine = float_engine("onnx", rules::onnx);
    engine.product.formula = Formula::fp64_even_biased;
    return engine;
  }
  static constexpr Engine onnxruntime() { return float_engine("onnxruntime", rules::onnxruntime); }

  static constexpr Engine pytorch_fbgemm() { return pytorch("pytorch-fbgemm", rules::fbgemm); }
  static constexpr Engine pytorch_qnnpack() { return pytorch("pytorch-qnnpack", rules::qnnpack); }

 private:
  static constexpr Engine integer_engine(const char* engine_name, const RuleTable& table) {
    Engine engine;
    engine.name = engine_name;
    engine.rules = &table;
    return engine;
  }

  static constexpr Engine float_engine(const char* engine_name, const RuleTable& table) {
    Engine engine = integer_engine(engine_name, table);
    engine.multiplier = MultiplierRule::q31;
    engine.quantize.ties_to_even = engine.activation.ties_to_even = true;
    engine.product = {ScalePrecision::f32, Rounding::fp32_even};
    return engine;
  }

  static constexpr Engine pytorch(const char* engine_name, const RuleTable& table) {
    Engine engine = float_engine(engine_name, table);
    engine.quantize.reciprocal = true;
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

}  // namespace qnpu
