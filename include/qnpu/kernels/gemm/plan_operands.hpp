// Picks the cheapest products that are exact for a matrix multiply.
#pragma once

#include <cstdint>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/kernels/gemm/plan_fold.hpp"
#include "qnpu/kernels/gemm/plan_passes.hpp"
#include "qnpu/kernels/gemm/plan_weight_bounds.hpp"
#include "qnpu/kernels/gemm/plan_winograd.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// A step of int16 is half as deep, so a short run may fill those better.
constexpr bool fills_split_steps(const simd::GemmLayer& layer) {
  return layer.params.geometry.filter.inputs >= tuning::conv::filling_inputs ||
         tuning::conv::split_step_quarters *
                 window_products(layer, simd::Operands::split_weights) <=
             4 * window_products(layer, simd::Operands::int16) + 4 * tuning::conv::unfused_products;
}

/// For a layer of bytes without Winograd's squares.
constexpr simd::Operands operands_for_bytes(const simd::GemmLayer& layer,
                                            const QuantParams& weights) {
  const ConvGeometry& geometry = layer.params.geometry;
  const Image& output = geometry.output;
  const simd::GemmTier& tier = layer.tier;
  const std::int64_t pixels = output.batch * output.size().area();
  const std::int64_t count = geometry.filter.depth() * output.channels;
  const std::int64_t few_pixels = tier.pairs_bytes() && layer.is_pointwise
                                      ? tuning::conv::few_split_rows
                                      : tier.tile_pixels / 2;
  const bool waits_for_weights =
      (pixels <= few_pixels && count >= tuning::conv::fewest_awaited_weights) ||
      (tier.pairs_bytes() &&
       pixels <=
           (layer.is_pointwise ? tuning::conv::most_split_rows : tuning::conv::most_split_pixels) &&
       2 * count >= tuning::l2_bytes);
  if (tier.narrow_operands == simd::Operands::bytes || waits_for_weights) {
    return tier.narrow_operands;
  }
  if (!tier.pairs_bytes()) {
    return simd::Operands::int16;
  }
  // The zero points of int8 weights cost one more batch of outputs.
  const bool is_worth_splitting =
      geometry.outputs_per_group() >= tuning::conv::window_sum_outputs ||
      !weight_reach(layer.params, weights).has_zero_points;
  return is_worth_splitting && (pixels < simd::most_tile_pixels || fills_split_steps(layer))
             ? simd::Operands::split_weights
             : simd::Operands::int16;
}

/// Sets the layer's operands, and how its inputs are packed for them.
inline void choose_operands(simd::GemmLayer& layer, const AnyConstView& weights) {
  layer.operands = simd::Operands::int16;
  if (is_8_bit(layer.input_dtype)) {
    layer.winograd_side = winograd_side_for(layer, weights);
    if (layer.winograd_side == 0) {
      layer.operands = operands_for_bytes(layer, weights.quant);
      layer.flips_inputs = simd::packed_size(layer.operands) == 1 &&
                           is_signed(layer.input_dtype) != layer.tier.signed_inputs;
    }
  }
  const std::int32_t shift = is_signed(layer.input_dtype) ? 128 : -128;
  layer.packed_zero_point = layer.params.input_zero_point + (layer.flips_inputs ? shift : 0);
}

/// Whether its blocks should be tried as `Operands::small_bytes`.
constexpr bool suits_small_bytes(const simd::GemmLayer& layer, const QuantParams& weights) {
  const ConvGeometry& geometry = layer.params.geometry;
  return layer.operands == simd::Operands::split_weights && geometry.groups == 1 &&
         is_pointwise(geometry) && geometry.filter.inputs % (2 * simd::gemm_step_bytes) == 0 &&
         !weight_reach(layer.params, weights).has_zero_points;
}

}  // namespace qnpu::detail
