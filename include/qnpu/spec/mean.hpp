// The mean over any axes.
#pragma once

#include <cstdint>
#include <optional>

#include "qnpu/core/executor.hpp"
#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/reduction.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

struct MeanParams : Reduction {
  /// Taken off each code. It is 0 where the output's offset makes up for it.
  std::int32_t input_zero_point = 0;
  /// For the sum: the division is folded in.
  Multiplier multiplier;
  OutputStage stage;
  /// Added in float32 before rounding. With `fp32_even_biased` it includes the zero point.
  std::optional<float> real_offset = std::nullopt;

  /// The mean of no elements is the zero point.
  constexpr std::int64_t divisor() const { return detail::larger<std::int64_t>(count(), 1); }

  template <class Codes>
  constexpr std::int64_t sum(const Codes& codes, std::int64_t position) const {
    std::int64_t total = 0;
    for_each(position, [&](std::int64_t source) { total += codes[source] - input_zero_point; });
    return total;
  }

  constexpr Step step_from(std::int64_t total) const {
    using namespace detail;
    Step step = Step::rescaled(total, multiplier, stage);
    if (real_offset) {
      const float steps = plus(times(to_float(total), float_scale(multiplier)), *real_offset);
      step.unclamped =
          round_steps(steps, stage.rounding,
                      stage.rounding == Rounding::fp32_even_biased ? 0 : stage.zero_point);
    }
    return step;
  }

  /// Sums the codes themselves, and makes up for their zero point by a float32 offset. Each of the
  /// two engines that do so has its own rounding, and its own order of the offset's factors.
  constexpr void scale_in_floats(float scale, MultiplierRule rule) {
    using namespace detail;
    const float held = smaller(scale, 0x1p40F);
    const float terms = to_float(count());
    const float zero_point = to_float(input_zero_point);
    multiplier = quantize_multiplier(widen(held), rule);
    if (stage.formula != Formula::scheme || !is_float(stage.rounding)) {
      return;
    }
    real_offset =
        std::optional(stage.rounding == Rounding::fp32_even_biased
                          ? minus(to_float(stage.zero_point), times(times(terms, zero_point), held))
                          : times(times(-zero_point, held), terms));
    input_zero_point = 0;
  }

  Step step(const Operands& in, std::int64_t position) const {
    in.note("inputs averaged", count());
    return step_from(sum(in[0], position));
  }

  double real(const Operands& in, std::int64_t position) const {
    const QuantParams& own = in[0].info().quant;
    const std::int64_t total =
        sum(in[0], position) + count() * (input_zero_point - own.zero_point());
    return static_cast<double>(total) * detail::widen(own.scale()) / static_cast<double>(divisor());
  }

  template <class Visit>
  void for_each_rescale(const Operands& in, Visit visit) const {
    visit(
        Rescale{multiplier, stage, detail::saturating_multiply(count(), most_steps(in[0].info()))});
  }
};

namespace detail {

/// `multiplier / count`, cut and not normalized again, as TFLite has it.
constexpr Multiplier divided_by(Multiplier multiplier, std::int64_t count) {
  const int most = clamped<std::int32_t>(31 + multiplier.shift, 0, 31);
  const int shift = smaller(bit_length(static_cast<std::uint64_t>(count)) - 1, most);
  return {(multiplier.mantissa << shift) / count, multiplier.shift - shift};
}

}  // namespace detail

struct Mean {
  Dims axes = {};
  bool keep_dims = false;

  enum class Form : std::uint8_t {
    rescale,         ///< the stage on the sum of `code - zero_point`
    rounded_offset,  ///< on the sum of the codes, less the input's zero point rescaled and rounded
    float_offset,    ///< the same with all in float32, and rounded once
  };

  static constexpr const char* name() { return "mean"; }
  /// `pools_image`: it is over the axes 1 and 2 of four, and keeps them.
  static constexpr Signature signature = {ports::scaled_input,
                                          ports::scaled_output,
                                          {"rescale rounded_offset float_offset", "pools_image"}};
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

  QNPU_NOINLINE constexpr Result<MeanParams> derive(const TensorInfo& input,
                                                    const TensorInfo& output,
                                                    const Engine& engine) const {
    QNPU_LET(over, Reduction::of(name(), input.shape, axes, keep_dims));
    QNPU_TRY(check_same_shape(name(), "the output", output.shape, over.output));
    QNPU_TRY(check_same_layout(name(), input, output));
    const auto has_axis = [&](int axis) {
      return (axes[0] + 4) % 4 == axis || (axes[1] + 4) % 4 == axis;
    };
    const bool pools_image =
        keep_dims && input.shape.rank() == 4 && axes.rank() == 2 && has_axis(1) && has_axis(2);
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, input.dtype, {pools_image}));
    MeanParams params{over, input.quant.zero_point(), {}, output_stage(rule, output)};
    const Multiplier ratio = derive_multiplier(input.quant.scale(), 1, output.quant.scale(),
                                               rule.precision, rule.multiplier);
    params.multiplier = detail::divided_by(ratio, params.divisor());
    if (rule.as<Form>() != Form::rescale && params.count() > 0) {
      derive_offset(params, rule, input.quant.scale(), output.quant.scale());
    }
    return params;
  }

 private:
  static constexpr void derive_offset(MeanParams& params, const Chosen& rule, float from,
                                      float to) {
    using namespace detail;
    const float count = to_float(params.count());
    const float zero_point = to_float(params.input_zero_point);
    if (rule.as<Form>() == Form::rounded_offset) {
      const float steps = over(times(zero_point, from), to);
      const float rounded = clamped(plus(steps, steps > 0 ? 0.5F : -0.5F), -0x1p30F, 0x1p30F);
      params.multiplier = quantize_multiplier(widen(over(from, times(count, to))), rule.multiplier);
      params.stage.zero_point -= static_cast<std::int32_t>(rounded);
      params.input_zero_point = 0;
      return;
    }
    params.scale_in_floats(times(over(from, to), over(1.0F, count)), rule.multiplier);
  }
};

namespace reference {

/// The output elements in `range`.
template <class In, class Out>
constexpr void mean(const MeanParams& params, const In* input, Out* output, Interval range) {
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    output[i] = static_cast<Out>(params.step_from(params.sum(input, i)).code());
  }
}

}  // namespace reference
}  // namespace qnpu
