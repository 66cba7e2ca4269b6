#include "models/graph.hpp"

#include "qnpu/io/elements.hpp"

namespace qnpu::io {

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

void Graph::count(const Tensor& tensor, std::size_t name_bytes) {
  charge(sizeof(ModelTensor) + sizeof(Tensor) + name_bytes);
  budget_->add_tensor(tensor.info());
}

std::size_t Graph::add_tensor(const std::string& name, const Tensor& tensor, std::string problem) {
  count(tensor, name.size());
  const std::size_t index = builder_.add_tensor(name, tensor);
  if (!problem.empty()) {
    problems_[index] = std::move(problem);
  }
  return index;
}

std::size_t Graph::add_internal(const Tensor& tensor) {
  count(tensor, 0);
  return builder_.add_internal(tensor);
}

std::size_t Graph::add_internal(std::size_t like, const Shape& shape) {
  const TensorInfo& source = info(like);
  if (source.quant.is_per_channel()) {
    throw Unsupported("its tensors have one scale a channel");
  }
  return add_internal(Tensor({source.dtype, shape, source.quant}));
}

std::size_t Graph::add_state(const Tensor& tensor) {
  const std::size_t index = add_internal(tensor.without_data());
  model().tensors[index].tensor = tensor;
  return index;
}

std::size_t Graph::add_constant(DType dtype, const Shape& shape, const Integers& values) {
  charge(values.size() * sizeof(std::int64_t));
  const Tensor wide = require(Tensor::copy_of({values.data(), {DType::int64, shape}}));
  return add_internal(cast_elements(wide, dtype));
}

void Graph::set_shape(std::size_t tensor, const Shape& shape) {
  if (TensorInfo changed = info(tensor); changed.shape != shape) {
    changed.shape = shape;
    charge(static_cast<std::size_t>(changed.quant.scale_count()) * 2 * sizeof(float));
    budget_->add_tensor(changed);
  }
  require(builder_.set_shape(tensor, shape));
}

void Graph::describe(std::size_t tensor, const Tensor& description) {
  if (description.info().shape != info(tensor).shape) {
    budget_->add_tensor(description.info());
  }
  builder_.replace(tensor, description);
}

void Graph::add_constants(const Case& call, const Indices& outputs) {
  budget_->add_work(call);
  const Result<std::vector<Tensor>> values = run_case(call);
  if (values.status().code() == Code::unsupported) {
    throw Unsupported(values.status().message());
  }
  require(values.status());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    builder_.replace(outputs[i], (*values)[i]);
  }
}

const Tensor& Graph::known(std::size_t tensor) const {
  if (!is_known(tensor)) {
    throw ShapeAtRunTime(joined("its parameter, tensor ", tensor, ", is known only at run time"));
  }
  return builder_.known(tensor);
}

Integers Graph::integers(std::size_t tensor) {
  if (!ModelBuilder::is_index_list(known(tensor).info())) {
    refuse("tensor ", tensor, " must be a short list of int32 or int64");
  }
  const Tensor wide = cast_elements(known(tensor), DType::int64);
  charge(static_cast<std::size_t>(wide.bytes()));
  const auto* first = static_cast<const std::int64_t*>(wide.data());
  return {first, first + wide.elements()};
}

void Graph::add_operator(const std::string& label, const Indices& inputs, const Indices& outputs,
                         const std::function<void()>& translate) {
  label_ = label;
  const std::size_t layers = model().layers.size();
  const std::size_t states = model().states.size();
  try {
    for (const Indices* tensors : {&inputs, &outputs}) {
      for (const std::size_t tensor : *tensors) {
        if (const auto found = problems_.find(tensor); found != problems_.end()) {
          throw Unsupported(joined("tensor ", tensor, " ", found->second));
        }
      }
    }
    translate();
  } catch (const Unsupported& error) {
    model().layers.resize(layers);
    model().states.resize(states);
    require(builder_.add_layer({std::nullopt, inputs, outputs, label, error.what()}));
  }
}

void Graph::add_layer(const Operator& op, const Indices& inputs, const Indices& outputs) {
  charge(sizeof(Layer));
  const Case call = builder_.described(op, inputs, outputs);
  budget_->add_work(call);
  const Signature& signature = info_of(op).signature;
  require(check_arity(op, inputs.size(), outputs.size()));
  const auto is_in_double = [&] {
    const std::vector<AnyConstView> from = views_of(call.inputs);
    const std::vector<AnyView> to = described_outputs(call);
    const bool has_floats = !from.empty() && is_float(from[0].dtype);
    return call.engine.in_double >= (has_floats ? UsesDouble::for_floats : UsesDouble::unruled) &&
           detail::define_in_double(op, from, to).ok();
  };
  // A type that no port takes is no fault of the file.
  for (const auto& [tensors, ports] :
       {std::pair(&inputs, signature.inputs), std::pair(&outputs, signature.outputs)}) {
    for (std::size_t i = 0; i < tensors->size(); ++i) {
      const Port& port = port_at(ports, i);
      const TensorInfo& tensor = info((*tensors)[i]);
      if (!contains(port.types.set, tensor.dtype) && !is_in_double() &&
          !(port.is(Port::optional) && is_absent(tensor))) {
        throw Unsupported(joined("tensor ", (*tensors)[i], " is ", name(tensor.dtype),
                                 ", and qnpu takes ", port.types.text, " there"));
      }
    }
  }
  require(builder_.add_layer({op, inputs, outputs, label_}));
  for (const std::size_t output : outputs) {
    charge(is_known(output) ? static_cast<std::size_t>(known(output).bytes()) : 0);
  }
}

void Graph::add_shaped_layer(const Operator& op, const Indices& inputs, const Indices& outputs) {
  const std::vector<Shape> shapes = require(builder_.shapes_for(op, inputs));
  if (shapes.size() != outputs.size()) {
    refuse("it has ", outputs.size(), " outputs, and must have ", shapes.size());
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    set_shape(outputs[i], shapes[i]);
  }
  add_layer(op, inputs, outputs);
}

std::size_t Graph::add_step(const Operator& op, std::size_t input) {
  const std::size_t output = add_internal(input, {});
  add_shaped_layer(op, {input}, {output});
  return output;
}

std::size_t Graph::add_step(const Operator& op, const Indices& inputs, DType result) {
  const std::size_t output = add_internal(Tensor({result, {}}));
  add_shaped_layer(op, inputs, {output});
  return output;
}

}  // namespace qnpu::io
