// What the vector kernels of the resizes are told. Each writes whole rows of NHWC images. Needs no
// xsimd.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/common/gather.hpp"
#include "qnpu/simd/packed_stage.hpp"
#include "qnpu/spec/resize.hpp"

namespace qnpu::simd {

/// One cell of the output along an axis. Columns count elements from the start of an input row.
struct ResizeTap {
  std::int32_t lower = 0;
  std::int32_t upper = 0;
  /// The upper cell's weight, as an integer or as a float; and the lower one's as a float.
  std::int32_t weight = 0;
  float fraction = 0;
  float rest = 0;
};

struct ResizeJob {
  DType dtype = DType::int8;
  /// A nearest resize counts bytes as its channels.
  std::int64_t channels = 0;
  Size2 input;
  Size2 output;
  const ResizeTap* rows = nullptr;
  const ResizeTap* columns = nullptr;
  BilinearParams::Form form = BilinearParams::Form::q10;
  /// The integer weights that stand for 1, and for the form `exact` the division by both.
  std::int32_t row_unit = 1024;
  std::int32_t column_unit = 1024;
  PackedStage stage;
  PackedMultiplier multiplier;
  /// For a nearest resize of short pixels, or null: for each `most_batch_bytes` of an output row,
  /// where they start in the input row, and how far beyond that each of them comes from.
  const std::int32_t* starts = nullptr;
  const std::uint8_t* offsets = nullptr;

  /// Elements in a row of scratch, with room for a batch to pass its end.
  constexpr std::int64_t input_pitch() const { return padded(input.width); }
  constexpr std::int64_t output_pitch() const { return padded(output.width); }

 private:
  constexpr std::int64_t padded(std::int64_t width) const {
    return detail::round_up(width * channels, most_batch_bytes) + most_batch_bytes;
  }
};

// `rows` are the output's, counted over all images. `scratch` is aligned.

/// The scratch holds two input rows and two output rows of int32.
template <class Tier>
void resize_bilinear(const ResizeJob& job, const void* input, void* output, std::int32_t* scratch,
                     Interval rows);

/// The scratch holds an input row and an output row of bytes.
template <class Tier>
void resize_nearest(const ResizeJob& job, const std::uint8_t* input, std::uint8_t* output,
                    std::uint8_t* scratch, Interval rows);

}  // namespace qnpu::simd
