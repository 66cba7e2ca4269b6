// Padding that is not multiplied when a layer runs is multiplied once, by its plan.
#pragma once

#include "qnpu/kernels/common/run_gather.hpp"
#include "qnpu/kernels/gemm/run_multiply.hpp"

namespace qnpu::simd {
namespace gemm {

/// Writes the products of padding with some steps of the panel from `slot`, added to `starts`.
template <class Tier, Operands Kind, int Columns>
void multiply_padding(const GemmLayer& layer, const GemmPass& pass, std::int64_t slot,
                      Interval steps, const std::int32_t* starts, std::int32_t* sums) {
  using Sums = Tile<Tier, Kind, 1, Columns>;
  constexpr std::ptrdiff_t no_offset = 0;
  const Spilled padding(repeated_code(Tier{}, layer.packed_zero_point, packed_size(Kind)));
  const std::uint8_t* weights = pass.weights +
                                slot * pass.steps() * step_of<Tier, Kind>.weight_bytes +
                                steps.begin * Sums::step_bytes;
  Sums tile(starts);
  for (std::int64_t left = steps.size(); left > 0; --left) {
    const std::uint8_t* inputs = padding.lane;
    tile.advance(inputs, &no_offset, weights, {});
  }
  store_tile(tile, sums);
}

template <class Tier, int Columns>
void pack_panel_starts(const GemmLayer& layer, const GemmPass& pass, std::int64_t slot) {
  constexpr Operands of_bytes = pairs_bytes<Tier>          ? Operands::split_weights
                                : Traits<Tier>::dots_bytes ? Operands::bytes
                                                           : Operands::int16;
  const auto add = layer.operands == of_bytes ? multiply_padding<Tier, of_bytes, Columns>
                                              : multiply_padding<Tier, Operands::int16, Columns>;
  const std::int64_t length = pass.steps_per_run;
  if (layer.by_taps) {
    for (std::int64_t run = 0; run < pass.runs; ++run) {
      std::int32_t* own = pass.tap_starts + run * layer.slots() + slot;
      add(layer, pass, slot, {run * length, (run + 1) * length}, zero_starts, own);
      for (std::size_t i = 0; i < Columns * lanes_of<std::int32_t, Tier>; ++i) {
        own[i] = static_cast<std::int32_t>(-std::int64_t{own[i]});
      }
    }
    add(layer, pass, slot, {0, pass.steps()}, pass.starts + slot,
        pass.tap_starts + pass.runs * layer.slots() + slot);
  }
  for (std::int64_t i = 0; pass.is_cut() && i < pass.region_count; ++i) {
    const GemmPass& region = pass.regions[i];
    std::int32_t* own = region.starts + slot;
    const std::int32_t* so_far = pass.starts + slot;
    std::int64_t done = 0;
    for (std::int64_t run = region.kept_runs.begin; run < region.kept_runs.end;
         ++run, so_far = own) {
      add(layer, pass, slot, {done, run * length + region.kept_steps.begin}, so_far, own);
      done = run * length + region.kept_steps.end;
    }
    add(layer, pass, slot, {done, pass.steps()}, so_far, own);
  }
}

}  // namespace gemm

template <class Tier>
void pack_edge_starts(const GemmLayer& layer, const GemmPass& pass) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  for (std::int64_t group = 0; group < layer.params.geometry.groups; ++group) {
    for (std::int64_t first = 0; first < layer.slots_per_group; first += 2 * lanes) {
      const bool is_double = layer.slots_per_group - first > lanes;
      const auto pack =
          is_double ? gemm::pack_panel_starts<Tier, 2> : gemm::pack_panel_starts<Tier, 1>;
      pack(layer, pass, group * layer.slots_per_group + first);
    }
  }
}

}  // namespace qnpu::simd
