// Cheap estimates of an 8-bit result, and the test that tells when one can be trusted.
//
// An estimate is a number in 16.16 fixed point whose whole part is the code, less `origin`. It is
// made to lie above the exact value by less than a window, so where its fraction is at least that
// window the two have the same whole part. About one lane in 8,000 is nearer to a tie than that,
// and its group of lanes is computed exactly instead.
#pragma once

#include <cstdint>

#include "qnpu/simd/packed_stage.hpp"

namespace qnpu::simd {

/// All of int8 needs no clamp beyond a saturating pack.
constexpr bool is_all_of_int8(Bounds bounds) {
  return bounds.low == -128 && bounds.high == 127;
}

/// The code that a whole part of 0 stands for. A pack to int8 then clamps at the lower bound.
constexpr std::int32_t origin_of(Bounds bounds) {
  return bounds.low + 128;
}

/// Exceeds the error of `FloatEstimate` and of the engine's own float steps, in units of 2^-16.
/// Steps that are not clamped are under 2^24 units, so the input and the factor are each off by
/// less than 1, and the offset, the product, the sum and the conversion by at most 1/2. Where the
/// engine itself rounds twice in float32, its input and the offset add no error.
inline constexpr std::int32_t float_estimate_error = 4;
inline constexpr std::int32_t float_estimate_window = 2 * float_estimate_error;

/// A stage as `floor(accumulator * slope + offset)` in real numbers, before the zero point.
struct RealLine {
  double slope = 0;
  double offset = 0;
  double negative_offset = 0;

  /// Not for `preshift16`, which is no line. The float schemes also round on the way.
  static constexpr RealLine of(const PackedStage& stage, const PackedMultiplier& multiplier) {
    if (stage.in_floats() || multiplier.factor == 0) {
      return {detail::widen(detail::bit_cast<float>(multiplier.factor)), 0.5, 0.5};
    }
    const double unit = detail::two_to_the(-32 - multiplier.shift);
    return {multiplier.factor * detail::two_to_the(multiplier.lift - 32 - multiplier.shift),
            static_cast<double>(multiplier.bias) * unit,
            static_cast<double>(multiplier.negative_bias) * unit};
  }
};

/// `value * factor + offset`, in float32. The default is 0, which is never trusted.
struct FloatEstimate {
  float factor = 0;
  float offset = 0;
  /// In place of `offset` for a negative value.
  float negative_offset = 0;

  static constexpr FloatEstimate of(const RealLine& line, std::int32_t zero_point, Bounds bounds) {
    if (line.slope > 0x1p100 || line.slope < -0x1p100 || bounds.clamp(zero_point) != zero_point) {
      return {};
    }
    const double base = (zero_point - origin_of(bounds)) * 65536.0 + float_estimate_error;
    return {static_cast<float>(line.slope * 65536), static_cast<float>(line.offset * 65536 + base),
            static_cast<float>(line.negative_offset * 65536 + base)};
  }
};

}  // namespace qnpu::simd
