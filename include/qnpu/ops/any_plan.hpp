// A plan for an operator and types that are known only at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "qnpu/ops/plan.hpp"
#include "qnpu/spec/operator.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// Inputs are in the order of the case format. It uses the heap, and copies share one plan.
class AnyPlan {
 public:
  using Inputs = Span<const AnyConstView>;
  using Outputs = Span<const AnyView>;
  using Run = Status (*)(const PlanBase&, Inputs, Outputs, Buffer, Part);

  AnyPlan() = default;
  AnyPlan(std::shared_ptr<const PlanBase> typed, std::size_t inputs, std::size_t outputs, Run body)
      : typed_(std::move(typed)), inputs_(inputs), outputs_(outputs), run_(body) {}

  /// Only weights and a bias need their data here; `run` does not read them again.
  /// It is a template so that a file compiles every operator only if it calls this.
  template <class = void>
  static Result<AnyPlan> create(const Operator& op, Inputs inputs, Outputs outputs,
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
template <class Deferred = void>
Status run_operator(const Operator& op, AnyPlan::Inputs inputs, AnyPlan::Outputs outputs,
                    Options options = {}) {
  options.borrow_weights = true;
  return detail::run_once(AnyPlan::create<Deferred>(op, inputs, outputs, options), options, inputs,
                          outputs);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu

// qnpu::dispatch holds the definition already compiled.
#ifndef QNPU_LINKED_KERNELS
#include "qnpu/ops/any_plan_create.hpp"
#endif
