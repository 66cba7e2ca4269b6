// The rows and columns that suit each gather.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/copy/run_gather.hpp"
#include "qnpu/kernels/copy/run_sides.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

/// For a copy whose innermost loop has no gaps in the destination. Each `choose_` returns whether
/// its kernel fits.
template <class Tier>
class GatherChooser : CopySides<Tier> {
  using Base = CopySides<Tier>;
  using Base::bytes_;
  using Base::job_;
  using Base::loop;
  using typename Base::Loop;
  using Shuffle = typename Traits<Tier>::SmallShuffle;

 public:
  GatherChooser(CopyJob& job, std::int64_t bytes) : Base(job, bytes) {}

  /// For an `ElementGather` that takes `tile` rows at once.
  QNPU_NOINLINE bool choose_elements(BlockKernel kernel, std::int64_t tile) {
    constexpr std::int64_t long_loop = tuning::copy::long_gather_loop;
    CopySide& rows = job_.rows;
    CopySide& columns = job_.columns;
    this->restart();
    job_.kernel = kernel;
    for (const std::int64_t wanted : tuning::copy::wanted_gather_rows) {
      this->grow(rows, &Loop::to, wanted);
      if (rows.size() % 4 == 0) {
        break;
      }
    }
    if (const int place = this->nearest_free(); place >= 0) {
      columns.step = loop(place).from;
      columns.tile = long_loop;
      this->take(columns, place);
    }
    // Short blocks of rows make a long loop of layers, which stands in for a lack of columns.
    const bool is_narrow = columns.size() < long_loop;
    const bool needs_layers =
        is_narrow && rows.depth + columns.depth == job_.nest.depth && rows.chunk >= 2 * long_loop;
    const std::int64_t most = cached_rows(max_block_side);
    if (needs_layers || rows.size() > most) {
      const std::int64_t wanted =
          detail::smaller(most, is_narrow ? tuning::copy::wanted_gather_rows[0] : most);
      // So many steps make a multiple of four rows.
      const std::int64_t group = 4 >> detail::trailing_zeros(rows.inner | 4);
      rows.least = detail::divide_up(tile, rows.inner);
      rows.chunk = detail::smaller(rows.chunk, detail::larger(wanted / rows.inner & -group, group));
    }
    job_.strip = tuning::copy::gather_strip;
    if (bytes_ >= tuning::copy::beyond_l3_bytes && job_.boxes == nullptr) {
      job_.strip = detail::clamped<std::int64_t>(
          tuning::copy::far_gather_bytes / (rows.size() * job_.unit), 4, job_.strip);
    }
    return rows.size() >= tile;
  }

  /// In quarter cycles for 16 bytes.
  QNPU_NOINLINE std::int64_t cost_by_windows() {
    constexpr std::int64_t never = 1000;
    if (!Shuffle::permutes || job_.unit > 4 || bytes_ < tuning::copy::least_window_gather_bytes) {
      return never;
    }
    // The first 16 bytes of the destination stand for all.
    std::int64_t apart = 1;
    std::int64_t span = job_.unit;
    std::int64_t filled = job_.unit;
    for (int place = job_.nest.depth - 1; filled < 16; --place) {
      if (place < 0 || loop(place).to != filled) {
        return never;
      }
      const std::int64_t steps = detail::smaller(loop(place).count, (15 + filled) / filled);
      const std::int64_t stride = distance_of(loop(place).from);
      apart *= stride < 16 ? 1 : steps;
      span += stride < 16 ? (steps - 1) * stride : 0;
      filled *= steps;
    }
    windows_ = apart * ((span + 15) / 16);
    return tuning::copy::window_gather_cost(windows_, bytes_);
  }

  /// Only after `cost_by_windows` has found a cost.
  bool choose_windows() {
    if constexpr (Shuffle::permutes) {
      CopySide& rows = job_.rows;
      const std::int64_t most =
          detail::smaller(max_gather_bytes, tuning::copy::window_gather_bytes(windows_, bytes_)) /
          job_.unit;
      this->restart();
      if (this->arrange_by_destination(most / 2, most)) {
        this->cut(rows, cached_rows(rows.size()));
      }
      // Every block is whole, so they are evened out to keep the last one's overlap small.
      const std::int64_t count = loop(rows.loops[rows.depth - 1]).count;
      rows.least = rows.chunk = detail::divide_up(count, detail::divide_up(count, rows.chunk));
      std::int64_t span = job_.unit;
      for (int level = 0; level < rows.depth; ++level) {
        const Loop& current = loop(rows.loops[level]);
        const std::int64_t steps = level + 1 == rows.depth ? rows.chunk : current.count;
        span += (steps - 1) * distance_of(current.from);
      }
      job_.run = &run_by_windows;
      return rows.size() * job_.unit >= 16 && span >= 16 && span < 1 << 30;
    } else {
      return false;
    }
  }

 private:
  /// How many of the `wanted` rows stay cached while the columns go by.
  std::int64_t cached_rows(std::int64_t wanted) const {
    if (bytes_ <= unbuffered_copy_bytes) {
      return wanted;
    }
    const std::int64_t held = this->conflict_free(job_.rows, &Loop::from);
    return detail::smaller(wanted, detail::larger(held, 32 / job_.unit));
  }

  static void run_by_windows(const CopyJob& job, const std::byte* from, std::byte* to) {
    const BlockWalk<Tier> walk(job);
    WindowGather<Shuffle> gather(job, walk.row_starts());
    walk.feed(from, to, sink_of(gather));
    gather.finish();
  }

  /// How many windows of the source a gather needs for 16 bytes.
  std::int64_t windows_ = 0;
};

}  // namespace qnpu::simd
