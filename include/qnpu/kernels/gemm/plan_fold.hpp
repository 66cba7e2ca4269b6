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
  const bool splits_weights = layer.operands == simd::Operands::split_weights;
  if (!simd::has_folded_tiles(lanes) ||
      (!splits_weights && layer.operands != simd::folded_operands(layer.tier.narrow_operands)) ||
      layer.sums_whole_blocks() || outputs > lanes || pass.block.count() < simd::most_tile_pixels) {
    return 1;
  }
  // In products for each pixel. A plain tile of one batch waits for its loads.
  const std::int64_t fold = 2 * outputs <= lanes ? 4 : 2;
  const std::int64_t cost =
      2 * pass.runs * divide_up(pass.steps_per_run, fold) + fold * tuning::conv::unfolding_products;
  if (splits_weights) {
    // That of split weights does not, so they have no tile for a fold of 2.
    return fold == 4 && cost < pass.steps() ? fold : 1;
  }
  return 4 * cost < 5 * pass.steps() ? fold : 1;
}

/// From the last panel of each group, once that is packed.
inline void fold_weights(const simd::GemmLayer& layer, const simd::GemmPass& pass) {
  constexpr std::int64_t word = simd::gemm_step_bytes;
  // Copies, which the stores cannot alias.
  const std::int64_t lanes = layer.tier.lanes;
  const std::int64_t fold = pass.fold;
  const std::int64_t steps = pass.steps_per_run;
  const std::int64_t channels = 2 * lanes / fold;
  const std::int64_t pitch = lanes * layer.step().weight_bytes;
  std::uint8_t* target = pass.folded_weights;
  const std::int64_t groups = layer.params.geometry.groups;
  std::memset(target, 0, static_cast<std::size_t>(groups * pass.folded_bytes(lanes, layer.step())));
  for (std::int64_t run = 0; run < groups * pass.runs; ++run) {
    const std::int64_t batch = (run / pass.runs + 1) * layer.slots_per_group / lanes - 1;
    const std::uint8_t* own = pass.weights + (batch * pass.runs + run % pass.runs) * steps * pitch;
    for (std::int64_t first = 0; first < steps; first += fold) {
      // Split weights take a second turn, for their signs.
      for (std::int64_t half = 0; half < pitch; half += lanes * word, target += 2 * lanes * word) {
        for (std::int64_t i = 0; i < smaller(fold, steps - first); ++i) {
          const std::uint8_t* step = own + (first + i) * pitch + half;
          for (std::int64_t channel = 0; channel < channels; ++channel) {
            std::memcpy(target + (channel * fold + i) * word, step + channel * word, word);
          }
        }
      }
    }
  }
}

}  // namespace qnpu::detail
