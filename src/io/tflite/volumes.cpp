// The convolutions in three dimensions, which TFLite has only in float. For each slice of the
// output, the slices of the input that its taps meet become the channels of one image.
#include "models/slide.hpp"
#include "tflite/node.hpp"

namespace qnpu::io {
namespace {

/// The padding is what the wider side lacks, with the odd slice at the end.
Slide depth_of(const Node& node, std::int64_t inputs, std::int64_t outputs, bool is_transposed) {
  const auto& options = node.required_options<schema::Conv3d>();
  Slide depth{inputs, outputs, node.input_shape(1)[0], options.stride_depth(),
              options.dilation_depth()};
  const std::int64_t reach =
      ((is_transposed ? inputs : outputs) - 1) * depth.stride + depth.reach();
  depth.before = std::max<std::int64_t>(reach - (is_transposed ? outputs : inputs), 0) / 2;
  depth.is_transposed = is_transposed;
  return depth;
}

/// The input at `data` as images, the weights as their filter, and any bias, which follows both.
Indices flattened_inputs(const Node& node, std::size_t data, std::int64_t output_depth) {
  Graph& graph = node.graph;
  const bool is_transposed = data > 0;
  const Shape volume = node.input_shape(data);
  const std::int64_t taps = node.input_shape(1)[0];
  // An index past the input gathers 0.
  const std::size_t slices =
      depth_of(node, volume[1], output_depth, is_transposed).add_cells(graph);
  std::size_t images = graph.add_step(Gather{1}, {node.input(data), slices}, DType::float32);
  images = graph.add_step(Transpose{{0, 1, 3, 4, 2, 5}}, images);
  images = graph.add_step(Reshape{{-1, volume[2], volume[3], taps * volume[4]}}, images);
  // The file has [depth, height, width, inputs, outputs], or with the last two swapped.
  const Dims order = is_transposed ? Dims{3, 1, 2, 0, 4} : Dims{4, 1, 2, 0, 3};
  const std::size_t moved = graph.add_step(Transpose{order}, node.input(1));
  const Shape filter = graph.info(moved).shape;
  Indices inputs = {images, graph.add_step(Reshape{{filter[0], filter[1], filter[2], -1}}, moved)};
  if (const std::size_t bias = is_transposed ? 3 : 2; node.has_input(bias)) {
    inputs.push_back(node.input(bias));
  }
  return inputs;
}

template <class Op>
Op image_operator(const Node& node, std::size_t data) {
  const auto& options = node.required_options<schema::Conv3d>();
  if (node.graph.info(node.input(data)).dtype != DType::float32 ||
      node.graph.info(node.input(1)).dtype != DType::float32) {
    throw Unsupported("its tensors are not float32, and LiteRT takes no others");
  }
  if (node.input_shape(data).rank() != 5 || node.input_shape(1).rank() != 5 ||
      options.stride_depth() < 1 || options.dilation_depth() < 1) {
    refuse("its input and weights must have 5 axes, and its stride and dilation must be positive");
  }
  return with_window(Op{}, options);
}

void translate_conv_3d(const Node& node) {
  auto op = image_operator<Conv2d>(node, 0);
  const auto& options = node.required_options<schema::Conv3d>();
  op.dilation = {options.dilation_height(), options.dilation_width()};
  const std::int64_t span = (node.input_shape(1)[0] - 1) * options.dilation_depth();
  const std::int64_t room =
      node.input_shape()[1] - (options.padding() == schema::Edges::valid ? span : 0);
  const std::int64_t depth =
      detail::divide_up(std::max<std::int64_t>(room, 0), std::int64_t{options.stride_depth()});
  const std::size_t images =
      node.graph.add_step(op, flattened_inputs(node, 0, depth), DType::float32);
  const Shape image = node.graph.info(images).shape;
  node.graph.add_shaped_layer(Reshape{{node.input_shape()[0], depth, image[1], image[2], image[3]}},
                              {images}, node.outputs);
}

void translate_transposed_conv_3d(const Node& node) {
  const auto op = image_operator<TransposeConv2d>(node, 2);
  const Shape shape = node.dims(0);
  if (shape.rank() != 5) {
    refuse("its output has ", shape.rank(), " axes, and must have 5");
  }
  Graph& graph = node.graph;
  graph.set_shape(node.output(), shape);
  Indices inputs = flattened_inputs(node, 2, shape[1]);
  // That operator has no dilation, so its taps are moved apart.
  const auto& options = node.required_options<schema::Conv3d>();
  if (options.dilation_height() > shape[2] || options.dilation_width() > shape[3]) {
    throw Unsupported("its dilation exceeds its output");
  }
  inputs[1] =
      graph.add_step(Dilate{{1, options.dilation_height(), options.dilation_width(), 1}},
                     {inputs[1], graph.add_constant(DType::float32, {}, {0})}, DType::float32);
  const std::size_t images =
      graph.add_internal(node.output(), {shape[0] * shape[1], shape[2], shape[3], shape[4]});
  graph.add_layer(op, inputs, {images});
  graph.add_shaped_layer(Reshape{shape}, {images}, node.outputs);
}

constexpr BuiltinRow volume_rows[] = {
    {schema::Builtin::CONV_3D, translate_conv_3d},
    {schema::Builtin::CONV_3D_TRANSPOSE, translate_transposed_conv_3d},
};

}  // namespace

Span<const BuiltinRow> volume_builtins() {
  return volume_rows;
}

}  // namespace qnpu::io
