// The primitives of the matrix multiply. Each product is exact for all operands: none is built on
// a pair sum that can saturate.
#pragma once

#include <cstring>
#include <utility>

#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

/// What a tier's dot products offer.
template <class Tier>
struct DotTraits {
  /// Whether there is a `dot_bytes`.
  static constexpr bool has_bytes = Tier::isa == Isa::avx512 || Tier::isa == Isa::neon_dot;
  /// Whether the tier multiplies bytes in pairs instead, which is exact for some operands only.
  /// It then has `dot_split_bytes`.
  static constexpr bool pairs_bytes = Tier::isa == Isa::avx2;
  /// Whether those read their inputs as int8, and not as uint8.
  static constexpr bool signed_inputs = Tier::isa == Isa::neon_dot || pairs_bytes;
  /// Whether additions are cheap enough beside `dot_words` to replace some of it.
  static constexpr bool folds = Tier::isa == Isa::avx2;
  /// How many rows of two batches of sums to keep in registers.
  static constexpr int rows = has_bytes || Tier::isa == Isa::neon ? 8 : 4;
};

/// Sums in the compiler's own vector type. They wrap, and a loop carries them without the copies
/// that GCC makes of a register whose type changes.
template <class Tier>
struct DotSums {
  using Lanes [[gnu::vector_size(sizeof(Int32s<Tier>))]] = std::uint32_t;
  Lanes lanes;
};

template <class Tier>
QNPU_INLINE DotSums<Tier> dot_sums(Tier, Int32s<Tier> batch) {
  return {reinterpret_cast<typename DotSums<Tier>::Lanes>(batch.data)};
}

template <class Tier>
QNPU_INLINE Int32s<Tier> batch_of(DotSums<Tier> sums) {
  return reinterpret_cast<typename Int32s<Tier>::register_type>(sums.lanes);
}

template <class Tier>
QNPU_INLINE DotSums<Tier> operator+(DotSums<Tier> left, DotSums<Tier> right) {
  return {left.lanes + right.lanes};
}

/// On x86, has the compiler compute these values in the order of the calls.
template <class Vector>
QNPU_INLINE Vector in_turn(Vector batch) {
#ifdef __SSE2__
  __asm__ volatile("" : "+v"(batch.data));
#endif
  return batch;
}

template <class Body, int... Index>
QNPU_INLINE void for_each_register([[maybe_unused]] Body body,
                                   std::integer_sequence<int, Index...>) {
  (body(Index), ...);
}

/// `body(0)` to `body(Count - 1)`. A loop is unrolled too late for GCC to keep a tile in registers.
template <int Count, class Body>
QNPU_INLINE void for_each_register(Body body) {
  for_each_register(body, std::make_integer_sequence<int, Count>{});
}

template <class Tier>
QNPU_INLINE Int32s<Tier> repeat_four_bytes(Tier, const void* source) {
  std::int32_t word = 0;
  std::memcpy(&word, source, sizeof(word));
  return Int32s<Tier>(word);
}

/// Adds `inputs[0] * weights[2i] + inputs[1] * weights[2i + 1]` to lane i, for int16 inputs.
template <class Tier>
QNPU_INLINE DotSums<Tier> dot_words(Tier tag, DotSums<Tier> sums, const void* inputs,
                                    Int16s<Tier> weights) {
  const Int32s<Tier> left = repeat_four_bytes(tag, inputs);
  const Int32s<Tier> right = reinterpret<std::int32_t>(weights);
  const auto low_half = [tag](Int32s<Tier> pairs) QNPU_INLINE_LAMBDA {
    return batch_of(DotSums<Tier>{dot_sums(tag, pairs).lanes << 16}) >> 16;
  };
  return sums + dot_sums(tag, low_half(left) * low_half(right) + (left >> 16) * (right >> 16));
}

/// Whether the lower byte of any lane, read as unsigned, is less than `limit`.
template <class Tier>
QNPU_INLINE bool any_lower_byte_below(Tier, Int16s<Tier> first, Int16s<Tier> second,
                                      std::int16_t limit) {
  const Bytes<Tier> least =
      smaller(reinterpret<std::uint8_t>(first), reinterpret<std::uint8_t>(second));
  return xsimd::any((reinterpret<std::int16_t>(least) & Int16s<Tier>(0xff)) < Int16s<Tier>(limit));
}

/// The upper byte of each lane of two batches that each come from a pack, in order.
template <class Tier>
QNPU_INLINE Int8s<Tier> upper_bytes(Tier tag, Int16s<Tier> first, Int16s<Tier> second) {
  return order_packed_twice(tag, pack_int8(tag, first >> 8, second >> 8));
}

/// Stores the first `count` bytes of piece `Index`, where a batch is cut into pieces of `Size`.
template <std::size_t Size, std::size_t Index, class Tier>
QNPU_INLINE void store_piece(Tier, void* target, Bytes<Tier> bytes, std::int64_t count) {
  const Spilled spilled(bytes);
  if (count == Size) {
    std::memcpy(target, spilled.lane + Index * Size, Size);
  } else {
    copy_short<Size / 2>(target, spilled.lane + Index * Size, static_cast<std::size_t>(count));
  }
}

}  // namespace qnpu::simd
