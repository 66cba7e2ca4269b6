// The layout primitives on AArch64. The generic zips compile to single instructions here.
#pragma once

#include "qnpu/simd/isa/shuffle_generic.hpp"

#if defined(QNPU_NATIVE_NEON) || defined(QNPU_NATIVE_NEON_DOT)
namespace qnpu::simd {

template <class Tier>
struct NeonShuffle : GenericShuffle<Tier> {
  using Vector = typename GenericShuffle<Tier>::Vector;
  using Mask = uint8x16_t;

  static constexpr bool permutes = true;

  static QNPU_INLINE Vector load_pattern(const std::uint8_t* lane) {
    return reinterpret_cast<Vector>(vld1q_u8(lane));
  }
  static QNPU_INLINE Mask load_mask(const std::uint8_t* lane) { return vld1q_u8(lane); }

  static QNPU_INLINE Vector permute(Vector vector, Vector indices) {
    return reinterpret_cast<Vector>(vqtbl1q_u8(native(vector), native(indices)));
  }
  static QNPU_INLINE Vector select(Mask mask, Vector where_set, Vector elsewhere) {
    return reinterpret_cast<Vector>(vbslq_u8(mask, native(where_set), native(elsewhere)));
  }

 private:
  static QNPU_INLINE uint8x16_t native(Vector vector) {
    return reinterpret_cast<uint8x16_t>(vector);
  }
};

template <>
struct ShufflesOf<tier::Native> {
  using Tiles = NeonShuffle<tier::Native>;
  using SmallTiles = Tiles;
  using Narrow = Tiles;
  using Channels = Tiles;
};

}  // namespace qnpu::simd
#endif
