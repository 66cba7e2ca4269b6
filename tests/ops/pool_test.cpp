#include "qnpu/ops/pool.hpp"

#include "ops/window_support.hpp"
#include "support/engines.hpp"

namespace qnpu::window_test {
namespace {

Engine averaging_engine(Dice& dice) {
  Engine engine = dice.among({Engine::tflite(), Engine::tflite(), Engine::onnxruntime(),
                              Engine::pytorch_fbgemm(), Engine::pytorch_qnnpack()});
  if (dice.one_in(3) && test::has_rule(engine, "avg_pool2d", "divide_away")) {
    static constexpr Rule divisions[] = {{Provenance::read, "avg_pool2d", "divide_up"},
                                         {Provenance::read, "avg_pool2d", "divide_even"},
                                         {Provenance::read, "avg_pool2d", "divide_toward_zero"},
                                         {Provenance::read, "avg_pool2d", "divide_floor"}};
    engine.own_rules = {divisions + dice.between(0, 3), 1};
  }
  return engine;
}

/// A window that the padded image cannot hold is no case, and passes.
template <class T>
testing::AssertionResult pools_alike(Dice& dice, const Pool2d& op, std::int64_t batch, Size2 size,
                                     std::int64_t channels, bool may_fall_back = false) {
  const Engine engine = averaging_engine(dice);
  const Layout layout = dice.one_in(3) ? Layout::nchw : Layout::nhwc;
  const Shape shape = image_shape(layout, batch, size, channels);
  const std::vector<T> codes = dice.addends<T>(shape.elements());
  const TensorView input(codes, shape, any_quant<T>(dice, 0.125F), layout);
  const Result<PoolParams> geometry = geometry_of(op, input);
  if (!geometry.ok()) {
    return testing::AssertionSuccess();
  }
  const Layout output_layout = dice.one_in(8) ? dice.among({Layout::nchw, Layout::nhwc}) : layout;
  const bool rescales =
      op.kind == PoolKind::average && test::has_rule(engine, "avg_pool2d", "sum_reals");
  const TensorInfo output{
      dtype_of<T>, image_shape(output_layout, batch, geometry->output.size(), channels),
      rescales && dice.one_in(2) ? any_quant<T>(dice, 0.125F) : input.quant, output_layout};
  const auto create = [&](Isa isa) {
    return PoolPlan<T>::create(op, input, output, {engine, isa});
  };
  return agree_in_vectors<T>(dice, create, input, output.shape,
                             may_fall_back || test::has_rule(engine, "avg_pool2d", "divide_even"));
}

template <class... Arguments>
testing::AssertionResult pools_alike_in_any_type(Dice& dice, const Arguments&... arguments) {
  if (dice.one_in(4)) {
    return pools_alike<std::int16_t>(dice, arguments...);
  }
  return dice.one_in(2) ? pools_alike<std::int8_t>(dice, arguments...)
                        : pools_alike<std::uint8_t>(dice, arguments...);
}

PoolKind any_kind(Dice& dice) {
  return dice.one_in(3) ? PoolKind::maximum : PoolKind::average;
}

TEST(PoolPlan, EqualsTheReferenceOnRandomWindows) {
  Dice dice(1);
  for (int i = 0; i < 700; ++i) {
    const std::int64_t widest = dice.among<std::int64_t>({3, 3, 5, 13});
    const Pool2d op{any_kind(dice),
                    {dice.between(1, widest), dice.between(1, widest)},
                    {dice.between(1, 3), dice.between(1, 4)},
                    any_padding(dice),
                    dice.activation(),
                    dice.one_in(3),
                    dice.one_in(3)};
    const std::int64_t channels = any_channels(dice);
    const Size2 size{dice.between(1, widest + 3), dice.between(1, channels < 5 ? 90 : widest + 3)};
    ASSERT_TRUE(pools_alike_in_any_type(dice, op, dice.between(1, 2), size, channels)) << i;
  }
}

TEST(PoolPlan, EqualsTheReferenceOnTheUsualWindows) {
  Dice dice(10);
  for (int i = 0; i < 400; ++i) {
    const std::int64_t side = dice.between(2, 3);
    const std::int64_t stride = dice.between(1, 3);
    const PoolKind kind = dice.one_in(2) ? PoolKind::average : PoolKind::maximum;
    const Pool2d op{
        kind, {side, side}, {stride, stride}, any_padding(dice), dice.activation(), dice.one_in(3)};
    const Size2 size{dice.between(1, 6), dice.between(1, dice.one_in(4) ? 40 : 8)};
    const std::int64_t channels = dice.between(1, dice.one_in(2) ? 32 : 140);
    ASSERT_TRUE(pools_alike_in_any_type(dice, op, dice.between(1, 2), size, channels)) << i;
  }
}

TEST(PoolPlan, EqualsTheReferenceOnGlobalWindows) {
  Dice dice(2);
  for (int i = 0; i < 300; ++i) {
    const std::int64_t channels = any_channels(dice);
    const std::int64_t side = channels < 5 ? 40 : 13;
    const Size2 size{dice.between(1, side), dice.between(1, side)};
    ASSERT_TRUE(pools_alike_in_any_type(dice, Pool2d{any_kind(dice), size}, dice.between(1, 3),
                                        size, channels))
        << i;
  }
}

TEST(PoolPlan, EqualsTheReferenceOnRowsOfSeveralTiles) {
  Dice dice(3);
  for (int i = 0; i < 24; ++i) {
    const std::int64_t width = dice.among<std::int64_t>({2, 3, 40});
    const Pool2d op{any_kind(dice), {2, width}, {1, dice.one_in(2) ? width : 2}, any_padding(dice)};
    const std::int64_t channels = dice.among<std::int64_t>({1, 3, 70});
    const Size2 size{2, 18000 / channels / width * width};
    ASSERT_TRUE(pools_alike_in_any_type(dice, op, 1, size, channels)) << i;
  }
}

TEST(PoolPlan, EqualsTheReferenceOnWideWindowsThatLieInPadding) {
  Dice dice(4);
  for (int i = 0; i < 12; ++i) {
    const std::int64_t width = dice.between(32, 70);
    Pool2d op{PoolKind::average, {2, width}, {2, width}, Padding{2, 0, 2, 0}};
    op.count_include_pad = true;
    ASSERT_TRUE(pools_alike_in_any_type(dice, op, 1, Size2{2, 300 * width}, 1)) << i;
  }
}

template <class T>
testing::AssertionResult divides_every_sum(std::int64_t cells) {
  Dice dice(1);
  const std::int64_t sums = 255 * cells + 1;
  const std::vector<T> codes = codes_of_every_sum<T>(cells);
  const TensorView input(codes, {1, cells, 1, sums});
  const TensorInfo output{dtype_of<T>, {1, 1, 1, sums}};
  const auto create = [&](Isa isa) {
    return PoolPlan<T>::create({PoolKind::average, {cells, 1}}, input, output,
                               {Engine::tflite(), isa});
  };
  return agree_in_vectors<T>(dice, create, input, output.shape);
}

TEST(PoolPlan, DividesEverySumOfASmallWindowExactly) {
  for (const std::int64_t cells :
       {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 15, 16, 20, 25, 36, 49, 64, 100}) {
    EXPECT_TRUE(divides_every_sum<std::int8_t>(cells)) << cells;
    EXPECT_TRUE(divides_every_sum<std::uint8_t>(cells)) << cells;
  }
}

TEST(PoolPlan, RunsTheReferenceWhereASumCouldOverflow) {
  const Size2 size{300, 300};
  const auto plan = PoolPlan<std::int16_t>::create(
      {PoolKind::average, size}, {DType::int16, {1, 300, 300, 1}}, {DType::int16, {1, 1, 1, 1}});
  ASSERT_TRUE(plan.ok());
  EXPECT_EQ(plan->isa(), Isa::reference);
}

TEST(PoolPlan, NeedsLittleScratchForAHugeImage) {
  for (const Layout layout : {Layout::nhwc, Layout::nchw}) {
    const auto plan = PoolPlan<std::int8_t>::create(
        {PoolKind::average, {3, 3}, {2, 2}, PaddingMode::same},
        {DType::int8, image_shape(layout, 2, {4000, 6000}, 64), {}, layout},
        {DType::int8, image_shape(layout, 2, {2000, 3000}, 64), {}, layout});
    ASSERT_TRUE(plan.ok());
    EXPECT_LT(plan->scratch_bytes(), 65536U);
  }
}

}  // namespace
}  // namespace qnpu::window_test
