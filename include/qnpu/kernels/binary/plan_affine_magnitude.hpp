// Finds an `AffineMagnitude` that steps up at the very accumulators where an 8-bit output stage
// does.
//
// The stage and the formula are both monotonic in the magnitude, so they are equal if all their
// thresholds are. Where no divisor makes them so, the plan takes the estimate.
#pragma once

#include <cstdint>

#include "qnpu/kernels/binary/job_formulas.hpp"
#include "qnpu/simd/estimate.hpp"

namespace qnpu::detail {

class AffineMagnitudeFit {
 public:
  /// `real` is the stage's formula, and no accumulator's magnitude exceeds `most`, which fits 16
  /// bits.
  AffineMagnitudeFit(const OutputStage& stage, Multiplier multiplier, const simd::RealAffine& real,
                     std::int64_t most)
      : stage_(stage), multiplier_(multiplier), real_(real), most_(most) {}

  bool find(simd::AffineMagnitude& affine) {
    if (real_.slope < 0x1p-17 || real_.slope >= 0.5 ||
        stage_.bounds.clamp(stage_.zero_point) != stage_.zero_point || !find_thresholds()) {
      return false;
    }
    // Each divisor rounds the slope another way, and about one in ten fits.
    const std::int64_t largest =
        smaller<std::int64_t>(static_cast<std::int64_t>(65535 / (65536 * real_.slope)), 32768);
    for (std::int64_t divisor = largest; divisor >= 2 && divisor > largest - 256; --divisor) {
      if (fit(divisor, affine)) {
        return true;
      }
    }
    return false;
  }

 private:
  /// The least magnitude of an accumulator of this sign that gives so many steps. It is near
  /// `real`.
  std::int64_t least_for(std::int32_t steps, int sign, double real) const {
    // The float schemes round on the way, by less than this.
    const double doubt = 0x1p-13 / real_.slope;
    auto least = static_cast<std::int64_t>(real - doubt + 1);
    const auto falls_short = [&] {
      const std::int64_t code = stage_.unclamped(sign * least, multiplier_);
      return sign * (code - stage_.zero_point) < steps;
    };
    while (static_cast<double>(least) < real + doubt && falls_short()) {
      ++least;
    }
    return least;
  }

  /// False unless the two signs have the same.
  bool find_thresholds() {
    const std::int32_t above = stage_.bounds.high - stage_.zero_point;
    const std::int32_t below = stage_.zero_point - stage_.bounds.low;
    const double per_step = 1 / real_.slope;
    for (std::int32_t steps = 1; steps <= larger(above, below); ++steps) {
      const std::int64_t positive = least_for(steps, 1, (steps - real_.offset) * per_step);
      const std::int64_t negative =
          least_for(steps, -1, (steps - 1 + real_.negative_offset) * per_step);
      if (steps <= smaller(above, below) && positive != negative) {
        return false;
      }
      thresholds_[count_++] = static_cast<std::int32_t>(steps <= above ? positive : negative);
      if (thresholds_[count_ - 1] > most_) {
        break;
      }
    }
    return true;
  }

  bool fit(std::int64_t divisor, simd::AffineMagnitude& affine) const {
    const int shift = bit_length(static_cast<std::uint64_t>(divisor - 1)) - 1;
    const std::int64_t unit = divisor * 65536;
    const auto factor =
        static_cast<std::int64_t>(simd::nearest_whole(real_.slope * static_cast<double>(unit)));
    // The range of `lead * factor + bias * 2^16` that puts every step in its place.
    std::int64_t low = 0;
    std::int64_t high = unit - 1;
    for (std::int32_t i = 0; i < count_; ++i) {
      const std::int64_t needed = (i + 1) * unit - thresholds_[i] * factor;
      low = larger(low, needed);
      high = smaller(high, needed + factor - 1);
      if (low > high) {
        return false;
      }
    }
    const std::int64_t reciprocal = divide_up(power_of_two(16 + shift), divisor);
    const bool divides = count_ * (reciprocal * divisor - power_of_two(16 + shift)) < reciprocal;
    if (!divides || most_ * factor + high >= power_of_two(32)) {
      return false;
    }
    for (std::int64_t lead = 0; lead <= smaller<std::int64_t>(65535 - most_, 1024); ++lead) {
      const std::int64_t bias = (high - lead * factor) >> 16;
      if (lead * factor + bias * 65536 >= low) {
        const auto narrow = [](std::int64_t value) { return static_cast<std::uint16_t>(value); };
        affine = {narrow(lead), narrow(factor), narrow(bias), narrow(reciprocal), narrow(shift)};
        return true;
      }
    }
    return false;
  }

  OutputStage stage_;
  Multiplier multiplier_;
  simd::RealAffine real_;
  std::int64_t most_;
  /// The least magnitude that gives 1 step, 2 steps, and so on.
  std::int32_t thresholds_[255];
  std::int32_t count_ = 0;
};

}  // namespace qnpu::detail
