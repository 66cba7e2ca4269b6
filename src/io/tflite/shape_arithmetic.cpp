// Models with an open batch compute their shapes from lists of extents. These are known once the
// inputs' shapes are, so a builtin that makes such a list becomes a copy of its result. The builder
// folds the arithmetic on them.
#include "tflite/node.hpp"

namespace qnpu::io {
namespace {

struct ExtentList {
  Shape shape;
  Integers values;
};

ExtentList range_of_extents(const Node& node) {
  const std::int64_t first = node.integer(0);
  const std::int64_t step = node.integer(2);
  const std::int64_t span =
      detail::saturating_add(node.integer(1), detail::saturating_multiply(first, -1));
  if (step == 0 || (span != 0 && (span < 0) != (step < 0))) {
    refuse("its step ", step, " does not lead from ", first, " to ", node.integer(1));
  }
  const std::uint64_t count =
      span == 0 ? 0 : (detail::magnitude(span) - 1) / detail::magnitude(step) + 1;
  if (count > max_entries) {
    refuse("its ", count, " values exceed the limit of ", max_entries);
  }
  ExtentList range{{static_cast<std::int64_t>(count)}, {}};
  for (std::int64_t i = 0; i < range.shape[0]; ++i) {
    range.values.push_back(first + i * step);
  }
  return range;
}

ExtentList list_of_extents(const Shape& shape) {
  return {{shape.rank()}, {shape.begin(), shape.end()}};
}

ExtentList shape_of_input(const Node& node) {
  return list_of_extents(node.input_shape());
}

ExtentList rank_of_input(const Node& node) {
  return {{}, {node.input_shape().rank()}};
}

ExtentList broadcast_extents(const Node& node) {
  return list_of_extents(require(broadcast_shapes(node.dims(0), node.dims(1))));
}

template <ExtentList (*Compute)(const Node&)>
void translate_extents(const Node& node) {
  const DType dtype = node.graph.info(node.output()).dtype;
  if (!contains(ports::indices.set, dtype)) {
    throw Unsupported(joined("its output is ", name(dtype), ", and qnpu takes int32 or int64"));
  }
  const ExtentList result = Compute(node);
  const std::size_t constant = node.graph.add_constant(dtype, result.shape, result.values);
  node.graph.add_shaped_layer(Reshape{result.shape}, {constant}, node.outputs);
}

constexpr BuiltinRow extent_rows[] = {
    {schema::Builtin::SHAPE, translate_extents<shape_of_input>},
    {schema::Builtin::RANK, translate_extents<rank_of_input>},
    {schema::Builtin::RANGE, translate_extents<range_of_extents>},
    {schema::Builtin::BROADCAST_ARGS, translate_extents<broadcast_extents>},
};

}  // namespace

Span<const BuiltinRow> shape_builtins() {
  return extent_rows;
}

}  // namespace qnpu::io
