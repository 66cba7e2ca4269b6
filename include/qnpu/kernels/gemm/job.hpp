// A planned matrix multiply, as its kernels read it. Needs no xsimd.
//
// The output pixels are cut into blocks. A block's input is packed once, padded and in the type
// that the dot product takes. A pixel's window is then a few runs of packed memory, at offsets that
// all pixels share, so nothing is copied once for each tap.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/common/slot_stages.hpp"
#include "qnpu/kernels/gemm/job_pass.hpp"
#include "qnpu/simd/tier.hpp"
#include "qnpu/spec/conv_params.hpp"

namespace qnpu::simd {

/// No tile has more pixels, and a last one may read and write that many less one too many.
inline constexpr int most_tile_pixels = 8;

/// The pixels that are multiplied by a panel before their sums become codes.
inline constexpr std::int64_t gemm_strip_pixels = 48;

/// The squares of Winograd's method that are multiplied before their products are transformed.
inline constexpr std::int64_t winograd_strip_squares = 16;

/// The products of one point. A spare cache line keeps points off each other's cache sets.
constexpr std::int64_t winograd_product_pitch(std::int64_t lanes) {
  return winograd_strip_squares * 2 * lanes + memory_alignment / 4;
}

/// For each row of a layer that needs no blocks, the offset in bytes of its inputs and that of its
/// outputs. The first row stands in for those that fill a tile.
inline constexpr int most_few_rows = 32;
struct FewRows {
  static constexpr int listed = most_few_rows + most_tile_pixels;

  std::int32_t windows[listed];
  std::ptrdiff_t targets[most_few_rows];
};

/// The reference's way from a sum of products to a code.
using ScalarEpilogue = std::int32_t (*)(const ConvParams&, const ChannelParams&, std::int64_t);

/// A slot is an output channel, counted with each group padded to whole batches.
struct GemmLayer {
  /// Its images are NHWC.
  ConvParams params;
  DType input_dtype = DType::int8;
  DType output_dtype = DType::int8;
  Operands operands = Operands::int16;
  /// The side of a square of outputs with Winograd's method, or else 0. A run is then one point.
  std::int64_t winograd_side = 0;
  GemmTier tier;
  /// Whether its plan is for one call, and so should be quick to make.
  bool runs_once = false;
  std::int64_t slots_per_group = 0;
  /// Whether byte inputs are packed with the other sign, and the zero point that they then have.
  bool flips_inputs = false;
  std::int32_t packed_zero_point = 0;

  GemmPass* passes = nullptr;
  std::int64_t pass_count = 0;
  /// The only pass again, for the blocks that can be `Operands::small_bytes`. Or else null.
  GemmPass* small_pass = nullptr;
  /// The most that any pass needs.
  std::int64_t block_pixels = 0;
  std::int64_t block_squares = 0;
  /// Of a square's transformed inputs at one point.
  std::int64_t winograd_point_bytes = 0;
  /// With room for whole batches after the last row.
  std::int64_t packed_bytes = 0;

  const ChannelParams* channels = nullptr;
  bool sums_windows = false;
  /// For each slot, the factor of its window's sum: minus the zero point of its int8 weights.
  /// Null where all are 0.
  std::int32_t* window_factors = nullptr;
  SlotStages stages;
  bool uses_estimates = false;

  /// Whether it is multiplied as run_by_taps.hpp says. A run is then one tap.
  bool by_taps = false;
  bool is_pointwise = false;
  /// Whether it is multiplied as run_few_rows.hpp says.
  bool has_few_rows = false;
  FewRows* few_rows = nullptr;

  /// Whether a sum may leave int32. Then `scalar_epilogue` takes those that do.
  bool is_wide = false;
  ScalarEpilogue scalar_epilogue = nullptr;

  constexpr GemmStep step() const { return GemmStep::of(operands, tier.dot_depth); }

  /// Of the packed input.
  constexpr std::int64_t pixel_bytes() const {
    return params.geometry.input.channels * packed_size(operands);
  }
  constexpr std::int64_t slots() const { return params.geometry.groups * slots_per_group; }
  /// A last tile may read the windows of pixels that are not there.
  constexpr std::int64_t listed_pixels() const { return block_pixels + most_tile_pixels; }

  /// Whether whole tiles become codes in their registers.
  constexpr bool fuses_epilogue() const {
    return (operands == Operands::bytes || operands == Operands::split_weights) && uses_estimates &&
           !is_wide && window_factors == nullptr && !by_taps;
  }

  /// Whether the sums of a whole block are made before any becomes a code.
  constexpr bool sums_whole_blocks() const { return winograd_side != 0 || by_taps; }

  constexpr std::int64_t winograd_points() const {
    return (winograd_side + 2) * (winograd_side + 2);
  }
  /// A spare cache line keeps squares off each other's cache sets.
  constexpr std::int64_t winograd_square_bytes() const {
    return winograd_points() * winograd_point_bytes + memory_alignment;
  }
};

/// One thread's memory.
struct GemmScratch {
  /// As an aggregate it would be cleared by a string instruction, which is slow to start.
  explicit constexpr GemmScratch(std::uint8_t* first) : packed(first) {}

  std::uint8_t* packed;
  /// For each pixel of a block, the offset in bytes of its window and that of its output.
  std::int32_t* windows = nullptr;
  std::ptrdiff_t* targets = nullptr;
  std::ptrdiff_t* doubted_targets = nullptr;
  /// [pixel of a strip][channel of a panel]. With a fused epilogue a whole block is one strip.
  std::int32_t* sums = nullptr;
  std::int64_t* wide_sums = nullptr;
  /// [pixel of a block][lane], the same in every lane.
  std::int32_t* window_sums = nullptr;
  /// For each pixel of a block, with `Operands::split_inputs`.
  std::int32_t* pixel_terms = nullptr;

  // For Winograd's method, whose `sums` are those of a whole block.
  /// [square][cell]: the pixel of the block.
  std::int32_t* squares = nullptr;
  /// [square][point][input channel]
  std::uint8_t* transformed = nullptr;
  std::int32_t* products = nullptr;

  // With `by_taps`, which uses `products` too: [tap][pixel for which it meets the image].
  std::int32_t* tap_pixels = nullptr;
  std::int32_t* tap_windows = nullptr;
  std::int32_t* tap_counts = nullptr;
};

/// A matrix whose weights are read where they lie.
struct DirectLayer {
  static constexpr std::int64_t most_rows = 8;
  /// At least a batch of int16 on every tier.
  static constexpr std::int64_t least_depth = 64;

  ConvParams params;
  DType input_dtype = DType::int8;
  DType output_dtype = DType::int8;
  ScalarEpilogue scalar_epilogue = nullptr;
  const ChannelParams* channels = nullptr;
  const void* weights = nullptr;

  /// The int16 that a packed row takes.
  constexpr std::int64_t packed_pitch() const {
    return (params.geometry.filter.inputs / least_depth + 1) * least_depth;
  }
};

template <class Tier>
GemmTier gemm_tier();

/// Fills a pass's weights, corrections and starts. Returns the largest magnitude that a sum can
/// reach with its bias.
template <class Tier>
std::int64_t pack_gemm_pass(const GemmLayer& layer, const GemmPass& pass, const void* weights);

/// Fills what the sums of a packed pass's regions and taps start from.
template <class Tier>
void pack_edge_starts(const GemmLayer& layer, const GemmPass& pass);

template <class Tier>
void run_gemm(const GemmLayer& layer, const void* input, void* output, const GemmScratch& scratch,
              Part part);

using FewRowsKernel = void (*)(const GemmLayer&, const std::uint8_t* input, std::uint8_t* output,
                               std::uint8_t* packed, Part);

template <class Tier>
FewRowsKernel few_rows_kernel(Operands operands);

template <class Tier>
void run_direct(const DirectLayer& layer, const void* input, void* output, std::int16_t* packed,
                Part part);

}  // namespace qnpu::simd
