// Vectors of doubles, and estimates of the exponential and of what is made of it.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

/// They are the compiler's own vectors, since xsimd has no doubles on ARMv7. The error bounds hold
/// whether or not it fuses a product with a sum.
template <class Tier>
struct RealLanes {
  static constexpr std::size_t count = Floats<Tier>::size / 2;
  static constexpr auto lanes = static_cast<std::int64_t>(count);
  using Vector = typename VectorOf<double, count>::Type;
  using Bits = typename VectorOf<std::int64_t, count>::Type;
  using Narrow = typename VectorOf<float, count>::Type;

  /// The relative error of `exp` and `erfc`, with room for a few more operations.
  static constexpr double precision = 0x1p-41;
  /// A sum with this has no fraction, and holds the whole number in its lowest bits.
  static constexpr double rounder = 0x1.8p52;

  QNPU_INLINE static Vector all(double value) { return value - Vector{}; }
  QNPU_INLINE static Bits bits_of(Vector value) { return reinterpret_cast<Bits>(value); }
  QNPU_INLINE static Vector of_bits(Bits bits) { return reinterpret_cast<Vector>(bits); }

  QNPU_INLINE static Vector at(const double* source) {
    Vector value;
    std::memcpy(&value, source, sizeof(value));
    return value;
  }
  QNPU_INLINE static Vector at(const float* source) {
    Narrow value;
    std::memcpy(&value, source, sizeof(value));
    return QNPU_CONVERT_VECTOR(value, Vector);
  }
  QNPU_INLINE static void put(double* target, Vector value) {
    std::memcpy(target, &value, sizeof(value));
  }

  QNPU_INLINE static Vector size_of(Vector value) {
    return of_bits(bits_of(value) & detail::highest<std::int64_t>);
  }

  /// NaN stays.
  QNPU_INLINE static Vector held(Vector value, double low, double high) {
    const Vector raised = value < all(low) ? all(low) : value;
    return raised > all(high) ? all(high) : raised;
  }

  /// The sum of `term(vector)` over an array, whose overrun is left out.
  template <class Term>
  QNPU_INLINE static double sum_of(const double* values, std::int64_t length, Term term) {
    Vector sums[2] = {};
    std::int64_t done = 0;
    for (; done + 2 * lanes <= length; done += 2 * lanes) {
      sums[0] += term(at(values + done));
      sums[1] += term(at(values + done + lanes));
    }
    if (done + lanes <= length) {
      sums[0] += term(at(values + done));
      done += lanes;
    }
    const Vector both = sums[0] + sums[1];
    const Vector last = term(at(values + done));
    double sum = 0;
    for (std::int64_t i = 0; i < lanes; ++i) {
      sum += both[i] + (done + i < length ? last[i] : 0);
    }
    return sum;
  }

  /// From the highest power down.
  template <std::size_t Count>
  QNPU_INLINE static Vector polynomial(const double (&factors)[Count], Vector value) {
    // The even and the odd powers are two chains, each half as long.
    const Vector square = value * value;
    Vector odd = all(factors[0]);
    Vector even = all(factors[1]);
    QNPU_UNROLL
    for (std::size_t i = 2; i < Count; i += 2) {
      odd = odd * square + factors[i];
      even = even * square + factors[i + 1];
    }
    return odd * value + even;
  }

  /// Beyond 700 it stops growing, where every type of output has reached its end.
  QNPU_INLINE static Vector exp(Vector value) {
    constexpr double taylor[] = {
        1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720,
        1.0 / 120,      1.0 / 24,      1.0 / 6,      1.0 / 2,     1,          1};
    constexpr double log_two = 0.69314718055994531;
    const Vector real = held(value, -700, 700);
    const Vector octaves = real * (1 / log_two) + rounder;
    const Vector power = of_bits(((bits_of(octaves) + 1023) & 2047) << 52);
    return polynomial(taylor, real - (octaves - rounder) * log_two) * power;
  }

  QNPU_INLINE static Vector sigmoid(Vector value) { return 1.0 / (1.0 + exp(-value)); }

  /// For x from 0 to 26, `erfc(x) exp(x^2) / t` with `t = 3 / (3 + x)` is within 2^-45 of this
  /// Chebyshev fit in `2 t - 1`.
  QNPU_INLINE static Vector erfc_of_size(Vector value) {
    constexpr double fit[] = {
        4.3398499882174835e-08,  -9.515087338147174e-08, -2.981694095679443e-07,
        8.742943814413608e-07,   1.5624784800016074e-06, -5.793141559461027e-06,
        -1.0124814289674563e-05, 3.58423858962126e-05,   9.225717272458186e-05,
        -0.00018276735533485414, -0.001011353607581068,  -0.0004041391914132673,
        0.008942411495683561,    0.03984258711501002,    0.10348908730282626,
        0.196742785700938,       0.2944648177232486,     0.3580023023627813};
    const Vector size = held(size_of(value), 0, 26);
    const Vector share = 3.0 / (3.0 + size);
    return polynomial(fit, 2.0 * share - 1.0) * share * exp(-size * size);
  }
};

}  // namespace qnpu::simd
