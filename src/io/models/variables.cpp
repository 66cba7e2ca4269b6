#include "models/variables.hpp"

#include <algorithm>
#include <numeric>

namespace qnpu::io {

std::size_t Variables::current(std::size_t tensor) const {
  const auto found = versions_.find(tensor);
  return found != versions_.end() ? found->second : tensor;
}

std::optional<std::size_t> Variables::declared_as(std::size_t version) const {
  if (const auto found = origins_.find(version); found != origins_.end()) {
    return found->second;
  }
  return versions_.count(version) > 0 ? std::optional(version) : std::nullopt;
}

std::size_t Variables::successor(std::size_t version) {
  const std::optional<std::size_t> variable = declared_as(version);
  if (!variable) {
    refuse("it keeps its state in tensor ", version, ", which is not marked as a variable");
  }
  const std::size_t next = graph_.add_internal(Tensor(graph_.info(version)));
  origins_[next] = *variable;
  return versions_[*variable] = next;
}

Variables::Resource& Variables::resource(std::size_t handle) {
  const auto found = names_.find(handle);
  if (found == names_.end()) {
    throw Unsupported(joined("its variable, tensor ", handle, ", is known only at run time"));
  }
  return resources_[found->second];
}

std::size_t Variables::read(std::size_t handle, std::size_t like) {
  Resource& variable = resource(handle);
  if (!variable.value) {
    const auto preset = presets_.find(names_[handle]);
    variable.value = variable.carried =
        graph_.add_state(preset != presets_.end() ? preset->second : Tensor(graph_.info(like)));
  }
  return *variable.value;
}

std::map<std::string, std::size_t> Variables::assigned() const {
  std::map<std::string, std::size_t> tensors;
  for (const auto& [text, variable] : resources_) {
    if (variable.value && variable.value != variable.carried) {
      tensors[text] = *variable.value;
    }
  }
  return tensors;
}

void Variables::finish() {
  Model& model = graph_.model();
  for (const auto& [text, variable] : resources_) {
    if (!variable.carried) {
      continue;
    }
    const std::size_t first = *variable.carried;
    const std::size_t last = variable.value.value_or(first);
    const TensorInfo kept = graph_.info(last);
    if (kept.dtype != graph_.info(first).dtype ||
        kept.shape.elements() != graph_.info(first).shape.elements()) {
      refuse("the variable ", excerpt(text), " changes its type or size from one run to the next");
    }
    // A layer must write it, though it may be assigned a constant, or nothing at all.
    const std::size_t written = graph_.add_internal(Tensor(kept));
    model.layers.push_back({Reshape{kept.shape}, {last}, {written}, "variable"});
    model.states.push_back({first, written});
  }
  Indices renamed(model.tensors.size());
  std::iota(renamed.begin(), renamed.end(), 0);
  for (const auto& [variable, last] : versions_) {
    if (variable != last) {
      std::swap(renamed[variable], renamed[last]);
      std::swap(model.tensors[variable].tensor, model.tensors[last].tensor);
    }
  }
  for (ModelState& state : model.states) {
    state = {renamed[state.read], renamed[state.written]};
  }
  for (Layer& layer : model.layers) {
    for (Indices* tensors : {&layer.inputs, &layer.outputs}) {
      for (std::size_t& tensor : *tensors) {
        tensor = renamed[tensor];
      }
    }
  }
}

}  // namespace qnpu::io
