// A pass that makes one table of each chain of elementwise layers on one 8-bit tensor.
//
// Such a chain is a function of one byte, as x * sigmoid(x) is. Running its layers on all 256 codes
// gives that function in the engine's own arithmetic, so no byte of the model's outputs changes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <variant>
#include <vector>

#include "qnpu/model/model.hpp"
#include "qnpu/model/passes.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

class ByteChains {
 public:
  static Model as_tables(const Model& model) {
    ByteChains pass(model);
    for (Layer& layer : pass.model_.layers) {
      pass.follow(layer);
    }
    pass.drop_unread_layers();
    return std::move(pass.model_);
  }

 private:
  static constexpr std::int64_t codes = 256;

  /// A tensor as a function of the tensor `source`.
  struct Chain {
    std::size_t source;
    Tensor table;
  };

  explicit ByteChains(const Model& model)
      : model_(model), constants_(constants_of(model)), functions_(model.tensors.size()) {}

  static bool is_elementwise(const Operator& op) {
    const auto holds = [&](auto... kinds) {
      return (std::holds_alternative<decltype(kinds)>(op) || ...);
    };
    return holds(Add{}, Sub{}, Mul{}, Relu{}, Clip{}, LeakyRelu{}, Sigmoid{}, Tanh{}, HardSwish{},
                 Requantize{}, Function{}, Pairwise{});
  }

  /// The description with 256 elements in its last axis. Engines tell a scalar operand by the
  /// ranks.
  static TensorInfo of_all_codes(TensorInfo info) {
    info.shape = Shape::filled(info.shape.rank(), 1);
    info.shape[info.shape.rank() - 1] = codes;
    return info;
  }

  static Result<Tensor> every_code(const TensorInfo& info) {
    QNPU_LET(table, Tensor::allocate(of_all_codes(info)));
    for (std::int64_t i = 0; i < codes; ++i) {
      table.set(i, lowest_code(info.dtype) + i);
    }
    return table;
  }

  /// Empty unless the layer's output is a function of one tensor's bytes.
  std::optional<Chain> function_of(const Layer& layer) const {
    const TensorInfo& output = model_.tensors[layer.outputs[0]].tensor.info();
    const auto suits = [&](const TensorInfo& info) {
      return is_8_bit(info.dtype) && !info.quant.is_per_channel() && info.shape == output.shape;
    };
    if (!suits(output) || output.shape.elements() <= 1) {
      return std::nullopt;
    }
    std::optional<std::size_t> source;
    Case call{*layer.op, {}, {Tensor(of_all_codes(output))}, engine_of(model_)};
    for (const std::size_t index : layer.inputs) {
      const Tensor& input = constants_[index];
      const std::optional<Chain>& known = functions_[index];
      if (input.has_data() && input.elements() == 1) {
        call.inputs.push_back(input);
        continue;
      }
      const std::size_t own = known ? known->source : index;
      if (!suits(input.info()) || own != source.value_or(own)) {
        return std::nullopt;
      }
      source = own;
      call.inputs.push_back(known ? known->table : *every_code(input.info()));
    }
    const Result<std::vector<Tensor>> outputs = run_case(call);
    return source && outputs ? std::optional(Chain{*source, outputs->front()}) : std::nullopt;
  }

  void follow(Layer& layer) {
    if (!layer.op || layer.outputs.size() != 1 || !is_elementwise(*layer.op)) {
      return;
    }
    const std::optional<Chain>& function = functions_[layer.outputs[0]] = function_of(layer);
    const bool continues =
        std::any_of(layer.inputs.begin(), layer.inputs.end(),
                    [&](std::size_t index) { return functions_[index].has_value(); });
    if (!function || !continues) {
      return;
    }
    const DType dtype = function->table.info().dtype;
    if (model_.tensors[function->source].tensor.info().dtype == dtype) {
      model_.tensors.push_back({"", function->table.described_as({dtype, {codes}}), true});
      layer.op = Lookup{};
      layer.inputs = {function->source, model_.tensors.size() - 1};
    }
  }

  void drop_unread_layers() {
    std::vector<int> readers = count_readers(model_);
    std::vector<Layer>& layers = model_.layers;
    const auto is_unread = [&](const Layer& layer) {
      return layer.outputs.size() == 1 && functions_[layer.outputs[0]] &&
             readers[layer.outputs[0]] == 0;
    };
    for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
      for (const std::size_t index : layer->inputs) {
        readers[index] -= is_unread(*layer) ? 1 : 0;
      }
    }
    layers.erase(std::remove_if(layers.begin(), layers.end(), is_unread), layers.end());
  }

  Model model_;
  // For each of the given model's tensors.
  std::vector<Tensor> constants_;
  std::vector<std::optional<Chain>> functions_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
