// Convolutions and pools.
#include <algorithm>

#include "onnx/sliding.hpp"

namespace qnpu::io::onnx {
namespace {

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

/// The operator has neither groups nor a dilation, so the weights get zeros in their place.
void fill_in_weights(Node& node, const Shape& shape, std::int64_t groups, Size2 dilation) {
  const TensorInfo stored = node.info(1);
  const bool is_by_output = stored.quant.axis() == 1 && stored.quant.block() == 0;
  if (groups < 1 || groups > shape[0] || shape[0] % groups != 0 || shape.elements() == 0) {
    refuse("its weights of ", shape_text(shape), " do not divide into ", groups, " groups");
  }
  require(check_positive("dilation", dilation));
  if (!node.graph.is_known(node.input(1).tensor) || stored.quant.zero_point_count() > 1 ||
      (stored.quant.is_per_channel() && !is_by_output)) {
    node.inputs[1] = Value{node.graph.add_internal(node.constant(1))};
  }
  const Tensor taps = node.graph.known(node.input(1).tensor);
  const Size2 reach = Window{{shape[2], shape[3]}, {}, dilation}.reach();
  TensorInfo wide = {taps.info().dtype, {shape[0], shape[1] * groups, reach.height, reach.width}};
  checked_bytes(wide);
  const QuantParams& quant = taps.info().quant;
  std::vector<float> scales;
  for (std::int64_t i = 0; quant.is_per_channel() && i < wide.shape[1]; ++i) {
    scales.push_back(quant.scale(i % shape[1]));
  }
  wide.quant = scales.empty() ? quant : QuantParams::per_channel(1, scales, quant.zero_point());
  Tensor filled = require(initial_state(Tensor(wide)));
  for (std::int64_t i = 0; i < taps.elements(); ++i) {
    const Dims at = coordinates_of(i, shape);
    const Dims to = {at[0], at[0] / (shape[0] / groups) * shape[1] + at[1], at[2] * dilation.height,
                     at[3] * dilation.width};
    filled.set(offset_of(to, dense_strides(wide.shape)), taps.get(i));
  }
  wide.shape = stored.shape.rank() == 3 ? Shape{shape[0], wide.shape[1], reach.width} : wide.shape;
  node.inputs[1] = {node.graph.add_internal(filled.described_as(wide)), node.input(1).dequantized};
}

void transposed_convolution(Node& node) {
  const Sliding window(node);
  if (node.integer("group", 1) != 1 || window.size("dilations") != Size2{}) {
    fill_in_weights(node, window.weights(Layout::iohw).shape, node.integer("group", 1),
                    window.size("dilations"));
  }
  const TensorInfo weights = window.weights(Layout::iohw);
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

/// The operator has no dilation, so each window's cells are gathered side by side first. A cell in
/// the padding repeats one of the others, which changes no maximum.
void dilated_max_pool(Node& node, const Sliding& sliding) {
  const Window window{sliding.size("kernel_shape"), sliding.size("strides"),
                      sliding.size("dilations")};
  const Padding padding = require(resolve_padding(sliding.padding(), sliding.image(), window));
  const Size2 size = require(output_size(sliding.image(), window, padding));
  std::size_t source = node.moved();
  const auto gather = [&](int axis, std::int64_t Size2::*along, std::int64_t before) {
    const std::int64_t step = window.dilation.*along;
    const std::int64_t extent = sliding.image().*along;
    const Shape shape = {size.*along * window.size.*along};
    node.graph.charge(static_cast<std::size_t>(checked_bytes({DType::int64, shape})));
    Integers cells;
    for (std::int64_t i = 0; i < shape[0]; ++i) {
      std::int64_t cell =
          i / window.size.*along * window.stride.*along - before + i % window.size.*along * step;
      cell += detail::divide_up(std::max<std::int64_t>(-cell, 0), step) * step;
      cell -= detail::divide_up(std::max<std::int64_t>(cell - extent + 1, 0), step) * step;
      cells.push_back(std::max<std::int64_t>(cell, 0));
    }
    source = node.step(Gather{axis}, {source, node.graph.add_constant(DType::int64, shape, cells)},
                       node.graph.info(source));
  };
  gather(2, &Size2::height, padding.top);
  gather(3, &Size2::width, padding.left);
  TensorInfo cells = node.graph.info(source);
  cells.layout = Layout::nchw;
  node.write(Pool2d{PoolKind::maximum, window.size, window.size}, {node.described(source, cells)},
             {node.moved_output(source)});
}

template <PoolKind Kind, bool IsGlobal>
void pooling(Node& node) {
  const Sliding window(node);
  if (window.size("dilations") != Size2{}) {
    if (Kind != PoolKind::maximum || node.shape().rank() != 4 ||
        node.integer("ceil_mode", 0) != 0) {
      throw Unsupported("it has a dilation");
    }
    return dilated_max_pool(node, window);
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
