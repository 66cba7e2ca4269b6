// quantize, dequantize and requantize of the elements in `range`, as plain loops.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/describe/quantize.hpp"

namespace qnpu::reference {

template <class Out>
constexpr void quantize(const QuantizeParams& params, const float* input, Out* output,
                        Interval range) {
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    const std::int64_t channel = params.channels.channel_of(i);
    output[i] = static_cast<Out>(quantize_code(input[i], params.quant.scale(channel),
                                               params.quant.zero_point(channel), params.bounds,
                                               params.rule));
  }
}

template <class In>
constexpr void dequantize(const QuantizeParams& params, const In* input, float* output,
                          Interval range) {
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    const std::int64_t channel = params.channels.channel_of(i);
    output[i] =
        dequantize_value(input[i], params.quant.scale(channel), params.quant.zero_point(channel));
  }
}

/// `multipliers` holds `params.multiplier(channel)` for each channel.
template <class In, class Out>
constexpr void requantize(const RequantizeParams& params, const Multiplier* multipliers,
                          const In* input, Out* output, Interval range) {
  OutputStage stage = params.stage;
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    const std::int64_t channel = params.channels.channel_of(i);
    stage.zero_point = params.output.zero_point(channel);
    const std::int64_t steps = std::int64_t{input[i]} - params.input.zero_point(channel);
    output[i] = static_cast<Out>(stage(steps, multipliers[channel]));
  }
}

}  // namespace qnpu::reference
