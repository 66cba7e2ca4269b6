// The plan of a loop or a branch, which holds those of its subgraphs.
#pragma once

#include "qnpu/ops/plan.hpp"
#include "qnpu/spec/control.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// Unlike other plans it keeps tensors, so it runs on one thread at a time, as its first part.
class ControlPlan : public PlanBase {
 public:
  static Result<ControlPlan> create(const ControlParams& params, const Options& options) {
    ControlPlan plan;
    QNPU_TRY(plan.start(ControlFlow::name(), resolve_isa(ControlFlow::name(), options.isa), 0));
    QNPU_LET(planned, params.subgraphs->plan(options));
    plan.run_ = planned;
    return plan;
  }

  Status run(Inputs inputs, Outputs outputs, Buffer scratch, Part part) const {
    QNPU_TRY(check_run(scratch, part));
    for (const AnyConstView& input : inputs) {
      QNPU_TRY(check_dense_view(subject_, "an input", input, input.shape));
    }
    for (const AnyView& output : outputs) {
      QNPU_TRY(check_dense_view(subject_, "an output", output, output.shape));
      for (const AnyConstView& input : inputs) {
        QNPU_TRY(check_apart(subject_, "an input", input, output));
      }
    }
    QNPU_TRY(check_outputs_apart(subject_, outputs));
    return part.index == 0 ? run_(inputs, outputs) : Status{};
  }

 private:
  Subgraphs::Run run_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
