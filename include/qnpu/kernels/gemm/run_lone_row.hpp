// One row times a matrix. A small one would take longer to set the runner up than to multiply.
#pragma once

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/gemm/run_epilogue.hpp"
#include "qnpu/kernels/gemm/run_multiply.hpp"
#include "qnpu/kernels/gemm/run_pack_input.hpp"

namespace qnpu::simd::gemm {

/// Whether the layer is one row of a plain matrix, which needs no blocks, lists or strips.
template <class Tier>
QNPU_INLINE bool is_lone_row(const GemmLayer& layer) {
  const ConvGeometry& geometry = layer.params.geometry;
  return geometry.output.batch * geometry.output.size().area() == 1 && geometry.groups == 1 &&
         layer.pass_count == 1 && layer.winograd_side == 0 && !needs_pixel_terms(layer.operands) &&
         layer.window_factors == nullptr && !layer.is_wide;
}

/// Writes a whole batch of bytes from their estimates, and says whether those can be trusted.
template <class Tier, bool BySign>
QNPU_INLINE bool estimate_row(const GemmLayer& layer, std::int64_t slot, const std::int32_t* sums,
                              std::uint8_t* output) {
  const Estimator<Tier, 4, BySign> estimator(layer.stages, slot);
  const auto estimates = estimator.estimate([&](int i) QNPU_INLINE_LAMBDA {
    return load(Tier{}, sums + i * lanes_of<std::int32_t, Tier>);
  });
  estimator.codes(upper_bytes(Tier{}, estimates.early, estimates.late)).store_unaligned(output);
  return !estimates.are_in_doubt();
}

/// Two panels at a time, since their bytes fill one batch.
template <class Tier>
QNPU_NOINLINE void run_lone_row(const GemmLayer& layer, const std::uint8_t* input,
                                std::uint8_t* output, const GemmScratch& scratch, Part part) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  constexpr std::int64_t panel = 2 * lanes;
  constexpr std::ptrdiff_t target = 0;
  const GemmPass& pass = *layer.passes;
  pack_input<Tier>(layer, pass, {}, input, scratch.packed);
  Product product = product_of(pass);
  product.packed = scratch.packed;
  product.windows = zero_starts;
  product.pixels = 1;
  const std::int64_t slot_bytes = pass.steps() * layer.step().weight_bytes;
  const Multiply multiply[] = {multiply_for<Tier, 1>(layer.operands),
                               multiply_for<Tier, 2>(layer.operands)};
  const Interval channels = part.of(layer.params.geometry.filter.outputs, panel);
  for (std::int64_t first = channels.begin; first < channels.end; first += 2 * panel) {
    const std::int64_t end = detail::smaller(first + 2 * panel, channels.end);
    for (std::int64_t slot = first; slot < end; slot += panel) {
      product.weights = pass.weights + slot * slot_bytes;
      product.starts = pass.starts + slot;
      product.sums = scratch.sums + (slot - first);
      multiply[end - slot > lanes ? 1 : 0](product);
    }
    if (layer.uses_estimates && end - first == 2 * panel &&
        (layer.stages.estimates_by_sign()
             ? estimate_row<Tier, true>(layer, first, scratch.sums, output + first)
             : estimate_row<Tier, false>(layer, first, scratch.sums, output + first))) {
      continue;
    }
    for (std::int64_t slot = first; slot < end; slot += panel) {
      const Strip strip{scratch.sums + (slot - first),
                        1,
                        slot,
                        detail::smaller(panel, end - slot),
                        output + slot * size_of(layer.output_dtype),
                        &target,
                        scratch.doubted_targets};
      (strip.channels > lanes ? epilogue_for<Tier, 2> : epilogue_for<Tier, 1>)(layer)(layer, strip);
    }
  }
}

}  // namespace qnpu::simd::gemm
