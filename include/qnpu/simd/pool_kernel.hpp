// The walk over a pool's tiles.
#pragma once

#include <cstdint>

#include "qnpu/simd/pool.hpp"
#include "qnpu/simd/pool_finish.hpp"

namespace qnpu::simd {

template <class Tier>
class PoolWalk {
 public:
  QNPU_INLINE PoolWalk(const PoolJob& job, const void* input, std::uint8_t* scratch)
      : job_(job),
        input_(static_cast<const std::uint8_t*>(input)),
        unstrided_(scratch),
        folded_(scratch + job.unstrided_bytes),
        pixel_bytes_(job.channels * size_of(job.input)),
        row_bytes_(job.columns.extent * pixel_bytes_),
        layer_bytes_(job.rows.extent * row_bytes_),
        thin_out_(job.thin_out),
        finish_(choose_finish<Tier>(job)) {
    if (job.input == DType::int16) {
      fold_ = choose_fold<Tier, std::int16_t>(job.fold);
    } else {
      fold_ = job.input == DType::int8 ? choose_fold<Tier, std::int8_t>(job.fold)
                                       : choose_fold<Tier, std::uint8_t>(job.fold);
    }
  }

  /// Computes `pixels` of one output row, which start at `target`.
  QNPU_INLINE void run(std::int64_t image, std::int64_t row, Interval pixels,
                       const PoolDivisor* divisors, Target target) const {
    const std::int64_t channels = job_.channels;
    const std::int64_t step = job_.columns.stride * channels;
    FoldedTile tile{
        folded_, fold(image, row, pixels), pixels, job_.columns.window, step, channels, target,
        divisors};
    if (job_.fold == PoolFold::runs) {
      tile.taps = tile.folded_step = 1;
    } else if (job_.unstrided_bytes != 0 &&
               2 * step * size_of(job_.output) < lanes_of<std::uint8_t, Tier>) {
      tile.target_step = step;
      tile.target = {unstrided_, folded_};
      finish_(job_, tile);
      thin_out_(target, {unstrided_, folded_}, pixels.size());
      return;
    }
    finish_(job_, tile);
  }

 private:
  /// The cells that the windows of `outputs` cover, padding included.
  static QNPU_INLINE Interval reach(const PoolAxis& axis, Interval outputs) {
    return {outputs.begin * axis.stride - axis.before,
            (outputs.end - 1) * axis.stride - axis.before + axis.window};
  }
  static QNPU_INLINE Interval inside(const PoolAxis& axis, Interval cells) {
    return {detail::clamped<std::int64_t>(cells.begin, 0, axis.extent),
            detail::clamped<std::int64_t>(cells.end, 0, axis.extent)};
  }

  /// Fills the folded rows, with a value that changes no result in the padding. Returns how many.
  QNPU_INLINE std::int64_t fold(std::int64_t image, std::int64_t row, Interval pixels) const {
    const Interval rows = inside(job_.rows, reach(job_.rows, {row, row + 1}));
    const Interval padded = reach(job_.columns, pixels);
    const Interval columns = inside(job_.columns, padded);
    const std::int64_t folded_pixel = job_.channels * job_.folded_size;
    const auto lowest = static_cast<std::int32_t>(lowest_code(job_.input));
    const Bytes<Tier> neutral =
        repeated_code(Tier{}, job_.fold == PoolFold::maximum ? lowest : 0, job_.folded_size);
    if (rows.size() == 0 || columns.size() == 0) {
      fill(Tier{}, folded_, padded.size() * folded_pixel, neutral);
      return 1;
    }
    const std::int64_t image_bytes = job_.layers * layer_bytes_;
    const std::int64_t start =
        image * image_bytes + rows.begin * row_bytes_ + columns.begin * pixel_bytes_;
    const std::int64_t count = job_.fold == PoolFold::reals ? rows.size() : 1;
    for (std::int64_t i = 0; i < count; ++i) {
      const WindowRows window{{input_ + start + i * row_bytes_, input_ + job_.images * image_bytes},
                              columns.size() * job_.channels,
                              rows.size(),
                              row_bytes_,
                              job_.layers,
                              layer_bytes_};
      // Each of the three may overrun into the next.
      std::uint8_t* folded = folded_ + i * job_.folded_bytes;
      fill(Tier{}, folded, (columns.begin - padded.begin) * folded_pixel, neutral);
      fold_(job_, window, folded + (columns.begin - padded.begin) * folded_pixel);
      if (columns.end < padded.end) {
        fill(Tier{}, folded + (columns.end - padded.begin) * folded_pixel,
             (padded.end - columns.end) * folded_pixel, neutral);
      }
    }
    return count;
  }

  const PoolJob& job_;
  const std::uint8_t* input_;
  std::uint8_t* unstrided_;
  std::uint8_t* folded_;
  std::int64_t pixel_bytes_;
  std::int64_t row_bytes_;
  std::int64_t layer_bytes_;
  Gatherer<Tier> thin_out_;
  FinishTile finish_;
  FoldRows fold_ = nullptr;
};

template <class Tier>
void pool(const PoolJob& job, const void* input, void* output, std::uint8_t* scratch,
          Interval tiles) {
  const PoolWalk<Tier> walk(job, input, scratch);
  const std::int64_t width = job.columns.outputs;
  const std::int64_t pixel_bytes = job.channels * size_of(job.output);
  const auto start_of = [&](std::int64_t tile) QNPU_INLINE_LAMBDA {
    const std::int64_t pixel =
        tile / job.tiles_per_row * width + tile % job.tiles_per_row * job.tile_pixels;
    return static_cast<std::uint8_t*>(output) + pixel * pixel_bytes;
  };
  const PoolDivisor* divisors = job.divisors != nullptr ? job.divisors : &job.only_divisor;
  Target target{start_of(tiles.begin), start_of(tiles.end)};
  std::int64_t image = tiles.begin / job.tiles_per_row / job.rows.outputs;
  std::int64_t row = tiles.begin / job.tiles_per_row % job.rows.outputs;
  std::int64_t column = tiles.begin % job.tiles_per_row * job.tile_pixels;
  std::int64_t span = 0;
  while (target.begin != target.end) {
    while (span + 1 < job.row_spans.count && job.row_spans.ends[span] <= row) {
      ++span;
    }
    const Interval pixels{column, detail::smaller(column + job.tile_pixels, width)};
    walk.run(image, row, pixels, divisors + span * job.column_spans.count, target);
    target.begin += pixels.size() * pixel_bytes;
    column = pixels.end == width ? 0 : pixels.end;
    if (column == 0 && ++row == job.rows.outputs) {
      row = span = 0;
      ++image;
    }
  }
}

}  // namespace qnpu::simd
