// Any depthwise window: a column's words are made once, in scratch, for all the rows that use them.
#pragma once

#include <cstdint>

#include "qnpu/simd/depthwise_column.hpp"

namespace qnpu::simd {

inline constexpr int batches_per_block = 4;

/// Makes the words, by row and then group, for the block at `place` in the source rows. The band's
/// last window starts at row `last_top`.
template <class Tier, class Words, class Code>
QNPU_NOINLINE void interleave_column(const DepthwiseJob& job, const DepthwiseScratch& scratch,
                                     std::int64_t place, std::int64_t last_top) {
  constexpr std::int64_t batch_bytes = lanes_of<std::uint8_t, Tier>;
  constexpr std::int64_t source_bytes_per_batch = lanes_of<std::int32_t, Tier> * sizeof(Code);
  const Bytes<Tier> flip(job.flip);
  const std::int64_t row_bytes = job.group_count * batches_per_block * batch_bytes;
  for (std::int64_t index = 0; index < job.group_count; ++index) {
    const TapGroup& group = job.groups[index];
    SourceColumn<Tier> columns[Words::taps];
    QNPU_UNROLL
    for (int i = 0; i < Words::taps; ++i) {
      columns[i] = {job, scratch, place + group.offsets[i]};
    }
    const std::int64_t down = group.is_upright ? 1 : 0;
    const std::int64_t last = last_top + group.last_row;
    const std::int64_t step = group.row_step;
    std::uint8_t* const first_words = scratch.words + index * batches_per_block * batch_bytes;
    for (std::int64_t row = 0; row <= last; row += step) {
      Bytes<Tier> words[batches_per_block];
      QNPU_UNROLL
      for (int batch = 0; batch < batches_per_block; batch += Words::taps) {
        const std::uint8_t* sources[Words::taps];
        QNPU_UNROLL
        for (int i = 0; i < Words::taps; ++i) {
          sources[i] = columns[i][row + i * down] + batch * source_bytes_per_batch;
        }
        Words::template interleave<Code>(sources, flip, words + batch);
      }
      QNPU_UNROLL
      for (int batch = 0; batch < batches_per_block; ++batch) {
        words[batch].store_unaligned(first_words + row * row_bytes + batch * batch_bytes);
      }
    }
  }
}

template <class Tier, class Words, StageForm Form, std::int64_t CodeSize>
class AnyWindowColumn {
 public:
  static constexpr std::int64_t elements = lanes_of<std::uint8_t, Tier>;
  static constexpr std::int64_t code_size = CodeSize;

  QNPU_INLINE AnyWindowColumn(const DepthwiseJob& job, const DepthwiseScratch& scratch,
                              std::int64_t rows)
      : stage_(job),
        job_(job),
        scratch_(scratch),
        rows_(rows),
        last_top_((rows - 1) * job.rows_apart),
        words_step_(job.rows_apart * job.group_count * batches_per_block * batch_bytes),
        output_step_(job.row_dilation * job.output_row_elements * CodeSize),
        stored_bytes_(job.period * CodeSize),
        interleave_(interleave_column<Tier, Words, std::uint8_t>) {
    if constexpr (Words::taps == 2) {
      if (job.input != DType::uint8) {
        interleave_ = job.input == DType::int8 ? interleave_column<Tier, Words, std::int8_t>
                                               : interleave_column<Tier, Words, std::int16_t>;
      }
    }
  }

  QNPU_INLINE void run(std::uint8_t* record, std::int64_t place, std::uint8_t* output) const {
    interleave_(job_, scratch_, place, last_top_);
    tiles<most_rows>(record, scratch_.words, output, rows_);
  }

 private:
  using Stage = BlockStage<Tier, Form, elements>;
  static constexpr std::int64_t batch_bytes = elements;
  /// Rows that share the loads of the weights: half the registers hold their sums.
  static constexpr int most_rows = Form == StageForm::general ? 1 : DotTraits<Tier>::rows / 2;

  template <int Rows>
  QNPU_INLINE void tiles(std::uint8_t* record, const std::uint8_t* words, std::uint8_t* output,
                         std::int64_t rows) const {
    for (; rows >= Rows; rows -= Rows) {
      tile<Rows>(record, words, output);
      words += Rows * words_step_;
      output += rows > Rows ? Rows * output_step_ : 0;
    }
    if constexpr (Rows > 1) {
      tiles<1>(record, words, output, rows);
    }
  }

  template <int Rows>
  QNPU_INLINE void tile(std::uint8_t* record, const std::uint8_t* words,
                        std::uint8_t* output) const {
    constexpr Tier tag;
    DotSums<Tier> sums[Rows][batches_per_block];
    QNPU_UNROLL
    for (int i = 0; i < Rows * batches_per_block; ++i) {
      sums[i / batches_per_block][i % batches_per_block] =
          Stage::first_sums(record, i % batches_per_block);
    }
    const std::uint8_t* weights = record + Stage::layout.weights(0);
    const std::int64_t* term = job_.terms;
    const std::int64_t* const end = term + job_.term_count;
    do {
      QNPU_UNROLL
      for (int i = 0; i < batches_per_block; ++i) {
        const Bytes<Tier> weight = load_once(tag, weights + i * batch_bytes);
        QNPU_UNROLL
        for (int row = 0; row < Rows; ++row) {
          const Bytes<Tier> word = load(tag, words + *term + row * words_step_ + i * batch_bytes);
          sums[row][i] = Words::dot(sums[row][i], word, weight);
        }
      }
      weights += batches_per_block * batch_bytes;
    } while (++term != end);

    Int32s<Tier> steps[Rows][batches_per_block];
    QNPU_UNROLL
    for (int i = 0; i < Rows * batches_per_block; ++i) {
      steps[i % Rows][i / Rows] = stage_.rescale(sums[i % Rows][i / Rows], record, i / Rows);
    }
    QNPU_UNROLL
    for (int row = 0; row < Rows; ++row) {
      store(output + row * output_step_, steps[row]);
    }
  }

  /// A row may be shorter than a block.
  QNPU_INLINE void store(std::uint8_t* output, const Int32s<Tier>* steps) const {
    constexpr Tier tag;
    if constexpr (CodeSize == 1) {
      store_within(tag, output, stage_.template bytes_in_order<Words>(steps, steps + 2),
                   stored_bytes_);
    } else {
      store_within(tag, output, stage_.int16s_in_order(steps), stored_bytes_);
      if (stored_bytes_ > batch_bytes) {
        store_within(tag, output + batch_bytes, stage_.int16s_in_order(steps + 2),
                     stored_bytes_ - batch_bytes);
      }
    }
  }

  Stage stage_;
  const DepthwiseJob& job_;
  const DepthwiseScratch& scratch_;
  std::int64_t rows_;
  std::int64_t last_top_;
  std::int64_t words_step_;
  std::int64_t output_step_;
  std::int64_t stored_bytes_;
  void (*interleave_)(const DepthwiseJob&, const DepthwiseScratch&, std::int64_t, std::int64_t);
};

}  // namespace qnpu::simd
