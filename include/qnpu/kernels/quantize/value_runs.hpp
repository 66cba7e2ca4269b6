// Quantizing and dequantizing many short runs in one call, as a change of layout needs it. Needs no
// xsimd.
#pragma once

#include <cstdint>

#include "qnpu/kernels/copy/loop_nest.hpp"
#include "qnpu/kernels/quantize/plan.hpp"

namespace qnpu::simd {

/// Runs of `length` elements, one at each step of `loop`. All of a run has one channel's constants.
struct ValueRuns {
  /// No tier's group is longer.
  static constexpr std::int64_t least_length = 64;

  detail::Loop loop;
  std::int64_t length;
  /// That of the first run, among the packed ones.
  std::int64_t channel;
};

/// To all of int8 or of uint8. Returns how many runs it wrote: it stops where ties are frequent,
/// and takes only runs of whole groups with no gaps between their codes.
template <class Tier>
std::int64_t quantize_runs(const PackedQuantize& packed, const float* input, std::uint8_t* output,
                           const ValueRuns& runs);

template <class Tier, class In>
void dequantize_runs(const PackedChannels& packed, const In* input, float* output,
                     const ValueRuns& runs);

}  // namespace qnpu::simd
