// Binary floating-point formats of under 32 bits, set by their row of the type table.
#pragma once

#include <cstdint>

#include "qnpu/core/dtype.hpp"
#include "qnpu/core/float.hpp"

namespace qnpu {

/// As IEEE 754 has them: with subnormals, and the highest exponent for infinity and NaN.
class SmallFloat {
 public:
  constexpr explicit SmallFloat(DType dtype)
      : fraction_bits_(bits_of(dtype) - 1 - row_of(dtype).exponent_bits),
        bias_((1 << (row_of(dtype).exponent_bits - 1)) - 1),
        sign_(std::uint32_t{1} << (bits_of(dtype) - 1)) {}

  constexpr double decode(std::uint32_t bits) const {
    using namespace detail;
    const std::uint32_t size = bits & (sign_ - 1);
    const auto exponent = static_cast<int>(size >> fraction_bits_);
    const std::uint32_t fraction = size & (unit() - 1);
    std::uint64_t wide = double_infinity | std::uint64_t{fraction} << (52 - fraction_bits_);
    if (size < infinity()) {
      const double significand = fraction + (exponent > 0 ? unit() : 0);
      wide = bit_cast<std::uint64_t>(
          times(significand, two_to_the(larger(exponent, 1) - bias_ - fraction_bits_)));
    }
    return bit_cast<double>(wide | ((bits & sign_) != 0 ? double_sign : 0));
  }

  /// To the nearest, ties to even. What is too large becomes infinity.
  constexpr std::uint32_t encode(double value) const {
    using namespace detail;
    const std::uint32_t sign = has_sign(value) ? sign_ : 0;
    if (is_nan(value)) {
      return sign | infinity() | unit() / 2;
    }
    if (is_zero(value)) {
      return sign;
    }
    const Decomposed parts = decompose(value);
    const int unbounded = parts.exponent - 1 + bias_;
    const int exponent = larger(unbounded, 1);
    const int dropped = smaller(52 - fraction_bits_ + exponent - unbounded, 60);
    const std::int64_t odd = (parts.significand >> dropped) % 2;
    const std::int64_t kept = (parts.significand + power_of_two(dropped - 1) - 1 + odd) >> dropped;
    // The leading bit adds one to the exponent, as does a carry out of the fraction.
    const std::int64_t size = std::int64_t{exponent - 1} * unit() + kept;
    return sign | static_cast<std::uint32_t>(smaller<std::int64_t>(size, infinity()));
  }

 private:
  constexpr std::uint32_t unit() const { return std::uint32_t{1} << fraction_bits_; }
  constexpr std::uint32_t infinity() const { return sign_ - unit(); }

  int fraction_bits_;
  int bias_;
  std::uint32_t sign_;
};

}  // namespace qnpu
