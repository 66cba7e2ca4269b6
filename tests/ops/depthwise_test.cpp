#include "ops/random_layer.hpp"
#include "ops/window_support.hpp"

namespace qnpu::window_test {
namespace {

struct DepthwiseLayer {
  DepthwiseConv2d op;
  Size2 window;
  std::int64_t batch = 1;
  Size2 size;
  std::int64_t channels = 1;
  std::int64_t multiplier = 1;
};

test::Recipe any_recipe(Dice& dice) {
  using test::Codes;
  test::Recipe recipe;
  recipe.engine = dice.engine();
  if (dice.one_in(4)) {
    recipe.inputs = dice.among({Codes::extremes, Codes::lowest, Codes::highest});
    recipe.weights = dice.among({Codes::extremes, Codes::lowest, Codes::highest});
  }
  recipe.weight_dtype = dice.one_in(3) ? DType::uint8 : DType::int8;
  recipe.has_weight_zero_points = dice.one_in(3);
  recipe.scale_gain = dice.one_in(10) ? 500 : 1;
  return recipe;
}

/// As `depthwise_conv2d`, or as a `conv2d` with a group for each channel.
template <class In, class Out = In>
void expect_alike(Dice& dice, const DepthwiseLayer& layer) {
  const Layout layout = dice.one_in(8) ? Layout::nchw : Layout::nhwc;
  const std::int64_t outputs = layer.channels * layer.multiplier;
  const auto [height, width] = layer.window;
  const bool is_grouped = dice.one_in(4);
  const test::Shapes shapes{image_shape(layout, layer.batch, layer.size, layer.channels),
                            {is_grouped ? outputs : 1, height, width, is_grouped ? 1 : outputs},
                            is_grouped ? Layout::ohwi : Layout::one_hwo,
                            layout,
                            layout};
  const auto expect = [&](const auto& op) {
    test::RandomLayer<In, Out>(dice, op, shapes, any_recipe(dice)).expect_tiers_match(op);
  };
  const DepthwiseConv2d& op = layer.op;
  if (is_grouped) {
    expect(Conv2d{op.stride, op.padding, op.activation, op.dilation, layer.channels});
  } else {
    expect(op);
  }
}

/// A window that the padded image cannot hold is left out.
void expect_alike_in_any_type(Dice& dice, const DepthwiseLayer& layer) {
  if (!output_size(layer.size, {layer.window, layer.op.stride, layer.op.dilation}, layer.op.padding)
           .ok()) {
    return;
  }
  const std::int64_t roll = dice.between(1, 20);
  if (roll <= 9) {
    expect_alike<std::int8_t>(dice, layer);
  } else if (roll <= 14) {
    expect_alike<std::uint8_t>(dice, layer);
  } else if (roll <= 18) {
    expect_alike<std::int16_t>(dice, layer);
  } else if (roll == 19) {
    expect_alike<std::int8_t, std::int16_t>(dice, layer);
  } else {
    expect_alike<std::int16_t, std::uint8_t>(dice, layer);
  }
}

TEST(DepthwiseKernel, EqualsTheReferenceOnRandomWindows) {
  Dice dice(7);
  for (int i = 0; i < 500; ++i) {
    DepthwiseLayer layer;
    const std::int64_t widest = dice.among<std::int64_t>({3, 5, 9});
    layer.window = {dice.between(1, widest), dice.between(1, widest)};
    layer.op = {{dice.between(1, 3), dice.between(1, 4)}, any_padding(dice), dice.activation()};
    layer.op.dilation = dice.one_in(3) ? Size2{dice.between(1, 3), dice.between(1, 3)} : Size2{};
    layer.multiplier = dice.one_in(4) ? dice.among<std::int64_t>({2, 3, 8, 40}) : 1;
    layer.channels = detail::divide_up(any_channels(dice), layer.multiplier) + dice.between(0, 1);
    layer.batch = dice.between(1, 2);
    const bool is_narrow = layer.channels * layer.multiplier < 9;
    layer.size = {dice.between(1, widest + 3), dice.between(1, is_narrow ? 80 : widest + 3)};
    ASSERT_NO_FATAL_FAILURE(expect_alike_in_any_type(dice, layer)) << i;
  }
}

TEST(DepthwiseKernel, EqualsTheReferenceOnTheUsualWindows) {
  Dice dice(8);
  for (int i = 0; i < 250; ++i) {
    DepthwiseLayer layer;
    const std::int64_t side = dice.among<std::int64_t>({3, 3, 3, 5});
    const std::int64_t stride = dice.between(1, 2);
    layer.window = {side, side};
    layer.op = {{stride, stride}, any_padding(dice), dice.activation()};
    layer.channels = any_channels(dice);
    const bool is_tall = dice.one_in(4);
    layer.size = {dice.between(1, is_tall ? 70 : 8),
                  dice.between(1, (layer.channels < 9 ? 60 : 12) / (is_tall ? 4 : 1))};
    ASSERT_NO_FATAL_FAILURE(expect_alike_in_any_type(dice, layer)) << i;
  }
}

TEST(DepthwiseKernel, EqualsTheReferenceOnStridedPixelsThatPartlyFillTheirBlocks) {
  Dice dice(10);
  for (int i = 0; i < 150; ++i) {
    DepthwiseLayer layer;
    layer.window = dice.among<Size2>({{3, 3}, {3, 3}, {5, 5}, {2, 4}});
    layer.op = {{dice.between(1, 2), dice.between(2, 3)}, any_padding(dice), dice.activation()};
    layer.op.dilation.width = dice.among({1, 1, 2});
    layer.channels = dice.between(17, 100);
    layer.batch = dice.between(1, 2);
    layer.size = {dice.between(1, 8), dice.between(1, 9)};
    ASSERT_NO_FATAL_FAILURE(expect_alike_in_any_type(dice, layer)) << i;
  }
}

TEST(DepthwiseKernel, KeepsSumsBeyondInt32Exact) {
  Dice dice(9);
  const std::vector<std::int16_t> codes = dice.addends<std::int16_t>(4 * 4 * 40);
  const std::vector<std::int8_t> filter = dice.addends<std::int8_t>(3 * 3 * 40);
  const TensorView input(codes, {1, 4, 4, 40}, QuantParams(0x1p-10F, 0));
  const TensorInfo output{DType::int16, {1, 2, 2, 40}, QuantParams(4.0F, 0)};
  for (const std::int64_t size : {detail::power_of_two(31) - 1, -detail::power_of_two(33)}) {
    const std::vector<std::int64_t> bias(40, size);
    const auto create = [&](Isa isa) {
      return ConvPlan<std::int16_t>::create(
          DepthwiseConv2d{}, input, TensorView(filter, {1, 3, 3, 40}, QuantParams(0x1p-7F, 0)),
          TensorView(bias, {40}), output, {Engine::tflite(), isa});
    };
    EXPECT_TRUE(agree_in_vectors<std::int16_t>(dice, create, input, output.shape, true)) << size;
  }
}

TEST(DepthwiseKernel, NeedsAFewRowsOfScratch) {
  const std::vector<std::int8_t> filter(3 * 3 * 8);
  const TensorInfo image{DType::int8, {2, 4000, 1000, 8}, QuantParams(1.0F, 0)};
  const auto plan = ConvPlan<std::int8_t>::create(
      DepthwiseConv2d{{1, 1}, PaddingMode::same}, image,
      TensorView(filter, {1, 3, 3, 8}, QuantParams(0.01F, 0)), {}, image);
  ASSERT_TRUE(plan.ok());
  EXPECT_LT(plan->scratch_bytes(), 12U * 8000U);
}

}  // namespace
}  // namespace qnpu::window_test
