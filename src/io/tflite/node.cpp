#include "tflite/node.hpp"

#include <set>

namespace qnpu::io {

Integers integers_of(const flatbuffers::Vector<std::int32_t>* list) {
  if (list != nullptr && list->size() > max_entries) {
    refuse("a list of ", list->size(), " entries exceeds the limit of ", max_entries);
  }
  const std::vector<std::int32_t> values = copy_list(list);
  return {values.begin(), values.end()};
}

Activation activation_of(schema::Fused fused) {
  switch (fused) {
    case schema::Fused::none:
      return Activation::none;
    case schema::Fused::relu:
      return Activation::relu;
    case schema::Fused::relu_n1_to_1:
      return Activation::relu_n1_to_1;
    case schema::Fused::relu6:
      return Activation::relu6;
    default:
      throw Unsupported(joined("it has the fused activation ", schema::EnumNameFused(fused), " (",
                               static_cast<int>(fused), ")"));
  }
}

StridedSlice reversal_of(const Shape& shape, const Integers& axes) {
  StridedSlice op{Dims::filled(shape.rank(), 0), shape, Dims::filled(shape.rank(), 1)};
  for (const std::int64_t named : axes) {
    const int axis = checked_axis(named, shape.rank());
    op.begin[axis] = shape[axis] - 1;
    op.stride[axis] = -1;
  }
  return op;
}

bool Node::has_input(std::size_t position) const {
  return position < inputs.size() &&
         stored.inputs()->Get(static_cast<flatbuffers::uoffset_t>(position)) >= 0;
}

std::size_t Node::input(std::size_t position) const {
  if (position >= inputs.size()) {
    refuse("it has ", inputs.size(), " inputs, and needs at least ", position + 1);
  }
  if (!has_input(position)) {
    refuse("its input ", position, " is left out");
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

float Node::real(std::size_t position) const {
  const Tensor& value = graph.known(input(position));
  if (value.elements() != 1) {
    refuse("its input ", position, " has ", value.elements(), " values, and must have 1");
  }
  return detail::to_float(value.get(0));
}

Dims Node::dims(std::size_t position) const {
  const Dims values = Dims::from(integers(position));
  require(check_rank("shape", "a list", values));
  return values;
}

Pads Node::pads(std::size_t position) const {
  const Integers cells = integers(position);
  Pads sides;
  for (std::size_t i = 0; i + 1 < cells.size(); i += 2) {
    sides.before.push_back(cells[i]);
    sides.after.push_back(cells[i + 1]);
  }
  return sides;
}

Mean Node::reduction() const {
  // TFLite lets an axis be named twice, and any axis of a scalar.
  std::set<int> axes;
  for (const std::int64_t axis : input_shape().empty() ? Integers() : integers(1)) {
    axes.insert(checked_axis(axis, input_shape().rank()));
  }
  const auto* stated = options<schema::Reduce>();
  return {Dims::from(axes), stated != nullptr && stated->keeps_axes()};
}

void Node::emit(const Operator& op, std::initializer_list<std::size_t> positions) const {
  Indices tensors;
  for (const std::size_t position : positions) {
    tensors.push_back(input(position));
  }
  graph.add_shaped_layer(op, tensors, outputs);
}

}  // namespace qnpu::io
