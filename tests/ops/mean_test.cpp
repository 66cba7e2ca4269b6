#include "qnpu/ops/mean.hpp"

#include "ops/window_support.hpp"
#include "support/engines.hpp"

namespace qnpu::window_test {
namespace {

template <class In, class Out = In>
testing::AssertionResult averages_alike(Dice& dice, const Shape& shape, const Mean& op) {
  Engine engine = dice.engine();
  const bool has_mean =
      choose_rule(engine, "mean", Mean::signature.words, dtype_of<In>, {true}).ok();
  engine = has_mean ? engine : Engine::tflite();
  const std::vector<In> codes = dice.addends<In>(shape.elements());
  const TensorView input(codes, shape, any_quant<In>(dice, 0.125F));
  const QuantParams quant = any_quant<Out>(dice, dice.among({0.125F, 0.125F, 0.5F, 0.0078125F}));
  const TensorInfo output{dtype_of<Out>, *output_shape(op, input), quant};
  const auto create = [&](Isa isa) {
    return MeanPlan<In, Out>::create(op, input, output, {engine, isa});
  };
  const bool may_overflow = sizeof(In) == 2 && shape.elements() > 32768;
  return agree_in_vectors<Out>(dice, create, input, output.shape, may_overflow);
}

testing::AssertionResult averages_alike_in_any_type(Dice& dice, const Shape& shape,
                                                    const Mean& op) {
  switch (dice.between(0, 7)) {
    case 0:
      return averages_alike<std::int16_t>(dice, shape, op);
    case 1:
      return averages_alike<std::int8_t, std::int16_t>(dice, shape, op);
    case 2:
      return averages_alike<std::int16_t, std::uint8_t>(dice, shape, op);
    case 3:
    case 4:
      return averages_alike<std::uint8_t>(dice, shape, op);
    default:
      return averages_alike<std::int8_t>(dice, shape, op);
  }
}

TEST(MeanPlan, EqualsTheReferenceOnRandomAxes) {
  Dice dice(4);
  for (int i = 0; i < 900; ++i) {
    Shape shape = Dims::filled(static_cast<int>(dice.between(0, max_rank)), 1);
    Mean op{{}, dice.one_in(2)};
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      const std::int64_t most = dice.among<std::int64_t>({3, 8, 40, 300});
      shape[axis] = dice.between(1, detail::smaller(most, 6000 / shape.elements()));
      if (dice.one_in(2)) {
        op.axes.push_back(axis);
      }
    }
    ASSERT_TRUE(averages_alike_in_any_type(dice, shape, op)) << i;
  }
}

template <class T>
testing::AssertionResult rescales_every_sum(Dice& dice, std::int64_t cells) {
  const std::vector<T> codes = codes_of_every_sum<T>(cells);
  const Shape shape{255 * cells + 1};
  const Engine engine = dice.engine();
  const TensorView input(codes, {cells, shape[0]}, any_quant<T>(dice, 0.125F));
  const TensorInfo output{dtype_of<T>, shape, any_quant<T>(dice, dice.among({0.125F, 0.03F}))};
  const auto create = [&](Isa isa) {
    return MeanPlan<T>::create({{0}}, input, output,
                               {test::has_rule(engine, "mean") ? engine : Engine::tflite(), isa});
  };
  return agree_in_vectors<T>(dice, create, input, shape);
}

TEST(MeanPlan, RescalesEverySumOfAFewCodesExactly) {
  Dice dice(11);
  for (int i = 0; i < 80; ++i) {
    const std::int64_t cells = i < 2 ? 49 : dice.between(2, 12);
    ASSERT_TRUE(i % 2 == 0 ? rescales_every_sum<std::int8_t>(dice, cells)
                           : rescales_every_sum<std::uint8_t>(dice, cells))
        << i;
  }
}

TEST(MeanPlan, EqualsTheReferenceOnAlternateAxes) {
  Dice dice(5);
  for (int i = 0; i < 24; ++i) {
    const Shape shape{2, 3, 2, 3, dice.between(2, 4), dice.between(2, 70)};
    const Mean op{dice.one_in(2) ? Dims{0, 2, 4} : Dims{1, 3, 5}};
    ASSERT_TRUE(averages_alike_in_any_type(dice, shape, op)) << i;
  }
}

TEST(MeanPlan, EqualsTheReferenceOnLongAxes) {
  Dice dice(6);
  const Shape shapes[] = {
      {1, 70001, 1}, {1, 10007, 3}, {1, 5, 30000}, {1, 129, 1100}, {9000, 3, 1}};
  for (const Shape& shape : shapes) {
    EXPECT_TRUE(averages_alike<std::int8_t>(dice, shape, {{1}})) << shape[1];
    EXPECT_TRUE(averages_alike<std::int16_t>(dice, shape, {{1}})) << shape[1];
  }
}

}  // namespace
}  // namespace qnpu::window_test
