// Interleaving in registers: `Count` vectors of `Size`-byte elements, one a channel, to the same
// elements pixel by pixel, and back. Each lane works alone. With as many channels as a lane has
// elements, that is the transpose of a square.
#pragma once

#include <cstdint>

#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

/// With an odd count, the interleaved vectors hold a different channel each at any one position.
/// So a permutation of each channel puts its elements at their final positions, and it remains to
/// rotate each position through the vectors by its own distance, one bit of that at a time.
template <class Shuffle, int Size, int Count>
class OddChannels {
  using Vector = typename Shuffle::Vector;
  static constexpr int lane = Shuffle::lane_bytes;
  static constexpr int positions = lane / Size;
  static constexpr int levels = positions == 2 ? 1 : Count == 3 || positions == 4 ? 2 : 3;

  struct Patterns {
    std::uint8_t spread[Count][lane] = {};
    std::uint8_t collect[Count][lane] = {};
    std::uint8_t rotates[levels][lane] = {};

    constexpr Patterns() {
      for (int byte = 0; byte < Count * lane; ++byte) {
        const int element = byte / Size;
        const int in_channel = element / Count * Size + byte % Size;
        spread[element % Count][byte % lane] = static_cast<std::uint8_t>(in_channel);
        collect[element % Count][in_channel] = static_cast<std::uint8_t>(byte % lane);
      }
      for (int byte = 0; byte < levels * lane; ++byte) {
        const int distance = byte % lane / Size % Count;
        rotates[byte / lane][byte % lane] = (distance >> (byte / lane) & 1) != 0 ? 255 : 0;
      }
    }
  };
  static constexpr Patterns patterns{};

  template <bool Forward>
  static QNPU_INLINE void rotate(Vector* vectors) {
    QNPU_UNROLL
    for (int level = 0; level < levels; ++level) {
      const auto mask = Shuffle::load_mask(patterns.rotates[level]);
      const int distance = Forward ? 1 << level : Count - (1 << level);
      Vector before[Count];
      QNPU_UNROLL
      for (int i = 0; i < Count; ++i) {
        before[i] = vectors[i];
      }
      QNPU_UNROLL
      for (int i = 0; i < Count; ++i) {
        vectors[i] = Shuffle::select(mask, before[(i + distance) % Count], before[i]);
      }
    }
  }

 public:
  static QNPU_INLINE void interleave(Vector* vectors) {
    Vector spread[Count];
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      spread[i] = Shuffle::permute(vectors[i], Shuffle::load_pattern(patterns.spread[i]));
    }
    rotate<true>(spread);
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      vectors[i] = spread[i * positions % Count];
    }
  }

  static QNPU_INLINE void deinterleave(Vector* vectors) {
    Vector spread[Count];
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      spread[i * positions % Count] = vectors[i];
    }
    rotate<false>(spread);
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      vectors[i] = Shuffle::permute(spread[i], Shuffle::load_pattern(patterns.collect[i]));
    }
  }
};

/// A perfect shuffle of all the elements of an even number of vectors, or its inverse. Over
/// 2^n pixels, n of them turn pixel order into channel order whatever the channel count.
template <class Shuffle, int Size, int Count, bool Inverse>
QNPU_INLINE void riffle(typename Shuffle::Vector* vectors) {
  typename Shuffle::Vector before[Count];
  QNPU_UNROLL
  for (int i = 0; i < Count; ++i) {
    before[i] = vectors[i];
  }
  QNPU_UNROLL
  for (int i = 0; i < Count / 2; ++i) {
    if constexpr (Inverse) {
      Shuffle::template unzip<Size>(before[2 * i], before[2 * i + 1]);
      vectors[i] = before[2 * i];
      vectors[Count / 2 + i] = before[2 * i + 1];
    } else {
      Shuffle::template zip<Size>(before[i], before[Count / 2 + i]);
      vectors[2 * i] = before[i];
      vectors[2 * i + 1] = before[Count / 2 + i];
    }
  }
}

/// Whether a channel count has an odd factor that the tier cannot permute, and goes by riffles.
template <class Shuffle, int Count>
inline constexpr bool needs_riffles = !Shuffle::permutes && (Count & (Count - 1)) != 0;

/// How many consecutive vectors of each channel are interleaved at once.
template <class Shuffle, int Count>
inline constexpr int vectors_per_channel = needs_riffles<Shuffle, Count>&& Count % 2 != 0 ? 2 : 1;

template <class Shuffle, int Size, int Count, bool Inverse>
QNPU_INLINE void riffle_channels(typename Shuffle::Vector* vectors) {
  constexpr int each = vectors_per_channel<Shuffle, Count>;
  constexpr int rounds = detail::trailing_zeros(each * Shuffle::lane_bytes / Size);
  QNPU_UNROLL
  for (int round = 0; round < rounds; ++round) {
    riffle<Shuffle, Size, each * Count, Inverse>(vectors);
  }
}

template <class Shuffle, int Size, int Count>
QNPU_INLINE void interleave(typename Shuffle::Vector* vectors) {
  if constexpr (Count == 1 || Size == Shuffle::lane_bytes) {
    return;
  } else if constexpr (needs_riffles<Shuffle, Count>) {
    riffle_channels<Shuffle, Size, Count, true>(vectors);
  } else if constexpr (Count % 2 != 0) {
    OddChannels<Shuffle, Size, Count>::interleave(vectors);
  } else {
    // Zipped in pairs, they are half as many channels of elements twice the size.
    typename Shuffle::Vector halves[Count];
    QNPU_UNROLL
    for (int i = 0; i < Count / 2; ++i) {
      halves[i] = vectors[2 * i];
      halves[Count / 2 + i] = vectors[2 * i + 1];
      Shuffle::template zip<Size>(halves[i], halves[Count / 2 + i]);
    }
    interleave<Shuffle, 2 * Size, Count / 2>(halves);
    interleave<Shuffle, 2 * Size, Count / 2>(halves + Count / 2);
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      vectors[i] = halves[i];
    }
  }
}

template <class Shuffle, int Size, int Count>
QNPU_INLINE void deinterleave(typename Shuffle::Vector* vectors) {
  if constexpr (Count == 1 || Size == Shuffle::lane_bytes) {
    return;
  } else if constexpr (needs_riffles<Shuffle, Count>) {
    riffle_channels<Shuffle, Size, Count, false>(vectors);
  } else if constexpr (Count % 2 != 0) {
    OddChannels<Shuffle, Size, Count>::deinterleave(vectors);
  } else {
    typename Shuffle::Vector halves[Count];
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      halves[i] = vectors[i];
    }
    deinterleave<Shuffle, 2 * Size, Count / 2>(halves);
    deinterleave<Shuffle, 2 * Size, Count / 2>(halves + Count / 2);
    QNPU_UNROLL
    for (int i = 0; i < Count / 2; ++i) {
      vectors[2 * i] = halves[i];
      vectors[2 * i + 1] = halves[Count / 2 + i];
      Shuffle::template unzip<Size>(vectors[2 * i], vectors[2 * i + 1]);
    }
  }
}

}  // namespace qnpu::simd
