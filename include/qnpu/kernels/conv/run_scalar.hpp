// The operators with weights, without vectors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "qnpu/kernels/common/scalar_image.hpp"
#include "qnpu/kernels/conv/run_scalar_codes.hpp"
#include "qnpu/kernels/conv/run_scalar_gathered.hpp"
#include "qnpu/spec/conv_params.hpp"

namespace qnpu::scalar {

/// A loop through the input and the weights.
struct Walk {
  std::ptrdiff_t count = 1;
  std::ptrdiff_t input_step = 0;
  std::ptrdiff_t weight_step = 0;
};

/// The taps along one axis that meet the image, for one output position.
struct Taps : Walk {
  std::ptrdiff_t input = 0;
  std::ptrdiff_t weight = 0;
  /// The cells of the image after the last.
  std::ptrdiff_t room = 0;
};

/// One axis of a convolution.
struct Axis {
  const ConvGeometry* geometry;
  std::int64_t Size2::*axis;
  std::int64_t before;
  std::ptrdiff_t extent;
  std::ptrdiff_t input_step;
  std::ptrdiff_t weight_step;

  /// The taps that meet the image are evenly spaced, so the first two tell where all are.
  QNPU_NOINLINE Taps at(std::ptrdiff_t position) const {
    Taps taps{{0}};
    for (std::ptrdiff_t tap = 0; tap < narrow(geometry->filter.size.*axis); ++tap) {
      const std::ptrdiff_t source = narrow(
          reference::source_of(position, tap, geometry->stride.*axis, geometry->dilation.*axis,
                               before, extent, geometry->is_transposed));
      if (source < 0) {
        continue;
      }
      taps.room = extent - 1 - source;
      if (++taps.count == 1) {
        taps.input = source * input_step;
        taps.weight = tap * weight_step;
      } else if (taps.count == 2) {
        taps.input_step = source * input_step - taps.input;
        taps.weight_step = tap * weight_step - taps.weight;
      }
    }
    return taps;
  }
};

/// The loops over one pixel's window, outermost first.
struct Window {
  Walk outer;
  Walk middle;
  Walk inner;
  bool is_one_run = outer.count == 1 && middle.count == 1;

  bool has_neighbours() const { return inner.input_step == 1 && inner.weight_step == 1; }

  /// Joins the columns and the channels where they lie in one run.
  static Window of(const Walk& rows, const Walk& columns, const Walk& channels) {
    if (channels.count == 1) {
      return {{}, rows, columns};
    }
    if (columns.count == 1 || (columns.input_step == channels.count * channels.input_step &&
                               columns.weight_step == channels.count * channels.weight_step)) {
      return {
          {}, rows, {columns.count * channels.count, channels.input_step, channels.weight_step}};
    }
    return {rows, columns, channels};
  }
};

/// One block of products of neighbours but for the first `skipped`, which compilers turn into
/// vector code.
template <class In>
QNPU_INLINE std::int32_t dot(const In* input, const std::uint8_t* weights, ZeroPoints zero,
                             std::int16_t skipped = 0) {
  Steps<In> steps[block];
  std::int16_t taps[block];
  for (std::int16_t i = 0; i < block; ++i) {
    steps[i] = static_cast<Steps<In>>(input[i] - zero.input);
    const auto weight = static_cast<std::int16_t>(zero.weight(weights[i]));
    taps[i] = i < skipped ? std::int16_t{0} : weight;
  }
  std::int32_t sum = 0;
  for (int i = 0; i < block; ++i) {
    sum += steps[i] * taps[i];
  }
  return sum;
}

/// The sum of the products along `run`.
template <class In, class Sum>
QNPU_INLINE Sum sum_run(Walk run, const In* input, const std::uint8_t* weights, ZeroPoints zero,
                        Sum sum) {
  for (std::ptrdiff_t i = 0; i < run.count; ++i) {
    sum += Sum{input[i * run.input_step] - zero.input} * zero.weight(weights[i * run.weight_step]);
  }
  return sum;
}

/// The same for neighbours in both.
template <class In>
QNPU_INLINE std::int64_t sum_neighbours(std::ptrdiff_t count, const In* input,
                                        const std::uint8_t* weights, ZeroPoints zero) {
  if (count < block) {
    return sum_run({count, 1, 1}, input, weights, zero, std::int64_t{0});
  }
  std::int64_t sum = 0;
  std::ptrdiff_t done = 0;
  for (; done + block <= count; done += block) {
    sum += dot(input + done, weights + done, zero);
  }
  if (const std::ptrdiff_t last = count - block; done != count) {
    sum += dot(input + last, weights + last, zero, static_cast<std::int16_t>(done - last));
  }
  return sum;
}

/// The same without a vector unit, for the usual weights: int8 around a zero point of 0.
template <class In>
QNPU_CALL_FOR_SIZE inline std::int64_t sum_centred(const In* input, const std::int8_t* weights,
                                                   std::ptrdiff_t count, std::int32_t input_zero) {
  std::int64_t sum = 0;
  const In* const stop = input + count;
  const auto product = [&](int i) QNPU_INLINE_LAMBDA {
    return std::int64_t{input[i] - input_zero} * weights[i];
  };
  for (const In* const uneven = input + (count & 3); input != uneven; ++input, ++weights) {
    sum += product(0);
  }
  for (; input != stop; input += 4, weights += 4) {
    sum = sum + product(0) + product(1) + product(2) + product(3);
  }
  return sum;
}

QNPU_INLINE bool has_quick_sum(ZeroPoints zero) {
  return detail::vectorizes_loops || (zero.flip != 0 && zero.weights == zero.flip);
}

/// Of neighbours in both, where `has_quick_sum`.
template <class In>
QNPU_INLINE std::int64_t sum_quickly(std::ptrdiff_t count, const In* codes,
                                     const std::uint8_t* taps, ZeroPoints zero) {
  return detail::vectorizes_loops
             ? sum_neighbours(count, codes, taps, zero)
             : sum_centred(codes, reinterpret_cast<const std::int8_t*>(taps), count, zero.input);
}

template <class In>
QNPU_INLINE std::int64_t sum_window(const Window& window, const In* input,
                                    const std::uint8_t* weights, ZeroPoints zero) {
  const auto& [outer, middle, inner, is_one_run] = window;
  const bool is_quick = window.has_neighbours() && has_quick_sum(zero);
  if (!detail::optimizes_for_speed && is_one_run && is_quick) {
    return sum_quickly(inner.count, input, weights, zero);
  }
  std::int64_t sum = 0;
  for (std::ptrdiff_t i = 0; i < outer.count; ++i) {
    for (std::ptrdiff_t j = 0; j < middle.count; ++j) {
      const In* codes = input + i * outer.input_step + j * middle.input_step;
      const std::uint8_t* taps = weights + i * outer.weight_step + j * middle.weight_step;
      sum = is_quick ? sum + sum_quickly(inner.count, codes, taps, zero)
                     : sum_run(inner, codes, taps, zero, sum);
    }
  }
  return sum;
}

/// The sum of a window with one input a channel, in int32. `Width` is its columns, or 0 for any.
template <int Width>
struct SumRows {
  template <class In>
  QNPU_INLINE std::int32_t operator()(const Window& window, const In* input,
                                      const std::uint8_t* weights, ZeroPoints zero) const {
    std::int32_t sum = 0;
    for (std::ptrdiff_t row = 0; row < window.middle.count; ++row) {
      const In* codes = input + row * window.middle.input_step;
      const std::uint8_t* taps = weights + row * window.middle.weight_step;
      if constexpr (Width == 0) {
        sum = sum_run(window.inner, codes, taps, zero, sum);
      }
      QNPU_UNROLL
      for (int i = 0; i < Width; ++i) {
        sum += (codes[i * window.inner.input_step] - zero.input) *
               zero.weight(taps[i * window.inner.weight_step]);
      }
    }
    return sum;
  }
};

/// Neighbouring pixels that meet the same taps, and where their first channel lies.
template <class In, class Out>
struct ConvRun {
  const ConvParams& params;
  const ChannelParams* channels;
  Window window;
  Pixels pixels;
  const In* input;
  const std::uint8_t* weights;
  Out* output;
  /// From one group to the next in the input, and from one channel to the next.
  std::ptrdiff_t group_step;
  std::ptrdiff_t filter_step;
  std::ptrdiff_t output_step;
  std::ptrdiff_t per_group;

  /// The channels from `first` to `stop`, one at a time. `sum(codes, taps, zero)` is a window's.
  template <class Sum>
  QNPU_NOINLINE void compute(std::ptrdiff_t first, std::ptrdiff_t stop, Sum sum) const {
    const ConvRun own = *this;
    NarrowStage stage(params.stage);
    ZeroPoints zero{params.input_zero_point, flip_of(params), 0};
    for (std::ptrdiff_t index = first; index < stop; ++index) {
      const ChannelParams& channel = own.channels[index];
      stage.set(channel.multiplier);
      zero.weights = channel.weight_zero_point + zero.flip;
      const In* codes = own.input + index / own.per_group * own.group_step;
      for (std::ptrdiff_t i = 0; i < own.pixels.count; ++i) {
        own.output[index * own.output_step + i * own.pixels.output_step] =
            finish<Out>(own.params, stage, channel,
                        sum(own.window, codes + i * own.pixels.input_step,
                            own.weights + index * own.filter_step, zero));
      }
    }
  }

  /// Short windows would not repay the choices of `sum_window`, so two kinds have their own loop.
  QNPU_INLINE void compute(std::ptrdiff_t first, std::ptrdiff_t stop) const {
    if constexpr (detail::optimizes_for_speed) {
      if (is_shallow_depthwise()) {
        return window.inner.count == 3 ? compute(first, stop, SumRows<3>{})
                                       : compute(first, stop, SumRows<0>{});
      }
      if (window.is_one_run && window.has_neighbours()) {
        return compute(first, stop,
                       [](const Window& own, const In* codes, const std::uint8_t* taps,
                          ZeroPoints zero) QNPU_INLINE_LAMBDA {
                         return has_quick_sum(zero)
                                    ? sum_quickly(own.inner.count, codes, taps, zero)
                                    : sum_run(own.inner, codes, taps, zero, std::int64_t{0});
                       });
      }
    }
    compute(first, stop,
            [](const Window& own, const In* codes, const std::uint8_t* taps, ZeroPoints zero)
                QNPU_INLINE_LAMBDA { return sum_window(own, codes, taps, zero); });
  }

  /// Whether each channel has one input, and its sums fit int32.
  bool is_shallow_depthwise() const {
    const Filter& filter = params.geometry.filter;
    return filter.inputs == 1 && filter.size.area() <= most_narrow_taps;
  }

  /// Whether this is a depthwise layer with its channels side by side, and sums that fit int32.
  bool has_blocks() const {
    return per_group == 1 && group_step == 1 && filter_step == 1 && is_shallow_depthwise();
  }

  /// A block of its channels at once, which compilers turn into vector code.
  QNPU_NOINLINE void compute_block(std::ptrdiff_t first) const {
    const ConvRun own = *this;
    const std::uint8_t sign = flip_of(params);
    const std::int32_t input_zero = params.input_zero_point;
    std::int16_t zeros[block];
    for (int i = 0; i < block; ++i) {
      zeros[i] = static_cast<std::int16_t>(channels[first + i].weight_zero_point + sign);
    }
    std::int32_t sums[Pixels::most][block];
    const Walk& rows = own.window.middle;
    const Walk& columns = own.window.inner;
    for (std::ptrdiff_t pixel = 0; pixel < own.pixels.count; ++pixel) {
      std::int32_t lanes[block] = {};
      for (std::ptrdiff_t row = 0; row < rows.count; ++row) {
        for (std::ptrdiff_t column = 0; column < columns.count; ++column) {
          const In* codes = own.input + first + pixel * own.pixels.input_step +
                            row * rows.input_step + column * columns.input_step;
          const std::uint8_t* taps =
              own.weights + first + row * rows.weight_step + column * columns.weight_step;
          for (int i = 0; i < block; ++i) {
            lanes[i] += static_cast<Steps<In>>(codes[i] - input_zero) *
                        static_cast<std::int16_t>((taps[i] ^ sign) - zeros[i]);
          }
        }
      }
      std::memcpy(sums[pixel], lanes, sizeof(lanes));
    }
    NarrowStage stage(params.stage);
    for (int i = 0; i < block; ++i) {
      const ChannelParams& channel = own.channels[first + i];
      stage.set(channel.multiplier);
      for (std::ptrdiff_t pixel = 0; pixel < own.pixels.count; ++pixel) {
        own.output[(first + i) * own.output_step + pixel * own.pixels.output_step] =
            finish<Out>(own.params, stage, channel, sums[pixel][i]);
      }
    }
  }
};

/// A narrow image is mostly edges, each a run of one pixel, unless it is walked down its columns.
/// That counts the pixels in another order, so no range of the layer may be gathered.
constexpr bool goes_down_columns(const ConvGeometry& geometry) {
  const Image& output = geometry.output;
  return detail::optimizes_for_speed && geometry.filter.inputs == 1 &&
         output.width < detail::smaller(4 * geometry.filter.size.width, output.height) &&
         !suits_gathering(geometry, block);
}

/// Computes every channel of the output pixels in `range`. All ranges count them in one order.
template <class In, class Out>
void conv(const ConvParams& params, const ChannelParams* channels, const In* input,
          const std::uint8_t* weights, Out* output, Interval range) {
  const ConvGeometry& geometry = params.geometry;
  const Filter& filter = geometry.filter;
  if (narrow(range.size()) == 0) {
    return;
  }
  if constexpr (detail::vectorizes_loops) {
    if (suits_gathering(geometry, range.size())) {
      return conv_gathered(params, channels, input, weights, output, range);
    }
  }
  ImageSteps from(geometry.input);
  ImageSteps to(geometry.output);
  Axis down{&geometry,   &Size2::height, geometry.padding.top,
            from.height, from.row,       narrow(filter.row_stride)};
  Axis across{&geometry,  &Size2::width, geometry.padding.left,
              from.width, from.column,   narrow(filter.column_stride)};
  if (goes_down_columns(geometry)) {
    std::swap(down, across);
    from.turn();
    to.turn();
  }
  const Walk depth{narrow(filter.inputs), from.channel, narrow(filter.input_stride)};
  const std::ptrdiff_t outputs = narrow(filter.outputs);
  const std::ptrdiff_t per_group = outputs / narrow(geometry.groups);
  PixelCursor pixel(to, narrow(range.begin));
  Taps rows;
  for (std::ptrdiff_t left = narrow(range.size()); left > 0;) {
    if (pixel.column == 0 || left == narrow(range.size())) {
      rows = down.at(pixel.row);
    }
    const Taps columns = across.at(pixel.column);
    Pixels pixels{1, 0, to.column};
    if (columns.count == filter.size.*across.axis && !geometry.is_transposed) {
      pixels.extend(columns.room, geometry.stride.*across.axis, from.column,
                    detail::smaller(to.width - pixel.column, left));
    }
    const ConvRun<In, Out> run{params,
                               channels,
                               Window::of(rows, columns, depth),
                               pixels,
                               input + pixel.item * from.item + rows.input + columns.input,
                               weights + rows.weight + columns.weight,
                               output + pixel.offset(to),
                               depth.count * depth.input_step,
                               narrow(filter.output_stride),
                               to.channel,
                               per_group};
    std::ptrdiff_t done = 0;
    if constexpr (detail::vectorizes_loops) {
      for (; done + block <= outputs && run.has_blocks(); done += block) {
        run.compute_block(done);
      }
    }
    run.compute(done, outputs);
    pixel.advance(to, pixels.count);
    left -= pixels.count;
  }
}

}  // namespace qnpu::scalar
