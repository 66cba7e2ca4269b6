// The primitives of the pools and the depthwise convolution: generic first, then by tier.
#pragma once

#include <cstdint>

#include "qnpu/simd/isa/short_lanes.hpp"

namespace qnpu::simd {

/// Whether `dot_byte_pairs` is one instruction. Those tiers also have `order_zipped`, which puts
/// two batches that were widened by `zip` back in order.
template <class Tier>
inline constexpr bool has_byte_pair_sums = Tier::isa == Isa::avx2 || Tier::isa == Isa::avx512;

template <class Tier>
void order_zipped(Tier, Int16s<Tier>& low, Int16s<Tier>& high);

/// Adds every lane of `codes` to some lane of `sums`.
template <class Tier>
QNPU_INLINE Int32s<Tier> add_anywhere(Tier, Int32s<Tier> sums, Int16s<Tier> codes) {
  return add_int16_dots(Tier{}, sums, codes, Int16s<Tier>(1));
}
template <class Tier>
QNPU_INLINE Int32s<Tier> add_anywhere(Tier, Int32s<Tier> sums, Bytes<Tier> codes) {
  const Int32s<Tier> quads = reinterpret<std::int32_t>(codes);
  const Int32s<Tier> even(0x00ff00ff);
  const Int32s<Tier> pairs = (quads & even) + ((quads >> 8) & even);
  return sums + (pairs >> 16) + (pairs & Int32s<Tier>(0xffff));
}

/// The sum of all lanes, modulo 2^32.
template <class Tier>
QNPU_INLINE std::uint32_t sum_of_lanes(Tier, Int32s<Tier> batch) {
  const Spilled spilled(batch);
  std::uint32_t sum = 0;
  for (const std::int32_t lane : spilled.lane) {
    sum += static_cast<std::uint32_t>(lane);
  }
  return sum;
}

#if defined(QNPU_NATIVE_AVX512)

QNPU_INLINE void order_zipped(tier::Avx512, Int16s<tier::Avx512>& low, Int16s<tier::Avx512>& high) {
  const __m512i first = low;
  low = _mm512_permutex2var_epi64(first, _mm512_set_epi64(11, 10, 3, 2, 9, 8, 1, 0), high);
  high = _mm512_permutex2var_epi64(first, _mm512_set_epi64(15, 14, 7, 6, 13, 12, 5, 4), high);
}
QNPU_INLINE Int32s<tier::Avx512> add_anywhere(tier::Avx512, Int32s<tier::Avx512> sums,
                                              Bytes<tier::Avx512> codes) {
  return _mm512_add_epi32(sums, _mm512_sad_epu8(codes, _mm512_setzero_si512()));
}

#elif defined(QNPU_NATIVE_AVX2)

QNPU_INLINE void order_zipped(tier::Avx2, Int16s<tier::Avx2>& low, Int16s<tier::Avx2>& high) {
  const __m256i first = low;
  low = _mm256_permute2x128_si256(first, high, 0x20);
  high = _mm256_permute2x128_si256(first, high, 0x31);
}
QNPU_INLINE Int32s<tier::Avx2> add_anywhere(tier::Avx2, Int32s<tier::Avx2> sums,
                                            Bytes<tier::Avx2> codes) {
  return _mm256_add_epi32(sums, _mm256_sad_epu8(codes, _mm256_setzero_si256()));
}

#elif defined(QNPU_NATIVE_SSE2)

QNPU_INLINE Int32s<tier::Sse2> add_anywhere(tier::Sse2, Int32s<tier::Sse2> sums,
                                            Bytes<tier::Sse2> codes) {
  return _mm_add_epi32(sums, _mm_sad_epu8(codes, _mm_setzero_si128()));
}

#elif defined(QNPU_NATIVE_NEON) || defined(QNPU_NATIVE_NEON_DOT)

QNPU_INLINE Int32s<neon::Tier> add_anywhere(neon::Tier, Int32s<neon::Tier> sums,
                                            Int16s<neon::Tier> codes) {
  return vpadalq_s16(sums, codes);
}
QNPU_INLINE Int32s<neon::Tier> add_anywhere(neon::Tier, Int32s<neon::Tier> sums,
                                            Bytes<neon::Tier> codes) {
  return vpadalq_s16(sums, vreinterpretq_s16_u16(vpaddlq_u8(codes)));
}

#endif

}  // namespace qnpu::simd
