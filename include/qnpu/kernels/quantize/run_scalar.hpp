// quantize, dequantize and requantize without vectors, for the elements in a range.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/common/scalar_stage.hpp"
#include "qnpu/spec/quantize.hpp"

namespace qnpu::scalar {

/// The elements `first`, `first + step` and so on below `stop`, which lie in one channel.
struct Stretch {
  std::ptrdiff_t channel;
  std::ptrdiff_t first;
  std::ptrdiff_t stop;
  std::ptrdiff_t step;
};

/// Calls `run(Stretch)` until `range` is covered. Where the channels are the last axis, a stretch
/// goes down a few rows.
template <class Run>
void for_each_stretch(const Channels& channels, Interval range, Run run) {
  const std::ptrdiff_t count = narrow(channels.count);
  // A band stays in the cache from one channel to the next.
  const std::ptrdiff_t rows = count <= 128 ? 32 : (count <= 512 ? 16 : 8);
  const std::ptrdiff_t inner = narrow(channels.inner);
  const std::ptrdiff_t end = narrow(range.end);
  std::ptrdiff_t first = narrow(range.begin);
  const std::ptrdiff_t passed = first == 0 ? 0 : first / inner;
  std::ptrdiff_t channel = passed == 0 ? 0 : passed % count;
  std::ptrdiff_t stop = inner == 1 ? first : passed * inner;
  // Each turn is a band of whole rows with a stretch a channel, or else one stretch.
  const std::ptrdiff_t step = inner == 1 ? count : 1;
  const std::int64_t length = inner == 1 ? rows * channels.count : inner;
  for (; first < end; first = stop) {
    stop = narrow(detail::smaller(stop + length, range.end));
    for (std::ptrdiff_t i = 0; i < detail::smaller(step, stop - first); ++i) {
      run(Stretch{channel, first + i, stop, step});
      channel = channel + 1 == count ? 0 : channel + 1;
    }
  }
}

/// `round_few_steps` where floats are in hardware, for under 2^22 steps. A sum of 1.5 x 2^23 has no
/// fraction. A tie's last bit is 0, and setting it moves that away from zero and nothing else
/// across.
QNPU_INLINE std::int32_t round_by_adding(std::uint32_t bits, bool ties_to_even) {
  using detail::bit_cast;
  const float sum = bit_cast<float>(bits | (ties_to_even ? 0 : 1)) + 0x1.8p23F;
  return bit_cast<std::int32_t>(sum) - bit_cast<std::int32_t>(0x1.8p23F);
}

/// For the rules that divide and then round, which most engines have. It stops at a quotient that
/// is huge or NaN, and returns where.
template <bool TiesToEven, class Out>
QNPU_NOINLINE std::ptrdiff_t quantize_by_division(const float* input, Out* output, Stretch stretch,
                                                  float scale, std::int32_t zero_point) {
  using namespace detail;
  std::ptrdiff_t i = stretch.first;
  for (; i < stretch.stop; i += stretch.step) {
    const auto bits = bit_cast<std::uint32_t>(over</*Shares=*/false>(input[i], scale));
    if (QNPU_UNLIKELY(vectorizes_loops ? bits << 1 >= bit_cast<std::uint32_t>(0x1p22F) << 1
                                       : !are_few_steps(bits))) {
      break;
    }
    const std::int32_t steps =
        vectorizes_loops ? round_by_adding(bits, TiesToEven) : round_few_steps(bits, TiesToEven);
    if constexpr (sizeof(Out) < 4) {
      output[i] =
          static_cast<Out>(clamped<std::int32_t>(steps + zero_point, lowest<Out>, highest<Out>));
    } else {
      output[i] = saturate<Out>(std::int64_t{steps} + zero_point);
    }
  }
  return i;
}

template <class Out>
QNPU_NOINLINE void quantize(const QuantizeParams& params, const float* input, Out* output,
                            Interval range) {
  const QuantizeRule rule = params.rule;
  const bool divides = params.form != RealsForm::in_double && !rule.reciprocal && !rule.biased;
  const auto by_division =
      rule.ties_to_even ? quantize_by_division<true, Out> : quantize_by_division<false, Out>;
  for_each_stretch(params.channels, range, [&](Stretch left) {
    for (; left.first < left.stop; left.first += left.step) {
      if (divides) {
        left.first = by_division(input, output, left, params.quant.scale(left.channel),
                                 params.quant.zero_point(left.channel));
      }
      if (left.first < left.stop) {
        output[left.first] =
            static_cast<Out>(params.quantized_in(input[left.first], left.channel, params.bounds));
      }
    }
  });
}

template <class In>
float dequantize_code(In code, float scale, std::int32_t zero_point) {
  return sizeof(In) < 4
             ? detail::times</*Shares=*/false>(detail::to_float(code - zero_point), scale)
             : dequantize_value(code, scale, zero_point);
}

/// `scale` is a number, or points to one for each code.
template <class In, class Scale>
QNPU_NOINLINE void dequantize_stretch(const In* QNPU_RESTRICT input, float* QNPU_RESTRICT output,
                                      std::ptrdiff_t count, Scale scale, std::int32_t zero_point) {
  const auto scale_at = [scale]([[maybe_unused]] std::ptrdiff_t i) QNPU_INLINE_LAMBDA {
    if constexpr (std::is_pointer_v<Scale>) {
      return scale[i];
    } else {
      return scale;
    }
  };
  std::ptrdiff_t first = 0;
  // A lone product of exact numbers needs no float barrier, as this function is never inlined.
  for (; detail::vectorizes_loops && sizeof(In) < 4 && first + block <= count; first += block) {
    for (int i = 0; i < block; ++i) {
      output[first + i] = static_cast<float>(input[first + i] - zero_point) * scale_at(first + i);
    }
  }
  for (; first < count; ++first) {
    output[first] = dequantize_code(input[first], scale_at(first), zero_point);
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
  if (const std::int64_t row = params.channels.count; params.channels.inner == 1 && row >= block &&
                                                      params.quant.scale_count() == row &&
                                                      params.quant.zero_point_count() == 1) {
    for (std::int64_t first = range.begin, channel = first % row; first < range.end;
         first += row - channel, channel = 0) {
      dequantize_stretch(input + first, output + first,
                         narrow(detail::smaller(row - channel, range.end - first)),
                         params.quant.scale_data() + channel, params.quant.zero_point());
    }
    return;
  }
  for_each_stretch(params.channels, range, [&](Stretch stretch) {
    const auto [channel, first, stop, step] = stretch;
    const float scale = params.quant.scale(channel);
    const std::int32_t zero_point = params.quant.zero_point(channel);
    if (step == 1) {
      return dequantize_stretch(input + first, output + first, stop - first, scale, zero_point);
    }
    for (std::ptrdiff_t i = first; i < stop; i += step) {
      output[i] = dequantize_code(input[i], scale, zero_point);
    }
  });
}

/// Stops at a code that the stage does not take, and returns where.
template <class In, class Out>
QNPU_NOINLINE std::ptrdiff_t requantize_narrowly(const In* input, Out* output,
                                                 const Stretch& stretch, const NarrowStage& given,
                                                 std::int32_t zero_point) {
  const NarrowStage stage = given;
  constexpr bool is_wide = sizeof(In) == 4;
  const std::ptrdiff_t stop = stretch.stop;
  const std::ptrdiff_t step = stretch.step;
  std::ptrdiff_t i = stretch.first;
  if (!is_wide && !stage.takes(detail::power_of_two(8 * sizeof(In)))) {
    return i;
  }
  for (; i < stop; i += step) {
    const std::int64_t steps = std::int64_t{input[i]} - zero_point;
    if (is_wide && QNPU_UNLIKELY(!stage.takes(steps))) {
      break;
    }
    output[i] = static_cast<Out>(stage(static_cast<std::int32_t>(steps)));
  }
  return i;
}

/// `multipliers` holds `params.multiplier(channel)` for each channel.
template <class In, class Out>
QNPU_NOINLINE void requantize(const RequantizeParams& params, const Multiplier* multipliers,
                              const In* input, Out* output, Interval range) {
  for_each_stretch(params.channels, range, [&](Stretch left) {
    const OutputStage stage = params.stage_of(left.channel);
    const Multiplier multiplier = multipliers[left.channel];
    const NarrowStage narrowed(stage, multiplier);
    const std::int32_t zero_point = params.input.zero_point(left.channel);
    for (; left.first < left.stop; left.first += left.step) {
      if (narrowed.takes(0)) {
        left.first = requantize_narrowly(input, output, left, narrowed, zero_point);
      }
      if (left.first < left.stop) {
        const std::int64_t steps = std::int64_t{input[left.first]} - zero_point;
        output[left.first] = static_cast<Out>(stage(steps, multiplier));
      }
    }
  });
}

}  // namespace qnpu::scalar
