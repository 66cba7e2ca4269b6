// The vector kernel of the depthwise convolution: what it is told. Needs no xsimd.
//
// An output row is a flat run of elements, cut into blocks. The kernel walks down a band of rows at
// one block. It interleaves two or four taps of each element into the 32-bit words that a dot
// product takes, once for all the output rows that use them. A tile's sums go through scratch, so
// that summing and rescaling each keep their constants in registers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/core/dtype.hpp"
#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/common/gather.hpp"
#include "qnpu/kernels/common/slot_stages.hpp"
#include "qnpu/simd/tier.hpp"

namespace qnpu::simd {

/// What a plan must know of a tier to pack for it.
struct DepthwiseTier {
  std::int64_t batch_bytes;
  /// Packs and zips stay within this many bytes.
  static constexpr std::int64_t lane_bytes = 16;
  /// Whether a word can be four bytes, and whether those are then signed.
  bool has_quads;
  bool quads_are_signed;
  /// Whether a batch of int16 pairs holds all the first taps and then all the second ones.
  bool pairs_lie_apart;
  bool masks_stores;
};

template <class Tier>
DepthwiseTier depthwise_tier();

inline constexpr int most_taps_per_word = 4;
inline constexpr int sliding_window_side = 3;
/// Enough to pay for a tile's two calls, while its sums stay in the first-level cache.
inline constexpr std::int64_t most_tile_blocks = 64;

/// The taps that share a word. Its words are made at every `row_step`-th row of a band.
struct TapSet {
  /// In bytes, from a block's place in a source row.
  std::int64_t offsets[most_taps_per_word];
  /// Whether each tap lies a row below the one before.
  bool is_upright;
  std::int64_t row_step;
  /// The last row of the window at which the set is used.
  std::int64_t last_row;
};

/// The columns of a padded row that are a stride apart, as part of a copied row. Sizes count bytes.
struct RowPhase {
  std::int64_t source;
  std::int64_t pixels;
  std::int64_t target;
  std::int64_t padding_before;
  std::int64_t padding_after;
};

struct DepthwiseJob {
  DType input = DType::int8;
  DType output = DType::int8;
  std::int32_t input_zero_point = 0;
  std::int64_t images = 0;
  std::int64_t input_rows = 0;
  std::int64_t input_row_bytes = 0;
  std::int64_t output_rows = 0;
  std::int64_t output_row_elements = 0;
  std::int64_t window_rows = 1;
  std::int64_t row_stride = 1;
  /// The stride, less the rows that no window meets.
  std::int64_t rows_apart = 1;
  std::int64_t row_dilation = 1;
  std::int64_t rows_before = 0;
  std::int64_t band_rows = 1;

  /// The channels repeat after this many elements. The last period of a row, and the last block of
  /// a period, overlap the one before where they would not fit.
  std::int64_t period = 0;
  std::int64_t whole_periods = 0;
  std::int64_t block = 0;
  std::int64_t blocks = 0;
  std::int64_t tile_periods = 1;
  /// A source row is the input's own, or a copy. This is its size, and its bytes for each output.
  std::int64_t source_row_bytes = 0;
  std::int64_t source_step = 1;
  std::uint8_t* padding_row = nullptr;

  /// Whether a block of the input's own row may hold parts of several pixels.
  bool straddles_pixels = false;

  /// Few channels with a stride, or a multiplier, need each row copied with its padding. Otherwise
  /// there is no phase.
  std::int64_t phase_count = 0;
  RowPhase* phases = nullptr;
  Gather pick_pixels;
  Gather repeat_channels;

  bool slides = false;
  bool uses_quads = false;
  std::int64_t tap_set_count = 0;
  TapSet* tap_sets = nullptr;
  /// A term is one set at one row of the window. These are their words' offsets in bytes.
  std::int64_t term_count = 0;
  std::int64_t* terms = nullptr;
  /// For each block: its first sums, and then each term's weights, at four bytes an element.
  std::uint8_t* weights = nullptr;

  SlotStages stages;
  bool uses_estimates = false;
};

struct DepthwiseScratch {
  std::int32_t* sums;
  std::ptrdiff_t* targets;
  std::uint8_t* words;
  /// A band's source rows, copies of their ends, and as many rows of padding.
  const std::uint8_t** rows;
  const std::uint8_t** row_ends;
  const std::uint8_t** padding_rows;
  std::uint8_t* copied_rows;
  std::uint8_t* picked_row;
};

/// A box of the output. Rows are counted over all the images.
struct DepthwiseShare {
  Interval rows;
  Interval periods;
  Interval blocks;
};

template <class Tier>
void depthwise(const DepthwiseJob& job, const void* input, void* output,
               const DepthwiseScratch& scratch, const DepthwiseShare& share);

}  // namespace qnpu::simd
