// Finds the `SumTies` of an 8-bit add or sub whose scales are in a simple ratio.
//
// Such scales put so many results on a rounding tie that estimates fail. The sum itself is a small
// fraction, and a tie's direction is a comparison of two rounding errors: both fit 16-bit lanes.
// Where a check below fails, the plan tries an `AffineSum`, and then takes the estimate.
//
// Let a and b be the operands less their zero points, with a of the larger scale, and with signs
// that make their weights positive.
//
// 1. The weights are close to p/D and q/D, and the rounding offset to h/D. Let N = pa + qb + h.
//    The engine's value, before it is rounded down, is checked to lie within 1/4D of N/D. So its
//    result is floor(N/D), except at a tie, N = kD, where it is k or k - 1.
// 2. For an even gain g, the kernel holds gN - g/2 and divides that by gD. This gives k - 1 at a
//    tie, and k if g is added first. Adding g changes no other result, so the choice need be right
//    at ties only.
// 3. The engine's accumulator is A = Ua + T(b), where U is an integer and T(b) is b's rescaled
//    term. Its output stage is monotonic: let M(k) be the least accumulator that gives k. A tie
//    goes up if A >= M(k). Multiply by p, and put pa = kD - h - qb:
//
//        p (A - M(k)) = e(b) - t(k),  with  e(b) = p T(b) - Uqb,  t(k) = p M(k) - U (kD - h).
//
//    So it goes up if e(b) >= t(k). These are the rounding errors of b's rescale and of the output
//    stage, and both are small.
// 4. The kernel computes e(b) with two rounding multiplies, which are checked on all 256 codes.
// 5. At a tie e(b) - t(k) is a multiple of p, so `e(b) > s` is the same test for any s from
//    t(k) - p up to, but not including, t(k). Within p, t(k) is affine in k for each sign of k. The
//    kernel takes for s a slope, and an offset for each sign, which are checked for every k.
#pragma once

#include <cstdint>

#include "qnpu/kernels/binary/job.hpp"
#include "qnpu/spec/binary.hpp"

namespace qnpu::detail {

class SumTiesFit {
 public:
  SumTiesFit(const simd::RealSum& sum, const BinaryParams& params, DType input)
      : params_(params),
        real_(sum),
        sum_(sum, params, input),
        b_(sum_.weights[1] <= sum_.weights[0] ? 1 : 0) {}

  /// `affine` is that of the output stage's multiplier, `last`.
  bool find(const simd::PackedMultiplier& last, const simd::RealAffine& affine,
            simd::SumTies& ties) {
    if (!find_fractions() || !fit_sum(ties) || !fit_operand_error(ties.operand_error)) {
      return false;
    }
    find_stage_errors(last, affine);
    const bool has_operand_error = least_error_ != 0 || most_error_ != 0;
    if (!has_operand_error && fit_by_sign(ties)) {
      return true;
    }
    ties.cause = has_operand_error ? simd::SumTies::Cause::operand : simd::SumTies::Cause::result;
    // The errors are scaled up as far as 16 bits allow. Each scale rounds the slope another way.
    const double slope = static_cast<double>(numerator_a()) / affine.slope -
                         static_cast<double>(unit_) * denominator_;
    const std::int64_t reach = larger(-least_error_, most_error_) + 3 * numerator_a();
    const double finest = smaller(16000 / static_cast<double>(reach),
                                  0.499 * divisor_ / (simd::absolute(slope) + 0x1p-20));
    const std::int32_t gain = ties.operand_error.weights.of[b_];
    std::int32_t scale = static_cast<std::int32_t>(finest) / gain * gain;
    for (int attempt = 0; attempt < 16 && scale > 0; ++attempt, scale -= gain) {
      ties.error_slope = narrow(simd::nearest_whole(-slope * scale * 65536 / divisor_));
      if (fit_threshold(scale, ties)) {
        ties.operand_error.rounded_weight = narrow(rounded_weight_ * scale);
        ties.operand_error.steps_weight = narrow(steps_weight_ * (scale / gain));
        return true;
      }
    }
    return false;
  }

 private:
  template <class Number>
  static constexpr std::int16_t narrow(Number value) {
    return static_cast<std::int16_t>(static_cast<std::int64_t>(value));
  }

  std::int64_t numerator_a() const { return numerators_[1 - b_]; }
  const BinaryOperand& operand(int index) const {
    return index == 0 ? params_.left : params_.right;
  }
  std::int64_t term_of(int index, std::int32_t flipped) const {
    return reference::binary_term(params_, operand(index), sum_.code_of(index, flipped));
  }

  /// Step 1. False unless the fractions give every result but those at a tie, and there are ties.
  bool find_fractions() {
    const int first = simd::simple_denominator(sum_.weights[0]);
    denominator_ = first * simd::simple_denominator(sum_.weights[1] * first);
    if (denominator_ < 2 || (sum_.weights[0] + sum_.weights[1]) * denominator_ > 127.25) {
      return false;
    }
    const double half = simd::nearest_whole(real_.offset * denominator_);
    half_ = static_cast<std::int32_t>(half);
    double miss = real_.error + larger(simd::absolute(real_.offset - half / denominator_),
                                       simd::absolute(real_.negative_offset - half / denominator_));
    for (int i = 0; i < 2; ++i) {
      const double numerator = simd::nearest_whole(sum_.weights[i] * denominator_);
      numerators_[i] = static_cast<std::int32_t>(numerator);
      miss += 255 * simd::absolute(sum_.weights[i] - numerator / denominator_);
    }
    // Operand a's term must be its steps times a whole number.
    const BinaryOperand& operand_a = operand(1 - b_);
    const bool is_lifted = params_.form == BinaryForm::lifted;
    unit_ =
        is_lifted ? power_of_two(params_.lift - 1) : larger(operand_a.weight, -operand_a.weight);
    const bool is_halved = renormalized(operand_a.multiplier) == Multiplier{power_of_two(30), 0};
    return miss * denominator_ < 0.25 && (!is_lifted || is_halved);
  }

  /// Step 2. A sum is at least g/2 from a multiple of gD, so a rough reciprocal divides it exactly.
  bool fit_sum(simd::SumTies& ties) {
    base_ = params_.stage.zero_point - simd::origin_of(params_.stage.bounds);
    const std::int32_t centre = half_ + base_ * denominator_ -
                                numerators_[0] * sum_.zero_points[0] -
                                numerators_[1] * sum_.zero_points[1];
    const std::int32_t total = numerators_[0] + numerators_[1];
    // Sums saturate only where the whole part does.
    const std::int32_t widest = larger(larger(centre, -centre) + 1, 129 * denominator_);
    const std::int32_t gain = smaller(255 / total, 32767 / widest) / 2 * 2;
    if (gain == 0) {
      return false;
    }
    divisor_ = denominator_ * gain;
    const int shift = bit_length(static_cast<std::uint64_t>(divisor_ - 1)) - 2;
    const double unit = two_to_the(16 + shift);
    const double reciprocal = simd::nearest_whole(unit / divisor_);
    ties.flips = sum_.flips;
    ties.weights = {{static_cast<std::uint8_t>(numerators_[0] * gain),
                     static_cast<std::uint8_t>(numerators_[1] * gain)}};
    ties.bias = narrow(centre * gain - gain / 2);
    ties.zero_sum = saturate<std::int16_t>(std::int64_t{base_} * divisor_);
    ties.round_up = narrow(gain);
    ties.reciprocal = narrow(reciprocal);
    ties.shift = narrow(shift);
    return reciprocal <= 32767 &&
           2 * 129 * denominator_ * simd::absolute(reciprocal * divisor_ - unit) < unit;
  }

  /// Step 4. Tries the ways in which two rounding multiplies may give T(b).
  bool fit_operand_error(simd::SumTies::OperandError& error) {
    const BinaryOperand& operand_b = operand(b_);
    const bool is_lifted = params_.form == BinaryForm::lifted;
    const double slope = is_lifted ? operand_b.multiplier.value() * two_to_the(params_.lift)
                                   : simd::absolute(operand_b.weight);
    const auto whole = static_cast<std::int64_t>(simd::nearest_whole(slope));
    const double fraction = slope - static_cast<double>(whole);
    const int shift = clamped<int>(-renormalized(operand_b.multiplier).shift, 1, 5);
    const int sign = operand_b.weight < 0 ? -1 : 1;
    rounded_weight_ = sign * numerator_a();
    steps_weight_ = whole * numerator_a() - unit_ * numerators_[b_];
    const auto gives_terms = [&](int gain, int fraction_bits, int halving) {
      const double factor = sign * fraction * two_to_the(fraction_bits) / gain;
      error = {{}, narrow(-gain * sum_.zero_points[b_]), narrow(factor), narrow(halving)};
      error.weights.of[b_] = static_cast<std::uint8_t>(gain);
      return simd::absolute(factor) <= 32767 && find_operand_errors(error, whole, sign);
    };
    if (fraction == 0) {
      return gives_terms(1, 15, 0);
    }
    // A halving that is just too large sends ties away from zero, and one too small toward it.
    const int halving = 32768 >> shift;
    return gives_terms(16, 15 + shift, halving + (fraction < 0 ? -1 : 1)) ||
           gives_terms(16, 15 + shift, halving) || gives_terms(larger(16 >> shift, 1), 15, 32767);
  }

  /// Notes the range of e(b). False if the formula misses T(b) for any code.
  bool find_operand_errors(const simd::SumTies::OperandError& error, std::int64_t whole, int sign) {
    const auto q15 = [](std::int64_t value, int factor) { return (value * factor + 16384) >> 15; };
    least_error_ = most_error_ = 0;
    for (std::int32_t flipped = -128; flipped < 128; ++flipped) {
      const std::int64_t steps = flipped - sum_.zero_points[b_];
      const std::int64_t rounded =
          q15(q15(steps * error.weights.of[b_], error.fraction), error.halving);
      if (sign * rounded + whole * steps != term_of(b_, flipped)) {
        return false;
      }
      const std::int64_t value = rounded * rounded_weight_ + steps * steps_weight_;
      least_error_ = smaller(least_error_, value);
      most_error_ = larger(most_error_, value);
    }
    return true;
  }

  /// Step 3: t(k) for each result that can occur.
  void find_stage_errors(const simd::PackedMultiplier& last, const simd::RealAffine& affine) {
    const auto wrapped = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
    const OutputStage& stage = params_.stage;
    // Neither the clamp nor the range of the codes hides these.
    const std::int32_t reach = 255 * (numerators_[0] + numerators_[1]) / denominator_ + 1;
    first_ = larger(stage.bounds.low - stage.zero_point + 1, -reach);
    last_ = smaller(stage.bounds.high - stage.zero_point, reach);
    const double per_step = 1 / affine.slope;
    for (std::int32_t steps = first_; steps <= last_; ++steps) {
      const double real = (steps - (steps > 0 ? affine.offset : affine.negative_offset)) * per_step;
      // It is this accumulator or the next. The difference is small, so its upper bits may wrap.
      const auto nearest = static_cast<std::int64_t>(real < 0 ? real - 0.5 : real + 0.5);
      const std::uint64_t difference = (wrapped(nearest) * wrapped(last.factor) << last.lift) +
                                       wrapped(steps > 0 ? last.bias : last.negative_bias) -
                                       (wrapped(steps) << (32 + last.shift));
      const std::int64_t least = nearest + static_cast<std::int64_t>(difference >> 63);
      stage_errors_[steps - first_] =
          least * numerator_a() - unit_ * (std::int64_t{steps} * denominator_ - half_);
    }
  }

  /// Where all the ties of a sign go the same way.
  bool fit_by_sign(simd::SumTies& ties) const {
    if (first_ > last_) {
      return false;
    }
    const bool go_up[] = {stage_errors_[0] <= 0, stage_errors_[last_ - first_] <= 0};
    for (std::int32_t steps = first_; steps <= last_; ++steps) {
      if ((stage_errors_[steps - first_] <= 0) != go_up[steps > 0 ? 1 : 0]) {
        return false;
      }
    }
    const int negative_round_up = go_up[0] ? ties.round_up : 0;
    ties.cause = simd::SumTies::Cause::sign;
    ties.bias = narrow(ties.bias + negative_round_up);
    ties.zero_sum = saturate<std::int16_t>(ties.zero_sum + negative_round_up);
    ties.round_up = narrow((go_up[1] ? ties.round_up : 0) - negative_round_up);
    return true;
  }

  /// Step 5. False unless one offset for each sign puts the affine bound within every interval.
  bool fit_threshold(std::int64_t scale, simd::SumTies& ties) const {
    // The range of that offset, for the results up to 0 and for the positive ones.
    std::int64_t low[] = {-32768, -32768};
    std::int64_t high[] = {32767, 32767};
    for (std::int32_t steps = first_; steps <= last_; ++steps) {
      const int side = steps > 0 ? 1 : 0;
      const std::int64_t sum = std::int64_t{steps + base_} * divisor_ - ties.round_up / 2;
      const std::int64_t difference =
          stage_errors_[steps - first_] * scale + (sum * ties.error_slope >> 16);
      low[side] = larger(low[side], difference - numerator_a() * scale);
      high[side] = smaller(high[side], difference - 1);
    }
    const std::int64_t threshold = first_ <= 0 ? low[0] : low[1];
    const std::int64_t positive_offset = last_ > 0 ? threshold - low[1] : 0;
    ties.threshold = narrow(threshold);
    ties.positive_offset = narrow(positive_offset);
    const std::int64_t reach =
        scale * larger(-least_error_, most_error_) + larger(positive_offset, -positive_offset);
    return low[0] <= high[0] && low[1] <= high[1] && reach < 16384;
  }

  const BinaryParams& params_;
  const simd::RealSum& real_;
  simd::FlippedSum sum_;
  /// Which operand is b.
  int b_;

  std::int32_t denominator_ = 0;
  std::int32_t half_ = 0;
  std::int32_t numerators_[2] = {};
  /// U.
  std::int64_t unit_ = 0;

  /// The whole part of a result of 0, and gD.
  std::int32_t base_ = 0;
  std::int32_t divisor_ = 0;

  // The weights of e(b), and its range.
  std::int64_t rounded_weight_ = 0;
  std::int64_t steps_weight_ = 0;
  std::int64_t least_error_ = 0;
  std::int64_t most_error_ = 0;
  /// t(k), for k from `first_` to `last_`.
  std::int64_t stage_errors_[255];
  std::int32_t first_ = 0;
  std::int32_t last_ = 0;
};

}  // namespace qnpu::detail
