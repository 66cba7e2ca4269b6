#include "onnx/sliding.hpp"

#include <algorithm>

namespace qnpu::io::onnx {
namespace {

/// The depth, height and width of a shape with its channels first.
std::array<std::int64_t, 3> spatial_extents(const Shape& shape) {
  std::array<std::int64_t, 3> extents = {1, 1, 1};
  std::copy_backward(shape.begin() + 2, shape.end(), extents.end());
  return extents;
}

}  // namespace

Sliding::Sliding(Node& node)
    : node_(node),
      axes_(node.shape().rank() - 2),
      layout_(node.integer("channels_last", 0) != 0 || node.stored.kind == "NhwcMaxPool"
                  ? Layout::nhwc
                  : Layout::nchw) {
  if (axes_ < 1 || axes_ > 3) {
    throw Unsupported(
        joined("it has ", std::max(axes_, 0), " spatial axes, and qnpu takes 1 to 3"));
  }
  if (axes_ != 2 && layout_ == Layout::nhwc) {
    throw Unsupported("it has its channels last, and is no image");
  }
  const Shape shape = node.shape();
  extents_ = layout_ == Layout::nhwc ? Triple{1, shape[1], shape[2]} : spatial_extents(shape);
}

Sliding::Triple Sliding::listed(const char* key, std::int64_t otherwise, int parts,
                                int part) const {
  const Integers list = node_.integers(key);
  Triple numbers = {otherwise, otherwise, otherwise};
  if (list.empty()) {
    return numbers;
  }
  const auto is_wrong = [](std::int64_t number) { return number < 0 || number > max_window_value; };
  if (static_cast<std::int64_t>(list.size()) != std::int64_t{parts} * axes_ ||
      std::any_of(list.begin(), list.end(), is_wrong)) {
    refuse("its ", key, " must be ", parts, " for each spatial axis, from 0 to ", max_window_value);
  }
  const auto first = list.begin() + std::ptrdiff_t{part} * axes_;
  std::copy_backward(first, first + axes_, numbers.end());
  return numbers;
}

Size2 Sliding::size(const char* key) const {
  const Triple list = listed(key, 1);
  return {list[1], list[2]};
}

PaddingSpec Sliding::padding() const {
  const std::string mode = node_.text("auto_pad", "NOTSET");
  if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
    return mode == "SAME_UPPER" ? PaddingMode::same : PaddingMode::same_lower;
  }
  if (mode == "VALID") {
    return Padding{};
  }
  const Triple before = listed("pads", 0, 2, 0);
  const Triple after = listed("pads", 0, 2, 1);
  return Padding{before[1], before[2], after[1], after[2]};
}

TensorInfo Sliding::weights(Layout layout) const {
  const Shape shape = node_.shape(1);
  if (shape.rank() != node_.shape().rank()) {
    refuse("its weights are ", shape_text(shape), " for an input of ", shape_text(node_.shape()));
  }
  const Triple taps = spatial_extents(shape);
  return {node_.info(1).dtype, {shape[0], shape[1] * taps[0], taps[1], taps[2]}, {}, layout};
}

Shape Sliding::kernel() const {
  const Triple taps = listed("kernel_shape", 1);
  return {1, 1, taps[0], taps[1], taps[2]};
}

Sliding::Slides Sliding::stated_slides(const Shape& filter) const {
  const bool is_padded = node_.text("auto_pad", "NOTSET") != "VALID";
  const Triple taps = spatial_extents(filter);
  const Triple strides = listed("strides", 1);
  const Triple dilations = listed("dilations", 1);
  const Triple before = is_padded ? listed("pads", 0, 2, 0) : Triple{};
  const Triple after = is_padded ? listed("pads", 0, 2, 1) : Triple{};
  Slides all;
  for (std::size_t axis = 0; axis < all.size(); ++axis) {
    Slide& slide = all[axis];
    slide.inputs = extents_[axis];
    slide.taps = taps[axis];
    slide.stride = strides[axis];
    slide.dilation = dilations[axis];
    slide.before = before[axis];
    slide.after = after[axis];
    require(
        check_window({{1, slide.taps}, {1, slide.stride}, {1, slide.dilation}}, {1, slide.inputs}));
  }
  return all;
}

Sliding::Slides Sliding::slides(const Shape& filter) const {
  Slides all = stated_slides(filter);
  for (Slide& slide : all) {
    const Window row{{1, slide.taps}, {1, slide.stride}, {1, slide.dilation}};
    if (const PaddingSpec spec = padding(); spec.mode != PaddingMode::cells) {
      const Padding cells = require(resolve_padding(spec, {1, slide.inputs}, row));
      slide.before = cells.left;
      slide.after = cells.right;
    }
    // ONNX Runtime divides toward zero, so a window a little larger than the input has one place.
    const bool rounds_up = node_.integer("ceil_mode", 0) != 0 || slide.is_oversized();
    slide.outputs = require(output_size({1, slide.inputs}, row,
                                        Padding{0, slide.before, 0, slide.after}, rounds_up))
                        .width;
  }
  return all;
}

Sliding::Slides Sliding::transposed_slides(const Shape& filter) const {
  const PaddingMode mode = padding().mode;
  const bool has_shape = node_.has("output_shape");
  Slides all = stated_slides(filter);
  for (std::size_t axis = 0; axis < all.size(); ++axis) {
    Slide& slide = all[axis];
    const std::int64_t whole =
        (slide.inputs - 1) * slide.stride + slide.reach() + listed("output_padding", 0)[axis];
    slide.is_transposed = true;
    slide.outputs = whole - slide.before - slide.after;
    if (has_shape || mode != PaddingMode::cells) {
      slide.outputs = has_shape ? listed("output_shape", 1)[axis]
                                : std::min(slide.inputs * slide.stride, whole);
      const std::int64_t total = std::max<std::int64_t>(whole - slide.outputs, 0);
      slide.before = mode == PaddingMode::same ? total / 2 : total - total / 2;
    }
  }
  return all;
}

void Sliding::write(const Operator& op, Indices from, std::size_t to,
                    const std::optional<Shape>& output) const {
  if (is_volume()) {
    throw Unsupported("it has 3 spatial axes");
  }
  Graph& graph = node_.graph;
  const bool is_row = axes_ == 1;
  const TensorInfo source = graph.info(from[0]);
  const Shape own = node_.shape();
  const Shape shape = is_row ? Shape{own[0], own[1], 1, own[2]} : own;
  from[0] = node_.described(from[0], {source.dtype, shape, source.quant, layout_});
  const std::size_t result = is_row ? graph.add_internal(to, {}) : to;
  node_.write(op, from, {result}, output);
  if (const Shape wide = graph.info(result).shape; is_row) {
    node_.write(Reshape{{wide[0], wide[1], wide[3]}}, {result}, {to});
  }
}

std::size_t with_blank_cell(const Node& node, std::size_t tensor, int axis) {
  const Dims none = Dims::filled(node.graph.info(tensor).shape.rank(), 0);
  Pads pads{none, none};
  pads.after[axis] = 1;
  return node.step(Pad{pads}, tensor);
}

}  // namespace qnpu::io::onnx
