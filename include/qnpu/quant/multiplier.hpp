// A real scale as a fixed-point multiplier, by each engine's rule.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "qnpu/core/names.hpp"
#include "qnpu/core/status.hpp"
#include "qnpu/quant/round.hpp"

namespace qnpu {

/// mantissa x 2^(shift - 31), whatever rule made it. The mantissa can be 2^31, so it is wide.
struct Multiplier {
  std::int64_t mantissa = 0;
  std::int32_t shift = 0;

  constexpr double value() const {
    // In two steps, so that tiny and huge shifts stay within the exponent range of each factor.
    const int exponent = detail::clamped<std::int32_t>(shift, -2000, 2000) - 31;
    const double half_way =
        detail::times(static_cast<double>(mantissa), detail::two_to_the(exponent / 2));
    return detail::times(half_way, detail::two_to_the(exponent - exponent / 2));
  }

  friend constexpr bool operator==(Multiplier left, Multiplier right) {
    return left.mantissa == right.mantissa && left.shift == right.shift;
  }
  friend constexpr bool operator!=(Multiplier left, Multiplier right) { return !(left == right); }
};

enum class MultiplierRule : std::uint8_t {
  q31,            ///< 31 bits, rounded to nearest
  q31_flush,      ///< and 0 below 2^-32: TFLite, CMSIS-NN, MACE
  q31_flush_cap,  ///< and capped below 2^30: TFLite with single rounding
  tosa32,
  tosa16,
  vela,
  reduce15,   ///< `q31_flush` cut to 15 bits, for int64 accumulators
  q24,        ///< a float32's own bits: XNNPACK's rndnu
  q15,        ///< 15 bits of a float32: XNNPACK's rndnu16
  u16_round,  ///< Ethos-N's weight encoder
  u16_trunc,  ///< Ethos-N's rescale
  fixed8,     ///< a whole number of 256ths: XNNPACK's requantize and leaky ReLU
  f64,        ///< a double's own bits, in a mantissa beyond 31 of them: for `Formula::fp64_away`
  // `rule_with_bits` adds a width to one of these.
  rounded_bits = 32,
  truncated_bits = 64,
};

/// A mantissa of 1 to 31 bits, with any shift.
constexpr MultiplierRule rule_with_bits(int bits, bool truncates = false) {
  const MultiplierRule first =
      truncates ? MultiplierRule::truncated_bits : MultiplierRule::rounded_bits;
  return static_cast<MultiplierRule>(static_cast<int>(first) + detail::clamped(bits, 1, 31));
}

namespace detail {

inline constexpr const char* multiplier_rule_names[] = {
    "q31",      "q31_flush", "q31_flush_cap", "tosa32",    "tosa16",    "vela",
    "reduce15", "q24",       "q15",           "u16_round", "u16_trunc", "fixed8"};

/// The scale's fraction rounded to `bits` bits, before any carry is renormalized.
constexpr Multiplier rounded_fraction(double scale, int bits, Direction direction) {
  if (is_nan(scale)) {
    return {};
  }
  const Decomposed parts = decompose(scale);
  const std::int64_t size =
      shift_magnitude(false, static_cast<std::uint64_t>(parts.significand), 53 - bits, direction)
      << (31 - bits);
  return {has_sign(scale) ? -size : size, parts.exponent};
}

constexpr Multiplier renormalized(Multiplier multiplier) {
  if (multiplier.mantissa == power_of_two(31)) {
    return {power_of_two(30), multiplier.shift + 1};
  }
  return multiplier;
}

}  // namespace detail

constexpr const char* name(MultiplierRule rule) {
  if (rule == MultiplierRule::f64) {
    return "f64";
  }
  if (rule >= MultiplierRule::rounded_bits) {
    return rule >= MultiplierRule::truncated_bits ? "truncated_bits" : "rounded_bits";
  }
  return detail::name_at(detail::multiplier_rule_names, rule);
}

template <class Enum = MultiplierRule>
constexpr std::optional<Enum> parse_multiplier_rule(std::string_view text) {
  return detail::find_name<Enum>(detail::multiplier_rule_names, text);
}

/// How many of the mantissa's 31 bits the rule uses.
constexpr int mantissa_bits(MultiplierRule rule) {
  switch (rule) {
    case MultiplierRule::tosa16:
    case MultiplierRule::reduce15:
    case MultiplierRule::q15:
      return 15;
    case MultiplierRule::u16_round:
    case MultiplierRule::u16_trunc:
    case MultiplierRule::fixed8:
      return 16;
    case MultiplierRule::q24:
      return 24;
    default:
      return rule > MultiplierRule::rounded_bits ? static_cast<int>(rule) % 32 : 31;
  }
}

/// The nearest multiplier with a mantissa of `bits` bits, from 1 to 31.
constexpr Multiplier multiplier_with_bits(double scale, int bits) {
  return detail::renormalized(
      detail::rounded_fraction(scale, detail::clamped(bits, 1, 31), Direction::nearest_away));
}

/// Cuts a 31-bit multiplier to 15 bits, as the engines do for int64 accumulators.
QNPU_CALL_FOR_SIZE constexpr Multiplier reduce15(Multiplier multiplier) {
  const std::int64_t cut = shift_right(multiplier.mantissa, 16, Direction::nearest_up);
  return {detail::clamped<std::int64_t>(cut, -32768, 32767) * 65536, multiplier.shift};
}

namespace detail {

constexpr Multiplier flushed(Multiplier multiplier) {
  return multiplier.shift < -31 ? Multiplier{} : multiplier;
}

constexpr Multiplier tosa_multiplier(double scale, int bits) {
  const Multiplier exact = multiplier_with_bits(scale, bits);
  const int excess = bits - exact.shift - 62;
  if (excess <= 0) {
    return exact;
  }
  const int dropped = 31 - bits + smaller(excess, 31);
  return {(exact.mantissa >> dropped) * power_of_two(31 - bits), bits - 62};
}

constexpr Multiplier u16_multiplier(double scale, Direction direction) {
  const bool rounds = direction != Direction::toward_zero;
  constexpr Multiplier zero_without_shift{0, 16};
  constexpr Multiplier largest{std::int64_t{65535} << 15, 16};
  if (is_nan(scale) || is_zero(scale) || has_sign(scale)) {
    return rounds ? zero_without_shift : Multiplier{};
  }
  const Decomposed parts = decompose(scale);
  if (!rounds && parts.exponent < -16) {
    return zero_without_shift;
  }
  const int shift = larger(parts.exponent, -31);
  const std::int64_t mantissa =
      shift_right(parts.significand, 37 + shift - parts.exponent, direction);
  const Multiplier result = renormalized({mantissa << 15, shift});
  return result.shift > 16 ? largest : result;
}

}  // namespace detail

/// Defined for every scale: NaN gives 0, and infinity counts as 2^1024. Where the engine itself
/// refuses a scale, this gives the nearest value of the rule's form, and `check_multiplier` tells.
constexpr Multiplier quantize_multiplier(double scale,
                                         MultiplierRule rule = MultiplierRule::q31_flush) {
  using namespace detail;
  switch (rule) {
    case MultiplierRule::q31_flush:
      return flushed(multiplier_with_bits(scale, 31));
    case MultiplierRule::q31_flush_cap: {
      const Multiplier exact = flushed(multiplier_with_bits(scale, 31));
      return exact.shift > 30 ? Multiplier{highest<std::int32_t>, 30} : exact;
    }
    case MultiplierRule::tosa32:
    case MultiplierRule::tosa16:
      return tosa_multiplier(scale, mantissa_bits(rule));
    case MultiplierRule::vela: {
      const Multiplier exact = rounded_fraction(scale, 31, Direction::nearest_away);
      return exact.shift < -32 || exact.shift > 31 ? Multiplier{0, 15} : exact;
    }
    case MultiplierRule::reduce15:
      return reduce15(flushed(multiplier_with_bits(scale, 31)));
    case MultiplierRule::q15:
      return multiplier_with_bits(widen(to_float(scale)), 15);
    case MultiplierRule::q24:
      return multiplier_with_bits(widen(to_float(scale)), 24);
    case MultiplierRule::f64: {
      const Decomposed parts = decompose(is_nan(scale) ? 0 : scale);
      return {has_sign(scale) ? -parts.significand : parts.significand, parts.exponent - 22};
    }
    case MultiplierRule::fixed8: {
      const auto units =
          round_real(is_nan(scale) ? 0 : times(scale, 256.0), Direction::nearest_even);
      return multiplier_with_bits(times(static_cast<double>(units), 0x1p-8), 16);
    }
    case MultiplierRule::u16_round:
      return u16_multiplier(scale, Direction::nearest_away);
    case MultiplierRule::u16_trunc:
      return u16_multiplier(scale, Direction::toward_zero);
    default:
      return rule > MultiplierRule::truncated_bits
                 ? rounded_fraction(scale, mantissa_bits(rule), Direction::toward_zero)
                 : multiplier_with_bits(scale, mantissa_bits(rule));
  }
}

/// Refuses the scales that the rule's own engine refuses, asserts on or leaves undefined.
constexpr Status check_multiplier(double scale, MultiplierRule rule) {
  if (!detail::is_finite(scale)) {
    return invalid(name(rule), "the scale {} is not finite", scale);
  }
  const bool tosa = rule == MultiplierRule::tosa32 || rule == MultiplierRule::tosa16;
  if (tosa && mantissa_bits(rule) - quantize_multiplier(scale, rule).shift < 2) {
    return overflowed(name(rule), "the scale {} needs a right shift below 2", scale);
  }
  const bool from_float = rule == MultiplierRule::q24 || rule == MultiplierRule::q15;
  if (from_float && (scale < detail::two_to_the(-32) || scale >= 256)) {
    return invalid(name(rule), "the scale {} is outside [2^-32, 256)", scale);
  }
  const bool is_u16 = rule == MultiplierRule::u16_round || rule == MultiplierRule::u16_trunc;
  if (is_u16 && (scale < 0 || scale >= 65536)) {
    return invalid(name(rule), "the scale {} is outside [0, 65536)", scale);
  }
  return {};
}

/// mantissa x 2^-right_shift: the form in which TOSA, Vela, Ethos-N and FBGEMM keep a multiplier.
struct RightShiftForm {
  std::int64_t mantissa = 0;
  std::int32_t right_shift = 0;
};

constexpr RightShiftForm right_shift_form(Multiplier multiplier, MultiplierRule rule) {
  const int bits = mantissa_bits(rule);
  return {multiplier.mantissa >> (31 - bits),
          detail::saturate<std::int32_t>(std::int64_t{bits} - multiplier.shift)};
}

/// The precision in which an engine computes `input x weights / output`.
enum class ScalePrecision : std::uint8_t {
  f64,
  mixed,  ///< the product in float32, the division in double
  f32,
  f32_reciprocal,  ///< float32, times the reciprocal of the output scale
};

constexpr double effective_scale(float input, float weights, float output,
                                 ScalePrecision precision = ScalePrecision::f64) {
  using namespace detail;
  switch (precision) {
    case ScalePrecision::mixed:
      return over(widen(times(input, weights)), widen(output));
    case ScalePrecision::f32:
      return widen(over(times(input, weights), output));
    case ScalePrecision::f32_reciprocal:
      return widen(times(times(input, weights), over(1.0F, output)));
    case ScalePrecision::f64:
      break;
  }
  return over(times(widen(input), widen(weights)), widen(output));
}

// The functions with TFLite's names follow its build flag. It is a template argument of theirs, so
// files that differ in it link together.
#if defined(TFLITE_SINGLE_ROUNDING) && TFLITE_SINGLE_ROUNDING
#define QNPU_TFLITE_ROUNDS_ONCE true
#else
#define QNPU_TFLITE_ROUNDS_ONCE false
#endif

/// TFLite's and MACE's function, by their signature.
template <class Shift, bool RoundsOnce = QNPU_TFLITE_ROUNDS_ONCE>
constexpr void QuantizeMultiplier(double scale, std::int32_t* mantissa, Shift* shift) {
  const Multiplier multiplier = quantize_multiplier(
      scale, RoundsOnce ? MultiplierRule::q31_flush_cap : MultiplierRule::q31_flush);
  *mantissa = static_cast<std::int32_t>(multiplier.mantissa);
  *shift = detail::saturate<Shift>(multiplier.shift);
}

}  // namespace qnpu
