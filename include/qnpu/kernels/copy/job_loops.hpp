// A strided copy as nested loops, each with a count and a step on either side.
#pragma once

#include <cstdint>

#include "qnpu/core/integer.hpp"
#include "qnpu/kernels/common/loop.hpp"

namespace qnpu::detail {

/// NHWCB cuts four axes into nine, and the bytes of an element may be a tenth.
inline constexpr int max_loops = 10;

/// Outermost first. Entries from `depth` on are not set: clearing them would show in a tiny copy.
struct LoopNest {
  Loop loops[max_loops];
  int depth = 0;
  /// The offsets of the first element.
  std::int64_t from = 0;
  std::int64_t to = 0;
  std::int64_t channel = 0;

  /// Calls `extend()`, and then takes back the loops that it added and its moves of the first
  /// element. That is much cheaper than extending a copy.
  template <class Extend>
  void borrow(Extend extend) {
    const Loop before{depth, from, to, channel};
    extend();
    depth = static_cast<int>(before.count);
    from = before.from;
    to = before.to;
    channel = before.channel;
  }

  /// Leaves out a loop that runs once.
  void add(const Loop& loop) {
    if (loop.count != 1) {
      loops[depth++] = loop;
    }
  }

  /// Moves the first element by `steps` of `loop`.
  void advance(const Loop& loop, std::int64_t steps) {
    from += steps * loop.from;
    to += steps * loop.to;
    channel += steps * loop.channel;
  }

  std::int64_t elements() const {
    std::int64_t total = 1;
    for (int i = 0; i < depth; ++i) {
      total *= loops[i].count;
    }
    return total;
  }
};

/// Calls `visit(from, to, channel, inner)` with the offsets at which the innermost loop starts, and
/// with that loop. No loop may be empty. The last `skipped` loops are left to `visit`.
template <class Visit>
void for_each_run(const LoopNest& nest, Visit visit, int skipped = 0) {
  constexpr Loop once{1, 0, 0, 0};
  const int depth = nest.depth - skipped;
  const Loop inner = depth < 1 ? once : nest.loops[depth - 1];
  const Loop middle = depth < 2 ? once : nest.loops[depth - 2];
  std::int64_t left[max_loops];
  for (int level = 0; level < depth - 2; ++level) {
    left[level] = nest.loops[level].count;
  }
  Loop start{0, nest.from, nest.to, nest.channel};
  const auto step = [&](const Loop& loop, std::int64_t times) {
    start.from += times * loop.from;
    start.to += times * loop.to;
    start.channel += times * loop.channel;
  };
  while (true) {
    for (std::int64_t j = 0; j < middle.count; ++j) {
      visit(start.from + j * middle.from, start.to + j * middle.to,
            start.channel + j * middle.channel, inner);
    }
    int level = depth - 3;
    for (; level >= 0 && --left[level] == 0; --level) {
      left[level] = nest.loops[level].count;
      step(nest.loops[level], 1 - left[level]);
    }
    if (level < 0) {
      return;
    }
    step(nest.loops[level], 1);
  }
}

/// Calls `visit(from, to, channel)` with the offsets of each element.
template <class Visit>
void for_each_offset(const LoopNest& nest, Visit visit) {
  for_each_run(nest,
               [&](std::int64_t from, std::int64_t to, std::int64_t channel, const Loop& run) {
                 for (std::int64_t i = 0; i < run.count; ++i) {
                   visit(from + i * run.from, to + i * run.to, channel + i * run.channel);
                 }
               });
}

}  // namespace qnpu::detail
