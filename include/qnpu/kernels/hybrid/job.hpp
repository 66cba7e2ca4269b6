// What the vector kernels around a hybrid layer's integer sums are told. Needs no xsimd.
#pragma once

#include <cstdint>

#include "qnpu/quant/activation.hpp"

namespace qnpu::simd {

/// One line's scale and zero point, as `DynamicRange` has them.
struct LineRange {
  float scale = 1;
  float inverse = 0;
  std::int32_t zero_point = 0;
  std::int32_t lowest = -127;
};

/// Each list has an entry for each channel, and a batch to spare.
struct HybridChannels {
  std::int64_t count = 0;
  const std::int32_t* weight_sums = nullptr;
  const float* scales = nullptr;
  const float* biases = nullptr;
  RealRange activation = {};
};

/// It includes 0, and passes over NaN.
template <class Tier>
RealRange range_of_floats(const float* values, std::int64_t count);

template <class Tier>
void quantize_line(const LineRange& range, const float* values, std::int8_t* codes,
                   std::int64_t count);

/// One pixel of a depthwise layer. `pixels[tap]` has the codes that each tap meets, and `weights`
/// each tap's channels in turn. All three have a batch to spare.
template <class Tier>
void sum_taps(const std::int8_t* const* pixels, const std::int32_t* weights, std::int64_t taps,
              std::int64_t channels, std::int32_t* sums);

/// From rows of sums of codes, which lie `pitch` apart and share one range, to dense floats.
template <class Tier>
void finish_rows(const HybridChannels& channels, const LineRange& range, const std::int32_t* sums,
                 std::int64_t pitch, std::int64_t rows, float* results);

}  // namespace qnpu::simd
