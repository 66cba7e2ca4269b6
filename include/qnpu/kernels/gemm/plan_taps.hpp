// Whether so much of a layer's windows is padding that it goes as run_by_taps.hpp says.
#pragma once

#include <cstdint>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/kernels/gemm/plan_fold.hpp"
#include "qnpu/kernels/gemm/plan_passes.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// How many taps of all the outputs along an axis meet the image.
constexpr std::int64_t taps_that_meet(const simd::GemmAxis& axis, std::int64_t inputs) {
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < axis.outputs * axis.taps; ++i) {
    count += axis.meets(i / axis.taps, i % axis.taps, inputs) ? 1 : 0;
  }
  return count;
}

/// Sets `by_taps` and `by_single_taps`, once the operands are chosen.
constexpr void choose_taps(simd::GemmLayer& layer) {
  const ConvGeometry& geometry = layer.params.geometry;
  const Size2 outputs = geometry.output.size();
  const Size2 taps = geometry.filter.size;
  // Larger ones have little padding, and would take long to count.
  constexpr std::int64_t longest = 256;
  if (layer.operands == simd::Operands::split_inputs ||
      layer.operands == simd::Operands::int16_by_bytes || geometry.padding == Padding{} ||
      layer.winograd_side != 0 || geometry.is_transposed ||
      larger(outputs.height, outputs.width) > longest || taps.area() > longest ||
      geometry.output.batch * outputs.area() < layer.tier.tile_pixels) {
    return;
  }
  // Costs are in steps.
  const simd::GemmPass pass = describe_pass(layer, 0);
  const std::int64_t overhead = layer.tier.narrow_operands == simd::Operands::bytes
                                    ? tuning::conv::byte_steps_per_tap
                                    : tuning::conv::steps_per_tap;
  const std::int64_t tap_steps = divide_up(
      geometry.filter.inputs * simd::packed_size(layer.operands), layer.step().input_bytes);
  const std::int64_t rows = taps_that_meet(pass.rows, geometry.input.height);
  const std::int64_t by_rows =
      rows * outputs.width * pass.runs / taps.height * (pass.steps_per_run + overhead);
  const std::int64_t by_single_taps =
      rows * taps_that_meet(pass.columns, geometry.input.width) * (tap_steps + overhead);
  // Only whole windows are folded, which saves a part of the last batch.
  const std::int64_t slots = layer.slots_per_group;
  const std::int64_t folded = (fold_for(layer, pass) - 1) * layer.tier.lanes / 4;
  const std::int64_t whole = outputs.area() * pass.steps() * (100 * (slots - folded) / slots) / 100;
  layer.by_taps =
      100 * smaller(by_rows, by_single_taps) < tuning::conv::most_percent_by_taps * whole;
  layer.by_single_taps = layer.by_taps && by_single_taps < by_rows;
}

}  // namespace qnpu::detail
