// The layout primitives on 512-bit registers: as four lanes, and with VBMI as one.
#pragma once

#include "qnpu/simd/isa/shuffle_avx2.hpp"

#ifdef QNPU_NATIVE_AVX512
namespace qnpu::simd {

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

struct Avx512LaneShuffle : Avx512Register {
  static constexpr int lane_bytes = 16;
  static constexpr bool permutes = false;

  /// A masked broadcast from memory is a load and a blend, and leaves the shuffle port free.
  template <class Address>
  static QNPU_INLINE Vector load_lanes(Address address) {
    using Half = Avx2Shuffle<tier::Avx512>;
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
  static QNPU_INLINE void group_lanes(Vector* vectors) {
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

struct Avx512WholeShuffle : Avx512Register {
  using Mask = __mmask64;

  static constexpr int lane_bytes = 64;
  static constexpr bool permutes = true;

  template <class Address>
  static QNPU_INLINE Vector load_lanes(Address address) {
    return load(address(0));
  }
  template <int Count>
  static QNPU_INLINE void group_lanes(Vector* /*vectors*/) {}

  template <int Size>
  static QNPU_INLINE void zip(Vector& low, Vector& high) {
    shuffle_pair<Size, true>(low, high);
  }
  template <int Size>
  static QNPU_INLINE void unzip(Vector& low, Vector& high) {
    shuffle_pair<Size, false>(low, high);
  }

  static QNPU_INLINE Vector load_pattern(const std::uint8_t* lane) { return load(lane); }
  static QNPU_INLINE Mask load_mask(const std::uint8_t* lane) {
    return _mm512_movepi8_mask(load(lane));
  }
  static QNPU_INLINE Vector permute(Vector vector, Vector indices) {
    return _mm512_permutexvar_epi8(indices, vector);
  }
  static QNPU_INLINE Vector select(Mask mask, Vector where_set, Vector elsewhere) {
    return _mm512_mask_blend_epi8(mask, elsewhere, where_set);
  }

 private:
  /// For both results, where each dword comes from, or each byte for smaller elements.
  template <int Size, bool Zip>
  struct PairIndices {
    using Index = UnsignedOfSize<(Size < 4 ? 1 : 4)>;
    static constexpr int count = 2 * bytes / int{sizeof(Index)};
    Index at[count] = {};

    constexpr PairIndices() {
      constexpr int parts = Size / int{sizeof(Index)};
      constexpr int half = bytes / Size;
      for (int i = 0; i < count; ++i) {
        const int element = i / parts;
        const int source =
            Zip ? element / 2 + element % 2 * half : element % half * 2 + element / half;
        at[i] = static_cast<Index>(source * parts + i % parts);
      }
    }
  };

  template <int Size, bool Zip>
  static QNPU_INLINE void shuffle_pair(Vector& low, Vector& high) {
    static constexpr PairIndices<Size, Zip> indices;
    const Vector for_low = load(indices.at);
    const Vector for_high = load(indices.at + indices.count / 2);
    const Vector first = low;
    if constexpr (Size < 4) {
      low = _mm512_permutex2var_epi8(first, for_low, high);
      high = _mm512_permutex2var_epi8(first, for_high, high);
    } else {
      low = _mm512_permutex2var_epi32(first, for_low, high);
      high = _mm512_permutex2var_epi32(first, for_high, high);
    }
  }
};

template <>
struct ShufflesOf<tier::Avx512> {
  using Tiles = Avx512LaneShuffle;
  using SmallTiles = Avx2Shuffle<tier::Avx512>;
  using Narrow = GenericShuffle<tier::Avx512>;
  using Channels = Avx512WholeShuffle;
};

}  // namespace qnpu::simd
#endif
