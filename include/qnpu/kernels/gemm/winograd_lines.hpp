// Winograd's F(2, 3) and F(4, 3) along one axis, in integers. Each transform works in place on a
// line of `Side + 2` points.
//
// The weights' transform is scaled so that it has no fractions, and the outputs are then a multiple
// of the sums, modulo 2^32. `winograd_side_for` proves that nothing is lost.
#pragma once

#include <cstdint>

#include "qnpu/simd/batch.hpp"

namespace qnpu::simd::gemm {

template <class Tier, int Side>
struct WinogradLines;

/// At the points 0, 1, -1 and infinity. The outputs are doubled.
template <class Tier>
struct WinogradLines<Tier, 2> {
  using Words = Int16s<Tier>;
  using Lanes = typename DotSums<Tier>::Lanes;

  static QNPU_INLINE void weights(Words (&line)[4]) {
    const Words ends = line[0] + line[2];
    line[3] = line[2] + line[2];
    line[2] = ends - line[1];
    line[1] = ends + line[1];
    line[0] = line[0] + line[0];
  }

  static QNPU_INLINE void inputs(Words (&line)[4]) {
    const Words difference = line[2] - line[1];
    line[0] = line[0] - line[2];
    line[3] = line[1] - line[3];
    line[1] = line[1] + line[2];
    line[2] = difference;
  }

  static QNPU_INLINE void outputs(Lanes (&line)[4]) {
    line[0] = line[0] + line[1] + line[2];
    line[1] = line[1] - line[2] - line[3];
  }

  /// Undoes the scale of both axes.
  static QNPU_INLINE Int32s<Tier> sums(Lanes scaled) {
    return batch_of(DotSums<Tier>{scaled}) >> 2;
  }
};

/// At the points 0, 1, -1, 2, -2 and infinity. The outputs are 24 times too large.
template <class Tier>
struct WinogradLines<Tier, 4> {
  using Words = Int16s<Tier>;
  using Lanes = typename DotSums<Tier>::Lanes;

  /// Grows by at most 12, since `outputs` supplies the last point's other factor of 2.
  static QNPU_INLINE void weights(Words (&line)[6]) {
    const Words ends = line[0] + line[2];
    const Words even = line[0] + line[2] * Words(4);
    const Words middle = line[1];
    line[5] = line[2] * Words(12);
    line[0] = line[0] * Words(6);
    line[1] = (ends + middle) * Words(-4);
    line[2] = (ends - middle) * Words(-4);
    line[3] = even + middle + middle;
    line[4] = even - middle - middle;
  }

  /// Grows by at most 10.
  static QNPU_INLINE void inputs(Words (&line)[6]) {
    const Words even_at_one = line[4] - (line[2] << 2);
    const Words odd_at_one = line[3] - (line[1] << 2);
    const Words even_at_two = line[4] - line[2];
    const Words odd = line[3] - line[1];
    const Words odd_at_two = odd + odd;
    line[0] = ((line[0] - line[2]) << 2) + even_at_two;
    line[5] = line[5] - line[3] - (odd << 2);
    line[1] = even_at_one + odd_at_one;
    line[2] = even_at_one - odd_at_one;
    line[3] = even_at_two + odd_at_two;
    line[4] = even_at_two - odd_at_two;
  }

  static QNPU_INLINE void outputs(Lanes (&line)[6]) {
    const Lanes even_at_one = line[1] + line[2];
    const Lanes odd_at_one = line[1] - line[2];
    const Lanes even_at_two = line[3] + line[4];
    const Lanes odd_at_two = line[3] - line[4];
    line[0] = line[0] + even_at_one + even_at_two;
    line[1] = odd_at_one + (odd_at_two << 1);
    line[2] = even_at_one + (even_at_two << 2);
    line[3] = odd_at_one + (odd_at_two << 3) + (line[5] << 1);
  }

  /// Undoes the scale of both axes, which is 9 * 64.
  static QNPU_INLINE Int32s<Tier> sums(Lanes scaled) {
    constexpr std::uint32_t inverse_of_nine = 0x38e38e39;
    static_assert(static_cast<std::uint32_t>(inverse_of_nine * 9) == 1);
    return batch_of(DotSums<Tier>{scaled * inverse_of_nine}) >> 6;
  }
};

}  // namespace qnpu::simd::gemm
