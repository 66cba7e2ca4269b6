// The convolutions, fully connected and the pools as CMSIS-NN's arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "qnpu/backends/cmsis_nn/arguments.hpp"

namespace qnpu::backends::cmsis_nn {
namespace detail {

constexpr Extents to_extents(const Image& image) {
  return {to_int32(image.batch), to_int32(image.height), to_int32(image.width),
          to_int32(image.channels)};
}

/// Whether the padding along one axis is what SAME or VALID would give.
constexpr bool is_usual_padding(std::int64_t input, std::int64_t output, std::int64_t reach,
                                std::int64_t stride, std::int64_t before) {
  const std::int64_t total = larger<std::int64_t>((output - 1) * stride + reach - input, 0);
  return total < reach && before == total / 2;
}

/// Helium's `arm_convolve_1_x_n_s8` runs the two ends of a row on padded copies. It takes unread
/// columns for padding, copies past a row that is shorter than the kernel, and at a stride above
/// one copies the next row's cells where more than one column of padding belongs.
constexpr bool misleads_row_kernel(const LayerArguments& layer) {
  const Extents& input = layer.input_dims;
  const Extents& filter = layer.filter_dims;
  const bool is_pointwise = filter.w == 1 && layer.dilation.h == 1;
  if (input.h != 1 || filter.h != 1 || layer.dilation.w != 1 || is_pointwise) {
    return false;
  }
  const std::int32_t total = (layer.output_dims.w - 1) * layer.stride.w + filter.w - input.w;
  const std::int32_t right = total - layer.padding.w;
  return total < 0 || input.w < filter.w || (right > 1 && layer.stride.w > 1);
}

constexpr Result<LayerArguments> slide(const char* subject, const Image& input, const Image& output,
                                       const Window& window, const Padding& padding) {
  if (input.is_nchw || output.is_nchw) {
    return unsupported(subject, "CMSIS-NN takes NHWC, not NCHW");
  }
  // The kernels keep extents and positions in 16 bits.
  const Size2 reach = window.reach();
  for (const std::int64_t value :
       {input.batch, input.height + padding.top + padding.bottom,
        input.width + padding.left + padding.right, input.channels, output.channels, reach.height,
        reach.width, window.stride.height, window.stride.width, window.dilation.height,
        window.dilation.width}) {
    if (!fits<std::int16_t>(value)) {
      return overflowed(subject, "an extent or step is {}, and CMSIS-NN takes 32767", value);
    }
  }
  LayerArguments layer;
  layer.input_dims = to_extents(input);
  layer.output_dims = to_extents(output);
  layer.filter_dims = {1, to_int32(window.size.height), to_int32(window.size.width), 1};
  layer.stride = {to_int32(window.stride.width), to_int32(window.stride.height)};
  layer.padding = {to_int32(padding.left), to_int32(padding.top)};
  layer.dilation = {to_int32(window.dilation.width), to_int32(window.dilation.height)};
  layer.suits_wrapper =
      is_usual_padding(input.height, output.height, reach.height, layer.stride.h, padding.top) &&
      is_usual_padding(input.width, output.width, reach.width, layer.stride.w, padding.left);
  return layer;
}

constexpr Result<LayerArguments> shape_layer(const char* subject, Kind kind,
                                             const ConvGeometry& geometry) {
  const Filter& filter = geometry.filter;
  const std::int32_t inputs = to_int32(filter.inputs);
  const std::int32_t outputs = to_int32(filter.outputs);
  if (kind == Kind::fully_connected) {
    const std::int32_t rows = to_int32(geometry.input.width);
    LayerArguments layer;
    layer.input_dims = {rows, 1, 1, inputs};
    layer.filter_dims = {inputs, 1, 1, outputs};
    layer.output_dims = {rows, 1, 1, outputs};
    return layer;
  }
  QNPU_LET(layer, slide(subject, geometry.input, geometry.output,
                        {filter.size, geometry.stride, geometry.dilation}, geometry.padding));
  const bool is_depthwise = kind == Kind::depthwise;
  layer.filter_dims.n = is_depthwise ? 1 : outputs;
  layer.filter_dims.c = is_depthwise ? outputs : inputs;
  layer.ch_mult = is_depthwise ? to_int32(geometry.outputs_per_group()) : 1;
  // Helium runs a depthwise layer of one input channel as a convolution.
  if ((!is_depthwise || layer.input_dims.c == 1) && misleads_row_kernel(layer)) {
    layer.suits_wrapper = false;
  }
  return layer;
}

constexpr Status check_constants(const char* subject, Kind kind, const ConvGeometry& geometry,
                                 const TensorInfo& weights, const TensorInfo& bias, DType input) {
  const bool is_int4 = weights.dtype == DType::int4;
  QNPU_TRY(check_dtype(subject, "the weight tensor", weights.dtype,
                       is_int4 ? DType::int4 : DType::int8));
  if (is_int4 && (input != DType::int8 || (kind == Kind::convolution && geometry.groups != 1))) {
    return unsupported(subject, "CMSIS-NN takes int4 weights only with int8 input, and no groups");
  }
  if (is_int4 && kind == Kind::depthwise && geometry.input.channels % 2 != 0) {
    return unsupported(subject, "CMSIS-NN mixes up int4 weights with an odd number of channels");
  }
  for (std::int64_t i = 0; i < weights.quant.zero_point_count(); ++i) {
    if (weights.quant.zero_point(i) != 0) {
      return unsupported(subject, "the weights have the zero point {}, and CMSIS-NN takes only 0",
                         weights.quant.zero_point(i));
    }
  }
  const bool has_bias = bias.shape != no_bias.shape;
  if (kind == Kind::convolution && geometry.groups != 1 && (input == DType::int16 || !has_bias)) {
    return unsupported(subject, "CMSIS-NN runs groups only on int8 and with a bias, if of zeros");
  }
  if (input == DType::int16 && kind != Kind::convolution && has_bias) {
    QNPU_TRY(check_dtype(subject, "the bias", bias.dtype, DType::int64));
  }
  return {};
}

}  // namespace detail

/// For `Conv2d` with OHWI weights, `DepthwiseConv2d` with 1HWO or HWIM, and `FullyConnected` with
/// OI. Writes one multiplier and shift for each output channel, and nothing after an error.
template <class Op,
          class = std::enable_if_t<is_one_of<Op, Conv2d, DepthwiseConv2d, FullyConnected>>>
constexpr Result<LayerArguments> to_arguments(const Op& op, const TensorInfo& input,
                                              const TensorInfo& weights, const TensorInfo& bias,
                                              const TensorInfo& output,
                                              Span<std::int32_t> multipliers,
                                              Span<std::int32_t> shifts) {
  constexpr Kind kind = std::is_same_v<Op, Conv2d>           ? Kind::convolution
                        : std::is_same_v<Op, FullyConnected> ? Kind::fully_connected
                                                             : Kind::depthwise;
  QNPU_LET(derived, derive(op, input, weights, bias, output, detail::engine));
  const ConvGeometry& geometry = derived.params.geometry;
  QNPU_TRY(detail::check_tensors(op.name(), input, output));
  QNPU_TRY(detail::check_constants(op.name(), kind, geometry, weights, bias, input.dtype));
  const Layout wanted = op.usual_layout({1, 1, 1, 1});
  const Layout given = layout_or(weights.layout, op.usual_layout(weights.shape));
  if (given != wanted && given != Layout::hwim) {
    return unsupported(op.name(), "the weights are {}; convert them to {}", name(given),
                       name(wanted));
  }
  QNPU_LET(layer, detail::shape_layer(op.name(), kind, geometry));
  layer.has_int4_weights = weights.dtype == DType::int4;
  layer.is_per_channel = weights.quant.is_per_channel() || op.multipliers.is_per_channel();
  if (layer.is_per_channel && kind == Kind::fully_connected &&
      (input.dtype == DType::int16 || layer.has_int4_weights)) {
    return unsupported(op.name(),
                       "CMSIS-NN takes one multiplier with int16 or int4, not one a channel");
  }
  // Helium's faster int4 kernels, for depthwise layers and for one row, give other bytes.
  if (layer.has_int4_weights && (kind == Kind::depthwise || layer.input_dims.h == 1)) {
    layer.suits_wrapper = false;
  }
  const auto channels = static_cast<std::size_t>(geometry.filter.outputs);
  if (multipliers.size() < channels || shifts.size() < channels) {
    return Status(Code::buffer_too_small, op.name(), "there are {} channels, and room for {}",
                  channels, detail::smaller(multipliers.size(), shifts.size()));
  }
  // With an int64 accumulator the kernels cut the multiplier to 15 bits themselves.
  const bool is_wide = derived.reduces_multiplier;
  derived.reduces_multiplier = false;
  for (std::int64_t i = 0; i < geometry.filter.outputs; ++i) {
    QNPU_TRY(detail::check_shift(op.name(), derived.multiplier(i), is_wide ? 7 : 30));
  }
  for (std::size_t i = 0; i < channels; ++i) {
    const Multiplier multiplier = derived.multiplier(static_cast<std::int64_t>(i));
    multipliers[i] = detail::to_int32(multiplier.mantissa);
    shifts[i] = multiplier.shift;
  }
  layer.kind = kind;
  layer.dtype = input.dtype;
  layer.bias_dtype = is_wide ? DType::int64 : DType::int32;
  layer.bias_dims.c = layer.output_dims.c;
  layer.input_offset = -derived.params.input_zero_point;
  layer.output_offset = derived.params.stage.zero_point;
  layer.activation = derived.params.stage.bounds;
  return layer;
}

/// The same with the multipliers inside, so that the whole layer can be a constant in flash.
template <std::size_t Channels, class Op>
constexpr Result<Layer<Channels>> to_layer(const Op& op, const TensorInfo& input,
                                           const TensorInfo& weights, const TensorInfo& bias,
                                           const TensorInfo& output) {
  Layer<Channels> layer;
  QNPU_LET(arguments,
           to_arguments(op, input, weights, bias, output, layer.multiplier, layer.shift));
  static_cast<LayerArguments&>(layer) = arguments;
  return layer;
}

constexpr Result<LayerArguments> to_arguments(const Pool2d& op, const TensorInfo& input,
                                              const TensorInfo& output) {
  QNPU_LET(params, derive(op, input, output, detail::engine));
  QNPU_TRY(detail::check_tensors(op.name(), input, output));
  QNPU_LET(layer, detail::slide(op.name(), params.input, params.output, {op.window, op.stride},
                                params.padding));
  const Padding& padding = params.padding;
  if (padding.top >= op.window.height || padding.left >= op.window.width ||
      (params.output.height - 1) * op.stride.height >= params.input.height + padding.top ||
      (params.output.width - 1) * op.stride.width >= params.input.width + padding.left) {
    return unsupported(op.name(), "a window lies wholly in the padding");
  }
  if (params.count != PoolCount::image && padding != Padding{}) {
    return unsupported(op.name(), "count_include_pad is set, and CMSIS-NN never counts padding");
  }
  layer.kind = op.kind == PoolKind::maximum ? Kind::max_pool : Kind::average_pool;
  layer.dtype = input.dtype;
  layer.activation = params.bounds;
  return layer;
}

}  // namespace qnpu::backends::cmsis_nn
