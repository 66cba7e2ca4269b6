// What the vector kernels of arg_max and arg_min are told. Needs no xsimd.
#pragma once

#include <cstdint>

#include "qnpu/core/dtype.hpp"

namespace qnpu::simd {

/// Each element becomes one int32 key, with its code above and its reversed index below, so that
/// the largest key is the first extreme. That takes codes and indices of at most 16 bits.
struct ArgJob {
  static constexpr std::int64_t most_count = 65536;

  DType input = DType::int8;
  /// Elements along the axis.
  std::int64_t count = 0;
  /// All bits for a minimum, whose codes are inverted; otherwise none.
  std::int32_t flip = 0;
};

/// The index for each of `width` neighbouring columns, whose elements lie `stride` apart.
template <class Tier>
void arg_of_columns(const ArgJob& job, const void* input, std::int64_t stride, std::int64_t width,
                    std::int32_t* indices);

/// The same for each of `rows` dense rows of at least 64 elements.
template <class Tier>
void arg_of_rows(const ArgJob& job, const void* input, std::int64_t rows, std::int32_t* indices);

}  // namespace qnpu::simd
