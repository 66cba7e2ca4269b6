// A function for each row of the table of operators.
#include <nanobind/stl/string.h>

#include <algorithm>
#include <deque>

#include "call.hpp"
#include "formats.hpp"
#include "module.hpp"
#include "qnpu/io/case_file.hpp"

namespace qnpu::python {
namespace {

std::string python_type(const Attribute::Value& value) {
  if (const auto* choice = std::get_if<Choice>(&value)) {
    std::vector<std::string> names;
    for (const char* text : choice->names) {
      names.push_back(joined("'", text, "'"));
    }
    return "typing.Literal[" + comma_list(names) + ']';
  }
  return std::holds_alternative<bool*>(value)                    ? "bool"
         : std::holds_alternative<std::int64_t*>(value)          ? "int"
         : std::holds_alternative<float*>(value)                 ? "float"
         : std::holds_alternative<std::optional<double>*>(value) ? "float | None"
                                                                 : "typing.Any";
}

struct Manual {
  std::string signature;
  std::string docstring;
};

Manual manual_of(const Function& function, const std::string& label) {
  Operator op = function.op;
  const nb::object loads = nb::module_::import_("json").attr("loads");
  const nb::object defaults = loads(case_text(label, {op}, std::nullopt, ""))["attrs"];
  std::vector<std::string> parameters;
  std::vector<std::string> example;
  std::string text = joined("The operator ", name(op), ", with the bytes of `engine`.\n\n");
  bool is_open = false;
  bool has_optional = false;
  for (std::size_t i = 0; i < function.inputs.size(); ++i) {
    const Port& port = function.input_ports[i];
    const std::string& keyword = function.inputs[i];
    is_open = port.is(Port::variadic);
    has_optional = has_optional || port.is(Port::optional);
    parameters.push_back(is_open ? '*' + keyword + "s: typing.Any"
                                 : keyword + ": typing.Any" + (has_optional ? " = None" : ""));
    example.push_back(is_open ? "first, second" : keyword);
    text +=
        joined(keyword, ": ", port.types.text, port.is(Port::optional) ? ", or None" : "", '\n');
  }
  if (!is_open) {
    parameters.emplace_back("*");
  }
  for (const Attribute& attribute : attributes_of(op)) {
    const std::string usual = nb::repr(nb::object(defaults.attr("get")(attribute.key))).c_str();
    const bool is_needed = attribute.is_required || attribute.selector != nullptr;
    parameters.push_back(joined(attribute.key, ": ", python_type(attribute.value),
                                attribute.is_required ? ""
                                : is_needed           ? " = ..."
                                                      : " = " + usual));
    if (is_needed && attribute.applies()) {
      example.push_back(joined(attribute.key, "=..."));
    }
  }
  for (const auto& [keyword, member] : common_keywords) {
    const std::vector<std::string>& own = function.attributes;
    if (std::find(own.begin(), own.end(), keyword) == own.end()) {
      parameters.push_back(joined(keyword, ": typing.Any = None"));
    }
  }
  for (const Port& port : function.output_ports) {
    text += joined(port.name(), ": ", port.types.text, '\n');
  }
  if (function.output_ports[0].scales >= Scales::one || filter_of(op, {})) {
    example.emplace_back("scale=0.5, zero_point=0");
  }
  return {joined("def ", label, '(', comma_list(parameters), ") -> typing.Any"),
          joined(text, "\nAn input with a scale is a Tensor. `scale`, `zero_point` and `dtype`",
                 " describe the output, as does a\nTensor in `out`. The attributes are those of a",
                 " case file.\n\n>>> y = qnpu.", label, '(', comma_list(example),
                 ", engine=\"tflite\")  # doctest: +SKIP")};
}

constexpr const char* quantize_signature =
    "def quantize(input: typing.Any, scale: typing.Any = None, zero_point: typing.Any = None, "
    "dtype: typing.Any = None, *, axis: int | None = None, block: int | None = None, layout: str | "
    "None = "
    "None, format: str | None = None, engine: typing.Any = None, out: typing.Any = None, threads: "
    "int | None = None, **options: typing.Any) -> typing.Any";

constexpr const char* quantize_docstring = R"(
Real values as a Tensor of codes, rounded as `engine` does; by default int8 and "tflite".

Lists of scales and zero points follow `axis`, for each channel or each `block` of elements.
float64 is rounded to float32 first. With `format`, one of `qnpu.formats`, it gives an Encoded as the
library named by `engine` makes it, and may take `scales`, `zero_points` and `tensor_scale`.

>>> qnpu.quantize([0.25, -1.0, 100.0], scale=0.5, zero_point=3).codes
array([  4,   1, 127], dtype=int8)
>>> qnpu.quantize([0.25, -1.0, 100.0], scale=0.5, zero_point=3, engine="onnxruntime").codes
array([  3,   1, 127], dtype=int8)
>>> t = qnpu.quantize(np.full((1, 32), 3.0), format="mxfp4", engine="torchao")
>>> t.codes[0, :2], t.scales
(array([7, 7], dtype=uint8), array([[126]], dtype=uint8)))";

constexpr const char* dequantize_docstring = R"(
The real values of a Tensor or an Encoded, as float32 unless `dtype` or `out` has another type.
For a plain array of codes, give `scale` and `zero_point`.

>>> qnpu.dequantize(qnpu.Tensor([4, 1], scale=0.5, zero_point=3, dtype="int8"))
array([ 0.5, -1. ], dtype=float32)
>>> qnpu.dequantize(np.int8([4, 1]), scale=0.5, zero_point=3)
array([ 0.5, -1. ], dtype=float32))";

/// They live as long as the functions that point to them.
std::deque<Function>& all_functions() {
  static auto& functions =
      *new std::deque<Function>(all_operators().begin(), all_operators().end());
  return functions;
}

/// A small float's codes come from another operator than integers do.
const Function& quantizer_to(nb::handle dtype) {
  static const Function& to_integers = function_named(name(Quantize{}));
  static const Function& to_floats = function_named(name(QuantizeFloat{}));
  return !dtype.is_none() && is_float(dtype_from(dtype)) ? to_floats : to_integers;
}

nb::object call_function(const Function& function, const nb::args& values, nb::handle scale,
                         nb::handle zero_point, nb::handle dtype, nb::handle out,
                         const nb::kwargs& keywords) {
  const Description usual{
      unless_none(scale), unless_none(zero_point), unless_none(dtype), {}, {}, {}};
  const Function* chosen = &function;
  if (std::holds_alternative<Quantize>(function.op)) {
    if (!keywords.empty() && keywords.contains("format")) {
      if (!keywords["format"].is_none()) {
        return quantize_to_format(values, usual, unless_none(out), keywords);
      }
      nb::del(keywords["format"]);
    }
    chosen = &quantizer_to(values.size() > 3 ? nb::handle(values[3]) : dtype);
  } else if (std::holds_alternative<Dequantize>(function.op) && !values.empty() &&
             is_encoded(values[0])) {
    return dequantize_from_format(values, usual, unless_none(out), keywords);
  }
  return Call(*chosen, values, keywords, {scale, zero_point, dtype, out}).run();
}

}  // namespace

const Function& function_named(std::string_view text) {
  for (const Function& function : all_functions()) {
    if (text == name(function.op)) {
      return function;
    }
  }
  refuse("unknown operator ", excerpt(text), "; the operators are ", names_of(all_operators()));
}

void bind_operators(nb::module_& module) {
  const nb::object is_keyword = nb::module_::import_("keyword").attr("iskeyword");
  for (const Function& function : all_functions()) {
    std::string label = name(function.op);
    label += nb::cast<bool>(is_keyword(label)) ? "_" : "";
    Manual manual = manual_of(function, label);
    if (std::holds_alternative<Quantize>(function.op)) {
      manual = {quantize_signature, quantize_docstring};
    } else if (std::holds_alternative<Dequantize>(function.op)) {
      manual.docstring = dequantize_docstring;
    }
    const auto call = [&function](const nb::args& values, nb::handle scale, nb::handle zero_point,
                                  nb::handle dtype, nb::handle out, const nb::kwargs& keywords) {
      return call_function(function, values, scale, zero_point, dtype, out, keywords);
    };
    const auto optional = [](const char* key) { return nb::arg(key) = nb::none(); };
    module.def(label.c_str(), call, nb::arg("inputs"), optional("scale"), optional("zero_point"),
               optional("dtype"), optional("out"), nb::arg("keywords"),
               nb::sig(manual.signature.c_str()), manual.docstring.c_str());
  }
}

}  // namespace qnpu::python
