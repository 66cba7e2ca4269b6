// Sums, products and extremes over any axes, and the running sum along one.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "qnpu/spec/lines.hpp"
#include "qnpu/spec/mean.hpp"
#include "qnpu/spec/pairwise_formulas.hpp"
#include "qnpu/spec/reduction.hpp"
#include "qnpu/spec/values.hpp"

namespace qnpu {

enum class ReduceKind : std::uint8_t { sum, integer_mean, product, maximum, minimum, any, all };

/// The elements behind each output element, and how they are combined.
struct Fold : Reduction {
  ReduceKind kind = ReduceKind::sum;

  constexpr PairwiseKind operation() const {
    constexpr PairwiseKind by_kind[] = {PairwiseKind::integer_add, PairwiseKind::integer_add,
                                        PairwiseKind::integer_mul, PairwiseKind::maximum,
                                        PairwiseKind::minimum,     PairwiseKind::logical_or,
                                        PairwiseKind::logical_and};
    return by_kind[static_cast<int>(kind)];
  }

  /// The result for no elements.
  template <class Number>
  constexpr Number identity(Number lowest, Number highest) const {
    if (kind == ReduceKind::maximum || kind == ReduceKind::minimum) {
      return kind == ReduceKind::maximum ? lowest : highest;
    }
    return kind == ReduceKind::product || kind == ReduceKind::all ? 1 : 0;
  }

  template <class Read>
  double of_reals(std::int64_t position, Read read) const {
    const auto infinity = detail::bit_cast<double>(detail::double_infinity);
    double total = identity(-infinity, infinity);
    for_each(position, [&](std::int64_t source) {
      total = reference::combine_reals(operation(), total, read(source));
    });
    return kind == ReduceKind::integer_mean && count() > 0 ? total / static_cast<double>(count())
                                                           : total;
  }

  double real(const Operands& in, std::int64_t position) const {
    return of_reals(position, [&](std::int64_t source) { return in[0].real(source); });
  }

  /// A float sum's error goes with the size of its terms, however much of them cancels.
  double margin_factor(const Operands& in) const {
    double largest = 0;
    double uncancelled = 0;
    for (std::int64_t i = 0, stop = output.elements(); i < stop; ++i) {
      const double size = of_reals(i, [&](std::int64_t at) { return std::abs(in[0].real(at)); });
      if (detail::is_finite(size)) {
        largest = detail::larger(largest, std::abs(real(in, i)));
        uncancelled = detail::larger(uncancelled, size);
      }
    }
    return summation_margin(count()) * (largest > 0 ? uncancelled / largest : 1);
  }
};

/// From integers to integers.
struct ReduceParams : Fold {
  /// For a sum or a product of codes. Otherwise the stored integers are combined.
  bool is_fixed_point = false;
  Multiplier multiplier = {};
  OutputStage stage = {};
  /// For the form `float_offset` of a sum, which is the mean's without its division.
  std::optional<MeanParams> in_floats = std::nullopt;

  Step step(const Operands& in, std::int64_t position) const {
    const Elements codes = in[0];
    if (in_floats) {
      return in_floats->step_from(in_floats->sum(codes, position));
    }
    if (is_fixed_point) {
      return Step::rescaled(accumulate(codes, position), multiplier, stage);
    }
    const DType dtype = codes.info().dtype;
    std::int64_t total = identity(lowest_code(dtype), highest_code(dtype));
    for_each(position, [&](std::int64_t source) {
      total =
          static_cast<std::int64_t>(reference::combine_integers(operation(), total, codes[source]));
    });
    total /= kind == ReduceKind::integer_mean && count() > 0 ? count() : 1;
    return Step::of_code(detail::wrapped_to(dtype, static_cast<std::uint64_t>(total)));
  }

  double real(const Operands& in, std::int64_t position) const {
    return holds_scaled_codes(in[0].info()) ? Fold::real(in, position)
                                            : static_cast<double>(step(in, position).unclamped);
  }

  template <class Visit>
  void for_each_rescale(const Operands& in, Visit visit) const {
    if (is_fixed_point) {
      const std::int64_t bound = detail::saturating_multiply(count(), most_steps(in[0].info()));
      visit(kind == ReduceKind::sum ? Rescale{multiplier, stage, bound}
                                    : Rescale::inner(multiplier, stage.rounding));
    }
  }

 private:
  /// A product is rescaled after each factor.
  std::int64_t accumulate(const Elements& codes, std::int64_t position) const {
    std::int64_t total = 0;
    bool adds = true;
    for_each(position, [&](std::int64_t source) {
      const std::int64_t steps = codes.steps(source);
      total = adds ? total + steps : qnpu::requantize(total * steps, multiplier, stage.rounding);
      adds = kind == ReduceKind::sum;
    });
    return total;
  }
};

struct Reduce {
  using Kind = ReduceKind;
  Kind kind = Kind::sum;
  Dims axes = {};
  bool keep_dims = false;

  static constexpr const char* names[] = {"reduce_sum", "integer_mean", "reduce_prod", "reduce_max",
                                          "reduce_min", "reduce_any",   "reduce_all"};
  constexpr const char* name() const { return detail::name_at(names, kind); }
  static constexpr Signature signature = {
      ports::number_input, ports::number_output, {"codes fixed_point float_offset", ""}};
  template <class List>
  void attributes(List& list) {
    list.required("axes", axes);
    list.optional("keep_dims", keep_dims);
  }
  constexpr std::int64_t terms(Inputs inputs) const {
    return Reduction::of(name(), inputs[0].shape, axes, keep_dims)->count();
  }

  constexpr Result<Shape> output_shape(const TensorInfo& input) const {
    QNPU_LET(over, Reduction::of(name(), input.shape, axes, keep_dims));
    return over.output;
  }

  Result<ReduceParams> derive(const TensorInfo& input, const TensorInfo& output,
                              const Engine& engine) const {
    using detail::widen;
    QNPU_LET(over, Reduction::of(name(), input.shape, axes, keep_dims));
    QNPU_TRY(check_same_shape(name(), "the output", output.shape, over.output));
    QNPU_TRY(check_same_layout(name(), input, output));
    QNPU_LET(rule, detail::choose_value_rule(engine, name(), signature.words, {&input, &output}));
    const Fold fold{over, kind};
    QNPU_TRY(check_dtype(name(), "the output", output.dtype, input.dtype));
    if (rule.form == detail::codes_form) {
      return ReduceParams{fold};
    }
    const OutputStage stage = output_stage(rule, output);
    if (rule.form == signature.words.forms.find("float_offset")) {
      if (kind != Kind::sum) {
        return invalid(name(), "it has no form float_offset");
      }
      MeanParams sum{over, input.quant.zero_point(), {}, stage};
      sum.scale_in_floats(detail::over(input.quant.scale(), output.quant.scale()), rule.multiplier);
      return ReduceParams{fold, /*is_fixed_point=*/true, sum.multiplier, stage, sum};
    }
    if (kind == Kind::sum) {
      return ReduceParams{fold, /*is_fixed_point=*/true,
                          derive_multiplier(input.quant.scale(), 1, output.quant.scale(),
                                            rule.precision, rule.multiplier),
                          stage};
    }
    if (kind != Kind::product) {
      return invalid(name(), "it has no form fixed_point");
    }
    // Each factor takes an equal share of the output's scale.
    const auto factors = static_cast<double>(detail::larger<std::int64_t>(over.count(), 1));
    const double share = std::pow(widen(output.quant.scale()), detail::over(1.0, factors));
    const Multiplier exact =
        quantize_multiplier(detail::over(widen(input.quant.scale()), share), rule.multiplier);
    return ReduceParams{fold, /*is_fixed_point=*/true, reduce15(exact), stage};
  }
};

inline Result<Reals> reals_of(const Reduce& op, Inputs inputs, const TensorInfo& output) {
  QNPU_LET(over, Reduction::of(op.name(), inputs[0].shape, op.axes, op.keep_dims));
  QNPU_TRY(check_same_shape(op.name(), "the output", output.shape, over.output));
  QNPU_TRY(check_same_layout(op.name(), inputs[0], output));
  const Fold fold{over, op.kind};
  Reals reals = Reals::each(
      [fold](const Operands& in, std::int64_t position) { return fold.real(in, position); });
  if (op.kind > ReduceKind::product) {
    return reals.rounded_once(output);
  }
  if (is_float(output.dtype)) {
    reals.margin_factor = [fold](const Operands& in) { return fold.margin_factor(in); };
  }
  return reals;
}

struct CumulativeSumParams : Lines {
  bool exclusive = false;
  bool reverse = false;

  static constexpr std::size_t scratch_bytes() { return 0; }
  /// Floats are added in order, and rounded to their type at each step.
  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const AnyView& sums = out[0];
    const Interval lines = part.of(total());
    for (std::int64_t line = lines.begin; line < lines.end; ++line) {
      const std::int64_t step = reverse ? -inner : inner;
      std::int64_t at = start_of(line) + (reverse ? count - 1 : 0) * inner;
      for (std::int64_t i = 0; i < count; ++i, at += step) {
        const std::int64_t source = exclusive ? at - step : at;
        if (i == 0 && exclusive) {
          write_code(sums.dtype, sums.data, at, 0);
        } else if (i == 0) {
          copy_element(in[0], at, sums, at);
        } else if (is_float(sums.dtype)) {
          write_value(sums.dtype, sums.data, at,
                      read_value(sums.dtype, sums.data, at - step) + in[0].value(source));
        } else {
          write_bits(sums.dtype, sums.data, at,
                     read_bits(sums.dtype, sums.data, at - step) +
                         static_cast<std::uint64_t>(in[0][source]));
        }
      }
    }
  }
  static constexpr Exact real = {};
};

struct CumulativeSum {
  std::int64_t axis = 0;
  /// Each sum leaves its own element out.
  bool exclusive = false;
  bool reverse = false;

  static constexpr const char* name() { return "cumsum"; }
  static constexpr PortTypes types = {ports::indices.set | ports::float32.set,
                                      "int32, int64 or float32"};
  static constexpr Port inputs[] = {{"the input", types, Scales::unread}};
  static constexpr Port outputs[] = {{"the output", types, Scales::unread}};
  static constexpr Signature signature = {inputs, outputs, ports::no_rules};
  template <class List>
  void attributes(List& list) {
    list.required("axis", axis);
    list.optional("exclusive", exclusive);
    list.optional("reverse", reverse);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }

  Result<CumulativeSumParams> derive(const TensorInfo& input, const TensorInfo& output,
                                     const Engine& /*engine*/) const {
    QNPU_TRY(check_elementwise(name(), input, output));
    QNPU_TRY(check_dtype(name(), "the output", output.dtype, input.dtype));
    QNPU_LET(lines, Lines::of(name(), input.shape, axis));
    return CumulativeSumParams{lines, exclusive, reverse};
  }
};

}  // namespace qnpu
