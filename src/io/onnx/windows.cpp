// Convolutions, pools and Resize. One spatial axis is read as an image of one row.
#include <algorithm>
#include <cmath>

#include "onnx/node.hpp"

namespace qnpu::io::onnx {
namespace {

Shape with_two_axes(const Shape& shape) {
  if (shape.rank() != 3 && shape.rank() != 4) {
    throw Unsupported(joined("it has ", shape.rank() - 2, " spatial axes, and qnpu takes 1 or 2"));
  }
  return shape.rank() == 4 ? shape : Shape{shape[0], shape[1], 1, shape[2]};
}

/// The window's attributes, and the step from the node's tensors to images and back.
class Sliding {
 public:
  explicit Sliding(Node& node)
      : node_(node), shape_(with_two_axes(node.shape())), is_row_(node.shape().rank() == 3) {
    layout_ = node.integer("channels_last", 0) != 0 ? Layout::nhwc : Layout::nchw;
    if (is_row_ && layout_ == Layout::nhwc) {
      throw Unsupported("it has one spatial axis, and its channels last");
    }
  }

  Size2 image() const {
    return require(image_of("model", "the input", {{}, shape_, {}, layout_})).size();
  }

  Size2 size(const char* key, std::int64_t otherwise = 1) const {
    const Integers list = listed(key, 1, otherwise);
    return {list[0], list[1]};
  }

  PaddingSpec padding() const {
    const std::string mode = node_.text("auto_pad", "NOTSET");
    if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
      return mode == "SAME_UPPER" ? PaddingMode::same : PaddingMode::same_lower;
    }
    const Integers cells = mode == "VALID" ? Integers(4) : listed("pads", 2, 0);
    return Padding{cells[0], cells[1], cells[2], cells[3]};
  }

  TensorInfo weights(Layout layout) const {
    if (node_.shape(1).rank() != node_.shape().rank()) {
      refuse("its weights are ", shape_text(node_.shape(1)), " for an input of ",
             shape_text(node_.shape()));
    }
    return {node_.info(1).dtype, with_two_axes(node_.shape(1)), {}, layout};
  }

  void write(const Operator& op, Indices from, std::size_t to,
             const std::optional<Shape>& output = std::nullopt) const {
    Graph& graph = node_.graph;
    const TensorInfo source = graph.info(from[0]);
    from[0] = node_.described(from[0], {source.dtype, shape_, source.quant, layout_});
    const std::size_t result = is_row_ ? graph.add_internal(to, {}) : to;
    node_.write(op, from, {result}, output);
    if (const Shape wide = graph.info(result).shape; is_row_) {
      node_.write(Reshape{{wide[0], wide[1], wide[3]}}, {result}, {to});
    }
  }

 private:
  /// `count` numbers for each of the two axes.
  Integers listed(const char* key, std::size_t count, std::int64_t otherwise) const {
    Integers list = node_.integers(key);
    if (list.empty()) {
      list.resize(2 * count, otherwise);
      return list;
    }
    if (list.size() != count * (is_row_ ? 1 : 2) ||
        std::any_of(list.begin(), list.end(),
                    [](std::int64_t number) { return number < 0 || number > max_window_value; })) {
      refuse("its ", key, " must be ", count, " for each spatial axis, from 0 to ",
             max_window_value);
    }
    if (is_row_) {
      list = count == 1 ? Integers{otherwise, list[0]} : Integers{0, list[0], 0, list[1]};
    }
    return list;
  }

  Node& node_;
  Shape shape_;
  bool is_row_;
  Layout layout_ = Layout::nchw;
};

void convolution(Node& node) {
  const Sliding window(node);
  const TensorInfo weights = window.weights(Layout::oihw);
  const Target target = node.real_output(/*takes_activation=*/true);
  const Indices operands = weighted_operands(node, weights, target);
  const Conv2d conv{window.size("strides"), window.padding(), target.activation,
                    window.size("dilations"), node.integer("group", 1)};
  const std::int64_t channels = node.shape()[node.integer("channels_last", 0) != 0 ? 3 : 1];
  if (conv.groups > 1 && conv.groups == channels && weights.shape[1] == 1) {
    window.write(DepthwiseConv2d{conv.stride, conv.padding, conv.activation, conv.dilation},
                 operands, target.tensor);
  } else {
    window.write(conv, operands, target.tensor);
  }
}

void integer_convolution(Node& node) {
  const Sliding window(node);
  Indices operands = {node.plain(0), node.described(node.plain(1), window.weights(Layout::oihw))};
  for (const std::size_t position : {2U, 3U}) {
    operands.push_back(node.has_input(position) ? node.plain(position) : node.graph.absent());
  }
  window.write(ConvInteger{window.size("strides"), window.padding(), window.size("dilations"),
                           node.integer("group", 1)},
               operands, node.output({DType::int32}));
}

void transposed_convolution(Node& node) {
  const Sliding window(node);
  const TensorInfo weights = window.weights(Layout::iohw);
  if (node.integer("group", 1) != 1 || window.size("dilations") != Size2{}) {
    throw Unsupported("it has groups or a dilation");
  }
  const Size2 stride = window.size("strides");
  const Size2 image = window.image();
  const Size2 extra = window.size("output_padding", 0);
  const Size2 reach = {(image.height - 1) * stride.height + weights.shape[2] + extra.height,
                       (image.width - 1) * stride.width + weights.shape[3] + extra.width};
  const PaddingSpec padding = window.padding();
  Padding cells = padding.cells;
  Size2 size = {reach.height - cells.top - cells.bottom, reach.width - cells.left - cells.right};
  if (node.has("output_shape") || padding.mode != PaddingMode::cells) {
    size = node.has("output_shape")
               ? window.size("output_shape")
               : Size2{image.height * stride.height, image.width * stride.width};
    const auto before = [&](std::int64_t total) {
      return std::max<std::int64_t>(
          padding.mode == PaddingMode::same ? total / 2 : total - total / 2, 0);
    };
    cells = {before(reach.height - size.height), before(reach.width - size.width)};
    if (!node.has("output_shape")) {
      size = {std::min(size.height, reach.height), std::min(size.width, reach.width)};
    }
  }
  const Target target = node.real_output(/*takes_activation=*/true);
  window.write(TransposeConv2d{stride, cells, target.activation},
               weighted_operands(node, weights, target), target.tensor,
               Shape{node.shape()[0], weights.shape[1], size.height, size.width});
}

template <PoolKind Kind, bool IsGlobal>
void pooling(Node& node) {
  const Sliding window(node);
  if (window.size("dilations") != Size2{}) {
    throw Unsupported("it has a dilation");
  }
  const Pool2d pool{Kind,
                    IsGlobal ? window.image() : window.size("kernel_shape"),
                    window.size("strides"),
                    window.padding(),
                    Activation::none,
                    node.integer("ceil_mode", 0) != 0,
                    node.integer("count_include_pad", 0) != 0};
  const std::size_t source = Kind == PoolKind::maximum ? node.moved() : node.operand(0);
  window.write(pool, {source},
               Kind == PoolKind::maximum ? node.moved_output(source) : node.real_output().tensor);
}

/// The size and the scale of each axis of a Resize.
struct Resizing {
  Shape from;
  Shape to;
  std::vector<float> scales;
  std::string mode;

  explicit Resizing(const Node& node) : from(node.shape()), to(from), scales(from.size(), 1.0F) {
    const bool is_old = node.scope.file.opset == 10;
    mode = node.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel");
    if (node.integer("antialias", 0) != 0 ||
        node.text("keep_aspect_ratio_policy", "stretch") != "stretch") {
      throw Unsupported("it filters, or keeps the aspect ratio");
    }
    const Integers axes = node.integers("axes");
    const Integers sizes = node.integers("sizes", 3);
    const Tensor factors = sizes.empty() ? node.constant(is_old ? 1 : 2) : Tensor();
    const std::size_t count = axes.empty() ? from.size() : axes.size();
    if (count != (sizes.empty() ? static_cast<std::size_t>(factors.elements()) : sizes.size())) {
      refuse("it must have a scale or a size for each of ", count, " axes");
    }
    for (std::size_t i = 0; i < count; ++i) {
      const int axis = axes.empty() ? static_cast<int>(i) : checked_axis(axes[i], from.rank());
      const auto extent = static_cast<float>(from[axis]);
      const float scale = sizes.empty()
                              ? static_cast<float>(factors.get(static_cast<std::int64_t>(i)))
                              : static_cast<float>(sizes[i]) / extent;
      if (!(scale > 0 && scale * extent >= 1 && scale * extent <= ModelBuilder::longest_list)) {
        refuse("it resizes an axis of ", from[axis], " by ", scale, ", and the limit is ",
               ModelBuilder::longest_list, " cells");
      }
      scales[static_cast<std::size_t>(axis)] = scale;
      to[axis] = sizes.empty() ? static_cast<std::int64_t>(scale * extent) : sizes[i];
    }
  }

  bool is_of_images() const { return from.rank() == 4 && from[0] == to[0] && from[1] == to[1]; }

  /// Where an output cell lies in the input, in ONNX Runtime's float32.
  float place(int axis, std::int64_t cell) const {
    using namespace detail;
    const float scale = scales[static_cast<std::size_t>(axis)];
    const float centre = over(plus(to_float(cell), 0.5F), scale);
    if (mode == "asymmetric") {
      return over(to_float(cell), scale);
    }
    if (mode == "align_corners") {
      return to[axis] == 1 ? 0 : over(to_float(cell * (from[axis] - 1)), to_float(to[axis] - 1));
    }
    if (mode == "half_pixel" || mode == "pytorch_half_pixel") {
      return to[axis] == 1 && mode != "half_pixel" ? 0 : minus(centre, 0.5F);
    }
    if (mode != "tf_half_pixel_for_nn") {
      throw Unsupported("its coordinates follow " + excerpt(mode));
    }
    return centre;
  }

  Integers nearest(int axis, const std::string& rounding) const {
    Integers cells;
    for (std::int64_t cell = 0; cell < to[axis]; ++cell) {
      const double at = detail::widen(place(axis, cell));
      const double whole = rounding == "floor"               ? std::floor(at)
                           : rounding == "ceil"              ? std::ceil(at)
                           : rounding == "round_prefer_ceil" ? std::floor(at + 0.5)
                                                             : std::ceil(at - 0.5);
      const bool stays = scales[static_cast<std::size_t>(axis)] == 1;
      cells.push_back(stays ? cell
                            : std::clamp<std::int64_t>(std::llround(whole), 0, from[axis] - 1));
    }
    return cells;
  }
};

void resize_to_nearest(Node& node, const Resizing& resizing) {
  const std::string rounding =
      node.text("nearest_mode", node.scope.file.opset == 10 ? "floor" : "round_prefer_floor");
  const Shape& to = resizing.to;
  std::size_t source = node.moved();
  for (const bool centres : {false, true}) {
    const auto fits = [&](int axis) {
      const ResizeAxis cells{resizing.from[axis], to[axis], false, centres};
      std::int64_t cell = 0;
      const Integers wanted = resizing.nearest(axis, rounding);
      return std::all_of(wanted.begin(), wanted.end(),
                         [&](std::int64_t place) { return place == cells.nearest(cell++); });
    };
    if (resizing.is_of_images() && fits(2) && fits(3)) {
      return Sliding(node).write(ResizeNearest{{to[2], to[3]}, false, centres}, {source},
                                 node.moved_output(source));
    }
  }
  for (int axis = 0; axis < to.rank(); ++axis) {
    if (resizing.scales[static_cast<std::size_t>(axis)] != 1) {
      const std::size_t cells =
          node.graph.add_constant(DType::int64, {to[axis]}, resizing.nearest(axis, rounding));
      source = node.step(Gather{axis}, {source, cells}, node.graph.info(source));
    }
  }
  node.write(Reshape{to}, {source}, {node.moved_output(source)});
}

void resize(Node& node) {
  const Resizing resizing(node);
  const std::string method = node.text("mode", "nearest");
  if (method == "nearest") {
    return resize_to_nearest(node, resizing);
  }
  if (method != "linear" || !resizing.is_of_images() || !is_float(node.dtype())) {
    throw Unsupported("qnpu interpolates only linearly, in the real numbers of an NCHW image");
  }
  const bool corners = resizing.mode == "align_corners";
  const ResizeBilinear op{
      {resizing.to[2], resizing.to[3]}, corners, !corners && resizing.mode != "asymmetric"};
  for (const int axis : {2, 3}) {
    const std::int64_t last = resizing.to[axis] - 1;
    const auto taps =
        ResizeAxis{resizing.from[axis], last + 1, corners, op.half_pixel_centers}.true_taps(last);
    const double place = std::clamp(detail::widen(resizing.place(axis, last)), 0.0,
                                    static_cast<double>(resizing.from[axis] - 1));
    const double own =
        static_cast<double>(taps.lower) + (taps.upper > taps.lower ? taps.fraction : 0);
    const double ratio = static_cast<double>(last + 1) / static_cast<double>(resizing.from[axis]);
    const double scale = detail::widen(resizing.scales[static_cast<std::size_t>(axis)]);
    if (std::abs(place - own) > 1e-2 || (!corners && std::abs(scale / ratio - 1) > 1e-6)) {
      throw Unsupported("its scale is not the ratio of its sizes");
    }
  }
  Sliding(node).write(op, {node.operand(0)}, node.real_output().tensor);
}

template <class Op>
void rearrange_blocks(Node& node) {
  const BlockOrder order = node.text("mode", "DCR") == "CRD" ? BlockOrder::crd : BlockOrder::dcr;
  const std::size_t source = node.moved();
  Sliding(node).write(Op{node.integer("blocksize", 0), order}, {source}, node.moved_output(source));
}

constexpr OperatorRow window_rows[] = {
    {"Conv", convolution},
    {"ConvInteger", integer_convolution},
    {"ConvTranspose", transposed_convolution},
    {"MaxPool", pooling<PoolKind::maximum, false>},
    {"GlobalMaxPool", pooling<PoolKind::maximum, true>},
    {"AveragePool", pooling<PoolKind::average, false>},
    {"GlobalAveragePool", pooling<PoolKind::average, true>},
    {"Resize", resize},
    {"DepthToSpace", rearrange_blocks<DepthToSpace>},
    {"SpaceToDepth", rearrange_blocks<SpaceToDepth>},
};

}  // namespace

Span<const OperatorRow> window_operators() {
  return window_rows;
}

}  // namespace qnpu::io::onnx
