// The vector kernels of a strided copy: what they are told, and the choice among them.
//
// Every copy is seen as a stack of matrices to transpose. Rows are the loops that are innermost in
// the destination and columns those innermost in the source. Each of the two may be several loops,
// so a table says where a row starts in the source, and a column in the destination.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/copy/job_loops.hpp"
#include "qnpu/simd/tier.hpp"

namespace qnpu::simd {

/// A copy of no more bytes fits the first-level cache, and takes no buffer from the stack.
inline constexpr std::int64_t unbuffered_copy_bytes = 16384;

/// The rows or the columns of a block. Offsets count bytes.
struct BlockSide {
  std::int64_t count;
  /// Where each row starts in the source, or each column in the destination.
  const std::int64_t* starts;
  /// The distance between those starts, where it is even.
  std::int64_t pitch;
  /// The distance between rows in the destination, or between columns in the source.
  std::int64_t step;
};

/// A part of a matrix that fits the cache, or a stack of small matrices.
struct CopyBlock {
  const std::byte* from;
  std::byte* to;
  BlockSide rows;
  BlockSide columns;
  /// Two loops over whole matrices, of which `layers` is the inner.
  detail::Loop stacks;
  detail::Loop layers;
  std::int64_t unit;
  /// How many rows a tile kernel takes across all the columns before it goes on, or how many
  /// steps of its long loop a gather of elements takes down all the rows.
  std::int64_t strip;
  /// Whether a kernel for tiles or channels goes by the two pitches, and has no tables.
  bool is_even;
  /// Whether all columns are aligned alike, and long enough to spend a tile on aligning them.
  bool aligns;
};

using BlockKernel = void (*)(const CopyBlock&);

/// Whatever takes a walk's blocks. Its type is erased, so that the walk is compiled once.
struct BlockSink {
  void* state;
  void (*take)(void* state, const CopyBlock& block);
};

/// The loops that make up the rows, or the columns.
struct CopySide {
  /// Places in the nest, innermost first. Only the last is cut into blocks.
  std::uint8_t loops[detail::max_loops];
  std::uint8_t depth;
  /// Whether each block's rows are gathered into a buffer, or its columns scattered from one.
  bool is_buffered;
  /// The product of the counts of all but the last.
  std::int64_t inner;
  /// How many steps of the last loop a block takes, and the fewest that it may be left with.
  std::int64_t chunk;
  std::int64_t least;
  std::int64_t step;
  /// How many the kernel takes at once.
  std::int64_t tile;

  /// The entries of a block, which before the cut is the whole side.
  std::int64_t size() const { return inner * chunk; }
};

/// A copy that outgrows the cache, cut into equal boxes that do not.
struct CopyBoxes {
  /// The whole copy, with the loop that turns fastest from box to box last.
  detail::LoopNest nest;
  /// How many steps of each loop a box takes. The last box overlaps the one before it.
  std::int64_t chunks[detail::max_loops];
};

struct CopyJob {
  /// In bytes. For a kernel, the steps in the destination are positive and descending.
  detail::LoopNest nest;
  /// The bytes that are contiguous on both sides.
  std::int64_t unit;
  /// Only for the plain loop: whether it goes by bands of rows even where it needs no strips.
  bool is_banded;

  // The rest is set by `choose_copy`. The plain loop needs only `run` and `strip`.
  void (*run)(const CopyJob& job, const std::byte* from, std::byte* to);
  BlockKernel kernel;
  /// Where `nest` is one box of a larger copy, all of them. Null in a plan.
  const CopyBoxes* boxes;
  CopySide rows;
  CopySide columns;
  std::int64_t strip;
  /// The count of the loop that a fill takes into its unit, and otherwise 1.
  std::int64_t repeats;
  /// A bit for each loop that is a row, a column or a fill.
  unsigned taken;
  /// Whether the destination bypasses the cache.
  bool streams;
  /// As in a block.
  bool is_even;
  bool aligns;
  /// Whether `run` is one call of the kernel, with nothing to prepare.
  bool is_direct;

  bool is_buffered() const { return rows.is_buffered || columns.is_buffered; }
};

/// Picks the kernel and the blocks for a job that has at least one loop, and writes `bytes`. Unless
/// `Element` is 0, it knows only the vector kernels for the commoner copies of units of that size,
/// which is half the code.
template <class Tier, int Element = 0>
void choose_copy(CopyJob& job, std::int64_t bytes);

/// A run of pixels whose pitches are at most 16 bytes. Each keeps its first bytes, and the rest of
/// its pitch in the destination is filled.
struct PixelPadding {
  std::int64_t count;
  int from_pitch;
  int to_pitch;
  int kept;
  int element_size;
  const void* fill;
};

/// Copies such a run at each offset of `runs`, which count elements. Returns false, having done
/// nothing, on a tier that cannot permute bytes.
template <class Tier>
bool pad_pixels(const PixelPadding& pixels, const detail::LoopNest& runs, const std::byte* from,
                std::byte* to);

}  // namespace qnpu::simd
