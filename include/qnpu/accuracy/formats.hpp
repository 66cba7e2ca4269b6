// The error that number formats leave in a tensor, which may come a piece at a time.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "qnpu/model/quantize_arrays.hpp"

namespace qnpu {

struct FormatError {
  std::int64_t elements = 0;
  double bits = 0;
  double squared_values = 0;
  double squared_errors = 0;
  double largest = 0;

  FormatError& operator+=(const FormatError& other) {
    elements += other.elements;
    bits += other.bits;
    squared_values += other.squared_values;
    squared_errors += other.squared_errors;
    largest = detail::larger(largest, other.largest);
    return *this;
  }

  double bits_per_weight() const { return bits / static_cast<double>(elements); }
  /// Not finite where the format overflowed.
  double rms() const { return std::sqrt(squared_errors / static_cast<double>(elements)); }
  /// As a share of the tensor's own RMS.
  double relative_rms() const {
    return squared_values > 0 ? std::sqrt(squared_errors / squared_values) : rms();
  }
};

inline namespace QNPU_BUILD {

/// Of a dense float32 tensor, or of some whole blocks of one. NVFP4 needs the `largest_magnitude`
/// of the whole.
template <class Deferred = void>
Result<FormatError> format_error(const Format& format, const TensorView<const float>& reals,
                                 float largest_magnitude, const Options& options = {}) {
  using namespace detail;
  FormatArrays given;
  if (format.has_tensor_scale()) {
    const float scale = tensor_scale_of(format.rules.tensor_scale, largest_magnitude);
    QNPU_LET(tensor_scale, Tensor::copy_of({&scale, {DType::float32, {}}}));
    given["tensor_scale"] = tensor_scale;
  }
  QNPU_LET(arrays, quantize_arrays<Deferred>(format, reals, given, options));
  QNPU_LET(back, dequantize_arrays<Deferred>(format, arrays, DType::float32, options));
  FormatError error;
  error.elements = reals.elements();
  // An unsigned type's fixed zero point, and a signed one's 0, need not be stored.
  const Tensor* scales = find_array(arrays, "scales");
  const int zero_point_bits = format.scaling == Scaling::range ? bits_of(format.element) : 0;
  error.bits = static_cast<double>(
      format.gguf != nullptr
          ? 8 * format.code_bytes(error.elements)
          : error.elements * bits_of(format.element) +
                (scales != nullptr ? 8 * scales->bytes() + zero_point_bits * scales->elements()
                                   : 0));
  const auto* values = static_cast<const float*>(back.data());
  for (std::int64_t i = 0; i < error.elements; ++i) {
    const auto real = static_cast<double>(reals.data[i]);
    const double miss = std::abs(static_cast<double>(values[i]) - real);
    error.squared_values += real * real;
    error.squared_errors += miss * miss;
    error.largest = larger(error.largest, miss);
  }
  error.largest = is_finite(error.squared_errors) ? error.largest : HUGE_VAL;
  return error;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
