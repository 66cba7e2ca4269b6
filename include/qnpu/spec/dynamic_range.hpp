// How a hybrid kernel quantizes its float input as it runs: to int8, by that input's own range.
#pragma once

#include <cmath>
#include <cstdint>

#include "qnpu/spec/rescale.hpp"

namespace qnpu {

struct DynamicRange {
  float scale = 1;
  float inverse = 0;
  std::int32_t zero_point = 0;
  std::int32_t lowest = -127;

  /// For `count` floats that lie `stride` apart. An asymmetric range still includes 0.
  template <class Real>
  static DynamicRange of(const Real* values, std::int64_t count, std::int64_t stride,
                         bool is_asymmetric) {
    using namespace detail;
    Real least = 0;
    Real most = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      least = smaller(least, values[i * stride]);
      most = larger(most, values[i * stride]);
    }
    return between({to_float(least), to_float(most)}, is_asymmetric);
  }

  /// For a range that includes 0.
  static DynamicRange between(RealRange ends, bool is_asymmetric) {
    using namespace detail;
    const double low = widen(ends.low);
    const double high = widen(ends.high);
    if (low == high) {
      return {};
    }
    if (!is_asymmetric) {
      const float reach = to_float(larger(high, -low));
      return {over(reach, 127.0F), over(127.0F, reach)};
    }
    // The zero point is measured from the end of the range that leaves the smaller error.
    const double step = over(minus(high, low), 255.0);
    const double below = over(low, step);
    const double above = over(high, step);
    const double zero =
        minus(128.0, below) < plus(127.0, above) ? minus(-128.0, below) : minus(127.0, above);
    return {to_float(step), over(1.0F, to_float(step)),
            saturate<std::int8_t>(round_real(zero, Direction::nearest_away)), -128};
  }

  float unrounded(float value) const {
    return detail::plus(detail::times(value, inverse), detail::to_float(zero_point));
  }

  std::int8_t code(float value) const {
    return static_cast<std::int8_t>(detail::clamped<std::int64_t>(
        round_real(unrounded(value), Direction::nearest_away), lowest, 127));
  }

  /// Whether an error of `window` steps could give the value another code.
  bool is_near_tie(float value, double window) const {
    const double steps = detail::widen(unrounded(value));
    return std::abs(steps - std::floor(steps) - 0.5) <= window;
  }
};

inline constexpr PortTypes real_weight_types = {type_set<DType::float32, DType::int8, DType::int4>,
                                                "float32, int8 or int4"};

/// Floats, or codes with a scale and no zero point.
inline Status check_real_weights(const char* subject, const char* role, const TensorInfo& weights) {
  if (is_float(weights.dtype) || is_absent(weights)) {
    return {};
  }
  QNPU_TRY(check_has_scale(subject, role, weights));
  for (std::int64_t i = 0; i < weights.quant.zero_point_count(); ++i) {
    if (weights.quant.zero_point(i) != 0) {
      return unsupported(subject, "{} has a zero point, which no engine has arithmetic for", role);
    }
  }
  return {};
}

/// The fused activation of a float output.
inline Result<RealRange> real_range(const char* subject, FusedActivation activation) {
  if (activation.has_codes()) {
    return invalid(subject, "a float output has no codes for an activation to name");
  }
  return range_of(Activation(activation));
}

}  // namespace qnpu
