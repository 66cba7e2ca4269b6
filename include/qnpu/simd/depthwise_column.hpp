// What both ways to sum a depthwise window share: the walk along a band, and sums turned to codes.
#pragma once

#include <cstdint>

#include "qnpu/simd/depthwise_words.hpp"
#include "qnpu/simd/output_stage.hpp"

namespace qnpu::simd {

/// Output rows that lie a dilation apart, so that their windows share source rows.
struct DepthwiseBand {
  std::uint8_t* output;
  std::int64_t rows;
  Interval periods;
  Interval blocks;
};

/// Calls `column.run(record, place, output)` for each block of a band, with its packed record, its
/// place in the source rows and its first output row. A few periods at a time keep both the weights
/// and the rows in the cache.
template <class Column>
QNPU_NOINLINE void walk_band(const DepthwiseJob& job, const DepthwiseScratch& scratch,
                             const DepthwiseBand& band) {
  const Column column(job, scratch, band.rows);
  const std::int64_t input_size = size_of(job.input);
  const std::int64_t last_period = job.output_row_elements - job.period;
  const std::int64_t last_block = detail::larger<std::int64_t>(job.period - Column::elements, 0);
  const std::int64_t record_bytes = BlockRecord{Column::elements}.weights(job.term_count);
  for (Interval periods{0, band.periods.begin}; periods.end < band.periods.end;) {
    periods = {periods.end, detail::smaller(periods.end + job.periods_at_once, band.periods.end)};
    for (std::int64_t block = band.blocks.begin; block < band.blocks.end; ++block) {
      const std::int64_t within = detail::smaller(block * Column::elements, last_block);
      for (std::int64_t period = periods.begin; period < periods.end; ++period) {
        const std::int64_t start = detail::smaller(period * job.period, last_period);
        column.run(job.records + block * record_bytes,
                   start * job.source_step + within * input_size,
                   band.output + (start + within) * Column::code_size);
      }
    }
  }
}

/// The output stage of a block of `Elements`.
template <class Tier, StageForm Form, std::int64_t Elements>
class BlockStage : public VectorStage<Tier, Form> {
 public:
  QNPU_INLINE explicit BlockStage(const DepthwiseJob& job)
      : VectorStage<Tier, Form>(job.stage), adds_real_bias_(job.adds_real_bias) {}

  static QNPU_INLINE DotSums<Tier> first_sums(const std::uint8_t* record, std::int64_t batch) {
    const auto* sums = reinterpret_cast<const std::int32_t*>(record + layout.first_sums());
    return dot_sums(Tier{}, load(Tier{}, sums + batch * lanes));
  }

  /// The steps of one of the block's batches.
  QNPU_INLINE Int32s<Tier> rescale(DotSums<Tier> sums, std::uint8_t* record,
                                   std::int64_t batch) const {
    constexpr Tier tag;
    const Multipliers<Tier> multipliers(layout.multipliers(record), batch * lanes);
    if constexpr (Form == StageForm::floats || Form == StageForm::general) {
      if (adds_real_bias_) {
        const float* biases = layout.real_biases(record) + batch * lanes;
        const Floats<Tier> biased = fused_multiply_add(
            tag, load(tag, biases), load(tag, biases + Elements), xsimd::to_float(batch_of(sums)));
        return this->steps(biased, multipliers);
      }
    }
    return this->steps(batch_of(sums), multipliers);
  }

  /// Four batches as bytes. The packs undo the order of the words: both for quads, one for pairs.
  template <class Words>
  QNPU_INLINE Bytes<Tier> bytes_in_order(const Int32s<Tier>* first,
                                         const Int32s<Tier>* second) const {
    const Bytes<Tier> codes = this->packed_bytes(first[0], first[1], second[0], second[1]);
    return Words::taps == 4 ? codes : order_packed(Tier{}, codes);
  }

  /// Two batches from pairs as int16.
  QNPU_INLINE Bytes<Tier> int16s_in_order(const Int32s<Tier>* two) const {
    return reinterpret<std::uint8_t>(pack_int16(Tier{}, this->codes(two[0]), this->codes(two[1])));
  }

  static constexpr BlockRecord layout{Elements};

 private:
  static constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  bool adds_real_bias_;
};

}  // namespace qnpu::simd
