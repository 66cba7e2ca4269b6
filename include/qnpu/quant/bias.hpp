// A layer's bias: from real numbers to integers, and with the zero points folded in.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/core/span.hpp"
#include "qnpu/core/validate.hpp"
#include "qnpu/quant/round.hpp"

namespace qnpu {

/// One bias at the scale `input x weights`, as int32 or int64. One that does not fit is an error
/// that names the weight scale from which it would.
template <class Bias = std::int32_t>
constexpr Result<Bias> quantize_bias(float real, float input_scale, float weight_scale) {
  using namespace detail;
  const char* subject = "quantize_bias";
  QNPU_TRY(check_scale(subject, "the input", input_scale));
  QNPU_TRY(check_scale(subject, "the weight tensor", weight_scale));
  if (!is_finite(widen(real))) {
    return invalid(subject, "the bias {} is not finite", real);
  }
  const double steps = over(widen(real), times(widen(input_scale), widen(weight_scale)));
  const std::int64_t code = round_real(steps, Direction::nearest_away);
  const std::int64_t limit = smaller<std::int64_t>(highest<Bias>, rounding_limit - 1);
  if (code > limit || code < -limit) {
    const double least =
        (real < 0 ? -widen(real) : widen(real)) / widen(input_scale) / static_cast<double>(limit);
    return overflowed(subject,
                      "the bias {} is {} steps, beyond {}; raise the weight scale above {}", real,
                      steps, name(dtype_of<Bias>), least);
  }
  return static_cast<Bias>(code);
}

/// A bias for each output channel, written only if all fit.
template <class Bias>
constexpr Status quantize_bias(Span<const float> reals, float input_scale,
                               const QuantParams& weights, Bias* codes) {
  const auto count = static_cast<std::int64_t>(reals.size());
  if (weights.scale_count() != 1 && weights.scale_count() != count) {
    return invalid("quantize_bias", "there are {} weight scales for {} biases",
                   weights.scale_count(), count);
  }
  for (const bool writing : {false, true}) {
    for (std::int64_t i = 0; i < count; ++i) {
      QNPU_LET(code, quantize_bias<Bias>(reals.data()[i], input_scale, weights.scale(i)));
      if (writing) {
        codes[i] = code;
      }
    }
  }
  return {};
}

/// `bias - input_zero_point x sum(weight - weight_zero_point)` over one output channel's weights,
/// which are any range of integers. A kernel can then multiply raw input codes, padding with the
/// input's zero point.
template <class Bias = std::int32_t, class Range>
constexpr Result<Bias> fold_zero_points(std::int64_t bias, const Range& weights,
                                        std::int32_t input_zero_point,
                                        std::int32_t weight_zero_point = 0) {
  using namespace detail;
  std::int64_t sum = 0;
  for (const auto weight : weights) {
    sum = saturating_add(sum, static_cast<std::int64_t>(weight) - weight_zero_point);
  }
  const std::int64_t folded =
      saturating_add(bias, saturating_multiply(sum, -std::int64_t{input_zero_point}));
  if (!fits<Bias>(folded) || magnitude(folded) >= std::uint64_t{highest<std::int64_t>}) {
    return overflowed("fold_zero_points", "the folded bias {} is beyond {}", folded,
                      name(dtype_of<Bias>));
  }
  return static_cast<Bias>(folded);
}

}  // namespace qnpu
