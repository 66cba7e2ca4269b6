// The operators with weights, and the one geometry that all four come down to.
#pragma once

#include <cstdint>

#include "qnpu/spec/image.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

/// Weights are OHWI (the default), HWIO, OIHW or IOHW, with I the channels of one group.
struct Conv2d {
  Size2 stride = {};
  PaddingSpec padding = {};
  Activation activation = Activation::none;
  Size2 dilation = {};
  std::int64_t groups = 1;
  GivenMultipliers multipliers = {};
  static constexpr const char* name() { return "conv2d"; }
};

/// Weights are 1HWO (the default), HWIM, or any layout of `Conv2d` with an I of 1.
struct DepthwiseConv2d {
  Size2 stride = {};
  PaddingSpec padding = {};
  Activation activation = Activation::none;
  Size2 dilation = {};
  GivenMultipliers multipliers = {};
  static constexpr const char* name() { return "depthwise_conv2d"; }
};

/// The output's height and width are the caller's choice. Explicit padding crops the top and left.
struct TransposeConv2d {
  Size2 stride = {};
  PaddingSpec padding = {};
  Activation activation = Activation::none;
  GivenMultipliers multipliers = {};
  static constexpr const char* name() { return "transpose_conv2d"; }
};

/// The input is read as rows of I. Weights are OI (the default) or IO. The output is [rows, O], or
/// keeps the input's leading axes.
struct FullyConnected {
  Activation activation = Activation::none;
  GivenMultipliers multipliers = {};
  static constexpr const char* name() { return "fully_connected"; }
};

/// Dense weights in any layout, as [output channel, row, column, input channel of the group].
struct Filter {
  std::int64_t outputs = 0;
  Size2 size = {};
  std::int64_t inputs = 0;
  std::int64_t output_stride = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
  std::int64_t input_stride = 0;
  /// The tensor's axis that per-channel scales follow.
  int output_axis = 0;

  constexpr std::int64_t depth() const { return size.area() * inputs; }

  constexpr std::int64_t offset(std::int64_t output, std::int64_t row, std::int64_t column,
                                std::int64_t input) const {
    return output * output_stride + row * row_stride + column * column_stride +
           input * input_stride;
  }
};

/// Depthwise has a group for each input channel. Fully connected is a 1x1 filter over one image
/// row.
struct ConvGeometry {
  Image input;
  Image output;
  Filter filter;
  Size2 stride;
  Size2 dilation;
  /// Transposed, `top` and `left` are the cells cropped from the output.
  Padding padding;
  std::int64_t groups = 1;
  bool is_transposed = false;
  bool is_matrix = false;

  constexpr std::int64_t outputs_per_group() const { return filter.outputs / groups; }
};

/// The layout of weights that name none.
template <class Op>
constexpr Layout default_weight_layout(const Op& /*op*/, const Shape& /*weights*/) {
  return Layout::ohwi;
}
constexpr Layout default_weight_layout(const FullyConnected& /*op*/, const Shape& /*weights*/) {
  return Layout::oi;
}
constexpr Layout default_weight_layout(const DepthwiseConv2d& /*op*/, const Shape& weights) {
  return weights.rank() == 4 && weights[0] != 1 ? Layout::ohwi : Layout::one_hwo;
}

template <class Op>
[[gnu::noinline]] constexpr Result<Filter> filter_of(const Op& op, const TensorInfo& weights) {
  QNPU_TRY(check_shape(op.name(), "the weight tensor", weights.shape));
  Shape shape = weights.shape;
  Layout layout = layout_or(weights.layout, default_weight_layout(op, shape));
  const int rank = std::is_same_v<Op, FullyConnected> ? 2 : 4;
  const bool depthwise_only = layout == Layout::hwim || layout == Layout::one_hwo;
  if (shape.rank() != rank || rank_of(layout) != rank || axis_of(layout, 'N') >= 0 ||
      (depthwise_only && !std::is_same_v<Op, DepthwiseConv2d>)) {
    return invalid(op.name(), "weights of rank {} in the layout {} do not suit this operator",
                   shape.rank(), name(layout));
  }
  if (layout == Layout::hwim) {
    shape = {1, shape[0], shape[1], shape[2] * shape[3]};
  }
  layout = layout == Layout::hwim ? Layout::one_hwo : layout;
  const Strides strides = dense_strides(shape);
  const auto pick = [layout](const Dims& values, char letter) {
    const int axis = axis_of(layout, letter == 'I' && layout == Layout::one_hwo ? '1' : letter);
    return axis < 0 ? 1 : values[axis];
  };
  return Filter{pick(shape, 'O'),   {pick(shape, 'H'), pick(shape, 'W')},
                pick(shape, 'I'),   pick(strides, 'O'),
                pick(strides, 'H'), pick(strides, 'W'),
                pick(strides, 'I'), axis_of(layout, 'O')};
}

namespace detail {

constexpr Status check_groups(const char* subject, const Image& input, const Filter& filter,
                              std::int64_t groups) {
  if (groups < 1 || filter.outputs % groups != 0) {
    return invalid(subject, "{} output channels do not divide into {} groups", filter.outputs,
                   groups);
  }
  if (saturating_multiply(filter.inputs, groups) != input.channels) {
    return invalid(subject, "weights have {} input channels, input has {} (groups {})",
                   filter.inputs, input.channels, groups);
  }
  return {};
}

template <class Op>
constexpr Result<ConvGeometry> sliding_geometry(const Op& op, const Image& image,
                                                const Filter& filter, std::int64_t groups) {
  QNPU_TRY(check_groups(op.name(), image, filter, groups));
  const Window window{filter.size, op.stride, op.dilation};
  QNPU_LET(padding, resolve_padding(op.padding, image.size(), window).in(op.name()));
  QNPU_LET(size, output_size(image.size(), window, padding).in(op.name()));
  const Image output{image.batch, size.height, size.width, filter.outputs, image.is_nchw};
  QNPU_TRY(check_shape(op.name(), "the output", output.shape()));
  return ConvGeometry{image, output, filter, op.stride, op.dilation, padding, groups};
}

}  // namespace detail

// The geometry with the output that follows from input and weights, in the input's layout.

constexpr Result<ConvGeometry> geometry_of(const Conv2d& op, const TensorInfo& input,
                                           const TensorInfo& weights) {
  QNPU_LET(image, image_of(op.name(), "the input", input));
  QNPU_LET(filter, filter_of(op, weights));
  return detail::sliding_geometry(op, image, filter, op.groups);
}

constexpr Result<ConvGeometry> geometry_of(const DepthwiseConv2d& op, const TensorInfo& input,
                                           const TensorInfo& weights) {
  QNPU_LET(image, image_of(op.name(), "the input", input));
  QNPU_LET(filter, filter_of(op, weights));
  if (weights.layout == Layout::hwim && weights.shape[2] != image.channels) {
    return invalid(op.name(), "weights have {} input channels, input has {}", weights.shape[2],
                   image.channels);
  }
  if (image.channels == 0 && filter.outputs == 0) {
    filter.inputs = 0;
  }
  return detail::sliding_geometry(op, image, filter,
                                  detail::larger<std::int64_t>(image.channels, 1));
}

constexpr Result<ConvGeometry> geometry_of(const TransposeConv2d& op, const TensorInfo& input,
                                           const TensorInfo& weights,
                                           const Size2* chosen = nullptr) {
  QNPU_LET(image, image_of(op.name(), "the input", input));
  QNPU_LET(filter, filter_of(op, weights));
  QNPU_TRY(detail::check_groups(op.name(), image, filter, 1));
  const Window window{filter.size, op.stride};
  QNPU_LET(size, chosen != nullptr
                     ? Result<Size2>(*chosen)
                     : transposed_output_size(image.size(), window, op.padding).in(op.name()));
  QNPU_LET(padding, resolve_padding(op.padding, size, window).in(op.name()));
  const Image output{image.batch, size.height, size.width, filter.outputs, image.is_nchw};
  QNPU_TRY(check_shape(op.name(), "the output", output.shape()));
  return ConvGeometry{image, output, filter, op.stride, {}, padding, 1, true};
}

constexpr Result<ConvGeometry> geometry_of(const FullyConnected& op, const TensorInfo& input,
                                           const TensorInfo& weights) {
  QNPU_TRY(check_shape(op.name(), "the input", input.shape));
  QNPU_LET(filter, filter_of(op, weights));
  const std::int64_t elements = input.shape.elements();
  if (filter.inputs == 0 ? input.shape.last() != 0 : elements % filter.inputs != 0) {
    return invalid(op.name(), "the input's {} elements are not whole rows of the weights' {}",
                   elements, filter.inputs);
  }
  const std::int64_t rows = filter.inputs == 0 ? input.shape.product(0, input.shape.rank() - 1)
                                               : elements / filter.inputs;
  const Image output{1, 1, rows, filter.outputs};
  QNPU_TRY(check_shape(op.name(), "the output", output.shape()));
  return ConvGeometry{{1, 1, rows, filter.inputs}, output, filter, {}, {}, {}, 1, false, true};
}

template <class Op>
constexpr auto output_shape(const Op& op, const TensorInfo& input, const TensorInfo& weights)
    -> decltype(static_cast<void>(geometry_of(op, input, weights)), Result<Shape>(Shape{})) {
  QNPU_LET(geometry, geometry_of(op, input, weights));
  const Image& output = geometry.output;
  return geometry.is_matrix ? Shape{output.width, output.channels} : output.shape();
}

/// The geometry for this very output, whose shape it checks.
template <class Op>
constexpr Result<ConvGeometry> geometry_for(const Op& op, const TensorInfo& input,
                                            const TensorInfo& weights, const TensorInfo& output) {
  if constexpr (std::is_same_v<Op, FullyConnected>) {
    QNPU_LET(geometry, geometry_of(op, input, weights));
    const Shape& shape = output.shape;
    const std::int64_t rows = shape.product(0, shape.rank() - 1);
    if (shape.last() != geometry.output.channels || rows != geometry.output.width) {
      return invalid(op.name(), "the output has {} rows of {}, and must have {} rows of {}", rows,
                     shape.last(), geometry.output.width, geometry.output.channels);
    }
    return geometry;
  } else {
    Result<ConvGeometry> geometry = Status{};
    if constexpr (std::is_same_v<Op, TransposeConv2d>) {
      QNPU_LET(chosen, image_of(op.name(), "the output", output, input.layout));
      const Size2 size = chosen.size();
      geometry = geometry_of(op, input, weights, &size);
    } else {
      geometry = geometry_of(op, input, weights);
    }
    QNPU_TRY(geometry.status());
    QNPU_LET(image, output_image(op.name(), output, geometry->output));
    geometry->output = image;
    return geometry;
  }
}

}  // namespace qnpu
