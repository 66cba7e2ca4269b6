// The convolutions and fully_connected, as plain loops.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/describe/conv_params.hpp"

namespace qnpu::reference {

/// The input position that a tap meets along one axis, or -1 where it meets none.
constexpr std::int64_t source_of(std::int64_t output, std::int64_t tap, std::int64_t stride,
                                 std::int64_t dilation, std::int64_t before, std::int64_t extent,
                                 bool is_transposed) {
  std::int64_t source = output * stride + tap * dilation - before;
  if (is_transposed) {
    const std::int64_t spread = output + before - tap;
    source = spread % stride == 0 ? spread / stride : -1;
  }
  return source >= 0 && source < extent ? source : -1;
}

/// Calls `visit(input_offset, weight_offset)` for each tap of an output cell, with the offsets of
/// the group's first channel. The input offset is -1 in the padding.
template <class Visitor>
constexpr void for_each_tap(const ConvGeometry& geometry, const Cell& cell, Visitor&& visit) {
  const Filter& filter = geometry.filter;
  const Image& input = geometry.input;
  const std::int64_t first_channel = cell.channel / geometry.outputs_per_group() * filter.inputs;
  for (std::int64_t tap_row = 0; tap_row < filter.size.height; ++tap_row) {
    const std::int64_t row =
        source_of(cell.row, tap_row, geometry.stride.height, geometry.dilation.height,
                  geometry.padding.top, input.height, geometry.is_transposed);
    for (std::int64_t tap_column = 0; tap_column < filter.size.width; ++tap_column) {
      const std::int64_t column =
          source_of(cell.column, tap_column, geometry.stride.width, geometry.dilation.width,
                    geometry.padding.left, input.width, geometry.is_transposed);
      visit(row < 0 || column < 0 ? -1 : input.offset(cell.item, row, column, first_channel),
            filter.offset(cell.channel, tap_row, tap_column, 0));
    }
  }
}

/// The exact sum of products for one output cell, without the bias.
template <class In, class Weight>
constexpr std::int64_t sum_of_products(const ConvParams& params, std::int32_t weight_zero_point,
                                       const In* input, const Weight* weights, const Cell& cell) {
  const Filter& filter = params.geometry.filter;
  const std::int64_t channel_stride = params.geometry.input.channel_stride();
  std::int64_t sum = 0;
  for_each_tap(params.geometry, cell, [&](std::int64_t pixel, std::int64_t tap) {
    for (std::int64_t i = 0; pixel >= 0 && i < filter.inputs; ++i) {
      const std::int32_t value = input[pixel + i * channel_stride] - params.input_zero_point;
      const std::int32_t weight = weights[tap + i * filter.input_stride] - weight_zero_point;
      sum += std::int64_t{value} * weight;
    }
  });
  return sum;
}

/// From a sum of products to the output code: bias, rescale, clamp.
constexpr std::int32_t finish(const ConvParams& params, const ChannelParams& channel,
                              std::int64_t sum) {
  using namespace detail;
  const OutputStage& stage = params.stage;
  if (!params.adds_real_bias) {
    return stage(saturating_add(sum, channel.bias), channel.multiplier);
  }
  const float biased =
      fused_multiply_add(channel.real_bias, channel.real_bias_scale, to_float(sum));
  const float steps = times(biased, float_scale(channel.multiplier));
  return stage.bounds.clamp(round_steps(steps, stage.rounding, stage.zero_point));
}

/// Computes every channel of the output pixels in `pixels`, counted over batch, rows and columns.
template <class In, class Weight, class Out>
constexpr void conv(const ConvParams& params, const ChannelParams* channels, const In* input,
                    const Weight* weights, Out* output, Interval pixels) {
  const Image& image = params.geometry.output;
  for (std::int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    Cell cell{pixel / image.size().area(), pixel / image.width % image.height, pixel % image.width};
    for (; cell.channel < image.channels; ++cell.channel) {
      const ChannelParams& channel = channels[cell.channel];
      const std::int64_t sum =
          sum_of_products(params, channel.weight_zero_point, input, weights, cell);
      output[image.offset(cell.item, cell.row, cell.column, cell.channel)] =
          static_cast<Out>(finish(params, channel, sum));
    }
  }
}

}  // namespace qnpu::reference
