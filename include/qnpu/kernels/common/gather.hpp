// How to pick evenly spaced pixels out of a row and repeat each one. Needs no xsimd.
#pragma once

#include <cstdint>

#include "qnpu/core/memory.hpp"

namespace qnpu::simd {

/// No tier's batch has more bytes, so a row of scratch with this much slack takes any overrun.
inline constexpr std::int64_t most_batch_bytes = 64;

/// Sizes count bytes. Only a pixel of one or two bytes may be repeated.
struct Gather {
  std::int64_t pixel = 1;
  std::int64_t source_step = 1;
  std::int64_t copies = 1;
  /// Where each of the first bytes of the result comes from.
  std::uint8_t pattern[most_batch_bytes] = {};

  static Gather of(std::int64_t pixel, std::int64_t stride, std::int64_t copies) {
    Gather gather{pixel, pixel * stride, copies};
    std::int64_t start = 0;
    std::int64_t copy = 0;
    std::int64_t within = 0;
    for (std::uint8_t& index : gather.pattern) {
      index = static_cast<std::uint8_t>((start + within) % most_batch_bytes);
      within = within + 1 == pixel ? 0 : within + 1;
      if (within == 0 && ++copy == copies) {
        copy = 0;
        start += gather.source_step;
      }
    }
    return gather;
  }
};

}  // namespace qnpu::simd
