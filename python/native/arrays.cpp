#include "arrays.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <vector>

#include "qnpu/interop/dlpack.hpp"
#include "qnpu/io/names.hpp"
#include "qnpu/layout/convert.hpp"

namespace qnpu::python {
namespace {

PyArrayObject* numpy_array(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

nb::object checked(PyObject* made) {
  if (made == nullptr) {
    nb::raise_python_error();
  }
  return nb::steal(made);
}

QNPU_NOINLINE std::optional<DType> dtype_by_name(PyArray_Descr* elements) {
  const nb::handle type(reinterpret_cast<PyObject*>(elements));
  return parse_dtype(nb::cast<std::string>(type.attr("name")));
}

QNPU_INLINE std::optional<DType> dtype_of_elements(PyArray_Descr* elements) {
  static std::array<std::optional<DType>, NPY_USERDEF> builtin;
  const auto number = static_cast<std::size_t>(elements->type_num);
  if (number >= builtin.size()) {
    return dtype_by_name(elements);
  }
  if (!builtin[number]) {
    builtin[number] = dtype_by_name(elements);
  }
  return builtin[number];
}

/// A new reference, since NumPy's constructors take one over.
PyArray_Descr* elements_of(DType dtype) {
  static std::array<PyObject*, dtype_count> known;
  PyObject*& found = known[static_cast<std::size_t>(dtype)];
  if (found == nullptr) {
    nb::object type = nb::str(name(storage_of(dtype)));
    if (storage_of(dtype) != dtype) {
      try {
        type = nb::getattr(nb::module_::import_("ml_dtypes"), name(dtype), type);
      } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_ImportError)) {
          throw;
        }
      }
    }
    found = nb::module_::import_("numpy").attr("dtype")(type).release().ptr();
  }
  Py_INCREF(found);
  return reinterpret_cast<PyArray_Descr*>(found);
}

template <class T>
nb::object owner_of(const T& value) {
  return nb::capsule(new T(value), [](void* held) noexcept { delete static_cast<T*>(held); });
}

/// On memory that `owner` keeps, or with neither on new memory.
nb::object array_at(void* data, DType dtype, const Shape& shape, nb::object owner) {
  std::array<npy_intp, max_rank> extents = {};
  std::copy(shape.begin(), shape.end(), extents.begin());
  nb::object array =
      checked(PyArray_NewFromDescr(&PyArray_Type, elements_of(dtype), shape.rank(), extents.data(),
                                   nullptr, data, owner ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (owner) {
    PyArray_SetBaseObject(numpy_array(array), owner.release().ptr());
  }
  return array;
}

/// Unlike `numpy.from_dlpack`, this knows bfloat16 and the small floats.
nb::object array_from_dlpack(nb::handle object) {
  using Imported = nb::ndarray<nb::ro, nb::device::cpu>;
  Imported imported;
  nb::ndarray<> writable;
  if (!nb::try_cast(object, imported, /*convert=*/false)) {
    refuse_type("this ", nb::inst_name(object).c_str(), " does not share its elements through",
                " DLPack; it must be plain numbers in the host's memory");
  }
  const nb::dlpack::dtype type = imported.dtype();
  const DType dtype = require(from_dlpack(DLDataType{type.code, type.bits, type.lanes}));
  std::vector<npy_intp> extents;
  std::vector<npy_intp> strides;
  for (std::size_t axis = 0; axis < imported.ndim(); ++axis) {
    extents.push_back(static_cast<npy_intp>(imported.shape(axis)));
    strides.push_back(imported.stride(axis) * size_of(dtype));
  }
  PyArray_Descr* elements = elements_of(dtype);
  if (dtype_of_elements(elements) != dtype) {
    Py_DECREF(reinterpret_cast<PyObject*>(elements));
    refuse_type("an array of ", name(dtype), " needs the package ml_dtypes");
  }
  const int flags = nb::try_cast(object, writable, /*convert=*/false) ? NPY_ARRAY_WRITEABLE : 0;
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, elements, static_cast<int>(extents.size()), extents.data(), strides.data(),
      const_cast<void*>(imported.data()), flags, nullptr));
  PyArray_SetBaseObject(numpy_array(array), owner_of(imported).release().ptr());
  return array;
}

/// PyTorch may negate a tensor by a flag alone, which DLPack drops.
bool is_negated(nb::handle object) {
  return nb::hasattr(object, "is_neg") && object.attr("is_neg")().is(Py_True);
}

nb::object shared_array_from(nb::handle object) {
  if (is_array(object)) {
    return nb::borrow(object);
  }
  if (!nb::hasattr(object, "__dlpack__")) {
    return {};
  }
  if (!is_negated(object)) {
    return array_from_dlpack(object);
  }
  nb::object copy = array_from_dlpack(object.attr("resolve_neg")());
  PyArray_CLEARFLAGS(numpy_array(copy), NPY_ARRAY_WRITEABLE);
  return copy;
}

/// Whether a view, whose strides count elements, can describe it.
bool is_plain(nb::handle object) {
  PyArrayObject* array = numpy_array(object);
  const npy_intp size = PyArray_ITEMSIZE(array);
  const npy_intp* strides = PyArray_STRIDES(array);
  return PyArray_ISBEHAVED_RO(array) &&
         (PyArray_IS_C_CONTIGUOUS(array) ||
          std::all_of(strides, strides + PyArray_NDIM(array),
                      [size](npy_intp stride) { return size > 0 && stride % size == 0; }));
}

/// The same elements as plain bytes or numbers, which `convert` only copies.
AnyView without_meaning(AnyView view) {
  view.dtype = is_packed(view.dtype) ? DType::uint8 : view.dtype;
  view.quant = {};
  view.layout = Layout::any;
  return view;
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) {
    nb::raise_python_error();
  }
}

std::string_view text_from(nb::handle value, const char* key) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) {
    PyErr_Clear();
    refuse_type(key, " must be a string, and is ", excerpt(nb::repr(value).c_str()));
  }
  return {text, static_cast<std::size_t>(size)};
}

bool is_array(nb::handle object) {
  return PyArray_Check(object.ptr()) != 0;
}

DType dtype_from(nb::handle type) {
  if (nb::isinstance<nb::str>(type)) {
    return dtype_named(std::string(text_from(type, "dtype")));
  }
  PyArray_Descr* elements = nullptr;
  if (PyArray_DescrConverter(type.ptr(), &elements) == 0) {
    PyErr_Clear();
    const std::string text = nb::str(type).c_str();  // such as "torch.int8"
    return dtype_named(text.substr(text.rfind('.') + 1));
  }
  const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(elements));
  const std::optional<DType> found = dtype_of_elements(elements);
  return found ? *found : dtype_named(nb::str(owner).c_str());
}

DType storage_of(DType dtype) {
  if (is_integer(dtype) && is_packed(dtype)) {
    return is_signed(dtype) ? DType::int8 : DType::uint8;
  }
  if (dtype == DType::bfloat16) {
    return DType::uint16;
  }
  return is_float(dtype) && bits_of(dtype) <= 8 ? DType::uint8 : dtype;
}

nb::object array_from(nb::handle object) {
  nb::object array = shared_array_from(object);
  if (!array.is_valid()) {
    array = checked(PyArray_FromAny(object.ptr(), nullptr, 0, 0, 0, nullptr));
  }
  PyArray_Descr* elements = PyArray_DESCR(numpy_array(array));
  const std::optional<DType> dtype = dtype_of_elements(elements);
  if (!dtype) {
    refuse_type("an array of numbers is needed, and this ", nb::inst_name(object).c_str(),
                " holds ", nb::str(nb::object(array.attr("dtype"))).c_str());
  }
  return is_plain(array) ? array : cast_array(array, *dtype);
}

nb::object writable_array_from(nb::handle object) {
  nb::object array = shared_array_from(object);
  if (!array.is_valid()) {
    refuse_type("out must be an array, and is a ", nb::inst_name(object).c_str());
  }
  if (!PyArray_ISWRITEABLE(numpy_array(array)) || !is_plain(array)) {
    refuse("out must be writable, aligned, and in this machine's byte order");
  }
  return array_from(array);
}

nb::object new_array(DType dtype, const Shape& shape) {
  // NumPy aligns to 16 bytes, and a vector that straddles two cache lines is stored twice as
  // slowly.
  constexpr npy_intp line = 64;
  constexpr std::int64_t worth_aligning = 32768;
  npy_intp bytes = bytes_of(storage_of(dtype), shape.elements());
  if (bytes < worth_aligning || bytes > max_elements) {
    return array_at(nullptr, dtype, shape, {});
  }
  bytes += line;
  nb::object memory = checked(PyArray_SimpleNew(1, &bytes, NPY_UINT8));
  char* first = PyArray_BYTES(numpy_array(memory));
  return array_at(first + (line - reinterpret_cast<npy_intp>(first) % line) % line, dtype, shape,
                  std::move(memory));
}

nb::object cast_array(nb::handle array, DType dtype) {
  return checked(PyArray_CastToType(numpy_array(array), elements_of(dtype), 0));
}

AnyView view_of(nb::handle array) {
  PyArrayObject* held = numpy_array(array);
  const std::optional<DType> dtype = dtype_of_elements(PyArray_DESCR(held));
  if (!dtype || !is_plain(array)) {
    refuse_type("the array's type or strides were changed in place");
  }
  TensorInfo info{*dtype};
  for (int axis = 0; axis < PyArray_NDIM(held); ++axis) {
    info.shape.push_back(PyArray_DIM(held, axis));
  }
  require(check_rank("qnpu", "the array", info.shape));
  AnyView view(PyArray_DATA(held), info);
  for (int axis = 0; !PyArray_IS_C_CONTIGUOUS(held) && axis < info.shape.rank(); ++axis) {
    view.strides[axis] = PyArray_STRIDE(held, axis) / PyArray_ITEMSIZE(held);
  }
  return view;
}

bool Operand::is_dense() const {
  return !is_packed(view.dtype) && view.is_dense();
}

AnyView Operand::dense_input() {
  if (is_dense()) {
    return view;
  }
  if (staged_) {
    return staged_->mutable_view();
  }
  const AnyView source = without_meaning(view);
  Tensor gathered = require(Tensor::allocate(source));
  require(convert(source, gathered.mutable_view()));
  staged_ = is_packed(view.dtype) ? require(Tensor::allocate(view)) : gathered.described_as(view);
  for (std::int64_t i = 0; is_packed(view.dtype) && i < view.elements(); ++i) {
    write_bits(view.dtype, staged_->data(), i, static_cast<std::uint8_t*>(gathered.data())[i]);
  }
  return staged_->mutable_view();
}

void* Operand::dense_output() {
  return is_dense() ? view.data : staged_.emplace(require(Tensor::allocate(view))).data();
}

void Operand::store() {
  if (!staged_) {
    return;
  }
  const AnyView target = without_meaning(view);
  Tensor whole =
      is_packed(view.dtype) ? require(Tensor::allocate(target)) : staged_->described_as(target);
  for (std::int64_t i = 0; is_packed(view.dtype) && i < view.elements(); ++i) {
    // ml_dtypes leaves the upper bits 0 even in a negative number.
    whole.set(i, PyArray_TYPE(numpy_array(array_)) == NPY_INT8
                     ? read_code(view.dtype, staged_->data(), i)
                     : static_cast<std::int64_t>(read_bits(view.dtype, staged_->data(), i)));
  }
  require(convert(whole.view(), target));
}

Tensor Operand::as_tensor() {
  const AnyView dense = dense_input();
  if (staged_) {
    return *staged_;
  }
  return array_.is_valid() ? Tensor::adopt(dense, {std::shared_ptr<void>(), dense.data})
                           : Tensor(no_tensor);
}

void copy_into(Operand& target, const Tensor& tensor) {
  std::memcpy(target.dense_output(), tensor.data(), static_cast<std::size_t>(tensor.bytes()));
  target.store();
}

void refuse_shared_elements(Span<const Operand> outputs) {
  std::vector<detail::Addresses> earlier;
  for (std::size_t i = 0; outputs.size() > 1 && i < outputs.size(); ++i) {
    const AnyView view = without_meaning(outputs[i].view);
    const detail::Addresses own = detail::addresses_of(view, view.data);
    for (std::size_t j = 0; j < i; ++j) {
      if (own.meets(earlier[j]) && nb::cast<bool>(nb::module_::import_("numpy").attr(
                                       "shares_memory")(outputs[j].array(), outputs[i].array()))) {
        refuse("the outputs ", j, " and ", i, " overlap");
      }
    }
    earlier.push_back(own);
  }
}

Operand new_operand(const TensorInfo& info) {
  nb::object array = new_array(info.dtype, info.shape);
  const AnyView view(PyArray_DATA(numpy_array(array)), info);
  return {std::move(array), view};
}

nb::object array_on(const Tensor& tensor) {
  const TensorInfo& info = tensor.info();
  if (is_packed(info.dtype)) {
    return array_of(tensor);
  }
  return array_at(const_cast<void*>(tensor.data()), info.dtype, info.shape, owner_of(tensor));
}

nb::object array_of(const Tensor& tensor) {
  Operand target = new_operand(tensor.info());
  copy_into(target, tensor);
  return target.array();
}

}  // namespace qnpu::python
