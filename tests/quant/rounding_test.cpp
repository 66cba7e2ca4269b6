#include "qnpu/quant/rounding.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <random>

#include "qnpu/quant/activation.hpp"

namespace qnpu {
namespace {

constexpr Multiplier quarter = quantize_multiplier(0.25);
static_assert(requantize(1, quarter) == 1);
static_assert(requantize(1, quarter, Rounding::single_round) == 0);
static_assert(requantize(10, quarter, Rounding::fp32_even) == 2);
static_assert(quantize_value<std::int8_t>(2.5F, 1, 3) == 6);
static_assert(to_uint8(-128) == 0 && to_int8(255) == 127);

TEST(Rounding, SixInputsSeparateAllSchemes) {
  struct Example {
    int accumulator;
    float scale;
    int zero_point;
    std::array<int, 9> results;
  };
  for (const Example& example : {Example{1, 0.25F, 0, {0, 0, 1, 1, 1, 0, 0, 0, 0}},
                                 Example{-2, 0.25F, 0, {0, -1, -1, 0, 0, 0, 0, 0, -1}},
                                 Example{1, 0.5F, 0, {1, 1, 1, 1, 1, 0, 0, 0, 1}},
                                 Example{3, 0.375F, 0, {1, 1, 1, 1, 2, 1, 1, 1, 1}},
                                 Example{5, 0.7F, 0, {3, 3, 3, 3, 4, 3, 4, 4, 4}},
                                 Example{1, 0.5F, 1, {2, 2, 2, 2, 2, 1, 1, 2, 2}}}) {
    for (std::size_t i = 0; i < 9; ++i) {
      const Rounding rounding = all_roundings[i];
      EXPECT_EQ(requantize(example.accumulator, quantize_multiplier(example.scale), rounding,
                           example.zero_point),
                example.results[i])
          << name(rounding);
      EXPECT_EQ(parse_rounding(name(rounding)), rounding);
    }
  }
}

TEST(Rounding, AResultBeyondInt32Saturates) {
  for (const Rounding rounding : all_roundings) {
    if (rounding != Rounding::preshift16) {
      EXPECT_EQ(requantize(INT64_MAX, {INT32_MAX, INT32_MAX}, rounding), INT32_MAX)
          << name(rounding);
      EXPECT_EQ(requantize(INT64_MIN, {INT32_MAX, 0}, rounding), INT32_MIN) << name(rounding);
    }
    EXPECT_EQ(requantize(0, {INT32_MAX, INT32_MAX}, rounding, 7), 7) << name(rounding);
    EXPECT_EQ(requantize(INT64_MIN, {INT32_MAX, INT32_MIN}, rounding), 0) << name(rounding);
  }
}

#ifdef __SIZEOF_INT128__
__extension__ using Int128 = __int128;

Int128 divided(Int128 value, int bits, Direction direction) {
  const Int128 floor = value >> bits;
  const Int128 rest = value - floor * (Int128{1} << bits);
  const Int128 half = Int128{1} << (bits - 1);
  switch (direction) {
    case Direction::floor:
      return floor;
    case Direction::toward_zero:
      return floor + (value < 0 && rest != 0);
    case Direction::nearest_up:
      return floor + (rest >= half);
    case Direction::nearest_away:
      return floor + (rest > half || (rest == half && value > 0));
    default:
      return floor + (rest > half || (rest == half && floor % 2 != 0));
  }
}

TEST(Rounding, ShiftProductEqualsArithmeticIn128Bits) {
  std::mt19937_64 random(1);
  const auto draw = [&] {
    // Few set bits make ties common.
    const auto value =
        static_cast<std::int64_t>(random() % 2 == 0 ? random() : random() % 8 << random() % 62);
    return (random() % 2 == 0 ? value : ~value + (value > 0)) >> (random() % 64);
  };
  for (int i = 0; i < 100000; ++i) {
    const std::int64_t left = draw();
    const std::int64_t right = draw();
    const int bits = 1 + static_cast<int>(random() % 126);
    const auto direction = static_cast<Direction>(i % 5);
    const Int128 limit = detail::rounding_limit;
    const auto expected = static_cast<std::int64_t>(
        detail::clamped(divided(Int128{left} * right, bits, direction), -limit, limit));
    ASSERT_EQ(shift_product(left, right, bits, direction), expected)
        << left << " x " << right << " >> " << bits;
  }
}
#endif

TEST(Rounding, StepsRoundAsAnyRealDoes) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 100000; ++trial) {
    // Any float in turn with one on, just above or just below a half step.
    const auto half_step = static_cast<float>(static_cast<int>(random() % 4001) - 2000) / 2;
    const auto near_half = detail::bit_cast<std::uint32_t>(half_step) + random() % 3 - 1;
    const auto real =
        detail::bit_cast<float>(static_cast<std::uint32_t>(trial % 2 == 0 ? random() : near_half));
    for (const bool to_even : {false, true}) {
      const Direction ties = to_even ? Direction::nearest_even : Direction::nearest_away;
      ASSERT_EQ(quantize_code(real, 1, -7, {}, {false, to_even, false}),
                Bounds{}.clamp(round_real(real, ties) - 7))
          << real;
    }
  }
}

TEST(Rounding, FusedMultiplyAddRoundsOnce) {
  // The exact sum lies just above a tie, which a sum in double would land on.
  EXPECT_EQ(detail::fused_multiply_add(0x1.001p0F, 0x1.001p0F, 0x1p-80F), 0x1.002002p0F);
  EXPECT_EQ(detail::fused_multiply_add(0x1.001p0F, 0x1.001p0F, -0x1p-80F), 0x1.002p0F);
  EXPECT_EQ(detail::fused_multiply_add(0x1.001p0F, 0x1.001p0F, -1), 0x1.0008p-11F);
}

TEST(Activation, BoundsStayWithinTheType) {
  const Bounds relu6 = activation_bounds(Activation::relu6, DType::int8, 1.0F / 128, -100);
  EXPECT_EQ(relu6.low, -100);
  EXPECT_EQ(relu6.high, 127);
  const Bounds unit = activation_bounds(Activation::relu_n1_to_1, DType::uint8, 0.4F, 128);
  EXPECT_EQ(unit.low, 125);
  EXPECT_EQ(unit.high, 131);
  EXPECT_EQ(activation_bounds(Activation::none, DType::int16, 3e38F, 0).high, 32767);
}

}  // namespace
}  // namespace qnpu
