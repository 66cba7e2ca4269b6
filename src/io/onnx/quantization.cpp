// QuantizeLinear and its inverse, and the QLinear operators, each of which is a whole group.
#include <algorithm>

#include "onnx/node.hpp"
#include "qnpu/formats/gguf.hpp"
#include "qnpu/formats/libraries.hpp"

namespace qnpu::io::onnx {
namespace {

DType type_attribute(const Node& node, const char* key, DType otherwise) {
  const std::int64_t number = node.integer(key, 0);
  if (number != 0 && !element_type(number)) {
    throw Unsupported(joined("qnpu lacks the type ", number));
  }
  return element_type(number).value_or(otherwise);
}

/// An input of the model is a parameter, whose value a second reading brings.
bool is_computed(const Node& node, std::size_t position) {
  const Indices& inputs = node.graph.model().inputs;
  return node.has_input(position) && !node.graph.is_known(node.input(position).tensor) &&
         std::count(inputs.begin(), inputs.end(), node.input(position).tensor) == 0;
}

/// By a scale or a zero point that the model itself computes.
void quantize_at_run_time(Node& node) {
  const DType dtype =
      node.has_input(2) ? node.dtype(2) : type_attribute(node, "output_dtype", DType::uint8);
  if (node.shape(1).elements() != 1 || !is_integer(dtype) || is_packed(dtype)) {
    throw Unsupported("its scales or zero points are known only at run time");
  }
  const TensorInfo reals{node.dtype(1)};
  const std::size_t scale = node.step(Reshape{}, node.plain(1));
  std::size_t steps = node.step(Pairwise{PairwiseKind::div}, {node.plain(0), scale}, reals);
  steps = node.step(Function(FunctionKind::round), steps);
  if (node.has_input(2)) {
    steps = node.step(Add{}, {steps, node.step(Cast{}, {node.plain(2)}, reals)}, reals);
  }
  // The cast saturates.
  node.write(Cast{}, {steps}, {node.output({dtype})});
}

void quantize_linear(Node& node) {
  if (is_computed(node, 1) || is_computed(node, 2)) {
    return quantize_at_run_time(node);
  }
  const Tensor codes = quantized_by(node, node.shape());
  const TensorInfo& to = codes.info();
  if (type_attribute(node, "precision", node.dtype(1)) != node.dtype(1)) {
    throw Unsupported("it divides in another type than its scale's");
  }
  if (is_float(to.dtype)) {
    return node.write(QuantizeFloat{node.integer("saturate", 1) != 0}, {node.plain(0)},
                      {node.output(to)});
  }
  const bool is_short =
      !to.quant.is_per_channel() && (is_8_bit(to.dtype) || bits_of(to.dtype) == 16);
  const std::string& label = node.stored.inputs[0];
  const bool is_only_quantized =
      is_short && node.info().dtype == DType::float32 && node.scope.readers.at(label).size() == 1 &&
      node.scope.outputs.count(label) == 0 && node.scope.places.count(label) > 0 &&
      node.scope.places.at(label) == node.input(0).tensor &&
      node.scope.unscaled.count(node.input(0).tensor) == 0;
  const std::size_t source = is_short ? node.operand(0) : node.plain(0);
  const TensorInfo from = node.graph.info(source);
  if (from.quant.empty()) {
    const std::size_t reals =
        is_float(from.dtype) ? source : node.step(Cast{}, {source}, {DType::float32});
    const std::size_t result = node.output(to);
    node.write(Quantize{}, {reals}, {result});
    if (is_only_quantized) {
      // A device has no such floats, and gives their name to the codes.
      node.results.emplace_back(label, Value{result, DType::float32, {}, Bounds{}});
    }
  } else if (from.dtype == to.dtype && from.quant == to.quant) {
    node.write(Reshape{from.shape}, {source}, {node.output(to)});
  } else {
    node.write(Clip{}, {source}, {node.output(to)});
  }
}

/// Symmetric 4-bit weights have scales of either sign, which no operator takes.
std::size_t reals_of_constant(const Node& node, std::size_t tensor, DType dtype) {
  const Tensor codes = node.graph.known(tensor);
  const TensorInfo info{dtype, codes.info().shape};
  checked_bytes(info);
  Tensor reals = require(Tensor::allocate(info));
  const Elements elements(codes.info(), codes.data());
  for (std::int64_t i = 0; i < reals.elements(); ++i) {
    reals.set(i, elements.real(i));
  }
  return node.graph.add_internal(reals);
}

void dequantize_linear(Node& node) {
  const DType scale = node.dtype(1);
  const TensorInfo reals{
      type_attribute(node, "output_dtype", bits_of(scale) >= 16 ? scale : DType::float32)};
  if (!is_computed(node, 1) && !is_computed(node, 2)) {
    const Value codes = node.dequantized(0, node.integer("axis", 1), node.integer("block_size", 0));
    const QuantParams quant = node.graph.info(codes.tensor).quant;
    bool has_negative = false;
    for (std::int64_t i = 0; i < quant.scale_count(); ++i) {
      has_negative = has_negative || quant.scale(i) < 0;
    }
    const bool is_half = reals.dtype == DType::float16 && quant.is_per_channel();
    if (!node.graph.is_known(codes.tensor) || !(has_negative || is_half)) {
      return node.bind({codes.tensor, reals.dtype});
    }
    const std::size_t values = reals_of_constant(node, codes.tensor, reals.dtype);
    if (is_half) {
      // Fused into a MatMulNBits, the weights are not rounded to float16.
      const std::size_t wide = reals_of_constant(node, codes.tensor, DType::float32);
      node.graph.model().fused_constants[values] = wide;
    }
    return node.bind({values});
  }
  // As after DynamicQuantizeLinear.
  if (node.shape(1).elements() != 1 || is_packed(node.dtype())) {
    throw Unsupported("its list of scales is known only at run time");
  }
  std::size_t steps = node.step(Cast{}, {node.plain(0)}, reals);
  if (node.has_input(2)) {
    steps = node.step(Sub{}, {steps, node.step(Cast{}, {node.plain(2)}, reals)}, reals);
  }
  node.write(Mul{}, {steps, node.step(Reshape{}, node.plain(1))}, {node.output(reals)});
}

/// A table of embeddings with a scale for each block of a row.
void gather_block_quantized(Node& node) {
  const TensorInfo table = node.info();
  if (!is_packed(table.dtype)) {
    throw Unsupported("its table is not of int4 or uint4");
  }
  const Tensor scaled =
      node.quantization(2, 3, table.dtype, table.shape, node.integer("quantize_axis", 1),
                        node.integer("block_size", 128));
  if (scaled.info().dtype != table.dtype) {
    refuse("its zero points are not of its table's type");
  }
  const std::size_t codes = node.graph.add_internal(node.constant(0).described_as(scaled.info()));
  node.write(Gather{node.integer("gather_axis", 0)},
             {reals_of_constant(node, codes, node.dtype(2)), node.plain(1)},
             {node.output({node.dtype(2)})});
}

/// GGUF's blocks, which are weights and so constants.
void dequantize_packed(Node& node) {
  const std::string label = node.text("format", "");
  const std::string_view prefix = "gguf:";
  const Result<Format> format =
      find_format("gguf_" + label.substr(std::min(prefix.size(), label.size())));
  if (label.rfind(prefix, 0) != 0 || !format || format->gguf == nullptr) {
    throw Unsupported("qnpu lacks the format " + excerpt(label));
  }
  const GgufType& type = *format->gguf;
  const TensorInfo info{DType::float32, Dims::from(node.integers("shape"))};
  checked_bytes(info);
  const Tensor bytes = node.constant(0);
  const std::int64_t blocks = info.shape.elements() / type.elements;
  if (info.shape.last() % type.elements != 0 || bytes.bytes() != blocks * type.bytes) {
    refuse("its ", bytes.bytes(), " bytes are not ", shape_text(info.shape), " in ", label);
  }
  Tensor reals = require(Tensor::allocate(info));
  for (std::int64_t i = 0; i < blocks; ++i) {
    gguf::decode_block(type, format->rules,
                       static_cast<const std::uint8_t*>(bytes.data()) + i * type.bytes,
                       static_cast<float*>(reals.data()) + i * type.elements);
  }
  node.write(Cast{}, {node.graph.add_internal(reals)},
             {node.output({type_attribute(node, "output_dtype", DType::float32)})});
}

void dynamic_quantize(Node& node) {
  node.write(DynamicQuantize{}, {node.plain(0)},
             {node.output({DType::uint8}), node.output({DType::float32}, 1),
              node.output({DType::uint8}, 2)});
}

/// Translates the float operator `kind` on these operands, with the output's scale at `scale`.
void as_group(Node& node, const std::string& kind, std::vector<std::optional<Value>> operands,
              std::size_t scale) {
  if (node.has_input(scale)) {
    const DType codes = node.graph.info(operands.back().value_or(Value{}).tensor).dtype;
    node.quantized_output = node.quantization(scale, scale + 1, codes, {});
  }
  node.inputs = std::move(operands);
  find_operator(kind)->translate(node);
}

/// QLinearX is X. Each operand comes with its scale and zero point, and then those of the output.
template <std::size_t Count>
void qlinear(Node& node) {
  std::vector<std::optional<Value>> operands;
  for (std::size_t i = 0; i < Count; ++i) {
    operands.emplace_back(node.dequantized(3 * i, /*axis=*/i == 0 ? -2 : -1));
  }
  node.input(3 * Count);
  as_group(node, node.stored.kind.substr(std::size("QLinear") - 1), operands, 3 * Count);
}

void qlinear_concat(Node& node) {
  std::vector<std::optional<Value>> parts = {node.dequantized(2)};
  for (std::size_t i = 5; i < node.inputs.size(); i += 3) {
    parts.emplace_back(node.dequantized(i));
  }
  node.input(0);
  as_group(node, "Concat", parts, 0);
}

void qlinear_where(Node& node) {
  node.input(7);
  as_group(node, "Where", {node.input(0), node.dequantized(1), node.dequantized(4)}, 7);
}

std::optional<Value> optional_input(const Node& node, std::size_t position) {
  return node.has_input(position) ? std::optional(node.input(position)) : std::nullopt;
}

void qlinear_conv(Node& node) {
  node.quantized_output = node.quantization(6, 7, node.dtype(), {});
  as_group(node, "Conv", {node.dequantized(0), node.dequantized(3, 0), optional_input(node, 8)},
           max_entries);
}

void qgemm(Node& node) {
  if (node.has_input(7)) {
    node.quantized_output = node.quantization(7, 8, node.dtype(), {});
  }
  const std::int64_t columns = node.integer("transB", 0) != 0 ? 0 : 1;
  as_group(node, "Gemm",
           {node.dequantized(0), node.dequantized(3, columns), optional_input(node, 6)},
           max_entries);
}

constexpr OperatorRow quantizing_rows[] = {
    {"QuantizeLinear", quantize_linear},
    {"DequantizeLinear", dequantize_linear},
    {"DequantizePacked", dequantize_packed},
    {"DynamicQuantizeLinear", dynamic_quantize},
    {"GatherBlockQuantized", gather_block_quantized},
    {"QLinearConv", qlinear_conv},
    {"QLinearMatMul", qlinear<2>},
    {"QGemm", qgemm},
    {"QLinearAdd", qlinear<2>},
    {"QLinearMul", qlinear<2>},
    {"QLinearConcat", qlinear_concat},
    {"QLinearWhere", qlinear_where},
    {"QLinearAveragePool", qlinear<1>},
    {"QLinearGlobalAveragePool", qlinear<1>},
    {"QLinearLeakyRelu", qlinear<1>},
    {"QLinearSigmoid", qlinear<1>},
    {"QLinearSoftmax", qlinear<1>},
};

}  // namespace

Tensor quantized_by(const Node& node, const Shape& shape) {
  return node.quantization(1, 2, type_attribute(node, "output_dtype", DType::uint8), shape,
                           node.integer("axis", 1), node.integer("block_size", 0));
}

Span<const OperatorRow> quantizing_operators() {
  return quantizing_rows;
}

}  // namespace qnpu::io::onnx
