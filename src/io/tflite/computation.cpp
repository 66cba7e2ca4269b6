// The builtins that compute on quantized values.
#include <algorithm>
#include <cmath>
#include <utility>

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
  const bool is_real = is_float(node.graph.info(inputs[0]).dtype);
  if (node.graph.info(inputs[1]).quant.block() != 0 &&
      (!is_real || node.code != schema::Builtin::FULLY_CONNECTED)) {
    throw Unsupported("its weights have a scale for each block");
  }
  if (!is_real) {
    require_codes(node, {inputs[0], node.output()});
  }
  if (!is_real && !is_packed(node.graph.info(inputs[1]).dtype)) {
    require_codes(node, {inputs[1]});
  }
  require_centred_weights(node, node.graph.info(inputs[1]));
  if (node.has_input(bias)) {
    inputs.push_back(is_real ? node.input(bias) : bias_of(node, inputs, node.input(bias)));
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

/// The operator, or its hybrid form for float input with integer weights.
template <class Op>
Operator plain_or_hybrid(const Node& node, const Op& op, bool is_asymmetric, std::size_t data = 0) {
  return node.is_hybrid(data) ? Operator(Hybrid<Op>{op, is_asymmetric}) : op;
}

void translate_conv(const Node& node) {
  const auto& options = node.required_options<schema::Conv>();
  Conv2d op = with_window(Conv2d{}, options);
  op.dilation = {options.dilation_height(), options.dilation_width()};
  const std::int64_t group_channels = std::max<std::int64_t>(node.input_shape(1).last(), 1);
  op.groups = std::max<std::int64_t>(node.input_shape().last() / group_channels, 1);
  const Indices inputs = weighted_inputs(node, 0, 2);
  op.accumulator = accumulator_of(node, inputs, &options);
  // Only the hybrid kernel for scales that differ, and for groups, gives its input a zero point.
  const QuantParams& quant = node.graph.info(inputs[1]).quant;
  bool is_asymmetric = op.groups > 1;
  for (std::int64_t i = 1; i < quant.scale_count(); ++i) {
    is_asymmetric = is_asymmetric || quant.scale(i) != quant.scale(0);
  }
  node.graph.add_shaped_layer(plain_or_hybrid(node, op, is_asymmetric), inputs, node.outputs);
}

void translate_depthwise(const Node& node) {
  const auto& options = node.required_options<schema::Depthwise>();
  DepthwiseConv2d op = with_window(DepthwiseConv2d{}, options);
  op.dilation = {options.dilation_height(), options.dilation_width()};
  node.graph.add_shaped_layer(plain_or_hybrid(node, op, /*is_asymmetric=*/true),
                              weighted_inputs(node, 0, 2), node.outputs);
}

void translate_transposed_conv(const Node& node) {
  const auto& options = node.required_options<schema::TransposedConv>();
  const Indices inputs = weighted_inputs(node, 2, 3);
  TransposeConv2d op = with_window(TransposeConv2d{}, options);
  op.accumulator = accumulator_of(node, inputs, &options);
  node.graph.set_shape(node.output(), node.dims(0));
  node.graph.add_layer(plain_or_hybrid(node, op, /*is_asymmetric=*/true, 2), inputs, node.outputs);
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
  const bool is_asymmetric = options != nullptr && options->hybrid_is_asymmetric();
  graph.add_layer(plain_or_hybrid(node, op, is_asymmetric), inputs, node.outputs);
}

Pool2d pool_of(const Node& node, PoolKind kind) {
  const auto& options = node.required_options<schema::Pool>();
  return with_window(Pool2d{kind, {options.window_height(), options.window_width()}}, options);
}

void translate_mean(const Node& node) {
  const Mean op = node.reduction();
  const TensorInfo& input = node.graph.info(node.input(0));
  node.emit(is_plain_integer(input)
                ? Operator(Reduce{ReduceKind::integer_mean, op.axes, op.keep_dims})
                : op);
}

/// Whether TFLite's int16 sum only shifts its inputs.
template <class Options>
bool only_shifts(const Node& node) {
  const auto* options = node.options<Options>();
  const auto shifts = [&](std::size_t tensor) {
    const TensorInfo& info = node.graph.info(tensor);
    return info.dtype == DType::int16 && is_near_power_of_two(info.quant.scale());
  };
  return options != nullptr && options->may_shift_int16() && shifts(node.input(0)) &&
         shifts(node.input(1)) && shifts(node.output());
}

template <class Op, class Options, PairwiseKind OnIntegers>
void translate_binary(const Node& node) {
  const Activation activation = activation_of(node.options<Options>());
  Operator op = Op{activation};
  if (is_plain_integer(node.graph.info(node.input(0)))) {
    op = Pairwise{OnIntegers, activation};
  } else if constexpr (!std::is_same_v<Op, Mul>) {
    if (only_shifts<Options>(node)) {
      op = Pairwise{std::is_same_v<Op, Add> ? PairwiseKind::shifted_add : PairwiseKind::shifted_sub,
                    activation};
    }
  }
  node.emit(op, {0, 1});
}

/// TFLite has it only for floats.
void translate_l2_pool(const Node& node) {
  Graph& graph = node.graph;
  Pool2d mean = pool_of(node, PoolKind::average);
  const Relu clamp{std::exchange(mean.activation, Activation::none)};
  std::size_t tensor = graph.add_step(Function{FunctionKind::square}, node.input(0));
  tensor = graph.add_step(mean, tensor);
  tensor = graph.add_step(Function{FunctionKind::sqrt}, tensor);
  graph.add_shaped_layer(clamp, {tensor}, node.outputs);
}

/// For an operator that takes quantized codes or floats.
void emit_scaled(const Node& node, const Operator& op) {
  if (!is_float(node.graph.info(node.input(0)).dtype)) {
    require_codes(node, {node.input(0), node.output()});
  }
  node.emit(op);
}

template <class Op>
void translate_plain(const Node& node) {
  emit_scaled(node, Op{});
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
  if (is_float(node.graph.info(node.input(0)).dtype)) {
    node.emit(Cast{});
    return;
  }
  if (!is_packed(node.graph.info(node.input(0)).dtype)) {
    require_codes(node, {node.input(0)});
  }
  node.emit(Dequantize{});
}

void translate_fake_quantize(const Node& node) {
  const auto& options = node.required_options<schema::FakeQuant>();
  if (options.is_narrow()) {
    throw Unsupported("it has a narrow range, which LiteRT refuses too");
  }
  node.emit(FakeQuantize{options.low(), options.high(), options.bits()});
}

using schema::Builtin;

constexpr BuiltinRow computing_rows[] = {
    {Builtin::CONV_2D, translate_conv},
    {Builtin::DEPTHWISE_CONV_2D, translate_depthwise},
    {Builtin::TRANSPOSE_CONV, translate_transposed_conv},
    {Builtin::FULLY_CONNECTED, translate_dense},
    {Builtin::QUANTIZE, translate_quantize},
    {Builtin::DEQUANTIZE, translate_dequantize},
    {Builtin::FAKE_QUANT, translate_fake_quantize},
    {Builtin::ADD, translate_binary<Add, schema::Add, PairwiseKind::integer_add>},
    {Builtin::SUB, translate_binary<Sub, schema::Sub, PairwiseKind::integer_sub>},
    {Builtin::MUL, translate_binary<Mul, schema::Mul, PairwiseKind::integer_mul>},
    {Builtin::RELU, translate_plain<Relu>},
    {Builtin::RELU6, [](const Node& node) { emit_scaled(node, Relu{Activation::relu6}); }},
    {Builtin::RELU_N1_TO_1,
     [](const Node& node) { emit_scaled(node, Relu{Activation::relu_n1_to_1}); }},
    {Builtin::RELU_0_TO_1,
     [](const Node& node) {
       emit_scaled(node, Clip{{0, 1}});
     }},
    {Builtin::LEAKY_RELU,
     [](const Node& node) {
       emit_scaled(node, LeakyRelu{node.required_options<schema::LeakyRelu>().alpha()});
     }},
    {Builtin::LOGISTIC, translate_plain<Sigmoid>},
    {Builtin::TANH, translate_plain<Tanh>},
    {Builtin::HARD_SWISH, translate_plain<HardSwish>},
    {Builtin::AVERAGE_POOL_2D,
     [](const Node& node) { emit_scaled(node, pool_of(node, PoolKind::average)); }},
    {Builtin::MAX_POOL_2D,
     [](const Node& node) { emit_scaled(node, pool_of(node, PoolKind::maximum)); }},
    {Builtin::MEAN, translate_mean},
    {Builtin::L2_POOL_2D, translate_l2_pool},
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
       emit_scaled(node, Softmax{node.required_options<schema::Softmax>().beta()});
     }},
};

}  // namespace

Span<const BuiltinRow> computing_builtins() {
  return computing_rows;
}

}  // namespace qnpu::io
