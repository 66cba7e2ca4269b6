#include <algorithm>
#include <array>
#include <cstdint>

#include "ops/gemm_support.hpp"

namespace qnpu::test {
namespace {

TEST(Gemm, RandomConvolutionsMatchTheReference) {
  for_seeds(300, [](Dice& dice) {
    Conv2d op{{dice.between(1, 3), dice.between(1, 3)}, any_padding(dice, 4), dice.activation()};
    op.dilation = dice.one_in(3) ? Size2{dice.between(1, 3), dice.between(1, 3)} : Size2{};
    op.groups = dice.one_in(4) ? dice.between(2, 3) : 1;
    const Size2 taps{dice.between(1, 3), dice.between(1, 4)};
    const Size2 reach = Window{taps, op.stride, op.dilation}.reach();
    const std::int64_t inputs = dice.between(1, dice.one_in(2) ? 4 : 20);
    const Image image{dice.between(1, 2), reach.height + dice.between(0, 5),
                      reach.width + dice.between(0, 8), inputs * op.groups};
    const std::int64_t outputs = op.groups * dice.between(1, dice.one_in(2) ? 17 : 50);
    const Shapes shapes = random_layouts(dice, image, outputs, taps, inputs);
    expect_match(dice, op, shapes, random_recipe(dice));
  });
  expect_products(Operands::bytes, 0, dots_bytes);
  expect_products(Operands::int16, 0, [](Isa) { return true; });
}

TEST(Gemm, DeepLayersOfFewOutputsMatchTheReference) {
  folds_compared.clear();
  for_seeds(80, [](Dice& dice) {
    Conv2d op{{dice.between(1, 2), 2}, any_padding(dice, 2), dice.activation()};
    op.groups = dice.among({1, 1, 2});
    const Size2 taps{dice.between(1, 3), dice.between(1, 3)};
    const std::int64_t inputs = dice.between(20, 150);
    const Image image{1, dice.between(3, 9), dice.between(7, 30), inputs * op.groups};
    const std::int64_t outputs =
        op.groups * (dice.among({0, 0, 32}) + dice.between(1, dice.among({4, 8, 16})));
    expect_match(dice, op, random_layouts(dice, image, outputs, taps, inputs), random_recipe(dice));
  });
  for (const Isa isa : vector_tiers()) {
    const bool is_wide =
        isa == Isa::avx2 || isa == Isa::avx_vnni || isa == Isa::avx512_vnni || isa == Isa::avx512;
    EXPECT_EQ(folds_compared.count({isa, 2}) + folds_compared.count({isa, 4}), is_wide ? 2U : 0U)
        << name(isa);
  }
}

TEST(Gemm, ImagesOfManyBlocksAndBandsMatchTheReference) {
  for_seeds(24, [](Dice& dice) {
    Conv2d op{{dice.between(1, 2), dice.between(1, 2)}, any_padding(dice, 2)};
    op.dilation.height = dice.between(1, 2);
    const std::int64_t side = dice.among({1, 2});
    const Image image =
        dice.among<Image>({{1, 3, 1300, 3}, {2, 60, 31, 2}, {70, 4, 5, 2}, {1, 70, 24, 90}});
    const Shapes shapes =
        random_layouts(dice, image, image.channels > 3 ? 2 : 9, {side, side}, image.channels);
    expect_match(dice, op, shapes, random_recipe(dice));
  });
}

TEST(Gemm, StridesOverWidePixelsOfOneTapMatchTheReference) {
  for_seeds(40, [](Dice& dice) {
    const Conv2d op{{dice.between(1, 3), dice.between(2, 3)},
                    Padding{dice.between(0, 1), dice.among({0, 0, 0, 1}), dice.between(0, 1),
                            dice.among({0, 0, 0, 3})}};
    const Image image{dice.between(1, 2), dice.between(2, 4),
                      dice.one_in(5) ? 400 : dice.between(1, 9), dice.between(30, 90)};
    const Size2 taps{dice.between(1, 2), 1};
    expect_match(dice, op, random_layouts(dice, image, dice.between(1, 9), taps, image.channels),
                 random_recipe(dice));
  });
}

TEST(Gemm, LayersOfOneTapThatAreReadInPlaceMatchTheReference) {
  in_place_compared.clear();
  for_seeds(60, [](Dice& dice) {
    Conv2d op{
        {dice.among({1, 1, 2}), dice.among({1, 1, 3})}, PaddingMode::valid, dice.activation()};
    op.groups = dice.among({1, 1, 3});
    const std::int64_t inputs = dice.between(2, dice.among({5, 70}));
    Image image{1, dice.between(1, 3), dice.between(510, 530), inputs * op.groups};
    if (dice.one_in(2)) {
      image = dice.among<Image>({{70, 5, 7, image.channels}, {2, 41, 40, image.channels}});
    }
    const std::int64_t outputs = op.groups * dice.between(1, dice.among({4, 20}));
    expect_match(dice, op, random_layouts(dice, image, outputs, {1, 1}, inputs),
                 random_recipe(dice));
  });
  EXPECT_EQ(in_place_compared.size(), vector_tiers().size());
}

TEST(Gemm, DeepImagesAreReadInPlaceWithinTheirEdges) {
  in_place_compared.clear();
  for_seeds(40, [](Dice& dice) {
    const PaddingMode padding = dice.one_in(4) ? PaddingMode::valid : PaddingMode::same;
    Conv2d op{{2, dice.between(1, 2)}, padding, dice.activation()};
    op.dilation = {1, dice.among({1, 1, 2})};
    op.groups = dice.among({1, 1, 2});
    const std::int64_t inputs = dice.between(50, 90);
    const Image image{dice.between(1, 2), dice.between(22, 30), dice.between(36, 44),
                      inputs * op.groups};
    const Size2 taps{dice.between(1, 3), 3};
    const Shapes shapes{image.shape(),
                        {op.groups * dice.between(2, 8), taps.height, taps.width, inputs}};
    expect_match(dice, op, shapes, random_recipe(dice));
  });
  EXPECT_EQ(in_place_compared.size(), vector_tiers().size());
}

TEST(Gemm, RandomTransposedConvolutionsMatchTheReference) {
  for_seeds(150, [](Dice& dice) {
    const Size2 taps{dice.between(1, 5), dice.between(1, 5)};
    const TransposeConv2d op{
        {dice.between(1, 3), dice.between(1, 4)}, any_padding(dice, 2), dice.activation()};
    const bool is_tall = dice.one_in(20);
    const Image image{dice.between(1, 2), is_tall ? 300 : dice.between(5, 6), dice.between(5, 7),
                      dice.between(1, is_tall ? 2 : 9)};
    const Shapes shapes =
        random_layouts(dice, image, dice.between(1, is_tall ? 4 : 35), taps, image.channels);
    with_random_types(dice, [&](auto input, auto output) {
      RandomLayer<decltype(input), decltype(output)> layer(dice, op, shapes, random_recipe(dice));
      layer.output_shape()[2] += dice.between(0, 2);
      layer.expect_tiers_match(op);
    });
  });
}

TEST(Gemm, RandomMatricesMatchTheReference) {
  for_seeds(200, [](Dice& dice) {
    const std::int64_t depth = dice.between(1, dice.one_in(2) ? 20 : 300);
    const std::int64_t outputs = dice.between(1, 70);
    Shapes shapes{{dice.one_in(3) ? 1 : dice.between(1, 19), depth},
                  {outputs, depth},
                  Layout::oi,
                  Layout::any,
                  Layout::any};
    if (dice.one_in(4)) {
      shapes.weights = {depth, outputs};
      shapes.weight_layout = Layout::io;
    }
    const FullyConnected op{dice.activation()};
    expect_match(dice, op, shapes, random_recipe(dice));
  });
}

/// The reference tier has a loop of its own for most of these.
TEST(Gemm, TinyMatricesMatchTheReferenceAtAnyBiasAndScale) {
  for_seeds(300, [](Dice& dice) {
    const std::int64_t depth = dice.between(1, 15);
    const Shapes shapes{{dice.between(1, 7), depth},
                        {dice.between(1, 9), depth},
                        Layout::oi,
                        Layout::any,
                        Layout::any};
    Recipe recipe = random_recipe(dice);
    recipe.bias_gain = dice.among({1.0, 1e4, 1e5, 1e6});
    recipe.scale_gain = dice.one_in(4) ? 1e3 : 1 / recipe.bias_gain;
    expect_match(dice, FullyConnected{dice.activation()}, shapes, recipe);
  });
}

TEST(Gemm, SmallMatricesOfSeveralPanelsMatchTheReference) {
  for_seeds(150, [](Dice& dice) {
    const std::int64_t depth = dice.between(1, 50);
    const Shapes shapes{{dice.between(1, dice.among({8, simd::most_few_rows + 1})), depth},
                        {dice.between(1, 70), depth},
                        Layout::oi,
                        Layout::any,
                        Layout::any};
    expect_match(dice, FullyConnected{dice.activation()}, shapes, random_recipe(dice));
  });
}

TEST(Gemm, OneOutputPixelMatchesTheReference) {
  for_seeds(100, [](Dice& dice) {
    const Size2 taps{dice.between(1, 3), dice.between(1, 3)};
    const Padding padding{dice.between(0, taps.height - 1), dice.between(0, taps.width - 1), 0, 0};
    const Image image{1, taps.height - padding.top, taps.width - padding.left, dice.between(1, 20)};
    const Shapes shapes = random_layouts(dice, image, dice.between(1, 70), taps, image.channels);
    expect_match(dice, Conv2d{{2, 1}, padding, dice.activation()}, shapes, random_recipe(dice));
  });
}

TEST(Gemm, OneOrTwoPixelsOfManyWeightsMatchTheReference) {
  for_seeds(60, [](Dice& dice) {
    Conv2d op{{}, Padding{dice.between(0, 1), 0, 0, 0}, dice.activation()};
    op.groups = dice.between(1, 2);
    const std::int64_t inputs = dice.between(33, 120);
    const Image image{1, 2, 3, inputs * op.groups};
    Recipe recipe = random_recipe(dice);
    recipe.bias_gain = dice.one_in(4) ? 1e6 : 1;
    recipe.scale_gain = 1 / recipe.bias_gain;
    const std::int64_t outputs = op.groups * dice.between(83, 92);
    expect_match(dice, op, random_layouts(dice, image, outputs, {2, 3}, inputs), recipe);
  });
  expect_products(Operands::split_inputs, 0, [](Isa isa) { return isa == Isa::avx2; });
  expect_products(Operands::int16_by_bytes, 0,
                  [](Isa isa) { return !dots_bytes(isa) && isa != Isa::avx2; });
}

TEST(Gemm, AFewRowsOfVeryManyWeightsMatchTheReference) {
  for_seeds(20, [](Dice& dice) {
    const std::int64_t depth = dice.between(600, 620);
    const Shapes shapes{{dice.one_in(4) ? 2 : dice.between(3, dice.among({8, 24})), depth},
                        {dice.between(440, 470), depth},
                        Layout::oi,
                        Layout::any,
                        Layout::any};
    Recipe recipe = random_recipe(dice);
    recipe.borrows_weights = false;
    recipe.bias_gain = dice.one_in(3) ? 1e6 : 1;
    recipe.scale_gain = 1 / recipe.bias_gain;
    expect_match(dice, FullyConnected{}, shapes, recipe);
  });
  expect_products(Operands::split_inputs, 0, [](Isa isa) { return isa == Isa::avx2; });
}

TEST(Gemm, DeepAndWideLayersMatchTheReference) {
  for_seeds(40, [](Dice& dice) {
    const Image image{1, dice.between(2, 4), dice.between(2, dice.one_in(4) ? 20 : 5),
                      dice.among({64, 65, 66, 67, 80})};
    const Size2 taps{dice.between(1, 2), dice.between(1, 2)};
    const Shapes shapes = random_layouts(dice, image, dice.between(80, 96), taps, image.channels);
    if (dice.one_in(4)) {
      expect_match(dice, TransposeConv2d{{1, 2}, PaddingMode::same}, shapes, random_recipe(dice));
    } else {
      const Conv2d op{{}, PaddingMode::same, Activation::none, {1, dice.between(1, 2)}};
      expect_match(dice, op, shapes, random_recipe(dice));
    }
  });
  expect_products(Operands::split_weights, 0, [](Isa isa) { return isa == Isa::avx2; });
}

TEST(Gemm, AMultiplierOnOneChannelMatchesTheReference) {
  for_seeds(20, [](Dice& dice) {
    const DepthwiseConv2d op{{2, 2}, PaddingMode::same, dice.activation()};
    const Shapes shapes{{1, 13, 11, 1}, {1, dice.between(1, 10), dice.between(1, 8), 8}};
    expect_match(dice, op, shapes, random_recipe(dice));
  });
}

TEST(Gemm, TheLargestProductsDoNotSaturateOrWrap) {
  for_seeds(80, [](Dice& dice) {
    Recipe recipe = random_recipe(dice);
    recipe.inputs = dice.among({Codes::lowest, Codes::highest});
    recipe.weights = dice.among({Codes::lowest, Codes::highest});
    const std::int64_t depth = dice.one_in(8) ? 70001 : dice.among({2, 257, 515, 2000});
    const Shapes shapes{
        {dice.among({1, 5}), depth}, {3, depth}, Layout::oi, Layout::any, Layout::any};
    expect_match(dice, FullyConnected{}, shapes, recipe);
  });
}

TEST(Gemm, ExtremeCodesSaturateNoPair) {
  products_compared.clear();
  Dice dice(1);
  for (const Codes inputs : {Codes::lowest, Codes::highest, Codes::extremes}) {
    for (const Codes weights : {Codes::lowest, Codes::highest, Codes::extremes}) {
      const Recipe recipe{Engine::tflite(), inputs, weights};
      for (const std::int64_t rows : {1, 9}) {
        const Shapes shapes{{rows, 37}, {450, 37}, Layout::oi, Layout::any, Layout::any};
        const FullyConnected op;
        // int16 outputs resolve the error of a single saturated pair.
        RandomLayer<std::int8_t, std::int16_t>(dice, op, shapes, recipe).expect_tiers_match(op);
      }
    }
  }
  expect_products(Operands::split_weights, 0, [](Isa isa) { return isa == Isa::avx2; });
  expect_products(Operands::split_inputs, 0, [](Isa isa) { return isa == Isa::avx2; });
}

TEST(Gemm, SmallInputsMatchTheReferenceOnBothSidesOfTheirLimit) {
  for_seeds(120, [](Dice& dice) {
    Recipe recipe;
    recipe.weights = dice.among({Codes::lowest, Codes::lowest, Codes::highest, Codes::uniform});
    recipe.weight_dtype = dice.among({DType::int8, DType::uint8});
    recipe.scale_gain = 0.1;
    const Image image{1, dice.between(1, 3),
                      dice.one_in(6) ? 400 : dice.between(simd::most_few_rows + 1, 41),
                      8 * dice.between(1, 9)};
    const Shapes shapes = random_layouts(dice, image, dice.between(1, 40), {1, 1}, image.channels);
    // Inputs 0, 1, 4 and 5 of every eight meet in a lane, as do the others. Each add up to 256.
    const auto eight = dice.among<std::array<int, 8>>({{64, 64, 64, 64, 64, 64, 64, 64},
                                                       {128, 128, 0, 0, 0, 0, 128, 128},
                                                       {255, 0, 0, 1, 0, 1, 255, 0}});
    const auto stray = static_cast<std::size_t>(dice.between(0, image.elements() - 1));
    const int error = dice.among({0, 1, 1, -1, -255});
    const auto steps_at = [&](std::size_t i) { return eight[i % 8] + (i == stray ? error : 0); };
    with_random_types(dice, [&](auto input, auto output) {
      RandomLayer<decltype(input), decltype(output)> layer(dice, Conv2d{}, shapes, recipe);
      layer.set_inputs(steps_at);
      layer.expect_tiers_match(Conv2d{});
    });
  });
}

TEST(Gemm, InputsAreSmallBytesUpToTheirLimit) {
  Dice dice(1);
  RandomLayer<std::int8_t, std::int8_t> layer(dice, Conv2d{}, {{1, 4, 9, 16}, {8, 1, 1, 16}}, {});
  layer.set_input_zero_point(-128);
  for (const int excess : {0, 1}) {
    layer.set_inputs([&](std::size_t i) { return 64 + (i == 100 ? excess : 0); });
    for (const Isa isa : vector_tiers()) {
      EXPECT_EQ(layer.runs_as_small_bytes(Conv2d{}, isa), isa == Isa::avx2 && excess == 0)
          << name(isa);
    }
  }
}

TEST(Gemm, DeepLayersOfInt16MatchTheReference) {
  for_seeds(12, [](Dice& dice) {
    Conv2d op{{}, PaddingMode::same};
    op.dilation.width = dice.between(1, 2);
    const std::int64_t inputs = dice.among({60, 301});
    const Shapes shapes{{1, 2, 5, inputs}, {19, 3, 5, inputs}};
    RandomLayer<std::int16_t, std::int16_t>(dice, op, shapes, random_recipe(dice))
        .expect_tiers_match(op);
  });
}

TEST(Gemm, HugeBiasesAndExtremeScalesMatchTheReference) {
  for_seeds(150, [](Dice& dice) {
    Recipe recipe = random_recipe(dice);
    recipe.bias_gain = dice.among({1.0, 1e3, 1e5, 1e7});
    recipe.scale_gain = dice.one_in(2) ? 1 / recipe.bias_gain : dice.among({1e-9, 1e2, 1e4, 1e13});
    const Shapes shapes{{9, 7}, {21, 7}, Layout::oi, Layout::any, Layout::any};
    expect_match(dice, FullyConnected{}, shapes, recipe);
  });
}

TEST(Gemm, TwoPartsShareTheOutputEvenly) {
  Dice dice(1);
  for (const Shapes& shapes :
       {Shapes{{1, 7, 7, 4}, {320, 1, 1, 4}}, Shapes{{1, 56, 56, 4}, {16, 1, 1, 4}}}) {
    const RandomLayer<std::int8_t, std::int8_t> layer(dice, Conv2d{}, shapes, {});
    const auto plan = layer.plan(Conv2d{}, Isa::best);
    std::vector<std::int8_t> over_zeros = layer.run(*plan, 0, 0);
    std::vector<std::int8_t> over_ones = layer.run(*plan, 0, 1);
    layer.run_part(*plan, {0, 2}, over_zeros);
    layer.run_part(*plan, {0, 2}, over_ones);
    double written = 0;
    for (std::size_t i = 0; i < over_zeros.size(); ++i) {
      written += over_zeros[i] == over_ones[i] ? 1 : 0;
    }
    EXPECT_NEAR(written / static_cast<double>(over_zeros.size()), 0.5, 0.08);
  }
}

TEST(Gemm, ScratchIsASmallShareOfATallImage) {
  const std::vector<std::int8_t> codes(std::size_t{32} * 3 * 3 * 32);
  const TensorView weights(codes, {32, 3, 3, 32}, {1.0F, 0});
  for (const bool is_nchw : {false, true}) {
    const TensorInfo tensor{DType::int8,
                            Image{1, 4000, 100, 32, is_nchw}.shape(),
                            {1.0F, 0},
                            is_nchw ? Layout::nchw : Layout::nhwc};
    const auto plan =
        ConvPlan<std::int8_t>::create(Conv2d{{}, PaddingMode::same}, tensor, weights, {}, tensor);
    ASSERT_TRUE(plan.ok());
    EXPECT_LT(plan->scratch_bytes(), static_cast<std::size_t>(tensor.shape.elements() / 50));
  }
}

TEST(Gemm, ScratchStaysSmallWhereTheInputCouldBeReadInPlace) {
  const std::vector<std::int8_t> codes(std::size_t{4} * 3 * 3 * 63);
  const TensorView weights(codes, {4, 3, 3, 63}, {1.0F, 0});
  for (const Image& image : {Image{64, 1000, 4, 63}, Image{1, 3, 100000, 63}}) {
    for (const Isa isa : vector_tiers()) {
      const auto expect_small = [&](auto code) {
        const TensorInfo input{dtype_of<decltype(code)>, image.shape(), {1.0F, 0}};
        TensorInfo output = input;
        output.shape[3] = 4;
        const auto plan = ConvPlan<decltype(code)>::create(
            Conv2d{{}, PaddingMode::same}, input, weights, {}, output, {Options{}.engine, isa});
        ASSERT_TRUE(plan.ok());
        EXPECT_LT(plan->scratch_bytes(), static_cast<std::size_t>(image.elements() / 10))
            << name(isa);
      };
      expect_small(std::int8_t{});
      expect_small(std::int16_t{});
    }
  }
}

TEST(Gemm, AWindowThatDwarfsTheImageRunsTheReference) {
  Dice dice(1);
  const Conv2d op{{}, PaddingMode::same, Activation::none, {1000000, 1000000}};
  const RandomLayer<std::int8_t, std::int8_t> layer(dice, op, {{1, 4, 4, 8}, {8, 3, 3, 8}}, {});
  const auto plan = layer.plan(op, Isa::best);
  ASSERT_TRUE(plan.ok());
  EXPECT_EQ(plan->isa(), Isa::reference);
  EXPECT_EQ(plan->scratch_bytes(), 0U);
}

TEST(Gemm, SmallDeepImagesGoTapByTap) {
  edges_compared.clear();
  for_seeds(60, [](Dice& dice) {
    Conv2d op{{dice.between(1, 2), dice.between(1, 3)}, PaddingMode::same, dice.activation()};
    op.dilation = {dice.among({1, 1, 3}), dice.among({1, 1, 2})};
    op.groups = dice.among({1, 1, 2});
    const std::int64_t inputs = dice.between(60, 140);
    Image image{dice.between(1, 3), dice.between(1, 5), dice.between(3, 6), inputs * op.groups};
    if (dice.one_in(4)) {
      image = dice.among<Image>(
          {{1, 1, 150, image.channels}, {2, 3, 23, image.channels}, {40, 2, 2, image.channels}});
    }
    Recipe recipe = random_recipe(dice);
    recipe.bias_gain = dice.one_in(8) ? 1e6 : 1;
    recipe.scale_gain = 1 / recipe.bias_gain;
    const Size2 taps{dice.between(2, 5), dice.between(1, 4)};
    const std::int64_t outputs = op.groups * dice.between(5, 40);
    expect_match(dice, op, random_layouts(dice, image, outputs, taps, inputs), recipe);
  });
  for (const Isa isa : vector_tiers()) {
    EXPECT_EQ(edges_compared.count({isa, true}), 1U) << name(isa);
  }
}

TEST(Gemm, NarrowImagesLeaveOutThePaddingOfTheirEdges) {
  edges_compared.clear();
  for_seeds(80, [](Dice& dice) {
    const Size2 taps{dice.between(2, 6), dice.between(2, 6)};
    const std::int64_t inputs = dice.between(1, 30);
    const std::int64_t length = dice.between(20, 170);
    Image image{dice.between(1, 2), dice.between(2, 7), length, inputs};
    if (dice.one_in(2)) {
      std::swap(image.height, image.width);
    }
    Recipe recipe = random_recipe(dice);
    recipe.bias_gain = dice.one_in(8) ? 1e6 : 1;
    recipe.scale_gain = 1 / recipe.bias_gain;
    Conv2d op{{dice.between(1, 2), dice.between(1, 2)}, PaddingMode::same, dice.activation()};
    op.dilation = {dice.among({1, 1, 4}), dice.among({1, 1, 1, 2})};
    op.groups = dice.among({1, 1, 1, 2});
    image.channels *= op.groups;
    const std::int64_t outputs = op.groups * dice.between(2, 20);
    expect_match(dice, op, random_layouts(dice, image, outputs, taps, inputs), recipe);
  });
  for (const Isa isa : vector_tiers()) {
    EXPECT_EQ(edges_compared.count({isa, false}), 1U) << name(isa);
  }
}

}  // namespace
}  // namespace qnpu::test
