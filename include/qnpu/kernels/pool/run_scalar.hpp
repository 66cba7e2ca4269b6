// Pools without vectors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/common/scalar_image.hpp"
#include "qnpu/spec/pool.hpp"

namespace qnpu::scalar {

/// Neighbouring pixels whose windows have one shape, and lie at least partly in the image.
template <class T>
struct PoolRun {
  /// The sum of so many codes fits int32, with room to round.
  static constexpr std::int64_t most_cells = 32767;

  const PoolParams& params;
  Pixels pixels;
  std::ptrdiff_t rows;
  std::ptrdiff_t columns;
  std::ptrdiff_t row_step;
  std::ptrdiff_t column_step;
  std::ptrdiff_t input_channel_step;
  std::ptrdiff_t output_channel_step;
  std::int32_t divisor;

  /// The `channels` in sets of `Count`, which lie side by side. `input` is the first cell of the
  /// first window.
  template <int Count>
  QNPU_NOINLINE void compute(const T* input, T* output, Interval channels) const {
    const Bounds bounds = params.bounds;
    const PoolRun own = *this;
    const auto for_each_pixel = [&](auto start, auto add, auto finish) QNPU_INLINE_LAMBDA {
      for (std::ptrdiff_t channel = narrow(channels.begin); channel != narrow(channels.end);
           channel += Count) {
        for (std::ptrdiff_t pixel = 0; pixel < own.pixels.count; ++pixel) {
          own.reduce<Count>(
              input + (channel * own.input_channel_step + pixel * own.pixels.input_step),
              output + (channel * own.output_channel_step + pixel * own.pixels.output_step), start,
              add, finish);
        }
      }
    };
    if (params.form == PoolForm::maximum) {
      using Code = std::conditional_t<Count == 1, std::int32_t, T>;
      return for_each_pixel(
          static_cast<Code>(bounds.low),
          [](Code most, Code code) { return detail::larger(most, code); },
          [=](Code most) { return detail::smaller(most, static_cast<Code>(bounds.high)); });
    }
    const auto add = [](std::int32_t sum, T code) { return sum + code; };
    const auto cells = static_cast<std::int32_t>(rows * columns);
    const std::int32_t zero_point = params.input_zero_point;
    if (params.form == PoolForm::divide_codes && params.direction == Direction::nearest_away) {
      return for_each_pixel((divisor - cells) * zero_point, add, [&](std::int32_t sum) {
        const std::int32_t sign = sum >> 31;
        return detail::clamped((sum + ((own.divisor / 2 ^ sign) - sign)) / own.divisor, bounds.low,
                               bounds.high);
      });
    }
    for_each_pixel(-cells * zero_point, add, [&](std::int32_t sum) {
      return bounds.clamp(reference::average_of_sum(params, sum, divisor));
    });
  }

  /// One window.
  template <int Count, class Total, class Add, class Finish>
  QNPU_INLINE void reduce(const T* input, T* output, Total start, Add add, Finish finish) const {
    Total totals[Count];
    for (Total& total : totals) {
      total = start;
    }
    std::ptrdiff_t first = 0;
    for (std::ptrdiff_t rows_left = rows; rows_left != 0; --rows_left, first += row_step) {
      std::ptrdiff_t cell = first;
      const std::ptrdiff_t stop = first + columns * column_step;
      do {
        for (int i = 0; i < Count; ++i) {
          totals[i] = add(totals[i], input[cell + i]);
        }
      } while ((cell += column_step) != stop);
    }
    for (int i = 0; i < Count; ++i) {
      output[i] = static_cast<T>(finish(totals[i]));
    }
  }
};

/// Every channel of the output cells in `range`, counted over batch, rows and columns.
template <class T>
QNPU_NOINLINE void pool(const PoolParams& params, const T* input, T* output, Interval range) {
  if (narrow(range.size()) == 0) {
    return;
  }
  const ImageSteps from(params.input);
  const ImageSteps to(params.output);
  const std::ptrdiff_t channels = narrow(params.output.channels);
  PixelCursor pixel(to, narrow(range.begin));
  for (std::ptrdiff_t left = narrow(range.size()), done = 1; left > 0;
       left -= done, pixel.advance(to, done)) {
    const auto [column, row, item] = pixel;
    const reference::PoolWindow window = reference::pool_window(params, row, column);
    const std::ptrdiff_t rows = narrow(window.rows.size());
    const std::ptrdiff_t columns = narrow(window.columns.size());
    T* results = output + pixel.offset(to);
    if (params.form == PoolForm::sum_reals || rows == 0 || columns == 0 ||
        window.count > PoolRun<T>::most_cells) {
      for (std::ptrdiff_t channel = 0; channel < channels; ++channel) {
        results[channel * to.channel] = static_cast<T>(
            reference::pool_step(params, input, {item, row, column, channel}).code());
      }
      done = 1;
      continue;
    }
    Pixels pixels{1, 0, to.column};
    if (columns == params.window.width) {
      pixels.extend(from.width - narrow(window.columns.end), params.stride.width, from.column,
                    detail::smaller(to.width - column, left));
    }
    const PoolRun<T> run{params,       pixels,     rows,
                         columns,      from.row,   from.column,
                         from.channel, to.channel, static_cast<std::int32_t>(window.count)};
    const T* codes = input + item * from.item + narrow(window.rows.begin) * from.row +
                     narrow(window.columns.begin) * from.column;
    std::ptrdiff_t in_blocks = 0;
    if constexpr (detail::vectorizes_loops) {
      if (from.channel == 1 && to.channel == 1 && channels >= block) {
        in_blocks = channels / block * block;
        run.template compute<block>(codes, results, {0, in_blocks});
      }
    }
    run.template compute<1>(codes, results, {in_blocks, channels});
    done = pixels.count;
  }
}

}  // namespace qnpu::scalar
