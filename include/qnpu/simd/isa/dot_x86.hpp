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

/// Adds the products of four magnitudes and `weights[4i]` to `weights[4i + 3]` to lane i. A weight
/// is complemented where its sign byte is 255. No magnitude may exceed 128: a pair of products then
/// lies between -32768 and 32512, and is not saturated.
QNPU_INLINE DotSums<tier::Avx2> dot_split_bytes(tier::Avx2 tag, DotSums<tier::Avx2> sums,
                                                const void* magnitudes, const void* signs,
                                                Int8s<tier::Avx2> weights) {
  const __m256i pairs = _mm256_maddubs_epi16(
      repeat_four_bytes(tag, magnitudes), _mm256_xor_si256(weights, repeat_four_bytes(tag, signs)));
  return sums + dot_sums(tag, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}

QNPU_INLINE bool any_lower_byte_below(tier::Avx2, Int16s<tier::Avx2> first,
                                      Int16s<tier::Avx2> second, std::int16_t limit) {
  // Adding this sets the top bit of every byte but those.
  const __m256i lift = _mm256_set1_epi16(static_cast<std::int16_t>(128 - limit - 32768));
  return _mm256_movemask_epi8(_mm256_adds_epu8(_mm256_min_epu8(first, second), lift)) != -1;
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

QNPU_INLINE bool any_lower_byte_below(tier::Avx512, Int16s<tier::Avx512> first,
                                      Int16s<tier::Avx512> second, std::int16_t limit) {
  return _mm512_cmplt_epu8_mask(_mm512_min_epu8(first, second), _mm512_set1_epi16(limit)) != 0;
}

QNPU_INLINE Int8s<tier::Avx512> upper_bytes(tier::Avx512, Int16s<tier::Avx512> first,
                                            Int16s<tier::Avx512> second) {
  // Each 16 bytes of a pack hold four lanes of its first operand, then four of its second.
  const auto order = batch_from<std::uint8_t, tier::Avx512>(
      [](std::size_t i) { return i / 32 * 64 + i / 16 % 2 * 8 + i / 4 % 4 * 16 + i % 4 * 2 + 1; });
  return _mm512_permutex2var_epi8(first, order, second);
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
