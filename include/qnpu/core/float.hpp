// Floating point that gives the same bits under any compiler flags, and in constant expressions.
#pragma once

#include <cstdint>

#include "qnpu/core/integer.hpp"

namespace qnpu::detail {

/// The float barrier. The compiler cannot fuse, reorder or fold arithmetic across it.
template <class Real>
constexpr Real opaque(Real value) {
  return is_constant_evaluated() ? value : hide_from_optimizer(value);
}

/// Whether floats are multiplied and divided in double, which rounds the same. Firmware without a
/// floating-point unit would otherwise link a second routine for each. A loop over elements asks
/// for the quicker one.
#if defined(__SOFTFP__) && defined(__OPTIMIZE_SIZE__)
inline constexpr bool shares_float_routines = true;
#else
inline constexpr bool shares_float_routines = false;
#endif

// One IEEE operation each, rounded once.
template <class Real>
constexpr Real plus(Real left, Real right) {
  return opaque(opaque(left) + opaque(right));
}
template <class Real>
constexpr Real minus(Real left, Real right) {
  return opaque(opaque(left) - opaque(right));
}
template <bool Shares = shares_float_routines, class Real>
constexpr Real times(Real left, Real right) {
  if constexpr (Shares && sizeof(Real) < sizeof(double)) {
    return static_cast<Real>(times(double{left}, double{right}));
  } else {
    return opaque(opaque(left) * opaque(right));
  }
}
constexpr double over(double dividend, double divisor) {
  return opaque(opaque(dividend) / opaque(divisor));
}

template <class Number>
constexpr float to_float(Number value) {
  return opaque(static_cast<float>(value));
}
constexpr double widen(float value) {
  return opaque(static_cast<double>(opaque(value)));
}

template <bool Shares = shares_float_routines>
constexpr float over(float dividend, float divisor) {
#if __FINITE_MATH_ONLY__
  constexpr bool widens = true;  // -Ofast may turn a float division into an estimate
#else
  constexpr bool widens = Shares;
#endif
  if constexpr (widens) {
    return to_float(over(widen(dividend), widen(divisor)));
  } else {
    return opaque(opaque(dividend) / opaque(divisor));
  }
}

/// In double, which rounds the same: -Ofast may turn a float's root into an estimate.
inline float root_of(float value) {
  return to_float(opaque(detail::sqrt(widen(value))));
}

inline constexpr std::uint64_t double_sign = std::uint64_t{1} << 63;
inline constexpr std::uint64_t double_infinity = std::uint64_t{0x7ff} << 52;

// Bit tests, because -ffinite-math-only folds std::isnan to false.
constexpr std::uint64_t magnitude_bits(double value) {
  return bit_cast<std::uint64_t>(opaque(value)) & ~double_sign;
}
constexpr bool is_nan(double value) {
  return magnitude_bits(value) > double_infinity;
}
constexpr bool is_finite(double value) {
  return magnitude_bits(value) < double_infinity;
}
constexpr bool is_zero(double value) {
  return magnitude_bits(value) == 0;
}
constexpr bool has_sign(double value) {
  return bit_cast<std::int64_t>(opaque(value)) < 0;
}

constexpr bool is_positive_normal(float value) {
  return bit_cast<std::uint32_t>(opaque(value)) - 0x00800000U < 0x7f000000U;
}

/// `left * right + addend` with one rounding. The double sum is made odd when it is inexact, so
/// that narrowing it rounds as if once; some C libraries' fmaf does not.
constexpr float fused_multiply_add(float left, float right, float addend) {
  const double product = times(widen(left), widen(right));
  const double sum = plus(product, widen(addend));
  if (!is_finite(sum)) {
    return to_float(sum);
  }
  const double addend_part = minus(sum, product);
  const double error =
      plus(minus(product, minus(sum, addend_part)), minus(widen(addend), addend_part));
  auto bits = bit_cast<std::uint64_t>(sum);
  if (!is_zero(error) && bits % 2 == 0) {
    bits = has_sign(error) == has_sign(sum) ? bits + 1 : bits - 1;
  }
  return to_float(opaque(bit_cast<double>(bits)));
}

/// |value| = significand x 2^(exponent - 53), with the significand in [2^52, 2^53) or 0.
/// Infinity reads as 2^1024.
struct Decomposed {
  std::int64_t significand = 0;
  int exponent = 0;
};

constexpr Decomposed decompose(double value) {
  const std::uint64_t bits = magnitude_bits(value);
  if (bits == 0) {
    return {};
  }
  const auto biased = static_cast<int>(bits >> 52);
  const std::int64_t fraction = static_cast<std::int64_t>(bits) & (power_of_two(52) - 1);
  if (biased == 0) {
    const int missing = 53 - bit_length(bits);
    return {fraction << missing, -1021 - missing};
  }
  return {fraction | power_of_two(52), biased - 1022};
}

/// 2^exponent, held within the normal doubles.
QNPU_CALL_FOR_SIZE constexpr double two_to_the(int exponent) {
  return bit_cast<double>(static_cast<std::uint64_t>(clamped(exponent, -1022, 1023) + 1023) << 52);
}

}  // namespace qnpu::detail
