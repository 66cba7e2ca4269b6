// Other arithmetic that a correct kernel may have: schemes, engines, divisions, multiplier widths.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "qnpu/check/hypothesis.hpp"

namespace qnpu::detail {

/// Whether engines differ in the operator's arithmetic by rules. This is quick, and the trial shows
/// whether a change reaches it.
inline bool has_rules(const Operator& op) {
  return !info_of(op).signature.words.forms.empty();
}

inline void add_schemes(std::vector<Hypothesis>& table) {
  const auto add = [&](const std::string& scheme, const std::string& remedy, auto change) {
    table.push_back(
        {"rounding", scheme,
         "The kernel rounds by " + scheme + ": change its rescale to the engine's" + remedy + ".",
         [change](Trial& trial) {
           trial.call.engine = change(trial.call.engine);
           return has_rules(trial.call.op);
         }});
  };
  for (const Rounding rounding : all_roundings) {
    const std::string remedy = std::string(", or check with the rounding ") + name(rounding);
    add(name(rounding), remedy,
        [rounding](const Engine& engine) { return engine.with_rounding(rounding); });
    add(name(rounding), ", in its last step",
        [rounding](const Engine& engine) { return engine.with_last_rounding(rounding); });
    // Kernels also differ in how exactly they compute the scale.
    for (const ScalePrecision precision : {ScalePrecision::f64, ScalePrecision::f32}) {
      add(name(rounding),
          std::string(", and do not compute the scale in ") +
              (precision == ScalePrecision::f32 ? "float32" : "double"),
          [rounding, precision](const Engine& engine) {
            return engine.with_precision(precision).with_rounding(rounding);
          });
    }
  }
  add("floor", "", [](const Engine& engine) {
    return engine.with_last_rounding(Rounding::truncate, Formula::floor);
  });
}

inline void add_divisions(std::vector<Hypothesis>& table) {
  struct Division {
    Rule rule;
    const char* name;
    const char* manner;
  };
  constexpr Provenance read = Provenance::read;
  static constexpr Division divisions[] = {
      {{read, "avg_pool2d", "divide_floor"}, "floor", "rounds down"},
      {{read, "avg_pool2d", "divide_toward_zero"}, "toward_zero", "rounds toward zero"},
      {{read, "avg_pool2d", "divide_up"}, "ties_up", "rounds ties up"},
      {{read, "avg_pool2d", "divide_even"}, "ties_even", "rounds ties to even"},
      {{read, "avg_pool2d", "divide_away"}, "ties_away", "rounds ties away from zero"}};
  for (const bool centred : {false, true}) {
    for (const Division& division : divisions) {
      table.push_back({"rounding", std::string("divide_") + division.name,
                       std::string("The average's division ") + division.manner +
                           (centred ? " after removing the zero point" : "") +
                           ": round it as the engine does.",
                       [&division, centred](Trial& trial) {
                         trial.call.engine.own_rules = {&division.rule, 1};
                         trial.quirks.centres_average = centred;
                         return Words(name(trial.call.op)).starts_as(division.rule.op);
                       }});
    }
  }
}

/// quantize has no multiplier, and rounds a float32 quotient.
inline void add_quantize_rules(std::vector<Hypothesis>& table) {
  struct Manner {
    const char* name;
    const char* text;
    bool ties_to_even;
    std::int64_t (*round)(float);
  };
  static constexpr Manner manners[] = {
      {"ties_away", "ties away from zero", false, nullptr},
      {"ties_even", "ties to even", true, nullptr},
      {"ties_up", "ties up", false, [](float x) { return round_real(x, Direction::nearest_up); }},
      {"toward_zero", "toward zero", false,
       [](float x) { return round_real(x, Direction::toward_zero); }},
      {"floor", "down", false, [](float x) { return round_real(x, Direction::floor); }},
      {"ceiling", "up", false, [](float x) { return -round_real(-x, Direction::floor); }},
      {"half_then_cast", "by adding a half and cutting toward zero", false,
       [](float x) { return round_real(plus(x, 0.5F), Direction::toward_zero); }}};
  for (const bool reciprocal : {false, true}) {
    for (const bool biased : {false, true}) {
      for (const Manner& manner : manners) {
        table.push_back({"rounding",
                         std::string("quantize_") + manner.name + (biased ? "_biased" : "") +
                             (reciprocal ? "_reciprocal" : ""),
                         std::string("The kernel ") +
                             (reciprocal ? "multiplies by the scale's reciprocal and " : "") +
                             "rounds " + manner.text +
                             (biased ? " after it adds the zero point" : "") +
                             ": round as the engine does.",
                         [&manner, biased, reciprocal](Trial& trial) {
                           if (!std::holds_alternative<Quantize>(trial.call.op) ||
                               (reciprocal && manner.round != nullptr)) {
                             return false;
                           }
                           trial.call.engine.quantize = {reciprocal, manner.ties_to_even, biased};
                           trial.quirks.quantize_rounding = manner.round;
                           return true;
                         }});
      }
    }
  }
}

inline std::vector<Hypothesis> known_roundings() {
  std::vector<Hypothesis> table;
  add_quantize_rules(table);
  add_schemes(table);
  add_divisions(table);
  table.push_back({"rounding", "normalized_multiplier",
                   "The kernel normalizes the mean's multiplier after dividing it by the count, as "
                   "TFLite's optimized kernel does: leave it as the division gives it.",
                   [](Trial& trial) {
                     trial.quirks.multiplier_bits = 31;
                     return std::holds_alternative<Mean>(trial.call.op);
                   }});
  for (const Engine& engine : all_engines) {
    const std::string engine_name = engine.name;
    table.push_back({"rounding", engine_name,
                     "The kernel has the arithmetic of " + engine_name +
                         ": change it, or check with the engine " + engine.name + ".",
                     [&engine](Trial& trial) {
                       trial.call.engine = engine;
                       const Result<DefinedCase> defined = define_case(trial.call);
                       return has_rules(trial.call.op) ||
                              (defined && !defined->definition.is_exact());
                     }});
  }
  return table;
}

inline std::vector<Hypothesis> known_multipliers() {
  std::vector<Hypothesis> table;
  for (const Direction cut : {Direction::nearest_away, Direction::toward_zero}) {
    for (int bits = 30; bits >= 8; --bits) {
      const std::string width =
          std::to_string(bits) + "-bit" + (cut == Direction::toward_zero ? " truncated" : "");
      table.push_back({"rounding", width + " multiplier",
                       "The kernel has a " + width + " multiplier: keep all of the engine's bits.",
                       [bits, cut](Trial& trial) {
                         trial.quirks.multiplier_bits = bits;
                         trial.quirks.multiplier_cut = cut;
                         return has_rules(trial.call.op);
                       }});
    }
  }
  return table;
}

}  // namespace qnpu::detail
