#include "qnpu/backends/cmsis_nn_sdk.hpp"

#include "backends/helpers.hpp"
#include "qnpu/backends/cmsis_nn_sequence_sdk.hpp"
#include "qnpu/ops/binary.hpp"
#include "qnpu/ops/conv.hpp"
#include "qnpu/ops/pool.hpp"
#include "qnpu/ops/softmax.hpp"

namespace qnpu::backends::cmsis_nn {
namespace {

/// The library shows which rounding it was built with on a quarter, which only two steps round up.
Options matching_options() {
  const std::int8_t one = 1;
  std::int8_t product = 0;
  run(*to_arguments(Mul{}, codes({1}), codes({1}), codes({1}, 1)), &one, &one, &product);
  return {product == 1 ? Engine::cmsis_nn() : Engine::cmsis_nn_single()};
}

template <class Code>
class CmsisNnSdk : public testing::Test {
 protected:
  struct Tensor {
    TensorInfo info;
    std::vector<Code> elements;
    TensorView<Code> view() { return {elements, info.shape, info.quant}; }
  };

  static constexpr bool is_int8 = std::is_same_v<Code, std::int8_t>;

  Tensor tensor(const Shape& shape, float scale) {
    const auto zero_point = static_cast<std::int32_t>(is_int8 ? dice_.between(-128, 127) : 0);
    return {codes(shape, scale, zero_point, dtype_of<Code>), dice_.values<Code>(shape.elements())};
  }
  Tensor image(std::int64_t channels) {
    return tensor({dice_.among({1, 1, 2}), dice_.between(1, 7), dice_.between(1, 7), channels},
                  dice_.scale());
  }
  Tensor row(std::int64_t channels) {
    return tensor({dice_.between(1, 2), 1, dice_.between(1, 19), channels}, dice_.scale());
  }
  Size2 up_to(std::int64_t most) { return {dice_.between(1, most), dice_.between(1, most)}; }
  Size2 kernel() { return dice_.among<Size2>({{1, 1}, {3, 3}, up_to(4), up_to(4)}); }
  Activation activation() { return dice_.one_in(2) ? Activation::none : Activation::relu; }
  PaddingSpec padding() {
    const auto cells = [this] { return dice_.among({0, 0, 1, 2, 3}); };
    return dice_.among<PaddingSpec>({PaddingMode::valid, PaddingMode::same, PaddingMode::same_lower,
                                     Padding{cells(), cells(), cells(), cells()}});
  }
  /// Runs the operator's definition.
  template <class Op>
  bool define(const Op& op, const std::vector<AnyConstView>& inputs,
              const std::vector<AnyView>& outputs) {
    const Result<Definition> defined =
        operator_info<Op>.define(&op, inputs, outputs, options_.engine);
    scratch_.resize(defined->scratch_bytes());
    if (defined) {
      defined->run(Operands(inputs), outputs, {}, scratch_.data());
    }
    return defined.ok();
  }

  template <class Arguments>
  cmsis_nn_context scratch_for(const Arguments& layer) {
    scratch_.resize(static_cast<std::size_t>(scratch_bytes(layer)));
    return {scratch_.empty() ? nullptr : scratch_.data(), scratch_bytes(layer)};
  }

  template <class Op>
  void expect_same_bytes(const Op& op, Tensor input, const Shape& shape, std::int64_t outputs) {
    const auto filter = dice_.values<std::int8_t>(shape.elements(), -127, 127);
    std::vector<float> scales(static_cast<std::size_t>(dice_.one_in(2) ? outputs : 1));
    for (float& scale : scales) {
      scale = dice_.scale();
    }
    const int axis = std::is_same_v<Op, DepthwiseConv2d> ? 3 : 0;
    const DType weight_type = is_int8 && dice_.one_in(3) ? DType::int4 : DType::int8;
    const AnyConstView weights(filter.data(),
                               {weight_type, shape, QuantParams::per_channel(axis, scales)});
    const auto narrow = dice_.values<std::int32_t>(outputs, -9999, 9999);
    const auto wide = dice_.values<std::int64_t>(outputs, -999999, 999999);
    const AnyConstView bias = dice_.one_in(4) ? AnyConstView{}
                              : is_int8 || dice_.one_in(4)
                                  ? AnyConstView(TensorView(narrow, {outputs}))
                                  : AnyConstView(TensorView(wide, {outputs}));
    Tensor expected = tensor(*output_shape(op, input.info, weights),
                             input.info.quant.scale() * (weight_type == DType::int4 ? 1.25F : 20));
    std::vector<std::int32_t> multipliers(static_cast<std::size_t>(outputs));
    std::vector<std::int32_t> shifts = multipliers;
    const auto layer =
        to_arguments(op, input.info, weights, bias, expected.info, multipliers, shifts);
    if (!layer.ok() ||
        (!is_int8 && std::is_same_v<Op, Conv2d> && detail::spoils_int16_convolution(*layer))) {
      return;
    }
    std::vector<Code> actual(expected.elements.size());
    ASSERT_TRUE(convolve(input.view(), weights, bias, expected.view(), op, options_).ok());
    const Constants constants{filter.data(), bias.data, multipliers.data(), shifts.data()};
    ASSERT_EQ(run(*layer, scratch_for(*layer), constants, input.elements.data(), actual.data()),
              ARM_CMSIS_NN_SUCCESS);
    const Extents& in = layer->input_dims;
    ASSERT_EQ(actual, expected.elements)
        << op.name() << " by " << name(weight_type) << " of " << in.h << "x" << in.w << "x" << in.c
        << ", kernel " << shape[1] << "x" << layer->filter_dims.w << ", stride " << layer->stride.w
        << ", padding " << layer->padding.h << " and " << layer->padding.w << ", to "
        << layer->output_dims.h << "x" << layer->output_dims.w;
    ++compared_;
  }

  Dice dice_;
  Options options_ = matching_options();
  std::vector<std::uint8_t> scratch_;
  int compared_ = 0;
};

using Codes = testing::Types<std::int8_t, std::int16_t>;
TYPED_TEST_SUITE(CmsisNnSdk, Codes, );

TYPED_TEST(CmsisNnSdk, AddAndMulGiveQnpusBytes) {
  for (int i = 0; i < 500; ++i) {
    auto first = this->tensor({131}, this->dice_.scale());
    auto second = this->tensor({131}, this->dice_.scale());
    const float product = first.info.quant.scale() * second.info.quant.scale();
    auto sum = this->tensor({131}, 2 * this->dice_.scale());
    auto expected = this->tensor({131}, product * (this->is_int8 ? 101.3F : 20011.0F));
    std::vector<TypeParam> actual(131);
    const auto run_on = [&](auto op, const TensorInfo& output) {
      run(*to_arguments(op, first.info, second.info, output), first.elements.data(),
          second.elements.data(), actual.data());
    };
    const auto activation = static_cast<Activation>(i % 4);
    ASSERT_TRUE(add(first.view(), second.view(), sum.view(), {activation}, this->options_).ok());
    run_on(Add{activation}, sum.info);
    ASSERT_EQ(actual, sum.elements);
    ASSERT_TRUE(
        mul(first.view(), second.view(), expected.view(), {activation}, this->options_).ok());
    run_on(Mul{activation}, expected.info);
    ASSERT_EQ(actual, expected.elements);
  }
}

TYPED_TEST(CmsisNnSdk, LayersWithWeightsGiveQnpusBytes) {
  Dice& dice = this->dice_;
  for (int i = 0; i < 2000 && !this->HasFailure(); ++i) {
    const std::int64_t groups = dice.among({1, 1, 1, 2});
    const std::int64_t inputs = dice.between(1, 5);
    const std::int64_t outputs = groups * dice.between(1, 5);
    const Size2 kernel = this->kernel();
    const Size2 dilation = this->up_to(dice.among({1, 1, 2}));
    this->expect_same_bytes(
        Conv2d{this->up_to(3), this->padding(), this->activation(), dilation, groups},
        this->image(groups * inputs), {outputs, kernel.height, kernel.width, inputs}, outputs);
    const std::int64_t channels = inputs * dice.among({1, 1, 2, 4});
    this->expect_same_bytes(
        DepthwiseConv2d{this->up_to(3), this->padding(), this->activation(), dilation},
        this->image(inputs), {1, kernel.height, kernel.width, channels}, channels);
    const std::int64_t columns = dice.between(1, 7);
    const Conv2d along_row{this->up_to(4), this->padding(), this->activation()};
    this->expect_same_bytes(along_row, this->row(inputs), {outputs, 1, columns, inputs}, outputs);
    this->expect_same_bytes(DepthwiseConv2d{along_row.stride, along_row.padding}, this->row(1),
                            {1, 1, columns, channels}, channels);
    this->expect_same_bytes(FullyConnected{this->activation()}, this->image(channels),
                            {outputs, channels}, outputs);
  }
  EXPECT_GT(this->compared_, 3000);
}

// The kernels have other loops for whole vectors, and for int16 sums of over 512 terms.
TYPED_TEST(CmsisNnSdk, DeepLayersGiveQnpusBytes) {
  Dice& dice = this->dice_;
  for (int i = 0; i < 150 && !this->HasFailure(); ++i) {
    const std::int64_t inputs = dice.between(8, 140);
    const std::int64_t outputs = dice.between(1, 20);
    const Size2 kernel = this->kernel();
    this->expect_same_bytes(Conv2d{this->up_to(2), this->padding()}, this->image(inputs),
                            {outputs, kernel.height, kernel.width, inputs}, outputs);
    this->expect_same_bytes(DepthwiseConv2d{this->up_to(2), this->padding()}, this->image(inputs),
                            {1, kernel.height, kernel.width, inputs}, inputs);
    this->expect_same_bytes(FullyConnected{}, this->image(5 * inputs), {outputs, 5 * inputs},
                            outputs);
  }
  EXPECT_GT(this->compared_, 200);
}

TYPED_TEST(CmsisNnSdk, MatMulGivesQnpusBytes) {
  Dice& dice = this->dice_;
  const MatMul op{false, true};
  for (int i = 0; i < 400; ++i) {
    const std::int64_t depth = dice.between(1, 40);
    const auto side = [&] {
      return this->tensor({dice.among({1, 2}), dice.among({1, 3}), dice.between(1, 7), depth},
                          dice.scale());
    };
    auto left = side();
    auto right = side();
    const float product = left.info.quant.scale() * right.info.quant.scale();
    auto expected = this->tensor(*op.output_shape(left.info, right.info),
                                 product * (this->is_int8 ? 401.3F : 90011.0F));
    ASSERT_TRUE(this->define(op, {left.view(), right.view()}, {expected.view()}));
    const MatMulArguments with = *to_arguments(op, left.info, right.info, expected.info);
    std::vector<TypeParam> actual(expected.elements.size());
    ASSERT_EQ(run(with, this->scratch_for(with), left.elements.data(), right.elements.data(),
                  actual.data()),
              ARM_CMSIS_NN_SUCCESS);
    ASSERT_EQ(actual, expected.elements);
  }
}

TYPED_TEST(CmsisNnSdk, LstmGivesQnpusBytes) {
  using Bias = std::conditional_t<TestFixture::is_int8, std::int32_t, std::int64_t>;
  Dice& dice = this->dice_;
  const float step = this->is_int8 ? 0x1p-7F : 0x1p-15F;
  for (int i = 0; i < 200; ++i) {
    const Lstm op{dice.one_in(2), dice.among<float>({0, 0.6F, 10})};
    const std::int64_t batch = dice.between(1, 3);
    const std::int64_t steps = dice.between(1, 4);
    const std::int64_t depth = dice.between(1, 20);
    const std::int64_t cells = dice.between(1, 20);
    auto input = this->tensor({op.time_major ? steps : batch, op.time_major ? batch : steps, depth},
                              2.3F * step);
    auto hidden = this->tensor({batch, cells}, 1.1F * step);
    auto cell = dice.values<std::int16_t>(batch * cells);
    const QuantParams cell_quant(1.0F / static_cast<float>(1 << dice.between(9, 15)), 0);
    const auto weights = dice.values<std::int8_t>(4 * cells * (depth + cells), -127, 127);
    const auto biases = dice.values<Bias>(4 * cells, -9999, 9999);
    std::vector<AnyConstView> inputs(lstm::cell_state + 1);
    LstmConstants constants{};
    for (std::size_t gate = 0; gate < lstm::gate_count; ++gate) {
      const auto row = static_cast<std::int64_t>(gate) * cells;
      constants.input_weights[gate] = weights.data() + row * (depth + cells);
      constants.recurrent_weights[gate] = constants.input_weights[gate] + cells * depth;
      constants.biases[gate] = biases.data() + row;
      inputs[lstm::input_weights + gate] = {constants.input_weights[gate],
                                            codes({cells, depth}, dice.scale() / 8)};
      inputs[lstm::recurrent_weights + gate] = {constants.recurrent_weights[gate],
                                                codes({cells, cells}, dice.scale() / 8)};
      inputs[lstm::biases + gate] = {constants.biases[gate], TensorInfo{dtype_of<Bias>, {cells}}};
    }
    inputs[lstm::input] = input.view();
    inputs[lstm::hidden_state] = hidden.view();
    inputs[lstm::cell_state] = TensorView(cell, {batch, cells}, cell_quant);
    auto expected = this->tensor({input.info.shape[0], input.info.shape[1], cells}, 1);
    expected.info.quant = hidden.info.quant;
    auto next_hidden = hidden;
    auto next_cell = cell;
    ASSERT_TRUE(this->define(
        op, inputs,
        {expected.view(), next_hidden.view(), TensorView(next_cell, {batch, cells}, cell_quant)}));
    const LstmArguments with = *to_arguments(op, inputs, expected.info);
    std::vector<TypeParam> actual(expected.elements.size());
    ASSERT_EQ(run(with, this->scratch_for(with), constants, input.elements.data(),
                  hidden.elements.data(), cell.data(), actual.data()),
              ARM_CMSIS_NN_SUCCESS);
    ASSERT_EQ(actual, expected.elements);
    ASSERT_EQ(hidden.elements, next_hidden.elements);
    ASSERT_EQ(cell, next_cell);
  }
}

TYPED_TEST(CmsisNnSdk, SvdfGivesQnpusBytes) {
  Dice& dice = this->dice_;
  const float step = this->is_int8 ? 0x1p-7F : 0x1p-15F;
  for (int i = 0; i < 400; ++i) {
    const Svdf op{dice.between(1, 3)};
    const std::int64_t batch = dice.between(1, 3);
    const std::int64_t depth = dice.between(1, 40);
    const std::int64_t units = dice.between(1, 9);
    const std::int64_t filters = units * op.rank;
    const std::int64_t memory = dice.between(1, 20);
    const auto input = dice.values<std::int8_t>(batch * depth);
    const auto features = dice.values<std::int8_t>(filters * depth, -127, 127);
    const auto time = dice.values<TypeParam>(filters * memory, -127, 127);
    const auto bias = dice.values<std::int32_t>(units, -9999, 9999);
    auto state = dice.values<TypeParam>(batch * filters * memory);
    auto next = state;
    const QuantParams kept(5.3F * step, 0);
    const bool has_bias = !dice.one_in(3);
    const std::vector<AnyConstView> inputs = {
        TensorView(input, {batch, depth}, {0.01F, 7}),
        TensorView(features, {filters, depth}, {dice.scale() / 16, 0}),
        TensorView(time, {filters, memory}, {0.003F, 0}),
        has_bias ? AnyConstView(TensorView(bias, {units})) : AnyConstView{},
        TensorView(state, {batch, filters * memory}, kept)};
    std::vector<std::int8_t> expected(static_cast<std::size_t>(batch * units));
    std::vector<std::int8_t> actual = expected;
    const TensorView output(expected, {batch, units}, {0.04F, -9});
    ASSERT_TRUE(
        this->define(op, inputs, {output, TensorView(next, {batch, filters * memory}, kept)}));
    const SvdfArguments with = *to_arguments(op, inputs, output);
    const SvdfConstants<TypeParam> constants{features.data(), time.data(),
                                             has_bias ? bias.data() : nullptr};
    ASSERT_EQ(
        run(with, this->scratch_for(with), constants, input.data(), state.data(), actual.data()),
        ARM_CMSIS_NN_SUCCESS);
    ASSERT_EQ(actual, expected);
    ASSERT_EQ(state, next);
  }
}

TYPED_TEST(CmsisNnSdk, PoolsGiveQnpusBytes) {
  for (int i = 0; i < 2000; ++i) {
    auto input = this->image(this->dice_.between(1, 9));
    const Pool2d op{
        static_cast<PoolKind>(i % 2), this->kernel(),       this->up_to(3), this->padding(),
        this->activation(),           this->dice_.one_in(3)};
    auto expected = this->tensor(*output_shape(op, input.info), 1);
    expected.info.quant = input.info.quant;
    if (const auto layer = to_arguments(op, input.info, expected.info); layer.ok()) {
      std::vector<TypeParam> actual(expected.elements.size());
      ASSERT_TRUE(pool2d(input.view(), expected.view(), op, this->options_).ok());
      ASSERT_EQ(run(*layer, this->scratch_for(*layer), input.elements.data(), actual.data()),
                ARM_CMSIS_NN_SUCCESS);
      ASSERT_EQ(actual, expected.elements);
      ++this->compared_;
    }
  }
  EXPECT_GT(this->compared_, 1000);
}

TYPED_TEST(CmsisNnSdk, SoftmaxGivesQnpusBytes) {
  for (int i = 0; i < 500; ++i) {
    const Shape shape = {3, this->dice_.between(1, 100)};
    const auto logits = this->dice_.template values<std::int8_t>(shape.elements());
    const TensorView input(logits, shape, {2 * this->dice_.scale(), 3});
    auto expected = this->tensor(shape, 1);
    expected.info.quant = {this->is_int8 ? 0x1p-8F : 0x1p-16F, qnpu::detail::lowest<TypeParam>};
    const Softmax op{i % 2 == 0 ? 1 : 0.7F};
    std::vector<TypeParam> actual(expected.elements.size());
    ASSERT_TRUE(softmax(input, expected.view(), op, this->options_).ok());
    run(*to_arguments(op, input, expected.info), logits.data(), actual.data());
    ASSERT_EQ(actual, expected.elements);
  }
}

TEST(CmsisNnExtremes, GiveQnpusBytesForEveryWayToBroadcast) {
  Dice dice;
  for (int pattern = 0; pattern < 512; ++pattern) {
    const Pairwise op{pattern < 256 ? PairwiseKind::minimum : PairwiseKind::maximum};
    Shape shapes[2];
    for (int bit = 0; bit < 8; ++bit) {
      shapes[bit / 4].push_back(((pattern >> bit) & 1) != 0 ? 2 + bit % 4 : 1);
    }
    const auto first = dice.values<std::int8_t>(shapes[0].elements());
    const auto second = dice.values<std::int8_t>(shapes[1].elements());
    const AnyConstView inputs[] = {{first.data(), codes(shapes[0])},
                                   {second.data(), codes(shapes[1])}};
    const TensorInfo output = codes(*op.output_shape(inputs[0], inputs[1]));
    const PairwiseParams defined = *op.derive(inputs[0], inputs[1], output, Engine::cmsis_nn());
    std::vector<std::int8_t> actual(static_cast<std::size_t>(output.shape.elements()));
    ASSERT_EQ(run(*to_arguments(op, inputs[0], inputs[1], output), first.data(), second.data(),
                  actual.data()),
              ARM_CMSIS_NN_SUCCESS);
    for (std::int64_t i = 0; i < output.shape.elements(); ++i) {
      ASSERT_EQ(actual.data()[i], defined.step(Operands(inputs), i).code()) << pattern;
    }
  }
}

}  // namespace
}  // namespace qnpu::backends::cmsis_nn
