// Winograd's F(2, 3) and F(4, 3) along one axis, in integers. Each transform works in place on a
// row or column of `Side + 2` points.
//
// The weights' transform is scaled so that it has no fractions, and the outputs are then a multiple
// of the sums, modulo 2^32. `winograd_side_for` proves that nothing is lost.
#pragma once

#include <cstdint>

#include "qnpu/simd/batch.hpp"

namespace qnpu::simd::gemm {

template <class Tier, int Side>
struct WinogradTransforms;

/// At the points 0, 1, -1 and infinity. The outputs are doubled.
template <class Tier>
struct WinogradTransforms<Tier, 2> {
  using Shorts = Int16s<Tier>;
  using Lanes = typename DotSums<Tier>::Lanes;

  static QNPU_INLINE void weights(Shorts (&cells)[4]) {
    const Shorts ends = cells[0] + cells[2];
    cells[3] = cells[2] + cells[2];
    cells[2] = ends - cells[1];
    cells[1] = ends + cells[1];
    cells[0] = cells[0] + cells[0];
  }

  static QNPU_INLINE void inputs(Shorts (&cells)[4]) {
    const Shorts difference = cells[2] - cells[1];
    cells[0] = cells[0] - cells[2];
    cells[3] = cells[1] - cells[3];
    cells[1] = cells[1] + cells[2];
    cells[2] = difference;
  }

  static QNPU_INLINE void outputs(Lanes (&cells)[4]) {
    cells[0] = cells[0] + cells[1] + cells[2];
    cells[1] = cells[1] - cells[2] - cells[3];
  }

  /// Undoes the scale of both axes.
  static QNPU_INLINE Int32s<Tier> sums(Lanes scaled) {
    return batch_of(DotSums<Tier>{scaled}) >> 2;
  }
};

/// At the points 0, 1, -1, 2, -2 and infinity. The outputs are 24 times too large.
template <class Tier>
struct WinogradTransforms<Tier, 4> {
  using Shorts = Int16s<Tier>;
  using Lanes = typename DotSums<Tier>::Lanes;

  /// Grows by at most 12, since `outputs` supplies the last point's other factor of 2.
  static QNPU_INLINE void weights(Shorts (&cells)[6]) {
    const Shorts ends = cells[0] + cells[2];
    const Shorts even = cells[0] + cells[2] * Shorts(4);
    const Shorts middle = cells[1];
    cells[5] = cells[2] * Shorts(12);
    cells[0] = cells[0] * Shorts(6);
    cells[1] = (ends + middle) * Shorts(-4);
    cells[2] = (ends - middle) * Shorts(-4);
    cells[3] = even + middle + middle;
    cells[4] = even - middle - middle;
  }

  /// Grows by at most 10.
  static QNPU_INLINE void inputs(Shorts (&cells)[6]) {
    const Shorts even_at_one = cells[4] - (cells[2] << 2);
    const Shorts odd_at_one = cells[3] - (cells[1] << 2);
    const Shorts even_at_two = cells[4] - cells[2];
    const Shorts odd = cells[3] - cells[1];
    const Shorts odd_at_two = odd + odd;
    cells[0] = ((cells[0] - cells[2]) << 2) + even_at_two;
    cells[5] = cells[5] - cells[3] - (odd << 2);
    cells[1] = even_at_one + odd_at_one;
    cells[2] = even_at_one - odd_at_one;
    cells[3] = even_at_two + odd_at_two;
    cells[4] = even_at_two - odd_at_two;
  }

  static QNPU_INLINE void outputs(Lanes (&cells)[6]) {
    const Lanes even_at_one = cells[1] + cells[2];
    const Lanes odd_at_one = cells[1] - cells[2];
    const Lanes even_at_two = cells[3] + cells[4];
    const Lanes odd_at_two = cells[3] - cells[4];
    cells[0] = cells[0] + even_at_one + even_at_two;
    cells[1] = odd_at_one + (odd_at_two << 1);
    cells[2] = even_at_one + (even_at_two << 2);
    cells[3] = odd_at_one + (odd_at_two << 3) + (cells[5] << 1);
  }

  /// Undoes the scale of both axes, which is 9 * 64.
  static QNPU_INLINE Int32s<Tier> sums(Lanes scaled) {
    constexpr std::uint32_t inverse_of_nine = 0x38e38e39;
    static_assert(static_cast<std::uint32_t>(inverse_of_nine * 9) == 1);
    return batch_of(DotSums<Tier>{scaled * inverse_of_nine}) >> 6;
  }
};

}  // namespace qnpu::simd::gemm
