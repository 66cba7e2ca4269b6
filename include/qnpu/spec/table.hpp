// The table of all operators, which the runner, the checker, the readers and the manual read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "qnpu/core/linkage.hpp"
#include "qnpu/spec/contract.hpp"
#include "qnpu/spec/operator.hpp"

namespace qnpu {

// These are templates so that a file compiles every operator only if it calls one of them.

/// One for each name, with its default attributes.
template <class = void>
const std::vector<Operator>& all_operators();

template <class = void>
const OperatorInfo& info_of(const Operator& op);

namespace detail {

template <class = void>
const void* address_of(const Operator& op);

/// The operator's form in double, whatever the engine. spec/in_double.hpp explains it.
template <class = void>
Result<Definition> define_in_double(const Operator& op, Inputs inputs, Outputs outputs);

/// Runs `by_rules`, `in_double`, or the second where the first refuses, as the engine has it. A
/// call that neither takes is refused in the words of the rules.
template <class ByRules, class InDoubleForm>
auto by_rules_or_in_double(const Engine& engine, Inputs inputs, Outputs outputs, ByRules by_rules,
                           InDoubleForm in_double) {
  if (engine.in_double == UsesDouble::always) {
    auto made = in_double();
    return made ? made : by_rules();
  }
  auto ruled = by_rules();
  const bool has_floats = !inputs.empty() && is_float(inputs[0].dtype) && !outputs.empty() &&
                          is_float(outputs[0].dtype);
  if (ruled || engine.in_double < (has_floats ? UsesDouble::for_floats : UsesDouble::unruled)) {
    return ruled;
  }
  auto made = in_double();
  return made ? made : ruled;
}

}  // namespace detail

template <class Deferred = void>
std::optional<Operator> parse_operator(std::string_view text) {
  for (const Operator& op : all_operators<Deferred>()) {
    if (text == name(op)) {
      return op;
    }
  }
  return std::nullopt;
}

/// They point into `op`.
template <class Deferred = void>
std::vector<Attribute> attributes_of(Operator& op) {
  return info_of<Deferred>(op).attributes(const_cast<void*>(detail::address_of<Deferred>(op)));
}

/// The member behind a key, or null where the operator has no such attribute of that type.
template <class T>
T* find_attribute(Operator& op, std::string_view key) {
  for (const Attribute& attribute : attributes_of<std::void_t<T>>(op)) {
    if (T* const* member = std::get_if<T*>(&attribute.value); member && key == attribute.key) {
      return *member;
    }
  }
  return nullptr;
}

/// Whether the operator takes that many tensors.
template <class Deferred = void>
Status check_arity(const Operator& op, std::size_t inputs, std::size_t outputs) {
  return check_arity(name(op), info_of<Deferred>(op).signature, inputs, outputs);
}

/// The shape of each output.
template <class Deferred = void>
Result<std::vector<Shape>> infer_shapes(const Operator& op, Inputs inputs) {
  const OperatorInfo& info = info_of<Deferred>(op);
  QNPU_TRY(detail::check_count(name(op), "inputs", info.signature.inputs, inputs.size()));
  return info.shapes(detail::address_of<Deferred>(op), inputs);
}

/// The shape of the first output. `inputs` is a range of `TensorInfo` or of views.
template <class Tensors, class Deferred = void>
Result<Shape> infer_shape(const Operator& op, const Tensors& inputs) {
  std::vector<AnyConstView> views;
  for (const auto& input : inputs) {
    if constexpr (std::is_convertible_v<decltype(input), AnyConstView>) {
      views.emplace_back(input);
    } else {
      views.emplace_back(nullptr, input);
    }
  }
  QNPU_LET(shapes, infer_shapes<Deferred>(op, views));
  return shapes.empty() ? Shape{} : shapes[0];
}

/// About how many steps stand behind one output element. The call need not be valid.
template <class Deferred = void>
std::int64_t terms_of(const Operator& op, Inputs inputs) {
  const OperatorInfo& info = info_of<Deferred>(op);
  const bool is_whole = inputs.size() >= detail::required_count(info.signature.inputs);
  return is_whole ? info.terms(detail::address_of<Deferred>(op), inputs) : 1;
}

/// Checks a call and gives its definition, which may point to the lists of `op` and the tensors.
template <class Deferred = void>
Result<Definition> define(const Operator& op, Inputs inputs, Outputs outputs,
                          const Engine& engine) {
  const OperatorInfo& info = info_of<Deferred>(op);
  return detail::by_rules_or_in_double(
      engine, inputs, outputs,
      [&]() -> Result<Definition> {
        QNPU_TRY(check_ports(name(op), info.signature, inputs, outputs));
        return info.define(detail::address_of<Deferred>(op), inputs, outputs, engine);
      },
      [&] { return detail::define_in_double<Deferred>(op, inputs, outputs); });
}

}  // namespace qnpu

#ifndef QNPU_LINKED_OPERATORS
#include "qnpu/spec/table_body.hpp"
#endif
