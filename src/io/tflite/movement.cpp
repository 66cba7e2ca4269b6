// The builtins that only move data.
#include <algorithm>
#include <numeric>

#include "models/axes.hpp"
#include "tflite/node.hpp"

namespace qnpu::io {
namespace {

Reshape reshape_of(const Node& node) {
  const auto* options = node.options<schema::Reshape>();
  const bool has_list = node.has_input(1) && node.input_shape(1).rank() == 1;
  if (has_list && node.graph.is_known(node.input(1))) {
    return {node.dims(1)};
  }
  if (!has_list && options != nullptr && options->shape() != nullptr) {
    const Dims shape = Dims::from(integers_of(options->shape()));
    // Old converters wrote a scalar as [0].
    return {shape == Dims{0} ? Dims{} : shape};
  }
  // The engine obeys a list that is computed, whatever shape the file states for the output.
  const Shape stated = node.graph.info(node.output()).shape;
  if (has_list || stated.elements() != node.input_shape().elements()) {
    throw ShapeAtRunTime(
        "its shape is known only at run time, and qnpu needs it before the model runs");
  }
  return {stated};
}

Pad pad_of(const Node& node) {
  Pad op{node.pads(1)};
  if (node.has_input(2)) {
    const Tensor& fill = node.graph.known(node.input(2));
    if (fill.elements() != 1) {
      refuse("it has ", fill.elements(), " values to pad with, and must have 1");
    }
    op.fill = fill.get(0);
  } else if (const QuantParams& padded = node.graph.info(node.output()).quant;
             padded.zero_point() != node.graph.info(node.input(0)).quant.zero_point()) {
    op.fill = padded.zero_point();
  }
  return op;
}

Split equal_split(const Node& node, std::int64_t axis) {
  return {axis, SplitBy::sections, static_cast<std::int64_t>(node.outputs.size())};
}

Split sized_split(const Node& node) {
  const int axis = checked_axis(node.integer(2), node.input_shape().rank());
  Integers sizes = node.integers(1);
  std::int64_t rest = node.input_shape()[axis];
  for (const std::int64_t size : sizes) {
    rest = detail::saturating_add(rest, -std::max<std::int64_t>(size, 0));
  }
  std::replace(sizes.begin(), sizes.end(), std::int64_t{-1}, rest);
  return {axis, SplitBy::sizes, 1, node.graph.model().lists.keep(std::move(sizes))};
}

void translate_concat(const Node& node) {
  const auto* options = node.options<schema::Concat>();
  if (options != nullptr && options->activation() != schema::Fused::none) {
    throw Unsupported("it has a fused activation");
  }
  const Concat op{options != nullptr ? options->axis() : 0};
  node.graph.add_shaped_layer(op, node.inputs, node.outputs);
}

void translate_pack(const Node& node) {
  const auto* options = node.options<schema::Pack>();
  const Concat op{options != nullptr ? options->axis() : 0};
  Indices parts;
  for (const std::size_t input : node.inputs) {
    const Shape shape = with_unit_axis(node.graph.info(input).shape, op.axis);
    parts.push_back(node.graph.add_internal(input, shape));
    node.graph.add_layer(Reshape{shape}, {input}, {parts.back()});
  }
  node.graph.add_shaped_layer(op, parts, node.outputs);
}

void translate_unpack(const Node& node) {
  const auto* options = node.options<schema::Unpack>();
  const Split op = equal_split(node, options != nullptr ? options->axis() : 0);
  Indices parts(node.outputs.size());
  for (std::size_t& part : parts) {
    part = node.graph.add_internal(node.input(0), {});
  }
  node.graph.add_shaped_layer(op, {node.input(0)}, parts);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Reshape drop{without_unit_axes(node.graph.info(parts[i]).shape, {op.axis})};
    node.graph.add_shaped_layer(drop, {parts[i]}, {node.outputs[i]});
  }
}

Indexing indexing_of(const Node& node) {
  const auto& options = node.required_options<schema::StridedSlice>();
  const Integers begins = node.integers(1);
  const Integers ends = node.integers(2);
  const Integers steps = node.integers(3);
  const std::size_t count = begins.size();
  if (ends.size() != count || steps.size() != count || count > std::size_t{2} * max_rank) {
    refuse("it has ", count, " begins, ", ends.size(), " ends and ", steps.size(), " strides");
  }
  const auto has = [](std::int32_t mask, std::size_t entry) { return ((mask >> entry) & 1) != 0; };
  const int rank = node.input_shape().rank();
  Indexing indexing(node.input_shape());
  for (std::size_t i = 0; i < count; ++i) {
    if (has(options.ellipsis_mask(), i)) {
      int later = 0;
      for (std::size_t j = i + 1; j < count; ++j) {
        later += has(options.new_axis_mask(), j) ? 0 : 1;
      }
      while (indexing.axes_done() < rank - later) {
        indexing.add_whole_axis();
      }
    } else if (has(options.new_axis_mask(), i)) {
      indexing.shape.push_back(1);
    } else if (has(options.shrink_mask(), i)) {
      indexing.add_index(has(options.begin_mask(), i) ? 0 : begins[i]);
    } else {
      indexing.add_range(has(options.begin_mask(), i) ? std::nullopt : std::optional(begins[i]),
                         has(options.end_mask(), i) ? std::nullopt : std::optional(ends[i]),
                         options.end_is_offset(), steps[i]);
    }
  }
  while (indexing.axes_done() < rank) {
    indexing.add_whole_axis();
  }
  return indexing;
}

/// `count` elements along an axis, from a start that the model computes: the entry of the node's
/// second input for that axis.
std::size_t gathered_range(const Node& node, std::size_t tensor, int axis, std::int64_t count) {
  Graph& graph = node.graph;
  if (count < 0) {
    throw ShapeAtRunTime();
  }
  if (count > graph.info(tensor).shape[axis]) {
    refuse("it takes ", count, " elements on axis ", axis, ", which has fewer");
  }
  graph.charge(static_cast<std::size_t>(count));
  Integers offsets(static_cast<std::size_t>(count));
  std::iota(offsets.begin(), offsets.end(), 0);
  const std::size_t start = graph.add_step(Slice{{axis}, {1}}, node.input(1));
  const std::size_t steps = graph.add_constant(graph.info(start).dtype, {count}, offsets);
  const std::size_t indices = graph.add_internal(start, {});
  graph.add_shaped_layer(Pairwise{PairwiseKind::integer_add}, {start, steps}, {indices});
  const std::size_t picked = graph.add_internal(tensor, {});
  graph.add_shaped_layer(Gather{axis}, {tensor, indices}, {picked});
  return picked;
}

void translate_slice(const Node& node) {
  const Dims size = node.dims(2);
  if (node.graph.is_known(node.input(1))) {
    node.emit(Slice{node.dims(1), size});
    return;
  }
  const Shape shape = node.input_shape();
  if (size.rank() != shape.rank()) {
    refuse("it has ", size.rank(), " sizes for ", shape.rank(), " axes");
  }
  std::size_t tensor = node.input(0);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    tensor = size[axis] == shape[axis] ? tensor : gathered_range(node, tensor, axis, size[axis]);
  }
  node.graph.add_shaped_layer(Reshape{size}, {tensor}, node.outputs);
}

/// As a loop takes `x[i]`: each axis is whole, or is dropped at an index that the model computes.
void translate_computed_index(const Node& node) {
  const auto& options = node.required_options<schema::StridedSlice>();
  const Integers steps = node.integers(3);
  std::size_t tensor = node.input(0);
  Shape kept;
  for (int axis = 0; axis < node.input_shape().rank(); ++axis) {
    const auto has = [&](std::int32_t mask) { return ((mask >> axis) & 1) != 0; };
    const auto entry = static_cast<std::size_t>(axis);
    const bool is_dropped = entry < steps.size() && has(options.shrink_mask());
    const bool is_whole = entry >= steps.size() ||
                          (has(options.begin_mask() & options.end_mask()) && steps[entry] == 1);
    if (is_dropped == is_whole || has(options.ellipsis_mask() | options.new_axis_mask())) {
      throw ShapeAtRunTime();
    }
    if (is_dropped) {
      tensor = gathered_range(node, tensor, axis, 1);
    } else {
      kept.push_back(node.input_shape()[axis]);
    }
  }
  node.graph.add_shaped_layer(Reshape{kept}, {tensor}, node.outputs);
}

void translate_strided_slice(const Node& node) {
  if (!node.graph.is_known(node.input(1))) {
    translate_computed_index(node);
    return;
  }
  const Indexing indexing = indexing_of(node);
  if (indexing.shape == indexing.slice.size) {
    node.emit(indexing.op());
    return;
  }
  const std::size_t sliced = node.graph.add_internal(node.input(0), indexing.slice.size);
  node.graph.add_shaped_layer(indexing.op(), {node.input(0)}, {sliced});
  node.graph.add_shaped_layer(Reshape{indexing.shape}, {sliced}, node.outputs);
}

/// The blocks of height and width, and the cells padded or cropped around them.
struct Blocking {
  Size2 block;
  Pads cells;
  /// The input as an image. One with three axes gains a width of 1.
  std::size_t image;
};

/// The reshape of an image back to the input's rank.
Reshape as_input_rank(const Node& node, const Shape& image) {
  return {node.input_shape().rank() == 3 ? Shape{image[0], image[1], image[3]} : image};
}

Blocking blocking_of(const Node& node) {
  Integers block = node.integers(1);
  Integers cells = node.integers(2);
  std::size_t image = node.input(0);
  if (node.input_shape().rank() == 3) {
    block.push_back(1);
    cells.insert(cells.end(), 2, 0);
    image = node.graph.add_step(Reshape{with_unit_axis(node.input_shape(), 2)}, image);
  }
  if (node.graph.info(image).shape.rank() != 4 || block.size() != 2 || cells.size() != 4) {
    throw Unsupported("it does not work on the height and width of an image");
  }
  const auto is_wild = [](std::int64_t value) { return value < 0 || value > max_tensor_bytes; };
  if (block[0] == 0 || block[1] == 0 || std::any_of(block.begin(), block.end(), is_wild) ||
      std::any_of(cells.begin(), cells.end(), is_wild)) {
    refuse("its blocks, padding or crops are out of range");
  }
  return {{block[0], block[1]}, {{0, cells[0], cells[2], 0}, {0, cells[1], cells[3], 0}}, image};
}

// Converters write a dilated convolution with an open batch as these two around a plain one.

void translate_space_to_batch(const Node& node) {
  const auto [block, cells, input] = blocking_of(node);
  Graph& graph = node.graph;
  std::size_t tensor = graph.add_step(Pad{cells, std::nullopt, /*space_to_batch=*/true}, input);
  const Shape image = graph.info(tensor).shape;
  const std::int64_t height = image[1] / block.height;
  const std::int64_t width = image[2] / block.width;
  const Shape cut = {image[0], height, block.height, width, block.width, image[3]};
  tensor = graph.add_step(Reshape{cut}, tensor);
  tensor = graph.add_step(Transpose{{2, 4, 0, 1, 3, 5}}, tensor);
  graph.add_shaped_layer(as_input_rank(node, {-1, height, width, image[3]}), {tensor},
                         node.outputs);
}

void translate_batch_to_space(const Node& node) {
  const auto [block, cells, input] = blocking_of(node);
  Graph& graph = node.graph;
  const Shape image = graph.info(input).shape;
  const Shape cut = {block.height, block.width, -1, image[1], image[2], image[3]};
  std::size_t tensor = graph.add_step(Reshape{cut}, input);
  tensor = graph.add_step(Transpose{{2, 3, 0, 4, 1, 5}}, tensor);
  const std::int64_t height = image[1] * block.height;
  const std::int64_t width = image[2] * block.width;
  tensor = graph.add_step(Reshape{{-1, height, width, image[3]}}, tensor);
  const Shape kept = {-1, height - cells.before[1] - cells.after[1],
                      width - cells.before[2] - cells.after[2], -1};
  if (kept[1] < 0 || kept[2] < 0) {
    refuse("it crops more than the image has");
  }
  tensor = graph.add_step(Slice{cells.before, kept}, tensor);
  graph.add_shaped_layer(as_input_rank(node, graph.info(tensor).shape), {tensor}, node.outputs);
}

Reshape squeeze_of(const Node& node) {
  const auto* options = node.options<schema::Squeeze>();
  const Integers axes = integers_of(options != nullptr ? options->axes() : nullptr);
  node.graph.charge(axes.size() * sizeof axes[0]);
  return {without_unit_axes(node.input_shape(), axes)};
}

template <class Op, class Options>
void translate_blocks(const Node& node) {
  node.emit(Op{node.required_options<Options>().block()});
}

using schema::Builtin;

constexpr BuiltinRow moving_rows[] = {
    {Builtin::RESHAPE, [](const Node& node) { node.emit(reshape_of(node)); }},
    // The reader has made a sparse tensor dense already.
    {Builtin::DENSIFY, [](const Node& node) { node.emit(Reshape{node.input_shape()}); }},
    {Builtin::SQUEEZE, [](const Node& node) { node.emit(squeeze_of(node)); }},
    {Builtin::EXPAND_DIMS,
     [](const Node& node) {
       node.emit(Reshape{with_unit_axis(node.input_shape(), node.integer(1))});
     }},
    {Builtin::TRANSPOSE, [](const Node& node) { node.emit(Transpose{node.dims(1)}); }},
    {Builtin::SLICE, translate_slice},
    {Builtin::STRIDED_SLICE, translate_strided_slice},
    {Builtin::PAD, [](const Node& node) { node.emit(pad_of(node)); }},
    {Builtin::PADV2, [](const Node& node) { node.emit(pad_of(node)); }},
    {Builtin::CONCATENATION, translate_concat},
    {Builtin::SPLIT,
     [](const Node& node) {
       node.graph.add_shaped_layer(equal_split(node, node.integer(0)), {node.input(1)},
                                   node.outputs);
     }},
    {Builtin::SPLIT_V, [](const Node& node) { node.emit(sized_split(node)); }},
    {Builtin::PACK, translate_pack},
    {Builtin::UNPACK, translate_unpack},
    {Builtin::DEPTH_TO_SPACE, translate_blocks<DepthToSpace, schema::DepthToSpace>},
    {Builtin::SPACE_TO_DEPTH, translate_blocks<SpaceToDepth, schema::SpaceToDepth>},
    {Builtin::SPACE_TO_BATCH_ND, translate_space_to_batch},
    {Builtin::BATCH_TO_SPACE_ND, translate_batch_to_space},
};

}  // namespace

Span<const BuiltinRow> moving_builtins() {
  return moving_rows;
}

}  // namespace qnpu::io
