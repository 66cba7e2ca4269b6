// The functions of the definition's fixed point that softmax needs, on batches.
#pragma once

#include <cstdint>

#include "qnpu/kernels/common/run_high_mul.hpp"
#include "qnpu/simd/batch.hpp"
#include "qnpu/spec/fixed_constants.hpp"

namespace qnpu::simd {

/// With 5 integer bits.
template <class Tier>
QNPU_INLINE Int32s<Tier> exp_of_negative(Tier tag, Int32s<Tier> value) {
  using Lanes = Int32s<Tier>;
  constexpr int quarter_bit = 24;
  const Lanes quarter(1 << quarter_bit);
  const Lanes last = (value & (quarter - Lanes(1))) - quarter;
  const Lanes offset = last * Lanes(32) + Lanes(1 << 28);
  const Lanes size = magnitudes(tag, offset);
  const Lanes square = high_mul(tag, size, size);
  // Both of the roundings by a shift are of numbers of at least 0.
  const Lanes higher =
      ((high_mul(tag, square, square) + Lanes(2)) >> 2) + high_mul(tag, offset, square);
  const Lanes series =
      offset + ((high_mul(tag, higher, Lanes(detail::one_third)) + square + Lanes(1)) >> 1);
  const Lanes centre(detail::exp_of_centre);
  Lanes result = centre + high_mul(tag, series, centre);
  // Each octave's bit comes to the sign in turn.
  const Lanes quarters = last - value;
  for (int bit = 0; bit < 7; ++bit) {
    const Lanes lowered = high_mul_positive(tag, result, Lanes(detail::exp_of_octaves[bit]));
    result =
        select_by_sign(tag, shift_left_all(tag, quarters, 31 - quarter_bit - bit), lowered, result);
  }
  return select_by_sign(tag, value, result, Lanes(detail::highest<std::int32_t>));
}

/// `one_over_one_plus`, from half of one plus its argument.
template <class Tier>
QNPU_INLINE Int32s<Tier> half_over(Tier tag, Int32s<Tier> half) {
  using Lanes = Int32s<Tier>;
  Lanes result = Lanes(detail::newton_intercept) + high_mul(tag, Lanes(detail::newton_slope), half);
  for (int step = 0; step < 3; ++step) {
    const Lanes miss = Lanes(1 << 29) - high_mul_positive(tag, result, half);
    const Lanes change = high_mul(tag, miss, result);
    result += (change + change) + (change + change);
  }
  return smaller(result, Lanes((1 << 30) - 1)) + smaller(result, Lanes(1 << 30));
}

}  // namespace qnpu::simd
