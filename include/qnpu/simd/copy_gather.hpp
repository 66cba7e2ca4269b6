// The kernel for a permutation of small axes, where no square would be filled. Each 16 bytes of
// the destination are picked out of a few 16-byte windows of the source.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/simd/copy_kernels.hpp"

namespace qnpu::simd {

/// The most bytes of the rows of one column.
inline constexpr std::int64_t max_gather_bytes = 256;

/// Works out the windows for one column's rows, and applies them to every column it is given.
template <class Shuffle>
class RowGather {
 public:
  static constexpr int width = Shuffle::lane_bytes;

  /// The rows fill at least `width` bytes of the destination without a gap. In the source they
  /// span at least as many and less than 2^30, so that no window need leave them.
  RowGather(const std::int64_t* row_starts, std::int64_t rows, std::int64_t unit)
      : bytes_(rows * unit) {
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

  /// Columns wait until there is a batch of them, so `finish` must follow.
  QNPU_INLINE void add(const CopyBlock& block) {
    int waiting = waiting_;
    for_each_column(block, [&](const std::byte* from, std::byte* to) QNPU_INLINE_LAMBDA {
      from_[waiting] = from;
      to_[waiting] = to;
      if (++waiting == batch) {
        run();
        waiting = 0;
      }
    });
    waiting_ = waiting;
  }

  void finish() {
    if (waiting_ > 0) {
      for (int i = waiting_; i < batch; ++i) {
        from_[i] = from_[0];
        to_[i] = to_[0];
      }
      run();
    }
  }

 private:
  /// Columns go together, to share the loads of the patterns.
  static constexpr int vectors = 4;
  static constexpr int lanes = Shuffle::bytes / width;
  static constexpr int batch = vectors * lanes;

  /// Adds windows, from the lowest source byte upwards, until they hold all of `wanted`.
  QNPU_INLINE int cover(const std::int32_t* wanted, std::int32_t last_start, int count) {
    constexpr std::int32_t none = detail::highest<std::int32_t>;
    for (std::int32_t covered = detail::lowest<std::int32_t>;; ++count) {
      std::int32_t first = none;
#pragma GCC unroll 1
      for (int i = 0; i < width; ++i) {
        const std::int32_t candidate = wanted[i] >= covered ? wanted[i] : none;
        first = candidate < first ? candidate : first;
      }
      if (first == none) {
        return count;
      }
      const std::int32_t start = detail::smaller(first, last_start);
      std::uint8_t pattern[width];
#pragma GCC unroll 1
      for (int i = 0; i < width; ++i) {
        const auto index = static_cast<std::uint32_t>(wanted[i] - start);
        pattern[i] = static_cast<std::uint8_t>(index < width ? index : 128);
      }
      std::memcpy(patterns_[count], pattern, width);
      starts_[count] = start;
      covered = start + width;
    }
  }

  QNPU_NOINLINE void run() {
    const std::byte* from[batch];
    QNPU_UNROLL
    for (int i = 0; i < batch; ++i) {
      from[i] = from_[i];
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
      for (int i = 0; i < batch; ++i) {
        Shuffle::store_lane(to_[i] + start, picked[i / lanes], i % lanes);
      }
    });
  }

  std::uint8_t patterns_[max_gather_bytes][width];
  std::int32_t starts_[max_gather_bytes];
  /// For each `width` bytes of the destination, where its windows end.
  int ends_[max_gather_bytes / width];
  std::int64_t bytes_;
  const std::byte* from_[batch];
  std::byte* to_[batch];
  int waiting_ = 0;
};

}  // namespace qnpu::simd
