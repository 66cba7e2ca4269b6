// Rewriting a nest of loops: into its simplest order, and into one thread's share.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/shape.hpp"
#include "qnpu/simd/loop_nest.hpp"

namespace qnpu::detail {

inline LoopNest nest_of(const Shape& shape, const Strides& from, const Strides& to) {
  LoopNest nest;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    nest.add({shape[axis], from[axis], to[axis], 0});
  }
  return nest;
}

/// Joins each loop with the one inside it where it carries on from that one's end.
inline void merge_neighbours(LoopNest& nest) {
  int kept = 0;
  for (int i = 0; i < nest.depth; ++i) {
    const Loop inner = nest.loops[i];
    Loop& outer = nest.loops[larger(kept - 1, 0)];
    if (kept > 0 && outer.from == inner.from * inner.count && outer.to == inner.to * inner.count &&
        outer.channel == inner.channel * inner.count) {
      outer = {outer.count * inner.count, inner.from, inner.to, inner.channel};
    } else {
      nest.loops[kept++] = inner;
    }
  }
  nest.depth = kept;
}

/// The same elements by the fewest loops, ordered so that one side is walked upwards through
/// memory. `side` is `&Loop::from` or `&Loop::to`.
inline void simplify(LoopNest& nest, std::int64_t Loop::*side) {
  for (int i = 0; i < nest.depth; ++i) {
    Loop loop = nest.loops[i];
    if (loop.*side < 0) {
      nest.advance(loop, loop.count - 1);
      loop = {loop.count, -loop.from, -loop.to, -loop.channel};
    }
    int place = i;
    for (; place > 0 && nest.loops[place - 1].*side < loop.*side; --place) {
      nest.loops[place] = nest.loops[place - 1];
    }
    nest.loops[place] = loop;
  }
  merge_neighbours(nest);
}

/// A part's share of one loop. The shares of a loop should be even, and be long runs on both sides.
inline LoopNest share_of(LoopNest nest, Part part) {
  if (nest.depth == 0) {
    nest.loops[nest.depth++] = {1, 0, 0, 0};
  }
  constexpr std::int64_t long_run = 4096;
  int best = 0;
  std::int64_t best_merit = -1;
  for (int i = 0; i < nest.depth; ++i) {
    const Loop& loop = nest.loops[i];
    const std::int64_t steps = loop.count / part.count;
    const auto source_step = loop.from == 0 ? loop.to : loop.from;
    const auto step =
        static_cast<std::int64_t>(smaller(magnitude(source_step), magnitude(loop.to)));
    const bool is_even = steps >= 4 || loop.count % part.count == 0;
    const std::int64_t merit =
        is_even ? long_run + smaller(steps * step, long_run) : smaller(loop.count, long_run);
    if (merit > best_merit) {
      best = i;
      best_merit = merit;
    }
  }
  Loop& loop = nest.loops[best];
  const Interval share = part.of(loop.count, loop.count / part.count >= 1024 ? 64 : 1);
  nest.advance(loop, share.size() > 0 ? share.begin : 0);
  loop.count = share.size();
  return nest;
}

}  // namespace qnpu::detail
