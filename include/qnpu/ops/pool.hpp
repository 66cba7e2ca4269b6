// Max and average pooling.
#pragma once

#include <cstdint>
#include <utility>

#include "qnpu/kernels/pool/plan.hpp"
#include "qnpu/ops/plan.hpp"
#include "qnpu/spec/pool.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

template <class T>
class PoolPlan : public PlanBase {
 public:
  static Result<PoolPlan> create(const Pool2d& op, const TensorInfo& input,
                                 const TensorInfo& output, const Options& options = {},
                                 const Memory& memory = Memory::heap()) {
    return made_by<PoolPlan>([&](PoolPlan& plan) -> Status {
      QNPU_TRY(detail::check_plan_types<T, T>(op.name(), input, output));
      QNPU_LET(params, derive(op, input, output, options.engine));
      return plan.prepare(op.name(), params, options, memory);
    });
  }

  Status prepare(const char* subject, const PoolParams& params, const Options& options,
                 const Memory& memory) {
    QNPU_TRY(start(subject, resolve_isa(subject, options.isa), cost_of(params)));
    params_ = params;
    return choose_kernel(memory);
  }

  Status run(const TensorView<const T>& input, const TensorView<T>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(
        check_run(input, params_.input.shape(), output, params_.output.shape(), scratch, part));
    if (!has_vector_kernels || isa_ == Isa::reference) {
      const Image& image = params_.output;
      scalar::pool(params_, input.data, output.data,
                   part.of(image.channels == 0 ? 0 : image.batch * image.size().area()));
    } else {
      runner_.run(input.data, output.data, scratch, part);
    }
    return {};
  }

 private:
  static std::int64_t cost_of(const PoolParams& params) {
    const std::int64_t taps = params.window.height + params.window.width;
    return detail::saturating_add(params.input.elements(),
                                  detail::saturating_multiply(params.output.elements(), taps / 2));
  }

  Status choose_kernel(const Memory& memory) {
    const Isa tier = std::exchange(isa_, Isa::reference);
    if (!has_vector_kernels || tier == Isa::reference || params_.input.elements() == 0 ||
        params_.output.elements() == 0) {
      return {};
    }
    detail::PoolJobMaker maker(params_, dtype_of<T>);
    QNPU_TRY(carve(memory, [&](Carver& carver) { maker.lay_out(carver); }));
    const simd::PoolJob* job = maker.finish();
    if (job != nullptr && runner_.prepare(*job, tier)) {
      isa_ = tier;
      scratch_bytes_ = runner_.scratch_bytes();
    }
    return {};
  }

  PoolParams params_;
  detail::PoolRunner runner_;
};

template <class In, class Out>
Status pool2d(const TensorView<In>& input, const TensorView<Out>& output, const Pool2d& op,
              const Options& options = {}) {
  return detail::run_once(PoolPlan<Out>::create(op, input, output, options), options, input,
                          output);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
