// The numbers that a converter derives: scales, multipliers and biases.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "module.hpp"
#include "qnpu/quant/bias.hpp"
#include "qnpu/quant/multiplier.hpp"
#include "qnpu/quant/range.hpp"
#include "tensor.hpp"

namespace qnpu::python {
namespace {

template <class Enum, class Names>
Enum choice_named(const char* key, const Names& names, const std::string& text) {
  const std::optional<Enum> found = detail::find_name<Enum>(names, text);
  if (!found) {
    refuse("unknown ", key, " ", excerpt(text), "; the choices are ",
           comma_list({std::begin(names), std::end(names)}));
  }
  return *found;
}

Operand floats_from(nb::handle values) {
  return input_from(cast_array(array_from(values), DType::float32));
}

std::pair<std::int64_t, std::int32_t> multiplier_of(double scale, const std::string& rule_name) {
  const auto rule = choice_named<MultiplierRule>("rule", detail::multiplier_rule_names, rule_name);
  require(check_multiplier(scale, rule));
  const Multiplier multiplier = quantize_multiplier(scale, rule);
  return {multiplier.mantissa, multiplier.shift};
}

nb::object params_of(nb::handle values, nb::handle type, std::optional<int> axis, bool symmetric,
                     bool narrow_range, const std::string& nudging) {
  const RangeRule rule{choice_named<Nudging>("nudging", detail::nudging_names, nudging), symmetric,
                       narrow_range};
  const Operand given = floats_from(values);
  const TensorView<const float> reals = AnyConstView(given.view).as<float>();
  TensorInfo info{dtype_from(type), reals.shape};
  std::size_t room = 0;
  for (const std::int64_t extent : reals.shape) {
    room = detail::larger(room, static_cast<std::size_t>(axis ? extent : 0));
  }
  std::vector<float> scales(room);
  std::vector<std::int32_t> zero_points(room);
  info.quant =
      require(axis ? choose_channel_params(reals, *axis, info.dtype, rule, scales, zero_points)
                   : choose_quant_params(require(range_of(reals)), info.dtype, rule));
  return nb::make_tuple(scale_of(info), zero_point_of(info));
}

nb::object bias_of(nb::handle values, float input_scale, nb::handle weight_scale, nb::handle type) {
  const Operand reals = floats_from(values);
  const Operand scales = floats_from(weight_scale);
  const Operand codes = new_operand({dtype_from(type), reals.view.shape});
  const Span<const float> listed(static_cast<const float*>(reals.view.data),
                                 static_cast<std::size_t>(reals.view.elements()));
  const auto weights = QuantParams::per_channel(0, static_cast<const float*>(scales.view.data),
                                                scales.view.elements(), nullptr, 0);
  require(
      visit_dtype<std::int32_t, std::int64_t>("quantize_bias", codes.view.dtype, [&](auto code) {
        return quantize_bias(listed, input_scale, weights,
                             static_cast<decltype(code)*>(codes.view.data));
      }));
  return codes.array();
}

}  // namespace

void bind_parameters(nb::module_& module) {
  module.def("quantize_multiplier", multiplier_of, nb::arg("scale"),
             nb::arg("rule") = name(MultiplierRule::q31_flush), R"(
The integers (multiplier, shift) for which scale = multiplier * 2 ** (shift - 31), by default as
TFLite makes them. Operators take them as `multiplier=` and `shift=`.

>>> qnpu.quantize_multiplier(0.375)
(1610612736, -1))");
  module.def(
      "choose_quant_params", params_of, nb::arg("reals"), nb::arg("dtype") = "int8", nb::kw_only(),
      nb::arg("axis") = nb::none(), nb::arg("symmetric") = false, nb::arg("narrow_range") = false,
      nb::arg("nudging") = "tflite",
      nb::sig("def choose_quant_params(reals: typing.Any, dtype: typing.Any = 'int8', *, axis:"
              " int | None = None, symmetric: bool = False, narrow_range: bool = False,"
              " nudging: str = 'tflite') -> tuple[typing.Any, typing.Any]"),
      R"(
The (scale, zero_point) that cover these values, or arrays of them for the channels along `axis`.
`nudging` names the converter whose arithmetic picks them.

>>> qnpu.choose_quant_params([-10.0, 117.5], "uint8")
(0.5, 20))");
  module.def("quantize_bias", bias_of, nb::arg("reals"), nb::arg("input_scale"),
             nb::arg("weight_scale"), nb::arg("dtype") = "int32",
             nb::sig("def quantize_bias(reals: typing.Any, input_scale: float, weight_scale:"
                     " typing.Any, dtype: typing.Any = 'int32') -> numpy.ndarray"),
             R"(
A bias at the scale input_scale * weight_scale, with one weight scale or one for each channel.

>>> qnpu.quantize_bias([1.0, -1.0], 0.5, [0.25, 0.125])
array([  8, -16], dtype=int32))");
}

}  // namespace qnpu::python
