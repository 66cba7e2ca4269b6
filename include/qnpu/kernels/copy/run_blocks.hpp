// The walk of a copy over its blocks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/copy/run_boxes.hpp"
#include "qnpu/kernels/copy/run_units.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

/// The most rows or columns of a block, where the kernel needs their table.
inline constexpr std::int64_t max_block_side = 256;

/// Where each row or column of a block starts.
template <class Tier>
struct StartTable {
  std::int64_t starts[max_block_side];

  QNPU_NOINLINE void fill(const CopyJob& job, const CopySide& side,
                          std::int64_t detail::Loop::*step) {
    starts[0] = 0;
    std::int64_t size = 1;
    for (int level = 0; level < side.depth; ++level) {
      const detail::Loop& loop = job.nest.loops[side.loops[level]];
      const std::int64_t count = level + 1 == side.depth ? side.chunk : loop.count;
      const std::int64_t stride = loop.*step;
      if (size == 1) {
        fill_evenly(detail::smaller(count, max_block_side), stride);
      }
      // Each pass doubles what is there.
      for (std::int64_t steps = 1; steps < count && size > 1; steps *= 2) {
        std::int64_t* const QNPU_RESTRICT next = hidden(starts + steps * size);
        const std::int64_t more = detail::smaller(steps, count - steps) * size;
        for (std::int64_t i = 0; i < more; ++i) {
          next[i] = starts[i] + steps * stride;
        }
      }
      size *= count;
    }
  }

  QNPU_INLINE void fill_evenly(std::int64_t size, std::int64_t pitch) {
    for (std::int64_t i = 0; i < size; ++i) {
      starts[i] = i * pitch;
    }
  }
};

template <class Tier>
class BlockWalk {
 public:
  /// For an even matrix that is one block.
  static void run_directly(const CopyJob& job, const std::byte* from, std::byte* to) {
    job.kernel(whole_block(job, from + job.nest.from, to + job.nest.to));
  }

  static void run(const CopyJob& job, const std::byte* from, std::byte* to) {
    auto run_kernel = [&job](const CopyBlock& block) { job.kernel(block); };
    BlockWalk(job).feed(from, to, sink_of(run_kernel));
    if (job.streams) {
      Units<Tier>::Shuffle::finish_streams();
    }
  }

  explicit BlockWalk(const CopyJob& job) : job_(job) {
    if (!job.is_even || job.rows.is_buffered) {
      rows_.fill(job, job.rows, &Loop::from);
    }
    if (!job.is_even || job.columns.is_buffered) {
      columns_.fill(job, job.columns, &Loop::to);
    }
  }

  const std::int64_t* row_starts() const { return rows_.starts; }

  QNPU_INLINE void feed(const std::byte* from, std::byte* to, BlockSink sink) const {
    if (job_.boxes == nullptr) {
      feed_blocks(from + job_.nest.from, to + job_.nest.to, sink);
    } else {
      feed_boxes(from + job_.nest.from, to + job_.nest.to, sink);
    }
  }

 private:
  using Loop = detail::Loop;

  static QNPU_INLINE const Loop& cut_loop(const CopyJob& job, const CopySide& side) {
    static constexpr Loop once{1, 0, 0, 0};
    return side.depth == 0 ? once : job.nest.loops[side.loops[side.depth - 1]];
  }

  static QNPU_INLINE CopyBlock whole_block(const CopyJob& job, const std::byte* from,
                                           std::byte* to) {
    return {from,
            to,
            {job.rows.size(), nullptr, cut_loop(job, job.rows).from, job.rows.step},
            {job.columns.size(), nullptr, cut_loop(job, job.columns).to, job.columns.step},
            {1, 0, 0, 0},
            {1, 0, 0, 0},
            job.unit * job.repeats,
            job.strip,
            job.is_even,
            job.aligns};
  }

  /// The innermost loops are those that go on where either side left off.
  static QNPU_INLINE void insert_by_nearness(detail::LoopNest& nest, const Loop& loop) {
    const auto distance = [](const Loop& other) {
      return detail::smaller(distance_of(other.from), distance_of(other.to));
    };
    int place = nest.depth++;
    for (; place > 0 && distance(nest.loops[place - 1]) < distance(loop); --place) {
      nest.loops[place] = nest.loops[place - 1];
    }
    nest.loops[place] = loop;
  }

  /// Unless it is buffered, a matrix that is one block comes with the two innermost other loops.
  QNPU_NOINLINE void feed_blocks(const std::byte* from, std::byte* to, BlockSink sink) const {
    const CopySide& rows = job_.rows;
    const CopySide& columns = job_.columns;
    const Loop& down = cut_loop(job_, rows);
    const Loop& across = cut_loop(job_, columns);
    CopyBlock block = whole_block(job_, from, to);
    block.rows.starts = rows_.starts;
    block.columns.starts = columns_.starts;
    detail::LoopNest outer;
    for (int i = 0; i < job_.nest.depth; ++i) {
      if ((job_.taken >> i & 1) == 0) {
        insert_by_nearness(outer, job_.nest.loops[i]);
      }
    }
    const bool is_one_block = rows.chunk == down.count && columns.chunk == across.count;
    if (!job_.is_buffered() && is_one_block && outer.depth > 0) {
      block.layers = outer.loops[--outer.depth];
      if (outer.depth > 0) {
        block.stacks = outer.loops[--outer.depth];
      }
    }
    // With few columns, the whole blocks of a long row loop are layers too.
    const bool stacks_rows = !job_.is_buffered() && !is_one_block && columns.chunk == across.count;
    const std::int64_t stacked = stacks_rows ? down.count / rows.chunk : 0;
    // The rest of the rows then comes after the whole stack, which must still be cached.
    if (stacks_rows && outer.depth > 0 &&
        outer.loops[outer.depth - 1].count * down.count * rows.inner * columns.size() <=
            tuning::copy::cached_stack_units) {
      block.stacks = outer.loops[--outer.depth];
    }
    detail::for_each_offset(outer, [&](std::int64_t source, std::int64_t target, std::int64_t) {
      if (stacked > 0) {
        block.from = from + source;
        block.to = to + target;
        block.rows.count = rows.size();
        block.layers = {stacked, rows.chunk * down.from, rows.chunk * down.to, 0};
        sink.take(sink.state, block);
        block.layers.count = 1;
      }
      for (std::int64_t j = stacked * rows.chunk; j < down.count; j += rows.chunk) {
        const std::int64_t row = detail::smaller(j, down.count - rows.least);
        block.rows.count = detail::smaller(rows.chunk, down.count - row) * rows.inner;
        for (std::int64_t i = 0; i < across.count; i += columns.chunk) {
          const std::int64_t column = detail::smaller(i, across.count - columns.least);
          block.columns.count =
              detail::smaller(columns.chunk, across.count - column) * columns.inner;
          block.from = from + (source + column * across.from + row * down.from);
          block.to = to + (target + column * across.to + row * down.to);
          sink.take(sink.state, block);
        }
      }
    });
  }

  QNPU_COLD QNPU_NOINLINE void feed_boxes(const std::byte* from, std::byte* to,
                                          BlockSink sink) const {
    BoxPrefetcher<Tier> sources(job_.nest, job_.unit, &Loop::from);
    BoxPrefetcher<Tier> targets(job_.nest, job_.unit, &Loop::to);
    BlockSlicer<Tier> slicer{job_, sources, targets, sink};
    BoxCursor<Tier> cursor(*job_.boxes);
    for (bool goes_on = true; goes_on;) {
      const std::int64_t source = cursor.from();
      const std::int64_t target = cursor.to();
      goes_on = cursor.next();
      if (goes_on) {
        sources.aim(from + cursor.from());
        targets.aim(to + cursor.to());
      }
      feed_blocks(from + source, to + target, sink_of(slicer));
    }
  }

  const CopyJob& job_;
  StartTable<Tier> rows_;
  StartTable<Tier> columns_;
};

}  // namespace qnpu::simd
