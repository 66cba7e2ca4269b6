// A copy that outgrows the cache goes box by box, and fetches both sides of each box during the one
// before. Left alone, the processor follows few rows at once, and none that are short.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/copy/run_units.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

/// The places of a nest's loops, from the shortest step on one side to the longest.
template <class Tier>
struct LoopOrder {
  int places[detail::max_loops];

  QNPU_NOINLINE LoopOrder(const detail::LoopNest& nest, std::int64_t detail::Loop::*side) {
    QNPU_UNROLL_BY(1)
    for (int i = 0; i < nest.depth; ++i) {
      const std::int64_t step = distance_of(nest.loops[i].*side);
      int rank = i;
      for (; rank > 0 && distance_of(nest.loops[places[rank - 1]].*side) > step; --rank) {
        places[rank] = places[rank - 1];
      }
      places[rank] = i;
    }
  }
};

/// Cuts a copy into boxes whose runs are long on both sides.
template <class Tier>
QNPU_COLD CopyBoxes cut_into_boxes(const detail::LoopNest& nest, std::int64_t unit) {
  const LoopOrder<Tier> by_source(nest, &detail::Loop::from);
  const LoopOrder<Tier> by_target(nest, &detail::Loop::to);
  std::int64_t chunks[detail::max_loops];
  for (std::int64_t& chunk : chunks) {
    chunk = 1;
  }
  // The units of a side's run, and the loop that cuts it short.
  const auto run_of = [&](const LoopOrder<Tier>& order, int& place) {
    std::int64_t run = 1;
    QNPU_UNROLL_BY(1)
    for (int rank = 0; rank < nest.depth; ++rank) {
      place = order.places[rank];
      run *= chunks[place];
      if (chunks[place] < nest.loops[place].count) {
        break;
      }
    }
    return run;
  };
  for (std::int64_t bytes = unit; 3 * bytes < 2 * tuning::copy::box_bytes;) {
    int in_source = 0;
    int in_target = 0;
    const std::int64_t source_run = run_of(by_source, in_source);
    const int place = source_run < run_of(by_target, in_target) ? in_source : in_target;
    const std::int64_t count = nest.loops[place].count;
    bytes /= chunks[place];
    chunks[place] = count < 3 * chunks[place] + 1 ? count : 2 * chunks[place];
    bytes *= chunks[place];
  }
  CopyBoxes boxes{nest, {}};
  QNPU_UNROLL_BY(1)
  for (int rank = 0; rank < nest.depth; ++rank) {
    const int place = by_source.places[nest.depth - 1 - rank];
    const std::int64_t count = nest.loops[place].count;
    boxes.nest.loops[rank] = nest.loops[place];
    // Evened out, where that keeps much from being copied twice.
    const std::int64_t along = detail::divide_up(count, chunks[place]);
    boxes.chunks[rank] = along > 16 ? chunks[place] : detail::divide_up(count, along);
  }
  return boxes;
}

/// Steps through the boxes of a copy.
template <class Tier>
class BoxCursor {
 public:
  explicit BoxCursor(const CopyBoxes& boxes) : boxes_(boxes) {}

  std::int64_t from() const { return from_; }
  std::int64_t to() const { return to_; }

  /// After the last box it returns false, and is at the first again.
  QNPU_NOINLINE bool next() {
    QNPU_UNROLL_BY(1)
    for (int i = boxes_.nest.depth - 1; i >= 0; --i) {
      const detail::Loop& loop = boxes_.nest.loops[i];
      const std::int64_t left = loop.count - boxes_.chunks[i] - done_[i];
      const std::int64_t steps = left > 0 ? detail::smaller(left, boxes_.chunks[i]) : -done_[i];
      done_[i] += steps;
      from_ += steps * loop.from;
      to_ += steps * loop.to;
      if (left > 0) {
        return true;
      }
    }
    return false;
  }

 private:
  const CopyBoxes& boxes_;
  std::int64_t done_[detail::max_loops] = {};
  std::int64_t from_ = 0;
  std::int64_t to_ = 0;
};

/// Fetches one side of a box in the order of its addresses, a little at a time.
template <class Tier>
class BoxPrefetcher {
 public:
  QNPU_NOINLINE BoxPrefetcher(const detail::LoopNest& box, std::int64_t unit,
                              std::int64_t detail::Loop::*side)
      : cursor_(runs_), length_(unit) {
    const LoopOrder<Tier> order(box, side);
    int rank = 0;
    QNPU_UNROLL_BY(1)
    for (; rank < box.depth; ++rank) {
      const detail::Loop& loop = box.loops[order.places[rank]];
      const std::int64_t step = distance_of(loop.*side);
      if (step >= length_ + line) {
        break;
      }
      length_ += (loop.count - 1) * step;
      first_ += loop.*side < 0 ? (loop.count - 1) * loop.*side : 0;
    }
    QNPU_UNROLL_BY(1)
    for (int outer = box.depth - 1; outer >= rank; --outer) {
      runs_.chunks[runs_.nest.depth] = 1;
      const detail::Loop& loop = box.loops[order.places[outer]];
      runs_.nest.loops[runs_.nest.depth++] = {loop.count, loop.*side, 0, 0};
    }
    const std::int64_t fetched = runs_.nest.elements() * (length_ + line);
    pace_ = detail::divide_up(fetched * pace_unit, box.elements() * unit);
  }

  /// Turns to the box at `box`.
  QNPU_NOINLINE void aim(const std::byte* box) {
    while (is_open_) {
      is_open_ = cursor_.next();
    }
    origin_ = box + first_;
    is_open_ = true;
    credit_ = 0;
    start_run();
  }

  /// Fetches as much of it as `bytes` are of a box.
  QNPU_NOINLINE void advance(std::int64_t bytes) {
    credit_ += bytes * pace_ / pace_unit;
    while (is_open_ && credit_ > 0) {
      const std::uintptr_t stop =
          detail::smaller(stop_, address_ + static_cast<std::uintptr_t>(credit_));
      for (; address_ < stop; address_ += line, credit_ -= line) {
        detail::prefetch<2>(address_);
      }
      if (address_ >= stop_) {
        is_open_ = cursor_.next();
        start_run();
      }
    }
  }

 private:
  static constexpr int line = tuning::cache_line;
  static constexpr std::int64_t pace_unit = 64;

  QNPU_INLINE void start_run() {
    const auto start = reinterpret_cast<std::uintptr_t>(origin_ + cursor_.from());
    address_ = start - start % line;
    stop_ = start + static_cast<std::uintptr_t>(length_);
  }

  CopyBoxes runs_;
  BoxCursor<Tier> cursor_;
  /// The bytes of a run, and where the first starts.
  std::int64_t length_;
  std::int64_t first_ = 0;
  /// The bytes fetched for each `pace_unit` copied.
  std::int64_t pace_ = 0;
  std::int64_t credit_ = 0;
  const std::byte* origin_ = nullptr;
  std::uintptr_t address_ = 0;
  std::uintptr_t stop_ = 0;
  bool is_open_ = false;
};

/// Hands a box's blocks on in slices, and fetches a part of the next box before each.
template <class Tier>
struct BlockSlicer {
  const CopyJob& job;
  BoxPrefetcher<Tier>& sources;
  BoxPrefetcher<Tier>& targets;
  BlockSink sink;

  void operator()(const CopyBlock& block) const {
    const std::int64_t tile = job.columns.tile;
    const std::int64_t columns = block.columns.count;
    const std::int64_t wanted =
        detail::larger(tuning::copy::slice_bytes / (block.rows.count * block.unit) & -tile, tile);
    const std::int64_t layers = detail::larger<std::int64_t>(wanted / columns, 1);
    CopyBlock slice = block;
    slice.stacks.count = 1;
    for (std::int64_t stack = 0; stack < block.stacks.count; ++stack) {
      for (std::int64_t layer = 0; layer < block.layers.count; layer += layers) {
        slice.from = block.from + (stack * block.stacks.from + layer * block.layers.from);
        slice.to = block.to + (stack * block.stacks.to + layer * block.layers.to);
        slice.layers.count = detail::smaller(layers, block.layers.count - layer);
        slice.columns.starts = block.columns.starts;
        by_columns(slice, columns, job.is_buffered() ? columns : wanted);
      }
    }
  }

  /// The last slice also takes what would be too little for a tile.
  QNPU_INLINE void by_columns(CopyBlock& slice, std::int64_t left, std::int64_t width) const {
    while (true) {
      const bool is_last = left < width + job.columns.tile;
      slice.columns.count = is_last ? left : width;
      const std::int64_t bytes =
          slice.layers.count * slice.columns.count * slice.rows.count * slice.unit;
      sources.advance(bytes);
      targets.advance(bytes);
      sink.take(sink.state, slice);
      if (is_last) {
        return;
      }
      left -= width;
      slice.from += width * slice.columns.step;
      if (job.columns.depth == 1) {
        slice.to += width * slice.columns.pitch;
      } else {
        slice.columns.starts += width;
      }
    }
  }
};

}  // namespace qnpu::simd
