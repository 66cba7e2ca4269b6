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
#include "qnpu/simd/tier.hpp"
#include "qnpu/spec/conv_params.hpp"

namespace qnpu::simd {

/// What a dot product multiplies in one step.
enum class Operands : std::uint8_t {
  bytes,           ///< byte inputs by int8 weights, as many as the tier's dot product takes
  split_inputs,    ///< four such, from the inputs' magnitudes and signs, as run_split.hpp says
  split_weights,   ///< four such, from those of the weights
  small_bytes,     ///< eight such in two steps, as run_small_bytes.hpp says
  int16,           ///< two int16 inputs by int16 weights, from which the zero point is subtracted
  int16_by_bytes,  ///< the same by int8 weights
};

constexpr bool is_split(Operands operands) {
  return operands == Operands::split_inputs || operands == Operands::split_weights;
}

/// The bytes of input in a step of any kind but `bytes`.
inline constexpr std::int64_t gemm_step_bytes = 4;

constexpr std::int64_t packed_size(Operands operands) {
  return operands < Operands::int16 ? 1 : 2;
}

/// Whether a tier with so many lanes of sums has the tiles of run_folded.hpp, and what they take.
constexpr bool has_folded_tiles(std::int64_t lanes) {
  return lanes >= 8;
}
constexpr Operands folded_operands(Operands narrow_operands) {
  return narrow_operands == Operands::bytes ? Operands::bytes : Operands::int16;
}

/// The bytes that one step takes of a pixel's inputs, and of an output channel's weights.
struct GemmStep {
  std::int64_t input_bytes = gemm_step_bytes;
  std::int64_t weight_bytes = gemm_step_bytes;

  static constexpr GemmStep of(Operands operands, std::int64_t dot_depth) {
    GemmStep step;
    if (operands == Operands::bytes) {
      step.input_bytes = step.weight_bytes = dot_depth;
    } else if (operands == Operands::int16_by_bytes) {
      step.weight_bytes /= 2;
    } else if (operands == Operands::split_weights) {
      step.weight_bytes *= 2;
    }
    return step;
  }
};

/// What a plan must know of its tier. The names are those of its `Traits`.
struct GemmTier {
  /// The output channels in a batch. A panel is two batches, or one at the end of a group.
  std::int64_t lanes = 0;
  /// The pixels that are multiplied at once.
  std::int64_t tile_pixels = 0;
  /// Its kind with int8 weights. Unless that is `bytes`, it is only for layers of few pixels.
  Operands narrow_operands = Operands::int16_by_bytes;
  std::int64_t dot_depth = gemm_step_bytes;
  std::int64_t least_winograd_side = 0;
  bool signed_inputs = false;

  constexpr bool pairs_bytes() const { return narrow_operands == Operands::split_inputs; }
};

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

/// One axis of a pass. Its output i is cell `output_first + i * output_step`. Its tap t is the
/// filter's `tap_first + t * tap_step`, and meets input `input_first + i * stride + t * dilation`.
struct GemmAxis {
  std::int64_t outputs = 0;
  std::int64_t output_first = 0;
  std::int64_t output_step = 1;
  std::int64_t taps = 0;
  std::int64_t tap_first = 0;
  std::int64_t tap_step = 1;
  std::int64_t input_first = 0;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;

  constexpr std::int64_t filter_tap(std::int64_t tap) const { return tap_first + tap * tap_step; }

  constexpr bool meets(std::int64_t output, std::int64_t tap, std::int64_t inputs) const {
    const std::int64_t input = input_first + output * stride + tap * dilation;
    return input >= 0 && input < inputs;
  }

  /// Winograd's method sums over subfilters of three taps, which lie a stride apart. Taps beyond
  /// the filter's weigh 0.
  constexpr std::int64_t subfilters() const {
    return taps / (3 * stride) * stride + detail::smaller(taps % (3 * stride), stride);
  }
  constexpr std::int64_t subfilter_tap(std::int64_t subfilter, std::int64_t tap) const {
    return subfilter % stride + (subfilter / stride * 3 + tap) * stride;
  }
  constexpr bool has_third_taps() const { return taps > 2 * stride; }
};

/// A box of output pixels. It spans several images only if they are whole.
struct GemmExtent {
  std::int64_t items = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;

  constexpr std::int64_t count() const { return items * rows * columns; }
};

/// One plain convolution. A transposed one has a pass for each phase of its strides.
struct GemmPass {
  GemmAxis rows;
  GemmAxis columns;
  GemmExtent block;
  /// How many blocks there are along each axis.
  GemmExtent blocks;

  /// A block is packed for a multiple of this many rows and columns: a square's side, or 1.
  std::int64_t grain = 1;
  /// The packed rows from one output row to the next. Windows that overlap share their rows.
  std::int64_t rows_per_output = 1;
  /// The same for columns: the stride, or 1 where those between the windows are left out.
  std::int64_t columns_per_output = 1;
  std::int64_t packed_row_bytes = 0;

  /// A run holds this many taps of one filter row, which are adjacent in the packed input.
  std::int64_t taps_per_run = 1;
  std::int64_t runs = 0;
  std::int64_t steps_per_run = 0;
  std::int32_t* run_offsets = nullptr;

  /// [panel][run][step][channel of the panel]. Split weights have a step's signs after its
  /// magnitudes.
  std::uint8_t* weights = nullptr;
  /// Above 1, the tiles of a last panel take so many steps at once, from [group][run][folded
  /// step][channel][step].
  std::int64_t fold = 1;
  std::uint8_t* folded_weights = nullptr;
  /// A batch of weights that are all 1, where the weights' zero points need sums of the inputs.
  std::uint8_t* ones = nullptr;
  /// For each slot, what the input's zero point adds to the sum of products.
  std::int64_t* corrections = nullptr;
  /// The same plus the bias, modulo 2^32.
  std::int32_t* starts = nullptr;
  /// With `by_taps`, [run][slot]: each run's share of the corrections, and after those the biases.
  std::int32_t* tap_starts = nullptr;

  constexpr std::int64_t steps() const { return runs * steps_per_run; }
  constexpr std::int64_t folded_steps_per_run() const {
    return detail::divide_up(steps_per_run, fold);
  }
  /// Of one group.
  constexpr std::int64_t folded_bytes(std::int64_t lanes, GemmStep step) const {
    return fold == 1 ? 0 : runs * folded_steps_per_run() * 2 * lanes * step.weight_bytes;
  }
  constexpr std::int64_t packed_rows(std::int64_t output_rows) const {
    return runs == 0 ? 0 : (whole_grains(output_rows) - 1) * rows_per_output + packed_taps(rows);
  }
  constexpr std::int64_t packed_columns(std::int64_t output_columns) const {
    return runs == 0 ? 0
                     : (whole_grains(output_columns) - 1) * columns_per_output +
                           (packed_taps(columns) - 1) * columns.dilation + 1;
  }
  constexpr std::int64_t packed_taps(const GemmAxis& axis) const {
    return grain > 1 ? axis.subfilter_tap(axis.subfilters() - 1, 2) + 1 : axis.taps;
  }
  constexpr std::int64_t whole_grains(std::int64_t count) const {
    return (count + grain - 1) & -grain;
  }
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
  /// For each slot, the factor of its window's sum: minus the zero point of its int8 weights.
  /// Null where all are 0.
  std::int32_t* window_factors = nullptr;
  SlotStages stages;
  bool uses_estimates = false;

  /// Whether it is multiplied as run_by_taps.hpp says, and whether a run is then one tap and not a
  /// row of them.
  bool by_taps = false;
  bool by_single_taps = false;
  bool is_pointwise = false;
  /// Whether packing would only copy its input.
  bool reads_in_place = false;
  /// Whether it is one pixel, or a small product of less than a tile. Those need no blocks or
  /// strips.
  bool has_few_rows = false;

  /// Whether a sum may leave int32. Then `scalar_epilogue` takes those that do.
  bool is_wide = false;
  ScalarEpilogue scalar_epilogue = nullptr;

  constexpr GemmStep step() const { return GemmStep::of(operands, tier.dot_depth); }

  constexpr std::int64_t slots() const { return params.geometry.groups * slots_per_group; }
  /// A last tile may read the windows of pixels that are not there.
  constexpr std::int64_t listed_pixels() const { return block_pixels + most_tile_pixels; }

  /// Of a panel of one batch.
  constexpr bool folds(const GemmPass& pass) const { return pass.fold > 1 && !is_wide; }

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
  std::uint8_t* packed = nullptr;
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

template <class Tier>
void run_gemm(const GemmLayer& layer, const void* input, void* output, const GemmScratch& scratch,
              Part part);

template <class Tier>
void run_direct(const DirectLayer& layer, const void* input, void* output, std::int16_t* packed,
                Part part);

}  // namespace qnpu::simd
