// The primitives of generic.hpp in AVX-512 with VNNI and VBMI.
#pragma once

#include "qnpu/simd/isa/generic.hpp"

#ifdef QNPU_NATIVE_AVX512
namespace qnpu::simd {
namespace avx512 {

using Tier = tier::Avx512;

QNPU_INLINE __m256i load_half(const void* source) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(source));
}
QNPU_INLINE __m128i load_quarter(const void* source) {
  return _mm_loadu_si128(static_cast<const __m128i*>(source));
}

QNPU_INLINE __mmask64 first_bytes(std::int64_t count) {
  return count >= 64 ? ~__mmask64{0} : (__mmask64{1} << count) - 1;
}

/// Each odd lane, copied over the even one before it. From memory this costs only the load.
QNPU_INLINE __m512i odd_lanes(__m512i lanes) {
  return _mm512_castps_si512(_mm512_movehdup_ps(_mm512_castsi512_ps(lanes)));
}

QNPU_INLINE __m512i high_words(__m512i even, __m512i odd, WideLanes<Tier> bias) {
  return _mm512_mask_shuffle_epi32(_mm512_add_epi64(odd, bias.odd), 0x5555,
                                   _mm512_add_epi64(even, bias.even), _MM_PERM_DDBB);
}

}  // namespace avx512

QNPU_INLINE Bytes<avx512::Tier> load_bytes(avx512::Tier, const void* source, std::int64_t count) {
  return _mm512_maskz_loadu_epi8(avx512::first_bytes(count), source);
}
QNPU_INLINE void store_bytes(avx512::Tier, void* target, Bytes<avx512::Tier> bytes,
                             std::int64_t count) {
  _mm512_mask_storeu_epi8(target, avx512::first_bytes(count), bytes);
}

QNPU_INLINE Int16s<avx512::Tier> load_as_int16(avx512::Tier, const std::uint8_t* codes) {
  return _mm512_cvtepu8_epi16(avx512::load_half(codes));
}
QNPU_INLINE Int16s<avx512::Tier> load_as_int16(avx512::Tier, const std::int8_t* codes) {
  return _mm512_cvtepi8_epi16(avx512::load_half(codes));
}
QNPU_INLINE Int32s<avx512::Tier> load_as_int32(avx512::Tier, const std::uint8_t* codes) {
  return _mm512_cvtepu8_epi32(avx512::load_quarter(codes));
}
QNPU_INLINE Int32s<avx512::Tier> load_as_int32(avx512::Tier, const std::int8_t* codes) {
  return _mm512_cvtepi8_epi32(avx512::load_quarter(codes));
}
QNPU_INLINE Int32s<avx512::Tier> load_as_int32(avx512::Tier, const std::int16_t* codes) {
  return _mm512_cvtepi16_epi32(avx512::load_half(codes));
}

QNPU_INLINE Int16s<avx512::Tier> pack_int16(avx512::Tier, Int32s<avx512::Tier> first,
                                            Int32s<avx512::Tier> second) {
  return _mm512_packs_epi32(first, second);
}
QNPU_INLINE Int8s<avx512::Tier> pack_int8(avx512::Tier, Int16s<avx512::Tier> first,
                                          Int16s<avx512::Tier> second) {
  return _mm512_packs_epi16(first, second);
}
QNPU_INLINE Bytes<avx512::Tier> pack_uint8(avx512::Tier, Int16s<avx512::Tier> first,
                                           Int16s<avx512::Tier> second) {
  return _mm512_packus_epi16(first, second);
}
template <class Vector>
QNPU_INLINE Vector order_packed(avx512::Tier, Vector packed) {
  return _mm512_permutexvar_epi64(_mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0), packed);
}
template <class Vector>
QNPU_INLINE Vector order_packed_twice(avx512::Tier, Vector packed) {
  const __m512i order = _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0);
  return _mm512_permutexvar_epi32(order, packed);
}

QNPU_INLINE Int16s<avx512::Tier> add_saturated(avx512::Tier, Int16s<avx512::Tier> left,
                                               Int16s<avx512::Tier> right) {
  return _mm512_adds_epi16(left, right);
}

QNPU_INLINE Int32s<avx512::Tier> shift_left_each(avx512::Tier, Int32s<avx512::Tier> value,
                                                 Int32s<avx512::Tier> counts) {
  return _mm512_sllv_epi32(value, counts);
}

QNPU_INLINE Int32s<avx512::Tier> select_by_sign(avx512::Tier, Int32s<avx512::Tier> test,
                                                Int32s<avx512::Tier> negative,
                                                Int32s<avx512::Tier> otherwise) {
  return _mm512_mask_blend_epi32(_mm512_movepi32_mask(test), otherwise.data, negative.data);
}

QNPU_INLINE Int8s<avx512::Tier> select_bytes(avx512::Tier,
                                             Int8s<avx512::Tier>::batch_bool_type test,
                                             Int8s<avx512::Tier> chosen,
                                             Int8s<avx512::Tier> otherwise) {
  return _mm512_mask_blend_epi8(test.data, otherwise.data, chosen.data);
}

QNPU_INLINE Int32s<avx512::Tier> with_sign_of(avx512::Tier, Int32s<avx512::Tier> value,
                                              Int32s<avx512::Tier> test) {
  return _mm512_mask_sub_epi32(value, _mm512_movepi32_mask(test), _mm512_setzero_si512(), value);
}

QNPU_INLINE Int32s<avx512::Tier> multiply_high(avx512::Tier, Int32s<avx512::Tier> value,
                                               Int32s<avx512::Tier> factor,
                                               WideLanes<avx512::Tier> bias) {
  const __m512i odd = _mm512_mul_epi32(avx512::odd_lanes(value), avx512::odd_lanes(factor));
  return avx512::high_words(_mm512_mul_epi32(value, factor), odd, bias);
}
QNPU_INLINE Int32s<avx512::Tier> multiply_high_unsigned(avx512::Tier, Int32s<avx512::Tier> value,
                                                        Int32s<avx512::Tier> factor,
                                                        WideLanes<avx512::Tier> bias) {
  const __m512i odd = _mm512_mul_epu32(avx512::odd_lanes(value), avx512::odd_lanes(factor));
  return avx512::high_words(_mm512_mul_epu32(value, factor), odd, bias);
}

QNPU_INLINE Floats<avx512::Tier> divide(avx512::Tier, Floats<avx512::Tier> dividend,
                                        Floats<avx512::Tier> divisor) {
  __m512 quotient;
  __asm__("vdivps {%2, %1, %0|%0, %1, %2}"
          : "=v"(quotient)
          : "v"(dividend.data), "v"(divisor.data));
  return quotient;
}

QNPU_INLINE Floats<avx512::Tier> fused_multiply_add(avx512::Tier tag, Floats<avx512::Tier> left,
                                                    Floats<avx512::Tier> right,
                                                    Floats<avx512::Tier> addend) {
  return opaque(tag, _mm512_fmadd_ps(left, right, addend));
}

QNPU_INLINE Int32s<avx512::Tier> round_to_int(avx512::Tier, Floats<avx512::Tier> value) {
  return _mm512_cvtps_epi32(value);
}

QNPU_INLINE Int32s<avx512::Tier> scale_in_double(avx512::Tier, Int32s<avx512::Tier> value,
                                                 Floats<avx512::Tier> factor, double addend) {
  const auto half = [addend](__m256i values, __m256 factors) QNPU_INLINE_LAMBDA {
    __m512d product = _mm512_cvtepi32_pd(values) * _mm512_cvtps_pd(factors);
    __asm__("" : "+v"(product));
    const __m512d sum = product + _mm512_set1_pd(addend);
    return _mm512_cvtpd_epi32(_mm512_min_pd(sum, _mm512_set1_pd(0x1p30)));
  };
  const __m256i low = half(_mm512_castsi512_si256(value), _mm512_castps512_ps256(factor));
  const __m256i high =
      half(_mm512_extracti32x8_epi32(value.data, 1), _mm512_extractf32x8_ps(factor.data, 1));
  return _mm512_inserti32x8(_mm512_castsi256_si512(low), high, 1);
}

}  // namespace qnpu::simd
#endif
