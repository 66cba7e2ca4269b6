// Chooses how add, sub and mul go from 8 bits to 8 bits: by a proven formula, or by an estimate.
#pragma once

#include <cstdint>

#include "qnpu/kernels/binary/job.hpp"
#include "qnpu/kernels/binary/plan_affine_magnitude.hpp"
#include "qnpu/kernels/binary/plan_affine_sum.hpp"
#include "qnpu/kernels/binary/plan_broadcast.hpp"
#include "qnpu/kernels/binary/plan_sum_ties.hpp"
#include "qnpu/kernels/common/stored.hpp"
#include "qnpu/simd/tier.hpp"
#include "qnpu/simd/tuning.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/binary/run.hpp"
#endif

namespace qnpu::detail {

/// Each search is made only if the `elements` that the plan will ever compute repay it.
inline void choose_method(simd::PackedBinary& packed, const BinaryParams& params, DType input,
                          std::int64_t elements) {
  using Method = simd::PackedBinary::Method;
  const simd::PackedStage& stage = packed.stage;
  const Bounds bounds = params.stage.bounds;
  if (packed.has_stage() && (stage.preshifts() || params.inner_rounding == Rounding::preshift16)) {
    return;
  }
  if (params.form != BinaryForm::product && elements < tuning::elementwise::estimate_elements) {
    return;
  }
  packed.method = Method::estimate;
  const simd::RealAffine affine = simd::RealAffine::of(stage, packed.multiplier);
  const bool seeks_affine = elements >= tuning::elementwise::affine_elements;
  if (params.form == BinaryForm::product) {
    const std::int64_t most = simd::PackedBinary::reach(params.left, input) *
                              simd::PackedBinary::reach(params.right, input);
    if (seeks_affine && AffineMagnitudeFit(params.stage, params.multiplier, affine, most)
                            .find(packed.affine_product)) {
      packed.method = most <= 32767 ? Method::short_affine_product : Method::affine_product;
      return;
    }
    packed.product_estimate =
        simd::FloatEstimate::of(simd::RealAffine::clear_of_ties(stage, packed.multiplier, elements),
                                params.stage.zero_point, bounds);
    return;
  }
  const simd::RealSum sum = simd::RealSum::of(params, affine);
  const bool seeks_ties = elements >= tuning::elementwise::tie_formula_elements &&
                          packed.has_stage() && !stage.in_floats();
  if (seeks_ties &&
      SumTiesFit(sum, params, input).find(packed.multiplier, affine, packed.sum_ties)) {
    packed.method = Method::sum_ties;
  } else if (seeks_affine && AffineSumFit(sum, params, input).find(packed.affine_sum)) {
    packed.method = Method::affine_sum;
  } else {
    packed.sum_estimate = simd::SumEstimate::of(
        sum, input, bounds, elements < tuning::elementwise::fine_estimate_elements ? 4 : 0.75);
  }
}

}  // namespace qnpu::detail
