// Which form of tile transposes a copy fastest, and the blocks that suit the cache.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/simd/copy_sides.hpp"

namespace qnpu::simd {

/// Costs are estimates in quarter cycles.
template <class Tier, int Size>
class TileChooser : CopySides<Tier> {
  using Base = CopySides<Tier>;
  using Base::bytes_;
  using Base::job_;
  using typename Base::Loop;
  using typename Base::Shuffles;

 public:
  TileChooser(CopyJob& job, std::int64_t bytes) : Base(job, bytes) {}

  /// Returns whether tiles beat a kernel that costs `rival` for 16 bytes.
  bool choose(std::int64_t rival) {
    this->restart();
    if (!grow_sides()) {
      return false;
    }
    const std::int64_t to_beat = rival * rows_ * columns_ * Size / 16;
    best_ = to_beat;
    offer_forms<typename Shuffles::Tiles>();
    if constexpr (!std::is_same_v<typename Shuffles::Tiles, typename Shuffles::SmallTiles>) {
      offer_forms<typename Shuffles::SmallTiles>();
    }
    if constexpr (!std::is_same_v<typename Shuffles::Tiles, typename Shuffles::Narrow> &&
                  Size <= 4) {
      offer_forms<typename Shuffles::Narrow>();
    }
    if (best_ == to_beat) {
      return false;
    }
    if constexpr (Shuffles::Tiles::bytes < 64 && (Size == 4 || Size == 8)) {
      using Kernel =
          Tiles<typename Shuffles::Tiles, Size, TileForm::tall, 64 / Shuffles::Tiles::bytes>;
      if (rows_ >= Kernel::rows && this->uncrowded(job_.rows, &Loop::from) >= Kernel::rows) {
        best_ += best_ / 8;
        offer<Kernel>();
      }
    }
    choose_blocks();
    return true;
  }

 private:
  /// The side of a square block that fills a buffer, or nearly.
  static constexpr std::int64_t square = Size == 1 ? 128 : Size >= 8 ? 32 : 64;
  /// From here on a tensor outgrows a usual second-level cache.
  static constexpr std::int64_t far_bytes = 1 << 20;

  bool grow_sides() {
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    const std::int64_t enough = bytes_ < far_bytes / 4 ? square / 2 : square;
    this->take(rows, job_.nest.depth - 1);
    if (!this->extend(columns, &Loop::from)) {
      return false;
    }
    // Both sides may want the same loop, and the shorter one needs it more.
    bool rows_grow = rows.size() < enough;
    bool columns_grow = columns.size() < enough;
    while (rows_grow || columns_grow) {
      if (rows_grow && (!columns_grow || rows.size() <= columns.size())) {
        rows_grow = this->extend(rows, &Loop::to) && rows.size() < enough;
      } else {
        columns_grow = this->extend(columns, &Loop::from) && columns.size() < enough;
      }
    }
    rows_ = detail::smaller(rows.size(), max_block_side);
    columns_ = detail::smaller(columns.size(), max_block_side);
    return true;
  }

  template <class Kernel>
  QNPU_INLINE void offer() {
    constexpr int per_vector = 2 * (__builtin_ctz(Kernel::side) + 1) +
                               (Kernel::form == TileForm::wide ? 3 : 1) * (Kernel::lanes - 1);
    const auto down = static_cast<unsigned>(rows_ + Kernel::rows - 1) / Kernel::rows;
    const auto across = static_cast<unsigned>(columns_ + Kernel::columns - 1) / Kernel::columns;
    std::int64_t cost = 24 + down * across * (12 + Kernel::vectors * per_vector);
    cost += rows_ < Kernel::rows || columns_ < Kernel::columns ? 120 + cost / 2 : 0;
    cost += rows_ < Kernel::rows ? 60 + 6 * columns_ : 0;
    if (cost < best_) {
      best_ = cost;
      job_.kernel = &Kernel::run;
      job_.rows.tile = Kernel::rows;
      job_.columns.tile = Kernel::columns;
    }
  }

  template <class Shuffle>
  QNPU_INLINE void offer_forms() {
    constexpr bool has_lanes = Shuffle::bytes != Shuffle::lane_bytes;
    offer<Tiles<Shuffle, Size, TileForm::tall>>();
    if constexpr (has_lanes && Size < 16) {
      offer<Tiles<Shuffle, Size, TileForm::wide>>();
    }
    // Squares of larger elements pack as a few channels do.
    if constexpr (has_lanes && Size == 1) {
      const Loop& first = this->loop(job_.columns.loops[0]);
      if (rows_ == 16 && first.to == 16 && columns_ >= Shuffle::bytes &&
          (job_.columns.depth == 1 || first.count % 16 == 0)) {
        offer<Tiles<Shuffle, Size, TileForm::packed>>();
      }
    }
  }

  /// A strip's rows must stay cached while its columns go by, and so must one tile's columns.
  void avoid_crowding() {
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    const std::int64_t rows_held = this->uncrowded(rows, &Loop::from);
    rows.is_buffered = rows_held < rows.tile;
    if (!rows.is_buffered) {
      job_.strip = detail::smaller(job_.strip, rows_held & -rows.tile);
    }
    const bool splits_lines = job_.strip * Size < 64 && job_.strip < rows.size();
    const std::int64_t needed = splits_lines ? columns_ : columns.tile;
    columns.is_buffered = columns.is_buffered || this->uncrowded(columns, &Loop::to) < needed;
  }

  void choose_blocks() {
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    constexpr std::int64_t room = max_block_bytes / Size;
    job_.strip =
        detail::smaller<std::int64_t>((bytes_ < far_bytes ? 512 : 256) / Size, max_block_side);
    // So few smaller elements would not fill a cache line, and larger ones gain nothing.
    if (Size == 4 && bytes_ >= 3 * cache_bytes) {
      job_.strip = prefetched_rows;
    }
    columns.is_buffered = rows_ < rows.tile;
    if (bytes_ >= max_block_bytes) {
      avoid_crowding();
      // Only a destination that is written in order has no partial cache lines to fetch.
      job_.streams = this->outgrows_cache() && rows.size() == rows_ &&
                     rows_ * detail::larger(2 * columns.tile, columns.inner) <= room &&
                     this->loop(columns.loops[0]).to == rows_ * Size;
      columns.is_buffered = columns.is_buffered || job_.streams;
    }
    if (rows.is_buffered || columns.is_buffered) {
      if (!job_.streams) {
        this->cut(rows, detail::smaller(max_block_side, room / detail::smaller(columns_, square)));
      }
      this->cut(columns, detail::smaller(max_block_side, room / rows.size()));
      return;
    }
    const bool is_even = rows.depth == 1 && columns.depth == 1 && columns_ >= columns.tile;
    rows.needs_table = columns.needs_table = !is_even;
    job_.aligns =
        rows_ >= 8 * rows.tile && this->loop(columns.loops[0]).to % (rows.tile * Size) == 0;
    // Where columns start alike on cache lines, a strip need not be long to fill its lines.
    if (bytes_ >= max_block_bytes && this->loop(columns.loops[0]).to % 64 == 0 &&
        this->uncrowded(columns, &Loop::to) >= 64) {
      job_.strip = detail::smaller<std::int64_t>(job_.strip, (Size == 2 ? 64 : 128) / Size);
    }
    // Short strips must follow each other closely, before their columns leave the cache.
    const bool splits_lines = job_.strip * Size <= 128 && job_.strip < rows.size();
    if (!is_even || bytes_ >= far_bytes || splits_lines) {
      this->cut(rows, max_block_side);
      this->cut(columns, splits_lines ? 128 : is_even ? 1024 / Size : max_block_side);
    }
  }

  /// The part of the matrix that a cost is reckoned on.
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t best_ = 0;
};

}  // namespace qnpu::simd
