// quantize, dequantize and requantize without vectors, for the elements in a range.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/common/scalar_stage.hpp"
#include "qnpu/spec/quantize.hpp"

namespace qnpu::scalar {

/// Calls `run(channel, first, stop)` for each stretch of `range` that lies in one channel.
template <class Run>
void for_each_stretch(const Channels& channels, Interval range, Run run) {
  const std::int64_t inner = channels.inner;
  const std::int64_t row = range.begin == 0 ? 0 : range.begin / inner;
  std::int64_t channel = row == 0 ? 0 : row % channels.count;
  for (std::int64_t first = range.begin, stop = (row + 1) * inner; first < range.end;
       first = stop, stop += inner) {
    run(channel, static_cast<std::ptrdiff_t>(first),
        static_cast<std::ptrdiff_t>(detail::smaller(stop, range.end)));
    channel = channel + 1 == channels.count ? 0 : channel + 1;
  }
}

/// For the rules that divide and then round, which most engines have.
template <class Out>
QNPU_NOINLINE QNPU_FLATTEN void quantize_by_division(const float* input, Out* output,
                                                     std::ptrdiff_t count, float scale,
                                                     std::int32_t zero_point, Bounds bounds,
                                                     bool ties_to_even) {
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    output[i] =
        static_cast<Out>(quantize_code(input[i], scale, zero_point, bounds, {false, ties_to_even}));
  }
}

template <class Out>
QNPU_NOINLINE void quantize(const QuantizeParams& params, const float* input, Out* output,
                            Interval range) {
  const QuantizeRule rule = params.rule;
  if (params.form == RealsForm::in_double || rule.reciprocal || rule.biased) {
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      output[i] = static_cast<Out>(params.quantized(input[i], i, params.bounds));
    }
    return;
  }
  const auto run = [&](std::int64_t channel, std::ptrdiff_t first, std::ptrdiff_t stop) {
    quantize_by_division(input + first, output + first, stop - first, params.quant.scale(channel),
                         params.quant.zero_point(channel), params.bounds, rule.ties_to_even);
  };
  for_each_stretch(params.channels, range, run);
}

template <class In>
QNPU_NOINLINE void dequantize_stretch(const In* QNPU_RESTRICT input, float* QNPU_RESTRICT output,
                                      std::ptrdiff_t count, float scale, std::int32_t zero_point) {
  std::ptrdiff_t first = 0;
  // A lone product of exact numbers needs no float barrier, as this function is never inlined.
  for (; sizeof(In) < 4 && first + block <= count; first += block) {
    for (int i = 0; i < block; ++i) {
      output[first + i] = static_cast<float>(input[first + i] - zero_point) * scale;
    }
  }
  for (; first < count; ++first) {
    output[first] = dequantize_value(input[first], scale, zero_point);
  }
}

template <class In>
QNPU_NOINLINE void dequantize(const QuantizeParams& params, const In* input, float* output,
                              Interval range) {
  if (params.form == RealsForm::with_offset) {
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      output[i] = params.dequantized(input[i], i);
    }
    return;
  }
  const auto run = [&](std::int64_t channel, std::ptrdiff_t first, std::ptrdiff_t stop) {
    dequantize_stretch(input + first, output + first, stop - first, params.quant.scale(channel),
                       params.quant.zero_point(channel));
  };
  for_each_stretch(params.channels, range, run);
}

/// `multipliers` holds `params.multiplier(channel)` for each channel.
template <class In, class Out>
QNPU_NOINLINE void requantize(const RequantizeParams& params, const Multiplier* multipliers,
                              const In* input, Out* output, Interval range) {
  const auto run = [=, &params](std::int64_t channel, std::ptrdiff_t first, std::ptrdiff_t stop) {
    const OutputStage stage = params.stage_of(channel);
    const std::int32_t zero_point = params.input.zero_point(channel);
    if (is_linear(stage, multipliers[channel])) {
      const LinearStage linear(stage, multipliers[channel]);
      // Only an int32 code less its zero point can leave int32.
      for (std::int32_t steps = 0;
           first < stop && !detail::subtract_overflows(input[first], zero_point, steps); ++first) {
        output[first] = static_cast<Out>(linear(steps));
      }
    }
    for (; first < stop; ++first) {
      const std::int64_t steps = std::int64_t{input[first]} - zero_point;
      output[first] = static_cast<Out>(stage(steps, multipliers[channel]));
    }
  };
  for_each_stretch(params.channels, range, run);
}

}  // namespace qnpu::scalar
