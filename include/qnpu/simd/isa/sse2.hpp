// The primitives of generic.hpp in SSE2.
#pragma once

#include "qnpu/simd/isa/generic.hpp"

#ifdef QNPU_NATIVE_SSE2
namespace qnpu::simd {
namespace sse2 {

using Tier = tier::Sse2;

QNPU_INLINE __m128i load_eight_bytes(const void* source) {
  return _mm_loadl_epi64(static_cast<const __m128i*>(source));
}

QNPU_INLINE __m128i load_four_bytes(const void* source) {
  std::int32_t word = 0;
  std::memcpy(&word, source, sizeof(word));
  return _mm_cvtsi32_si128(word);
}

QNPU_INLINE __m128d opaque(__m128d value) {
  __asm__("" : "+x"(value));
  return value;
}

}  // namespace sse2

QNPU_INLINE Int16s<sse2::Tier> load_as_int16(sse2::Tier, const std::uint8_t* codes) {
  return _mm_unpacklo_epi8(sse2::load_eight_bytes(codes), _mm_setzero_si128());
}
QNPU_INLINE Int16s<sse2::Tier> load_as_int16(sse2::Tier, const std::int8_t* codes) {
  const __m128i bytes = sse2::load_eight_bytes(codes);
  return _mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8);
}
QNPU_INLINE Int32s<sse2::Tier> load_as_int32(sse2::Tier, const std::uint8_t* codes) {
  const __m128i zero = _mm_setzero_si128();
  return _mm_unpacklo_epi16(_mm_unpacklo_epi8(sse2::load_four_bytes(codes), zero), zero);
}
QNPU_INLINE Int32s<sse2::Tier> load_as_int32(sse2::Tier, const std::int8_t* codes) {
  const __m128i bytes = sse2::load_four_bytes(codes);
  const __m128i pairs = _mm_unpacklo_epi8(bytes, bytes);
  return _mm_srai_epi32(_mm_unpacklo_epi16(pairs, pairs), 24);
}
QNPU_INLINE Int32s<sse2::Tier> load_as_int32(sse2::Tier, const std::int16_t* codes) {
  const __m128i words = sse2::load_eight_bytes(codes);
  return _mm_srai_epi32(_mm_unpacklo_epi16(words, words), 16);
}

QNPU_INLINE Int16s<sse2::Tier> pack_int16(sse2::Tier, Int32s<sse2::Tier> first,
                                          Int32s<sse2::Tier> second) {
  return _mm_packs_epi32(first, second);
}
QNPU_INLINE Int8s<sse2::Tier> pack_int8(sse2::Tier, Int16s<sse2::Tier> first,
                                        Int16s<sse2::Tier> second) {
  return _mm_packs_epi16(first, second);
}
QNPU_INLINE Bytes<sse2::Tier> pack_uint8(sse2::Tier, Int16s<sse2::Tier> first,
                                         Int16s<sse2::Tier> second) {
  return _mm_packus_epi16(first, second);
}

/// SSE2 shifts all lanes alike, so this shifts four times and keeps one lane of each.
QNPU_INLINE Int32s<sse2::Tier> shift_right_each(sse2::Tier, Int32s<sse2::Tier> value,
                                                Int32s<sse2::Tier> counts) {
  const __m128i zero = _mm_setzero_si128();
  const __m128i first = _mm_sra_epi32(value, _mm_unpacklo_epi32(counts, zero));
  const __m128i second = _mm_sra_epi32(value, _mm_srli_epi64(counts, 32));
  const __m128i third = _mm_sra_epi32(value, _mm_unpackhi_epi32(counts, zero));
  const __m128i fourth = _mm_sra_epi32(value, _mm_srli_si128(counts, 12));
  return _mm_castps_si128(_mm_shuffle_ps(_mm_castsi128_ps(_mm_unpacklo_epi64(first, second)),
                                         _mm_castsi128_ps(_mm_unpackhi_epi64(third, fourth)),
                                         _MM_SHUFFLE(3, 0, 3, 0)));
}

QNPU_INLINE Int32s<sse2::Tier> multiply_high_unsigned(sse2::Tier, Int32s<sse2::Tier> value,
                                                      Int32s<sse2::Tier> factor,
                                                      WideLanes<sse2::Tier> bias) {
  const __m128i even = _mm_add_epi64(_mm_mul_epu32(value, factor), bias.even);
  const __m128i odd =
      _mm_add_epi64(_mm_mul_epu32(_mm_srli_epi64(value, 32), _mm_srli_epi64(factor, 32)), bias.odd);
  const __m128 high =
      _mm_shuffle_ps(_mm_castsi128_ps(even), _mm_castsi128_ps(odd), _MM_SHUFFLE(3, 1, 3, 1));
  return _mm_shuffle_epi32(_mm_castps_si128(high), _MM_SHUFFLE(3, 1, 2, 0));
}
QNPU_INLINE Int32s<sse2::Tier> multiply_high(sse2::Tier tag, Int32s<sse2::Tier> value,
                                             Int32s<sse2::Tier> factor,
                                             WideLanes<sse2::Tier> bias) {
  return multiply_high_unsigned(tag, value, factor, bias) - ((value >> 31) & factor);
}

QNPU_INLINE Floats<sse2::Tier> divide(sse2::Tier, Floats<sse2::Tier> dividend,
                                      Floats<sse2::Tier> divisor) {
  __asm__("divps {%1, %0|%0, %1}" : "+x"(dividend.data) : "x"(divisor.data));
  return dividend;
}

QNPU_INLINE Int32s<sse2::Tier> round_to_int(sse2::Tier, Floats<sse2::Tier> value) {
  return _mm_cvtps_epi32(value);
}

QNPU_INLINE Int32s<sse2::Tier> scale_in_double(sse2::Tier, Int32s<sse2::Tier> value,
                                               Floats<sse2::Tier> factor, double addend) {
  const auto half = [addend](__m128i values, __m128 factors) QNPU_INLINE_LAMBDA {
    const __m128d product = sse2::opaque(_mm_cvtepi32_pd(values) * _mm_cvtps_pd(factors));
    return _mm_cvtpd_epi32(_mm_min_pd(product + _mm_set1_pd(addend), _mm_set1_pd(0x1p30)));
  };
  return _mm_unpacklo_epi64(half(value, factor),
                            half(_mm_srli_si128(value, 8), _mm_movehl_ps(factor, factor)));
}

}  // namespace qnpu::simd
#endif
