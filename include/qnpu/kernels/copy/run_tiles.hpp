// The kernel that transposes one block by squares, each with the side of one lane.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/copy/run_units.hpp"

namespace qnpu::simd {

/// Where the squares in the lanes of one register lie.
enum class TileForm : std::uint8_t {
  tall,    ///< down the rows: lanes are loaded apart and stored whole
  wide,    ///< along the columns: loaded whole and stored apart
  packed,  ///< the same where each square is contiguous in the destination, and so stored whole
};

// The three ways to step through rows or columns.

template <class Byte>
struct EvenCursor {
  Byte* base;
  std::int64_t pitch;

  QNPU_INLINE EvenCursor(Byte* origin, const BlockSide& along, std::int64_t first)
      : base(origin + first * along.pitch), pitch(along.pitch) {}

  QNPU_INLINE Byte* operator[](int ahead) const { return base + ahead * pitch; }
  QNPU_INLINE void skip(int count) { base += count * pitch; }
  QNPU_INLINE void next() { base = hidden(base + pitch); }
};

template <class Byte>
struct TableCursor {
  Byte* base;
  const std::int64_t* starts;

  QNPU_INLINE TableCursor(Byte* origin, const BlockSide& along, std::int64_t first)
      : base(hidden(origin)), starts(hidden(along.starts + first)) {}

  QNPU_INLINE Byte* operator[](int ahead) const { return base + starts[ahead]; }
  QNPU_INLINE void skip(int count) { starts += count; }
  QNPU_INLINE void next() { ++starts; }
};

/// For rows or columns that are even within each four, as in bricks, and are looked at whole fours
/// ahead. To read all of the table takes a tile of bytes as long as its shuffles do.
template <class Byte>
struct QuadCursor {
  Byte* bases[4];
  const std::int64_t* starts;
  std::int64_t start;
  int place = 0;

  QNPU_INLINE QuadCursor(Byte* origin, const BlockSide& along, std::int64_t first)
      : starts(hidden(along.starts + first)), start(*starts) {
    QNPU_UNROLL
    for (int i = 0; i < 4; ++i) {
      bases[i] = hidden(origin + i * (along.starts[1] - along.starts[0]));
    }
  }

  QNPU_INLINE Byte* operator[](int ahead) const {
    return bases[place] + (ahead == 0 ? start : starts[ahead]);
  }
  QNPU_INLINE void skip(int count) {
    starts += count;
    start = *starts;
  }
  QNPU_INLINE void next() {
    place = (place + 1) % 4;
    if (place == 0) {
      skip(4);
    }
  }
};

/// A tall tile may be several registers high, so that each column gets a whole cache line at a
/// time. In a register of one lane, a tile may also be a part of a square.
template <class Shuffle, int Size, TileForm Form, int Rows, int Columns>
struct Tiles {
  static constexpr TileForm form = Form;
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int side = Shuffle::lane_bytes / Size;
  static constexpr int lanes = Shuffle::bytes / Shuffle::lane_bytes;
  /// The rows in one lane.
  static constexpr int height = detail::smaller(Rows, side);
  static constexpr int stacked = detail::larger(Rows / (lanes * side), 1);
  /// How many squares of a tall tile lie side by side.
  static constexpr int across = Form == TileForm::tall ? detail::larger(Columns / side, 1) : 1;

  using Vector = typename Shuffle::Vector;

  // Each row is loaded just before its first shuffle, and each column stored just after its last.
  // In any other order a square of bytes overflows 16 registers.

  /// Loads the next `Count` rows, and interleaves each half of them.
  template <int Count, class Source>
  static QNPU_INLINE void load_halves(Source& from, Vector* halves) {
    if constexpr (Count > 1) {
      load_interleaved<Count / 2>(from, halves);
      from.next();
      load_interleaved<Count / 2>(from, halves + Count / 2);
    } else if constexpr (Columns < side) {
      halves[0] = load_part<Shuffle, Columns * Size>(from[0]);
    } else if constexpr (Form == TileForm::tall) {
      QNPU_UNROLL
      for (int i = 0; i < across; ++i) {
        halves[i] = Shuffle::load_lanes([&](int lane) QNPU_INLINE_LAMBDA {
          return from[lane * side] + i * Shuffle::lane_bytes;
        });
      }
    } else {
      halves[0] = Shuffle::load(from[0]);
    }
  }

  /// One vector of the `Count` rows that `load_halves` took, all interleaved.
  template <int Count>
  static QNPU_INLINE Vector join_halves(const Vector* halves, int index) {
    if constexpr (Count == 1) {
      return halves[index];
    } else {
      Vector low = halves[index / 2];
      Vector high = halves[(Count + index) / 2];
      Shuffle::template zip<Count / 2 * Size>(low, high);
      return index % 2 == 0 ? low : high;
    }
  }

  template <int Count, class Source>
  static QNPU_INLINE void load_interleaved(Source& from, Vector* interleaved) {
    Vector halves[Count];
    load_halves<Count>(from, halves);
    QNPU_UNROLL
    for (int i = 0; i < Count; ++i) {
      interleaved[i] = join_halves<Count>(halves, i);
    }
  }

  template <class Target>
  static QNPU_INLINE void store_packed(const Vector* halves, Target to) {
    constexpr int at_once = 4;
    constexpr int per_square = at_once / lanes;
    std::byte* squares[lanes];
    QNPU_UNROLL
    for (int i = 0; i < lanes; ++i) {
      squares[i] = to[i * side];
    }
    QNPU_UNROLL
    for (int first = 0; first < side; first += at_once) {
      Vector joined[at_once];
      QNPU_UNROLL
      for (int i = 0; i < at_once; ++i) {
        joined[i] = join_halves<side>(halves, first + i);
      }
      Shuffle::template sort_lanes<at_once>(joined);
      QNPU_UNROLL
      for (int i = 0; i < at_once; ++i) {
        const int place = first / lanes + i % per_square;
        Shuffle::store(squares[i / per_square] + place * Shuffle::bytes, joined[i]);
      }
    }
  }

  template <class Source, class Target>
  static QNPU_INLINE void transpose(Source from, Target to) {
    Vector halves[stacked][across * height];
    QNPU_UNROLL
    for (int level = 0; level < stacked; ++level) {
      Source first = from;
      first.skip(level * lanes * side);
      load_halves<height>(first, halves[level]);
    }
    if constexpr (Form == TileForm::packed) {
      store_packed(halves[0], to);
    } else {
      QNPU_UNROLL_BY(64)
      for (int i = 0; i < columns; ++i) {
        std::byte* const column = to[0];
        QNPU_UNROLL
        for (int level = 0; level < stacked; ++level) {
          if constexpr (Rows < side) {
            constexpr int parts = side / Rows;
            store_part<Rows * Size>(column, join_halves<Rows>(halves[0], i / parts), i % parts);
          } else if constexpr (Form == TileForm::tall) {
            Shuffle::store(column + level * Shuffle::bytes, join_halves<side>(halves[level], i));
          } else {
            Shuffle::store_lane(column, join_halves<side>(halves[0], i % side), i / side);
          }
        }
        if (i + 1 < columns) {
          to.next();
        }
      }
    }
  }

  template <template <class> class Cursor>
  static QNPU_INLINE void sweep(const CopyBlock& block) {
    const BlockSide sources{block.rows.count, block.rows.starts, block.rows.pitch, 0};
    const BlockSide targets{block.columns.count, block.columns.starts, block.columns.pitch, 0};
    const std::int64_t strip = block.strip;
    const std::int64_t last = sources.count - rows;
    for_each_layer(block, [&](const std::byte* from, std::byte* to) QNPU_INLINE_LAMBDA {
      // Tiles start where the stores are aligned, and one more covers the rows before that.
      const std::int64_t early =
          block.aligns
              ? static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(to) / Size % rows)
              : 0;
      for (std::int64_t top = -early; top < sources.count; top += strip) {
        const std::int64_t bottom = detail::smaller(top + strip, sources.count);
        for_each_overlapping(targets.count, columns, [&](std::int64_t column) QNPU_INLINE_LAMBDA {
          for (std::int64_t down = top; down < bottom; down += rows) {
            const std::int64_t row = detail::clamped<std::int64_t>(down, 0, last);
            transpose(Cursor<const std::byte>(from + column * Size, sources, row),
                      Cursor<std::byte>(to + row * Size, targets, column));
          }
        });
      }
    });
  }

  /// The same with the least effort, for a block that needs no strips.
  template <template <class> class Cursor>
  static QNPU_INLINE void sweep_plainly(const CopyBlock& block) {
    const BlockSide sources{block.rows.count, block.rows.starts, block.rows.pitch, 0};
    const BlockSide targets{block.columns.count, block.columns.starts, block.columns.pitch, 0};
    for_each_layer(block, [&](const std::byte* from, std::byte* to) QNPU_INLINE_LAMBDA {
      for_each_overlapping(targets.count, columns, [&](std::int64_t column) QNPU_INLINE_LAMBDA {
        for_each_overlapping(sources.count, rows, [&](std::int64_t row) QNPU_INLINE_LAMBDA {
          transpose(Cursor<const std::byte>(from + column * Size, sources, row),
                    Cursor<std::byte>(to + row * Size, targets, column));
        });
      });
    });
  }

  static void run(const CopyBlock& block) {
    if (block.is_even) {
      sweep<EvenCursor>(block);
    } else {
      sweep<TableCursor>(block);
    }
  }

  static void run_plainly(const CopyBlock& block) {
    if (block.is_even) {
      sweep_plainly<EvenCursor>(block);
    } else {
      sweep_plainly<TableCursor>(block);
    }
  }

  static void run_in_quads(const CopyBlock& block) { sweep_plainly<QuadCursor>(block); }
};

}  // namespace qnpu::simd
