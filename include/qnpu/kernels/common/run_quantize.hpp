// From a batch of real numbers to codes, for any kernel that ends in a quantization.
#pragma once

#include <cstdint>

#include "qnpu/quant/scalar.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

/// For steps under 2^22. A tie's last bit is then 0, and setting it moves a tie away from zero and
/// nothing else across one.
template <class Tier>
QNPU_INLINE Int32s<Tier> round_few_steps(Tier tag, Floats<Tier> steps, bool ties_to_even) {
  const Int32s<Tier> last_bit(ties_to_even ? 0 : 1);
  return round_to_int(tag, reinterpret<float>(reinterpret<std::int32_t>(steps) | last_bit));
}

template <class Tier>
QNPU_INLINE Floats<Tier> steps_of(Tier tag, Floats<Tier> reals, Floats<Tier> scale,
                                  bool by_reciprocal) {
  return by_reciprocal ? times(tag, reals, divide(tag, Floats<Tier>(1.0F), scale))
                       : divide(tag, reals, scale);
}

/// `quantize_code` on a batch, before its clamp: the steps saturate at 2^Bits. With 31 bits, for
/// int32 codes, the zero point must be 0.
template <int Bits = 30, class Tier>
QNPU_INLINE Int32s<Tier> quantize_batch(Tier tag, Floats<Tier> reals, Floats<Tier> scale,
                                        Int32s<Tier> zero_point, QuantizeRule rule) {
  const Floats<Tier> quotient = without_nan(tag, steps_of(tag, reals, scale, rule.reciprocal));
  const Int32s<Tier> number = reinterpret<std::int32_t>(quotient);
  constexpr auto limit = static_cast<float>(detail::power_of_two(Bits));
  Floats<Tier> steps =
      clamped(quotient, Floats<Tier>(-limit), Floats<Tier>(Bits == 31 ? 0x1.fffffep30F : limit));
  if (rule.biased) {
    steps = plus(tag, steps, xsimd::to_float(zero_point));
    zero_point = Int32s<Tier>(0);
  }
  if constexpr (Bits < 22) {
    return round_few_steps(tag, steps, rule.ties_to_even) + zero_point;
  } else {
    const Int32s<Tier> rounded =
        rule.ties_to_even ? round_to_int(tag, steps) : round_away_to_int(tag, steps);
    // From 2^31 up, the code is 127 above the last float that int32 holds.
    const Int32s<Tier> below = (larger(number, Int32s<Tier>(0)) - Int32s<Tier>(0x4f000000)) >> 31;
    return Bits == 31 ? rounded | (~below & Int32s<Tier>(127)) : rounded + zero_point;
  }
}

}  // namespace qnpu::simd
