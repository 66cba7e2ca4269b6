// quantize_float: real numbers over a scale, rounded to a float of 8, 6 or 4 bits.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/core/memory.hpp"
#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/quantize.hpp"

namespace qnpu {

/// ONNX's QuantizeLinear to such a type. With a scale of 1 it is a cast.
/// `Dequantize` is its inverse.
struct QuantizeFloat {
  /// Whether what is too large becomes the largest value, in place of infinity or NaN.
  bool saturate = true;

  struct Params : QuantizeParams {
    bool saturate = true;

    void run(const Operands& in, Outputs out, Part part, void* /*scratch*/) const {
      const SmallFloat codec(out[0].dtype);
      const Interval range = part.of(channels.elements(), memory_alignment);
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        const float steps =
            detail::over(detail::to_float(in[0].value(i)), quant.scale(index_of(i)));
        write_bits(out[0].dtype, out[0].data, i, codec.encode(detail::widen(steps), saturate));
      }
    }
    static constexpr std::size_t scratch_bytes() { return 0; }
    static constexpr Exact real = {};
  };

  static constexpr const char* name() { return "quantize_float"; }
  static constexpr Port inputs[] = {{"the input", ports::reals_to_quantize, Scales::unread}};
  static constexpr Port outputs[] = {{"the output", ports::float_codes, Scales::blocks}};
  static constexpr Signature signature = {inputs, outputs, ports::no_rules};
  template <class List>
  void attributes(List& list) {
    list.optional("saturate", saturate);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }

  constexpr Result<Params> derive(const TensorInfo& input, const TensorInfo& output,
                                  const Engine& engine) const {
    Params params;
    QNPU_TRY(check_float_codes(name(), output));
    QNPU_TRY(params.describe(name(), input, output, output, bounds_of(DType::int8)));
    QNPU_TRY(params.follow(engine, name(), DType::int8));
    params.saturate = saturate;
    return params;
  }
};

}  // namespace qnpu
