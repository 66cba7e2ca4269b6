// A `MagnitudeLine` on a batch.
#pragma once

#include <cstdint>

#include "qnpu/kernels/binary/magnitude_line.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

/// The magnitudes are read as unsigned. The steps are under 2^15.
template <class Tier>
QNPU_INLINE Int16s<Tier> steps_along(Tier tag, const MagnitudeLine& line, Int16s<Tier> magnitudes) {
  using Words = Uint16s<Tier>;
  const Words led = reinterpret<std::uint16_t>(magnitudes) + Words(line.lead);
  const Words scaled = multiply_high_uint16(tag, led, Words(line.factor)) + Words(line.bias);
  const Words divided = multiply_high_uint16(tag, scaled, Words(line.reciprocal));
  return reinterpret<std::int16_t>(shift_right_all(tag, divided, line.shift));
}

/// For accumulators that fit int16.
template <class Tier>
QNPU_INLINE Int16s<Tier> signed_steps_along(Tier tag, const MagnitudeLine& line,
                                            Int16s<Tier> accumulators) {
  return with_sign_of(tag, steps_along(tag, line, xsimd::abs(accumulators)), accumulators);
}

}  // namespace qnpu::simd
