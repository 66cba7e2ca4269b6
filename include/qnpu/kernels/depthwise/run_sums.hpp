// The sums of a depthwise tile: one block, at a few periods of a band's rows.
#pragma once

#include <cstdint>

#include "qnpu/kernels/depthwise/run_words.hpp"

namespace qnpu::simd {

/// Its sums go to scratch, by period and then row.
struct DepthwiseTile {
  /// The block's first sums, and then each term's weights.
  const std::uint8_t* weights;
  /// The block's place in the source rows at the first period, in bytes.
  std::int64_t place;
  std::int64_t periods;
  std::int64_t rows;
};

template <class Tier>
QNPU_INLINE DotSums<Tier> load_sums(Tier tag, const std::uint8_t* sums) {
  return dot_sums(tag, reinterpret<std::int32_t>(load(tag, sums)));
}

template <class Tier, int Batches>
QNPU_INLINE std::int32_t* store_sums(std::int32_t* target, const DotSums<Tier> (&sums)[Batches]) {
  QNPU_UNROLL
  for (const DotSums<Tier>& batch : sums) {
    batch_of(batch).store_unaligned(target);
    target += lanes_of<std::int32_t, Tier>;
  }
  return target;
}

/// Any window. A column's words are made in scratch, by row and then set.
template <class Tier, class Words, class Code>
class StoredWindow {
 public:
  static QNPU_NOINLINE void sum(const DepthwiseJob& job, const DepthwiseScratch& scratch,
                                const DepthwiseTile& tile) {
    std::int32_t* sums = scratch.sums;
    for (std::int64_t period = 0; period < tile.periods; ++period) {
      interleave(job, scratch, tile.place + period * job.period * job.source_step, tile.rows);
      sum_rows<most_rows>(job, tile.weights, scratch.words, sums, tile.rows);
      sums += tile.rows * batches * lanes_of<std::int32_t, Tier>;
    }
  }

 private:
  using Column = SourceColumn<Tier, Words::taps * lanes_of<std::int32_t, Tier> * sizeof(Code)>;
  static constexpr int batches = Words::taps;
  static constexpr std::int64_t batch_bytes = lanes_of<std::uint8_t, Tier>;
  static constexpr std::int64_t block_bytes = batches * batch_bytes;
  /// Rows that share the loads of the weights: half the registers hold their sums.
  static constexpr int most_rows = Traits<Tier>::registers / 2 / batches;

  static QNPU_INLINE void interleave(const DepthwiseJob& job, const DepthwiseScratch& scratch,
                                     std::int64_t place, std::int64_t rows) {
    const std::int64_t row_bytes = job.tap_set_count * block_bytes;
    for (std::int64_t index = 0; index < job.tap_set_count; ++index) {
      const TapSet& set = job.tap_sets[index];
      Column columns[Words::taps];
      QNPU_UNROLL
      for (int i = 0; i < Words::taps; ++i) {
        columns[i] = {job, scratch, place + set.offsets[i], set.is_upright ? i : 0};
      }
      const std::int64_t last = (rows - 1) * job.rows_apart + set.last_row;
      const std::int64_t step = set.row_step;
      std::uint8_t* const first_words = scratch.words + index * block_bytes;
      for (std::int64_t row = 0; row <= last; row += step) {
        const std::uint8_t* sources[Words::taps];
        Bytes<Tier> words[batches];
        QNPU_UNROLL
        for (int i = 0; i < Words::taps; ++i) {
          sources[i] = columns[i][row];
        }
        Words::template interleave<Code>(sources, words);
        QNPU_UNROLL
        for (int i = 0; i < batches; ++i) {
          words[i].store_unaligned(first_words + row * row_bytes + i * batch_bytes);
        }
      }
    }
  }

  template <int Rows>
  static QNPU_INLINE void sum_rows(const DepthwiseJob& job, const std::uint8_t* first_sums,
                                   const std::uint8_t* words, std::int32_t* target,
                                   std::int64_t rows) {
    constexpr Tier tag;
    const std::int64_t step = job.rows_apart * job.tap_set_count * block_bytes;
    const std::int64_t* const terms = job.terms;
    const std::int64_t* const end = terms + job.term_count;
    for (; rows >= Rows; rows -= Rows, words += Rows * step) {
      DotSums<Tier> sums[Rows][batches];
      QNPU_UNROLL
      for (int i = 0; i < Rows * batches; ++i) {
        sums[i / batches][i % batches] = load_sums(tag, first_sums + i % batches * batch_bytes);
      }
      const std::uint8_t* weights = first_sums;
      const std::int64_t* term = terms;
      do {
        weights += block_bytes;
        QNPU_UNROLL
        for (int i = 0; i < batches; ++i) {
          const Bytes<Tier> weight = load_once(tag, weights + i * batch_bytes);
          QNPU_UNROLL
          for (int row = 0; row < Rows; ++row) {
            const Bytes<Tier> word = load(tag, words + *term + row * step + i * batch_bytes);
            sums[row][i] = Words::dot(sums[row][i], word, weight);
          }
        }
      } while (++term != end);
      QNPU_UNROLL
      for (int row = 0; row < Rows; ++row) {
        target = store_sums(target, sums[row]);
      }
    }
    if constexpr (Rows > 1) {
      sum_rows<Rows / 2>(job, first_sums, words, target, rows);
    }
  }
};

/// A 3x3 window, which slides down a column with its words and its open sums in registers.
template <class Tier, class Words, class Code>
class SlidingWindow {
 public:
  template <int RowsApart>
  static QNPU_NOINLINE void sum(const DepthwiseJob& job, const DepthwiseScratch& scratch,
                                const DepthwiseTile& tile) {
    const std::int64_t* const offsets = job.tap_sets[0].offsets;
    const std::int64_t spacing[] = {
        offsets[1] - offsets[0],
        (batches == 2 ? job.tap_sets[1].offsets[0] : offsets[2]) - offsets[0]};
    const std::int64_t step = job.period * job.source_step;
    const std::int64_t rows = tile.rows;
    const SlidingWindow window(tile.weights);
    std::int32_t* sums = scratch.sums;
    for (std::int64_t place = tile.place + offsets[0], left = tile.periods; left > 0;
         --left, place += step) {
      const Column columns[] = {{job, scratch, place, 0},
                                {job, scratch, place + spacing[0], 0},
                                {job, scratch, place + spacing[1], 0}};
      if constexpr (RowsApart == 1) {
        sums = window.every_row(columns, rows, sums);
      } else {
        sums = window.every_other_row(columns, rows, sums);
      }
    }
  }

 private:
  using Column = SourceColumn<Tier, Words::taps * lanes_of<std::int32_t, Tier> * sizeof(Code)>;
  static constexpr int batches = Words::taps;
  static constexpr int side = sliding_window_side;
  static constexpr std::int64_t batch_bytes = lanes_of<std::uint8_t, Tier>;

  /// The four windows that meet two source rows, from the top. The first two end in those rows.
  /// Whichever a caller does not read is not computed.
  struct Windows {
    DotSums<Tier> sums[side + 1][batches];
  };

  QNPU_INLINE explicit SlidingWindow(const std::uint8_t* weights) : weights_(weights) {}

  QNPU_INLINE std::int32_t* every_row(const Column* columns, std::int64_t rows,
                                      std::int32_t* sums) const {
    Windows windows = slide(columns, Windows{}, 0, 1);
    std::int64_t row = 2;
    for (; row < rows; row += 2) {
      windows = slide(columns, windows, row, row + 1);
      sums = store_sums(store_sums(sums, windows.sums[0]), windows.sums[1]);
    }
    if (row > rows) {
      return store_sums(sums, slide(columns, windows, row, row).sums[0]);
    }
    windows = slide(columns, windows, row, row + 1);
    return store_sums(store_sums(sums, windows.sums[0]), windows.sums[1]);
  }

  QNPU_INLINE std::int32_t* every_other_row(const Column* columns, std::int64_t rows,
                                            std::int32_t* sums) const {
    Windows windows = slide(columns, Windows{}, 0, 0);
    for (std::int64_t row = 1; row < 2 * rows; row += 2) {
      windows = slide(columns, windows, row, row + 1);
      sums = store_sums(sums, windows.sums[1]);
    }
    return sums;
  }

  /// Adds two more source rows. A quad holds a row's three taps. A pair holds two, and the third
  /// column's taps of both rows make one more pair.
  QNPU_INLINE Windows slide(const Column* columns, const Windows& before, std::int64_t upper,
                            std::int64_t lower) const {
    constexpr Tier tag;
    const std::uint8_t* const sources[][4] = {
        {columns[0][upper], columns[1][upper], columns[2][upper], columns[2][upper]},
        {columns[0][lower], columns[1][lower], columns[2][lower], columns[2][lower]},
        {columns[2][upper], columns[2][lower]}};
    constexpr int tap_sets = batches == 2 ? 3 : 2;
    Bytes<Tier> words[tap_sets][batches];
    QNPU_UNROLL
    for (int set = 0; set < tap_sets; ++set) {
      Words::template interleave<Code>(sources[set], words[set]);
    }
    Windows windows;
    QNPU_UNROLL
    for (int i = 0; i < batches; ++i) {
      const auto weights_of = [&](int term) QNPU_INLINE_LAMBDA {
        return weights_ + ((term + 1) * batches + i) * batch_bytes;
      };
      const DotSums<Tier> fresh = load_sums(tag, weights_ + i * batch_bytes);
      DotSums<Tier> sums[side + 1] = {before.sums[2][i], before.sums[3][i], fresh, fresh};
      QNPU_UNROLL
      for (int row = side - 1; row >= 0; --row) {
        const Bytes<Tier> weight = load_once(tag, weights_of(row));
        sums[side - 1 - row] = settled(Words::dot(sums[side - 1 - row], words[0][i], weight));
        sums[side - row] = settled(Words::dot(sums[side - row], words[1][i], weight));
      }
      QNPU_UNROLL
      for (int window = 0; window <= side; ++window) {
        if constexpr (batches == 2) {
          const Bytes<Tier> weight = load(tag, weights_of(2 * side - window));
          sums[window] = settled(Words::dot(sums[window], words[2][i], weight));
        }
        windows.sums[window][i] = sums[window];
      }
    }
    return windows;
  }

  const std::uint8_t* weights_;
};

using SumTile = void (*)(const DepthwiseJob&, const DepthwiseScratch&, const DepthwiseTile&);

template <class Tier, class Words, class Code>
QNPU_INLINE SumTile sum_tile_of(const DepthwiseJob& job) {
  using Sliding = SlidingWindow<Tier, Words, Code>;
  if (!job.slides) {
    return StoredWindow<Tier, Words, Code>::sum;
  }
  if (job.rows_apart == 1) {
    return Sliding::template sum<1>;
  }
  return Sliding::template sum<2>;
}

template <class Tier, class Words>
QNPU_INLINE SumTile choose_sum_tile(const DepthwiseJob& job) {
  if constexpr (Words::taps == 2) {
    if (job.input == DType::int16) {
      return sum_tile_of<Tier, Words, std::int16_t>(job);
    }
  }
  return job.input == DType::int8 ? sum_tile_of<Tier, Words, std::int8_t>(job)
                                  : sum_tile_of<Tier, Words, std::uint8_t>(job);
}

}  // namespace qnpu::simd
