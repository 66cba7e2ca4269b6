// The mean, as a plain loop.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/describe/mean.hpp"

namespace qnpu::reference {

/// The sum of `code - zero_point` behind one output element.
template <class In>
constexpr std::int64_t mean_sum(const MeanParams& params, const In* input, std::int64_t position) {
  const Strides strides = dense_strides(params.input);
  const std::int64_t first = offset_of(coordinates_of(position, params.kept), strides);
  Dims at = Dims::filled(params.input.rank(), 0);
  std::int64_t sum = 0;
  for (std::int64_t left = params.averaged.elements(); left > 0; --left) {
    sum += input[first + offset_of(at, strides)] - params.input_zero_point;
    next_coordinates(at, params.averaged);
  }
  return sum;
}

/// The output elements in `range`.
template <class In, class Out>
constexpr void mean(const MeanParams& params, const In* input, Out* output, Interval range) {
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    output[i] = static_cast<Out>(params.stage(mean_sum(params, input, i), params.multiplier));
  }
}

}  // namespace qnpu::reference
