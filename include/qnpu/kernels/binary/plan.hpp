// Chooses how add, sub and mul go from 8 bits to 8 bits: by a proven formula, or by an estimate.
#pragma once

#include <cstdint>

#include "qnpu/kernels/binary/job.hpp"
#include "qnpu/kernels/binary/plan_affine_magnitude.hpp"
#include "qnpu/kernels/binary/plan_affine_sum.hpp"
#include "qnpu/kernels/binary/plan_sum_ties.hpp"
#include "qnpu/kernels/binary/run_scalar.hpp"
#include "qnpu/kernels/common/broadcast.hpp"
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

inline namespace QNPU_BUILD {

#if defined(QNPU_INLINE_KERNELS) || defined(QNPU_LINKED_KERNELS)

class BinaryKernel {
 public:
  /// False where no vector kernel is exact.
  bool choose(const BinaryParams& params, const Shape& left, const Shape& right, DType input,
              bool writes_bytes, bool runs_once) {
    if (!packed_.pack(params, input)) {
      return false;
    }
    broadcast_ = Broadcast(left, right, params.shape);
    if (is_8_bit(input) && writes_bytes) {
      choose_method(packed_, params, input,
                    runs_once ? params.shape.elements() : highest<std::int64_t>);
    }
    return true;
  }

  /// False, with nothing written, for the reference tier.
  template <class In, class Out>
  bool run(Isa isa, const In* left, const In* right, Out* output, Interval range) const {
    return with_tier(isa, [&](auto tier) {
      broadcast_.for_each_run(
          left, right, range,
          [&](const In* lefts, const In* rights, std::int64_t position, std::int64_t count) {
            simd::binary<decltype(tier)>(packed_, lefts, rights, simd::as_stored(output) + position,
                                         count);
          });
    });
  }

 private:
  simd::PackedBinary packed_;
  Broadcast broadcast_;
};

#else

/// Without vectors a plan carries neither the kernels' code nor their state.
struct BinaryKernel {
  static bool choose(const BinaryParams&, const Shape&, const Shape&, DType, bool, bool) {
    return false;
  }
  static bool run(Isa, const void*, const void*, void*, Interval) { return false; }
};

#endif

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
