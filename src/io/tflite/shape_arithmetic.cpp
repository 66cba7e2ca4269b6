// Models with an open batch compute their shapes from lists of extents. These are known once the
// inputs' shapes are, so each such operator becomes a copy of its result.
#include <algorithm>

#include "tflite/node.hpp"

namespace qnpu::io {
namespace {

struct ExtentList {
  Shape shape;
  Integers values;
};

bool is_extent_list(const Node& node, std::size_t tensor) {
  const TensorInfo& info = node.graph.info(tensor);
  return node.graph.is_known(tensor) && info.shape.rank() <= 1 && info.quant.empty() &&
         info.shape.elements() <= max_rank &&
         (info.dtype == DType::int32 || info.dtype == DType::int64);
}

template <class Combine>
ExtentList combined_lists(const Node& node, Combine combine) {
  const Integers left = node.integers(0);
  const Integers right = node.integers(1);
  if (left.size() != right.size() && left.size() != 1 && right.size() != 1) {
    refuse("lists of ", left.size(), " and ", right.size(), " values do not broadcast");
  }
  const bool is_like_right = left.size() == 1 && !node.input_shape(1).empty();
  ExtentList result{node.input_shape(is_like_right ? 1 : 0), {}};
  for (std::size_t i = 0; i < (is_like_right ? right : left).size(); ++i) {
    result.values.push_back(combine(left[i % left.size()], right[i % right.size()]));
  }
  return result;
}

std::int64_t extent_difference(std::int64_t left, std::int64_t right) {
  return detail::saturating_add(left, detail::saturating_multiply(right, -1));
}

std::int64_t extent_quotient(std::int64_t left, std::int64_t right) {
  if (left < 0 || right <= 0) {
    throw Unsupported(joined("it divides ", left, " by ", right, ", which are no extents"));
  }
  return left / right;
}

ExtentList gathered_extents(const Node& node) {
  const Integers list = node.integers(0);
  ExtentList result{node.input_shape(1), node.integers(1)};
  for (std::int64_t& entry : result.values) {
    entry = list[static_cast<std::size_t>(checked_axis(entry, static_cast<int>(list.size())))];
  }
  return result;
}

ExtentList product_of_extents(const Node& node) {
  const auto* options = node.options<schema::Reduce>();
  const bool keeps_axis = options != nullptr && options->keeps_axes();
  return {keeps_axis ? Shape{1} : Shape{}, {node.dims(0).elements()}};
}

template <class Options>
bool clamps(const Node& node) {
  const auto* options = node.options<Options>();
  return options != nullptr && options->activation() != schema::Fused::none;
}

std::optional<ExtentList> computed_extents(const Node& node) {
  using schema::Builtin;
  if (node.code == Builtin::SHAPE) {
    const Shape shape = node.input_shape();
    return ExtentList{{shape.rank()}, {shape.begin(), shape.end()}};
  }
  if (!std::all_of(node.inputs.begin(), node.inputs.end(),
                   [&](std::size_t tensor) { return is_extent_list(node, tensor); }) ||
      clamps<schema::Add>(node) || clamps<schema::Sub>(node) || clamps<schema::Mul>(node)) {
    return std::nullopt;
  }
  switch (node.code) {
    case Builtin::ADD:
      return combined_lists(node, detail::saturating_add);
    case Builtin::SUB:
      return combined_lists(node, extent_difference);
    case Builtin::MUL:
      return combined_lists(node, detail::saturating_multiply);
    case Builtin::FLOOR_DIV:
      return combined_lists(node, extent_quotient);
    case Builtin::GATHER:
      return gathered_extents(node);
    case Builtin::REDUCE_PROD:
      return product_of_extents(node);
    case Builtin::CAST:
      return ExtentList{node.input_shape(), node.integers(0)};
    default:
      return std::nullopt;
  }
}

}  // namespace

bool translate_shape_arithmetic(const Node& node) {
  const std::optional<ExtentList> result = computed_extents(node);
  if (!result) {
    return false;
  }
  const DType dtype = node.graph.info(node.output()).dtype;
  if (dtype != DType::int32 && dtype != DType::int64) {
    return false;
  }
  const std::size_t constant = node.graph.add_constant(dtype, result->shape, result->values);
  node.graph.add_shaped_layer(Reshape{result->shape}, {constant}, node.outputs);
  return true;
}

}  // namespace qnpu::io
