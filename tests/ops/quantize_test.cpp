#include "qnpu/ops/quantize.hpp"
#include "qnpu/ops/requantize.hpp"

#include "ops/elementwise_support.hpp"
#include "support/serial_pool.hpp"
#include "support/status.hpp"

namespace qnpu::elementwise_test {
namespace {

using test::refuses;
using test::SerialPool;
using test::succeeds;

using std::int16_t, std::int32_t, std::int8_t, std::uint8_t;

/// A shape with parameters for the whole tensor, or for each channel of one axis.
struct Quantized {
  Shape shape;
  int axis = 0;
  std::vector<float> scales;
  std::vector<int32_t> zero_points;

  QuantParams params() const { return QuantParams::per_channel(axis, scales, zero_points); }

  template <class Code>
  Quantized redrawn(Dice& dice, int low, int high) const {
    Quantized other = *this;
    other.zero_points.resize(dice.one_in(2) ? 1 : scales.size());
    for (float& scale : other.scales) {
      scale = dice.scale(low, high);
    }
    for (int32_t& zero_point : other.zero_points) {
      zero_point = dice.zero_point<Code>();
    }
    return other;
  }
};

/// The first trials are every length from 0 to 300, per tensor.
constexpr int length_trials = 301;

Quantized draw_tensor(Dice& dice, int trial) {
  if (trial < length_trials || dice.one_in(8)) {
    return {{trial < length_trials ? trial : dice.between(1024, 3000)}, 0, {1}, {0}};
  }
  const Shape shape{dice.between(1, 6), dice.among({2, 3, 5, 16, 33, 64, 131}),
                    dice.among({1, 1, 1, 2, 9, 49, 70})};
  const int axis = dice.one_in(2) ? 1 : dice.between(0, 2);
  return {shape, axis, std::vector<float>(static_cast<std::size_t>(shape[axis])), {0}};
}

/// Within a few floats of a tie, or anywhere in range, or any bits at all.
float draw_real(Dice& dice, float scale, int reach, bool rarely_hard) {
  const auto half_steps = static_cast<float>(dice.between(-2 * reach, 2 * reach));
  if (rarely_hard && !dice.one_in(100)) {
    return (half_steps + static_cast<float>(dice.bits()) * 0x1p-31F) * 0.5F * scale;
  }
  const int32_t infinity = 0x7f800000;
  const int32_t sign = dice.bits() & detail::lowest<int32_t>;
  const int32_t near_tie = detail::bit_cast<int32_t>((half_steps + 0.5F) * scale);
  const int32_t special = sign | dice.among({0, infinity, infinity + 1, 0x7fffffff, 0x4f000000});
  const int32_t odd = dice.one_in(2) ? special : dice.bits();
  return detail::bit_cast<float>(dice.one_in(8) ? odd : near_tie + dice.between(-3, 3));
}

template <class Code>
void expect_quantize_exact(int reach) {
  Dice dice(1);
  Tally tally;
  for (int trial = 0; trial < length_trials + 60; ++trial) {
    const int spread = dice.one_in(6) ? 126 : 8;
    const Quantized tensor = draw_tensor(dice, trial).template redrawn<Code>(dice, -spread, spread);
    const QuantParams quant = tensor.params();
    const Channels channels = channels_of({dtype_of<Code>, tensor.shape, quant});
    const bool rarely_hard = dice.one_in(2);
    std::vector<float> reals;
    for (std::int64_t i = 0; i < tensor.shape.elements(); ++i) {
      reals.push_back(draw_real(dice, quant.scale(channels.channel_of(i)), reach, rarely_hard));
    }
    Engine engine = Engine::tflite();
    engine.quantize = {dice.one_in(2), dice.one_in(2), dice.one_in(2)};
    ASSERT_TRUE((unary_tiers_agree<QuantizePlan, Code, Code>(dice, tally, engine, Quantize{}, reals,
                                                             tensor.shape, {}, quant)))
        << "trial " << trial;
  }
  tally.expect_in_vectors(sizeof(Code) == 4 ? 0.5 : 1);
}

TEST(Quantize, EveryTierGivesTheReferenceCodes) {
  expect_quantize_exact<int8_t>(140);
  expect_quantize_exact<uint8_t>(140);
  expect_quantize_exact<int16_t>(20000);
  expect_quantize_exact<int32_t>(1 << 24);
}

template <class Code>
void expect_default_options(int reach) {
  Dice dice(2);
  Options plain;
  plain.isa = Isa::reference;
  for (int trial = length_trials - 70; trial < length_trials + 40; ++trial) {
    const Quantized tensor = draw_tensor(dice, trial).template redrawn<Code>(dice, -8, 8);
    const QuantParams quant = tensor.params();
    std::vector<float> reals(static_cast<std::size_t>(tensor.shape.elements()));
    for (float& real : reals) {
      real = draw_real(dice, quant.scale(), reach, false);
    }
    std::vector<float> wanted_reals = reals;
    std::vector<Code> codes(reals.size());
    std::vector<Code> wanted = codes;
    const TensorView input(reals, tensor.shape);
    const TensorView output(codes, tensor.shape, quant);
    ASSERT_TRUE(succeeds(quantize(input, output)));
    ASSERT_TRUE(succeeds(quantize(input, TensorView(wanted, tensor.shape, quant), plain)));
    ASSERT_EQ(codes, wanted) << "trial " << trial;
    ASSERT_TRUE(succeeds(dequantize(output, input)));
    ASSERT_TRUE(succeeds(dequantize(output, TensorView(wanted_reals, tensor.shape), plain)));
    ASSERT_EQ(reals, wanted_reals) << "trial " << trial;
  }
}

TEST(Quantize, ACallWithoutOptionsGivesWhatTheDefaultOnesDo) {
  expect_default_options<int8_t>(140);
  expect_default_options<uint8_t>(140);
  expect_default_options<int16_t>(20000);
  expect_default_options<int32_t>(1 << 24);
}

TEST(Quantize, RealsOnAGridOfHalfStepsGiveTheReferenceCodes) {
  Dice dice(16);
  Tally tally;
  for (int trial = 0; trial < 40; ++trial) {
    const float scales[] = {dice.among({0.1F, 0.25F, 0.3F}), 0.5F, 0.02F};
    const int rarity = dice.among({1, 40, 400});
    std::vector<float> reals(9000);
    for (std::size_t i = 0; i < reals.size(); ++i) {
      const int half_steps = 2 * dice.between(-140, 140) + (dice.one_in(rarity) ? 1 : 0);
      reals[i] = static_cast<float>(half_steps) * scales[trial % 2 == 0 ? 0 : i % 3] / 2;
    }
    const QuantParams quant = trial % 2 == 0 ? QuantParams(scales[0], dice.zero_point<int8_t>())
                                             : QuantParams::per_channel(1, scales);
    ASSERT_TRUE((unary_tiers_agree<QuantizePlan, int8_t, int8_t>(
        dice, tally, dice.engine_or_formula(), Quantize{}, reals, {3000, 3}, {}, quant)))
        << ", trial " << trial;
  }
  tally.expect_in_vectors(1);
}

template <class Code>
void expect_dequantize_exact() {
  Dice dice(2);
  Tally tally;
  for (int trial = 0; trial < length_trials + 40; ++trial) {
    const Quantized tensor = draw_tensor(dice, trial).template redrawn<Code>(dice, -126, 126);
    ASSERT_TRUE((unary_tiers_agree<DequantizePlan, float, Code>(
        dice, tally, Engine::tflite(), Dequantize{}, dice.codes<Code>(tensor.shape.elements()),
        tensor.shape, tensor.params(), {})))
        << "trial " << trial;
  }
  tally.expect_in_vectors(1);
}

TEST(Dequantize, EveryTierGivesTheReferenceBits) {
  expect_dequantize_exact<int8_t>();
  expect_dequantize_exact<uint8_t>();
  expect_dequantize_exact<int16_t>();
  expect_dequantize_exact<int32_t>();
}

TEST(Dequantize, WritesAnOutputLargerThanTheCache) {
  constexpr std::size_t count = (std::size_t{1} << 23) + 37;
  std::vector<int8_t> codes(count, 5);
  codes.front() = codes[count / 2] = codes.back() = -3;
  const auto reals = std::make_unique<float[]>(count + 1);
  ASSERT_TRUE(dequantize(codes.data(), reals.get() + 1, count, 0.5F, 1).ok());
  const int8_t* code = codes.data();
  const float* real = reals.get() + 1;
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < count; ++i) {
    wrong += real[i] == (code[i] == 5 ? 2.0F : -2.0F) ? 0 : 1;
  }
  EXPECT_EQ(wrong, 0U);
}

TEST(Quantize, ReadsAnInputLargerThanTheCache) {
  constexpr std::size_t count = (std::size_t{1} << 22) + 1001;
  const auto reals = std::make_unique<float[]>(count);
  const auto codes = std::make_unique<int8_t[]>(count);
  float* real = reals.get();
  for (std::size_t i = 0; i < count; ++i) {
    real[i] = static_cast<float>(i % 101) + 1;
  }
  ASSERT_TRUE(quantize(real, codes.get(), count, 1.0F, 0).ok());
  const int8_t* code = codes.get();
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < count; ++i) {
    wrong += static_cast<float>(code[i]) == real[i] ? 0 : 1;
  }
  EXPECT_EQ(wrong, 0U);
}

TEST(Quantize, APlanRefusesViewsThatItWasNotMadeFor) {
  float reals[8] = {};
  int8_t codes[8] = {9, 9, 9, 9, 9, 9, 9, 9};
  const TensorView input(reals, {4});
  const TensorView output(codes, {4}, {0.5F, 0});
  const auto plan = QuantizePlan<int8_t>::create({}, input, output);
  EXPECT_FALSE(plan->run({reals, {5}}, output).ok());
  EXPECT_FALSE(plan->run(input, output.with_strides({2})).ok());
  EXPECT_FALSE(plan->run(input, {reinterpret_cast<int8_t*>(reals) + 15, {4}}).ok());
  EXPECT_FALSE(plan->run(input, output, {}, {2, 2}).ok());
  const auto failed = QuantizePlan<int8_t>::create({}, input, {DType::int8, {4}, {0.0F, 0}});
  EXPECT_FALSE(failed->run(input, output).ok());
  EXPECT_TRUE(same_bits(codes, {9, 9, 9, 9}));
  EXPECT_TRUE(plan->run(input, output).ok());
}

TEST(Quantize, OneCallNamesWhatIsWrongAndWritesNothing) {
  float reals[8] = {};
  int8_t codes[8] = {9, 9, 9, 9, 9, 9, 9, 9};
  const TensorView<const float> input(reals, {4});
  const TensorView output(codes, {4}, {0.5F, 0});
  const auto to = [&](const TensorView<int8_t>& view) { return quantize(input, view); };
  EXPECT_TRUE(refuses(to({codes, {4}}), "needs a scale"));
  EXPECT_TRUE(refuses(to({codes, {4}, {0.5F, 128}}), "zero point 128"));
  EXPECT_TRUE(refuses(to({codes, {5}, output.quant}), "extent 5"));
  EXPECT_TRUE(refuses(to({nullptr, {4}, output.quant}), "null pointer"));
  EXPECT_TRUE(refuses(to(output.with_strides({2})), "has gaps"));
  EXPECT_TRUE(refuses(to(output.with_strides({1, 1})), "2 strides for 1 axes"));
  EXPECT_TRUE(refuses(to({reinterpret_cast<int8_t*>(reals) + 15, {4}, output.quant}), "overlaps"));
  EXPECT_TRUE(refuses(to(AnyView(codes, {DType::uint8, {4}, output.quant}).as<int8_t>()), "uint8"));
  EXPECT_TRUE(refuses(quantize({reals, {9}}, TensorView(codes, {9}, output.quant)), "holds 8"));
  EXPECT_TRUE(same_bits(codes, {9, 9, 9, 9}));
}

TEST(Quantize, OneCallInPartsGivesTheReferenceCodesOfEachChannel) {
  Dice dice(9);
  const Shape shape{3, 130, 131};
  const std::vector<int8_t> codes = dice.codes<int8_t>(shape.elements());
  SerialPool pool;
  for (int axis = 0; axis < 3; ++axis) {
    const std::vector<float> scales(static_cast<std::size_t>(shape[axis]));
    const Quantized tensor = Quantized{shape, axis, scales, {}}.redrawn<int8_t>(dice, -8, 8);
    std::vector<float> reals(codes.size());
    std::vector<float> expected(codes.size());
    const TensorView input(codes, shape, tensor.params());
    const Options in_parts{Engine::tflite(), Isa::best, &pool};
    ASSERT_TRUE(succeeds(dequantize(input, {expected, shape}, {Engine::tflite(), Isa::reference})));
    ASSERT_TRUE(succeeds(dequantize(input, {reals, shape}, in_parts)));
    EXPECT_TRUE(reals == expected);
    std::vector<int8_t> again(codes.size());
    ASSERT_TRUE(
        succeeds(quantize({reals, shape}, TensorView(again, shape, tensor.params()), in_parts)));
    EXPECT_TRUE(again == codes);
  }
}

template <class In, class Out>
void expect_requantize_exact(int first_trial, double least_share) {
  Dice dice(3);
  Tally tally;
  const int gain = 8 * (static_cast<int>(sizeof(Out)) - static_cast<int>(sizeof(In)));
  for (int trial = first_trial; trial < length_trials + 80; ++trial) {
    const int spread = dice.one_in(10) ? 40 : 3;
    const int middle = gain * dice.between(0, 4) / 4;
    const Quantized tensor = draw_tensor(dice, trial);
    const Quantized from = tensor.redrawn<In>(dice, middle - spread, middle + spread);
    const Quantized to = tensor.redrawn<Out>(dice, 0, 0);
    ASSERT_TRUE((unary_tiers_agree<RequantizePlan, Out, In, Out>(
        dice, tally, dice.engine_or_formula(), Requantize{},
        dice.codes<In>(tensor.shape.elements()), tensor.shape, from.params(), to.params())))
        << "trial " << trial;
  }
  tally.expect_in_vectors(least_share);
}

TEST(Requantize, EveryTierGivesTheReferenceCodes) {
  expect_requantize_exact<int32_t, int8_t>(0, 0.8);
  expect_requantize_exact<int32_t, int16_t>(0, 0.7);
  expect_requantize_exact<int8_t, uint8_t>(0, 0.9);
  expect_requantize_exact<int16_t, uint8_t>(280, 0.8);
  expect_requantize_exact<uint8_t, int16_t>(280, 0.8);
  expect_requantize_exact<int16_t, int32_t>(280, 0.15);
}

TEST(Requantize, SimpleFractionsGiveTheReferenceCodeForEveryAccumulatorInRange) {
  Dice dice(15);
  Tally tally;
  for (int trial = 0; trial < 120; ++trial) {
    const int numerator = dice.between(1, 12);
    const int denominator = dice.among({1, 2, 3, 4, 6, 8, 10, 14, 20, 100});
    std::vector<int32_t> accumulators = dice.codes<int32_t>(512);
    const int reach = 300 * denominator / numerator;
    for (int accumulator = -reach; accumulator <= reach; ++accumulator) {
      accumulators.push_back(accumulator);
    }
    ASSERT_TRUE((unary_tiers_agree<RequantizePlan, int8_t, int32_t, int8_t>(
        dice, tally, dice.engine_or_formula(), Requantize{}, accumulators,
        {static_cast<std::int64_t>(accumulators.size())}, {static_cast<float>(numerator) / 100, 0},
        {static_cast<float>(denominator) / 100, dice.zero_point<int8_t>()})))
        << ", trial " << trial;
  }
  tally.expect_in_vectors(1);
}

TEST(Requantize, BytesGiveTheReferenceCodesAtAnyScale) {
  Dice dice(4);
  Tally tally;
  std::vector<int8_t> codes(1024);
  for (std::size_t i = 0; i < codes.size(); ++i) {
    codes[i] = static_cast<int8_t>(i);
  }
  for (int trial = 0; trial < 200; ++trial) {
    const QuantParams from(dice.scale(-9, 7), dice.code<int8_t>());
    const QuantParams to(1, dice.code<int8_t>());
    ASSERT_TRUE((unary_tiers_agree<RequantizePlan, int8_t, int8_t, int8_t>(
        dice, tally, dice.engine_or_formula(), Requantize{}, codes, {1024}, from, to)));
  }
  tally.expect_in_vectors(1);
}

TEST(Requantize, AnArrayTakesAMultiplierAndAStage) {
  Dice dice(5);
  const std::vector<int32_t> accumulators = dice.codes<int32_t>(333);
  const Multiplier multiplier = quantize_multiplier(0.0123);
  for (const Rounding rounding : all_roundings) {
    const OutputStage stage{rounding, -7, {-20, 1000}};
    std::vector<int8_t> expected;
    expected.reserve(accumulators.size());
    for (const int32_t accumulator : accumulators) {
      expected.push_back(detail::saturate<int8_t>(stage(accumulator, multiplier)));
    }
    std::vector<int8_t> codes(expected.size());
    ASSERT_TRUE(
        requantize(accumulators.data(), codes.data(), codes.size(), multiplier, stage).ok());
    EXPECT_EQ(codes, expected) << name(rounding);
  }
}

TEST(Quantize, ArraysAreCheckedAndLeftUntouchedAfterAnError) {
  const float reals[] = {0.25F, -1.0F, 100.0F};
  int8_t codes[] = {9, 9, 9};
  const int32_t sums[] = {1, 2, 3};
  EXPECT_FALSE(quantize(reals, codes, 3, 0.0F, 0).ok());
  EXPECT_FALSE(quantize(reals, codes, 3, 0.5F, 128).ok());
  EXPECT_FALSE(quantize(nullptr, codes, 3, 0.5F, 0).ok());
  EXPECT_FALSE(requantize(sums, codes, 3, {1, 0}, {Rounding::truncate, 0, {1, 0}}).ok());
  EXPECT_TRUE(same_bits(codes, {9, 9, 9}));
  ASSERT_TRUE(quantize(reals, codes, 3, 0.5F, 1).ok());
  EXPECT_TRUE(same_bits(codes, {2, -1, 127}));
}

TEST(ChangeSignedness, MovesEveryCodeBy128AtEveryLength) {
  Dice dice(6);
  for (std::size_t count = 0; count <= 300; ++count) {
    const std::vector<int8_t> codes = dice.codes<int8_t>(static_cast<std::int64_t>(count));
    std::vector<uint8_t> expected;
    expected.reserve(count);
    for (const int8_t code : codes) {
      expected.push_back(to_uint8(code));
    }
    const Tight<uint8_t> moved(std::vector<uint8_t>(count), 1);
    ASSERT_TRUE(change_signedness(codes.data(), moved.data(), count).ok());
    ASSERT_TRUE(same_bits(moved.data(), expected));
    auto* back = reinterpret_cast<int8_t*>(moved.data());
    ASSERT_TRUE(change_signedness(moved.data(), back, count).ok());
    ASSERT_TRUE(same_bits(back, codes));
  }
}

TEST(Dequantize, AFewCodesNeedNoKernelAndAreCheckedAsMuch) {
  test::Dice dice(41);
  const std::vector<int8_t> codes = dice.codes<int8_t>(77);
  std::vector<float> at_once(77);
  std::vector<float> planned(77);
  ASSERT_TRUE(detail::dequantizes_at_once(codes.data(), at_once.data(), 77, 0.3F, -9));
  ASSERT_TRUE(succeeds(
      dequantize(codes.data(), planned.data(), 77, 0.3F, -9, {Engine::tflite(), Isa::reference})));
  EXPECT_EQ(at_once, planned);
  EXPECT_TRUE(refuses(dequantize(codes.data(), planned.data(), 77, 0.0F, 0), "scale"));
  EXPECT_TRUE(refuses(dequantize(codes.data(), planned.data(), 77, 1.0F, 128), "zero point"));
  EXPECT_TRUE(refuses(dequantize(TensorView(codes, {77}), TensorView(planned, {77})), "scale"));
}

}  // namespace
}  // namespace qnpu::elementwise_test
