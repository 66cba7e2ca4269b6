// Fused activations, as bounds on the output's codes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "qnpu/quant/scalar.hpp"

namespace qnpu {

/// `bounds` is what a `FusedActivation` of two codes compares equal to.
enum class Activation : std::uint8_t { none, relu, relu6, relu_n1_to_1, bounds };

namespace detail {
/// Those that need no more than their name.
inline constexpr const char* activation_names[] = {"none", "relu", "relu6", "relu_n1_to_1"};
}  // namespace detail

constexpr const char* name(Activation activation) {
  return activation == Activation::bounds ? "bounds"
                                          : detail::name_at(detail::activation_names, activation);
}

template <class Enum = Activation>
constexpr std::optional<Enum> parse_activation(std::string_view text) {
  return detail::find_name<Enum>(detail::activation_names, text);
}

/// An operator's activation: a named one, or the lowest and the highest output code, as kernel
/// libraries take it. Codes beyond the output's type stand for its limits.
///
///     Add{Activation::relu};
///     Add{{-128, 100}};
class FusedActivation {
 public:
  constexpr FusedActivation() = default;
  constexpr FusedActivation(Activation named) : kind_(named) {}
  constexpr FusedActivation(Bounds codes) : kind_(Activation::bounds), codes_(codes) {}
  constexpr FusedActivation(std::int32_t low, std::int32_t high)
      : FusedActivation(Bounds{low, high}) {}

  constexpr operator Activation() const { return kind_; }
  constexpr bool has_codes() const { return kind_ == Activation::bounds; }
  /// All of int32 for a named one.
  constexpr Bounds codes() const { return codes_; }

  // Templates, so that a comparison with an `Activation` is the enumeration's own.
  template <class Same, class = std::enable_if_t<std::is_same_v<Same, FusedActivation>>>
  friend constexpr bool operator==(const Same& left, const Same& right) {
    return left.kind_ == right.kind_ && left.codes_.low == right.codes_.low &&
           left.codes_.high == right.codes_.high;
  }
  template <class Same, class = std::enable_if_t<std::is_same_v<Same, FusedActivation>>>
  friend constexpr bool operator!=(const Same& left, const Same& right) {
    return !(left == right);
  }

 private:
  Activation kind_ = Activation::none;
  Bounds codes_ = {};
};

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
    case Activation::bounds:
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

constexpr Bounds activation_bounds(FusedActivation activation, DType dtype, float scale,
                                   std::int32_t zero_point, QuantizeRule rule = {}) {
  const Bounds named = activation_bounds(range_of(activation), dtype, scale, zero_point, rule);
  return {detail::clamped(activation.codes().low, named.low, named.high),
          detail::clamped(activation.codes().high, named.low, named.high)};
}

/// The real numbers that it lets through into a tensor with this quantization.
constexpr RealRange range_of(FusedActivation activation, float scale, std::int32_t zero_point) {
  const Bounds codes = activation.codes();
  return activation.has_codes() ? RealRange{dequantize_value(codes.low, scale, zero_point),
                                            dequantize_value(codes.high, scale, zero_point)}
                                : range_of(activation);
}

/// Refuses two codes that leave the type none.
constexpr Status check_activation_codes(const char* subject, FusedActivation activation,
                                        DType dtype) {
  const Bounds codes = activation.codes();
  const Bounds whole = bounds_of(dtype);
  if (codes.low > codes.high || codes.low > whole.high || codes.high < whole.low) {
    return invalid(subject, "the activation's bounds {} and {} let no {} code through", codes.low,
                   codes.high, name(dtype));
  }
  return {};
}

}  // namespace qnpu
