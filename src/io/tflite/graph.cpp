#include "tflite/graph.hpp"

#include <algorithm>

#include "qnpu/io/elements.hpp"
#include "qnpu/io/model_file.hpp"

namespace qnpu::io {
namespace {

bool is_index_list(const TensorInfo& tensor) {
  return (tensor.dtype == DType::int32 || tensor.dtype == DType::int64) &&
         tensor.shape.elements() <= static_cast<std::int64_t>(max_entries);
}

}  // namespace

Integers integers_of(const flatbuffers::Vector<std::int32_t>* list) {
  if (list != nullptr && list->size() > max_entries) {
    refuse("a list of ", list->size(), " entries exceeds the limit of ", max_entries);
  }
  const std::vector<std::int32_t> values = copy_list(list);
  return {values.begin(), values.end()};
}

int checked_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    refuse("there is no axis ", axis, " among ", rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

void Graph::charge(std::size_t bytes) {
  charged_ += bytes;
  if (charged_ > max_text_bytes) {
    refuse("its names and lists exceed the limit of ", max_text_bytes / mebibyte, " MiB");
  }
}

std::size_t Graph::add_tensor(const std::string& name, const Tensor& tensor, std::string problem) {
  charge(sizeof(ModelTensor) + sizeof(Tensor) + name.size());
  budget_.add_tensor(tensor.info());
  model.tensors.push_back({name, tensor});
  known_.push_back(tensor);
  problems_.push_back(std::move(problem));
  return model.tensors.size() - 1;
}

std::size_t Graph::add_internal(std::size_t like, const Shape& shape) {
  const TensorInfo& source = info(like);
  if (source.quant.is_per_channel()) {
    throw Unsupported("its tensors have one scale a channel");
  }
  return add_tensor(internal_tensor_name, Tensor({source.dtype, shape, source.quant}));
}

std::size_t Graph::add_constant(DType dtype, const Shape& shape, const Integers& values) {
  charge(values.size() * sizeof(std::int64_t));
  const Tensor wide = require(Tensor::copy_of({values.data(), {DType::int64, shape}}));
  return add_tensor(internal_tensor_name, cast_elements(wide, dtype));
}

void Graph::set_shape(std::size_t tensor, const Shape& shape) {
  if (model.tensors[tensor].tensor.has_data()) {
    refuse("tensor ", tensor, " is a constant, and cannot be written");
  }
  TensorInfo changed = info(tensor);
  if (changed.shape != shape) {
    changed.shape = shape;
    charge(static_cast<std::size_t>(changed.quant.scale_count()) * 2 * sizeof(float));
    budget_.add_tensor(changed);
    known_[tensor] = model.tensors[tensor].tensor = Tensor(changed);
  }
}

const Tensor& Graph::known(std::size_t tensor) const {
  if (!is_known(tensor)) {
    throw Unsupported(joined("its parameter, tensor ", tensor, ", is known only at run time"));
  }
  return known_[tensor];
}

Integers Graph::integers(std::size_t tensor) {
  if (!is_index_list(known(tensor).info())) {
    refuse("tensor ", tensor, " must be a short list of int32 or int64");
  }
  const Tensor wide = cast_elements(known(tensor), DType::int64);
  charge(static_cast<std::size_t>(wide.bytes()));
  const auto* first = static_cast<const std::int64_t*>(wide.data());
  return {first, first + wide.elements()};
}

Case Graph::described(const Operator& op, const Indices& inputs, const Indices& outputs) const {
  return case_of(model, {op, inputs, outputs}, known_);
}

void Graph::add_layer(const Operator& op, const Indices& inputs, const Indices& outputs) {
  charge(sizeof(Layer));
  const Case call = described(op, inputs, outputs);
  budget_.add_work(call);
  model.layers.push_back({op, inputs, outputs, label});
  // Lists of extents are computed now, because later operators' shapes depend on them.
  const auto is_list = [&](std::size_t tensor) { return is_index_list(info(tensor)); };
  const auto is_ready = [&](std::size_t tensor) { return is_list(tensor) && is_known(tensor); };
  if (std::all_of(inputs.begin(), inputs.end(), is_ready) &&
      std::all_of(outputs.begin(), outputs.end(), is_list)) {
    const Result<std::vector<Tensor>> values = run_case(call);
    for (std::size_t i = 0; i < values->size(); ++i) {
      charge(static_cast<std::size_t>((*values)[i].bytes()));
      known_[outputs[i]] = (*values)[i];
    }
  }
}

void Graph::add_shaped_layer(const Operator& op, const Indices& inputs, std::size_t output) {
  set_shape(output, require(infer_shape(op, views_of(described(op, inputs, {}).inputs))));
  add_layer(op, inputs, {output});
}

std::size_t Node::input(std::size_t position) const {
  if (position >= inputs.size()) {
    refuse("it has ", inputs.size(), " inputs, and needs at least ", position + 1);
  }
  return inputs[position];
}

std::size_t Node::output() const {
  if (outputs.size() != 1) {
    refuse("it has ", outputs.size(), " outputs, and must have 1");
  }
  return outputs[0];
}

std::int64_t Node::integer(std::size_t position) const {
  const Integers values = integers(position);
  if (values.size() != 1) {
    refuse("its input ", position, " has ", values.size(), " values, and must have 1");
  }
  return values[0];
}

Dims Node::dims(std::size_t position) const {
  const Dims values = Dims::from(integers(position));
  require(check_rank("shape", "a list", values));
  return values;
}

}  // namespace qnpu::io
