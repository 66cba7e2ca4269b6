#include "qnpu/quant/range.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>

#include "qnpu/quant/bias.hpp"
#include "support/status.hpp"

namespace qnpu {
namespace {

using test::refuses;

QuantParams uint8_params(float low, float high, Nudging nudging) {
  return *choose_quant_params({low, high}, DType::uint8, {nudging});
}

TEST(Range, OneWithoutZeroIsWidenedOrSlid) {
  for (const Nudging nudging : {Nudging::tflite, Nudging::pytorch, Nudging::onnxruntime}) {
    EXPECT_EQ(uint8_params(2, 5.1F, nudging), QuantParams(0.02F, 0));
  }
  EXPECT_FLOAT_EQ(uint8_params(2, 5.1F, Nudging::fake_quant).scale(), 3.1F / 255);
  EXPECT_EQ(uint8_params(-5.1F, -2, Nudging::fake_quant).zero_point(), 255);
}

TEST(Range, AnEmptyOneGetsAUsableScale) {
  EXPECT_EQ(uint8_params(0, 0, Nudging::tflite), QuantParams(1, 0));
  EXPECT_EQ(uint8_params(0, 0, Nudging::fake_quant), QuantParams(1, 0));
  EXPECT_EQ(uint8_params(0, 0, Nudging::onnxruntime), QuantParams(1, 0));
  EXPECT_EQ(uint8_params(0, 0, Nudging::pytorch), QuantParams(0x1p-23F, 0));
}

TEST(Range, FrameworksNudgeTiesDifferently) {
  EXPECT_EQ(uint8_params(-1.25F, 126.25F, Nudging::tflite), QuantParams(0.5F, 3));
  EXPECT_EQ(uint8_params(-1.25F, 126.25F, Nudging::fake_quant), QuantParams(0.5F, 3));
  EXPECT_EQ(uint8_params(-1.25F, 126.25F, Nudging::pytorch), QuantParams(0.5F, 2));
  EXPECT_EQ(uint8_params(-1.25F, 126.25F, Nudging::onnxruntime), QuantParams(0.5F, 2));
  EXPECT_EQ(uint8_params(-1, 1, Nudging::pytorch).zero_point(), 127);
  EXPECT_EQ(uint8_params(-1, 1, Nudging::onnxruntime).zero_point(), 128);
}

TEST(Range, SymmetricAndNarrow) {
  EXPECT_EQ(*choose_quant_params({-3, 127}, DType::int8, {Nudging::tflite, true, true}),
            QuantParams(1, 0));
  EXPECT_EQ(*choose_quant_params({-127.5F, 1}, DType::uint8, {Nudging::pytorch, true}),
            QuantParams(1, 128));
  EXPECT_EQ(*choose_quant_params({0, 254}, DType::int8, {Nudging::fake_quant, false, true}),
            QuantParams(1, -127));
}

TEST(Range, BadInputIsRefused) {
  const auto nan = detail::bit_cast<float>(0x7fc00000U);
  EXPECT_TRUE(refuses(choose_quant_params({2, 1}, DType::int8), "2 to 1 is not a finite range"));
  EXPECT_TRUE(refuses(choose_quant_params({nan, 1}, DType::int8), "not a finite range"));
  EXPECT_TRUE(refuses(choose_quant_params({-3e38F, 3e38F}, DType::int8, {Nudging::pytorch}),
                      "beyond float32"));
  EXPECT_TRUE(refuses(choose_quant_params({0, 1}, DType::float32), "float32"));
  const std::array<float, 2> reals = {1, nan};
  EXPECT_TRUE(refuses(range_of(TensorView(reals, {2})), "NaN"));
}

TEST(Range, EachChannelGetsItsOwn) {
  const std::array<float, 6> reals = {-127, 0, 1, 3, 0, -254};
  std::array<float, 3> scales = {};
  std::array<std::int32_t, 3> zero_points = {};
  const RangeRule weights{Nudging::tflite, true, true};
  const auto params = choose_channel_params(TensorView(reals, {2, 3}), -1, DType::int8, weights,
                                            scales, zero_points);
  EXPECT_EQ(params->axis(), 1);
  EXPECT_EQ(scales, (std::array<float, 3>{1, 1, 2}));
  EXPECT_TRUE(refuses(
      choose_channel_params(TensorView(reals, {6}), 0, DType::int8, weights, scales, zero_points),
      "6 channels"));
  EXPECT_TRUE(refuses(
      choose_channel_params(TensorView(reals, {6}), 1, DType::int8, weights, scales, zero_points),
      "axis 1"));
}

TEST(Bias, OneBeyondInt32IsReportedWithTheScaleThatWouldFit) {
  EXPECT_TRUE(refuses(quantize_bias(3, 0x1p-4F, 0x1p-30F), "raise the weight scale above 2.235"));
  EXPECT_TRUE(quantize_bias(3, 0x1p-4F, 2.24e-8F).ok());
  EXPECT_EQ(*quantize_bias<std::int64_t>(3, 0x1p-4F, 0x1p-30F), std::int64_t{3} << 34);
}

TEST(Bias, AListIsWrittenOnlyIfAllFit) {
  const std::array<float, 2> scales = {0.5F, 0x1p-30F};
  const std::array<float, 2> reals = {1.25F, 8};
  std::array<std::int32_t, 2> codes = {7, 7};
  EXPECT_TRUE(refuses(quantize_bias(reals, 1, QuantParams::per_channel(0, scales), codes.data()),
                      "beyond int32"));
  EXPECT_EQ(codes[0], 7);
  EXPECT_TRUE(quantize_bias(reals, 1, QuantParams(0.5F, 0), codes.data()).ok());
  EXPECT_EQ(codes, (std::array<std::int32_t, 2>{3, 16}));
}

TEST(Bias, FoldedZeroPointsGiveTheSameAccumulator) {
  constexpr std::array<std::uint8_t, 3> weights = {200, 3, 128};
  constexpr std::int32_t folded = *fold_zero_points(50, weights, -7, 100);
  EXPECT_EQ(folded + 1 * 100 + 2 * -97 + 3 * 28, 50 + 8 * 100 + 9 * -97 + 10 * 28);
  EXPECT_TRUE(refuses(fold_zero_points(INT32_MAX, weights, -7), "beyond int32"));
}

}  // namespace
}  // namespace qnpu
