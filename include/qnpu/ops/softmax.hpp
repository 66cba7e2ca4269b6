// softmax along the last axis.
#pragma once

#include <cstdint>

#include "qnpu/describe/softmax.hpp"
#include "qnpu/ops/plan.hpp"
#include "qnpu/reference/softmax.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

template <class In, class Out = In>
class SoftmaxPlan : public PlanBase {
 public:
  static Result<SoftmaxPlan> create(const Softmax& op, const TensorInfo& input,
                                    const TensorInfo& output, const Options& options = {},
                                    const Memory& memory = Memory::heap()) {
    QNPU_TRY(detail::check_plan_types<In, Out>(op.name(), input, output));
    QNPU_LET(params, derive(op, input, output, options.engine));
    SoftmaxPlan plan;
    QNPU_TRY(
        plan.start(op.name(), resolve_isa(op.name(), options.isa), 16 * input.shape.elements()));
    plan.params_ = params;
    plan.shape_ = input.shape;
    if constexpr (sizeof(In) == 2) {
      QNPU_TRY(plan.carve(memory, [&](Carver& carver) {
        plan.tables_ = carver.take<reference::SoftmaxTables>(1);
      }));
      plan.tables_->fill();
    }
    return plan;
  }

  Status run(const TensorView<const In>& input, const TensorView<Out>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_run(input, shape_, output, shape_, scratch, part));
    QNPU_TRY(check_apart_or_in_place(subject_, "the input", input, output));
    reference::softmax(params_, tables_, input.data, output.data, part.of(params_.rows));
    return {};
  }

 private:
  SoftmaxParams params_;
  Shape shape_;
  reference::SoftmaxTables* tables_ = nullptr;
};

template <class In, class Out>
Status softmax(const TensorView<In>& input, const TensorView<Out>& output, const Softmax& op = {},
               const Options& options = {}) {
  using Plan = SoftmaxPlan<detail::Plain<In>, Out>;
  return detail::run_once(Plan::create(op, input, output, options), options, input, output);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
