// Picks the cheapest products that are exact for a matrix multiply.
#pragma once

#include <cstdint>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/kernels/gemm/plan_passes.hpp"
#include "qnpu/simd/tuning.hpp"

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

/// The side of the squares with which Winograd's method is exact for a layer of bytes and saves
/// the most work, or else 0. `largest_weight` bounds the weights less their zero points.
constexpr std::int64_t winograd_side_for(const ConvGeometry& geometry, DType input,
                                         std::int64_t largest_weight) {
  const Filter& filter = geometry.filter;
  const Image& output = geometry.output;
  if (filter.size != Size2{3, 3} || geometry.stride.area() != 1 || geometry.dilation != Size2{} ||
      geometry.is_transposed || smaller(output.height, output.width) < 2 ||
      output.batch * output.size().area() < tuning::conv::winograd_pixels) {
    return 0;
  }
  // Codes are packed as they are, with their zero point.
  const std::int64_t largest_sum = filter.depth() * (is_signed(input) ? 128 : 255) * largest_weight;
  const auto squares = [&](std::int64_t side) {
    return output.batch * divide_up(output.height, side) * divide_up(output.width, side);
  };
  // Squares of 4x4 grow the weights by up to 144, and leave sums six bits short. Those of 2x2
  // leave them two bits short.
  const bool fits_four =
      144 * largest_weight <= highest<std::int16_t> && largest_sum < power_of_two(25);
  // Each costs a little under three of 2x2, and its larger weights need several to share them.
  const bool four_pays = filter.inputs >= tuning::conv::winograd_4_inputs &&
                         squares(4) >= tuning::conv::winograd_4_squares &&
                         8 * squares(4) <= 3 * squares(2);
  if (fits_four && four_pays) {
    return 4;
  }
  return filter.inputs >= tuning::conv::winograd_2_inputs && largest_sum < power_of_two(29) ? 2 : 0;
}

/// Sets the layer's operands, and how its inputs are packed for them.
constexpr void choose_operands(simd::GemmLayer& layer, const QuantParams& weights) {
  using simd::Operands;
  const ConvGeometry& geometry = layer.params.geometry;
  const Image& output = geometry.output;
  const bool waits_for_weights =
      output.batch * output.size().area() <= layer.tier.tile_pixels / 2 &&
      geometry.filter.depth() * output.channels >= tuning::conv::fewest_awaited_weights;
  const Operands narrow = layer.tier.narrow_operands;
  layer.operands = Operands::int16;
  if (is_8_bit(layer.input_dtype)) {
    const std::int64_t least_side = layer.tier.least_winograd_side;
    const std::int64_t side =
        least_side == 0 ? 0
                        : winograd_side_for(geometry, layer.input_dtype,
                                            weight_reach(layer.params, weights).largest_magnitude);
    if (side != 0 && side >= least_side) {
      layer.winograd_side = side;
    } else if (narrow == Operands::bytes || waits_for_weights) {
      layer.operands = narrow;
      layer.flips_inputs = simd::packed_size(narrow) == 1 &&
                           is_signed(layer.input_dtype) != layer.tier.signed_inputs;
    }
  }
  const std::int32_t shift = is_signed(layer.input_dtype) ? 128 : -128;
  layer.packed_zero_point = layer.params.input_zero_point + (layer.flips_inputs ? shift : 0);
}

/// Whether the layer is one group of widened bytes, without Winograd's squares.
constexpr bool has_plain_int16(const simd::GemmLayer& layer) {
  return layer.operands == simd::Operands::int16 && is_8_bit(layer.input_dtype) &&
         layer.winograd_side == 0 && layer.params.geometry.groups == 1;
}

/// Whether its blocks should be tried as `Operands::small_bytes`.
constexpr bool suits_small_bytes(const simd::GemmLayer& layer, const QuantParams& weights) {
  const ConvGeometry& geometry = layer.params.geometry;
  return layer.tier.has_small_bytes && has_plain_int16(layer) && is_pointwise(geometry) &&
         geometry.filter.inputs % (2 * simd::gemm_step_bytes) == 0 &&
         !weight_reach(layer.params, weights).has_zero_points;
}

/// A pixel's own term is worth finding only for many channels, and adding only to a deep sum.
constexpr bool inner_product_pays(const simd::GemmLayer& layer) {
  const Filter& filter = layer.params.geometry.filter;
  return layer.tier.adds_cheaply && has_plain_int16(layer) && !layer.is_wide &&
         filter.inputs % 4 == 0 && filter.depth() >= tuning::conv::inner_product_depth &&
         filter.outputs >= tuning::conv::inner_product_outputs;
}

}  // namespace qnpu::detail
