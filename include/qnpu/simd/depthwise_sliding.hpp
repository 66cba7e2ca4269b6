// A 3x3 depthwise window that slides down a column with its words and open sums in registers.
#pragma once

#include <cstdint>

#include "qnpu/simd/depthwise_column.hpp"

namespace qnpu::simd {

/// The output's codes have the size of `Code`.
template <class Tier, class Words, StageForm Form, class Code>
class SlidingColumn {
  static constexpr int batches = Words::taps;

 public:
  static constexpr std::int64_t elements = batches * lanes_of<std::int32_t, Tier>;
  static constexpr std::int64_t code_size = sizeof(Code);

  QNPU_INLINE SlidingColumn(const DepthwiseJob& job, const DepthwiseScratch& scratch,
                            std::int64_t rows)
      : stage_(job),
        flip_(job.flip),
        job_(job),
        scratch_(scratch),
        rows_(rows),
        output_step_(job.row_dilation * job.output_row_elements * code_size) {}

  QNPU_INLINE void run(std::uint8_t* record, std::int64_t place, std::uint8_t* output) const {
    const TapGroup& first = job_.groups[0];
    const std::int64_t third = batches == 2 ? job_.groups[1].offsets[0] : first.offsets[2];
    const Taps taps{record,
                    {{job_, scratch_, place + first.offsets[0]},
                     {job_, scratch_, place + first.offsets[1]},
                     {job_, scratch_, place + third}}};
    if (job_.rows_apart == 1) {
      every_row(taps, output);
    } else {
      every_other_row(taps, output);
    }
  }

 private:
  using Stage = BlockStage<Tier, Form, elements>;
  static constexpr int side = sliding_window_side;

  struct Taps {
    std::uint8_t* record;
    SourceColumn<Tier> columns[side];
  };

  /// The four windows that meet two source rows, from the top. The first two end in those rows.
  /// Whichever a caller does not read is not computed.
  struct Windows {
    DotSums<Tier> sums[side + 1][batches];
  };

  QNPU_INLINE void every_row(const Taps& taps, std::uint8_t* output) const {
    Windows windows = slide(taps, Windows{}, 0, 1);
    std::int64_t row = 2;
    for (; row < rows_; row += 2, output += 2 * output_step_) {
      windows = slide(taps, windows, row, row + 1);
      store(taps.record, windows.sums[0], windows.sums[1], output, output + output_step_);
    }
    if (row == rows_) {
      windows = slide(taps, windows, row, row + 1);
      store(taps.record, windows.sums[0], windows.sums[1], output, output + output_step_);
    } else {
      windows = slide(taps, windows, row, row);
      store(taps.record, windows.sums[0], windows.sums[0], output, output);
    }
  }

  QNPU_INLINE void every_other_row(const Taps& taps, std::uint8_t* output) const {
    Windows windows = slide(taps, Windows{}, 0, 0);
    std::int64_t row = 0;
    for (; row + 2 <= rows_; row += 2) {
      const Windows upper = slide(taps, windows, 2 * row + 1, 2 * row + 2);
      windows = slide(taps, upper, 2 * row + 3, 2 * row + 4);
      std::uint8_t* const codes = output + row * output_step_;
      store(taps.record, upper.sums[1], windows.sums[1], codes, codes + output_step_);
    }
    if (row < rows_) {
      windows = slide(taps, windows, 2 * row + 1, 2 * row + 2);
      std::uint8_t* const codes = output + row * output_step_;
      store(taps.record, windows.sums[1], windows.sums[1], codes, codes);
    }
  }

  /// Adds two more source rows. Quads hold a row's three taps. Pairs hold two, and the third
  /// column's taps of both rows make one more pair.
  QNPU_INLINE Windows slide(const Taps& taps, const Windows& before, std::int64_t upper,
                            std::int64_t lower) const {
    const SourceColumn<Tier>* columns = taps.columns;
    const std::uint8_t* const sources[][4] = {
        {columns[0][upper], columns[1][upper], columns[2][upper], columns[2][upper]},
        {columns[0][lower], columns[1][lower], columns[2][lower], columns[2][lower]},
        {columns[2][upper], columns[2][lower]}};
    constexpr int groups = batches == 2 ? 3 : 2;
    Bytes<Tier> words[groups][batches];
    QNPU_UNROLL
    for (int group = 0; group < groups; ++group) {
      Words::template interleave<Code>(sources[group], flip_, words[group]);
    }
    Windows windows;
    QNPU_UNROLL
    for (int i = 0; i < batches; ++i) {
      const std::uint8_t* const weights = taps.record + i * lanes_of<std::uint8_t, Tier>;
      // With one bias, the plan has added the first sums to it.
      const DotSums<Tier> fresh =
          Form == StageForm::one_bias ? DotSums<Tier>{} : Stage::first_sums(taps.record, i);
      DotSums<Tier> sums[side + 1] = {before.sums[2][i], before.sums[3][i], fresh, fresh};
      QNPU_UNROLL
      for (int row = side - 1; row >= 0; --row) {
        const Bytes<Tier> weight = load_once(Tier{}, weights + Stage::layout.weights(row));
        sums[side - 1 - row] = Words::dot(sums[side - 1 - row], words[0][i], weight);
        sums[side - row] = Words::dot(sums[side - row], words[1][i], weight);
      }
      QNPU_UNROLL
      for (int window = 0; window <= side; ++window) {
        if constexpr (batches == 2) {
          const auto weight = load(Tier{}, weights + Stage::layout.weights(2 * side - window));
          sums[window] = Words::dot(sums[window], words[2][i], weight);
        }
        windows.sums[window][i] = sums[window];
      }
    }
    return windows;
  }

  QNPU_INLINE void store(std::uint8_t* record, const DotSums<Tier>* upper,
                         const DotSums<Tier>* lower, std::uint8_t* upper_codes,
                         std::uint8_t* lower_codes) const {
    Int32s<Tier> steps[2][batches];
    QNPU_UNROLL
    for (int i = 0; i < batches; ++i) {
      steps[0][i] = stage_.rescale(upper[i], record, i);
      steps[1][i] = stage_.rescale(lower[i], record, i);
    }
    if constexpr (code_size == 2) {
      stage_.int16s_in_order(steps[0]).store_unaligned(upper_codes);
      stage_.int16s_in_order(steps[1]).store_unaligned(lower_codes);
    } else if constexpr (batches == 2) {
      store_halves(Tier{}, upper_codes, lower_codes,
                   stage_.template bytes_in_order<Words>(steps[0], steps[1]));
    } else {
      stage_.template bytes_in_order<Words>(steps[0], steps[0] + 2).store_unaligned(upper_codes);
      stage_.template bytes_in_order<Words>(steps[1], steps[1] + 2).store_unaligned(lower_codes);
    }
  }

  Stage stage_;
  Bytes<Tier> flip_;
  const DepthwiseJob& job_;
  const DepthwiseScratch& scratch_;
  std::int64_t rows_;
  std::int64_t output_step_;
};

}  // namespace qnpu::simd
