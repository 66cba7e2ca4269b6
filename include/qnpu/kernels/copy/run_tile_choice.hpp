// Which form of tile transposes a copy fastest.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/copy/run_tile_blocks.hpp"
#include "qnpu/kernels/copy/run_tiles.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

/// Costs are estimates in quarter cycles.
template <class Tier, int Size>
class TileChooser : CopySides<Tier> {
  using Base = CopySides<Tier>;
  using Base::bytes_;
  using Base::first_column;
  using Base::job_;
  using typename Base::Loop;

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
    offer_forms<typename Traits<Tier>::TileShuffle>();
    if constexpr (!std::is_same_v<typename Traits<Tier>::TileShuffle,
                                  typename Traits<Tier>::SmallShuffle>) {
      offer_forms<typename Traits<Tier>::SmallShuffle>();
    }
    if constexpr (Size <= 4) {
      offer_small<side, (Size == 4 ? side : side / 2)>();
    }
    if (best_ == to_beat) {
      return false;
    }
    if constexpr (Traits<Tier>::TileShuffle::bytes < 64 && (Size == 4 || Size == 8)) {
      using Kernel =
          Tiles<typename Traits<Tier>::TileShuffle, Size, TileForm::tall, 64 / Size, side>;
      if (bytes_ > unbuffered_copy_bytes &&
          this->conflict_free(job_.rows, &Loop::from) >= Kernel::rows) {
        best_ += best_ / 16;
        offer<Kernel>();
      }
    }
    TileBlocks<Tier>(job_, bytes_, has_strips_).choose();
    if (in_quads_ != nullptr && !job_.is_even && !job_.is_buffered() &&
        job_.rows.size() <= job_.strip && has_quads(job_.rows) && has_quads(job_.columns)) {
      job_.kernel = in_quads_;
    }
    return true;
  }

 private:
  static constexpr int side = 16 / Size;

  bool has_quads(const CopySide& along) const {
    return along.depth == 1 || this->loop(along.loops[0]).count % 4 == 0;
  }

  bool grow_sides() {
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    constexpr std::int64_t square = square_block_side(Size);
    const std::int64_t enough = bytes_ < tuning::copy::beyond_l2_bytes / 4 ? square / 2 : square;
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

  /// Whether a kernel fits and is the cheapest so far.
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
    return true;
  }

  template <class Kernel, bool HasStrips>
  QNPU_INLINE void adopt() {
    job_.rows.tile = Kernel::rows;
    job_.columns.tile = Kernel::columns;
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
        2 * (detail::trailing_zeros(side) + 1) + (stores_apart ? 3 : 1) * (Kernel::lanes - 1);
    constexpr int vectors = Kernel::rows * Kernel::columns / (side * Kernel::lanes);
    if (wins<Kernel>(tuning::copy::matrix_cost, tuning::copy::tile_cost + vectors * per_vector)) {
      // The others gain nothing from strips or from aligned stores, and would pay for their loops.
      constexpr bool has_strips = side > 1 && Kernel::form != TileForm::packed;
      adopt<Kernel, has_strips>();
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
    using Kernel = Tiles<typename Traits<Tier>::NarrowShuffle, Size, TileForm::tall, Rows, Columns>;
    constexpr int loads = Rows * (Columns * Size < 4 ? 6 : 2);
    constexpr int stores = Columns * (Rows * Size == 4 ? 4 : 3);
    constexpr int shuffles = Rows * Columns * Size / 4;
    const int lookups = job_.rows.depth + job_.columns.depth > 2 ? (Rows + Columns) / 2 : 0;
    if (wins<Kernel>(tuning::copy::small_matrix_cost,
                     tuning::copy::small_tile_cost + loads + stores + shuffles + lookups)) {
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

  /// The part of the matrix that a cost is reckoned on.
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t best_ = 0;
  bool has_strips_ = false;
  /// The best kernel's twin for sides that are even within each four, if it has one.
  BlockKernel in_quads_ = nullptr;
};

}  // namespace qnpu::simd
