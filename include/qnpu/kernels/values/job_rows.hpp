// What the vector kernels of l2_normalize and log_softmax are told. Needs no xsimd.
#pragma once

#include <cstdint>

#include "qnpu/quant/activation.hpp"

namespace qnpu::simd {

/// The most rows that one call takes. A list with an entry for each has room for that many.
inline constexpr std::int64_t most_byte_rows = 64;

/// Dense rows of int8 or uint8, and their results of the same type.
struct ByteRows {
  DType dtype = DType::int8;
  const std::uint8_t* codes = nullptr;
  std::uint8_t* results = nullptr;
  std::int64_t count = 0;
  std::int64_t length = 0;
  std::int32_t input_zero_point = 0;
  std::int32_t output_zero_point = 0;
  Bounds bounds = {};
};

/// A multiplier with its shift in the two parts that double rounding gives it.
struct RowScale {
  std::int32_t lift = 0;
  std::int32_t mantissa = 0;
  std::int32_t drop = 0;
};

/// A row's largest code, and its `LogSoftmaxParams::LogSum`.
struct RowLogarithm {
  std::int32_t largest = 0;
  std::int32_t logarithm = 0;
  std::int32_t cutoff = 0;
};

/// Of each code less the zero point. The sums must fit.
template <class Tier>
void sum_squares(const ByteRows& rows, std::int32_t* sums);

/// Replaces each of `RootStart::half` by what Newton's steps make of it.
template <class Tier>
void refine_roots(std::int32_t* halves, std::int64_t count);

template <class Tier>
void scale_rows(const ByteRows& rows, const RowScale* scales);

/// The last pass of the fixed-point log_softmax. `exponent` takes a distance to Q5.26.
template <class Tier>
void subtract_logarithms(const ByteRows& rows, RowScale exponent, const RowLogarithm* logarithms);

/// That of the float one: `scale x code - offset`, rounded to even.
template <class Tier>
void subtract_offsets(const ByteRows& rows, float scale, const float* offsets);

}  // namespace qnpu::simd
