// The generic loads, stores, packs and zips.
#pragma once

#include <cstring>

#include "qnpu/core/copy_short.hpp"
#include "qnpu/core/integer.hpp"
#include "qnpu/simd/isa/generic/types.hpp"

namespace qnpu::simd {

/// A batch as an array.
template <class Vector>
struct Spilled {
  typename Vector::value_type lane[Vector::size];
  QNPU_INLINE explicit Spilled(Vector batch) { batch.store_unaligned(lane); }
};

/// The batch whose lane i is `lane_at(i)`.
template <class T, class Tier, class LaneAt>
QNPU_INLINE Batch<T, Tier> batch_from(LaneAt lane_at) {
  T lanes[Batch<T, Tier>::size];
  for (std::size_t i = 0; i < Batch<T, Tier>::size; ++i) {
    lanes[i] = static_cast<T>(lane_at(i));
  }
  return Batch<T, Tier>::load_unaligned(lanes);
}

/// The batch of `function` applied to the same lane of each argument.
template <class T, class Tier, class Function, class... Vectors>
QNPU_INLINE Batch<T, Tier> map_lanes(Function function, Vectors... batches) {
  const auto apply = [&](const Spilled<Vectors>&... spilled) {
    return batch_from<T, Tier>([&](std::size_t i) { return function(spilled.lane[i]...); });
  };
  return apply(Spilled<Vectors>(batches)...);
}

// Loads and stores.

/// The first `count` bytes, up to a whole batch, and zeros after them.
template <class Tier>
QNPU_INLINE Bytes<Tier> load_bytes(On<tier::Generic, Tier>, const void* source,
                                   std::int64_t count) {
  std::uint8_t bytes[Bytes<Tier>::size] = {};
  detail::copy_short<sizeof(bytes) / 2>(bytes, source, static_cast<std::size_t>(count));
  return Bytes<Tier>::load_unaligned(bytes);
}

template <class Tier>
QNPU_INLINE void store_bytes(On<tier::Generic, Tier>, void* target, Bytes<Tier> bytes,
                             std::int64_t count) {
  const Spilled spilled(bytes);
  detail::copy_short<sizeof(bytes) / 2>(target, spilled.lane, static_cast<std::size_t>(count));
}

/// One batch of int32 from as many int8, uint8 or int16 codes.
template <class Tier, class Code>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Generic, Tier>, const Code* codes) {
  return batch_from<std::int32_t, Tier>([&](std::size_t i) { return codes[i]; });
}

/// One batch of int16 from as many int8 or uint8 codes.
template <class Tier, class Code>
QNPU_INLINE Int16s<Tier> load_as_int16(On<tier::Generic, Tier>, const Code* codes) {
  return batch_from<std::int16_t, Tier>([&](std::size_t i) { return codes[i]; });
}

template <class Tier>
QNPU_INLINE Int32s<Tier> repeat_four_bytes(On<tier::Generic, Tier>, const void* source) {
  std::int32_t word = 0;
  std::memcpy(&word, source, sizeof(word));
  return Int32s<Tier>(word);
}

template <class Tier>
QNPU_INLINE Bytes<Tier> repeat_sixteen_bytes(On<tier::Generic, Tier>, const std::uint8_t* source) {
  return batch_from<std::uint8_t, Tier>([source](std::size_t i) { return source[i % 16]; });
}

/// Stores the first `count` bytes of piece `Index`, where a batch is cut into pieces of `Size`.
template <std::size_t Size, std::size_t Index, class Tier>
QNPU_INLINE void store_piece(On<tier::Generic, Tier>, void* target, Bytes<Tier> bytes,
                             std::int64_t count) {
  const Spilled spilled(bytes);
  if (count == Size) {
    std::memcpy(target, spilled.lane + Index * Size, Size);
  } else {
    detail::copy_short<Size / 2>(target, spilled.lane + Index * Size,
                                 static_cast<std::size_t>(count));
  }
}

/// Stores the lower half of a batch at one place and the upper half at another.
template <class Tier>
QNPU_INLINE void store_halves(On<tier::Generic, Tier>, std::uint8_t* lower, std::uint8_t* upper,
                              Bytes<Tier> bytes) {
  constexpr std::size_t half = sizeof(bytes) / 2;
  const Spilled spilled(bytes);
  std::memcpy(upper, spilled.lane + half, half);
  std::memcpy(lower, spilled.lane, half);
}

/// A store to an aligned address that bypasses the cache. `finish_streams` must follow.
template <class Tier>
QNPU_INLINE void stream(On<tier::Generic, Tier>, void* target, Bytes<Tier> bytes) {
  bytes.store_unaligned(static_cast<std::uint8_t*>(target));
}

template <class Tier>
QNPU_INLINE void finish_streams(On<tier::Generic, Tier>) {}

// Saturating packs, and zips. Each works within every 16 bytes of a batch, as x86 does. So a pack's
// result is out of order until `order_packed` (after one pack) or `order_packed_twice` (after two).

template <class Narrow, class Tier, class Vector>
QNPU_INLINE Batch<Narrow, Tier> pack_lanes(Vector first, Vector second) {
  constexpr std::size_t each = 16 / sizeof(typename Vector::value_type);
  const Spilled<Vector> sides[] = {Spilled(first), Spilled(second)};
  typename Vector::value_type lanes[2 * Vector::size];
  for (std::size_t i = 0; i < 2 * Vector::size / each; ++i) {
    std::memcpy(lanes + i * each, sides[i % 2].lane + i / 2 * each, 16);
  }
  return batch_from<Narrow, Tier>(
      [&](std::size_t i) { return detail::saturate<Narrow>(lanes[i]); });
}

template <class Tier>
QNPU_INLINE Int16s<Tier> pack_int16(On<tier::Generic, Tier>, Int32s<Tier> first,
                                    Int32s<Tier> second) {
  return pack_lanes<std::int16_t, Tier>(first, second);
}

template <class Tier>
QNPU_INLINE Int8s<Tier> pack_int8(On<tier::Generic, Tier>, Int16s<Tier> first,
                                  Int16s<Tier> second) {
  return pack_lanes<std::int8_t, Tier>(first, second);
}

template <class Tier>
QNPU_INLINE Bytes<Tier> pack_uint8(On<tier::Generic, Tier>, Int16s<Tier> first,
                                   Int16s<Tier> second) {
  return pack_lanes<std::uint8_t, Tier>(first, second);
}

/// Cuts every 16 bytes into `Ways` pieces, and puts all the first pieces first, then the second.
template <std::size_t Ways, class Tier, class Vector>
QNPU_INLINE Vector sort_pieces(Vector batch) {
  if constexpr (sizeof(batch) == 16) {
    return batch;
  } else {
    constexpr std::size_t length = 16 / Ways / sizeof(typename Vector::value_type);
    constexpr std::size_t each = sizeof(batch) / 16;
    const Spilled spilled(batch);
    return batch_from<typename Vector::value_type, Tier>([&](std::size_t i) {
      const std::size_t piece = i / length;
      return spilled.lane[(piece % each * Ways + piece / each) * length + i % length];
    });
  }
}

template <class Tier, class Vector>
QNPU_INLINE Vector order_packed(On<tier::Generic, Tier>, Vector packed) {
  return sort_pieces<2, Tier>(packed);
}

template <class Tier, class Vector>
QNPU_INLINE Vector order_packed_twice(On<tier::Generic, Tier>, Vector packed) {
  return sort_pieces<4, Tier>(packed);
}

/// Alternates the lanes of two batches: `Half` 0 takes the lower half of every 16 bytes, and 1 the
/// upper. A pack of the two results is in order again.
template <int Half, class Tier, class Vector>
QNPU_INLINE Vector zip_half(On<tier::Generic, Tier>, Vector first, Vector second) {
  constexpr std::size_t each = 16 / sizeof(typename Vector::value_type);
  const Spilled<Vector> sides[] = {Spilled(first), Spilled(second)};
  return batch_from<typename Vector::value_type, Tier>([&](std::size_t i) {
    return sides[i % 2].lane[i / each * each + (Half * each + i % each) / 2];
  });
}

/// Puts two batches that were widened by `zip_half` back in order.
template <class Tier>
QNPU_INLINE void order_zipped(On<tier::Generic, Tier>, Int16s<Tier>& low, Int16s<Tier>& high) {
  const Spilled<Int16s<Tier>> sides[] = {Spilled(low), Spilled(high)};
  const auto from = [&](std::size_t first) {
    return batch_from<std::int16_t, Tier>([&](std::size_t i) {
      return sides[(first + i) / 8 % 2].lane[(first + i) / 16 * 8 + i % 8];
    });
  };
  low = from(0);
  high = from(Int16s<Tier>::size);
}

/// The upper byte of each lane of two batches that each come from a pack, in order.
template <class Tier>
QNPU_INLINE Int8s<Tier> upper_bytes(On<tier::Generic, Tier>, Int16s<Tier> first,
                                    Int16s<Tier> second) {
  return order_packed_twice(Tier{}, pack_int8(Tier{}, first >> 8, second >> 8));
}

/// The upper 16 bits of each lane, from the two batches in turn.
template <class Tier>
QNPU_INLINE Int16s<Tier> zip_upper_halves(On<tier::Generic, Tier>, Int32s<Tier> even,
                                          Int32s<Tier> odd) {
  return reinterpret<std::int16_t>((reinterpret<std::uint32_t>(even) >> 16) |
                                   reinterpret<std::uint32_t>(odd & Int32s<Tier>(-65536)));
}

}  // namespace qnpu::simd
