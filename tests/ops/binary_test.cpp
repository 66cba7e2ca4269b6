#include "qnpu/ops/binary.hpp"

#include "ops/elementwise_support.hpp"

namespace qnpu::elementwise_test {
namespace {

/// Add, sub or mul, with random scales, zero points and activation.
template <class In, class Out>
::testing::AssertionResult binary_tiers_agree(Dice& dice, Tally& tally, const Engine& engine,
                                              const std::vector<In>& left, const Shape& left_shape,
                                              const std::vector<In>& right,
                                              const Shape& right_shape) {
  const int kind = dice.between(0, 2);
  const int spread = dice.one_in(12) ? 30 : 2;
  const int narrowing = 8 * (static_cast<int>(sizeof(In)) - static_cast<int>(sizeof(Out)));
  const int middle = narrowing + (kind == 2 ? 8 * static_cast<int>(sizeof(In)) - 7 : -4);
  const Shape shape = *broadcast_shapes(left_shape, right_shape);
  const TensorInfo first{dtype_of<In>, left_shape, {dice.scale(-6, -4), dice.zero_point<In>()}};
  const TensorInfo second{
      dtype_of<In>, right_shape, {dice.scale(-5 - spread, -5 + spread), dice.zero_point<In>()}};
  const TensorInfo output{
      dtype_of<Out>,
      shape,
      {dice.scale(middle - spread - (kind == 2 ? 4 : 0), middle + 1), dice.zero_point<Out>()}};
  const FusedActivation activation = dice.activation();
  const auto create = [&](const Options& options) {
    using Plan = BinaryPlan<In, Out>;
    if (kind == 2) {
      return Plan::create(Mul{activation}, first, second, output, options);
    }
    return kind == 0 ? Plan::create(Add{activation}, first, second, output, options)
                     : Plan::create(Sub{activation}, first, second, output, options);
  };
  const Tight<In> rights(right, dice.between(0, 3));
  const auto run = [&](const auto& plan, const In* lefts, Out* target, Buffer, Part part) {
    return plan.run({lefts, left_shape}, {rights.data(), right_shape}, {target, shape}, {}, part);
  };
  return agree_for_engine<Out>(dice, tally, engine, left, shape.elements(), create, run)
         << ", kind " << kind;
}

template <class In, class Out>
void expect_binary_exact(int first_length, double least_share) {
  Dice dice(11);
  Tally tally;
  for (int length = first_length; length <= 300; ++length) {
    ASSERT_TRUE(
        (binary_tiers_agree<In, Out>(dice, tally, dice.engine_or_formula(), dice.codes<In>(length),
                                     {length}, dice.codes<In>(length), {length})));
  }
  tally.expect_in_vectors(least_share);
}

TEST(Binary, EveryTierGivesTheReferenceCodesAtEveryLength) {
  expect_binary_exact<std::int8_t, std::int8_t>(0, 0.95);
  expect_binary_exact<std::uint8_t, std::uint8_t>(0, 0.95);
  expect_binary_exact<std::int16_t, std::int16_t>(0, 0.7);
  expect_binary_exact<std::int8_t, std::int16_t>(250, 0.95);
  expect_binary_exact<std::int16_t, std::int8_t>(250, 0.6);
}

template <class Code>
void expect_every_pair_exact() {
  Dice dice(12);
  Tally tally;
  std::vector<Code> codes(256);
  for (std::size_t i = 0; i < codes.size(); ++i) {
    codes[i] = static_cast<Code>(i);
  }
  for (const Engine& engine : {Engine::tflite(), Engine::tflite(), Engine::xnnpack(),
                               Engine::onnxruntime(), Engine::pytorch_fbgemm()}) {
    ASSERT_TRUE(
        (binary_tiers_agree<Code, Code>(dice, tally, engine, codes, {256, 1}, codes, {256})));
  }
  tally.expect_in_vectors(1);
}

TEST(Binary, EveryPairOfBytesGivesTheReferenceCode) {
  expect_every_pair_exact<std::int8_t>();
  expect_every_pair_exact<std::uint8_t>();
}

template <class Code>
void expect_broadcasts_exact() {
  Dice dice(13);
  Tally tally;
  for (int trial = 0; trial < 80; ++trial) {
    Shape shapes[2];
    const std::int64_t most = trial % 8 == 0 ? 30000 : 1000;
    std::int64_t elements = 1;
    for (int axis = dice.between(0, max_rank); axis > 0; --axis) {
      std::int64_t extent = dice.among({1, 2, 3, 4, 7, 19, 64, 300, 9000});
      extent = elements * extent <= most ? extent : 1;
      elements *= extent;
      const int stretched = dice.between(0, 2);
      for (int side = 0; side < 2; ++side) {
        if (stretched != side || !shapes[side].empty() || dice.one_in(2)) {
          shapes[side].push_back(stretched == side ? 1 : extent);
        }
      }
    }
    ASSERT_TRUE((binary_tiers_agree<Code, Code>(dice, tally, Engine::tflite(),
                                                dice.codes<Code>(shapes[0].elements()), shapes[0],
                                                dice.codes<Code>(shapes[1].elements()), shapes[1])))
        << ", trial " << trial;
  }
  const std::pair<Shape, Shape> large[] = {
      {{3000, 3}, {3}},    {{3000, 1}, {3000, 3}},     {{2, 9001}, {2, 1}},
      {{9001}, {2, 9001}}, {{2, 700, 13}, {2, 1, 13}}, {{1500, 1, 3}, {1500, 2, 3}}};
  for (const auto& [left, right] : large) {
    ASSERT_TRUE((binary_tiers_agree<Code, Code>(dice, tally, Engine::tflite(),
                                                dice.codes<Code>(left.elements()), left,
                                                dice.codes<Code>(right.elements()), right)));
  }
  tally.expect_in_vectors(0.8);
}

TEST(Binary, EveryBroadcastGivesTheReferenceCodes) {
  expect_broadcasts_exact<std::int8_t>();
  expect_broadcasts_exact<std::int16_t>();
}

TEST(Binary, EitherInputMayBeTheOutputWhileTheOtherBroadcasts) {
  const QuantParams quant{1, 0};
  const std::vector<std::int8_t> row = {10, 20};
  std::vector<std::int8_t> codes = {1, 2, 3, 4};
  const TensorView repeated(row.data(), {2}, quant);
  const TensorView both(codes.data(), {2, 2}, quant);
  ASSERT_TRUE(add(both, repeated, both).ok());
  ASSERT_TRUE(add(repeated, both, both).ok());
  EXPECT_EQ(codes, (std::vector<std::int8_t>{21, 42, 23, 44}));
  EXPECT_FALSE(add(TensorView(codes.data(), {2}, quant), both, both).ok());
}

}  // namespace
}  // namespace qnpu::elementwise_test
