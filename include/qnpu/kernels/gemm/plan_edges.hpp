// How much of the padding is left out of a layer's products: at the edges of the image, in regions
// of their own, or all of it, as run_by_taps.hpp says.
#pragma once

#include <cstdint>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/kernels/gemm/plan_fold.hpp"
#include "qnpu/kernels/gemm/plan_passes.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// Any other layer multiplies all its padding.
constexpr bool may_skip_padding(const simd::GemmLayer& layer) {
  return layer.operands != simd::Operands::split_inputs &&
         layer.operands != simd::Operands::int16_by_bytes && layer.winograd_side == 0 &&
         !layer.has_few_rows && !layer.sums_windows && layer.params.geometry.filter.size.area() > 1;
}

/// In products of one batch, what a region adds to the work of one group: it is set up, starts the
/// tiles of each panel anew and leaves one short, and packs rows of its own.
constexpr std::int64_t region_cost(const simd::GemmLayer& layer, std::int64_t steps,
                                   std::int64_t rows) {
  const std::int64_t batches = layer.slots_per_group / layer.tier.lanes;
  const std::int64_t tile = batches == 1 ? simd::most_tile_pixels : layer.tier.tile_pixels;
  const std::int64_t cycles = tuning::conv::region_cycles +
                              batches * tuning::conv::panel_cycles / 2 +
                              rows * tuning::conv::packed_row_cycles;
  return cycles * (layer.tier.narrow_operands == simd::Operands::bytes ? 2 : 1) +
         batches * tile * steps / 4;
}

/// Calls `take(outputs, taps)` for the edges of an axis that `pays(outputs, taps)`, and for the
/// rest. The outputs of an edge meet the image with those taps at most.
template <class Pays, class Take>
constexpr void cut_edges(const simd::GemmAxis& axis, std::int64_t inputs, Pays pays, Take take) {
  Interval rest{0, axis.outputs};
  for (const bool is_front : {true, false}) {
    for (int i = 0; i < tuning::conv::most_edges && rest.size() > 0; ++i) {
      const Interval taps = axis.taps_that_meet(is_front ? rest.begin : rest.end - 1, inputs);
      if (taps.size() == 0 || taps.size() == axis.taps) {
        break;
      }
      // It ends where one more tap comes to meet the image.
      Interval edge = rest;
      if (is_front && taps.begin > 0) {
        edge.end = smaller(axis.outputs_that_meet(taps.begin - 1, inputs).begin, rest.end);
      } else if (!is_front && taps.end < axis.taps) {
        edge.begin = larger(axis.outputs_that_meet(taps.end, inputs).end, rest.begin);
      } else {
        break;
      }
      if (!pays(edge, taps)) {
        break;
      }
      take(edge, taps);
      rest = is_front ? Interval{edge.end, rest.end} : Interval{rest.begin, edge.begin};
    }
  }
  if (rest.size() > 0) {
    take(rest, Interval{0, axis.taps});
  }
}

/// Calls `take(region)` for the regions of a pass whose fold is set, or for the pass itself.
template <class Take>
constexpr void cut_regions(const simd::GemmLayer& layer, const simd::GemmPass& pass, Take take) {
  const ConvGeometry& geometry = layer.params.geometry;
  const Image& input = geometry.input;
  const std::int64_t batches = layer.slots_per_group / layer.tier.lanes;
  const auto products = [&](std::int64_t pixels, std::int64_t steps) {
    return saturating_multiply(input.batch * pixels * batches, steps);
  };
  if (!may_skip_padding(layer) || layer.by_taps ||
      products(pass.rows.outputs * pass.columns.outputs, pass.steps()) <
          (layer.runs_once ? tuning::conv::planned_region_products : 1)) {
    return take(pass);
  }
  const std::int64_t runs_per_row = pass.runs / pass.rows.taps;
  const std::int64_t tap_bytes = geometry.filter.inputs * simd::packed_size(layer.operands);
  const std::int64_t step_bytes = layer.step().input_bytes * pass.fold;
  const auto steps_of = [&](Interval taps) {
    return runs_per_row > 1
               ? pass.kept_steps
               : Interval{taps.begin * tap_bytes / step_bytes * pass.fold,
                          smaller(divide_up(taps.end * tap_bytes, step_bytes) * pass.fold,
                                  pass.steps_per_run)};
  };
  const auto cost_of = [&](std::int64_t rows, std::int64_t steps) {
    return region_cost(layer, steps, input.batch * rows * pass.rows.stride);
  };
  // Without its edges, the image need not be packed.
  const bool cuts_all =
      may_read_in_place(layer) &&
      input.elements() / geometry.groups / tuning::conv::packed_bytes_per_cycle >
          2 * (cost_of(pass.rows.outputs, pass.steps()) + cost_of(1, pass.steps()));
  const auto saves = [&](Interval rows, Interval columns, std::int64_t steps, std::int64_t of) {
    return products(rows.size() * columns.size(), of - steps) > cost_of(rows.size(), steps);
  };
  const auto cut_columns = [&](Interval rows, Interval row_taps) {
    const Interval runs{row_taps.begin * runs_per_row, row_taps.end * runs_per_row};
    cut_edges(
        pass.columns, input.width,
        [&](Interval columns, Interval taps) {
          return (cuts_all && runs.size() == pass.runs) ||
                 saves(rows, columns, runs.size() * steps_of(taps).size(),
                       runs.size() * pass.steps_per_run);
        },
        [&](Interval columns, Interval taps) {
          simd::GemmPass region = pass;
          region.rows = pass.rows.cut(rows, row_taps);
          region.columns = pass.columns.cut(columns, {0, pass.columns.taps});
          region.kept_runs = runs;
          region.kept_steps = steps_of(taps);
          region.runs = runs.size();
          region.steps_per_run = region.kept_steps.size();
          cut_blocks(layer, region);
          take(region);
        });
  };
  cut_edges(
      pass.rows, input.height,
      [&](Interval rows, Interval taps) {
        return cuts_all || saves(rows, {0, pass.columns.outputs},
                                 taps.size() * runs_per_row * pass.steps_per_run, pass.steps());
      },
      cut_columns);
}

/// Sets `by_taps` where that is faster, once the operands are chosen.
constexpr void choose_taps(simd::GemmLayer& layer) {
  const ConvGeometry& geometry = layer.params.geometry;
  const Size2 outputs = geometry.output.size();
  // Larger ones have little padding.
  constexpr std::int64_t longest = 256;
  if (!may_skip_padding(layer) || geometry.padding == Padding{} || geometry.is_transposed ||
      geometry.filter.inputs < tuning::conv::least_tap_inputs ||
      larger(outputs.height, outputs.width) > longest || geometry.filter.size.area() > longest ||
      geometry.output.batch * outputs.area() < layer.tier.tile_pixels) {
    return;
  }
  // Costs are in products of one batch.
  simd::GemmPass pass = describe_pass(layer, 0);
  const std::int64_t window = choose_fold(layer, pass);
  std::int64_t by_regions = -region_cost(layer, pass.steps(), 0) / geometry.output.batch;
  cut_regions(layer, pass, [&](const simd::GemmPass& region) {
    by_regions +=
        region.rows.outputs * region.columns.outputs * (window * region.steps() / pass.steps()) +
        region_cost(layer, region.steps(), 0) / geometry.output.batch;
  });
  layer.by_taps = true;
  pass = describe_pass(layer, 0);
  const std::int64_t overhead = layer.tier.narrow_operands == simd::Operands::bytes
                                    ? tuning::conv::byte_steps_per_tap
                                    : tuning::conv::steps_per_tap;
  const std::int64_t tap =
      choose_fold(layer, pass) / pass.runs + overhead * layer.slots_per_group / layer.tier.lanes;
  const std::int64_t by_taps =
      pass.rows.meetings(geometry.input.height) * pass.columns.meetings(geometry.input.width) * tap;
  layer.by_taps = 100 * by_taps < tuning::conv::most_percent_by_taps * by_regions;
}

}  // namespace qnpu::detail
