#include "qnpu/kernels/binary/plan.hpp"

#include <map>
#include <set>

#include "ops/elementwise_support.hpp"
#include "qnpu/ops/binary.hpp"

namespace qnpu::elementwise_test {
namespace {

using Method = simd::PackedBinary::Method;

struct Scales {
  float left;
  float right;
  float output;
};

/// Compares an operator with the reference on all 65,536 pairs of codes, and counts its methods.
template <class Code>
class EveryPair {
 public:
  explicit EveryPair(Dice& dice) : dice_(dice), lefts_(65536), rights_(65536) {
    for (std::size_t i = 0; i < lefts_.size(); ++i) {
      lefts_[i] = static_cast<Code>(i / 256);
      rights_[i] = static_cast<Code>(i);
    }
  }

  template <class Op>
  ::testing::AssertionResult agrees(Scales scales, const Engine& engine) {
    const Shape shape{65536};
    const TensorInfo left{dtype_of<Code>, shape, {scales.left, dice_.zero_point<Code>()}};
    const TensorInfo right{dtype_of<Code>, shape, {scales.right, dice_.zero_point<Code>()}};
    const TensorInfo output{dtype_of<Code>, shape, {scales.output, dice_.zero_point<Code>()}};
    const Op op{dice_.one_in(4) ? Activation::relu6 : Activation::none};
    const auto params = derive(op, left, right, output, engine);
    if (simd::PackedBinary packed; params.ok() && packed.pack(*params, left.dtype)) {
      detail::choose_method(packed, *params, left.dtype, detail::highest<std::int64_t>);
      ++methods[packed.method == Method::short_affine_product ? Method::affine_product
                                                              : packed.method];
      if (packed.method == Method::sum_ties) {
        causes.insert(packed.sum_ties.cause);
      }
    }
    const auto create = [&](const Options& options) {
      return BinaryPlan<Code>::create(op, left, right, output, options);
    };
    const auto run = [&](const auto& plan, const Code* lefts, Code* target, Buffer, Part part) {
      return plan.run({lefts, shape}, {rights_.data(), shape}, {target, shape}, {}, part);
    };
    Tally tally;
    return agree_for_engine<Code>(dice_, tally, engine, lefts_, shape.elements(), create, run)
           << ", " << op.name() << " of " << scales.left << " and " << scales.right << " to "
           << scales.output;
  }

  std::map<Method, int> methods;
  std::set<simd::SumTies::Cause> causes;

 private:
  Dice& dice_;
  std::vector<Code> lefts_;
  std::vector<Code> rights_;
};

/// With every engine in turn, and then mostly TFLite. Some adds are subs. Returns how many trials
/// took `method`.
template <class Op, class DrawScales>
int count_exact_trials(Method method, DrawScales draw_scales) {
  Dice dice(14);
  EveryPair<std::int8_t> signed_pairs(dice);
  EveryPair<std::uint8_t> unsigned_pairs(dice);
  for (std::size_t trial = 0; trial < 48; ++trial) {
    const Engine engine = trial < std::size(all_engines) ? all_engines[trial]
                          : trial % 2 == 0               ? Engine::tflite()
                                                         : dice.engine_or_formula();
    const auto agrees = [&](auto& pairs) {
      const Scales scales = draw_scales(dice);
      if (std::is_same_v<Op, Add> && dice.one_in(3)) {
        return pairs.template agrees<Sub>(scales, engine);
      }
      return pairs.template agrees<Op>(scales, engine);
    };
    EXPECT_TRUE(dice.one_in(3) ? agrees(unsigned_pairs) : agrees(signed_pairs));
  }
  return signed_pairs.methods[method] + unsigned_pairs.methods[method];
}

/// With all of float32's digits.
float around(Dice& dice, float middle) {
  return middle * std::ldexp(1 + std::ldexp(static_cast<float>(dice.between(0, 0x7fffff)), -23),
                             dice.between(-1, 0));
}

TEST(BinaryMethod, MostSumsTakeAnAffineFormulaThatGivesEveryPairItsCode) {
  const auto scales = [](Dice& dice) {
    const float left = around(dice, 0.02F);
    return Scales{left, dice.one_in(3) ? left : around(dice, 0.03F), around(dice, 0.04F)};
  };
  EXPECT_GE((count_exact_trials<Add>(Method::affine_sum, scales)), 30);
}

TEST(BinaryMethod, MostProductsTakeAnAffineFormulaThatGivesEveryPairItsCode) {
  const auto scales = [](Dice& dice) {
    return Scales{around(dice, 0.02F), around(dice, 0.03F), around(dice, 0.06F)};
  };
  EXPECT_GE((count_exact_trials<Mul>(Method::affine_product, scales)), 30);
}

/// Such as 0.02, 0.03 and 0.04, which put many results on a tie or next to one.
Scales in_a_simple_ratio(Dice& dice) {
  const float unit = dice.among({0.01F, 0.01F, 0.003F, 0x1p-7F});
  const auto times = [unit](int count) { return static_cast<float>(count) * unit; };
  const int left = dice.between(1, 12);
  return {times(left), times(dice.one_in(3) ? left : dice.between(1, 12)),
          times(dice.among({2, 4, 6, 8, 10, 14, 20, 30, 50, 100}))};
}

TEST(BinaryMethod, SumsWithScalesInASimpleRatioSettleEveryTie) {
  EXPECT_GE((count_exact_trials<Add>(Method::sum_ties, in_a_simple_ratio)), 12);
}

TEST(BinaryMethod, EachCauseOfATieIsTakenAndExact) {
  using Cause = simd::SumTies::Cause;
  const std::pair<Scales, Cause> cases[] = {{{0.02F, 0.02F, 0.04F}, Cause::sign},
                                            {{0.02F, 0.02F, 0.2F}, Cause::result},
                                            {{0.02F, 0.03F, 0.04F}, Cause::operand}};
  Dice dice(17);
  for (const auto& [scales, cause] : cases) {
    EveryPair<std::int8_t> pairs(dice);
    for (int trial = 0; trial < 6; ++trial) {
      EXPECT_TRUE(pairs.agrees<Add>(scales, Engine::tflite()));
    }
    EXPECT_EQ(pairs.causes.count(cause), 1U) << static_cast<int>(cause);
  }
}

TEST(BinaryMethod, ProductsWithScalesInASimpleRatioSettleEveryTie) {
  EXPECT_GE((count_exact_trials<Mul>(Method::affine_product, in_a_simple_ratio)), 20);
}

TEST(BinaryMethod, OneCallGivesTheCodesOfAPlanWithoutItsSearch) {
  Dice dice(15);
  int accepted = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const Shape shape{dice.between(1, 3000)};
    const Scales scales = trial % 2 == 0 ? in_a_simple_ratio(dice)
                                         : Scales{around(dice, 0.02F), 0.03F, around(dice, 0.05F)};
    const auto lefts = dice.codes<std::int8_t>(shape[0]);
    const auto rights = dice.codes<std::int8_t>(shape[0]);
    const TensorView left(lefts, shape, {scales.left, dice.zero_point<std::int8_t>()});
    const TensorView right(rights, shape, {scales.right, dice.zero_point<std::int8_t>()});
    const QuantParams quant(scales.output, dice.zero_point<std::int8_t>());
    const Engine engine = dice.engine_or_formula();
    std::vector<std::int8_t> codes(lefts.size());
    const TensorView output(codes, shape, quant);
    const auto compare = [&](auto op, auto one_call) {
      const auto reference =
          BinaryPlan<std::int8_t>::create(op, left, right, output, {engine, Isa::reference});
      if (!reference.ok()) {
        return;
      }
      ASSERT_TRUE(reference->run(left, right, output).ok());
      const std::vector<std::int8_t> expected = codes;
      for (const Isa isa : vector_tiers()) {
        const Options options{engine, isa};
        std::fill(codes.begin(), codes.end(), 77);
        ASSERT_TRUE(BinaryPlan<std::int8_t>::create(op, left, right, output, options)
                        ->run(left, right, output)
                        .ok());
        ASSERT_EQ(codes, expected) << "the plan of trial " << trial << " on " << name(isa);
        std::fill(codes.begin(), codes.end(), 77);
        ASSERT_TRUE(one_call(left, right, output, op, options).ok());
        ASSERT_EQ(codes, expected) << "the call of trial " << trial << " on " << name(isa);
      }
      ++accepted;
    };
    if (trial % 3 == 0) {
      compare(Mul{}, mul<const std::int8_t, const std::int8_t, std::int8_t>);
    } else {
      compare(Add{}, add<const std::int8_t, const std::int8_t, std::int8_t>);
    }
  }
  EXPECT_GE(accepted, 150);
}

TEST(BinaryMethod, ARunThatOutgrowsTheCacheGivesTheCodesOfItsParts) {
  constexpr std::int64_t period = 100003;
  const Shape shape{112 * period};
  Dice dice(16);
  const auto pattern = dice.codes<std::int8_t>(period);
  std::vector<std::int8_t> codes;
  for (std::int64_t done = 0; done <= shape[0]; done += period) {
    codes.insert(codes.end(), pattern.begin(), pattern.end());
  }
  const TensorView<const std::int8_t> left(codes.data(), shape, {0.0213F, -3});
  const TensorView<const std::int8_t> right(codes.data() + 5, shape, {0.0371F, 7});
  for (const Isa isa : vector_tiers()) {
    std::vector<std::int8_t> expected(codes.size());
    std::vector<std::int8_t> whole(codes.size());
    const TensorView output(whole.data() + 3, shape, {0.0457F, 2});
    const auto plan =
        BinaryPlan<std::int8_t>::create(Add{}, left, right, output, {Engine::tflite(), isa});
    ASSERT_TRUE(plan->run(left, right, output).ok());
    for (int part = 0; part < 4; ++part) {
      ASSERT_TRUE(plan->run(left, right, {expected.data() + 3, shape}, {}, {part, 4}).ok());
    }
    EXPECT_TRUE(whole == expected) << name(isa);
  }
}

}  // namespace
}  // namespace qnpu::elementwise_test
