// One plain convolution within a matrix multiply: its axes, blocks, runs and packed weights.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/integer.hpp"
#include "qnpu/kernels/gemm/job_operands.hpp"

namespace qnpu::simd {

/// One axis of a pass. Its output i is cell `output_first + i * output_step`. Its tap t is the
/// filter's `tap_first + t * tap_step`, and meets input `input_first + i * stride + t * dilation`.
struct GemmAxis {
  std::int64_t outputs = 0;
  std::int64_t output_first = 0;
  std::int64_t output_step = 1;
  std::int64_t taps = 0;
  std::int64_t tap_first = 0;
  std::int64_t tap_step = 1;
  std::int64_t input_first = 0;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;

  constexpr std::int64_t filter_tap(std::int64_t tap) const { return tap_first + tap * tap_step; }

  /// Those of `count` places, `step` apart from `first`, that lie within the image's `inputs`.
  static constexpr Interval within(std::int64_t first, std::int64_t step, std::int64_t count,
                                   std::int64_t inputs) {
    const auto before = [&](std::int64_t edge) {
      return detail::smaller(detail::divide_up(detail::larger(edge, first) - first, step), count);
    };
    return {before(0), before(inputs)};
  }
  /// Some of its outputs, with some of its taps.
  constexpr GemmAxis cut(Interval kept, Interval kept_taps) const {
    return {kept.size(),
            output_first + kept.begin * output_step,
            output_step,
            kept_taps.size(),
            filter_tap(kept_taps.begin),
            tap_step,
            input_first + kept.begin * stride + kept_taps.begin * dilation,
            stride,
            dilation};
  }
  constexpr bool stays_within(std::int64_t inputs) const {
    return taps > 0 && input_first >= 0 &&
           input_first + (outputs - 1) * stride + (taps - 1) * dilation < inputs;
  }
  constexpr Interval taps_that_meet(std::int64_t output, std::int64_t inputs) const {
    return within(input_first + output * stride, dilation, taps, inputs);
  }
  constexpr Interval outputs_that_meet(std::int64_t tap, std::int64_t inputs) const {
    return within(input_first + tap * dilation, stride, outputs, inputs);
  }
  /// The pairs of an output and a tap that meet the image.
  constexpr std::int64_t meetings(std::int64_t inputs) const {
    std::int64_t count = 0;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      count += outputs_that_meet(tap, inputs).size();
    }
    return count;
  }

  /// Winograd's method sums over subfilters of three taps, which lie a stride apart. Taps beyond
  /// the filter's weigh 0.
  constexpr std::int64_t subfilters() const {
    return taps / (3 * stride) * stride + detail::smaller(taps % (3 * stride), stride);
  }
  constexpr std::int64_t subfilter_tap(std::int64_t subfilter, std::int64_t tap) const {
    return subfilter % stride + (subfilter / stride * 3 + tap) * stride;
  }
  constexpr bool has_third_taps() const { return taps > 2 * stride; }
};

/// A box of output pixels. It spans several images only if they are whole.
struct GemmExtent {
  std::int64_t items = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;

  constexpr std::int64_t count() const { return items * rows * columns; }
};

/// One plain convolution. A transposed one has a pass for each phase of its strides.
struct GemmPass {
  GemmAxis rows;
  GemmAxis columns;
  GemmExtent block;
  /// How many blocks there are along each axis.
  GemmExtent blocks;

  /// A block is packed for a multiple of this many rows and columns: a square's side, or 1.
  std::int64_t grain = 1;
  /// The packed rows from one output row to the next. Windows that overlap share their rows.
  std::int64_t rows_per_output = 1;
  /// The same for columns: the stride, or 1 where those between the windows are left out.
  std::int64_t columns_per_output = 1;
  std::int64_t packed_row_bytes = 0;
  std::int64_t packed_item_bytes = 0;
  /// Whether the input is read where it lies, so that both those pitches are its own.
  bool reads_in_place = false;

  /// A run holds this many taps of one filter row, which are adjacent in the packed input.
  std::int64_t taps_per_run = 1;
  std::int64_t runs = 0;
  std::int64_t steps_per_run = 0;
  std::int32_t* run_offsets = nullptr;

  /// [panel][run][step][channel of the panel]. Split weights have a step's signs after its
  /// magnitudes.
  std::uint8_t* weights = nullptr;
  /// Above 1, the tiles of a last panel take so many steps at once, from [group][pair][run][folded
  /// step][channel][step]. Only split weights have more than one pair.
  std::int64_t fold = 1;
  std::int64_t folded_pairs = 1;
  std::uint8_t* folded_weights = nullptr;
  /// A batch of weights that are all 1, where the weights' zero points need sums of the inputs.
  std::uint8_t* ones = nullptr;
  /// For each slot, what the input's zero point adds to the sum of products.
  std::int64_t* corrections = nullptr;
  /// The same plus the bias, modulo 2^32.
  std::int32_t* starts = nullptr;
  /// With `by_taps`, [run][slot]: minus each run's product with padding, and then the biases.
  std::int32_t* tap_starts = nullptr;

  /// It runs as these: rectangles of its outputs, each with blocks of its own, and its weights.
  /// At the image's edge a window lies partly in the padding. Such a region keeps only some of the
  /// runs and some steps of each, and its `starts` make up for the rest.
  GemmPass* regions = nullptr;
  std::int64_t region_count = 0;
  Interval kept_runs;
  Interval kept_steps;

  constexpr bool is_cut() const { return regions != this; }
  constexpr std::int64_t steps() const { return runs * steps_per_run; }
  constexpr std::int64_t folded_steps_per_run() const {
    return detail::divide_up(steps_per_run, fold);
  }
  /// Of one group and one pair.
  constexpr std::int64_t folded_bytes(std::int64_t lanes) const {
    return fold == 1 ? 0 : runs * folded_steps_per_run() * folded_step_bytes(lanes);
  }
  constexpr std::int64_t window_at(std::int64_t item, std::int64_t row, std::int64_t column,
                                   std::int64_t pixel_bytes) const {
    return item * packed_item_bytes + row * rows_per_output * packed_row_bytes +
           (runs == 0 ? 0 : column * columns_per_output * pixel_bytes);
  }
  /// Of a block, up to the end of its last window.
  constexpr std::int64_t packed_bytes(GemmExtent extent, std::int64_t pixel_bytes) const {
    if (!reads_in_place) {
      return detail::saturating_multiply(extent.items, packed_item_bytes);
    }
    return window_at(extent.items - 1, extent.rows - 1, 0, pixel_bytes) +
           (rows.taps - 1) * packed_row_bytes + packed_columns(extent.columns) * pixel_bytes;
  }
  constexpr std::int64_t packed_rows(std::int64_t output_rows) const {
    return runs == 0 ? 0 : (whole_grains(output_rows) - 1) * rows_per_output + packed_taps(rows);
  }
  constexpr std::int64_t packed_columns(std::int64_t output_columns) const {
    return runs == 0 ? 0
                     : (whole_grains(output_columns) - 1) * columns_per_output +
                           (packed_taps(columns) - 1) * columns.dilation + 1;
  }
  constexpr std::int64_t packed_taps(const GemmAxis& axis) const {
    return grain > 1 ? axis.subfilter_tap(axis.subfilters() - 1, 2) + 1 : axis.taps;
  }
  constexpr std::int64_t whole_grains(std::int64_t count) const {
    return (count + grain - 1) & -grain;
  }
};

}  // namespace qnpu::simd
