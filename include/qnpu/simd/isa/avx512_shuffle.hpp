// What the layout kernels ask of a register, in AVX-512.
#pragma once

#include "qnpu/simd/isa/avx2_shuffle.hpp"

namespace qnpu::simd {

template <class Tier>
struct Avx512Register {
  using Vector = __m512i;

  static constexpr int bytes = 64;
  static constexpr bool streams = true;

  static QNPU_INLINE Vector load(const void* source) { return _mm512_loadu_si512(source); }
  static QNPU_INLINE void store(std::byte* target, Vector vector) {
    _mm512_storeu_si512(target, vector);
  }
  static QNPU_INLINE void stream(std::byte* target, Vector vector) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(target), vector);
  }
  static QNPU_INLINE void finish_streams() { _mm_sfence(); }
};

/// A register of four lanes.
template <class Tier>
struct Avx512LaneShuffle : Avx512Register<Tier> {
  using Vector = __m512i;
  static constexpr int lane_bytes = 16;
  static constexpr bool permutes = false;

  /// A masked broadcast from memory is a load and a blend, and leaves the shuffle port free.
  template <class Address>
  static QNPU_INLINE Vector load_lanes(Address address) {
    using Half = Avx2Shuffle<Tier>;
    Vector vector = _mm512_broadcast_i32x4(Half::load_lane(address(0)));
    vector = _mm512_mask_broadcast_i32x4(vector, 0x00f0, Half::load_lane(address(1)));
    vector = _mm512_mask_broadcast_i32x4(vector, 0x0f00, Half::load_lane(address(2)));
    return _mm512_mask_broadcast_i32x4(vector, 0xf000, Half::load_lane(address(3)));
  }

  static QNPU_INLINE void store_lane(std::byte* target, Vector vector, int lane) {
    const __m128i chosen = lane == 0   ? _mm512_extracti32x4_epi32(vector, 0)
                           : lane == 1 ? _mm512_extracti32x4_epi32(vector, 1)
                           : lane == 2 ? _mm512_extracti32x4_epi32(vector, 2)
                                       : _mm512_extracti32x4_epi32(vector, 3);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(target), chosen);
  }

  /// For a multiple of four vectors.
  template <int Count>
  static QNPU_INLINE void sort_lanes(Vector* vectors) {
    QNPU_UNROLL
    for (int round = 0; round < 2; ++round) {
      Vector before[Count];
      QNPU_UNROLL
      for (int i = 0; i < Count; ++i) {
        before[i] = vectors[i];
      }
      QNPU_UNROLL
      for (int i = 0; i < Count / 2; ++i) {
        const Vector first = before[2 * i];
        const Vector second = before[2 * i + 1];
        vectors[i] = _mm512_shuffle_i32x4(first, second, _MM_SHUFFLE(2, 0, 2, 0));
        vectors[Count / 2 + i] = _mm512_shuffle_i32x4(first, second, _MM_SHUFFLE(3, 1, 3, 1));
      }
    }
  }

  template <int Size>
  static QNPU_INLINE void zip(Vector& low, Vector& high) {
    const Vector first = low;
    if constexpr (Size == 1) {
      low = _mm512_unpacklo_epi8(first, high);
      high = _mm512_unpackhi_epi8(first, high);
    } else if constexpr (Size == 2) {
      low = _mm512_unpacklo_epi16(first, high);
      high = _mm512_unpackhi_epi16(first, high);
    } else if constexpr (Size == 4) {
      low = _mm512_unpacklo_epi32(first, high);
      high = _mm512_unpackhi_epi32(first, high);
    } else {
      low = _mm512_unpacklo_epi64(first, high);
      high = _mm512_unpackhi_epi64(first, high);
    }
  }
};

}  // namespace qnpu::simd
