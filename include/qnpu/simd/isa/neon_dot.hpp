// What Armv8.2's dot product adds to NEON.
#pragma once

#include "qnpu/simd/isa/neon.hpp"

namespace qnpu::simd {

template <class Tier>
struct Traits<Tier, tier::NeonDot> : Traits<Tier, tier::Neon> {
  static constexpr bool dots_bytes = true;
  static constexpr bool signed_inputs = true;
  static constexpr int least_winograd_side = 0;
};

template <class Tier>
QNPU_INLINE DotSums<Tier> dot_quads(On<tier::NeonDot, Tier>, DotSums<Tier> sums, Bytes<Tier> inputs,
                                    Int8s<Tier> weights) {
  return dot_sums(Tier{}, vdotq_s32(batch_of(sums), vreinterpretq_s8_u8(inputs), weights));
}

template <class Tier>
QNPU_INLINE void dot_bytes(On<tier::NeonDot, Tier>, DotSums<Tier>* sums,
                           const std::uint8_t* const* inputs, const std::uint8_t* weights) {
  const int8x8_t four = vreinterpret_s8_s32(neon::load_first_lane(*inputs));
  const int8x16_t own = vreinterpretq_s8_u8(vld1q_u8(weights));
  *sums = dot_sums(Tier{}, vdotq_lane_s32(batch_of(*sums), own, four, 0));
}

}  // namespace qnpu::simd
