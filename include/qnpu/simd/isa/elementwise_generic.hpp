// The primitives that only the elementwise kernels use, in a form that runs on every target.
#pragma once

#include "qnpu/simd/isa/generic.hpp"

namespace qnpu::simd {

/// Alternates the lanes of two batches within each 128 bits: `Half` 0 takes their lower halves
/// and 1 their upper ones. A pack of the two results is in order again.
template <int Half, class Tier, class Vector>
QNPU_INLINE Vector zip_half(Tier, Vector first, Vector second) {
  const Spilled<Vector> sides[] = {Spilled(first), Spilled(second)};
  return batch_from<typename Vector::value_type, Tier>(
      [&](std::size_t i) { return sides[i % 2].lane[(Half * Vector::size + i) / 2]; });
}

/// The sum of each two neighbouring products, which must fit int16.
template <class Tier>
QNPU_INLINE Int16s<Tier> dot_byte_pairs(Tier, Int8s<Tier> codes, Bytes<Tier> weights) {
  const auto code_pairs = reinterpret<std::int16_t>(codes);
  const auto weight_pairs = reinterpret<std::int16_t>(weights);
  const Int16s<Tier> byte(0xff);
  const auto even_codes = reinterpret<std::int16_t>(reinterpret<std::uint16_t>(codes) << 8) >> 8;
  return even_codes * (weight_pairs & byte) + (code_pairs >> 8) * ((weight_pairs >> 8) & byte);
}

/// The sum of each two neighbouring products.
template <class Tier>
QNPU_INLINE Int32s<Tier> dot_int16_pairs(Tier, Int16s<Tier> left, Int16s<Tier> right) {
  const auto even = [](Int16s<Tier> pairs) QNPU_INLINE_LAMBDA {
    return reinterpret<std::int32_t>(reinterpret<std::uint32_t>(pairs) << 16) >> 16;
  };
  const auto odd = [](Int16s<Tier> pairs)
                       QNPU_INLINE_LAMBDA { return reinterpret<std::int32_t>(pairs) >> 16; };
  return even(left) * even(right) + odd(left) * odd(right);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> add_int16_dots(Tier tag, Int32s<Tier> sums, Int16s<Tier> left,
                                        Int16s<Tier> right) {
  return sums + dot_int16_pairs(tag, left, right);
}

/// `(left * right) >> 16`.
template <class Tier>
QNPU_INLINE Int16s<Tier> multiply_high_int16(Tier, Int16s<Tier> left, Int16s<Tier> right) {
  const auto high = [](std::int32_t one, std::int32_t other) { return (one * other) >> 16; };
  return map_lanes<std::int16_t, Tier>(high, left, right);
}

// Shifts by a count that is not a constant. On NEON, xsimd 8.1 would branch to each possible one.

template <class Tier, class Vector>
QNPU_INLINE Vector shift_right_all(Tier, Vector value, std::int32_t count) {
  using Lanes = typename VectorOf<typename Vector::value_type, Vector::size>::Type;
  return reinterpret_cast<typename Vector::register_type>(reinterpret_cast<Lanes>(value.data) >>
                                                          count);
}
template <class Tier>
QNPU_INLINE Int32s<Tier> shift_left_all(Tier, Int32s<Tier> value, std::int32_t count) {
  using Lanes = typename VectorOf<std::uint32_t, Int32s<Tier>::size>::Type;
  return reinterpret_cast<typename Int32s<Tier>::register_type>(reinterpret_cast<Lanes>(value.data)
                                                                << count);
}

/// The upper 16 bits of each lane, from the two batches in turn.
template <class Tier>
QNPU_INLINE Int16s<Tier> zip_upper_halves(Tier, Int32s<Tier> even, Int32s<Tier> odd) {
  return reinterpret<std::int16_t>((reinterpret<std::uint32_t>(even) >> 16) |
                                   reinterpret<std::uint32_t>(odd & Int32s<Tier>(-65536)));
}

/// The upper 16 bits of each lane, in whichever order is cheapest. After two such results have
/// been packed to bytes, `order_upper_halves` puts those in order.
template <class Tier>
QNPU_INLINE Int16s<Tier> pack_upper_halves(Tier, Int32s<Tier> first, Int32s<Tier> second) {
  return pack_lanes<std::int16_t, Tier>(first >> 16, second >> 16);
}
template <class Tier>
QNPU_INLINE Bytes<Tier> order_upper_halves(Tier, Bytes<Tier> bytes) {
  return bytes;
}

/// NaN becomes 0, in a way that no compiler flag folds away.
template <class Tier>
QNPU_INLINE Floats<Tier> without_nan(Tier, Floats<Tier> values) {
  const Int32s<Tier> bits = reinterpret<std::int32_t>(values);
  const Int32s<Tier> size = bits & Int32s<Tier>(detail::highest<std::int32_t>);
  return reinterpret<float>(bits & ((size - Int32s<Tier>(0x7f800001)) >> 31));
}

/// Keeps the compiler from putting off the batches' computation until their use.
template <class Tier>
QNPU_INLINE void compute_here(Tier, [[maybe_unused]] const Int32s<Tier> (&batches)[4]) {
#ifdef __SSE2__
  __asm__ volatile(""
                   :
                   : "v"(batches[0].data), "v"(batches[1].data), "v"(batches[2].data),
                     "v"(batches[3].data));
#endif
}

/// Whether the lower 16 bits of any lane are less than `limit`, which is under 2^15.
template <class Tier>
QNPU_INLINE bool any_lower_half_below(Tier, const Int32s<Tier> (&batches)[4], Int32s<Tier> limit) {
  const Int32s<Tier> lower(0xffff);
  return xsimd::any(((batches[0] & lower) < limit) | ((batches[1] & lower) < limit) |
                    ((batches[2] & lower) < limit) | ((batches[3] & lower) < limit));
}

/// A store to an aligned address that bypasses the cache. `finish_streams` must follow.
template <class Tier>
QNPU_INLINE void stream(Tier, void* target, Bytes<Tier> bytes) {
  bytes.store_unaligned(static_cast<std::uint8_t*>(target));
}
template <class Tier>
QNPU_INLINE void finish_streams(Tier) {}

enum class LookupCost : std::uint8_t {
  per_byte,     ///< the tier has no vector lookup
  per_quarter,  ///< grows with the part of the table that is used
  flat,         ///< that of a few multiplications
};

/// The first `Quarters` of a table of 256 bytes, which are 1, 2 or 4, made ready for lookups. A
/// tier that has them adds `Bytes operator()(Bytes indices)`.
template <class Tier, int Quarters = 4>
struct ByteTable {
  static constexpr LookupCost cost = LookupCost::per_byte;
};

}  // namespace qnpu::simd
