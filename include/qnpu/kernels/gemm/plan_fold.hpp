// Whether a last panel of few outputs is multiplied as run_folded.hpp says, and its weights for
// that.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/kernels/gemm/plan_passes.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// Sets the pass's fold, where that is faster. Returns what a pixel of one group then costs, in
/// products of one batch.
constexpr std::int64_t choose_fold(const simd::GemmLayer& layer, simd::GemmPass& pass) {
  const std::int64_t lanes = layer.tier.lanes;
  const std::int64_t outputs = (layer.params.geometry.outputs_per_group() - 1) % (2 * lanes) + 1;
  const std::int64_t all = layer.slots_per_group / lanes * pass.steps();
  const std::int64_t plain = divide_up(outputs, lanes) * pass.steps();
  const bool splits_weights = layer.operands == simd::Operands::split_weights;
  const bool has_tile =
      splits_weights || (layer.operands == simd::folded_operands(layer.tier.narrow_operands) &&
                         outputs <= lanes && !layer.sums_whole_blocks());
  if (!simd::has_folded_tiles(lanes) || !has_tile || layer.has_few_rows ||
      pass.block.count() < simd::most_tile_pixels) {
    return all;
  }
  const std::int64_t fold = splits_weights || 2 * outputs <= lanes ? 4 : 2;
  const std::int64_t steps = pass.runs * divide_up(pass.steps_per_run, fold);
  const std::int64_t pairs = splits_weights ? divide_up(outputs, 2) : 1;
  const std::int64_t folded =
      splits_weights
          ? pairs * (steps + (layer.by_taps ? pass.runs : 1) * tuning::conv::pair_products) +
                tuning::conv::unfused_products
          : 2 * steps + fold * tuning::conv::unfolding_products;
  // A plan for one call must also repay folding the weights.
  const Image& output = layer.params.geometry.output;
  const std::int64_t moved = layer.runs_once ? (splits_weights ? 2 : 1) * outputs * pass.steps() /
                                                   (output.batch * output.size().area())
                                             : 0;
  // A plain tile of one batch waits for its loads, unless the weights are split.
  if (4 * (folded + moved) >= (splits_weights ? 4 : 5) * plain) {
    return all;
  }
  pass.fold = fold;
  pass.folded_pairs = pairs;
  return all - plain + folded;
}

/// What a pixel of one group would cost with those operands, in the first pass.
constexpr std::int64_t window_products(simd::GemmLayer layer, simd::Operands operands) {
  layer.operands = operands;
  simd::GemmPass pass = describe_pass(layer, 0);
  return choose_fold(layer, pass);
}

/// From the last panel of each group, once that is packed.
inline void fold_weights(const simd::GemmLayer& layer, const simd::GemmPass& pass) {
  constexpr std::int64_t word = simd::gemm_step_bytes;
  // Copies, which the stores cannot alias.
  const std::int64_t lanes = layer.tier.lanes;
  const std::int64_t fold = pass.fold;
  const std::int64_t steps = pass.steps_per_run;
  const std::int64_t width = (layer.slots_per_group - 1) % (2 * lanes) + 1;
  const std::int64_t pitch = width * layer.step().weight_bytes;
  // Split weights have two words for each channel and step.
  const std::int64_t words = layer.step().weight_bytes / word;
  const std::int64_t channels = 2 * lanes / fold / words;
  const std::int64_t pairs = pass.folded_pairs;
  const std::int64_t pair_bytes = pass.folded_bytes(lanes);
  const std::int64_t run_bytes = pair_bytes / pass.runs;
  const std::int64_t groups = layer.params.geometry.groups;
  std::memset(pass.folded_weights, 0, static_cast<std::size_t>(groups * pairs * pair_bytes));
  for (std::int64_t group = 0; group < groups; ++group) {
    const std::int64_t slot = (group + 1) * layer.slots_per_group - width;
    const std::uint8_t* source = pass.weights + slot * pass.steps() * words * word;
    for (std::int64_t run = 0; run < pass.runs; ++run) {
      std::uint8_t* const target =
          pass.folded_weights + group * pairs * pair_bytes + run * run_bytes;
      for (std::int64_t step = 0; step < steps; ++step, source += pitch) {
        const std::int64_t within = step & (fold - 1);
        std::uint8_t* own = target + ((step - within) * words * channels + within) * word;
        if (words == 1) {
          for (std::int64_t channel = 0; channel < channels; ++channel) {
            std::memcpy(own + channel * fold * word, source + channel * word, word);
          }
          continue;
        }
        for (std::int64_t pair = 0; pair < pairs; ++pair, own += pair_bytes) {
          // The magnitudes of both channels, and then their signs.
          for (std::int64_t i = 0; i < 4; ++i) {
            std::memcpy(own + i * fold * word, source + (i / 2 * width + 2 * pair + i % 2) * word,
                        word);
          }
        }
      }
    }
  }
}

}  // namespace qnpu::detail
