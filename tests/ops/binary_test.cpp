#include "qnpu/ops/binary.hpp"

#include "ops/elementwise_support.hpp"

namespace qnpu::elementwise_test {
namespace {

/// Add, sub or mul, with random scales, zero points and activation.
template <class In, class Out>
::testing::AssertionResult binary_tiers_agree(Draw& draw, Tally& tally, const Engine& engine,
                                              const std::vector<In>& left, const Shape& left_shape,
                                              const std::vector<In>& right,
                                              const Shape& right_shape) {
  const int kind = draw.between(0, 2);
  const int spread = draw.one_in(12) ? 30 : 2;
  const int narrowing = 8 * (static_cast<int>(sizeof(In)) - static_cast<int>(sizeof(Out)));
  const int middle = narrowing + (kind == 2 ? 8 * static_cast<int>(sizeof(In)) - 7 : -4);
  const Shape shape = *broadcast_shapes(left_shape, right_shape);
  const TensorInfo first{dtype_of<In>, left_shape, {draw.scale(-6, -4), draw.zero_point<In>()}};
  const TensorInfo second{
      dtype_of<In>, right_shape, {draw.scale(-5 - spread, -5 + spread), draw.zero_point<In>()}};
  const TensorInfo output{
      dtype_of<Out>,
      shape,
      {draw.scale(middle - spread - (kind == 2 ? 4 : 0), middle + 1), draw.zero_point<Out>()}};
  const int low = draw.between(-100, 100);
  const FusedActivation codes(low, std::max(low, 0) + draw.between(0, 150));
  const FusedActivation activation =
      draw.one_in(3) ? draw.among<FusedActivation>({Activation::relu, Activation::relu6, codes})
                     : FusedActivation();
  const auto create = [&](const Options& options) {
    using Plan = BinaryPlan<In, Out>;
    if (kind == 2) {
      return Plan::create(Mul{activation}, first, second, output, options);
    }
    return kind == 0 ? Plan::create(Add{activation}, first, second, output, options)
                     : Plan::create(Sub{activation}, first, second, output, options);
  };
  const Tight<In> rights(right, draw.between(0, 3));
  const auto run = [&](const auto& plan, const In* lefts, Out* target, Part part) {
    return plan.run({lefts, left_shape}, {rights.data(), right_shape}, {target, shape}, {}, part);
  };
  return tiers_agree<Out>(draw, tally, engine, left, shape.elements(), create, run)
         << ", kind " << kind;
}

template <class In, class Out>
void expect_binary_exact(int first_length, double least_share) {
  Draw draw(11);
  Tally tally;
  for (int length = first_length; length <= 300; ++length) {
    ASSERT_TRUE((binary_tiers_agree<In, Out>(draw, tally, draw.engine(), draw.codes<In>(length),
                                             {length}, draw.codes<In>(length), {length})));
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
  Draw draw(12);
  Tally tally;
  std::vector<Code> codes(256);
  for (std::size_t i = 0; i < codes.size(); ++i) {
    codes[i] = static_cast<Code>(i);
  }
  for (const Engine& engine : {Engine::tflite(), Engine::tflite(), Engine::xnnpack(),
                               Engine::onnxruntime(), Engine::pytorch_fbgemm()}) {
    ASSERT_TRUE(
        (binary_tiers_agree<Code, Code>(draw, tally, engine, codes, {256, 1}, codes, {256})));
  }
  tally.expect_in_vectors(1);
}

TEST(Binary, EveryPairOfBytesGivesTheReferenceCode) {
  expect_every_pair_exact<std::int8_t>();
  expect_every_pair_exact<std::uint8_t>();
}

template <class Code>
void expect_broadcasts_exact() {
  Draw draw(13);
  Tally tally;
  for (int trial = 0; trial < 80; ++trial) {
    Shape shapes[2];
    const std::int64_t most = trial % 8 == 0 ? 30000 : 1000;
    std::int64_t elements = 1;
    for (int axis = draw.between(0, max_rank); axis > 0; --axis) {
      std::int64_t extent = draw.among({1, 2, 3, 4, 7, 19, 64, 300, 9000});
      extent = elements * extent <= most ? extent : 1;
      elements *= extent;
      const int stretched = draw.between(0, 2);
      for (int side = 0; side < 2; ++side) {
        if (stretched != side || !shapes[side].empty() || draw.one_in(2)) {
          shapes[side].push_back(stretched == side ? 1 : extent);
        }
      }
    }
    ASSERT_TRUE((binary_tiers_agree<Code, Code>(draw, tally, Engine::tflite(),
                                                draw.codes<Code>(shapes[0].elements()), shapes[0],
                                                draw.codes<Code>(shapes[1].elements()), shapes[1])))
        << ", trial " << trial;
  }
  const std::pair<Shape, Shape> large[] = {
      {{3000, 3}, {3}},    {{3000, 1}, {3000, 3}},     {{2, 9001}, {2, 1}},
      {{9001}, {2, 9001}}, {{2, 700, 13}, {2, 1, 13}}, {{1500, 1, 3}, {1500, 2, 3}}};
  for (const auto& [left, right] : large) {
    ASSERT_TRUE((binary_tiers_agree<Code, Code>(draw, tally, Engine::tflite(),
                                                draw.codes<Code>(left.elements()), left,
                                                draw.codes<Code>(right.elements()), right)));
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
