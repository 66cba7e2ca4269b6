// What VBMI adds to AVX-512: permutations of bytes across a whole register.
#pragma once

#include "qnpu/simd/isa/avx512_vnni.hpp"

namespace qnpu::simd {

template <class Tier>
QNPU_INLINE Floats<Tier> look_up_lanes(On<tier::Avx512, Tier>, Floats<Tier> table,
                                       Int32s<Tier> indices) {
  return _mm512_permutexvar_ps(indices, table);
}

template <class Tier>
QNPU_INLINE Int8s<Tier> upper_bytes(On<tier::Avx512, Tier>, Int16s<Tier> first,
                                    Int16s<Tier> second) {
  // Each 16 bytes of a pack hold four lanes of its first operand, then four of its second.
  const auto order = batch_from<std::uint8_t, Tier>(
      [](std::size_t i) { return i / 32 * 64 + i / 16 % 2 * 8 + i / 4 % 4 * 16 + i % 4 * 2 + 1; });
  return _mm512_permutex2var_epi8(first, order, second);
}

template <class Tier, int Quarters>
struct Avx512ByteTable {
  static constexpr LookupCost cost = LookupCost::flat;

  QNPU_INLINE explicit Avx512ByteTable(const std::uint8_t* table) {
    QNPU_UNROLL
    for (std::ptrdiff_t i = 0; i < 4; ++i) {
      quarters_[i] = _mm512_loadu_si512(table + 64 * (i % Quarters));
    }
  }

  QNPU_INLINE Bytes<Tier> operator()(Bytes<Tier> indices) const {
    const __m512i index = indices;
    const __m512i lower = _mm512_permutex2var_epi8(quarters_[0], index, quarters_[1]);
    const __m512i upper = _mm512_permutex2var_epi8(quarters_[2], index, quarters_[3]);
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(index), lower, upper);
  }

 private:
  __m512i quarters_[4];
};

/// A register of one lane.
template <class Tier>
struct Avx512WholeShuffle : Avx512Register<Tier> {
  using Avx512Register<Tier>::bytes;
  using Avx512Register<Tier>::load;
  using Vector = __m512i;
  using Mask = __mmask64;

  static constexpr int lane_bytes = 64;
  static constexpr bool permutes = true;

  template <class Address>
  static QNPU_INLINE Vector load_lanes(Address address) {
    return load(address(0));
  }
  template <int Count>
  static QNPU_INLINE void sort_lanes(Vector* /*vectors*/) {}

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

template <class Tier>
struct Traits<Tier, tier::Avx512> : Traits<Tier, tier::Avx512Vnni> {
  template <int Quarters>
  using ByteTable = Avx512ByteTable<Tier, Quarters>;
  using ChannelShuffle = Avx512WholeShuffle<Tier>;
};

}  // namespace qnpu::simd
