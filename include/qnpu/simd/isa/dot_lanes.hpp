// Dot products in which each lane has inputs of its own, as a depthwise convolution needs them.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/simd/isa/dot_neon.hpp"
#include "qnpu/simd/isa/dot_x86.hpp"
#include "qnpu/simd/isa/window.hpp"

namespace qnpu::simd {

/// NEON multiplies and widens half a batch at a time, so there a pair's members lie half a batch
/// apart. Elsewhere they are neighbours.
template <class Tier>
inline constexpr bool pairs_lie_apart = Tier::isa == Isa::neon || Tier::isa == Isa::neon_dot;

/// Pairs each lane of `first` with that of `second`, in the order that `pack_int16` undoes.
template <class Tier>
QNPU_INLINE void pair_up(Tier tag, Int16s<Tier>& first, Int16s<Tier>& second) {
  zip(tag, first, second);
}

/// Adds to each lane the two products of its pairs. `dot_quads` does the same for four bytes,
/// where `DotTraits::has_bytes`.
template <class Tier>
QNPU_INLINE DotSums<Tier> dot_pairs(Tier tag, DotSums<Tier> sums, Int16s<Tier> inputs,
                                    Int16s<Tier> weights) {
  if constexpr (Tier::isa == Isa::avx512) {
    return dot_sums(tag, add_int16_dots(tag, batch_of(sums), inputs, weights));
  } else {
    return sums + dot_sums(tag, dot_int16_pairs(tag, inputs, weights));
  }
}

/// Keeps GCC from regrouping a chain of additions, which would hold all its products at once.
template <class Tier>
QNPU_INLINE DotSums<Tier> settled(DotSums<Tier> sums) {
#if defined(QNPU_NATIVE_SSE2) || defined(QNPU_NATIVE_AVX2)
  __asm__("" : "+v"(sums.lanes));
#endif
  return sums;
}

/// `upper_bytes` in the order that a pack leaves, which on a batch of 16 bytes is the same.
template <class Tier>
QNPU_INLINE Int8s<Tier> packed_upper_bytes(Tier tag, Int16s<Tier> first, Int16s<Tier> second) {
  return sizeof(first) == 16 ? upper_bytes(tag, first, second)
                             : pack_int8(tag, first >> 8, second >> 8);
}

/// Stores the lower half of a batch at one place and the upper half at another.
template <class Tier>
QNPU_INLINE void store_halves(Tier, std::uint8_t* lower, std::uint8_t* upper, Bytes<Tier> bytes) {
  constexpr std::size_t half = sizeof(bytes) / 2;
  const Spilled spilled(bytes);
  std::memcpy(upper, spilled.lane + half, half);
  std::memcpy(lower, spilled.lane, half);
}

#if defined(QNPU_NATIVE_AVX512)

QNPU_INLINE DotSums<tier::Avx512> dot_quads(tier::Avx512 tag, DotSums<tier::Avx512> sums,
                                            Bytes<tier::Avx512> inputs,
                                            Int8s<tier::Avx512> weights) {
  return dot_sums(tag, _mm512_dpbusd_epi32(batch_of(sums), inputs, weights));
}
QNPU_INLINE void store_halves(tier::Avx512, std::uint8_t* lower, std::uint8_t* upper,
                              Bytes<tier::Avx512> bytes) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(upper),
                      _mm512_maskz_extracti64x4_epi64(0xf, bytes.data, 1));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(lower),
                      _mm512_maskz_extracti64x4_epi64(0xf, bytes.data, 0));
}

#elif defined(QNPU_NATIVE_AVX2)

QNPU_INLINE void store_halves(tier::Avx2, std::uint8_t* lower, std::uint8_t* upper,
                              Bytes<tier::Avx2> bytes) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(upper), _mm256_extracti128_si256(bytes.data, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(lower), _mm256_castsi256_si128(bytes));
}

#elif defined(QNPU_NATIVE_NEON) || defined(QNPU_NATIVE_NEON_DOT)

QNPU_INLINE void pair_up(neon::Tier, Int16s<neon::Tier>& first, Int16s<neon::Tier>& second) {
  const int64x2_t left = vreinterpretq_s64_s16(first);
  const int64x2_t right = vreinterpretq_s64_s16(second);
  first = vreinterpretq_s16_s64(vzip1q_s64(left, right));
  second = vreinterpretq_s16_s64(vzip2q_s64(left, right));
}
QNPU_INLINE DotSums<neon::Tier> dot_pairs(neon::Tier tag, DotSums<neon::Tier> sums,
                                          Int16s<neon::Tier> inputs, Int16s<neon::Tier> weights) {
  const int32x4_t first = vmlal_s16(batch_of(sums), vget_low_s16(inputs), vget_low_s16(weights));
  return dot_sums(tag, vmlal_high_s16(first, inputs, weights));
}
#ifdef QNPU_NATIVE_NEON_DOT
QNPU_INLINE DotSums<neon::Tier> dot_quads(neon::Tier tag, DotSums<neon::Tier> sums,
                                          Bytes<neon::Tier> inputs, Int8s<neon::Tier> weights) {
  return dot_sums(tag, vdotq_s32(batch_of(sums), vreinterpretq_s8_u8(inputs), weights));
}
#endif

#endif

}  // namespace qnpu::simd
