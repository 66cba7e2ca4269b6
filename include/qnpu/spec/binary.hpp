// add, sub and mul, with NumPy's broadcasting.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/core/executor.hpp"
#include "qnpu/shape/rearrange.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

struct Add {
  Activation activation = Activation::none;
  static constexpr const char* name() { return "add"; }
};

struct Sub {
  Activation activation = Activation::none;
  static constexpr const char* name() { return "sub"; }
};

struct Mul {
  Activation activation = Activation::none;
  static constexpr const char* name() { return "mul"; }
};

template <class Op>
inline constexpr bool is_binary =
    std::is_same_v<Op, Add> || std::is_same_v<Op, Sub> || std::is_same_v<Op, Mul>;

/// With `d = code - zero_point`:
enum class BinaryForm : std::uint8_t {
  lifted,        ///< the stage on the sum of `rescale(d x 2^lift) x weight`; a weight is 1 or -1
  weighted,      ///< the stage on the sum of `d x weight`
  product,       ///< the stage on `d x d`
  fused_floats,  ///< `fma(left, scale, fma(right, scale, offset))` on raw codes, ties to even
  reals,         ///< the sum of `d x scale` in float32, quantized
};

struct BinaryOperand {
  std::int32_t zero_point = 0;
  Multiplier multiplier = {};
  std::int32_t weight = 1;
  float scale = 1;
};

struct BinaryParams {
  BinaryForm form = BinaryForm::product;
  BinaryOperand left;
  BinaryOperand right;
  Multiplier multiplier;
  OutputStage stage;

  int lift = 0;
  Rounding inner_rounding = Rounding::double_round;

  float offset = 0;
  /// For `fused_floats`: the left operand is the one in the inner multiply-add.
  bool left_is_inner = false;

  float output_scale = 1;
  QuantizeRule quantize;
};

template <class Op, class = std::enable_if_t<is_binary<Op>>>
constexpr Result<Shape> output_shape(const Op& op, const TensorInfo& left,
                                     const TensorInfo& right) {
  return broadcast_shapes(left.shape, right.shape).in(op.name());
}

namespace detail {

/// The left-shift-20 derivation of TFLite, MACE micro and CMSIS-NN.
constexpr void derive_lifted(BinaryParams& params, DType input, ScalePrecision precision,
                             const Engine& engine) {
  params.form = BinaryForm::lifted;
  params.lift = input == DType::int16 ? 15 : 20;
  params.inner_rounding = engine.inner_rounding;
  // The common scale is twice the larger one; the powers of two are exact in any precision.
  const float largest = larger(params.left.scale, params.right.scale);
  for (BinaryOperand* operand : {&params.left, &params.right}) {
    operand->multiplier =
        derive_multiplier(operand->scale, 0.5F, largest, precision, engine.multiplier);
  }
  params.multiplier = derive_multiplier(largest, to_float(two_to_the(1 - params.lift)),
                                        params.output_scale, precision, engine.multiplier);
}

/// Leaves each operand's scale as its ratio to the output's.
constexpr Status derive_ratios(const char* subject, BinaryParams& params) {
  for (BinaryOperand* operand : {&params.left, &params.right}) {
    const float ratio = over(operand->scale, params.output_scale);
    if (!is_positive_normal(ratio) || ratio > 0x1p64F) {
      return overflowed(subject, "the scales {} and {} are too far apart for float32",
                        operand->scale, params.output_scale);
    }
    operand->scale = ratio;
  }
  return {};
}

constexpr void derive_weighted(BinaryParams& params, int bits) {
  params.form = BinaryForm::weighted;
  const int shift = bits - decompose(widen(larger(params.left.scale, params.right.scale))).exponent;
  for (BinaryOperand* operand : {&params.left, &params.right}) {
    operand->weight *= static_cast<std::int32_t>(
        round_real(times(widen(operand->scale), two_to_the(shift)), Direction::nearest_even));
  }
  params.multiplier = {power_of_two(30), 1 - shift};
}

/// The operand that is a scalar along the output's innermost run goes into the inner step.
constexpr void derive_fused_floats(BinaryParams& params, const Shape& left, const Shape& output) {
  params.form = BinaryForm::fused_floats;
  const Shape padded = *pad_to_rank(left, output.rank());
  params.left_is_inner = true;
  for (int axis = 0; axis < output.rank(); ++axis) {
    params.left_is_inner = output[axis] != 1 ? padded[axis] == 1 : params.left_is_inner;
  }
  const BinaryOperand& outer = params.left_is_inner ? params.right : params.left;
  const BinaryOperand& inner = params.left_is_inner ? params.left : params.right;
  params.offset = minus(to_float(params.stage.zero_point),
                        fused_multiply_add(outer.scale, to_float(outer.zero_point),
                                           times(inner.scale, to_float(inner.zero_point))));
}

constexpr Status derive_sum(const char* subject, BinaryParams& params, const TensorInfo& left,
                            const TensorInfo& right, const TensorInfo& output,
                            ScalePrecision precision, const Engine& engine) {
  const bool by_uint8 = engine.add_rule == AddRule::weighted_by_type && left.dtype == DType::uint8;
  if (engine.add_rule == AddRule::lifted) {
    derive_lifted(params, left.dtype, precision, engine);
    return {};
  }
  if (engine.add_rule == AddRule::reals || (by_uint8 && left.shape != right.shape)) {
    params.form = BinaryForm::reals;
    params.right.scale *= to_float(params.right.weight);
    return {};
  }
  QNPU_TRY(derive_ratios(subject, params));
  if (engine.add_rule == AddRule::fused_floats) {
    params.right.scale *= to_float(params.right.weight);
    derive_fused_floats(params, left.shape, output.shape);
    return {};
  }
  derive_weighted(params, by_uint8 ? 22 : 21);
  if (by_uint8) {
    params.stage.rounding = engine.uint8_add_rounding;
  }
  return {};
}

}  // namespace detail

template <class Op, class = std::enable_if_t<is_binary<Op>>>
[[gnu::noinline]] constexpr Result<BinaryParams> derive(const Op& op, const TensorInfo& left,
                                                        const TensorInfo& right,
                                                        const TensorInfo& output,
                                                        const Engine& engine) {
  QNPU_TRY(check_activation(op.name(), "the first input", left));
  QNPU_TRY(check_activation(op.name(), "the second input", right));
  QNPU_TRY(check_dtype(op.name(), "the second input", right.dtype, left.dtype));
  QNPU_TRY(check_activation(op.name(), "the output", output));
  QNPU_TRY(check_same_layout(op.name(), left, right));
  QNPU_TRY(check_same_layout(op.name(), left.layout != Layout::any ? left : right, output));
  if (left.shape != output.shape || right.shape != output.shape) {
    QNPU_LET(shape, output_shape(op, left, right));
    QNPU_TRY(check_same_shape(op.name(), "the output", output.shape, shape));
  }
  constexpr bool is_mul = std::is_same_v<Op, Mul>;
  constexpr bool is_sub = std::is_same_v<Op, Sub>;
  QNPU_LET(stage, output_stage(op.name(), is_mul ? engine.mul : engine.add, op.activation, output,
                               engine));
  BinaryParams params;
  params.left = {left.quant.zero_point(), {}, 1, left.quant.scale()};
  params.right = {right.quant.zero_point(), {}, is_sub ? -1 : 1, right.quant.scale()};
  params.stage = stage;
  params.output_scale = output.quant.scale();
  params.quantize = engine.quantize;
  if constexpr (is_mul) {
    const bool reciprocal =
        engine.mul_reciprocal_by_type && (output.dtype != DType::int8 || stage.zero_point == 127);
    params.multiplier = derive_multiplier(
        params.left.scale, params.right.scale, params.output_scale,
        reciprocal ? ScalePrecision::f32_reciprocal : engine.mul.precision, engine.multiplier);
  } else {
    QNPU_TRY(check_engine_has(op.name(), engine,
                              engine.add_rule != AddRule::none && (!is_sub || engine.has_sub)));
    QNPU_TRY(detail::derive_sum(op.name(), params, left, right, output,
                                is_sub ? engine.sub_precision : engine.add.precision, engine));
  }
  return params;
}

}  // namespace qnpu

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
