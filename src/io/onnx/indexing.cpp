// The operators that pick and place elements by indices or by a mask.
#include "onnx/node.hpp"

namespace qnpu::io::onnx {
namespace {

/// `first`, `first + step` and so on, along one axis of `shape`, to broadcast over the others.
std::size_t counting_along(Node& node, const Shape& shape, int axis, std::int64_t first,
                           std::int64_t step) {
  Shape line = Dims::filled(shape.rank(), 1);
  line[axis] = shape[axis];
  node.graph.charge(static_cast<std::size_t>(checked_bytes({DType::int64, line})));
  Integers numbers;
  for (std::int64_t i = 0; i < shape[axis]; ++i) {
    numbers.push_back(detail::saturating_add(first, i * step));
  }
  return node.graph.add_constant(DType::int64, line, numbers);
}

void gather(Node& node) {
  node.move(Gather{node.integer("axis", 0)}, {node.plain(1)});
}

void gather_nd(Node& node) {
  node.move(GatherNd{node.integer("batch_dims", 0)}, {node.plain(1)});
}

/// Each index becomes a position in the flattened input.
void gather_elements(Node& node) {
  const Shape shape = node.shape();
  const Shape picked = node.shape(1);
  const int along = checked_axis(node.integer("axis", 0), shape.rank());
  if (picked.rank() != shape.rank()) {
    refuse("its indices are ", shape_text(picked), " for an input of ", shape_text(shape));
  }
  const auto combined = [&](PairwiseKind kind, std::size_t left, std::size_t right) {
    return node.step(Pairwise{kind}, {left, right}, {DType::int64});
  };
  const auto number = [&](std::int64_t value) {
    return node.graph.add_constant(DType::int64, {}, {value});
  };
  const Strides strides = dense_strides(shape);
  // A negative index counts from the end.
  std::size_t places =
      combined(PairwiseKind::floor_mod, node.step(Cast{}, {node.plain(1)}, {DType::int64}),
               number(shape[along]));
  places = combined(PairwiseKind::integer_mul, places, number(strides[along]));
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis != along) {
      places = combined(PairwiseKind::integer_add, places,
                        counting_along(node, picked, axis, 0, strides[axis]));
    }
  }
  const std::size_t source = node.moved();
  node.write(Gather{}, {node.step(Reshape{{shape.elements()}}, source), places},
             {node.moved_output(source)});
}

void scatter_nd(Node& node) {
  constexpr const char* reductions[] = {"none", "add", "mul", "max", "min"};
  const std::string reduction = node.text("reduction", "none");
  const auto kind = detail::find_name<ScatterKind>(reductions, reduction);
  if (!kind) {
    throw Unsupported("it has the reduction " + excerpt(reduction));
  }
  node.write(ScatterNd{*kind}, {node.plain(0), node.plain(1), node.plain(2)},
             {node.output({node.dtype()})});
}

void one_hot(Node& node) {
  const std::size_t values = node.plain(2);
  const auto value = [&](std::int64_t index) { return node.step(Slice{{index}, {1}}, values); };
  const std::int64_t depth = round_real(node.number(1), Direction::toward_zero);
  const std::size_t given = node.step(Cast{}, {node.plain(0)}, {DType::int64});
  const auto with = [&](PairwiseKind kind, std::int64_t number, DType result) {
    return node.step(Pairwise{kind}, {given, node.graph.add_constant(DType::int64, {}, {number})},
                     {result});
  };
  const std::size_t from_front =
      node.step(Select{},
                {with(PairwiseKind::less, 0, DType::boolean),
                 with(PairwiseKind::integer_add, depth, DType::int64), given},
                {DType::int64});
  node.write(OneHot{depth, node.integer("axis", -1)}, {from_front, value(1), value(0)},
             {node.output({node.dtype(2)})});
}

void triangle(Node& node) {
  const Shape shape = node.shape();
  const int row_axis = checked_axis(-2, shape.rank());
  const std::int64_t shift = node.has_input(1) ? round_real(node.number(1), Direction::floor) : 0;
  const Pairwise test{node.integer("upper", 1) != 0 ? PairwiseKind::greater_equal
                                                    : PairwiseKind::less_equal};
  const std::size_t keeps = node.step(test,
                                      {counting_along(node, shape, row_axis + 1, 0, 1),
                                       counting_along(node, shape, row_axis, shift, 1)},
                                      {DType::boolean});
  node.write(Select{}, {keeps, node.plain(0), node.graph.add_constant(node.dtype(), {}, {0})},
             {node.output({node.dtype()})});
}

void where(Node& node) {
  const Indices from = {node.plain(0), node.plain(1), node.plain(2)};
  if (node.quantized_output) {
    return node.write(Quantize{}, {node.step(Select{}, from, {node.dtype(1)})},
                      {node.real_output().tensor});
  }
  node.write(Select{}, from, {node.output({node.dtype(1)})});
}

constexpr OperatorRow indexing_rows[] = {
    {"Gather", gather},        {"GatherND", gather_nd}, {"GatherElements", gather_elements},
    {"ScatterND", scatter_nd}, {"OneHot", one_hot},     {"Trilu", triangle},
    {"Where", where},
};

}  // namespace

Span<const OperatorRow> indexing_operators() {
  return indexing_rows;
}

}  // namespace qnpu::io::onnx
