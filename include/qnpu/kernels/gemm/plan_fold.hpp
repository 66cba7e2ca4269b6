// Whether a last panel of few outputs is multiplied as run_folded.hpp says, and its weights for
// that.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// The steps that a channel's lanes take at once, or 1 where the plain tiles are as fast.
constexpr std::int64_t fold_for(const simd::GemmLayer& layer, const simd::GemmPass& pass) {
  const std::int64_t lanes = layer.tier.lanes;
  const std::int64_t outputs = (layer.params.geometry.outputs_per_group() - 1) % (2 * lanes) + 1;
  if (!simd::has_folded_tiles(lanes) ||
      layer.operands != simd::folded_operands(layer.tier.narrow_operands) ||
      layer.sums_whole_blocks() || outputs > lanes || pass.block.count() < simd::most_tile_pixels) {
    return 1;
  }
  // In products for each pixel. A plain tile of one batch waits for its loads.
  const std::int64_t fold = 2 * outputs <= lanes ? 4 : 2;
  const std::int64_t cost =
      2 * pass.runs * divide_up(pass.steps_per_run, fold) + fold * tuning::conv::unfolding_products;
  return 4 * cost < 5 * pass.steps() ? fold : 1;
}

/// From the last panel of each group, once that is packed.
inline void fold_weights(const simd::GemmLayer& layer, const simd::GemmPass& pass) {
  constexpr std::int64_t word = simd::gemm_step_bytes;
  const std::int64_t lanes = layer.tier.lanes;
  std::uint8_t* target = pass.folded_weights;
  for (std::int64_t run = 0; run < layer.params.geometry.groups * pass.runs; ++run) {
    const std::int64_t slot = (run / pass.runs + 1) * layer.slots_per_group - lanes;
    const std::uint8_t* own =
        pass.weights + (slot * pass.runs + run % pass.runs * lanes) * pass.steps_per_run * word;
    for (std::int64_t first = 0; first < pass.steps_per_run; first += pass.fold) {
      const std::int64_t steps = smaller(pass.fold, pass.steps_per_run - first);
      std::memset(target, 0, static_cast<std::size_t>(2 * lanes * word));
      for (std::int64_t channel = 0; channel * pass.fold < 2 * lanes; ++channel) {
        for (std::int64_t i = 0; i < steps; ++i) {
          std::memcpy(target + i * word, own + ((first + i) * lanes + channel) * word, word);
        }
        target += pass.fold * word;
      }
    }
  }
}

}  // namespace qnpu::detail
