// The one geometry that all operators with weights come down to.
#pragma once

#include <cstdint>

#include "qnpu/spec/image.hpp"

namespace qnpu {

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

namespace detail {

/// Whether each output pixel comes from the same input pixel alone.
constexpr bool is_pointwise(const ConvGeometry& geometry) {
  return geometry.filter.size.area() == 1 && geometry.stride.area() == 1 &&
         geometry.padding.top == 0 && geometry.padding.left == 0 &&
         geometry.input.size() == geometry.output.size();
}

/// `usual` is the operator's own layout, whose rank the weights must have.
QNPU_NOINLINE constexpr Result<Filter> filter_in(const char* subject, const TensorInfo& weights,
                                                 Layout usual, bool is_depthwise = false) {
  QNPU_TRY(check_shape(subject, "the weight tensor", weights.shape));
  Shape shape = weights.shape;
  Layout layout = layout_or(weights.layout, usual);
  const int rank = rank_of(usual);
  const bool depthwise_only = layout == Layout::hwim || layout == Layout::one_hwo;
  if (shape.rank() != rank || rank_of(layout) != rank || axis_of(layout, 'N') >= 0 ||
      (depthwise_only && !is_depthwise)) {
    return invalid(subject, "weights of rank {} in the layout {} do not suit this operator",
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
  const Result<Padding> padding = resolve_padding(op.padding, image.size(), window);
  QNPU_TRY(padding.status().in(op.name()));
  const Result<Size2> size = output_size(image.size(), window, *padding);
  QNPU_TRY(size.status().in(op.name()));
  const Image output{image.batch, size->height, size->width, filter.outputs, image.is_nchw};
  QNPU_TRY(check_shape(op.name(), "the output", output.shape()));
  return ConvGeometry{image, output, filter, op.stride, op.dilation, *padding, groups};
}

constexpr Result<Shape> shape_of(const Result<ConvGeometry>& geometry) {
  QNPU_TRY(geometry.status());
  const Image& output = geometry->output;
  return geometry->is_matrix ? Shape{output.width, output.channels} : output.shape();
}

/// The geometry for this very output, whose shape it checks.
QNPU_NOINLINE constexpr Result<ConvGeometry> fitted(const char* subject,
                                                    Result<ConvGeometry> geometry,
                                                    const TensorInfo& output) {
  QNPU_TRY(geometry.status());
  const Image& wanted = geometry->output;
  if (!geometry->is_matrix) {
    QNPU_LET(image, output_image(subject, output, wanted));
    geometry->output = image;
    return geometry;
  }
  const Shape& shape = output.shape;
  const std::int64_t rows = shape.product(0, shape.rank() - 1);
  if (shape.last() != wanted.channels || rows != wanted.width) {
    return invalid(subject, "the output has {} rows of {}, and must have {} rows of {}", rows,
                   shape.last(), wanted.width, wanted.channels);
  }
  return geometry;
}

}  // namespace detail

namespace reference {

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

}  // namespace reference
}  // namespace qnpu
