// The 32-bit words that a depthwise convolution's dot products take, and where their taps lie.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/common/run_gather.hpp"
#include "qnpu/kernels/depthwise/job.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

// `interleave` makes as many batches of words as a word has taps.

/// Words of two int16, for any codes and weights.
template <class Tier>
struct Pairs {
  static constexpr int taps = 2;

  template <class Code>
  static QNPU_INLINE void interleave(const std::uint8_t* const* sources, Bytes<Tier>* words) {
    Int16s<Tier> first = load_codes<std::int16_t, Code>(Tier{}, sources[0]);
    Int16s<Tier> second = load_codes<std::int16_t, Code>(Tier{}, sources[1]);
    pair_up(Tier{}, first, second);
    words[0] = reinterpret<std::uint8_t>(first);
    words[1] = reinterpret<std::uint8_t>(second);
  }

  static QNPU_INLINE DotSums<Tier> dot(DotSums<Tier> sums, Bytes<Tier> words, Bytes<Tier> weights) {
    return dot_pairs(Tier{}, sums, reinterpret<std::int16_t>(words),
                     reinterpret<std::int16_t>(weights));
  }
};

/// Words of four bytes, for 8-bit codes and weights that fit int8 less their zero point.
template <class Tier>
struct Quads {
  static constexpr int taps = 4;

  template <class Code>
  static QNPU_INLINE void interleave(const std::uint8_t* const* sources, Bytes<Tier>* words) {
    constexpr Tier tag;
    constexpr bool flips = std::is_signed_v<Code> != Traits<Tier>::signed_inputs;
    const Bytes<Tier> flip(flips ? 128 : 0);
    Int8s<Tier> bytes[taps];
    QNPU_UNROLL
    for (int i = 0; i < taps; ++i) {
      bytes[i] = reinterpret<std::int8_t>(load(tag, sources[i]) ^ flip);
    }
    zip(tag, bytes[0], bytes[1]);
    zip(tag, bytes[2], bytes[3]);
    QNPU_UNROLL
    for (std::int64_t half = 0; half < 2; ++half) {
      Int16s<Tier> first = reinterpret<std::int16_t>(bytes[half]);
      Int16s<Tier> second = reinterpret<std::int16_t>(bytes[half + 2]);
      zip(tag, first, second);
      words[2 * half] = reinterpret<std::uint8_t>(first);
      words[2 * half + 1] = reinterpret<std::uint8_t>(second);
    }
  }

  static QNPU_INLINE DotSums<Tier> dot(DotSums<Tier> sums, Bytes<Tier> words, Bytes<Tier> weights) {
    return dot_quads(Tier{}, sums, words, reinterpret<std::int8_t>(weights));
  }
};

/// The two ends of a row around a batch of padding, for the blocks that straddle an end.
template <class Tier>
QNPU_INLINE void copy_row_ends(Tier tag, const DepthwiseJob& job, const std::uint8_t* row,
                               std::uint8_t* ends) {
  constexpr std::int64_t batch_bytes = lanes_of<std::uint8_t, Tier>;
  load(tag, row + job.source_row_bytes - batch_bytes).store_unaligned(ends);
  load(tag, job.padding_row).store_unaligned(ends + batch_bytes);
  load(tag, row).store_unaligned(ends + 2 * batch_bytes);
}

/// The `Width` bytes at one offset of a band's source rows, with padding on both sides of those.
template <class Tier, std::int64_t Width>
class SourceColumn {
 public:
  SourceColumn() = default;
  QNPU_INLINE SourceColumn(const DepthwiseJob& job, const DepthwiseScratch& scratch,
                           std::int64_t offset, std::int64_t first_row)
      : rows_(scratch.rows + first_row), offset_(offset) {
    constexpr std::int64_t batch_bytes = lanes_of<std::uint8_t, Tier>;
    const std::int64_t row_bytes = job.source_row_bytes;
    if (QNPU_UNLIKELY(static_cast<std::uint64_t>(offset) >
                      static_cast<std::uint64_t>(row_bytes - Width))) {
      if (offset <= -Width || offset >= row_bytes) {
        rows_ = scratch.padding_rows;
        offset_ = 0;
      } else {
        rows_ = scratch.row_ends + first_row;
        offset_ += offset < 0 ? 2 * batch_bytes : batch_bytes - row_bytes;
      }
    }
  }

  QNPU_INLINE const std::uint8_t* operator[](std::int64_t row) const {
    return rows_[row] + offset_;
  }

 private:
  const std::uint8_t* const* rows_ = nullptr;
  std::int64_t offset_ = 0;
};

/// Copies input rows, padded, with their columns sorted by phase and their channels repeated.
template <class Tier>
class RowCopier {
 public:
  QNPU_INLINE explicit RowCopier(const DepthwiseJob& job)
      : job_(job), pick_(job.pick_pixels), repeat_(job.repeat_channels) {}

  /// `count` rows that lie a dilation apart. `picked` has room for one input row.
  QNPU_NOINLINE void operator()(Source first, std::int64_t count, std::uint8_t* copies,
                                std::uint8_t* picked) const {
    const Repeats rows{count, job_.source_row_bytes, job_.row_dilation * job_.input_row_bytes};
    const Bytes<Tier> padding = load(Tier{}, job_.padding_row);
    std::uint8_t* const end = copies + count * rows.target_step;
    const Gather& pick = job_.pick_pixels;
    const Gather& repeat = job_.repeat_channels;
    for (std::int64_t i = 0; i < job_.phase_count; ++i) {
      const RowPhase phase = job_.phases[i];
      const Source source{first.begin + phase.source, first.end};
      std::uint8_t* const codes = copies + phase.target + phase.padding_before;
      const std::int64_t bytes = phase.pixels * pick.pixel;
      const std::int64_t elements = repeat.pixel == 1 ? bytes : bytes / 2;
      // Each of the three may overrun into the next.
      fill_rows(Tier{}, copies + phase.target, phase.padding_before, padding, rows);
      if (repeat.copies == 1) {
        pick_({codes, end}, source, phase.pixels, rows);
      } else if (pick.source_step == pick.pixel) {
        repeat_({codes, end}, source, elements, rows);
      } else {
        std::uint8_t* const picked_end = picked + bytes + most_batch_bytes;
        for (std::int64_t row = 0; row < count; ++row) {
          pick_({picked, picked_end}, {source.begin + row * rows.source_step, source.end},
                phase.pixels);
          repeat_({codes + row * rows.target_step, end}, {picked, picked_end}, elements);
        }
      }
      // At least a batch, since a memory checker cannot tell that a block's spare lanes go unused.
      fill_rows(Tier{}, codes + bytes * repeat.copies,
                detail::larger<std::int64_t>(phase.padding_after, 1), padding, rows);
    }
  }

 private:
  const DepthwiseJob& job_;
  Gatherer<Tier> pick_;
  Gatherer<Tier> repeat_;
};

}  // namespace qnpu::simd
