// log_softmax along one axis.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "qnpu/spec/fixed_functions.hpp"
#include "qnpu/spec/lines.hpp"
#include "qnpu/spec/softmax.hpp"
#include "qnpu/spec/values.hpp"

namespace qnpu {
namespace detail {

inline double log_sum_exp(const Elements& input, const Lines& lines, std::int64_t line) {
  const std::int64_t first = lines.start_of(line);
  double largest = input.real(first);
  for (std::int64_t i = 1; i < lines.count; ++i) {
    largest = larger(largest, input.real(first + i * lines.inner));
  }
  double sum = 0;
  for (std::int64_t i = 0; i < lines.count; ++i) {
    sum += std::exp(input.real(first + i * lines.inner) - largest);
  }
  return largest + std::log(sum);
}

}  // namespace detail

/// For 8 bits: TFLite's fixed point, or the float32 table of its optimized kernel.
struct LogSoftmaxParams : Lines {
  Bounds bounds = {};
  /// The multiplier and the radius of the exponentials.
  SoftmaxParams powers = {};
  /// That multiplier's inverse.
  Multiplier inverse = {};
  /// For the form `float_table`, and otherwise 0; with the powers by distance.
  float input_scale = 0;
  float output_scale = 0;
  std::array<float, 256> float_powers = {};

  bool is_in_float() const { return input_scale > 0; }

  /// In that form a result is `float_scale() x code - float_offset(...)`, in the output's steps.
  float float_scale() const { return detail::over(input_scale, output_scale); }
  /// For the line whose codes are `code_at(i)`. The order of its sum matters.
  template <class CodeAt>
  float float_offset(CodeAt code_at, std::int64_t largest) const {
    using namespace detail;
    float sum = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      sum = plus(sum, float_powers[static_cast<std::size_t>(largest - code_at(i))]);
    }
    const float logarithm = to_float(opaque(std::log(widen(sum))));
    return over(plus(times(input_scale, to_float(largest)), logarithm), output_scale);
  }
  std::int32_t float_code(std::int64_t own, float offset) const {
    using namespace detail;
    const float steps = minus(times(float_scale(), to_float(own)), offset);
    return bounds.clamp(round_steps(steps, /*ties_to_even=*/true) + bounds.high);
  }

  /// The logarithm of a line's sum as Q5.26, and the distance from which codes are the lowest.
  struct LogSum {
    std::int32_t logarithm = 0;
    std::int32_t cutoff = 0;
  };

  /// These are for a code that lies `distance` below its line's largest.
  std::int32_t term(std::int32_t distance) const {
    return reference::softmax_term(reference::softmax_power(powers, distance));
  }
  std::int32_t code(std::int32_t distance, LogSum line) const {
    if (distance >= line.cutoff) {
      return bounds.low;
    }
    const std::int64_t gap =
        std::int64_t{qnpu::requantize(-distance, powers.multiplier)} - line.logarithm;
    return bounds.clamp(shift_right(gap, 22, Direction::nearest_away) + bounds.high);
  }

  LogSum log_sum(std::int64_t sum) const {
    const std::int32_t logarithm = reference::log_of_sum(detail::saturate<std::int32_t>(sum));
    const std::int32_t reach = qnpu::requantize(logarithm - detail::power_of_two(31), inverse);
    return {logarithm, detail::smaller(powers.radius + 1, -reach)};
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const Elements codes = in[0];
    const Interval lines = part.of(total());
    for (std::int64_t line = lines.begin; line < lines.end; ++line) {
      const std::int64_t first = start_of(line);
      const std::int64_t stop = first + count * inner;
      std::int64_t largest = codes[first];
      for (std::int64_t at = first; at < stop; at += inner) {
        largest = detail::larger(largest, codes[at]);
      }
      if (is_in_float()) {
        const float offset =
            float_offset([&](std::int64_t i) { return codes[first + i * inner]; }, largest);
        for (std::int64_t at = first; at < stop; at += inner) {
          write_code(out[0].dtype, out[0].data, at, float_code(codes[at], offset));
        }
        continue;
      }
      std::int64_t sum = 0;
      for (std::int64_t at = first; at < stop; at += inner) {
        sum += term(static_cast<std::int32_t>(largest - codes[at]));
      }
      const LogSum shared = log_sum(sum);
      for (std::int64_t at = first; at < stop; at += inner) {
        const auto distance = static_cast<std::int32_t>(largest - codes[at]);
        write_code(out[0].dtype, out[0].data, at, code(distance, shared));
      }
    }
  }

  double real(const Operands& in, std::int64_t position) const {
    return in[0].real(position) - detail::log_sum_exp(in[0], *this, line_of(position));
  }
  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit /*visit*/) const {}
};

/// In fixed point, the output has the scale 1/16, and its highest code as zero point.
struct LogSoftmax {
  std::int64_t axis = -1;

  static constexpr const char* name() { return "log_softmax"; }
  static constexpr Port inputs[] = {{"the input", ports::bytes, Scales::one}};
  static constexpr Signature signature = {
      inputs, ports::scaled_output, {"fixed_point float_table", ""}};
  template <class List>
  void attributes(List& list) {
    list.optional("axis", axis);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 3; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }

  Result<LogSoftmaxParams> derive(const TensorInfo& input, const TensorInfo& output,
                                  const Engine& engine) const {
    using namespace detail;
    QNPU_TRY(check_elementwise(name(), input, output));
    QNPU_LET(lines, Lines::of(name(), input.shape, axis));
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, input.dtype));
    QNPU_TRY(check_dtype(name(), "the output", output.dtype, input.dtype));
    LogSoftmaxParams params{lines, bounds_of(output.dtype)};
    QNPU_TRY(check_fixed_output(name(), output, 16, params.bounds.high));
    if (rule.form == signature.words.forms.find("float_table")) {
      params.input_scale = smaller(input.quant.scale(), 0x1p100F);
      params.output_scale = output.quant.scale();
      for (std::size_t i = 0; i < params.float_powers.size(); ++i) {
        const float exponent = times(-params.input_scale, static_cast<float>(i));
        params.float_powers[i] = to_float(opaque(std::exp(widen(exponent))));
      }
    }
    const double scale = times(widen(input.quant.scale()), 0x1p26);
    const Multiplier forward = quantize_multiplier(clamped(scale, 1.0, 0x1p31 - 1));
    params.powers.multiplier = forward;
    params.powers.radius = saturate<std::int32_t>(
        shift_right(std::int64_t{31} << 26, forward.shift, Direction::floor));
    params.inverse = quantize_multiplier(over(1.0, forward.value()));
    return params;
  }
};

inline Result<Reals> reals_of(const LogSoftmax& op, Inputs inputs, const TensorInfo& output) {
  QNPU_TRY(check_elementwise(op.name(), inputs[0], output));
  QNPU_LET(lines, Lines::of(op.name(), output.shape, op.axis));
  return detail::reals_by_line(lines, detail::log_sum_exp,
                               [](double real, double shared) { return real - shared; });
}

}  // namespace qnpu
