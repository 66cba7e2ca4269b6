// Binary floating-point formats of under 32 bits, set by their row of the type table.
#pragma once

#include <cstdint>

#include "qnpu/core/dtype.hpp"
#include "qnpu/core/float.hpp"

namespace qnpu {

/// Where a value halfway between two codes goes. `up` and `down` go by the signed value.
enum class Ties : std::uint8_t { even, away, toward_zero, up, down };

/// Whether a tie goes to the neighbour of larger magnitude.
constexpr bool tie_grows(Ties ties, bool is_negative, bool smaller_is_odd) {
  return ties == Ties::even ? smaller_is_odd
                            : ties == Ties::away || ties == (is_negative ? Ties::down : Ties::up);
}

/// The codec of float16, bfloat16, and the types of 8, 6 and 4 bits.
class SmallFloat {
 public:
  constexpr explicit SmallFloat(DType dtype)
      : specials_(row_of(dtype).specials),
        fraction_bits_(detail::larger(bits_of(dtype) - 1 - row_of(dtype).exponent_bits, 0)),
        bias_((1 << (row_of(dtype).exponent_bits - 1)) -
              (specials_ == Specials::unsigned_zero ? 0 : 1)),
        sign_(std::uint32_t{1} << (row_of(dtype).exponent_bits + fraction_bits_)) {}

  constexpr Specials specials() const { return specials_; }
  constexpr int fraction_bits() const { return fraction_bits_; }
  constexpr int bias() const { return bias_; }
  constexpr std::uint32_t sign_bit() const { return sign_; }

  /// The code of the largest finite value.
  constexpr std::uint32_t largest_code() const {
    if (specials_ == Specials::ieee) {
      return sign_ - unit() - 1;
    }
    return specials_ == Specials::nan || specials_ == Specials::powers ? sign_ - 2 : sign_ - 1;
  }
  constexpr double largest() const { return decode(largest_code()); }

  /// The float32 with the same exponent and fraction as a code, read as a normal number.
  constexpr std::uint32_t as_float_bits(std::uint32_t code) const {
    return (code << (23 - fraction_bits_)) + (static_cast<std::uint32_t>(127 - bias_) << 23);
  }

  constexpr double decode(std::uint32_t bits) const {
    using namespace detail;
    const std::uint32_t size = bits & (sign_ - 1);
    const auto exponent = static_cast<int>(size >> fraction_bits_);
    const std::uint32_t fraction = size & (unit() - 1);
    std::uint64_t wide = double_infinity | std::uint64_t{1} << 51;
    if (size > largest_code() && specials_ == Specials::ieee) {
      wide = double_infinity | std::uint64_t{fraction} << (52 - fraction_bits_);
    } else if (size <= largest_code() && !(specials_ == Specials::unsigned_zero && bits == sign_)) {
      const bool is_normal = exponent > 0 || specials_ == Specials::powers;
      const double significand = fraction + (is_normal ? unit() : 0);
      wide = bit_cast<std::uint64_t>(
          times(significand, two_to_the((is_normal ? exponent : 1) - bias_ - fraction_bits_)));
    }
    return bit_cast<double>(wide | ((bits & sign_) != 0 ? double_sign : 0));
  }

  /// To the nearest, as ml_dtypes does. What is too large after rounding becomes infinity, or else
  /// NaN, or else the largest value; with `saturate` always the last. A type without NaN turns one
  /// into a zero of the other sign.
  constexpr std::uint32_t encode(double value, bool saturate = false,
                                 Ties ties = Ties::even) const {
    using namespace detail;
    if (specials_ == Specials::powers) {
      return encode_power(value, saturate);
    }
    const std::uint32_t sign = has_sign(value) ? sign_ : 0;
    if (is_nan(value)) {
      return nan(sign);
    }
    const std::int64_t size = unbounded_code(value, ties);
    if (size == 0 && specials_ == Specials::unsigned_zero) {
      return 0;
    }
    if (size <= largest_code()) {
      return sign | static_cast<std::uint32_t>(size);
    }
    if (saturate || specials_ == Specials::none) {
      return sign | largest_code();
    }
    return specials_ == Specials::ieee ? sign | (largest_code() + 1) : nan(sign);
  }

  /// The code of the magnitude, as if the exponent had no upper end.
  constexpr std::int64_t unbounded_code(double value, Ties ties = Ties::even) const {
    using namespace detail;
    if (is_zero(value)) {
      return 0;
    }
    const Decomposed parts = decompose(value);
    const int unbounded = parts.exponent - 1 + bias_;
    const int exponent = larger(unbounded, 1);
    const int dropped = smaller(52 - fraction_bits_ + exponent - unbounded, 60);
    const bool grows = tie_grows(ties, has_sign(value), (parts.significand >> dropped) % 2 != 0);
    const std::int64_t kept =
        (parts.significand + power_of_two(dropped - 1) - (grows ? 0 : 1)) >> dropped;
    // The leading bit adds one to the exponent, as does a carry out of the fraction.
    return std::int64_t{exponent - 1} * unit() + kept;
  }

  /// `sign` is 0 or `sign_bit()`.
  constexpr std::uint32_t nan(std::uint32_t sign = 0) const {
    switch (specials_) {
      case Specials::ieee:
        return sign | (sign_ - unit() / 2);
      case Specials::unsigned_zero:
        return sign_;
      case Specials::none:
        return sign ^ sign_;
      default:
        return sign | (sign_ - 1);
    }
  }

 private:
  constexpr std::uint32_t unit() const { return std::uint32_t{1} << fraction_bits_; }

  /// 1.5 goes up. There is no code for 0 or a negative number.
  constexpr std::uint32_t encode_power(double value, bool saturate) const {
    using namespace detail;
    if (is_nan(value) || (is_zero(value) ? !saturate : has_sign(value))) {
      return nan();
    }
    const Decomposed parts = decompose(value);
    const auto code = static_cast<int>(parts.exponent - 1 + bias_ + (parts.significand >> 51) % 2);
    const auto most = static_cast<int>(saturate ? largest_code() : nan());
    return is_zero(value) ? 0 : static_cast<std::uint32_t>(clamped(code, 0, most));
  }

  Specials specials_;
  int fraction_bits_;
  int bias_;
  std::uint32_t sign_;
};

}  // namespace qnpu
