// The vector kernels around a hybrid layer's integer sums.
#pragma once

#include <cstdint>

#include "qnpu/kernels/common/run_quantize.hpp"
#include "qnpu/kernels/hybrid/job.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

/// The batch at `position`, with zeros past the `count` floats.
template <class Tier>
QNPU_INLINE Floats<Tier> floats_at(const float* values, std::int64_t position, std::int64_t count) {
  const std::int64_t rest = count - position;
  return rest >= lanes_of<float, Tier>
             ? load(Tier{}, values + position)
             : (rest > 0 ? load_partial(Tier{}, values + position, rest) : Floats<Tier>(0.0F));
}

template <class Tier>
RealRange range_of_floats(const float* values, std::int64_t count) {
  Floats<Tier> least(0.0F);
  Floats<Tier> most(0.0F);
  for (std::int64_t i = 0; i < count; i += lanes_of<float, Tier>) {
    const Floats<Tier> batch = without_nan(Tier{}, floats_at<Tier>(values, i, count));
    least = smaller(least, batch);
    most = larger(most, batch);
  }
  const Spilled lows(least);
  const Spilled highs(most);
  RealRange range = {0, 0};
  for (std::int64_t i = 0; i < lanes_of<float, Tier>; ++i) {
    range = {detail::smaller(range.low, lows.lane[i]), detail::larger(range.high, highs.lane[i])};
  }
  return range;
}

template <class Tier>
void quantize_line(const LineRange& range, const float* values, std::int8_t* codes,
                   std::int64_t count) {
  using Lanes = Floats<Tier>;
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<float, Tier>;
  const Lanes inverse(range.inverse);
  const Lanes centre(static_cast<float>(range.zero_point));
  const Lanes lowest(static_cast<float>(range.lowest));
  const auto codes_at = [&](std::int64_t position) QNPU_INLINE_LAMBDA {
    const Lanes steps =
        plus(tag, times(tag, floats_at<Tier>(values, position, count), inverse), centre);
    return round_few_steps(tag, clamped(without_nan(tag, steps), lowest, Lanes(127.0F)),
                           /*ties_to_even=*/false);
  };
  for (std::int64_t i = 0; i < count; i += 4 * lanes) {
    const Int8s<Tier> packet = narrow_to_bytes<std::int8_t>(
        tag, codes_at(i), codes_at(i + lanes), codes_at(i + 2 * lanes), codes_at(i + 3 * lanes));
    if (i + 4 * lanes <= count) {
      packet.store_unaligned(codes + i);
    } else {
      store_partial(tag, codes + i, packet, count - i);
    }
  }
}

template <class Tier>
void sum_taps(const std::int8_t* const* pixels, const std::int32_t* weights, std::int64_t taps,
              std::int64_t channels, std::int32_t* sums) {
  constexpr Tier tag;
  for (std::int64_t i = 0; i < channels; i += lanes_of<std::int32_t, Tier>) {
    Int32s<Tier> total(0);
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      total += load_as_int32(tag, pixels[tap] + i) * load(tag, weights + tap * channels + i);
    }
    total.store_unaligned(sums + i);
  }
}

template <class Tier>
void finish_rows(const HybridChannels& channels, const LineRange& range, const std::int32_t* sums,
                 std::int64_t pitch, std::int64_t rows, float* results) {
  using Lanes = Floats<Tier>;
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<float, Tier>;
  const std::int64_t count = channels.count;
  const Lanes low(channels.activation.low);
  const Lanes high(channels.activation.high);
  for (std::int64_t i = 0; i < count; i += lanes) {
    const Int32s<Tier> share = Int32s<Tier>(range.zero_point) * load(tag, channels.weight_sums + i);
    const Lanes unit = times(tag, Lanes(range.scale), load(tag, channels.scales + i));
    const Lanes bias = load(tag, channels.biases + i);
    for (std::int64_t row = 0; row < rows; ++row) {
      const Lanes sum = xsimd::to_float(load(tag, sums + row * pitch + i) - share);
      const Lanes real = plus(tag, times(tag, sum, unit), bias);
      const Lanes held = xsimd::select(real < low, low, xsimd::select(real > high, high, real));
      if (i + lanes <= count) {
        held.store_unaligned(results + row * count + i);
      } else {
        store_partial(tag, results + row * count + i, held, count - i);
      }
    }
  }
}

}  // namespace qnpu::simd
