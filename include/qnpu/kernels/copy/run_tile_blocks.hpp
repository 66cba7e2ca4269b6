// The strips and blocks in which a tile kernel goes through a matrix, so that they suit the cache.
#pragma once

#include <cstdint>

#include "qnpu/kernels/copy/run_sides.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

/// The side of a square block that fills the buffer, or nearly.
QNPU_INLINE constexpr std::int64_t square_block_side(std::int64_t unit) {
  return unit == 1 ? 128 : unit >= 8 ? 32 : 64;
}

template <class Tier>
class TileBlocks : CopySides<Tier> {
  using Base = CopySides<Tier>;
  using Base::bytes_;
  using Base::first_column;
  using Base::job_;
  using typename Base::Loop;

 public:
  /// For a job whose sides and kernel are chosen. `has_strips` says whether that heeds a strip.
  TileBlocks(CopyJob& job, std::int64_t bytes, bool has_strips)
      : Base(job, bytes), has_strips_(has_strips) {}

  QNPU_NOINLINE void choose() {
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    job_.strip = strip();
    if (bytes_ > unbuffered_copy_bytes) {
      avoid_set_conflicts();
    }
    job_.is_even =
        (rows.depth == 1 || rows.is_buffered) && (columns.depth == 1 || columns.is_buffered);
    if (job_.is_buffered()) {
      cut_for_buffer();
    } else if (!has_strips_ || job_.boxes != nullptr) {
      this->cut(rows, has_strips_ ? max_block_side : job_.strip);
      this->cut(columns, max_block_side);
    } else {
      job_.aligns = rows_ >= 8 * rows.tile && (first_column().to & (rows.tile * unit_ - 1)) == 0;
      cut_for_strips();
    }
  }

 private:
  /// Where a store fills a cache line, a strip is best as long as the cache allows (Zen 5).
  static constexpr bool wants_long_strips = Traits<Tier>::TileShuffle::bytes == tuning::cache_line;

  std::int64_t units_in(std::int64_t bytes) const { return bytes >> detail::trailing_zeros(unit_); }

  bool columns_share_a_set() const { return first_column().to % tuning::l1_way_bytes == 0; }

  /// A strip's rows must stay cached while its columns go by, and so must one tile's columns.
  QNPU_COLD void avoid_set_conflicts() {
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    const std::int64_t rows_held = this->conflict_free(rows, &Loop::from);
    rows.is_buffered = rows_held < rows.tile;
    if (!rows.is_buffered) {
      const std::int64_t held = detail::smaller(rows_held, job_.strip) & -rows.tile;
      // Columns that share one cache set cost more to come back to than rows do to read again.
      const bool overruns = wants_long_strips && columns_share_a_set();
      job_.strip =
          detail::smaller(job_.strip, overruns ? detail::larger(2 * held, tuning::copy::short_side)
                                               : rows_held & -rows.tile);
    }
    const bool splits_lines = job_.strip * unit_ < tuning::cache_line && job_.strip < rows.size();
    const std::int64_t needed = splits_lines ? columns_ : columns.tile;
    columns.is_buffered = this->conflict_free(columns, &Loop::to) < needed;
    // The buffer takes its share of the cache.
    if (columns.is_buffered && !rows.is_buffered) {
      job_.strip =
          detail::smaller(job_.strip, detail::larger(rows_held / 2 & -rows.tile, rows.tile));
    }
    // Only a side's last loop is cut, and the others may be too much for half of the buffer.
    const std::int64_t least_bytes = detail::larger(rows.inner, 2 * rows.tile) *
                                     detail::larger(columns.inner, 2 * columns.tile) * unit_;
    rows.is_buffered =
        rows.is_buffered && (!columns.is_buffered || 2 * least_bytes <= copy_buffer_bytes);
  }

  /// Whether the source is one stream of short rows, and short strips would leave a cache line
  /// half written in each of many columns (Zen 3).
  bool splits_many_lines() const {
    const std::int64_t row_bytes = job_.columns.size() * unit_;
    return !wants_long_strips && this->loop(job_.rows.loops[0]).from == row_bytes &&
           row_bytes <= tuning::copy::block_row_bytes && job_.columns.depth == 1 &&
           columns_ > tuning::copy::most_even_streams &&
           first_column().to % tuning::cache_line != 0;
  }

  std::int64_t strip() const {
    if (job_.boxes != nullptr) {
      return max_block_side;
    }
    const bool has_streams = job_.columns.size() * unit_ > tuning::copy::short_stream_bytes;
    const bool stays_long = (wants_long_strips && !has_streams) || columns_share_a_set();
    const bool has_many_rows = wants_long_strips
                                   ? unit_ >= 4 && rows_ > tuning::copy::many_rows
                                   : unit_ >= 2 && rows_ > tuning::copy::most_even_streams;
    if (has_strips_ && !stays_long && has_many_rows &&
        bytes_ >= 4 * tuning::copy::beyond_l2_bytes) {
      return splits_many_lines() ? max_block_side : tuning::prefetched_rows;
    }
    return detail::clamped<std::int64_t>(
        units_in(wants_long_strips || stays_long || bytes_ < tuning::copy::beyond_l2_bytes
                     ? tuning::copy::near_strip_bytes
                     : tuning::copy::far_strip_bytes),
        tuning::copy::short_side, max_block_side);
  }

  QNPU_COLD void cut_for_buffer() {
    CopySide& rows = job_.rows;
    const bool is_shared = rows.is_buffered && job_.columns.is_buffered;
    const std::int64_t room = units_in(is_shared ? copy_buffer_bytes / 2 : copy_buffer_bytes);
    const std::int64_t width = detail::smaller(columns_, square_block_side(unit_));
    job_.run = &BufferedBlocks<Tier>::run;
    this->cut(rows, detail::smaller(max_block_side, room / width));
    this->cut(job_.columns, detail::smaller(max_block_side, room / rows.size()));
  }

  void cut_for_strips() {
    const bool is_from_memory = unit_ >= 4 && job_.strip == tuning::prefetched_rows &&
                                bytes_ >= tuning::copy::beyond_l2_bytes;
    // Where columns start alike on cache lines, a strip need not be long to fill its lines.
    if (bytes_ > unbuffered_copy_bytes && first_column().to % tuning::cache_line == 0 &&
        this->conflict_free(job_.columns, &Loop::to) >= tuning::copy::short_side) {
      job_.strip = detail::smaller<std::int64_t>(
          job_.strip, units_in(tuning::copy::aligned_strip_bytes / (unit_ == 2 ? 2 : 1)));
    }
    // Short strips must follow each other closely, before their columns leave the cache.
    const bool splits_lines =
        job_.strip * unit_ <= tuning::copy::aligned_strip_bytes && job_.strip < job_.rows.size();
    if (job_.is_even && bytes_ < tuning::copy::beyond_l2_bytes && !splits_lines) {
      return;
    }
    std::int64_t most_columns =
        job_.is_even ? units_in(tuning::copy::block_row_bytes) : max_block_side;
    if (is_from_memory) {
      most_columns = job_.is_even ? tuning::copy::streamed_columns : max_block_side;
    } else if (splits_lines) {
      most_columns = tuning::copy::short_strip_columns;
    }
    // Strips that cross all the columns need no blocks, whose edges would split cache lines.
    if (!job_.is_even || job_.columns.size() > most_columns) {
      this->cut(job_.rows, max_block_side);
      this->cut(job_.columns, most_columns);
    }
  }

  bool has_strips_;
  /// A power of two.
  std::int64_t unit_ = job_.unit;
  /// The sides before any cut, as far as a table reaches.
  std::int64_t rows_ = detail::smaller(job_.rows.size(), max_block_side);
  std::int64_t columns_ = detail::smaller(job_.columns.size(), max_block_side);
};

}  // namespace qnpu::simd
