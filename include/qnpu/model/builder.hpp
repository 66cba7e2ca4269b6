// Builds a model layer by layer. It infers shapes, and works out the lists of extents that later
// shapes depend on. Every model format feeds it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/model/model.hpp"

namespace qnpu {

using TensorIndices = std::vector<std::size_t>;

inline namespace QNPU_BUILD {

class ModelBuilder {
 public:
  /// Longer lists of integers are data, and are left to the run.
  static constexpr std::int64_t longest_list = 65536;

  static bool is_index_list(const TensorInfo& tensor) {
    return contains(ports::indices.set, tensor.dtype) && tensor.shape.elements() <= longest_list;
  }

  /// A constant has its elements.
  std::size_t add_tensor(std::string name, const Tensor& tensor) {
    model.tensors.push_back({std::move(name), tensor});
    known_.push_back(tensor);
    return model.tensors.size() - 1;
  }

  std::size_t add_internal(const Tensor& tensor) {
    const std::size_t index = add_tensor("(within an operator)", tensor);
    model.tensors[index].is_internal = true;
    return index;
  }

  /// The tensor that stands for any optional input that is left out.
  std::size_t absent() {
    if (!absent_) {
      absent_ = add_internal(Tensor(no_tensor));
    }
    return *absent_;
  }

  const TensorInfo& info(std::size_t tensor) const { return model.tensors[tensor].tensor.info(); }

  Status set_shape(std::size_t tensor, const Shape& shape) {
    if (model.tensors[tensor].tensor.has_data()) {
      return invalid("model", "tensor {} is a constant, and cannot be written", tensor);
    }
    if (TensorInfo changed = info(tensor); changed.shape != shape) {
      changed.shape = shape;
      known_[tensor] = model.tensors[tensor].tensor = Tensor(changed);
    }
    return {};
  }

  /// Replaces a tensor that no layer has written yet, or the description of one that has no
  /// elements.
  void replace(std::size_t index, const Tensor& tensor) {
    known_[index] = model.tensors[index].tensor = tensor;
  }

  /// With its elements if they are settled before the model runs.
  const Tensor& known(std::size_t tensor) const { return known_[tensor]; }

  Case described(const Operator& op, const TensorIndices& inputs,
                 const TensorIndices& outputs = {}) const {
    return case_of(model, {op, inputs, outputs}, known_);
  }

  Result<std::vector<Shape>> shapes_for(const Operator& op, const TensorIndices& inputs) const {
    const Case call = described(op, inputs);
    const std::vector<AnyConstView> views = views_of(call.inputs);
    return infer_shapes(op, views);
  }

  /// Adds a layer whose outputs have their shapes already.
  Status add_layer(const Layer& layer) {
    const Operator& op = layer.op.value_or(Operator{});
    if (layer.op) {
      QNPU_TRY(check_arity(op, layer.inputs.size(), layer.outputs.size()));
      link_states(layer, info_of(op).signature);
      fold(layer, op);
    }
    model.layers.push_back(layer);
    return {};
  }

  Model model;

 private:
  void link_states(const Layer& layer, const Signature& signature) {
    std::size_t output = 0;
    for (std::size_t input = 0; input < layer.inputs.size(); ++input) {
      if (!port_at(signature.inputs, input).is(Port::state)) {
        continue;
      }
      while (output < layer.outputs.size() && !port_at(signature.outputs, output).is(Port::state)) {
        ++output;
      }
      if (output < layer.outputs.size()) {
        link_state(layer.inputs[input], layer.outputs[output++]);
      }
    }
  }

  /// Layers that pass one state along in a run share one link. A state that the run itself
  /// computes first needs none.
  void link_state(std::size_t read, std::size_t written) {
    for (ModelState& state : model.states) {
      if (state.written == read) {
        state.written = written;
        return;
      }
    }
    const auto writes_it = [&](const Layer& layer) {
      return std::count(layer.outputs.begin(), layer.outputs.end(), read) != 0;
    };
    if (std::any_of(model.layers.begin(), model.layers.end(), writes_it)) {
      return;
    }
    model.states.push_back({read, written});
    known_[read] = known_[read].without_data();
  }

  /// A layer that cannot run leaves its outputs unknown, and is reported when it is planned.
  void fold(const Layer& layer, const Operator& op) {
    // One float can be a parameter too, such as a pad's value that a model keeps in float16.
    const auto is_small = [&](std::size_t tensor) {
      const TensorInfo& own = info(tensor);
      return is_index_list(own) || (is_float(own.dtype) && own.shape.elements() == 1);
    };
    const auto is_ready = [&](std::size_t tensor) {
      return is_small(tensor) && (known_[tensor].has_data() || info(tensor).shape.elements() == 0);
    };
    if (std::all_of(layer.inputs.begin(), layer.inputs.end(), is_ready) &&
        std::all_of(layer.outputs.begin(), layer.outputs.end(), is_small)) {
      const Result<std::vector<Tensor>> values =
          run_case(described(op, layer.inputs, layer.outputs));
      for (std::size_t i = 0; i < values->size(); ++i) {
        known_[layer.outputs[i]] = (*values)[i];
      }
    }
  }

  std::vector<Tensor> known_;
  std::optional<std::size_t> absent_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu
