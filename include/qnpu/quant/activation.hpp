// Fused activations, as bounds on the output's codes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "qnpu/quant/scalar.hpp"

namespace qnpu {

enum class Activation : std::uint8_t { none, relu, relu6, relu_n1_to_1 };

namespace detail {
inline constexpr const char* activation_names[] = {"none", "relu", "relu6", "relu_n1_to_1"};
}  // namespace detail

constexpr const char* name(Activation activation) {
  return detail::name_at(detail::activation_names, activation);
}

template <class Enum = Activation>
constexpr std::optional<Enum> parse_activation(std::string_view text) {
  return detail::find_name<Enum>(detail::activation_names, text);
}

/// The real numbers from `low` to `high`.
struct RealRange {
  float low = 0;
  float high = 0;
};

/// An open end is the largest float.
constexpr RealRange range_of(Activation activation) {
  switch (activation) {
    case Activation::relu:
      return {0, detail::highest<float>};
    case Activation::relu6:
      return {0, 6};
    case Activation::relu_n1_to_1:
      return {-1, 1};
    case Activation::none:
      break;
  }
  return {detail::lowest<float>, detail::highest<float>};
}

/// The codes that a clip to `range` lets through, within the type.
constexpr Bounds activation_bounds(RealRange range, DType dtype, float scale,
                                   std::int32_t zero_point, QuantizeRule rule = {}) {
  const Bounds whole = bounds_of(dtype);
  Bounds bounds = whole;
  if (range.low > detail::lowest<float>) {
    bounds.low = quantize_code(range.low, scale, zero_point, whole, rule);
  }
  if (range.high < detail::highest<float>) {
    bounds.high = quantize_code(range.high, scale, zero_point, whole, rule);
  }
  return bounds;
}

constexpr Bounds activation_bounds(Activation activation, DType dtype, float scale,
                                   std::int32_t zero_point, QuantizeRule rule = {}) {
  return activation_bounds(range_of(activation), dtype, scale, zero_point, rule);
}

}  // namespace qnpu
