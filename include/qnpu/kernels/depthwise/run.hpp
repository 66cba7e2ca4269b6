// The walk over a depthwise convolution's bands and tiles.
#pragma once

#include <cstdint>

#include "qnpu/kernels/depthwise/run_epilogue.hpp"
#include "qnpu/kernels/depthwise/run_sums.hpp"

namespace qnpu::simd {

template <class Tier>
class DepthwiseWalk {
 public:
  QNPU_INLINE DepthwiseWalk(const DepthwiseJob& job, const DepthwiseScratch& scratch)
      : job_(job),
        scratch_(scratch),
        copy_(job),
        sum_(choose_sum_tile<Tier, Pairs<Tier>>(job)),
        epilogue_(choose_block_epilogue<Tier, 2>(job)) {
    if constexpr (Traits<Tier>::dots_bytes) {
      if (job.uses_quads) {
        sum_ = choose_sum_tile<Tier, Quads<Tier>>(job);
        epilogue_ = choose_block_epilogue<Tier, 4>(job);
      }
    }
  }

  /// A band is `rows` output rows from `first` on that lie a dilation apart, so that their windows
  /// share source rows. `output` is the first of them.
  QNPU_INLINE void run_band(Source image, std::int64_t first, std::int64_t rows,
                            std::uint8_t* output, const DepthwiseShare& share) {
    find_rows(image, first, rows);
    list_targets(rows);
    const std::int64_t input_size = size_of(job_.input);
    const std::int64_t output_size = size_of(job_.output);
    const std::int64_t last_block = detail::larger<std::int64_t>(job_.period - job_.block, 0);
    const std::int64_t weight_bytes = (job_.term_count + 1) * job_.block * 4;
    // A last period that overlaps the one before it is a tile of its own.
    const std::int64_t whole_periods = detail::smaller(job_.whole_periods, share.periods.end);
    for (std::int64_t period = share.periods.begin; period < share.periods.end;) {
      const std::int64_t periods =
          detail::clamped<std::int64_t>(whole_periods - period, 1, job_.tile_periods);
      const std::int64_t start =
          detail::smaller(period * job_.period, job_.output_row_elements - job_.period);
      for (std::int64_t block = share.blocks.begin; block < share.blocks.end; ++block) {
        const std::int64_t within = detail::smaller(block * job_.block, last_block);
        sum_(job_, scratch_,
             {job_.weights + block * weight_bytes, start * job_.source_step + within * input_size,
              periods, rows});
        epilogue_(job_, {scratch_.sums, periods * rows, block * job_.block,
                         output + (start + within) * output_size, scratch_.targets});
      }
      period += periods;
    }
  }

 private:
  /// Points at the band's source rows, leaving out those that a stride skips.
  QNPU_INLINE void find_rows(Source image, std::int64_t first, std::int64_t rows) const {
    const std::int64_t needed = (rows - 1) * job_.rows_apart + job_.window_rows;
    std::int64_t row = first * job_.row_stride - job_.rows_before;
    std::int64_t until_skip = job_.rows_apart;
    std::int64_t uncopied = 0;
    for (std::int64_t i = 0; i < needed + most_taps_per_word; ++i) {
      const bool skips = --until_skip == 0 && job_.row_stride > job_.rows_apart;
      until_skip = until_skip == 0 ? job_.rows_apart : until_skip;
      const std::int64_t next =
          row + job_.row_dilation * (skips ? job_.row_stride - job_.rows_apart + 1 : 1);
      scratch_.rows[i] = scratch_.row_ends[i] = scratch_.padding_rows[i] = job_.padding_row;
      if (i < needed && row >= 0 && row < job_.input_rows) {
        const std::uint8_t* const source = image.begin + row * job_.input_row_bytes;
        scratch_.rows[i] = source;
        if (job_.straddles_pixels) {
          std::uint8_t* const ends = scratch_.copied_rows + i * 3 * lanes_of<std::uint8_t, Tier>;
          copy_row_ends(Tier{}, job_, source, ends);
          scratch_.row_ends[i] = ends;
        } else if (job_.phase_count != 0) {
          scratch_.rows[i] = scratch_.copied_rows + i * job_.source_row_bytes;
          ++uncopied;
        }
        // Evenly spaced rows are copied together.
        if (uncopied > 0 && (skips || i + 1 == needed || next >= job_.input_rows)) {
          const std::int64_t earlier = uncopied - 1;
          copy_({source - earlier * job_.row_dilation * job_.input_row_bytes, image.end}, uncopied,
                scratch_.copied_rows + (i - earlier) * job_.source_row_bytes, scratch_.picked_row);
          uncopied = 0;
        }
      }
      row = next;
    }
  }

  QNPU_INLINE void list_targets(std::int64_t rows) {
    if (rows == listed_rows_) {
      return;
    }
    listed_rows_ = rows;
    const std::int64_t period_bytes = job_.period * size_of(job_.output);
    const std::int64_t row_bytes =
        job_.row_dilation * job_.output_row_elements * size_of(job_.output);
    std::ptrdiff_t* target = scratch_.targets;
    for (std::int64_t period = 0, end = job_.tile_periods; period < end; ++period) {
      for (std::int64_t row = 0; row < rows; ++row) {
        *target++ = static_cast<std::ptrdiff_t>(period * period_bytes + row * row_bytes);
      }
    }
  }

  const DepthwiseJob& job_;
  const DepthwiseScratch& scratch_;
  RowCopier<Tier> copy_;
  SumTile sum_;
  BlockEpilogue epilogue_;
  std::int64_t listed_rows_ = 0;
};

template <class Tier>
void depthwise(const DepthwiseJob& job, const void* input, void* output,
               const DepthwiseScratch& scratch, const DepthwiseShare& share) {
  DepthwiseWalk<Tier> walk(job, scratch);
  const auto* const images = static_cast<const std::uint8_t*>(input);
  const std::int64_t image_bytes = job.input_rows * job.input_row_bytes;
  const std::int64_t row_bytes = job.output_row_elements * size_of(job.output);
  const std::int64_t dilation = job.row_dilation;
  for (std::int64_t image = share.rows.begin / job.output_rows;
       image * job.output_rows < share.rows.end; ++image) {
    const std::int64_t top = image * job.output_rows;
    const Interval rows{detail::larger<std::int64_t>(share.rows.begin - top, 0),
                        detail::smaller(share.rows.end - top, job.output_rows)};
    const Source source{images + image * image_bytes, images + job.images * image_bytes};
    for (std::int64_t phase = 0; phase < detail::smaller(dilation, rows.size()); ++phase) {
      std::int64_t left = detail::divide_up(rows.size() - phase, dilation);
      const std::int64_t equal = detail::divide_up(left, detail::divide_up(left, job.band_rows));
      const std::int64_t most = detail::smaller(equal + equal % 2, job.band_rows);
      for (std::int64_t row = rows.begin + phase; left > 0; row += most * dilation, left -= most) {
        walk.run_band(source, row, detail::smaller(most, left),
                      static_cast<std::uint8_t*>(output) + (top + row) * row_bytes, share);
      }
    }
  }
}

template <class Tier>
DepthwiseTier depthwise_tier() {
  DepthwiseTier tier;
  tier.batch_bytes = lanes_of<std::uint8_t, Tier>;
  tier.has_quads = Traits<Tier>::dots_bytes;
  tier.quads_are_signed = Traits<Tier>::signed_inputs;
  tier.pairs_lie_apart = Traits<Tier>::pairs_lie_apart;
  tier.masks_stores = Traits<Tier>::masks_stores;
  return tier;
}

}  // namespace qnpu::simd
