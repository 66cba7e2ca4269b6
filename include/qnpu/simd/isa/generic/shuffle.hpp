// What the layout kernels ask of a register, in a form that runs on every target. Each
// instruction set offers the same members on wider registers, or with better instructions.
//
// A register is one or more lanes, and no shuffle crosses a lane. xsimd's own zips cannot serve:
// whether they cross depends on its version.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "qnpu/core/integer.hpp"
#include "qnpu/simd/isa/generic/types.hpp"

namespace qnpu::simd {

using detail::UnsignedOfSize;

template <class Tier>
struct GenericShuffle {
  using Vector QNPU_VECTOR(16) = std::uint8_t;

  static constexpr int bytes = 16;
  static constexpr int lane_bytes = 16;
  /// Whether there are `load_pattern`, `load_mask`, `permute` and `select`.
  static constexpr bool permutes = false;
  /// Whether `stream` bypasses the cache.
  static constexpr bool streams = false;

  static QNPU_INLINE Vector load(const std::byte* source) {
    Vector vector;
    std::memcpy(&vector, source, bytes);
    return vector;
  }
  static QNPU_INLINE void store(std::byte* target, Vector vector) {
    std::memcpy(target, &vector, bytes);
  }

  /// Stores to an aligned address. `finish_streams` must follow before another thread reads it.
  static QNPU_INLINE void stream(std::byte* target, Vector vector) { store(target, vector); }
  static QNPU_INLINE void finish_streams() {}

  /// Lane i comes from `address(i)`.
  template <class Address>
  static QNPU_INLINE Vector load_lanes(Address address) {
    return load(address(0));
  }
  static QNPU_INLINE void store_lane(std::byte* target, Vector vector, int /*lane*/) {
    store(target, vector);
  }

  /// Reorders whole lanes so that the first lanes of all the vectors come first, then the second.
  template <int Count>
  static QNPU_INLINE void sort_lanes(Vector* /*vectors*/) {}

  /// Alternates the `Size`-byte elements of two lanes: the first half to `low`, the rest to `high`.
  template <int Size>
  static QNPU_INLINE void zip(Vector& low, Vector& high) {
    shuffle_pair<Size, true>(low, high, std::make_index_sequence<bytes / Size>{});
  }

  /// The inverse: the even elements to `low`, the odd ones to `high`.
  template <int Size>
  static QNPU_INLINE void unzip(Vector& low, Vector& high) {
    shuffle_pair<Size, false>(low, high, std::make_index_sequence<bytes / Size>{});
  }

 private:
  template <class Element, std::size_t... Index>
  static QNPU_INLINE Vector pick(Vector low, Vector high) {
    using Elements = typename VectorOf<Element, bytes / sizeof(Element)>::Type;
    const auto first = reinterpret_cast<Elements>(low);
    const auto second = reinterpret_cast<Elements>(high);
    return reinterpret_cast<Vector>(QNPU_SHUFFLE(Elements, first, second, Index...));
  }

  template <int Size, bool Zip, std::size_t... Index>
  static QNPU_INLINE void shuffle_pair(Vector& low, Vector& high, std::index_sequence<Index...>) {
    using Element = UnsignedOfSize<Size>;
    constexpr std::size_t count = sizeof...(Index);
    const Vector first =
        pick<Element, (Zip ? Index / 2 + Index % 2 * count : 2 * Index)...>(low, high);
    high = pick<Element, (Zip ? (count + Index) / 2 + Index % 2 * count : 2 * Index + 1)...>(low,
                                                                                             high);
    low = first;
  }
};

/// A register of one lane as `Size`-byte integers.
template <int Size>
using LaneParts = typename VectorOf<UnsignedOfSize<Size>, 16 / Size>::Type;

template <int Size>
QNPU_INLINE UnsignedOfSize<Size> load_unsigned(const std::byte* source) {
  UnsignedOfSize<Size> value = 0;
  std::memcpy(&value, source, Size);
  return value;
}

/// Into the first `Size` bytes of a register of one lane.
template <class Shuffle, int Size>
QNPU_INLINE typename Shuffle::Vector load_part(const std::byte* source) {
  return reinterpret_cast<typename Shuffle::Vector>(
      LaneParts<detail::larger(Size, 4)>{load_unsigned<Size>(source)});
}

template <int Size, class Vector>
QNPU_INLINE void store_part(std::byte* target, Vector vector, int part) {
  const UnsignedOfSize<Size> value = reinterpret_cast<LaneParts<Size>>(vector)[part];
  std::memcpy(target, &value, Size);
}

}  // namespace qnpu::simd
