// A model: a list of operators over numbered tensors.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "qnpu/model/case.hpp"

namespace qnpu {

struct ModelTensor {
  std::string name;
  /// A constant has its elements; any other is a description.
  Tensor tensor;
};

struct Layer {
  /// Empty for an operator that qnpu does not have.
  std::optional<Operator> op;
  /// Tensor indices, in the order of the case format.
  std::vector<std::size_t> inputs = {};
  std::vector<std::size_t> outputs = {};
  /// What the model's own format calls the operator, such as "CONV_2D".
  std::string label = {};
  /// Why `op` is empty.
  std::string unsupported_reason = {};
};

struct Model {
  std::vector<ModelTensor> tensors;
  /// In execution order.
  std::vector<Layer> layers;
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> outputs;
  Engine engine = all_engines[0];
  ListStore lists;
};

/// Checks that every index names a tensor, and that each is written at most once and before it is
/// read.
inline Status check_graph(const Model& model) {
  const std::size_t count = model.tensors.size();
  enum class State : unsigned char { unseen, read, written };
  std::vector<State> states(count, State::unseen);
  const auto check_index = [count](std::size_t index) {
    return index < count ? Status{}
                         : invalid("model", "there is no tensor {} among {}", index, count);
  };
  for (const std::size_t index : model.inputs) {
    QNPU_TRY(check_index(index));
    states[index] = State::written;
  }
  for (const Layer& layer : model.layers) {
    for (const std::size_t index : layer.inputs) {
      QNPU_TRY(check_index(index));
      states[index] = states[index] == State::unseen ? State::read : states[index];
    }
    for (const std::size_t index : layer.outputs) {
      QNPU_TRY(check_index(index));
      if (states[index] != State::unseen) {
        return invalid("model", "tensor {} is written after it was already read or written", index);
      }
      states[index] = State::written;
    }
  }
  for (const std::size_t index : model.outputs) {
    QNPU_TRY(check_index(index));
  }
  return {};
}

/// One supported layer as a case. `values` has an entry for each of the model's tensors.
inline Case case_of(const Model& model, const Layer& layer, const std::vector<Tensor>& values) {
  Case call{layer.op.value_or(Operator{}), {}, {}, model.engine, model.lists};
  for (const std::size_t index : layer.inputs) {
    call.inputs.push_back(values[index]);
  }
  for (const std::size_t index : layer.outputs) {
    call.outputs.push_back(values[index]);
  }
  return call;
}

/// The constants, and descriptions of all other tensors. An input is no constant, whatever it
/// holds.
inline std::vector<Tensor> tensors_of(const Model& model) {
  std::vector<Tensor> tensors;
  tensors.reserve(model.tensors.size());
  for (const ModelTensor& entry : model.tensors) {
    tensors.push_back(entry.tensor);
  }
  for (const std::size_t index : model.inputs) {
    if (index < tensors.size()) {
      tensors[index] = Tensor(tensors[index].info());
    }
  }
  return tensors;
}

}  // namespace qnpu
