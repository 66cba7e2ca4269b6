// What the vector kernels of quantize, dequantize and requantize take. Needs no xsimd.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/common/loop.hpp"
#include "qnpu/kernels/quantize/job_channels.hpp"

namespace qnpu::simd {

struct PackedQuantize {
  PackedChannels channels;
  Bounds bounds;
  QuantizeRule rule;

  /// int32 codes saturate exactly only around a zero point of 0.
  static constexpr bool is_exact(const QuantizeParams& params) {
    bool exact = true;
    if (params.bounds.high > detail::highest<std::int16_t>) {
      for (std::int64_t i = 0; exact && i < params.quant.zero_point_count(); ++i) {
        exact = params.quant.zero_point(i) == 0;
      }
    }
    return exact;
  }

  /// After `channels.lay_out`.
  template <bool WithEstimates>
  void fill(const QuantizeParams& params) {
    bounds = params.bounds;
    rule = params.rule;
    channels.fill<WithEstimates ? Constants::estimates : Constants::scales>(
        [&](std::int64_t channel) {
          ChannelValues values{params.quant.scale(channel), params.quant.zero_point(channel)};
          // A reciprocal near the end of float32 loses bits.
          if (WithEstimates && values.scale < 0x1p100F) {
            const RealAffine affine{1 / detail::widen(values.scale), 0.5, 0.5};
            values.estimate = FloatEstimate::of(affine, values.zero_point, bounds);
          }
          return values;
        });
  }
};

/// The same where the rule is known to be the default, so that a kernel compiles no other.
struct PackedUsualQuantize : PackedQuantize {
  struct Rule {
    static constexpr bool reciprocal = false, ties_to_even = false, biased = false, fused = false;
  };
  static constexpr Rule rule = {};
};

struct PackedRequantize {
  PackedChannels channels;
  PackedStage stage;
  Bounds output_bounds;
  /// Then the stage has none of its own, and each channel's is added to the steps.
  bool has_several_zero_points = false;
  bool has_input_zero_point = false;

  /// After `channels.lay_out`. Returns whether the kernel is exact.
  bool fill(const RequantizeParams& params, const Multiplier* multipliers, DType input) {
    OutputStage scalar = params.stage;
    for (std::int64_t i = 1; i < params.output.zero_point_count() && !has_several_zero_points;
         ++i) {
      has_several_zero_points = params.output.zero_point(i) != scalar.zero_point;
    }
    const Bounds bounds = scalar.bounds;
    const bool is_narrow = std::int64_t{bounds.high} - bounds.low < 65536;
    if (has_several_zero_points) {
      // Wider bounds keep the stage from counting on a clamp at its zero point.
      scalar = {scalar.rounding, 0, {-65536, 65536}, scalar.formula};
    }
    const bool is_wide = input == DType::int32;
    stage = PackedStage(scalar, detail::power_of_two(is_wide ? 31 : 8 * size_of(input)));
    bool exact = !has_several_zero_points || (is_narrow && !stage.is_biased());
    const std::int64_t run = channels.channels().outer * channels.channels().inner;
    channels.fill<Constants::multipliers>([&](std::int64_t channel) {
      const Multiplier multiplier = multipliers[channel];
      ChannelValues values{1, params.input.zero_point(channel)};
      values.output_zero_point = params.output.zero_point(channel);
      values.multiplier = stage.pack(multiplier);
      has_input_zero_point |= values.zero_point != 0;
      if (is_wide && values.zero_point != 0) {
        exact = exact && saturates_within_int32(scalar, multiplier);
      } else if (std::int64_t{bounds.high} - bounds.low < 256 && !stage.preshifts()) {
        values.estimate =
            FloatEstimate::of(RealAffine::clear_of_ties(stage, values.multiplier, run),
                              values.output_zero_point, bounds);
      }
      return values;
    });
    output_bounds = bounds;
    return exact && stage.form() != StageForm::none;
  }

 private:
  /// Then an input less its zero point may be cut to int32.
  static constexpr bool saturates_within_int32(const OutputStage& stage, Multiplier multiplier) {
    return stage(detail::lowest<std::int32_t>, multiplier) == stage.bounds.low &&
           stage(detail::highest<std::int32_t>, multiplier) == stage.bounds.high;
  }
};

// Each computes the elements in `range`. `Out` is a `Stored` type.

template <class Tier, class Out, class Packed>
void quantize(const Packed& packed, const float* input, Out* output, Interval range);

template <class Tier, class In>
void dequantize(const PackedChannels& packed, const In* input, float* output, Interval range);

template <class Tier, class In, class Out>
void requantize(const PackedRequantize& packed, const In* input, Out* output, Interval range);

// Many short runs in one call, as a change of layout needs them.

/// Runs of `length` elements, one at each step of `loop`. All of a run has one channel's constants.
struct ValueRuns {
  /// No tier's packet is longer.
  static constexpr std::int64_t least_length = 64;

  detail::Loop loop;
  std::int64_t length;
  /// That of the first run, among the packed ones.
  std::int64_t channel;
};

/// To all of int8 or of uint8. Returns how many runs it wrote: it stops where ties are frequent,
/// and takes only runs of whole packets with no gaps between their codes.
template <class Tier>
std::int64_t quantize_runs(const PackedQuantize& packed, const float* input, std::uint8_t* output,
                           const ValueRuns& runs);

template <class Tier, class In>
void dequantize_runs(const PackedChannels& packed, const In* input, float* output,
                     const ValueRuns& runs);

}  // namespace qnpu::simd
