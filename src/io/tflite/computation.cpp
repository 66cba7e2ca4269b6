// The builtins that compute on quantized values.
#include <algorithm>
#include <cmath>
#include <set>

#include "tflite/node.hpp"

namespace qnpu::io {
namespace {

/// Float and hybrid kernels sum in an order of their own, which qnpu does not define.
void require_codes(const Node& node, const Indices& tensors) {
  for (const std::size_t tensor : tensors) {
    const TensorInfo& info = node.graph.info(tensor);
    if (!is_activation_type(info.dtype) || info.quant.empty()) {
      throw Unsupported(joined("tensor ", tensor, " is ", name(info.dtype),
                               is_activation_type(info.dtype) ? " without a scale" : "",
                               ", and qnpu computes on quantized int8, uint8 and int16 only"));
    }
  }
}

Activation activation_of(schema::Fused fused) {
  switch (fused) {
    case schema::Fused::none:
      return Activation::none;
    case schema::Fused::relu:
      return Activation::relu;
    case schema::Fused::relu_n1_to_1:
      return Activation::relu_n1_to_1;
    case schema::Fused::relu6:
      return Activation::relu6;
    default:
      throw Unsupported(joined("it has the fused activation ", schema::EnumNameFused(fused), " (",
                               static_cast<int>(fused), ")"));
  }
}

template <class Options>
Activation activation_of(const Options* options) {
  return options != nullptr ? activation_of(options->activation()) : Activation::none;
}

template <class Op, class Options>
Op with_window(Op op, const Options& options) {
  if (options.padding() != schema::Edges::same && options.padding() != schema::Edges::valid) {
    refuse("it has the unknown padding ", static_cast<int>(options.padding()));
  }
  op.stride = {options.stride_height(), options.stride_width()};
  op.padding = options.padding() == schema::Edges::same ? PaddingMode::same : PaddingMode::valid;
  op.activation = activation_of(options.activation());
  return op;
}

/// Of the kernels for int8 weights, only a fully connected one with one scale reads a zero point.
void require_centred_weights(const Node& node, const TensorInfo& weights) {
  const QuantParams& quant = weights.quant;
  const bool is_read = node.code == schema::Builtin::FULLY_CONNECTED && quant.scale_count() == 1;
  for (std::int64_t i = 0;
       weights.dtype != DType::uint8 && !is_read && i < quant.zero_point_count(); ++i) {
    if (quant.zero_point(i) != 0) {
      throw Unsupported(
          joined("its ", name(weights.dtype), " weights have the zero point ", quant.zero_point(i),
                 ", and TFLite's quantization specification requires 0; the reference "
                 "kernel ignores it"));
    }
  }
}

/// TFLite's kernels ignore a bias's scale, which converters leave at anything in a dead channel. It
/// is kept only where TFLite refuses it, as the operator then does: with one scale for all
/// weights, that is from 2% of an output step away.
std::size_t bias_of(const Node& node, const Indices& inputs, std::size_t bias) {
  Graph& graph = node.graph;
  TensorInfo info = graph.info(bias);
  const TensorInfo input = graph.info(inputs[0]);
  const TensorInfo weights = graph.info(inputs[1]);
  if (!graph.is_known(bias) || detail::check_bias_scales("", info, input, weights).ok()) {
    return bias;
  }
  const double gap = effective_scale(input.quant.scale(), weights.quant.scale(), 1) -
                     detail::widen(info.quant.scale());
  const bool is_checked =
      weights.quant.scale_count() == 1 &&
      (input.dtype == DType::uint8 || node.code == schema::Builtin::FULLY_CONNECTED);
  if (is_checked &&
      std::fabs(gap) > 0.02 * detail::widen(graph.info(node.output()).quant.scale())) {
    return bias;
  }
  info.quant = {};
  return graph.add_internal(graph.known(bias).described_as(info));
}

/// The input, the weights and any bias.
Indices weighted_inputs(const Node& node, std::size_t data, std::size_t bias) {
  Indices inputs = {node.input(data), node.input(1)};
  require_codes(node, {inputs[0], inputs[1], node.output()});
  require_centred_weights(node, node.graph.info(inputs[1]));
  if (node.has_input(bias)) {
    inputs.push_back(bias_of(node, inputs, node.input(bias)));
  }
  return inputs;
}

/// What the options declare of an int16 layer without a bias.
template <class Options>
Accumulator accumulator_of(const Node& node, const Indices& inputs, const Options* options) {
  if (options == nullptr || inputs.size() > 2 || node.graph.info(inputs[0]).dtype != DType::int16) {
    return Accumulator::unnamed;
  }
  const schema::Element type = options->bias_type();
  return type == schema::Element::int32
             ? Accumulator::int32
             : (type == schema::Element::int64 ? Accumulator::int64 : Accumulator::unnamed);
}

void translate_conv(const Node& node) {
  const auto& options = node.required_options<schema::Conv>();
  Conv2d op = with_window(Conv2d{}, options);
  op.dilation = {options.dilation_height(), options.dilation_width()};
  const std::int64_t group_channels = std::max<std::int64_t>(node.input_shape(1).last(), 1);
  op.groups = std::max<std::int64_t>(node.input_shape().last() / group_channels, 1);
  const Indices inputs = weighted_inputs(node, 0, 2);
  op.accumulator = accumulator_of(node, inputs, &options);
  node.graph.add_shaped_layer(op, inputs, node.outputs);
}

void translate_depthwise(const Node& node) {
  const auto& options = node.required_options<schema::Depthwise>();
  DepthwiseConv2d op = with_window(DepthwiseConv2d{}, options);
  op.dilation = {options.dilation_height(), options.dilation_width()};
  node.graph.add_shaped_layer(op, weighted_inputs(node, 0, 2), node.outputs);
}

void translate_transposed_conv(const Node& node) {
  const auto& options = node.required_options<schema::TransposedConv>();
  const Indices inputs = weighted_inputs(node, 2, 3);
  TransposeConv2d op = with_window(TransposeConv2d{}, options);
  op.accumulator = accumulator_of(node, inputs, &options);
  node.graph.set_shape(node.output(), node.dims(0));
  node.graph.add_layer(op, inputs, node.outputs);
}

void translate_dense(const Node& node) {
  const auto* options = node.options<schema::Dense>();
  if (options != nullptr && options->weight_order() != 0) {
    throw Unsupported("its weights are shuffled");
  }
  const Indices inputs = weighted_inputs(node, 0, 2);
  const FullyConnected op{activation_of(options), {}, accumulator_of(node, inputs, options)};
  Graph& graph = node.graph;
  Shape shape = require(output_shape(op, graph.info(inputs[0]), graph.info(inputs[1])));
  if (options != nullptr && options->keeps_axes() && !node.input_shape().empty()) {
    const std::int64_t channels = shape.last();
    shape = node.input_shape();
    shape[shape.rank() - 1] = channels;
  }
  graph.set_shape(node.output(), shape);
  graph.add_layer(op, inputs, node.outputs);
}

Pool2d pool_of(const Node& node, PoolKind kind) {
  const auto& options = node.required_options<schema::Pool>();
  return with_window(Pool2d{kind, {options.window_height(), options.window_width()}}, options);
}

Mean mean_of(const Node& node) {
  // TFLite lets an axis be named twice.
  std::set<int> axes;
  for (const std::int64_t axis : node.integers(1)) {
    axes.insert(checked_axis(axis, node.input_shape().rank()));
  }
  const auto* options = node.options<schema::Reduce>();
  return {Dims::from(axes), options != nullptr && options->keeps_axes()};
}

template <class Op, class Options>
void translate_binary(const Node& node) {
  const Indices tensors = {node.input(0), node.input(1), node.output()};
  require_codes(node, tensors);
  const auto* options = node.options<Options>();
  if constexpr (!std::is_same_v<Op, Mul>) {
    // TFLite's own test for a power of two is this loose.
    const auto shifts = [&](std::size_t tensor) {
      const TensorInfo& info = node.graph.info(tensor);
      const float exponent = std::log2(info.quant.scale());
      return info.dtype == DType::int16 && std::fabs(exponent - std::round(exponent)) < 1.01e-3F;
    };
    if (options != nullptr && options->may_shift_int16() &&
        std::all_of(tensors.begin(), tensors.end(), shifts)) {
      throw Unsupported(
          "with pot_scale_int16 and scales that are powers of two, TFLite only shifts");
    }
  }
  node.graph.add_shaped_layer(Op{activation_of(options)}, {tensors[0], tensors[1]}, {tensors[2]});
}

/// For an operator from one quantized tensor to another.
void emit_quantized(const Node& node, const Operator& op) {
  require_codes(node, {node.input(0), node.output()});
  node.emit(op);
}

template <class Op>
void translate_plain(const Node& node) {
  emit_quantized(node, Op{});
}

template <class Op, class Options>
void translate_resize(const Node& node) {
  const Dims size = node.dims(1);
  if (size.rank() != 2) {
    refuse("its size has ", size.rank(), " values, and must have 2");
  }
  const auto* options = node.options<Options>();
  node.emit(Op{{size[0], size[1]},
               options != nullptr && options->align_corners(),
               options != nullptr && options->half_pixel_centers()});
}

void translate_quantize(const Node& node) {
  node.emit(is_float(node.graph.info(node.input(0)).dtype) ? Operator(Quantize{})
                                                           : Operator(Requantize{}));
}

void translate_dequantize(const Node& node) {
  require_codes(node, {node.input(0)});
  node.emit(Dequantize{});
}

using schema::Builtin;

constexpr BuiltinRow computing_rows[] = {
    {Builtin::CONV_2D, translate_conv},
    {Builtin::DEPTHWISE_CONV_2D, translate_depthwise},
    {Builtin::TRANSPOSE_CONV, translate_transposed_conv},
    {Builtin::FULLY_CONNECTED, translate_dense},
    {Builtin::QUANTIZE, translate_quantize},
    {Builtin::DEQUANTIZE, translate_dequantize},
    {Builtin::ADD, translate_binary<Add, schema::Add>},
    {Builtin::SUB, translate_binary<Sub, schema::Sub>},
    {Builtin::MUL, translate_binary<Mul, schema::Mul>},
    {Builtin::RELU, translate_plain<Relu>},
    {Builtin::RELU6, [](const Node& node) { emit_quantized(node, Relu{Activation::relu6}); }},
    {Builtin::RELU_N1_TO_1,
     [](const Node& node) { emit_quantized(node, Relu{Activation::relu_n1_to_1}); }},
    {Builtin::RELU_0_TO_1,
     [](const Node& node) {
       emit_quantized(node, Clip{{0, 1}});
     }},
    {Builtin::LEAKY_RELU,
     [](const Node& node) {
       emit_quantized(node, LeakyRelu{node.required_options<schema::LeakyRelu>().alpha()});
     }},
    {Builtin::LOGISTIC, translate_plain<Sigmoid>},
    {Builtin::TANH, translate_plain<Tanh>},
    {Builtin::HARD_SWISH, translate_plain<HardSwish>},
    {Builtin::AVERAGE_POOL_2D,
     [](const Node& node) { emit_quantized(node, pool_of(node, PoolKind::average)); }},
    {Builtin::MAX_POOL_2D,
     [](const Node& node) { emit_quantized(node, pool_of(node, PoolKind::maximum)); }},
    {Builtin::MEAN, [](const Node& node) { emit_quantized(node, mean_of(node)); }},
    {Builtin::RESIZE_BILINEAR, translate_resize<ResizeBilinear, schema::ResizeBilinear>},
    {Builtin::RESIZE_NEAREST_NEIGHBOR, translate_resize<ResizeNearest, schema::ResizeNearest>},
    {Builtin::ARG_MAX,
     [](const Node& node) {
       node.emit(ArgExtreme{ArgExtreme::Kind::maximum, node.integer(1)});
     }},
    {Builtin::ARG_MIN,
     [](const Node& node) {
       node.emit(ArgExtreme{ArgExtreme::Kind::minimum, node.integer(1)});
     }},
    {Builtin::SOFTMAX,
     [](const Node& node) {
       emit_quantized(node, Softmax{node.required_options<schema::Softmax>().beta()});
     }},
};

}  // namespace

Span<const BuiltinRow> computing_builtins() {
  return computing_rows;
}

}  // namespace qnpu::io
