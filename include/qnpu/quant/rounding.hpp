// The rounding schemes: an accumulator times a multiplier, as each engine computes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "qnpu/quant/multiplier.hpp"

namespace qnpu {

enum class Rounding : std::uint8_t {
  single_round,       ///< once, ties up
  single_round_away,  ///< once, ties away from zero
  double_round,       ///< a high multiply with ties up, then a shift with ties away from zero
  double_round_up,    ///< the same with both ties up
  preshift16,         ///< a shift to 16 bits, then a 15-bit multiply, ties up
  truncate,           ///< toward zero
  fp32_even,          ///< a float32 product, ties to even
  fp32_even_biased,   ///< the same, with the zero point added before rounding
  fp32_away,          ///< a float32 product, ties away from zero
};

inline constexpr Rounding all_roundings[] = {
    Rounding::single_round,    Rounding::single_round_away, Rounding::double_round,
    Rounding::double_round_up, Rounding::preshift16,        Rounding::truncate,
    Rounding::fp32_even,       Rounding::fp32_even_biased,  Rounding::fp32_away};

namespace detail {
inline constexpr const char* rounding_names[] = {
    "single_round", "single_round_away", "double_round",     "double_round_up", "preshift16",
    "truncate",     "fp32_even",         "fp32_even_biased", "fp32_away"};
}  // namespace detail

constexpr const char* name(Rounding rounding) {
  return detail::name_at(detail::rounding_names, rounding);
}

template <class Enum = Rounding>
constexpr std::optional<Enum> parse_rounding(std::string_view text) {
  return detail::find_name<Enum>(detail::rounding_names, text);
}

constexpr bool is_float(Rounding rounding) {
  return rounding >= Rounding::fp32_even;
}

/// The float32 scale that the fp32 schemes use. It is exact for a multiplier made from a float32.
QNPU_CALL_FOR_SIZE constexpr float float_scale(Multiplier multiplier) {
  // The cap keeps a product with zero from being NaN.
  return detail::to_float(
      Multiplier{multiplier.mantissa, detail::smaller<std::int32_t>(multiplier.shift, 127)}
          .value());
}

namespace detail {

constexpr std::int64_t round_once(std::int64_t value, Multiplier multiplier, Direction direction) {
  return shift_product(value, multiplier.mantissa, std::int64_t{31} - multiplier.shift, direction);
}

constexpr std::int64_t round_twice(std::int64_t value, Multiplier multiplier, Direction second) {
  if (multiplier.shift >= 0) {
    return round_once(value, multiplier, Direction::nearest_up);
  }
  const std::int64_t high = shift_product(value, multiplier.mantissa, 31, Direction::nearest_up);
  return shift_right(high, -std::int64_t{multiplier.shift}, second);
}

/// The common schemes in 32 bits: a high multiply, and a shift to the right by 1 to 31.
struct NarrowScheme {
  /// 2^30 where the multiply rounds.
  std::int32_t first_half = 0;
  /// -1 where the shift's ties go away from zero.
  std::int32_t away = 0;
  /// 1 where the shift rounds.
  std::int32_t last_half = 1;

  /// For a mantissa of at least 0. `early_bits` is the shift less one.
  QNPU_INLINE constexpr std::int32_t operator()(std::int32_t value, std::int32_t mantissa,
                                                int early_bits) const {
    const auto high =
        static_cast<std::int32_t>((std::int64_t{value} * mantissa + first_half) >> 31);
    return (((high + (high >> 31 & away)) >> early_bits) + last_half) >> 1;
  }
};

inline constexpr NarrowScheme narrow_single_round = {};
inline constexpr NarrowScheme narrow_double_round = {1 << 30, -1};

constexpr std::int64_t round_preshifted(std::int64_t value, Multiplier multiplier) {
  const Multiplier narrow = quantize_multiplier(multiplier.value(), MultiplierRule::q15);
  const auto shifted =
      saturate<std::int16_t>(shift_right(value, -narrow.shift, Direction::nearest_up));
  return shift_product(shifted, narrow.mantissa, 31, Direction::nearest_up);
}

/// Rounds a float32 count of steps to a code, by one of the fp32 schemes.
constexpr std::int64_t round_steps(float steps, Rounding rounding, std::int32_t zero_point) {
  if (is_nan(widen(steps))) {
    return zero_point;
  }
  if (rounding == Rounding::fp32_even_biased) {
    return round_real(plus(steps, to_float(zero_point)), Direction::nearest_even);
  }
  const bool away = rounding == Rounding::fp32_away;
  return round_real(steps, away ? Direction::nearest_away : Direction::nearest_even) + zero_point;
}

constexpr std::int64_t apply_scheme(std::int64_t value, Multiplier multiplier, Rounding rounding,
                                    std::int32_t zero_point) {
  switch (rounding) {
    case Rounding::single_round:
      return round_once(value, multiplier, Direction::nearest_up) + zero_point;
    case Rounding::single_round_away:
      return round_once(value, multiplier, Direction::nearest_away) + zero_point;
    case Rounding::double_round:
      return round_twice(value, multiplier, Direction::nearest_away) + zero_point;
    case Rounding::double_round_up:
      return round_twice(value, multiplier, Direction::nearest_up) + zero_point;
    case Rounding::preshift16:
      return round_preshifted(value, multiplier) + zero_point;
    case Rounding::truncate:
      return round_once(value, multiplier, Direction::toward_zero) + zero_point;
    default:
      return round_steps(times(to_float(value), float_scale(multiplier)), rounding, zero_point);
  }
}

}  // namespace detail

/// `accumulator x multiplier + zero_point` by the scheme. Where an engine would wrap, or leaves the
/// result undefined, this is the true value saturated to int32.
constexpr std::int32_t requantize(std::int64_t accumulator, Multiplier multiplier,
                                  Rounding rounding = Rounding::double_round,
                                  std::int32_t zero_point = 0) {
  return detail::saturate<std::int32_t>(
      detail::apply_scheme(accumulator, multiplier, rounding, zero_point));
}

/// The engines' path for int64 accumulators: a 15-bit multiplier and one rounding.
constexpr std::int32_t requantize_wide(std::int64_t accumulator, Multiplier multiplier) {
  return requantize(accumulator, reduce15(multiplier), Rounding::single_round);
}

namespace detail {

// The calls that lie outside TFLite's own ranges. Out of line, they cost the others nothing.
QNPU_NOINLINE constexpr std::int32_t multiply_any(std::int64_t accumulator, std::int32_t mantissa,
                                                  int shift) {
  return requantize_wide(accumulator, {mantissa, shift});
}
QNPU_NOINLINE constexpr std::int32_t multiply_any(std::int32_t accumulator, std::int32_t mantissa,
                                                  int shift, Rounding rounding) {
  return requantize(accumulator, {mantissa, shift}, rounding);
}

template <bool RoundsOnce>
constexpr std::int32_t multiply_narrow(std::int32_t accumulator, std::int32_t mantissa, int shift) {
  if (QNPU_LIKELY(mantissa >= 0)) {
    if (const auto bits = static_cast<unsigned>(~shift); QNPU_LIKELY(bits <= 30)) {
      constexpr NarrowScheme scheme = RoundsOnce ? narrow_single_round : narrow_double_round;
      return scheme(accumulator, mantissa, static_cast<int>(bits));
    }
    if (static_cast<unsigned>(shift) <= 30) {
      const auto lifted =
          static_cast<std::int32_t>(static_cast<std::uint32_t>(accumulator) << shift);
      if (QNPU_LIKELY(lifted >> shift == accumulator)) {
        return static_cast<std::int32_t>((std::int64_t{lifted} * mantissa + (1 << 30)) >> 31);
      }
    }
  }
  return multiply_any(accumulator, mantissa, shift,
                      RoundsOnce ? Rounding::single_round : Rounding::double_round);
}

constexpr std::int32_t multiply_wide(std::int64_t accumulator, std::int32_t mantissa, int shift) {
  // With a shift of at most -1, an int32 accumulator's result fits int32.
  const auto bits = static_cast<unsigned>(~shift);
  const auto rounded = static_cast<std::int32_t>(static_cast<std::uint32_t>(mantissa) + 0x8000);
  if (QNPU_LIKELY(is_int32(accumulator) && (mantissa | rounded) >= 0 && bits <= 30)) {
    return narrow_single_round(static_cast<std::int32_t>(accumulator), rounded & ~0xffff,
                               static_cast<int>(bits));
  }
  if (mantissa >= 0 && shift >= -31 && shift <= 14 && magnitude(accumulator) >> 47 == 0) {
    const std::int64_t product = accumulator * (rounded < 0 ? 0x7fff : rounded >> 16);
    return saturate<std::int32_t>(((product >> (14 - shift)) + 1) >> 1);
  }
  return multiply_any(accumulator, mantissa, shift);
}

}  // namespace detail

/// TFLite's function: its build's rounding for an int32 accumulator, the wide path for an int64
/// one.
template <class Accumulator, bool RoundsOnce = QNPU_TFLITE_ROUNDS_ONCE,
          class = std::enable_if_t<std::is_integral_v<Accumulator>>>
constexpr std::int32_t MultiplyByQuantizedMultiplier(Accumulator accumulator, std::int32_t mantissa,
                                                     int shift) {
  if constexpr (sizeof(Accumulator) > sizeof(std::int32_t)) {
    return detail::multiply_wide(static_cast<std::int64_t>(accumulator), mantissa, shift);
  } else if constexpr (detail::fits<std::int32_t>(detail::highest<Accumulator>)) {
    return detail::multiply_narrow<RoundsOnce>(accumulator, mantissa, shift);
  } else {
    return requantize(accumulator, {mantissa, shift},
                      RoundsOnce ? Rounding::single_round : Rounding::double_round);
  }
}

/// Arithmetic that a few engines use in place of a scheme.
enum class Formula : std::uint8_t {
  scheme,            ///< none: the `Rounding` applies
  floor,             ///< a plain shift of the product
  round_then_floor,  ///< a high multiply with ties up, then a plain shift
  fp64_even_biased,  ///< product and zero point in double: ONNX's reference evaluator
  fp64_away,         ///< scale and product in double, ties away from zero: LiteRT's reference
  fp64_even,         ///< the product in double, ties to even
};

namespace detail {
inline constexpr const char* formula_names[] = {"scheme",           "floor",     "round_then_floor",
                                                "fp64_even_biased", "fp64_away", "fp64_even"};
}  // namespace detail

constexpr const char* name(Formula formula) {
  return detail::name_at(detail::formula_names, formula);
}

constexpr bool is_in_double(Formula formula) {
  return formula >= Formula::fp64_even_biased;
}

/// The codes from `low` to `high`, both included.
struct Bounds {
  std::int32_t low = detail::lowest<std::int32_t>;
  std::int32_t high = detail::highest<std::int32_t>;

  QNPU_CALL_FOR_SIZE constexpr std::int32_t clamp(std::int64_t code) const {
    return static_cast<std::int32_t>(detail::clamped<std::int64_t>(code, low, high));
  }
};

/// The end of every quantized operator: multiply, round, add the zero point, clamp.
struct OutputStage {
  Rounding rounding = Rounding::double_round;
  std::int32_t zero_point = 0;
  Bounds bounds = {};
  Formula formula = Formula::scheme;

  constexpr std::int64_t unclamped(std::int64_t accumulator, Multiplier multiplier) const {
    using namespace detail;
    if (formula == Formula::floor) {
      return round_once(accumulator, multiplier, Direction::floor) + zero_point;
    }
    if (formula == Formula::round_then_floor) {
      return round_twice(accumulator, multiplier, Direction::floor) + zero_point;
    }
    if (formula == Formula::fp64_even_biased || formula == Formula::fp64_even) {
      const double steps = times(static_cast<double>(accumulator), widen(float_scale(multiplier)));
      const std::int32_t early = formula == Formula::fp64_even ? 0 : zero_point;
      return round_real(plus(steps, static_cast<double>(early)), Direction::nearest_even) +
             (zero_point - early);
    }
    if (formula == Formula::fp64_away) {
      const double steps = times(static_cast<double>(accumulator), multiplier.value());
      return round_real(steps, Direction::nearest_away) + zero_point;
    }
    return apply_scheme(accumulator, multiplier, rounding, zero_point);
  }

  constexpr std::int32_t operator()(std::int64_t accumulator, Multiplier multiplier) const {
    return bounds.clamp(unclamped(accumulator, multiplier));
  }
};

}  // namespace qnpu
