// table: any function of one code, as TOSA's TABLE looks it up.
#pragma once

#include <cstdint>

#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

/// Between the 513 entries of a table for int16, with 7 bits after the point.
template <class Entries>
constexpr std::int32_t interpolated_entry(const Entries& entries, std::int32_t code) {
  const std::int32_t place = code + 32768;
  const auto base = static_cast<std::int32_t>(entries[place >> 7]);
  const auto next = static_cast<std::int32_t>(entries[(place >> 7) + 1]);
  return base * 128 + (next - base) * (place & 127);
}

struct LookupParams {
  DType input = DType::int8;

  Step step(const Operands& in, std::int64_t position) const {
    const auto code = static_cast<std::int32_t>(in[0][position]);
    return Step::of_code(is_8_bit(input) ? in[1][code - lowest_code(input)]
                                         : interpolated_entry(in[1], code));
  }
  static constexpr Exact real = {};
};

/// The table has the input's type, and starts with the entry of the lowest code. For 8 bits it has
/// 256 entries, which are the output. For int16 it has one for every 128th code and one beyond, and
/// the output is int32. Scales play no part.
struct Lookup {
  static constexpr const char* name() { return "table"; }
  static constexpr Port inputs[] = {{"the input", ports::codes, Scales::at_most_one},
                                    {"the table", ports::codes, Scales::unread, Port::constant}};
  static constexpr Port outputs[] = {{"the output", ports::wide_codes, Scales::at_most_one}};
  static constexpr Signature signature = {inputs, outputs, ports::no_rules};
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input,
                                              const TensorInfo& /*table*/) {
    return same_shape(name(), input);
  }

  static constexpr Result<LookupParams> derive(const TensorInfo& input, const TensorInfo& table,
                                               const TensorInfo& output, const Engine& /*engine*/) {
    const bool is_plain = is_8_bit(input.dtype);
    QNPU_TRY(check_elementwise(name(), input, output));
    QNPU_TRY(check_dtype(name(), "the table", table.dtype, input.dtype));
    QNPU_TRY(check_same_shape(name(), "the table", table.shape, {is_plain ? 256 : 513}));
    QNPU_TRY(
        check_dtype(name(), "the output", output.dtype, is_plain ? input.dtype : DType::int32));
    return LookupParams{input.dtype};
  }
};

}  // namespace qnpu
