// A shallow convolution without xsimd, whose windows have no runs long enough for a vector. The
// windows of a block of pixels are gathered side by side, and compilers make vector code across
// them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qnpu/kernels/common/scalar_image.hpp"
#include "qnpu/kernels/conv/run_scalar_codes.hpp"

namespace qnpu::scalar {

inline constexpr int most_gathered_side = 7;

constexpr bool suits_gathering(const ConvGeometry& geometry, std::int64_t pixels) {
  const Filter& filter = geometry.filter;
  const bool joins_taps = geometry.groups == 1 && geometry.dilation.width == 1;
  // A depthwise layer would use each gathered step once, which pays only against the far steps of
  // NCHW.
  const bool is_depthwise = geometry.groups == filter.outputs && filter.inputs == 1;
  const std::int64_t run = filter.inputs * (joins_taps ? filter.size.width : 1);
  return !geometry.is_transposed && geometry.input.size().area() > 0 &&
         filter.depth() <= most_narrow_taps &&
         detail::larger(filter.size.height, filter.size.width) <= most_gathered_side &&
         pixels >= block / 2 && ((run < block && !is_depthwise) || geometry.input.is_nchw);
}

/// Up to a block of output pixels, counted over batch, rows and columns.
template <class In>
class GatheredWindows {
 public:
  /// Lanes past the last pixel repeat it.
  GatheredWindows(const ConvParams& params, Interval pixels) : params_(params) {
    const ConvGeometry& geometry = params.geometry;
    const ImageSteps from(geometry.input);
    const ImageSteps to(geometry.output);
    PixelCursor pixel(to, narrow(pixels.begin));
    std::ptrdiff_t items[block];
    std::int64_t tops[block];
    std::int64_t lefts[block];
    for (std::ptrdiff_t lane = 0; lane < block; ++lane) {
      items[lane] = pixel.item * from.item;
      tops[lane] = pixel.row * geometry.stride.height - geometry.padding.top;
      lefts[lane] = pixel.column * geometry.stride.width - geometry.padding.left;
      targets[lane] = pixel.offset(to);
      pixel.advance(to, lane + 1 < pixels.size() ? 1 : 0);
    }
    for (std::int64_t i = 0; i < geometry.filter.size.height; ++i) {
      rows_[i].locate(tops, i * geometry.dilation.height, from.height, from.row);
      for (int lane = 0; lane < block; ++lane) {
        rows_[i].offsets[lane] += items[lane];
      }
    }
    for (std::int64_t i = 0; i < geometry.filter.size.width; ++i) {
      columns_[i].locate(lefts, i * geometry.dilation.width, from.width, from.column);
    }
  }

  /// From the channels of one group, of which `input` is the first.
  void gather(const In* input, std::ptrdiff_t channel_step) {
    const Filter filter = params_.geometry.filter;
    const auto zero_point = static_cast<Steps<In>>(params_.input_zero_point);
    Steps<In>(*steps)[block] = steps_;
    for (const Line& row : Span<const Line>(rows_, static_cast<std::size_t>(filter.size.height))) {
      for (const Line& column :
           Span<const Line>(columns_, static_cast<std::size_t>(filter.size.width))) {
        for (std::ptrdiff_t i = 0; i < narrow(filter.inputs); ++i, ++steps) {
          Steps<In> codes[block];
          QNPU_UNROLL
          for (int lane = 0; lane < block; ++lane) {
            codes[lane] = input[i * channel_step + row.offsets[lane] + column.offsets[lane]];
          }
          for (int lane = 0; lane < block; ++lane) {
            codes[lane] = static_cast<Steps<In>>((codes[lane] - zero_point) & row.masks[lane] &
                                                 column.masks[lane]);
          }
          std::memcpy(*steps, codes, sizeof(codes));
        }
      }
    }
  }

  /// `offsets` are those of a filter's weights, in the order of the gathered steps.
  QNPU_INLINE void multiply(const std::uint8_t* weights, const std::ptrdiff_t* offsets,
                            ZeroPoints zero, std::int32_t (&sums)[block]) const {
    for (std::ptrdiff_t tap = 0, taps = narrow(params_.geometry.filter.depth()); tap < taps;
         ++tap) {
      const auto weight = static_cast<std::int16_t>(zero.weight(weights[offsets[tap]]));
      QNPU_UNROLL_BY(2)
      for (int lane = 0; lane < block; ++lane) {
        sums[lane] += steps_[tap][lane] * weight;
      }
    }
  }

  /// Where each pixel's first channel lies in the output.
  std::ptrdiff_t targets[block];

 private:
  /// One row or column of each lane's window.
  struct Line {
    std::ptrdiff_t offsets[block];
    /// All ones, unless it is padding.
    Steps<In> masks[block];

    QNPU_INLINE void locate(const std::int64_t (&firsts)[block], std::int64_t shift,
                            std::ptrdiff_t extent, std::ptrdiff_t step) {
      QNPU_UNROLL
      for (int lane = 0; lane < block; ++lane) {
        const std::int64_t place = firsts[lane] + shift;
        const std::int64_t mask =
            static_cast<std::uint64_t>(place) < static_cast<std::uint64_t>(extent) ? -1 : 0;
        offsets[lane] = narrow(place & mask) * step;
        masks[lane] = static_cast<Steps<In>>(mask);
      }
    }
  };

  const ConvParams& params_;
  Line rows_[most_gathered_side];
  Line columns_[most_gathered_side];
  Steps<In> steps_[most_narrow_taps][block];
};

template <class In, class Out>
QNPU_NOINLINE void conv_gathered(const ConvParams& params, const ChannelParams* channels,
                                 const In* input, const std::uint8_t* weights, Out* output,
                                 Interval range) {
  const ConvGeometry& geometry = params.geometry;
  const std::ptrdiff_t per_group = narrow(geometry.outputs_per_group());
  const Filter& filter = geometry.filter;
  const std::ptrdiff_t input_step = ImageSteps(geometry.input).channel;
  const std::ptrdiff_t output_step = ImageSteps(geometry.output).channel;
  std::ptrdiff_t offsets[most_narrow_taps];
  for (std::int64_t tap = 0; tap < filter.depth(); ++tap) {
    const std::int64_t cell = tap / filter.inputs;
    offsets[tap] = narrow(
        filter.offset(0, cell / filter.size.width, cell % filter.size.width, tap % filter.inputs));
  }
  NarrowStage stage(params.stage);
  ZeroPoints zero{params.input_zero_point, flip_of(params), 0};
  for (std::int64_t first = range.begin; first < range.end; first += block) {
    const Interval pixels{first, detail::smaller<std::int64_t>(first + block, range.end)};
    GatheredWindows<In> windows(params, pixels);
    for (std::ptrdiff_t group = 0; group < narrow(geometry.groups); ++group) {
      windows.gather(input + group * narrow(filter.inputs) * input_step, input_step);
      for (std::ptrdiff_t index = group * per_group; index < (group + 1) * per_group; ++index) {
        const ChannelParams& channel = channels[index];
        stage.set(channel.multiplier);
        zero.weights = channel.weight_zero_point + zero.flip;
        std::int32_t sums[block] = {};
        windows.multiply(weights + index * narrow(filter.output_stride), offsets, zero, sums);
        for (std::ptrdiff_t lane = 0; lane < narrow(pixels.size()); ++lane) {
          output[windows.targets[lane] + index * output_step] =
              finish<Out>(params, stage, channel, sums[lane]);
        }
      }
    }
  }
}

}  // namespace qnpu::scalar
