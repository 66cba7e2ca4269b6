// An engine's arithmetic as data: a few settings, and a table of rules.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "qnpu/engines/cmsis_nn.hpp"
#include "qnpu/engines/litert.hpp"
#include "qnpu/engines/onnx.hpp"
#include "qnpu/engines/onnxruntime.hpp"
#include "qnpu/engines/pytorch.hpp"
#include "qnpu/engines/tflite.hpp"
#include "qnpu/engines/tflite_micro.hpp"
#include "qnpu/engines/tosa.hpp"
#include "qnpu/engines/xnnpack.hpp"

namespace qnpu {

/// Which calls an engine computes in double, on the real numbers that their tensors stand for.
enum class UsesDouble : std::uint8_t {
  never,
  for_floats,  ///< those on floats that its rules refuse
  unruled,     ///< all that its rules refuse
  /// The same. It also runs in float what has 16-bit codes, an activation given as codes, or a rule
  /// whose tail is any element. qnpu follows the rule there, and a check allows the margin.
  beside_bytes,
  always,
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

  /// The name that pins the first release with these rules, such as "litert@1.3", and the last one
  /// that is known to have them, such as "2.3". Both are empty for an engine without releases.
  const char* pinned_name = "";
  const char* last_release = "";
  /// Passes over the rules that have a `tail`, and so computes as the engine does there.
  bool is_in_tail = false;
  /// Where it is not null, `choose_rule` notes there the rule that it finds.
  const Rule** deciding_rule = nullptr;
  UsesDouble in_double = UsesDouble::never;

  constexpr RuleSettings settings() const { return {multiplier, quantize, activation, product}; }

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

  /// The same engine, computing at least these calls in double.
  constexpr Engine with_double(UsesDouble calls) const {
    Engine changed = *this;
    changed.in_double = detail::larger(in_double, calls);
    return changed;
  }

  /// The same engine as another release of it, which differs in its rules alone.
  constexpr Engine as_release(const char* pinned, const char* last, const RuleTable& table) const {
    Engine changed = *this;
    changed.name = changed.pinned_name = pinned;
    changed.last_release = last;
    changed.rules = &table;
    return changed;
  }

  static constexpr Engine tflite() {
    return of("tflite", rules::tflite, "tflite@2.19", "2.19").with_double(UsesDouble::for_floats);
  }
  static constexpr Engine tflite_micro() {
    return of("tflite-micro", rules::tflite_micro, "tflite-micro@2026.8", "2026.8")
        .with_double(UsesDouble::for_floats);
  }
  static constexpr Engine tflite_single() {
    Engine engine = of("tflite-single", rules::tflite_single);
    engine.multiplier = MultiplierRule::q31_flush_cap;
    return engine.with_rounding(Rounding::single_round);
  }

  static constexpr Engine litert() {
    return of("litert", rules::litert, "litert@2.4", "2.4").with_double(UsesDouble::for_floats);
  }
  static constexpr Engine litert_optimized() {
    return of("litert-optimized", rules::litert_optimized, "litert-optimized@2.4", "2.4")
        .with_double(UsesDouble::for_floats);
  }
  static constexpr Engine litert_default() {
    return of("litert-default", rules::litert_default, "litert-default@2.4", "2.4")
        .with_double(UsesDouble::for_floats);
  }

  static constexpr Engine cmsis_nn() { return of("cmsis-nn", rules::cmsis_nn); }
  static constexpr Engine cmsis_nn_single() {
    return of("cmsis-nn-single", rules::cmsis_nn).with_rounding(Rounding::single_round);
  }

  static constexpr Engine xnnpack() {
    return of("xnnpack", rules::xnnpack, "xnnpack@2.4", "2.4", rules::xnnpack_settings)
        .with_double(UsesDouble::for_floats);
  }

  static constexpr Engine onnx() {
    return of("onnx", rules::onnx, "onnx@1.21", "1.22", rules::onnx_settings);
  }
  static constexpr Engine onnxruntime() {
    return of("onnxruntime", rules::onnxruntime, "onnxruntime@1.24", "1.31",
              rules::onnxruntime_settings)
        .with_double(UsesDouble::beside_bytes);
  }

  static constexpr Engine pytorch_fbgemm() {
    return of("pytorch-fbgemm", rules::fbgemm, "pytorch-fbgemm@2.10", "2.12",
              rules::pytorch_settings);
  }
  static constexpr Engine pytorch_qnnpack() {
    return of("pytorch-qnnpack", rules::qnnpack, "pytorch-qnnpack@2.10", "2.12",
              rules::pytorch_settings);
  }

  static constexpr Engine tosa() {
    return of("tosa", rules::tosa, "tosa@2026.11", "2026.11", rules::tosa_settings);
  }

 private:
  static constexpr Engine of(const char* bare, const RuleTable& table, const char* pinned = "",
                             const char* last = "", const RuleSettings& own = {}) {
    Engine engine{bare, own.multiplier, own.quantize, own.activation, own.product};
    engine.rules = &table;
    engine.pinned_name = pinned;
    engine.last_release = last;
    return engine;
  }
};

/// Each bare name with the release that it computes, and after it the engine's other releases.
inline constexpr Engine all_engines[] = {
    Engine::tflite(),
    Engine::tflite_micro(),
    Engine::tflite_micro().as_release("tflite-micro@2026.10", "2026.10",
                                      rules::tflite_micro_2026_10),
    Engine::tflite_single(),
    Engine::cmsis_nn(),
    Engine::cmsis_nn_single(),
    Engine::xnnpack(),
    Engine::onnx(),
    Engine::onnx().as_release("onnx@1.24", "1.24", rules::onnx_1_24),
    Engine::onnxruntime(),
    Engine::onnxruntime().as_release("onnxruntime@1.32", "1.32", rules::onnxruntime_1_32),
    Engine::pytorch_fbgemm(),
    Engine::pytorch_fbgemm().as_release("pytorch-fbgemm@2.13", "2.13", rules::fbgemm_2_13),
    Engine::pytorch_fbgemm().as_release("pytorch-fbgemm@2.14", "2.15", rules::fbgemm_2_14),
    Engine::pytorch_fbgemm().as_release("pytorch-fbgemm@2.16", "2.16", rules::fbgemm_2_16),
    Engine::pytorch_qnnpack(),
    Engine::pytorch_qnnpack().as_release("pytorch-qnnpack@2.13", "2.13", rules::qnnpack_2_13),
    Engine::pytorch_qnnpack().as_release("pytorch-qnnpack@2.14", "2.15", rules::qnnpack_2_14),
    Engine::pytorch_qnnpack().as_release("pytorch-qnnpack@2.16", "2.16", rules::qnnpack_2_16),
    Engine::litert(),
    Engine::litert().as_release("litert@1.3", "2.3", rules::litert_1_3),
    Engine::litert_optimized(),
    Engine::litert_default(),
    Engine::tosa()};

/// What stands before the "@" of a name, or all of it.
constexpr std::string_view bare_name(std::string_view name) {
  return name.substr(0, name.find('@'));
}

/// What stands after it, or nothing.
constexpr std::string_view release_in(std::string_view name) {
  return name.substr(detail::smaller(bare_name(name).size() + 1, name.size()));
}

namespace detail {

/// The first two numbers of a release such as "2.4.1", as one that sorts; -1 for any other text.
constexpr int release_number(std::string_view text) {
  int numbers[2] = {};
  int dots = 0;
  char last = '.';
  for (const char letter : text) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (is_digit && dots < 2) {
      numbers[dots] = smaller(numbers[dots] * 10 + (letter - '0'), 9999);
    } else if (!is_digit && (letter != '.' || last == '.')) {
      return -1;
    }
    dots += is_digit ? 0 : 1;
    last = letter;
  }
  return dots == 0 || last == '.' ? -1 : numbers[0] * 10000 + numbers[1];
}

}  // namespace detail

/// A bare name, or NAME@RELEASE for any release that is known to have an engine's rules.
template <class Row = Engine>
constexpr std::optional<Row> parse_engine(std::string_view text) {
  using detail::release_number;
  const int wanted = release_number(release_in(text));
  for (const Engine& engine : all_engines) {
    if (text == engine.name) {
      return engine;
    }
    if (wanted >= 0 && bare_name(text) == bare_name(engine.name) &&
        wanted >= release_number(release_in(engine.pinned_name)) &&
        wanted <= release_number(engine.last_release)) {
      return engine.as_release(engine.pinned_name, engine.last_release, *engine.rules);
    }
  }
  return std::nullopt;
}

}  // namespace qnpu
