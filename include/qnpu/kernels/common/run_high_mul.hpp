// The product of two fixed-point numbers, on batches.
#pragma once

#include <cstdint>

#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

/// `high_mul`, for a value within 2^30 of 0 and a factor of at least 0.
template <class Tier>
QNPU_INLINE Int32s<Tier> high_mul(Tier tag, Int32s<Tier> value, Int32s<Tier> factor) {
  const Int64s<Tier> half(std::int64_t{1} << 31);
  return multiply_high(tag, value + value, factor, WideLanes<Tier>{half, half});
}

/// The same for any value of at least 0.
template <class Tier>
QNPU_INLINE Int32s<Tier> high_mul_positive(Tier tag, Int32s<Tier> value, Int32s<Tier> factor) {
  const Int64s<Tier> half(std::int64_t{1} << 31);
  const auto doubled = reinterpret<std::int32_t>(reinterpret<std::uint32_t>(value) << 1);
  return multiply_high_unsigned(tag, doubled, factor, WideLanes<Tier>{half, half});
}

}  // namespace qnpu::simd
