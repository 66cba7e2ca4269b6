// Random layers for the tests of the matrix multiply, and which products they reached.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>

#include "ops/random_layer.hpp"
#include "ops/window_support.hpp"

namespace qnpu::test {

using simd::Operands;
using window_test::any_padding;

inline Recipe random_recipe(Dice& dice) {
  Recipe recipe;
  if (!dice.one_in(3)) {
    recipe.engine = dice.among(all_engines);
  }
  if (dice.one_in(6)) {
    recipe.engine = recipe.engine.with_rounding(dice.among(all_roundings));
  }
  recipe.inputs = dice.one_in(4) ? Codes::extremes : Codes::uniform;
  recipe.weights = dice.one_in(4) ? Codes::extremes : Codes::uniform;
  recipe.weight_dtype = dice.one_in(3) ? DType::uint8 : DType::int8;
  recipe.has_weight_zero_points = dice.one_in(3);
  recipe.borrows_weights = dice.one_in(3);
  return recipe;
}

inline Shapes random_layouts(Dice& dice, Image image, std::int64_t outputs, Size2 taps,
                             std::int64_t inputs) {
  image.is_nchw = dice.one_in(4);
  Shapes shapes{image.shape(), {outputs, taps.height, taps.width, inputs}, Layout::ohwi};
  shapes.input_layout = image.is_nchw ? Layout::nchw : Layout::nhwc;
  shapes.output_layout =
      dice.one_in(8) ? dice.among({Layout::nchw, Layout::nhwc}) : shapes.input_layout;
  if (dice.one_in(4)) {
    shapes.weights = {taps.height, taps.width, inputs, outputs};
    shapes.weight_layout = Layout::hwio;
  } else if (dice.one_in(3)) {
    shapes.weights = {outputs, inputs, taps.height, taps.width};
    shapes.weight_layout = Layout::oihw;
  }
  return shapes;
}

/// Calls `run(In{}, Out{})`.
template <class Run>
void with_random_types(Dice& dice, Run run) {
  switch (dice.between(0, 7)) {
    case 0:
    case 1:
      return run(std::uint8_t{}, std::uint8_t{});
    case 2:
      return run(std::int16_t{}, std::int16_t{});
    case 3:
      return run(std::int8_t{}, std::int16_t{});
    default:
      return run(std::int8_t{}, std::int8_t{});
  }
}

template <class Op>
void expect_match(Dice& dice, const Op& op, const Shapes& shapes, const Recipe& recipe) {
  with_random_types(dice, [&](auto input, auto output) {
    RandomLayer<decltype(input), decltype(output)>(dice, op, shapes, recipe).expect_tiers_match(op);
  });
}

template <class Check>
void for_seeds(std::uint32_t count, Check check) {
  products_compared.clear();
  for (std::uint32_t seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    check(dice);
  }
}

constexpr bool dots_bytes(Isa isa) {
  return isa != Isa::generic && isa != Isa::sse2 && isa != Isa::avx2 && isa != Isa::neon;
}

/// The last `for_seeds` compared these products on the tiers that `take` them, and on no other.
template <class Take>
void expect_products(Operands operands, std::int64_t winograd_side, Take take) {
  for (const Isa isa : vector_tiers()) {
    EXPECT_EQ(products_compared.count({isa, operands, winograd_side}) != 0, take(isa))
        << "operands " << static_cast<int>(operands) << " in squares of " << winograd_side << " on "
        << name(isa);
  }
}

}  // namespace qnpu::test
