// The constants of gemmlowp's exponential and reciprocal in 32-bit fixed point.
#pragma once

#include <cstdint>

#include "qnpu/quant/round.hpp"

namespace qnpu::detail {

/// A real constant with that many fraction bits.
constexpr std::int32_t fixed(double real, int fraction_bits = 31) {
  return static_cast<std::int32_t>(
      round_real(real * two_to_the(fraction_bits), Direction::nearest_away));
}

inline constexpr std::int32_t one_third = fixed(1.0 / 3);
/// exp(-1/8).
inline constexpr std::int32_t exp_of_centre = fixed(0.8824969025845955);
/// The line that a reciprocal starts from.
inline constexpr std::int32_t newton_intercept = fixed(48.0 / 17, 29);
inline constexpr std::int32_t newton_slope = fixed(-32.0 / 17, 29);

/// exp(-2^k) for k from -2 to 4.
inline constexpr std::int32_t exp_of_octaves[] = {
    fixed(0.7788007830714049),    fixed(0.6065306597126334),  fixed(0.36787944117144233),
    fixed(0.1353352832366127),    fixed(0.01831563888873418), fixed(0.00033546262790251185),
    fixed(1.1253517471925912e-07)};

}  // namespace qnpu::detail
