// A 2x2 or 3x3 max pool over pixels that fill a batch, in one pass. A cell that is met twice
// changes no maximum, so a window at the edge repeats the nearest cell in place of padding.
#pragma once

#include <cstdint>

#include "qnpu/simd/pool_finish.hpp"

namespace qnpu::simd {

/// Whether every window of the axis has `side` cells, and at least one in the image.
constexpr bool has_side(const PoolAxis& axis, std::int64_t side) {
  return axis.window == side && axis.before < side &&
         (axis.outputs - 1) * axis.stride - axis.before < axis.extent;
}

template <class Tier, class Code, int Side>
QNPU_NOINLINE void small_maximum(const PoolJob& job, const void* input, void* output,
                                 Interval pixels) {
  constexpr Tier tag;
  const ClampedCode<Tier, Code> clamp(job);
  const PoolAxis rows = job.rows;
  const PoolAxis columns = job.columns;
  const std::int64_t channels = job.channels;
  const std::int64_t last_batch = channels - lanes_of<Code, Tier>;
  const auto nearest = [](const PoolAxis& axis, std::int64_t at, int tap) QNPU_INLINE_LAMBDA {
    return detail::clamped<std::int64_t>(at * axis.stride - axis.before + tap, 0, axis.extent - 1);
  };
  // Outputs whose windows lie side by side in the image.
  const auto run = [&](const Code* const* lines, std::int64_t column, std::int64_t count,
                       Code* codes) QNPU_INLINE_LAMBDA {
    const std::int64_t first = nearest(columns, column, 0) * channels;
    const Code* cells[Side][Side];
    QNPU_UNROLL
    for (int i = 0; i < Side * Side; ++i) {
      cells[i / Side][i % Side] =
          lines[i / Side] + nearest(columns, column, i % Side) * channels - first;
    }
    for (std::int64_t pixel = 0; pixel < count; ++pixel, codes += channels) {
      const std::int64_t start = first + pixel * columns.stride * channels;
      for (std::int64_t next = 0; next < channels; next += lanes_of<Code, Tier>) {
        const std::int64_t channel = detail::smaller(next, last_batch);
        Batch<Code, Tier> largest = load(tag, cells[0][0] + start + channel);
        QNPU_UNROLL
        for (int i = 1; i < Side * Side; ++i) {
          largest = larger(largest, load(tag, cells[i / Side][i % Side] + start + channel));
        }
        reinterpret<Code>(clamp(&largest)).store_unaligned(codes + channel);
      }
    }
  };

  const std::int64_t room = columns.extent + columns.before - Side;
  const std::int64_t inner_end = room < 0 ? 0 : room / columns.stride + 1;
  for (std::int64_t line = pixels.begin / columns.outputs; line * columns.outputs < pixels.end;
       ++line) {
    const Code* lines[Side];
    QNPU_UNROLL
    for (int i = 0; i < Side; ++i) {
      const std::int64_t row =
          line / rows.outputs * rows.extent + nearest(rows, line % rows.outputs, i);
      lines[i] = static_cast<const Code*>(input) + row * columns.extent * channels;
    }
    const std::int64_t before = line * columns.outputs;
    const std::int64_t end = detail::smaller(pixels.end - before, columns.outputs);
    for (std::int64_t column = detail::larger<std::int64_t>(pixels.begin - before, 0);
         column < end;) {
      const bool is_inner = column * columns.stride >= columns.before && column < inner_end;
      const std::int64_t count = is_inner ? detail::smaller(inner_end, end) - column : 1;
      run(lines, column, count, static_cast<Code*>(output) + (before + column) * channels);
      column += count;
    }
  }
}

/// False if the job is no such pool of bytes.
template <class Tier, int Side>
QNPU_INLINE bool try_small_maximum(const PoolJob& job, const void* input, void* output,
                                   Interval pixels) {
  if (job.fold != PoolFold::maximum || job.input == DType::int16 || !has_side(job.rows, Side) ||
      !has_side(job.columns, Side) || job.channels < lanes_of<std::uint8_t, Tier>) {
    return false;
  }
  const auto run = job.input == DType::int8 ? small_maximum<Tier, std::int8_t, Side>
                                            : small_maximum<Tier, std::uint8_t, Side>;
  run(job, input, output, pixels);
  return true;
}

}  // namespace qnpu::simd
