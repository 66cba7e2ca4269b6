// The operators that move elements, and those that make constants and shapes.
#include <algorithm>
#include <cmath>

#include "models/axes.hpp"
#include "onnx/node.hpp"

namespace qnpu::io::onnx {
namespace {

void constant(Node& node) {
  for (const auto& [key, value] : node.stored.attributes) {
    const bool is_list = key == "value_ints" || key == "value_floats";
    const auto count = static_cast<std::int64_t>(value.integers.size() + value.reals.size());
    const Shape shape = is_list || count != 1 ? Shape{count} : Shape{};
    if (value.tensor.has_data()) {
      return node.bind({node.graph.add_internal(value.tensor)});
    }
    if ((key == "value_int" || key == "value_ints") && value.reals.empty()) {
      return node.bind({node.graph.add_constant(DType::int64, shape, value.integers)});
    }
    if ((key == "value_float" || key == "value_floats") && value.integers.empty()) {
      return node.bind({node.add_reals(shape, value.reals)});
    }
  }
  throw Unsupported("qnpu lacks its type");
}

void constant_of_shape(Node& node) {
  const Tensor given = node.has("value") ? node.stored.attributes.at("value").tensor : Tensor();
  const std::size_t fill = given.has_data() ? node.step(Reshape{}, node.graph.add_internal(given))
                                            : node.add_reals({}, {0});
  node.write(BroadcastTo{Dims::from(node.integers("shape", 0))}, {fill},
             {node.output(node.graph.info(fill))});
}

void shape_of(Node& node) {
  const Shape shape = node.shape();
  if (node.stored.kind == "Size") {
    return node.bind({node.graph.add_constant(DType::int64, {}, {shape.elements()})});
  }
  Indexing part({shape.rank()});
  part.add_range(node.integer("start", 0), node.integer("end", max_rank), false);
  const std::int64_t* first = shape.begin() + part.slice.begin[0];
  node.bind({node.graph.add_constant(DType::int64, part.shape, {first, first + part.shape[0]})});
}

void range(Node& node) {
  const double start = node.number(0);
  const double step = node.number(2);
  const double count = std::max(std::ceil((node.number(1) - start) / step), 0.0);
  if (!(count <= static_cast<double>(max_tensor_bytes))) {
    refuse("it has ", count, " elements");
  }
  const TensorInfo info{node.dtype(), {static_cast<std::int64_t>(count)}};
  checked_bytes(info);
  Tensor values = require(Tensor::allocate(info));
  for (std::int64_t i = 0; i < values.elements(); ++i) {
    values.set(i, start + static_cast<double>(i) * step);
  }
  node.bind({node.graph.add_internal(values)});
}

void identity(Node& node) {
  if (node.has_input(2) && node.number(2) != 0) {
    throw Unsupported("it is in training mode");
  }
  node.bind(node.input(0));
}

void reshape(Node& node) {
  Dims shape = Dims::from(node.integers("shape", 1));
  if (shape.given_rank() > max_rank) {
    throw Unsupported(joined("its output has more than ", max_rank, " axes"));
  }
  for (int axis = 0; axis < std::min(shape.rank(), node.shape().rank()); ++axis) {
    if (shape[axis] == 0 && node.integer("allowzero", 0) == 0) {
      shape[axis] = node.shape()[axis];
    }
  }
  node.move(Reshape{shape});
}

void flatten(Node& node) {
  const Shape shape = node.shape();
  const std::int64_t given = node.integer("axis", 1);
  const int axis = given == shape.rank() ? shape.rank() : checked_axis(given, shape.rank());
  node.move(Reshape{{shape.product(0, axis), shape.product(axis, shape.rank())}});
}

void squeeze(Node& node) {
  node.move(Reshape{without_unit_axes(node.shape(), node.integers("axes", 1))});
}

void unsqueeze(Node& node) {
  Integers axes = node.integers("axes", 1);
  Shape shape = node.shape();
  for (std::int64_t& axis : axes) {
    axis = checked_axis(axis, shape.rank() + static_cast<int>(axes.size()));
  }
  std::sort(axes.begin(), axes.end());
  for (const std::int64_t axis : axes) {
    shape = with_unit_axis(shape, axis);
  }
  node.move(Reshape{shape});
}

void transpose(Node& node) {
  Dims order = Dims::from(node.integers("perm"));
  for (int axis = node.has("perm") ? 0 : node.shape().rank(); axis > 0; --axis) {
    order.push_back(axis - 1);
  }
  const TensorInfo codes = node.info();
  if (!node.input(0).dequantized || !codes.quant.is_per_channel() || codes.quant.block() != 0 ||
      !node.graph.is_known(node.input(0).tensor)) {
    return node.move(Transpose{order});
  }
  // Training exports a matrix's weights so, and their scales turn with them.
  const auto axis = std::find(order.begin(), order.end(), codes.quant.axis()) - order.begin();
  const std::size_t turned =
      node.step(Transpose{order}, {node.input(0).tensor},
                {codes.dtype, {}, codes.quant.with_axis(static_cast<int>(axis))});
  node.bind({turned, node.input(0).dequantized});
}

void concat(Node& node) {
  const Concat op{node.integer("axis", 0)};
  Indices parts;
  bool are_alike = true;
  bool are_bytes = true;
  for (std::size_t i = 0; i < std::max<std::size_t>(node.inputs.size(), 1); ++i) {
    const TensorInfo part = node.info(i);
    const bool is_like = part.dtype == node.info().dtype &&
                         node.input(i).dequantized == node.input(0).dequantized &&
                         !part.quant.is_per_channel();
    are_alike = are_alike && is_like && part.quant == node.info().quant;
    are_bytes = are_bytes && is_like && is_8_bit(part.dtype) && node.input(i).dequantized;
    parts.push_back(node.input(i).tensor);
  }
  if (are_bytes) {
    const std::size_t target = node.real_output().tensor;
    if (node.graph.info(target).dtype == node.info().dtype) {
      return node.write(op, parts, {target});
    }
    node.results.clear();
  }
  if (are_alike && node.moved() == parts[0]) {
    return node.write(op, parts, {node.moved_output(parts[0])});
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    parts[i] = node.plain(i);
  }
  node.write(op, parts, {node.output({node.dtype()})});
}

void split(Node& node) {
  const int axis = checked_axis(node.integer("axis", 0), node.shape().rank());
  const auto count = static_cast<std::int64_t>(node.stored.outputs.size());
  Integers sizes = node.integers("split", 1);
  if (sizes.empty() && count > 0) {
    sizes.assign(node.stored.outputs.size(), detail::divide_up(node.shape()[axis], count));
    sizes.back() = node.shape()[axis] - sizes[0] * (count - 1);
  }
  const std::size_t source = node.moved();
  Indices pieces;
  for (std::size_t i = 0; i < node.stored.outputs.size(); ++i) {
    pieces.push_back(node.moved_output(source, i));
  }
  node.write(Split{axis, SplitBy::sizes, 1, node.graph.model().lists.keep(sizes)}, {source},
             pieces);
}

void slice(Node& node) {
  const Shape shape = node.shape();
  const Integers starts = node.integers("starts", 1);
  const Integers ends = node.integers("ends", 2);
  const Integers axes = node.integers("axes", 3);
  const Integers steps = node.integers("steps", 4);
  StridedSlice op{Dims::filled(shape.rank(), 0), shape, Dims::filled(shape.rank(), 1)};
  if (ends.size() != starts.size() || (!axes.empty() && axes.size() != starts.size()) ||
      (!steps.empty() && steps.size() != starts.size()) ||
      std::count(steps.begin(), steps.end(), 0) > 0) {
    refuse("it must have a start, an end and a step other than 0 for each axis");
  }
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const int axis =
        checked_axis(axes.empty() ? static_cast<std::int64_t>(i) : axes[i], shape.rank());
    const std::int64_t extent = shape[axis];
    const std::int64_t step = steps.empty() ? 1 : std::clamp(steps[i], -extent - 1, extent + 1);
    const auto place = [&](std::int64_t index, std::int64_t lowest) {
      return std::max(std::min(index < 0 ? index + extent : index, step > 0 ? extent : extent - 1),
                      lowest);
    };
    const std::int64_t first = place(starts[i], 0);
    // To ONNX Runtime the highest end is the far one, whichever way the step goes.
    const bool is_open =
        ends[i] == detail::highest<std::int64_t> || ends[i] == detail::highest<std::int32_t>;
    const std::int64_t end = is_open && step < 0 ? -1 : place(ends[i], step > 0 ? 0 : -1);
    const std::int64_t span = (end - first) * (step > 0 ? 1 : -1);
    op.size[axis] = span > 0 && extent > 0 ? detail::divide_up(span, std::abs(step)) : 0;
    op.begin[axis] = op.size[axis] > 0 ? first : 0;
    op.stride[axis] = step;
  }
  node.move(op.stride == Dims::filled(shape.rank(), 1) ? Operator(Slice{op.begin, op.size}) : op);
}

void pad(Node& node) {
  const Shape shape = node.shape();
  const Integers cells = node.integers("pads", 1);
  const Integers axes = node.integers("axes", 3);
  const std::size_t count = axes.empty() ? shape.size() : axes.size();
  if (cells.size() != 2 * count) {
    refuse("it has ", cells.size(), " pads for ", count, " axes");
  }
  Pads pads{Dims::filled(shape.rank(), 0), Dims::filled(shape.rank(), 0)};
  // A negative pad crops, before the others add anything.
  Slice kept{pads.before, shape};
  for (std::size_t i = 0; i < count; ++i) {
    const int axis = axes.empty() ? static_cast<int>(i) : checked_axis(axes[i], shape.rank());
    const std::int64_t extent = shape[axis];
    const std::int64_t before = std::clamp(cells[i], -max_elements, max_elements);
    const std::int64_t after = std::clamp(cells[i + count], -max_elements, max_elements);
    const std::int64_t padded = std::max<std::int64_t>(extent + before + after, 0);
    kept.begin[axis] = std::clamp<std::int64_t>(-before, 0, extent);
    kept.size[axis] = std::clamp(extent + after, kept.begin[axis], extent) - kept.begin[axis];
    pads.before[axis] = std::clamp<std::int64_t>(before, 0, padded);
    pads.after[axis] = padded - pads.before[axis] - kept.size[axis];
  }
  if (kept.size != shape) {
    const std::size_t source = node.moved();
    const bool has_codes = !node.graph.info(source).quant.empty();
    node.inputs[0] = {node.step(kept, source),
                      has_codes ? node.input(0).dequantized : std::nullopt};
  }
  const std::string mode = node.text("mode", "constant");
  if (mode != "constant") {
    const auto edge = detail::find_name<EdgeMode>(MirrorPad::mode_names, mode);
    if (!edge) {
      refuse("it has the mode ", excerpt(mode));
    }
    return node.move(MirrorPad{pads, *edge});
  }
  const bool is_given = node.has_input(2) && node.shape(2).elements() > 0;
  const double fill = is_given ? node.number(2) : detail::widen(node.real("value", 0));
  if (node.input(0).dequantized && fill == 0) {
    return node.move(Pad{pads});
  }
  if (node.input(0).dequantized) {
    node.inputs[0] = Value{node.plain(0)};
  }
  node.move(Pad{pads, fill});
}

void expand(Node& node) {
  node.move(
      BroadcastTo{require(broadcast_shapes(node.shape(), Dims::from(node.integers("shape", 1))))});
}

void tile(Node& node) {
  node.move(Tile{Dims::from(node.integers("repeats", 1))});
}

constexpr OperatorRow moving_rows[] = {
    {"Constant", constant},   {"ConstantOfShape", constant_of_shape},
    {"Shape", shape_of},      {"Size", shape_of},
    {"Range", range},         {"Identity", identity},
    {"Dropout", identity},    {"Reshape", reshape},
    {"Flatten", flatten},     {"Squeeze", squeeze},
    {"Unsqueeze", unsqueeze}, {"Transpose", transpose},
    {"Concat", concat},       {"Split", split},
    {"Slice", slice},         {"Pad", pad},
    {"Expand", expand},       {"Tile", tile},
};

}  // namespace

Span<const OperatorRow> moving_operators() {
  return moving_rows;
}

}  // namespace qnpu::io::onnx
