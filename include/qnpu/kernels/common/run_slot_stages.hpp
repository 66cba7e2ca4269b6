// From sums to codes by a layer's `SlotStages`: exactly, or by their estimates.
#pragma once

#include <cstdint>

#include "qnpu/kernels/common/slot_stages.hpp"
#include "qnpu/simd/batch.hpp"
#include "qnpu/simd/output_stage.hpp"
#include "qnpu/simd/packets.hpp"

namespace qnpu::simd {

/// Rescales the sums of one batch of slots. Only the general form adds a real bias.
template <class Tier, StageForm Form>
class Rescaler {
 public:
  QNPU_INLINE Rescaler(const SlotStages& stages, std::int64_t slot)
      : multipliers_(stages.multipliers, slot),
        real_biases_(stages.real_biases),
        real_bias_scales_(stages.real_bias_scales),
        slot_(slot) {}

  QNPU_INLINE Int32s<Tier> steps(const VectorStage<Tier, Form>& stage, Int32s<Tier> sums) const {
    constexpr Tier tag;
    if (Form == StageForm::general && real_biases_ != nullptr) {
      const Floats<Tier> biased =
          fused_multiply_add(tag, load(tag, real_biases_ + slot_),
                             load(tag, real_bias_scales_ + slot_), xsimd::to_float(sums));
      return stage.steps(biased, multipliers_);
    }
    return stage.steps(sums, multipliers_);
  }

 private:
  Multipliers<Tier> multipliers_;
  const float* real_biases_;
  const float* real_bias_scales_;
  std::int64_t slot_;
};

/// Bytes from the 16.16 estimates of estimate.hpp, for `Batches` batches of slots in turn.
template <class Tier, int Batches, bool BySign>
class Estimator {
 public:
  QNPU_INLINE Estimator(const SlotStages& stages, std::int64_t slot)
      : Estimator(stages.stage.stage().bounds) {
    for_each_register<Batches>([&](int i) QNPU_INLINE_LAMBDA {
      const std::int64_t first = slot + i * lanes;
      estimates_[i] = {load(Tier{}, stages.factors + first), load(Tier{}, stages.offsets + first),
                       load(Tier{}, stages.negative_offsets + first)};
    });
  }

  /// Of the four batches `sums_at(i)`.
  template <class SumsAt>
  QNPU_INLINE ByteEstimates<Tier> estimate(SumsAt sums_at) const {
    return ByteEstimates<Tier>::of([&](int i) QNPU_INLINE_LAMBDA {
      const EstimateLanes<Tier>& affine = estimates_[i % Batches];
      const Int32s<Tier> own = sums_at(i);
      return BySign ? affine(own) : affine(xsimd::to_float(own));
    });
  }

  QNPU_INLINE Bytes<Tier> codes(Int8s<Tier> wholes) const {
    return clamps_ ? reinterpret<std::uint8_t>(smaller(wholes, highest_)) + origin_
                   : reinterpret<std::uint8_t>(wholes);
  }

 private:
  static constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;

  QNPU_INLINE explicit Estimator(Bounds bounds)
      : highest_(static_cast<std::int8_t>(bounds.high - origin_of(bounds))),
        origin_(static_cast<std::uint8_t>(origin_of(bounds))),
        clamps_(!is_all_of_int8(bounds)) {}

  EstimateLanes<Tier> estimates_[Batches];
  Int8s<Tier> highest_;
  Bytes<Tier> origin_;
  bool clamps_;
};

}  // namespace qnpu::simd
