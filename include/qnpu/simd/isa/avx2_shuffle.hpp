// What the layout kernels ask of a register, in AVX2.
#pragma once

#include "qnpu/simd/isa/generic.hpp"

namespace qnpu::simd {

/// A register of two lanes.
template <class Tier>
struct Avx2Shuffle {
  using Vector = __m256i;
  using Mask = __m256i;

  static constexpr int bytes = 32;
  static constexpr int lane_bytes = 16;
  static constexpr bool permutes = true;
  static constexpr bool streams = true;

  static QNPU_INLINE Vector load(const std::byte* source) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(source));
  }
  static QNPU_INLINE void store(std::byte* target, Vector vector) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(target), vector);
  }
  static QNPU_INLINE void stream(std::byte* target, Vector vector) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(target), vector);
  }
  static QNPU_INLINE void finish_streams() { _mm_sfence(); }

  template <class Address>
  static QNPU_INLINE Vector load_lanes(Address address) {
    return _mm256_inserti128_si256(_mm256_castsi128_si256(load_lane(address(0))),
                                   load_lane(address(1)), 1);
  }
  static QNPU_INLINE void store_lane(std::byte* target, Vector vector, int lane) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(target), lane == 0
                                                             ? _mm256_castsi256_si128(vector)
                                                             : _mm256_extracti128_si256(vector, 1));
  }

  template <int Count>
  static QNPU_INLINE void sort_lanes(Vector* vectors) {
    Vector sorted[Count];
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      const Vector first = vectors[2 * i % Count];
      const Vector second = vectors[(2 * i + 1) % Count];
      if (2 * i + 1 < Count) {
        sorted[i] = _mm256_inserti128_si256(first, _mm256_castsi256_si128(second), 1);
      } else if (2 * i < Count) {
        sorted[i] = _mm256_blend_epi32(first, second, 0xf0);
      } else {
        sorted[i] = _mm256_permute2x128_si256(first, second, 0x31);
      }
    }
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      vectors[i] = sorted[i];
    }
  }

  template <int Size>
  static QNPU_INLINE void zip(Vector& low, Vector& high) {
    const Vector first = low;
    if constexpr (Size == 1) {
      low = _mm256_unpacklo_epi8(first, high);
      high = _mm256_unpackhi_epi8(first, high);
    } else if constexpr (Size == 2) {
      low = _mm256_unpacklo_epi16(first, high);
      high = _mm256_unpackhi_epi16(first, high);
    } else if constexpr (Size == 4) {
      low = _mm256_unpacklo_epi32(first, high);
      high = _mm256_unpackhi_epi32(first, high);
    } else {
      low = _mm256_unpacklo_epi64(first, high);
      high = _mm256_unpackhi_epi64(first, high);
    }
  }

  template <int Size>
  static QNPU_INLINE void unzip(Vector& low, Vector& high) {
    if constexpr (Size == 4) {
      const __m256 first = _mm256_castsi256_ps(low);
      const __m256 second = _mm256_castsi256_ps(high);
      low = _mm256_castps_si256(_mm256_shuffle_ps(first, second, _MM_SHUFFLE(2, 0, 2, 0)));
      high = _mm256_castps_si256(_mm256_shuffle_ps(first, second, _MM_SHUFFLE(3, 1, 3, 1)));
    } else {
      if constexpr (Size < 4) {
        constexpr std::uint8_t bytes_apart[] = {0, 2, 4, 6, 8, 10, 12, 14,
                                                1, 3, 5, 7, 9, 11, 13, 15};
        constexpr std::uint8_t int16s_apart[] = {0, 1, 4, 5, 8,  9,  12, 13,
                                                 2, 3, 6, 7, 10, 11, 14, 15};
        const Vector evens_first = load_pattern(Size == 1 ? bytes_apart : int16s_apart);
        low = permute(low, evens_first);
        high = permute(high, evens_first);
      }
      zip<8>(low, high);
    }
  }

  /// The same bytes in every lane.
  static QNPU_INLINE Vector load_pattern(const std::uint8_t* lane) {
    return _mm256_broadcastsi128_si256(load_lane(lane));
  }
  /// From a lane's worth of bytes that are 0 or 255.
  static QNPU_INLINE Mask load_mask(const std::uint8_t* lane) { return load_pattern(lane); }

  /// Byte i of each lane becomes that lane's byte `indices[i]`, or 0 for the index 128.
  static QNPU_INLINE Vector permute(Vector vector, Vector indices) {
    return _mm256_shuffle_epi8(vector, indices);
  }
  static QNPU_INLINE Vector select(Mask mask, Vector where_set, Vector elsewhere) {
    return _mm256_blendv_epi8(elsewhere, where_set, mask);
  }

  static QNPU_INLINE __m128i load_lane(const void* source) {
    return _mm_loadu_si128(static_cast<const __m128i*>(source));
  }
};

}  // namespace qnpu::simd
