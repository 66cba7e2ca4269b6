// The weights and the bias of every operator that has them.
#include <algorithm>
#include <cmath>

#include "onnx/node.hpp"

namespace qnpu::io::onnx {
namespace {

/// ONNX Runtime quantizes float weights between quantized tensors, over their range with 0 in it.
std::size_t quantized_weights(const Node& node, std::size_t reals) {
  const Tensor weights = node.graph.known(reals);
  float low = 0;
  float high = 0;
  for (std::int64_t i = 0; i < weights.elements(); ++i) {
    low = std::min(low, static_cast<float>(weights.get(i)));
    high = std::max(high, static_cast<float>(weights.get(i)));
  }
  const float scale = high > low ? (high - low) / 255 : 1;
  const std::int32_t zero_point =
      quantize_code(-low, scale, -128, bounds_of(DType::int8), rules::divide_biased);
  return node.step(Quantize{}, {reals}, {DType::int8, {}, {scale, zero_point}});
}

/// The unit of each channel's sum.
std::vector<float> sum_units(const QuantParams& input, const QuantParams& weights,
                             std::int64_t channels) {
  std::vector<float> units;
  for (std::int64_t i = 0; i < channels; ++i) {
    units.push_back(detail::times(input.scale(), weights.scale(i)));
  }
  return units;
}

/// ONNX Runtime adds a bias's codes to the sum while its scale is within 1% of the sum's.
bool counts_in(const TensorInfo& bias, const std::vector<float>& units) {
  bool fits = bias.dtype == DType::int32 && bias.quant.block() == 0;
  for (std::int64_t i = 0; fits && i < bias.shape.elements(); ++i) {
    const float unit = units[static_cast<std::size_t>(i)];
    fits = bias.quant.zero_point(i) == 0 &&
           std::abs(bias.quant.scale(i) - unit) <= 1e-6F + 1e-2F * std::abs(unit);
  }
  return fits;
}

/// Whether it is a float constant that ONNX Runtime would round, with an element for each channel.
bool is_float_list(const Graph& graph, std::size_t tensor, std::int64_t channels) {
  const TensorInfo& info = graph.info(tensor);
  return graph.is_known(tensor) && info.dtype == DType::float32 && info.shape == Shape{channels};
}

std::size_t rounded_to_units(Graph& graph, std::size_t list, const std::vector<float>& units) {
  const Tensor bias = graph.known(list);
  Integers codes;
  for (std::int64_t i = 0; i < bias.elements(); ++i) {
    codes.push_back(quantize_code(static_cast<float>(bias.get(i)),
                                  units[static_cast<std::size_t>(i)], 0, {}, rules::divide_even));
  }
  return graph.add_constant(DType::int32, {bias.elements()}, codes);
}

/// Integers that count in these units, along their last axis, as floats.
std::size_t times_units(const Node& node, std::size_t codes, const std::vector<float>& units) {
  const TensorInfo reals{DType::float32};
  const TensorInfo bare{node.graph.info(codes).dtype, node.graph.info(codes).shape};
  return node.step(Mul{},
                   {node.step(Cast{}, {node.described(codes, bare)}, reals),
                    node.add_reals({static_cast<std::int64_t>(units.size())}, units)},
                   reals);
}

/// A list of floats as a fused layer reads it: each is a whole number of its unit.
std::size_t as_fused(const Node& node, std::size_t list, const std::vector<float>& units) {
  return times_units(node, rounded_to_units(node.graph, list, units), units);
}

/// Fused into a QGemm, an int32 bias is added to the sums whatever its scale says.
void note_ignored_scale(const Node& node, std::size_t values, const std::vector<float>& units) {
  if (node.stored.kind == "Gemm" && node.info(2).dtype == DType::int32 &&
      node.graph.is_known(values)) {
    const std::size_t fused = times_units(node, node.input(2).tensor, units);
    node.graph.model().fused_constants[values] = fused;
  }
}

/// Whether the sums of a product of these tensors have a unit for each channel.
bool has_units(const TensorInfo& input, const TensorInfo& weights, std::int64_t channels) {
  const std::int64_t scales = weights.quant.scale_count();
  return !input.quant.empty() && weights.quant.block() == 0 && (scales == 1 || scales == channels);
}

std::size_t bias_operand(const Node& node, const Indices& factors, std::int64_t channels,
                         bool is_group) {
  const TensorInfo bias = node.info(2);
  const TensorInfo input = node.graph.info(factors[0]);
  const TensorInfo weights = node.graph.info(factors[1]);
  if (bias.shape.elements() != channels) {
    refuse("its bias has ", bias.shape.elements(), " elements for ", channels, " channels");
  }
  if (!has_units(input, weights, channels)) {
    return node.plain(2);
  }
  const std::vector<float> units = sum_units(input.quant, weights.quant, channels);
  if (node.input(2).dequantized && counts_in(bias, units)) {
    // An integer kernel does not read the scale, which for a dead channel can underflow.
    const bool is_fused = is_group && is_8_bit(input.dtype) && is_8_bit(weights.dtype);
    return !is_fused && check_info("model", "the bias", bias)
               ? node.input(2).tensor
               : node.described(node.input(2).tensor, {bias.dtype, bias.shape});
  }
  const std::size_t values = node.plain(2);
  note_ignored_scale(node, values, units);
  const bool shares_scales = weights.quant.is_per_channel() &&
                             node.stored.kind == "ConvTranspose" && node.integer("group", 1) > 1;
  if (!is_group || shares_scales || node.input(2).dequantized ||
      !is_float_list(node.graph, values, channels)) {
    return values;
  }
  // ONNX Runtime rounds a list of floats to the sum's unit, unless groups share the scales.
  const std::size_t rounded = rounded_to_units(node.graph, values, units);
  node.graph.model().unrounded_constants[rounded] = values;
  return rounded;
}

}  // namespace

Indices weighted_operands(Node& node, const TensorInfo& weights, const Target& target) {
  if (!is_float(node.dtype()) || !is_float(node.dtype(1))) {
    refuse("its input and its weights must be real numbers");
  }
  Graph& graph = node.graph;
  const std::size_t input = node.operand(0);
  const bool has_codes = !graph.info(input).quant.empty();
  const bool is_group = has_codes && !graph.info(target.tensor).quant.empty();
  const bool keeps_codes = has_codes && node.input(1).dequantized && is_integer(node.info(1).dtype);
  std::size_t taps = keeps_codes ? node.input(1).tensor : node.plain(1);
  const std::size_t given = taps;
  // A translation may have put real numbers in the place of the file's codes.
  const bool were_codes = node.scope.values.at(node.stored.inputs.at(1)).dequantized.has_value();
  if (is_group && !node.input(1).dequantized && !were_codes && graph.is_known(taps) &&
      node.stored.kind != "MatMul") {
    taps = quantized_weights(node, taps);
  }
  QuantParams quant = graph.info(taps).quant;
  // The width of a one-dimensional filter moves from the third axis to the fourth.
  quant = quant.axis() == 2 && node.shape(1).rank() == 3 ? quant.with_axis(3) : quant;
  Indices operands = {
      input, node.described(taps, {graph.info(taps).dtype, weights.shape, quant, weights.layout})};
  auto& fused = graph.model().fused_constants;
  if (const auto wide = fused.find(given); wide != fused.end()) {
    fused[operands[1]] =
        node.described(wide->second, {DType::float32, weights.shape, {}, weights.layout});
  }
  if (taps != given) {
    graph.model().unrounded_constants[operands[1]] =
        node.described(given, {node.dtype(1), weights.shape, {}, weights.layout});
  }
  if (node.has_input(2)) {
    operands.push_back(
        bias_operand(node, operands, weights.shape[axis_of(weights.layout, 'O')], is_group));
  }
  return operands;
}

std::size_t addend_to(const Node& node, std::size_t addend, std::size_t other) {
  Graph& graph = node.graph;
  const std::int64_t channels = graph.info(other).shape.last();
  const std::vector<Layer>& layers = graph.model().layers;
  if (!is_float_list(graph, addend, channels)) {
    return addend;
  }
  const auto product = std::find_if(layers.rbegin(), layers.rend(), [&](const Layer& layer) {
    return layer.outputs.size() == 1 && layer.outputs[0] == other;
  });
  if (product == layers.rend() || product->label != "MatMul" || product->inputs.size() != 2) {
    return addend;
  }
  const TensorInfo input = graph.info(product->inputs[0]);
  const TensorInfo weights = graph.info(product->inputs[1]);
  if (!has_units(input, weights, channels)) {
    return addend;
  }
  const std::vector<float> units = sum_units(input.quant, weights.quant, channels);
  const std::size_t fused = as_fused(node, addend, units);
  // Other layers may read the same constant.
  const std::size_t own = graph.add_internal(graph.known(addend));
  graph.model().fused_constants[own] = fused;
  return own;
}

std::size_t broadcast_bias(const Node& node, std::int64_t channels, bool may_fuse) {
  const bool is_counted = has_units(node.info(0), node.info(1), channels);
  const std::vector<float> units =
      sum_units(node.info(0).quant, node.info(1).quant, is_counted ? channels : 0);
  if (!is_float(node.dtype(2))) {
    return times_units(node, node.plain(2), units);
  }
  const auto scaled = [&](std::size_t values) {
    return node.step(Mul{}, {values, node.add_reals({}, {node.real("beta", 1)})}, {node.dtype()});
  };
  const std::size_t values = node.plain(2);
  const std::size_t bias = scaled(values);
  if (is_counted && !node.input(2).dequantized && is_float_list(node.graph, values, channels)) {
    node.graph.model().fused_constants[bias] = scaled(as_fused(node, values, units));
  } else if (is_counted && may_fuse) {
    note_ignored_scale(node, bias, units);
  }
  return bias;
}

}  // namespace qnpu::io::onnx
