// Rounding a quotient or a real number to an integer, in each direction that engines use.
#pragma once

#include <cstdint>

#include "qnpu/core/float.hpp"
#include "qnpu/core/integer.hpp"

namespace qnpu {

enum class Direction : std::uint8_t {
  nearest_away,  ///< ties away from zero
  nearest_up,    ///< ties toward +infinity
  nearest_even,
  toward_zero,
  floor,
};

namespace detail {

/// Rounded results saturate here: beyond every output type, and safe to add a zero point to.
inline constexpr std::int64_t rounding_limit = power_of_two(62);

/// What a division left over, against half the divisor.
enum class Remainder : std::uint8_t { none, below_half, half, above_half };

constexpr Remainder classify(std::uint64_t left_over, std::uint64_t missing) {
  if (left_over == 0) {
    return Remainder::none;
  }
  if (left_over == missing) {
    return Remainder::half;
  }
  return left_over < missing ? Remainder::below_half : Remainder::above_half;
}

/// Rounds a number given by its sign, the whole part of its magnitude and what was left over.
constexpr std::int64_t rounded(bool negative, std::uint64_t whole, Remainder remainder,
                               Direction direction) {
  bool grows = false;
  if (direction == Direction::floor) {
    grows = negative && remainder != Remainder::none;
  } else if (direction != Direction::toward_zero) {
    const bool tie_grows = direction == Direction::nearest_away ||
                           (direction == Direction::nearest_up ? !negative : whole % 2 != 0);
    grows = remainder == Remainder::above_half || (remainder == Remainder::half && tie_grows);
  }
  const auto size = whole >= std::uint64_t{rounding_limit}
                        ? rounding_limit
                        : static_cast<std::int64_t>(whole) + (grows ? 1 : 0);
  return negative ? -size : size;
}

/// `size / 2^bits` for a size of at most 2^63, rounded and given its sign. A negative `bits`
/// multiplies. The rounding has no branch on the data, which a processor could not predict.
constexpr std::int64_t shift_magnitude(bool negative, std::uint64_t size, std::int64_t bits,
                                       Direction direction) {
  if (bits <= 0) {
    const bool overflows = bits < bit_length(size) - 62;
    size = size == 0 ? 0 : (overflows ? std::uint64_t{rounding_limit} : size << -bits);
  } else {
    if (bits > 63) {
      // Only whether the size is 0, under a half, or a half is left to matter.
      size = bits == 64 && size >> 63 != 0 ? size >> 1 : smaller<std::uint64_t>(size, 1);
      bits = 63;
    }
    const std::uint64_t half = std::uint64_t{1} << (bits - 1);
    const auto sign = static_cast<std::uint64_t>(negative);
    std::uint64_t bias = half;
    if (direction == Direction::nearest_up) {
      bias = half - sign;
    } else if (direction == Direction::nearest_even) {
      bias = half - 1 + (size >> bits) % 2;
    } else if (direction != Direction::nearest_away) {
      bias = direction == Direction::floor ? (2 * half - 1) * sign : 0;
    }
    size = (size + bias) >> bits;
  }
  const std::int64_t flip = -static_cast<std::int64_t>(negative);
  return (static_cast<std::int64_t>(size) ^ flip) - flip;
}

constexpr bool is_int32(std::int64_t value) {
  return value == static_cast<std::int32_t>(value);
}

/// The same on a signed value of at most 2^62 and 1 to 62 bits, which is what most callers have.
constexpr std::int64_t shift_signed(std::int64_t value, int bits, Direction direction) {
  const std::int64_t half = power_of_two(bits - 1);
  const std::int64_t sign = value >> 63;
  std::int64_t bias = half;
  if (direction == Direction::nearest_away) {
    bias = half + sign;
  } else if (direction == Direction::nearest_even) {
    bias = half - 1 + (value >> bits & 1);
  } else if (direction != Direction::nearest_up) {
    bias = direction == Direction::floor ? 0 : (2 * half - 1) & sign;
  }
  return (value + bias) >> bits;
}

/// An unsigned 128-bit number; 32-bit targets have no built-in one.
struct Wide {
  std::uint64_t high = 0;
  std::uint64_t low = 0;
};

constexpr Wide wide_product(std::uint64_t left, std::uint64_t right) {
  constexpr std::uint64_t half = 0xffffffff;
  if ((left | right) <= half) {
    return {0, left * right};
  }
  const std::uint64_t bottom = (left & half) * (right & half);
  const std::uint64_t cross = (left >> 32) * (right & half) + (bottom >> 32);
  const std::uint64_t middle = (left & half) * (right >> 32) + (cross & half);
  return {(left >> 32) * (right >> 32) + (cross >> 32) + (middle >> 32), left * right};
}

/// Static, so that the linker never gives one tier the copy that was compiled for a wider one.
QNPU_NOINLINE static constexpr std::int64_t shift_any_product(std::int64_t left, std::int64_t right,
                                                              std::int64_t bits,
                                                              Direction direction) {
  const bool negative = (left < 0) != (right < 0);
  Wide product = wide_product(magnitude(left), magnitude(right));
  // Low bits are dropped until it fits, and the last that stays says whether they were zero. The
  // rounding needs that one and the half.
  const auto is_long = [&] { return product.high != 0 || product.low >> 63 != 0; };
  for (; is_long() && bits > 2; --bits) {
    product = {product.high >> 1, product.high << 63 | product.low >> 1 | (product.low & 1)};
  }
  if (!is_long()) {
    return shift_magnitude(negative, product.low, bits, direction);
  }
  if (product.high != 0 || bits < 2) {
    return negative ? -rounding_limit : rounding_limit;
  }
  const std::int64_t top = negative ? -power_of_two(61) : power_of_two(61);
  return top + shift_magnitude(negative, product.low << 1 >> 1, bits, direction);
}

}  // namespace detail

/// `left x right / 2^bits`, exact before its one rounding, for any arguments. A negative `bits`
/// multiplies. Saturates at +-2^62.
constexpr std::int64_t shift_product(std::int64_t left, std::int64_t right, std::int64_t bits,
                                     Direction direction) {
  const bool is_narrow =
      detail::is_int32(left) && detail::is_int32(right) && bits >= 1 && bits <= 62;
  return QNPU_LIKELY(detail::optimizes_for_speed && is_narrow)
             ? detail::shift_signed(left * right, static_cast<int>(bits), direction)
             : detail::shift_any_product(left, right, bits, direction);
}

/// `value / 2^bits`, rounded.
constexpr std::int64_t shift_right(std::int64_t value, std::int64_t bits, Direction direction) {
  return shift_product(value, 1, bits, direction);
}

/// `dividend / divisor`, rounded, for a positive divisor.
constexpr std::int64_t divide(std::int64_t dividend, std::int64_t divisor, Direction direction) {
  const std::uint64_t size = detail::magnitude(dividend);
  const auto unit = static_cast<std::uint64_t>(divisor);
  if (direction == Direction::nearest_away && (size | unit) >> 31 == 0) {
    // The usual average, with a division that small processors have and no branch on the data.
    const std::int64_t quotient =
        static_cast<std::uint32_t>(size + unit / 2) / static_cast<std::uint32_t>(unit);
    return (quotient ^ dividend >> 63) - (dividend >> 63);
  }
  return detail::rounded(dividend < 0, size / unit,
                         detail::classify(size % unit, unit - size % unit), direction);
}

/// A real number as an integer, whatever the rounding mode. Saturates at +-2^62; NaN gives 0.
constexpr std::int64_t round_real(double value, Direction direction) {
  if (detail::is_nan(value)) {
    return 0;
  }
  const detail::Decomposed parts = detail::decompose(value);
  return detail::shift_magnitude(detail::has_sign(value),
                                 static_cast<std::uint64_t>(parts.significand), 53 - parts.exponent,
                                 direction);
}

constexpr std::int64_t round_real(float value, Direction direction) {
  return round_real(detail::widen(value), direction);
}

/// gemmlowp's SaturatingRoundingDoublingHighMul: `left x right / 2^31`, ties up, saturated.
constexpr std::int32_t saturating_rounding_doubling_high_mul(std::int32_t left,
                                                             std::int32_t right) {
  const std::int64_t product = std::int64_t{left} * right;
  const auto high = static_cast<std::int32_t>((product + detail::power_of_two(30)) >> 31);
  // Only the square of the lowest int32 wraps, and no other product gives that code.
  return high == detail::lowest<std::int32_t> ? detail::highest<std::int32_t> : high;
}

/// gemmlowp's RoundingDivideByPOT: `value / 2^exponent`, ties away from zero.
constexpr std::int32_t rounding_divide_by_pot(std::int32_t value, int exponent) {
  if (QNPU_LIKELY(exponent >= 0 && exponent <= 31)) {
    const std::uint32_t half = std::uint32_t{1} << exponent >> 1;
    const auto sign = static_cast<std::uint32_t>(value >> 31);
    const std::uint32_t size = (static_cast<std::uint32_t>(value) ^ sign) - sign;
    return static_cast<std::int32_t>((((size + half) >> exponent) ^ sign) - sign);
  }
  return detail::saturate<std::int32_t>(
      detail::shift_any_product(value, 1, exponent, Direction::nearest_away));
}

}  // namespace qnpu
