// Operators that no engine has an integer kernel for, as several steps on floats.
#include "onnx/node.hpp"

namespace qnpu::io::onnx {
namespace {

/// The steps of one node. Each gives a tensor of at least float32, and the last is the node's
/// output.
class Formula {
 public:
  explicit Formula(Node& node)
      : node_(node), dtype_(node.dtype() == DType::float64 ? DType::float64 : DType::float32) {
    if (!is_float(node.dtype())) {
      throw Unsupported(joined("its input is ", name(node.dtype())));
    }
  }

  std::size_t input() const { return widened(node_.plain(0)); }
  std::size_t number(float value) const { return widened(node_.add_reals({}, {value})); }
  std::size_t attribute(const char* key, float otherwise) const {
    return number(node_.real(key, otherwise));
  }
  std::size_t of(const Operator& op, const Indices& from) const {
    return node_.step(op, from, {dtype_});
  }
  void give(const Operator& op, const Indices& from) const { node_.compute(op, from); }

 private:
  std::size_t widened(std::size_t tensor) const {
    return node_.graph.info(tensor).dtype == dtype_ ? tensor : of(Cast{}, {tensor});
  }

  Node& node_;
  DType dtype_;
};

const Pairwise quotient{PairwiseKind::div};

void mish(Node& node) {
  const Formula steps(node);
  const std::size_t input = steps.input();
  const std::size_t soft = steps.of(Function(FunctionKind::softplus), {input});
  steps.give(Mul{}, {input, steps.of(Tanh{}, {soft})});
}

void selu(Node& node) {
  const Formula steps(node);
  const Function elu(FunctionKind::elu, node.real("alpha", 1.6732632F));
  steps.give(Mul{}, {steps.of(elu, {steps.input()}), steps.attribute("gamma", 1.050701F)});
}

void celu(Node& node) {
  const Formula steps(node);
  const std::size_t alpha = steps.attribute("alpha", 1);
  const std::size_t scaled = steps.of(quotient, {steps.input(), alpha});
  steps.give(Mul{}, {steps.of(Function(FunctionKind::elu), {scaled}), alpha});
}

void softsign(Node& node) {
  const Formula steps(node);
  const std::size_t input = steps.input();
  const std::size_t size = steps.of(Function(FunctionKind::abs), {input});
  steps.give(quotient, {input, steps.of(Add{}, {size, steps.number(1)})});
}

/// `x sigmoid(alpha x)`.
void swish(Node& node) {
  const Formula steps(node);
  const std::size_t input = steps.input();
  const std::size_t alpha = steps.attribute("alpha", node.stored.kind == "Swish" ? 1 : 1.702F);
  steps.give(Mul{}, {input, steps.of(Sigmoid{}, {steps.of(Mul{}, {input, alpha})})});
}

void biased_gelu(Node& node) {
  const Formula steps(node);
  const bool is_exact = node.stored.kind == "BiasGelu";
  steps.give(Function(is_exact ? FunctionKind::gelu : FunctionKind::gelu_tanh),
             {node.has_input(1) ? steps.of(Add{}, {steps.input(), node.plain(1)}) : steps.input()});
}

void thresholded_relu(Node& node) {
  const Formula steps(node);
  const std::size_t input = steps.input();
  const std::size_t passes = node.step(Pairwise{PairwiseKind::greater},
                                       {input, steps.attribute("alpha", 1)}, {DType::boolean});
  node.write(Cast{}, {steps.of(Select{}, {passes, input, steps.number(0)})},
             {node.output({node.dtype()})});
}

void is_not_a_number(Node& node) {
  const std::size_t input = node.plain(0);
  node.write(Pairwise{PairwiseKind::not_equal}, {input, input}, {node.output({DType::boolean})});
}

void mean_of_inputs(Node& node) {
  const Formula steps(node);
  std::size_t total = steps.input();
  for (std::size_t i = 1; i < node.inputs.size(); ++i) {
    total = steps.of(Add{}, {total, node.plain(i)});
  }
  steps.give(quotient, {total, steps.number(static_cast<float>(node.inputs.size()))});
}

Reduce reduction_of(const Node& node, ReduceKind kind = ReduceKind::sum) {
  return {kind, reduced_axes(node), node.integer("keepdims", 1) != 0};
}

template <FunctionKind Term>
void sum_of_terms(Node& node) {
  const Formula steps(node);
  steps.give(reduction_of(node), {steps.of(Function(Term), {steps.input()})});
}

void euclidean_norm(Node& node) {
  const Formula steps(node);
  const std::size_t squares = steps.of(Function(FunctionKind::square), {steps.input()});
  steps.give(Function(FunctionKind::sqrt), {steps.of(reduction_of(node), {squares})});
}

void log_of_summed_powers(Node& node) {
  const Formula steps(node);
  const std::size_t input = steps.input();
  const std::size_t largest =
      steps.of(Reduce{ReduceKind::maximum, reduced_axes(node), true}, {input});
  const std::size_t powers =
      steps.of(Function(FunctionKind::exp), {steps.of(Sub{}, {input, largest})});
  const std::size_t rest =
      steps.of(Function(FunctionKind::log), {steps.of(reduction_of(node), {powers})});
  steps.give(Add{}, {rest, node.step(Reshape{node.graph.info(rest).shape}, largest)});
}

/// A line whose norm is 0 gives zeros.
void unit_lines(Node& node) {
  const Formula steps(node);
  const std::size_t input = steps.input();
  const bool is_euclidean = node.integer("p", 2) == 2;
  const Function term(is_euclidean ? FunctionKind::square : FunctionKind::abs);
  std::size_t norm = steps.of(Reduce{ReduceKind::sum, {node.integer("axis", -1)}, true},
                              {steps.of(term, {input})});
  norm = is_euclidean ? steps.of(Function(FunctionKind::sqrt), {norm}) : norm;
  steps.give(quotient,
             {input, steps.of(Pairwise{PairwiseKind::maximum}, {norm, steps.number(0x1p-126F)})});
}

/// The mean square over neighbouring channels is a pool of an image whose rows are the channels.
void local_response_normalization(Node& node) {
  const Formula steps(node);
  const Shape shape = node.shape();
  const std::int64_t size = node.integer("size", 0);
  if (shape.rank() < 2 || size < 1 || size > max_window_value) {
    refuse("it cannot take ", size, " neighbouring channels of ", shape_text(shape));
  }
  const std::size_t input = steps.input();
  const std::size_t squares =
      node.described(steps.of(Function(FunctionKind::square), {input}),
                     {node.graph.info(input).dtype,
                      {shape[0], shape[1], 1, shape.product(2, shape.rank())},
                      {},
                      Layout::nhwc});
  Pool2d pool{PoolKind::average, {size, 1}, {}, Padding{(size - 1) / 2, 0, size / 2, 0}};
  pool.count_include_pad = true;
  const std::size_t means = node.step(Reshape{shape}, steps.of(pool, {squares}));
  const std::size_t base = steps.of(
      Add{},
      {steps.of(Mul{}, {means, steps.attribute("alpha", 1e-4F)}), steps.attribute("bias", 1)});
  steps.give(quotient, {input, steps.of(Pairwise{PairwiseKind::pow},
                                        {base, steps.attribute("beta", 0.75F)})});
}

constexpr OperatorRow composed_rows[] = {
    {"Mish", mish},
    {"Selu", selu},
    {"Celu", celu},
    {"Softsign", softsign},
    {"Swish", swish},
    {"QuickGelu", swish},
    {"BiasGelu", biased_gelu},
    {"FastGelu", biased_gelu},
    {"ThresholdedRelu", thresholded_relu},
    {"IsNaN", is_not_a_number},
    {"Mean", mean_of_inputs},
    {"ReduceL1", sum_of_terms<FunctionKind::abs>},
    {"ReduceSumSquare", sum_of_terms<FunctionKind::square>},
    {"ReduceL2", euclidean_norm},
    {"ReduceLogSumExp", log_of_summed_powers},
    {"LpNormalization", unit_lines},
    {"LRN", local_response_normalization},
};

}  // namespace

Span<const OperatorRow> composed_operators() {
  return composed_rows;
}

}  // namespace qnpu::io::onnx
