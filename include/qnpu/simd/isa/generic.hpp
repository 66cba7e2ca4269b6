// What each primitive means, in a form that runs on every xsimd target. The sibling files overload
// them by tier where an instruction does better. Call one as `primitive(Tier{}, ...)`.
#pragma once

#include <cstring>

#include "qnpu/quant/round.hpp"
#include "qnpu/simd/isa/types.hpp"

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

// Memory.

/// Copies up to `Most` bytes, a power of two, as two overlapping moves.
template <std::size_t Most>
QNPU_INLINE void copy_short(void* target, const void* source, std::size_t bytes) {
  if (bytes >= Most) {
    std::memcpy(target, source, Most);
    std::memcpy(static_cast<char*>(target) + bytes - Most,
                static_cast<const char*>(source) + bytes - Most, Most);
  } else if constexpr (Most > 1) {
    copy_short<Most / 2>(target, source, bytes);
  }
}

/// The first `count` bytes, up to a whole batch, and zeros after them.
template <class Tier>
QNPU_INLINE Bytes<Tier> load_bytes(Tier, const void* source, std::int64_t count) {
  std::uint8_t bytes[Bytes<Tier>::size] = {};
  copy_short<sizeof(bytes) / 2>(bytes, source, static_cast<std::size_t>(count));
  return Bytes<Tier>::load_unaligned(bytes);
}

template <class Tier>
QNPU_INLINE void store_bytes(Tier, void* target, Bytes<Tier> bytes, std::int64_t count) {
  const Spilled spilled(bytes);
  copy_short<sizeof(bytes) / 2>(target, spilled.lane, static_cast<std::size_t>(count));
}

/// One batch of int32 from as many int8, uint8 or int16 codes.
template <class Tier, class Code>
QNPU_INLINE Int32s<Tier> load_as_int32(Tier, const Code* codes) {
  return batch_from<std::int32_t, Tier>([&](std::size_t i) { return codes[i]; });
}

/// One batch of int16 from as many int8 or uint8 codes.
template <class Tier, class Code>
QNPU_INLINE Int16s<Tier> load_as_int16(Tier, const Code* codes) {
  return batch_from<std::int16_t, Tier>([&](std::size_t i) { return codes[i]; });
}

// Saturating packs. x86 packs within each 128 bits, so a result is in the tier's own order until
// `order_packed` (after one pack) or `order_packed_twice` (after two) has been applied.

template <class Narrow, class Tier, class Vector>
QNPU_INLINE Batch<Narrow, Tier> pack_lanes(Vector first, Vector second) {
  typename Vector::value_type lanes[2 * Vector::size];
  first.store_unaligned(lanes);
  second.store_unaligned(lanes + Vector::size);
  return batch_from<Narrow, Tier>(
      [&](std::size_t i) { return detail::saturate<Narrow>(lanes[i]); });
}

template <class Tier>
QNPU_INLINE Int16s<Tier> pack_int16(Tier, Int32s<Tier> first, Int32s<Tier> second) {
  return pack_lanes<std::int16_t, Tier>(first, second);
}
template <class Tier>
QNPU_INLINE Int8s<Tier> pack_int8(Tier, Int16s<Tier> first, Int16s<Tier> second) {
  return pack_lanes<std::int8_t, Tier>(first, second);
}
template <class Tier>
QNPU_INLINE Bytes<Tier> pack_uint8(Tier, Int16s<Tier> first, Int16s<Tier> second) {
  return pack_lanes<std::uint8_t, Tier>(first, second);
}
template <class Tier, class Vector>
QNPU_INLINE Vector order_packed(Tier, Vector packed) {
  return packed;
}
template <class Tier, class Vector>
QNPU_INLINE Vector order_packed_twice(Tier, Vector packed) {
  return packed;
}

// Integers.

template <class Tier>
QNPU_INLINE Int16s<Tier> add_saturated(Tier, Int16s<Tier> left, Int16s<Tier> right) {
  return xsimd::sadd(left, right);
}

/// Shifts by a count for each lane, from 0 to 31.
template <class Tier>
QNPU_INLINE Int32s<Tier> shift_right_each(Tier, Int32s<Tier> value, Int32s<Tier> counts) {
  return value >> counts;
}
template <class Tier>
QNPU_INLINE Int32s<Tier> shift_left_each(Tier, Int32s<Tier> value, Int32s<Tier> counts) {
  const auto shift = [](std::int32_t lane, int count) {
    return static_cast<std::uint32_t>(lane) << count;
  };
  return map_lanes<std::int32_t, Tier>(shift, value, counts);
}

/// `test < 0 ? negative : otherwise`.
template <class Tier>
QNPU_INLINE Int32s<Tier> select_by_sign(Tier, Int32s<Tier> test, Int32s<Tier> negative,
                                        Int32s<Tier> otherwise) {
  return otherwise ^ ((test >> 31) & (negative ^ otherwise));
}

/// `xsimd::select` on bytes, whose AVX-512 form in xsimd 8.1 does not compile at GCC's -O0.
template <class Tier>
QNPU_INLINE Int8s<Tier> select_bytes(Tier, typename Int8s<Tier>::batch_bool_type test,
                                     Int8s<Tier> chosen, Int8s<Tier> otherwise) {
  return xsimd::select(test, chosen, otherwise);
}

/// Absolute values, to be read as unsigned: the lowest int32 stays as it is.
template <class Tier>
QNPU_INLINE Int32s<Tier> magnitudes(Tier, Int32s<Tier> value) {
  return xsimd::abs(value);
}

/// `test < 0 ? -value : value`, for a value that is 0 wherever `test` is.
template <class Tier>
QNPU_INLINE Int32s<Tier> with_sign_of(Tier, Int32s<Tier> value, Int32s<Tier> test) {
  const Int32s<Tier> sign = test >> 31;
  return (value ^ sign) - sign;
}

template <class Operand, class Tier>
QNPU_INLINE Int32s<Tier> high_words(Int32s<Tier> value, Int32s<Tier> factor, WideLanes<Tier> bias) {
  const Spilled values(value);
  const Spilled factors(factor);
  const Spilled even(bias.even);
  const Spilled odd(bias.odd);
  return batch_from<std::int32_t, Tier>([&](std::size_t i) {
    const auto product = std::int64_t{static_cast<Operand>(values.lane[i])} * factors.lane[i];
    const std::int64_t addend = (i % 2 == 0 ? even : odd).lane[i / 2];
    return (static_cast<std::uint64_t>(product) + static_cast<std::uint64_t>(addend)) >> 32;
  });
}

/// `(value * factor + bias) >> 32` in 64 bits, for a factor of at least 0.
template <class Tier>
QNPU_INLINE Int32s<Tier> multiply_high(Tier, Int32s<Tier> value, Int32s<Tier> factor,
                                       WideLanes<Tier> bias) {
  return high_words<std::int32_t>(value, factor, bias);
}

/// The same with `value` read as unsigned.
template <class Tier>
QNPU_INLINE Int32s<Tier> multiply_high_unsigned(Tier, Int32s<Tier> value, Int32s<Tier> factor,
                                                WideLanes<Tier> bias) {
  return high_words<std::uint32_t>(value, factor, bias);
}

// Floats. No compiler flag changes these results.

/// The float barrier: arithmetic is not fused, reordered or folded across it.
template <class Tier>
QNPU_INLINE Floats<Tier> opaque(Tier, Floats<Tier> value) {
#if defined(__SSE2__)
  __asm__("" : "+v"(value.data));
#elif defined(__ARM_NEON)
  __asm__("" : "+w"(value.data));
#else
  __asm__("" : "+m"(value.data));
#endif
  return value;
}

/// A true division, which -Ofast would replace by a reciprocal.
template <class Tier>
QNPU_INLINE Floats<Tier> divide(Tier, Floats<Tier> dividend, Floats<Tier> divisor) {
  const auto over = [](float left, float right) { return detail::over(left, right); };
  return map_lanes<float, Tier>(over, dividend, divisor);
}

/// The compiler's own vector type.
template <class T, std::size_t Lanes>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));
};

/// A batch's lanes as doubles, which ARMv7's xsimd does not have.
template <class Tier>
struct Doubles {
  using Wide = typename VectorOf<double, Floats<Tier>::size>::Type;
  using WideBits = typename VectorOf<std::int64_t, Floats<Tier>::size>::Type;
  using Reals = typename VectorOf<float, Floats<Tier>::size>::Type;
  using Integers = typename VectorOf<std::int32_t, Floats<Tier>::size>::Type;

  Wide lanes;

  QNPU_INLINE explicit Doubles(const Wide& value) : lanes(value) { __asm__("" : "+m"(lanes)); }
  QNPU_INLINE explicit Doubles(Floats<Tier> value)
      : lanes(__builtin_convertvector(reinterpret_cast<Reals>(value.data), Wide)) {}
  QNPU_INLINE explicit Doubles(Int32s<Tier> value)
      : lanes(__builtin_convertvector(reinterpret_cast<Integers>(value.data), Wide)) {}

  // Each result passes the float barrier.
  QNPU_INLINE Doubles operator+(const Doubles& other) const { return Doubles(lanes + other.lanes); }
  QNPU_INLINE Doubles operator-(const Doubles& other) const { return Doubles(lanes - other.lanes); }
  QNPU_INLINE Doubles operator*(const Doubles& other) const { return Doubles(lanes * other.lanes); }

  QNPU_INLINE Floats<Tier> to_floats() const {
    using Register = typename Floats<Tier>::register_type;
    return opaque(Tier{}, reinterpret_cast<Register>(__builtin_convertvector(lanes, Reals)));
  }
};

/// `left * right + addend` with one rounding, for finite results. Without the instruction, an
/// inexact sum of doubles is made odd, so that narrowing it rounds as if once.
template <class Tier>
QNPU_INLINE Floats<Tier> fused_multiply_add(Tier, Floats<Tier> left, Floats<Tier> right,
                                            Floats<Tier> addend) {
  using Wide = Doubles<Tier>;
  using Bits = typename Wide::WideBits;
  const Wide product = Wide(left) * Wide(right);
  const Wide sum = product + Wide(addend);
  const Wide addend_part = sum - product;
  const Wide error = (product - (sum - addend_part)) + (Wide(addend) - addend_part);
  const auto bits = reinterpret_cast<Bits>(sum.lanes);
  const auto inexact = reinterpret_cast<Bits>(error.lanes != 0);
  const Bits overshot = ((bits ^ reinterpret_cast<Bits>(error.lanes)) >> 63) & inexact;
  return Wide(reinterpret_cast<typename Wide::Wide>((bits + overshot) | (inexact & 1))).to_floats();
}

/// Ties to even. NaN and values beyond int32 give its lowest, except that NaN may give 0 and a
/// value above it may saturate.
template <class Tier>
QNPU_INLINE Int32s<Tier> round_to_int(Tier tag, Floats<Tier> value) {
  // Floats from 2^23 up are whole, so a trip there and back rounds the smaller ones.
  const Int32s<Tier> whole(0x4b000000);
  const Int32s<Tier> bits = reinterpret<std::int32_t>(value);
  const Int32s<Tier> size = bits & Int32s<Tier>(detail::highest<std::int32_t>);
  const auto trip = reinterpret<float>(((size - whole) >> 31) & ((bits ^ size) | whole));
  return xsimd::to_int(opaque(tag, opaque(tag, value + trip) - trip));
}

/// `value * factor + addend`, each step rounded to double, then to an integer with ties to even.
/// Saturates at 2^30 or beyond.
template <class Tier>
QNPU_INLINE Int32s<Tier> scale_in_double(Tier, Int32s<Tier> value, Floats<Tier> factor,
                                         double addend) {
  const auto scale = [addend](std::int32_t lane, float lane_factor) {
    const double product = detail::times(static_cast<double>(lane), detail::widen(lane_factor));
    return detail::saturate<std::int32_t>(
        round_real(detail::plus(product, addend), Direction::nearest_even));
  };
  return map_lanes<std::int32_t, Tier>(scale, value, factor);
}

}  // namespace qnpu::simd
