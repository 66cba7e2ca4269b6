// The generic float arithmetic. No compiler flag changes these results.
#pragma once

#include "qnpu/quant/round.hpp"
#include "qnpu/simd/isa/generic/memory.hpp"

namespace qnpu::simd {

/// The float barrier: arithmetic is not fused, reordered or folded across it.
template <class Tier>
QNPU_INLINE Floats<Tier> opaque(On<tier::Generic, Tier>, Floats<Tier> value) {
#if defined(__SSE2__)
  __asm__("" : "+v"(value.data));
#elif defined(__ARM_NEON)
  __asm__("" : "+w"(value.data));
#else
  __asm__("" : "+m"(value.data));
#endif
  return value;
}

// One IEEE operation each, rounded once under any compiler flags.

template <class Tier>
QNPU_INLINE Floats<Tier> times(On<tier::Generic, Tier>, Floats<Tier> left, Floats<Tier> right) {
#ifdef __arm__
  // ARMv7's vector unit flushes subnormals to zero, and its scalar unit does not.
  const auto product = [](float first, float second) { return detail::times(first, second); };
  return opaque(Tier{}, map_lanes<float, Tier>(product, left, right));
#else
  return opaque(Tier{}, left * right);
#endif
}
template <class Tier>
QNPU_INLINE Floats<Tier> plus(On<tier::Generic, Tier>, Floats<Tier> left, Floats<Tier> right) {
  return opaque(Tier{}, left + right);
}

/// A true division, which -Ofast would replace by a reciprocal.
template <class Tier>
QNPU_INLINE Floats<Tier> divide(On<tier::Generic, Tier>, Floats<Tier> dividend,
                                Floats<Tier> divisor) {
  const auto over = [](float left, float right) { return detail::over(left, right); };
  return map_lanes<float, Tier>(over, dividend, divisor);
}

/// A true root, which -Ofast would replace by an estimate. ARMv7 has only that, and xsimd 8 takes
/// it on AArch64 too.
template <class Tier>
QNPU_INLINE Floats<Tier> square_root(On<tier::Generic, Tier>, Floats<Tier> value) {
#if __FINITE_MATH_ONLY__ || defined(__arm__)
  return map_lanes<float, Tier>([](float lane) { return detail::root_of(lane); }, value);
#elif defined(__aarch64__)
  return vsqrtq_f32(value);
#else
  return xsimd::sqrt(value);
#endif
}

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
      : lanes(QNPU_CONVERT_VECTOR(reinterpret_cast<Reals>(value.data), Wide)) {}
  QNPU_INLINE explicit Doubles(Int32s<Tier> value)
      : lanes(QNPU_CONVERT_VECTOR(reinterpret_cast<Integers>(value.data), Wide)) {}

  // Each result passes the float barrier.
  QNPU_INLINE Doubles operator+(const Doubles& other) const { return Doubles(lanes + other.lanes); }
  QNPU_INLINE Doubles operator-(const Doubles& other) const { return Doubles(lanes - other.lanes); }
  QNPU_INLINE Doubles operator*(const Doubles& other) const { return Doubles(lanes * other.lanes); }
  QNPU_INLINE Doubles operator/(const Doubles& other) const { return Doubles(lanes / other.lanes); }

  QNPU_INLINE Floats<Tier> to_floats() const {
    using Register = typename Floats<Tier>::register_type;
    return opaque(Tier{}, reinterpret_cast<Register>(QNPU_CONVERT_VECTOR(lanes, Reals)));
  }
};

/// `left * right + addend` with one rounding. Without the instruction, an inexact finite
/// sum of doubles is made odd, so that narrowing it rounds as if once.
template <class Tier>
QNPU_INLINE Floats<Tier> fused_multiply_add(On<tier::Generic, Tier>, Floats<Tier> left,
                                            Floats<Tier> right, Floats<Tier> addend) {
  using Wide = Doubles<Tier>;
  using Bits = typename Wide::WideBits;
  const Wide product = Wide(left) * Wide(right);
  const Wide sum = product + Wide(addend);
  const Wide addend_part = sum - product;
  const Wide error = (product - (sum - addend_part)) + (Wide(addend) - addend_part);
  const auto bits = reinterpret_cast<Bits>(sum.lanes);
  constexpr std::int64_t exponent = std::int64_t{0x7ff} << 52;
  const Bits is_finite = ((bits & exponent) - exponent) >> 63;
  const Bits inexact = reinterpret_cast<Bits>(error.lanes != 0) & is_finite;
  const Bits overshot = ((bits ^ reinterpret_cast<Bits>(error.lanes)) >> 63) & inexact;
  return Wide(reinterpret_cast<typename Wide::Wide>((bits + overshot) | (inexact & 1))).to_floats();
}

/// Ties to even. NaN and values beyond int32 give its lowest, except that NaN may give 0 and a
/// value above it may saturate.
template <class Tier>
QNPU_INLINE Int32s<Tier> round_to_int(On<tier::Generic, Tier>, Floats<Tier> value) {
  // Floats from 2^23 up are whole, so a trip there and back rounds the smaller ones.
  const Int32s<Tier> whole(0x4b000000);
  const Int32s<Tier> bits = reinterpret<std::int32_t>(value);
  const Int32s<Tier> size = bits & Int32s<Tier>(detail::highest<std::int32_t>);
  const auto trip = reinterpret<float>(((size - whole) >> 31) & ((bits ^ size) | whole));
  return xsimd::to_int(opaque(Tier{}, opaque(Tier{}, value + trip) - trip));
}

/// `value * factor + addend`, each step rounded to double, then to an integer with ties to even.
/// Saturates at 2^30 or beyond.
template <class Tier>
QNPU_INLINE Int32s<Tier> scale_in_double(On<tier::Generic, Tier>, Int32s<Tier> value,
                                         Floats<Tier> factor, double addend) {
  const auto scale = [addend](std::int32_t lane, float lane_factor) {
    const double product = detail::times(static_cast<double>(lane), detail::widen(lane_factor));
    return detail::saturate<std::int32_t>(
        round_real(detail::plus(product, addend), Direction::nearest_even));
  };
  return map_lanes<std::int32_t, Tier>(scale, value, factor);
}

/// NaN becomes 0, in a way that no compiler flag folds away.
template <class Tier>
QNPU_INLINE Floats<Tier> without_nan(On<tier::Generic, Tier>, Floats<Tier> values) {
  const Int32s<Tier> bits = reinterpret<std::int32_t>(values);
  const Int32s<Tier> size = bits & Int32s<Tier>(detail::highest<std::int32_t>);
  return reinterpret<float>(bits & ((size - Int32s<Tier>(0x7f800001)) >> 31));
}

/// The lanes of `table` that the lowest bits of the indices name.
template <class Tier>
QNPU_INLINE Floats<Tier> look_up_lanes(On<tier::Generic, Tier>, Floats<Tier> table,
                                       Int32s<Tier> indices) {
  const Spilled entries(table);
  const auto entry = [&](std::int32_t index) {
    return entries.lane[index & (lanes_of<float, Tier> - 1)];
  };
  return map_lanes<float, Tier>(entry, indices);
}

}  // namespace qnpu::simd
