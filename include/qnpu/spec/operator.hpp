// Any one operator, for code that learns which at run time.
#pragma once

#include <cstddef>
#include <type_traits>
#include <variant>

#include "qnpu/spec/binary.hpp"
#include "qnpu/spec/conv.hpp"
#include "qnpu/spec/join.hpp"
#include "qnpu/spec/mean.hpp"
#include "qnpu/spec/move.hpp"
#include "qnpu/spec/pool.hpp"
#include "qnpu/spec/quantize.hpp"
#include "qnpu/spec/softmax.hpp"
#include "qnpu/spec/unary.hpp"

namespace qnpu {

using Operator = std::variant<Quantize, Dequantize, Requantize, Conv2d, DepthwiseConv2d,
                              TransposeConv2d, FullyConnected, Pool2d, Add, Sub, Mul, Relu, Clip,
                              LeakyRelu, Sigmoid, Tanh, HardSwish, Softmax, Mean, Concat, Split,
                              Slice, Reshape, Transpose, Pad, DepthToSpace, SpaceToDepth>;

template <class Op, class... Ops>
inline constexpr bool is_one_of = (std::is_same_v<Op, Ops> || ...);

template <class Op>
inline constexpr bool has_weights =
    is_one_of<Op, Conv2d, DepthwiseConv2d, TransposeConv2d, FullyConnected>;

template <class Op>
inline constexpr bool is_unary = is_one_of<Op, Relu, Clip, LeakyRelu, Sigmoid, Tanh, HardSwish>;

template <class Op>
inline constexpr bool is_move =
    is_one_of<Op, Slice, Reshape, Transpose, Pad, DepthToSpace, SpaceToDepth>;

/// Its name in a case file.
constexpr const char* name(const Operator& op) {
  return std::visit([](const auto& typed) { return typed.name(); }, op);
}

/// Whether the operator takes that many tensors.
constexpr Status check_arity(const Operator& op, std::size_t inputs, std::size_t outputs) {
  return std::visit(
      [=](const auto& typed) -> Status {
        using Op = std::decay_t<decltype(typed)>;
        const std::size_t least = has_weights<Op> || is_binary<Op> ? 2 : 1;
        const std::size_t most = has_weights<Op> ? 3 : least;
        if (inputs < least || (inputs > most && !std::is_same_v<Op, Concat>)) {
          return invalid(typed.name(), "there are {} inputs, and there must be {}{}", inputs, least,
                         has_weights<Op> ? " or 3" : "");
        }
        if (outputs == 0 || (outputs > 1 && !std::is_same_v<Op, Split>)) {
          return invalid(typed.name(), "there are {} outputs, and there must be 1", outputs);
        }
        return {};
      },
      op);
}

/// The shape of the first output. `inputs` is an indexable range of `TensorInfo` or of views.
template <class Tensors>
constexpr Result<Shape> infer_shape(const Operator& op, const Tensors& inputs) {
  QNPU_TRY(check_arity(op, std::size(inputs), 1));
  return std::visit(
      [&](const auto& typed) -> Result<Shape> {
        using Op = std::decay_t<decltype(typed)>;
        if constexpr (has_weights<Op> || is_binary<Op>) {
          return output_shape(typed, inputs[0], inputs[1]);
        } else if constexpr (std::is_same_v<Op, Concat>) {
          return output_shape(typed, inputs);
        } else if constexpr (std::is_same_v<Op, Split>) {
          Shape first;
          QNPU_TRY(for_each_output_shape(typed, inputs[0], [&](const Shape& shape) {
                     first = first.empty() ? shape : first;
                   }).status());
          return first;
        } else if constexpr (is_move<Op> || is_one_of<Op, Pool2d, Mean>) {
          return output_shape(typed, inputs[0]);
        } else {
          return to_shape(inputs[0].shape).in(typed.name());
        }
      },
      op);
}

}  // namespace qnpu
