// Builds the table of operators from the variant.
#pragma once

#include <cstddef>
#include <iterator>
#include <type_traits>
#include <variant>
#include <vector>

#include "qnpu/spec/in_double_forms.hpp"
#include "qnpu/spec/table.hpp"

namespace qnpu {
namespace detail {

template <class Op, class = void>
inline constexpr bool has_kinds = false;
template <class Op>
inline constexpr bool has_kinds<Op, std::void_t<decltype(Op::names)>> = true;

template <class Variant, class Deferred>
struct OperatorTable;

template <class... Ops, class Deferred>
struct OperatorTable<std::variant<Ops...>, Deferred> {
  static constexpr const OperatorInfo* rows[] = {&operator_info<Ops>...};

  static std::vector<Operator> defaults() {
    std::vector<Operator> operators;
    (add_kinds<Ops>(operators), ...);
    return operators;
  }

  template <class Op>
  static void add_kinds(std::vector<Operator>& operators) {
    Op op;
    if constexpr (has_kinds<Op>) {
      for (std::size_t kind = 0; kind < std::size(Op::names); ++kind) {
        op.kind = static_cast<decltype(op.kind)>(kind);
        operators.push_back(op);
      }
    } else if constexpr (!std::is_same_v<Op, ControlFlow>) {
      operators.push_back(op);
    }
  }

  static const void* address_of(const Operator& op) {
    return std::visit([](const auto& typed) -> const void* { return &typed; }, op);
  }
};

template <class Deferred>
const void* address_of(const Operator& op) {
  return OperatorTable<Operator, Deferred>::address_of(op);
}

template <class Deferred>
Result<Definition> define_in_double(const Operator& op, Inputs inputs, Outputs outputs) {
  const auto of_type = [&](const auto& typed) {
    return define_reals<std::decay_t<decltype(typed)>>(&typed, inputs, outputs, Engine{});
  };
  return std::visit(of_type, op);
}

}  // namespace detail

template <class Deferred>
const std::vector<Operator>& all_operators() {
  static const std::vector<Operator> all = detail::OperatorTable<Operator, Deferred>::defaults();
  return all;
}

template <class Deferred>
const OperatorInfo& info_of(const Operator& op) {
  return *detail::OperatorTable<Operator, Deferred>::rows[op.index()];
}

}  // namespace qnpu
