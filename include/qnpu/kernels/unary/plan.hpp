// Makes the table of a unary operator on 8-bit codes, and finds its symmetry.
#pragma once

#include <cstdint>

#include "qnpu/kernels/common/byte_map.hpp"
#include "qnpu/kernels/common/stored.hpp"
#include "qnpu/kernels/unary/job.hpp"
#include "qnpu/simd/tier.hpp"
#include "qnpu/spec/unary.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/common/run_byte_map.hpp"
#include "qnpu/kernels/unary/run.hpp"
#endif

namespace qnpu::detail {

/// The output of each input, by its byte.
template <class In, class Entry>
void tabulate(const UnaryParams& params, Entry* table) {
  for (int byte = 0; byte < 256; ++byte) {
    table[byte] = static_cast<Entry>(reference::unary_code(params, static_cast<In>(byte)));
  }
}

/// Leaves `mirrored.quarters` 0 unless the result gives all 256 entries.
inline void find_mirror(const std::uint8_t* table, bool is_signed, std::int32_t zero_point,
                        simd::MirroredTable& mirrored) {
  const int flip = is_signed ? 0 : 128;
  const auto output_of = [&](int code) -> int {
    return static_cast<std::int8_t>(table[static_cast<std::uint8_t>(code ^ flip)] ^ flip);
  };
  const int centre = static_cast<int>(zero_point) - flip;
  const int sum = 2 * output_of(centre);
  const auto opposite = [sum](int output) { return clamped(sum - output, -128, 127); };
  if (!fits<std::int8_t>(sum)) {
    return;
  }
  // Where the codes end below the centre, the outputs are worked out from those above it.
  const auto lower = [&](int distance) {
    return centre - distance >= -128 ? output_of(centre - distance)
                                     : opposite(output_of(centre + distance));
  };
  const int furthest = lower(127);
  int flat_from = 0;
  for (int distance = 0; distance <= larger(centre + 128, 127 - centre); ++distance) {
    const int output = distance < 128 ? lower(distance) : furthest;
    if ((centre - distance >= -128 && output_of(centre - distance) != output) ||
        (centre + distance < 128 && output_of(centre + distance) != opposite(output))) {
      return;
    }
    mirrored.lower[smaller(distance, 127)] = static_cast<std::uint8_t>(output);
    flat_from = output == furthest ? flat_from : distance + 1;
  }
  mirrored.quarters = flat_from < 64 ? 1 : 2;
  mirrored.flip = static_cast<std::uint8_t>(flip);
  mirrored.centre = static_cast<std::int8_t>(centre);
  mirrored.sum = static_cast<std::int8_t>(sum);
}

}  // namespace qnpu::detail
