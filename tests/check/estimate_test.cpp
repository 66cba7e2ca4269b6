// Each fault is planted by running a changed case, or by editing the right output.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "qnpu/check.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

using Plant = std::function<void(Case&)>;

/// 2 x 12 x 10 pixels of 8 channels, of which few clamp.
Case planted_conv() {
  const std::vector<float> scales = {0.01F, 0.013F, 0.008F, 0.011F, 0.012F, 0.009F, 0.014F, 0.007F};
  return {
      Conv2d{{}, PaddingMode::same},
      {test::random_tensor(test::int8_info({2, 12, 10, 2}, 0.1F, -19), 1),
       test::random_tensor({DType::int8, {8, 3, 3, 2}, QuantParams::per_channel(0, scales)}, 2),
       test::tensor_of({DType::int32, {8}}, {9000, -7000, 4000, 100, -12000, 6500, -300, 8000})},
      {Tensor(test::int8_info({2, 12, 10, 8}, 0.7F, -5))}};
}

/// Replaces each element by `value(given, position)`.
template <class Value>
void rewrite(Tensor& tensor, Value value) {
  const Tensor given = tensor;
  tensor = *given.clone();
  for (std::int64_t i = 0; i < given.elements(); ++i) {
    tensor.set(i, static_cast<std::int64_t>(
                      value([&](std::int64_t at) { return static_cast<int>(given.get(at)); }, i)));
  }
}

template <class Value>
Plant in_input(std::size_t input, Value value) {
  return [=](Case& call) { rewrite(call.inputs[input], value); };
}

template <class Value>
Plant in_output(Value value) {
  return [=](Case& call) { rewrite(call.outputs[0], value); };
}

Plant with_output_quant(float scale, std::int32_t zero_point) {
  return [=](Case& call) {
    call.outputs[0] = Tensor(test::int8_info(call.outputs[0].info().shape, scale, zero_point));
  };
}

/// `before` changes the case that the kernel runs, and `after` what it wrote.
CaseReport check_planted(Case call, const std::vector<Plant>& before,
                         const std::vector<Plant>& after = {}) {
  Case faulty = call;
  for (const Plant& plant : before) {
    plant(faulty);
  }
  faulty.outputs = *run_case(faulty);
  for (const Plant& plant : after) {
    plant(faulty);
  }
  call.outputs[0] = faulty.outputs[0].described_as(call.outputs[0].info());
  return check_case(call);
}

void expect_named(const CaseReport& report, const std::vector<std::string>& causes,
                  const std::string& words) {
  const std::vector<std::string>& found = report.diagnosis.causes;
  EXPECT_TRUE(std::is_permutation(causes.begin(), causes.end(), found.begin(), found.end()))
      << report.message;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, words, report.message);
}

const Plant doubled_bias = in_input(2, [](auto given, auto i) { return 2 * given(i); });
const Plant one_weight_bit =
    in_input(1, [](auto given, auto i) { return given(i) ^ (i == 61 ? 16 : 0); });
const Plant swapped_channels =
    in_output([](auto given, auto i) { return given(i % 8 / 2 == 1 ? i ^ 1 : i); });
const Plant unwritten_line =
    in_output([](auto given, auto i) { return i / 64 == 9 ? 0 : given(i); });

TEST(Estimate, FindsWhereTheValuesWent) {
  const auto check = [](const Plant& plant) { return check_planted(planted_conv(), {}, {plant}); };
  expect_named(check(swapped_channels), {"misplaced"}, "2 holds 3, 3 holds 2");
  expect_named(check(in_output([](auto given, auto i) { return given((i + 37) % 1920); })),
               {"misplaced"}, "37 elements early");
  expect_named(check(in_output([](auto given, auto i) {
                 return given(i / 960 * 960 + i % 480 / 4 * 8 + i % 960 / 480 * 4 + i % 4);
               })),
               {"misplaced"}, "N, C/4, H, W, C%4");
  expect_named(check(unwritten_line), {"unwritten"}, "bytes 576 to 639");
  expect_named(check(in_output([](auto given, auto i) { return i < 960 ? given(i) : 85; })),
               {"unwritten"}, "position 1 of N");
  expect_named(check(in_output([](auto given, auto i) { return given(i) | (i % 4 == 1 ? 8 : 0); })),
               {"bits"}, "element 1 has bit 3 stuck at 1");
  const Tensor input = planted_conv().inputs[0];
  expect_named(check(in_output([&](auto given, auto i) {
                 return i / 100 == 7 ? input.get(i - 500) : given(i);
               })),
               {"unwritten"}, "the bytes of its input 0");
}

TEST(Estimate, FindsTheStageAfterTheSum) {
  const auto check = [](const Plant& plant) { return check_planted(planted_conv(), {plant}); };
  expect_named(check(doubled_bias), {"bias"}, "2 times the bias");
  expect_named(
      check(in_input(2, [](auto given, auto i) { return given(i) + (i == 5 ? 2345 : 0); })),
      {"bias"}, "channel 5");
  expect_named(check(with_output_quant(0.56F, -5)), {"scale"}, "1.25");
  expect_named(check(with_output_quant(0.7F, 6)), {"zero-point"}, "zero point 6: it should be -5");
  expect_named(check([](Case& call) {
                 std::get<Conv2d>(call.op).activation = {-40, 33};
               }),
               {"activation"}, "[-40, 33]");
}

TEST(Estimate, FindsAnAccumulatorThatWraps) {
  Case call = planted_conv();
  const Trial right{call};
  const Tracer tracer = *make_tracer(right);
  const Plant wraps = in_output([&](auto, auto i) {
    const Step step = tracer(i);
    return step.stage(static_cast<std::int16_t>(step.accumulator()), step.multiplier);
  });
  expect_named(check_planted(call, {}, {wraps}), {"accumulator"}, "wraps in 16 bits");
}

TEST(Estimate, RecoversTheWeights) {
  const CaseReport one = check_planted(planted_conv(), {one_weight_bit});
  expect_named(one, {"weights"},
               "Bit 4 is flipped in 1 weight at tap 3 of input channel 1 in filter 3");
  const auto& points = one.diagnosis.evidence.weights.at(0).points;
  EXPECT_EQ(std::count_if(points.begin(), points.end(),
                          [](auto point) { return point.right != point.used; }),
            1);
  const Plant scrambled =
      in_input(1, [](auto given, auto i) { return i / 18 == 6 ? i * 37 % 101 - 50 : given(i); });
  expect_named(check_planted(planted_conv(), {scrambled}), {"weights"}, "in filter 6");
}

TEST(Estimate, TriesRegularWeightsWhereOneRowIsTooLittleToSolve) {
  const Case call{FullyConnected{},
                  {test::random_tensor(test::int8_info({1, 32}, 0.1F, 4), 1),
                   test::random_tensor(test::int8_info({40, 32}, 0.01F), 2)},
                  {Tensor(test::int8_info({1, 40}, 0.9F))}};
  expect_named(check_planted(call, {in_input(1, [](auto given, auto i) { return given(i ^ 1); })}),
               {"weights"}, "swapped in pairs");
}

TEST(Estimate, ServesMatMul) {
  const Case call{MatMul{},
                  {test::random_tensor(test::int8_info({2, 60, 8}, 0.1F, 4), 1),
                   test::random_tensor(test::int8_info({2, 8, 6}, 0.01F, -3), 2)},
                  {Tensor(test::int8_info({2, 60, 6}, 0.5F))}};
  expect_named(
      check_planted(
          call, {in_input(1, [](auto given, auto i) { return given(i) ^ (i == 70 ? 32 : 0); })}),
      {"weights"}, "1 weight");
  expect_named(check_planted(call, {with_output_quant(0.4F, 0)}), {"scale"}, "1.25");
}

TEST(Estimate, FindsThePadding) {
  const Plant pads_with_77 = [](Case& call) {
    Case pad{Pad{{{0, 1, 1, 0}, {0, 1, 1, 0}}, 77},
             {call.inputs[0]},
             {Tensor(test::int8_info({2, 14, 12, 2}, 0.1F, -19))}};
    call.inputs[0] = (*run_case(pad))[0];
    call.op = Conv2d{};
  };
  expect_named(check_planted(planted_conv(), {pads_with_77}), {"pad-value"}, "the code 77");
  expect_named(check_planted(planted_conv(), {one_weight_bit, pads_with_77}),
               {"pad-value", "weights"}, "filter 3");
}

TEST(Estimate, FindsOtherAttributesAndScalesOfAnyOperator) {
  const Tensor image = test::random_tensor(test::int8_info({1, 6, 6, 8}, 0.05F, 7), 3);
  const Case shuffle{DepthToSpace{2}, {image}, {Tensor(test::int8_info({1, 12, 12, 2}, 0.05F, 7))}};
  const Plant other_mode = [](Case& call) {
    *std::get<Choice>(attributes_of(call.op)[1].value).value = 1;
  };
  expect_named(check_planted(shuffle, {other_mode}), {"attribute"}, "mode");
  const Case sum{Add{},
                 {image, test::random_tensor(image.info(), 4)},
                 {Tensor(test::int8_info({1, 6, 6, 8}, 0.11F))}};
  const auto second_as = [](float scale, std::int32_t zero_point) -> Plant {
    return [=](Case& call) {
      call.inputs[1] =
          call.inputs[1].described_as(test::int8_info({1, 6, 6, 8}, scale, zero_point));
    };
  };
  expect_named(check_planted(sum, {second_as(0.0613F, 7)}), {"scale"}, "the second input");
  const Case leaky{LeakyRelu{0.2F}, {image}, {Tensor(test::int8_info({1, 6, 6, 8}, 0.04F, -50))}};
  expect_named(check_planted(leaky, {[](Case& call) { call.op = LeakyRelu{0.33F}; }}), {"scale"},
               "the negative inputs");
}

TEST(Estimate, FindsCrossedAndInvertedBits) {
  const auto check = [](auto change) {
    return check_planted(planted_conv(), {},
                         {in_output([&](auto given, auto i) { return change(given(i) & 255); })});
  };
  expect_named(check([](int code) { return code ^ ((code >> 1 ^ code >> 2) & 1) * 6; }), {"bits"},
               "1 holds 2, 2 holds 1");
  expect_named(check([](int code) { return code ^ 255; }), {"bits"}, "bits 0 to 7 inverted");
}

TEST(Estimate, FindsAnInputThatIsMisread) {
  const Plant late = in_input(0, [](auto given, auto i) { return i < 1 ? 0 : given(i - 1); });
  expect_named(check_planted(planted_conv(), {late}), {"misplaced"},
               "the input were 1 element late");
  const Tensor image = test::random_tensor(test::int8_info({2, 6, 6, 8}, 0.05F, 7), 3);
  const Case sum{Add{},
                 {image, test::random_tensor(image.info(), 4)},
                 {Tensor(test::int8_info({2, 6, 6, 8}, 0.11F))}};
  expect_named(check_planted(sum, {in_input(1, [](auto given, auto i) { return given(i % 288); })}),
               {"misplaced"}, "the first 288");
  expect_named(check_planted(sum, {[](Case& call) { call.op = Sub{}; }}), {"attribute"},
               "subtracts");
}

TEST(Estimate, FindsHowAPoolReducesItsWindow) {
  const Tensor image = test::random_tensor(test::int8_info({1, 40, 2, 8}, 0.05F, 7), 3);
  const auto check = [&](PoolKind kind, auto reduce) {
    const Case call{
        Pool2d{kind, {1, 2}}, {image}, {Tensor(test::int8_info({1, 40, 1, 8}, 0.05F, 7))}};
    return check_planted(call, {}, {in_output([&](auto, auto i) {
                           const auto first = i / 8 * 16 + i % 8;
                           return reduce(static_cast<int>(image.get(first)),
                                         static_cast<int>(image.get(first + 8)));
                         })});
  };
  const auto wrapped_mean = [](int one, int other) {
    const int sum = (one + other + 384) % 256 - 128;
    return (sum + (sum < 0 ? -1 : 1)) / 2;
  };
  expect_named(check(PoolKind::average, wrapped_mean), {"accumulator"}, "wraps in 8 bits");
  const auto unsigned_max = [](int one, int other) { return std::max(one & 255, other & 255); };
  expect_named(check(PoolKind::maximum, unsigned_max), {"signedness"}, "other signedness");
}

TEST(Estimate, FindsAFaultThatOnlyOnePartHas) {
  Case doubled = planted_conv();
  doubled_bias(doubled);
  const Tensor faulty = (*run_case(doubled))[0];
  const Plant last_row =
      in_output([&](auto given, auto i) { return i / 80 % 12 == 11 ? faulty.get(i) : given(i); });
  expect_named(check_planted(planted_conv(), {}, {last_row}), {"bias"},
               "only in the box from [0, 11, 0, 0] to [1, 11, 9, 7]");
}

TEST(Estimate, DoesNotCallAChannelUnwrittenThatTwoFaultsMayHaveComputed) {
  const Plant empty_filter =
      in_input(1, [](auto given, auto i) { return i / 18 == 7 ? 0 : given(i); });
  expect_named(check_planted(planted_conv(), {empty_filter}), {"weights"}, "filter 7");
  expect_named(check_planted(planted_conv(), {empty_filter, with_output_quant(0.56F, -5)}),
               {"scale"}, "throughout channel 7");
}

TEST(Estimate, DoesNotCallClampedElementsUnwritten) {
  const Plant relu = [](Case& call) { std::get<Conv2d>(call.op).activation = Activation::relu; };
  const Plant top_bit = in_output([](auto given, auto i) { return given(i) | -128; });
  const CaseReport report = check_planted(planted_conv(), {relu}, {top_bit});
  const std::vector<std::string>& causes = report.diagnosis.causes;
  EXPECT_EQ(report.verdict, Verdict::mismatch);
  EXPECT_EQ(std::count(causes.begin(), causes.end(), "unwritten"), 0) << report.message;
}

TEST(Estimate, FindsTwoFaultsAtOnce) {
  const Plant paired_weights = in_input(1, [](auto given, auto i) { return given(i ^ 1); });
  expect_named(check_planted(planted_conv(), {paired_weights}, {swapped_channels}),
               {"weights", "misplaced"}, "reversed along I");
  expect_named(
      check_planted(planted_conv(), {doubled_bias},
                    {in_output([](auto given, auto i) { return given((i + 200) % 1920); })}),
      {"bias", "misplaced"}, "200 elements early");
  expect_named(check_planted(planted_conv(), {doubled_bias}, {swapped_channels}),
               {"bias", "misplaced"}, "2 times");
  expect_named(check_planted(planted_conv(), {one_weight_bit}, {unwritten_line}),
               {"weights", "unwritten"}, "filter 3");
  expect_named(check_planted(planted_conv(), {doubled_bias, with_output_quant(0.7F, -4)}),
               {"bias", "zero-point"}, "2 times");
}

TEST(Estimate, NamesNoCauseForRandomDamageAndSaysWhereItIs) {
  std::mt19937 random(1);
  const auto damage = [&](const std::function<bool(std::int64_t)>& is_hit) {
    const CaseReport report =
        check_planted(planted_conv(), {}, {in_output([&](auto given, auto i) {
                        return given(i) ^ (is_hit(i) ? 1 + static_cast<int>(random() % 63) : 0);
                      })});
    EXPECT_FALSE(report.diagnosis.found()) << report.message;
    return report.message;
  };
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "ruled out",
                      damage([&](std::int64_t) { return random() % 9 == 0; }));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "box from [0, 5, 0, 0] to [0, 5, 9, 7]",
                      damage([](std::int64_t i) { return i / 80 == 5; }));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "image 1 of the batch",
                      damage([](std::int64_t i) { return i >= 960; }));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "bytes 60 to 123",
                      damage([](std::int64_t i) { return i >= 60 && i < 124; }));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "1 of every 7",
                      damage([](std::int64_t i) { return i % 7 == 3; }));
}

TEST(Estimate, TwoSwappedScoresAreNoEvidence) {
  const Case call{
      Requantize{},
      {test::tensor_of(test::int8_info({1, 10}), {1, 9, -20, 33, 4, 50, -6, 7, 80, -90})},
      {Tensor(test::int8_info({1, 10}))}};
  const Plant swapped = in_output([](auto given, auto i) { return given(i < 8 ? i : i ^ 1); });
  EXPECT_FALSE(check_planted(call, {}, {swapped}).diagnosis.found());
}

TEST(Estimate, AProbeSettlesWhatASmallLayerLeavesOpen) {
  const Case small{FullyConnected{},
                   {test::random_tensor(test::int8_info({1, 16}, 0.1F, 4), 1),
                    test::random_tensor(test::int8_info({10, 16}, 0.01F), 2)},
                   {Tensor(test::int8_info({1, 10}, 0.5F))}};
  const CaseReport before = check_planted(small, {one_weight_bit});
  EXPECT_EQ(before.verdict, Verdict::mismatch);
  EXPECT_FALSE(before.diagnosis.found());
  expect_named(check_planted(*make_probe_for(small), {one_weight_bit}), {"weights"},
               "input channel 13 in filter 3");
}

}  // namespace
}  // namespace qnpu
