// add, sub and mul, as plain loops.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/describe/binary.hpp"

namespace qnpu::reference {

/// One operand's share of the accumulator, for the forms `lifted` and `weighted`.
constexpr std::int64_t binary_term(const BinaryParams& params, const BinaryOperand& operand,
                                   std::int32_t code) {
  std::int64_t steps = code - operand.zero_point;
  if (params.form == BinaryForm::lifted) {
    steps = qnpu::requantize(steps * detail::power_of_two(params.lift), operand.multiplier,
                             params.inner_rounding);
  }
  return steps * operand.weight;
}

/// What the output stage receives, for the forms that have one.
constexpr std::int64_t binary_accumulator(const BinaryParams& params, std::int32_t left,
                                          std::int32_t right) {
  if (params.form == BinaryForm::product) {
    return std::int64_t{left - params.left.zero_point} * (right - params.right.zero_point);
  }
  return binary_term(params, params.left, left) + binary_term(params, params.right, right);
}

constexpr std::int32_t binary_code(const BinaryParams& params, std::int32_t left,
                                   std::int32_t right) {
  using namespace detail;
  const OutputStage& stage = params.stage;
  if (params.form == BinaryForm::reals) {
    const float sum = plus(dequantize_value(left, params.left.scale, params.left.zero_point),
                           dequantize_value(right, params.right.scale, params.right.zero_point));
    return quantize_code(sum, params.output_scale, stage.zero_point, stage.bounds, params.quantize);
  }
  if (params.form == BinaryForm::fused_floats) {
    const auto add_left = [&](float sum) {
      return fused_multiply_add(to_float(left), params.left.scale, sum);
    };
    const auto add_right = [&](float sum) {
      return fused_multiply_add(to_float(right), params.right.scale, sum);
    };
    const float sum = params.left_is_inner ? add_right(add_left(params.offset))
                                           : add_left(add_right(params.offset));
    return stage.bounds.clamp(round_real(sum, Direction::nearest_even));
  }
  return stage(binary_accumulator(params, left, right), params.multiplier);
}

/// The output elements in `range`. The strides are those of `broadcast_strides`.
template <class In, class Out>
constexpr void binary(const BinaryParams& params, const Shape& shape, const In* left,
                      const Strides& left_strides, const In* right, const Strides& right_strides,
                      Out* output, Interval range) {
  Dims at = range.size() > 0 ? coordinates_of(range.begin, shape) : shape;
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    output[i] = static_cast<Out>(binary_code(params, left[offset_of(at, left_strides)],
                                             right[offset_of(at, right_strides)]));
    next_coordinates(at, shape);
  }
}

}  // namespace qnpu::reference
