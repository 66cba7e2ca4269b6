// Convolutions, and the operators that rearrange an image.
#include "onnx/sliding.hpp"

namespace qnpu::io::onnx {
namespace {

/// Codes with any other scales become their real numbers.
void keep_scales_by_output(Node& node, int outputs) {
  const QuantParams quant = node.info(1).quant;
  if (quant.is_per_channel() && (quant.axis() != outputs || quant.block() != 0)) {
    node.inputs[1] = Value{node.plain(1)};
  }
}

/// The input with a further slice, which stands for 0. ConvInteger's zero point is an input.
std::size_t with_blank_slice(const Node& node, std::size_t volume) {
  if (node.stored.kind != "ConvInteger" || !node.has_input(2)) {
    return with_blank_cell(node, volume, 2);
  }
  Shape slice = node.shape();
  slice[2] = 1;
  return node.step(Concat{2}, {volume, node.step(BroadcastTo{slice}, node.plain(2))},
                   node.graph.info(volume));
}

/// For each slice of the output, the slices of the input that its taps meet become the channels of
/// one image. `output` is the shape of one result, where the operator does not derive that.
void convolve_slices(const Node& node, const Operator& op, Indices from, std::size_t to,
                     const Slide& depth, const std::optional<Shape>& output = std::nullopt) {
  Graph& graph = node.graph;
  const Shape volume = node.shape();
  const TensorInfo source = graph.info(from[0]);
  const std::size_t slices =
      node.step(Gather{2}, {with_blank_slice(node, from[0]), depth.add_cells(graph)}, source);
  const Shape images = {volume[0] * depth.outputs, volume[1] * depth.taps, volume[3], volume[4]};
  from[0] = node.described(node.step(Transpose{{0, 2, 1, 3, 4, 5}}, slices),
                           {source.dtype, images, source.quant, Layout::nchw});
  const std::size_t results = graph.add_internal(to, {});
  node.write(op, from, {results}, output);
  const Shape image = graph.info(results).shape;
  const Reshape apart{{volume[0], depth.outputs, image[1], image[2], image[3]}};
  node.write(Transpose{{0, 2, 1, 3, 4}}, {node.step(apart, results)}, {to});
}

void convolution(Node& node) {
  const Sliding window(node);
  const TensorInfo weights = window.weights(Layout::oihw);
  if (window.is_volume()) {
    keep_scales_by_output(node, 0);
  }
  const Target target = node.real_output(/*takes_activation=*/true);
  const Indices operands = weighted_operands(node, weights, target);
  const Conv2d conv{window.size("strides"), window.padding(), target.activation,
                    window.size("dilations"), node.integer("group", 1)};
  const Operator op =
      conv.groups > 1 && conv.groups == window.channels() && weights.shape[1] == 1
          ? Operator(DepthwiseConv2d{conv.stride, conv.padding, conv.activation, conv.dilation})
          : conv;
  window.is_volume()
      ? convolve_slices(node, op, operands, target.tensor, window.slides(node.shape(1))[0])
      : window.write(op, operands, target.tensor);
}

void integer_convolution(Node& node) {
  const Sliding window(node);
  const Indices operands = {node.plain(0),
                            node.described(node.plain(1), window.weights(Layout::oihw)),
                            node.plain_or_absent(2), node.plain_or_absent(3)};
  const ConvInteger op{window.size("strides"), window.padding(), window.size("dilations"),
                       node.integer("group", 1)};
  const std::size_t sums = node.output({DType::int32});
  window.is_volume() ? convolve_slices(node, op, operands, sums, window.slides(node.shape(1))[0])
                     : window.write(op, operands, sums);
}

/// Moves the depth of a transposed convolution's weights beside their inputs, and gives the shape
/// in which the two are one axis.
Shape join_depth_to_inputs(Node& node) {
  keep_scales_by_output(node, 1);
  const TensorInfo stored = node.info(1);
  const Shape& from = stored.shape;
  const Shape shape = {from[0] * from[2], from[1], from[3], from[4]};
  const QuantParams turned =
      stored.quant.is_per_channel() ? stored.quant.with_axis(2) : stored.quant;
  const std::size_t moved =
      node.step(Transpose{{0, 2, 1, 3, 4}}, {node.input(1).tensor}, {stored.dtype, {}, turned});
  node.inputs[1] = {node.described(moved, {stored.dtype, shape, stored.quant}),
                    node.input(1).dequantized};
  return shape;
}

/// The operator has neither groups nor a dilation, so the weights get zeros in their place. It
/// gives their new shape.
Shape fill_in_weights(Node& node, const Shape& shape, std::int64_t groups, Size2 dilation) {
  if (groups < 1 || groups > shape[0] || shape[0] % groups != 0 || shape.elements() == 0) {
    refuse("its weights of ", shape_text(shape), " do not divide into ", groups, " groups");
  }
  keep_scales_by_output(node, 1);
  if (!node.graph.is_known(node.input(1).tensor)) {
    node.inputs[1] = Value{node.graph.add_internal(node.constant(1))};
  }
  const Tensor taps = node.graph.known(node.input(1).tensor);
  const Size2 reach = Window{{shape[2], shape[3]}, {}, dilation}.reach();
  TensorInfo wide = {taps.info().dtype, {shape[0], shape[1] * groups, reach.height, reach.width}};
  checked_bytes(wide);
  const QuantParams& quant = taps.info().quant;
  std::vector<float> scales;
  std::vector<std::int32_t> zero_points;
  for (std::int64_t i = 0; quant.is_per_channel() && i < wide.shape[1]; ++i) {
    scales.push_back(quant.scale(i % shape[1]));
    zero_points.push_back(quant.zero_point(i % shape[1]));
  }
  zero_points.resize(quant.zero_point_count() > 1 ? scales.size() : 1);
  wide.quant = scales.empty() ? quant : QuantParams::per_channel(1, scales, zero_points);
  Tensor filled = require(Tensor::allocate(wide));
  for (std::int64_t i = 0; i < filled.elements(); ++i) {
    filled.set(i, wide.quant.zero_point(scale_index(wide, i)));
  }
  for (std::int64_t i = 0; i < taps.elements(); ++i) {
    const Dims at = coordinates_of(i, shape);
    const Dims to = {at[0], at[0] / (shape[0] / groups) * shape[1] + at[1], at[2] * dilation.height,
                     at[3] * dilation.width};
    filled.set(offset_of(to, dense_strides(wide.shape)), taps.get(i));
  }
  node.inputs[1] = {node.graph.add_internal(filled), node.input(1).dequantized};
  return wide.shape;
}

void transposed_convolution(Node& node) {
  const Sliding window(node);
  TensorInfo weights = window.weights(Layout::iohw);
  const auto [depth, rows, columns] = window.transposed_slides(node.shape(1));
  weights.shape = window.is_volume() ? join_depth_to_inputs(node) : weights.shape;
  if (node.integer("group", 1) != 1 || window.size("dilations") != Size2{}) {
    weights.shape =
        fill_in_weights(node, weights.shape, node.integer("group", 1), window.size("dilations"));
  }
  const Target target = node.real_output(/*takes_activation=*/true);
  const Indices operands = weighted_operands(node, weights, target);
  const bool is_stated = !node.has("output_shape") && window.padding().mode == PaddingMode::cells;
  const TransposeConv2d op{
      window.size("strides"),
      is_stated ? window.padding().cells : Padding{rows.before, columns.before}, target.activation};
  const Shape output = {node.shape()[0] * depth.outputs, weights.shape[1], rows.outputs,
                        columns.outputs};
  window.is_volume() ? convolve_slices(node, op, operands, target.tensor, depth, output)
                     : window.write(op, operands, target.tensor, output);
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
    {"Resize", resize},
    {"DepthToSpace", rearrange_blocks<DepthToSpace>},
    {"SpaceToDepth", rearrange_blocks<SpaceToDepth>},
};

}  // namespace

Span<const OperatorRow> window_operators() {
  return window_rows;
}

}  // namespace qnpu::io::onnx
