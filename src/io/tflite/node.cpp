#include "tflite/node.hpp"

namespace qnpu::io {

Integers integers_of(const flatbuffers::Vector<std::int32_t>* list) {
  if (list != nullptr && list->size() > max_entries) {
    refuse("a list of ", list->size(), " entries exceeds the limit of ", max_entries);
  }
  const std::vector<std::int32_t> values = copy_list(list);
  return {values.begin(), values.end()};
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

Dims Node::dims(std::size_t position) const {
  const Dims values = Dims::from(integers(position));
  require(check_rank("shape", "a list", values));
  return values;
}

}  // namespace qnpu::io
