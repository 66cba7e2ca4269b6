// The primitives of elementwise_generic.hpp in SSE2, AVX2 and AVX-512.
#pragma once

#include "qnpu/simd/isa/avx2.hpp"
#include "qnpu/simd/isa/avx512.hpp"
#include "qnpu/simd/isa/elementwise_generic.hpp"
#include "qnpu/simd/isa/sse2.hpp"

#if defined(QNPU_NATIVE_SSE2)
#define QNPU_X86(name) _mm_##name
#elif defined(QNPU_NATIVE_AVX2)
#define QNPU_X86(name) _mm256_##name
#elif defined(QNPU_NATIVE_AVX512)
#define QNPU_X86(name) _mm512_##name
#endif

#ifdef QNPU_X86
namespace qnpu::simd {

// The same instruction at each width.

template <int Half, class Vector>
QNPU_INLINE Vector zip_half(tier::Native, Vector first, Vector second) {
  if constexpr (sizeof(typename Vector::value_type) == 1) {
    return Half == 0 ? QNPU_X86(unpacklo_epi8)(first, second)
                     : QNPU_X86(unpackhi_epi8)(first, second);
  } else {
    return Half == 0 ? QNPU_X86(unpacklo_epi16)(first, second)
                     : QNPU_X86(unpackhi_epi16)(first, second);
  }
}

QNPU_INLINE Int32s<tier::Native> dot_int16_pairs(tier::Native, Int16s<tier::Native> left,
                                                 Int16s<tier::Native> right) {
  return QNPU_X86(madd_epi16)(left, right);
}

QNPU_INLINE Int32s<tier::Native> add_int16_dots(tier::Native tag, Int32s<tier::Native> sums,
                                                Int16s<tier::Native> left,
                                                Int16s<tier::Native> right) {
#ifdef QNPU_NATIVE_AVX512
  static_cast<void>(tag);
  return _mm512_dpwssd_epi32(sums, left, right);
#else
  return sums + dot_int16_pairs(tag, left, right);
#endif
}

QNPU_INLINE Int16s<tier::Native> multiply_high_int16(tier::Native, Int16s<tier::Native> left,
                                                     Int16s<tier::Native> right) {
  return QNPU_X86(mulhi_epi16)(left, right);
}

QNPU_INLINE void stream(tier::Native, void* target, Bytes<tier::Native> bytes) {
  QNPU_X86(stream_ps)(static_cast<float*>(target), reinterpret<float>(bytes));
}
QNPU_INLINE void finish_streams(tier::Native) {
  _mm_sfence();
}

#ifndef QNPU_NATIVE_SSE2
QNPU_INLINE Int16s<tier::Native> dot_byte_pairs(tier::Native, Int8s<tier::Native> codes,
                                                Bytes<tier::Native> weights) {
  return QNPU_X86(maddubs_epi16)(weights, codes);
}

/// On Intel's cores a count for each lane costs half as much as one for all.
QNPU_INLINE Int32s<tier::Native> shift_right_all(tier::Native, Int32s<tier::Native> value,
                                                 std::int32_t count) {
  return QNPU_X86(srav_epi32)(value, Int32s<tier::Native>(count));
}
#endif

#if defined(QNPU_NATIVE_SSE2)

QNPU_INLINE Int16s<sse2::Tier> pack_upper_halves(sse2::Tier tag, Int32s<sse2::Tier> first,
                                                 Int32s<sse2::Tier> second) {
  return pack_int16(tag, first >> 16, second >> 16);
}

QNPU_INLINE Floats<sse2::Tier> without_nan(sse2::Tier, Floats<sse2::Tier> values) {
  __m128 is_number = values;
  __asm__("cmpordps %0, %0" : "+x"(is_number));
  return _mm_and_ps(values, is_number);
}

QNPU_INLINE bool any_lower_half_below(sse2::Tier, const Int32s<sse2::Tier> (&batches)[4],
                                      Int32s<sse2::Tier> limit) {
  const __m128i shortfall = _mm_subs_epu16(limit, batches[0]) | _mm_subs_epu16(limit, batches[1]) |
                            _mm_subs_epu16(limit, batches[2]) | _mm_subs_epu16(limit, batches[3]);
  return _mm_movemask_epi8(_mm_cmpeq_epi8(shortfall, _mm_setzero_si128())) != 0xffff;
}

#elif defined(QNPU_NATIVE_AVX2)

QNPU_INLINE Int16s<avx2::Tier> zip_upper_halves(avx2::Tier, Int32s<avx2::Tier> even,
                                                Int32s<avx2::Tier> odd) {
  return _mm256_blend_epi16(_mm256_srli_epi32(even, 16), odd.data, 0xaa);
}

QNPU_INLINE Int16s<avx2::Tier> pack_upper_halves(avx2::Tier tag, Int32s<avx2::Tier> first,
                                                 Int32s<avx2::Tier> second) {
  return zip_upper_halves(tag, first, second);
}
QNPU_INLINE Bytes<avx2::Tier> order_upper_halves(avx2::Tier tag, Bytes<avx2::Tier> bytes) {
  constexpr long long even = 0x0e0c0a0806040200;
  constexpr long long odd = even + 0x0101010101010101;
  return _mm256_shuffle_epi8(order_packed(tag, bytes), _mm256_setr_epi64x(even, odd, even, odd));
}

QNPU_INLINE Floats<avx2::Tier> without_nan(avx2::Tier, Floats<avx2::Tier> values) {
  __m256 is_number;
  __asm__("vcmpordps {%1, %1, %0|%0, %1, %1}" : "=x"(is_number) : "x"(values.data));
  return _mm256_and_ps(values, is_number);
}

QNPU_INLINE bool any_lower_half_below(avx2::Tier, const Int32s<avx2::Tier> (&batches)[4],
                                      Int32s<avx2::Tier> limit) {
  const __m256i least = _mm256_min_epu16(_mm256_min_epu16(batches[0], batches[1]),
                                         _mm256_min_epu16(batches[2], batches[3]));
  const __m256i shortfall = _mm256_subs_epu16(limit, least);
  return _mm256_testz_si256(shortfall, shortfall) == 0;
}

/// A shuffle reads 16 entries, and gives 0 for a negative index. So each quarter of the table is
/// its first row, XORed with the change to each later row that the index reaches.
template <int Quarters>
struct ByteTable<avx2::Tier, Quarters> {
  static constexpr LookupCost cost = LookupCost::per_quarter;

  QNPU_INLINE explicit ByteTable(const std::uint8_t* table) {
    __m256i previous = _mm256_setzero_si256();
#pragma GCC unroll 16
    for (std::ptrdiff_t i = 0; i < rows; ++i) {
      const __m256i row = _mm256_broadcastsi128_si256(avx2::load_half(table + 16 * i));
      changes_[i] = i % 4 == 0 ? row : row ^ previous;
      previous = row;
    }
  }

  QNPU_INLINE Bytes<avx2::Tier> operator()(Bytes<avx2::Tier> indices) const {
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

#else

QNPU_INLINE Int16s<avx512::Tier> zip_upper_halves(avx512::Tier, Int32s<avx512::Tier> even,
                                                  Int32s<avx512::Tier> odd) {
  const __m512i upper = _mm512_set4_epi32(0x0f0e, 0x0b0a, 0x0706, 0x0302);
  return _mm512_mask_shuffle_epi8(odd, 0x3333333333333333, even, upper);
}

QNPU_INLINE Int16s<avx512::Tier> pack_upper_halves(avx512::Tier tag, Int32s<avx512::Tier> first,
                                                   Int32s<avx512::Tier> second) {
  return zip_upper_halves(tag, first, second);
}
QNPU_INLINE Bytes<avx512::Tier> order_upper_halves(avx512::Tier, Bytes<avx512::Tier> bytes) {
  // Each 128 bits hold four codes of each batch: those of the first two in turn, then the others'.
  constexpr long long lower = 0x1614121006040200;
  constexpr long long upper = lower + 0x2020202020202020;
  constexpr long long one = 0x0101010101010101;
  const __m512i order = _mm512_set_epi64(upper + 9 * one, lower + 9 * one, upper + 8 * one,
                                         lower + 8 * one, upper + one, lower + one, upper, lower);
  return _mm512_permutexvar_epi8(order, bytes);
}

QNPU_INLINE bool any_lower_half_below(avx512::Tier, const Int32s<avx512::Tier> (&batches)[4],
                                      Int32s<avx512::Tier> limit) {
  const __m512i least = _mm512_min_epu16(_mm512_min_epu16(batches[0], batches[1]),
                                         _mm512_min_epu16(batches[2], batches[3]));
  return _mm512_cmplt_epu16_mask(least, limit.data) != 0;
}

template <>
struct ByteTable<avx512::Tier> {
  static constexpr LookupCost cost = LookupCost::flat;

  QNPU_INLINE explicit ByteTable(const std::uint8_t* table)
      : quarters_{_mm512_loadu_si512(table), _mm512_loadu_si512(table + 64),
                  _mm512_loadu_si512(table + 128), _mm512_loadu_si512(table + 192)} {}

  QNPU_INLINE Bytes<avx512::Tier> operator()(Bytes<avx512::Tier> indices) const {
    const __m512i index = indices;
    const __m512i lower = _mm512_permutex2var_epi8(quarters_[0], index, quarters_[1]);
    const __m512i upper = _mm512_permutex2var_epi8(quarters_[2], index, quarters_[3]);
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(index), lower, upper);
  }

 private:
  __m512i quarters_[4];
};

#endif

}  // namespace qnpu::simd
#undef QNPU_X86
#endif
