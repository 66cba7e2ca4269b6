// The kernel that widens or narrows short pixels, such as RGB to RGBX, by one byte shuffle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qnpu/kernels/copy/job.hpp"
#include "qnpu/simd/interleave.hpp"

namespace qnpu::simd {

template <class Shuffle>
void pad_run(const PixelPadding& pixels, const std::uint8_t* pattern, const std::uint8_t* padding,
             const std::byte* from, std::byte* to, std::int64_t count) {
  constexpr int lanes = Shuffle::bytes / Shuffle::lane_bytes;
  const std::int64_t per_lane = 16 / detail::larger(pixels.from_pitch, pixels.to_pitch);
  const std::int64_t from_step = per_lane * pixels.from_pitch;
  const std::int64_t to_step = per_lane * pixels.to_pitch;
  const auto indices = Shuffle::load_pattern(pattern);
  const auto fill = Shuffle::load_pattern(padding);
  // A lane reads and writes 16 bytes, which reach into the 16 pixels after its own at most.
  for (; count >= 4 * lanes * per_lane + 16; count -= 4 * lanes * per_lane) {
    // The loads go first, so that none waits behind the overlapping stores.
    typename Shuffle::Vector sources[4];
    QNPU_UNROLL
    for (auto& source : sources) {
      source = from_step == Shuffle::lane_bytes
                   ? Shuffle::load(from)
                   : Shuffle::load_lanes(
                         [&](int lane) QNPU_INLINE_LAMBDA { return from + lane * from_step; });
      from += lanes * from_step;
    }
    QNPU_UNROLL
    for (const auto& source : sources) {
      const auto target = Shuffle::permute(source, indices) | fill;
      if (to_step == Shuffle::lane_bytes) {
        Shuffle::store(to, target);
      } else {
        QNPU_UNROLL
        for (int lane = 0; lane < lanes; ++lane) {
          Shuffle::store_lane(to + lane * to_step, target, lane);
        }
      }
      to += lanes * to_step;
    }
  }
  for (std::int64_t i = 0; i < count; ++i) {
    detail::copy_short<8>(to + i * pixels.to_pitch, padding,
                          static_cast<std::size_t>(pixels.to_pitch));
    detail::copy_short<8>(to + i * pixels.to_pitch, from + i * pixels.from_pitch,
                          static_cast<std::size_t>(pixels.kept));
  }
}

template <class Tier>
bool pad_pixels([[maybe_unused]] const PixelPadding& pixels,
                [[maybe_unused]] const detail::LoopNest& runs,
                [[maybe_unused]] const std::byte* from, [[maybe_unused]] std::byte* to) {
  using Shuffle = typename Traits<Tier>::SmallShuffle;
  if constexpr (Shuffle::permutes) {
    std::uint8_t pattern[16];
    std::uint8_t padding[16];
    for (int i = 0; i < 16; ++i) {
      const int byte = i % pixels.to_pitch;
      const bool is_kept = byte < pixels.kept;
      pattern[i] = static_cast<std::uint8_t>(
          is_kept ? i / pixels.to_pitch * pixels.from_pitch % 16 + byte : 128);
      padding[i] =
          is_kept ? 0 : static_cast<const std::uint8_t*>(pixels.fill)[byte % pixels.element_size];
    }
    detail::for_each_offset(runs, [&](std::int64_t source, std::int64_t target, std::int64_t) {
      pad_run<Shuffle>(pixels, pattern, padding, from + source * pixels.element_size,
                       to + target * pixels.element_size, pixels.count);
    });
  }
  return Shuffle::permutes;
}

}  // namespace qnpu::simd
