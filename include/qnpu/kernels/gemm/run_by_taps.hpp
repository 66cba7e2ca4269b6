// A small image, whose windows lie much in the padding. Each tap is a product of its own, of only
// those pixels for which it meets the image, and the products are added up in memory. That pays for
// deep taps.
#pragma once

#include "qnpu/kernels/gemm/run_blocks.hpp"
#include "qnpu/kernels/gemm/run_multiply.hpp"

namespace qnpu::simd::gemm {

/// Fills the scratch's lists of each tap's pixels, from its `windows`.
template <class Tier>
void list_taps(const GemmLayer& layer, const GemmPass& pass, const Block& block,
               const GemmScratch& scratch) {
  const Image& image = layer.params.geometry.input;
  const GemmExtent extent = block.extent;
  for (std::int64_t tap = 0; tap < pass.runs; ++tap) {
    const Interval rows = share_of(
        pass.rows.outputs_that_meet(tap / pass.columns.taps, image.height), block.row, extent.rows);
    const Interval columns =
        share_of(pass.columns.outputs_that_meet(tap % pass.columns.taps, image.width), block.column,
                 extent.columns);
    std::int32_t* pixels = scratch.tap_pixels + tap * layer.listed_pixels();
    std::int32_t* windows = scratch.tap_windows + tap * layer.listed_pixels();
    std::int32_t count = 0;
    for (std::int64_t item = 0; item < extent.items; ++item) {
      for (std::int64_t row = rows.begin; row < rows.end; ++row) {
        const std::int64_t first = (item * extent.rows + row) * extent.columns;
        for (std::int64_t pixel = first + columns.begin; pixel < first + columns.end; ++pixel) {
          pixels[count] = static_cast<std::int32_t>(pixel);
          windows[count++] = scratch.windows[pixel];
        }
      }
    }
    end_list(windows + count);
    scratch.tap_counts[tap] = count;
  }
}

/// The sums of a whole block of `pixels`, for the panel from `slot` that is `width` channels wide.
template <class Tier>
void multiply_taps(const GemmLayer& layer, const GemmPass& pass, Multiply multiply,
                   const Product& product, std::int64_t slot, std::int64_t width,
                   std::int64_t step_bytes, std::int64_t pixels, const GemmScratch& scratch) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const std::int64_t weight_bytes = product.steps_per_run * step_bytes;
  const std::int32_t* starts = pass.tap_starts + slot;
  std::int32_t* const sums = scratch.sums;
  for (std::int64_t channel = 0; channel < width; channel += lanes) {
    const Int32s<Tier> bias = load(tag, starts + pass.runs * layer.slots() + channel);
    for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
      bias.store_aligned(sums + pixel * width + channel);
    }
  }
  Product own(product.steps_per_run);
  own.sums = scratch.products;
  own.pairs = product.pairs;
  own.offsets = product.offsets;
  for (std::int64_t tap = 0; tap < pass.runs; ++tap) {
    own.packed = product.packed + pass.run_offsets[tap];
    own.windows = scratch.tap_windows + tap * layer.listed_pixels();
    own.pixels = scratch.tap_counts[tap];
    own.weights = product.weights + tap * weight_bytes;
    own.starts = starts + tap * layer.slots();
    prefetch_ahead<Tier>(own, step_bytes);
    share_out_prefetches<Tier>(own, step_bytes);
    multiply(own);
    const std::int32_t* listed = scratch.tap_pixels + tap * layer.listed_pixels();
    for (std::int64_t i = 0, count = own.pixels; i < count; ++i) {
      std::int32_t* total = sums + listed[i] * width;
      for (std::int64_t channel = 0; channel < width; channel += lanes) {
        batch_of(dot_sums(tag, load(tag, total + channel)) +
                 dot_sums(tag, load(tag, own.sums + i * width + channel)))
            .store_aligned(total + channel);
      }
    }
  }
}

}  // namespace qnpu::simd::gemm
