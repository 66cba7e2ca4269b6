// local_response_norm: each element against its neighbours in the last axis, in float.
#pragma once

#include <cmath>
#include <cstdint>

#include "qnpu/spec/in_double.hpp"

namespace qnpu {

/// `x / (bias + alpha x the sum of squares)^beta`, over the channels at most `radius` away.
struct LocalResponseNorm {
  std::int64_t radius = 5;
  float bias = 1;
  float alpha = 1;
  float beta = 0.5F;

  static constexpr const char* name() { return "local_response_norm"; }
  /// The form `one_short` leaves out the window's last channel.
  static constexpr Signature signature = {
      ports::float_input, ports::float_output, {"centred one_short", ""}};
  template <class List>
  void attributes(List& list) {
    list.optional("radius", radius);
    list.optional("bias", bias);
    list.optional("alpha", alpha);
    list.optional("beta", beta);
  }
  constexpr std::int64_t terms(Inputs inputs) const {
    return 1 + 2 * detail::clamped<std::int64_t>(radius, 0, inputs[0].shape.last());
  }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }

  Result<DoubleParams> derive(const TensorInfo& input, const TensorInfo& output,
                              const Engine& engine) const {
    using namespace detail;
    QNPU_TRY(check_elementwise(name(), input, output));
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, input.dtype));
    if (radius < 0) {
      return invalid(name(), "the radius is {}, and must not be negative", radius);
    }
    const std::int64_t depth = input.shape.last();
    const std::int64_t before = smaller(radius, depth);
    const std::int64_t after = rule.form == 0 ? before + 1 : before;
    const auto real = [op = *this, depth, before, after](const Operands& in, std::int64_t at) {
      const std::int64_t row = at - at % depth;
      double squares = 0;
      for (std::int64_t i = larger(at - before, row); i < smaller(at + after, row + depth); ++i) {
        squares += in[0].value(i) * in[0].value(i);
      }
      return in[0].value(at) *
             std::pow(widen(op.bias) + widen(op.alpha) * squares, -widen(op.beta));
    };
    // An engine may slide one running sum along the whole row.
    const Reals reals = Reals::each(real).with_margin(4 * summation_margin(depth));
    return DoubleParams{reals.fill, {output}, reals.margin_factor};
  }
};

}  // namespace qnpu
