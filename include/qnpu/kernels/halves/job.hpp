// The kernels between float32 and float16 or bfloat16. The two arrays must not overlap.
#pragma once

#include <cstdint>

#include "qnpu/formats/rules.hpp"

namespace qnpu::simd {

/// They take any count from this one up: two registers of the widest tier.
inline constexpr std::int64_t least_halves = 32;

template <class Tier>
void widen_halves(DType half, const std::uint16_t* codes, std::int64_t count, float* reals);

/// To the nearest, ties to even. False if it may have left the code of a NaN to the caller.
template <class Tier>
bool narrow_to_halves(DType half, NanCode nan, const float* reals, std::int64_t count,
                      std::uint16_t* codes);

}  // namespace qnpu::simd
