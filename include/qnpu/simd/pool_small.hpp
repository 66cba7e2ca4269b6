// A 2x2 or 3x3 pool of bytes in one pass, with no scratch. A window at the edge reads the nearest
// cell in place of padding: that changes no maximum, and an average gives it no weight.
#pragma once

#include <cstdint>

#include "qnpu/simd/pool_finish.hpp"

namespace qnpu::simd {

/// A window's cells along one axis.
template <int Side>
struct SmallTaps {
  /// In bytes.
  std::int64_t offsets[Side];
  /// 1 for a cell of the image, and 0 for padding.
  int weights[Side];

  QNPU_INLINE SmallTaps(const PoolAxis& axis, std::int64_t output, std::int64_t step) {
    QNPU_UNROLL
    for (int i = 0; i < Side; ++i) {
      const std::int64_t cell = output * axis.stride - axis.before + i;
      const std::int64_t nearest = detail::clamped<std::int64_t>(cell, 0, axis.extent - 1);
      offsets[i] = nearest * step;
      weights[i] = cell == nearest ? 1 : 0;
    }
  }
};

// A rule makes the codes of the window that was last `set`, from the batches at `cell(row,
// column)`.

template <class Tier, class Code, int Side>
class SmallMaximum {
 public:
  /// It waits on memory, which is fastest read in order.
  static constexpr bool slides = false;

  QNPU_INLINE explicit SmallMaximum(const PoolJob& job) : clamp_(job) {}
  QNPU_INLINE void set(const SmallTaps<Side>&, const SmallTaps<Side>&, const PoolDivisor&) {}

  template <class Cell>
  QNPU_INLINE Bytes<Tier> operator()(Cell cell) const {
    Batch<Code, Tier> largest = reinterpret<Code>(load(Tier{}, cell(0, 0)));
    QNPU_UNROLL
    for (int i = 1; i < Side * Side; ++i) {
      largest = larger(largest, reinterpret<Code>(load(Tier{}, cell(i / Side, i % Side))));
    }
    return clamp_(&largest);
  }

 private:
  ClampedCode<Tier, Code> clamp_;
};

/// For `PoolDivision::q15`. It adds the cells in pairs: those of a column in the two upper rows,
/// and those that are left in a third row.
template <class Tier, class Code, int Side>
class SmallAverage {
 public:
  /// In the order of `zip`.
  struct Column {
    Int16s<Tier> low;
    Int16s<Tier> high;
    QNPU_INLINE Column operator+(Column other) const {
      return {low + other.low, high + other.high};
    }
  };

  static constexpr bool slides = Side == 3;

  QNPU_INLINE explicit SmallAverage(const PoolJob& job) : clamp_(job) {}

  QNPU_INLINE void set(const SmallTaps<Side>& rows, const SmallTaps<Side>& columns,
                       const PoolDivisor& divisor) {
    const auto pair = [](int first, int second, int both) QNPU_INLINE_LAMBDA {
      return Int16s<Tier>(static_cast<std::int16_t>((first | second << 8) * both));
    };
    QNPU_UNROLL
    for (int i = 0; i < Side; ++i) {
      upper_[i] = pair(rows.weights[0], rows.weights[1], columns.weights[i]);
    }
    third_first_ = pair(columns.weights[0], 0, rows.weights[Side - 1]);
    third_others_ = pair(columns.weights[Side - 1], columns.weights[1], rows.weights[Side - 1]);
    reciprocal_ = Int16s<Tier>(divisor.reciprocal);
  }

  template <class Cell>
  QNPU_INLINE Bytes<Tier> operator()(Cell cell) const {
    Column first = first_column(cell);
    return finish(cell, first);
  }

  template <class Cell>
  QNPU_INLINE Column first_column(Cell cell) const {
    const Column upper = sums(cell(0, 0), cell(1, 0), upper_[0]);
    if constexpr (Side == 3) {
      return upper + sums(cell(2, 0), cell(2, 0), third_first_);
    }
    return upper;
  }

  /// Leaves the last column in place of the first, for a window that starts there.
  template <class Cell>
  QNPU_INLINE Bytes<Tier> finish(Cell cell, Column& first) const {
    constexpr Tier tag;
    Column total = first;
    QNPU_UNROLL
    for (int column = 1; column < Side; ++column) {
      first = sums(cell(0, column), cell(1, column), upper_[column]);
      total = total + first;
    }
    if constexpr (Side == 3) {
      total = total + sums(cell(2, 2), cell(2, 1), third_others_);
      first = first + sums(cell(2, 2), cell(2, 1), third_first_);
    }
    const auto codes = pack_bytes<Code>(tag, multiply_q15(tag, total.low, reciprocal_),
                                        multiply_q15(tag, total.high, reciprocal_));
    return clamp_(&codes);
  }

 private:
  static QNPU_INLINE Column sums(const std::uint8_t* first, const std::uint8_t* second,
                                 Int16s<Tier> weights) {
    constexpr Tier tag;
    Bytes<Tier> low = load_once(tag, first);
    Bytes<Tier> high = load_once(tag, second);
    zip(tag, low, high);
    return {weigh_pairs<Code>(tag, low, weights), weigh_pairs<Code>(tag, high, weights)};
  }

  ClampedCode<Tier, Code> clamp_;
  Int16s<Tier> upper_[Side];
  Int16s<Tier> third_first_;
  Int16s<Tier> third_others_;
  Int16s<Tier> reciprocal_;
};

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
    const std::uint8_t* lines[Side];
    QNPU_UNROLL
    for (int i = 0; i < Side; ++i) {
      lines[i] = hidden(image + rows.offsets[i] + columns.offsets[0]);
    }
    const auto window = [&](std::int64_t start) QNPU_INLINE_LAMBDA {
      return [&, start](int row, int column) QNPU_INLINE_LAMBDA {
        return lines[row] + hidden(start + (columns.offsets[column] - columns.offsets[0]));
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
    for (std::int64_t begin = 0; begin < run.end; begin += 8 * run.step) {
      const std::int64_t end = detail::smaller(begin + 8 * run.step, run.end);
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
      if (__builtin_expect(early == 0 && target_.end - target_.begin >= batch_bytes, 1)) {
        codes.store_unaligned(target_.begin);
      } else {
        copy_short<batch_bytes / 2>(target_.begin, Spilled(codes).lane + early,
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
QNPU_INLINE auto small_pool_for(PoolFold fold) {
  if constexpr (has_byte_pair_sums<Tier>) {
    if (fold != PoolFold::maximum) {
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
  const bool has_rule = job.fold == PoolFold::maximum
                            ? job.input != DType::int16
                            : job.division == PoolDivision::q15 && has_byte_pair_sums<Tier>;
  if (!has_rule || !has_side(job.rows, Side) || !has_side(job.columns, Side)) {
    return false;
  }
  const std::int64_t row_bytes = job.columns.extent * job.channels;
  const std::int64_t window_bytes = (Side - 1) * (row_bytes + job.channels) + batch_bytes;
  if (job.channels < batch_bytes && job.images * job.rows.extent * row_bytes < window_bytes) {
    return false;
  }
  // Two passes keep batches full and add each column once, but take longer to start.
  const bool is_maximum = job.fold == PoolFold::maximum;
  const bool fills_batch = job.channels >= (Side == 2 ? batch_bytes / 2 : batch_bytes);
  const bool pays = fills_batch ? is_maximum || Side == 2 || job.columns.stride > 1
                                : is_maximum && pixels.size() <= 32;
  if (!pays) {
    return false;
  }
  const auto run = job.input == DType::int8 ? small_pool_for<Tier, std::int8_t, Side>(job.fold)
                                            : small_pool_for<Tier, std::uint8_t, Side>(job.fold);
  run(job, static_cast<const std::uint8_t*>(input), static_cast<std::uint8_t*>(output), pixels);
  return true;
}

}  // namespace qnpu::simd
