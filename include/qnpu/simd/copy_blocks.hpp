// The walk of a copy over its blocks. A block goes through a buffer where the kernel could not
// touch the tensors themselves safely, or not quickly.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/simd/copy_gather.hpp"
#include "qnpu/simd/copy_tiles.hpp"

namespace qnpu::simd {

/// The most rows or columns of a block, where the kernel needs their table.
inline constexpr std::int64_t max_block_side = 256;
/// The most bytes of a block that may go through a buffer.
inline constexpr std::int64_t max_block_bytes = 16384;
/// The longest side of a tile, in elements or in bytes.
inline constexpr std::int64_t max_tile_side = 64;
/// Past this, source and destination push each other out of a usual last-level cache.
inline constexpr std::int64_t cache_bytes = 12 << 20;
/// How many rows the processor's prefetcher follows through memory at once.
inline constexpr std::int64_t prefetched_rows = 16;

/// Fetches the rows of a later block from memory, where they are too many or too short for the
/// processor to foresee. It takes the blocks to go on as the last two did.
template <class Tier>
class Lookahead {
 public:
  QNPU_INLINE explicit Lookahead(const CopyJob& job) {
    if (job.nest.elements() * job.unit < cache_bytes || !job.rows.needs_table ||
        job.rows.is_buffered || job.columns.step <= 0 || job.columns.step > 16) {
      return;
    }
    constexpr std::int64_t bytes_ahead = 2048;
    const std::int64_t bytes = job.rows.size() * job.columns.size() * job.unit;
    if (2 * bytes < bytes_ahead) {
      blocks_ = static_cast<std::uintptr_t>(bytes_ahead / bytes);
    } else if (job.rows.size() > prefetched_rows && job.columns.size() * job.columns.step >= 128) {
      blocks_ = 1;
    }
  }

  QNPU_INLINE void after(const CopyBlock& block) {
    if (blocks_ == 0) {
      return;
    }
    // The guess may lie outside the source, which an integer may do and a pointer may not.
    const auto here = reinterpret_cast<std::uintptr_t>(block.from);
    const std::uintptr_t later = here + blocks_ * (here - previous_);
    previous_ = here;
    const std::int64_t length = block.columns.count * block.columns.step;
    for (std::int64_t row = 0; row < block.rows.count; ++row) {
      for (std::int64_t i = 0; i < length; i += 64) {
        const auto address = later + static_cast<std::uintptr_t>(block.rows.starts[row] + i);
        __builtin_prefetch(detail::bit_cast<const void*>(address));
      }
    }
  }

 private:
  std::uintptr_t blocks_ = 0;
  std::uintptr_t previous_ = 0;
};

/// Where each row or column of a block starts. The entries that a tile can reach beyond either end
/// repeat the nearest one.
template <class Tier>
class StartTable {
 public:
  const std::int64_t* starts() const { return entries_ + max_tile_side; }

  void fill(const CopyJob& job, const CopySide& side, std::int64_t detail::Loop::*step) {
    std::int64_t* const table = entries_ + max_tile_side;
    table[0] = 0;
    if (!side.needs_table) {
      return;
    }
    std::int64_t size = 1;
    for (int level = 0; level < side.depth; ++level) {
      const detail::Loop& loop = job.nest.loops[side.loops[level]];
      const std::int64_t count = level + 1 == side.depth ? side.chunk : loop.count;
      const std::int64_t stride = loop.*step;
      std::int64_t* next = table + size;
      for (std::int64_t i = 1; i < count && size == 1; ++i) {
        table[i] = i * stride;
      }
      for (std::int64_t i = 1; i < count && size > 1; ++i) {
        for (std::int64_t inner = 0; inner < size; ++inner) {
          *next++ = hidden(table)[inner] + i * stride;
        }
      }
      size *= count;
    }
    finish(size, side.tile);
  }

  void fill_evenly(std::int64_t size, std::int64_t pitch, std::int64_t tile) {
    for (std::int64_t i = 0; i < size; ++i) {
      entries_[max_tile_side + i] = i * pitch;
    }
    finish(size, tile);
  }

 private:
  void finish(std::int64_t size, std::int64_t tile) {
    for (std::int64_t i = size - tile; i < 0; ++i) {
      entries_[max_tile_side + i] = 0;
      entries_[max_tile_side + tile + i] = entries_[max_tile_side + size - 1];
    }
  }

  std::int64_t entries_[max_tile_side + max_block_side];
};

template <class Tier>
class BlockWalk {
 public:
  static void run(const CopyJob& job, const std::byte* from, std::byte* to) {
    const BlockWalk walk(job);
    if (job.rows.is_buffered || job.columns.is_buffered || walk.missing_columns() > 0) {
      walk.run_with_care(from, to);
    } else {
      walk.for_each_block(from, to, true, job.kernel);
    }
  }

  /// The same for a job whose every block has all its rows.
  static void gather(const CopyJob& job, const std::byte* from, std::byte* to) {
    const BlockWalk walk(job);
    RowGather<typename ShufflesOf<Tier>::SmallTiles> kernel(walk.rows_.starts(), job.rows.size(),
                                                            job.unit);
    Lookahead<Tier> lookahead(job);
    walk.for_each_block(from, to, true, [&](const CopyBlock& block) {
      lookahead.after(block);
      kernel.add(block);
    });
    kernel.finish();
  }

 private:
  using Loop = detail::Loop;
  using Moves = Units<Tier>;

  explicit BlockWalk(const CopyJob& job) : job_(job) {
    rows_.fill(job, job.rows, &Loop::from);
    columns_.fill(job, job.columns, &Loop::to);
  }

  static QNPU_INLINE bool is_even(const CopySide& side) {
    return (side.depth == 1 || side.is_buffered) && side.size() >= side.tile;
  }
  std::int64_t missing_columns() const { return job_.columns.tile - job_.columns.size(); }

  QNPU_INLINE const Loop& cut_loop(const CopySide& side) const {
    static constexpr Loop once{1, 0, 0, 0};
    return side.depth == 0 ? once : job_.nest.loops[side.loops[side.depth - 1]];
  }

  /// The innermost loops are those that go on where either side left off.
  static QNPU_INLINE void insert_by_nearness(detail::LoopNest& nest, const Loop& loop) {
    const auto distance = [](const Loop& other) {
      return detail::smaller(detail::magnitude(other.from), detail::magnitude(other.to));
    };
    int place = nest.depth++;
    for (; place > 0 && distance(nest.loops[place - 1]) < distance(loop); --place) {
      nest.loops[place] = nest.loops[place - 1];
    }
    nest.loops[place] = loop;
  }

  /// With `stacks`, a matrix that is one block comes with all the layers of the innermost loop.
  template <class Visit>
  QNPU_INLINE void for_each_block(const std::byte* from, std::byte* to, bool stacks,
                                  Visit visit) const {
    const CopySide& rows = job_.rows;
    const CopySide& columns = job_.columns;
    const Loop& down = cut_loop(rows);
    const Loop& across = cut_loop(columns);
    CopyBlock block{from,
                    to,
                    {0, rows_.starts(), down.from, rows.step},
                    {0, columns_.starts(), across.to, columns.step},
                    {1, 0, 0, 0},
                    {1, 0, 0, 0},
                    job_.unit * job_.repeats,
                    job_.strip,
                    is_even(rows) && is_even(columns),
                    job_.aligns};
    detail::LoopNest outer;
    outer.from = job_.nest.from;
    outer.to = job_.nest.to;
    for (int i = 0; i < job_.nest.depth; ++i) {
      if ((job_.taken >> i & 1) == 0) {
        insert_by_nearness(outer, job_.nest.loops[i]);
      }
    }
    const bool is_one_block = rows.chunk == down.count && columns.chunk == across.count;
    if (stacks && is_one_block && outer.depth > 0) {
      block.layers = outer.loops[--outer.depth];
      if (outer.depth > 0) {
        block.stacks = outer.loops[--outer.depth];
      }
    }
    // Without columns, the whole blocks of a long row loop are layers too.
    const std::int64_t stacked =
        stacks && columns.depth == 0 && !is_one_block ? down.count / rows.chunk : 0;
    detail::for_each_offset(outer, [&](std::int64_t source, std::int64_t target, std::int64_t) {
      if (stacked > 0) {
        block.from = from + source;
        block.to = to + target;
        block.rows.count = rows.size();
        block.columns.count = 1;
        block.layers = {stacked, rows.chunk * down.from, rows.chunk * down.to, 0};
        visit(block);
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
          visit(block);
        }
      }
    });
  }

  struct Buffer {
    alignas(64) std::byte bytes[max_tile_side + max_block_bytes + max_tile_side];
    StartTable<Tier> table;
    std::int64_t pitch;

    /// For the rows or the columns, each as long as a block of the other side.
    Buffer(const CopySide& lines, const CopySide& other, std::int64_t unit)
        : pitch(other.size() * unit) {
      if (lines.is_buffered) {
        table.fill_evenly(lines.needs_table ? lines.size() : 1, pitch, lines.tile);
      }
    }

    std::byte* start() { return bytes + max_tile_side; }
  };

  /// Tiles with too few columns read before their rows. This is the least offset at which a row
  /// may start without their reading before the source.
  std::int64_t first_safe_offset() const {
    std::int64_t first = job_.nest.from;
    for (int i = 0; i < job_.nest.depth; ++i) {
      const Loop& loop = job_.nest.loops[i];
      first += detail::smaller<std::int64_t>((loop.count - 1) * loop.from, 0);
    }
    return first + missing_columns() * job_.unit;
  }

  std::int64_t lowest_row_start() const {
    std::int64_t lowest = 0;
    for (int level = 0; level < job_.rows.depth; ++level) {
      const Loop& loop = job_.nest.loops[job_.rows.loops[level]];
      const std::int64_t count = level + 1 == job_.rows.depth ? job_.rows.chunk : loop.count;
      lowest += detail::smaller<std::int64_t>((count - 1) * loop.from, 0);
    }
    return lowest;
  }

  /// Moves the rows that start before `safe` singly, and leaves the rest in the block.
  void peel_unsafe_rows(CopyBlock& block, std::int64_t safe) const {
    std::int64_t unsafe = block.rows.count;
    while (unsafe > 0 && block.rows.starts[unsafe - 1] >= safe) {
      --unsafe;
    }
    CopyBlock first = block;
    first.rows.count =
        unsafe > 0 && block.rows.count - unsafe < job_.rows.tile ? block.rows.count : unsafe;
    Moves::kernel_for(block.unit, false)(first);
    block.rows.count -= first.rows.count;
    block.rows.starts += first.rows.count;
    block.to += first.rows.count * block.unit;
  }

  QNPU_NOINLINE void run_with_care(const std::byte* from, std::byte* to) const {
    Buffer input(job_.rows, job_.columns, job_.unit);
    Buffer output(job_.columns, job_.rows, job_.unit);
    const std::int64_t adjacent = adjacent_columns(output.pitch);
    const bool reads_before = missing_columns() > 0 && !job_.rows.is_buffered;
    const std::int64_t safe_offset = first_safe_offset();
    const std::int64_t lowest_row = lowest_row_start();
    Lookahead<Tier> lookahead(job_);
    for_each_block(from, to, false, [&](CopyBlock block) {
      lookahead.after(block);
      if (reads_before && block.from - from + lowest_row < safe_offset) {
        peel_unsafe_rows(block, safe_offset - (block.from - from));
        if (block.rows.count == 0) {
          return;
        }
      }
      CopyBlock staged = block;
      if (job_.rows.is_buffered) {
        read_in(block, input);
        staged.from = input.start();
        staged.rows.starts = input.table.starts();
        staged.rows.pitch = input.pitch;
      }
      if (job_.columns.is_buffered) {
        staged.to = output.start();
        staged.columns.starts = output.table.starts();
        staged.columns.pitch = output.pitch;
        staged.rows.count = detail::larger(block.rows.count, job_.rows.tile);
      }
      job_.kernel(staged);
      if (job_.columns.is_buffered) {
        write_out(block, output, block.rows.count * block.unit == output.pitch ? adjacent : 1);
      }
    });
    if (job_.streams) {
      Moves::Shuffle::finish_streams();
    }
  }

  /// How many columns at a time follow each other in the destination without a gap.
  std::int64_t adjacent_columns(std::int64_t pitch) const {
    std::int64_t count = 1;
    for (int level = 0; level < job_.columns.depth; ++level) {
      const Loop& loop = job_.nest.loops[job_.columns.loops[level]];
      if (loop.to != count * pitch) {
        break;
      }
      count *= loop.count;
    }
    return count;
  }

  void read_in(const CopyBlock& block, Buffer& input) const {
    const std::int64_t bytes = block.columns.count * block.unit;
    for (std::int64_t row = 0; row < block.rows.count; ++row) {
      Moves::move_any(input.start() + row * input.pitch, block.from + block.rows.starts[row],
                      bytes);
    }
  }

  void write_out(const CopyBlock& block, Buffer& output, std::int64_t adjacent) const {
    const std::int64_t columns = block.columns.count;
    const std::int64_t bytes = detail::smaller(adjacent, columns) * block.rows.count * block.unit;
    for (std::int64_t column = 0; column < columns; column += adjacent) {
      std::byte* const to = block.to + block.columns.starts[column];
      const std::byte* const from = output.start() + column * output.pitch;
      if (job_.streams) {
        Moves::stream(to, from, bytes);
      } else {
        Moves::move_any(to, from, bytes);
      }
    }
  }

  const CopyJob& job_;
  StartTable<Tier> rows_;
  StartTable<Tier> columns_;
};

}  // namespace qnpu::simd
