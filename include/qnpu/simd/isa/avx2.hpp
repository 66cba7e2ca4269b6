// The primitives of generic.hpp in AVX2 with FMA.
#pragma once

#include "qnpu/simd/isa/generic.hpp"

#ifdef QNPU_NATIVE_AVX2
namespace qnpu::simd {
namespace avx2 {

using Tier = tier::Avx2;

QNPU_INLINE __m128i load_half(const void* source) {
  return _mm_loadu_si128(static_cast<const __m128i*>(source));
}
QNPU_INLINE __m128i load_quarter(const void* source) {
  return _mm_loadl_epi64(static_cast<const __m128i*>(source));
}

/// Each odd lane, copied over the even one before it. From memory this costs only the load.
QNPU_INLINE __m256i odd_lanes(__m256i lanes) {
  return _mm256_castps_si256(_mm256_movehdup_ps(_mm256_castsi256_ps(lanes)));
}

QNPU_INLINE __m256i high_words(__m256i even, __m256i odd, WideLanes<Tier> bias) {
  return _mm256_blend_epi32(_mm256_shuffle_epi32(_mm256_add_epi64(even, bias.even), 0xf5),
                            _mm256_add_epi64(odd, bias.odd), 0xaa);
}

}  // namespace avx2

QNPU_INLINE Int16s<avx2::Tier> load_as_int16(avx2::Tier, const std::uint8_t* codes) {
  return _mm256_cvtepu8_epi16(avx2::load_half(codes));
}
QNPU_INLINE Int16s<avx2::Tier> load_as_int16(avx2::Tier, const std::int8_t* codes) {
  return _mm256_cvtepi8_epi16(avx2::load_half(codes));
}
QNPU_INLINE Int32s<avx2::Tier> load_as_int32(avx2::Tier, const std::uint8_t* codes) {
  return _mm256_cvtepu8_epi32(avx2::load_quarter(codes));
}
QNPU_INLINE Int32s<avx2::Tier> load_as_int32(avx2::Tier, const std::int8_t* codes) {
  return _mm256_cvtepi8_epi32(avx2::load_quarter(codes));
}
QNPU_INLINE Int32s<avx2::Tier> load_as_int32(avx2::Tier, const std::int16_t* codes) {
  return _mm256_cvtepi16_epi32(avx2::load_half(codes));
}

QNPU_INLINE Int16s<avx2::Tier> pack_int16(avx2::Tier, Int32s<avx2::Tier> first,
                                          Int32s<avx2::Tier> second) {
  return _mm256_packs_epi32(first, second);
}
QNPU_INLINE Int8s<avx2::Tier> pack_int8(avx2::Tier, Int16s<avx2::Tier> first,
                                        Int16s<avx2::Tier> second) {
  return _mm256_packs_epi16(first, second);
}
QNPU_INLINE Bytes<avx2::Tier> pack_uint8(avx2::Tier, Int16s<avx2::Tier> first,
                                         Int16s<avx2::Tier> second) {
  return _mm256_packus_epi16(first, second);
}
template <class Vector>
QNPU_INLINE Vector order_packed(avx2::Tier, Vector packed) {
  return _mm256_permute4x64_epi64(packed.data, 0xd8);
}
template <class Vector>
QNPU_INLINE Vector order_packed_twice(avx2::Tier, Vector packed) {
  return _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

QNPU_INLINE Int32s<avx2::Tier> shift_left_each(avx2::Tier, Int32s<avx2::Tier> value,
                                               Int32s<avx2::Tier> counts) {
  return _mm256_sllv_epi32(value, counts);
}

QNPU_INLINE Int32s<avx2::Tier> select_by_sign(avx2::Tier, Int32s<avx2::Tier> test,
                                              Int32s<avx2::Tier> negative,
                                              Int32s<avx2::Tier> otherwise) {
  return _mm256_castps_si256(_mm256_blendv_ps(
      _mm256_castsi256_ps(otherwise), _mm256_castsi256_ps(negative), _mm256_castsi256_ps(test)));
}

QNPU_INLINE Int32s<avx2::Tier> with_sign_of(avx2::Tier, Int32s<avx2::Tier> value,
                                            Int32s<avx2::Tier> test) {
  return _mm256_sign_epi32(value, test);
}

QNPU_INLINE Int32s<avx2::Tier> multiply_high(avx2::Tier, Int32s<avx2::Tier> value,
                                             Int32s<avx2::Tier> factor,
                                             WideLanes<avx2::Tier> bias) {
  const __m256i odd = _mm256_mul_epi32(_mm256_shuffle_epi32(value, 0xf5), avx2::odd_lanes(factor));
  return avx2::high_words(_mm256_mul_epi32(value, factor), odd, bias);
}
QNPU_INLINE Int32s<avx2::Tier> multiply_high_unsigned(avx2::Tier, Int32s<avx2::Tier> value,
                                                      Int32s<avx2::Tier> factor,
                                                      WideLanes<avx2::Tier> bias) {
  const __m256i odd = _mm256_mul_epu32(_mm256_shuffle_epi32(value, 0xf5), avx2::odd_lanes(factor));
  return avx2::high_words(_mm256_mul_epu32(value, factor), odd, bias);
}

QNPU_INLINE Floats<avx2::Tier> divide(avx2::Tier, Floats<avx2::Tier> dividend,
                                      Floats<avx2::Tier> divisor) {
  __m256 quotient;
  __asm__("vdivps {%2, %1, %0|%0, %1, %2}"
          : "=x"(quotient)
          : "x"(dividend.data), "x"(divisor.data));
  return quotient;
}

QNPU_INLINE Floats<avx2::Tier> fused_multiply_add(avx2::Tier tag, Floats<avx2::Tier> left,
                                                  Floats<avx2::Tier> right,
                                                  Floats<avx2::Tier> addend) {
  return opaque(tag, _mm256_fmadd_ps(left, right, addend));
}

QNPU_INLINE Int32s<avx2::Tier> round_to_int(avx2::Tier, Floats<avx2::Tier> value) {
  return _mm256_cvtps_epi32(value);
}

QNPU_INLINE Int32s<avx2::Tier> scale_in_double(avx2::Tier, Int32s<avx2::Tier> value,
                                               Floats<avx2::Tier> factor, double addend) {
  const auto half = [addend](__m128i values, __m128 factors) QNPU_INLINE_LAMBDA {
    __m256d product = _mm256_cvtepi32_pd(values) * _mm256_cvtps_pd(factors);
    __asm__("" : "+x"(product));
    const __m256d sum = product + _mm256_set1_pd(addend);
    return _mm256_cvtpd_epi32(_mm256_min_pd(sum, _mm256_set1_pd(0x1p30)));
  };
  return _mm256_setr_m128i(
      half(_mm256_castsi256_si128(value), _mm256_castps256_ps128(factor)),
      half(_mm256_extracti128_si256(value.data, 1), _mm256_extractf128_ps(factor.data, 1)));
}

}  // namespace qnpu::simd
#endif
