// qnpu.convert.
#include <nanobind/stl/string_view.h>

#include "module.hpp"
#include "qnpu/layout/convert.hpp"
#include "qnpu/layout/convert_blocked.hpp"
#include "running.hpp"

namespace qnpu::python {
namespace {

/// One end of a conversion.
struct Side {
  explicit Side(std::string_view text) : blocks(parse_blocked_layout(text)) {
    layout = blocks ? Layout::any : layout_named(text);
  }

  std::optional<BlockedLayout> blocks;
  Layout layout;
  /// With the tensor's own extents, even where it is blocked.
  AnyView view;
};

struct Conversion : Description {
  nb::handle shape;
  nb::handle out;
  std::int64_t multiplier = 1;
};

/// A blocked buffer's own extents say nothing but its size.
AnyView buffer_view(const AnyView& buffer, const TensorInfo& tensor, BlockedLayout layout) {
  const std::int64_t needed = require(blocked_elements(tensor, layout));
  if (!buffer.is_dense() || buffer.elements() != needed) {
    refuse("convert: ", shape_text(tensor.shape), " in ", name(layout),
           " is a contiguous array of ", needed, " elements, and this is ",
           shape_text(buffer.shape), buffer.is_dense() ? "" : " with gaps");
  }
  return {buffer.data, tensor, needed};
}

void describe_source(Side& from, const Side& to, const AnyView& held, nb::handle shape) {
  if (from.blocks.has_value() != shape.is_valid()) {
    refuse_type("convert: shape= gives the extents of a blocked source, and only of that");
  }
  from.view = held;
  if (from.blocks) {
    TensorInfo info{held.dtype, {}, held.quant, layout_or(to.layout, Layout::nhwc)};
    for (const nb::handle extent : shape) {
      info.shape.push_back(integer_from(extent, "an extent"));
    }
    from.view = buffer_view(held, info, *from.blocks);
  } else if (held.layout != Layout::any && held.layout != from.layout) {
    refuse("convert: the tensor says that it is ", name(held.layout), ", not ", name(from.layout));
  } else {
    from.view.layout = from.layout;
  }
}

void transfer(const Side& from, const Side& to, double fill, const Options& options) {
  AnyView source = from.view;
  AnyView target = to.view;
  if (is_packed(source.dtype) && source.dtype == target.dtype) {
    source.dtype = target.dtype = storage_of(source.dtype);
  }
  const auto from_source = [&](const auto& read) {
    return to.blocks ? convert(read, blocked(target, *to.blocks, fill), options)
                     : convert(read, target, options);
  };
  const LongCall unlocked(bytes_of(source) + bytes_of(target));
  require(from.blocks ? from_source(blocked(source, *from.blocks)) : from_source(source));
}

nb::object converted(nb::handle input, Side from, Side to, Conversion given, double fill,
                     const Options& options) {
  Operand source = input_from(input);
  const Operand out = given.out ? output_from(given.out) : Operand();
  const DType dtype = given.dtype ? dtype_from(given.dtype) : (given.out ? out : source).view.dtype;
  if (source.view.dtype == DType::float64 && dtype != DType::float64) {
    source = as_float32(source);
  }
  describe_source(from, to, source.view, given.shape);
  // The keywords describe whichever side holds the codes.
  const bool dequantizes = is_float(dtype) && !is_float(source.view.dtype);
  const QuantParams& stated = dequantizes ? source.view.quant : out.view.quant;
  if (given.has_quantization() && stated != QuantParams()) {
    refuse_type(
        "convert: the codes are a Tensor with a scale, so leave out scale= and zero_point=");
  }
  const Tensor read = dequantizes ? given.applied_to(from.view) : Tensor(from.view);
  from.view.quant = read.info().quant;

  const Layout order = to.blocks ? from.view.layout : to.layout;
  TensorInfo info = require(converted_info(from.view, order, given.multiplier));
  info.dtype = dtype;
  info.quant = dequantizes ? QuantParams() : stated != QuantParams() ? stated : info.quant;
  const Tensor written = dequantizes ? Tensor(info) : given.applied_to(info);
  const Shape extents = to.blocks ? require(blocked_shape(info, *to.blocks)) : info.shape;
  const Operand target = given.out ? out : new_operand({dtype, extents});
  if (target.view.dtype != dtype) {
    refuse_type("convert: dtype is ", name(dtype), ", and out is ", name(target.view.dtype));
  }
  to.view = to.blocks ? buffer_view(target.view, written.info(), *to.blocks) : target.view;
  to.view.layout = order;
  to.view.quant = written.info().quant;
  transfer(from, to, fill, options);

  const bool is_plain =
      to.blocks || (to.view.quant == QuantParams() && tensor_in(input) == nullptr);
  if (given.out && (is_plain || out.view.quant == to.view.quant)) {
    return nb::borrow(given.out);
  }
  return is_plain ? target.array() : result_of(target.array(), written);
}

}  // namespace

void bind_layouts(nb::module_& module) {
  using nb::handle;
  const auto optional = [](const char* key) { return nb::arg(key) = nb::none(); };
  module.def(
      "convert",
      [](handle input, std::string_view source, std::string_view target, handle scale,
         handle zero_point, handle dtype, handle axis, handle shape, double fill,
         std::int64_t multiplier, handle engine, handle out, handle threads) {
        Conversion given;
        given.scale = unless_none(scale);
        given.zero_point = unless_none(zero_point);
        given.dtype = unless_none(dtype);
        given.axis = unless_none(axis);
        given.shape = unless_none(shape);
        given.out = unless_none(out);
        given.multiplier = multiplier;
        Threads workers(unless_none(threads));
        const Engine chosen = EngineChoice(unless_none(engine), {}).engine_or();
        return converted(input, Side(source), Side(target), given, fill,
                         {chosen, Isa::best, workers.executor()});
      },
      nb::arg("input"), nb::arg("source"), nb::arg("target"), nb::kw_only(), optional("scale"),
      optional("zero_point"), optional("dtype"), optional("axis"), optional("shape"),
      nb::arg("fill") = 0.0, nb::arg("multiplier") = 1, optional("engine"), optional("out"),
      optional("threads"),
      nb::sig(
          "def convert(input: typing.Any, source: str, target: str, *, scale: typing.Any = None,"
          " zero_point: typing.Any = None, dtype: typing.Any = None, axis: int | None = None,"
          " shape: typing.Any = None, fill: float = 0, multiplier: int = 1, engine: typing.Any ="
          " None, out: typing.Any = None, threads: int | None = None) -> typing.Any"),
      R"(
An array or a Tensor in another layout, such as NHWC, OIHW, HWIM, NC4HW4 or NHWCB.

With another `dtype` it quantizes or dequantizes in the same pass; `scale`, `zero_point` and `axis`
describe the codes. A blocked target is padded with `fill`. A blocked source needs `shape`: the
extents without padding, in the target's order, or NHWC. HWIM needs the channel `multiplier`.

>>> planes = np.zeros((1, 3, 4, 5), np.float32)
>>> qnpu.convert(planes, "NCHW", "NHWC").shape
(1, 4, 5, 3)
>>> qnpu.convert(planes, "NCHW", "NHWC", dtype="int8", scale=0.5, zero_point=-7).codes[0, 0, 0]
array([-7, -7, -7], dtype=int8))");
}

}  // namespace qnpu::python
