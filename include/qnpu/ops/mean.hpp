// The mean over any axes.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "qnpu/describe/mean.hpp"
#include "qnpu/kernels/binary/magnitude_line_fit.hpp"
#include "qnpu/kernels/pool/job_maker.hpp"
#include "qnpu/kernels/pool/plan.hpp"
#include "qnpu/ops/plan.hpp"
#include "qnpu/reference/mean.hpp"

namespace qnpu {
namespace detail {

/// A mean is a pool whose windows tile its input. Neighbouring axes of one kind merge, and from
/// the innermost they are then the channels, the columns, the rows and the layers.
inline std::optional<simd::PoolJob> mean_job(const MeanParams& params, DType input, DType output) {
  // Kept axes go to the even places, and averaged ones to the odd.
  std::int64_t extents[] = {1, 1, 1, 1, 1, 1, 1};
  static_assert(max_rank < sizeof(extents) / sizeof(extents[0]));
  int place = 0;
  for (int axis = params.input.rank() - 1; axis >= 0; --axis) {
    if (params.input[axis] != 1) {
      const bool is_averaged = params.averaged[axis] != 1;
      place += is_averaged == (place % 2 != 0) ? 0 : 1;
      extents[place] *= params.input[axis];
    }
  }
  const auto [channels, width, columns, height, rows, layers, images] = extents;
  simd::PoolJob job;
  job.channels = channels;
  if (height == 1) {
    job.columns = {width, 1, width, width};
    job.images = columns;
  } else {
    job.columns = {columns * width, columns, width, width};
    job.rows = {rows * height, rows, height, height};
    job.layers = layers;
    job.images = images;
  }
  const std::int64_t cells = params.averaged.elements();
  if (sums_exceed(input, params.input_zero_point, cells, highest<std::int32_t>)) {
    return std::nullopt;
  }
  job.input = input;
  job.output = output;
  const std::int64_t widest_difference = highest_code(input) - lowest_code(input);
  job.stage = simd::PackedStage(params.stage, smaller(cells * widest_difference, power_of_two(31)));
  job.only_divisor.offset = static_cast<std::int32_t>(-cells * params.input_zero_point);
  job.only_divisor.multiplier = job.stage.pack(params.multiplier);
  job.fold = fold_for_sums(job);
  return job.stage.form() != simd::StageForm::none ? std::optional(job) : std::nullopt;
}

/// Lets short sums stay in 16 bits to the end, where that is proven equal.
inline void seek_line(const MeanParams& params, simd::PoolJob& job) {
  if (job.fold != simd::PoolFold::short_sums) {
    return;
  }
  const simd::RealLine real = simd::RealLine::of(job.stage, job.only_divisor.multiplier);
  const std::int64_t most = 255 * params.averaged.elements();
  if (MagnitudeLineFit(params.stage, params.multiplier, real, most).find(job.line)) {
    job.division = simd::PoolDivision::line;
  }
}

}  // namespace detail

inline namespace QNPU_BUILD {

template <class In, class Out = In>
class MeanPlan : public PlanBase {
 public:
  static Result<MeanPlan> create(const Mean& op, const TensorInfo& input, const TensorInfo& output,
                                 const Options& options = {},
                                 const Memory& /*memory*/ = Memory::heap()) {
    return make(op, input, output, options, false);
  }

  /// The one-call form, which searches for a cheaper formula only where one run repays it.
  static Status run_once(const Mean& op, const TensorView<const In>& input,
                         const TensorView<Out>& output, const Options& options) {
    return detail::run_once(make(op, input, output, options, true), options, input, output);
  }

  Status run(const TensorView<const In>& input, const TensorView<Out>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_run(input, params_.input, output, output_, scratch, part));
    if (!has_vector_kernels || isa_ == Isa::reference) {
      reference::mean(params_, input.data, output.data, part.of(output_.elements()));
    } else {
      runner_.run(input.data, output.data, scratch, part);
    }
    return {};
  }

 private:
  static Result<MeanPlan> make(const Mean& op, const TensorInfo& input, const TensorInfo& output,
                               const Options& options, bool runs_once) {
    QNPU_TRY(detail::check_plan_types<In, Out>(op.name(), input, output));
    QNPU_LET(params, derive(op, input, output, options.engine));
    MeanPlan plan;
    QNPU_TRY(plan.start(op.name(), resolve_isa(op.name(), options.isa), input.shape.elements()));
    plan.params_ = params;
    plan.output_ = output.shape;
    plan.choose_kernel(plan.output_.elements() >= (runs_once ? 32768 : 64));
    return plan;
  }

  void choose_kernel(bool seeks_line) {
    const Isa tier = std::exchange(isa_, Isa::reference);
    if (!has_vector_kernels || tier == Isa::reference || params_.input.elements() == 0) {
      return;
    }
    auto job = detail::mean_job(params_, dtype_of<In>, dtype_of<Out>);
    if (job && seeks_line) {
      detail::seek_line(params_, *job);
    }
    if (job && runner_.prepare(*job, false, false, tier)) {
      isa_ = tier;
      scratch_bytes_ = runner_.scratch_bytes();
    }
  }

  detail::PoolRunner runner_;
  MeanParams params_;
  Shape output_;
};

template <class In, class Out>
Status mean(const TensorView<In>& input, const TensorView<Out>& output, const Mean& op,
            const Options& options = {}) {
  return MeanPlan<detail::Plain<In>, Out>::run_once(op, input, output, options);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
