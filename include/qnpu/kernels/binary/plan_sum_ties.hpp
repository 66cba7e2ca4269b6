// Finds the `SumTies` of an 8-bit add or sub whose scales are in a simple ratio.
//
// With each operand's steps from its zero point, the result is
// `floor((major * its numerator + minor * its numerator + half) / parts)`, or at a tie one less.
// There the accumulator and the least one that gives the upper result differ by little: by a level
// that depends on the minor operand alone, less a threshold that depends on the result alone.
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
        minor_(sum_.weights[1] <= sum_.weights[0] ? 1 : 0) {}

  /// `line` is that of the output stage's multiplier, `last`.
  bool find(const simd::PackedMultiplier& last, const simd::RealAffine& affine,
            simd::SumTies& ties) {
    if (!find_fractions() || !fit_sum(ties) || !fit_level(ties.level)) {
      return false;
    }
    find_thresholds(last, affine);
    const bool has_level = least_level_ != 0 || most_level_ != 0;
    if (!has_level && fit_by_sign(ties)) {
      return true;
    }
    ties.cause = has_level ? simd::SumTies::Cause::level : simd::SumTies::Cause::drift;
    // The excess is as fine as 16 bits allow. Each scale rounds it another way.
    const double drift = static_cast<double>(numerator_of_major()) / affine.slope -
                         static_cast<double>(unit_) * parts_;
    const std::int64_t reach = larger(-least_level_, most_level_) + 3 * numerator_of_major();
    const double finest = smaller(16000 / static_cast<double>(reach),
                                  0.499 * divisor_ / (simd::absolute(drift) + 0x1p-20));
    const std::int32_t gain = ties.level.gains.of[minor_];
    std::int32_t scale = static_cast<std::int32_t>(finest) / gain * gain;
    for (int attempt = 0; attempt < 16 && scale > 0; ++attempt, scale -= gain) {
      ties.drift = narrow(simd::nearest_whole(-drift * scale * 65536 / divisor_));
      if (fit_limits(scale, ties)) {
        ties.level.rounded_weight = narrow(rounded_weight_ * scale);
        ties.level.steps_weight = narrow(steps_weight_ * (scale / gain));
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

  std::int64_t numerator_of_major() const { return numerators_[1 - minor_]; }
  const BinaryOperand& operand(int index) const {
    return index == 0 ? params_.left : params_.right;
  }
  std::int64_t term_of(int index, std::int32_t flipped) const {
    return reference::binary_term(params_, operand(index), sum_.code_of(index, flipped));
  }

  /// False unless the fractions give every result but those at a tie, and there are ties.
  bool find_fractions() {
    const int first = simd::simple_denominator(sum_.weights[0]);
    parts_ = first * simd::simple_denominator(sum_.weights[1] * first);
    if (parts_ < 2 || (sum_.weights[0] + sum_.weights[1]) * parts_ > 127.25) {
      return false;
    }
    const double half = simd::nearest_whole(real_.offset * parts_);
    half_ = static_cast<std::int32_t>(half);
    double miss = real_.error + larger(simd::absolute(real_.offset - half / parts_),
                                       simd::absolute(real_.negative_offset - half / parts_));
    for (int i = 0; i < 2; ++i) {
      const double numerator = simd::nearest_whole(sum_.weights[i] * parts_);
      numerators_[i] = static_cast<std::int32_t>(numerator);
      miss += 255 * simd::absolute(sum_.weights[i] - numerator / parts_);
    }
    // The major operand's term is its steps times a whole number.
    const BinaryOperand& major = operand(1 - minor_);
    const bool is_lifted = params_.form == BinaryForm::lifted;
    unit_ = is_lifted ? power_of_two(params_.lift - 1) : larger(major.weight, -major.weight);
    const bool is_halved = renormalized(major.multiplier) == Multiplier{power_of_two(30), 0};
    return miss * parts_ < 0.25 && (!is_lifted || is_halved);
  }

  /// Sums lie midway between two multiples of the nudge, so a rough reciprocal divides them.
  bool fit_sum(simd::SumTies& ties) {
    base_ = params_.stage.zero_point - simd::origin_of(params_.stage.bounds);
    const std::int32_t centre = half_ + base_ * parts_ - numerators_[0] * sum_.zero_points[0] -
                                numerators_[1] * sum_.zero_points[1];
    const std::int32_t total = numerators_[0] + numerators_[1];
    // Sums saturate only where the whole part does.
    const std::int32_t widest = larger(larger(centre, -centre) + 1, 129 * parts_);
    const std::int32_t nudge = smaller(255 / total, 32767 / widest) / 2 * 2;
    if (nudge == 0) {
      return false;
    }
    divisor_ = parts_ * nudge;
    const int shift = bit_length(static_cast<std::uint64_t>(divisor_ - 1)) - 2;
    const double unit = two_to_the(16 + shift);
    const double reciprocal = simd::nearest_whole(unit / divisor_);
    ties.flips = sum_.flips;
    ties.weights = {{static_cast<std::uint8_t>(numerators_[0] * nudge),
                     static_cast<std::uint8_t>(numerators_[1] * nudge)}};
    ties.bias = narrow(centre * nudge - nudge / 2);
    ties.pivot = saturate<std::int16_t>(std::int64_t{base_} * divisor_);
    ties.nudge = narrow(nudge);
    ties.reciprocal = narrow(reciprocal);
    ties.shift = narrow(shift);
    return reciprocal <= 32767 &&
           2 * 129 * parts_ * simd::absolute(reciprocal * divisor_ - unit) < unit;
  }

  /// Tries the ways in which two rounding multiplies may give the minor operand's term.
  bool fit_level(simd::SumTies::Level& level) {
    const BinaryOperand& minor = operand(minor_);
    const bool is_lifted = params_.form == BinaryForm::lifted;
    const double slope = is_lifted ? minor.multiplier.value() * two_to_the(params_.lift)
                                   : simd::absolute(minor.weight);
    const auto whole = static_cast<std::int64_t>(simd::nearest_whole(slope));
    const double fraction = slope - static_cast<double>(whole);
    const int shift = clamped<int>(-renormalized(minor.multiplier).shift, 1, 5);
    const int sign = minor.weight < 0 ? -1 : 1;
    rounded_weight_ = sign * numerator_of_major();
    steps_weight_ = whole * numerator_of_major() - unit_ * numerators_[minor_];
    const auto gives_terms = [&](int gain, int fraction_bits, int halving) {
      const double factor = sign * fraction * two_to_the(fraction_bits) / gain;
      level = {{}, narrow(-gain * sum_.zero_points[minor_]), narrow(factor), narrow(halving)};
      level.gains.of[minor_] = static_cast<std::uint8_t>(gain);
      return simd::absolute(factor) <= 32767 && find_levels(level, whole, sign);
    };
    if (fraction == 0) {
      return gives_terms(1, 15, 0);
    }
    // A halving that is just too large sends ties away from zero, and one too small toward it.
    const int halving = 32768 >> shift;
    return gives_terms(16, 15 + shift, halving + (fraction < 0 ? -1 : 1)) ||
           gives_terms(16, 15 + shift, halving) || gives_terms(larger(16 >> shift, 1), 15, 32767);
  }

  /// Notes the range of the levels. False if the formula misses a term.
  bool find_levels(const simd::SumTies::Level& level, std::int64_t whole, int sign) {
    const auto q15 = [](std::int64_t value, int factor) { return (value * factor + 16384) >> 15; };
    least_level_ = most_level_ = 0;
    for (std::int32_t flipped = -128; flipped < 128; ++flipped) {
      const std::int64_t steps = flipped - sum_.zero_points[minor_];
      const std::int64_t rounded =
          q15(q15(steps * level.gains.of[minor_], level.fraction), level.halving);
      if (sign * rounded + whole * steps != term_of(minor_, flipped)) {
        return false;
      }
      const std::int64_t value = rounded * rounded_weight_ + steps * steps_weight_;
      least_level_ = smaller(least_level_, value);
      most_level_ = larger(most_level_, value);
    }
    return true;
  }

  void find_thresholds(const simd::PackedMultiplier& last, const simd::RealAffine& affine) {
    const auto wrapped = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
    const OutputStage& stage = params_.stage;
    // Neither the clamp nor the range of the codes hides these.
    const std::int32_t reach = 255 * (numerators_[0] + numerators_[1]) / parts_ + 1;
    first_ = larger(stage.bounds.low - stage.zero_point + 1, -reach);
    last_ = smaller(stage.bounds.high - stage.zero_point, reach);
    const double per_step = 1 / affine.slope;
    for (std::int32_t steps = first_; steps <= last_; ++steps) {
      const double real = (steps - (steps > 0 ? affine.offset : affine.negative_offset)) * per_step;
      // It is this accumulator or the next. The excess is small, so its upper bits may wrap.
      const auto nearest = static_cast<std::int64_t>(real < 0 ? real - 0.5 : real + 0.5);
      const std::uint64_t excess = (wrapped(nearest) * wrapped(last.factor) << last.lift) +
                                   wrapped(steps > 0 ? last.bias : last.negative_bias) -
                                   (wrapped(steps) << (32 + last.shift));
      const std::int64_t least = nearest + static_cast<std::int64_t>(excess >> 63);
      thresholds_[steps - first_] =
          least * numerator_of_major() - unit_ * (std::int64_t{steps} * parts_ - half_);
    }
  }

  /// Where all the ties of a sign go the same way.
  bool fit_by_sign(simd::SumTies& ties) const {
    if (first_ > last_) {
      return false;
    }
    const bool go_up[] = {thresholds_[0] <= 0, thresholds_[last_ - first_] <= 0};
    for (std::int32_t steps = first_; steps <= last_; ++steps) {
      if ((thresholds_[steps - first_] <= 0) != go_up[steps > 0 ? 1 : 0]) {
        return false;
      }
    }
    const int lower_nudge = go_up[0] ? ties.nudge : 0;
    ties.cause = simd::SumTies::Cause::sign;
    ties.bias = narrow(ties.bias + lower_nudge);
    ties.pivot = saturate<std::int16_t>(ties.pivot + lower_nudge);
    ties.nudge = narrow((go_up[1] ? ties.nudge : 0) - lower_nudge);
    return true;
  }

  /// At a tie, a level differs from the threshold by a multiple of the major numerator.
  bool fit_limits(std::int64_t scale, simd::SumTies& ties) const {
    // The range of the limit less the jump, for the negative results and the positive ones.
    std::int64_t low[] = {-32768, -32768};
    std::int64_t high[] = {32767, 32767};
    for (std::int32_t steps = first_; steps <= last_; ++steps) {
      const int side = steps > 0 ? 1 : 0;
      const std::int64_t sum = std::int64_t{steps + base_} * divisor_ - ties.nudge / 2;
      const std::int64_t excess = thresholds_[steps - first_] * scale + (sum * ties.drift >> 16);
      low[side] = larger(low[side], excess - numerator_of_major() * scale);
      high[side] = smaller(high[side], excess - 1);
    }
    const std::int64_t limit = first_ <= 0 ? low[0] : low[1];
    const std::int64_t jump = last_ > 0 ? limit - low[1] : 0;
    ties.limit = narrow(limit);
    ties.jump = narrow(jump);
    const std::int64_t reach = scale * larger(-least_level_, most_level_) + larger(jump, -jump);
    return low[0] <= high[0] && low[1] <= high[1] && reach < 16384;
  }

  const BinaryParams& params_;
  const simd::RealSum& real_;
  simd::FlippedSum sum_;
  /// The operand with the smaller scale.
  int minor_;

  std::int32_t parts_ = 0;
  std::int32_t half_ = 0;
  std::int32_t numerators_[2] = {};
  /// What a step of the major operand adds to the accumulator.
  std::int64_t unit_ = 0;

  /// The whole part of 0 steps, and what a step adds to a sum.
  std::int32_t base_ = 0;
  std::int32_t divisor_ = 0;

  // Levels and thresholds count accumulators times the major numerator.
  std::int64_t rounded_weight_ = 0;
  std::int64_t steps_weight_ = 0;
  std::int64_t least_level_ = 0;
  std::int64_t most_level_ = 0;
  /// The least level that gives `first_` steps, and so on up to `last_`.
  std::int64_t thresholds_[255];
  std::int32_t first_ = 0;
  std::int32_t last_ = 0;
};

}  // namespace qnpu::detail
