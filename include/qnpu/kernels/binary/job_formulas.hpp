// Formulas in 16-bit lanes for add, sub and mul from 8 bits to 8 bits. Needs no xsimd.
//
// A plan takes one only after proving that it gives the engine's code for every pair of inputs.
// Otherwise it takes the estimate.
// Whole parts count from `origin_of(bounds)`.
#pragma once

#include <cstdint>

namespace qnpu::simd {

/// A byte for each operand.
struct BytePair {
  std::uint8_t of[2] = {};
};

/// With `dot` over the two codes as int8, after an XOR with `flips`:
///
///     rest = (dot(fine) + fine_bias) * factor >> (16 + fine_shift)
///     whole part = (dot(coarse) + bias + rest) >> shift
struct AffineSum {
  BytePair flips;
  BytePair coarse;
  BytePair fine;
  std::int16_t fine_bias = 0;
  std::int16_t factor = 0;
  std::int16_t fine_shift = 0;
  std::int16_t bias = 0;
  std::int16_t shift = 0;
};

/// For scales in a simple ratio: a sum of fractions, and a comparison that rounds its ties as the
/// engine does. plan_sum_ties.hpp has the proof.
///
///     sum = saturated(dot(weights) + bias)
///     error = operand error + (sum * error_slope >> 16) + (sum > zero_sum ? positive_offset : 0)
///     whole part = saturated(sum + (error > threshold ? round_up : 0)) * reciprocal >> (16 +
///     shift)
struct SumTies {
  /// What a tie's direction depends on, cheapest first.
  enum class Cause : std::uint8_t {
    sign,     ///< `sum + (sum > zero_sum ? round_up : 0)` is divided
    result,   ///< the operand error is 0
    operand,  ///< the result, and the operand with the smaller scale
  };

  /// How far that operand's rescaled term is from its fraction. With `q15` a rounding multiply:
  ///
  ///     steps = dot(weights) + bias
  ///     error = q15(q15(steps, fraction), halving) * rounded_weight + steps * steps_weight
  struct OperandError {
    BytePair weights;
    std::int16_t bias = 0;
    std::int16_t fraction = 0;
    std::int16_t halving = 0;
    std::int16_t rounded_weight = 0;
    std::int16_t steps_weight = 0;
  };

  Cause cause = Cause::operand;
  BytePair flips;
  BytePair weights;
  std::int16_t bias = 0;
  OperandError operand_error;
  std::int16_t error_slope = 0;
  std::int16_t zero_sum = 0;
  std::int16_t positive_offset = 0;
  std::int16_t threshold = 0;
  std::int16_t round_up = 0;
  std::int16_t reciprocal = 0;
  std::int16_t shift = 0;
};

/// The magnitude of the steps, from that of the accumulator. One 16-bit factor has too few digits,
/// but among the many divisors that may follow it, some make it as good as exact.
///
///     (((magnitude + lead) * factor >> 16) + bias) * reciprocal >> (16 + shift)
struct AffineMagnitude {
  std::uint16_t lead = 0;
  std::uint16_t factor = 0;
  /// Modulo 2^16.
  std::uint16_t bias = 0;
  std::uint16_t reciprocal = 0;
  std::uint16_t shift = 0;
};

}  // namespace qnpu::simd
