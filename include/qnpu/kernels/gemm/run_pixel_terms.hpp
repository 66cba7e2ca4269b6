// Two kinds of product that trade work for a term of the inputs alone, which all channels share.
//
// Winograd's inner product: (x0 + w1) * (x1 + w0) is x0 * w0 + x1 * w1, plus a term of the inputs
// and one of the weights. Half of the multiplications become additions, which pays where more of
// the processor's ports can add than multiply. Bytes and weights of 9 bits add within int16, and
// the sums are exact modulo 2^32. Small layers, and sums beyond int32, take plain int16.
//
// Split bytes are a magnitude and a sign: for a negative x, x * w is |x| * ~w + |x|. No magnitude
// exceeds 128, so no pair of products is saturated. Only layers of a few pixels take them, for the
// sake of their smaller weights, and the others take int16.
#pragma once

#include "qnpu/kernels/gemm/run_multiply.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

template <class Tier>
void subtract_weight_terms(const GemmLayer& layer, const GemmPass& pass) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  for (std::int64_t slot = 0; slot < layer.slots_per_group; slot += lanes) {
    const std::int64_t first = slot / (2 * lanes) * (2 * lanes);
    const std::int64_t pitch =
        detail::smaller(2 * lanes, layer.slots_per_group - first) * gemm_step_bytes;
    const std::uint8_t* weights =
        pass.weights + (first * pass.steps() + slot - first) * gemm_step_bytes;
    DotSums<Tier> starts = dot_sums(tag, load(tag, pass.starts + slot));
    for (std::int64_t step = 0; step < pass.steps(); step += 2, weights += 2 * pitch) {
      const Int32s<Tier> term = dot_int16_pairs(tag, gemm::load_int16s(tag, weights),
                                                gemm::load_int16s(tag, weights + pitch));
      starts.lanes -= dot_sums(tag, term).lanes;
    }
    batch_of(starts).store_aligned(pass.starts + slot);
  }
}

namespace gemm {

/// Leaves the magnitudes of packed int8 codes in their place, and their signs `bytes` further on.
template <class Tier>
void split_signs(std::uint8_t* packed, std::int64_t bytes) {
  for (std::int64_t i = 0; i < bytes; i += lanes_of<std::uint8_t, Tier>) {
    const Int8s<Tier> codes = reinterpret<std::int8_t>(load(Tier{}, packed + i));
    const Int8s<Tier> signs = clamped(codes, Int8s<Tier>(-1), Int8s<Tier>(0));
    reinterpret<std::uint8_t>((codes ^ signs) - signs).store_aligned(packed + i);
    reinterpret<std::uint8_t>(signs).store_aligned(packed + bytes + i);
  }
}

/// Each pixel's term is the sum of the lanes of `part_at(inputs)` over the steps of its window. A
/// lane must depend on its own step and the next alone.
template <class Tier, class PartAt>
QNPU_INLINE void sum_windows(const Product& given, std::int32_t* terms, PartAt part_at) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const Product product = given;
  const std::int64_t whole_steps = product.steps_per_run / lanes * lanes;
  const auto left = static_cast<std::int32_t>(product.steps_per_run - whole_steps);
  const auto steps = batch_from<std::int32_t, Tier>([](std::size_t i) { return i; });
  const Int32s<Tier> is_left = (steps - Int32s<Tier>(left)) >> 31;
  for (std::int64_t pixel = 0; pixel < product.pixels; ++pixel) {
    DotSums<Tier> sums{};
    for (std::int64_t run = 0; run < product.runs; ++run) {
      const std::uint8_t* inputs =
          product.packed + product.windows[pixel] + product.run_offsets[run];
      for (std::int64_t step = 0; step < whole_steps; step += lanes) {
        sums = sums + dot_sums(tag, part_at(inputs + step * gemm_step_bytes));
      }
      if (left != 0) {
        sums = sums + dot_sums(tag, part_at(inputs + whole_steps * gemm_step_bytes) & is_left);
      }
    }
    terms[pixel] = static_cast<std::int32_t>(sum_of_lanes(tag, batch_of(sums)));
  }
}

/// Writes what each pixel's sums must also start from.
template <class Tier>
QNPU_NOINLINE void find_pixel_terms(Operands operands, const Product& product,
                                    std::int32_t* terms) {
  constexpr Tier tag;
  if (operands == Operands::inner_product) {
    sum_windows<Tier>(product, terms, [](const std::uint8_t* inputs) QNPU_INLINE_LAMBDA {
      const Int16s<Tier> steps = load_int16s(Tier{}, inputs);
      const auto odd_steps = reinterpret<std::int16_t>(reinterpret<std::uint64_t>(steps) >> 32);
      return dot_int16_pairs(Tier{}, steps, Int16s<Tier>(0) - odd_steps);
    });
    return;
  }
  sum_windows<Tier>(product, terms, [&](const std::uint8_t* inputs) QNPU_INLINE_LAMBDA {
    const auto signs = reinterpret<std::int8_t>(load(tag, inputs + product.signs_offset));
    return dot_int16_pairs(tag, dot_byte_pairs(tag, signs, load(tag, inputs)), Int16s<Tier>(-1));
  });
}

}  // namespace gemm
}  // namespace qnpu::simd
