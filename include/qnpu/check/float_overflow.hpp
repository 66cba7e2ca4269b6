// A group that the engine runs in float32, on codes whose real values do not fit that type. An
// attention mask of the lowest float gets such a scale.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "qnpu/check/close.hpp"
#include "qnpu/model/case.hpp"

namespace qnpu::detail {

/// The scales alone settle nearly every tensor. A code is less than 2^16 from its zero point.
inline bool has_huge_scale(const QuantParams& quant) {
  bool is_huge = false;
  for (std::int64_t i = 0; i < quant.scale_count(); ++i) {
    is_huge = is_huge || quant.scale(i) > highest<float> * 0x1p-16F;
  }
  return is_huge;
}

/// The first input that holds a code which the engine dequantizes to an infinity.
inline std::optional<std::size_t> overflowing_input(const Case& call, const DefinedCase& defined) {
  const Operands in = defined.operands();
  for (std::size_t input = 0; input < in.size(); ++input) {
    const Tensor& codes = call.inputs[input];
    const bool may_overflow =
        codes.has_data() && holds_scaled_codes(codes.info()) &&
        has_huge_scale(codes.info().quant) &&
        (defined.definition.params_if<DoubleParams>() != nullptr || may_run_in_float(call));
    for (std::int64_t i = 0, count = may_overflow ? codes.elements() : 0; i < count; ++i) {
      if (!is_finite(to_float(in[input].real(i)))) {
        return input;
      }
    }
  }
  return std::nullopt;
}

/// Sets the codes of `output` that those infinities make infinite or NaN. ONNX Runtime quantizes
/// NaN to the lowest code.
inline Status overflow_in_float(Case call, const Operands& in, Tensor& output) {
  const auto floats_like = [](const Tensor& tensor) {
    return TensorInfo{DType::float32, tensor.info().shape, {}, tensor.info().layout};
  };
  for (std::size_t input = 0; input < in.size(); ++input) {
    if (holds_scaled_codes(in[input].info())) {
      QNPU_LET(reals, Tensor::allocate(floats_like(call.inputs[input])));
      for (std::int64_t i = 0; i < reals.elements(); ++i) {
        reals.set(i, in[input].real(i));
      }
      call.inputs[input] = reals;
    }
  }
  const InDouble result{output.info()};
  call.outputs[0] = Tensor(floats_like(output));
  call.engine = call.engine.with_double(UsesDouble::always);
  QNPU_LET(results, run_case(call));
  const bool has_codes = !is_float(output.info().dtype);
  for (std::int64_t i = 0; i < output.elements(); ++i) {
    if (const double real = results[0].get(i); !is_finite(real)) {
      output.set(i, result.stored(has_codes && is_nan(real) ? lowest<double> : real, i));
    }
  }
  return {};
}

}  // namespace qnpu::detail
