#include "qnpu/ops/softmax.hpp"

#include "ops/elementwise_support.hpp"

namespace qnpu::elementwise_test {
namespace {

template <class In, class Out>
void expect_softmax_exact(int depth_step) {
  Dice dice(31);
  Tally tally;
  constexpr bool from_bytes = sizeof(In) == 1;
  const QuantParams to =
      from_bytes ? QuantParams(sizeof(Out) == 1 ? 0x1p-8F : 0x1p-16F, detail::lowest<Out>)
                 : QuantParams(0x1p-15F, 0);
  std::vector<Shape> shapes = {{150, 2},  {70, 21},  {3, 512}, {3, 513},
                               {2, 1024}, {2, 2100}, {1, 9000}};
  for (int depth = 0; depth <= 300; depth += depth_step) {
    shapes.push_back({dice.between(1, 4), depth});
  }
  for (const Shape& shape : shapes) {
    const int middle = from_bytes ? -6 : -12;
    const QuantParams from(dice.scale(middle - 7, middle + 7), dice.zero_point<In>());
    const Engine engine = Engine::tflite().with_rounding(dice.among(all_roundings));
    ASSERT_TRUE((unary_tiers_agree<SoftmaxPlan, Out, In, Out>(
        dice, tally, engine, Softmax{dice.scale(-1, 0)}, dice.codes<In>(shape.elements()), shape,
        from, to)));
  }
  tally.expect_in_vectors(1);
}

TEST(Softmax, EveryTierGivesTheReferenceCodesAtEveryDepth) {
  expect_softmax_exact<std::int8_t, std::int8_t>(1);
  expect_softmax_exact<std::uint8_t, std::uint8_t>(7);
  expect_softmax_exact<std::int8_t, std::int16_t>(7);
  expect_softmax_exact<std::int16_t, std::int16_t>(3);
}

template <class Code>
void expect_many_rows_exact(int depth_step) {
  Dice dice(34);
  Tally tally;
  for (int depth = 3; depth <= 130; depth += depth_step) {
    const Shape shape{dice.between(2000, 5000) / depth + 16, depth};
    std::vector<Code> codes = dice.codes<Code>(shape.elements());
    // Few different codes make equal shares, and the same rounding in every term.
    const int mask = dice.among({-1, -1, 0x81, 0x1f});
    for (Code& code : codes) {
      code = static_cast<Code>(code & mask);
    }
    ASSERT_TRUE((unary_tiers_agree<SoftmaxPlan, Code, Code, Code>(
        dice, tally, Engine::tflite(), Softmax{}, codes, shape, {dice.scale(-9, 0), 0},
        {0x1p-8F, detail::lowest<Code>})));
  }
  tally.expect_in_vectors(1);
}

/// Wide tiers estimate these.
TEST(Softmax, ManyShortRowsGiveTheReferenceCodes) {
  expect_many_rows_exact<std::int8_t>(1);
  expect_many_rows_exact<std::uint8_t>(5);
}

/// An int16 output shows more of each power's bits, and pairs of codes show every power.
TEST(Softmax, EveryDistanceGivesTheReferenceCodesAtAnyScale) {
  Dice dice(32);
  Tally tally;
  std::vector<std::int8_t> codes;
  for (int code = -128; code < 128; ++code) {
    codes.insert(codes.end(), {127, static_cast<std::int8_t>(code)});
  }
  for (int exponent = -62; exponent <= 8; ++exponent) {
    ASSERT_TRUE((unary_tiers_agree<SoftmaxPlan, std::int16_t, std::int8_t, std::int16_t>(
        dice, tally, Engine::tflite(), Softmax{}, codes, {256, 2},
        {dice.scale(exponent, exponent), 0}, {0x1p-16F, -32768})));
  }
  tally.expect_in_vectors(1);
}

TEST(Softmax, VectorExponentialsHaveEveryBitOfTheReference) {
  Dice dice(33);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::int32_t> values(256);
    std::vector<std::int32_t> expected;
    for (std::int32_t& value : values) {
      value = -((dice.bits() & detail::highest<std::int32_t>) >> dice.between(0, 31));
      expected.push_back(reference::exp_of_negative(value, 5));
    }
    for (const Isa isa : vector_tiers()) {
      std::vector<std::int32_t> powers = values;
      with_tier(isa, [&](auto tier) { simd::exponentiate<decltype(tier)>(powers.data()); });
      ASSERT_EQ(powers, expected) << name(isa);
    }
  }
}

}  // namespace
}  // namespace qnpu::elementwise_test
