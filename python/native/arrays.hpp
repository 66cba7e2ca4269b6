// NumPy arrays as views, and the reverse. NumPy's own C interface makes and reads an array several
// times faster than DLPack does, which is most of the time of a small call.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "qnpu/io/error.hpp"
#include "qnpu/model/tensor.hpp"

namespace qnpu::python {

namespace nb = nanobind;
using namespace io;

/// Raises TypeError, as `refuse` raises ValueError.
template <class... Parts>
[[noreturn]] void refuse_type(Parts... parts) {
  throw nb::type_error(joined(parts...).c_str());
}

/// The refusal names `key`.
std::string_view text_from(nb::handle value, const char* key);

void import_numpy();

bool is_array(nb::handle object);

/// A name, or a type of NumPy, ml_dtypes or PyTorch.
DType dtype_from(nb::handle type);

/// Where a type is neither NumPy's nor that of an installed ml_dtypes, its elements lie in this
/// one: an integer's value, or a float's bits.
DType storage_of(DType dtype);

/// An array on the object's own memory, unless that is misaligned or byte-swapped, or it is a list.
nb::object array_from(nb::handle object);
/// The same for a destination, which is refused where it would have to be copied.
nb::object writable_array_from(nb::handle object);

nb::object new_array(DType dtype, const Shape& shape);
nb::object cast_array(nb::handle array, DType dtype);

/// An array has a byte for each element of a packed type, so such a view is only for `Operand`.
AnyView view_of(nb::handle array);

/// An array as the library's kernels need it: dense, and packed if its type is.
class Operand {
 public:
  /// One that is left out.
  Operand() = default;
  Operand(nb::object array, const AnyView& described) : view(described), array_(std::move(array)) {}

  const nb::object& array() const { return array_; }
  bool is_dense() const;

  // These three need no GIL.

  AnyView dense_input();
  /// `store` completes the array afterwards.
  void* dense_output();
  void store();

  /// It shares the elements if they are dense.
  Tensor as_tensor();

  AnyView view;

 private:
  nb::object array_;
  std::optional<Tensor> staged_;
};

/// Refuses destinations that have an element in common. They may interleave.
void refuse_shared_elements(Span<const Operand> outputs);

/// On a new array.
Operand new_operand(const TensorInfo& info);

/// A new array with the tensor's elements.
nb::object array_of(const Tensor& tensor);
/// An array that shares them, for a tensor that nothing else will read.
nb::object array_on(const Tensor& tensor);
void copy_into(Operand& target, const Tensor& tensor);

}  // namespace qnpu::python
