#include "formats.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "module.hpp"
#include "qnpu/formats.hpp"
#include "qnpu/io/format_archive.hpp"
#include "running.hpp"

namespace qnpu::python {
namespace {

struct Encoded {
  std::string format;
  /// None for the format's specification.
  nb::object engine;
  nb::object block;
  nb::dict arrays;
};

nb::handle encoded_type;

nb::handle keyword(const nb::dict& keywords, const char* key) {
  const nb::handle value = PyDict_GetItemString(keywords.ptr(), key);
  return value ? unless_none(value) : value;
}

void refuse_others(const char* subject, const nb::dict& keywords,
                   const std::vector<std::string>& known) {
  for (const auto& [key, value] : keywords) {
    const std::string_view text = text_from(key, "a keyword");
    if (!value.is_none() && std::find(known.begin(), known.end(), text) == known.end()) {
      refuse_type(subject, ": with a format, ", excerpt(text), " is unknown; the keywords are ",
                  comma_list(known));
    }
  }
}

Format format_of(const Encoded& tensor, bool has_scales) {
  const std::string engine(tensor.engine.is_none() ? "" : text_from(tensor.engine, "engine"));
  Format format = format_named(tensor.format, engine, has_scales);
  if (!tensor.block.is_none()) {
    format.block = integer_from(tensor.block, "block");
    if (!format.has_scales() || format.block < 1) {
      refuse(tensor.format, " cannot have blocks of ", format.block);
    }
  }
  return format;
}

/// `held` keeps the elements alive.
FormatArrays arrays_from(const nb::dict& given, std::vector<Operand>& held) {
  FormatArrays arrays;
  for (const auto& [key, value] : given) {
    const std::string label(text_from(key, "an array's name"));
    arrays[label] = held.emplace_back(input_from(value)).as_tensor();
  }
  return arrays;
}

nb::object or_none(nb::handle value) {
  return value ? nb::borrow(value) : nb::none();
}

}  // namespace

bool is_encoded(nb::handle object) {
  return object.type().is(encoded_type) && nb::inst_ready(object);
}

nb::object quantize_to_format(const nb::tuple& values, const Description& usual, nb::handle out,
                              const nb::dict& keywords) {
  if (values.size() != 1 || usual.scale || usual.zero_point || usual.dtype || out) {
    refuse_type(
        "quantize: with a format it takes one array, and no scale, zero_point, dtype or out;",
        " a library that is given its scales takes scales= and zero_points=");
  }
  refuse_others(
      "quantize", keywords,
      {"format", "engine", "block", "axis", "scales", "zero_points", "tensor_scale", "threads"});
  nb::dict given;
  for (const char* key : {"scales", "zero_points", "tensor_scale"}) {
    if (const nb::handle value = keyword(keywords, key)) {
      given[key] = value;
    }
  }
  Encoded result{std::string(text_from(keyword(keywords, "format"), "format")),
                 or_none(keyword(keywords, "engine")),
                 or_none(keyword(keywords, "block")),
                 {}};
  Format format = format_of(result, given.contains("scales"));
  if (const nb::handle axis = keyword(keywords, "axis")) {
    format.axis =
        static_cast<int>(detail::clamped<std::int64_t>(integer_from(axis, "axis"), -99, 99));
  }
  Operand reals = reals_from(values[0]);
  std::vector<Operand> held;
  FormatArrays arrays = arrays_from(given, held);
  for (auto& entry : arrays) {
    entry.second = require(entry.second.clone());  // they may become results
  }
  Threads workers(keyword(keywords, "threads"));
  {
    const LongCall unlocked(4 * bytes_of(reals.view));
    arrays = require(quantize_arrays(format, reals.dense_input(), arrays,
                                     {Engine::tflite(), Isa::best, workers.executor()}));
  }
  for (const auto& [key, tensor] : arrays) {
    result.arrays[key.c_str()] = array_on(tensor);
  }
  return nb::cast(std::move(result));
}

nb::object dequantize_from_format(const nb::tuple& values, const Description& usual, nb::handle out,
                                  const nb::dict& keywords) {
  if (values.size() != 1 || usual.has_quantization()) {
    refuse_type("dequantize: an Encoded has its own scales");
  }
  refuse_others("dequantize", keywords, {"engine", "threads"});
  Encoded tensor = nb::cast<const Encoded&>(values[0]);
  if (const nb::handle engine = keyword(keywords, "engine")) {
    tensor.engine = nb::borrow(engine);
  }
  std::vector<Operand> held;
  const FormatArrays arrays = arrays_from(tensor.arrays, held);
  const auto scales = arrays.find("scales");
  const Format format =
      format_of(tensor, scales != arrays.end() && is_float(scales->second.info().dtype));
  const Shape shape = require(shape_of_arrays(format, arrays));
  const DType real = usual.dtype ? dtype_from(usual.dtype) : DType::float32;
  Operand target = out ? output_from(out) : new_operand({real, shape});
  if ((usual.dtype && target.view.dtype != real) || target.view.shape != shape) {
    refuse("dequantize: out must be ", name(real), " ", shape_text(shape));
  }
  Threads workers(keyword(keywords, "threads"));
  {
    const LongCall unlocked(bytes_of(target.view));
    const AnyView reals(target.dense_output(), {target.view.dtype, shape});
    require(dequantize_arrays(format, arrays, reals,
                              {Engine::tflite(), Isa::best, workers.executor()}));
    target.store();
  }
  return out ? nb::borrow(out) : target.array();
}

void bind_formats(nb::module_& module) {
  nb::dict makers;
  for (const std::string& format : format_names()) {
    makers[format.c_str()] = engines_of_format(format);
  }
  module.attr("formats") = makers;

  nb::class_<Encoded> type(module, "Encoded", nb::is_final(), R"(
A tensor in a number format, as `quantize(x, format=...)` gives it and `dequantize` takes it.

Its `arrays` are attributes too. They are those that the format has of `codes` (a bit pattern for
each element), `bytes` (in their place for GGUF), `scales`, `zero_points`, `tensor_scale` and `packed`.

>>> t = qnpu.Encoded("mxfp4", codes=np.full(32, 3, np.uint8), scales=np.uint8([128]))
>>> float(qnpu.dequantize(t)[0])
3.0)");
  encoded_type = type;
  type.def(
          "__init__",
          [](Encoded* self, const std::string& format, nb::handle engine, nb::handle block,
             const nb::kwargs& given) {
            Encoded tensor{format, nb::borrow(engine), nb::borrow(block), {}};
            refuse_others("Encoded", given,
                          {"codes", "bytes", "scales", "zero_points", "tensor_scale", "packed",
                           "packed_zero_points"});
            format_of(tensor, false);
            for (const auto& [key, array] : given) {
              if (!array.is_none()) {
                tensor.arrays[key] = array_from(array);
              }
            }
            new (self) Encoded(std::move(tensor));
          },
          nb::arg("format"), nb::arg("engine") = nb::none(), nb::arg("block") = nb::none(),
          nb::arg("arrays"))
      .def_ro("format", &Encoded::format)
      .def_ro("engine", &Encoded::engine)
      .def_ro("block", &Encoded::block)
      .def_prop_ro(
          "arrays",
          [](const Encoded& self) { return nb::borrow<nb::dict>(self.arrays.attr("copy")()); })
      .def(
          "__getattr__",
          [](const Encoded& self, const nb::str& key) -> nb::object {
            if (!self.arrays.contains(key)) {
              throw nb::attribute_error(joined(self.format, " has no ", key.c_str(), ", only ",
                                               nb::repr(self.arrays.keys()).c_str())
                                            .c_str());
            }
            return self.arrays[key];
          },
          nb::sig("def __getattr__(self, key: str, /) -> numpy.ndarray"))
      .def("__repr__",
           [](const Encoded& self) {
             return nb::str("Encoded({!r}, engine={!r}, **{!r})")
                 .format(self.format, self.engine, self.arrays);
           })
      .def("__reduce__", [](const Encoded& self) {
        const nb::object partial = nb::module_::import_("functools").attr("partial");
        return nb::make_tuple(partial(encoded_type, **self.arrays),
                              nb::make_tuple(self.format, self.engine, self.block));
      });
}

}  // namespace qnpu::python
