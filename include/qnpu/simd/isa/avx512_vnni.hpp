// The primitives in AVX-512 with VNNI, as Cascade Lake has it.
#pragma once

#include "qnpu/simd/isa/avx2.hpp"
#include "qnpu/simd/isa/avx512_shuffle.hpp"

namespace qnpu::simd {

namespace avx512 {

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

template <class Tier>
QNPU_INLINE __m512i high_words(__m512i even, __m512i odd, WideLanes<Tier> bias) {
  return _mm512_mask_shuffle_epi32(_mm512_add_epi64(odd, bias.odd), 0x5555,
                                   _mm512_add_epi64(even, bias.even), _MM_PERM_DDBB);
}

}  // namespace avx512

template <class Tier>
QNPU_INLINE Bytes<Tier> repeat_sixteen_bytes(On<tier::Avx512Vnni, Tier>,
                                             const std::uint8_t* source) {
  return _mm512_maskz_broadcast_i32x4(0xffff, avx512::load_quarter(source));
}

template <class Tier>
QNPU_INLINE Bytes<Tier> load_bytes(On<tier::Avx512Vnni, Tier>, const void* source,
                                   std::int64_t count) {
  return _mm512_maskz_loadu_epi8(avx512::first_bytes(count), source);
}

template <class Tier>
QNPU_INLINE void store_bytes(On<tier::Avx512Vnni, Tier>, void* target, Bytes<Tier> bytes,
                             std::int64_t count) {
  _mm512_mask_storeu_epi8(target, avx512::first_bytes(count), bytes);
}

template <class Tier>
QNPU_INLINE Int16s<Tier> load_as_int16(On<tier::Avx512Vnni, Tier>, const std::uint8_t* codes) {
  return _mm512_cvtepu8_epi16(avx512::load_half(codes));
}

template <class Tier>
QNPU_INLINE Int16s<Tier> load_as_int16(On<tier::Avx512Vnni, Tier>, const std::int8_t* codes) {
  return _mm512_cvtepi8_epi16(avx512::load_half(codes));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Avx512Vnni, Tier>, const std::uint8_t* codes) {
  return _mm512_cvtepu8_epi32(avx512::load_quarter(codes));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Avx512Vnni, Tier>, const std::int8_t* codes) {
  return _mm512_cvtepi8_epi32(avx512::load_quarter(codes));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Avx512Vnni, Tier>, const std::int16_t* codes) {
  return _mm512_cvtepi16_epi32(avx512::load_half(codes));
}

template <class Tier>
QNPU_INLINE Int16s<Tier> pack_int16(On<tier::Avx512Vnni, Tier>, Int32s<Tier> first,
                                    Int32s<Tier> second) {
  return _mm512_packs_epi32(first, second);
}

template <class Tier>
QNPU_INLINE Int8s<Tier> pack_int8(On<tier::Avx512Vnni, Tier>, Int16s<Tier> first,
                                  Int16s<Tier> second) {
  return _mm512_packs_epi16(first, second);
}

template <class Tier>
QNPU_INLINE Bytes<Tier> pack_uint8(On<tier::Avx512Vnni, Tier>, Int16s<Tier> first,
                                   Int16s<Tier> second) {
  return _mm512_packus_epi16(first, second);
}

template <class Tier, class Vector>
QNPU_INLINE Vector order_packed(On<tier::Avx512Vnni, Tier>, Vector packed) {
  return _mm512_permutexvar_epi64(_mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0), packed);
}

template <class Tier, class Vector>
QNPU_INLINE Vector order_packed_twice(On<tier::Avx512Vnni, Tier>, Vector packed) {
  const __m512i order = _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0);
  return _mm512_permutexvar_epi32(order, packed);
}

template <class Tier>
QNPU_INLINE Int16s<Tier> add_saturated(On<tier::Avx512Vnni, Tier>, Int16s<Tier> left,
                                       Int16s<Tier> right) {
  return _mm512_adds_epi16(left, right);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> shift_left_each(On<tier::Avx512Vnni, Tier>, Int32s<Tier> value,
                                         Int32s<Tier> counts) {
  return _mm512_sllv_epi32(value, counts);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> select_by_sign(On<tier::Avx512Vnni, Tier>, Int32s<Tier> test,
                                        Int32s<Tier> negative, Int32s<Tier> otherwise) {
  return _mm512_mask_blend_epi32(_mm512_movepi32_mask(test), otherwise.data, negative.data);
}

template <class Tier, class Vector>
QNPU_INLINE Vector select_integers(On<tier::Avx512Vnni, Tier>,
                                   typename Vector::batch_bool_type test, Vector chosen,
                                   Vector otherwise) {
  if constexpr (sizeof(typename Vector::value_type) == 1) {
    return _mm512_mask_blend_epi8(test.data, otherwise.data, chosen.data);
  } else {
    return _mm512_mask_blend_epi32(test.data, otherwise.data, chosen.data);
  }
}

template <class Tier>
QNPU_INLINE Int32s<Tier> with_sign_of(On<tier::Avx512Vnni, Tier>, Int32s<Tier> value,
                                      Int32s<Tier> test) {
  return _mm512_mask_sub_epi32(value, _mm512_movepi32_mask(test), _mm512_setzero_si512(), value);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> multiply_high(On<tier::Avx512Vnni, Tier>, Int32s<Tier> value,
                                       Int32s<Tier> factor, WideLanes<Tier> bias) {
  const __m512i odd = _mm512_mul_epi32(avx512::odd_lanes(value), avx512::odd_lanes(factor));
  return avx512::high_words(_mm512_mul_epi32(value, factor), odd, bias);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> multiply_high_unsigned(On<tier::Avx512Vnni, Tier>, Int32s<Tier> value,
                                                Int32s<Tier> factor, WideLanes<Tier> bias) {
  const __m512i odd = _mm512_mul_epu32(avx512::odd_lanes(value), avx512::odd_lanes(factor));
  return avx512::high_words(_mm512_mul_epu32(value, factor), odd, bias);
}

template <class Tier>
QNPU_INLINE Floats<Tier> load_float16(On<tier::Avx512Vnni, Tier>, const std::uint16_t* source) {
  return _mm512_cvtph_ps(avx512::load_half(source));
}

template <class Tier>
QNPU_INLINE void store_float16(On<tier::Avx512Vnni, Tier>, std::uint16_t* target,
                               Floats<Tier> value) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(target),
                      _mm512_maskz_cvtps_ph(0xffff, value.data, 0));
}

template <class Tier>
QNPU_INLINE Floats<Tier> divide(On<tier::Avx512Vnni, Tier>, Floats<Tier> dividend,
                                Floats<Tier> divisor) {
  __m512 quotient;
  __asm__("vdivps {%2, %1, %0|%0, %1, %2}"
          : "=v"(quotient)
          : "v"(dividend.data), "v"(divisor.data));
  return quotient;
}

template <class Tier>
QNPU_INLINE Floats<Tier> fused_multiply_add(On<tier::Avx512Vnni, Tier>, Floats<Tier> left,
                                            Floats<Tier> right, Floats<Tier> addend) {
  return opaque(Tier{}, _mm512_fmadd_ps(left, right, addend));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> round_to_int(On<tier::Avx512Vnni, Tier>, Floats<Tier> value) {
  return _mm512_cvtps_epi32(value);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> scale_in_double(On<tier::Avx512Vnni, Tier>, Int32s<Tier> value,
                                         Floats<Tier> factor, double addend) {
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

template <int Half, class Tier, class Vector>
QNPU_INLINE Vector zip_half(On<tier::Avx512Vnni, Tier>, Vector first, Vector second) {
  if constexpr (sizeof(typename Vector::value_type) == 1) {
    return Half == 0 ? _mm512_unpacklo_epi8(first, second) : _mm512_unpackhi_epi8(first, second);
  } else {
    return Half == 0 ? _mm512_unpacklo_epi16(first, second) : _mm512_unpackhi_epi16(first, second);
  }
}

template <class Tier>
QNPU_INLINE Int32s<Tier> dot_int16_pairs(On<tier::Avx512Vnni, Tier>, Int16s<Tier> left,
                                         Int16s<Tier> right) {
  return _mm512_madd_epi16(left, right);
}

template <class Tier>
QNPU_INLINE Int16s<Tier> multiply_high_int16(On<tier::Avx512Vnni, Tier>, Int16s<Tier> left,
                                             Int16s<Tier> right) {
  return _mm512_mulhi_epi16(left, right);
}

template <class Tier>
QNPU_INLINE void stream(On<tier::Avx512Vnni, Tier>, void* target, Bytes<Tier> bytes) {
  _mm512_stream_ps(static_cast<float*>(target), reinterpret<float>(bytes));
}

template <class Tier>
QNPU_INLINE void finish_streams(On<tier::Avx512Vnni, Tier>) {
  _mm_sfence();
}

template <class Tier>
QNPU_INLINE Int16s<Tier> dot_byte_pairs(On<tier::Avx512Vnni, Tier>, Int8s<Tier> codes,
                                        Bytes<Tier> weights) {
  return _mm512_maddubs_epi16(weights, codes);
}

/// On Intel's cores a count for each lane costs half as much as one for all.
template <class Tier>
QNPU_INLINE Int32s<Tier> shift_right_all(On<tier::Avx512Vnni, Tier>, Int32s<Tier> value,
                                         std::int32_t count) {
  return _mm512_srav_epi32(value, Int32s<Tier>(count));
}

template <class Tier>
QNPU_INLINE Int16s<Tier> zip_upper_halves(On<tier::Avx512Vnni, Tier>, Int32s<Tier> even,
                                          Int32s<Tier> odd) {
  const __m512i upper = _mm512_set4_epi32(0x0f0e, 0x0b0a, 0x0706, 0x0302);
  return _mm512_mask_shuffle_epi8(odd, 0x3333333333333333, even, upper);
}

template <class Tier>
QNPU_INLINE bool any_lower_half_below(On<tier::Avx512Vnni, Tier>, const Int32s<Tier> (&batches)[4],
                                      Int32s<Tier> limit) {
  const __m512i least = _mm512_min_epu16(_mm512_min_epu16(batches[0], batches[1]),
                                         _mm512_min_epu16(batches[2], batches[3]));
  return _mm512_cmplt_epu16_mask(least, limit.data) != 0;
}

template <class Tier>
QNPU_INLINE Int16s<Tier> with_sign_of(On<tier::Avx512Vnni, Tier>, Int16s<Tier> value,
                                      Int16s<Tier> test) {
  return _mm512_mask_sub_epi16(value, _mm512_movepi16_mask(test), _mm512_setzero_si512(), value);
}

template <class Tier>
QNPU_INLINE Int16s<Tier> multiply_q15(On<tier::Avx512Vnni, Tier>, Int16s<Tier> value,
                                      Int16s<Tier> factor) {
  return _mm512_mulhrs_epi16(value, factor);
}

template <class Tier>
QNPU_INLINE Uint16s<Tier> multiply_high_uint16(On<tier::Avx512Vnni, Tier>, Uint16s<Tier> left,
                                               Uint16s<Tier> right) {
  return _mm512_mulhi_epu16(left, right);
}

// On Intel's cores a count for each lane costs half as much as one for all.
template <class Tier>
QNPU_INLINE Int16s<Tier> shift_right_all(On<tier::Avx512Vnni, Tier>, Int16s<Tier> value,
                                         std::int32_t count) {
  return _mm512_srav_epi16(value, _mm512_set1_epi16(static_cast<short>(count)));
}

template <class Tier>
QNPU_INLINE Uint16s<Tier> shift_right_all(On<tier::Avx512Vnni, Tier>, Uint16s<Tier> value,
                                          std::int32_t count) {
  return _mm512_srlv_epi16(value, _mm512_set1_epi16(static_cast<short>(count)));
}

template <class Tier>
QNPU_INLINE void order_zipped(On<tier::Avx512Vnni, Tier>, Int16s<Tier>& low, Int16s<Tier>& high) {
  const __m512i first = low;
  low = _mm512_permutex2var_epi64(first, _mm512_set_epi64(11, 10, 3, 2, 9, 8, 1, 0), high);
  high = _mm512_permutex2var_epi64(first, _mm512_set_epi64(15, 14, 7, 6, 13, 12, 5, 4), high);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> add_anywhere(On<tier::Avx512Vnni, Tier>, Int32s<Tier> sums,
                                      Bytes<Tier> codes) {
  return _mm512_add_epi32(sums, _mm512_sad_epu8(codes, _mm512_setzero_si512()));
}

template <class Tier>
QNPU_INLINE bool any_lower_byte_below(On<tier::Avx512Vnni, Tier>, Int16s<Tier> first,
                                      Int16s<Tier> second, std::int16_t limit) {
  return _mm512_cmplt_epu8_mask(_mm512_min_epu8(first, second), _mm512_set1_epi16(limit)) != 0;
}

template <std::size_t Size, std::size_t Index, class Tier>
QNPU_INLINE void store_piece(On<tier::Avx512Vnni, Tier>, void* target, Bytes<Tier> bytes,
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

template <class Tier>
QNPU_INLINE void store_halves(On<tier::Avx512Vnni, Tier>, std::uint8_t* lower, std::uint8_t* upper,
                              Bytes<Tier> bytes) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(upper),
                      _mm512_maskz_extracti64x4_epi64(0xf, bytes.data, 1));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(lower),
                      _mm512_maskz_extracti64x4_epi64(0xf, bytes.data, 0));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> add_int16_dots(On<tier::Avx512Vnni, Tier>, Int32s<Tier> sums,
                                        Int16s<Tier> left, Int16s<Tier> right) {
  return _mm512_dpwssd_epi32(sums, left, right);
}

template <class Tier>
QNPU_INLINE DotSums<Tier> dot_pairs(On<tier::Avx512Vnni, Tier>, DotSums<Tier> sums,
                                    Int16s<Tier> inputs, Int16s<Tier> weights) {
  return dot_sums(Tier{}, add_int16_dots(Tier{}, batch_of(sums), inputs, weights));
}

template <class Tier>
QNPU_INLINE DotSums<Tier> dot_quads(On<tier::Avx512Vnni, Tier>, DotSums<Tier> sums,
                                    Bytes<Tier> inputs, Int8s<Tier> weights) {
  return dot_sums(Tier{}, _mm512_dpbusd_epi32(batch_of(sums), inputs, weights));
}

template <class Tier>
struct Traits<Tier, tier::Avx512Vnni> : Traits<Tier, tier::Generic> {
  using Arch = xsimd::avx512bw;
  static constexpr int registers = 32;
  static constexpr bool sums_byte_pairs = true;
  static constexpr bool masks_stores = true;
  using TileShuffle = Avx512LaneShuffle<Tier>;
  using SmallShuffle = Avx2Shuffle<Tier>;
  using ChannelShuffle = Avx2Shuffle<Tier>;
  static constexpr bool dots_bytes = true;
  static constexpr int least_winograd_side = 4;
};

}  // namespace qnpu::simd
