// The vector kernel of the pools and the mean: what it is told. Needs no xsimd.
//
// The window's rows are first reduced into one row of scratch, and then that row's columns are
// combined and made codes. So a window costs its height plus its width, and the channels need not
// fill a batch.
#pragma once

#include <cstdint>

#include "qnpu/core/dtype.hpp"
#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/common/gather.hpp"
#include "qnpu/simd/packed_stage.hpp"
#include "qnpu/simd/tier.hpp"

namespace qnpu::simd {

/// A window that slides along one axis.
struct PoolAxis {
  std::int64_t extent = 1;
  std::int64_t outputs = 1;
  std::int64_t window = 1;
  std::int64_t stride = 1;
  std::int64_t before = 0;
};

/// The outputs along one axis, cut into spans whose windows hold and count the same cells.
struct PoolSpans {
  std::int64_t count = 1;
  /// Where each span but the last ends.
  std::int64_t* ends = nullptr;
};

/// The span that holds an output, searched from the span `first` on.
QNPU_INLINE constexpr std::int64_t span_of(const PoolSpans& spans, std::int64_t output,
                                           std::int64_t first) {
  while (first + 1 < spans.count && spans.ends[first] <= output) {
    ++first;
  }
  return first;
}

/// What turns a window's sum into a code.
struct PoolDivisor {
  /// Added to the sum of the raw codes.
  std::int32_t offset = 0;
  /// For `PoolJob::divides_in_q15`: 2^15 over the count.
  std::int16_t reciprocal = 0;
  /// For `PoolReduction::reals`.
  float count = 1;
  PackedMultiplier multiplier;
};

/// What the row of scratch holds.
enum class PoolReduction : std::uint8_t {
  maximum,     ///< the largest code of each column
  short_sums,  ///< each column's sum in int16, where a whole window's fits
  sums,        ///< each column's sum in int32
  runs,        ///< each window's sum in int32, for one channel and wide windows that tile the row
  reals,       ///< all the window's rows dequantized, since the order of a float sum matters
};

/// An int16 holds the sum of this many 8-bit codes.
inline constexpr std::int64_t most_short_addends = 128;

/// The input is [images, layers, rows, columns, channels], and every window takes all the layers.
struct PoolJob {
  std::int64_t images = 1;
  std::int64_t layers = 1;
  PoolAxis rows;
  PoolAxis columns;
  std::int64_t channels = 1;
  /// A plan transposes such tensors, since the kernel reads NHWC.
  bool input_is_nchw = false;
  bool output_is_nchw = false;
  DType input = DType::int8;
  DType output = DType::int8;

  PoolReduction reduction = PoolReduction::maximum;
  /// Whether `short_sums` become codes by one rounding multiply, in place of the stage.
  bool divides_in_q15 = false;
  PackedStage stage;
  PoolSpans row_spans;
  PoolSpans column_spans;
  /// By row span, then column span. Where there is one of each, it is `only_divisor`.
  PoolDivisor* divisors = nullptr;
  PoolDivisor only_divisor;

  // For `PoolReduction::reals`.
  float input_scale = 1;
  float output_scale = 1;
  std::int32_t input_zero_point = 0;

  std::int64_t tile_pixels = 1;
  std::int64_t tile_rows = 1;
  /// The first output row whose window passes the bottom of the image.
  std::int64_t inner_rows_end = 0;
  /// The size of an element of a reduced row, and of that row with its slack.
  std::int64_t reduced_size = 1;
  std::int64_t reduced_bytes = 0;
  /// Few channels are computed at every column, into this much scratch, and then thinned out.
  std::int64_t unstrided_bytes = 0;
  Gather thin_out;
};

/// Computes the output's `pixels`, counted over images, rows and columns. `scratch` is aligned, and
/// holds a tile's unstrided rows and then its reduced ones.
template <class Tier>
void pool(const PoolJob& job, const void* input, void* output, std::uint8_t* scratch,
          Interval pixels);

}  // namespace qnpu::simd
