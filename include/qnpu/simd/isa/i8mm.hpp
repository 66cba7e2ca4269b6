// What Armv8.6's int8 matrix multiply adds to the dot product: two pixels by two channels, eight
// deep, in one instruction.
#pragma once

#include "qnpu/simd/isa/neon_dot.hpp"

namespace qnpu::simd {

template <class Tier>
struct Traits<Tier, tier::I8mm> : Traits<Tier, tier::NeonDot> {
  static constexpr int dot_depth = 8;
  static constexpr int dot_pixels = 2;
};

/// The first batch of sums holds channels 0 and 1 of both pixels, and the second the other two.
template <class Tier>
QNPU_INLINE void dot_bytes(On<tier::I8mm, Tier>, DotSums<Tier>* sums,
                           const std::uint8_t* const* inputs, const std::uint8_t* weights) {
  const int8x16_t pixels = vreinterpretq_s8_u8(vcombine_u8(vld1_u8(inputs[0]), vld1_u8(inputs[1])));
  const auto add = [&](std::ptrdiff_t half) QNPU_INLINE_LAMBDA {
    const int8x16_t channels = vreinterpretq_s8_u8(vld1q_u8(weights + 16 * half));
    sums[half] = dot_sums(Tier{}, vmmlaq_s32(batch_of(sums[half]), pixels, channels));
  };
  add(0);
  add(1);
}

template <class Tier>
QNPU_INLINE void reorder_sums(On<tier::I8mm, Tier>, DotSums<Tier>* sums) {
  const int64x2_t first = vreinterpretq_s64_s32(batch_of(sums[0]));
  const int64x2_t second = vreinterpretq_s64_s32(batch_of(sums[1]));
  sums[0] = dot_sums(Tier{}, vreinterpretq_s32_s64(vzip1q_s64(first, second)));
  sums[1] = dot_sums(Tier{}, vreinterpretq_s32_s64(vzip2q_s64(first, second)));
}

}  // namespace qnpu::simd
