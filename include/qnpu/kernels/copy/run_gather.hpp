// The kernels for a permutation of small axes, where no square would be filled. They put a short
// run of the destination together in a register.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "qnpu/kernels/copy/run_units.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

/// The most bytes of the rows of one column, for `WindowGather`.
inline constexpr std::int64_t max_gather_bytes = 256;

/// Loads each element alone. The rows fill the destination without a gap, and the columns are one
/// loop. A few rows at a time go along a long loop, so that their starts stay in registers.
template <class Tier, int Size>
class ElementGather {
 public:
  static constexpr int rows = Size == 8 ? 2 : 4;

  static void run(const CopyBlock& block) {
    detail::Loop along{block.columns.count, block.columns.step, block.columns.pitch, 0};
    detail::Loop layers = block.layers;
    detail::Loop stacks = block.stacks;
    if (along.count < detail::smaller(layers.count, tuning::copy::long_gather_loop)) {
      std::swap(along, layers);
    }
    if (along.count < detail::smaller(stacks.count, tuning::copy::long_gather_loop)) {
      std::swap(along, stacks);
    }
    const bool conflicts = along.from % tuning::copy::conflicting_stride == 0 ||
                           along.to % tuning::copy::conflicting_stride == 0;
    const std::int64_t strip =
        conflicts ? detail::smaller(block.strip, tuning::l1_ways) : block.strip;
    detail::Loop part = along;
    for (std::int64_t first = 0; first < along.count; first += part.count) {
      part.count = along.count - first < strip + strip / 2 ? along.count - first : strip;
      for (std::int64_t stack = 0; stack < stacks.count; ++stack) {
        for (std::int64_t layer = 0; layer < layers.count; ++layer) {
          gather(block.from + (first * along.from + stack * stacks.from + layer * layers.from),
                 block.to + (first * along.to + stack * stacks.to + layer * layers.to), block.rows,
                 part);
        }
      }
    }
  }

 private:
  static QNPU_INLINE void gather(const std::byte* from, std::byte* to, const BlockSide& side,
                                 const detail::Loop& along) {
    const std::int64_t* const starts = side.starts;
    for_each_overlapping(side.count, rows, [&](std::int64_t row) QNPU_INLINE_LAMBDA {
      std::int64_t offsets[rows];
      QNPU_UNROLL
      for (int i = 0; i < rows; ++i) {
        offsets[i] = starts[row + i];
      }
      const std::byte* source = from;
      std::byte* target = to + row * Size;
      std::int64_t left = along.count;
      do {
        const auto joined = join(source, offsets);
        std::memcpy(target, &joined, rows * Size);
        source = hidden(source + along.from);
        target += along.to;
      } while (--left != 0);
    });
  }

  static QNPU_INLINE auto join(const std::byte* from, const std::int64_t* offsets) {
    // A tier that cannot permute bytes cannot insert them either.
    constexpr bool inserts = Size > 1 || Traits<Tier>::SmallShuffle::permutes;
    std::conditional_t<inserts, LaneParts<Size>, std::uint32_t> joined{};
    QNPU_UNROLL
    for (int i = 0; i < rows; ++i) {
      const UnsignedOfSize<Size> element = load_unsigned<Size>(from + offsets[i]);
      if constexpr (inserts) {
        joined[i] = element;
      } else {
        joined |= std::uint32_t{element} << (8 * i);
      }
    }
    return joined;
  }
};

/// Picks the elements out of a few 16-byte windows of the source. Columns go in batches, to share
/// the loads of the patterns.
template <class Shuffle>
class WindowGather {
  static constexpr int width = Shuffle::lane_bytes;
  static constexpr int vectors = 4;
  static constexpr int lanes = Shuffle::bytes / width;
  static constexpr int batch = vectors * lanes;

 public:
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

  QNPU_INLINE void operator()(const CopyBlock& block) {
    int waiting = waiting_;
    for_each_column(block, [&](const std::byte* from, std::byte* to) QNPU_INLINE_LAMBDA {
      from_[waiting] = from;
      to_[waiting] = to;
      if (++waiting == batch) {
        gather_batch();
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
      gather_batch();
    }
  }

 private:
  QNPU_NOINLINE void gather_batch() const {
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
  /// The columns that wait for their batch to fill.
  const std::byte* from_[batch];
  std::byte* to_[batch];
  int waiting_ = 0;
};

}  // namespace qnpu::simd
