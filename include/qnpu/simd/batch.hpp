// What a vector kernel includes: the batch types, every tier's primitives, and what is built of
// them.
#pragma once

#include <type_traits>

#include "qnpu/simd/isa/avx2.hpp"
#include "qnpu/simd/isa/avx512.hpp"
#include "qnpu/simd/isa/neon.hpp"
#include "qnpu/simd/isa/sse2.hpp"

namespace qnpu::simd {

template <class Tier, class T>
QNPU_INLINE Batch<T, Tier> load(Tier, const T* source) {
  return Batch<T, Tier>::load_unaligned(source);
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

// One IEEE operation each, rounded once under any compiler flags.

template <class Tier>
QNPU_INLINE Floats<Tier> times(Tier tag, Floats<Tier> left, Floats<Tier> right) {
#ifdef __arm__
  // ARMv7's vector unit flushes subnormals to zero, and its scalar unit does not.
  const auto product = [](float first, float second) { return detail::times(first, second); };
  return opaque(tag, map_lanes<float, Tier>(product, left, right));
#else
  return opaque(tag, left * right);
#endif
}
template <class Tier>
QNPU_INLINE Floats<Tier> plus(Tier tag, Floats<Tier> left, Floats<Tier> right) {
  return opaque(tag, left + right);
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
