// One row of an engine: how it computes an operator under some condition.
#pragma once

#include <cstdint>

#include "qnpu/core/dtype.hpp"
#include "qnpu/core/span.hpp"
#include "qnpu/core/words.hpp"
#include "qnpu/quant/scalar.hpp"

namespace qnpu {

/// How a rule is known.
enum class Provenance : std::uint8_t {
  recorded,  ///< a recording of the real engine takes this row; a test holds each to that
  read,      ///< from the engine's source or documentation alone
};

/// The calls that a rule is for.
struct When {
  /// Of the first input.
  TypeSet types = every_type;
  /// Conditions that the operator names, with spaces between. All must hold; "!name" must not.
  const char* conditions = "";
};

/// In a rule, it stands for the value in the engine's `product`.
template <class Enum>
inline constexpr Enum unstated = static_cast<Enum>(255);

/// The elements that an engine's vector loop leaves to other code: those past the last whole block.
struct Tail {
  /// 0 for none, and 1 where any element may be among them.
  std::uint8_t block = 0;
  /// The blocks are those of each pixel's channels, and not of the whole tensor.
  bool of_channels = false;
};

struct Rule {
  Provenance provenance;
  /// The operator's name in a case file.
  const char* op;
  /// One of the forms that the operator names.
  const char* form;
  When when = {};
  ScalePrecision precision = unstated<ScalePrecision>;
  Rounding rounding = unstated<Rounding>;
  /// A number that the form takes, such as the bits of a weighted sum.
  std::int16_t parameter = 0;
  /// It counts only with a stated `rounding`.
  Formula formula = Formula::scheme;
  /// There the engine follows the next rule that fits. qnpu computes all by this one, and the
  /// checker takes the other's result there as `close`.
  Tail tail = {};
  /// Whether `quantize` stands in place of the engine's, for a form that quantizes a real number.
  bool has_quantize = false;
  QuantizeRule quantize = {};
};

/// A rescale of one accumulator: the precision of its scale and the scheme that applies it.
struct RescaleRule {
  ScalePrecision precision = ScalePrecision::f64;
  Rounding rounding = Rounding::double_round;
  Formula formula = Formula::scheme;
};

/// What rules leave to their engine. `Engine` explains each.
struct RuleSettings {
  MultiplierRule multiplier = MultiplierRule::q31_flush;
  QuantizeRule quantize = {};
  QuantizeRule activation = {};
  RescaleRule product = {};
};

/// The rows of one release or build, and then those that it shares with another of the same engine.
struct RuleTable {
  Span<const Rule> rows;
  const RuleTable* shared = nullptr;
  /// For these rows alone, in place of the engine's: a delegate computes in its own way.
  const RuleSettings* settings = nullptr;
  /// Whether it has rules for quantize or dequantize. Without, their short calls skip the search.
  bool converts = (detail::is_set(shared) && shared->converts) || has_conversion(rows);

  static constexpr bool has_conversion(Span<const Rule> listed) {
    for (const Rule& rule : listed) {
      // Every file that names an engine evaluates this for all rules, so the first test is quick.
      const char first = rule.op[0];
      if ((first == 'q' || (first == 'd' && rule.op[2] == 'q')) &&
          Words("quantize dequantize").find(rule.op) >= 0) {
        return true;
      }
    }
    return false;
  }
};

/// Short names for writing rows.
namespace rules {

inline constexpr Provenance recorded = Provenance::recorded;
inline constexpr Provenance read = Provenance::read;

inline constexpr TypeSet any = every_type;
inline constexpr TypeSet int8 = type_set<DType::int8>;
inline constexpr TypeSet uint8 = type_set<DType::uint8>;
inline constexpr TypeSet bytes = int8 | uint8;
inline constexpr TypeSet int16 = type_set<DType::int16>;
inline constexpr TypeSet int32 = type_set<DType::int32>;

inline constexpr ScalePrecision f64 = ScalePrecision::f64;
inline constexpr ScalePrecision mixed = ScalePrecision::mixed;
inline constexpr ScalePrecision f32 = ScalePrecision::f32;
inline constexpr ScalePrecision f32_reciprocal = ScalePrecision::f32_reciprocal;

inline constexpr Rounding double_round = Rounding::double_round;
inline constexpr Rounding double_round_up = Rounding::double_round_up;
inline constexpr Rounding single_round = Rounding::single_round;
inline constexpr Rounding fp32_even = Rounding::fp32_even;

inline constexpr QuantizeRule divide_even = {/*reciprocal=*/false, /*ties_to_even=*/true};
inline constexpr QuantizeRule divide_biased = {false, true, /*biased=*/true};
inline constexpr QuantizeRule reciprocal_even = {true, true};
inline constexpr QuantizeRule reciprocal_biased = {true, true, /*biased=*/true};
inline constexpr QuantizeRule reciprocal_fused = {true, true, true, /*fused=*/true};

constexpr Rule with_tail(Tail tail, Rule rule) {
  rule.tail = tail;
  return rule;
}

constexpr Rule with_quantize(QuantizeRule quantize, Rule rule) {
  rule.has_quantize = true;
  rule.quantize = quantize;
  return rule;
}

}  // namespace rules
}  // namespace qnpu
