// The vector kernels of the resizes. They work a row at a time through scratch, where a batch may
// pass the end of a pixel and be overwritten by the next.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qnpu/kernels/common/stored.hpp"
#include "qnpu/kernels/resize/job.hpp"
#include "qnpu/simd/output_stage.hpp"

namespace qnpu::simd {

/// Calls `use(position, batch)` on a row's codes as int32, and reads nothing beyond the row.
template <class Tier, class Code, class Use>
QNPU_INLINE void for_each_widened(const Code* codes, std::int64_t count, Use use) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    use(i, load_as_int32(Tier{}, codes + i));
  }
  if (i < count) {
    const Spilled rest(load_partial(Tier{}, codes + i, count - i));
    use(i, load_as_int32(Tier{}, rest.lane));
  }
}

/// Stores `count` codes, of which `batch_at(position)` gives a batch as int32.
template <class Tier, class Code, class BatchAt>
QNPU_INLINE void store_narrowed(Code* codes, std::int64_t count, BatchAt batch_at) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const auto narrowed = [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    if constexpr (sizeof(Code) == 2) {
      return narrow_to_int16(Tier{}, batch_at(i), batch_at(i + lanes));
    } else {
      return narrow_to_bytes<Code>(Tier{}, batch_at(i), batch_at(i + lanes),
                                   batch_at(i + 2 * lanes), batch_at(i + 3 * lanes));
    }
  };
  std::int64_t i = 0;
  for (; i + lanes_of<Code, Tier> <= count; i += lanes_of<Code, Tier>) {
    narrowed(i).store_unaligned(codes + i);
  }
  if (i < count) {
    store_partial(Tier{}, codes + i, narrowed(i), count - i);
  }
}

/// Stores `blend(tap, channel)` for each batch of channels of each output column.
template <class Tier, class Blend>
QNPU_INLINE void blend_columns(const ResizeJob& job, std::int32_t* row, Blend blend) {
  const std::int64_t channels = job.channels;
  const ResizeTap* const stop = job.columns + job.output.width;
  for (const ResizeTap* column = job.columns; column != stop; ++column, row += channels) {
    const ResizeTap tap = *column;
    for (std::int64_t i = 0; i < channels; i += lanes_of<std::int32_t, Tier>) {
      blend(tap, i).store_unaligned(row + i);
    }
  }
}

/// The integer form is a product of two sums, so each input row is stretched once and kept while
/// output rows lie next to it.
template <class Tier, class Code>
class IntegerBilinear {
 public:
  IntegerBilinear(const ResizeJob& job, const Code* input, std::int32_t* scratch)
      : job_(job), input_(input), scratch_(scratch) {}

  /// `first` is the first row of the image, among all.
  void write_row(std::int64_t first, const ResizeTap& tap, Code* output) {
    const std::int32_t* top = stretched(first + tap.lower);
    const std::int32_t* bottom = stretched(first + tap.upper);
    const Int32s<Tier> weight(tap.weight);
    if constexpr (sizeof(Code) == 1) {
      if (job_.form == BilinearParams::Form::exact) {
        return write_exact_row(top, bottom, weight, output);
      }
    }
    [[maybe_unused]] const int bits = job_.form == BilinearParams::Form::q11 ? 11 : 10;
    // Negative sums round one lower at a tie.
    const Int32s<Tier> away(job_.form == BilinearParams::Form::q10 ? -1 : 0);
    store_narrowed<Tier>(
        output, job_.output.width * job_.channels, [=](std::int64_t i) QNPU_INLINE_LAMBDA {
          const Int32s<Tier> above = load(Tier{}, top + i);
          const Int32s<Tier> rise = load(Tier{}, bottom + i) - above;
          if constexpr (sizeof(Code) == 1) {
            const Int32s<Tier> sum = shift_left_all(Tier{}, above, bits) + rise * weight;
            const Int32s<Tier> half(1 << (2 * bits - 1));
            return shift_right_all(Tier{}, sum + half + ((sum >> 31) & away), 2 * bits);
          } else {
            // The sum has 36 bits, so its lowest 10 are kept apart.
            const Int32s<Tier> fine = (rise & Int32s<Tier>(1023)) * weight;
            const Int32s<Tier> coarse = above + (rise >> 10) * weight + (fine >> 10);
            const Int32s<Tier> borrow =
                ((fine & Int32s<Tier>(1023)) + ((coarse >> 31) & away)) >> 10;
            return (coarse + 512 + borrow) >> 10;
          }
        });
  }

 private:
  void write_exact_row(const std::int32_t* top, const std::int32_t* bottom, Int32s<Tier> weight,
                       Code* output) const {
    const Int32s<Tier> rest = Int32s<Tier>(job_.row_unit) - weight;
    const VectorStage<Tier> stage(job_.stage);
    const Multipliers<Tier> multiplier(job_.multiplier);
    const std::int64_t count = job_.output.width * job_.channels;
    store_narrowed<Tier>(output, count, [&](std::int64_t i) {
      return stage(load(Tier{}, top + i) * rest + load(Tier{}, bottom + i) * weight, multiplier);
    });
  }

  /// Neighbouring rows differ in their lowest bit, which picks their place.
  const std::int32_t* stretched(std::int64_t row) {
    std::int32_t* place = scratch_ + 2 * job_.input_pitch() + row % 2 * job_.output_pitch();
    if (held_[row % 2] != row) {
      held_[row % 2] = row;
      std::int32_t* const wide = scratch_;
      const std::int64_t count = job_.input.width * job_.channels;
      for_each_widened<Tier>(input_ + row * count, count,
                             [=](std::int64_t i, Int32s<Tier> codes)
                                 QNPU_INLINE_LAMBDA { codes.store_unaligned(wide + i); });
      const Int32s<Tier> unit(job_.column_unit);
      blend_columns<Tier>(
          job_, place, [=](const ResizeTap& tap, std::int64_t i) QNPU_INLINE_LAMBDA {
            const Int32s<Tier> left = load(Tier{}, wide + tap.lower + i);
            return left * unit +
                   (load(Tier{}, wide + tap.upper + i) - left) * Int32s<Tier>(tap.weight);
          });
    }
    return place;
  }

  const ResizeJob& job_;
  const Code* input_;
  std::int32_t* scratch_;
  std::int64_t held_[2] = {-1, -1};
};

/// Each product is rounded, so only the two rows' own weights can be applied ahead, and in the form
/// `float_weights` not even those.
template <class Tier, class Code>
void write_float_row(const ResizeJob& job, const Code* image, const ResizeTap& row,
                     std::int32_t* scratch, Code* output) {
  const Tier tag;
  const std::int64_t count = job.input.width * job.channels;
  const auto weighted = [&](std::int64_t source, float weight, std::int32_t* place) {
    for_each_widened<Tier>(
        image + source * count, count, [=](std::int64_t i, Int32s<Tier> codes) QNPU_INLINE_LAMBDA {
          reinterpret<std::int32_t>(times(tag, xsimd::to_float(codes), Floats<Tier>(weight)))
              .store_unaligned(place + i);
        });
    return place;
  };
  const bool is_late = job.form == BilinearParams::Form::float_weights;
  const float above = is_late ? row.rest : 1;
  const float below = is_late ? row.fraction : 1;
  const std::int32_t* top = weighted(row.lower, is_late ? 1 : row.rest, scratch);
  const std::int32_t* bottom =
      weighted(row.upper, is_late ? 1 : row.fraction, scratch + job.input_pitch());
  std::int32_t* sums = scratch + 2 * job.input_pitch();
  blend_columns<Tier>(job, sums, [=](const ResizeTap& tap, std::int64_t i) QNPU_INLINE_LAMBDA {
    const auto term = [&](const std::int32_t* values, float down, float across) QNPU_INLINE_LAMBDA {
      return times(tag, reinterpret<float>(load(tag, values + i)),
                   times(tag, Floats<Tier>(down), Floats<Tier>(across)));
    };
    const Floats<Tier> beneath = term(bottom + tap.lower, below, tap.rest);
    const Floats<Tier> beside = term(top + tap.upper, above, tap.fraction);
    Floats<Tier> sum =
        plus(tag, term(top + tap.lower, above, tap.rest), is_late ? beside : beneath);
    sum = plus(tag, plus(tag, sum, is_late ? beneath : beside),
               term(bottom + tap.upper, below, tap.fraction));
    return xsimd::to_int(plus(tag, sum, Floats<Tier>(0.5F)));
  });
  store_narrowed<Tier>(output, job.output.width * job.channels,
                       [=](std::int64_t i) QNPU_INLINE_LAMBDA { return load(tag, sums + i); });
}

template <class Tier, class Code>
void resize_bilinear_of(const ResizeJob& job, const Code* input, void* output,
                        std::int32_t* scratch, Interval rows) {
  IntegerBilinear<Tier, Code> integers(job, input, scratch);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const std::int64_t first = row / job.output.height * job.input.height;
    const ResizeTap& tap = job.rows[row % job.output.height];
    Code* codes = static_cast<Code*>(output) + row * job.output.width * job.channels;
    if (job.form == BilinearParams::Form::in_float ||
        job.form == BilinearParams::Form::float_weights) {
      write_float_row<Tier>(job, input + first * job.input.width * job.channels, tap, scratch,
                            codes);
    } else {
      integers.write_row(first, tap, codes);
    }
  }
}

template <class Tier>
void resize_bilinear(const ResizeJob& job, const void* input, void* output, std::int32_t* scratch,
                     Interval rows) {
  // Lanes past a row's end are computed and dropped, and must not hold subnormals.
  for (std::int64_t row = 1; row <= 2; ++row) {
    std::memset(scratch + row * job.input_pitch() - 2 * most_batch_bytes, 0,
                2 * most_batch_bytes * sizeof(std::int32_t));
  }
  with_codes(job.dtype, input, [&](const auto* codes) {
    resize_bilinear_of<Tier>(job, codes, output, scratch, rows);
  });
}

/// `source` and `row` may be passed by a batch.
template <class Tier>
void stretch_nearest(const ResizeJob& job, const std::uint8_t* source, std::uint8_t* row) {
  constexpr std::int64_t lanes = lanes_of<std::uint8_t, Tier>;
  const std::int64_t pixel = job.channels;
  if (job.starts != nullptr && ByteTable<Tier>::cost != LookupCost::per_byte) {
    for (std::int64_t i = 0, count = job.output.width * pixel; i < count; i += most_batch_bytes) {
      const ByteTable<Tier, 1> bytes(source + job.starts[i / most_batch_bytes]);
      for_each_register<most_batch_bytes / lanes>([&](int part) QNPU_INLINE_LAMBDA {
        bytes(load(Tier{}, job.offsets + i + part * lanes)).store_unaligned(row + i + part * lanes);
      });
    }
    return;
  }
  const ResizeTap* const stop = job.columns + job.output.width;
  for (const ResizeTap* column = job.columns; column != stop; ++column, row += pixel) {
    const std::uint8_t* from = source + column->lower;
    for (std::int64_t i = 0; i < pixel; i += lanes) {
      load(Tier{}, from + i).store_unaligned(row + i);
    }
  }
}

template <class Tier>
void resize_nearest(const ResizeJob& job, const std::uint8_t* input, std::uint8_t* output,
                    std::uint8_t* scratch, Interval rows) {
  const std::int64_t read = job.input.width * job.channels;
  const std::int64_t written = job.output.width * job.channels;
  // Whole batches pass no end, and so need no scratch.
  const bool is_direct = job.channels % lanes_of<std::uint8_t, Tier> == 0 && job.starts == nullptr;
  std::uint8_t* stretched = scratch + job.input_pitch();
  std::int64_t held = -1;
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const std::int64_t source =
        row / job.output.height * job.input.height + job.rows[row % job.output.height].lower;
    if (is_direct) {
      stretch_nearest<Tier>(job, input + source * read, output + row * written);
      continue;
    }
    if (source != held) {
      held = source;
      std::memcpy(scratch, input + source * read, static_cast<std::size_t>(read));
      stretch_nearest<Tier>(job, scratch, stretched);
    }
    std::memcpy(output + row * written, stretched, static_cast<std::size_t>(written));
  }
}

}  // namespace qnpu::simd
