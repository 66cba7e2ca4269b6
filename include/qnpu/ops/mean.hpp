// The mean over any axes.
#pragma once

#include <cstdint>

#include "qnpu/describe/mean.hpp"
#include "qnpu/ops/plan.hpp"
#include "qnpu/reference/mean.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

template <class In, class Out = In>
class MeanPlan : public PlanBase {
 public:
  static Result<MeanPlan> create(const Mean& op, const TensorInfo& input, const TensorInfo& output,
                                 const Options& options = {},
                                 const Memory& /*memory*/ = Memory::heap()) {
    QNPU_TRY(detail::check_plan_types<In, Out>(op.name(), input, output));
    QNPU_LET(params, derive(op, input, output, options.engine));
    MeanPlan plan;
    QNPU_TRY(plan.start(op.name(), resolve_isa(op.name(), options.isa), input.shape.elements()));
    plan.params_ = params;
    plan.output_ = output.shape;
    return plan;
  }

  Status run(const TensorView<const In>& input, const TensorView<Out>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_run(input, params_.input, output, output_, scratch, part));
    QNPU_TRY(check_apart(subject_, "the input", input, output));
    reference::mean(params_, input.data, output.data, part.of(output_.elements()));
    return {};
  }

 private:
  MeanParams params_;
  Shape output_;
};

template <class In, class Out>
Status mean(const TensorView<In>& input, const TensorView<Out>& output, const Mean& op,
            const Options& options = {}) {
  using Plan = MeanPlan<detail::Plain<In>, Out>;
  return detail::run_once(Plan::create(op, input, output, options), options, input, output);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
