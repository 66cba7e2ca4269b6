// What can still be run of a model that has operators which qnpu or the engine lacks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "qnpu/model/model.hpp"

namespace qnpu {

struct ComputablePart {
  /// With the same tensors, and only the layers, outputs and states that need no unsupported layer.
  Model model;
  /// Each has its `unsupported_reason`, if there is more to say than its label.
  std::vector<Layer> unsupported;
};

inline ComputablePart computable_part(const Model& model) {
  ComputablePart part{model, {}};
  std::vector<bool> is_lost(model.tensors.size());
  const auto erase_if = [](auto& list, auto test) {
    const std::size_t before = list.size();
    list.erase(std::remove_if(list.begin(), list.end(), test), list.end());
    return list.size() < before;
  };
  const auto lose_outputs = [&](const Layer& layer) {
    for (const std::size_t index : layer.outputs) {
      is_lost[index] = true;
    }
    return true;
  };
  const auto lost = [&](std::size_t index) { return static_cast<bool>(is_lost[index]); };
  const std::vector<Tensor> tensors = tensors_of(model);
  erase_if(part.model.layers, [&](const Layer& layer) {
    const Status status =
        layer.op ? define_case(case_of(model, layer, tensors)).status() : Status{};
    if (layer.op && status.code() != Code::unsupported) {
      return false;
    }
    part.unsupported.push_back(layer);
    part.unsupported.back().unsupported_reason += status ? "" : status.message();
    return lose_outputs(layer);
  });
  // A state that cannot be written cannot be read by the next run.
  do {
    erase_if(part.model.layers, [&](const Layer& layer) {
      return std::any_of(layer.inputs.begin(), layer.inputs.end(), lost) && lose_outputs(layer);
    });
  } while (erase_if(part.model.states, [&](const ModelState& state) {
    is_lost[state.read] = lost(state.written);
    return lost(state.written);
  }));
  erase_if(part.model.outputs, lost);
  return part;
}

}  // namespace qnpu
