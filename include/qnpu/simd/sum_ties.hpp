// The `lifted` add and sub with scales in a simple ratio, which put many sums at a tie.
//
// Each weight is then a fraction with one small denominator, but for a few last bits. So 16-bit
// arithmetic gives the result, or at a tie the two results to choose from. There the accumulator is
// near the least one that gives the upper result, so their low 16 bits tell which is the greater.
#pragma once

#include <cstdint>

#include "qnpu/simd/sum_estimate.hpp"

namespace qnpu::simd {

/// The low 16 bits of `(value * slope + (value < 0 ? negative_bias : bias)) >> 16`.
struct FixedLine {
  std::int64_t slope = 0;
  std::int64_t bias = 0;
  std::int64_t negative_bias = 0;
};

/// `sum = left * weights[0] + right * weights[1] + bias`, on the codes XORed with `flips` as int8,
/// is odd, and so never on a boundary. The steps are `(sum * reciprocal) >> (16 + shift)`, or the
/// same of `sum + 2` where `term` is at least the `threshold` of those steps.
struct SumTies {
  /// In a shorter run, fitting the threshold would take longer than it saves.
  static constexpr std::int64_t least_elements = 2048;

  std::uint8_t flips[2] = {};
  std::uint8_t weights[2] = {};
  std::int16_t bias = 0;
  std::int16_t reciprocal = 0;
  std::int32_t shift = 0;
  /// Of the operand that is not halved, by its code less its zero point. The other's low bits are
  /// 0.
  FixedLine term;
  /// The least accumulator that gives more than so many steps.
  FixedLine threshold;

  /// Each of these returns whether its part is exact. `slope` is the output stage's.
  bool fit_sum(const RealSum& sum, double slope, const BinaryParams& params, DType input) {
    const int first = simple_denominator(RealSum::size(sum.weights[0]));
    const int parts = first * simple_denominator(RealSum::size(sum.weights[1]) * first);
    const double total = RealSum::size(sum.weights[0]) + RealSum::size(sum.weights[1]);
    if (parts < 2 || parts > largest_simple_denominator || total * parts > 127.25) {
      return false;
    }
    // The steps are `floor((centre + the weighted codes) / parts)`, to within `miss`.
    double centre = nearest_whole(sum.offset * parts);
    double miss = sum.error + detail::larger(RealSum::size(sum.offset - centre / parts),
                                             RealSum::size(sum.negative_offset - centre / parts));
    const std::int32_t zero_points[] = {params.left.zero_point, params.right.zero_point};
    const int to_int8 = input == DType::uint8 ? 128 : 0;
    for (int i = 0; i < 2; ++i) {
      const double numerator = nearest_whole(sum.weights[i] * parts);
      miss += 255 * RealSum::size(sum.weights[i] - numerator / parts);
      // Flipping every bit of an int8 negates it and takes off 1.
      flips[i] = static_cast<std::uint8_t>(numerator < 0 ? 255 - to_int8 : to_int8);
      weights[i] = static_cast<std::uint8_t>(2 * RealSum::size(numerator));
      centre += numerator * (to_int8 - zero_points[i] - (numerator < 0 ? 1 : 0));
    }
    const double reach = 128 * (weights[0] + weights[1]) + 2 * RealSum::size(centre) + 1;
    // As many bits as the reciprocal has room for.
    shift = detail::bit_length(static_cast<std::uint64_t>(parts - 1)) - 1;
    const double unit = detail::two_to_the(16 + shift);
    const double nearest = nearest_whole(unit / (2 * parts));
    const bool divides = reach <= 32767 && reach * RealSum::size(nearest * 2 * parts - unit) < unit;
    if (!divides || miss > 32000 * slope || miss * parts > 0.5) {
      return false;
    }
    bias = static_cast<std::int16_t>(2 * centre - 1);
    reciprocal = static_cast<std::int16_t>(nearest);
    return true;
  }

  /// For the term `rescale(value x 2^lift) x sign`. Both biases come out under 2^16.
  bool fit_term(const PackedMultiplier& rescale, int lift, std::int32_t sign) {
    const std::int64_t factor = rescale.factor * detail::power_of_two(lift + rescale.lift);
    const int dropped = 16 + rescale.shift;
    term = {factor >> dropped, rescale.bias >> dropped, rescale.negative_bias >> dropped};
    if (sign < 0) {
      term = {-term.slope, 65535 - term.bias, 65535 - term.negative_bias};
    }
    return factor % detail::power_of_two(dropped) == 0;
  }

  /// `line` is that of `last`.
  bool fit_threshold(const PackedMultiplier& last, const RealLine& line, const OutputStage& stage) {
    const std::int32_t lowest = stage.bounds.low - stage.zero_point;
    const std::int32_t count = stage.bounds.high - stage.bounds.low;
    const double per_step = 1 / line.slope;
    std::int64_t least[255];
    for (std::int32_t i = 0; i < count; ++i) {
      const std::int32_t steps = lowest + i + 1;
      const double real = (steps - (steps > 0 ? line.offset : line.negative_offset)) * per_step;
      // It is this accumulator or the next. The excess is small, so its upper bits may wrap.
      const auto nearest = static_cast<std::int64_t>(real < 0 ? real - 0.5 : real + 0.5);
      const std::uint64_t excess = (wrapped(nearest) * wrapped(last.factor) << last.lift) +
                                   wrapped(steps > 0 ? last.bias : last.negative_bias) -
                                   (wrapped(steps) << (32 + last.shift));
      least[i] = (nearest + static_cast<std::int64_t>(excess >> 63)) * 65536;
    }
    // Sixteen bits of slope nearly always draw the same 255 points as the true one.
    for (const double change : {0.5, 1.5, -0.5}) {
      threshold.slope = static_cast<std::int64_t>(per_step * 65536 + change);
      const auto fits = [&](std::int32_t begin, std::int32_t end, std::int64_t& fitted) {
        std::int64_t low = detail::lowest<std::int64_t>;
        std::int64_t high = detail::highest<std::int64_t>;
        for (std::int32_t i = begin; i < end; ++i) {
          const std::int64_t needed = least[i] - (lowest + i) * threshold.slope;
          low = detail::larger(low, needed);
          high = detail::smaller(high, needed + 65535);
        }
        fitted = low;
        return low <= high;
      };
      const std::int32_t zero = detail::clamped<std::int32_t>(-lowest, 0, count);
      if (fits(0, zero, threshold.negative_bias) && fits(zero, count, threshold.bias)) {
        return true;
      }
    }
    return false;
  }

 private:
  static constexpr std::uint64_t wrapped(std::int64_t value) {
    return static_cast<std::uint64_t>(value);
  }
};

}  // namespace qnpu::simd
