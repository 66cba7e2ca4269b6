// Picks the cheapest products that are exact for a matrix multiply.
#pragma once

#include <cstdint>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/kernels/gemm/plan_fold.hpp"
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

/// Which of Winograd's squares would save work, if they are exact.
struct PayingSquares {
  bool of_two = false;
  bool of_four = false;
};

/// The products that 4 outputs along an axis take, or 0 where the method does not apply.
constexpr std::int64_t points_along(const ConvGeometry& geometry, std::int64_t Size2::*along) {
  const std::int64_t taps = geometry.filter.size.*along;
  const std::int64_t stride = geometry.stride.*along;
  if (taps < 2 * stride || geometry.dilation.*along != 1) {
    return 0;
  }
  // The passes of a transposed convolution share out its taps.
  if (geometry.is_transposed) {
    return taps <= 3 * stride ? 3 * stride + taps : 0;
  }
  const simd::GemmAxis axis = forward_axis(4, taps, stride, 1, 0);
  return axis.subfilters() * (axis.has_third_taps() ? 6 : 5);
}

constexpr PayingSquares paying_squares(const ConvGeometry& geometry, const simd::GemmTier& tier) {
  const Size2 passes = geometry.is_transposed ? geometry.stride : Size2{};
  const Size2 outputs{geometry.output.height / passes.height, geometry.output.width / passes.width};
  const std::int64_t pixels = geometry.output.batch * outputs.area();
  const std::int64_t points =
      points_along(geometry, &Size2::height) * points_along(geometry, &Size2::width);
  if (tier.least_winograd_side == 0 || points == 0 || smaller(outputs.height, outputs.width) < 2 ||
      pixels < tuning::conv::winograd_pixels) {
    return {};
  }
  const auto squares = [&](std::int64_t side) {
    return geometry.output.batch * divide_up(outputs.height, side) * divide_up(outputs.width, side);
  };
  const std::int64_t inputs = geometry.filter.inputs;
  const bool is_cached = 2 * points * inputs * geometry.filter.outputs <= tuning::l2_bytes;
  const bool has_enough = squares(4) >= tuning::conv::winograd_4_squares / (is_cached ? 2 : 1);
  const std::int64_t taps = geometry.filter.size.area();
  const bool has_bytes = tier.narrow_operands == simd::Operands::bytes;
  // So few outputs do not repay the transforms, beside split weights.
  const std::int64_t channels = geometry.outputs_per_group();
  if (tier.pairs_bytes() &&
      (channels < (taps > 9 ? tuning::conv::subfilter_outputs : tuning::conv::winograd_outputs) ||
       (channels <= tier.lanes && inputs < tuning::conv::winograd_narrow_inputs))) {
    return {};
  }
  if (!has_bytes && taps == 9 * passes.area()) {
    // A square of 4x4 costs a little under three of 2x2.
    return {inputs >= tuning::conv::winograd_2_inputs,
            has_enough && inputs >= tuning::conv::winograd_4_inputs &&
                8 * squares(4) <= 3 * squares(2)};
  }
  // With its transforms, a point costs as much as 1.5 taps of int16 products or 3 of bytes. Bytes
  // of few outputs are folded instead.
  const std::int64_t paid = larger(squares(4), is_cached ? 0 : tuning::conv::uncached_squares);
  const bool gains_much = !has_bytes && 2 * points * squares(4) <= pixels * taps;
  return {false, has_enough &&
                     inputs >= (gains_much ? tuning::conv::winograd_4_inputs
                                           : tuning::conv::winograd_4_close_inputs) &&
                     (!has_bytes || channels > tier.lanes) &&
                     (has_bytes ? 6 : 3) * points * paid <= 2 * pixels * taps};
}

/// The side of the squares with which Winograd's method is exact for a layer of bytes and saves
/// the most work, or else 0.
inline std::int64_t winograd_side_for(const simd::GemmLayer& layer, const AnyConstView& weights) {
  const PayingSquares paying = paying_squares(layer.params.geometry, layer.tier);
  // The offsets of a strip's transformed inputs must fit int32.
  if ((!paying.of_two && !paying.of_four) ||
      layer.params.geometry.filter.depth() > power_of_two(20)) {
    return 0;
  }
  // Codes are packed as they are, with their zero point.
  const std::int64_t largest_code = is_signed(layer.input_dtype) ? 128 : 255;
  const std::int64_t largest_weight = weight_reach(layer.params, weights.quant).largest_magnitude;
  const auto sums_fit = [&](int bits) {
    return largest_code * layer.params.geometry.filter.depth() * largest_weight <
               power_of_two(bits) ||
           largest_code * largest_weight_sum(layer.params, weights) < power_of_two(bits);
  };
  // Squares of 4x4 grow the weights by up to 144, and leave sums six bits short. Those of 2x2
  // leave them two bits short.
  if (paying.of_four && 144 * largest_weight <= highest<std::int16_t> && sums_fit(25)) {
    return 4;
  }
  return paying.of_two && sums_fit(29) ? 2 : 0;
}

/// A step of int16 is half as deep and a seventh slower, so a short run may fill those better.
constexpr bool fills_split_steps(const simd::GemmLayer& given) {
  if (given.params.geometry.filter.inputs >= tuning::conv::filling_inputs) {
    return true;
  }
  simd::GemmLayer layer = given;
  const auto products_as = [&](simd::Operands operands) {
    layer.operands = operands;
    simd::GemmPass pass = describe_pass(layer, 0);
    return choose_fold(layer, pass);
  };
  return 7 * products_as(simd::Operands::split_weights) <=
         4 * products_as(simd::Operands::int16) + 4 * tuning::conv::unfused_products;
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
