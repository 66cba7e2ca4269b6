// Moves the weights of a few output channels into a panel, through short buffers on the stack.
#pragma once

#include <cstring>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/simd/batch.hpp"
#include "qnpu/simd/interleave.hpp"

namespace qnpu::simd::gemm {

/// The channels that are packed together. Every tier's batch holds a multiple of them.
inline constexpr int bundle_channels = 4;

/// The most weights in a buffer. Their sums fit 16 bits.
inline constexpr std::int64_t buffer_weights = 128;

/// One output channel's weights.
struct ChannelWeights {
  /// They are read as int8 after an exclusive or with `flip`. Null for a slot that only pads.
  const std::uint8_t* codes = nullptr;
  std::uint8_t flip = 0;
  std::int16_t zero_point = 0;
  /// Of the weights read so far, less their zero point.
  std::int64_t sum = 0;
  std::int64_t sum_of_magnitudes = 0;
};

struct Bundle {
  ChannelWeights channels[bundle_channels];
  /// Where the first step goes, and the bytes from one to the next.
  std::uint8_t* target = nullptr;
  std::int64_t step_pitch = 0;
};

/// Up to `Length` weights of each channel of a bundle, with room for one more batch of any tier.
template <class Stored, std::int64_t Length>
struct WeightBuffers {
  Stored of[bundle_channels][Length + memory_alignment / sizeof(Stored)];
};

/// int16 weights lose their zero point, and int8 ones keep it.
template <class Tier, class Stored>
QNPU_NOINLINE void read_weights(ChannelWeights& channel, std::int64_t first, std::int64_t stride,
                                std::int64_t count, Stored* buffer) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<std::int16_t, Tier>;
  if (channel.codes == nullptr) {
    std::memset(buffer, 0, static_cast<std::size_t>(count + lanes) * sizeof(Stored));
    return;
  }
  const std::uint8_t* codes = channel.codes + first;
  // Lanes past the end hold the zero point, which adds nothing to the sums.
  std::uint8_t gathered[buffer_weights + lanes];
  if (stride != 1 || count % lanes != 0) {
    for (std::int64_t i = 0; stride != 1 && i < count; ++i) {
      gathered[i] = codes[i * stride];
    }
    std::memcpy(gathered, codes, static_cast<std::size_t>(stride == 1 ? count : 0));
    std::memset(gathered + count, channel.zero_point ^ channel.flip, lanes);
    codes = gathered;
  }
  // The flip is widened with its sign, as the codes are.
  const Int16s<Tier> flip(static_cast<std::int8_t>(channel.flip));
  const Int16s<Tier> zero_point(channel.zero_point);
  Int16s<Tier> sums(0);
  Int16s<Tier> magnitudes(0);
  for (std::int64_t i = 0; i < count; i += lanes) {
    const Int16s<Tier> own =
        load_as_int16(tag, reinterpret_cast<const std::int8_t*>(codes + i)) ^ flip;
    const Int16s<Tier> weights = own - zero_point;
    sums += weights;
    magnitudes += larger(weights, zero_point - own);
    if constexpr (sizeof(Stored) == 1) {
      narrow_to_bytes<std::int8_t>(tag, own, own).store_unaligned(buffer + i);
    } else {
      weights.store_unaligned(buffer + i);
    }
  }
  const auto total = [&](Int16s<Tier> batch) QNPU_INLINE_LAMBDA {
    return static_cast<std::int32_t>(sum_of_lanes(tag, add_anywhere(tag, Int32s<Tier>(0), batch)));
  };
  channel.sum += total(sums);
  channel.sum_of_magnitudes += total(magnitudes);
}

/// Writes `count` weights of each buffer, `Depth` a step. What follows them in a buffer fills the
/// last step.
template <class Tier, int Depth, class Stored, std::int64_t Length>
QNPU_INLINE void write_steps(const WeightBuffers<Stored, Length>& buffers, std::int64_t count,
                             std::uint8_t* target, std::int64_t step_pitch) {
  using Shuffle = GenericShuffle<Tier>;
  constexpr int step_bytes = Depth * sizeof(Stored);
  constexpr int steps_at_once = Shuffle::bytes / step_bytes;
  for (std::int64_t first = 0; first < count; first += steps_at_once * Depth) {
    typename Shuffle::Vector rows[bundle_channels];
    for_each_register<bundle_channels>([&](int i) QNPU_INLINE_LAMBDA {
      rows[i] = Shuffle::load(reinterpret_cast<const std::byte*>(buffers.of[i] + first));
    });
    interleave<Shuffle, step_bytes, bundle_channels>(rows);
    for_each_register<steps_at_once>([&](int i) QNPU_INLINE_LAMBDA {
      constexpr int bytes = bundle_channels * step_bytes;
      if (first + i * Depth < count) {
        std::memcpy(target, reinterpret_cast<const std::byte*>(rows) + i * bytes, bytes);
        target += step_pitch;
      }
    });
  }
}

}  // namespace qnpu::simd::gemm
