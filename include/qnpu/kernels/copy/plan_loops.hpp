// Rewriting a nest of loops: into its simplest order, and into one thread's share.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/shape.hpp"
#include "qnpu/kernels/copy/job_loops.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

inline LoopNest nest_of(const Shape& shape, const Strides& from, const Strides& to) {
  LoopNest nest;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    nest.add({shape[axis], from[axis], to[axis], 0});
  }
  return nest;
}

/// Whether a step of `outer` carries on from the end of `inner`.
constexpr bool continues(const Loop& outer, const Loop& inner) {
  return outer.from == inner.from * inner.count && outer.to == inner.to * inner.count &&
         outer.channel == inner.channel * inner.count;
}

/// Joins each loop with the one inside it where it continues that one.
inline void merge_neighbours(LoopNest& nest) {
  int kept = 0;
  for (int i = 0; i < nest.depth; ++i) {
    const Loop inner = nest.loops[i];
    Loop& outer = nest.loops[larger(kept - 1, 0)];
    if (kept > 0 && continues(outer, inner)) {
      outer = {outer.count * inner.count, inner.from, inner.to, inner.channel};
    } else {
      nest.loops[kept++] = inner;
    }
  }
  nest.depth = kept;
}

/// Sets `simple` to the same elements by the fewest loops, ordered so that one side is walked
/// upwards through memory. `side` is `&Loop::from` or `&Loop::to`. Offsets are multiplied by
/// `scale`.
///
/// It moves no loop that it has just written: that stalls, and would show in a tiny copy.
inline void simplify(const LoopNest& nest, std::int64_t Loop::*side, std::int64_t scale,
                     LoopNest& simple) {
  const Loop* order[max_loops];
  bool is_sorted = true;
  for (int i = 0; i < nest.depth; ++i) {
    order[i] = &nest.loops[i];
    is_sorted =
        is_sorted && (i == 0 || magnitude(order[i - 1]->*side) >= magnitude(order[i]->*side));
  }
  for (int i = 0; !is_sorted && i < nest.depth; ++i) {
    int rank = 0;
    for (int j = 0; j < nest.depth; ++j) {
      const std::uint64_t other = magnitude(nest.loops[j].*side) + (j < i ? 1 : 0);
      rank += other > magnitude(nest.loops[i].*side) ? 1 : 0;
    }
    order[rank] = &nest.loops[i];
  }
  simple.from = nest.from * scale;
  simple.to = nest.to * scale;
  simple.channel = nest.channel;
  int depth = 0;
  for (int i = 0; i < nest.depth; ++i) {
    const Loop& given = *order[i];
    Loop loop{given.count, given.from * scale, given.to * scale, given.channel};
    if (given.*side < 0) {
      simple.advance(loop, loop.count - 1);
      loop = {loop.count, -loop.from, -loop.to, -loop.channel};
    }
    if (depth > 0 && continues(simple.loops[depth - 1], loop)) {
      loop.count *= simple.loops[--depth].count;
    }
    if (loop.count != 1) {
      simple.loops[depth++] = loop;
    }
  }
  simple.depth = depth;
}

/// A part's share of one loop. The shares of a loop should be even, and be long runs on both sides.
QNPU_COLD inline LoopNest share_of(LoopNest nest, Part part) {
  if (nest.depth == 0) {
    nest.loops[nest.depth++] = {1, 0, 0, 0};
  }
  int best = 0;
  std::int64_t best_merit = -1;
  for (int i = 0; i < nest.depth; ++i) {
    const Loop& loop = nest.loops[i];
    const std::int64_t steps = loop.count / part.count;
    const auto source_step = loop.from == 0 ? loop.to : loop.from;
    const auto step =
        static_cast<std::int64_t>(smaller(magnitude(source_step), magnitude(loop.to)));
    const bool is_even = steps >= 4 || loop.count % part.count == 0;
    const std::int64_t merit = is_even ? tuning::copy::long_share_bytes +
                                             smaller(steps * step, tuning::copy::long_share_bytes)
                                       : smaller(loop.count, tuning::copy::long_share_bytes);
    if (merit > best_merit) {
      best = i;
      best_merit = merit;
    }
  }
  Loop& loop = nest.loops[best];
  const Interval share = part.of(
      loop.count,
      loop.count / part.count >= tuning::copy::aligned_share_steps ? tuning::cache_line : 1);
  nest.advance(loop, share.size() > 0 ? share.begin : 0);
  loop.count = share.size();
  return nest;
}

}  // namespace qnpu::detail
