// The kinds of products that a matrix multiply takes, and what a tier has of them.
#pragma once

#include <cstdint>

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

/// Two batches of weights, or the magnitudes and signs of one.
constexpr std::int64_t folded_step_bytes(std::int64_t lanes) {
  return 2 * lanes * gemm_step_bytes;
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

}  // namespace qnpu::simd
