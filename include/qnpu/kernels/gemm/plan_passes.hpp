// Cuts a convolution into the passes, runs and blocks of the matrix multiply.
#pragma once

#include <cstdint>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// The outputs of a transposed convolution that lie `phase` past a multiple of the stride. They
/// meet every stride-th tap, in reverse.
constexpr simd::GemmAxis transposed_axis(std::int64_t outputs, std::int64_t taps,
                                         std::int64_t stride, std::int64_t cropped,
                                         std::int64_t phase) {
  const std::int64_t least_tap = (phase + cropped) % stride;
  simd::GemmAxis axis;
  axis.outputs = divide_up(outputs - phase, stride);
  axis.output_first = phase;
  axis.output_step = stride;
  axis.taps = divide_up(larger<std::int64_t>(taps - least_tap, 0), stride);
  axis.tap_first = least_tap + (axis.taps - 1) * stride;
  axis.tap_step = -stride;
  axis.input_first = (phase + cropped) / stride - (axis.taps - 1);
  return axis;
}

constexpr simd::GemmAxis forward_axis(std::int64_t outputs, std::int64_t taps, std::int64_t stride,
                                      std::int64_t dilation, std::int64_t padding) {
  return {outputs, 0, 1, taps, 0, 1, -padding, stride, taps == 1 ? 1 : dilation};
}

constexpr Size2 phases_of(const ConvGeometry& geometry) {
  if (!geometry.is_transposed) {
    return {1, 1};
  }
  return {smaller(geometry.stride.height, geometry.output.height),
          smaller(geometry.stride.width, geometry.output.width)};
}

/// A pointwise layer as one long row, whose blocks need not follow the image's rows.
constexpr ConvGeometry flattened(ConvGeometry geometry) {
  if (is_pointwise(geometry)) {
    for (Image* image : {&geometry.input, &geometry.output}) {
      *image = {1, 1, image->batch * image->size().area(), image->channels};
    }
  }
  return geometry;
}

/// The size of the fewest equal pieces that are at most `most` long.
constexpr std::int64_t even_piece(std::int64_t total, std::int64_t most) {
  return divide_up(total, divide_up(total, larger<std::int64_t>(most, 1)));
}

/// A block's packed input should stay in the first-level cache beside a panel. But every block
/// reads all the weights, so it must also have enough pixels to pay for that.
constexpr simd::GemmExtent choose_block(const simd::GemmPass& pass, std::int64_t batch,
                                        std::int64_t packed_pixel_bytes,
                                        const simd::GemmTier& tier) {
  const std::int64_t bytes_per_output =
      packed_pixel_bytes * pass.columns_per_output * pass.rows_per_output;
  // With pixels of one batch, half as many of Winograd's squares repay the weights.
  const std::int64_t halving =
      packed_pixel_bytes <= 4 * tier.lanes && tier.least_winograd_side == 4 ? 1 : 0;
  const std::int64_t pixels =
      pass.grain > 1 ? pass.grain * tuning::conv::fewest_block_pixels >> halving
                     : clamped(tuning::conv::block_bytes / bytes_per_output,
                               tuning::conv::fewest_block_pixels, tuning::conv::most_block_pixels);
  const std::int64_t width = pass.columns.outputs;
  const std::int64_t height = pass.rows.outputs;
  const std::int64_t grain = pass.grain;
  if (width * grain > pixels) {
    return {1, smaller(grain, height),
            smaller(round_up(even_piece(width, pixels / grain), tier.tile_pixels * grain), width)};
  }
  if (height * width > pixels) {
    return {1,
            smaller(grain * even_piece(divide_up(height, grain), pixels / (width * grain)), height),
            width};
  }
  return {even_piece(batch, pixels / (height * width)), height, width};
}

/// Whether packing would only copy the input, but for any padding.
constexpr bool may_read_in_place(const simd::GemmLayer& layer) {
  const ConvGeometry& geometry = layer.params.geometry;
  return !layer.flips_inputs && layer.operands != simd::Operands::split_inputs &&
         simd::packed_size(layer.operands) == size_of(layer.input_dtype) &&
         (layer.is_pointwise ||
          (!layer.has_few_rows && geometry.input.elements() < power_of_two(29) &&
           geometry.dilation.height == 1 && geometry.stride.area() <= 4));
}

/// Sets a pass's blocks, and how they are packed.
constexpr void cut_blocks(const simd::GemmLayer& layer, simd::GemmPass& pass) {
  const Image& input = layer.params.geometry.input;
  const std::int64_t pixel_bytes = layer.pixel_bytes();
  const bool stays_within_rows = pass.columns.stays_within(input.width);
  const bool shares_rows = pass.rows.dilation == 1 && pass.rows.stride <= pass.rows.taps;
  const bool skips_columns =
      pass.columns.taps == 1 && stays_within_rows && pixel_bytes >= 4 * layer.tier.lanes;
  pass.rows_per_output = shares_rows ? pass.rows.stride : larger<std::int64_t>(pass.rows.taps, 1);
  pass.columns_per_output = skips_columns ? 1 : pass.columns.stride;
  pass.block = choose_block(pass, input.batch, pixel_bytes, layer.tier);
  pass.blocks = {divide_up(input.batch, pass.block.items),
                 divide_up(pass.rows.outputs, pass.block.rows),
                 divide_up(pass.columns.outputs, pass.block.columns)};
  pass.packed_row_bytes = pass.packed_columns(pass.block.columns) * pixel_bytes;
  pass.packed_item_bytes =
      saturating_multiply(pass.packed_rows(pass.block.rows), pass.packed_row_bytes);
  pass.reads_in_place = false;
  if (!may_read_in_place(layer) || !stays_within_rows || !pass.rows.stays_within(input.height)) {
    return;
  }
  simd::GemmPass in_place = pass;
  in_place.reads_in_place = true;
  in_place.rows_per_output = pass.rows.stride;
  in_place.columns_per_output = pass.columns.stride;
  in_place.packed_row_bytes = input.width * pixel_bytes;
  in_place.packed_item_bytes = input.height * in_place.packed_row_bytes;
  // A block that ends with the input may still be copied, with all that lies between its windows.
  // So the scratch must hold that.
  if (in_place.packed_bytes(pass.block, pixel_bytes) / 5 <=
      pass.packed_bytes(pass.block, pixel_bytes)) {
    pass = in_place;
  }
}

/// All of a pass but its arrays.
constexpr simd::GemmPass describe_pass(const simd::GemmLayer& layer, std::int64_t index) {
  const ConvGeometry& geometry = layer.params.geometry;
  const Size2 taps = geometry.filter.size;
  const Size2 stride = geometry.stride;
  const Image& output = geometry.output;
  const Padding& padding = geometry.padding;
  simd::GemmPass pass;
  if (geometry.is_transposed) {
    const std::int64_t across = phases_of(geometry).width;
    pass.rows =
        transposed_axis(output.height, taps.height, stride.height, padding.top, index / across);
    pass.columns =
        transposed_axis(output.width, taps.width, stride.width, padding.left, index % across);
  } else {
    const Size2 dilation = geometry.dilation;
    pass.rows =
        forward_axis(output.height, taps.height, stride.height, dilation.height, padding.top);
    pass.columns =
        forward_axis(output.width, taps.width, stride.width, dilation.width, padding.left);
  }

  const std::int64_t size = simd::packed_size(layer.operands);
  if (geometry.groups == 1 && pass.columns.dilation == 1 && !layer.by_taps) {
    pass.taps_per_run = larger<std::int64_t>(pass.columns.taps, 1);
  }
  pass.runs = pass.rows.taps * pass.columns.taps / pass.taps_per_run;
  pass.steps_per_run =
      divide_up(pass.taps_per_run * geometry.filter.inputs * size, layer.step().input_bytes);

  if (layer.winograd_side != 0) {
    pass.grain = layer.winograd_side;
    pass.runs = layer.winograd_points();
    pass.steps_per_run =
        pass.rows.subfilters() * pass.columns.subfilters() * divide_up(geometry.filter.inputs, 2);
  }

  pass.kept_runs = {0, pass.runs};
  pass.kept_steps = {0, pass.steps_per_run};
  cut_blocks(layer, pass);
  return pass;
}

/// The subfilters' inputs follow each other, and the last ones are written in whole batches.
constexpr std::int64_t point_bytes(const simd::GemmLayer& layer, const simd::GemmPass& pass) {
  const std::int64_t batch = 4 * layer.tier.lanes;
  const std::int64_t own =
      divide_up(layer.params.geometry.filter.inputs, 2) * simd::gemm_step_bytes;
  const std::int64_t bytes =
      round_up(pass.steps_per_run * simd::gemm_step_bytes - own + round_up(own, batch), batch);
  // A square's points are written together, and must not share a few cache sets.
  return bytes % (tuning::l1_way_bytes / 8) == 0 ? bytes + tuning::cache_line : bytes;
}

constexpr void list_runs(const simd::GemmLayer& layer, const simd::GemmPass& pass) {
  const std::int64_t tap_bytes = pass.columns.dilation * layer.pixel_bytes();
  const std::int64_t skipped = pass.kept_steps.begin * layer.step().input_bytes;
  if (layer.winograd_side != 0) {
    return;
  }
  std::int32_t* offset = pass.run_offsets;
  for (std::int64_t row = 0; row < pass.rows.taps; ++row) {
    for (std::int64_t tap = 0; tap < pass.columns.taps; tap += pass.taps_per_run) {
      *offset++ =
          static_cast<std::int32_t>(row * pass.packed_row_bytes + tap * tap_bytes + skipped);
    }
  }
}

template <class AnyCarver>
simd::GemmScratch carve_gemm_scratch(const simd::GemmLayer& layer, AnyCarver& carver) {
  const std::int64_t pixels = layer.listed_pixels();
  const std::int64_t lanes = layer.tier.lanes;
  simd::GemmScratch scratch(carver.template take<std::uint8_t>(
      layer.packed_bytes * (layer.operands == simd::Operands::split_inputs ? 2 : 1)));
  if (layer.has_few_rows) {
    return scratch;
  }
  scratch.windows = carver.template take<std::int32_t>(pixels);
  scratch.targets = carver.template take<std::ptrdiff_t>(pixels);
  scratch.doubted_targets = carver.template take<std::ptrdiff_t>(pixels);
  const bool sums_blocks = layer.sums_whole_blocks() || layer.fuses_epilogue();
  scratch.sums = carver.template take<std::int32_t>(
      (sums_blocks ? pixels : simd::gemm_strip_pixels) * 2 * lanes);
  if (layer.is_wide) {
    scratch.wide_sums = carver.template take<std::int64_t>(simd::gemm_strip_pixels * 2 * lanes);
  }
  if (layer.window_factors != nullptr) {
    scratch.window_sums = carver.template take<std::int32_t>(pixels * lanes);
  }
  if (layer.operands == simd::Operands::split_inputs) {
    scratch.pixel_terms = carver.template take<std::int32_t>(pixels);
  }
  if (layer.by_taps) {
    const std::int64_t taps = layer.passes->runs;
    scratch.products = carver.template take<std::int32_t>(pixels * 2 * lanes);
    scratch.tap_pixels = carver.template take<std::int32_t>(taps * pixels);
    scratch.tap_windows = carver.template take<std::int32_t>(taps * pixels);
    scratch.tap_counts = carver.template take<std::int32_t>(taps);
  }
  if (layer.winograd_side != 0) {
    const std::int64_t squares = round_up(layer.block_squares, simd::most_tile_pixels);
    scratch.squares =
        carver.template take<std::int32_t>(squares * layer.winograd_side * layer.winograd_side);
    scratch.transformed =
        carver.template take<std::uint8_t>(squares * layer.winograd_square_bytes());
    scratch.products = carver.template take<std::int32_t>(layer.winograd_points() *
                                                          simd::winograd_product_pitch(lanes));
  }
  return scratch;
}

}  // namespace qnpu::detail
