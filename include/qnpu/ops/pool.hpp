// Max and average pooling.
#pragma once

#include <cstdint>

#include "qnpu/describe/pool.hpp"
#include "qnpu/ops/plan.hpp"
#include "qnpu/reference/pool.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

template <class T>
class PoolPlan : public PlanBase {
 public:
  static Result<PoolPlan> create(const Pool2d& op, const TensorInfo& input,
                                 const TensorInfo& output, const Options& options = {},
                                 const Memory& /*memory*/ = Memory::heap()) {
    QNPU_TRY(detail::check_plan_types<T, T>(op.name(), input, output));
    QNPU_LET(params, derive(op, input, output, options.engine));
    PoolPlan plan;
    const std::int64_t cost =
        detail::saturating_multiply(output.shape.elements(), op.window.area());
    QNPU_TRY(plan.start(op.name(), resolve_isa(op.name(), options.isa), cost));
    plan.params_ = params;
    return plan;
  }

  Status run(const TensorView<const T>& input, const TensorView<T>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(
        check_run(input, params_.input.shape(), output, params_.output.shape(), scratch, part));
    QNPU_TRY(check_apart(subject_, "the input", input, output));
    reference::pool(params_, input.data, output.data, part.of(params_.output.elements()));
    return {};
  }

 private:
  PoolParams params_;
};

template <class In, class Out>
Status pool2d(const TensorView<In>& input, const TensorView<Out>& output, const Pool2d& op,
              const Options& options = {}) {
  return detail::run_once(PoolPlan<Out>::create(op, input, output, options), options, input,
                          output);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
