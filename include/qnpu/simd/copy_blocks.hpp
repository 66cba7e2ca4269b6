// The walk of a copy over its blocks. A block goes through a buffer where the kernel could not
// touch the tensors themselves safely, or not quickly.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/simd/copy_kernels.hpp"

namespace qnpu::simd {

/// The most rows or columns of a block, where the kernel needs their table.
inline constexpr std::int64_t max_block_side = 256;
/// The most bytes of a block that may go through a buffer.
inline constexpr std::int64_t max_block_bytes = 16384;
/// The longest side of a tile, in elements or in bytes.
inline constexpr std::int64_t max_tile_side = 64;

/// Where each row or column of a block starts. The entries that a tile can reach beyond either end
/// repeat the nearest one.
template <class Tier>
class StartTable {
 public:
  const std::int64_t* starts() const { return entries_ + max_tile_side; }
  std::int64_t size() const { return size_; }

  void fill(const CopyJob& job, const CopySide& side, std::int64_t detail::Loop::*step) {
    std::int64_t* const table = entries_ + max_tile_side;
    table[0] = 0;
    std::int64_t size = 1;
    for (int level = 0; level < side.depth && side.needs_table; ++level) {
      const detail::Loop& loop = job.nest.loops[side.loops[level]];
      const std::int64_t count = level + 1 == side.depth ? side.chunk : loop.count;
      const std::int64_t stride = loop.*step;
      for (std::int64_t inner = 0; inner < size; ++inner) {
        const std::int64_t first = table[inner];
        for (std::int64_t i = 1; i < count; ++i) {
          table[i * size + inner] = first + i * stride;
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

  /// Whether more of the first `count` fall into one set of the first-level cache than it holds.
  bool crowds_a_set(std::int64_t count) const {
    std::uint16_t in_set[64] = {};
    bool crowded = false;
    std::int64_t previous_line = -1;
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t line = starts()[i] >> 6;
      crowded = crowded || (line != previous_line && ++in_set[line & 63] > 7);
      previous_line = line;
    }
    return crowded;
  }

  std::int64_t lowest() const {
    std::int64_t least = 0;
    for (std::int64_t i = 0; i < size_; ++i) {
      least = detail::smaller(least, starts()[i]);
    }
    return least;
  }

 private:
  void finish(std::int64_t size, std::int64_t tile) {
    size_ = size;
    for (std::int64_t i = size - tile; i < 0; ++i) {
      entries_[max_tile_side + i] = 0;
      entries_[max_tile_side + tile + i] = entries_[max_tile_side + size - 1];
    }
  }

  std::int64_t entries_[max_tile_side + max_block_side];
  std::int64_t size_;
};

template <class Tier>
class BlockWalk {
 public:
  static void run(const CopyJob& job, const std::byte* from, std::byte* to) {
    BlockWalk walk(job);
    if (walk.plan_buffers(from)) {
      walk.run_buffered(from, to);
    } else {
      walk.for_each_block(from, to, job.kernel);
    }
  }

 private:
  using Moves = Units<Tier>;

  explicit BlockWalk(const CopyJob& job) : job_(job) {
    rows_.fill(job, job.rows, &detail::Loop::from);
    columns_.fill(job, job.columns, &detail::Loop::to);
  }

  QNPU_INLINE detail::Loop cut_loop(const CopySide& side) const {
    return side.depth == 0 ? detail::Loop{1, 0, 0, 0} : job_.nest.loops[side.loops[side.depth - 1]];
  }

  template <class Visit>
  QNPU_INLINE void for_each_block(const std::byte* from, std::byte* to, Visit visit) const {
    detail::LoopNest outer;
    outer.from = job_.nest.from;
    outer.to = job_.nest.to;
    for (int i = 0; i < job_.nest.depth; ++i) {
      if ((job_.taken >> i & 1) == 0) {
        outer.add(job_.nest.loops[i]);
      }
    }
    const CopySide& rows = job_.rows;
    const CopySide& columns = job_.columns;
    const detail::Loop down = cut_loop(rows);
    const detail::Loop across = cut_loop(columns);
    CopyBlock block{from,
                    to,
                    0,
                    0,
                    rows_.starts(),
                    columns_.starts(),
                    rows.step,
                    columns.step,
                    job_.unit * job_.repeats};
    detail::for_each_offset(outer, [&](std::int64_t source, std::int64_t target, std::int64_t) {
      for (std::int64_t i = 0; i < across.count; i += columns.chunk) {
        const std::int64_t column = detail::smaller(i, across.count - columns.least);
        block.columns = detail::smaller(columns.chunk, across.count - column) * columns.inner;
        for (std::int64_t j = 0; j < down.count; j += rows.chunk) {
          const std::int64_t row = detail::smaller(j, down.count - rows.least);
          block.rows = detail::smaller(rows.chunk, down.count - row) * rows.inner;
          block.from = from + (source + column * across.from + row * down.from);
          block.to = to + (target + column * across.to + row * down.to);
          visit(block);
        }
      }
    });
  }

  /// Whether any block will go through a buffer.
  bool plan_buffers(const std::byte* from) {
    writes_buffered_ = job_.streams || rows_.size() < job_.rows.tile;
    if (job_.may_crowd) {
      reads_buffered_ = rows_.crowds_a_set(rows_.size());
      writes_buffered_ = writes_buffered_ ||
                         columns_.crowds_a_set(detail::smaller(columns_.size(), job_.columns.tile));
    }
    const std::int64_t missing = job_.columns.tile - columns_.size();
    if (missing > 0) {
      std::int64_t first = job_.nest.from;
      for (int i = 0; i < job_.nest.depth; ++i) {
        const detail::Loop& loop = job_.nest.loops[i];
        first += detail::smaller<std::int64_t>((loop.count - 1) * loop.from, 0);
      }
      source_ = from + first;
      clearance_ = missing * job_.unit - rows_.lowest();
    }
    return reads_buffered_ || writes_buffered_ || missing > 0;
  }

  struct Buffer {
    alignas(64) std::byte bytes[max_tile_side + max_block_bytes + max_tile_side];
    StartTable<Tier> table;
    std::int64_t pitch;

    std::byte* start() { return bytes + max_tile_side; }

    /// For `lines` rows or columns, each as long as a block of the other side.
    void arrange(const CopySide& lines, const CopySide& other, std::int64_t unit) {
      pitch = other.chunk * other.inner * unit;
      table.fill_evenly(lines.needs_table ? lines.chunk * lines.inner : 1, pitch, lines.tile);
    }
  };

  QNPU_NOINLINE void run_buffered(const std::byte* from, std::byte* to) const {
    Buffer input;
    Buffer output;
    input.arrange(job_.rows, job_.columns, job_.unit);
    output.arrange(job_.columns, job_.rows, job_.unit);
    const std::int64_t adjacent = adjacent_columns(output.pitch);
    for_each_block(from, to, [&](const CopyBlock& block) {
      CopyBlock staged = block;
      if (reads_buffered_ || (source_ != nullptr && block.from - source_ < clearance_)) {
        for (std::int64_t row = 0; row < block.rows; ++row) {
          Moves::move_any(input.start() + row * input.pitch, block.from + block.row_starts[row],
                          block.columns * block.unit);
        }
        staged.from = input.start();
        staged.row_starts = input.table.starts();
      }
      if (writes_buffered_) {
        staged.to = output.start();
        staged.column_starts = output.table.starts();
        staged.rows = detail::larger(block.rows, job_.rows.tile);
      }
      job_.kernel(staged);
      if (writes_buffered_) {
        write_out(block, output, block.rows * block.unit == output.pitch ? adjacent : 1);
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
      const detail::Loop& loop = job_.nest.loops[job_.columns.loops[level]];
      if (loop.to != count * pitch) {
        break;
      }
      count *= loop.count;
    }
    return count;
  }

  void write_out(const CopyBlock& block, Buffer& output, std::int64_t adjacent) const {
    const std::int64_t bytes = detail::smaller(adjacent, block.columns) * block.rows * block.unit;
    for (std::int64_t column = 0; column < block.columns; column += adjacent) {
      std::byte* const to = block.to + block.column_starts[column];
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
  bool reads_buffered_ = false;
  bool writes_buffered_ = false;
  /// Where tiles read before their rows: the source's first byte, and how far from it a block must
  /// start to be read in place.
  const std::byte* source_ = nullptr;
  std::int64_t clearance_ = 0;
};

}  // namespace qnpu::simd
