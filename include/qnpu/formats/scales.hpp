// How one block's scale follows from its elements.
#pragma once

#include <cstdint>

#include "qnpu/formats/cast.hpp"

namespace qnpu::detail {

/// Of equal elements, such as zeros of both signs, each member holds the first.
struct Extremes {
  float least = 0;
  float greatest = 0;
  /// The one of largest magnitude, which is a NaN if there is any.
  float extreme = 0;

  constexpr float magnitude() const { return bit_cast<float>(size_bits(extreme)); }
  constexpr bool are_finite() const { return size_bits(extreme) < float_infinity; }
};

/// Out of line it would be shared with the kernels of other tiers.
QNPU_INLINE constexpr Extremes extremes_of(const float* reals, std::int64_t count) {
  Extremes found{reals[0], reals[0], reals[0]};
  for (std::int64_t i = 1; i < count; ++i) {
    // The barrier keeps the compiler from a minimum that ignores the sign of zero.
    if (reals[i] < found.least) {
      found.least = opaque(reals[i]);
    }
    if (reals[i] > found.greatest) {
      found.greatest = opaque(reals[i]);
    }
    found.extreme = size_bits(reals[i]) > size_bits(found.extreme) ? reals[i] : found.extreme;
  }
  return found;
}

/// 0 for a divisor of 0.
constexpr float over_unless_zero(float dividend, float divisor) {
  return size_bits(divisor) == 0 ? 0.0F : over(dividend, divisor);
}

/// MXINT8's codes stand for so many to a unit.
inline constexpr int mx_int8_unit_bits = 6;

/// A scale rule as arithmetic on the bits of a float32: the exponent field of `a / divisor`, after
/// `carry` is added to its fraction, less `lower_by`.
struct ExponentRule {
  float divisor = 1;
  std::int32_t carry = 0;
  int lower_by = 0;
};

constexpr ExponentRule exponent_rule(DType element, const FormatRules& rules) {
  constexpr std::int32_t any_fraction = 0x7fffff;
  constexpr std::int32_t above_root_of_two = 0x800000 - 0x3504f4;
  int fraction_bits = mx_int8_unit_bits;
  int top_exponent = 0;
  float top = 127.0F / 64;
  if (is_float(element)) {
    const SmallFloat codec(element);
    fraction_bits = codec.fraction_bits();
    top_exponent = static_cast<int>(codec.largest_code() >> fraction_bits) - codec.bias();
    top = bit_cast<float>(codec.as_float_bits(codec.largest_code()));
  }
  const int lower_by = top_exponent - rules.scale_offset;
  switch (rules.scale) {
    case ScaleRule::ceil:
      return {1, any_fraction, lower_by};
    case ScaleRule::even:
      return {1, 1 << (22 - fraction_bits), lower_by};
    case ScaleRule::up_from_1_75:
      return {1, 1 << 21, lower_by};
    case ScaleRule::rceil:
    case ScaleRule::rceil_float_log:
      return {top, any_fraction, -rules.scale_offset};
    case ScaleRule::nearest:
      return {top, above_root_of_two, -rules.scale_offset};
    default:
      return {1, 0, lower_by};
  }
}

/// Whether log2(value), rounded to float32, is `exponent`. Only so near that power of two can it
/// be, and there two terms of the series decide it.
constexpr bool log_rounds_to(double value, int exponent) {
  const double excess = minus(times(value, two_to_the(-exponent)), 1.0);
  const double logarithm = times(times(excess, minus(1.0, times(excess, 0.5))), 1.4426950408889634);
  return is_zero(
      widen(minus(to_float(plus(static_cast<double>(exponent), logarithm)), to_float(exponent))));
}

struct MxScale {
  std::uint8_t byte = 0;
  /// What the elements are multiplied by.
  double factor = 0;
};

constexpr MxScale mx_scale(DType element, const FormatRules& rules, float magnitude) {
  constexpr int bias = 127;
  if (size_bits(magnitude) > float_infinity) {
    const bool spreads = rules.non_finite == NonFinite::top_scale && is_float(element) &&
                         SmallFloat(element).specials() != Specials::none;
    return {255, spreads ? widen(magnitude) : 0};
  }
  const ExponentRule rule = exponent_rule(element, rules);
  const double source = widen(over(magnitude, rule.divisor));
  // In double no float is subnormal.
  const std::uint64_t carry = static_cast<std::uint64_t>(rule.carry) << 29;
  int exponent = static_cast<int>((magnitude_bits(source) + carry) >> 52) - 1023;
  if (!is_finite(source)) {
    exponent = rules.non_finite == NonFinite::as_2_to_128 ? 128 : 1024;
  } else if (rules.scale == ScaleRule::rceil_float_log && log_rounds_to(source, exponent - 1)) {
    --exponent;
  } else if (rules.scale == ScaleRule::floor_float_log && log_rounds_to(source, exponent + 1)) {
    ++exponent;
  }
  const int unbounded = is_zero(source) ? 0 : exponent - rule.lower_by + bias;
  const bool wraps = rules.tiny == TinyScale::wraps || rules.tiny == TinyScale::wraps_in_codes;
  const int byte = wraps && unbounded < 0 ? unbounded & 255 : clamped(unbounded, 0, 254);
  int used = rules.tiny == TinyScale::wraps ? unbounded : byte;
  if (byte == 0 && rules.tiny == TinyScale::acts_as_normal) {
    used = 1;
  } else if (byte == 0 && rules.tiny == TinyScale::acts_as_one) {
    used = bias;
  }
  return {static_cast<std::uint8_t>(byte), two_to_the(bias - used)};
}

inline constexpr float e2m1_top = 6;
inline constexpr float nvfp4_top = 448 * e2m1_top;

/// NVFP4's scale for a tensor of this largest magnitude.
constexpr float tensor_scale_of(TensorScale rule, float magnitude) {
  if (rule == TensorScale::multiplies) {
    // Below this, as for a tensor of zeros, the factors of the blocks would overflow.
    return larger(over(magnitude, nvfp4_top), 0x1p-121F);
  }
  const float scale = rule == TensorScale::divides ? times(over(1.0F, magnitude), nvfp4_top) : 1;
  return size_bits(scale) < float_infinity ? scale : 1;
}

constexpr std::uint8_t nvfp4_scale_code(const FormatRules& rules, float magnitude,
                                        float tensor_scale) {
  constexpr std::uint32_t least_normal = 0x08;
  constexpr std::uint32_t eighth = 0x20;
  const float step = over(magnitude, e2m1_top);
  std::uint32_t code =
      cast_code(DType::float8_e4m3fn, {},
                rules.tensor_scale == TensorScale::divides ? times(step, tensor_scale)
                                                           : over(step, tensor_scale));
  if (rules.tiny == TinyScale::acts_as_normal) {
    code = larger(code, least_normal);
  } else if (rules.tiny == TinyScale::zero_as_eighth && code == 0) {
    code = eighth;
  }
  return static_cast<std::uint8_t>(code);
}

/// What a reader multiplies a block's elements by.
constexpr float nvfp4_step(const FormatRules& rules, std::uint8_t code, float tensor_scale) {
  const float scale = cast_value(DType::float8_e4m3fn, code);
  return rules.tensor_scale == TensorScale::divides ? over(scale, tensor_scale)
                                                    : times(scale, tensor_scale);
}

}  // namespace qnpu::detail
