// Functions of two elements, with NumPy's broadcasting: div, maximum, prelu, the comparisons and
// their like, on codes, integers and floats.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "qnpu/spec/broadcast.hpp"
#include "qnpu/spec/fixed_functions.hpp"
#include "qnpu/spec/pairwise_formulas.hpp"
#include "qnpu/spec/values.hpp"

namespace qnpu {

namespace detail {

inline std::int64_t meeting(const Elements& input, const Shape& output, std::int64_t position) {
  return broadcast_position(input.info().shape, output, position);
}

inline double combined_reals(PairwiseKind kind, const Operands& in, const Shape& output,
                             std::int64_t position) {
  return reference::combine_reals(kind, in[0].real(meeting(in[0], output, position)),
                                  in[1].real(meeting(in[1], output, position)));
}

}  // namespace detail

/// From integers to integers, and the comparisons of floats.
struct PairwiseParams {
  PairwiseKind kind = PairwiseKind::integer_add;
  /// Otherwise the stored integers are combined, whatever their scales.
  bool is_fixed_point = false;
  TensorInfo output;
  RealRange range = {};
  OutputStage stage = {};
  std::int32_t zero_points[2] = {};
  /// Sums and comparisons first bring each `(code - zero_point) x 2^lift` to a common scale.
  int lift = 0;
  Multiplier lifted[2] = {};
  Rounding inner_rounding = Rounding::double_round;
  /// That of the last rescale. `prelu` has the second for negative inputs.
  Multiplier multiplier = {};
  Multiplier second_multiplier = {};
  /// Whether the terms' sum or square goes through `multiplier`.
  bool has_last_rescale = false;

  std::int32_t term(std::size_t input, std::int64_t code) const {
    return qnpu::requantize((code - zero_points[input]) * detail::power_of_two(lift), lifted[input],
                            inner_rounding);
  }

  Step of_codes(std::int64_t left, std::int64_t right) const {
    if (!is_fixed_point) {
      return of_integers(left, right);
    }
    const std::int64_t first = left - zero_points[0];
    const std::int64_t second = right - zero_points[1];
    if (kind == PairwiseKind::div) {
      return quotient(static_cast<std::int32_t>(second < 0 ? -first : first),
                      static_cast<std::int32_t>(second < 0 ? -second : second));
    }
    if (kind == PairwiseKind::prelu) {
      return first < 0 ? Step::rescaled(first * second, second_multiplier, stage)
                       : Step::rescaled(first, multiplier, stage);
    }
    const auto result =
        static_cast<std::int64_t>(reference::combine_integers(kind, term(0, left), term(1, right)));
    return has_last_rescale
               ? Step::rescaled(result, multiplier, stage)
               : Step::of_code(result + stage.zero_point, stage.zero_point, stage.bounds);
  }

  Step step(const Operands& in, std::int64_t position) const {
    if (is_float(in[0].info().dtype)) {
      return Step::of_code(detail::combined_reals(kind, in, output.shape, position) != 0 ? 1 : 0);
    }
    const std::int64_t left = in[0][detail::meeting(in[0], output.shape, position)];
    const std::int64_t right = in[1][detail::meeting(in[1], output.shape, position)];
    if (lifted[0].mantissa != 0) {
      in.note("first term", term(0, left));
      in.note("second term", term(1, right));
    }
    return of_codes(left, right);
  }

  double real(const Operands& in, std::int64_t position) const {
    return holds_scaled_codes(in[0].info())
               ? within(range, detail::combined_reals(kind, in, output.shape, position))
               : static_cast<double>(step(in, position).unclamped);
  }

  template <class Visit>
  void for_each_rescale(const Operands& in, Visit visit) const {
    if (!is_fixed_point) {
      return;
    }
    if (kind == PairwiseKind::prelu) {
      const std::int64_t most = most_steps(in[0].info());
      visit(Rescale{multiplier, stage, most});
      visit(Rescale{second_multiplier, stage, most * most_steps(in[1].info())});
    } else if (has_last_rescale) {
      visit(Rescale{multiplier, stage, 1 << 30});
    } else if (kind == PairwiseKind::div) {
      visit(Rescale::inner(multiplier, stage.rounding));
    } else if (gives_bool(kind)) {
      visit(Rescale::inner(lifted[0], inner_rounding));
    }
  }

 private:
  Step of_integers(std::int64_t left, std::int64_t right) const {
    const std::int64_t result =
        detail::wrapped_to(output.dtype, reference::combine_integers(kind, left, right));
    // An open end of the bounds must not hold back an int64.
    const bool is_held = (range.low > detail::lowest<float> && result < stage.bounds.low) ||
                         (range.high < detail::highest<float> && result > stage.bounds.high);
    return Step::of_code(is_held ? stage.bounds.clamp(result) : result);
  }

  /// The dividend fills 31 bits, and is multiplied by the divisor's reciprocal.
  Step quotient(std::int32_t dividend, std::int32_t divisor) const {
    if (divisor == 0 || dividend == 0) {
      return Step::of_code(dividend * detail::power_of_two(32) + stage.zero_point, stage.zero_point,
                           stage.bounds);
    }
    const Multiplier inverse = reference::reciprocal_of(divisor);
    const int headroom = reference::headroom_of(dividend);
    return Step::rescaled(qnpu::requantize(dividend, {inverse.mantissa, headroom}, inner_rounding),
                          {multiplier.mantissa, multiplier.shift + inverse.shift - headroom},
                          stage);
  }
};

/// TFLite's own test is this loose.
inline bool is_near_power_of_two(float scale) {
  const double exponent = std::log2(detail::widen(scale));
  return std::abs(exponent - std::round(exponent)) < 1e-3;
}

struct Pairwise {
  using Kind = PairwiseKind;
  Kind kind = Kind::integer_add;
  /// For the kinds up to `div`.
  FusedActivation activation = Activation::none;

  // clang-format off
  static constexpr const char* names[] = {
      "integer_add", "integer_sub", "integer_mul", "shifted_add", "shifted_sub", "div",
      "floor_div", "floor_mod", "pow", "atan2", "maximum", "minimum", "squared_difference",
      "prelu", "bitwise_xor", "right_shift", "logical_and", "logical_or",
      "equal", "not_equal", "less", "less_equal", "greater", "greater_equal"};
  // clang-format on
  constexpr const char* name() const { return detail::name_at(names, kind); }
  static constexpr Port inputs[] = {{"the first input", ports::numbers, Scales::any},
                                    {"the second input", ports::numbers, Scales::any}};
  static constexpr Signature signature = {
      inputs, ports::number_output, {"codes fixed_point lifted unclamped", ""}};
  template <class List>
  void attributes(List& list) {
    if (kind <= Kind::div) {
      list.optional("activation", activation);
    }
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  constexpr Result<Shape> output_shape(const TensorInfo& left, const TensorInfo& right) const {
    return broadcast_shapes(left.shape, right.shape).in(name());
  }

  Result<PairwiseParams> derive(const TensorInfo& left, const TensorInfo& right,
                                const TensorInfo& output, const Engine& engine) const {
    QNPU_TRY(check_broadcast(name(), left, right, output));
    if (kind > Kind::div && activation != Activation::none) {
      return invalid(name(), "it takes no fused activation");
    }
    if (kind == Kind::atan2) {
      return unsupported(name(), "no engine has arithmetic for it but in float");
    }
    if (gives_bool(kind)) {
      QNPU_TRY(check_dtype(name(), "the output", output.dtype, DType::boolean));
    }
    if (kind != Kind::prelu) {
      QNPU_TRY(check_dtype(name(), "the second input", right.dtype, left.dtype));
    }
    if (gives_bool(kind) && is_float(left.dtype)) {
      return PairwiseParams{kind, /*is_fixed_point=*/false, output};
    }
    QNPU_LET(rule,
             detail::choose_value_rule(engine, name(), signature.words, {&left, &right, &output}));
    const bool is_unclamped =
        kind == Kind::integer_add && has_form(engine, left.dtype, unclamped_form);
    const FusedActivation applied = is_unclamped ? FusedActivation{} : activation;
    const RealRange range = range_of(applied, output);
    if (!gives_bool(kind)) {
      QNPU_TRY(check_dtype(name(), "the output", output.dtype, left.dtype));
    }
    const bool is_fixed_point = rule.form != detail::codes_form;
    const TensorInfo unit_steps = {output.dtype, output.shape, {1.0F, 0}};
    QNPU_LET(stage, output_stage(name(), rule, applied, is_fixed_point ? output : unit_steps));
    PairwiseParams params{kind, is_fixed_point, output, range, stage};
    if (is_fixed_point) {
      params.inner_rounding = engine.inner_rounding;
      QNPU_TRY(derive_fixed_point(params, left, right, rule));
    }
    return params;
  }

 private:
  /// A shifted sum that is computed as `add` is.
  static constexpr int lifted_form = 2;
  /// Plain integers need no rule, but an engine may have this one, which drops the activation.
  static constexpr int unclamped_form = 3;

  bool has_form(const Engine& engine, DType dtype, int form) const {
    const Result<Chosen> chosen = choose_rule(engine, name(), signature.words, dtype);
    return chosen.ok() && chosen->form == form;
  }

  Status derive_fixed_point(PairwiseParams& params, const TensorInfo& left, const TensorInfo& right,
                            const Chosen& rule) const {
    using namespace detail;
    const float scales[] = {left.quant.scale(), right.quant.scale()};
    const float result = params.output.quant.scale();
    params.zero_points[0] = left.quant.zero_point();
    params.zero_points[1] = right.quant.zero_point();
    const bool is_shifted = kind == Kind::shifted_add || kind == Kind::shifted_sub;
    const auto lift_to = [&](int bits, double common) {
      params.lift = bits;
      for (std::size_t i = 0; i < 2; ++i) {
        params.lifted[i] = quantize_multiplier(over(widen(scales[i]), common), rule.multiplier);
      }
    };
    if (kind == Kind::div) {
      params.multiplier =
          quantize_multiplier(rule.precision == ScalePrecision::f64
                                  ? over(widen(scales[0]), times(widen(scales[1]), widen(result)))
                                  : widen(over(scales[0], times(scales[1], result))),
                              rule.multiplier);
    } else if (kind == Kind::prelu) {
      params.multiplier = derive_multiplier(scales[0], 1, result, rule.precision, rule.multiplier);
      params.second_multiplier =
          derive_multiplier(scales[0], scales[1], result, rule.precision, rule.multiplier);
    } else if (kind == Kind::squared_difference || (is_shifted && rule.form == lifted_form)) {
      const double common = 2 * widen(larger(scales[0], scales[1]));
      lift_to(is_shifted ? 15 : (is_8_bit(left.dtype) ? 7 : 0), common);
      const double unit = times(common, two_to_the(-params.lift));
      params.multiplier = quantize_multiplier(
          over(is_shifted ? unit : times(unit, unit), widen(result)), rule.multiplier);
      params.has_last_rescale = true;
    } else if (kind >= Kind::equal) {
      lift_to(8, 1);
    } else if (is_shifted) {
      return derive_shifts(params, scales, result);
    } else {
      return invalid(name(), "it has no form fixed_point");
    }
    return {};
  }

  Status derive_shifts(PairwiseParams& params, const float (&scales)[2], float result) const {
    const auto exponent = [](float scale) {
      return static_cast<int>(round_real(std::log2(detail::widen(scale)), Direction::nearest_away));
    };
    for (std::size_t i = 0; i < 2; ++i) {
      if (!is_near_power_of_two(scales[i]) || !is_near_power_of_two(result) ||
          exponent(scales[i]) > exponent(result)) {
        return invalid(name(), "the scales {} and {} must be powers of two, the output's no finer",
                       scales[i], result);
      }
      params.lifted[i] = {detail::power_of_two(30), 1 + exponent(scales[i]) - exponent(result)};
    }
    params.inner_rounding = Rounding::single_round_away;
    return {};
  }
};

inline Result<Reals> reals_of(const Pairwise& op, Inputs inputs, const TensorInfo& output) {
  using Kind = PairwiseKind;
  const Kind kind = op.kind;
  if (kind < Kind::div || kind > Kind::prelu) {
    return unsupported(op.name(), "it has no form in double");
  }
  QNPU_TRY(check_broadcast(op.name(), inputs[0], inputs[1], output));
  const Reals reals = Reals::each(
      [kind, shape = output.shape](const Operands& in, std::int64_t position) {
        return detail::combined_reals(kind, in, shape, position);
      },
      range_of(op.activation, output));
  if (kind == Kind::div) {
    return reals.as(FloatOperation::divide);
  }
  const bool is_inexact =
      kind == Kind::pow || kind == Kind::atan2 || kind == Kind::squared_difference;
  return is_inexact ? reals : reals.rounded_once(output);
}

}  // namespace qnpu
