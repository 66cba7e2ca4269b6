// The primitives of dot.hpp in SSE2, AVX2 and AVX-512 VNNI.
#pragma once

#include "qnpu/simd/isa/dot.hpp"

namespace qnpu::simd {

#ifdef QNPU_NATIVE_SSE2
QNPU_INLINE DotSums<tier::Sse2> dot_words(tier::Sse2 tag, DotSums<tier::Sse2> sums,
                                          const void* inputs, Int16s<tier::Sse2> weights) {
  return sums + dot_sums(tag, _mm_madd_epi16(repeat_four_bytes(tag, inputs), weights));
}
#endif

#ifdef QNPU_NATIVE_AVX2
QNPU_INLINE DotSums<tier::Avx2> dot_words(tier::Avx2 tag, DotSums<tier::Avx2> sums,
                                          const void* inputs, Int16s<tier::Avx2> weights) {
  return sums + dot_sums(tag, _mm256_madd_epi16(repeat_four_bytes(tag, inputs), weights));
}
#endif

#ifdef QNPU_NATIVE_AVX512
QNPU_INLINE DotSums<tier::Avx512> dot_words(tier::Avx512 tag, DotSums<tier::Avx512> sums,
                                            const void* inputs, Int16s<tier::Avx512> weights) {
  return dot_sums(tag,
                  _mm512_dpwssd_epi32(batch_of(sums), repeat_four_bytes(tag, inputs), weights));
}

/// Adds the products of four input bytes and `weights[4i]` to `weights[4i + 3]` to lane i.
QNPU_INLINE DotSums<tier::Avx512> dot_bytes(tier::Avx512 tag, DotSums<tier::Avx512> sums,
                                            const void* inputs, Int8s<tier::Avx512> weights) {
  return dot_sums(tag,
                  _mm512_dpbusd_epi32(batch_of(sums), repeat_four_bytes(tag, inputs), weights));
}

template <std::size_t Size, std::size_t Index>
QNPU_INLINE void store_piece(tier::Avx512, void* target, Bytes<tier::Avx512> bytes,
                             std::int64_t count) {
  const __mmask64 mask = avx512::first_bytes(count);
  if constexpr (Size == 16) {
    _mm_mask_storeu_epi8(target, static_cast<__mmask16>(mask),
                         _mm512_maskz_extracti32x4_epi32(0xf, bytes.data, Index));
  } else if constexpr (Size == 32) {
    _mm256_mask_storeu_epi8(target, static_cast<__mmask32>(mask),
                            _mm512_maskz_extracti64x4_epi64(0xf, bytes.data, Index));
  } else {
    _mm512_mask_storeu_epi8(target, mask, bytes);
  }
}
#endif

}  // namespace qnpu::simd
