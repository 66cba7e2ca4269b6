#include "tensor.hpp"

#include <nanobind/stl/string.h>

#include "module.hpp"
#include "qnpu/io/elements.hpp"

namespace qnpu::python {
namespace {

/// Looking it up would take longer than a small kernel runs.
nb::handle tensor_type;

bool is_number(nb::handle value) {
  return PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr()) ||
         (!is_array(value) && PySequence_Check(value.ptr()) == 0);
}

std::int32_t int32_from(nb::handle value, const char* key) {
  const std::int64_t wide = integer_from(value, key);
  if (!detail::fits<std::int32_t>(wide)) {
    refuse(key, " is ", wide, ", which is not within int32");
  }
  return static_cast<std::int32_t>(wide);
}

/// An array in another type, which must hold each of its values.
Tensor exactly_as(nb::handle values, DType dtype, const char* key) {
  Operand given = input_from(values);
  const Tensor tensor = given.as_tensor();
  if (const std::optional<std::int64_t> misfit = first_misfit(tensor, dtype)) {
    refuse(key, " holds ", tensor.get(*misfit), ", which is no value of ", name(dtype));
  }
  return require(cast_elements(tensor, dtype).clone());
}

/// The axis of the channels, where the shape or the layout leaves no doubt.
int implied_axis(const TensorInfo& tensor) {
  const int named = detail::larger(axis_of(tensor.layout, 'C'), axis_of(tensor.layout, 'O'));
  if (named < 0 && tensor.shape.rank() > 1) {
    refuse("a list of scales or zero points needs axis=");
  }
  return detail::larger(named, 0);
}

nb::object codes_as(const nb::object& array, DType wanted) {
  const DType held = view_of(array).dtype;
  if (held == wanted) {
    return array;
  }
  if (is_float(wanted) && held == storage_of(wanted)) {
    return array.attr("view")(new_array(wanted, {0}).attr("dtype"));
  }
  if (is_float(wanted) && storage_of(wanted) != wanted) {
    refuse_type("codes of ", name(wanted), " must be bit patterns in ", name(storage_of(wanted)),
                ", and these are ", name(held), "; quantize makes them from real values");
  }
  return array_of(exactly_as(array, wanted, "the array"));
}

Operand described(const nb::object& array, const TensorInfo& description) {
  AnyView view = view_of(array);
  if (storage_of(view.dtype) != storage_of(description.dtype)) {
    refuse_type("the type of the tensor's codes was changed in place");
  }
  view.dtype = description.dtype;
  view.quant = description.quant;
  view.layout = description.layout;
  return {array, view};
}

Shape shape_of_blocks(const TensorInfo& tensor) {
  Shape shape = tensor.shape;
  std::int64_t& along = shape[channel_axis(tensor)];
  along = detail::divide_up(along, tensor.quant.block());
  return shape;
}

/// A transposed list has the right count too.
void require_shape_of_blocks(const Shape& given, const TensorInfo& tensor) {
  const int rank = tensor.shape.rank();
  const int axis = tensor.quant.axis();
  if (tensor.quant.block() > 0 && given.rank() == rank && rank > 1 && axis >= -rank &&
      axis < rank && given.elements() > 1 &&
      given.elements() == shape_of_blocks(tensor).elements() && given != shape_of_blocks(tensor)) {
    refuse("the blocks' scales and zero points must be ", shape_text(shape_of_blocks(tensor)),
           ", and these are ", shape_text(given));
  }
}

template <class T>
nb::object list_of(const TensorInfo& tensor, const T* values, std::int64_t count) {
  const Shape shape = tensor.quant.block() > 0 ? shape_of_blocks(tensor) : Shape{count};
  return array_of(require(Tensor::copy_of({values, {dtype_of<T>, shape}})));
}

void make_tensor(PythonTensor* self, nb::handle codes, const Description& given) {
  nb::object array = array_from(codes);
  const DType dtype = given.dtype ? dtype_from(given.dtype) : view_of(array).dtype;
  array = codes_as(array, dtype);
  const Tensor description = given.applied_to({dtype, view_of(array).shape});
  const Port anything = {"the tensor", ports::any_type, Scales::blocks};
  if (!description.info().quant.empty()) {
    require(check_any_port("Tensor", anything, description.info()));
  }
  new (self) PythonTensor{array, description};
}

std::string tensor_text(nb::handle self) {
  std::string text = joined("Tensor(", nb::repr(self.attr("codes")).c_str());
  for (const char* key : {"scale", "zero_point", "axis", "block", "layout"}) {
    const nb::object value = self.attr(key);
    text += value.is_none() ? "" : joined(", ", key, '=', nb::repr(value).c_str());
  }
  return text + ')';
}

}  // namespace

const PythonTensor* tensor_in(nb::handle object) {
  if (is_array(object) ||
      !PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(tensor_type.ptr()))) {
    return nullptr;
  }
  if (!nb::inst_ready(object)) {
    refuse_type("this Tensor was never initialized");
  }
  return nb::inst_ptr<PythonTensor>(object);
}

std::int64_t integer_from(nb::handle value, const char* key) {
  const long long number = PyLong_AsLongLong(value.ptr());
  if (number == -1 && PyErr_Occurred() != nullptr) {
    const bool is_too_large = PyErr_ExceptionMatches(PyExc_OverflowError) != 0;
    PyErr_Clear();
    if (is_too_large) {
      refuse(key, " is not within int64");
    }
    refuse_type(key, " must be a whole number, and is ", excerpt(nb::repr(value).c_str()));
  }
  return number;
}

double real_from(nb::handle value, const char* key) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (number == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    refuse_type(key, " must be a number, and is ", excerpt(nb::repr(value).c_str()));
  }
  return number;
}

Layout layout_named(std::string_view text) {
  const std::optional<Layout> layout = parse_layout(text);
  if (!layout) {
    const auto& names = detail::layout_names;
    refuse("unknown layout ", excerpt(text), "; the named layouts are ",
           comma_list({std::begin(names) + 1, std::end(names)}));
  }
  return *layout;
}

Tensor Description::applied_to(TensorInfo info) const {
  if (layout) {
    info.layout = layout_named(text_from(layout, "layout"));
  }
  if (!has_quantization()) {
    return Tensor(info);
  }
  if ((!scale || is_number(scale)) && (!zero_point || is_number(zero_point)) && !axis && !block) {
    const std::int32_t offset = zero_point ? int32_from(zero_point, "zero_point") : 0;
    info.quant = scale ? QuantParams(static_cast<float>(real_from(scale, "scale")), offset)
                       : QuantParams().with_zero_point(offset);
    return Tensor(info);
  }
  if (!scale) {
    refuse("a list of zero points, an axis or a block needs scale=");
  }
  const nb::object scale_array = cast_array(array_from(scale), DType::float32);
  const AnyView scales = view_of(scale_array);
  const Tensor offsets =
      exactly_as(zero_point ? zero_point : nb::int_(0), DType::int32, "zero_point");
  if (scales.elements() == 0 || offsets.elements() == 0) {
    refuse("a list of scales or zero points is empty");
  }
  const auto* first_scale = static_cast<const float*>(scales.data);
  const auto* first_offset = static_cast<const std::int32_t*>(offsets.data());
  if (scales.elements() + offsets.elements() == 2 && !axis && !block) {
    info.quant = {*first_scale, *first_offset};
    return Tensor(info);
  }
  const int along = axis ? int32_from(axis, "axis") : block ? -1 : implied_axis(info);
  info.quant = QuantParams::per_channel(along, first_scale, scales.elements(), first_offset,
                                        offsets.elements())
                   .in_blocks(block ? int32_from(block, "block") : 0);
  for (const Shape& given : {scales.shape, offsets.info().shape}) {
    require_shape_of_blocks(given, info);
  }
  return Tensor(info);
}

Operand input_from(nb::handle object) {
  if (const PythonTensor* tensor = tensor_in(object)) {
    return described(tensor->codes, tensor->description.info());
  }
  nb::object array = array_from(object);
  const AnyView view = view_of(array);
  return {std::move(array), view};
}

Operand output_from(nb::handle object) {
  const PythonTensor* tensor = tensor_in(object);
  const nb::object array =
      writable_array_from(tensor != nullptr ? nb::handle(tensor->codes) : object);
  return input_from(tensor != nullptr ? object : nb::handle(array));
}

Operand as_float32(const Operand& reals) {
  Operand rounded = input_from(cast_array(reals.array(), DType::float32));
  rounded.view.layout = reals.view.layout;
  return rounded;
}

Operand reals_from(nb::handle object) {
  Operand given = input_from(object);
  const DType dtype = given.view.dtype;
  const bool is_rounded =
      dtype == DType::float64 || (dtype == DType::int64 && !nb::hasattr(object, "dtype"));
  return is_rounded && given.view.quant.empty() ? as_float32(given) : std::move(given);
}

nb::object result_of(const nb::object& array, const Tensor& description) {
  const TensorInfo& info = description.info();
  if (info.quant == QuantParams() && storage_of(info.dtype) == info.dtype &&
      (info.layout == Layout::any || is_float(info.dtype))) {
    return array;
  }
  nb::object tensor = nb::inst_alloc(tensor_type);
  new (nb::inst_ptr<PythonTensor>(tensor)) PythonTensor{array, description};
  nb::inst_mark_ready(tensor);
  return tensor;
}

nb::object scale_of(const TensorInfo& tensor) {
  const QuantParams& quant = tensor.quant;
  if (quant.scale_count() > 1) {
    return list_of(tensor, quant.scales(), quant.scale_count());
  }
  return quant.empty() ? nb::none() : nb::cast(quant.scale());
}

nb::object zero_point_of(const TensorInfo& tensor) {
  const QuantParams& quant = tensor.quant;
  return quant.zero_point_count() > 1
             ? list_of(tensor, quant.zero_points(), quant.zero_point_count())
             : nb::cast(quant.zero_point());
}

nb::tuple tuple_of(const Dims& dims) {
  nb::list list;
  for (const std::int64_t value : dims) {
    list.append(value);
  }
  return nb::tuple(list);
}

void bind_tensor(nb::module_& module) {
  using Self = const PythonTensor&;
  using nb::handle;
  nb::class_<PythonTensor> type(module, "Tensor", R"(
An array of codes, and the real values that they stand for: scale * (code - zero_point).

It shares the array's memory. Lists of scales and zero points follow `axis`, with an entry for each
channel, or for each `block` elements. `dtype` converts integers that fit, and reads bit patterns
as a small float. Operators take `layout` to be NHWC, OHWI, 1HWO or OI unless it is given.

>>> t = qnpu.Tensor([5, 7], scale=0.5, zero_point=3, dtype="int8")
>>> qnpu.dequantize(t)
array([1., 2.], dtype=float32))");
  tensor_type = type;
  const auto optional = [](const char* key) { return nb::arg(key) = nb::none(); };
  type.def(
      "__init__",
      [](PythonTensor* self, handle codes, handle scale, handle zero_point, handle dtype,
         handle axis, handle block, handle layout) {
        make_tensor(self, codes,
                    {unless_none(scale), unless_none(zero_point), unless_none(dtype),
                     unless_none(axis), unless_none(block), unless_none(layout)});
      },
      nb::arg("codes"), optional("scale"), optional("zero_point"), nb::kw_only(), optional("dtype"),
      optional("axis"), optional("block"), optional("layout"));
  const auto property = [&type](const char* key, const char* python_type, auto get) {
    type.def_prop_ro(key, get, nb::sig(joined("def ", key, "(self) -> ", python_type).c_str()));
  };
  property("codes", "numpy.ndarray", [](Self self) { return self.codes; });
  property("scale", "typing.Any", [](Self self) { return scale_of(self.description.info()); });
  property("zero_point", "typing.Any",
           [](Self self) { return zero_point_of(self.description.info()); });
  property("dtype", "str", [](Self self) { return name(self.description.info().dtype); });
  property("shape", "tuple[int, ...]", [](Self self) { return nb::getattr(self.codes, "shape"); });
  property("axis", "int | None", [](Self self) {
    return self.quant().is_list() ? nb::cast(self.quant().axis()) : nb::none();
  });
  property("block", "int | None", [](Self self) {
    return self.quant().block() > 0 ? nb::cast(self.quant().block()) : nb::none();
  });
  property("layout", "str | None", [](Self self) {
    const Layout layout = self.description.info().layout;
    return layout != Layout::any ? nb::cast(name(layout)) : nb::none();
  });
  type.def("__repr__", tensor_text);
  for (const char* method : {"__array__", "__dlpack__", "__dlpack_device__"}) {
    type.def(method, [method](Self self, const nb::args& values, const nb::kwargs& keywords) {
      return self.codes.attr(method)(*values, **keywords);
    });
  }
  type.def("__reduce__", [](handle self) {
    nb::dict keywords;
    for (const char* key : {"scale", "zero_point", "dtype", "axis", "block", "layout"}) {
      keywords[key] = self.attr(key);
    }
    const nb::object partial = nb::module_::import_("functools").attr("partial");
    return nb::make_tuple(partial(self.type(), **keywords), nb::make_tuple(self.attr("codes")));
  });
}

}  // namespace qnpu::python
