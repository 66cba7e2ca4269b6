// What the vector kernels of softmax take. Needs no xsimd.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/simd/packed_stage.hpp"

namespace qnpu::simd {

/// A row is `stage(power(code - largest code) x reciprocal(sum of the powers))`.
struct PackedSoftmax {
  std::int64_t depth = 0;
  Bounds bounds;

  /// 8-bit: the powers of the differences from -255 to 0, and then 255 zeros.
  const std::int32_t* powers = nullptr;

  /// int16: a difference is rescaled into -65535 to 0, and looked up among 513 knots.
  PackedStage stage;
  PackedMultiplier multiplier;
  const std::int16_t* knots = nullptr;

  /// The multiplier for the powers of a row with this sum. It is packed for `one_bias`.
  PackedMultiplier (*reciprocal)(std::int64_t sum, const void* context) = nullptr;
  const void* context = nullptr;
};

/// The forms of 8-bit softmax that sum float32 powers, as `SoftmaxParams` has them.
struct FloatSoftmax {
  std::int64_t depth = 0;
  Bounds bounds;
  std::int32_t zero_point = 0;
  /// By a code's distance below the row's largest.
  const float* powers = nullptr;
  float steps_per_unit = 0;
  float output_scale = 0;
  bool divides_in_double = false;
};

template <class Tier, class In, class Out>
void softmax_in_floats(const FloatSoftmax& job, const In* input, Out* output, Interval rows);

/// Replaces 256 Q5.26 numbers of at most 0 by their exponentials, as Q0.31.
template <class Tier>
void exponentiate(std::int32_t* values);

/// `Out` is uint8 for both 8-bit types. The output may be the input.
template <class Tier, class In, class Out>
void softmax(const PackedSoftmax& packed, const In* input, Out* output, Interval rows);

}  // namespace qnpu::simd
