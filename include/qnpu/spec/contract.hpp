// What an operator's struct must hold, and the row of the table that is made from it. A struct that
// lacks a member does not compile.
//
//     static constexpr const char* name();
//     static constexpr Signature signature;             // its ports, and the words of its rules
//     template <class List> void attributes(List& list);
//     std::int64_t terms(Inputs inputs) const;          // about the work for one output element
//     Result<Shape> output_shape(required inputs...) const;
//     Result<Params> derive(inputs..., outputs..., const Engine&) const;
//
// definition.hpp says what `Params` holds. The tensors come as `const AnyConstView&`, of which a
// `const TensorInfo&` is enough; only constants have their elements. `derive` may assume that they
// passed their ports, and `output_shape` only that they are there. An operator with many or any
// number of tensors takes them as `Inputs` and `Outputs`, and gives `Result<std::vector<Shape>>
// output_shapes(Inputs)`.
//
// A struct that serves several operators has an enumeration `kind`, and `names` in its order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "qnpu/spec/attributes.hpp"
#include "qnpu/spec/definition.hpp"

namespace qnpu {

/// Each function takes the address of an operator of its row's type, and tensors whose count has
/// passed `check_arity`.
struct OperatorInfo {
  Signature signature;
  std::vector<Attribute> (*attributes)(void* op);
  std::int64_t (*terms)(const void* op, Inputs inputs);
  Result<std::vector<Shape>> (*shapes)(const void* op, Inputs inputs);
  /// It does not check the ports.
  Result<Definition> (*define)(const void* op, Inputs inputs, Outputs outputs, const Engine&);
};

namespace detail {

/// How many tensors reach to the last port that is not optional.
constexpr std::size_t required_count(Ports ports) {
  std::size_t count = ports.size();
  while (count > 0 && ports[count - 1].is(Port::optional)) {
    --count;
  }
  return count;
}

constexpr Status check_count(const char* subject, const char* what, Ports ports,
                             std::size_t count) {
  const std::size_t least = required_count(ports);
  const bool is_open = !ports.empty() && ports[ports.size() - 1].is(Port::variadic);
  if (count >= least && (is_open || count <= ports.size())) {
    return {};
  }
  if (is_open || least == ports.size()) {
    return invalid(subject, "there are {} {}, and there must be {}{}", count, what, least,
                   is_open ? " or more" : "");
  }
  return invalid(subject,
                 least + 1 == ports.size() ? "there are {} {}, and there must be {} or {}"
                                           : "there are {} {}, and there must be {} to {}",
                 count, what, least, ports.size());
}

}  // namespace detail

constexpr Status check_arity(const char* subject, const Signature& signature, std::size_t inputs,
                             std::size_t outputs) {
  QNPU_TRY(detail::check_count(subject, "inputs", signature.inputs, inputs));
  return detail::check_count(subject, "outputs", signature.outputs, outputs);
}

/// `check_info` for a tensor whose scales go by blocks.
constexpr Status check_blocked_info(const char* subject, const char* role,
                                    const TensorInfo& tensor) {
  const QuantParams& quant = tensor.quant;
  QNPU_TRY(check_info(subject, role, {tensor.dtype, tensor.shape, {}, tensor.layout}));
  const int axis = channel_axis(tensor);
  if (quant.block() < 1 || axis < 0 || axis >= tensor.shape.rank()) {
    return invalid(subject, "{} has blocks of {} along axis {}, and the rank {}", role,
                   quant.block(), quant.axis(), tensor.shape.rank());
  }
  Shape blocks = tensor.shape;
  blocks[axis] = detail::divide_up(blocks[axis], quant.block());
  if (quant.scale_count() != blocks.elements() ||
      (quant.zero_point_count() != 1 && quant.zero_point_count() != blocks.elements())) {
    return invalid(subject, "{} has {} scales and {} zero points for {} blocks", role,
                   quant.scale_count(), quant.zero_point_count(), blocks.elements());
  }
  return detail::check_quant_values(subject, role, tensor);
}

constexpr Status check_any_port(const char* subject, const Port& port, const TensorInfo& tensor) {
  if (port.scales != Scales::blocks || tensor.quant.block() == 0) {
    return check_port(subject, port, tensor);
  }
  QNPU_TRY(check_port_type(subject, port, tensor.dtype));
  return check_blocked_info(subject, port.role, tensor);
}

/// The count of the tensors, and each against its port.
constexpr Status check_ports(const char* subject, const Signature& signature, Inputs inputs,
                             Outputs outputs) {
  QNPU_TRY(check_arity(subject, signature, inputs.size(), outputs.size()));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    QNPU_TRY(check_any_port(subject, port_at(signature.inputs, i), inputs[i]));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    QNPU_TRY(check_any_port(subject, port_at(signature.outputs, i), outputs[i]));
  }
  return {};
}

/// `AnyConstView{}` for an optional input that was dropped.
inline AnyConstView input_at(Inputs inputs, std::size_t position) {
  return position < inputs.size() ? inputs[position] : AnyConstView{};
}

namespace detail {

// In each pair, the form for lists is preferred, since 0 is an int.

template <class Op, std::size_t... In, std::size_t... Out>
auto derive_by_position(const Op& op, Inputs inputs, Outputs outputs, const Engine& engine,
                        std::index_sequence<In...>, std::index_sequence<Out...>) {
  return op.derive(input_at(inputs, In)..., outputs[Out]..., engine);
}

template <class Op>
auto derive_call(const Op& op, Inputs inputs, Outputs outputs, const Engine& engine, int)
    -> decltype(op.derive(inputs, outputs, engine)) {
  return op.derive(inputs, outputs, engine);
}

template <class Op>
auto derive_call(const Op& op, Inputs inputs, Outputs outputs, const Engine& engine, long) {
  return derive_by_position(op, inputs, outputs, engine,
                            std::make_index_sequence<Op::signature.inputs.size()>(),
                            std::make_index_sequence<Op::signature.outputs.size()>());
}

template <class Op, std::size_t... In>
Result<Shape> shape_by_position(const Op& op, Inputs inputs, std::index_sequence<In...>) {
  return op.output_shape(inputs[In]...);
}

template <class Op>
auto shapes_of(const Op& op, Inputs inputs, int) -> decltype(op.output_shapes(inputs)) {
  return op.output_shapes(inputs);
}

template <class Op>
Result<std::vector<Shape>> shapes_of(const Op& op, Inputs inputs, long) {
  constexpr std::size_t count = required_count(Op::signature.inputs);
  QNPU_LET(shape, shape_by_position(op, inputs, std::make_index_sequence<count>()));
  return std::vector<Shape>(Op::signature.outputs.size(), shape);
}

template <class Op>
struct Erased {
  static std::vector<Attribute> attributes(void* op) {
    Attributes list;
    static_cast<Op*>(op)->attributes(list);
    return list.take();
  }

  static std::int64_t terms(const void* op, Inputs inputs) {
    return static_cast<const Op*>(op)->terms(inputs);
  }

  static Result<std::vector<Shape>> shapes(const void* op, Inputs inputs) {
    return shapes_of(*static_cast<const Op*>(op), inputs, 0);
  }

  static Result<Definition> define(const void* op, Inputs inputs, Outputs outputs,
                                   const Engine& engine) {
    QNPU_LET(params, derive_call(*static_cast<const Op*>(op), inputs, outputs, engine, 0));
    return Definition::of(std::move(params));
  }
};

}  // namespace detail

/// What the operator's `derive` returns.
template <class Op>
using ParamsOf = std::decay_t<decltype(*detail::derive_call(std::declval<const Op&>(), {}, {},
                                                            std::declval<const Engine&>(), 0))>;

template <class Op>
inline constexpr OperatorInfo operator_info = {
    Op::signature, detail::Erased<Op>::attributes, detail::Erased<Op>::terms,
    detail::Erased<Op>::shapes, detail::Erased<Op>::define};

}  // namespace qnpu
