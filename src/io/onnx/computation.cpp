// The operators that compute element by element, or along axes.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "onnx/node.hpp"

namespace qnpu::io::onnx {
namespace {

using Kind = PairwiseKind;

/// An operator on real numbers or on plain integers, whose result has the type of its input.
void apply(Node& node, const Operator& op, const Indices& from) {
  is_float(node.dtype()) ? node.compute(op, from)
                         : node.write(op, from, {node.output({node.dtype()})});
}

template <class Op, Kind OnIntegers>
void rescaling_pair(Node& node) {
  if (!is_float(node.dtype())) {
    return apply(node, Pairwise{OnIntegers}, {node.plain(0), node.plain(1)});
  }
  const Target target = node.real_output(/*takes_activation=*/true);
  Indices pair = {node.operand(0), node.operand(1)};
  if (std::is_same_v<Op, Add> && !node.graph.info(target.tensor).quant.empty()) {
    pair = {addend_to(node, pair[0], pair[1]), addend_to(node, pair[1], pair[0])};
  }
  node.write(Op{target.activation}, pair, {target.tensor});
}

void sum(Node& node) {
  std::size_t total = node.operand(0);
  for (std::size_t i = 1; i + 1 < node.inputs.size(); ++i) {
    total = node.step(Add{}, {total, node.operand(i)}, {node.dtype()});
  }
  node.inputs.size() == 1 ? node.bind(node.input(0))
                          : node.compute(Add{}, {total, node.operand(node.inputs.size() - 1)});
}

/// Min and Max take any number of inputs.
template <Kind Which>
void arithmetic(Node& node) {
  if (node.inputs.size() <= 1) {
    return node.bind(node.input(0));
  }
  std::size_t left = node.operand(0);
  for (std::size_t i = 1; i + 1 < node.inputs.size(); ++i) {
    left = node.step(Pairwise{Which}, {left, node.operand(i)}, {node.dtype()});
  }
  // An exponent may have another type than its base.
  const std::size_t last = node.inputs.size() - 1;
  if (node.dtype(last) != node.dtype() && !is_float(node.dtype())) {
    throw Unsupported("its inputs have different types");
  }
  const bool is_alike = node.dtype(last) == node.dtype();
  apply(node, Pairwise{Which},
        {left,
         is_alike ? node.operand(last) : node.step(Cast{}, {node.plain(last)}, {node.dtype()})});
}

template <Kind Which>
void comparison(Node& node) {
  node.write(Pairwise{Which}, {node.plain(0), node.plain(1)}, {node.output({DType::boolean})});
}

void modulo(Node& node) {
  if (node.integer("fmod", 0) != 0) {
    throw Unsupported("its result has the sign of the dividend");
  }
  arithmetic<Kind::floor_mod>(node);
}

template <class Op>
void curve(Node& node) {
  node.compute(Op{}, {node.operand(0)});
}

template <FunctionKind Which>
void function(Node& node) {
  apply(node, Function(Which, Which == FunctionKind::elu ? node.real("alpha", 1) : 1),
        {node.operand(0)});
}

void gelu(Node& node) {
  node.text("approximate", "none") == "tanh" ? function<FunctionKind::gelu_tanh>(node)
                                             : function<FunctionKind::gelu>(node);
}

void hard_sigmoid(Node& node) {
  Function op(FunctionKind::hard_sigmoid, node.real("alpha", 0.2F));
  op.beta = node.real("beta", 0.5F);
  node.compute(op, {node.operand(0)});
}

void reciprocal(Node& node) {
  node.compute(Pairwise{Kind::div}, {node.add_reals({}, {1}), node.operand(0)});
}

void leaky_relu(Node& node) {
  node.compute(LeakyRelu{node.real("alpha", 0.01F)}, {node.operand(0)});
}

void clip(Node& node) {
  const RealRange range = clip_range(node);
  if (!is_float(node.dtype())) {
    const DType dtype = node.dtype();
    const auto bound = [&](float real) {
      const std::int64_t whole = round_real(real, Direction::toward_zero);
      return node.graph.add_constant(dtype, {},
                                     {std::clamp(whole, lowest_code(dtype), highest_code(dtype))});
    };
    const std::size_t raised =
        node.step(Pairwise{Kind::maximum}, {node.plain(0), bound(range.low)}, {dtype});
    apply(node, Pairwise{Kind::minimum}, {raised, bound(range.high)});
  } else {
    node.compute(node.stored.kind == "Relu" ? Operator(Relu{}) : Clip{range}, {node.operand(0)});
  }
}

void cast(Node& node) {
  const std::optional<DType> to =
      node.stored.kind == "CastLike" ? node.dtype(1) : element_type(node.integer("to", 0));
  if (!to || bits_of(*to) < (is_float(*to) ? 16 : 8)) {
    throw Unsupported(joined("it casts to ", to ? name(*to) : "a type that qnpu lacks"));
  }
  *to == node.dtype() ? node.bind(node.input(0))
                      : node.write(Cast{}, {node.plain(0)}, {node.output({*to})});
}

/// Before opset 13 it runs over all axes from `axis` on.
void softmax(Node& node) {
  const Shape shape = node.shape();
  const bool is_old = node.integer("opset", node.scope.file.opset) < 13;
  const std::int64_t usual = is_old && node.stored.kind != "QLinearSoftmax" ? 1 : -1;
  const int axis = checked_axis(node.integer("axis", usual), shape.rank());
  const Operator op = node.stored.kind == "LogSoftmax" ? Operator(LogSoftmax{}) : Softmax{};
  const int last = shape.rank() - 1;
  if (axis == last) {
    return node.compute(op, {node.operand(0)});
  }
  Dims swapped = shape;
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[axis], swapped[last]);
  const Operator there =
      is_old ? Operator(Reshape{{shape.product(0, axis), shape.product(axis, last + 1)}})
             : Transpose{swapped};
  const std::size_t target = node.real_output().tensor;
  const std::size_t rows = node.step(there, node.operand(0));
  const std::size_t shares = node.step(op, {rows}, node.graph.info(target));
  node.write(is_old ? Reshape{shape} : there, {shares}, {target});
}

void cumulative_sum(Node& node) {
  const CumulativeSum op{round_real(node.number(1), Direction::floor),
                         node.integer("exclusive", 0) != 0, node.integer("reverse", 0) != 0};
  node.write(op, {node.plain(0)}, {node.output({node.dtype()})});
}

void top_k(Node& node) {
  const TopK op{round_real(node.number(1), Direction::floor), node.integer("axis", -1),
                node.integer("largest", 1) != 0};
  const std::size_t source = node.moved();
  node.write(op, {source}, {node.moved_output(source), node.output({DType::int64}, 1)});
}

template <ReduceKind Which>
void reduction(Node& node) {
  const Dims axes = reduced_axes(node);
  if (axes.empty()) {
    return node.bind(node.input(0));
  }
  const bool keeps = node.integer("keepdims", 1) != 0;
  const bool is_mean = Which == ReduceKind::integer_mean && is_float(node.dtype());
  apply(node, is_mean ? Operator(Mean{axes, keeps}) : Reduce{Which, axes, keeps},
        {node.operand(0)});
}

template <ArgExtreme::Kind Which>
void arg_extreme(Node& node) {
  if (node.integer("select_last_index", 0) != 0) {
    throw Unsupported("it selects the last of equal elements");
  }
  node.write(ArgExtreme{Which, node.integer("axis", 0), node.integer("keepdims", 1) != 0},
             {node.operand(0)}, {node.output({DType::int64})});
}

template <bool Centres>
void layer_normalization(Node& node) {
  node.compute(LayerNorm{node.integer("axis", -1), node.real("epsilon", 1e-5F), Centres},
               {node.operand(0), node.plain(1), node.plain_or_absent(2)});
}

/// [C, 1, ...], so that a list meets the channels of the first input.
Shape along_channels(const Node& node) {
  if (node.shape().rank() < 2) {
    refuse("its input has no channels");
  }
  Shape shape = Dims::filled(node.shape().rank() - 1, 1);
  shape[0] = node.shape()[1];
  return shape;
}

void instance_normalization(Node& node) {
  const Reshape to_channels{along_channels(node)};
  node.compute(LayerNorm{2, node.real("epsilon", 1e-5F)},
               {node.operand(0), node.step(to_channels, node.plain(1)),
                node.step(to_channels, node.plain(2))});
}

/// The gain and the bias have an entry for each channel, or before opset 21 for each group.
void group_normalization(Node& node) {
  const Shape shape = node.shape();
  const std::int64_t groups = node.integer("num_groups", 0);
  if (groups < 1 || along_channels(node)[0] % groups != 0) {
    refuse("its channels do not divide into ", groups, " groups");
  }
  const Reshape to_groups{{groups, -1, 1}};
  const std::size_t target = node.real_output().tensor;
  const std::size_t rows =
      node.step(Reshape{{shape[0], groups, shape[1] / groups, -1}}, node.operand(0));
  const std::size_t result =
      node.step(LayerNorm{2, node.real("epsilon", 1e-5F)},
                {rows, node.step(to_groups, node.plain(1)), node.step(to_groups, node.plain(2))},
                node.graph.info(target));
  node.write(Reshape{shape}, {result}, {target});
}

void batch_normalization(Node& node) {
  const Shape shape = along_channels(node);
  const Tensor lists[] = {node.constant(1), node.constant(2), node.constant(3), node.constant(4)};
  if (node.integer("training_mode", 0) != 0) {
    throw Unsupported("it is in training mode");
  }
  for (const Tensor& list : lists) {
    if (list.elements() != shape[0]) {
      refuse("it has ", list.elements(), " values for ", shape[0], " channels");
    }
  }
  const auto& [gain, bias, mean, variance] = lists;
  std::vector<float> factors;
  std::vector<float> offsets;
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    const double factor =
        gain.get(i) / std::sqrt(variance.get(i) + detail::widen(node.real("epsilon", 1e-5F)));
    factors.push_back(static_cast<float>(factor));
    offsets.push_back(static_cast<float>(bias.get(i) - mean.get(i) * factor));
  }
  const std::size_t scaled =
      node.step(Mul{}, {node.operand(0), node.add_reals(shape, factors)}, {node.dtype()});
  const Target target = node.real_output(/*takes_activation=*/true);
  node.write(Add{target.activation}, {scaled, node.add_reals(shape, offsets)}, {target.tensor});
}

constexpr OperatorRow computing_rows[] = {
    {"Add", rescaling_pair<Add, Kind::integer_add>},
    {"Sub", rescaling_pair<Sub, Kind::integer_sub>},
    {"Mul", rescaling_pair<Mul, Kind::integer_mul>},
    {"Div", arithmetic<Kind::div>},
    {"Mod", modulo},
    {"Pow", arithmetic<Kind::pow>},
    {"Sum", sum},
    {"Max", arithmetic<Kind::maximum>},
    {"Min", arithmetic<Kind::minimum>},
    {"PRelu", arithmetic<Kind::prelu>},
    {"Equal", comparison<Kind::equal>},
    {"Less", comparison<Kind::less>},
    {"LessOrEqual", comparison<Kind::less_equal>},
    {"Greater", comparison<Kind::greater>},
    {"GreaterOrEqual", comparison<Kind::greater_equal>},
    {"And", comparison<Kind::logical_and>},
    {"Or", comparison<Kind::logical_or>},
    {"Xor", comparison<Kind::not_equal>},
    {"Not", function<FunctionKind::logical_not>},
    {"Relu", clip},
    {"Clip", clip},
    {"LeakyRelu", leaky_relu},
    {"Sigmoid", curve<Sigmoid>},
    {"Tanh", curve<Tanh>},
    {"HardSwish", curve<HardSwish>},
    {"HardSigmoid", hard_sigmoid},
    {"Gelu", gelu},
    {"Elu", function<FunctionKind::elu>},
    {"Erf", function<FunctionKind::erf>},
    {"Softplus", function<FunctionKind::softplus>},
    {"Abs", function<FunctionKind::abs>},
    {"Neg", function<FunctionKind::neg>},
    {"Sign", function<FunctionKind::sign>},
    {"Floor", function<FunctionKind::floor>},
    {"Ceil", function<FunctionKind::ceil>},
    {"Round", function<FunctionKind::round>},
    {"Sqrt", function<FunctionKind::sqrt>},
    {"Exp", function<FunctionKind::exp>},
    {"Log", function<FunctionKind::log>},
    {"Sin", function<FunctionKind::sin>},
    {"Cos", function<FunctionKind::cos>},
    {"Reciprocal", reciprocal},
    {"Cast", cast},
    {"CastLike", cast},
    {"Softmax", softmax},
    {"LogSoftmax", softmax},
    {"ReduceMean", reduction<ReduceKind::integer_mean>},
    {"ReduceSum", reduction<ReduceKind::sum>},
    {"ReduceProd", reduction<ReduceKind::product>},
    {"ReduceMax", reduction<ReduceKind::maximum>},
    {"ReduceMin", reduction<ReduceKind::minimum>},
    {"CumSum", cumulative_sum},
    {"TopK", top_k},
    {"ArgMax", arg_extreme<ArgExtreme::Kind::maximum>},
    {"ArgMin", arg_extreme<ArgExtreme::Kind::minimum>},
    {"LayerNormalization", layer_normalization<true>},
    {"RMSNormalization", layer_normalization<false>},
    {"SimplifiedLayerNormalization", layer_normalization<false>},
    {"InstanceNormalization", instance_normalization},
    {"GroupNormalization", group_normalization},
    {"BatchNormalization", batch_normalization},
};

}  // namespace

Dims reduced_axes(const Node& node) {
  Dims axes = Dims::from(node.integers("axes", 1));
  const bool takes_all = axes.empty() && node.integer("noop_with_empty_axes", 0) == 0;
  for (int axis = 0; takes_all && axis < node.shape().rank(); ++axis) {
    axes.push_back(axis);
  }
  return axes;
}

RealRange clip_range(const Node& node) {
  const RealRange whole =
      range_of(node.stored.kind == "Relu" ? Activation::relu : Activation::none);
  const auto bound = [&](const char* key, std::size_t position, float otherwise) {
    return node.has_input(position) ? static_cast<float>(node.number(position))
                                    : node.real(key, otherwise);
  };
  return {bound("min", 1, whole.low), bound("max", 2, whole.high)};
}

Span<const OperatorRow> computing_operators() {
  return computing_rows;
}

}  // namespace qnpu::io::onnx
