// What AVX-VNNI adds to AVX2: dot products on 256 bits, as Alder Lake has them.
#pragma once

#include "qnpu/simd/isa/avx2.hpp"

namespace qnpu::simd {

template <class Tier>
struct Traits<Tier, tier::AvxVnni> : Traits<Tier, tier::Avx2> {
  static constexpr bool dots_bytes = true;
  /// Twelve sums, two batches of weights and the inputs fill the 16 registers.
  static constexpr int tile_pixels = 6;
  /// A byte product does the work of two of int16. Squares of 4x4 do that of four.
  static constexpr int least_winograd_side = 4;
};

template <class Tier>
QNPU_INLINE DotSums<Tier> dot_pairs(On<tier::AvxVnni, Tier>, DotSums<Tier> sums,
                                    Int16s<Tier> inputs, Int16s<Tier> weights) {
  return dot_sums(Tier{}, _mm256_dpwssd_avx_epi32(batch_of(sums), inputs, weights));
}

template <class Tier>
QNPU_INLINE DotSums<Tier> dot_quads(On<tier::AvxVnni, Tier>, DotSums<Tier> sums, Bytes<Tier> inputs,
                                    Int8s<Tier> weights) {
  return dot_sums(Tier{}, _mm256_dpbusd_avx_epi32(batch_of(sums), inputs, weights));
}

}  // namespace qnpu::simd
