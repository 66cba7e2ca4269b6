// The operators that move one tensor's elements into another. Each comes down to strided copies,
// takes any type, and is the same in every engine.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "qnpu/shape/rearrange.hpp"
#include "qnpu/spec/image.hpp"

namespace qnpu {

/// A negative begin counts from the end, and a size of -1 reaches to the end.
struct Slice {
  Dims begin = {};
  Dims size = {};
  static constexpr const char* name() { return "slice"; }
};

struct Reshape {
  /// One extent may be -1.
  Dims shape = {};
  static constexpr const char* name() { return "reshape"; }
};

struct Transpose {
  Dims perm = {};
  static constexpr const char* name() { return "transpose"; }
};

struct Pad {
  Pads pads = {};
  /// The element that the new cells hold; by default the zero point.
  std::optional<double> fill = std::nullopt;
  static constexpr const char* name() { return "pad"; }
};

/// The order of a block's cells among the channels.
enum class BlockOrder : std::uint8_t {
  dcr,  ///< row, column, then channel
  crd,  ///< channel, then row and column
};

struct DepthToSpace {
  std::int64_t block = 2;
  BlockOrder order = BlockOrder::dcr;
  static constexpr const char* name() { return "depth_to_space"; }
};

struct SpaceToDepth {
  std::int64_t block = 2;
  BlockOrder order = BlockOrder::dcr;
  static constexpr const char* name() { return "space_to_depth"; }
};

/// A block of elements, with its place in the source and in the destination.
struct Copy {
  Shape shape;
  Strides from;
  Strides to;
  std::int64_t from_offset = 0;
  std::int64_t to_offset = 0;
};

constexpr Result<Shape> output_shape(const Slice& op, const TensorInfo& input) {
  QNPU_LET(box, resolve_slice(input.shape, op.begin, op.size));
  return box.size;
}

constexpr Result<Shape> output_shape(const Reshape& op, const TensorInfo& input) {
  return resolve_reshape(input.shape, op.shape);
}

constexpr Result<Shape> output_shape(const Transpose& op, const TensorInfo& input) {
  return permute(input.shape, op.perm).in(op.name());
}

constexpr Result<Shape> output_shape(const Pad& op, const TensorInfo& input) {
  return padded_shape(input.shape, op.pads).in(op.name());
}

constexpr Result<Shape> output_shape(const DepthToSpace& op, const TensorInfo& input) {
  QNPU_LET(image, image_of(op.name(), "the input", input));
  QNPU_TRY(check_positive("block", {op.block, op.block}).in(op.name()));
  if (image.channels % (op.block * op.block) != 0) {
    return invalid(op.name(), "{} channels do not divide into blocks of {}x{}", image.channels,
                   op.block, op.block);
  }
  image.height = detail::saturating_multiply(image.height, op.block);
  image.width = detail::saturating_multiply(image.width, op.block);
  image.channels /= op.block * op.block;
  return to_shape(image.shape()).in(op.name());
}

constexpr Result<Shape> output_shape(const SpaceToDepth& op, const TensorInfo& input) {
  QNPU_LET(image, image_of(op.name(), "the input", input));
  QNPU_TRY(check_positive("block", {op.block, op.block}).in(op.name()));
  if (image.height % op.block != 0 || image.width % op.block != 0) {
    return invalid(op.name(), "an image of {}x{} does not divide into blocks of {}x{}",
                   image.height, image.width, op.block, op.block);
  }
  image.height /= op.block;
  image.width /= op.block;
  image.channels = detail::saturating_multiply(image.channels, op.block * op.block);
  return to_shape(image.shape()).in(op.name());
}

namespace detail {

// The copy that each operator makes, for views that `derive` has checked.

constexpr Result<Copy> copy_of(const Slice& op, const ViewInfo& input, const ViewInfo& output) {
  const Box box = *resolve_slice(input.shape, op.begin, op.size);
  return Copy{box.size, input.strides, output.strides, offset_of(box.begin, input.strides)};
}

constexpr Result<Copy> copy_of(const Reshape& op, const ViewInfo& input, const ViewInfo& output) {
  if (output.is_dense()) {
    return Copy{input.shape, input.strides, dense_strides(input.shape)};
  }
  if (input.is_dense()) {
    return Copy{output.shape, dense_strides(output.shape), output.strides};
  }
  return invalid(op.name(), "the input or the output must be dense");
}

constexpr Result<Copy> copy_of(const Transpose& op, const ViewInfo& input, const ViewInfo& output) {
  return Copy{output.shape, *permute(input.strides, op.perm), output.strides};
}

constexpr Result<Copy> copy_of(const Pad& op, const ViewInfo& input, const ViewInfo& output) {
  return Copy{input.shape, input.strides, output.strides, 0,
              offset_of(op.pads.before, output.strides)};
}

/// From the deep tensor to the wide one, as [batch, row, block row, column, block column, channel].
constexpr Copy unfold_blocks(std::int64_t block, BlockOrder order, Layout layout,
                             const ViewInfo& deep, const ViewInfo& wide) {
  const Shape shape = *move_list(deep.shape, layout, Layout::nhwc);
  const Strides from = *move_list(deep.strides, layout, Layout::nhwc);
  const Strides to = *move_list(wide.strides, layout, Layout::nhwc);
  const std::int64_t channels = shape[3] / (block * block);
  const std::int64_t cell = order == BlockOrder::dcr ? channels * from[3] : from[3];
  const std::int64_t channel = order == BlockOrder::dcr ? from[3] : block * block * from[3];
  return {{shape[0], shape[1], block, shape[2], block, channels},
          {from[0], from[1], block * cell, from[2], cell, channel},
          {to[0], block * to[1], to[1], block * to[2], to[2], to[3]}};
}

constexpr Status check_keeps_layout(const char* subject, const ViewInfo& input,
                                    const ViewInfo& output) {
  const Layout layout = layout_or(input.layout, Layout::nhwc);
  if (layout_or(output.layout, layout) != layout) {
    return invalid(subject, "the output is {}, and must be {} as the input is", name(output.layout),
                   name(layout));
  }
  return {};
}

constexpr Result<Copy> copy_of(const DepthToSpace& op, const ViewInfo& input,
                               const ViewInfo& output) {
  const Layout layout = layout_or(input.layout, Layout::nhwc);
  return unfold_blocks(op.block, op.order, layout, input, output);
}

constexpr Result<Copy> copy_of(const SpaceToDepth& op, const ViewInfo& input,
                               const ViewInfo& output) {
  const Layout layout = layout_or(input.layout, Layout::nhwc);
  const Copy unfolding = unfold_blocks(op.block, op.order, layout, output, input);
  return Copy{unfolding.shape, unfolding.to, unfolding.from};
}

}  // namespace detail

/// The element that `Pad` fills with.
constexpr Result<double> fill_value(const Pad& op, const TensorInfo& input) {
  if (!op.fill.has_value()) {
    for (std::int64_t i = 1; i < input.quant.zero_point_count(); ++i) {
      if (input.quant.zero_point(i) != input.quant.zero_point()) {
        return invalid(op.name(), "the input has several zero points, so the fill must be given");
      }
    }
    return is_float(input.dtype) ? 0.0 : input.quant.zero_point();
  }
  const double fill = *op.fill;
  const bool fits =
      is_float(input.dtype) || (detail::is_finite(fill) && fill >= -0x1p53 && fill <= 0x1p53 &&
                                fill >= static_cast<double>(lowest_code(input.dtype)) &&
                                fill <= static_cast<double>(highest_code(input.dtype)) &&
                                fill == static_cast<double>(static_cast<std::int64_t>(fill)));
  if (!fits) {
    return invalid(op.name(), "the fill {} is not a value of {}", fill, name(input.dtype));
  }
  return fill;
}

/// Checks the operator and returns its copy. `Pad` also fills the rest of its output.
template <class Op>
[[gnu::noinline]] constexpr Result<Copy> derive_copy(const Op& op, const ViewInfo& input,
                                                     const ViewInfo& output) {
  QNPU_TRY(check_info(op.name(), "the input", input));
  QNPU_TRY(check_info(op.name(), "the output", output));
  QNPU_TRY(check_dtype(op.name(), "the output", output.dtype, input.dtype));
  QNPU_LET(shape, output_shape(op, input));
  if constexpr (std::is_same_v<Op, DepthToSpace> || std::is_same_v<Op, SpaceToDepth>) {
    QNPU_TRY(detail::check_keeps_layout(op.name(), input, output));
  }
  QNPU_TRY(check_same_shape(op.name(), "the output", output.shape, shape));
  if (input.strides.given_rank() != input.shape.rank() ||
      output.strides.given_rank() != output.shape.rank()) {
    return invalid(op.name(), "a view must have one stride an axis");
  }
  return detail::copy_of(op, input, output);
}

}  // namespace qnpu
