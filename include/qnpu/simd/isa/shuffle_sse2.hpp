// The layout primitives on SSE2, which cannot permute bytes.
#pragma once

#include "qnpu/simd/isa/shuffle_generic.hpp"

#ifdef QNPU_NATIVE_SSE2
namespace qnpu::simd {

struct Sse2Shuffle : GenericShuffle<tier::Sse2> {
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
      low = high_words(_mm_slli_epi32(first, 16), _mm_slli_epi32(second, 16));
      high = high_words(first, second);
    } else {
      GenericShuffle::unzip<Size>(low, high);
    }
  }

 private:
  static QNPU_INLINE Vector high_words(__m128i first, __m128i second) {
    return reinterpret_cast<Vector>(
        _mm_packs_epi32(_mm_srai_epi32(first, 16), _mm_srai_epi32(second, 16)));
  }
};

template <>
struct ShufflesOf<tier::Sse2> {
  using Tiles = Sse2Shuffle;
  using SmallTiles = Tiles;
  using Narrow = Tiles;
  using Channels = Tiles;
};

}  // namespace qnpu::simd
#endif
