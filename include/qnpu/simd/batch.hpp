// What a vector kernel includes: the batch types, the primitives, and what is built of them.
#pragma once

#include <type_traits>
#include <utility>

#include "qnpu/simd/isa/generic.hpp"

#ifdef QNPU_NATIVE_TIER
// clang-format off
#include QNPU_QUOTE(qnpu/simd/isa/QNPU_NATIVE_TIER.hpp)
// clang-format on
#endif

namespace qnpu::simd {

template <class Tier, class T>
QNPU_INLINE Batch<T, Tier> load(Tier, const T* source) {
  return Batch<T, Tier>::load_unaligned(source);
}

/// A load for several uses.
template <class Tier>
QNPU_INLINE Bytes<Tier> load_once(Tier tag, const std::uint8_t* source) {
  return in_register(load(tag, source));
}

/// The first `count` lanes, up to a whole batch, and zeros after them. Reads no other byte.
template <class Tier, class T>
QNPU_INLINE Batch<T, Tier> load_partial(Tier tag, const T* source, std::int64_t count) {
  return reinterpret<T>(load_bytes(tag, source, count * std::int64_t{sizeof(T)}));
}

template <class Tier, class T>
QNPU_INLINE void store_partial(Tier tag, T* target, Batch<T, Tier> batch, std::int64_t count) {
  store_bytes(tag, target, reinterpret<std::uint8_t>(batch), count * std::int64_t{sizeof(T)});
}

template <class Vector>
QNPU_INLINE Vector smaller(Vector left, Vector right) {
  return (xsimd::min)(left, right);
}
template <class Vector>
QNPU_INLINE Vector larger(Vector left, Vector right) {
  return (xsimd::max)(left, right);
}
template <class Vector>
QNPU_INLINE Vector clamped(Vector value, Vector low, Vector high) {
  return smaller(larger(value, low), high);
}

/// Both results of `zip_half`.
template <class Tier, class Vector>
QNPU_INLINE void zip(Tier tag, Vector& low, Vector& high) {
  const Vector first = low;
  low = zip_half<0>(tag, first, high);
  high = zip_half<1>(tag, first, high);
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

// Saturating narrows, with the lanes in order.

template <class Code, class Tier>
QNPU_INLINE Batch<Code, Tier> pack_bytes(Tier tag, Int16s<Tier> first, Int16s<Tier> second) {
  if constexpr (std::is_signed_v<Code>) {
    return pack_int8(tag, first, second);
  } else {
    return pack_uint8(tag, first, second);
  }
}

template <class Tier>
QNPU_INLINE Int16s<Tier> narrow_to_int16(Tier tag, Int32s<Tier> first, Int32s<Tier> second) {
  return order_packed(tag, pack_int16(tag, first, second));
}

template <class Code, class Tier>
QNPU_INLINE Batch<Code, Tier> narrow_to_bytes(Tier tag, Int16s<Tier> first, Int16s<Tier> second) {
  return order_packed(tag, pack_bytes<Code>(tag, first, second));
}

template <class Code, class Tier>
QNPU_INLINE Batch<Code, Tier> narrow_to_bytes(Tier tag, Int32s<Tier> first, Int32s<Tier> second,
                                              Int32s<Tier> third, Int32s<Tier> fourth) {
  return order_packed_twice(
      tag, pack_bytes<Code>(tag, pack_int16(tag, first, second), pack_int16(tag, third, fourth)));
}

/// Ties away from zero, for values within int32.
template <class Tier>
QNPU_INLINE Int32s<Tier> round_away_to_int(Tier tag, Floats<Tier> value) {
  // The float just under a half: a whole half would carry 0.49999997 up to 1.
  const Int32s<Tier> nearly_half(0x3effffff);
  const Int32s<Tier> sign =
      reinterpret<std::int32_t>(value) & Int32s<Tier>(detail::lowest<std::int32_t>);
  return xsimd::to_int(plus(tag, value, reinterpret<float>(sign | nearly_half)));
}

}  // namespace qnpu::simd
