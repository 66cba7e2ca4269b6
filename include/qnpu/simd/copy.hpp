// The vector kernels of a strided copy: what they are told, and the choice among them.
//
// Every copy is seen as a stack of matrices to transpose. Rows are the loops that are innermost in
// the destination and columns those innermost in the source. Each of the two may be several loops,
// so a table says where a row starts in the source, and a column in the destination.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/simd/loop_nest.hpp"
#include "qnpu/simd/tier.hpp"

namespace qnpu::simd {

/// A part of one matrix that fits the cache. Sizes, steps and offsets count bytes. The unit at a
/// row and column goes from `from + row_starts[row] + column * column_step` to
/// `to + column_starts[column] + row * row_step`.
struct CopyBlock {
  const std::byte* from;
  std::byte* to;
  std::int64_t rows;
  std::int64_t columns;
  const std::int64_t* row_starts;
  const std::int64_t* column_starts;
  std::int64_t row_step;
  std::int64_t column_step;
  std::int64_t unit;
};

using BlockKernel = void (*)(const CopyBlock&);

/// The loops that make up the rows, or the columns.
struct CopySide {
  /// Places in the nest, innermost first. Only the last is cut into blocks.
  std::uint8_t loops[detail::max_loops];
  int depth;
  /// The product of the counts of all but the last.
  std::int64_t inner;
  /// How many steps of the last loop a block takes, and the fewest that it may be left with.
  std::int64_t chunk;
  std::int64_t least;
  std::int64_t step;
  /// How many the kernel takes at once.
  std::int64_t tile;
  bool needs_table;
};

struct CopyJob {
  /// In bytes, with positive and descending steps in the destination.
  detail::LoopNest nest;
  /// The bytes that are contiguous on both sides.
  std::int64_t unit;

  // The rest is set by `choose_copy`.
  void (*run)(const CopyJob& job, const std::byte* from, std::byte* to);
  BlockKernel kernel;
  CopySide rows;
  CopySide columns;
  /// A bit for each loop that is a row, a column or a fill.
  unsigned taken;
  /// The count of the loop that a fill takes into its unit, and otherwise 1.
  std::int64_t repeats;
  /// Whether the kernel keeps many cache lines in use, which must then fall into different sets.
  bool may_crowd;
  /// Whether the destination is too large to be worth caching.
  bool streams;
  /// Whether each unit is moved alone, at about a cycle apiece.
  bool moves_singly;
};

/// Picks the kernel and the blocks for a job that has at least one loop.
template <class Tier>
void choose_copy(CopyJob& job);

}  // namespace qnpu::simd

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/simd/copy_choice.hpp"
#endif
