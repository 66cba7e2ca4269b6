#include "qnpu/quant/multiplier.hpp"

#include <gtest/gtest.h>

#include <cstdint>

#include "qnpu/engines/engine.hpp"
#include "support/status.hpp"

namespace qnpu {
namespace {

constexpr std::int64_t one_half = std::int64_t{1} << 30;

static_assert(quantize_multiplier(0.25) == Multiplier{one_half, -1});
static_assert(quantize_multiplier(0.25).value() == 0.25);
static_assert(effective_scale(0.5F, 0.25F, 2.0F, ScalePrecision::f32) == 0.0625);
static_assert(parse_engine("cmsis-nn-single")->product.rounding == Rounding::single_round);

TEST(Multiplier, EdgesAreTflites) {
  EXPECT_EQ(quantize_multiplier(1), (Multiplier{one_half, 1}));
  EXPECT_EQ(quantize_multiplier(1 - 0x1p-40), (Multiplier{one_half, 1}));
  EXPECT_EQ(quantize_multiplier(0x1p-40), Multiplier{});
  EXPECT_EQ(quantize_multiplier(0), Multiplier{});
}

TEST(Multiplier, EveryRuleIsDefinedOnNanAndInfinity) {
  const auto nan = detail::bit_cast<double>(detail::opaque(0.0) == 0 ? ~std::uint64_t{0} : 0);
  const auto infinity = detail::bit_cast<double>(detail::double_infinity);
  for (int i = 0; i <= static_cast<int>(MultiplierRule::u16_trunc); ++i) {
    const auto rule = static_cast<MultiplierRule>(i);
    EXPECT_EQ(parse_multiplier_rule(name(rule)), rule);
    EXPECT_EQ(quantize_multiplier(nan, rule).mantissa, 0) << name(rule);
    EXPECT_TRUE(test::refuses(check_multiplier(nan, rule), "not finite"));
    const std::int32_t huge = requantize(1 << 20, quantize_multiplier(infinity, rule));
    EXPECT_EQ(huge, rule == MultiplierRule::vela ? 0 : INT32_MAX) << name(rule);
  }
}

TEST(Multiplier, ANegativeScaleGivesANegativeMantissa) {
  EXPECT_EQ(quantize_multiplier(-0.75), (Multiplier{-3 * one_half / 2, 0}));
  EXPECT_EQ(requantize(100, quantize_multiplier(-0.75)), -75);
  EXPECT_TRUE(
      test::refuses(check_multiplier(-0.75, MultiplierRule::u16_round), "-0.75 is outside"));
}

TEST(Multiplier, CloseRulesDiffer) {
  const double scale = 1 - 0x1p-17;
  EXPECT_EQ(right_shift_form(quantize_multiplier(scale, MultiplierRule::reduce15),
                             MultiplierRule::reduce15)
                .mantissa,
            32767);
  EXPECT_EQ(
      right_shift_form(quantize_multiplier(scale, MultiplierRule::tosa16), MultiplierRule::tosa16)
          .mantissa,
      16384);
  EXPECT_EQ(requantize(25, quantize_multiplier(0.14), Rounding::single_round), 4);
  EXPECT_EQ(requantize_wide(25, quantize_multiplier(0.14)), 3);
}

TEST(Multiplier, TheShiftMayBeAnyIntegerType) {
  std::int32_t mantissa = 0;
  std::int8_t shift = 0;
  QuantizeMultiplier(1e300, &mantissa, &shift);
  EXPECT_EQ(shift, 127);
}

TEST(Engine, EveryRowIsFoundByItsName) {
  for (const char* text : {"tflite", "tflite-micro", "tflite-single", "cmsis-nn", "cmsis-nn-single",
                           "xnnpack", "onnx", "onnxruntime", "pytorch-fbgemm", "pytorch-qnnpack"}) {
    EXPECT_STREQ(parse_engine(text).value_or(Engine{}).name, text);
  }
  EXPECT_FALSE(parse_engine("tflight"));
}

}  // namespace
}  // namespace qnpu
