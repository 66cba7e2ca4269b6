#include "qnpu/backends/ethosn.hpp"

#include <numeric>

#include "backends/helpers.hpp"

namespace qnpu::backends::ethosn {
namespace {

constexpr TensorInfo plane = codes({1, 8, 8, 4});

Converted<Operation> with_output(const Operator& op, const std::vector<TensorInfo>& inputs,
                                 const Shape& output, const std::optional<Pad>& pad = {}) {
  return to_operation(op, inputs, {codes(output)}, pad);
}

TEST(Ethosn, PaddingAndStridesTakeTheLibrarysOrder) {
  EXPECT_EQ(*to_borders(*padding_from({1, 2, 3, 4})), (Borders{1, 3, 2, 4}));
  EXPECT_EQ(*to_borders(*padding_from({1, 2})), (Borders{1, 1, 2, 2}));
  EXPECT_EQ(*to_borders(*padding_from({5})), (Borders{5, 5, 5, 5}));
  EXPECT_EQ(to_xy({2, 3})->x, 3U);
  EXPECT_EQ(to_xy({2, 3})->y, 2U);
}

TEST(Ethosn, TensorsKeepTheirFormatAndQuantization) {
  const float scales[] = {0.5F, 0.25F};
  const std::int32_t equal[] = {3, 3};
  const std::int32_t unequal[] = {3, 4};
  TensorInfo weights{
      DType::uint8, {1, 1, 4, 2}, QuantParams::per_channel(-1, scales, equal), Layout::hwio};
  const Tensor tensor = *to_tensor(weights);
  EXPECT_EQ(tensor.format, Format::hwio);
  EXPECT_EQ(tensor.quant.zero_point, 3);
  EXPECT_EQ(tensor.quant.axis, 3U);
  weights.quant = QuantParams::per_channel(3, scales, unequal);
  EXPECT_TRUE(refused(to_tensor(weights), "zero points 3 and 4"));
  EXPECT_TRUE(refused(to_tensor(laid_out(plane, Layout::ohwi)), "no format OHWI"));
  EXPECT_TRUE(refused(to_tensor({DType::int16, {4}}), "int16"));
  EXPECT_TRUE(refused(to_tensor(codes({4}, -1.0F)), "scale -1"));
}

TEST(Ethosn, APoolsWindowKeepsItsAxes) {
  const auto pool = with_output(Pool2d{PoolKind::maximum, {1, 3}}, {plane}, {1, 8, 6, 4});
  ASSERT_TRUE(pool.ok());
  EXPECT_EQ(pool->window, (Xy{3, 1}));
}

TEST(Ethosn, FullyConnectedWeightsAreReallyTransposed) {
  const std::int8_t weights[] = {1, 2, 3, 4, 5, 6};
  const auto layer = to_layer(FullyConnected{}, codes({1, 3}),
                              TensorView(weights, {2, 3}, {0.5F, 0}), {}, codes({1, 2}));
  ASSERT_TRUE(layer.ok()) << layer.errors().message();
  EXPECT_EQ(layer->weights.bytes, (std::vector<std::uint8_t>{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(layer->weights.info.shape, (TensorShape{1, 1, 3, 2}));
  EXPECT_EQ(layer->inputs[0].shape, (TensorShape{1, 1, 1, 3}));
  EXPECT_EQ(layer->bias.bytes, std::vector<std::uint8_t>(8));
}

TEST(Ethosn, GroupsEqualToTheChannelsAreDepthwiseWithABiasForEachOutput) {
  Conv2d grouped;
  grouped.groups = 4;
  const auto layer = with_output(grouped, {plane, codes({8, 3, 3, 1})}, {1, 6, 6, 8});
  ASSERT_TRUE(layer.ok());
  EXPECT_EQ(layer->kind, Kind::depthwise_convolution);
  EXPECT_EQ(layer->weights.info.format, Format::hwim);
  EXPECT_EQ(layer->weights.info.shape, (TensorShape{3, 3, 4, 2}));
  EXPECT_EQ(layer->bias.info.shape, (TensorShape{1, 1, 1, 8}));
  EXPECT_TRUE(
      refused(with_output(grouped, {plane, codes({8, 3, 3, 1}), {DType::int32, {4}}}, {1, 6, 6, 8}),
              "4 elements for 8"));
}

TEST(Ethosn, WeightsInEveryLayoutBecomeHwio) {
  const Shape hwio = {2, 3, 4, 5};
  std::vector<std::uint8_t> expected(120);
  std::iota(expected.begin(), expected.end(), std::uint8_t{0});
  const std::int32_t bias[] = {1, -2, 3, -4, 5};
  for (const Layout layout : {Layout::ohwi, Layout::hwio, Layout::oihw, Layout::iohw}) {
    const Shape shape = *move_list(hwio, Layout::hwio, layout);
    std::vector<std::uint8_t> stored(120);
    const TensorView weights(stored, shape, {0.5F, 0}, layout);
    for (const std::uint8_t position : expected) {
      weights[*move_list(coordinates_of(position, hwio), Layout::hwio, layout)] = position;
    }
    const auto layer =
        to_layer(Conv2d{}, plane, weights, TensorView(bias, {5}), codes({1, 7, 6, 5}));
    EXPECT_EQ(layer->weights.bytes, expected) << name(layout);
    EXPECT_EQ(elements_of<std::int32_t>(layer->bias.bytes), std::vector(bias, bias + 5));
  }
}

TEST(Ethosn, DepthwiseWeightsBecomeHwim) {
  const std::int8_t stored[] = {1, 2, 3, 4, 5, 6, 7, 8};
  const auto bytes = [&](const Shape& shape, Layout layout) {
    return to_layer(DepthwiseConv2d{}, codes({1, 1, 2, 2}),
                    TensorView(stored, shape, {0.5F, 0}, layout), {}, codes({1, 1, 1, 4}))
        ->weights.bytes;
  };
  EXPECT_EQ(bytes({1, 1, 2, 4}, Layout::any), std::vector<std::uint8_t>(stored, stored + 8));
  EXPECT_EQ(bytes({1, 2, 2, 2}, Layout::hwim), std::vector<std::uint8_t>(stored, stored + 8));
  EXPECT_EQ(bytes({4, 1, 1, 2}, Layout::oihw), (std::vector<std::uint8_t>{1, 3, 5, 7, 2, 4, 6, 8}));
}

TEST(Ethosn, OtherGroupsLayoutsAndShortBuffersAreRefused) {
  Conv2d grouped;
  grouped.groups = 2;
  EXPECT_TRUE(refused(with_output(grouped, {plane, codes({2, 1, 1, 2})}, {1, 8, 8, 2}), "groups"));
  EXPECT_TRUE(refused(with_output(Relu{}, {laid_out(plane, Layout::nchw)}, plane.shape), "NCHW"));
  const std::int8_t three[3] = {};
  EXPECT_TRUE(refused(to_layer(Conv2d{}, plane, TensorView(three, {1, 1, 1, 4}, {0.5F, 0}), {},
                               codes({1, 8, 8, 1})),
                      "its buffer holds 3"));
}

TEST(Ethosn, APrecedingPadFoldsIntoAConvolutionThatHasNone) {
  const Pad pad{{{0, 1, 2, 0}, {0, 3, 4, 0}}};
  const std::vector<TensorInfo> inputs = {plane, codes({2, 3, 3, 4})};
  const auto folded = with_output(Conv2d{}, inputs, {1, 10, 12, 2}, pad);
  ASSERT_TRUE(folded.ok()) << folded.errors().message();
  EXPECT_EQ(folded->padding, (Borders{1, 3, 2, 4}));
  EXPECT_EQ(folded->inputs[0].shape, (TensorShape{1, 8, 8, 4}));
  const auto both = with_output(Conv2d{{}, PaddingMode::same}, inputs, {1, 12, 14, 2}, pad);
  EXPECT_TRUE(refused(both, "padding of its own and a preceding pad"));
  EXPECT_EQ(both.errors().list().size(), 1U);
  EXPECT_TRUE(refused(with_output(Relu{}, {plane}, plane.shape, pad), "folds only"));
}

TEST(Ethosn, PadsOnBatchOrChannelsAndOtherFillsAreRefused) {
  const std::vector<TensorInfo> inputs = {plane, codes({2, 1, 1, 4})};
  const Pad on_batch{{{0, 0, 0, 0}, {1, 0, 0, 0}}};
  const Pad on_channels{{{0, 0, 0, 1}, {0, 0, 0, 0}}};
  const Pad with_sevens{{{0, 1, 0, 0}, {0, 0, 0, 0}}, 7};
  EXPECT_TRUE(refused(with_output(Conv2d{}, inputs, {2, 8, 8, 2}, on_batch), "not batch"));
  EXPECT_TRUE(refused(with_output(on_channels, {plane}, {1, 8, 8, 5}), "or channels"));
  EXPECT_TRUE(refused(with_output(Conv2d{}, inputs, {1, 9, 8, 2}, with_sevens), "fill is 7"));
}

TEST(Ethosn, NegativeAndUnknownExtentsAndPadsAreRefused) {
  EXPECT_TRUE(refused(with_output(Relu{}, {codes({1, -1})}, {1, -1}), "negative extent -1"));
  EXPECT_TRUE(refused(to_borders({-1, 0, 0, 0}), "padding -1"));
  EXPECT_TRUE(refused(
      with_output(Conv2d{{}, Padding{0, -1, 0, 0}}, {plane, codes({2, 1, 1, 4})}, {1, 8, 7, 2}),
      "padding -1"));
}

TEST(Ethosn, NegativeAxesCountFromTheOriginalRank) {
  const TensorInfo half = codes({1, 4, 4, 4});
  const auto split =
      to_operation(Split{-1, SplitBy::sections, 2}, {codes({1, 4, 4, 8})}, {half, half});
  EXPECT_EQ(split->axis, 3U);
  EXPECT_EQ(split->outputs.at(1).shape, (TensorShape{1, 4, 4, 4}));
  EXPECT_EQ(with_output(Concat{-1}, {half, half}, {1, 4, 4, 8})->axis, 3U);
  EXPECT_EQ(with_output(Concat{-1}, {codes({1, 2}), codes({1, 3})}, {1, 5})->axis, 1U);
}

TEST(Ethosn, SplitsThatDoNotCoverTheAxisAreRefused) {
  const auto split = [](const Split& op) {
    return to_operation(op, {codes({1, 10})}, std::vector(3, codes({1, 3})));
  };
  const std::int64_t unsorted[] = {6, 3};
  EXPECT_TRUE(refused(split({1, SplitBy::sections, 3}), "10 does not divide into 3"));
  EXPECT_TRUE(refused(split({1, SplitBy::sections, 0}), "0 sections"));
  EXPECT_TRUE(refused(split({1, SplitBy::indices, 1, unsorted}), "the index 3"));
}

TEST(Ethosn, ReshapeCountsBeyond32BitsAndTakesZeroLiterally) {
  EXPECT_TRUE(refused(
      with_output(Reshape{{1, -1}}, {codes({1, 65536, 65536, 1})}, {1, std::int64_t{1} << 32}),
      "4294967296 elements"));
  const TensorInfo input = codes({1, 2, 3, 4});
  EXPECT_TRUE(refused(with_output(Reshape{{0, -1}}, {input}, {1, 24}), "-1 has no value"));
  EXPECT_TRUE(refused(with_output(Reshape{{1, 1, 2, 3, 4}}, {input}, {1, 1, 2, 3, 4}), "rank 5"));
  EXPECT_EQ(with_output(Reshape{{1, -1}}, {input}, {1, 24})->outputs.at(0).shape,
            (TensorShape{1, 24, 1, 1}));
}

TEST(Ethosn, AddAlignsRanksOnTheRightAndThenAppendsOnes) {
  EXPECT_EQ(with_output(Add{}, {codes({1, 10}), codes({1, 10})}, {1, 10})->inputs.at(1).shape,
            (TensorShape{1, 10, 1, 1}));
  const TensorInfo cube = codes({1, 4, 4, 4});
  EXPECT_EQ(with_output(Add{}, {cube, codes({1, 4, 4})}, cube.shape)->inputs.at(1).shape,
            (TensorShape{1, 1, 4, 4}));
}

TEST(Ethosn, EveryChannelsScaleReachesTheWeightsAndTheBias) {
  const float scales[] = {0.5F, 0.25F};
  const TensorInfo weights{DType::int8, {2, 1, 1, 4}, QuantParams::per_channel(0, scales)};
  const auto layer = with_output(Conv2d{}, {plane, weights}, {1, 8, 8, 2});
  EXPECT_EQ(layer->weights.info.quant.scales, (std::vector{0.5F, 0.25F}));
  EXPECT_EQ(layer->weights.info.quant.axis, 3U);
  EXPECT_EQ(layer->bias.info.quant.scales, (std::vector{0.25F, 0.125F}));
  EXPECT_EQ(layer->bias.info.quant.axis, 3U);
  const TensorInfo by_channel{DType::int8, {1, 2}, QuantParams::per_channel(1, scales)};
  EXPECT_TRUE(refused(with_output(Requantize{}, {by_channel}, {1, 2}), "not one a channel"));
}

TEST(Ethosn, AnAverageThatCountsPaddingIsRefused) {
  Pool2d pool{PoolKind::average, {3, 3}, {}, PaddingMode::same};
  pool.count_include_pad = true;
  EXPECT_TRUE(refused(with_output(pool, {plane}, plane.shape), "count_include_pad"));
  pool.padding = PaddingMode::valid;
  EXPECT_TRUE(with_output(pool, {plane}, {1, 6, 6, 4}).ok());
}

TEST(Ethosn, CeilModeBecomesPaddingAfter) {
  Pool2d pool{PoolKind::maximum, {3, 3}, {2, 2}};
  pool.ceil_mode = true;
  EXPECT_EQ(with_output(pool, {plane}, {1, 4, 4, 4})->padding, (Borders{0, 1, 0, 1}));
  // A window that would start beyond the input is dropped, and the padding that it would cover.
  pool.padding = Padding{0, 0, 3, 3};
  EXPECT_EQ(with_output(pool, {plane}, {1, 4, 4, 4})->padding, (Borders{0, 2, 0, 2}));
}

TEST(Ethosn, ClipBoundsAreQuantizedAndClampedToTheType) {
  const TensorInfo tensor = codes({1, 4}, 0.5F, 10, DType::uint8);
  const auto clip = to_operation(Clip{{1, 1e9F}}, {tensor}, {tensor});
  EXPECT_EQ(clip->relu.value().lower, 12);
  EXPECT_EQ(clip->relu.value().upper, 255);
  EXPECT_EQ(with_output(Add{Activation::relu6}, {plane, plane}, plane.shape)->relu.value().upper,
            12);
  const auto of_codes = to_operation(Relu{{3, 200}}, {tensor}, {tensor});
  EXPECT_EQ(of_codes->relu.value().lower, 3);
  EXPECT_EQ(of_codes->relu.value().upper, 200);
  EXPECT_TRUE(refused(to_operation(Clip{{2, 1}}, {tensor}, {tensor}), "not a range"));
}

TEST(Ethosn, OnlyRequantizeChangesTheType) {
  const TensorInfo output = codes(plane.shape, 1.0F / 256, 0, DType::uint8);
  EXPECT_TRUE(refused(to_operation(Sigmoid{}, {plane}, {output}), "only requantize"));
  EXPECT_TRUE(refused(to_operation(Conv2d{}, {plane, codes({4, 1, 1, 4})}, {output}), "only requ"));
  EXPECT_TRUE(refused(with_output(Concat{1}, {plane, output}, {1, 16, 8, 4}), "is uint8"));
  EXPECT_TRUE(to_operation(Requantize{}, {plane}, {output}).ok());
}

TEST(Ethosn, AMultiplierThatIsNotTheScalesIsNeverDropped) {
  const std::int32_t mantissa[] = {1 << 30};
  const std::int32_t shift[] = {-2};
  const TensorInfo weights = codes({4, 1, 1, 4});
  Conv2d conv;
  conv.multipliers = {mantissa, shift};
  EXPECT_TRUE(refused(with_output(conv, {plane, weights}, plane.shape), "takes no others"));
  const auto stated =
      with_output(Conv2d{}, {plane, weights, codes({4}, 0.125F, 0, DType::int32)}, plane.shape);
  EXPECT_EQ(stated->bias.info.quant.scales, std::vector{0.125F});
}

TEST(Ethosn, AnErrorLeavesNoHalfMadeOperation) {
  const auto layer = with_output(Conv2d{}, {plane, codes({1, 2, 1, 1, 4})}, {1, 8, 8, 2});
  EXPECT_TRUE(refused(layer, "rank 5"));
  EXPECT_TRUE(layer->inputs.empty());
  EXPECT_TRUE(refused(with_output(Conv2d{}, {plane, {DType::int8, {2, 1, 1, 4}}}, {1, 8, 8, 2}),
                      "needs a scale"));
  EXPECT_TRUE(refused(to_operation(Add{}, {}, {}), "0 inputs"));
  EXPECT_TRUE(refused(with_output(Softmax{}, {plane}, plane.shape), "no such operator"));
}

TEST(Ethosn, AllErrorsAreReportedTogether) {
  Conv2d conv;
  conv.dilation = {2, 2};
  const auto layer = with_output(
      conv, {codes({2, 8, 8, 4}, 0.5F, 300), codes({2, 3, 3, 3}), {DType::float32, {5}}},
      {1, 4, 4, 2});
  for (const char* cause : {"dilation", "batch 2", "zero point 300", "3 input channels",
                            "bias is float32", "5 elements"}) {
    EXPECT_TRUE(refused(layer, cause));
  }
  EXPECT_EQ(layer.errors().list().size(), 6U) << layer.errors().message();
}

TEST(Ethosn, ATransposedConvolutionPadsWhatItsOutputLeavesUncovered) {
  const TransposeConv2d conv{{2, 2}, Padding{1, 0, 0, 0}};
  const std::vector<TensorInfo> inputs = {plane, codes({2, 3, 3, 4})};
  EXPECT_EQ(with_output(conv, inputs, {1, 14, 16, 2})->padding, (Borders{1, 2, 0, 1}));
  EXPECT_TRUE(refused(with_output(conv, inputs, {1, 17, 17, 2}), "last tap"));
}

}  // namespace
}  // namespace qnpu::backends::ethosn
