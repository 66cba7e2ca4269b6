// One real number to a code and back.
#pragma once

#include <cstdint>

#include "qnpu/core/dtype.hpp"
#include "qnpu/quant/rounding.hpp"

namespace qnpu {

/// How a real number becomes a code.
struct QuantizeRule {
  /// Multiply by the float32 reciprocal of the scale in place of dividing.
  bool reciprocal = false;
  bool ties_to_even = false;
  /// Add the zero point in float32 before rounding.
  bool biased = false;
  /// With `reciprocal` and `biased`: the product and the sum are rounded once.
  bool fused = false;
};

/// The whole range of an integer type, held within int32.
QNPU_CALL_FOR_SIZE constexpr Bounds bounds_of(DType dtype) {
  return {detail::saturate<std::int32_t>(lowest_code(dtype)),
          detail::saturate<std::int32_t>(highest_code(dtype))};
}

namespace detail {

/// `round_real` to the nearest for under 2^29 steps. It works on the bits, which takes a few
/// instructions with or without a floating-point unit, and has no branch on the data.
constexpr std::int32_t round_few_steps(std::uint32_t bits, bool ties_to_even) {
  // The magnitude is `significand / 2^shift`.
  const std::uint32_t significand = (bits << 8 | 0x80000000) >> 2;
  const std::uint32_t shift = smaller<std::uint32_t>(156 - (bits << 1 >> 24), 31);
  const std::uint32_t is_even = ties_to_even ? ~significand >> shift & 1 : 0;
  const auto size = static_cast<std::int32_t>((((significand - is_even) >> (shift - 1)) + 1) >> 1);
  const std::int32_t sign = static_cast<std::int32_t>(bits) >> 31;
  return (size ^ sign) - sign;
}

constexpr bool are_few_steps(std::uint32_t bits) {
  return bits << 1 >> 24 < 156;
}

/// The same as far as 2^33, and not for NaN. Every file that quantizes compiles this, and the
/// general form would show in that time.
constexpr std::int64_t round_steps(float steps, bool ties_to_even) {
  const auto bits = bit_cast<std::uint32_t>(opaque(steps));
  if (are_few_steps(bits)) {
    return round_few_steps(bits, ties_to_even);
  }
  const std::int64_t size = std::int64_t{(bits & 0x7fffff) | 0x800000} *
                            (1 << smaller<std::uint32_t>((bits << 1 >> 24) - 150, 10));
  return bits >> 31 != 0 ? -size : size;
}

}  // namespace detail

/// By default TFLite's rule. NaN gives the zero point, and huge values saturate.
constexpr std::int32_t quantize_code(float real, float scale, std::int32_t zero_point,
                                     Bounds bounds, QuantizeRule rule = {}) {
  using namespace detail;
  const float steps = rule.reciprocal ? times(real, over(1.0F, scale)) : over(real, scale);
  if ((bit_cast<std::uint32_t>(steps) & 0x7fffffff) > 0x7f800000) {  // NaN
    return bounds.clamp(zero_point);
  }
  float sum = rule.biased ? plus(steps, to_float(zero_point)) : steps;
  if (rule.fused) {
    sum = fused_multiply_add(real, over(1.0F, scale), to_float(zero_point));
  }
  return bounds.clamp(round_steps(sum, rule.ties_to_even) + (rule.biased ? 0 : zero_point));
}

template <class Code>
constexpr Code quantize_value(float real, float scale, std::int32_t zero_point,
                              QuantizeRule rule = {}) {
  return static_cast<Code>(quantize_code(real, scale, zero_point, bounds_of(dtype_of<Code>), rule));
}

/// An int32 code beyond 2^24 steps is rounded to float32 before the product, as ONNX Runtime does.
constexpr float dequantize_value(std::int64_t code, float scale, std::int32_t zero_point) {
  using namespace detail;
  return times(to_float(saturating_add(code, -std::int64_t{zero_point})), scale);
}

/// The same real number as the other 8-bit type, whose zero point differs by 128.
constexpr std::uint8_t to_uint8(std::int8_t code) {
  return static_cast<std::uint8_t>(code + 128);
}
constexpr std::int8_t to_int8(std::uint8_t code) {
  return static_cast<std::int8_t>(code - 128);
}

}  // namespace qnpu
