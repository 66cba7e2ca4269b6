// What an engine's own code gives where it overflows. qnpu computes the true value there, and a
// kernel that has either agrees with the engine.
#pragma once

#include <cstdint>

#include "qnpu/model/case.hpp"

namespace qnpu::detail {

constexpr std::int32_t low_32_bits(std::int64_t value, int left_shift = 0) {
  return static_cast<std::int32_t>(static_cast<std::uint64_t>(value) << left_shift);
}

/// The code where the accumulator, its left shift and the rescaled value all wrap in 32 bits.
inline std::int32_t wrapped_code(const Step& step) {
  const OutputStage& stage = step.stage;
  const bool is_scheme = stage.formula == Formula::scheme;
  const bool shifts_first =
      is_scheme && !step.is_wide &&
      (stage.rounding == Rounding::double_round || stage.rounding == Rounding::double_round_up);
  Multiplier multiplier = step.multiplier;
  const int left = shifts_first ? clamped<std::int32_t>(multiplier.shift, 0, 32) : 0;
  multiplier.shift -= left;
  const std::int64_t accumulator =
      step.is_wide ? step.accumulator() : low_32_bits(step.accumulator(), left);
  const std::int64_t code = stage.unclamped(accumulator, multiplier);
  return stage.bounds.clamp(is_scheme && !is_float(stage.rounding) ? low_32_bits(code) : code);
}

/// The first output with every overflow wrapped, from `expected`, which holds the true values.
inline Result<Tensor> wrapped_output(const Case& call, const Tensor& expected) {
  QNPU_LET(defined, define_case(call));
  QNPU_LET(wrapped, expected.clone());
  const Operands in = defined.operands();
  // TFLite's rule casts to int32 before it clamps, and x86 gives the lowest int32 for any excess.
  const auto* quantize = defined.definition.params_if<Quantize::Params>();
  const bool casts_first = quantize != nullptr && !quantize->rule.ties_to_even;
  const std::int64_t count = defined.definition.has_step() ? expected.elements() : 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Step step = defined.definition.step(in, i);
    if (step.has_multiplier && step.real_bias == 0) {
      wrapped.set(i, wrapped_code(step));
    } else if (casts_first && (is_nan(in[0].value(i)) || step.unclamped == lowest<std::int32_t> ||
                               step.unclamped == highest<std::int32_t>)) {
      const std::int64_t code = std::int64_t{lowest<std::int32_t>} + step.stage.zero_point;
      wrapped.set(i, step.stage.bounds.clamp(low_32_bits(code)));
    }
  }
  return wrapped;
}

}  // namespace qnpu::detail
