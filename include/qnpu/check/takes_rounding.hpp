// Which operator calls a rounding scheme reaches.
#pragma once

#include <type_traits>
#include <variant>

#include "qnpu/model/case.hpp"

namespace qnpu {

/// Whether `Engine::with_rounding` changes how a valid case is computed. The other cases either
/// round by a rule of the engine's own, as `quantize` and the average pool do, or do not round.
inline bool takes_rounding(const Case& call) {
  const TensorInfo& input = call.inputs[0].info();
  const TensorInfo& output = call.outputs[0].info();
  return std::visit(
      [&](const auto& op) {
        using Op = std::decay_t<decltype(op)>;
        if constexpr (is_binary<Op>) {
          const BinaryForm form =
              derive(op, input, call.inputs[1].info(), output, call.engine)->form;
          return form != BinaryForm::fused_floats && form != BinaryForm::reals;
        } else if constexpr (is_one_of<Op, Sigmoid, Tanh>) {
          const UnaryForm form = derive(op, input, output, call.engine)->form;
          return form == UnaryForm::fixed_sigmoid || form == UnaryForm::fixed_tanh;
        } else if constexpr (std::is_same_v<Op, Softmax>) {
          return input.dtype == DType::int16;
        } else {
          return has_weights<Op> || is_one_of<Op, Requantize, Mean, Relu, Clip, LeakyRelu>;
        }
      },
      call.op);
}

}  // namespace qnpu
