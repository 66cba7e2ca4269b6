#include "qnpu/backends/hiai.hpp"

#include "backends/helpers.hpp"

namespace qnpu::backends::hiai {
namespace {

using Ints = std::vector<std::int32_t>;
using Longs = std::vector<std::int64_t>;

constexpr TensorInfo five = {DType::float32, {5}};
constexpr TensorInfo image = {DType::float32, {1, 4, 6, 8}};
constexpr Options to_nchw = {Placement::nchw};

Ints integers(const Converted<Node>& node, std::size_t constant) {
  return elements_of<std::int32_t>(node->constants.at(constant).bytes);
}

TEST(Hiai, DescriptorsFollowThePlacement) {
  EXPECT_EQ(to_desc(image)->format, Format::nhwc);
  EXPECT_EQ(to_desc(image)->shape, image.shape);
  EXPECT_EQ(to_desc(image, Placement::nchw)->format, Format::nchw);
  EXPECT_EQ(to_desc(image, Placement::nchw)->shape, (Shape{1, 8, 4, 6}));
  EXPECT_EQ(to_desc(laid_out(image, Layout::nchw), Placement::nchw)->shape, image.shape);
  EXPECT_EQ(to_desc(image, BlockedLayout::nc1hwc0())->format, Format::nc1hwc0);
  EXPECT_EQ(to_desc(image, BlockedLayout::nc4hw4())->shape, (Shape{1, 8, 4, 6}));
  EXPECT_TRUE(refused(to_desc(image, BlockedLayout::nhwcb()), "blocked formats"));
  EXPECT_TRUE(refused(to_desc({DType::bfloat16, {2}}), "bfloat16"));
  EXPECT_TRUE(refused(to_desc(codes({1, 2, 3, 4, 5}), Placement::nchw), "rank 5"));
}

TEST(Hiai, ShortShapesFollowEachRule) {
  const Shape rows[][4] = {{{2}, {1, 2, 1, 1}, {1, 2, 1, 1}, {2, 1, 1, 1}},
                           {{2, 3}, {1, 2, 3, 1}, {1, 3, 2, 1}, {2, 3, 1, 1}},
                           {{2, 3, 4}, {1, 2, 3, 4}, {1, 4, 2, 3}, {2, 3, 4, 1}}};
  for (const auto& row : rows) {
    for (int placement = 0; placement < 4; ++placement) {
      EXPECT_EQ(to_desc(codes(row[0]), static_cast<Placement>(placement))->shape, row[placement]);
    }
  }
}

TEST(Hiai, AConstantsElementsMoveWithItsAxes) {
  const std::int32_t values[] = {1, 2, 3, 4, 5, 6};
  const TensorView view(values, {1, 1, 2, 3});
  EXPECT_EQ(integers(to_constant("table", view), 0), (Ints{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(integers(to_constant("table", view, to_nchw), 0), (Ints{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(integers(to_constant("table", TensorView(values, {2, 3}), to_nchw), 0),
            (Ints{1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(refused(to_constant("table", TensorView(values, {7})), "its buffer holds 6"));
  const std::uint8_t unlisted[] = {1};
  EXPECT_TRUE(refused(to_constant("table", TensorView(unlisted, {1})), "uint8"));
}

TEST(Hiai, SliceHasTwoInt32ConstantsThatMoveWithTheData) {
  const Slice slice{{0, 1, 2, 3}, {1, 2, 3, 4}};
  const auto kept = to_node("cut", slice, image);
  EXPECT_EQ(integers(kept, 0), (Ints{0, 1, 2, 3}));
  EXPECT_EQ(kept->constants[0].desc.dtype, DType::int32);
  EXPECT_EQ(kept->constants[1].desc.shape, Shape{4});
  const auto moved = to_node("cut", slice, image, to_nchw);
  EXPECT_EQ(integers(moved, 0), (Ints{0, 3, 1, 2}));
  EXPECT_EQ(integers(moved, 1), (Ints{1, 4, 2, 3}));
  const auto lengthened = to_node("cut", Slice{{2}, {3}}, five, to_nchw);
  EXPECT_EQ(integers(lengthened, 0), (Ints{0, 2, 0, 0}));
  EXPECT_EQ(integers(lengthened, 1), (Ints{1, 3, 1, 1}));
}

TEST(Hiai, ABeginOrSizeThatIsNotConstantIsRefused) {
  const AnyConstView computed(nullptr, {DType::int32, {1}});
  const auto slice = to_slice("cut", five, computed, computed);
  EXPECT_TRUE(refused(slice, "begin is not a constant"));
  EXPECT_TRUE(refused(slice, "size is not a constant"));
}

TEST(Hiai, NegativeOffsetsAndSizesAreResolved) {
  EXPECT_EQ(integers(to_node("cut", Slice{{-2}, {1}}, five), 0), Ints{3});
  EXPECT_EQ(integers(to_node("cut", Slice{{1}, {-1}}, five), 1), Ints{4});
}

TEST(Hiai, SlicesOutsideTheTensorOrEmptyAreRefused) {
  EXPECT_TRUE(refused(to_node("cut", Slice{{4}, {3}}, five), "does not fit"));
  EXPECT_TRUE(refused(to_node("cut", Slice{{1}, {0}}, five), "empty"));
  EXPECT_TRUE(refused(to_node("cut", Slice{{0}, {1}}, image), "for 4 axes"));
}

TEST(Hiai, Int64ListsAreConvertedWithARangeCheck) {
  const std::int64_t begin[] = {1, 2};
  const std::int32_t size[] = {1, 1};
  const TensorView sizes(size, {2});
  EXPECT_EQ(integers(to_slice("cut", {DType::float32, {3, 3}}, TensorView(begin, {2}), sizes), 0),
            (Ints{1, 2}));
  const std::int64_t far[] = {std::int64_t{1} << 32, 0};
  EXPECT_TRUE(
      refused(to_slice("cut", {DType::float32, {far[0] + 1, 1}}, TensorView(far, {2}), sizes),
              "outside the range"));
}

TEST(Hiai, WhatIsUndocumentedIsRefusedOrListed) {
  const Slice slice{Dims::filled(5, 0), Dims::filled(5, 1)};
  const TensorInfo input = codes({2, 2, 2, 2, 2});
  EXPECT_TRUE(refused(to_node("cut", slice, input), "int8 data"));
  EXPECT_TRUE(refused(to_node("cut", slice, input), "rank 5"));
  const auto allowed = to_node("cut", slice, input, {Placement::as_given, true});
  ASSERT_TRUE(allowed.ok());
  EXPECT_EQ(allowed->undocumented.list().size(), 2U);
}

TEST(Hiai, AnOperatorNeedsAName) {
  EXPECT_TRUE(refused(to_node("", Slice{{0}, {1}}, five), "needs a name"));
  EXPECT_TRUE(refused(to_data("", five), "needs a name"));
}

TEST(Hiai, PermuteOrdersTheDevicesAxes) {
  EXPECT_EQ(to_node("turn", Transpose{{0, -1, 1, 2}}, image)->order, (Dims{0, 3, 1, 2}));
  for (const Placement placement : {Placement::nchw, Placement::nchw_channels_last}) {
    for (const auto& [shape, perm] : {std::pair<Shape, Dims>{{2, 3, 4, 5}, {1, 3, 0, 2}},
                                      {{2, 3, 4}, {2, 0, 1}},
                                      {{2, 3}, {1, 0}}}) {
      const auto node = to_node("turn", Transpose{perm}, {DType::float32, shape}, {placement});
      ASSERT_TRUE(node.ok());
      EXPECT_EQ(*permute(node->inputs[0].shape, node->order), node->outputs[0].shape);
    }
  }
}

TEST(Hiai, ConcatMovesItsAxisAndNeverRescales) {
  const auto node = to_node("join", Concat{-1}, {image, image}, to_nchw);
  EXPECT_EQ(node->axis, 1);
  EXPECT_EQ(node->outputs.at(0).shape, (Shape{1, 16, 4, 6}));
  EXPECT_TRUE(refused(to_node("join", Concat{0}, {codes({2}), codes({2}, 0.25F)}), "quantization"));
  EXPECT_TRUE(
      refused(to_node("join", Concat{0}, {image, laid_out(image, Layout::nchw)}), "layout"));
  EXPECT_TRUE(refused(to_node("join", Concat{0}, {}), "no inputs"));
}

TEST(Hiai, OnlyUnequalPiecesNeedSplitV) {
  const std::int64_t equal[] = {4, 4};
  const std::int64_t unequal[] = {3, -1};
  EXPECT_EQ(to_node("fork", Split{3, SplitBy::sizes, 1, equal}, image)->kind, Kind::split_d);
  const Split split{-1, SplitBy::sizes, 1, unequal};
  const auto node = to_node("fork", split, image, to_nchw);
  EXPECT_EQ(node->kind, Kind::split_v);
  EXPECT_EQ(integers(node, 0), (Ints{3, 5}));
  EXPECT_EQ(integers(node, 1), Ints{1});
  EXPECT_EQ(node->constants[1].desc.shape, Shape{});
  EXPECT_TRUE(refused(to_node("fork", split, codes({8})), "unequal pieces"));
}

TEST(Hiai, ReshapeIsRefusedWhereThePlacementReordersElements) {
  EXPECT_EQ(integers(to_node("flat", Reshape{{2, -1}}, image), 0), (Ints{2, 96}));
  EXPECT_TRUE(refused(to_node("flat", Reshape{{2, -1}}, image, to_nchw), "reorders"));
  EXPECT_EQ(integers(to_node("flat", Reshape{{2, -1}}, {DType::float32, {1, 1, 1, 8}}, to_nchw), 0),
            (Ints{1, 2, 4, 1}));
  EXPECT_TRUE(refused(to_node("flat", Reshape{{-1}}, codes({2, 2})), "int8"));
}

TEST(Hiai, AQuantizedConvolutionHasAnOihwFilterAndFloatEnds) {
  const std::int8_t filter[] = {1, 2, 3, 4, 5, 6, 7, 8};
  const std::int32_t bias[] = {-9, 9};
  const TensorView weights(filter, {2, 1, 2, 2}, {0.25F, 0});
  const Conv2d conv{{1, 2}, Padding{1, 2, 3, 4}, Activation::relu};
  const TensorInfo input = codes({1, 4, 6, 2}, 0.5F, -1);
  const auto node = to_node("conv", conv, input, weights, TensorView(bias, {2}));
  ASSERT_TRUE(node.ok()) << node.errors().message();
  EXPECT_EQ(node->constants[0].bytes, (std::vector<std::uint8_t>{1, 3, 2, 4, 5, 7, 6, 8}));
  EXPECT_EQ(node->constants[0].desc.shape, (Shape{2, 2, 1, 2}));
  EXPECT_EQ(integers(node, 1), (Ints{-9, 9}));
  EXPECT_EQ(node->outputs[0].shape, (Shape{1, 2, 8, 6}));
  EXPECT_EQ(node->outputs[0].dtype, DType::float32);
  const ConvolutionAttributes& attributes = node->convolution;
  EXPECT_EQ(attributes.strides, (Longs{1, 2}));
  EXPECT_EQ(attributes.pads, (Longs{1, 3, 2, 4}));
  EXPECT_EQ(attributes.x_quant_offset, 127);
  EXPECT_EQ(attributes.filter_quant_scales, (std::vector{0.25F, 0.25F}));
  EXPECT_EQ(attributes.activation, Activation::relu);
  EXPECT_TRUE(
      refused(to_node("conv", conv, input, TensorView(filter, {2, 1, 2, 2}, {0.25F, 1}), {}),
              "zero point"));
}

TEST(Hiai, ListsOfIndexingOperatorsMoveWithTheAxes) {
  const TensorInfo picture = {DType::float32, {1, 4, 6, 8}};
  const Options planar{Placement::nchw};
  const auto list = [](const Converted<Node>& node, std::size_t which) {
    const std::vector<std::uint8_t>& bytes = node->constants.at(which).bytes;
    std::vector<std::int32_t> values(bytes.size() / sizeof(std::int32_t));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return Longs(values.begin(), values.end());
  };
  const StridedSlice slice{{0, 1, 0, 2}, {1, 2, 6, 2}, {1, 2, 1, 3}};
  EXPECT_EQ(list(to_node("n", slice, picture, planar), 1), (Longs{1, 6, 4, 6}));
  EXPECT_EQ(list(to_node("n", Tile{{1, 2, 3, 4}}, picture, planar), 0), (Longs{1, 4, 2, 3}));
  EXPECT_EQ(list(to_node("n", MirrorPad{{{0, 1, 2, 0}, {0, 3, 4, 0}}}, picture, planar), 0),
            (Longs{0, 0, 0, 0, 1, 3, 2, 4}));
  const Reduce largest{ReduceKind::maximum, {-1, 1}, /*keep_dims=*/true};
  EXPECT_EQ(list(to_node("n", largest, picture, planar), 0), (Longs{1, 2}));
  EXPECT_EQ(to_node("n", ResizeNearest{{8, 9}}, picture, planar)->outputs.at(0).shape,
            (Shape{1, 8, 8, 9}));
  EXPECT_TRUE(refused(to_node("n", TopK{2}, picture, planar), "the device's last axis"));
  EXPECT_TRUE(refused(to_node("n", ArgExtreme{}, picture, planar), "placement as_given"));
  EXPECT_TRUE(refused(to_node("n", ResizeBilinear{{8, 9}}, picture), "NHWC"));
  EXPECT_TRUE(refused(to_node("n", Tile{{1, 2}}, codes({2, 2})), "int8"));
  EXPECT_TRUE(refused(to_data("n", {DType::int4, {2}}), "no type int4"));
}

TEST(Hiai, DepthwiseWithExplicitPaddingIsAGroupedConvolution) {
  const std::int8_t filter[] = {1, 2, 3, 4};
  const auto convert = [&](PaddingSpec padding) {
    return to_node("conv", DepthwiseConv2d{{}, padding}, codes({1, 4, 4, 2}),
                   TensorView(filter, {1, 1, 2, 2}, {0.25F, 0}), {});
  };
  const auto same = convert(PaddingMode::same);
  EXPECT_EQ(same->kind, Kind::quantized_convolution_depthwise);
  EXPECT_STREQ(same->convolution.pad_mode, "SAME");
  EXPECT_EQ(same->constants.at(0).bytes, (std::vector<std::uint8_t>{1, 3, 2, 4}));
  const auto lower = convert(PaddingMode::same_lower);
  EXPECT_EQ(lower->kind, Kind::quantized_convolution);
  EXPECT_EQ(lower->convolution.groups, 2);
  EXPECT_EQ(lower->convolution.pads, (Longs{0, 0, 1, 0}));
}

}  // namespace
}  // namespace qnpu::backends::hiai
