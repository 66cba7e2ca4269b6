// The walk over a 2x2 or 3x3 pool of bytes in one pass, with no scratch.
//
// Each batch of codes reads its window straight from the input. An average needs the 15-bit
// reciprocal to be exact. Pixels that fill too little of a batch take the two passes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/pool/run_small_rules.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

template <class Tier, int Side, class Rule>
class SmallPool {
  using Taps = SmallTaps<Side>;
  static constexpr std::int64_t batch_bytes = lanes_of<std::uint8_t, Tier>;

 public:
  static QNPU_NOINLINE void run(const PoolJob& job, const std::uint8_t* input, std::uint8_t* output,
                                Interval pixels) {
    const PoolAxis rows = job.rows;
    const std::int64_t width = job.columns.outputs;
    const std::int64_t row_bytes = job.columns.extent * job.channels;
    const std::int64_t image_bytes = rows.extent * row_bytes;
    SmallPool pool(job, input + job.images * image_bytes,
                   {output + pixels.begin * job.channels, output + pixels.end * job.channels});
    const PoolDivisor* divisors = job.divisors != nullptr ? job.divisors : &job.only_divisor;
    const std::uint8_t* image = input + pixels.begin / width / rows.outputs * image_bytes;
    std::int64_t row = pixels.begin / width % rows.outputs;
    std::int64_t span = 0;
    for (std::int64_t first = pixels.begin % width, left = pixels.size(); left > 0; first = 0) {
      span = span_of(job.row_spans, row, span);
      const std::int64_t count = detail::smaller(width - first, left);
      pool.run_row(image, Taps(rows, row, row_bytes), {first, first + count},
                   divisors + span * job.column_spans.count);
      left -= count;
      if (++row == rows.outputs) {
        row = span = 0;
        image += image_bytes;
      }
    }
  }

 private:
  /// Windows start at every `step` bytes up to `end`, and each makes `length` codes.
  struct Run {
    std::int64_t step;
    std::int64_t end;
    std::int64_t length;
  };

  QNPU_INLINE SmallPool(const PoolJob& job, const std::uint8_t* input_end, Target target)
      : rule_(job),
        columns_(job.columns),
        spans_(job.column_spans),
        channels_(job.channels),
        input_end_(input_end),
        target_(target) {
    const std::int64_t room = columns_.extent + columns_.before - Side;
    inner_end_ = room < 0 ? 0 : room / columns_.stride + 1;
  }

  QNPU_INLINE void run_row(const std::uint8_t* image, const Taps& rows, Interval outputs,
                           const PoolDivisor* divisors) {
    std::int64_t span = 0;
    for (std::int64_t column = outputs.begin; column < outputs.end;) {
      const bool is_inner = column * columns_.stride >= columns_.before && column < inner_end_;
      const std::int64_t count = is_inner ? detail::smaller(inner_end_, outputs.end) - column : 1;
      const Taps columns(columns_, column, channels_);
      span = span_of(spans_, column, span);
      rule_.set(rows, columns, divisors[span]);
      run_pixels(image, rows, columns, count);
      column += count;
    }
  }

  /// `count` outputs whose windows are alike. Their cells are `window(start)(row, column)`, with
  /// `start` the bytes from the first.
  QNPU_INLINE void run_pixels(const std::uint8_t* image, const Taps& rows, const Taps& columns,
                              std::int64_t count) {
    // A register for each row and each column, since nine addresses would not fit.
    const std::uint8_t* row_starts[Side];
    QNPU_UNROLL
    for (int i = 0; i < Side; ++i) {
      row_starts[i] = hidden(image + rows.offsets[i] + columns.offsets[0]);
    }
    const auto window = [&](std::int64_t start) QNPU_INLINE_LAMBDA {
      return [&, start](int row, int column) QNPU_INLINE_LAMBDA {
        const std::int64_t offset = start + (columns.offsets[column] - columns.offsets[0]);
        return row_starts[row] + hidden(static_cast<std::ptrdiff_t>(offset));
      };
    };
    // At a stride of 1 the pixels are one long one, however few their channels.
    const std::int64_t length = columns_.stride == 1 ? count * channels_ : channels_;
    const std::int64_t step = columns_.stride * length;
    const std::int64_t end = count * columns_.stride * channels_;
    if (length < batch_bytes) {
      const std::uint8_t* last_cell = window(0)(Side - 1, Side - 1);
      return run_narrow(window, {step, end, length}, input_end_ - last_cell - batch_bytes);
    }
    if constexpr (Rule::slides) {
      if (columns_.stride == 2 && count > 1) {
        return slide(window, {step, end, length});
      }
    }
    run_wide(window, {step, end, length});
  }

  template <class Window>
  QNPU_INLINE void run_wide(Window window, Run run) {
    for (std::int64_t start = 0; start != run.end; start += run.step) {
      for (std::int64_t next = 0; next < run.length; next += batch_bytes) {
        const std::int64_t at = detail::smaller(next, run.length - batch_bytes);
        rule_(window(start + at)).store_unaligned(target_.begin + at);
      }
      target_.begin += run.length;
    }
  }

  /// Each window starts at the last column of the one before. A batch of channels passes only a
  /// few pixels at a time, so that memory is still read nearly in order.
  template <class Window>
  QNPU_INLINE void slide(Window window, Run run) {
    for (std::int64_t begin = 0; begin < run.end; begin += tuning::pool::slide_pixels * run.step) {
      const std::int64_t end =
          detail::smaller(begin + tuning::pool::slide_pixels * run.step, run.end);
      for (std::int64_t next = 0; next < run.length; next += batch_bytes) {
        const std::int64_t at = detail::smaller(next, run.length - batch_bytes);
        std::uint8_t* codes = target_.begin + begin / 2 + at;
        typename Rule::Column first = rule_.first_column(window(begin + at));
        for (std::int64_t start = begin + at; start < end; start += run.step) {
          rule_.finish(window(start), first).store_unaligned(codes);
          codes += run.length;
        }
      }
    }
    target_.begin += run.end / 2;
  }

  /// What a batch holds beyond its pixel is overwritten by the next. From `last_start` on it would
  /// pass the end of the input, and so begins before its pixel.
  template <class Window>
  QNPU_INLINE void run_narrow(Window window, Run run, std::int64_t last_start) {
    for (std::int64_t start = 0; start != run.end; start += run.step) {
      const std::int64_t early = detail::larger<std::int64_t>(start - last_start, 0);
      const Bytes<Tier> codes = rule_(window(start - early));
      if (QNPU_LIKELY(early == 0 && target_.end - target_.begin >= batch_bytes)) {
        codes.store_unaligned(target_.begin);
      } else {
        detail::copy_short<batch_bytes / 2>(target_.begin, Spilled(codes).lane + early,
                                            static_cast<std::size_t>(run.length));
      }
      target_.begin += run.length;
    }
  }

  Rule rule_;
  PoolAxis columns_;
  PoolSpans spans_;
  std::int64_t channels_;
  /// The first output whose window passes the right edge.
  std::int64_t inner_end_;
  const std::uint8_t* input_end_;
  Target target_;
};

template <class Tier, class Code, int Side>
QNPU_INLINE auto small_pool_for(PoolReduction reduction) {
  if constexpr (Traits<Tier>::sums_byte_pairs) {
    if (reduction != PoolReduction::maximum) {
      return SmallPool<Tier, Side, SmallAverage<Tier, Code, Side>>::run;
    }
  }
  return SmallPool<Tier, Side, SmallMaximum<Tier, Code, Side>>::run;
}

/// Whether every window of the axis has `side` cells, and at least one in the image.
constexpr bool has_side(const PoolAxis& axis, std::int64_t side) {
  return axis.window == side && axis.before < side &&
         (axis.outputs - 1) * axis.stride - axis.before < axis.extent;
}

/// False if the job is no such pool, or if two passes do it faster.
template <class Tier, int Side>
QNPU_INLINE bool try_small_pool(const PoolJob& job, const void* input, void* output,
                                Interval pixels) {
  constexpr std::int64_t batch_bytes = lanes_of<std::uint8_t, Tier>;
  const bool has_rule = job.reduction == PoolReduction::maximum
                            ? job.input != DType::int16
                            : job.divides_in_q15 && Traits<Tier>::sums_byte_pairs;
  if (!has_rule || !has_side(job.rows, Side) || !has_side(job.columns, Side)) {
    return false;
  }
  const std::int64_t row_bytes = job.columns.extent * job.channels;
  const std::int64_t window_bytes = (Side - 1) * (row_bytes + job.channels) + batch_bytes;
  if (job.channels < batch_bytes && job.images * job.rows.extent * row_bytes < window_bytes) {
    return false;
  }
  // Two passes keep batches full and add each column once, but take longer to start.
  const bool is_maximum = job.reduction == PoolReduction::maximum;
  const bool fills_batch = job.channels >= (Side == 2 ? batch_bytes / 2 : batch_bytes);
  const bool pays = fills_batch ? is_maximum || Side == 2 || job.columns.stride > 1
                                : is_maximum && pixels.size() <= tuning::pool::few_pixels;
  if (!pays) {
    return false;
  }
  const auto run = job.input == DType::int8
                       ? small_pool_for<Tier, std::int8_t, Side>(job.reduction)
                       : small_pool_for<Tier, std::uint8_t, Side>(job.reduction);
  run(job, static_cast<const std::uint8_t*>(input), static_cast<std::uint8_t*>(output), pixels);
  return true;
}

}  // namespace qnpu::simd
