// One real number to one code of a format, by a library's rules.
#pragma once

#include <cstdint>

#include "qnpu/formats/rules.hpp"

namespace qnpu {
namespace detail {

inline constexpr std::uint32_t float_infinity = 0x7f800000;

/// As an integer, which orders magnitudes and puts the infinities and NaN above them.
constexpr std::uint32_t size_bits(float value) {
  return bit_cast<std::uint32_t>(opaque(value)) & 0x7fffffffU;
}

/// To the nearest integer, held within 2^30. NaN gives the lowest.
constexpr std::int32_t round_with(Ties ties, float value) {
  constexpr std::uint32_t limit = 0x4e800000;
  const bool is_negative = has_sign(widen(value)) || size_bits(value) > float_infinity;
  const double size = widen(bit_cast<float>(smaller(size_bits(value), limit)));
  const auto whole = static_cast<std::int32_t>(size);
  const double rest = minus(size, static_cast<double>(whole));
  const bool grows = rest > 0.5 || (rest >= 0.5 && tie_grows(ties, is_negative, whole % 2 != 0));
  return (is_negative ? -1 : 1) * (whole + (grows ? 1 : 0));
}

constexpr std::uint32_t nan_code(const SmallFloat& codec, NanCode rule, float value) {
  const std::uint32_t sign = bit_cast<std::int32_t>(opaque(value)) < 0 ? codec.sign_bit() : 0;
  if (codec.specials() != Specials::ieee || rule == NanCode::quiet || rule == NanCode::zero_point) {
    return codec.nan(sign);
  }
  const std::uint32_t payload = (size_bits(value) - float_infinity) >> (23 - codec.fraction_bits());
  switch (rule) {
    case NanCode::payload:
      return sign | (codec.largest_code() + 1 + larger<std::uint32_t>(payload, 1));
    case NanCode::quiet_payload:
      return codec.nan(sign) | payload;
    default:
      return (rule == NanCode::filled ? sign : codec.sign_bit()) | (codec.sign_bit() - 1);
  }
}

constexpr std::uint32_t power_code(const SmallFloat& codec, const FormatRules& rules, float value) {
  const std::uint32_t size = size_bits(value);
  const bool saturates = rules.overflow == OverflowRule::saturates;
  if (rules.power == PowerRounding::nearest || size > float_infinity) {
    return codec.encode(widen(value), saturates);
  }
  if (rules.power == PowerRounding::nearest_to_magnitude) {
    return size == 0 ? 0 : codec.encode(widen(bit_cast<float>(size)), saturates);
  }
  constexpr std::uint32_t least = 0x00400000;
  if (size < least || has_sign(widen(value))) {
    return saturates ? 0 : codec.nan();
  }
  const std::uint32_t code = size == least ? 0 : (size + 0x7fffff) >> 23;
  return smaller(code, saturates ? codec.largest_code() : codec.nan());
}

}  // namespace detail

/// The code of `value` in a float type of under 32 bits.
constexpr std::uint32_t cast_code(DType element, const FormatRules& rules, float value) {
  using namespace detail;
  const SmallFloat codec(element);
  if (codec.specials() == Specials::powers) {
    return power_code(codec, rules, value);
  }
  const std::uint32_t size = size_bits(value);
  if (size > float_infinity) {
    return nan_code(codec, rules.nan, value);
  }
  const bool saturates =
      rules.overflow == OverflowRule::saturates ||
      (rules.overflow == OverflowRule::saturates_if_finite && size < float_infinity);
  const std::uint32_t code = codec.encode(widen(value), saturates, rules.ties);
  const std::uint32_t sign = code & codec.sign_bit();
  if (rules.overflow == OverflowRule::by_type_with_gaps) {
    if (element == DType::float8_e4m3fn && size >= size_bits(480) && size < size_bits(496)) {
      return sign | codec.largest_code();
    }
    if (element == DType::float8_e5m2 && size >= size_bits(61440) && size < size_bits(65536)) {
      return sign | (codec.sign_bit() - 1);
    }
  }
  const bool drops_sign = rules.negative_zero == NegativeZero::dropped ||
                          (rules.negative_zero == NegativeZero::only_from_negatives && size == 0);
  return code == sign && drops_sign && codec.specials() != Specials::unsigned_zero ? 0 : code;
}

/// The value of a code, which every such type holds exactly in float32.
constexpr float cast_value(DType element, std::uint32_t code) {
  if (element == DType::bfloat16) {
    return detail::bit_cast<float>(code << 16);
  }
  return detail::to_float(SmallFloat(element).decode(code & ((1U << bits_of(element)) - 1)));
}

}  // namespace qnpu
