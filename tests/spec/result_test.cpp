// Results that no engine can record: other layouts, given multipliers, and undefined corners.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <vector>

#include "qnpu/ops.hpp"
#include "support/status.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

using test::int8_info;
using test::random_tensor;
using test::tensor_of;
using Values = std::vector<double>;

Tensor result_of(const Operator& op, const std::vector<Tensor>& inputs, const TensorInfo& output) {
  const auto outputs = run_case({op, inputs, {Tensor(output)}});
  EXPECT_TRUE(test::succeeds(outputs));
  return outputs.ok() ? outputs->front() : tensor_of(output, {0});
}

Values values_from(const Operator& op, const std::vector<Tensor>& inputs,
                   const TensorInfo& output) {
  return test::values_of(result_of(op, inputs, output));
}

Tensor in_layout(const Tensor& tensor, Layout layout) {
  TensorInfo info = tensor.info();
  const Transpose transpose{*permutation_between(info.layout, layout)};
  info.shape = *move_list(info.shape, info.layout, layout);
  info.quant = info.quant.with_axis(axis_of(layout, 'O'));
  info.layout = layout;
  return result_of(transpose, {tensor}, info);
}

TEST(Result, LayoutsDoNotChangeAConvolution) {
  const std::array<float, 6> scales = {0.01F, 0.02F, 0.003F, 0.004F, 0.005F, 0.03F};
  const Tensor input = random_tensor(int8_info({2, 5, 4, 6}, 0.1F, 3, Layout::nhwc), 1);
  const Tensor bias = random_tensor({DType::int32, {6}}, 2);
  const std::pair<Operator, std::int64_t> convolutions[] = {
      {Conv2d{{2, 1}, PaddingMode::same, {}, {1, 2}, 2}, 3},
      {DepthwiseConv2d{{}, Padding{1, 0, 2, 1}}, 1},
      {TransposeConv2d{{2, 3}, PaddingMode::same}, 6}};
  for (const auto& [op, inputs] : convolutions) {
    const Tensor weights = random_tensor(
        {DType::int8, {6, 3, 2, inputs}, QuantParams::per_channel(0, scales), Layout::ohwi}, 3);
    const Shape shape = *infer_shape(op, std::vector{input.info(), weights.info()});
    const Tensor expected =
        result_of(op, {input, weights, bias}, int8_info(shape, 0.5F, -4, Layout::nhwc));
    for (const Layout layout : {Layout::hwio, Layout::oihw, Layout::iohw}) {
      const Tensor wanted =
          in_layout(expected, layout == Layout::iohw ? Layout::nhwc : Layout::nchw);
      const Tensor source = in_layout(input, layout == Layout::hwio ? Layout::nhwc : Layout::nchw);
      EXPECT_EQ(values_from(op, {source, in_layout(weights, layout), bias}, wanted.info()),
                test::values_of(wanted))
          << name(op) << name(layout);
    }
  }
}

TEST(Result, AnOutputWithoutALayoutIsNhwcWhereOnlyThatFits) {
  const Tensor planes = tensor_of(int8_info({1, 2, 1, 3}, 1, 0, Layout::nchw), {1, 2, 3, 4, 5, 6});
  const Tensor identity = tensor_of(int8_info({2, 1, 1, 2}), {1, 0, 0, 1});
  for (const Case& call : {Case{Pool2d{}, {planes}}, Case{Conv2d{}, {planes, identity}}}) {
    EXPECT_EQ(values_from(call.op, call.inputs, int8_info({1, 2, 1, 3})),
              (Values{1, 2, 3, 4, 5, 6}));
    EXPECT_EQ(values_from(call.op, call.inputs, int8_info({1, 1, 3, 2})),
              (Values{1, 4, 2, 5, 3, 6}));
  }
}

// The values are ONNX Runtime's. A product in double gives the next float for the first two.
TEST(Result, DequantizeRoundsAnInt32CodeBeforeTheProduct) {
  const Tensor codes = tensor_of({DType::int32, {99}, {0.1F, 0}}, {16777217, 33554434, -987654321});
  EXPECT_EQ(
      values_from(Dequantize{}, {codes}, {DType::float32, {99}}),
      test::values_of(tensor_of({DType::float32, {99}}, {1677721.625, 3355443.25, -98765432})));
}

TEST(Result, ConcatCopiesChannelsThatKeepTheirParameters) {
  const std::array<float, 3> scales = {0.5F, 0.25F, 2};
  const auto listed = [&](const Shape& shape, int axis) {
    return TensorInfo{DType::int8, shape,
                      QuantParams::per_channel(axis, scales.data(), shape[0], nullptr, 0)};
  };
  const Tensor two = tensor_of(listed({2, 1}, 0), {1, 2});
  EXPECT_EQ(values_from(Concat{0}, {two, tensor_of(int8_info({1, 1}, 2), {3})}, listed({3, 1}, 0)),
            (Values{1, 2, 3}));
  EXPECT_EQ(values_from(Concat{1}, {two, tensor_of(listed({2, 1}, -2), {3, 4})}, listed({2, 2}, 0)),
            (Values{1, 3, 2, 4}));
  EXPECT_TRUE(test::refuses(
      run_case(
          {Concat{0}, {tensor_of(int8_info({1, 1}, 2), {3}), two}, {Tensor(listed({3, 1}, 0))}}),
      "must have the output's scales"));
}

TEST(Result, AChosenSchemeReplacesTheOneOfQnnpacksUint8Add) {
  const TensorInfo halves{DType::uint8, {1}, {0.5F, 10}};
  Case call{Add{},
            {tensor_of(halves, {9}), tensor_of(halves, {10})},
            {Tensor({DType::uint8, {1}, {1, 10}})},
            Engine::pytorch_qnnpack()};
  EXPECT_EQ(run_case(call)->front().get(0), 9);
  call.engine = call.engine.with_rounding(Rounding::single_round);
  EXPECT_EQ(run_case(call)->front().get(0), 10);
}

TEST(Result, GivenMultipliersStandInForScales) {
  const std::array<float, 4> scales = {0.01F, 0.02F, 0.003F, 0.004F};
  std::array<std::int32_t, 4> mantissas = {};
  std::array<std::int32_t, 4> shifts = {};
  ASSERT_TRUE(derive_multipliers(0.1F, scales, 0.3F, mantissas.data(), shifts.data()).ok());
  const auto zero_point_only = [](const Shape& shape, std::int32_t zero_point) {
    return TensorInfo{DType::int8, shape, QuantParams().with_zero_point(zero_point)};
  };
  const Tensor input = random_tensor(int8_info({9, 5}, 0.1F, 3), 1);
  const Tensor weights =
      random_tensor({DType::int8, {4, 5}, QuantParams::per_channel(0, scales)}, 2);
  EXPECT_EQ(
      values_from(FullyConnected{Activation::relu, {mantissas, shifts}},
                  {input.described_as(zero_point_only({9, 5}, 3)),
                   weights.described_as({DType::int8, {4, 5}})},
                  zero_point_only({9, 4}, -9)),
      values_from(FullyConnected{Activation::relu}, {input, weights}, int8_info({9, 4}, 0.3F, -9)));
  EXPECT_EQ(values_from(Requantize{{mantissas, shifts}},
                        {tensor_of({DType::int32, {1, 4}}, {3000})}, zero_point_only({1, 4}, 1)),
            (Values{11, 21, 4, 5}));
}

TEST(Result, GivenMultipliersFollowTheAxisOfEitherTensor) {
  const std::array<float, 1> scale = {1};
  const std::array<std::int32_t, 1> half = {1 << 30};
  const std::array<std::int32_t, 2> shifts = {0, 1};
  const TensorInfo plain = int8_info({2, 2});
  const TensorInfo by_row{DType::int8, {2, 2}, QuantParams::per_channel(0, scale)};
  const Requantize op{{half, shifts}};
  EXPECT_EQ(values_from(op, {tensor_of(by_row, {8})}, plain), (Values{4, 4, 8, 8}));
  EXPECT_EQ(values_from(op, {tensor_of(plain, {8})}, by_row), (Values{4, 4, 8, 8}));
}

TEST(Result, WhereTfliteOverflowsTheValueSaturates) {
  EXPECT_EQ(
      values_from(Add{},
                  {tensor_of(int8_info({3}), {1, 5, -3}), tensor_of(int8_info({3}), {-1, -4, 2})},
                  int8_info({3}, 0x1p-20F)),
      (Values{0, 127, -128}));
  EXPECT_EQ(values_from(Conv2d{},
                        {tensor_of(int8_info({1, 1, 2, 1}), {100, -100}),
                         tensor_of(int8_info({1, 1, 1, 1}), {100})},
                        int8_info({1, 1, 2, 1}, 0x1p-17F)),
            (Values{127, -128}));
  EXPECT_EQ(values_from(FullyConnected{},
                        {tensor_of(int8_info({1, 1}), {100}), tensor_of(int8_info({1, 1}), {100}),
                         tensor_of({DType::int32, {1}}, {INT32_MAX})},
                        int8_info({1, 1}, 0x1p25F)),
            Values{64});
}

TEST(Result, ARealBiasBeyondFloatStepsSaturatesOnEveryTier) {
  const Case call{
      FullyConnected{},
      {tensor_of(int8_info({1, 1}, 0.001F), {1}), tensor_of(int8_info({2, 1}, 0.001F), {1}),
       tensor_of({DType::float32, {2}}, {-3e38, 3e38})},
      {Tensor(int8_info({1, 2}))},
      Engine::pytorch_fbgemm()};
  for (const Isa isa : all_isas) {
    if (is_available(isa)) {
      EXPECT_EQ(test::values_of(run_case(call, {isa})->at(0)), (Values{-128, 127})) << name(isa);
    }
  }
}

TEST(Result, AWindowWithNoCellsGivesTheZeroPointOrTheLowestCode) {
  const Tensor input = tensor_of(int8_info({1, 1, 1, 1}, 1, 5), {40});
  const TensorInfo output = int8_info({1, 1, 2, 1}, 1, 5);
  EXPECT_EQ(values_from(Pool2d{PoolKind::average, {}, {}, Padding{0, 1, 0, 0}}, {input}, output),
            (Values{5, 40}));
  EXPECT_EQ(values_from(Pool2d{PoolKind::maximum, {}, {}, Padding{0, 1, 0, 0}}, {input}, output),
            (Values{-128, 40}));
  EXPECT_EQ(values_from(Mean{{0}}, {tensor_of(int8_info({0, 2}), {0})}, int8_info({2}, 1, 5)),
            (Values{5, 5}));
}

TEST(Result, ClipAndPadTakeTheirOwnValues) {
  EXPECT_EQ(values_from(Clip{{-1, 2.5F}}, {tensor_of(int8_info({3}), {-9, 1, 9})},
                        int8_info({3}, 0.5F, 10)),
            (Values{8, 12, 15}));
  EXPECT_EQ(values_from(Pad{{{1}, {2}}, -0.5}, {tensor_of({DType::float32, {1}}, {7})},
                        {DType::float32, {4}}),
            (Values{-0.5, 7, -0.5, -0.5}));
}

TEST(Result, BlocksFoldBackInBothOrdersAndLayouts) {
  for (const Layout layout : {Layout::nhwc, Layout::nchw}) {
    for (const BlockOrder order : {BlockOrder::dcr, BlockOrder::crd}) {
      const Tensor deep = random_tensor(
          {DType::int64, *move_list({2, 3, 2, 18}, Layout::nhwc, layout), {}, layout}, 1);
      const DepthToSpace unfold{3, order};
      const Tensor wide =
          result_of(unfold, {deep}, {DType::int64, *output_shape(unfold, deep.info()), {}, layout});
      EXPECT_NE(test::values_of(wide), test::values_of(deep));
      EXPECT_EQ(values_from(SpaceToDepth{3, order}, {wide}, deep.info()), test::values_of(deep));
    }
  }
}

TEST(Result, EachOneCallFormRunsItsOwnOperator) {
  const Tensor input = random_tensor(int8_info({1, 2, 2, 4}, 0.05F, 1), 1);
  const Tensor weights = random_tensor(int8_info({4, 1, 1, 4}, 0.001F), 2);
  Tensor output = *Tensor::allocate(int8_info(input.info().shape, 1.0F / 256, -128));
  const auto from = input.view().as<std::int8_t>();
  const auto to = output.mutable_view().as<std::int8_t>();
  const auto expect = [&](const Status& status, const Operator& op,
                          const std::vector<Tensor>& inputs) {
    EXPECT_TRUE(test::succeeds(status));
    EXPECT_EQ(test::values_of(output), values_from(op, inputs, output.info())) << name(op);
  };
  expect(conv2d(from, weights.view(), {}, to), Conv2d{}, {input, weights});
  expect(transpose_conv2d(from, weights.view(), {}, to), TransposeConv2d{}, {input, weights});
  expect(add(from, from, to), Add{}, {input, input});
  expect(sub(from, from, to), Sub{}, {input, input});
  expect(mul(from, from, to), Mul{}, {input, input});
  expect(relu(from, to), Relu{}, {input});
  expect(clip(from, to, {{0, 0.5F}}), Clip{{0, 0.5F}}, {input});
  expect(leaky_relu(from, to, {-0.1F}), LeakyRelu{-0.1F}, {input});
  expect(sigmoid(from, to), Sigmoid{}, {input});
  expect(tanh(from, to), Tanh{}, {input});
  expect(hard_swish(from, to), HardSwish{}, {input});
  expect(softmax(from, to), Softmax{}, {input});
  expect(mean(from, to, {{0}, true}), Mean{{0}, true}, {input});
  expect(transpose(from, to, {{0, 2, 1, 3}}), Transpose{{0, 2, 1, 3}}, {input});
}

}  // namespace
}  // namespace qnpu
