// The usual fully connected layer without a vector unit. Small ones are common on microcontrollers,
// and would take longer to describe as windows than to multiply.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/common/scalar_stage.hpp"
#include "qnpu/spec/conv_params.hpp"

namespace qnpu::scalar {

/// Each channel's weights must be a run of int8 around 0, its sum must fit int32 with the bias, and
/// its multiplier must shift to the right. Where loops become vector code, it takes only what is
/// too small for a vector.
constexpr bool suits_matrix(const ConvParams& params, DType input, const ChannelParams* channels) {
  const Filter& filter = params.geometry.filter;
  const bool is_small = filter.inputs < block && params.geometry.output.width < block / 2;
  bool suits = params.geometry.is_matrix && is_8_bit(input) && params.weight_dtype == DType::int8 &&
               filter.input_stride == 1 && filter.inputs > 0 && filter.inputs <= 32768 &&
               (!detail::vectorizes_loops || is_small);
  for (std::int64_t i = 0; suits && i < filter.outputs; ++i) {
    const ChannelParams& channel = channels[i];
    suits = channel.weight_zero_point == 0 && detail::magnitude(channel.bias) <= 1 << 30 &&
            NarrowStage(params.stage, channel.multiplier).takes(detail::highest<std::int32_t>);
  }
  return suits;
}

struct TwoSums {
  std::int32_t first = 0;
  std::int32_t second = 0;
};

template <class In>
QNPU_CALL_FOR_SIZE inline TwoSums sum_two(const In* input, std::ptrdiff_t count,
                                          std::int32_t zero_point, const std::int8_t* first,
                                          const std::int8_t* second) {
  TwoSums sums;
  const auto add = [&](int i) QNPU_INLINE_LAMBDA {
    sums.first += (input[i] - zero_point) * first[i];
    sums.second += (input[i] - zero_point) * second[i];
  };
  const In* const stop = input + count;
  for (const In* const uneven = input + (count & 3); input != uneven; ++input, ++first, ++second) {
    add(0);
  }
  for (; input != stop; input += 4, first += 4, second += 4) {
    add(0);
    add(1);
    add(2);
    add(3);
  }
  return sums;
}

using MatrixLoop = void (*)(const ConvParams&, const ChannelParams*, const void*,
                            const std::uint8_t*, void*, Interval);

/// Two channels at a time, which share the loads of the input.
template <class In, class Out>
void multiply_matrix(const ConvParams& params, const ChannelParams* channels, const void* input,
                     const std::uint8_t* weights, void* output, Interval rows) {
  const std::ptrdiff_t depth = narrow(params.geometry.filter.inputs);
  const std::ptrdiff_t outputs = narrow(params.geometry.filter.outputs);
  const NarrowStage stage(params.stage);
  const auto* taps = reinterpret_cast<const std::int8_t*>(weights);
  for (std::ptrdiff_t row = narrow(rows.begin); row < narrow(rows.end); ++row) {
    const auto write = [&](std::ptrdiff_t index, std::int32_t sum) QNPU_INLINE_LAMBDA {
      const ChannelParams& channel = channels[index];
      static_cast<Out*>(output)[row * outputs + index] = static_cast<Out>(
          stage(sum + static_cast<std::int32_t>(channel.bias), channel.multiplier));
    };
    for (std::ptrdiff_t first = 0; first < outputs; first += 2) {
      const std::ptrdiff_t second = detail::smaller(first + 1, outputs - 1);
      const TwoSums sums =
          sum_two(static_cast<const In*>(input) + row * depth, depth, params.input_zero_point,
                  taps + first * depth, taps + second * depth);
      write(first, sums.first);
      write(second, sums.second);
    }
  }
}

}  // namespace qnpu::scalar
