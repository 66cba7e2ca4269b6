// The plain loops that define a copy. They also take a copy that is too short for a kernel.
//
// They write in the destination's order, since scattered stores take twice as long.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "qnpu/core/copy_short.hpp"
#include "qnpu/kernels/copy/job.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// A `Loop` in the pointer's own width.
struct NarrowLoop {
  std::ptrdiff_t count = 1;
  std::ptrdiff_t from = 0;
  std::ptrdiff_t to = 0;

  static constexpr NarrowLoop of(std::int64_t count, std::int64_t from, std::int64_t to) {
    return {static_cast<std::ptrdiff_t>(count), static_cast<std::ptrdiff_t>(from),
            static_cast<std::ptrdiff_t>(to)};
  }
};

/// Outermost first. None is empty.
using FourLoops = NarrowLoop[4];

/// `Count` units that lie `step` apart become neighbours. `Size` is the unit where that is a
/// constant, or 0. Another unit is best copied by two moves of `Move` bytes.
template <std::size_t Size, int Count, std::size_t Move>
QNPU_INLINE void gather_units(std::byte* target, const std::byte* source, std::ptrdiff_t step,
                              [[maybe_unused]] std::size_t unit) {
  if constexpr (Size != 0) {
    // With all the loads first, compilers join the stores.
    UnsignedOfSize<Size> units[Count];
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      std::memcpy(units + i, source + i * step, Size);
    }
    QNPU_UNROLL
    for (std::size_t i = 0; i < Count; ++i) {
      std::memcpy(target + i * Size, units + i, Size);
    }
  } else if (vectorizes_loops && unit <= 2 * Move) {
    copy_short<Move>(target, source, unit);
  } else {
    std::memcpy(target, source, unit);
  }
}

/// The last loop takes its last `Count` units at once. Those before go by fours, which may overlap
/// them, or by ones if `Count` is 1. There are none before if it `IsWhole`.
template <std::size_t Size, int Count, bool Prefetches, bool IsWhole = false, std::size_t Move = 32>
QNPU_NOINLINE void copy_box_by(const std::byte* from, std::byte* to, const FourLoops& loops,
                               std::size_t unit) {
  constexpr int group = smaller(Count, 4);
  const auto& [items, planes, rows, run] = loops;
  // Copies, which the stores cannot alias.
  const std::ptrdiff_t last = IsWhole ? 0 : run.count - Count;
  const std::ptrdiff_t from_pitch = rows.from;
  const std::ptrdiff_t to_pitch = rows.to;
  const std::ptrdiff_t from_step = run.from;
  const std::ptrdiff_t to_step = Count == 1 ? run.to : std::ptrdiff_t{Size};
  for (std::ptrdiff_t item = 0; item < items.count; ++item) {
    for (std::ptrdiff_t plane = 0; plane < planes.count; ++plane) {
      std::ptrdiff_t source = item * items.from + plane * planes.from;
      std::ptrdiff_t target = item * items.to + plane * planes.to;
      for (std::ptrdiff_t left = rows.count; left != 0; --left) {
        // The units that go together take turns to fetch their next cache line.
        const std::ptrdiff_t turn = (item + plane + left) & (Count > 2 ? 3 : Count - 1);
        const auto gather = [&](std::ptrdiff_t i, auto count) QNPU_INLINE_LAMBDA {
          if constexpr (Prefetches) {
            prefetch(
                reinterpret_cast<std::uintptr_t>(from) +
                static_cast<std::uintptr_t>(source + (i + turn) * from_step + tuning::cache_line));
          }
          gather_units<Size, decltype(count)::value, Move>(
              to + (target + i * to_step), from + (source + i * from_step), from_step, unit);
        };
        for (std::ptrdiff_t i = 0; i < (Count == 1 ? last + 1 : last); i += group) {
          gather(i, std::integral_constant<int, group>{});
        }
        if constexpr (Count > 1) {
          gather(last, std::integral_constant<int, Count>{});
        }
        source += from_pitch;
        target += to_pitch;
      }
    }
  }
}

/// A long innermost loop is cut into strips, whose cache lines serve a band of rows.
QNPU_NOINLINE inline void copy_by_boxes(const simd::CopyJob& job, const std::byte* from,
                                        std::byte* to, decltype(&copy_box_by<0, 1, false>) copy) {
  const LoopNest& nest = job.nest;
  const auto strip = static_cast<std::ptrdiff_t>(job.strip);
  const bool is_cut = nest.depth > 0 && nest.loops[nest.depth - 1].count > strip;
  const int depth = smaller(nest.depth, is_cut ? 2 : 4);
  FourLoops box;
  for (int i = 1; i <= depth; ++i) {
    const Loop& loop = nest.loops[nest.depth - i];
    box[4 - i] = NarrowLoop::of(loop.count, loop.from, loop.to);
  }
  NarrowLoop& rows = box[2];
  NarrowLoop& run = box[3];
  const std::ptrdiff_t height = rows.count;
  const std::ptrdiff_t width = run.count;
  const std::ptrdiff_t band = is_cut || job.is_banded ? tuning::copy::plain_band : height;
  const auto copy_boxes = [&](std::int64_t source, std::int64_t target, std::int64_t, const Loop&) {
    for (std::ptrdiff_t top = 0; top < height; top += band) {
      rows.count = smaller(band, height - top);
      for (std::ptrdiff_t first = 0; first < width; first += strip) {
        run.count = smaller(strip, width - first);
        copy(from + (source + top * rows.from + first * run.from),
             to + (target + top * rows.to + first * run.to), box,
             static_cast<std::size_t>(job.unit));
      }
    }
  };
  for_each_run(nest, copy_boxes, /*skipped=*/larger(depth - 1, 0));
}

inline namespace QNPU_BUILD {

/// Beside kernels that the user's file must compile, the plain loops are kept small.
#ifdef QNPU_INLINE_KERNELS
inline constexpr bool tunes_plain_loops = false;
#else
inline constexpr bool tunes_plain_loops = optimizes_for_speed;
#endif

/// A last loop of up to so many units has code of its own.
inline constexpr int most_unrolled_units = tunes_plain_loops ? 7 : (optimizes_for_speed ? 3 : 1);

template <std::size_t Size, bool Prefetches = false, int Unrolled = most_unrolled_units>
void copy_box(const std::byte* from, std::byte* to, const FourLoops& loops, std::size_t unit) {
  if constexpr (Size != 0) {
    const std::ptrdiff_t count = loops[3].to == std::ptrdiff_t{Size} ? loops[3].count : 1;
    if constexpr (Unrolled == 5 || Unrolled == 6) {
      // A last four would copy two or three units again.
      if (count > Unrolled && count % 4 == Unrolled % 4) {
        return copy_box_by<Size, Unrolled, Prefetches>(from, to, loops, unit);
      }
    }
    if constexpr (Unrolled > 1) {
      return count == Unrolled
                 ? copy_box_by<Size, Unrolled, Prefetches, true>(from, to, loops, unit)
                 : copy_box<Size, Prefetches, Unrolled - 1>(from, to, loops, unit);
    } else if (count >= 4) {
      return copy_box_by<Size, 4, Prefetches>(from, to, loops, unit);
    }
  } else if constexpr (tunes_plain_loops && vectorizes_loops) {
    if (unit < 16) {
      const auto copy = unit < 4   ? copy_box_by<0, 1, false, false, 2>
                        : unit < 8 ? copy_box_by<0, 1, false, false, 4>
                                   : copy_box_by<0, 1, false, false, 8>;
      return copy(from, to, loops, unit);
    }
  }
  copy_box_by<Size, 1, Prefetches>(from, to, loops, unit);
}

template <std::size_t Size, bool Prefetches>
void copy_by_index(const simd::CopyJob& job, const std::byte* from, std::byte* to) {
  copy_by_boxes(job, from, to, copy_box<Size, Prefetches>);
}

}  // namespace QNPU_BUILD

}  // namespace qnpu::detail
