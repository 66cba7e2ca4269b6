// The kernels that copy one block: a few channels, single units and fills.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "qnpu/kernels/copy/job.hpp"
#include "qnpu/simd/interleave.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

QNPU_INLINE std::int64_t distance_of(std::int64_t step) {
  return step < 0 ? -step : step;
}

template <class Visit>
QNPU_INLINE BlockSink sink_of(Visit& visit) {
  return {&visit,
          [](void* state, const CopyBlock& block) { (*static_cast<Visit*>(state))(block); }};
}

/// Calls `visit` at every `step` below `count`, which is at least a step. The last start is moved
/// back so that it ends at `count`.
template <class Visit>
QNPU_INLINE void for_each_overlapping(std::int64_t count, std::int64_t step, Visit visit) {
  const std::int64_t last = count - step;
  std::int64_t start = 0;
  do {
    visit(start < last ? start : last);
    start += step;
  } while (start < count);
}

template <class Visit>
QNPU_INLINE void for_each_layer(const CopyBlock& block, Visit visit) {
  std::int64_t stack = 0;
  do {
    const std::byte* const from = block.from + stack * block.stacks.from;
    std::byte* const to = block.to + stack * block.stacks.to;
    std::int64_t layer = 0;
    do {
      visit(from + layer * block.layers.from, to + layer * block.layers.to);
    } while (++layer < block.layers.count);
  } while (++stack < block.stacks.count);
}

template <class Visit>
QNPU_INLINE void for_each_column(const CopyBlock& block, Visit visit) {
  for_each_layer(block, [&](const std::byte* from, std::byte* to) QNPU_INLINE_LAMBDA {
    for (std::int64_t column = 0; column < block.columns.count; ++column) {
      visit(from + column * block.columns.step, to + block.columns.starts[column]);
    }
  });
}

/// Between `Count` planes and pixels of `Count` elements with no gaps.
template <class Shuffle, int Size, int Count>
struct ChannelKernels {
  static constexpr int each = vectors_per_channel<Shuffle, Count>;
  static constexpr std::int64_t pixels = each * Shuffle::bytes / Size;
  static constexpr std::int64_t width = Shuffle::bytes;
  static constexpr std::int64_t lane_width = Shuffle::lane_bytes;

  static QNPU_INLINE void join_pixels(const std::byte* from, const std::int64_t* planes,
                                      std::byte* to) {
    typename Shuffle::Vector vectors[each * Count];
    QNPU_UNROLL
    for (int i = 0; i < each * Count; ++i) {
      vectors[i] = Shuffle::load(from + planes[i / each] + i % each * width);
    }
    interleave<Shuffle, Size, Count>(vectors);
    Shuffle::template sort_lanes<each * Count>(vectors);
    QNPU_UNROLL
    for (int i = 0; i < each * Count; ++i) {
      Shuffle::store(to + i * width, vectors[i]);
    }
  }

  static QNPU_INLINE void split_pixels(const std::byte* from, std::byte* to,
                                       const std::int64_t* planes) {
    typename Shuffle::Vector vectors[each * Count];
    QNPU_UNROLL
    for (int i = 0; i < each * Count; ++i) {
      vectors[i] = Shuffle::load_lanes(
          [&](int lane) QNPU_INLINE_LAMBDA { return from + (lane * Count + i) * lane_width; });
    }
    deinterleave<Shuffle, Size, Count>(vectors);
    // Backwards, so that the first plane replaces the unwanted ones that point at it.
    QNPU_UNROLL
    for (int i = each * Count - 1; i >= 0; --i) {
      Shuffle::store(to + planes[i / each] + i % each * width, vectors[i]);
    }
  }

  /// Rows are planes and columns are pixels.
  static void join(const CopyBlock& block) {
    std::int64_t planes[Count];
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      planes[i] = block.is_even ? i * block.rows.pitch : block.rows.starts[i];
    }
    const std::int64_t count = block.columns.count;
    for_each_layer(block, [&](const std::byte* from, std::byte* to) QNPU_INLINE_LAMBDA {
      for_each_overlapping(count, pixels, [&](std::int64_t pixel) QNPU_INLINE_LAMBDA {
        join_pixels(hidden(from + pixel * Size), planes, to + pixel * Count * Size);
      });
    });
  }

  /// Rows are pixels, and columns are the first planes, which may be fewer than `Count`.
  static void split(const CopyBlock& block) {
    const std::int64_t wanted = block.columns.count;
    std::int64_t planes[Count];
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      const std::int64_t plane = i < wanted ? i : 0;
      planes[i] = block.is_even ? plane * block.columns.pitch : block.columns.starts[plane];
    }
    // The source may end with the last element that is wanted.
    const std::int64_t whole = block.rows.count - (wanted < Count ? 1 : 0);
    for_each_layer(block, [&](const std::byte* from, std::byte* to) QNPU_INLINE_LAMBDA {
      for_each_overlapping(whole, pixels, [&](std::int64_t pixel) QNPU_INLINE_LAMBDA {
        split_pixels(from + pixel * Count * Size, hidden(to + pixel * Size), planes);
      });
      QNPU_UNROLL
      for (int i = 0; i < Count - 1; ++i) {
        if (wanted < Count && i < wanted) {
          std::memcpy(to + planes[i] + whole * Size, from + (whole * Count + i) * Size, Size);
        }
      }
    });
  }
};

/// The kernels that move each unit alone.
template <class Tier>
struct Units {
  using Shuffle = typename Traits<Tier>::TileShuffle;
  static constexpr int widest = Shuffle::bytes;

  template <int Size>
  static QNPU_INLINE void move_fixed(std::byte* to, const std::byte* from) {
    using Small = typename Traits<Tier>::SmallShuffle;
    static_assert(Size <= 2 * widest);
    if constexpr (Size > widest) {
      move_ends<widest>(to, from, Size);
    } else if constexpr (Size == widest) {
      Shuffle::store(to, Shuffle::load(from));
    } else if constexpr (Size == Small::bytes) {
      Small::store(to, Small::load(from));
    } else {
      std::memcpy(to, from, Size);
    }
  }

  /// From `Size` to twice as many bytes.
  template <int Size>
  static QNPU_INLINE void move_ends(std::byte* to, const std::byte* from, std::int64_t bytes) {
    move_fixed<Size>(to, from);
    move_fixed<Size>(to + bytes - Size, from + bytes - Size);
  }

  static QNPU_INLINE void move_long(std::byte* to, const std::byte* from, std::int64_t bytes) {
    if (bytes >= tuning::copy::long_unit) {
      std::memcpy(to, from, static_cast<std::size_t>(bytes));
      return;
    }
    const std::int64_t last = bytes - 2 * widest;
    // All stores but the first and the last two are aligned.
    move_fixed<widest>(to, from);
    const auto skew = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(to) % widest);
    for (std::int64_t start = widest - skew; start < last; start += 2 * widest) {
      move_ends<widest>(to + start, from + start, 2 * widest);
    }
    move_ends<widest>(to + last, from + last, 2 * widest);
  }

  template <int Size = widest>
  static QNPU_INLINE void move_any(std::byte* to, const std::byte* from, std::int64_t bytes) {
    if (Size == widest && bytes > 2 * widest) {
      move_long(to, from, bytes);
    } else if (bytes >= Size) {
      move_ends<Size>(to, from, bytes);
    } else if constexpr (Size > 1) {
      move_any<Size / 2>(to, from, bytes);
    }
  }

  /// `MoveLast` takes the last row of each column.
  template <int Unroll, class Move, class MoveLast = Move>
  static void move_units(const CopyBlock& block) {
    const std::int64_t last = block.rows.count - (std::is_same_v<Move, MoveLast> ? 0 : 1);
    const std::int64_t step = block.rows.step;
    const std::int64_t* const starts = block.rows.starts;
    const std::int64_t unit = block.unit;
    for_each_column(block, [&](const std::byte* from, std::byte* to) QNPU_INLINE_LAMBDA {
      std::int64_t row = 0;
      for (; Unroll > 1 && row + Unroll <= last; row += Unroll) {
        QNPU_UNROLL
        for (std::int64_t i = 0; i < Unroll; ++i) {
          Move{}(to, from + starts[row + i], unit);
          to = hidden(to + step);
        }
      }
      QNPU_UNROLL_BY(1)
      for (; row < last; ++row, to += step) {
        Move{}(to, from + starts[row], unit);
      }
      if constexpr (!std::is_same_v<Move, MoveLast>) {
        MoveLast{}(to, from + starts[last], unit);
      }
    });
  }

  template <int Size>
  struct Fixed {
    QNPU_INLINE void operator()(std::byte* to, const std::byte* from, std::int64_t) const {
      move_fixed<Size>(to, from);
    }
  };
  template <int Size>
  struct Ends {
    QNPU_INLINE void operator()(std::byte* to, const std::byte* from, std::int64_t bytes) const {
      move_ends<Size>(to, from, bytes);
    }
  };
  struct Long {
    QNPU_INLINE void operator()(std::byte* to, const std::byte* from, std::int64_t bytes) const {
      move_long(to, from, bytes);
    }
  };

  struct Streamed {
    QNPU_INLINE void operator()(std::byte* to, const std::byte* from, std::int64_t bytes) const {
      stream(to, from, bytes);
    }
  };

  /// With `may_spill`, all rows but a column's last may be moved as the next power of two: the
  /// following row then overwrites the excess, and lies further on in the source.
  template <int Size = widest>
  static BlockKernel kernel_for(std::int64_t unit, bool may_spill) {
    if constexpr (Size > 1) {
      if (unit < Size) {
        return kernel_for<Size / 2>(unit, may_spill);
      }
      // Unrolled, each load follows one of a few planes, which the processor then foresees.
      if constexpr (2 * Size == tuning::cache_line) {
        if (unit > 2 * Size && unit <= 4 * Size) {
          return &move_units<4, Ends<2 * Size>>;
        }
      }
      if (unit > 2 * Size) {
        return &move_units<1, Long>;
      }
      if constexpr (Size < widest) {
        if (unit > Size && may_spill) {
          return &move_units<4, Fixed<2 * Size>, Ends<Size>>;
        }
      }
      if (unit > Size) {
        return &move_units<2, Ends<Size>>;
      }
    }
    return &move_units<4, Fixed<Size>>;
  }

  /// Repeats an element of `Size` bytes through a unit.
  template <int Size>
  struct Fill {
    QNPU_INLINE void operator()(std::byte* to, const std::byte* from, std::int64_t bytes) const {
      UnsignedOfSize<Size> element = 0;
      std::memcpy(&element, from, Size);
      const Batch<UnsignedOfSize<Size>, Tier> repeated(element);
      fill_bytes<widest>(to, reinterpret_cast<const std::byte*>(&repeated.data), bytes);
    }
  };

  template <int Size>
  static QNPU_INLINE void fill_bytes(std::byte* to, const std::byte* repeated, std::int64_t bytes) {
    if (bytes >= Size) {
      for (std::int64_t start = 0; Size == widest && start + Size < bytes; start += Size) {
        move_fixed<Size>(to + start, repeated);
      }
      move_fixed<Size>(to, repeated);
      move_fixed<Size>(to + bytes - Size, repeated);
    } else if constexpr (Size > 2) {
      fill_bytes<Size / 2>(to, repeated, bytes);
    }
  }

  /// Writes the whole cache lines of a run past the cache.
  static QNPU_INLINE void stream(std::byte* to, const std::byte* from, std::int64_t bytes) {
    const auto address = reinterpret_cast<std::uintptr_t>(to);
    const std::int64_t head = detail::smaller(bytes, static_cast<std::int64_t>(-address % 64));
    const std::int64_t tail = bytes - (bytes - head) % 64;
    move_any(to, from, head);
    for (std::int64_t start = head; start < tail; start += widest) {
      Shuffle::stream(to + start, Shuffle::load(from + start));
    }
    move_any(to + tail, from + tail, bytes - tail);
  }
};

}  // namespace qnpu::simd
