#include <cstdint>
#include <type_traits>

#include "ops/gemm_support.hpp"

namespace qnpu::test {
namespace {

constexpr bool has_large_squares(Isa isa) {
  return isa != Isa::neon_dot && isa != Isa::i8mm;
}

TEST(Winograd, ThreeByThreeLayersMatchTheReference) {
  for_seeds(60, [](Dice& dice) {
    const Conv2d op{{}, any_padding(dice, 2), dice.activation()};
    Image image{dice.between(1, 3), dice.between(4, 9), dice.between(6, 11), dice.between(10, 35)};
    if (dice.one_in(4)) {
      image = dice.among<Image>({{1, 5, 141, 10}, {1, 27, 21, 11}, {21, 4, 5, 10}, {1, 7, 7, 131}});
    } else if (dice.one_in(2)) {
      // Squares of 4x4 would waste much of these.
      image = {dice.between(1, 2), 6, dice.among({4, 6, 10}), dice.between(50, 70)};
    }
    Recipe recipe = random_recipe(dice);
    recipe.bias_gain = dice.one_in(8) ? 1e6 : 1;
    recipe.scale_gain = 1 / recipe.bias_gain;
    const Shapes shapes = random_layouts(dice, image, dice.between(1, 48), {3, 3}, image.channels);
    expect_match(dice, op, shapes, recipe);
  });
  expect_products(Operands::int16, 2, [](Isa isa) { return !dots_bytes(isa); });
}

TEST(Winograd, LargerAndGroupedThreeByThreeLayersMatchTheReference) {
  for_seeds(40, [](Dice& dice) {
    Conv2d op{{}, any_padding(dice, 2), dice.activation()};
    op.groups = dice.among({1, 1, 2, 3});
    const std::int64_t inputs = dice.one_in(2) ? dice.between(30, 67) : dice.between(8, 12);
    const Image image{dice.between(1, 2), dice.between(11, 18), dice.between(11, 22),
                      inputs * op.groups};
    Recipe recipe = random_recipe(dice);
    recipe.bias_gain = dice.one_in(8) ? 1e6 : 1;
    recipe.scale_gain = 1 / recipe.bias_gain;
    const std::int64_t outputs = op.groups * dice.between(1, 36);
    expect_match(dice, op, random_layouts(dice, image, outputs, {3, 3}, inputs), recipe);
  });
  expect_products(Operands::int16, 4, has_large_squares);
}

TEST(Winograd, LayersTooDeepForTheWorstWeightsTakeLargeSquares) {
  for_seeds(6, [](Dice& dice) {
    const Conv2d op{{}, PaddingMode::same};
    const std::int64_t inputs = dice.between(228, 260);
    RandomLayer<std::int8_t, std::int8_t>(dice, op, {{1, 8, 16, inputs}, {17, 3, 3, inputs}}, {})
        .expect_tiers_match(op);
  });
  expect_products(Operands::int16, 4, has_large_squares);
}

/// Every product has the largest magnitude that the types and the weights' zero point allow.
template <class Code>
void expect_largest_sums_match(std::int64_t inputs, std::int32_t weight_zero_offset) {
  SCOPED_TRACE(inputs);
  Dice dice(1);
  Recipe recipe;
  recipe.inputs = std::is_signed_v<Code> ? Codes::lowest : Codes::highest;
  recipe.weights = weight_zero_offset < 0 ? Codes::highest : Codes::lowest;
  recipe.weight_zero_offset = weight_zero_offset;
  const Conv2d op{{}, PaddingMode::same};
  RandomLayer<Code, Code>(dice, op, {{1, 8, 16, inputs}, {17, 3, 3, inputs}}, recipe)
      .expect_tiers_match(op);
}

TEST(Winograd, TheLargestThreeByThreeSumsDoNotWrap) {
  // The last layer that each of Winograd's squares takes, and the first that it leaves.
  for (const std::int32_t past : {0, 1}) {
    expect_largest_sums_match<std::int8_t>(227 + past, 0);
    expect_largest_sums_match<std::uint8_t>(114 + past, 0);
    expect_largest_sums_match<std::int8_t>(32, 99 + past);
    expect_largest_sums_match<std::int8_t>(32, -100 - past);
    expect_largest_sums_match<std::int8_t>(3640 + past, 0);
    expect_largest_sums_match<std::uint8_t>(917 + past, 127);
  }
}

TEST(Winograd, PassesOfTwoOrThreeTapsMatchTheReference) {
  for_seeds(40, [](Dice& dice) {
    const Size2 stride{dice.between(1, 2), dice.between(1, 3)};
    const std::int64_t fewest = dice.among({2, 2, 3});
    const Size2 taps{dice.between(fewest * stride.height, 3 * stride.height),
                     dice.between(fewest * stride.width, 3 * stride.width)};
    const Image image{1, dice.among({12, 15, 16}), dice.among({12, 16, 19}), dice.between(32, 37)};
    const Shapes shapes = random_layouts(dice, image, dice.between(1, 40), taps, image.channels);
    const auto padding = any_padding(dice, 2);
    if (stride.area() == 1 && dice.one_in(2)) {
      expect_match(dice, Conv2d{stride, padding}, shapes, random_recipe(dice));
    } else {
      expect_match(dice, TransposeConv2d{stride, padding}, shapes, random_recipe(dice));
    }
  });
  expect_products(Operands::int16, 4, has_large_squares);
}

TEST(Winograd, LargerWindowsMatchTheReference) {
  for_seeds(30, [](Dice& dice) {
    const Size2 stride{dice.among({1, 1, 2, 3}), dice.among({1, 1, 2})};
    Conv2d op{stride, any_padding(dice, 2), dice.activation()};
    op.groups = dice.among({1, 1, 2});
    const Size2 taps{2 * stride.height + dice.between(0, 5), 2 * stride.width + dice.between(2, 5)};
    const std::int64_t inputs = dice.between(8, 35);
    const Image image{1, taps.height + dice.among({6, 7, 11}) * stride.height,
                      taps.width + dice.among({7, 10, 11}) * stride.width, inputs * op.groups};
    const std::int64_t outputs = op.groups * dice.between(1, 48);
    expect_match(dice, op, random_layouts(dice, image, outputs, taps, inputs), random_recipe(dice));
  });
  expect_products(Operands::int16, 4, [](Isa isa) { return !dots_bytes(isa); });
}

}  // namespace
}  // namespace qnpu::test
