// quantize and dequantize whose real numbers are float16 or bfloat16. They work in float32.
#pragma once

#include <type_traits>

#include "qnpu/layout/convert.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// `Real` is `Half`, `BFloat16`, or with interop/eigen.hpp one of Eigen's two types.
template <class Real, class Out, class = std::enable_if_t<detail::is_half(dtype_of<Real>)>>
Status quantize(const TensorView<Real>& input, const TensorView<Out>& output,
                const Options& options = {}) {
  static_assert(detail::is_code_type(dtype_of<Out>), "not a type of codes");
  return convert(input, output, options).in("quantize");
}

template <class In, class Real, class = std::enable_if_t<detail::is_half(dtype_of<Real>)>>
Status dequantize(const TensorView<In>& input, const TensorView<Real>& output,
                  const Options& options = {}) {
  static_assert(detail::is_code_type(dtype_of<In>), "not a type of codes");
  return convert(input, output, options).in("dequantize");
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
