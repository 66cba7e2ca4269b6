// Which form of tile transposes a copy fastest, and the blocks that suit the cache.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/simd/copy_sides.hpp"
#include "qnpu/simd/copy_tiles.hpp"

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
    if constexpr (Size <= 4) {
      offer_small<side, (Size == 4 ? side : side / 2)>();
    }
    if (best_ == to_beat) {
      return false;
    }
    if constexpr (Shuffles::Tiles::bytes < 64 && (Size == 4 || Size == 8)) {
      using Kernel = Tiles<typename Shuffles::Tiles, Size, TileForm::tall, 64 / Size, side>;
      if (bytes_ > unbuffered_copy_bytes &&
          this->uncrowded(job_.rows, &Loop::from) >= Kernel::rows) {
        best_ += best_ / 16;
        offer<Kernel>();
      }
    }
    choose_blocks();
    return true;
  }

 private:
  static constexpr int side = 16 / Size;
  /// The side of a square block that fills a buffer, or nearly.
  static constexpr std::int64_t square = Size == 1 ? 128 : Size >= 8 ? 32 : 64;
  /// From here on a tensor outgrows a usual second-level cache.
  static constexpr std::int64_t far_bytes = 1 << 20;

  const Loop& first_column() const { return this->loop(job_.columns.loops[0]); }

  bool has_quads(const CopySide& lines) const {
    return lines.depth == 1 || this->loop(lines.loops[0]).count % 4 == 0;
  }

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
  QNPU_INLINE bool wins(std::int64_t per_matrix, std::int64_t per_tile) {
    if (rows_ < Kernel::rows || columns_ < Kernel::columns) {
      return false;
    }
    const auto down = static_cast<unsigned>(rows_ + Kernel::rows - 1) / Kernel::rows;
    const auto across = static_cast<unsigned>(columns_ + Kernel::columns - 1) / Kernel::columns;
    const std::int64_t cost = per_matrix + down * across * per_tile;
    if (cost >= best_) {
      return false;
    }
    best_ = cost;
    job_.rows.tile = Kernel::rows;
    job_.columns.tile = Kernel::columns;
    return true;
  }

  template <class Kernel, bool HasStrips>
  QNPU_INLINE void adopt() {
    has_strips_ = HasStrips;
    in_quads_ = nullptr;
    if constexpr (HasStrips) {
      job_.kernel = &Kernel::run;
    } else {
      job_.kernel = &Kernel::run_plainly;
    }
    if constexpr (Size == 1 && HasStrips && Kernel::form == TileForm::tall) {
      in_quads_ = &Kernel::run_in_quads;
    }
  }

  template <class Kernel>
  QNPU_INLINE void offer() {
    // A wide store that straddles two halves of a cache line takes as long as two narrow ones.
    const bool stores_apart = Kernel::form == TileForm::wide ||
                              (Size >= 4 && first_column().to % (Kernel::lanes * 16) != 0);
    const int per_vector =
        2 * (__builtin_ctz(side) + 1) + (stores_apart ? 3 : 1) * (Kernel::lanes - 1);
    constexpr int vectors = Kernel::rows * Kernel::columns / (side * Kernel::lanes);
    if (wins<Kernel>(40, 6 + vectors * per_vector)) {
      // These gain nothing from strips or from aligned stores, and would pay for their loops.
      adopt < Kernel, Size<16 && Kernel::form != TileForm::packed>();
    }
  }

  /// Offers the largest tile of one lane that fits.
  template <int Rows, int Columns>
  QNPU_INLINE void offer_small() {
    if constexpr (Rows > 4 && Rows * Columns * Size > 16) {
      if (rows_ < Rows) {
        return offer_small<Rows / 2, Columns>();
      }
    }
    if constexpr (Columns > 2 && Rows * Columns * Size > 16) {
      if (columns_ < Columns) {
        return offer_small<Rows, Columns / 2>();
      }
    }
    using Kernel = Tiles<typename Shuffles::Narrow, Size, TileForm::tall, Rows, Columns>;
    if (wins<Kernel>(12, 6 + 3 * Rows + 3 * Columns + Rows * Columns * Size / 4)) {
      adopt<Kernel, false>();
    }
  }

  template <class Shuffle>
  QNPU_INLINE void offer_forms() {
    constexpr int length = Shuffle::bytes / Size;
    constexpr bool has_lanes = length > side;
    // A tile of large elements is several squares wide, or its loop would cost more than it does.
    offer<Tiles<Shuffle, Size, TileForm::tall, length, (side == 1 ? 4 : side)>>();
    if constexpr (has_lanes && Size < 16) {
      offer<Tiles<Shuffle, Size, TileForm::wide, side, length>>();
    }
    // Squares of larger elements pack as a few channels do.
    if constexpr (has_lanes && Size == 1) {
      const Loop& first = first_column();
      if (rows_ == 16 && first.to == 16 && (job_.columns.depth == 1 || first.count % 16 == 0)) {
        offer<Tiles<Shuffle, Size, TileForm::packed, side, length>>();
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
    columns.is_buffered = this->uncrowded(columns, &Loop::to) < needed;
    // The buffer takes its share of the cache.
    if (columns.is_buffered && !rows.is_buffered) {
      job_.strip =
          detail::smaller(job_.strip, detail::larger(rows_held / 2 & -rows.tile, rows.tile));
    }
    // Only a side's last loop is cut, and the others may be too much for half of the buffer.
    const std::int64_t least_bytes = detail::larger(rows.inner, 2 * rows.tile) *
                                     detail::larger(columns.inner, 2 * columns.tile) * Size;
    rows.is_buffered =
        rows.is_buffered && (!columns.is_buffered || 2 * least_bytes <= copy_buffer_bytes);
  }

  /// Whether the matrix is a short run on both sides, and the next one lies elsewhere on either.
  bool is_scattered() const {
    const std::int64_t bytes = rows_ * columns_ * Size;
    if (bytes >= 1024 || job_.nest.depth < 3 || this->innermost().from != columns_ * Size) {
      return false;
    }
    const Loop& next = this->loop(job_.nest.depth - 3);
    return first_column().to == rows_ * Size && (next.from != bytes || next.to != bytes);
  }

  /// Strips that the processor can follow fill whole cache lines only with large elements, and even
  /// then are slow where they are short, or cut one side's single stream into many.
  bool needs_prefetch() const {
    const std::int64_t length = job_.columns.size() * Size;
    if (length < 200) {
      return is_scattered();
    }
    if (Size < 4) {
      return rows_ > prefetched_rows && (rows_ <= 128 || length <= 512);
    }
    if (rows_ > 64) {
      return length <= 512 && this->innermost().from == length;
    }
    return rows_ > 2 * prefetched_rows || (rows_ > 4 && length < 4096);
  }

  std::int64_t strip() const {
    if (job_.boxes != nullptr) {
      return max_block_side;
    }
    if (Size >= 4 && has_strips_ && bytes_ >= (rows_ > 64 ? 4 * far_bytes : cache_bytes)) {
      return prefetched_rows;
    }
    return detail::clamped<std::int64_t>((bytes_ < far_bytes ? 512 : 256) / Size, 64,
                                         max_block_side);
  }

  void choose_blocks() {
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    job_.wants_boxes = bytes_ >= cache_bytes && needs_prefetch();
    job_.strip = strip();
    if (bytes_ > unbuffered_copy_bytes) {
      avoid_crowding();
    }
    job_.is_even =
        (rows.depth == 1 || rows.is_buffered) && (columns.depth == 1 || columns.is_buffered);
    if (rows.is_buffered || columns.is_buffered) {
      const std::int64_t room =
          copy_buffer_bytes / (rows.is_buffered && columns.is_buffered ? 2 * Size : Size);
      job_.run = &BufferedBlocks<Tier>::run;
      this->cut(rows, detail::smaller(max_block_side, room / detail::smaller(columns_, square)));
      this->cut(columns, detail::smaller(max_block_side, room / rows.size()));
      return;
    }
    if (in_quads_ != nullptr && !job_.is_even && rows.size() <= job_.strip && has_quads(rows) &&
        has_quads(columns)) {
      job_.kernel = in_quads_;
    }
    if (!has_strips_ || job_.boxes != nullptr) {
      this->cut(rows, has_strips_ ? max_block_side : job_.strip);
      this->cut(columns, max_block_side);
      return;
    }
    job_.aligns = rows_ >= 8 * rows.tile && first_column().to % (rows.tile * Size) == 0;
    if (bytes_ > unbuffered_copy_bytes || !job_.is_even) {
      cut_for_strips();
    }
  }

  void cut_for_strips() {
    CopySide& columns = job_.columns;
    const bool is_from_memory = Size >= 4 && job_.strip == prefetched_rows && bytes_ >= far_bytes;
    // Where columns start alike on cache lines, a strip need not be long to fill its lines.
    if (bytes_ > unbuffered_copy_bytes && first_column().to % 64 == 0 &&
        this->uncrowded(columns, &Loop::to) >= 64) {
      job_.strip = detail::smaller<std::int64_t>(job_.strip, (Size == 2 ? 64 : 128) / Size);
    }
    // Short strips must follow each other closely, before their columns leave the cache.
    const bool splits_lines = job_.strip * Size <= 128 && job_.strip < job_.rows.size();
    if (job_.is_even && bytes_ < far_bytes && !splits_lines) {
      return;
    }
    const std::int64_t most = is_from_memory ? 1024 : splits_lines ? 128 : 1024 / Size;
    this->cut(job_.rows, max_block_side);
    this->cut(columns, job_.is_even || most == 128 ? most : max_block_side);
  }

  /// The part of the matrix that a cost is reckoned on.
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t best_ = 0;
  bool has_strips_ = false;
  BlockKernel in_quads_ = nullptr;
};

}  // namespace qnpu::simd
