// qnpu.Tensor: an array of codes, and what they stand for.
#pragma once

#include "arrays.hpp"

namespace qnpu::python {

/// The keywords that describe a tensor. Those that were left out, or are None, are not valid.
struct Description {
  nb::handle scale;
  nb::handle zero_point;
  nb::handle dtype;
  nb::handle axis;
  nb::handle block;
  nb::handle layout;

  bool has_quantization() const { return scale || zero_point || axis || block; }

  /// `info` with all that is given but the type, which depends on the elements.
  Tensor applied_to(TensorInfo info) const;
};

struct PythonTensor {
  nb::object codes;
  /// Without elements.
  Tensor description;

  const QuantParams& quant() const { return description.info().quant; }
};

/// Null for any other object.
const PythonTensor* tensor_in(nb::handle object);

inline nb::handle unless_none(nb::handle value) {
  return value.is_none() ? nb::handle() : value;
}

/// The refusal names `key`.
std::int64_t integer_from(nb::handle value, const char* key);
double real_from(nb::handle value, const char* key);
Layout layout_named(std::string_view text);

/// A Tensor or an array, which must outlive the result.
Operand input_from(nb::handle object);
Operand output_from(nb::handle object);

/// NumPy's reals are float64 unless told otherwise, and every engine's are float32.
Operand as_float32(const Operand& reals);
/// For what must be real numbers. A list of Python's may hold whole ones.
Operand reals_from(nb::handle object);

/// A Tensor, or the array itself where the description says no more than that does.
nb::object result_of(const nb::object& array, const Tensor& description);

/// None, a number or an array.
nb::object scale_of(const TensorInfo& tensor);
nb::object zero_point_of(const TensorInfo& tensor);
nb::tuple tuple_of(const Dims& dims);

}  // namespace qnpu::python
