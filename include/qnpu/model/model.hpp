// A model: a list of operators over numbered tensors.
#pragma once

#include <cstddef>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "qnpu/model/case.hpp"

namespace qnpu {

struct ModelTensor {
  std::string name;
  /// A constant has its elements; any other is a description.
  Tensor tensor;
  /// Not in the model's file: it lies between two layers that stand for one of its operators.
  bool is_internal = false;
};

struct Layer {
  /// Empty for an operator that qnpu does not have.
  std::optional<Operator> op;
  /// Tensor indices, in the order of the ports. An absent input is a tensor like `no_tensor`.
  std::vector<std::size_t> inputs = {};
  std::vector<std::size_t> outputs = {};
  /// What the model's own format calls the operator, such as "CONV_2D".
  std::string label = {};
  /// Why `op` is empty.
  std::string unsupported_reason = {};
  /// Its dump shows that it was computed in float, so a check computes it in double.
  bool ran_in_float = false;
};

/// What a run leaves in the tensor `written` is what the next finds in `read`. For the first run,
/// that holds its own elements, or else its zero point.
struct ModelState {
  std::size_t read = 0;
  std::size_t written = 0;
};

/// A further name of a tensor, as where a layer stands for several nodes of an ONNX file.
struct OtherName {
  std::string name;
  std::size_t tensor = 0;
  /// It names the real numbers that the tensor's codes stand for.
  bool is_real = false;
  /// Set where it names them before they are rounded and clamped to these codes.
  std::optional<Bounds> unrounded = std::nullopt;
};

struct Model {
  std::vector<ModelTensor> tensors;
  /// In execution order.
  std::vector<Layer> layers;
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> outputs;
  Engine engine = Engine::tflite();
  ListStore lists;
  std::vector<ModelState> states = {};
  /// The calls that its format defines on real numbers, whatever the engine.
  UsesDouble in_double = UsesDouble::never;
  std::vector<OtherName> other_names = {};
  /// For a constant that was quantized as ONNX Runtime's optimizer does it, the file's own floats.
  std::map<std::size_t, std::size_t> unrounded_constants = {};
  /// For a constant of the file, what ONNX Runtime reads in its place if it fuses the layer with
  /// others. That depends on its session, so a check takes either.
  std::map<std::size_t, std::size_t> fused_constants = {};
  /// For a tensor whose dump shows that ONNX Runtime left a group in float, the group's output.
  std::map<std::size_t, std::size_t> unfused_groups = {};
};

/// Checks that every index names a tensor, and that each is written at most once and before it is
/// read.
inline Status check_graph(const Model& model) {
  const std::size_t count = model.tensors.size();
  enum class Progress : unsigned char { unseen, read, written };
  std::vector<Progress> progress(count, Progress::unseen);
  const auto check_index = [count](std::size_t index) {
    return index < count ? Status{}
                         : invalid("model", "there is no tensor {} among {}", index, count);
  };
  for (const std::size_t index : model.inputs) {
    QNPU_TRY(check_index(index));
    progress[index] = Progress::written;
  }
  for (const Layer& layer : model.layers) {
    for (const std::size_t index : layer.inputs) {
      QNPU_TRY(check_index(index));
      progress[index] = progress[index] == Progress::unseen ? Progress::read : progress[index];
    }
    for (const std::size_t index : layer.outputs) {
      QNPU_TRY(check_index(index));
      if (progress[index] != Progress::unseen) {
        return invalid("model", "tensor {} is written after it was already read or written", index);
      }
      progress[index] = Progress::written;
    }
  }
  for (const std::size_t index : model.outputs) {
    QNPU_TRY(check_index(index));
  }
  for (const ModelState& state : model.states) {
    QNPU_TRY(check_index(state.read));
    QNPU_TRY(check_index(state.written));
    const TensorInfo& read = model.tensors[state.read].tensor.info();
    const TensorInfo& written = model.tensors[state.written].tensor.info();
    if (progress[state.read] == Progress::written || progress[state.written] != Progress::written ||
        read.dtype != written.dtype || read.shape.elements() != written.shape.elements()) {
      return invalid("model", "tensor {} cannot carry its state to tensor {}", state.written,
                     state.read);
    }
  }
  return {};
}

/// The engine as it runs this model's layers.
inline Engine engine_of(const Model& model) {
  return model.engine.with_double(model.in_double);
}

/// One supported layer as a case. `values` has an entry for each of the model's tensors.
inline Case case_of(const Model& model, const Layer& layer, const std::vector<Tensor>& values) {
  Case call{layer.op.value_or(Operator{}), {}, {}, engine_of(model), model.lists};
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
      tensors[index] = tensors[index].without_data();
    }
  }
  return tensors;
}

/// The same with no elements in the states either: what is left is the same in every run.
inline std::vector<Tensor> constants_of(const Model& model) {
  std::vector<Tensor> tensors = tensors_of(model);
  for (const ModelState& state : model.states) {
    tensors[state.read] = tensors[state.read].without_data();
  }
  return tensors;
}

/// What the tensor that a state is read from holds before the first run.
inline Result<Tensor> initial_state(const Tensor& read) {
  if (read.has_data()) {
    return read;
  }
  QNPU_LET(filled, Tensor::allocate(read.info()));
  const QuantParams& quant = read.info().quant;
  if (quant.zero_point_count() <= 1 && (quant.zero_point() == 0 || is_8_bit(read.info().dtype))) {
    std::memset(filled.data(), quant.zero_point(), static_cast<std::size_t>(filled.bytes()));
    return filled;
  }
  for (std::int64_t i = 0, count = filled.elements(); i < count; ++i) {
    filled.set(i, quant.zero_point(scale_index(read.info(), i)));
  }
  return filled;
}

/// Such as "tensor 9 (CONV_2D)", by its first output.
inline std::string layer_title(const Layer& layer) {
  return layer.outputs.empty()
             ? layer.label
             : "tensor " + std::to_string(layer.outputs[0]) + " (" + layer.label + ")";
}

}  // namespace qnpu
