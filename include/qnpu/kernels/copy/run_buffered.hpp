// Blocks that go through a buffer: where their rows or columns would overflow a cache set, and
// where the destination bypasses the cache.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/copy/run_blocks.hpp"

namespace qnpu::simd {

/// The bytes of the buffer. Where both sides go through it, each has half.
inline constexpr std::int64_t copy_buffer_bytes = 16384;

template <class Tier>
class BufferedBlocks {
 public:
  static void run(const CopyJob& job, const std::byte* from, std::byte* to) {
    BufferedBlocks blocks(job);
    BlockWalk<Tier>(job).feed(from, to, sink_of(blocks));
    if (job.streams) {
      Moves::Shuffle::finish_streams();
    }
  }

  void operator()(const CopyBlock& block) {
    CopyBlock buffered = block;
    if (job_.rows.is_buffered) {
      read_in(block);
      buffered.from = bytes_;
      buffered.rows.starts = rows_.starts;
      buffered.rows.pitch = row_pitch_;
    }
    if (job_.columns.is_buffered) {
      buffered.to = output_;
      buffered.columns.starts = columns_.starts;
      buffered.columns.pitch = column_pitch_;
    }
    job_.kernel(buffered);
    if (job_.columns.is_buffered) {
      write_out(block);
    }
  }

 private:
  using Moves = Units<Tier>;

  QNPU_COLD explicit BufferedBlocks(const CopyJob& job)
      : job_(job),
        row_pitch_(job.columns.size() * job.unit),
        column_pitch_(job.rows.size() * job.unit),
        output_(bytes_ + (job.rows.is_buffered ? copy_buffer_bytes / 2 : 0)) {
    if (!job.is_even) {
      rows_.fill_evenly(job.rows.size(), row_pitch_);
      columns_.fill_evenly(detail::smaller(job.columns.size(), max_block_side), column_pitch_);
    }
    for (int level = 0; level < job.columns.depth; ++level) {
      const detail::Loop& loop = job.nest.loops[job.columns.loops[level]];
      if (loop.to != adjacent_ * column_pitch_) {
        break;
      }
      adjacent_ *= loop.count;
    }
  }

  void read_in(const CopyBlock& block) {
    const std::int64_t bytes = block.columns.count * block.unit;
    for (std::int64_t row = 0; row < block.rows.count; ++row) {
      Moves::move_any(bytes_ + row * row_pitch_, block.from + block.rows.starts[row], bytes);
    }
  }

  void write_out(const CopyBlock& block) const {
    const std::int64_t columns = block.columns.count;
    const std::int64_t length = block.rows.count * block.unit;
    const std::int64_t adjacent = length == column_pitch_ ? adjacent_ : 1;
    const std::int64_t bytes = detail::smaller(adjacent, columns) * length;
    for (std::int64_t column = 0; column < columns; column += adjacent) {
      std::byte* const to = block.to + block.columns.starts[column];
      const std::byte* const from = output_ + column * column_pitch_;
      if (job_.streams) {
        Moves::stream(to, from, bytes);
      } else {
        Moves::move_any(to, from, bytes);
      }
    }
  }

  alignas(64) std::byte bytes_[copy_buffer_bytes];
  const CopyJob& job_;
  std::int64_t row_pitch_;
  std::int64_t column_pitch_;
  std::byte* output_;
  /// How many whole columns at a time follow each other in the destination without a gap.
  std::int64_t adjacent_ = 1;
  StartTable<Tier> rows_;
  StartTable<Tier> columns_;
};

}  // namespace qnpu::simd
