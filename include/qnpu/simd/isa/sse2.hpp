// The primitives in SSE2.
#pragma once

#include "qnpu/simd/isa/generic.hpp"

namespace qnpu::simd {

namespace sse2 {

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

template <class Tier>
QNPU_INLINE Int16s<Tier> load_as_int16(On<tier::Sse2, Tier>, const std::uint8_t* codes) {
  return _mm_unpacklo_epi8(sse2::load_eight_bytes(codes), _mm_setzero_si128());
}

template <class Tier>
QNPU_INLINE Int16s<Tier> load_as_int16(On<tier::Sse2, Tier>, const std::int8_t* codes) {
  const __m128i bytes = sse2::load_eight_bytes(codes);
  return _mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Sse2, Tier>, const std::uint8_t* codes) {
  const __m128i zero = _mm_setzero_si128();
  return _mm_unpacklo_epi16(_mm_unpacklo_epi8(sse2::load_four_bytes(codes), zero), zero);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Sse2, Tier>, const std::int8_t* codes) {
  const __m128i bytes = sse2::load_four_bytes(codes);
  const __m128i pairs = _mm_unpacklo_epi8(bytes, bytes);
  return _mm_srai_epi32(_mm_unpacklo_epi16(pairs, pairs), 24);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Sse2, Tier>, const std::int16_t* codes) {
  const __m128i halves = sse2::load_eight_bytes(codes);
  return _mm_srai_epi32(_mm_unpacklo_epi16(halves, halves), 16);
}

template <class Tier>
QNPU_INLINE Int16s<Tier> pack_int16(On<tier::Sse2, Tier>, Int32s<Tier> first, Int32s<Tier> second) {
  return _mm_packs_epi32(first, second);
}

template <class Tier>
QNPU_INLINE Int8s<Tier> pack_int8(On<tier::Sse2, Tier>, Int16s<Tier> first, Int16s<Tier> second) {
  return _mm_packs_epi16(first, second);
}

template <class Tier>
QNPU_INLINE Bytes<Tier> pack_uint8(On<tier::Sse2, Tier>, Int16s<Tier> first, Int16s<Tier> second) {
  return _mm_packus_epi16(first, second);
}

/// SSE2 shifts all lanes alike, so this shifts four times and keeps one lane of each.
template <class Tier>
QNPU_INLINE Int32s<Tier> shift_right_each(On<tier::Sse2, Tier>, Int32s<Tier> value,
                                          Int32s<Tier> counts) {
  const __m128i zero = _mm_setzero_si128();
  const __m128i first = _mm_sra_epi32(value, _mm_unpacklo_epi32(counts, zero));
  const __m128i second = _mm_sra_epi32(value, _mm_srli_epi64(counts, 32));
  const __m128i third = _mm_sra_epi32(value, _mm_unpackhi_epi32(counts, zero));
  const __m128i fourth = _mm_sra_epi32(value, _mm_srli_si128(counts, 12));
  return _mm_castps_si128(_mm_shuffle_ps(_mm_castsi128_ps(_mm_unpacklo_epi64(first, second)),
                                         _mm_castsi128_ps(_mm_unpackhi_epi64(third, fourth)),
                                         _MM_SHUFFLE(3, 0, 3, 0)));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> multiply_high_unsigned(On<tier::Sse2, Tier>, Int32s<Tier> value,
                                                Int32s<Tier> factor, WideLanes<Tier> bias) {
  const __m128i even = _mm_add_epi64(_mm_mul_epu32(value, factor), bias.even);
  const __m128i odd =
      _mm_add_epi64(_mm_mul_epu32(_mm_srli_epi64(value, 32), _mm_srli_epi64(factor, 32)), bias.odd);
  const __m128 high =
      _mm_shuffle_ps(_mm_castsi128_ps(even), _mm_castsi128_ps(odd), _MM_SHUFFLE(3, 1, 3, 1));
  return _mm_shuffle_epi32(_mm_castps_si128(high), _MM_SHUFFLE(3, 1, 2, 0));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> multiply_high(On<tier::Sse2, Tier>, Int32s<Tier> value,
                                       Int32s<Tier> factor, WideLanes<Tier> bias) {
  return multiply_high_unsigned(Tier{}, value, factor, bias) - ((value >> 31) & factor);
}

template <class Tier>
QNPU_INLINE Floats<Tier> divide(On<tier::Sse2, Tier>, Floats<Tier> dividend, Floats<Tier> divisor) {
  __asm__("divps {%1, %0|%0, %1}" : "+x"(dividend.data) : "x"(divisor.data));
  return dividend;
}

template <class Tier>
QNPU_INLINE Int32s<Tier> round_to_int(On<tier::Sse2, Tier>, Floats<Tier> value) {
  return _mm_cvtps_epi32(value);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> scale_in_double(On<tier::Sse2, Tier>, Int32s<Tier> value,
                                         Floats<Tier> factor, double addend) {
  const auto half = [addend](__m128i values, __m128 factors) QNPU_INLINE_LAMBDA {
    const __m128d product = sse2::opaque(_mm_cvtepi32_pd(values) * _mm_cvtps_pd(factors));
    return _mm_cvtpd_epi32(_mm_min_pd(product + _mm_set1_pd(addend), _mm_set1_pd(0x1p30)));
  };
  return _mm_unpacklo_epi64(half(value, factor),
                            half(_mm_srli_si128(value, 8), _mm_movehl_ps(factor, factor)));
}

template <int Half, class Tier, class Vector>
QNPU_INLINE Vector zip_half(On<tier::Sse2, Tier>, Vector first, Vector second) {
  if constexpr (sizeof(typename Vector::value_type) == 1) {
    return Half == 0 ? _mm_unpacklo_epi8(first, second) : _mm_unpackhi_epi8(first, second);
  } else {
    return Half == 0 ? _mm_unpacklo_epi16(first, second) : _mm_unpackhi_epi16(first, second);
  }
}

template <class Tier>
QNPU_INLINE Int32s<Tier> dot_int16_pairs(On<tier::Sse2, Tier>, Int16s<Tier> left,
                                         Int16s<Tier> right) {
  return _mm_madd_epi16(left, right);
}

template <class Tier>
QNPU_INLINE Int16s<Tier> multiply_high_int16(On<tier::Sse2, Tier>, Int16s<Tier> left,
                                             Int16s<Tier> right) {
  return _mm_mulhi_epi16(left, right);
}

template <class Tier>
QNPU_INLINE void stream(On<tier::Sse2, Tier>, void* target, Bytes<Tier> bytes) {
  _mm_stream_ps(static_cast<float*>(target), reinterpret<float>(bytes));
}

template <class Tier>
QNPU_INLINE void finish_streams(On<tier::Sse2, Tier>) {
  _mm_sfence();
}

template <class Tier>
QNPU_INLINE Floats<Tier> without_nan(On<tier::Sse2, Tier>, Floats<Tier> values) {
  __m128 is_number = values;
  __asm__("cmpordps %0, %0" : "+x"(is_number));
  return _mm_and_ps(values, is_number);
}

template <class Tier>
QNPU_INLINE bool any_lower_half_below(On<tier::Sse2, Tier>, const Int32s<Tier> (&batches)[4],
                                      Int32s<Tier> limit) {
  const __m128i shortfall = _mm_subs_epu16(limit, batches[0]) | _mm_subs_epu16(limit, batches[1]) |
                            _mm_subs_epu16(limit, batches[2]) | _mm_subs_epu16(limit, batches[3]);
  return _mm_movemask_epi8(_mm_cmpeq_epi8(shortfall, _mm_setzero_si128())) != 0xffff;
}

/// The upper half holds all but the result's last bit, which the lower one's top two bits round to.
template <class Tier>
QNPU_INLINE Int16s<Tier> multiply_q15(On<tier::Sse2, Tier>, Int16s<Tier> value,
                                      Int16s<Tier> factor) {
  const __m128i high = _mm_mulhi_epi16(value, factor);
  const __m128i quarters = _mm_srli_epi16(_mm_mullo_epi16(value, factor), 14);
  return _mm_add_epi16(_mm_add_epi16(high, high), _mm_avg_epu16(quarters, _mm_setzero_si128()));
}

template <class Tier>
QNPU_INLINE Uint16s<Tier> multiply_high_uint16(On<tier::Sse2, Tier>, Uint16s<Tier> left,
                                               Uint16s<Tier> right) {
  return _mm_mulhi_epu16(left, right);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> add_anywhere(On<tier::Sse2, Tier>, Int32s<Tier> sums, Bytes<Tier> codes) {
  return _mm_add_epi32(sums, _mm_sad_epu8(codes, _mm_setzero_si128()));
}

/// SSE2 cannot permute bytes.
template <class Tier>
struct Sse2Shuffle : GenericShuffle<Tier> {
  using Vector = typename GenericShuffle<Tier>::Vector;
  static constexpr bool streams = true;

  static QNPU_INLINE void stream(std::byte* target, Vector vector) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(target), reinterpret_cast<__m128i>(vector));
  }
  static QNPU_INLINE void finish_streams() { _mm_sfence(); }

  template <int Size>
  static QNPU_INLINE void unzip(Vector& low, Vector& high) {
    if constexpr (Size == 2) {
      const auto first = reinterpret_cast<__m128i>(low);
      const auto second = reinterpret_cast<__m128i>(high);
      low = upper_halves(_mm_slli_epi32(first, 16), _mm_slli_epi32(second, 16));
      high = upper_halves(first, second);
    } else {
      GenericShuffle<Tier>::template unzip<Size>(low, high);
    }
  }

 private:
  static QNPU_INLINE Vector upper_halves(__m128i first, __m128i second) {
    return reinterpret_cast<Vector>(
        _mm_packs_epi32(_mm_srai_epi32(first, 16), _mm_srai_epi32(second, 16)));
  }
};

template <class Tier>
struct Traits<Tier, tier::Sse2> : Traits<Tier, tier::Generic> {
  /// Every file that is built without flags for its processor compiles this tier. Estimates would
  /// add to the time that takes, and four lanes gain least from them.
  static constexpr bool estimates_quotients = false;
  using TileShuffle = Sse2Shuffle<Tier>;
  using SmallShuffle = Sse2Shuffle<Tier>;
  using NarrowShuffle = Sse2Shuffle<Tier>;
  using ChannelShuffle = Sse2Shuffle<Tier>;
};

}  // namespace qnpu::simd
