// The kernels between float32 and float16 or bfloat16. Each returns how many elements it took.
#pragma once

#include <cstdint>

#include "qnpu/core/dtype.hpp"

namespace qnpu::simd {

template <class Tier>
std::int64_t widen_halves(DType half, const std::uint16_t* halves, std::int64_t count,
                          float* reals);

/// A NaN keeps the top of its payload and becomes quiet.
template <class Tier>
std::int64_t narrow_to_halves(DType half, const float* reals, std::int64_t count,
                              std::uint16_t* halves);

}  // namespace qnpu::simd
