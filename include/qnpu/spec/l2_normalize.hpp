// l2_normalize: each line over its Euclidean length.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "qnpu/spec/fixed_functions.hpp"
#include "qnpu/spec/lines.hpp"
#include "qnpu/spec/unary.hpp"
#include "qnpu/spec/values.hpp"

namespace qnpu {
namespace detail {

/// At least TFLite's epsilon.
inline double line_length(const Elements& input, const Lines& lines, std::int64_t line) {
  double sum = 0;
  for (std::int64_t i = 0; i < lines.count; ++i) {
    const double real = input.real(lines.start_of(line) + i * lines.inner);
    sum += real * real;
  }
  return larger(std::sqrt(sum), 1e-6);
}

}  // namespace detail

/// TFLite's fixed point, for 8 bits.
struct L2NormalizeParams : Lines {
  OutputStage stage = {};
  /// The output's 128 steps a unit go onto each code. Otherwise they go into the shift.
  bool is_lifted = false;

  std::int32_t code(std::int64_t steps, Multiplier inverse_length) const {
    return is_lifted ? stage(128 * steps, inverse_length)
                     : stage(steps, {inverse_length.mantissa, inverse_length.shift + 7});
  }

  static constexpr std::size_t scratch_bytes() { return 0; }
  void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
    const Elements codes = in[0];
    const Interval lines = part.of(total());
    for (std::int64_t line = lines.begin; line < lines.end; ++line) {
      const std::int64_t first = start_of(line);
      const std::int64_t stop = first + count * inner;
      std::int64_t squares = 0;
      for (std::int64_t at = first; at < stop; at += inner) {
        squares += codes.steps(at) * codes.steps(at);
      }
      const Multiplier inverse = reference::inverse_sqrt(detail::saturate<std::int32_t>(squares));
      for (std::int64_t at = first; at < stop; at += inner) {
        write_code(out[0].dtype, out[0].data, at, code(codes.steps(at), inverse));
      }
    }
  }

  double real(const Operands& in, std::int64_t position) const {
    return in[0].real(position) / detail::line_length(in[0], *this, line_of(position));
  }
  /// Its multiplier differs from line to line.
  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit visit) const {
    visit(Rescale::inner({}, stage.rounding));
  }
};

/// In fixed point, the output has the scale 1/128, and its middle code as zero point.
struct L2Normalize {
  std::int64_t axis = -1;

  static constexpr const char* name() { return "l2_normalize"; }
  static constexpr Port inputs[] = {{"the input", ports::bytes, Scales::one}};
  static constexpr Signature signature = {inputs, ports::scaled_output, {"fixed_point lifted", ""}};
  template <class List>
  void attributes(List& list) {
    list.optional("axis", axis);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 2; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }

  Result<L2NormalizeParams> derive(const TensorInfo& input, const TensorInfo& output,
                                   const Engine& engine) const {
    QNPU_TRY(check_elementwise(name(), input, output));
    QNPU_LET(lines, Lines::of(name(), input.shape, axis));
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, input.dtype));
    QNPU_TRY(check_dtype(name(), "the output", output.dtype, input.dtype));
    QNPU_TRY(check_fixed_output(name(), output, 128, bounds_of(output.dtype).low + 128));
    return L2NormalizeParams{lines, output_stage(rule, output), /*is_lifted=*/rule.form == 1};
  }
};

inline Result<Reals> reals_of(const L2Normalize& op, Inputs inputs, const TensorInfo& output) {
  QNPU_TRY(check_elementwise(op.name(), inputs[0], output));
  QNPU_LET(lines, Lines::of(op.name(), output.shape, op.axis));
  return detail::reals_by_line(lines, detail::line_length,
                               [](double real, double length) { return real / length; });
}

}  // namespace qnpu
