#include "qnpu/backends/cmsis_nn.hpp"

#include "backends/helpers.hpp"

namespace qnpu::backends::cmsis_nn {
namespace {

constexpr TensorInfo plane = codes({1, 8, 6, 4});
constexpr TensorInfo bias_of_two = {DType::int32, {2}};

TEST(CmsisNn, AddsArgumentsAreMaceMicrosAtCompileTime) {
  constexpr ElementwiseArguments add = *to_arguments(
      Add{}, codes({3, 4}, 0.5F, -3), codes({3, 4}, 0.1875F, 7), codes({3, 4}, 0.75F, 5));
  // With t = 2 x 0.5, the multipliers are 0.5 / t, 0.1875 / t and t / (2^20 x 0.75).
  static_assert(add.input_1_offset == 3 && add.input_2_offset == -7 && add.out_offset == 5);
  static_assert(add.input_1_mult == 0x40000000 && add.input_1_shift == 0);
  static_assert(add.input_2_mult == 0x60000000 && add.input_2_shift == -2);
  static_assert(add.out_mult == 0x55555555 && add.out_shift == -19 && add.left_shift == 20);
  static_assert(add.out_activation_min == -128 && add.out_activation_max == 127);
  EXPECT_EQ(add.block_size, 12);
}

TEST(CmsisNn, MulTakesItsMultiplierInDouble) {
  constexpr ElementwiseArguments mul = *to_arguments(Mul{Activation::relu6}, codes({2}, 0.1F),
                                                     codes({2}, 0.3F), codes({2}, 0.07F, -100));
  const Multiplier expected = quantize_multiplier(double{0.1F} * double{0.3F} / double{0.07F});
  EXPECT_EQ((Multiplier{mul.out_mult, mul.out_shift}), expected);
  EXPECT_EQ(mul.out_activation_min, -100);
  EXPECT_EQ(mul.out_activation_max, -14);
}

constexpr float channel_scales[] = {0.5F, 0.375F};

TEST(CmsisNn, AWholeConvolutionIsAConstant) {
  constexpr TensorInfo weights{
      DType::int8, {2, 3, 5, 4}, QuantParams::per_channel(0, channel_scales)};
  constexpr auto layer =
      *to_layer<2>(Conv2d{{2, 1}, PaddingMode::same}, codes(plane.shape, 0.5F, 9), weights,
                   bias_of_two, codes({1, 4, 6, 2}, 1, -4));
  static_assert(layer.input_offset == -9 && layer.output_offset == -4);
  static_assert(layer.stride.w == 1 && layer.stride.h == 2);
  static_assert(layer.padding.w == 2 && layer.padding.h == 0 && layer.suits_wrapper);
  static_assert(layer.filter_dims.n == 2 && layer.filter_dims.w == 5 && layer.filter_dims.c == 4);
  static_assert(layer.multiplier[0] == 0x40000000 && layer.shift[0] == -1);
  EXPECT_EQ(layer.multiplier[1], 0x60000000);
  EXPECT_EQ(layer.shift[1], -2);
}

TEST(CmsisNn, DepthwiseAndFullyConnectedHaveTheirOwnDims) {
  const auto depthwise =
      to_layer<8>(DepthwiseConv2d{}, plane, codes({1, 3, 3, 8}), no_bias, codes({1, 6, 4, 8}));
  EXPECT_EQ(depthwise->ch_mult, 2);
  EXPECT_EQ(depthwise->filter_dims.c, 8);
  const auto matrix = to_layer<2>(FullyConnected{}, plane, codes({2, 24}), no_bias, codes({8, 2}));
  EXPECT_EQ(matrix->input_dims.n, 8);
  EXPECT_EQ(matrix->filter_dims.n, 24);
  EXPECT_EQ(matrix->filter_dims.c, 2);
}

TEST(CmsisNn, PaddingThatTheWrappersKernelsMisreadIsFlagged) {
  const auto layer = to_layer<2>(Conv2d{{}, Padding{0, 0, 1, 1}}, plane, codes({2, 1, 1, 4}),
                                 no_bias, codes({1, 9, 7, 2}));
  ASSERT_TRUE(layer.ok());
  EXPECT_FALSE(layer->suits_wrapper);
}

TEST(CmsisNn, RowsThatHeliumsRowKernelMisreadsAreFlagged) {
  const auto suits = [](std::int64_t width, std::int64_t kernel, const Conv2d& op) {
    const TensorInfo row = codes({1, 1, width, 6});
    const TensorInfo weights = codes({2, 1, kernel, 6});
    const TensorInfo output = codes(*output_shape(op, row, weights));
    return to_layer<2>(op, row, weights, no_bias, output)->suits_wrapper;
  };
  EXPECT_TRUE(suits(12, 2, {{1, 2}}));
  EXPECT_FALSE(suits(11, 2, {{1, 2}}));
  EXPECT_TRUE(suits(11, 5, {{1, 1}, PaddingMode::same}));
  EXPECT_FALSE(suits(11, 5, {{1, 2}, PaddingMode::same}));
  EXPECT_FALSE(suits(2, 3, {{1, 1}, PaddingMode::same}));
}

TEST(CmsisNn, PoolsAndSoftmaxAreConstantsToo) {
  constexpr LayerArguments pool = *to_arguments(
      Pool2d{PoolKind::average, {3, 2}, {}, PaddingMode::same, Activation::relu}, plane, plane);
  static_assert(pool.filter_dims.h == 3 && pool.padding.h == 1 && pool.activation.low == 0);
  constexpr SoftmaxArguments softmax =
      *to_arguments(Softmax{}, codes({3, 10}, 0.125F), codes({3, 10}, 1.0F / 256, -128));
  static_assert(softmax.num_rows == 3 && softmax.row_size == 10);
  static_assert(softmax.mult == 0x40000000 && softmax.shift == 24);
  EXPECT_EQ(softmax.diff_min, -124);
}

TEST(CmsisNn, WhatTheKernelsWouldGetWrongIsRefused) {
  const TensorInfo bytes = codes({4}, 0.5F, 0, DType::uint8);
  const TensorInfo shifted = codes({4}, 0.5F, 1, DType::int16);
  EXPECT_TRUE(refused(to_arguments(Add{}, bytes, bytes, bytes), "not uint8"));
  EXPECT_TRUE(refused(to_arguments(Add{}, shifted, shifted, shifted), "zero point"));
  EXPECT_TRUE(refused(to_arguments(Add{}, plane, codes({4}), plane), "broadcast"));
  Pool2d pool{PoolKind::average, {3, 3}, {}, PaddingMode::same};
  pool.count_include_pad = true;
  EXPECT_TRUE(refused(to_arguments(pool, plane, plane), "count_include_pad"));
  EXPECT_TRUE(
      refused(to_arguments(Pool2d{{}, {}, {}, Padding{0, 0, 1, 0}}, plane, codes({1, 9, 6, 4})),
              "wholly in the padding"));

  const TensorInfo output = codes({1, 8, 6, 2});
  const auto conv = [&](const Conv2d& op, const TensorInfo& weights) {
    return to_layer<2>(op, plane, weights, no_bias, output);
  };
  EXPECT_TRUE(refused(conv({}, codes({2, 1, 1, 4}, 0.5F, 1)), "zero point 1"));
  EXPECT_TRUE(
      refused(conv({}, laid_out(codes({1, 1, 4, 2}), Layout::hwio)), "convert them to OHWI"));
  EXPECT_TRUE(refused(conv({}, codes({2, 1, 1, 4}, 0x1p40F)), "shift"));
  EXPECT_TRUE(refused(conv({{}, {}, {}, {}, 2}, codes({2, 1, 1, 2})), "with a bias"));
  EXPECT_TRUE(
      refused(to_layer<1>(Conv2d{}, plane, codes({2, 1, 1, 4}), no_bias, output), "room for 1"));
  EXPECT_TRUE(refused(to_layer<2>(Conv2d{}, codes({1, 1, 70000, 4}), codes({2, 1, 1, 4}), no_bias,
                                  codes({1, 1, 70000, 2})),
                      "32767"));
}

TEST(CmsisNn, AMinimumGoesByRowsWhereTheKernelWouldSkipValues) {
  constexpr Pairwise least{PairwiseKind::minimum};
  const TensorInfo whole = codes({3, 4, 5});
  EXPECT_TRUE(to_arguments(least, codes({3, 1, 1}), whole, whole)->goes_by_rows);
  EXPECT_FALSE(to_arguments(least, codes({5}), whole, whole)->goes_by_rows);
  EXPECT_TRUE(refused(to_arguments(Pairwise{PairwiseKind::div}, whole, whole, whole), "only"));
}

}  // namespace
}  // namespace qnpu::backends::cmsis_nn
