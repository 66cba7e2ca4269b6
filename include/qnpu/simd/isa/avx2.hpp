// The primitives in AVX2 with FMA.
#pragma once

#include "qnpu/simd/isa/avx2_shuffle.hpp"
#include "qnpu/simd/isa/generic.hpp"

namespace qnpu::simd {

namespace avx2 {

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

template <class Tier>
QNPU_INLINE __m256i high_words(__m256i even, __m256i odd, WideLanes<Tier> bias) {
  return _mm256_blend_epi32(_mm256_shuffle_epi32(_mm256_add_epi64(even, bias.even), 0xf5),
                            _mm256_add_epi64(odd, bias.odd), 0xaa);
}

}  // namespace avx2

template <class Tier>
QNPU_INLINE Bytes<Tier> repeat_sixteen_bytes(On<tier::Avx2, Tier>, const std::uint8_t* source) {
  return Avx2Shuffle<Tier>::load_pattern(source);
}

template <class Tier>
QNPU_INLINE Int16s<Tier> load_as_int16(On<tier::Avx2, Tier>, const std::uint8_t* codes) {
  return _mm256_cvtepu8_epi16(avx2::load_half(codes));
}

template <class Tier>
QNPU_INLINE Int16s<Tier> load_as_int16(On<tier::Avx2, Tier>, const std::int8_t* codes) {
  return _mm256_cvtepi8_epi16(avx2::load_half(codes));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Avx2, Tier>, const std::uint8_t* codes) {
  return _mm256_cvtepu8_epi32(avx2::load_quarter(codes));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Avx2, Tier>, const std::int8_t* codes) {
  return _mm256_cvtepi8_epi32(avx2::load_quarter(codes));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Avx2, Tier>, const std::int16_t* codes) {
  return _mm256_cvtepi16_epi32(avx2::load_half(codes));
}

template <class Tier>
QNPU_INLINE Int16s<Tier> pack_int16(On<tier::Avx2, Tier>, Int32s<Tier> first, Int32s<Tier> second) {
  return _mm256_packs_epi32(first, second);
}

template <class Tier>
QNPU_INLINE Int8s<Tier> pack_int8(On<tier::Avx2, Tier>, Int16s<Tier> first, Int16s<Tier> second) {
  return _mm256_packs_epi16(first, second);
}

template <class Tier>
QNPU_INLINE Bytes<Tier> pack_uint8(On<tier::Avx2, Tier>, Int16s<Tier> first, Int16s<Tier> second) {
  return _mm256_packus_epi16(first, second);
}

template <class Tier, class Vector>
QNPU_INLINE Vector order_packed(On<tier::Avx2, Tier>, Vector packed) {
  return _mm256_permute4x64_epi64(packed.data, 0xd8);
}

template <class Tier, class Vector>
QNPU_INLINE Vector order_packed_twice(On<tier::Avx2, Tier>, Vector packed) {
  return _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> shift_left_each(On<tier::Avx2, Tier>, Int32s<Tier> value,
                                         Int32s<Tier> counts) {
  return _mm256_sllv_epi32(value, counts);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> select_by_sign(On<tier::Avx2, Tier>, Int32s<Tier> test,
                                        Int32s<Tier> negative, Int32s<Tier> otherwise) {
  return _mm256_castps_si256(_mm256_blendv_ps(
      _mm256_castsi256_ps(otherwise), _mm256_castsi256_ps(negative), _mm256_castsi256_ps(test)));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> with_sign_of(On<tier::Avx2, Tier>, Int32s<Tier> value, Int32s<Tier> test) {
  return _mm256_sign_epi32(value, test);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> multiply_high(On<tier::Avx2, Tier>, Int32s<Tier> value,
                                       Int32s<Tier> factor, WideLanes<Tier> bias) {
  const __m256i odd = _mm256_mul_epi32(_mm256_shuffle_epi32(value, 0xf5), avx2::odd_lanes(factor));
  return avx2::high_words(_mm256_mul_epi32(value, factor), odd, bias);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> multiply_high_unsigned(On<tier::Avx2, Tier>, Int32s<Tier> value,
                                                Int32s<Tier> factor, WideLanes<Tier> bias) {
  const __m256i odd = _mm256_mul_epu32(_mm256_shuffle_epi32(value, 0xf5), avx2::odd_lanes(factor));
  return avx2::high_words(_mm256_mul_epu32(value, factor), odd, bias);
}

// Every processor with AVX2 has F16C, whether or not the compiler flags say so.

template <class Tier>
QNPU_INLINE Floats<Tier> load_float16(On<tier::Avx2, Tier>, const std::uint16_t* source) {
  __m256 value;
  __asm__("vcvtph2ps {%1, %0|%0, %1}"
          : "=x"(value)
          : "m"(*reinterpret_cast<const __m128i_u*>(source)));
  return value;
}

template <class Tier>
QNPU_INLINE void store_float16(On<tier::Avx2, Tier>, std::uint16_t* target, Floats<Tier> value) {
  __m128i halves;
  __asm__("vcvtps2ph {$0, %1, %0|%0, %1, 0}" : "=x"(halves) : "x"(value.data));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(target), halves);
}

template <class Tier>
QNPU_INLINE Floats<Tier> divide(On<tier::Avx2, Tier>, Floats<Tier> dividend, Floats<Tier> divisor) {
  __m256 quotient;
  __asm__("vdivps {%2, %1, %0|%0, %1, %2}"
          : "=x"(quotient)
          : "x"(dividend.data), "x"(divisor.data));
  return quotient;
}

template <class Tier>
QNPU_INLINE Floats<Tier> fused_multiply_add(On<tier::Avx2, Tier>, Floats<Tier> left,
                                            Floats<Tier> right, Floats<Tier> addend) {
  return opaque(Tier{}, _mm256_fmadd_ps(left, right, addend));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> round_to_int(On<tier::Avx2, Tier>, Floats<Tier> value) {
  return _mm256_cvtps_epi32(value);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> scale_in_double(On<tier::Avx2, Tier>, Int32s<Tier> value,
                                         Floats<Tier> factor, double addend) {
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

template <int Half, class Tier, class Vector>
QNPU_INLINE Vector zip_half(On<tier::Avx2, Tier>, Vector first, Vector second) {
  if constexpr (sizeof(typename Vector::value_type) == 1) {
    return Half == 0 ? _mm256_unpacklo_epi8(first, second) : _mm256_unpackhi_epi8(first, second);
  } else {
    return Half == 0 ? _mm256_unpacklo_epi16(first, second) : _mm256_unpackhi_epi16(first, second);
  }
}

template <class Tier>
QNPU_INLINE Int32s<Tier> dot_int16_pairs(On<tier::Avx2, Tier>, Int16s<Tier> left,
                                         Int16s<Tier> right) {
  return _mm256_madd_epi16(left, right);
}

template <class Tier>
QNPU_INLINE Int16s<Tier> multiply_high_int16(On<tier::Avx2, Tier>, Int16s<Tier> left,
                                             Int16s<Tier> right) {
  return _mm256_mulhi_epi16(left, right);
}

template <class Tier>
QNPU_INLINE void stream(On<tier::Avx2, Tier>, void* target, Bytes<Tier> bytes) {
  _mm256_stream_ps(static_cast<float*>(target), reinterpret<float>(bytes));
}

template <class Tier>
QNPU_INLINE void finish_streams(On<tier::Avx2, Tier>) {
  _mm_sfence();
}

template <class Tier>
QNPU_INLINE Int16s<Tier> dot_byte_pairs(On<tier::Avx2, Tier>, Int8s<Tier> codes,
                                        Bytes<Tier> weights) {
  return _mm256_maddubs_epi16(weights, codes);
}

/// On Intel's cores a count for each lane costs half as much as one for all.
template <class Tier>
QNPU_INLINE Int32s<Tier> shift_right_all(On<tier::Avx2, Tier>, Int32s<Tier> value,
                                         std::int32_t count) {
  return _mm256_srav_epi32(value, Int32s<Tier>(count));
}

template <class Tier>
QNPU_INLINE Int16s<Tier> zip_upper_halves(On<tier::Avx2, Tier>, Int32s<Tier> even,
                                          Int32s<Tier> odd) {
  return _mm256_blend_epi16(_mm256_srli_epi32(even, 16), odd.data, 0xaa);
}

template <class Tier>
QNPU_INLINE Floats<Tier> without_nan(On<tier::Avx2, Tier>, Floats<Tier> values) {
  __m256 is_number;
  __asm__("vcmpordps {%1, %1, %0|%0, %1, %1}" : "=x"(is_number) : "x"(values.data));
  return _mm256_and_ps(values, is_number);
}

template <class Tier>
QNPU_INLINE Floats<Tier> look_up_lanes(On<tier::Avx2, Tier>, Floats<Tier> table,
                                       Int32s<Tier> indices) {
  return _mm256_permutevar8x32_ps(table, indices);
}

template <class Tier>
QNPU_INLINE bool any_lower_half_below(On<tier::Avx2, Tier>, const Int32s<Tier> (&batches)[4],
                                      Int32s<Tier> limit) {
  const __m256i least = _mm256_min_epu16(_mm256_min_epu16(batches[0], batches[1]),
                                         _mm256_min_epu16(batches[2], batches[3]));
  const __m256i shortfall = _mm256_subs_epu16(limit, least);
  return _mm256_testz_si256(shortfall, shortfall) == 0;
}

template <class Tier>
QNPU_INLINE Int16s<Tier> with_sign_of(On<tier::Avx2, Tier>, Int16s<Tier> value, Int16s<Tier> test) {
  return _mm256_sign_epi16(value, test);
}

template <class Tier>
QNPU_INLINE Int8s<Tier> select_by_sign(On<tier::Avx2, Tier>, Int8s<Tier> test, Int8s<Tier> negative,
                                       Int8s<Tier> otherwise) {
  return _mm256_blendv_epi8(otherwise.data, negative.data, test.data);
}

template <class Tier>
QNPU_INLINE Int16s<Tier> multiply_q15(On<tier::Avx2, Tier>, Int16s<Tier> value,
                                      Int16s<Tier> factor) {
  return _mm256_mulhrs_epi16(value, factor);
}

template <class Tier>
QNPU_INLINE Uint16s<Tier> multiply_high_uint16(On<tier::Avx2, Tier>, Uint16s<Tier> left,
                                               Uint16s<Tier> right) {
  return _mm256_mulhi_epu16(left, right);
}

template <class Tier>
QNPU_INLINE void order_zipped(On<tier::Avx2, Tier>, Int16s<Tier>& low, Int16s<Tier>& high) {
  const __m256i first = low;
  low = _mm256_permute2x128_si256(first, high, 0x20);
  high = _mm256_permute2x128_si256(first, high, 0x31);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> add_anywhere(On<tier::Avx2, Tier>, Int32s<Tier> sums, Bytes<Tier> codes) {
  return _mm256_add_epi32(sums, _mm256_sad_epu8(codes, _mm256_setzero_si256()));
}

template <class Tier>
QNPU_INLINE bool any_lower_byte_below(On<tier::Avx2, Tier>, Int16s<Tier> first, Int16s<Tier> second,
                                      std::int16_t limit) {
  // Adding this sets the top bit of every byte but those.
  const __m256i lift = _mm256_set1_epi16(static_cast<std::int16_t>(128 - limit - 32768));
  return _mm256_movemask_epi8(_mm256_adds_epu8(_mm256_min_epu8(first, second), lift)) != -1;
}

template <class Tier>
QNPU_INLINE void store_halves(On<tier::Avx2, Tier>, std::uint8_t* lower, std::uint8_t* upper,
                              Bytes<Tier> bytes) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(upper), _mm256_extracti128_si256(bytes.data, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(lower), _mm256_castsi256_si128(bytes));
}

/// A shuffle reads 16 entries, and gives 0 for a negative index. So each quarter of the table is
/// its first row, XORed with the change to each later row that the index reaches.
template <class Tier, int Quarters>
struct Avx2ByteTable {
  static constexpr LookupCost cost = LookupCost::per_quarter;

  QNPU_INLINE explicit Avx2ByteTable(const std::uint8_t* table) {
    __m256i previous = _mm256_setzero_si256();
    QNPU_UNROLL_BY(16)
    for (std::ptrdiff_t i = 0; i < rows; ++i) {
      const __m256i row = _mm256_broadcastsi128_si256(avx2::load_half(table + 16 * i));
      changes_[i] = i % 4 == 0 ? row : row ^ previous;
      previous = row;
    }
  }

  QNPU_INLINE Bytes<Tier> operator()(Bytes<Tier> indices) const {
    const __m256i index = indices;
    const __m256i row = _mm256_set1_epi8(16);
    const __m256i first = Quarters == 1 ? index : index & _mm256_set1_epi8(63);
    const __m256i second = _mm256_sub_epi8(first, row);
    const __m256i third = _mm256_sub_epi8(second, row);
    const __m256i fourth = _mm256_sub_epi8(third, row);
    const auto quarter = [&](const __m256i* changes) QNPU_INLINE_LAMBDA {
      return _mm256_shuffle_epi8(changes[0], first) ^ _mm256_shuffle_epi8(changes[1], second) ^
             _mm256_shuffle_epi8(changes[2], third) ^ _mm256_shuffle_epi8(changes[3], fourth);
    };
    const auto half = [&](const __m256i* changes) QNPU_INLINE_LAMBDA {
      const __m256i bit_six = _mm256_add_epi8(index, index);
      return _mm256_blendv_epi8(quarter(changes), quarter(changes + 4), bit_six);
    };
    if constexpr (Quarters == 4) {
      return _mm256_blendv_epi8(half(changes_), half(changes_ + 8), index);
    }
    return Quarters == 2 ? half(changes_) : quarter(changes_);
  }

 private:
  static constexpr int rows = 4 * Quarters;
  __m256i changes_[rows];
};

template <class Tier>
struct Traits<Tier, tier::Avx2> : Traits<Tier, tier::Generic> {
  using Arch = xsimd::fma3<xsimd::avx2>;
  static constexpr bool sums_byte_pairs = true;
  template <int Quarters>
  using ByteTable = Avx2ByteTable<Tier, Quarters>;
  using TileShuffle = Avx2Shuffle<Tier>;
  using SmallShuffle = Avx2Shuffle<Tier>;
  using ChannelShuffle = Avx2Shuffle<Tier>;
  /// Their prefetches hold up the copy's own loads (Zen 3).
  static constexpr bool boxes_even_streams = false;
};

}  // namespace qnpu::simd
