// How a copy's loops are dealt out to its rows and columns, and how those are cut into blocks.
#pragma once

#include <cstdint>

#include "qnpu/kernels/copy/run_buffered.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

template <class Tier>
class CopySides {
 protected:
  using Loop = detail::Loop;
  using Step = std::int64_t Loop::*;

  CopySides(CopyJob& job, std::int64_t bytes) : job_(job), bytes_(bytes) {}

  const Loop& loop(int place) const { return job_.nest.loops[place]; }
  const Loop& innermost() const { return loop(job_.nest.depth - 1); }
  const Loop& first_column() const { return loop(job_.columns.loops[0]); }
  bool is_free(int place) const { return (job_.taken >> place & 1) == 0; }

  std::int64_t uncut_size(const CopySide& side) const {
    return side.depth == 0 ? 1 : side.inner * loop(side.loops[side.depth - 1]).count;
  }

  bool outgrows_cache() const {
    return Traits<Tier>::TileShuffle::streams && bytes_ >= tuning::copy::beyond_l3_bytes;
  }

  QNPU_INLINE void clear(CopySide& side) const {
    side.depth = 0;
    side.is_buffered = false;
    side.inner = side.chunk = side.least = side.tile = 1;
    side.step = job_.unit;
  }

  QNPU_INLINE void restart() {
    clear(job_.rows);
    clear(job_.columns);
    job_.run = &BlockWalk<Tier>::run;
    job_.strip = job_.repeats = 1;
    job_.taken = 0;
    job_.streams = job_.is_even = job_.aligns = false;
  }

  QNPU_INLINE void take(CopySide& side, int place) {
    side.inner *= side.chunk;
    side.chunk = loop(place).count;
    side.loops[side.depth++] = static_cast<std::uint8_t>(place);
    job_.taken |= 1U << place;
  }

  /// Adds the free loop that continues a side evenly, if there is one.
  QNPU_INLINE bool extend(CopySide& side, Step step) {
    const std::int64_t wanted = side.size() * side.step;
    for (int place = job_.nest.depth - 1; place >= 0; --place) {
      if (loop(place).*step == wanted && is_free(place)) {
        take(side, place);
        return true;
      }
    }
    return false;
  }

  QNPU_INLINE void grow(CopySide& side, Step step, std::int64_t wanted) {
    while (side.size() < wanted && extend(side, step)) {
    }
  }

  /// Cuts a side into blocks of at most `most` entries, but of no fewer than a tile.
  static QNPU_INLINE void cut(CopySide& side, std::int64_t most) {
    if (side.size() <= most) {
      return;
    }
    const bool is_single = side.inner == 1;
    side.least = detail::smaller(side.chunk,
                                 is_single ? side.tile : detail::divide_up(side.tile, side.inner));
    side.chunk = detail::larger(is_single ? most & -side.tile : most / side.inner, side.least);
  }

  /// How many rows or columns the first-level cache holds before a set overflows.
  std::int64_t conflict_free(const CopySide& side, Step step) const {
    std::int64_t ways = tuning::l1_ways;
    constexpr std::int64_t way = tuning::l1_way_bytes;
    std::int64_t entries = 1;
    for (int level = 0; level < side.depth; ++level) {
      const Loop& current = loop(side.loops[level]);
      const std::int64_t stride = distance_of(current.*step);
      const bool nearly_a_way = stride > way / 2 && (stride + 8) % way <= 16;
      const int sets_log =
          nearly_a_way ? 0 : detail::trailing_zeros(way) - detail::trailing_zeros(stride | way);
      if (stride != 0 && current.count > ways << sets_log) {
        return entries * (ways << sets_log);
      }
      ways /= stride == 0 ? 1 : ((current.count - 1) >> sets_log) + 1;
      entries *= current.count;
    }
    return detail::highest<std::int64_t>;
  }

  /// The place of the free loop with the shortest step in the source, or -1 if none is free.
  QNPU_INLINE int nearest_free() const {
    int place = -1;
    std::int64_t nearest = detail::highest<std::int64_t>;
    for (int i = 0; i < job_.nest.depth; ++i) {
      if (is_free(i) && distance_of(loop(i).from) <= nearest) {
        nearest = distance_of(loop(i).from);
        place = i;
      }
    }
    return place;
  }

  /// For the kernels that take any strides: the rows are the destination's innermost free loops,
  /// and the columns the source's among the rest. Returns whether the columns lie closer together
  /// in the source than the rows do, so that blocks must be short to keep their cache lines.
  bool arrange_by_destination(std::int64_t wanted_rows, std::int64_t most_rows) {
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    int place = job_.nest.depth - 1;
    place -= is_free(place) ? 0 : 1;
    if (place < 0) {
      return false;
    }
    rows.step = loop(place).to;
    const std::int64_t row_distance = distance_of(loop(place).from);
    take(rows, place);
    grow(rows, &Loop::to, wanted_rows);
    place = nearest_free();
    const bool transposes = place >= 0 && distance_of(loop(place).from) < row_distance;
    if (place >= 0 && (transposes || rows.size() <= most_rows)) {
      columns.step = loop(place).from;
      take(columns, place);
      grow(columns, &Loop::from, tuning::copy::wanted_side);
      cut(columns, tuning::copy::short_side);
    }
    cut(rows, most_rows);
    return transposes;
  }

  CopyJob& job_;
  std::int64_t bytes_;
};

}  // namespace qnpu::simd
