// Every engine's 8-bit add and sub as one estimate: two weights, a bias and a window.
#pragma once

#include <cstdint>

#include "qnpu/kernels/binary/job_formulas.hpp"
#include "qnpu/simd/estimate.hpp"
#include "qnpu/spec/binary.hpp"

namespace qnpu::simd {

constexpr double absolute(double value) {
  return value < 0 ? -value : value;
}

/// With `sum = left * weights[0] + right * weights[1] + centre` on the raw codes, the steps are
/// `floor(sum + (sum < 0 ? negative_offset : offset) + e)` for some `e` within `error`.
struct RealSum {
  double weights[2] = {};
  double centre = 0;
  double offset = 0;
  double negative_offset = 0;
  double error = 0;
  std::int32_t zero_point = 0;

  /// `last` is the output stage, for the forms that have one.
  static RealSum of(const BinaryParams& params, RealAffine last) {
    using detail::widen;
    const BinaryForm form = params.form;
    const bool has_stage = form == BinaryForm::lifted || form == BinaryForm::weighted;
    if (!has_stage) {
      last = {form == BinaryForm::reals ? 1 / widen(params.output_scale) : 1, 0.5, 0.5};
    }
    RealSum sum{{}, 0, last.offset, last.negative_offset, 0, params.stage.zero_point};
    // A smaller slope has offsets with more digits than a double.
    sum.error = last.slope < 0x1p-22 ? 0x1p-50 : 0;
    const BinaryOperand* operands[] = {&params.left, &params.right};
    double reach = 256;
    for (int i = 0; i < 2; ++i) {
      double inner = has_stage ? operands[i]->weight : widen(operands[i]->scale);
      if (form == BinaryForm::lifted) {
        inner *= operands[i]->multiplier.value() * detail::two_to_the(params.lift);
        sum.error += inner == static_cast<std::int32_t>(inner) ? 0 : last.slope;
      }
      sum.weights[i] = inner * last.slope;
      sum.centre -= sum.weights[i] * operands[i]->zero_point;
      reach += 256 * absolute(sum.weights[i]);
    }
    if (form == BinaryForm::fused_floats) {
      sum.centre = widen(params.offset) - sum.zero_point;
    }
    // No rule rounds to float32 more than six times on the way from a code to the result.
    if (!has_stage || is_float(params.inner_rounding) || is_float(params.stage.rounding) ||
        is_in_double(params.stage.formula)) {
      sum.error += 6 * 0x1p-24 * reach;
    }
    // Near the ends of float32 a real number overflows or loses its bits.
    if (form == BinaryForm::reals && (last.slope < 0x1p-80 || last.slope > 0x1p80)) {
      sum.error = 1;
    }
    return sum;
  }
};

/// A `RealSum` over codes that an XOR has made int8 with weights of at least 0.
struct FlippedSum {
  BytePair flips;
  double weights[2] = {};
  /// What each operand's zero point has become.
  std::int32_t zero_points[2] = {};
  /// Of the whole parts, before any offset.
  double centre = 0;

  FlippedSum(const RealSum& sum, const BinaryParams& params, DType input)
      : centre(sum.centre + sum.zero_point - origin_of(params.stage.bounds)),
        lowest_(static_cast<std::int32_t>(lowest_code(input))) {
    const int to_int8 = lowest_ + 128;
    for (int i = 0; i < 2; ++i) {
      // Flipping every bit of an int8 negates it and takes off 1.
      const bool negates = sum.weights[i] < 0;
      const std::int32_t zero_point = (i == 0 ? params.left : params.right).zero_point - to_int8;
      flips.of[i] = static_cast<std::uint8_t>(negates ? 255 - to_int8 : to_int8);
      weights[i] = absolute(sum.weights[i]);
      zero_points[i] = negates ? -1 - zero_point : zero_point;
      centre += sum.weights[i] * (to_int8 - (negates ? 1 : 0));
    }
  }

  /// The code that an operand's flipped value stands for.
  std::int32_t code_of(int operand, std::int32_t flipped) const {
    return (((flipped ^ flips.of[operand]) - lowest_) & 255) + lowest_;
  }

 private:
  std::int32_t lowest_;
};

/// `(left * gains[0] * factors[0] + right * gains[1] * factors[1] + bias) >> shift`, on the codes
/// as int8. A weight is a product because one 16-bit factor has too few digits, while the byte
/// multiply that applies the gain also widens the codes. The default is never trusted.
struct SumEstimate {
  std::uint8_t gains[2] = {};
  std::int16_t factors[2] = {};
  std::int32_t bias = 0;
  std::int32_t shift = 0;
  /// 0 where the scales have so few digits that the sum is exact, as it must be to settle their
  /// many ties. Then one of the offsets is added to it, by its sign.
  std::int32_t window = 1;
  std::int32_t offset = 0;
  std::int32_t negative_offset = 0;

  /// A weight that misses by `tolerance` in its last place is good enough.
  static SumEstimate of(const RealSum& sum, DType input, Bounds bounds, double tolerance) {
    const double total = absolute(sum.weights[0]) + absolute(sum.weights[1]);
    if (total > 64 || sum.error > widest_error) {
      return {};
    }
    const double centre =
        sum.centre + (input == DType::uint8 ? 128 * (sum.weights[0] + sum.weights[1]) : 0);
    const std::int32_t base = sum.zero_point - origin_of(bounds);
    // As many fraction bits as the sum and the weights have room for.
    const double reach =
        128 * total + detail::larger(absolute(centre), absolute(centre + base)) + 2;
    int bits = 22;
    double unit = detail::two_to_the(bits);
    for (; reach * unit > 0x1p31 || total * unit > 255 * 32767; unit /= 2) {
      --bits;
    }
    SumEstimate estimate;
    estimate.shift = bits - 16;
    double error = sum.error * unit;
    for (int i = 0; i < 2; ++i) {
      error +=
          128 * estimate.factorize(i, sum.weights[i] * unit, sum.error == 0 ? 0.75 : tolerance);
    }
    if (error == 0 && bits >= 16) {
      const auto whole = [&](double real) {
        return static_cast<std::int32_t>(real * unit) + base * (std::int32_t{1} << bits);
      };
      estimate.bias = static_cast<std::int32_t>(centre * unit);
      estimate.window = 0;
      estimate.offset = whole(sum.offset);
      estimate.negative_offset = whole(sum.negative_offset);
      return estimate;
    }
    error += absolute(sum.offset - sum.negative_offset) / 2 * unit + 2;
    if (bits < 16 || error > widest_error * unit) {
      return {};
    }
    const double middle = centre + base + (sum.offset + sum.negative_offset) / 2;
    estimate.bias = static_cast<std::int32_t>(middle * unit + error);
    estimate.window = static_cast<std::int32_t>(2 * error * 65536 / unit) + 1;
    return estimate;
  }

 private:
  /// Beyond this, too many packets would be computed twice.
  static constexpr double widest_error = 0x1p-9;

  /// Finds a product near `weight`, and returns how far off it is.
  double factorize(int operand, double weight, double tolerance) {
    const double size = absolute(weight);
    double least_miss = 256;
    for (int gain = static_cast<int>(size / 32767.25) + 1; gain < 256 && least_miss > tolerance;
         ++gain) {
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative.
      const int factor = static_cast<int>(size / gain + 0.5);
      if (const double miss = absolute(size - gain * factor); miss < least_miss) {
        least_miss = miss;
        gains[operand] = static_cast<std::uint8_t>(gain);
        factors[operand] = static_cast<std::int16_t>(weight < 0 ? -factor : factor);
      }
    }
    return least_miss;
  }
};

}  // namespace qnpu::simd
