// The choice of a depthwise kernel, and the walk over its bands.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/simd/depthwise_any.hpp"
#include "qnpu/simd/depthwise_sliding.hpp"

namespace qnpu::simd {

using RunBand = void (*)(const DepthwiseJob&, const DepthwiseScratch&, const DepthwiseBand&);

template <class Tier, class Words, StageForm Form>
QNPU_INLINE RunBand band_of_bytes(const DepthwiseJob& job) {
  if constexpr (Form != StageForm::general) {
    using Signed = std::conditional_t<Words::taps == 2, std::int8_t, std::uint8_t>;
    if (job.slides) {
      return job.input == DType::int8 ? walk_band<SlidingColumn<Tier, Words, Form, Signed>>
                                      : walk_band<SlidingColumn<Tier, Words, Form, std::uint8_t>>;
    }
  }
  return walk_band<AnyWindowColumn<Tier, Words, Form, 1>>;
}

template <class Tier>
QNPU_INLINE RunBand choose_band(const DepthwiseJob& job) {
  using Form = StageForm;
  if (job.output == DType::int16) {
    if (job.slides) {
      return walk_band<SlidingColumn<Tier, Pairs<Tier>, Form::one_bias, std::int16_t>>;
    }
    return job.stage.form() == Form::one_bias
               ? walk_band<AnyWindowColumn<Tier, Pairs<Tier>, Form::one_bias, 2>>
               : walk_band<AnyWindowColumn<Tier, Pairs<Tier>, Form::general, 2>>;
  }
  RunBand chosen = nullptr;
  with_form<Form::one_bias, Form::mirrored, Form::floats>(
      job.stage.form(), [&](auto form) QNPU_INLINE_LAMBDA {
        chosen = band_of_bytes<Tier, Pairs<Tier>, form.value>(job);
        if constexpr (DotTraits<Tier>::has_bytes) {
          chosen = job.uses_quads ? band_of_bytes<Tier, Quads<Tier>, form.value>(job) : chosen;
        }
      });
  return chosen;
}

/// Points `scratch.rows` at the source rows of `count` output rows from `first` on, leaving out
/// those that a stride skips.
template <class Tier>
QNPU_INLINE void find_rows(const DepthwiseJob& job, const DepthwiseScratch& scratch,
                           const RowCopier<Tier>& copy, Source image, std::int64_t first,
                           std::int64_t count) {
  const std::int64_t rows_apart = job.rows_apart;
  const std::int64_t needed = (count - 1) * rows_apart + job.window_rows;
  std::int64_t row = first * job.row_stride - job.rows_before;
  std::int64_t until_skip = rows_apart;
  for (std::int64_t i = 0; i < needed + most_taps_per_word; ++i) {
    scratch.rows[i] = scratch.padding_rows[i] = job.padding_row;
    if (i < needed && row >= 0 && row < job.input_rows) {
      scratch.rows[i] = image.begin + row * job.input_row_bytes;
      if (job.phase_count != 0) {
        std::uint8_t* const copied = scratch.copied_rows + i * job.source_row_bytes;
        copy({scratch.rows[i], image.end}, copied, scratch.picked_row);
        scratch.rows[i] = copied;
      }
    }
    row += job.row_dilation;
    if (--until_skip == 0) {
      row += (job.row_stride - rows_apart) * job.row_dilation;
      until_skip = rows_apart;
    }
  }
}

template <class Tier>
void depthwise(const DepthwiseJob& job, const void* input, void* output,
               const DepthwiseScratch& scratch, const DepthwiseShare& share) {
  const RunBand run_band = choose_band<Tier>(job);
  const RowCopier<Tier> copy(job);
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
      const std::int64_t even_rows =
          detail::divide_up(left, detail::divide_up(left, job.band_rows));
      const std::int64_t most = detail::smaller(even_rows + even_rows % 2, job.band_rows);
      for (std::int64_t row = rows.begin + phase; left > 0; row += most * dilation, left -= most) {
        const DepthwiseBand band{static_cast<std::uint8_t*>(output) + (top + row) * row_bytes,
                                 detail::smaller(most, left), share.periods, share.blocks};
        find_rows(job, scratch, copy, source, row, band.rows);
        run_band(job, scratch, band);
      }
    }
  }
}

template <class Tier>
DepthwiseTier depthwise_tier() {
  constexpr std::int64_t block = lanes_of<std::uint8_t, Tier>;
  return {block, Tier::isa == Isa::generic ? block : 16, DotTraits<Tier>::has_bytes,
          DotTraits<Tier>::signed_inputs, pairs_lie_apart<Tier>};
}

}  // namespace qnpu::simd
