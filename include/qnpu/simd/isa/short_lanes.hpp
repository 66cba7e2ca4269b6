// The primitives of kernels that stay in 8-bit and 16-bit lanes: generic first, then by tier.
#pragma once

#include <cstdint>

#include "qnpu/simd/batch.hpp"
#include "qnpu/simd/isa/elementwise_neon.hpp"
#include "qnpu/simd/isa/elementwise_x86.hpp"

namespace qnpu::simd {

/// Both results of `zip_half`.
template <class Tier, class Vector>
QNPU_INLINE void zip(Tier tag, Vector& low, Vector& high) {
  const Vector first = low;
  low = zip_half<0>(tag, first, high);
  high = zip_half<1>(tag, first, high);
}

/// A load for several uses, which GCC would repeat as the memory operand of each.
template <class Tier>
QNPU_INLINE Bytes<Tier> load_once(Tier tag, const std::uint8_t* source) {
  Bytes<Tier> bytes = load(tag, source);
#ifdef __SSE2__
  __asm__("" : "+v"(bytes.data));
#endif
  return bytes;
}

/// `(value * factor + 2^14) >> 15`, for a factor above the lowest int16.
template <class Tier>
QNPU_INLINE Int16s<Tier> multiply_q15(Tier, Int16s<Tier> value, Int16s<Tier> factor) {
  const auto multiply = [](int lane, int by) { return (lane * by + (1 << 14)) >> 15; };
  return map_lanes<std::int16_t, Tier>(multiply, value, factor);
}

/// -1 where `left > right`, and otherwise 0.
template <class Tier, class Vector>
QNPU_INLINE Vector all_bits_where_greater(Tier, Vector left, Vector right) {
  using Lanes = typename VectorOf<typename Vector::value_type, Vector::size>::Type;
  return reinterpret_cast<typename Vector::register_type>(reinterpret_cast<Lanes>(left.data) >
                                                          reinterpret_cast<Lanes>(right.data));
}

// As those of generic.hpp, in narrower lanes.

template <class Tier>
QNPU_INLINE Int16s<Tier> with_sign_of(Tier, Int16s<Tier> value, Int16s<Tier> test) {
  const Int16s<Tier> sign = test >> 15;
  return (value ^ sign) - sign;
}
template <class Tier>
QNPU_INLINE Int8s<Tier> select_by_sign(Tier tag, Int8s<Tier> test, Int8s<Tier> negative,
                                       Int8s<Tier> otherwise) {
  return select_bytes(tag, test < Int8s<Tier>(0), negative, otherwise);
}

/// `(left * right) >> 16`.
template <class Tier, class Words>
QNPU_INLINE Words multiply_high_uint16(Tier, Words left, Words right) {
  const auto high = [](std::uint32_t one, std::uint32_t other) { return (one * other) >> 16; };
  return map_lanes<std::uint16_t, Tier>(high, left, right);
}

#if defined(QNPU_NATIVE_AVX512)

QNPU_INLINE Int16s<tier::Avx512> with_sign_of(tier::Avx512, Int16s<tier::Avx512> value,
                                              Int16s<tier::Avx512> test) {
  return _mm512_mask_sub_epi16(value, _mm512_movepi16_mask(test), _mm512_setzero_si512(), value);
}
QNPU_INLINE Int16s<tier::Avx512> multiply_q15(tier::Avx512, Int16s<tier::Avx512> value,
                                              Int16s<tier::Avx512> factor) {
  return _mm512_mulhrs_epi16(value, factor);
}
template <class Words>
QNPU_INLINE Words multiply_high_uint16(tier::Avx512, Words left, Words right) {
  return _mm512_mulhi_epu16(left, right);
}

// On Intel's cores a count for each lane costs half as much as one for all.
QNPU_INLINE Int16s<tier::Avx512> shift_right_all(tier::Avx512, Int16s<tier::Avx512> value,
                                                 std::int32_t count) {
  return _mm512_srav_epi16(value, _mm512_set1_epi16(static_cast<short>(count)));
}
QNPU_INLINE Batch<std::uint16_t, tier::Avx512> shift_right_all(
    tier::Avx512, Batch<std::uint16_t, tier::Avx512> value, std::int32_t count) {
  return _mm512_srlv_epi16(value, _mm512_set1_epi16(static_cast<short>(count)));
}

#elif defined(QNPU_NATIVE_AVX2)

QNPU_INLINE Int16s<tier::Avx2> with_sign_of(tier::Avx2, Int16s<tier::Avx2> value,
                                            Int16s<tier::Avx2> test) {
  return _mm256_sign_epi16(value, test);
}
QNPU_INLINE Int8s<tier::Avx2> select_by_sign(tier::Avx2, Int8s<tier::Avx2> test,
                                             Int8s<tier::Avx2> negative,
                                             Int8s<tier::Avx2> otherwise) {
  return _mm256_blendv_epi8(otherwise.data, negative.data, test.data);
}
QNPU_INLINE Int16s<tier::Avx2> multiply_q15(tier::Avx2, Int16s<tier::Avx2> value,
                                            Int16s<tier::Avx2> factor) {
  return _mm256_mulhrs_epi16(value, factor);
}
template <class Words>
QNPU_INLINE Words multiply_high_uint16(tier::Avx2, Words left, Words right) {
  return _mm256_mulhi_epu16(left, right);
}

#elif defined(QNPU_NATIVE_SSE2)

/// The high word holds all but the result's last bit, which the low word's top two bits round to.
QNPU_INLINE Int16s<tier::Sse2> multiply_q15(tier::Sse2, Int16s<tier::Sse2> value,
                                            Int16s<tier::Sse2> factor) {
  const __m128i high = _mm_mulhi_epi16(value, factor);
  const __m128i quarters = _mm_srli_epi16(_mm_mullo_epi16(value, factor), 14);
  return _mm_add_epi16(_mm_add_epi16(high, high), _mm_avg_epu16(quarters, _mm_setzero_si128()));
}
template <class Words>
QNPU_INLINE Words multiply_high_uint16(tier::Sse2, Words left, Words right) {
  return _mm_mulhi_epu16(left, right);
}

#elif defined(QNPU_NATIVE_NEON) || defined(QNPU_NATIVE_NEON_DOT)

QNPU_INLINE Int16s<neon::Tier> multiply_q15(neon::Tier, Int16s<neon::Tier> value,
                                            Int16s<neon::Tier> factor) {
  return vqrdmulhq_s16(value, factor);
}
template <class Words>
QNPU_INLINE Words multiply_high_uint16(neon::Tier, Words left, Words right) {
  return vuzp2q_u16(vreinterpretq_u16_u32(vmull_u16(vget_low_u16(left), vget_low_u16(right))),
                    vreinterpretq_u16_u32(vmull_high_u16(left, right)));
}

#endif

}  // namespace qnpu::simd
