// The nodes that pick, repeat or resize a tensor's elements.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "qnpu/backends/hiai/node.hpp"
#include "qnpu/spec/operator.hpp"

namespace qnpu::backends::hiai {
namespace detail {

/// Adds the input and the output, and returns where their axes lie.
inline AxisMap add_both(Draft& draft, const TensorInfo& input, const Result<Shape>& output) {
  const AxisMap map = draft.add_input(input);
  if (draft.errors.check(output.status())) {
    draft.require(
        output->rank() == input.shape.rank() || draft.options.placement == Placement::as_given,
        "the output has another rank than the input, which needs the placement as_given");
    draft.add_output(input, *output);
  }
  return map;
}

}  // namespace detail

/// Emits only steps forward, with each end just past the last element.
inline Converted<Node> to_node(const std::string& node_name, const StridedSlice& op,
                               const TensorInfo& input, const Options& options = {}) {
  detail::Draft draft(Kind::strided_slice, op.name(), node_name, options);
  draft.documented_types(input.dtype, {DType::uint8, DType::int32, DType::boolean});
  const AxisMap map = detail::add_both(draft, input, output_shape(op, input));
  if (draft.errors.empty()) {
    Dims end = op.begin;
    for (int axis = 0; axis < end.rank(); ++axis) {
      draft.require(op.stride[axis] > 0, "the stride {} is not forward", op.stride[axis]);
      end[axis] += (op.size[axis] - 1) * op.stride[axis] + 1;
    }
    draft.add_integers("_begin", map.move(op.begin, 0));
    draft.add_integers("_end", map.move(end, 1));
    draft.add_integers("_strides", map.move(op.stride, 1));
  }
  return draft.finish();
}

inline Converted<Node> to_node(const std::string& node_name, const Tile& op,
                               const TensorInfo& input, const Options& options = {}) {
  detail::Draft draft(Kind::tile, op.name(), node_name, options);
  draft.documented_types(input.dtype, {DType::uint8, DType::int32, DType::boolean});
  const AxisMap map = detail::add_both(draft, input, output_shape(op, input));
  if (draft.errors.empty()) {
    draft.add_integers("_multiples", map.move(op.repeats, 1));
  }
  return draft.finish();
}

inline Converted<Node> to_node(const std::string& node_name, const BroadcastTo& op,
                               const TensorInfo& input, const Options& options = {}) {
  detail::Draft draft(Kind::broadcast_to, op.name(), node_name, options);
  draft.documented_types(input.dtype, {DType::int8, DType::uint8, DType::boolean});
  detail::add_both(draft, input, output_shape(op, input));
  if (draft.errors.empty()) {
    draft.add_integers("_shape", draft.node.outputs.front().shape);
  }
  return draft.finish();
}

inline Converted<Node> to_node(const std::string& node_name, const MirrorPad& op,
                               const TensorInfo& input, const Options& options = {}) {
  const bool reflects = op.mode == EdgeMode::reflect;
  detail::Draft draft(Kind::mirror_pad, op.name(), node_name, options);
  draft.documented_types(input.dtype, {DType::int32, DType::int64, DType::boolean});
  draft.require(reflects || op.mode == EdgeMode::symmetric, "HiAI pads only by mirroring");
  const AxisMap map = detail::add_both(draft, input, output_shape(op, input));
  if (draft.errors.empty()) {
    const Dims before = map.move(op.pads.before, 0);
    const Dims after = map.move(op.pads.after, 0);
    std::vector<std::int64_t> cells;
    for (int axis = 0; axis < map.rank; ++axis) {
      const std::int64_t most = draft.node.inputs.front().shape[axis] - (reflects ? 1 : 0);
      draft.require(before[axis] <= most && after[axis] <= most, "a side has over {} cells", most);
      cells.insert(cells.end(), {before[axis], after[axis]});
    }
    draft.add_integers("_paddings", cells);
    draft.node.constants.back().desc.shape = {map.rank, 2};
    draft.node.mode = reflects ? "REFLECT" : "SYMMETRIC";
  }
  return draft.finish();
}

/// The indices are a second input.
inline Converted<Node> to_node(const std::string& node_name, const Gather& op,
                               const TensorInfo& input, const TensorInfo& indices,
                               const Options& options = {}) {
  detail::Draft draft(Kind::gather, op.name(), node_name, options);
  draft.documented_types(input.dtype, {DType::int32});
  draft.errors.check(check_dtype(op.name(), "the indices", indices.dtype, DType::int32));
  draft.require(op.batch_dims == 0 && options.placement == Placement::as_given,
                "it needs the placement as_given, and no batch axes");
  detail::add_both(draft, input, output_shape(op, input, indices));
  draft.add_input(indices);
  draft.node.axis = *normalize_axis(op.axis, input.shape.rank());
  return draft.finish();
}

/// The outputs are the values, and their indices as int32.
inline Converted<Node> to_node(const std::string& node_name, const TopK& op,
                               const TensorInfo& input, const Options& options = {}) {
  detail::Draft draft(Kind::top_k, op.name(), node_name, options);
  draft.documented_types(input.dtype, {DType::uint8, DType::int32});
  const AxisMap map = detail::add_both(draft, input, output_shape(op, input));
  if (draft.errors.empty()) {
    draft.require(
        op.largest && map.places[*normalize_axis(op.axis, input.shape.rank())] == map.rank - 1,
        "HiAI finds only the largest values, along the device's last axis");
    draft.node.outputs.push_back(draft.node.outputs.front());
    draft.node.outputs.back().dtype = DType::int32;
    draft.add_integers("_k", Dims{op.k}, /*is_scalar=*/true);
  }
  return draft.finish();
}

/// The output is int32.
inline Converted<Node> to_node(const std::string& node_name, const ArgExtreme& op,
                               const TensorInfo& input, const Options& options = {}) {
  detail::Draft draft(Kind::arg_max, op.name(), node_name, options);
  draft.documented_types(input.dtype, {});
  draft.require(op.kind == ArgExtreme::Kind::maximum, "HiAI has only arg_max");
  const AxisMap map = detail::add_both(draft, input, output_shape(op, input));
  if (draft.errors.empty()) {
    draft.node.outputs.front().dtype = DType::int32;
    draft.node.keep_dims = op.keep_dims;
    draft.add_integers("_axis", Dims{map.places[*normalize_axis(op.axis, input.shape.rank())]},
                       /*is_scalar=*/true);
  }
  return draft.finish();
}

inline Converted<Node> to_node(const std::string& node_name, const Reduce& op,
                               const TensorInfo& input, const Options& options = {}) {
  const bool is_maximum = op.kind == ReduceKind::maximum;
  detail::Draft draft(is_maximum ? Kind::reduce_max : Kind::reduce_min, op.name(), node_name,
                      options);
  draft.require(is_maximum || op.kind == ReduceKind::minimum, "only the extremes convert");
  if (is_maximum) {
    draft.documented_types(input.dtype, {DType::uint8, DType::int32});
  } else {
    draft.documented_types(input.dtype, {});
  }
  const AxisMap map = detail::add_both(draft, input, output_shape(op, input));
  if (draft.errors.empty()) {
    Dims axes;
    for (const std::int64_t axis : op.axes) {
      axes.push_back(map.places[*normalize_axis(axis, input.shape.rank())]);
    }
    draft.node.keep_dims = op.keep_dims;
    draft.add_integers("_axes", axes);
  }
  return draft.finish();
}

/// A `ResizeBilinear` or a `ResizeNearest`, which HiAI computes on NCHW.
template <class Op, class = std::enable_if_t<is_one_of<Op, ResizeBilinear, ResizeNearest>>>
Converted<Node> to_node(const std::string& node_name, const Op& op, const TensorInfo& input,
                        const Options& options = {}) {
  const bool is_nearest = std::is_same_v<Op, ResizeNearest>;
  detail::Draft draft(is_nearest ? Kind::resize_nearest : Kind::resize_bilinear, op.name(),
                      node_name, options);
  draft.documented_types(input.dtype, {});
  draft.require(!op.align_corners || !op.half_pixel_centers,
                "HiAI takes align_corners or half_pixel_centers, and not both");
  detail::add_both(draft, input, output_shape(op, input));
  if (draft.errors.empty()) {
    draft.documented(draft.node.inputs.front().format == Format::nchw,
                     "HiAI does not document a resize of NHWC data; place it as NCHW");
    draft.node.align_corners = op.align_corners;
    draft.node.half_pixel_centers = op.half_pixel_centers;
    draft.add_integers("_size", Dims{op.size.height, op.size.width});
  }
  return draft.finish();
}

}  // namespace qnpu::backends::hiai
