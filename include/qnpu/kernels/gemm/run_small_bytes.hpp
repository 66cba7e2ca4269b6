// Packs the input of a pointwise layer as `Operands::small_bytes`, if its values allow that.
//
// Less their zero point, the outputs of a ReLU are not negative, and are often small. Where the
// four inputs that meet in a 16-bit lane add up to at most 256, their products with int8 weights
// lie between -32768 and 32512. Two steps of byte products are then added before they are widened,
// and no sum is saturated. Each block is checked, and one that fails takes split weights.
#pragma once

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd::gemm {

/// `count` is a multiple of two steps. Stops at the first batch that is not small.
template <class Tier>
QNPU_NOINLINE bool pack_small_bytes(const GemmLayer& layer, const std::uint8_t* input,
                                    std::int64_t count, std::uint8_t* packed) {
  constexpr Tier tag;
  constexpr std::int64_t width = lanes_of<std::uint8_t, Tier>;
  constexpr std::int16_t largest_lane_sum = 256;
  const Bytes<Tier> to_unsigned(static_cast<std::uint8_t>(is_signed(layer.input_dtype) ? 128 : 0));
  const Bytes<Tier> zero_point =
      Bytes<Tier>(static_cast<std::uint8_t>(layer.params.input_zero_point)) ^ to_unsigned;
  const auto pack_batch = [&](std::int64_t first) QNPU_INLINE_LAMBDA {
    const Bytes<Tier> codes = load(tag, input + first) ^ to_unsigned;
    const Bytes<Tier> steps = codes - zero_point;
    steps.store_unaligned(packed + first);
    const Int16s<Tier> pairs = dot_byte_pairs(tag, Int8s<Tier>(1), steps);
    const auto next_pairs = reinterpret<std::int16_t>(reinterpret<std::uint64_t>(pairs) >> 32);
    const auto excess = reinterpret<std::uint8_t>(xsimd::ssub(
        reinterpret<std::uint16_t>(pairs + next_pairs), Uint16s<Tier>(largest_lane_sum)));
    return xsimd::all((excess | xsimd::ssub(zero_point, codes)) == Bytes<Tier>(0));
  };
  for (std::int64_t first = 0; first < count - width; first += width) {
    if (!pack_batch(first)) {
      return false;
    }
  }
  return count >= width && pack_batch(count - width);
}

}  // namespace qnpu::simd::gemm
