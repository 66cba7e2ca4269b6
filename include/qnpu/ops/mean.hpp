// The mean over any axes.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "qnpu/kernels/pool/plan.hpp"
#include "qnpu/ops/plan.hpp"
#include "qnpu/spec/mean.hpp"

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
    QNPU_TRY(plan.prepare(op.name(), params, options));
    return plan;
  }

  Status prepare(const char* subject, const MeanParams& params, const Options& options) {
    QNPU_TRY(start(subject, resolve_isa(subject, options.isa), params.input.elements()));
    params_ = params;
    choose_kernel();
    return {};
  }

  Status run(const TensorView<const In>& input, const TensorView<Out>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_run(input, params_.input, output, params_.output, scratch, part));
    if (!has_vector_kernels || isa_ == Isa::reference) {
      reference::mean(params_, input.data, output.data, part.of(params_.output.elements()));
    } else {
      runner_.run(input.data, output.data, scratch, part);
    }
    return {};
  }

 private:
  void choose_kernel() {
    const Isa tier = std::exchange(isa_, Isa::reference);
    if (!has_vector_kernels || tier == Isa::reference || params_.input.elements() == 0) {
      return;
    }
    auto job = detail::mean_job(params_, dtype_of<In>, dtype_of<Out>);
    if (job && runner_.prepare(*job, tier)) {
      isa_ = tier;
      scratch_bytes_ = runner_.scratch_bytes();
    }
  }

  detail::PoolRunner runner_;
  MeanParams params_;
};

template <class In, class Out>
Status mean(const TensorView<In>& input, const TensorView<Out>& output, const Mean& op,
            const Options& options = {}) {
  return detail::run_once(MeanPlan<detail::Plain<In>, Out>::create(op, input, output, options),
                          options, input, output);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
