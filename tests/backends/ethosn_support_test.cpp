#include "qnpu/backends/ethosn_support.hpp"

#include "backends/helpers.hpp"

namespace qnpu::backends::ethosn {
namespace {

Verdict verdict_on(const Operator& op, const std::vector<TensorInfo>& inputs,
                   const Hardware& hardware = {}) {
  return support(to_operation(op, inputs, {codes(*infer_shape(op, inputs))}), hardware);
}

TEST(EthosnSupport, TheChannelLimitFollowsTheVariant) {
  const std::int64_t limits[] = {7168, 7168, 12288, 12288, 16384, 16384, 32768};
  for (const Variant variant : all_variants) {
    const std::int64_t limit = limits[static_cast<int>(variant)];
    const auto level = [variant](const Shape& shape) {
      return verdict_on(Relu{}, {codes(shape)}, {variant}).level;
    };
    EXPECT_EQ(level({1, 1, 2, limit}), Level::supported);
    EXPECT_EQ(level({1, 1, 2, limit + 1}), Level::unsupported);
    EXPECT_EQ(level({1, 2, 1, limit + 1}), Level::supported);
    EXPECT_EQ(parse_variant(name(variant)), variant);
  }
}

TEST(EthosnSupport, AnSramSizeMustBeOneThatIsBuilt) {
  const TensorInfo deep = codes({1, 1, 2, 20000});
  EXPECT_EQ(verdict_on(Relu{}, {deep}, {Variant::tops4_ple4, 2048 * 1024}).level, Level::supported);
  const Verdict verdict = verdict_on(Relu{}, {deep}, {Variant::tops4_ple4, 3072 * 1024});
  EXPECT_EQ(verdict.level, Level::unsupported);
  EXPECT_TRUE(mentions(verdict.reasons.message(), "16 banks"));
}

TEST(EthosnSupport, EveryBrokenRuleIsAReason) {
  const Verdict verdict =
      verdict_on(DepthwiseConv2d{{3, 3}}, {codes({1, 8, 8, 4}), codes({1, 4, 3, 8})});
  EXPECT_EQ(verdict.level, Level::estimate_only);
  for (const char* cause : {"each extent must be", "stride is 3x3", "multiplier 2", "square"}) {
    EXPECT_TRUE(mentions(verdict.reasons.message(), cause));
  }
}

TEST(EthosnSupport, ABiasScaleOneStepOffIsOnlyEstimated) {
  const auto level = [](float scale) {
    const TensorInfo bias = codes({2}, scale, 0, DType::int32);
    return verdict_on(FullyConnected{}, {codes({1, 4}), codes({2, 4}), bias}).level;
  };
  EXPECT_EQ(level(0x1p-2F), Level::supported);
  EXPECT_EQ(level(0x1.000002p-2F), Level::estimate_only);
}

TEST(EthosnSupport, CeilModeCanMakeAPoolSupported) {
  Pool2d pool{PoolKind::maximum, {3, 3}, {2, 2}};
  EXPECT_EQ(verdict_on(pool, {codes({1, 8, 8, 4})}).level, Level::estimate_only);
  pool.ceil_mode = true;
  EXPECT_EQ(verdict_on(pool, {codes({1, 8, 8, 4})}).level, Level::supported);
}

TEST(EthosnSupport, AResizeMustDoubleEachExtentOrFallOneShort) {
  EXPECT_EQ(verdict_on(ResizeNearest{{8, 9}}, {codes({1, 4, 5, 3})}).level, Level::supported);
  EXPECT_EQ(verdict_on(ResizeBilinear{{7, 10}}, {codes({1, 4, 5, 3})}).level, Level::supported);
  EXPECT_EQ(verdict_on(ResizeBilinear{{8, 11}}, {codes({1, 4, 5, 3})}).level, Level::unsupported);
  EXPECT_EQ(verdict_on(ResizeNearest{{6, 10}}, {codes({1, 4, 5, 3})}).level, Level::unsupported);
}

TEST(EthosnSupport, WhatDoesNotConvertIsUnsupportedForThatReason) {
  const Verdict verdict = verdict_on(Relu{}, {codes({2, 4})});
  EXPECT_EQ(verdict.level, Level::unsupported);
  EXPECT_TRUE(mentions(verdict.reasons.message(), "batch 2"));
}

}  // namespace
}  // namespace qnpu::backends::ethosn
