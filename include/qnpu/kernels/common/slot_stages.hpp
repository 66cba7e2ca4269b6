// The output stages of an operator with weights, one for each slot. Needs no xsimd.
//
// A slot is an output channel in the place where a kernel computes it, so channels may be padded,
// repeated or out of order.
#pragma once

#include <cstdint>

#include "qnpu/simd/estimate.hpp"
#include "qnpu/simd/packed_stage.hpp"
#include "qnpu/simd/tuning.hpp"
#include "qnpu/spec/conv_params.hpp"

namespace qnpu::simd {

/// Call `lay_out` and `start`, and then `set` every slot.
struct SlotStages {
  PackedStage stage;
  MultiplierTable multipliers;
  /// The members of each slot's `FloatEstimate`.
  float* factors = nullptr;
  float* offsets = nullptr;
  float* negative_offsets = nullptr;
  /// Null without `ConvParams::adds_real_bias`.
  float* real_biases = nullptr;
  float* real_bias_scales = nullptr;

  void lay_out(Carver& carver, std::int64_t slots, bool adds_real_bias) {
    multipliers = MultiplierTable::carve(carver, slots);
    factors = carver.take<float>(slots);
    offsets = carver.take<float>(slots);
    negative_offsets = carver.take<float>(slots);
    if (adds_real_bias) {
      real_biases = carver.take<float>(slots);
      real_bias_scales = carver.take<float>(slots);
    }
  }

  /// No sum's magnitude exceeds `bound`.
  void start(const OutputStage& output_stage, std::int64_t bound) {
    stage = PackedStage(output_stage, bound);
    stage.forgo_mirrors();
  }

  void set(std::int64_t slot, const ChannelParams& channel) {
    const PackedMultiplier multiplier = stage.pack(channel.multiplier);
    multipliers.set(slot, multiplier);
    const std::int32_t zero_point = stage.stage().zero_point - origin_of(stage.stage().bounds);
    const auto estimate =
        FloatEstimate::of(RealAffine::of(stage, multiplier), zero_point, {-128, 127});
    factors[slot] = estimate.factor;
    offsets[slot] = estimate.offset;
    negative_offsets[slot] = estimate.negative_offset;
    if (real_biases != nullptr) {
      real_biases[slot] = channel.real_bias;
      real_bias_scales[slot] = channel.real_bias_scale;
    }
  }

  /// Whether the estimate of a negative sum needs an offset of its own.
  QNPU_INLINE constexpr bool estimates_by_sign() const {
    return !stage.in_floats() && stage.form() != StageForm::one_bias;
  }
};

/// Estimates do not pay where most scales have so few digits that ties are common.
inline bool estimates_pay(const ConvParams& params, DType output, const ChannelParams* channels) {
  const std::int64_t count = params.geometry.filter.outputs;
  std::int64_t coarse = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Multiplier multiplier = channels[i].multiplier;
    const int zeros = detail::trailing_zeros(multiplier.mantissa | detail::power_of_two(32));
    const std::int64_t fraction_bits = std::int64_t{31} - multiplier.shift - zeros;
    coarse +=
        multiplier.mantissa != 0 && fraction_bits < tuning::conv::fewest_fraction_bits ? 1 : 0;
  }
  return is_8_bit(output) && !params.adds_real_bias && !PackedStage(params.stage).preshifts() &&
         2 * coarse < count;
}

}  // namespace qnpu::simd
