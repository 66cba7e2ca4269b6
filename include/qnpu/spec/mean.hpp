// The mean over any axes.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/reduction.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

struct MeanParams : Reduction {
  std::int32_t input_zero_point = 0;
  /// For the sum of `code - zero_point`: the division is folded in.
  Multiplier multiplier;
  OutputStage stage;

  /// The mean of no elements is the zero point.
  constexpr std::int64_t divisor() const { return detail::larger<std::int64_t>(count(), 1); }

  template <class Codes>
  constexpr std::int64_t sum(const Codes& codes, std::int64_t position) const {
    std::int64_t total = 0;
    for_each(position, [&](std::int64_t source) { total += codes[source] - input_zero_point; });
    return total;
  }

  Step step(const Operands& in, std::int64_t position) const {
    in.note("inputs averaged", count());
    return Step::rescaled(sum(in[0], position), multiplier, stage);
  }

  double real(const Operands& in, std::int64_t position) const {
    return static_cast<double>(sum(in[0], position)) * detail::widen(in[0].info().quant.scale()) /
           static_cast<double>(divisor());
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

  static constexpr const char* name() { return "mean"; }
  static constexpr Signature signature = {
      ports::scaled_input, ports::scaled_output, {"rescale", ""}};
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

  [[gnu::noinline]] constexpr Result<MeanParams> derive(const TensorInfo& input,
                                                        const TensorInfo& output,
                                                        const Engine& engine) const {
    QNPU_LET(over, Reduction::of(name(), input.shape, axes, keep_dims));
    QNPU_TRY(check_same_shape(name(), "the output", output.shape, over.output));
    QNPU_TRY(check_same_layout(name(), input, output));
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, input.dtype));
    MeanParams params{over, input.quant.zero_point(), {}, output_stage(rule, output)};
    const Multiplier ratio = derive_multiplier(input.quant.scale(), 1, output.quant.scale(),
                                               rule.precision, rule.multiplier);
    params.multiplier = detail::divided_by(ratio, params.divisor());
    return params;
  }
};

namespace reference {

/// The output elements in `range`.
template <class In, class Out>
constexpr void mean(const MeanParams& params, const In* input, Out* output, Interval range) {
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    output[i] = static_cast<Out>(params.stage(params.sum(input, i), params.multiplier));
  }
}

}  // namespace reference
}  // namespace qnpu
