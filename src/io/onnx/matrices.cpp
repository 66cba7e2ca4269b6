// Gemm and the matrix products, and the weights and the bias of every operator that has them.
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

std::size_t bias_operand(const Node& node, const Indices& factors, std::int64_t channels,
                         bool is_group) {
  const TensorInfo bias = node.info(2);
  const TensorInfo input = node.graph.info(factors[0]);
  const TensorInfo weights = node.graph.info(factors[1]);
  if (bias.shape.elements() != channels) {
    refuse("its bias has ", bias.shape.elements(), " elements for ", channels, " channels");
  }
  const std::int64_t scales = weights.quant.scale_count();
  if (input.quant.empty() || weights.quant.block() != 0 || (scales != 1 && scales != channels)) {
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
  if (!is_group || bias.dtype != DType::float32 || !node.graph.is_known(values)) {
    return values;
  }
  // ONNX Runtime rounds a float bias to the sum's unit.
  Integers codes;
  for (std::int64_t i = 0; i < channels; ++i) {
    codes.push_back(quantize_code(static_cast<float>(node.graph.known(values).get(i)),
                                  units[static_cast<std::size_t>(i)], 0, {}, rules::divide_even));
  }
  const std::size_t rounded = node.graph.add_constant(DType::int32, {channels}, codes);
  node.graph.model().unrounded_constants[rounded] = values;
  return rounded;
}

/// The product of the first input's rows with a constant matrix, plus a bias if there is one.
void fully_connected(Node& node, Layout layout) {
  const Shape weights = node.shape(1);
  Shape shape = node.shape();
  if (shape.empty() || shape.last() != weights[axis_of(layout, 'I')]) {
    refuse("it cannot multiply ", shape_text(shape), " by ", shape_text(weights));
  }
  shape[shape.rank() - 1] = weights[axis_of(layout, 'O')];
  const Target target = node.real_output(/*takes_activation=*/true);
  node.write(FullyConnected{target.activation},
             weighted_operands(node, {{}, weights, {}, layout}, target), {target.tensor}, shape);
}

/// As `operand`, but 8-bit codes may have a scale for each row or column.
std::size_t matrix_operand(const Node& node, std::size_t position) {
  const TensorInfo codes = node.info(position);
  return node.input(position).dequantized && is_8_bit(codes.dtype) && codes.quant.block() == 0
             ? node.input(position).tensor
             : node.operand(position);
}

void matmul(Node& node) {
  if (!is_float(node.dtype())) {
    throw Unsupported(joined("it multiplies ", name(node.dtype())));
  }
  if (node.shape(1).rank() == 2 && node.graph.is_known(node.input(1).tensor) &&
      !node.info().quant.is_per_channel()) {
    return fully_connected(node, Layout::io);
  }
  node.compute(MatMul{}, {matrix_operand(node, 0), matrix_operand(node, 1)});
}

void gemm(Node& node) {
  if (node.shape().rank() != 2 || node.shape(1).rank() != 2) {
    throw Unsupported("its inputs are no matrices");
  }
  const bool is_transposed = node.integer("transB", 0) != 0;
  float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  std::size_t left = node.operand(0);
  TensorInfo rows = node.graph.info(left);
  if (node.stored.kind == "QGemm") {
    rows.quant = {detail::times(std::exchange(alpha, 1.0F), rows.quant.scale()),
                  rows.quant.zero_point()};
    left = node.described(left, rows);
  }
  left = node.integer("transA", 0) != 0 ? node.step(Transpose{{1, 0}}, left) : left;
  node.inputs[0] = {left, rows.quant.empty() ? std::nullopt : node.input(0).dequantized};
  const std::int64_t columns = node.shape(1)[is_transposed ? 0 : 1];
  const bool adds = node.has_input(2) && beta != 0;
  node.inputs.resize(adds ? 3 : 2);
  if (alpha == 1 && (!adds || (beta == 1 && node.shape(2).last() == columns &&
                               node.shape(2).elements() == columns))) {
    return fully_connected(node, is_transposed ? Layout::oi : Layout::io);
  }
  if (adds && !is_float(node.dtype(2))) {
    throw Unsupported("its bias is not one for each column");
  }
  const TensorInfo reals{node.dtype()};
  const std::size_t product = node.step(MatMul{false, is_transposed}, {left, node.plain(1)}, reals);
  const Indices factors = {product, node.add_reals({}, {alpha})};
  adds ? node.compute(Add{},
                      {node.step(Mul{}, factors, reals),
                       node.step(Mul{}, {node.operand(2), node.add_reals({}, {beta})}, reals)})
       : node.compute(Mul{}, factors);
}

void integer_matmul(Node& node) {
  Indices operands;
  for (const std::size_t position : {0U, 1U, 2U, 3U}) {
    operands.push_back(position < 2 || node.has_input(position) ? node.plain(position)
                                                                : node.graph.absent());
  }
  node.write(MatMulInteger{}, operands, {node.output({DType::int32})});
}

/// Its weights are [N, blocks, bytes], with a scale and a zero point for each block of a row.
void matmul_nbits(Node& node) {
  const std::int64_t bits = node.integer("bits", 4);
  const std::int64_t block = node.integer("block_size", 0);
  const Shape shape = {node.integer("N", 0), node.integer("K", 0)};
  if ((bits != 2 && bits != 4 && bits != 8) || node.has_input(4)) {
    throw Unsupported("its weights are reordered, or have neither 2, 4 nor 8 bits");
  }
  checked_bytes({DType::float32, shape});
  if (block < 8 || block > max_window_value || block % 8 != 0) {
    refuse("its blocks of ", block, " are no multiple of 8");
  }
  const DType code = bits == 8 ? DType::uint8 : bits == 4 ? DType::uint4 : DType::uint2;
  const std::int64_t blocks = detail::divide_up(shape[1], block);
  const std::int64_t padded_blocks = detail::round_up(blocks, 8 / bits);
  const Tensor codes = node.constant(1);
  const Tensor scales = node.constant(2);
  const Tensor offsets = node.has_input(3) ? node.constant(3) : Tensor();
  const bool is_real = offsets.has_data() && is_float(offsets.info().dtype);
  if (codes.bytes() != bytes_of(code, shape[0] * blocks * block) ||
      scales.elements() != shape[0] * blocks ||
      (offsets.has_data() &&
       (is_real ? offsets.elements() != scales.elements()
                : offsets.bytes() != bytes_of(code, shape[0] * padded_blocks)))) {
    refuse("its weights, scales or zero points do not fit ", shape_text(shape), " in blocks of ",
           block);
  }
  Tensor weights = require(Tensor::allocate({DType::float32, shape}));
  for (std::int64_t i = 0; i < scales.elements(); ++i) {
    const std::int64_t row = i / blocks;
    const std::int64_t first = i % blocks * block;
    const double zero_point =
        !offsets.has_data() ? static_cast<double>(1 << (bits - 1))
        : is_real           ? offsets.get(i)
                            : read_value(code, offsets.data(), row * padded_blocks + i % blocks);
    for (std::int64_t k = 0; k < std::min(block, shape[1] - first); ++k) {
      weights.set(row * shape[1] + first + k,
                  (read_value(code, codes.data(), i * block + k) - zero_point) * scales.get(i));
    }
  }
  node.inputs = {Value{node.plain(0)}, Value{node.graph.add_internal(weights)},
                 node.has_input(5) ? node.inputs[5] : std::nullopt};
  fully_connected(node, Layout::oi);
}

constexpr OperatorRow matrix_rows[] = {
    {"Einsum", einsum},
    {"Gemm", gemm},
    {"MatMul", matmul},
    {"MatMulInteger", integer_matmul},
    {"MatMulNBits", matmul_nbits},
    {"LSTM", recurrent},
    {"GRU", recurrent},
    {"RNN", recurrent},
};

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
  if (is_group && !node.input(1).dequantized && graph.is_known(taps) &&
      node.stored.kind != "MatMul") {
    taps = quantized_weights(node, taps);
  }
  QuantParams quant = graph.info(taps).quant;
  // The width of a one-dimensional filter moves from the third axis to the fourth.
  quant = quant.axis() == 2 && node.shape(1).rank() == 3 ? quant.with_axis(3) : quant;
  Indices operands = {
      input, node.described(taps, {graph.info(taps).dtype, weights.shape, quant, weights.layout})};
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

Span<const OperatorRow> matrix_operators() {
  return matrix_rows;
}

}  // namespace qnpu::io::onnx
