// How large a layer's weights can be, which decides the products that are exact for it.
#pragma once

#include <cstdint>

#include "qnpu/core/integer.hpp"
#include "qnpu/spec/conv_params.hpp"

namespace qnpu::detail {

/// The zero point that leaves the weights within int8.
constexpr std::int32_t int8_zero_point(const ConvParams& params) {
  return params.weight_dtype == DType::uint8 ? 128 : 0;
}

/// What the weights can be, less their zero points.
struct WeightReach {
  bool has_zero_points = false;
  std::int64_t largest_magnitude = 0;
};

constexpr WeightReach weight_reach(const ConvParams& params, const QuantParams& weights) {
  WeightReach reach;
  for (std::int64_t i = 0; i < larger<std::int64_t>(weights.zero_point_count(), 1); ++i) {
    const std::int64_t offset = weights.zero_point(i) - int8_zero_point(params);
    reach.has_zero_points = reach.has_zero_points || offset != 0;
    reach.largest_magnitude = larger(reach.largest_magnitude, larger(127 - offset, offset + 128));
  }
  return reach;
}

/// No output channel's weights, less their zero point, add up to more in magnitude. Reads them
/// where each channel's are a run of bytes.
inline std::int64_t largest_weight_sum(const ConvParams& params, const AnyConstView& weights) {
  const Filter& filter = params.geometry.filter;
  const std::int64_t depth = filter.depth();
  if (!is_8_bit(weights.dtype) || filter.output_stride != depth) {
    return depth * weight_reach(params, weights.quant).largest_magnitude;
  }
  const int flip = is_signed(weights.dtype) ? 128 : 0;
  std::int64_t largest = 0;
  for (std::int64_t channel = 0; channel < filter.outputs; ++channel) {
    const auto* own = static_cast<const std::uint8_t*>(weights.data) + channel * depth;
    const int zero_point = weights.quant.zero_point(channel) + flip;
    std::int32_t sum = 0;
    for (std::int64_t i = 0; i < depth; ++i) {
      const int weight = (own[i] ^ flip) - zero_point;
      sum += weight < 0 ? -weight : weight;
    }
    largest = larger<std::int64_t>(largest, sum);
  }
  return largest;
}

}  // namespace qnpu::detail
