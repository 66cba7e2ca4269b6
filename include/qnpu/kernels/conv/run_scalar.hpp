// The operators with weights, without vectors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/common/scalar_stage.hpp"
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
};

/// One axis of a convolution, in the pointer's own width, which is cheaper on small processors.
class Axis {
 public:
  Axis(const ConvGeometry& geometry, std::int64_t Size2::*axis, std::int64_t before,
       std::int64_t input_step, std::int64_t weight_step)
      : geometry_(geometry),
        axis_(axis),
        before_(before),
        input_step_(static_cast<std::ptrdiff_t>(input_step)),
        weight_step_(static_cast<std::ptrdiff_t>(weight_step)) {}

  /// The taps that meet the image are evenly spaced, so the first two tell where all are.
  QNPU_NOINLINE Taps at(std::int64_t position) const {
    Taps taps{{0}};
    for (std::ptrdiff_t tap = 0; tap < geometry_.filter.size.*axis_; ++tap) {
      const auto source = static_cast<std::ptrdiff_t>(
          reference::source_of(position, tap, geometry_.stride.*axis_, geometry_.dilation.*axis_,
                               before_, geometry_.input.size().*axis_, geometry_.is_transposed));
      if (source >= 0 && ++taps.count == 1) {
        taps.input = source * input_step_;
        taps.weight = tap * weight_step_;
      } else if (source >= 0 && taps.count == 2) {
        taps.input_step = source * input_step_ - taps.input;
        taps.weight_step = tap * weight_step_ - taps.weight;
      }
    }
    return taps;
  }

 private:
  const ConvGeometry& geometry_;
  std::int64_t Size2::*axis_;
  std::int64_t before_;
  std::ptrdiff_t input_step_;
  std::ptrdiff_t weight_step_;
};

/// Weights less their zero point. int8 ones are read as uint8 codes, so that one loop serves both.
struct Weights {
  const std::uint8_t* bytes;
  std::uint8_t flip;
  std::int32_t zero_point;

  std::int32_t operator[](std::ptrdiff_t i) const { return (bytes[i] ^ flip) - zero_point; }
  Weights from(std::ptrdiff_t i) const { return {bytes + i, flip, zero_point}; }
};

/// One block of products of neighbours, which compilers turn into vector code.
template <class In>
std::int32_t dot(const In* input, std::int32_t input_zero, Weights weights) {
  using Steps = std::conditional_t<sizeof(In) == 1, std::int16_t, std::int32_t>;
  Steps steps[block];
  std::int16_t taps[block];
  for (int i = 0; i < block; ++i) {
    steps[i] = static_cast<Steps>(input[i] - input_zero);
    taps[i] = static_cast<std::int16_t>(weights[i]);
  }
  std::int32_t sum = 0;
  for (int i = 0; i < block; ++i) {
    sum += steps[i] * taps[i];
  }
  return sum;
}

/// Neighbouring output pixels that meet the same taps.
struct Pixels {
  /// It bounds the stack.
  static constexpr std::ptrdiff_t most = 32;

  std::ptrdiff_t count = 1;
  std::ptrdiff_t input_step = 0;
  std::ptrdiff_t output_step = 0;
};

/// Adds the products of one run of weights to each pixel's sum.
template <class In>
QNPU_INLINE void add_run(Walk run, const In* input, std::int32_t input_zero, Weights weights,
                         Pixels pixels, std::int64_t* sums) {
  std::ptrdiff_t i = 0;
  if (detail::optimizes_for_speed && run.input_step == 1 && run.weight_step == 1) {
    for (; i + block <= run.count; i += block) {
      for (std::ptrdiff_t pixel = 0; pixel < pixels.count; ++pixel) {
        sums[pixel] += dot(input + pixel * pixels.input_step + i, input_zero, weights.from(i));
      }
    }
  }
  // Three taps at a time, since a 3x3 filter has no longer runs.
  for (; i + 3 <= run.count; i += 3) {
    const std::int32_t first = weights[i * run.weight_step];
    const std::int32_t second = weights[(i + 1) * run.weight_step];
    const std::int32_t third = weights[(i + 2) * run.weight_step];
    const std::int32_t offset = (first + second + third) * input_zero;
    for (std::ptrdiff_t pixel = 0; pixel < pixels.count; ++pixel) {
      const In* codes = input + i * run.input_step + pixel * pixels.input_step;
      sums[pixel] += codes[0] * first + codes[run.input_step] * second +
                     codes[2 * run.input_step] * third - offset;
    }
  }
  for (; i < run.count; ++i) {
    const std::int32_t weight = weights[i * run.weight_step];
    for (std::ptrdiff_t pixel = 0; pixel < pixels.count; ++pixel) {
      sums[pixel] += (input[i * run.input_step + pixel * pixels.input_step] - input_zero) * weight;
    }
  }
}

/// The loops over one pixel's window, outermost first.
struct Window {
  Walk outer;
  Walk middle;
  Walk inner;

  /// Joins the columns and the channels where they lie in one run.
  static Window of(const Walk& rows, const Walk& columns, const Walk& channels) {
    if (channels.count == 1) {
      return {{}, rows, columns};
    }
    if (columns.input_step == channels.count * channels.input_step &&
        columns.weight_step == channels.count * channels.weight_step) {
      return {
          {}, rows, {columns.count * channels.count, channels.input_step, channels.weight_step}};
    }
    return {rows, columns, channels};
  }
};

/// One channel of the pixels.
template <class In, class Out>
QNPU_NOINLINE void conv_pixels(const ConvParams& params, const ChannelParams& channel,
                               const Window& window, const In* input, const std::uint8_t* bytes,
                               Out* output, Pixels pixels) {
  std::int64_t sums[Pixels::most];
  for (std::ptrdiff_t i = 0; i < pixels.count; ++i) {
    sums[i] = 0;
  }
  const std::uint8_t flip = params.weight_dtype == DType::int8 ? 128 : 0;
  const Weights weights{bytes, flip, channel.weight_zero_point + flip};
  const auto& [outer, middle, inner] = window;
  for (std::ptrdiff_t i = 0; i < outer.count; ++i) {
    for (std::ptrdiff_t j = 0; j < middle.count; ++j) {
      add_run(inner, input + i * outer.input_step + j * middle.input_step, params.input_zero_point,
              weights.from(i * outer.weight_step + j * middle.weight_step), pixels, sums);
    }
  }
  std::ptrdiff_t i = 0;
  if (!params.adds_real_bias && is_linear(params.stage, channel.multiplier)) {
    const LinearStage stage(params.stage, channel.multiplier);
    const std::int64_t bias = channel.bias;
    for (std::int32_t sum = 0; i < pixels.count && !detail::add_overflows(sums[i], bias, sum);
         ++i) {
      output[i * pixels.output_step] = static_cast<Out>(stage(sum));
    }
  }
  for (; i < pixels.count; ++i) {
    output[i * pixels.output_step] = static_cast<Out>(reference::finish(params, channel, sums[i]));
  }
}

/// Computes every channel of the output pixels in `range`, counted over batch, rows and columns.
template <class In, class Out>
void conv(const ConvParams& params, const ChannelParams* channels, const In* input,
          const std::uint8_t* weights, Out* output, Interval range) {
  const auto narrow = [](std::int64_t value) { return static_cast<std::ptrdiff_t>(value); };
  const ConvGeometry& geometry = params.geometry;
  const Filter& filter = geometry.filter;
  const Image& from = geometry.input;
  const Image& to = geometry.output;
  const Axis down(geometry, &Size2::height, geometry.padding.top, from.offset(0, 1, 0, 0),
                  filter.row_stride);
  const Axis across(geometry, &Size2::width, geometry.padding.left, from.offset(0, 0, 1, 0),
                    filter.column_stride);
  const Walk depth{narrow(filter.inputs), narrow(from.channel_stride()),
                   narrow(filter.input_stride)};
  const std::ptrdiff_t width = narrow(to.width);
  const std::ptrdiff_t height = narrow(to.height);
  for (std::ptrdiff_t pixel = narrow(range.begin); pixel < range.end;) {
    const std::ptrdiff_t column = pixel % width;
    const std::ptrdiff_t row = pixel / width % height;
    const std::ptrdiff_t item = pixel / width / height;
    const Taps rows = down.at(row);
    const Taps columns = across.at(column);
    Pixels pixels{1, 0, narrow(to.offset(0, 0, 1, 0))};
    const std::ptrdiff_t left = detail::smaller(width - column, narrow(range.end) - pixel);
    for (; pixels.count < detail::smaller(left, Pixels::most); ++pixels.count) {
      const Taps next = across.at(column + pixels.count);
      if (next.count != columns.count || next.weight != columns.weight) {
        break;
      }
      pixels.input_step = pixels.count == 1 ? next.input - columns.input : pixels.input_step;
    }
    const Window window = Window::of(rows, columns, depth);
    const In* group = input + narrow(from.offset(item, 0, 0, 0)) + rows.input + columns.input;
    Out* codes = output + narrow(to.offset(item, row, column, 0));
    const std::ptrdiff_t per_group = narrow(filter.outputs) / narrow(geometry.groups);
    for (std::ptrdiff_t channel = 0; channel < to.channels; ++channel) {
      conv_pixels(params, channels[channel], window,
                  group + channel / per_group * depth.count * depth.input_step,
                  weights + channel * narrow(filter.output_stride) + rows.weight + columns.weight,
                  codes + channel * narrow(to.channel_stride()), pixels);
    }
    pixel += pixels.count;
  }
}

}  // namespace qnpu::scalar
