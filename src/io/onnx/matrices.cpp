// Gemm and the matrix products.
#include <algorithm>

#include "onnx/node.hpp"

namespace qnpu::io::onnx {
namespace {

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
    if (!(alpha > 0)) {
      throw Unsupported("its alpha is not positive");
    }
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
  const TensorInfo reals{node.dtype()};
  const std::size_t product = node.step(MatMul{false, is_transposed}, {left, node.plain(1)}, reals);
  const Indices factors = {product, node.add_reals({}, {alpha})};
  adds ? node.compute(Add{}, {node.step(Mul{}, factors, reals),
                              broadcast_bias(node, columns, alpha == 1 && beta == 1)})
       : node.compute(Mul{}, factors);
}

void integer_matmul(Node& node) {
  node.write(MatMulInteger{},
             {node.plain(0), node.plain(1), node.plain_or_absent(2), node.plain_or_absent(3)},
             {node.output({DType::int32})});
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

Span<const OperatorRow> matrix_operators() {
  return matrix_rows;
}

}  // namespace qnpu::io::onnx
