// A node's attributes and inputs, and the layers that it adds.
#include "onnx/node.hpp"

#include <algorithm>

#include "qnpu/io/elements.hpp"

namespace qnpu::io::onnx {

void Node::find_inputs() {
  for (const std::string& label : stored.inputs) {
    const auto found = scope.values.find(label);
    if (!label.empty() && found == scope.values.end()) {
      refuse("it reads ", excerpt(label), ", which no earlier node writes");
    }
    inputs.push_back(label.empty() ? std::nullopt : std::optional(found->second));
  }
}

std::int64_t Node::integer(const char* key, std::int64_t otherwise) const {
  // Some writers leave out a number that is 0.
  return !has(key) ? otherwise : integers(key).empty() ? 0 : integers(key)[0];
}

float Node::real(const char* key, float otherwise) const {
  if (!has(key)) {
    return otherwise;
  }
  const std::vector<float>& reals = stored.attributes.at(key).reals;
  return reals.empty() ? 0 : reals[0];
}

std::string Node::text(const char* key, const char* otherwise) const {
  return has(key) ? stored.attributes.at(key).text : otherwise;
}

Integers Node::integers(const char* key, std::size_t position) const {
  if (!has_input(position)) {
    return has(key) ? stored.attributes.at(key).integers : Integers();
  }
  const Tensor list = constant(position);
  if (!ModelBuilder::is_index_list(list.info())) {
    refuse("its ", key, " must be a short list of int32 or int64");
  }
  const Tensor wide = cast_elements(list, DType::int64);
  const auto* first = static_cast<const std::int64_t*>(wide.data());
  return {first, first + wide.elements()};
}

bool Node::has_input(std::size_t position) const {
  return position < inputs.size() && inputs[position];
}

const Value& Node::input(std::size_t position) const {
  const std::optional<Value>* found = position < inputs.size() ? &inputs[position] : nullptr;
  if (found == nullptr || !*found) {
    refuse("its input ", position, " is missing");
  }
  if (!(*found)->problem.empty()) {
    throw Unsupported((*found)->problem);
  }
  return **found;
}

DType Node::dtype(std::size_t position) const {
  return input(position).dequantized.value_or(info(position).dtype);
}

Tensor Node::constant(std::size_t position) const {
  const std::size_t tensor = input(position).tensor;
  if (const auto given = scope.given.find(tensor); given != scope.given.end()) {
    if (!input(position).dequantized) {
      return given->second;
    }
  }
  if (!graph.is_known(tensor)) {
    throw Unsupported(joined("its input ", position, " is known only at run time"));
  }
  return graph.known(plain(position));
}

double Node::number(std::size_t position) const {
  if (shape(position).elements() != 1) {
    refuse("its input ", position, " must be one number");
  }
  return constant(position).get(0);
}

std::size_t Node::plain(std::size_t position) const {
  const Value& value = input(position);
  TensorInfo bare = info(position);
  bare.quant = {};
  bare.dtype = dtype(position);
  return value.dequantized ? step(Dequantize{}, {value.tensor}, bare)
                           : described(value.tensor, bare);
}

std::size_t Node::operand(std::size_t position) const {
  const TensorInfo codes = info(position);
  const bool is_readable = input(position).dequantized == DType::float32 &&
                           is_integer(codes.dtype) && !codes.quant.is_per_channel() &&
                           (bits_of(codes.dtype) == 8 || bits_of(codes.dtype) == 16);
  return is_readable ? input(position).tensor : plain(position);
}

void Node::write(const Operator& op, Indices from, const Indices& to,
                 const std::optional<Shape>& output_shape) const {
  // One IEEE operation has no margin, so it reads the very floats that DequantizeLinear gives.
  const auto is_pair = [](const auto& typed) {
    return is_one_of<std::decay_t<decltype(typed)>, Add, Sub, Mul, Pairwise>;
  };
  if (std::visit(is_pair, op) && graph.info(to[0]).dtype == DType::float32) {
    for (std::size_t& tensor : from) {
      if (!graph.info(tensor).quant.empty()) {
        tensor = step(Dequantize{}, {tensor}, {DType::float32});
      }
    }
  }
  Case call{op, {}, {}, Engine::onnxruntime()};
  bool is_constant = true;
  Layout layout = Layout::any;
  for (const std::size_t tensor : from) {
    const bool is_known = graph.is_known(tensor);
    is_constant = is_constant && (is_known || tensor == graph.absent());
    call.inputs.push_back(is_known ? graph.known(tensor) : Tensor(graph.info(tensor)));
    if (const Layout own = graph.info(tensor).layout; axis_of(own, 'N') == 0) {
      layout = own;
    }
  }
  const std::vector<AnyConstView> views = views_of(call.inputs);
  const std::vector<Shape> shapes =
      output_shape ? std::vector{*output_shape} : require(infer_shapes(op, views));
  if (shapes.size() != to.size()) {
    refuse("it has ", to.size(), " outputs, and must have ", shapes.size());
  }
  const bool reorders =
      std::holds_alternative<Transpose>(op) || std::holds_alternative<Reshape>(op);
  for (std::size_t i = 0; i < to.size(); ++i) {
    TensorInfo result = graph.info(to[i]);
    result.shape = shapes[i];
    result.layout = shapes[i].given_rank() == 4 && !reorders ? layout : result.layout;
    if (shapes[i].given_rank() > max_rank) {
      throw Unsupported(joined("its output has more than ", max_rank, " axes"));
    }
    graph.describe(to[i], call.outputs.emplace_back(result));
    is_constant = is_constant && scope.outputs.count(graph.model().tensors[to[i]].name) == 0;
  }
  is_constant ? graph.add_constants(call, to) : graph.add_layer(op, from, to);
}

std::size_t Node::step(const Operator& op, const Indices& from, const TensorInfo& like) const {
  const std::size_t result = graph.add_internal(Tensor({like.dtype, {}, like.quant}));
  write(op, from, {result});
  return result;
}

std::size_t Node::step(const Operator& op, std::size_t from) const {
  return step(op, {from}, graph.info(from));
}

void Node::compute(const Operator& op, const Indices& from) {
  write(op, from, {real_output().tensor});
}

void Node::move(const Operator& op, const Indices& further) {
  Indices from = {moved()};
  from.insert(from.end(), further.begin(), further.end());
  write(op, from, {moved_output(from[0])});
}

std::size_t Node::described(std::size_t tensor, const TensorInfo& wanted) const {
  const Tensor description(wanted);
  const TensorInfo own = graph.info(tensor);
  const bool is_free = scope.unscaled.erase(tensor) > 0;
  const bool has_shape = own.shape == wanted.shape;
  if (has_shape && own.quant == wanted.quant && own.layout == wanted.layout) {
    return tensor;
  }
  if (graph.is_known(tensor)) {
    return graph.add_internal(graph.known(tensor).described_as(wanted));
  }
  const bool only_names_axes =
      own.quant == wanted.quant && own.layout == Layout::any && axis_of(wanted.layout, 'N') == 0;
  if (has_shape && (is_free || only_names_axes)) {
    graph.describe(tensor, description);
    return tensor;
  }
  const std::size_t copy = graph.add_internal(description);
  graph.add_layer(Reshape{description.info().shape}, {tensor}, {copy});
  return copy;
}

std::size_t Node::add_reals(const Shape& extents, const std::vector<float>& values) const {
  const auto count = static_cast<std::int64_t>(values.size());
  return graph.add_internal(
      require(Tensor::copy_of({values.data(), {DType::float32, extents}, count})));
}

}  // namespace qnpu::io::onnx
