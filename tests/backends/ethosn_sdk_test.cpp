#include "qnpu/backends/ethosn_sdk.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "backends/helpers.hpp"

namespace qnpu::backends::ethosn {
namespace {

/// Well-formed operators, drawn so that many lie at the edge of a rule of some variant.
class RandomOperations {
 public:
  Converted<Operation> next() {
    dtype_ = dice_.among<DType>({DType::int8, DType::uint8});
    inputs_ = {tensor({1, side(), side(), depth()})};
    output_ = dice_.one_in(2) ? inputs_[0].quant : tensor({}).quant;
    const Operator op = dice_.one_in(3)   ? weighted()
                        : dice_.one_in(3) ? pool()
                        : dice_.one_in(2) ? elementwise()
                                          : moving();
    const TensorInfo output{dtype_, *infer_shape(op, inputs_), output_};
    const std::size_t count = std::holds_alternative<Split>(op) ? 2 : 1;
    return to_operation(op, inputs_, std::vector(count, output));
  }

 private:
  std::int64_t side() { return dice_.among({dice_.between(1, 20), dice_.between(1, 20), 7, 8}); }
  std::int64_t near(std::initializer_list<std::int64_t> limits) {
    return dice_.among(limits) + dice_.between(-1, 1);
  }
  std::int64_t depth() {
    return dice_.one_in(12) ? near({4096, 7168, 12288, 16384, 32768}) : dice_.between(1, 20);
  }
  TensorInfo tensor(const Shape& shape) {
    const auto zero_point = dice_.between(lowest_code(dtype_), highest_code(dtype_));
    return codes(shape, dice_.scale(), static_cast<std::int32_t>(zero_point), dtype_);
  }
  Activation activation() { return static_cast<Activation>(dice_.between(0, 3)); }
  Size2 stride() {
    return dice_.among<Size2>({{1, 1}, {2, 2}, {2, 2}, {dice_.between(1, 3), dice_.between(1, 3)}});
  }
  Size2 window(std::int64_t most) {
    const std::int64_t height = dice_.among({1, 2, 3, 3, 9, dice_.between(1, most)});
    return {height, dice_.one_in(3) ? dice_.between(1, most) : height};
  }
  PaddingSpec padding() {
    const auto cells = [this] { return dice_.among({0, 1, 1, 2, 7, 8}); };
    const std::int64_t all = cells();
    return dice_.among<PaddingSpec>({PaddingMode::valid, PaddingMode::same, PaddingMode::same_lower,
                                     Padding{0, 0, 1, 1}, Padding{all, all, all, all},
                                     Padding{cells(), cells(), cells(), cells()}});
  }
  /// Sometimes an output scale that puts `scale / output` at or just around `limit`.
  void approach(float scale, float limit) {
    if (dice_.one_in(4)) {
      const float step = dice_.among<float>({1, 0x1.000002p0F, 0x1.fffffep-1F});
      output_ = {scale / limit * step, output_.zero_point()};
    }
  }

  Operator weighted() {
    const std::int64_t kind = dice_.between(0, 3);
    Shape& input = inputs_[0].shape;
    input[3] = dice_.one_in(5) ? 1 : input[3];
    const Size2 kernel = window(11);
    const std::int64_t outputs = kind == 1 ? input[3] * dice_.among({1, 1, 2}) : depth();
    TensorInfo weights =
        tensor(kind == 3 ? Shape{outputs, input.elements()}
                         : Shape{outputs, kernel.height, kernel.width, kind == 1 ? 1 : input[3]});
    const float product = inputs_[0].quant.scale() * weights.quant.scale();
    approach(product, 65536);
    if (dice_.one_in(4)) {
      scales_.assign(static_cast<std::size_t>(outputs), weights.quant.scale() / 2);
      scales_.back() = weights.quant.scale();
      weights.quant = QuantParams::per_channel(0, scales_, weights.quant.zero_point());
    }
    inputs_.push_back(weights);
    if (dice_.one_in(4)) {
      const float scale = dice_.one_in(3) ? product * 0x1.000002p0F : product;
      inputs_.push_back(codes({outputs}, scale, dice_.one_in(4) ? 1 : 0, DType::int32));
    }
    const Operator choices[] = {Conv2d{stride(), padding(), activation()},
                                DepthwiseConv2d{stride(), padding(), activation()},
                                TransposeConv2d{stride(), padding(), activation()},
                                FullyConnected{activation()}};
    return choices[kind];
  }

  Operator pool() {
    Shape& input = inputs_[0].shape;
    output_ = inputs_[0].quant;
    if (dice_.one_in(3)) {
      input[static_cast<int>(dice_.between(1, 2))] = near({417, 1008, 1776, 3056, 4080, 8176});
    }
    if (dice_.one_in(4)) {
      input = {1, dice_.between(1, 260), dice_.between(1, 260), near({8, 16})};
      return Pool2d{PoolKind::average, {3, 3}, {}, PaddingMode::same};
    }
    const Size2 size = dice_.one_in(6) ? Size2{input[1], input[2]} : window(19);
    const PoolKind kind = dice_.one_in(4) ? PoolKind::average : PoolKind::maximum;
    return Pool2d{kind, size, stride(), padding(), activation(), dice_.one_in(4)};
  }

  Operator elementwise() {
    const std::int32_t lowest = bounds_of(dtype_).low;
    switch (dice_.between(0, 5)) {
      case 0:
        inputs_.push_back(tensor(dice_.one_in(3) ? Shape{inputs_[0].shape[3]} : inputs_[0].shape));
        return dice_.among<Operator>({Add{activation()}, Mul{activation()}});
      case 1:
        return Relu{activation()};
      case 2:
        return LeakyRelu{dice_.among<float>({-0.5F, 0, 0.1F, 0.99F, 1, 2})};
      case 3:
        output_ = {1.0F / 256, lowest};
        return Sigmoid{};
      case 4:
        output_ = {1.0F / 128, lowest + 128};
        return Tanh{};
      default:
        approach(inputs_[0].quant.scale(), 128);
        dtype_ = dice_.among<DType>({DType::int8, DType::uint8});
        return Requantize{};
    }
  }

  Operator moving() {
    Shape& input = inputs_[0].shape;
    const std::int64_t block = dice_.between(1, 4);
    const auto cells = [this] { return dice_.between(0, 8); };
    output_ = inputs_[0].quant;
    const auto doubled = [this](std::int64_t extent) { return 2 * extent + dice_.between(-2, 1); };
    switch (dice_.between(0, 10)) {
      case 0:
        return Mean{{1, 2}, dice_.one_in(2)};
      case 1:
        return Reshape{
            {1, -1, dice_.among({1, input[2]}), dice_.among({input[3], input[3] * input[1]})}};
      case 2:
        approach(inputs_[0].quant.scale(), 128);
        inputs_.push_back(tensor(input));
        return Concat{dice_.between(1, 3)};
      case 3:
        return Split{dice_.between(1, 3), SplitBy::sections, 2};
      case 4:
        return Pad{{{0, cells(), cells(), 0}, {0, cells(), cells(), 0}}};
      case 5:
        input[3] *= block * block;
        return DepthToSpace{block};
      case 6:
        input = {1, side() * block, dice_.between(1, 300) * block, dice_.between(1, 600)};
        return SpaceToDepth{block};
      case 7:
        return ResizeNearest{{doubled(input[1]), doubled(input[2])}};
      case 8:
        return ResizeBilinear{{doubled(input[1]), doubled(input[2])}, dice_.one_in(2)};
      default:
        input = {1, dice_.between(1, 130), dice_.between(1, 130), dice_.between(1, 130)};
        Transpose transpose{{0, 1, 2, 3}};
        for (std::int64_t i = dice_.between(0, 5); i > 0; --i) {
          std::next_permutation(transpose.perm.begin(), transpose.perm.end());
        }
        return transpose;
    }
  }

  Dice dice_;
  DType dtype_ = DType::int8;
  std::vector<TensorInfo> inputs_;
  QuantParams output_;
  std::vector<float> scales_;
};

TEST(EthosnSdk, TheLibrarysQueriesAgreeOnEveryVariant) {
  std::vector<Hardware> machines = {{Variant::tops1_ple2, 256 * 1024},
                                    {Variant::tops8_ple2, 4096 * 1024}};
  for (const Variant variant : all_variants) {
    machines.push_back({variant});
  }
  RandomOperations operations;
  std::set<Kind> kinds;
  std::map<Level, int> counts;
  for (int i = 0; i < 10000; ++i) {
    const Converted<Operation> operation = operations.next();
    for (std::size_t j = 0; operation.ok() && j < machines.size(); ++j) {
      const Verdict verdict = support(operation, machines[j]);
      const Answer answer = query(sdk::SupportQueries(capabilities(machines[j])), *operation);
      ASSERT_EQ(verdict.level, answer.level)
          << "operation " << i << ", " << name(operation->kind) << " on machine " << j << "\n"
          << verdict.reasons.message() << "\nthe library: " << answer.reason;
      kinds.insert(operation->kind);
      ++counts[answer.level];
    }
  }
  EXPECT_EQ(kinds.size(), 23U);
  for (const Level level : {Level::unsupported, Level::estimate_only, Level::supported}) {
    EXPECT_GT(counts[level], 5000);
    RecordProperty(name(level), counts[level]);
  }
}

TEST(EthosnSdk, EveryKindJoinsANetworkAndGivesTheDescribedOutputs) {
  RandomOperations operations;
  std::set<Kind> kinds;
  for (int i = 0; i < 2000; ++i) {
    const Converted<Operation> converted = operations.next();
    Operation operation = *converted;
    const std::int64_t weights = Shape::from(operation.weights.info.shape).elements();
    if (support(converted).level == Level::unsupported || weights > 100000) {
      continue;
    }
    operation.weights.bytes.resize(static_cast<std::size_t>(weights));
    operation.bias.bytes.resize(operation.bias.info.shape[3] * sizeof(std::int32_t));
    const Network network = sdk::CreateEstimationNetwork(capabilities());
    Operands inputs;
    for (const Tensor& input : operation.inputs) {
      inputs.push_back(sdk::AddInput(network, to_sdk(input)).tensor);
    }
    const Operands outputs = *add(network, operation, inputs);
    ASSERT_EQ(outputs.size(), operation.outputs.size());
    EXPECT_EQ(sdk::GetTensorInfo(outputs.back()), to_sdk(operation.outputs.back()));
    kinds.insert(operation.kind);
  }
  EXPECT_EQ(kinds.size(), 23U);
}

TEST(EthosnSdk, CompilesAConvolutionAPoolAndAFullyConnectedLayer) {
  Dice dice;
  const auto filter = dice.values<std::int8_t>(16 * 3 * 3 * 4);
  const auto bias = dice.values<std::int32_t>(16, -100, 100);
  const auto matrix = dice.values<std::int8_t>(10 * 256);
  const std::vector<float> scales(16, 0.01F);
  const TensorInfo image = codes({1, 8, 8, 4});
  const TensorInfo features = codes({1, 8, 8, 16});
  const TensorInfo pooled = codes({1, 4, 4, 16});
  const Converted<Operation> layers[] = {
      to_layer(Conv2d{{}, PaddingMode::same, Activation::relu6}, image,
               TensorView(filter, {16, 3, 3, 4}, QuantParams::per_channel(0, scales)),
               TensorView(bias, {16}), features),
      to_operation(Pool2d{PoolKind::maximum, {2, 2}, {2, 2}}, {features}, {pooled}),
      to_layer(FullyConnected{}, pooled, TensorView(matrix, {10, 256}, {0.01F, 0}), {},
               codes({1, 10}))};

  const Network network = sdk::CreateNetwork(capabilities());
  Operands flowing = {sdk::AddInput(network, to_sdk(*to_tensor(image))).tensor};
  EXPECT_TRUE(refused(add(network, *layers[1], flowing), "operand 0 differs"));
  for (const Converted<Operation>& layer : layers) {
    ASSERT_EQ(support(layer).level, Level::supported) << support(layer).reasons.message();
    flowing = *add(network, *layer, flowing);
  }
  sdk::AddOutput(network, *flowing.at(0));
  const auto compiled = sdk::Compile(*network, {});
  ASSERT_EQ(compiled.size(), 1U);
  EXPECT_EQ(compiled[0]->GetInputBufferInfos().at(0).m_Size, 256U);
  EXPECT_EQ(compiled[0]->GetOutputBufferInfos().at(0).m_Size, 10U);
}

TEST(EthosnSdk, AnOperationWithoutItsWeightsCannotJoinANetwork) {
  const auto layer =
      to_operation(FullyConnected{}, {codes({1, 4}), codes({2, 4})}, {codes({1, 2})});
  const Network network = sdk::CreateNetwork(capabilities());
  const auto input = sdk::AddInput(network, to_sdk(layer->inputs.at(0))).tensor;
  EXPECT_TRUE(refused(add(network, *layer, {input}), "needs the weights"));
}

}  // namespace
}  // namespace qnpu::backends::ethosn
