// The output stage of the loops that run without vectors.
#pragma once

#include <cstdint>

#include "qnpu/simd/packed_stage.hpp"

namespace qnpu::scalar {

constexpr bool is_linear(const OutputStage& stage, Multiplier multiplier) {
  const bool is_integer = stage.formula == Formula::floor ||
                          (stage.formula == Formula::scheme && !is_float(stage.rounding) &&
                           stage.rounding != Rounding::preshift16);
  return is_integer && multiplier.mantissa >= 0 &&
         multiplier.mantissa <= detail::power_of_two(31) && multiplier.shift <= 30;
}

/// `stage(accumulator, multiplier)` where `is_linear` holds: one product and one shift, as in the
/// vector kernels.
class LinearStage {
 public:
  constexpr LinearStage(const OutputStage& stage, Multiplier multiplier)
      : scheme_(simd::LinearScheme::of(multiplier, stage.rounding, stage.formula)),
        zero_point_(stage.zero_point),
        bounds_(stage.bounds) {}

  /// Before the zero point and the clamp.
  constexpr std::int64_t steps(std::int32_t accumulator) const {
    // A mask and no choice, which compilers would make a branch on the data.
    const std::int64_t change = (scheme_.negative_bias - scheme_.bias) & (accumulator >> 31);
    return (accumulator * scheme_.mantissa + (scheme_.bias + change)) >> scheme_.bits;
  }

  constexpr std::int32_t operator()(std::int32_t accumulator) const {
    return bounds_.clamp(steps(accumulator) + zero_point_);
  }

 private:
  simd::LinearScheme scheme_;
  std::int32_t zero_point_;
  Bounds bounds_;
};

/// Compilers make vector code of a loop with a constant count, even at -O2.
inline constexpr int block = 16;

}  // namespace qnpu::scalar
