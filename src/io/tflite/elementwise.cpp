// The builtins that work element by element or along axes, on codes, integers and floats alike.
#include "tflite/node.hpp"

namespace qnpu::io {
namespace {

template <FunctionKind Kind>
void translate_function(const Node& node) {
  node.emit(Function{Kind});
}

void translate_gelu(const Node& node) {
  const auto* options = node.options<schema::Gelu>();
  const bool approximates = options != nullptr && options->approximates();
  node.emit(Function{approximates ? FunctionKind::gelu_tanh : FunctionKind::gelu});
}

template <PairwiseKind Kind>
void translate_pair(const Node& node) {
  node.emit(Pairwise{Kind}, {0, 1});
}

/// For floats, or for integers without a scale.
Operator plain_sum(const Node& node) {
  return is_float(node.graph.info(node.input(0)).dtype)
             ? Operator(Add{})
             : Operator(Pairwise{PairwiseKind::integer_add});
}

void translate_add_n(const Node& node) {
  std::size_t total = node.input(0);
  for (std::size_t i = 1; i + 1 < node.inputs.size(); ++i) {
    const std::size_t next = node.graph.add_internal(total, {});
    node.graph.add_shaped_layer(plain_sum(node), {total, node.input(i)}, {next});
    total = next;
  }
  const std::size_t last = node.input(std::max<std::size_t>(node.inputs.size(), 2) - 1);
  node.graph.add_shaped_layer(plain_sum(node), {total, last}, node.outputs);
}

template <ReduceKind Kind>
void translate_reduction(const Node& node) {
  const Mean over = node.reduction();
  node.emit(Reduce{Kind, over.axes, over.keep_dims});
}

void translate_cumsum(const Node& node) {
  const auto* options = node.options<schema::Cumsum>();
  node.emit(CumulativeSum{node.integer(1), options != nullptr && options->exclusive(),
                          options != nullptr && options->reverse()});
}

void translate_local_response_norm(const Node& node) {
  const auto& options = node.required_options<schema::LocalResponseNorm>();
  node.emit(LocalResponseNorm{options.radius(), options.bias(), options.alpha(), options.beta()});
}

/// How many of the boundaries each element has reached. The engine compares them as float32.
void translate_bucketize(const Node& node) {
  Graph& graph = node.graph;
  const std::vector<float> bounds =
      copy_list(node.required_options<schema::Bucketize>().boundaries());
  graph.charge(bounds.size() * sizeof(float));
  const Shape list = {static_cast<std::int64_t>(bounds.size())};
  const std::size_t boundaries =
      graph.add_internal(require(Tensor::copy_of({bounds.data(), {DType::float32, list}})));
  const std::size_t column = node.reshaped_input(0, {node.input_shape().elements(), 1});
  const std::size_t values = graph.add_step(Cast{}, {column}, DType::float32);
  const std::size_t reached =
      graph.add_step(Pairwise{PairwiseKind::greater_equal}, {values, boundaries}, DType::boolean);
  const std::size_t ones = graph.add_step(Cast{}, {reached}, graph.info(node.output()).dtype);
  graph.add_shaped_layer(Reshape{node.input_shape()},
                         {graph.add_step(Reduce{ReduceKind::sum, {1}}, ones)}, node.outputs);
}

using schema::Builtin;

constexpr BuiltinRow elementwise_rows[] = {
    {Builtin::ABS, translate_function<FunctionKind::abs>},
    {Builtin::NEG, translate_function<FunctionKind::neg>},
    {Builtin::SIGN, translate_function<FunctionKind::sign>},
    {Builtin::SQUARE, translate_function<FunctionKind::square>},
    {Builtin::FLOOR, translate_function<FunctionKind::floor>},
    {Builtin::CEIL, translate_function<FunctionKind::ceil>},
    {Builtin::ROUND, translate_function<FunctionKind::round>},
    {Builtin::LOGICAL_NOT, translate_function<FunctionKind::logical_not>},
    {Builtin::SQRT, translate_function<FunctionKind::sqrt>},
    {Builtin::RSQRT, translate_function<FunctionKind::rsqrt>},
    {Builtin::EXP, translate_function<FunctionKind::exp>},
    {Builtin::LOG, translate_function<FunctionKind::log>},
    {Builtin::SIN, translate_function<FunctionKind::sin>},
    {Builtin::COS, translate_function<FunctionKind::cos>},
    {Builtin::ELU, translate_function<FunctionKind::elu>},
    {Builtin::GELU, translate_gelu},
    {Builtin::CAST, [](const Node& node) { node.emit(Cast{}); }},
    {Builtin::BITCAST,
     [](const Node& node) { node.emit(Bitcast{bits_of(node.graph.info(node.output()).dtype)}); }},
    {Builtin::DIV,
     [](const Node& node) {
       node.emit(Pairwise{PairwiseKind::div, activation_of(node.options<schema::Div>())}, {0, 1});
     }},
    {Builtin::FLOOR_DIV, translate_pair<PairwiseKind::floor_div>},
    {Builtin::FLOOR_MOD, translate_pair<PairwiseKind::floor_mod>},
    {Builtin::POW, translate_pair<PairwiseKind::pow>},
    {Builtin::ATAN2, translate_pair<PairwiseKind::atan2>},
    {Builtin::MAXIMUM, translate_pair<PairwiseKind::maximum>},
    {Builtin::MINIMUM, translate_pair<PairwiseKind::minimum>},
    {Builtin::SQUARED_DIFFERENCE, translate_pair<PairwiseKind::squared_difference>},
    {Builtin::PRELU, translate_pair<PairwiseKind::prelu>},
    {Builtin::BITWISE_XOR, translate_pair<PairwiseKind::bitwise_xor>},
    {Builtin::RIGHT_SHIFT, translate_pair<PairwiseKind::right_shift>},
    {Builtin::LOGICAL_AND, translate_pair<PairwiseKind::logical_and>},
    {Builtin::LOGICAL_OR, translate_pair<PairwiseKind::logical_or>},
    {Builtin::EQUAL, translate_pair<PairwiseKind::equal>},
    {Builtin::NOT_EQUAL, translate_pair<PairwiseKind::not_equal>},
    {Builtin::LESS, translate_pair<PairwiseKind::less>},
    {Builtin::LESS_EQUAL, translate_pair<PairwiseKind::less_equal>},
    {Builtin::GREATER, translate_pair<PairwiseKind::greater>},
    {Builtin::GREATER_EQUAL, translate_pair<PairwiseKind::greater_equal>},
    {Builtin::ADD_N, translate_add_n},
    {Builtin::SUM, translate_reduction<ReduceKind::sum>},
    {Builtin::REDUCE_PROD, translate_reduction<ReduceKind::product>},
    {Builtin::REDUCE_MAX, translate_reduction<ReduceKind::maximum>},
    {Builtin::REDUCE_MIN, translate_reduction<ReduceKind::minimum>},
    {Builtin::REDUCE_ANY, translate_reduction<ReduceKind::any>},
    {Builtin::REDUCE_ALL, translate_reduction<ReduceKind::all>},
    {Builtin::CUMSUM, translate_cumsum},
    {Builtin::LOG_SOFTMAX, [](const Node& node) { node.emit(LogSoftmax{}); }},
    {Builtin::L2_NORMALIZATION, [](const Node& node) { node.emit(L2Normalize{}); }},
    {Builtin::LOCAL_RESPONSE_NORMALIZATION, translate_local_response_norm},
    {Builtin::BUCKETIZE, translate_bucketize},
};

}  // namespace

Span<const BuiltinRow> elementwise_builtins() {
  return elementwise_rows;
}

}  // namespace qnpu::io
