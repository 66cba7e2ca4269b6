// The reciprocal, the inverse square root and the logarithm in fixed point, with TFLite's bits.
#pragma once

#include <cstdint>

#include "qnpu/quant/multiplier.hpp"
#include "qnpu/spec/fixed_point.hpp"

namespace qnpu::reference {

inline constexpr std::int32_t q31_sqrt_half = 1518500250;

constexpr std::int32_t saturating_shift_left(std::int64_t value, int bits) {
  return detail::saturate<std::int32_t>(value * detail::power_of_two(bits));
}

/// How far an int32 can be shifted left without a change of sign.
constexpr int headroom_of(std::int32_t value) {
  return 31 - detail::bit_length(static_cast<std::uint64_t>(value < 0 ? ~value : value));
}

/// 1 / value, for a positive one.
constexpr Multiplier reciprocal_of(std::int32_t value) {
  const int headroom = headroom_of(value);
  const std::int64_t fraction = (std::int64_t{value} << (headroom + 1)) - detail::power_of_two(31);
  return {one_over_one_plus(static_cast<std::int32_t>(fraction)), headroom - 30};
}

/// A value on its way to its inverse square root.
struct RootStart {
  /// Half of the value in Q3.28, once pairs of bits have brought it into [1/4, 1).
  std::int32_t half = 0;
  int pairs = 0;
  bool is_under_two = false;

  static constexpr RootStart of(std::int32_t value) {
    if (value <= 1) {
      return {1 << 26, 0, /*is_under_two=*/true};
    }
    const int pairs = headroom_of(value) / 2 - 1;
    const std::int32_t scaled = pairs < 0 ? value / 4 : value << (2 * pairs);
    return {((scaled >> 1) + 1) >> 1, pairs};
  }

  /// The result, from the inverse root of twice `half`.
  constexpr Multiplier finish(std::int32_t root) const {
    if (is_under_two) {
      return {q31_one, 0};
    }
    const std::int64_t mantissa = high_mul(root, q31_sqrt_half);
    const int shift = pairs - 11;
    return shift > 0 ? Multiplier{mantissa << shift, 0} : Multiplier{mantissa, shift};
  }
};

/// 1 / sqrt(value) by five Newton steps in Q3.28, and 1 for a value under 2.
constexpr Multiplier inverse_sqrt(std::int32_t value) {
  const RootStart start = RootStart::of(value);
  std::int32_t root = 1 << 28;
  for (int step = 0; step < 5; ++step) {
    const std::int32_t cube = saturating_shift_left(high_mul(high_mul(root, root), root), 6);
    root = saturating_shift_left(high_mul(3 << 27, root) - high_mul(start.half, cube), 3);
  }
  return start.finish(root);
}

/// The natural logarithm as Q5.26, of a Q12.19 value of at least 1.
constexpr std::int32_t log_of_sum(std::int32_t value) {
  // The value is 2^power x rest, with the power an odd number of quarters, as Q6.25.
  const int whole = headroom_of(value);
  const int halved = headroom_of(high_mul(value, q31_sqrt_half));
  const std::int32_t rest =
      detail::smaller(saturating_shift_left(high_mul(value << whole, q31_sqrt_half), 1),
                      saturating_shift_left(value, halved));
  const std::int32_t power =
      detail::larger(4 * (11 - whole) + 1, 4 * (12 - halved) - 1) * (1 << 23);

  // A ratio of polynomials around the fourth root of a half.
  constexpr std::int32_t centre = 1805811301;
  const auto mean = static_cast<std::int32_t>((std::int64_t{rest} + centre + 1) / 2);
  const std::int32_t gap = 2 * (rest - centre);
  const std::int32_t square = high_mul(gap, gap);
  const std::int32_t numerator = high_mul(gap, rest) + high_mul(high_mul(gap, square), 117049297);
  const std::int32_t denominator =
      high_mul(mean, 1057819769 + gap + high_mul(127690142, square)) + high_mul(638450708, gap);
  constexpr std::int32_t log_of_two = 1488522236;
  return saturating_shift_left(
      high_mul(power, log_of_two) +
          high_mul(rounding_divide_by_pot(numerator, 6), one_over_one_plus(denominator)),
      1);
}

}  // namespace qnpu::reference
