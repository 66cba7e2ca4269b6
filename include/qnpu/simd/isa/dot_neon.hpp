// The primitives of dot.hpp in AArch64's NEON.
#pragma once

#include "qnpu/simd/isa/dot.hpp"

#if defined(QNPU_NATIVE_NEON) || defined(QNPU_NATIVE_NEON_DOT)
namespace qnpu::simd {
namespace neon {

/// A plain load into lane 0. The products pick their lane, so nothing needs repeating.
QNPU_INLINE int32x2_t load_first_lane(const void* source) {
  std::int32_t word = 0;
  std::memcpy(&word, source, sizeof(word));
  int32x2_t lanes;
  __asm__("" : "=w"(lanes) : "0"(word));
  return lanes;
}

}  // namespace neon

QNPU_INLINE DotSums<neon::Tier> dot_words(neon::Tier tag, DotSums<neon::Tier> sums,
                                          const void* inputs, Int16s<neon::Tier> weights) {
  const int16x4_t pair = vreinterpret_s16_s32(neon::load_first_lane(inputs));
  const int32x4_t pairs = vreinterpretq_s32_s16(weights);
  const int32x4_t first = vmlal_lane_s16(batch_of(sums), vmovn_s32(pairs), pair, 0);
  return dot_sums(tag, vmlal_lane_s16(first, vshrn_n_s32(pairs, 16), pair, 1));
}

QNPU_INLINE bool any_lower_byte_below(neon::Tier, Int16s<neon::Tier> first,
                                      Int16s<neon::Tier> second, std::int16_t limit) {
  return vminvq_u8(vuzp1q_u8(vreinterpretq_u8_s16(first), vreinterpretq_u8_s16(second))) < limit;
}

QNPU_INLINE Int8s<neon::Tier> upper_bytes(neon::Tier, Int16s<neon::Tier> first,
                                          Int16s<neon::Tier> second) {
  return vuzp2q_s8(vreinterpretq_s8_s16(first), vreinterpretq_s8_s16(second));
}

#ifdef QNPU_NATIVE_NEON_DOT
/// Adds the products of four input bytes and `weights[4i]` to `weights[4i + 3]` to lane i.
QNPU_INLINE DotSums<neon::Tier> dot_bytes(neon::Tier tag, DotSums<neon::Tier> sums,
                                          const void* inputs, Int8s<neon::Tier> weights) {
  const int8x8_t four = vreinterpret_s8_s32(neon::load_first_lane(inputs));
  return dot_sums(tag, vdotq_lane_s32(batch_of(sums), weights, four, 0));
}
#endif

}  // namespace qnpu::simd
#endif
