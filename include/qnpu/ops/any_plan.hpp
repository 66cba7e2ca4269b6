// A plan for any operator, whose types are known only at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <utility>

#include "qnpu/ops/plan.hpp"
#include "qnpu/spec/table.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// Tensors are in the order of the operator's ports. It uses the heap, and copies share one plan.
class AnyPlan {
 public:
  using Inputs = qnpu::Inputs;
  using Outputs = qnpu::Outputs;
  using Run = Status (*)(const PlanBase&, Inputs, Outputs, Buffer, Part);

  AnyPlan() = default;
  AnyPlan(std::shared_ptr<const PlanBase> typed, std::size_t inputs, std::size_t outputs, Run body)
      : typed_(std::move(typed)), inputs_(inputs), outputs_(outputs), run_(body) {}

  /// `Op` is `Operator`, or one operator's struct, which is quicker to compile header-only. Only
  /// the constant inputs need their data here; `run` does not read them again.
  template <class Op = Operator>
  static Result<AnyPlan> create(const Op& op, Inputs inputs, Outputs outputs,
                                const Options& options = {});

  Status run(Inputs inputs, Outputs outputs, Buffer scratch = {}, Part part = {}) const {
    if (!typed_ || inputs.size() != inputs_ || outputs.size() != outputs_) {
      return invalid("run", "there are {} inputs and {} outputs, and the plan has {} and {}",
                     inputs.size(), outputs.size(), inputs_, outputs_);
    }
    return run_(*typed_, inputs, outputs, scratch, part);
  }

  Isa isa() const { return typed_ ? typed_->isa() : Isa::reference; }
  std::size_t bytes() const { return typed_ ? typed_->bytes() : 0; }
  std::size_t scratch_bytes() const { return typed_ ? typed_->scratch_bytes() : 0; }
  std::int64_t cost() const { return typed_ ? typed_->cost() : 0; }

 private:
  std::shared_ptr<const PlanBase> typed_;
  std::size_t inputs_ = 0;
  std::size_t outputs_ = 0;
  Run run_ = nullptr;
};

/// The one-call form of any operator.
template <class Op = Operator>
Status run_operator(const Op& op, Inputs inputs, Outputs outputs, Options options = {}) {
  options.borrow_weights = true;
  return detail::run_once(AnyPlan::create(op, inputs, outputs, options), options, inputs, outputs);
}

///     run_operator(ArgExtreme{}, {scores}, {classes});
template <class Op = Operator>
Status run_operator(const Op& op, std::initializer_list<AnyConstView> inputs,
                    std::initializer_list<AnyView> outputs, const Options& options = {}) {
  return run_operator(op, Inputs(inputs), Outputs(outputs), options);
}

#ifdef QNPU_LINKED_OPERATORS
template <>
Result<AnyPlan> AnyPlan::create(const Operator& op, Inputs inputs, Outputs outputs,
                                const Options& options);

template <class Op>
Result<AnyPlan> AnyPlan::create(const Op& op, Inputs inputs, Outputs outputs,
                                const Options& options) {
  return create(Operator(op), inputs, outputs, options);
}
#endif

}  // namespace QNPU_BUILD
}  // namespace qnpu

#ifndef QNPU_LINKED_OPERATORS
#include "qnpu/ops/any_plan_body.hpp"
#endif
