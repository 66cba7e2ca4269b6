// The walk over a pool's tiles.
#pragma once

#include <cstdint>

#include "qnpu/kernels/pool/job.hpp"
#include "qnpu/kernels/pool/run_epilogue.hpp"
#include "qnpu/kernels/pool/run_small.hpp"

namespace qnpu::simd {

/// Some pixels of one output row, or several whole rows whose windows lie inside the image's rows.
struct PoolTile {
  std::int64_t image;
  Interval rows;
  Interval pixels;
};

template <class Tier>
class PoolWalk {
 public:
  QNPU_INLINE PoolWalk(const PoolJob& job, const void* input, std::uint8_t* scratch)
      : job_(job),
        input_(static_cast<const std::uint8_t*>(input)),
        unstrided_(scratch),
        reduced_(scratch + job.tile_rows * job.unstrided_bytes),
        pixel_bytes_(job.channels * size_of(job.input)),
        row_bytes_(job.columns.extent * pixel_bytes_),
        layer_bytes_(job.rows.extent * row_bytes_),
        thin_out_(job.thin_out),
        epilogue_(choose_epilogue<Tier>(job)) {
    if (job.input == DType::int16) {
      reduce_ = choose_reduction<Tier, std::int16_t>(job.reduction);
    } else {
      reduce_ = job.input == DType::int8 ? choose_reduction<Tier, std::int8_t>(job.reduction)
                                         : choose_reduction<Tier, std::uint8_t>(job.reduction);
    }
  }

  /// The tile's codes start at `target`.
  QNPU_INLINE void run(const PoolTile& tile, const PoolDivisor* divisors, Target target) const {
    const std::int64_t channels = job_.channels;
    const std::int64_t step = job_.columns.stride * channels;
    const std::int64_t size = size_of(job_.output);
    const std::int64_t row_bytes = tile.pixels.size() * channels * size;
    ReducedTile rows;
    rows.reduced = reduced_;
    rows.reduced_rows = reduce(tile);
    rows.output_rows = tile.rows.size();
    rows.pixels = tile.pixels;
    rows.taps = job_.columns.window;
    rows.reduced_step = step;
    rows.target_step = channels;
    rows.target_row_bytes = row_bytes;
    rows.target = target;
    rows.divisors = divisors;
    if (job_.reduction == PoolReduction::runs) {
      rows.taps = rows.reduced_step = 1;
    } else if (job_.unstrided_bytes != 0 && 2 * step * size < lanes_of<std::uint8_t, Tier>) {
      rows.target_step = step;
      rows.target_row_bytes = job_.unstrided_bytes;
      rows.target = {unstrided_, reduced_};
      epilogue_(job_, rows);
      thin_out_(target, {unstrided_, reduced_}, tile.pixels.size(),
                {tile.rows.size(), row_bytes, job_.unstrided_bytes});
      return;
    }
    epilogue_(job_, rows);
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

  /// Fills the reduced rows. Returns how many there are for each output row.
  QNPU_INLINE std::int64_t reduce(const PoolTile& tile) const {
    const Interval rows =
        inside(job_.rows, reach(job_.rows, {tile.rows.begin, tile.rows.begin + 1}));
    const Interval padded = reach(job_.columns, tile.pixels);
    const Interval columns = inside(job_.columns, padded);
    if (rows.size() == 0 || columns.size() == 0) {
      // A row of runs has one sum for each window, not one for each column.
      const bool has_runs = job_.reduction == PoolReduction::runs;
      pad(tile.rows.size(), {0, has_runs ? tile.pixels.size() : padded.size()});
      return 1;
    }
    const bool keeps_rows = job_.reduction == PoolReduction::reals;
    const Repeats repeats{keeps_rows ? rows.size() : tile.rows.size(), job_.reduced_bytes,
                          keeps_rows ? row_bytes_ : job_.rows.stride * row_bytes_};
    const std::int64_t image_bytes = job_.layers * layer_bytes_;
    const std::int64_t start =
        tile.image * image_bytes + rows.begin * row_bytes_ + columns.begin * pixel_bytes_;
    const WindowRows window{{input_ + start, input_ + job_.images * image_bytes},
                            columns.size() * job_.channels,
                            rows.size(),
                            row_bytes_,
                            job_.layers,
                            layer_bytes_};
    // Each of the three may overrun into the next.
    const std::int64_t before = columns.begin - padded.begin;
    pad(repeats.count, {0, before});
    reduce_(job_, window, repeats, reduced_ + before * job_.channels * job_.reduced_size);
    pad(repeats.count, {before + columns.size(), padded.size()});
    return keeps_rows ? rows.size() : 1;
  }

  /// Gives `pixels` of the reduced rows a value that changes no result.
  QNPU_INLINE void pad(std::int64_t rows, Interval pixels) const {
    if (pixels.size() == 0) {
      return;
    }
    const auto lowest = static_cast<std::int32_t>(lowest_code(job_.input));
    const Bytes<Tier> neutral = repeated_code(
        Tier{}, job_.reduction == PoolReduction::maximum ? lowest : 0, job_.reduced_size);
    const std::int64_t pixel_bytes = job_.channels * job_.reduced_size;
    fill_rows(Tier{}, reduced_ + pixels.begin * pixel_bytes, pixels.size() * pixel_bytes, neutral,
              {rows, job_.reduced_bytes});
  }

  const PoolJob& job_;
  const std::uint8_t* input_;
  std::uint8_t* unstrided_;
  std::uint8_t* reduced_;
  std::int64_t pixel_bytes_;
  std::int64_t row_bytes_;
  std::int64_t layer_bytes_;
  Gatherer<Tier> thin_out_;
  TileEpilogue epilogue_;
  ReduceRows reduce_ = nullptr;
};

template <class Tier>
void pool(const PoolJob& job, const void* input, void* output, std::uint8_t* scratch,
          Interval pixels) {
  if (try_small_pool<Tier, 2>(job, input, output, pixels) ||
      try_small_pool<Tier, 3>(job, input, output, pixels)) {
    return;
  }
  const PoolWalk<Tier> walk(job, input, scratch);
  const PoolAxis& rows = job.rows;
  const std::int64_t width = job.columns.outputs;
  const std::int64_t pixel_bytes = job.channels * size_of(job.output);
  const PoolDivisor* divisors = job.divisors != nullptr ? job.divisors : &job.only_divisor;
  auto* const codes = static_cast<std::uint8_t*>(output);
  std::int64_t image = pixels.begin / width / rows.outputs;
  std::int64_t row = pixels.begin / width % rows.outputs;
  std::int64_t column = pixels.begin % width;
  std::int64_t span = 0;
  for (std::int64_t left = pixels.size(); left > 0;) {
    span = span_of(job.row_spans, row, span);
    const std::int64_t count =
        detail::smaller(detail::smaller(job.tile_pixels, width - column), left);
    std::int64_t height = 1;
    if (job.tile_rows > 1 && count == width && row * rows.stride >= rows.before) {
      const std::int64_t most = detail::smaller(job.tile_rows, left / width);
      height = detail::clamped<std::int64_t>(job.inner_rows_end - row, 1, most);
    }
    walk.run({image, {row, row + height}, {column, column + count}},
             divisors + span * job.column_spans.count,
             {codes + (pixels.end - left) * pixel_bytes, codes + pixels.end * pixel_bytes});
    left -= height * count;
    column = column + count == width ? 0 : column + count;
    row += column == 0 ? height : 0;
    if (row == rows.outputs) {
      row = span = 0;
      ++image;
    }
  }
}

}  // namespace qnpu::simd
