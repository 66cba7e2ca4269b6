// The order, strips and bands in which the plain loops take a copy.
#pragma once

#include <cstdint>
#include <utility>

#include "qnpu/kernels/copy/job.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// A short loop takes longer to start than to run. So where the last two of `depth` loops are
/// short, a longer one that stays within the cache takes the place of the first of them.
template <class AnyLoop>
QNPU_INLINE void lengthen_rows(AnyLoop* loops, int depth) {
  AnyLoop& rows = loops[depth - 2];
  const auto is_short = [&] {
    return rows.count < tuning::copy::few_plain_rows &&
           rows.count * loops[depth - 1].count < tuning::copy::short_side;
  };
  for (int i = depth - 3; i >= 0 && is_short(); --i) {
    const auto step =
        static_cast<std::int64_t>(larger(magnitude(loops[i].from), magnitude(loops[i].to)));
    if (loops[i].count > rows.count && loops[i].count * step <= tuning::l1_bytes / 2) {
      std::swap(loops[i], rows);
    }
  }
}

/// Of the loops up to `last`, the one that reads nearest. A very short one is passed over.
inline int nearest_loop(const Loop* loops, int last) {
  int nearest = last;
  for (int i = last - 1; i >= 0; --i) {
    if (magnitude(loops[i].from) < magnitude(loops[nearest].from) && loops[i].count >= 4) {
      nearest = i;
    }
  }
  return nearest;
}

/// About how many pages `count` steps of a loop read.
constexpr std::int64_t pages_read(const Loop& loop, std::int64_t count) {
  const auto step = static_cast<std::int64_t>(magnitude(loop.from));
  return 1 + (count - 1) * smaller(step, tuning::page_bytes) / tuning::page_bytes;
}

/// Once the inner loops have written a few cache lines, the loop that reads nearest comes next, so
/// that the lines which they read are still cached. It comes sooner where they would read more
/// pages than the TLB holds. The job has at least two loops.
QNPU_NOINLINE inline void order_plain_loops(simd::CopyJob& job, std::int64_t bytes) {
  Loop* const loops = job.nest.loops;
  const Loop& inner = loops[job.nest.depth - 1];
  int place = job.nest.depth - 2;
  std::int64_t units = inner.count;
  // Beyond the cache, each strip and each loop that is passed over is another pass through memory.
  const std::int64_t most =
      tuning::copy::plain_strip * (bytes < tuning::copy::beyond_l2_bytes ? 1 : 4);
  if (inner.from % tuning::copy::conflicting_stride == 0) {
    job.strip = tuning::copy::short_side;
  } else if (inner.count <= most) {
    job.strip = most;
  }
  const bool reuses_pages =
      loops[nearest_loop(loops, place)].count >= tuning::copy::least_page_uses;
  std::int64_t pages = pages_read(inner, smaller(inner.count, job.strip));
  if (reuses_pages && pages > tuning::copy::most_plain_pages) {
    const auto steps_per_page =
        static_cast<std::int64_t>(tuning::page_bytes / magnitude(inner.from));
    job.strip = smaller(job.strip,
                        tuning::copy::plain_strip_pages * larger<std::int64_t>(steps_per_page, 1));
  }
  while (place > 0 && units * job.unit < most && units * loops[place].count <= most) {
    pages *= pages_read(loops[place], loops[place].count);
    job.is_banded = reuses_pages && pages > tuning::copy::most_plain_pages;
    if (job.is_banded) {
      break;
    }
    units *= loops[place--].count;
  }
  if (job.is_banded || units * job.unit >= tuning::copy::least_plain_written_bytes) {
    for (int i = nearest_loop(loops, place); i < place; ++i) {
      std::swap(loops[i], loops[i + 1]);
    }
  }
  lengthen_rows(loops, job.nest.depth);
}

}  // namespace qnpu::detail
