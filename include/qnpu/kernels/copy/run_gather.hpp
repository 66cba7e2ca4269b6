// The kernels for a permutation of small axes, where no square would be filled. They put each 16
// bytes of the destination together in a register, for a batch of columns at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qnpu/kernels/copy/run_units.hpp"

namespace qnpu::simd {

/// The most bytes of the rows of one column, for `WindowGather`.
inline constexpr std::int64_t max_gather_bytes = 256;

/// Columns that go together, to share the loads of a table.
template <int Count>
struct ColumnBatch {
  static constexpr int size = Count;
  const std::byte* from[Count];
  std::byte* to[Count];
};

/// Loads each element alone. The rows fill at least 16 bytes of the destination without a gap.
template <class Tier>
class ElementGather {
 public:
  using Batch = ColumnBatch<4>;

  ElementGather(const CopyJob& job, const std::int64_t* row_starts)
      : row_starts_(row_starts), rows_(job.rows.size()), unit_(job.unit) {}

  QNPU_NOINLINE void run(const Batch& columns) const {
    switch (unit_) {
      case 1:
        return gather<1>(columns);
      case 2:
        return gather<2>(columns);
      case 4:
        return gather<4>(columns);
      default:
        return gather<8>(columns);
    }
  }

 private:
  template <int Size>
  QNPU_INLINE void gather(const Batch& given) const {
    constexpr int at_once = Size == 8 ? 2 : 4;
    // Rows count up to 0, which leaves a register for each pointer. The first two steps may
    // overlap.
    Batch columns = given;
    QNPU_UNROLL
    for (std::byte*& to : columns.to) {
      to = hidden(to + rows_ * Size);
    }
    const std::int64_t* const starts = hidden(row_starts_ + rows_);
    for (std::int64_t row = -rows_; row != 0; row = (row + at_once) & -at_once) {
      std::int64_t offsets[at_once];
      QNPU_UNROLL
      for (int i = 0; i < at_once; ++i) {
        offsets[i] = starts[row + i];
      }
      QNPU_UNROLL
      for (int i = 0; i < Batch::size; ++i) {
        const auto joined = join<Size>(columns.from[i], offsets);
        std::memcpy(columns.to[i] + row * Size, &joined, sizeof joined);
      }
    }
  }

  /// Small elements are joined faster in an integer than in a vector.
  template <int Size>
  static QNPU_INLINE auto join(const std::byte* from, const std::int64_t* offsets) {
    const auto element = [&](int index) QNPU_INLINE_LAMBDA {
      return load_unsigned<Size>(from + offsets[index]);
    };
    if constexpr (Size == 8) {
      return LaneParts<8>{element(0), element(1)};
    } else if constexpr (Size == 4) {
      return LaneParts<4>{element(0), element(1), element(2), element(3)};
    } else {
      using Joined = detail::UnsignedOfSize<4 * Size>;
      Joined joined = 0;
      QNPU_UNROLL
      for (int i = 0; i < 4; ++i) {
        joined |= Joined{element(i)} << (8 * Size * i);
      }
      return joined;
    }
  }

  const std::int64_t* row_starts_;
  std::int64_t rows_;
  std::int64_t unit_;
};

/// Picks the elements out of a few 16-byte windows of the source.
template <class Shuffle>
class WindowGather {
  static constexpr int width = Shuffle::lane_bytes;
  static constexpr int vectors = 4;
  static constexpr int lanes = Shuffle::bytes / width;

 public:
  using Batch = ColumnBatch<vectors * lanes>;

  /// The rows fill at least `width` bytes of the destination without a gap. In the source they
  /// span at least as many and less than 2^30, so that no window need leave them.
  WindowGather(const CopyJob& job, const std::int64_t* row_starts)
      : bytes_(job.rows.size() * job.unit) {
    const std::int64_t rows = job.rows.size();
    const std::int64_t unit = job.unit;
    std::int32_t sources[max_gather_bytes];
    std::int32_t last = 0;
    for (std::int64_t byte = 0; byte < unit; ++byte) {
      for (std::int64_t row = 0; row < rows; ++row) {
        sources[row * unit + byte] = static_cast<std::int32_t>(row_starts[row] + byte);
        last = detail::larger(last, sources[row * unit + byte]);
      }
    }
    int windows = 0;
    int* end = ends_;
    for_each_overlapping(bytes_, width, [&](std::int64_t start) QNPU_INLINE_LAMBDA {
      windows = cover(sources + start, last + 1 - width, windows);
      *end++ = windows;
    });
  }

  QNPU_NOINLINE void run(const Batch& columns) const {
    const std::byte* from[Batch::size];
    QNPU_UNROLL
    for (int i = 0; i < Batch::size; ++i) {
      from[i] = columns.from[i];
    }
    std::int64_t window = 0;
    const int* end = ends_;
    for_each_overlapping(bytes_, width, [&](std::int64_t start) QNPU_INLINE_LAMBDA {
      typename Shuffle::Vector picked[vectors] = {};
      for (const std::int64_t stop = *end++; window < stop; ++window) {
        const auto pattern = Shuffle::load_pattern(patterns_[window]);
        QNPU_UNROLL
        for (int i = 0; i < vectors; ++i) {
          const auto source = Shuffle::load_lanes([&](int lane) QNPU_INLINE_LAMBDA {
            return from[i * lanes + lane] + starts_[window];
          });
          picked[i] |= Shuffle::permute(source, pattern);
        }
      }
      QNPU_UNROLL
      for (int i = 0; i < Batch::size; ++i) {
        Shuffle::store_lane(columns.to[i] + start, picked[i / lanes], i % lanes);
      }
    });
  }

 private:
  /// Adds windows, from the lowest source byte upwards, until they hold all of `wanted`.
  QNPU_INLINE int cover(const std::int32_t* wanted, std::int32_t last_start, int count) {
    constexpr std::int32_t none = detail::highest<std::int32_t>;
    for (std::int32_t covered = detail::lowest<std::int32_t>;; ++count) {
      std::int32_t first = none;
      QNPU_UNROLL_BY(1)
      for (int i = 0; i < width; ++i) {
        const std::int32_t candidate = wanted[i] >= covered ? wanted[i] : none;
        first = candidate < first ? candidate : first;
      }
      if (first == none) {
        return count;
      }
      const std::int32_t start = detail::smaller(first, last_start);
      std::uint8_t pattern[width];
      QNPU_UNROLL_BY(1)
      for (int i = 0; i < width; ++i) {
        const auto index = static_cast<std::uint32_t>(wanted[i] - start);
        pattern[i] = static_cast<std::uint8_t>(index < width ? index : 128);
      }
      std::memcpy(patterns_[count], pattern, width);
      starts_[count] = start;
      covered = start + width;
    }
  }

  std::uint8_t patterns_[max_gather_bytes][width];
  std::int32_t starts_[max_gather_bytes];
  /// For each `width` bytes of the destination, where its windows end.
  int ends_[max_gather_bytes / width];
  std::int64_t bytes_;
};

/// Collects the columns of one block after another into batches for a gather.
template <class Gather>
class GatherQueue {
 public:
  QNPU_INLINE explicit GatherQueue(const Gather& gather) : gather_(gather) {}

  QNPU_INLINE void operator()(const CopyBlock& block) {
    int waiting = waiting_;
    for_each_column(block, [&](const std::byte* from, std::byte* to) QNPU_INLINE_LAMBDA {
      batch_.from[waiting] = from;
      batch_.to[waiting] = to;
      if (++waiting == batch_.size) {
        gather_.run(batch_);
        waiting = 0;
      }
    });
    waiting_ = waiting;
  }

  void finish() {
    if (waiting_ > 0) {
      for (int i = waiting_; i < batch_.size; ++i) {
        batch_.from[i] = batch_.from[0];
        batch_.to[i] = batch_.to[0];
      }
      gather_.run(batch_);
    }
  }

 private:
  const Gather& gather_;
  typename Gather::Batch batch_;
  int waiting_ = 0;
};

}  // namespace qnpu::simd
