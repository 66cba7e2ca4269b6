// Where a pass's blocks lie in the output, and their pixels in the packed input.
#pragma once

#include <cstring>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd::gemm {

/// Some output pixels of a pass.
struct Block {
  std::int64_t item = 0;
  std::int64_t row = 0;
  std::int64_t column = 0;
  GemmExtent extent;
};

template <class Tier>
QNPU_INLINE Block block_at(const GemmLayer& layer, const GemmPass& pass, std::int64_t index) {
  // A tiny layer would notice the divisions.
  if (index == 0) {
    return {0, 0, 0, pass.block};
  }
  const std::int64_t band = index / pass.blocks.columns;
  const std::int64_t item = band / pass.blocks.rows * pass.block.items;
  const std::int64_t row = band % pass.blocks.rows * pass.block.rows;
  const std::int64_t column = index % pass.blocks.columns * pass.block.columns;
  return {item,
          row,
          column,
          {detail::smaller(pass.block.items, layer.params.geometry.output.batch - item),
           detail::smaller(pass.block.rows, pass.rows.outputs - row),
           detail::smaller(pass.block.columns, pass.columns.outputs - column)}};
}

/// In bytes.
template <class Tier>
QNPU_INLINE std::ptrdiff_t output_offset(const GemmLayer& layer, std::int64_t item,
                                         std::int64_t row, std::int64_t column) {
  const Image& image = layer.params.geometry.output;
  const std::int64_t pixel = (item * image.height + row) * image.width + column;
  return static_cast<std::ptrdiff_t>(pixel * image.channels * size_of(layer.output_dtype));
}

/// Those of `count` places from `first` that lie in `among`, counted from there.
QNPU_INLINE constexpr Interval share_of(Interval among, std::int64_t first, std::int64_t count) {
  return {detail::clamped<std::int64_t>(among.begin - first, 0, count),
          detail::clamped<std::int64_t>(among.end - first, 0, count)};
}

/// The first window stands in for those that fill a last tile.
QNPU_INLINE void end_list(std::int32_t* windows) {
  std::memset(windows, 0, most_tile_pixels * sizeof(*windows));
}

/// Fills the scratch's `windows` and `targets`.
template <class Tier>
void list_pixels(const GemmLayer& layer, const GemmPass& pass, GemmExtent block,
                 const GemmScratch& scratch) {
  // Copies, which the stores cannot alias.
  const std::int64_t item_pitch = pass.window_at(1, 0, 0, layer.pixel_bytes());
  const std::int64_t row_pitch = pass.window_at(0, 1, 0, layer.pixel_bytes());
  const std::int64_t window_step = pass.window_at(0, 0, 1, layer.pixel_bytes());
  const std::ptrdiff_t item_step = output_offset<Tier>(layer, 1, 0, 0);
  const std::ptrdiff_t row_step = output_offset<Tier>(layer, 0, pass.rows.output_step, 0);
  const std::ptrdiff_t target_step = output_offset<Tier>(layer, 0, 0, pass.columns.output_step);
  std::int32_t* windows = scratch.windows;
  std::ptrdiff_t* targets = scratch.targets;
  for (std::int64_t item = 0; item < block.items; ++item) {
    for (std::int64_t row = 0; row < block.rows; ++row) {
      std::int64_t window = item * item_pitch + row * row_pitch;
      auto target = static_cast<std::ptrdiff_t>(item * item_step + row * row_step);
      for (std::int64_t column = 0; column < block.columns; ++column) {
        *windows++ = static_cast<std::int32_t>(window);
        *targets++ = target;
        window += window_step;
        target += target_step;
      }
    }
  }
  end_list(windows);
}

}  // namespace qnpu::simd::gemm
