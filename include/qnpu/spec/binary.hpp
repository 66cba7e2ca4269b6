// add, sub and mul, with NumPy's broadcasting.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/spec/broadcast.hpp"
#include "qnpu/spec/operands.hpp"

namespace qnpu {

/// With `d = code - zero_point`:
enum class BinaryForm : std::uint8_t {
  lifted,        ///< the stage on the sum of `rescale(d x 2^lift) x weight`; a weight is 1 or -1
  weighted,      ///< the stage on the sum of `d x weight`, for weights of `parameter` bits
  fused_floats,  ///< `fma(left, scale, fma(right, scale, offset))` on raw codes, ties to even
  reals,         ///< the sum of `d x scale` in float32, quantized
  product,       ///< the stage on `d x d`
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
  Formula inner_formula = Formula::scheme;

  float offset = 0;
  /// For `fused_floats`: the left operand is the one in the inner multiply-add.
  bool left_is_inner = false;

  /// For `reals`: a real is `fma(code, scale, -zero_point x scale)`.
  bool fuses_reals = false;
  float output_scale = 1;
  QuantizeRule quantize;

  Shape shape;
  RealRange range;
  bool subtracts = false;

  constexpr bool has_stage() const {
    return form != BinaryForm::reals && form != BinaryForm::fused_floats;
  }

  Step step(const Operands& in, std::int64_t position) const;

  double real(const Operands& in, std::int64_t position) const {
    const double first = in[0].real(broadcast_position(in[0].info().shape, shape, position));
    const double second = in[1].real(broadcast_position(in[1].info().shape, shape, position));
    const double sum = subtracts ? first - second : first + second;
    return within(range, form == BinaryForm::product ? first * second : sum);
  }

  template <class Visit>
  void for_each_rescale(const Operands& in, Visit visit) const {
    const std::int64_t product = most_steps(in[0].info()) * most_steps(in[1].info());
    if (has_stage()) {
      visit(Rescale{multiplier, stage, form == BinaryForm::product ? product : 1 << 30});
    }
  }
};

namespace detail {

/// The left-shift-20 derivation of TFLite, MACE micro and CMSIS-NN.
constexpr void derive_lifted(BinaryParams& params, DType input, const Chosen& rule,
                             const Engine& engine) {
  params.lift = input == DType::int16 ? 15 : 20;
  params.inner_rounding = engine.inner_rounding;
  // The common scale is twice the larger one; the powers of two are exact in any precision.
  const float largest = larger(params.left.scale, params.right.scale);
  for (BinaryOperand* operand : {&params.left, &params.right}) {
    operand->multiplier =
        derive_multiplier(operand->scale, 0.5F, largest, rule.precision, engine.multiplier);
  }
  params.multiplier = derive_multiplier(largest, to_float(two_to_the(1 - params.lift)),
                                        params.output_scale, rule.precision, rule.multiplier);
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
  const int shift = bits - decompose(widen(larger(params.left.scale, params.right.scale))).exponent;
  for (BinaryOperand* operand : {&params.left, &params.right}) {
    operand->weight *= static_cast<std::int32_t>(
        round_real(times(widen(operand->scale), two_to_the(shift)), Direction::nearest_even));
  }
  params.multiplier = {power_of_two(30), 1 - shift};
}

/// The operand that is a scalar along the output's innermost run goes into the inner step.
constexpr void derive_fused_floats(BinaryParams& params, const Shape& left, const Shape& output) {
  params.left_is_inner = true;
  for (int axis = 0; axis < output.rank(); ++axis) {
    params.left_is_inner =
        output[axis] != 1 ? padded_extent(left, output.rank(), axis) == 1 : params.left_is_inner;
  }
  const BinaryOperand& outer = params.left_is_inner ? params.right : params.left;
  const BinaryOperand& inner = params.left_is_inner ? params.left : params.right;
  params.offset = minus(to_float(params.stage.zero_point),
                        fused_multiply_add(outer.scale, to_float(outer.zero_point),
                                           times(inner.scale, to_float(inner.zero_point))));
}

QNPU_NOINLINE constexpr Result<BinaryParams> binary_params(const char* subject, const Chosen& rule,
                                                           FusedActivation activation,
                                                           const TensorInfo& left,
                                                           const TensorInfo& right,
                                                           const TensorInfo& output) {
  QNPU_TRY(check_dtype(subject, "the second input", right.dtype, left.dtype));
  QNPU_TRY(check_broadcast(subject, left, right, output));
  QNPU_LET(stage, output_stage(subject, rule, activation, output));
  BinaryParams params;
  params.left = {left.quant.zero_point(), {}, 1, left.quant.scale()};
  params.right = {right.quant.zero_point(), {}, 1, right.quant.scale()};
  params.stage = stage;
  params.output_scale = output.quant.scale();
  params.quantize = rule.quantize;
  params.shape = output.shape;
  params.range = range_of(activation, output);
  return params;
}

inline constexpr Port binary_inputs[] = {{"the first input", ports::codes, Scales::one},
                                         {"the second input", ports::codes, Scales::one}};
/// `scalar_runs`: one input alone varies along the innermost axis. `extreme_scales`: an input's
/// scale over the output's is outside 2^-10 to 2^8, or their product's outside 2^-16 to 2^8.
inline constexpr Signature sum_signature = {
    binary_inputs,
    ports::scaled_output,
    {"lifted lifted_once lifted_round_then_floor weighted fused_floats reals "
     "fused_reals",
     "broadcast scalar_runs extreme_scales"}};
inline constexpr Signature product_signature = {
    binary_inputs, ports::scaled_output, {"product", "highest_zero_point extreme_scales"}};

/// What each of the forms of a sum stands for.
struct SumFormula {
  BinaryForm form;
  /// How the inputs are rescaled, where the engine would otherwise round them twice.
  Rounding inner_rounding = Rounding::double_round;
  Formula inner_formula = Formula::scheme;
  bool fuses_reals = false;
};

inline constexpr SumFormula sum_formulas[] = {
    {BinaryForm::lifted},
    {BinaryForm::lifted, Rounding::single_round},
    {BinaryForm::lifted, Rounding::truncate, Formula::round_then_floor},
    {BinaryForm::weighted},
    {BinaryForm::fused_floats},
    {BinaryForm::reals},
    {BinaryForm::reals, Rounding::double_round, Formula::scheme, /*fuses_reals=*/true}};

constexpr bool has_scalar_runs(const Shape& left, const Shape& right) {
  const int rank = larger(left.rank(), right.rank());
  for (int axis = rank - 1; axis >= 0; --axis) {
    const std::int64_t first = padded_extent(left, rank, axis);
    const std::int64_t second = padded_extent(right, rank, axis);
    if (first != 1 || second != 1) {
      return first != second;
    }
  }
  return false;
}

constexpr bool is_extreme_ratio(float scale, const TensorInfo& output, float least) {
  const float ratio = over(scale, output.quant.scale());
  return ratio < least || ratio >= 256;
}

QNPU_NOINLINE constexpr Result<BinaryParams> derive_sum(
    const char* subject, FusedActivation activation, bool subtracts, const TensorInfo& left,
    const TensorInfo& right, const TensorInfo& output, const Engine& engine) {
  const bool is_extreme = is_extreme_ratio(left.quant.scale(), output, 0x1p-10F) ||
                          is_extreme_ratio(right.quant.scale(), output, 0x1p-10F);
  QNPU_LET(rule, choose_rule(engine, subject, sum_signature.words, left.dtype,
                             {left.shape != right.shape, has_scalar_runs(left.shape, right.shape),
                              is_extreme}));
  QNPU_LET(params, binary_params(subject, rule, activation, left, right, output));
  const SumFormula& formula = sum_formulas[rule.form];
  params.form = formula.form;
  params.fuses_reals = formula.fuses_reals;
  params.subtracts = subtracts;
  params.right.weight = subtracts ? -1 : 1;
  if (params.form == BinaryForm::lifted) {
    derive_lifted(params, left.dtype, rule, engine);
    if (params.inner_rounding == Rounding::double_round) {
      params.inner_rounding = formula.inner_rounding;
      params.inner_formula = formula.inner_formula;
    }
    return params;
  }
  if (params.form != BinaryForm::reals) {
    QNPU_TRY(derive_ratios(subject, params));
  }
  if (params.form == BinaryForm::weighted) {
    const int most_bits = is_8_bit(left.dtype) ? 22 : 21;
    if (rule.parameter < 8 || rule.parameter > most_bits) {
      return invalid(subject, "a rule's weights have {} bits, and must have 8 to {}",
                     rule.parameter, most_bits);
    }
    derive_weighted(params, rule.parameter);
    return params;
  }
  params.right.scale = subtracts ? -params.right.scale : params.right.scale;
  if (params.form == BinaryForm::fused_floats) {
    derive_fused_floats(params, left.shape, output.shape);
  }
  return params;
}

/// Its rules go by the output's type.
QNPU_NOINLINE constexpr Result<BinaryParams> derive_product(
    const char* subject, FusedActivation activation, const TensorInfo& left,
    const TensorInfo& right, const TensorInfo& output, const Engine& engine) {
  const float scale = times(left.quant.scale(), right.quant.scale());
  QNPU_LET(rule, choose_rule(engine, subject, product_signature.words, output.dtype,
                             {output.quant.zero_point() == highest_code(output.dtype),
                              is_extreme_ratio(scale, output, 0x1p-16F)}));
  QNPU_LET(params, binary_params(subject, rule, activation, left, right, output));
  params.multiplier = derive_multiplier(params.left.scale, params.right.scale, params.output_scale,
                                        rule.precision, rule.multiplier);
  return params;
}

}  // namespace detail

struct Add {
  FusedActivation activation = Activation::none;

  static constexpr const char* name() { return "add"; }
  static constexpr Signature signature = detail::sum_signature;
  template <class List>
  void attributes(List& list) {
    list.optional("activation", activation);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& left, const TensorInfo& right) {
    return broadcast_shapes(left.shape, right.shape).in(name());
  }
  constexpr Result<BinaryParams> derive(const TensorInfo& left, const TensorInfo& right,
                                        const TensorInfo& output, const Engine& engine) const {
    return detail::derive_sum(name(), activation, /*subtracts=*/false, left, right, output, engine);
  }
};

struct Sub {
  FusedActivation activation = Activation::none;

  static constexpr const char* name() { return "sub"; }
  static constexpr Signature signature = detail::sum_signature;
  template <class List>
  void attributes(List& list) {
    list.optional("activation", activation);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& left, const TensorInfo& right) {
    return broadcast_shapes(left.shape, right.shape).in(name());
  }
  constexpr Result<BinaryParams> derive(const TensorInfo& left, const TensorInfo& right,
                                        const TensorInfo& output, const Engine& engine) const {
    return detail::derive_sum(name(), activation, /*subtracts=*/true, left, right, output, engine);
  }
};

struct Mul {
  FusedActivation activation = Activation::none;

  static constexpr const char* name() { return "mul"; }
  static constexpr Signature signature = detail::product_signature;
  template <class List>
  void attributes(List& list) {
    list.optional("activation", activation);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& left, const TensorInfo& right) {
    return broadcast_shapes(left.shape, right.shape).in(name());
  }
  constexpr Result<BinaryParams> derive(const TensorInfo& left, const TensorInfo& right,
                                        const TensorInfo& output, const Engine& engine) const {
    return detail::derive_product(name(), activation, left, right, output, engine);
  }
};

namespace reference {

/// One operand's share of the accumulator, for the forms `lifted` and `weighted`.
constexpr std::int64_t binary_term(const BinaryParams& params, const BinaryOperand& operand,
                                   std::int32_t code) {
  std::int64_t steps = code - operand.zero_point;
  if (params.form == BinaryForm::lifted) {
    const OutputStage inner = {params.inner_rounding, 0, {}, params.inner_formula};
    steps = inner(steps * detail::power_of_two(params.lift), operand.multiplier);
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

/// The forms without a stage.
constexpr std::int32_t binary_in_floats(const BinaryParams& params, std::int32_t left,
                                        std::int32_t right, Bounds bounds) {
  using namespace detail;
  if (params.form == BinaryForm::reals) {
    const auto real = [&](std::int32_t code, const BinaryOperand& operand) {
      return params.fuses_reals
                 ? fused_multiply_add(to_float(code), operand.scale,
                                      dequantize_value(0, operand.scale, operand.zero_point))
                 : dequantize_value(code, operand.scale, operand.zero_point);
    };
    const float sum = plus(real(left, params.left), real(right, params.right));
    return quantize_code(sum, params.output_scale, params.stage.zero_point, bounds,
                         params.quantize);
  }
  const auto add_left = [&](float sum) {
    return fused_multiply_add(to_float(left), params.left.scale, sum);
  };
  const auto add_right = [&](float sum) {
    return fused_multiply_add(to_float(right), params.right.scale, sum);
  };
  const float sum = params.left_is_inner ? add_right(add_left(params.offset))
                                         : add_left(add_right(params.offset));
  return bounds.clamp(round_real(sum, Direction::nearest_even));
}

constexpr std::int32_t binary_code(const BinaryParams& params, std::int32_t left,
                                   std::int32_t right) {
  return params.has_stage()
             ? params.stage(binary_accumulator(params, left, right), params.multiplier)
             : binary_in_floats(params, left, right, params.stage.bounds);
}

}  // namespace reference

inline Step BinaryParams::step(const Operands& in, std::int64_t position) const {
  const auto code = [&](std::size_t input) {
    return static_cast<std::int32_t>(
        in[input][broadcast_position(in[input].info().shape, shape, position)]);
  };
  const std::int32_t first = code(0);
  const std::int32_t second = code(1);
  if (!has_stage()) {
    return Step::of_code(reference::binary_in_floats(*this, first, second, {}), stage.zero_point,
                         stage.bounds);
  }
  if (form != BinaryForm::product) {
    in.note("first term", reference::binary_term(*this, left, first));
    in.note("second term", reference::binary_term(*this, right, second));
  }
  return Step::rescaled(reference::binary_accumulator(*this, first, second), multiplier, stage);
}

}  // namespace qnpu
