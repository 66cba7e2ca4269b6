// The operators that move one tensor's elements into another. Each comes down to strided copies,
// takes any type, and is the same in every engine.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "qnpu/shape/rearrange.hpp"
#include "qnpu/spec/image.hpp"
#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/step.hpp"

namespace qnpu {

/// A block of elements, with its place in the source and in the destination.
struct Copy {
  Shape shape;
  Strides from;
  Strides to;
  std::int64_t from_offset = 0;
  std::int64_t to_offset = 0;

  /// For a copy that fills a dense destination, in any order of its axes.
  Source source(const Operands& /*in*/, std::int64_t position) const {
    Source found{from_offset};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      found.position += position / to[axis] % shape[axis] * from[axis];
    }
    return found;
  }
  static constexpr Exact real = {};
};

struct PadParams {
  Shape input;
  Shape output;
  Dims before;
  double fill = 0;

  Source source(const Operands& /*in*/, std::int64_t position) const {
    Dims at = coordinates_of(position, output);
    for (int axis = 0; axis < at.rank(); ++axis) {
      at[axis] -= before[axis];
      if (at[axis] < 0 || at[axis] >= input[axis]) {
        return {/*position=*/-1, /*input=*/0, fill};
      }
    }
    return {offset_of(at, dense_strides(input))};
  }
  static constexpr Exact real = {};
};

struct DepthToSpace;
struct SpaceToDepth;

namespace detail {

constexpr Status check_keeps_layout(const char* subject, const ViewInfo& input,
                                    const ViewInfo& output) {
  const Layout layout = layout_or(input.layout, Layout::nhwc);
  if (layout_or(output.layout, layout) != layout) {
    return invalid(subject, "the output is {}, and must be {} as the input is", name(output.layout),
                   name(layout));
  }
  return {};
}

}  // namespace detail

/// Checks the operator and returns its copy between these views. `Pad` also fills the rest of its
/// output.
template <class Op>
QNPU_NOINLINE constexpr Result<Copy> derive_copy(const Op& op, const ViewInfo& input,
                                                 const ViewInfo& output) {
  QNPU_TRY(detail::check_each_port(op.name(), Op::signature, {&input}, output));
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
  return op.copy(input, output);
}

/// The order of a block's cells among the channels.
enum class BlockOrder : std::uint8_t {
  dcr,  ///< row, column, then channel
  crd,  ///< channel, then row and column
};

namespace detail {

inline constexpr const char* block_order_names[] = {"DCR", "CRD"};
inline constexpr Signature move_signature = {ports::any_input, ports::any_output, ports::no_rules};

constexpr ViewInfo as_dense(const TensorInfo& tensor) {
  return {tensor, unknown_capacity};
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

}  // namespace detail

/// A negative begin counts from the end, and a size of -1 reaches to the end.
struct Slice {
  Dims begin = {};
  Dims size = {};

  static constexpr const char* name() { return "slice"; }
  static constexpr Signature signature = detail::move_signature;
  template <class List>
  void attributes(List& list) {
    list.required("begin", begin);
    list.required("size", size);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  constexpr Result<Shape> output_shape(const TensorInfo& input) const {
    QNPU_LET(box, resolve_slice(input.shape, begin, size));
    return box.size;
  }

  constexpr Result<Copy> copy(const ViewInfo& input, const ViewInfo& output) const {
    const Box box = *resolve_slice(input.shape, begin, size);
    return Copy{box.size, input.strides, output.strides, offset_of(box.begin, input.strides)};
  }
  constexpr Result<Copy> derive(const TensorInfo& input, const TensorInfo& output,
                                const Engine& /*engine*/) const {
    return derive_copy(*this, detail::as_dense(input), detail::as_dense(output));
  }
};

struct Reshape {
  /// One extent may be -1.
  Dims shape = {};

  static constexpr const char* name() { return "reshape"; }
  static constexpr Signature signature = detail::move_signature;
  template <class List>
  void attributes(List& list) {
    list.required("shape", shape);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  constexpr Result<Shape> output_shape(const TensorInfo& input) const {
    return resolve_reshape(input.shape, shape);
  }

  static constexpr Result<Copy> copy(const ViewInfo& input, const ViewInfo& output) {
    if (output.is_dense()) {
      return Copy{input.shape, input.strides, dense_strides(input.shape)};
    }
    if (input.is_dense()) {
      return Copy{output.shape, dense_strides(output.shape), output.strides};
    }
    return invalid(name(), "the input or the output must be dense");
  }
  constexpr Result<Copy> derive(const TensorInfo& input, const TensorInfo& output,
                                const Engine& /*engine*/) const {
    return derive_copy(*this, detail::as_dense(input), detail::as_dense(output));
  }
};

struct Transpose {
  Dims perm = {};

  static constexpr const char* name() { return "transpose"; }
  static constexpr Signature signature = detail::move_signature;
  template <class List>
  void attributes(List& list) {
    list.required("perm", perm);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  constexpr Result<Shape> output_shape(const TensorInfo& input) const {
    return permute(input.shape, perm).in(name());
  }

  constexpr Result<Copy> copy(const ViewInfo& input, const ViewInfo& output) const {
    return Copy{output.shape, *permute(input.strides, perm), output.strides};
  }
  constexpr Result<Copy> derive(const TensorInfo& input, const TensorInfo& output,
                                const Engine& /*engine*/) const {
    return derive_copy(*this, detail::as_dense(input), detail::as_dense(output));
  }
};

struct Pad {
  Pads pads = {};
  /// The element that the new cells hold; by default the zero point.
  std::optional<double> fill = std::nullopt;
  /// It is the first step of a SPACE_TO_BATCH_ND, for which a rule may make the default the code 0.
  bool space_to_batch = false;

  static constexpr const char* name() { return "pad"; }
  static constexpr Signature signature = {
      ports::any_input, ports::any_output, {"code_zero", "space_to_batch"}};
  template <class List>
  void attributes(List& list) {
    list.required("pads", pads);
    list.optional("value", fill);
    list.optional("space_to_batch", space_to_batch);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  constexpr Result<Shape> output_shape(const TensorInfo& input) const {
    return padded_shape(input.shape, pads).in(name());
  }

  constexpr Result<Copy> copy(const ViewInfo& input, const ViewInfo& output) const {
    return Copy{input.shape, input.strides, output.strides, 0,
                offset_of(pads.before, output.strides)};
  }

  /// The element that it fills with.
  constexpr Result<double> fill_for(const TensorInfo& input) const {
    if (!fill.has_value()) {
      for (std::int64_t i = 1; i < input.quant.zero_point_count(); ++i) {
        if (input.quant.zero_point(i) != input.quant.zero_point()) {
          return invalid(name(), "the input has several zero points, so the fill must be given");
        }
      }
      return is_float(input.dtype) ? 0.0 : input.quant.zero_point();
    }
    const double value = *fill;
    const bool fits =
        is_float(input.dtype) || (detail::is_finite(value) && value >= -0x1p53 && value <= 0x1p53 &&
                                  value >= static_cast<double>(lowest_code(input.dtype)) &&
                                  value <= static_cast<double>(highest_code(input.dtype)) &&
                                  value == static_cast<double>(static_cast<std::int64_t>(value)));
    if (!fits) {
      return invalid(name(), "the fill {} is not a value of {}", value, qnpu::name(input.dtype));
    }
    return value;
  }

  constexpr Result<double> fill_for(const TensorInfo& input, const Engine& engine) const {
    if (!space_to_batch || fill.has_value()) {
      return fill_for(input);
    }
    const Status found = choose_rule(engine, name(), signature.words, input.dtype, {true}).status();
    if (found.code() == Code::unsupported) {
      return fill_for(input);
    }
    QNPU_TRY(found);
    return 0.0;
  }

  constexpr Result<PadParams> derive(const TensorInfo& input, const TensorInfo& output,
                                     const Engine& engine) const {
    QNPU_TRY(derive_copy(*this, detail::as_dense(input), detail::as_dense(output)).status());
    QNPU_LET(value, fill_for(input, engine));
    return PadParams{input.shape, output.shape, pads.before, value};
  }
};

struct DepthToSpace {
  std::int64_t block = 2;
  BlockOrder order = BlockOrder::dcr;

  static constexpr const char* name() { return "depth_to_space"; }
  static constexpr Signature signature = detail::move_signature;
  template <class List>
  void attributes(List& list) {
    list.required("block", block);
    list.optional("mode", order, detail::block_order_names);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  constexpr Result<Shape> output_shape(const TensorInfo& input) const {
    QNPU_LET(image, image_of(name(), "the input", input));
    QNPU_TRY(check_positive("block", {block, block}).in(name()));
    if (image.channels % (block * block) != 0) {
      return invalid(name(), "{} channels do not divide into blocks of {}x{}", image.channels,
                     block, block);
    }
    image.height = detail::saturating_multiply(image.height, block);
    image.width = detail::saturating_multiply(image.width, block);
    image.channels /= block * block;
    return to_shape(image.shape()).in(name());
  }

  constexpr Result<Copy> copy(const ViewInfo& input, const ViewInfo& output) const {
    const Layout layout = layout_or(input.layout, Layout::nhwc);
    return detail::unfold_blocks(block, order, layout, input, output);
  }
  constexpr Result<Copy> derive(const TensorInfo& input, const TensorInfo& output,
                                const Engine& /*engine*/) const {
    return derive_copy(*this, detail::as_dense(input), detail::as_dense(output));
  }
};

struct SpaceToDepth {
  std::int64_t block = 2;
  BlockOrder order = BlockOrder::dcr;

  static constexpr const char* name() { return "space_to_depth"; }
  static constexpr Signature signature = detail::move_signature;
  template <class List>
  void attributes(List& list) {
    list.required("block", block);
    list.optional("mode", order, detail::block_order_names);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  constexpr Result<Shape> output_shape(const TensorInfo& input) const {
    QNPU_LET(image, image_of(name(), "the input", input));
    QNPU_TRY(check_positive("block", {block, block}).in(name()));
    if (image.height % block != 0 || image.width % block != 0) {
      return invalid(name(), "an image of {}x{} does not divide into blocks of {}x{}", image.height,
                     image.width, block, block);
    }
    image.height /= block;
    image.width /= block;
    image.channels = detail::saturating_multiply(image.channels, block * block);
    return to_shape(image.shape()).in(name());
  }

  constexpr Result<Copy> copy(const ViewInfo& input, const ViewInfo& output) const {
    const Layout layout = layout_or(input.layout, Layout::nhwc);
    const Copy unfolding = detail::unfold_blocks(block, order, layout, output, input);
    return Copy{unfolding.shape, unfolding.to, unfolding.from};
  }
  constexpr Result<Copy> derive(const TensorInfo& input, const TensorInfo& output,
                                const Engine& /*engine*/) const {
    return derive_copy(*this, detail::as_dense(input), detail::as_dense(output));
  }
};

}  // namespace qnpu
