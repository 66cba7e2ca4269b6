// The exponential and the reciprocal in 32-bit fixed point, with the bits that gemmlowp gives.
#pragma once

#include <cstdint>

#include "qnpu/quant/round.hpp"
#include "qnpu/spec/fixed_constants.hpp"

namespace qnpu::reference {

inline constexpr std::int32_t q31_one = detail::highest<std::int32_t>;

constexpr std::int32_t high_mul(std::int32_t left, std::int32_t right) {
  return saturating_rounding_doubling_high_mul(left, right);
}

/// exp(value) as Q0.31, for a value of at most 0 with 4 or 5 integer bits.
constexpr std::int32_t exp_of_negative(std::int32_t value, int integer_bits) {
  if (value == 0) {
    return q31_one;
  }
  // A Taylor series around -1/8 for the last quarter, then a factor for each bit above it.
  const int quarter_bit = 29 - integer_bits;
  const std::int32_t quarter = std::int32_t{1} << quarter_bit;
  const std::int32_t last = (value & (quarter - 1)) - quarter;
  const std::int32_t offset = last * (std::int32_t{1} << integer_bits) + (std::int32_t{1} << 28);
  const std::int32_t square = high_mul(offset, offset);
  const std::int32_t higher =
      rounding_divide_by_pot(high_mul(square, square), 2) + high_mul(square, offset);
  const std::int32_t series =
      offset + rounding_divide_by_pot(high_mul(higher, detail::one_third) + square, 1);
  std::int32_t result = detail::exp_of_centre + high_mul(detail::exp_of_centre, series);
  const std::int64_t quarters = (std::int64_t{last} - value) >> quarter_bit;
  for (int bit = 0; bit < integer_bits + 2; ++bit) {
    if ((quarters >> bit) % 2 != 0) {
      result = high_mul(result, detail::exp_of_octaves[bit]);
    }
  }
  return result;
}

/// 2 / (1 + value) as Q2.29, for a Q0.31 value from 0 to 1, by three Newton steps.
constexpr std::int32_t two_over_one_plus(std::int32_t value) {
  const auto half = static_cast<std::int32_t>((value + detail::power_of_two(31)) >> 1);
  std::int32_t result = detail::newton_intercept + high_mul(half, detail::newton_slope);
  for (int step = 0; step < 3; ++step) {
    result += 4 * high_mul(result, (std::int32_t{1} << 29) - high_mul(half, result));
  }
  return result;
}

/// 1 / (1 + value) as Q0.31.
constexpr std::int32_t one_over_one_plus(std::int32_t value) {
  return detail::saturate<std::int32_t>(std::int64_t{2} * two_over_one_plus(value));
}

}  // namespace qnpu::reference
