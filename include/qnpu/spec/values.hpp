// What the operators share that take quantized codes, plain integers and floats alike.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "qnpu/spec/in_double.hpp"
#include "qnpu/spec/lines.hpp"

namespace qnpu {

namespace ports {

inline constexpr PortTypes numbers = {
    wide_codes.set | indices.set |
        type_set<DType::uint16, DType::uint32, DType::float32, DType::float16, DType::boolean>,
    "bool, float16, float32, int64 or an integer of 8 to 32 bits"};
inline constexpr Port number_input[] = {{"the input", numbers, Scales::any}};
inline constexpr Port number_output[] = {{"the output", numbers, Scales::any}};

}  // namespace ports

/// Engines ignore a scale on a wider integer.
constexpr bool holds_scaled_codes(const TensorInfo& tensor) {
  return is_integer(tensor.dtype) && bits_of(tensor.dtype) <= 16 && !tensor.quant.empty();
}

namespace detail {

/// Each such operator's first form is `codes`: it works on the integers as they are stored, and
/// wraps.
inline constexpr int codes_form = 0;

/// The engine's rule where a tensor is quantized. Plain integers are the same in every engine, and
/// need none. Floats are left to the operator's `reals_of`.
QNPU_NOINLINE inline Result<Chosen> choose_value_rule(
    const Engine& engine, const char* op, const Vocabulary& words,
    std::initializer_list<const TensorInfo*> tensors) {
  bool is_quantized = false;
  for (const TensorInfo* tensor : tensors) {
    if (is_float(tensor->dtype)) {
      return unsupported(op, "the engine {} has no arithmetic for such {} tensors", engine.name,
                         name(tensor->dtype));
    }
    is_quantized = is_quantized || holds_scaled_codes(*tensor);
  }
  if (!is_quantized) {
    return Chosen{};
  }
  QNPU_LET(rule, choose_rule(engine, op, words, (*tensors.begin())->dtype));
  for (const TensorInfo* tensor : tensors) {
    QNPU_TRY(check_per_tensor(op, "each tensor", *tensor));
    if (rule.form != codes_form && tensor->dtype != DType::boolean) {
      QNPU_TRY(check_port(op, {"each tensor", ports::codes, Scales::one}, *tensor));
    }
  }
  return rule;
}

/// The low bits of `value`, as the type holds them.
inline std::int64_t wrapped_to(DType dtype, std::uint64_t value) {
  if (dtype == DType::boolean) {
    return value != 0 ? 1 : 0;
  }
  const int unused = 64 - bits_of(dtype);
  return is_signed(dtype) ? static_cast<std::int64_t>(value << unused) >> unused
                          : static_cast<std::int64_t>(value << unused >> unused);
}

/// `finish(real, shared)` of each element, where `share(input, lines, line)` is the same for a
/// line.
template <class Share, class Finish>
Reals reals_by_line(const Lines& lines, Share share, Finish finish) {
  const auto fill = [=](const Operands& in, Interval range, double* results) {
    std::int64_t known = -1;
    double shared = 0;
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      if (const std::int64_t line = lines.line_of(i); line != known) {
        shared = share(in[0], lines, line);
        known = line;
      }
      *results++ = finish(in[0].real(i), shared);
    }
  };
  return Reals{fill}.with_margin(summation_margin(lines.count));
}

}  // namespace detail
}  // namespace qnpu
