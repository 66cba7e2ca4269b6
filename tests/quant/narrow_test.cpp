// The forms that compute in 32 bits, against the definitions in 64.
#include <gtest/gtest.h>

#include <cstdint>
#include <random>

#include "qnpu/kernels/common/scalar_stage.hpp"

namespace qnpu {
namespace {

/// Numbers of any length, with few bits set or few clear, so that ties and limits are frequent.
class EdgeNumbers {
 public:
  std::int64_t wide() {
    const std::uint64_t sparse = random_() << random_() % 64;
    const std::int64_t number = static_cast<std::int64_t>(sparse) >> random_() % 64;
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(number) + random_() % 3 - 1);
  }
  std::int32_t narrow() { return static_cast<std::int32_t>(wide() >> (random_() % 2 * 32)); }
  int shift() { return static_cast<int>(random_() % 72) - 36; }

 private:
  std::mt19937_64 random_{1};
};

TEST(DropIns, MultiplyAsTheSchemesDoForAnyArguments) {
  EdgeNumbers numbers;
  for (int trial = 0; trial < 300000; ++trial) {
    const std::int32_t value = numbers.narrow();
    const std::int64_t wide = numbers.wide();
    const std::int32_t mantissa = numbers.narrow();
    const int shift = numbers.shift();
    ASSERT_EQ((MultiplyByQuantizedMultiplier<std::int32_t, false>(value, mantissa, shift)),
              requantize(value, {mantissa, shift}));
    ASSERT_EQ((MultiplyByQuantizedMultiplier<std::int32_t, true>(value, mantissa, shift)),
              requantize(value, {mantissa, shift}, Rounding::single_round));
    ASSERT_EQ(MultiplyByQuantizedMultiplier(wide, mantissa, shift),
              requantize_wide(wide, {mantissa, shift}));
    ASSERT_EQ(rounding_divide_by_pot(value, shift),
              detail::saturate<std::int32_t>(shift_right(value, shift, Direction::nearest_away)));
    ASSERT_EQ(saturating_rounding_doubling_high_mul(value, mantissa),
              requantize(value, {mantissa, 0}, Rounding::single_round));
  }
  EXPECT_EQ(saturating_rounding_doubling_high_mul(INT32_MIN, INT32_MIN), INT32_MAX);
}

template <class Stage>
void expect_the_stages_code() {
  EdgeNumbers numbers;
  int taken = 0;
  for (int trial = 0; trial < 400000; ++trial) {
    const Formula formulas[] = {Formula::scheme, Formula::scheme, Formula::floor,
                                Formula::round_then_floor, Formula::fp64_even};
    const OutputStage stage{all_roundings[trial % 9], numbers.narrow(),
                            trial % 2 == 0 ? Bounds{} : Bounds{-128, 127}, formulas[trial % 5]};
    const Multiplier multiplier{std::int64_t{numbers.narrow()} + trial % 7 / 6, numbers.shift()};
    const std::int64_t accumulator = trial % 11 == 0 ? numbers.wide() : numbers.narrow();
    if (const Stage narrow(stage, multiplier); narrow.takes(accumulator)) {
      ++taken;
      ASSERT_EQ(narrow(static_cast<std::int32_t>(accumulator)), stage(accumulator, multiplier))
          << trial;
    }
  }
  EXPECT_GT(taken, 40000);
}

TEST(NarrowStage, GivesTheStagesCodeForWhatItTakes) {
  expect_the_stages_code<scalar::BasicNarrowStage<false>>();
  expect_the_stages_code<scalar::BasicNarrowStage<true>>();
}

}  // namespace
}  // namespace qnpu
