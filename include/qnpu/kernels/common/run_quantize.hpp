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

/// `quantize_code` before its clamp, on several batches for one test of the rule. The reals become
/// steps, which saturate at 2^Bits, and the zero points become the codes. With 31 bits, for int32
/// codes, the zero points must be 0.
template <int Bits, class Tier, int Count, class Rule>
QNPU_INLINE void quantize_batches(Floats<Tier> (&steps)[Count], const Floats<Tier> (&scales)[Count],
                                  Int32s<Tier> (&codes)[Count], Rule rule) {
  constexpr Tier tag;
  constexpr auto limit = static_cast<float>(detail::power_of_two(Bits));
  if (rule.fused) {
    for (int i = 0; i < Count; ++i) {
      steps[i] =
          fused_multiply_add(tag, without_nan(tag, steps[i]),
                             divide(tag, Floats<Tier>(1.0F), scales[i]), xsimd::to_float(codes[i]));
      codes[i] = Int32s<Tier>(0);
    }
  } else if (rule.reciprocal) {
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      steps[i] = times(tag, steps[i], divide(tag, Floats<Tier>(1.0F), scales[i]));
    }
  } else {
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      steps[i] = divide(tag, steps[i], scales[i]);
    }
  }
  [[maybe_unused]] Floats<Tier> quotients[Count];
  QNPU_UNROLL
  for (int i = 0; i < Count; ++i) {
    quotients[i] = without_nan(tag, steps[i]);
    steps[i] = clamped(quotients[i], Floats<Tier>(-limit),
                       Floats<Tier>(Bits == 31 ? 0x1.fffffep30F : limit));
  }
  if (rule.biased) {
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      steps[i] = plus(tag, steps[i], xsimd::to_float(codes[i]));
      codes[i] = Int32s<Tier>(0);
    }
  }
  QNPU_UNROLL
  for (int i = 0; i < Count; ++i) {
    if constexpr (Bits < 22) {
      codes[i] += round_few_steps(tag, steps[i], rule.ties_to_even);
    } else {
      const Int32s<Tier> rounded =
          rule.ties_to_even ? round_to_int(tag, steps[i]) : round_away_to_int(tag, steps[i]);
      // From 2^31 up, the code is 127 above the last float that int32 holds.
      const Int32s<Tier> number = reinterpret<std::int32_t>(quotients[i]);
      const Int32s<Tier> below = (larger(number, Int32s<Tier>(0)) - Int32s<Tier>(0x4f000000)) >> 31;
      codes[i] = Bits == 31 ? rounded | (~below & Int32s<Tier>(127)) : rounded + codes[i];
    }
  }
}

template <int Bits = 30, class Tier>
QNPU_INLINE Int32s<Tier> quantize_batch(Tier, Floats<Tier> reals, Floats<Tier> scale,
                                        Int32s<Tier> zero_point, QuantizeRule rule) {
  Floats<Tier> steps[] = {reals};
  const Floats<Tier> scales[] = {scale};
  Int32s<Tier> codes[] = {zero_point};
  quantize_batches<Bits, Tier>(steps, scales, codes, rule);
  return codes[0];
}

}  // namespace qnpu::simd
