// softmax of one row, as TFLite computes it.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/describe/softmax.hpp"
#include "qnpu/reference/fixed_point.hpp"
#include "qnpu/reference/interpolated.hpp"

namespace qnpu::reference {

/// 8-bit input: exp as Q0.31 of a code that lies `distance` below the row's largest.
constexpr std::int32_t softmax_power(const SoftmaxParams& params, std::int32_t distance) {
  if (distance > params.radius) {
    return 0;
  }
  return exp_of_negative(qnpu::requantize(-distance, params.multiplier), 5);
}

/// What one power adds to the row's sum, which has 12 integer bits.
constexpr std::int32_t softmax_term(std::int32_t power) {
  return rounding_divide_by_pot(power, 12);
}

/// The reciprocal of a row's sum: an output is `high_mul(inverse, power) / 2^shift` above the
/// lowest code.
struct SoftmaxScale {
  std::int32_t inverse = 0;
  int shift = 0;
};

constexpr SoftmaxScale softmax_scale(std::int64_t sum, int output_bits) {
  const int length = detail::bit_length(static_cast<std::uint64_t>(sum));
  const std::int64_t normalized = shift_right(sum, length - 32, Direction::floor);
  return {one_over_one_plus(static_cast<std::int32_t>(normalized - detail::power_of_two(31))),
          length + 11 - output_bits};
}

/// int16 input: the reciprocal of a row's sum, which has `length` bits.
constexpr std::int32_t softmax_inverse(const SoftmaxTables& tables, std::int64_t sum, int length) {
  // The sum scaled into [1, 2) with 16 fraction bits; the table's middle is 1.5.
  return tables.inverse(shift_right(sum, length - 17, Direction::nearest_up) - 98304);
}

template <class In, class Out>
constexpr void softmax_row(const SoftmaxParams& params,
                           [[maybe_unused]] const SoftmaxTables* tables, const In* input,
                           Out* output) {
  std::int32_t largest = detail::lowest<In>;
  for (std::int64_t i = 0; i < params.depth; ++i) {
    largest = detail::larger<std::int32_t>(largest, input[i]);
  }
  std::int64_t sum = 0;
  if constexpr (sizeof(In) == 1) {
    for (std::int64_t i = 0; i < params.depth; ++i) {
      sum += softmax_term(softmax_power(params, largest - input[i]));
    }
    const SoftmaxScale scale = softmax_scale(sum, 8 * sizeof(Out));
    for (std::int64_t i = 0; i < params.depth; ++i) {
      const std::int32_t share = high_mul(scale.inverse, softmax_power(params, largest - input[i]));
      output[i] = detail::saturate<Out>(std::int64_t{rounding_divide_by_pot(share, scale.shift)} +
                                        detail::lowest<Out>);
    }
  } else {
    const auto power = [&](std::int64_t index) {
      const std::int32_t steps =
          qnpu::requantize(input[index] - largest, params.multiplier, params.rounding);
      return tables->exp(std::int64_t{steps} + 32767);
    };
    for (std::int64_t i = 0; i < params.depth; ++i) {
      sum += power(i);
    }
    const int length = detail::bit_length(static_cast<std::uint64_t>(sum));
    const std::int32_t inverse = softmax_inverse(*tables, sum, length);
    for (std::int64_t i = 0; i < params.depth; ++i) {
      output[i] = detail::saturate<Out>(
          shift_product(power(i), inverse, length - 1, Direction::nearest_up));
    }
  }
}

/// `tables` is needed for int16 input only.
template <class In, class Out>
constexpr void softmax(const SoftmaxParams& params, const SoftmaxTables* tables, const In* input,
                       Out* output, Interval rows) {
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    softmax_row(params, tables, input + row * params.depth, output + row * params.depth);
  }
}

}  // namespace qnpu::reference
