// An output stage to 8 bits in 16-bit lanes, for small accumulators. Needs no xsimd.
#pragma once

#include <cstdint>

namespace qnpu::simd {

/// The magnitude of the steps, from that of the accumulator. One 16-bit factor has too few digits,
/// but among the many divisors that may follow it, some make it as good as exact.
///
///     (((magnitude + lead) * factor >> 16) + bias) * reciprocal >> (16 + shift)
struct MagnitudeLine {
  std::uint16_t lead = 0;
  std::uint16_t factor = 0;
  /// Modulo 2^16.
  std::uint16_t bias = 0;
  std::uint16_t reciprocal = 0;
  std::uint16_t shift = 0;
};

}  // namespace qnpu::simd
