// The sigmoid and tanh in 16-bit fixed point, with the bits that gemmlowp gives. LiteRT's LSTM
// takes them for its gates.
#pragma once

#include <cstdint>

#include "qnpu/spec/fixed_constants.hpp"

namespace qnpu {
namespace detail {

/// A 32-bit constant as the 16-bit curves take it.
constexpr std::int16_t upper_half(std::int32_t constant) {
  return static_cast<std::int16_t>(shift_right(constant, 16, Direction::nearest_away));
}

}  // namespace detail

namespace reference {

inline constexpr std::int32_t q15_one = 32767;

constexpr std::int32_t q15_product(std::int32_t left, std::int32_t right) {
  return (left * right + (1 << 14)) >> 15;
}

/// exp(value) as Q0.15, for a value of at most 0 with up to 7 integer bits.
constexpr std::int32_t exp_of_negative_16(std::int32_t value, int integer_bits) {
  using detail::upper_half;
  if (value == 0) {
    return q15_one;
  }
  // A Taylor series around -1/8 for the last quarter, then a factor for each bit above it.
  const int quarter_bit = 13 - integer_bits;
  const std::int32_t quarter = 1 << quarter_bit;
  const std::int32_t last = (value & (quarter - 1)) - quarter;
  const std::int32_t offset = last * (1 << integer_bits) + (1 << 12);
  const std::int32_t square = q15_product(offset, offset);
  const std::int32_t higher =
      rounding_divide_by_pot(q15_product(square, square), 2) + q15_product(square, offset);
  const std::int32_t series =
      offset +
      rounding_divide_by_pot(q15_product(higher, upper_half(detail::one_third)) + square, 1);
  const std::int32_t centre = upper_half(detail::exp_of_centre);
  std::int32_t result = detail::smaller(centre + q15_product(centre, series), q15_one);
  const std::int32_t quarters = (last - value) >> quarter_bit;
  for (int bit = 0; bit < 7; ++bit) {
    if ((quarters >> bit) % 2 != 0) {
      result = q15_product(result, upper_half(detail::exp_of_octaves[bit]));
    }
  }
  return quarters >= 128 ? 0 : result;
}

/// 2 / (1 + value) as Q2.13, for a Q0.15 value from 0 to 1, by three Newton steps.
constexpr std::int32_t two_over_one_plus_16(std::int32_t value) {
  using detail::upper_half;
  const std::int32_t half = (value + 32768) >> 1;
  std::int32_t result =
      upper_half(detail::newton_intercept) + q15_product(half, upper_half(detail::newton_slope));
  for (int step = 0; step < 3; ++step) {
    result += 4 * q15_product(result, (1 << 13) - q15_product(half, result));
  }
  return result;
}

/// From Q3.12 to Q0.15.
constexpr std::int32_t fixed_point_sigmoid_16(std::int32_t value) {
  const std::int32_t power = exp_of_negative_16(value < 0 ? value : -value, 3);
  const std::int32_t upper = detail::smaller(2 * two_over_one_plus_16(power), q15_one);
  return value == 0 ? 1 << 14 : (value > 0 ? upper : q15_one - upper);
}

/// From up to 6 integer bits to Q0.15.
constexpr std::int32_t fixed_point_tanh_16(std::int32_t value, int integer_bits) {
  const std::int32_t power = exp_of_negative_16(value < 0 ? value : -value, integer_bits + 1);
  const std::int32_t upper =
      detail::smaller(4 * (two_over_one_plus_16(power) - (1 << 13)), q15_one);
  return value == 0 ? 0 : (value > 0 ? upper : -upper);
}

}  // namespace reference
}  // namespace qnpu
