// The kernels that quantize and dequantize many short runs.
#pragma once

#include <cstdint>

#include "qnpu/simd/quantize_kernels.hpp"
#include "qnpu/simd/value_runs.hpp"

namespace qnpu::simd {

template <class Tier>
std::int64_t quantize_runs(const PackedQuantize& packed, const float* input, std::uint8_t* output,
                           const ValueRuns& runs) {
  constexpr std::int64_t group = group_of<Tier>;
  constexpr std::int64_t lanes = lanes_of<float, Tier>;
  const detail::Loop loop = runs.loop;
  const std::int64_t last = runs.length - group;
  // The processor does not foresee the next runs by itself. The distance is free to wrap.
  constexpr std::int64_t foresight = 256;
  const std::int64_t distance =
      runs.length > 8 * foresight ? 2 * foresight : loop.from * (foresight / runs.length + 1);
  const std::uintptr_t ahead = static_cast<std::uintptr_t>(distance) * sizeof(float);
  const Bytes<Tier> origin(static_cast<std::uint8_t>(origin_of(packed.bounds)));
  const ByteClamp<Tier, true> clamp(packed.bounds);
  const Int32s<Tier> window(float_estimate_window);
  std::int64_t repairs = 0;
  for (std::int64_t run = 0; run < loop.count; ++run) {
    const ChannelValues& values = packed.channels[runs.channel + run * loop.channel];
    const auto estimate = EstimateLanes<Tier>::of(values.estimate);
    const float* const reals = input + run * loop.from;
    std::uint8_t* const codes = output + run * loop.to;
    const auto make = [&](std::int64_t first) QNPU_INLINE_LAMBDA {
      Estimates<Tier> made;
      QNPU_UNROLL
      for (std::int64_t i = 0; i < 4; ++i) {
        const float* const batch = reals + first + i * lanes;
        made.batches[i] = estimate(load(Tier{}, batch));
        if (i * lanes % 16 == 0) {
          __builtin_prefetch(
              detail::bit_cast<const void*>(reinterpret_cast<std::uintptr_t>(batch) + ahead));
        }
      }
      return made;
    };
    const auto settle = [&](std::int64_t first, const Estimates<Tier>& made) QNPU_INLINE_LAMBDA {
      if (__builtin_expect(any_lower_half_below(Tier{}, made.batches, window), 0)) {
        quantize_bytes(packed, ChannelCursor<Tier>{&values}, reals, codes, first, group);
        ++repairs;
      } else {
        (clamp(made.batches) + origin).store_unaligned(codes + first);
      }
    };
    for (std::int64_t first = 0; first < last; first += group) {
      settle(first, make(first));
    }
    settle(last, make(last));
    if (repairs > 4 + run * runs.length / (8 * group)) {
      return run + 1;
    }
  }
  return loop.count;
}

template <class Tier, class In>
void dequantize_runs(const PackedChannels& packed, const In* input, float* output,
                     const ValueRuns& runs) {
  constexpr std::int64_t group = group_of<Tier>;
  const detail::Loop loop = runs.loop;
  const std::int64_t last = runs.length - group;
  for (std::int64_t run = 0; run < loop.count; ++run) {
    const ChannelValues& values = packed[runs.channel + run * loop.channel];
    const Floats<Tier> scale(values.scale);
    const Int32s<Tier> zero_point(values.zero_point);
    for (std::int64_t start = 0; start < last + group; start += group) {
      const std::int64_t first = detail::smaller(start, last);
      QNPU_UNROLL
      for (std::int64_t i = 0; i < group; i += lanes_of<float, Tier>) {
        dequantize_batch<Tier>(input + run * loop.from + first + i, scale, zero_point)
            .store_unaligned(output + run * loop.to + first + i);
      }
    }
  }
}

}  // namespace qnpu::simd
