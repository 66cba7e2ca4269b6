// What an engine's own code gives where it overflows. qnpu computes the true value there, and a
// kernel that has either agrees with the engine.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "qnpu/check/float_overflow.hpp"
#include "qnpu/model/case.hpp"

namespace qnpu::detail {

constexpr std::int32_t low_32_bits(std::int64_t value, int left_shift = 0) {
  return static_cast<std::int32_t>(static_cast<std::uint64_t>(value) << left_shift);
}

/// These also shift the accumulator left before they multiply.
constexpr bool rounds_twice(Rounding rounding) {
  return rounding == Rounding::double_round || rounding == Rounding::double_round_up;
}

inline std::int64_t largest_code(const Elements& codes, std::int64_t first, std::int64_t count) {
  std::int64_t largest = codes[first];
  for (std::int64_t i = first; i < first + count; ++i) {
    largest = larger(largest, codes[i]);
  }
  return largest;
}

/// Whether the last multiplier of TFLite's sum reaches 1.
inline bool is_overscaled_sum(const Definition& definition) {
  const auto* sum = definition.params_if<BinaryParams>();
  return sum != nullptr && sum->form == BinaryForm::lifted && sum->multiplier.shift > 0;
}

/// The code where the accumulator, its left shift and the rescaled value all wrap in 32 bits.
inline std::int32_t wrapped_code(const Step& step) {
  const OutputStage& stage = step.stage;
  const bool is_scheme = stage.formula == Formula::scheme;
  const bool shifts_first = is_scheme && !step.is_wide && rounds_twice(stage.rounding);
  Multiplier multiplier = step.multiplier;
  const int left = shifts_first ? clamped<std::int32_t>(multiplier.shift, 0, 32) : 0;
  multiplier.shift -= left;
  const std::int64_t accumulator =
      step.is_wide ? step.accumulator() : low_32_bits(step.accumulator(), left);
  const std::int64_t code = stage.unclamped(accumulator, multiplier);
  return stage.bounds.clamp(is_scheme && !is_float(stage.rounding) ? low_32_bits(code) : code);
}

/// TFLite's sum divides by a negative power of two where its last multiplier reaches 1. On x86 that
/// is a shift by 32 less the power, and one step more for any sum that is not negative.
inline std::int32_t wrapped_sum(const Step& step) {
  const std::int32_t high = saturating_rounding_doubling_high_mul(
      low_32_bits(step.accumulator()), static_cast<std::int32_t>(step.multiplier.mantissa));
  const int count = -step.multiplier.shift & 31;
  return step.stage.bounds.clamp(std::int64_t{high >> count} + (high >= 0 ? 1 : 0) +
                                 step.stage.zero_point);
}

/// An int16 softmax shifts each distance left, and x86 takes the count of a shift modulo 32.
inline void wrap_softmax(SoftmaxParams params, const Elements& codes, Tensor& output) {
  const Multiplier own = std::exchange(params.multiplier, quantize_multiplier(1.0));
  std::vector<reference::SoftmaxTables> tables(1);
  tables[0].fill(params.table_precision);
  std::vector<std::int64_t> steps(static_cast<std::size_t>(params.depth));
  for (std::int64_t first = 0; first < output.elements(); first += params.depth) {
    const std::int64_t largest = largest_code(codes, first, params.depth);
    for (std::int64_t i = 0; i < params.depth; ++i) {
      const std::int32_t shifted = low_32_bits(codes[first + i] - largest, own.shift & 31);
      steps.data()[i] = clamped(qnpu::requantize(shifted, {own.mantissa, 0}), -65535, 0);
    }
    reference::softmax_row(params, tables.data(), steps.data(), DType::int16, 0,
                           [&](std::int64_t i, std::int32_t code) { output.set(first + i, code); });
  }
}

/// The first output with every overflow wrapped, from `expected`, which holds the true values.
inline Result<Tensor> wrapped_output(const Case& call, const Tensor& expected) {
  QNPU_LET(defined, define_case(call));
  QNPU_LET(wrapped, expected.clone());
  const Operands in = defined.operands();
  if (overflowing_input(call, defined)) {
    QNPU_TRY(overflow_in_float(call, in, wrapped));
    return wrapped;
  }
  if (const auto* softmax = defined.definition.params_if<SoftmaxParams>();
      softmax != nullptr && softmax->is_int16 && softmax->multiplier.shift > 0) {
    wrap_softmax(*softmax, in[0], wrapped);
  }
  // TFLite's rule casts to int32 before it clamps, and x86 gives the lowest int32 for any excess.
  const auto* quantize = defined.definition.params_if<Quantize::Params>();
  const bool casts_first = quantize != nullptr && !quantize->rule.ties_to_even;
  const std::int64_t count = defined.definition.has_step() ? expected.elements() : 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Step step = defined.definition.step(in, i);
    if (step.has_multiplier && step.real_bias == 0) {
      wrapped.set(i,
                  is_overscaled_sum(defined.definition) ? wrapped_sum(step) : wrapped_code(step));
    } else if (casts_first && (is_nan(in[0].value(i)) || step.unclamped == lowest<std::int32_t> ||
                               step.unclamped == highest<std::int32_t>)) {
      const std::int64_t code = std::int64_t{lowest<std::int32_t>} + step.stage.zero_point;
      wrapped.set(i, step.stage.bounds.clamp(low_32_bits(code)));
    }
  }
  return wrapped;
}

}  // namespace qnpu::detail
