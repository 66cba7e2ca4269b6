// A binary64 scale as the rational number that it is.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/quant/round.hpp"

namespace qnpu::detail {

/// significand / 2^bits, for a positive scale from 1e-200 to 1e200.
class ExactScale {
 public:
  explicit ExactScale(double scale) : value_(scale) {
    const Decomposed parts = decompose(scale);
    const int zeros = detail::trailing_zeros(parts.significand);
    significand_ = parts.significand >> zeros;
    bits_ = 53 - parts.exponent - zeros;
  }

  double value() const { return value_; }

  /// The first accumulator whose product is at least `halves` / 2. One beyond int32 is cut short.
  std::int64_t first_reaching(std::int64_t halves) const {
    constexpr std::int64_t beyond = power_of_two(32);
    const double estimate = over(static_cast<double>(halves), times(2.0, value_));
    std::int64_t accumulator = round_real(estimate, Direction::floor);
    if (accumulator <= -beyond || accumulator >= beyond) {
      return clamped(accumulator, -beyond, beyond);
    }
    // The estimate is off by far less than 1, so its floor is never past the answer.
    while (shift_product(accumulator, significand_, bits_ - 1, Direction::floor) < halves) {
      ++accumulator;
    }
    return accumulator;
  }

  /// The accumulators whose products lie from `low_halves` / 2 to `high_halves` / 2.
  Interval between(std::int64_t low_halves, std::int64_t high_halves) const {
    return {first_reaching(low_halves), 1 - first_reaching(-high_halves)};
  }

  /// Whether the product is exactly halfway between two integers.
  bool is_tie(std::int64_t accumulator) const {
    return accumulator != 0 && detail::trailing_zeros(magnitude(accumulator)) == bits_ - 1;
  }

  std::int64_t ties_in(Interval accumulators) const {
    if (bits_ < 1 || bits_ > 32) {
      return 0;
    }
    const auto ties_below = [this](std::int64_t end) {
      return (end - 1 + power_of_two(bits_ - 1)) >> bits_;
    };
    return ties_below(accumulators.end) - ties_below(accumulators.begin);
  }

  /// `steps - accumulator x scale`. The whole parts cancel as integers, so that sums over 2^32
  /// accumulators lose nothing.
  double error(std::int64_t steps, std::int64_t accumulator) const {
    const std::int64_t whole =
        shift_product(accumulator, significand_, bits_, Direction::toward_zero);
    const Wide product = wide_product(magnitude(accumulator), magnitude(significand_));
    const double fraction = plus(times(low_part(product.high, bits_ - 64), two_to_the(64 - bits_)),
                                 times(low_part(product.low, bits_), two_to_the(-bits_)));
    return minus(static_cast<double>(steps - whole), accumulator < 0 ? -fraction : fraction);
  }

 private:
  static double low_part(std::uint64_t word, int bits) {
    const std::uint64_t mask =
        bits >= 64 ? highest<std::uint64_t> : (std::uint64_t{1} << larger(bits, 0)) - 1;
    return static_cast<double>(word & mask);
  }

  double value_;
  /// Odd.
  std::int64_t significand_ = 1;
  int bits_ = 0;
};

}  // namespace qnpu::detail
