// Winograd's inner product: (x0 + w1) * (x1 + w0) is x0 * w0 + x1 * w1, plus a term of the inputs
// alone and one of the weights alone. It trades half of the multiplications for additions, which
// pays where more of the processor's ports can add than multiply. The two terms are here.
#pragma once

#include "qnpu/simd/gemm/multiply.hpp"

namespace qnpu::simd {

template <class Tier>
void fold_gemm_pass(const GemmLayer& layer, const GemmPass& pass) {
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
      const Int32s<Tier> term = dot_int16_pairs(tag, gemm::load_words(tag, weights),
                                                gemm::load_words(tag, weights + pitch));
      starts.lanes -= dot_sums(tag, term).lanes;
    }
    batch_of(starts).store_aligned(pass.starts + slot);
  }
}

namespace gemm {

/// Writes minus each pixel's term. Its runs are whole batches.
template <class Tier>
void find_pixel_terms(const Product& product, std::int32_t* terms) {
  constexpr Tier tag;
  const auto even_steps = reinterpret<std::int16_t>(
      batch_from<std::int32_t, Tier>([](std::size_t i) { return i % 2 == 0 ? -1 : 0; }));
  const std::int64_t run_bytes = product.steps_per_run * gemm_step_bytes;
  for (std::int64_t pixel = 0; pixel < product.pixels; ++pixel) {
    DotSums<Tier> sums{};
    for (std::int64_t run = 0; run < product.runs; ++run) {
      const std::uint8_t* inputs =
          product.staged + product.windows[pixel] + product.run_offsets[run];
      for (std::int64_t i = 0; i < run_bytes; i += lanes_of<std::uint8_t, Tier>) {
        const Int16s<Tier> next = load_words(tag, inputs + i + gemm_step_bytes) & even_steps;
        sums = sums + dot_sums(tag, dot_int16_pairs(tag, load_words(tag, inputs + i), next));
      }
    }
    std::uint32_t term = 0;
    for (std::size_t i = 0; i < Int32s<Tier>::size; i += 2) {
      term -= sums.lanes[i];
    }
    terms[pixel] = static_cast<std::int32_t>(term);
  }
}

}  // namespace gemm
}  // namespace qnpu::simd
