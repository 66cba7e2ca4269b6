// What ONNX Runtime's optimizer writes in the place of several nodes, as the steps of those.
#include "onnx/node.hpp"

namespace qnpu::io::onnx {
namespace {

constexpr TensorInfo float_result = {DType::float32};

/// `operands` are those of MatMulInteger. The sums count in the product of the two scales.
void scaled_product(Node& node, const Indices& operands, const Indices& scales, std::size_t bias) {
  if (node.graph.info(scales[1]).dtype != DType::float32) {
    throw Unsupported("its scales are not float32");
  }
  const std::size_t sums = node.step(MatMulInteger{}, operands, {DType::int32});
  const Indices factors = {node.step(Cast{}, {sums}, float_result),
                           node.step(Mul{}, scales, float_result)};
  const std::size_t result = node.output(float_result);
  node.has_input(bias)
      ? node.write(Add{}, {node.step(Mul{}, factors, float_result), node.plain(bias)}, {result})
      : node.write(Mul{}, factors, {result});
}

void integer_to_float_product(Node& node) {
  scaled_product(node,
                 {node.plain(0), node.plain(1), node.plain_or_absent(4), node.plain_or_absent(5)},
                 {node.plain(2), node.plain(3)}, 6);
}

void dynamic_product(Node& node) {
  Indices quantized;
  for (const DType dtype : {DType::uint8, DType::float32, DType::uint8}) {
    quantized.push_back(node.graph.add_internal(Tensor({dtype, {}})));
  }
  node.write(DynamicQuantize{}, {node.plain(0)}, quantized);
  scaled_product(node, {quantized[0], node.plain(1), quantized[2], node.plain_or_absent(3)},
                 {quantized[1], node.plain(2)}, 4);
}

void fused_product(Node& node) {
  if (node.integer("transBatchA", 0) != 0 || node.integer("transBatchB", 0) != 0) {
    throw Unsupported("it transposes its batches");
  }
  const MatMul op{node.integer("transA", 0) != 0, node.integer("transB", 0) != 0};
  node.compute(Mul{}, {node.step(op, {node.plain(0), node.plain(1)}, float_result),
                       node.add_reals({}, {node.real("alpha", 1)})});
}

/// The normalization of a sum, which is also its fourth output.
template <bool Centres>
void skip_normalization(Node& node) {
  const TensorInfo reals{node.dtype()};
  std::size_t sum = node.step(Add{}, {node.plain(0), node.plain(1)}, float_result);
  if (const std::size_t bias = Centres ? 4 : 3; node.has_input(bias)) {
    sum = node.step(Add{}, {sum, node.plain(bias)}, float_result);
  }
  node.compute(LayerNorm{-1, node.real("epsilon", 1e-12F), Centres},
               {sum, node.plain(2), Centres ? node.plain_or_absent(3) : node.graph.absent()});
  if (node.stored.outputs.size() > 3 && !node.stored.outputs[3].empty()) {
    node.write(Cast{}, {sum}, {node.output(reals, 3)});
  }
}

constexpr OperatorRow fused_rows[] = {
    {"MatMulIntegerToFloat", integer_to_float_product},
    {"DynamicQuantizeMatMul", dynamic_product},
    {"FusedMatMul", fused_product},
    {"SkipLayerNormalization", skip_normalization<true>},
    {"SkipSimplifiedLayerNormalization", skip_normalization<false>},
};

}  // namespace

Span<const OperatorRow> fused_operators() {
  return fused_rows;
}

}  // namespace qnpu::io::onnx
