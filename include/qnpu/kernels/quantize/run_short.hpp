// The kernels that quantize and dequantize many short runs.
#pragma once

#include <cstdint>

#include "qnpu/kernels/quantize/run.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

template <class Tier>
QNPU_INLINE std::int64_t estimate_runs(const PackedQuantize& packed, const float* input,
                                       std::uint8_t* output, const ValueRuns& runs) {
  constexpr std::int64_t packet = packet_of<Tier>;
  constexpr std::int64_t lanes = lanes_of<float, Tier>;
  const detail::Loop loop = runs.loop;
  const std::int64_t length = runs.length;
  if (length % packet != 0 || loop.to != length) {
    return 0;
  }
  const std::int64_t distance = length > 8 * tuning::elementwise::foresight
                                    ? 3 * tuning::elementwise::foresight
                                    : loop.from * (tuning::elementwise::foresight / length + 1);
  const std::uintptr_t ahead = static_cast<std::uintptr_t>(distance) * sizeof(float);
  const ChannelValues* values = &packed.channels[runs.channel];
  auto estimate = EstimateLanes<Tier>::of(values->estimate);
  const float* reals = input;
  const float* stop = input + length;
  std::int64_t runs_left = loop.count;
  const auto make = [&](std::int64_t /*position*/) QNPU_INLINE_LAMBDA {
    const auto made = ByteEstimates<Tier>::of([&](std::int64_t i) QNPU_INLINE_LAMBDA {
      if (i * lanes % 16 == 0) {
        detail::prefetch(reinterpret_cast<std::uintptr_t>(reals + i * lanes) + ahead);
      }
      return estimate(load(Tier{}, reals + i * lanes));
    });
    reals += packet;
    if (QNPU_UNLIKELY(reals == stop)) {
      // After the last run, one more packet is made and not used.
      const std::int64_t steps = --runs_left > 0 ? 1 : 0;
      stop += steps * loop.from;
      reals = stop - length;
      values += steps * loop.channel;
      estimate = EstimateLanes<Tier>::of(values->estimate);
    }
    return made;
  };
  std::int64_t repairs = 0;
  const auto repair = [&](std::int64_t position) QNPU_INLINE_LAMBDA {
    const std::int64_t run = position / length;
    const ChannelCursor<Tier> cursor{&packed.channels[runs.channel + run * loop.channel]};
    quantize_bytes(packed, cursor, input + run * loop.from, output + run * length,
                   position % length, packet);
    return ++repairs <= 4 + position / (8 * packet);
  };
  const Bytes<Tier> origin(static_cast<std::uint8_t>(origin_of(packed.bounds)));
  const auto store = [&](std::int64_t position, const auto& estimates) QNPU_INLINE_LAMBDA {
    (reinterpret<std::uint8_t>(estimates.wholes()) + origin).store_unaligned(output + position);
  };
  return estimate_packets<Tier>(loop.count * length, make, repair, store) / length;
}

template <class Tier>
std::int64_t quantize_runs([[maybe_unused]] const PackedQuantize& packed,
                           [[maybe_unused]] const float* input,
                           [[maybe_unused]] std::uint8_t* output,
                           [[maybe_unused]] const ValueRuns& runs) {
  // Exact steps are slow enough not to notice a call for each run.
  if constexpr (Traits<Tier>::estimates_quotients) {
    return estimate_runs<Tier>(packed, input, output, runs);
  } else {
    return 0;
  }
}

template <class Tier, class In>
void dequantize_runs(const PackedChannels& packed, const In* input, float* output,
                     const ValueRuns& runs) {
  constexpr std::int64_t packet = packet_of<Tier>;
  const detail::Loop loop = runs.loop;
  const std::int64_t last = runs.length - packet;
  for (std::int64_t run = 0; run < loop.count; ++run) {
    const ChannelValues& values = packed[runs.channel + run * loop.channel];
    const Floats<Tier> scale(values.scale);
    const Int32s<Tier> zero_point(values.zero_point);
    for (std::int64_t start = 0; start < last + packet; start += packet) {
      const std::int64_t first = detail::smaller(start, last);
      QNPU_UNROLL
      for (std::int64_t i = 0; i < packet; i += lanes_of<float, Tier>) {
        dequantize_batch<Tier>(input + run * loop.from + first + i, scale, zero_point)
            .store_unaligned(output + run * loop.to + first + i);
      }
    }
  }
}

}  // namespace qnpu::simd
