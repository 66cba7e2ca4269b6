#include "qnpu/ops/unary.hpp"

#include <numeric>

#include "ops/elementwise_support.hpp"
#include "qnpu/spec/join.hpp"

namespace qnpu::elementwise_test {
namespace {

template <class In, class Out>
void expect_unary_exact(double least_share) {
  Dice dice(21);
  Tally tally;
  for (int length = 0; length <= 300; ++length) {
    const std::vector<In> codes = dice.codes<In>(length);
    const int middle = -4 + 8 * (static_cast<int>(sizeof(In)) - static_cast<int>(sizeof(Out)));
    // One draw a statement, so that every compiler makes them in the same order.
    const std::int32_t from_zero_point = dice.zero_point<In>();
    const QuantParams from(dice.scale(-7, -2), from_zero_point);
    const std::int32_t to_zero_point = dice.zero_point<Out>();
    const QuantParams to(dice.scale(middle - 2, middle + 2), to_zero_point);
    const auto agree = [&](const auto& op) {
      return unary_tiers_agree<UnaryPlan, Out, In, Out>(dice, tally, dice.engine_or_formula(), op,
                                                        codes, {length}, from, to);
    };
    switch (length % (sizeof(In) == sizeof(Out) ? 5 : 3)) {
      case 0:
        ASSERT_TRUE(
            agree(Relu{dice.among({Activation::none, Activation::relu, Activation::relu6})}));
        break;
      case 1:
        ASSERT_TRUE(agree(LeakyRelu{dice.scale(-6, 1) * (dice.one_in(3) ? -1.0F : 1.0F)}));
        break;
      case 2:
        ASSERT_TRUE(agree(Clip{{-dice.scale(0, 4), dice.scale(0, 4)}}));
        break;
      case 3:
        ASSERT_TRUE(agree(Sigmoid{}));
        break;
      default:
        ASSERT_TRUE(agree(ConcatRescale{}));
    }
  }
  tally.expect_in_vectors(least_share);
}

TEST(Unary, EveryTierGivesTheReferenceCodesAtEveryLength) {
  expect_unary_exact<std::int8_t, std::int8_t>(1);
  expect_unary_exact<std::uint8_t, std::uint8_t>(1);
  expect_unary_exact<std::int16_t, std::int16_t>(0.85);
  expect_unary_exact<std::int8_t, std::int16_t>(0.9);
}

/// Returns how many of the tables were mirrored.
template <class Code>
int expect_byte_curves_exact() {
  Dice dice(24);
  Tally tally;
  std::vector<Code> codes(256);
  std::iota(codes.begin(), codes.end(), 0);
  int mirrored = 0;
  for (int trial = 0; trial < 400; ++trial) {
    const QuantParams from(trial % 8 == 0 ? dice.scale(-40, 40) : dice.scale(-6, -2),
                           dice.zero_point<Code>());
    const Engine engine = dice.one_in(2) ? Engine::tflite() : dice.engine_or_formula();
    const auto check = [&](const auto& op, QuantParams to) {
      to = dice.one_in(4) ? QuantParams(dice.scale(-18, 0), dice.zero_point<Code>()) : to;
      const auto params =
          derive(op, {dtype_of<Code>, {256}, from}, {dtype_of<Code>, {256}, to}, engine);
      if (!params.ok()) {
        return;
      }
      std::uint8_t table[256];
      detail::tabulate<Code>(*params, table);
      for (const Code code : codes) {
        ASSERT_EQ(static_cast<Code>(table[static_cast<std::uint8_t>(code)]),
                  reference::unary_code(*params, code))
            << "trial " << trial;
      }
      simd::MirroredTable half;
      detail::find_mirror(table, std::is_signed_v<Code>, from.zero_point(), half);
      mirrored += half.quarters != 0 ? 1 : 0;
      EXPECT_TRUE((unary_tiers_agree<UnaryPlan, Code, Code>(dice, tally, engine, op, codes, {256},
                                                            from, to)));
    };
    check(Sigmoid{}, {0x1p-8F, detail::lowest<Code>});
    check(Tanh{}, {0x1p-7F, detail::lowest<Code> + 128});
  }
  tally.expect_in_vectors(1);
  return mirrored;
}

TEST(Unary, ByteCurvesGiveEveryCodeItsReferenceAndAreOftenMirrored) {
  EXPECT_GE(expect_byte_curves_exact<std::int8_t>(), 250);
  EXPECT_GE(expect_byte_curves_exact<std::uint8_t>(), 250);
}

TEST(Unary, Int16CurvesGiveTheReferenceCodes) {
  Dice dice(22);
  Tally tally;
  const QuantParams to(0x1p-15F, 0);
  for (int exponent = -40; exponent <= 4; ++exponent) {
    const std::vector<std::int16_t> codes = dice.codes<std::int16_t>(333);
    const QuantParams from(dice.scale(exponent, exponent), 0);
    const auto agree = [&](const auto& op) {
      return unary_tiers_agree<UnaryPlan, std::int16_t, std::int16_t>(dice, tally, Engine::tflite(),
                                                                      op, codes, {333}, from, to);
    };
    ASSERT_TRUE(agree(Sigmoid{})) << from.scale();
    ASSERT_TRUE(agree(Tanh{})) << from.scale();
  }
  tally.expect_in_vectors(1);
}

TEST(Unary, OneCallOnAFewCodesGivesWhatTheTableHolds) {
  Dice dice(23);
  const std::vector<std::int8_t> codes = dice.codes<std::int8_t>(200);
  const QuantParams from(0.05F, -3);
  const QuantParams to(0x1p-8F, -128);
  std::vector<std::int8_t> whole(codes.size());
  ASSERT_TRUE(sigmoid(TensorView(codes, {200}, from), TensorView(whole, {200}, to)).ok());
  std::vector<std::int8_t> few(20);
  ASSERT_TRUE(sigmoid(TensorView(codes, {20}, from), TensorView(few, {20}, to)).ok());
  EXPECT_TRUE(same_bits(whole.data(), few));
}

}  // namespace
}  // namespace qnpu::elementwise_test
