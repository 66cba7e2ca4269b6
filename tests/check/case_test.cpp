#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "qnpu/check.hpp"
#include "qnpu/interop/gtest.hpp"
#include "support/status.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

using test::int8_info;
using test::random_tensor;
using test::tensor_of;

Case answered(Case call) {
  call.outputs = *run_case(call);
  return call;
}

Case conv_case() {
  const std::array<float, 10> scales = {0.01F,  0.02F, 0.03F, 0.011F, 0.012F,
                                        0.013F, 0.04F, 0.05F, 0.014F, 0.015F};
  return answered(
      {Conv2d{{2, 2}, PaddingMode::same},
       {random_tensor(int8_info({1, 6, 6, 2}, 0.1F, 9), 1),
        random_tensor({DType::int8, {10, 3, 3, 2}, QuantParams::per_channel(0, scales)}, 2),
        tensor_of({DType::int32, {10}}, {900, -2000})},
       {Tensor(int8_info({1, 3, 3, 10}, 0.6F, -5))}});
}

/// One case of each operator that computes.
std::vector<Case> computing_cases() {
  const Tensor codes = random_tensor(int8_info({1, 4, 4, 6}, 0.03F, 7), 3);
  const Tensor row = random_tensor(int8_info({6}, 0.02F, -3), 4);
  const Tensor same(codes.info());
  const Tensor wide(int8_info({1, 4, 4, 6}, 0.11F, -9));
  const Tensor unit(int8_info({1, 4, 4, 6}, 1.0F / 256, -128));
  const Tensor reals =
      answered({Dequantize{}, {codes}, {Tensor({DType::float32, {1, 4, 4, 6}})}}).outputs[0];
  std::vector<Case> cases = {
      conv_case(),
      {Add{}, {codes, row}, {wide}},
      {Sub{Activation::relu}, {row, codes}, {wide}},
      {Mul{}, {codes, row}, {wide}},
      {Add{}, {codes, row}, {wide}, Engine::onnxruntime()},
      {Quantize{}, {reals}, {wide}},
      {Requantize{}, {codes}, {wide}},
      {Clip{{-1, 2}}, {codes}, {wide}},
      {LeakyRelu{0.3F}, {codes}, {wide}},
      {Sigmoid{}, {codes}, {unit}},
      {Tanh{}, {codes}, {wide}},
      {HardSwish{}, {codes}, {wide}},
      {Softmax{}, {codes}, {unit}},
      {Mean{{1}, true}, {codes}, {Tensor(int8_info({1, 1, 4, 6}, 0.02F))}},
      {Pool2d{PoolKind::average, {3, 3}, {}, PaddingMode::same}, {codes}, {same}},
      {Pool2d{PoolKind::maximum, {2, 2}, {}, PaddingMode::same}, {codes}, {same}},
      {FullyConnected{},
       {codes, random_tensor(int8_info({6, 6}, 0.01F), 5), tensor_of({DType::float32, {6}}, {0.7})},
       {wide},
       Engine::pytorch_fbgemm()}};
  std::transform(cases.begin(), cases.end(), cases.begin(), answered);
  return cases;
}

TEST(CheckCase, OneChangedElementIsAMismatchWithNoCause) {
  Case call = conv_case();
  EXPECT_EQ(check_case(call).verdict, Verdict::match);
  call.outputs[0].set(41, static_cast<int>(call.outputs[0].get(41)) ^ 16);
  const CaseReport report = check_case(call);
  EXPECT_EQ(report.verdict, Verdict::mismatch);
  EXPECT_EQ(report.mismatches(), 1);
  EXPECT_EQ(report.max_abs_diff(), 16);
  EXPECT_FALSE(report.diagnosis.found()) << report.message;
  EXPECT_EQ(report.truth.value_or(TruthComparison{}).expected.nearer, 1);
  EXPECT_EQ(check_case(call, {{16}}).verdict, Verdict::match);
}

TEST(CheckCase, BadInputIsInvalid) {
  Case call = conv_case();
  call.outputs[0] = Tensor(call.outputs[0].info());
  EXPECT_EQ(check_case(call).verdict, Verdict::invalid);
  call.inputs.clear();
  EXPECT_EQ(check_case(call).message, "conv2d: there are 0 inputs, and there must be 2 or 3");
}

TEST(Diagnose, AFaultIsFoundUnderAnotherRoundingToo) {
  Case faulty = conv_case();
  faulty.inputs.pop_back();
  faulty.engine = faulty.engine.with_rounding(Rounding::truncate);
  Case call = conv_case();
  call.outputs = answered(faulty).outputs;
  const Diagnosis diagnosis = check_case(call).diagnosis;
  EXPECT_EQ(diagnosis.cause, "bias");
  EXPECT_EQ(diagnosis.fits, std::vector<std::string>{"bias + truncate"});
}

TEST(Diagnose, WraparoundIsFoundAfterAnActivationWhoseBoundsReachTheTypes) {
  const auto cause_of = [](Activation activation, double last) {
    return check_case({Relu{activation},
                       {tensor_of(int8_info({4}, 0.0625F), {-50, 20, 90, 127})},
                       {tensor_of(int8_info({4}, 0x1p-6F, -128), {-128, -48, -24, last})}})
        .diagnosis.cause;
  };
  EXPECT_EQ(cause_of(Activation::relu, 124), "wraparound");
  EXPECT_EQ(cause_of(Activation::relu6, 0), "wraparound");
}

TEST(Diagnose, AnIgnoredZeroPointIsFoundInEveryFormOfAdd) {
  const Tensor codes = random_tensor(int8_info({64}, 0.03F, 7), 1);
  const Tensor shifted = codes.described_as(int8_info({64}, 0.03F, 0));
  for (const Engine& engine :
       {Engine::tflite(), Engine::xnnpack(), Engine::onnxruntime(), Engine::pytorch_fbgemm()}) {
    Case call = answered({Add{}, {shifted, shifted}, {Tensor(int8_info({64}, 0.07F))}, engine});
    call.inputs = {codes, codes};
    const std::vector<std::string> fits = check_case(call).diagnosis.fits;
    EXPECT_EQ(fits, std::vector<std::string>{"zero-point/input-ignored"}) << engine.name;
  }
}

TEST(Diagnose, AWrongZeroPointIsFoundInDequantize) {
  const Tensor codes = tensor_of(int8_info({3}, 0.5F, -128), {-2, 0, 6});
  const auto fits_of = [&](const std::vector<double>& reals) {
    return check_case({Dequantize{}, {codes}, {tensor_of({DType::float32, {3}}, reals)}})
        .diagnosis.fits;
  };
  EXPECT_EQ(fits_of({-1, 0, 3}), std::vector<std::string>{"zero-point/input-ignored"});
  EXPECT_EQ(fits_of({-65, -64, -61}), std::vector<std::string>{"zero-point/input-negated"});
}

TEST(Diagnose, TheDoubtAboutACauseGoesByWhatDiffers) {
  const auto check = [](std::int64_t count, std::int64_t differing) {
    Case call{Requantize{},
              {tensor_of(int8_info({count}, 0.25F), {0})},
              {tensor_of(int8_info({count}), {0})}};
    for (std::int64_t i = 0; i < differing; ++i) {
      call.inputs[0].set(i, 1);
    }
    return check_case(call);
  };
  EXPECT_FALSE(check(2, 2).diagnosis.found());
  EXPECT_FALSE(check(2, 2).diagnosis.unproven.empty());
  EXPECT_EQ(check(100, 2).diagnosis.cause, "rounding");
  EXPECT_NE(check(100, 2).message.find("may be chance"), std::string::npos);
  EXPECT_EQ(check(12, 12).diagnosis.cause, "rounding");
  EXPECT_EQ(check(12, 12).message.find("chance"), std::string::npos);
}

TEST(Diagnose, AWraparoundIsFoundWhereTheKernelSkipsABoundThatIsTheTypesLimit) {
  // relu6 ends at the code 150, and the sums are 100, 140 and 200.
  const Tensor halves = tensor_of(int8_info({18}, 0.04F), {50, 70, 100});
  const Case call{Add{Activation::relu6},
                  {halves, halves},
                  {tensor_of(int8_info({18}, 0.04F), {100, -116, -56})}};
  EXPECT_EQ(check_case(call).diagnosis.cause, "wraparound");
}

TEST(Diagnose, ANarrowMultiplierIsFound) {
  const Multiplier narrow = multiplier_with_bits(0.0007F, 9);
  Case call{Requantize{},
            {*Tensor::allocate({DType::int32, {400}, {0.0007F, 0}})},
            {*Tensor::allocate(int8_info({400}))}};
  for (int i = 0; i < 400; ++i) {
    call.inputs[0].set(i, 431 * i);
    call.outputs[0].set(i, requantize(431 * i, narrow, Rounding::single_round));
  }
  const Diagnosis diagnosis = check_case(call).diagnosis;
  EXPECT_EQ(diagnosis.cause, "rounding");
  EXPECT_EQ(
      std::count(diagnosis.fits.begin(), diagnosis.fits.end(), "9-bit multiplier + single_round") +
          std::count(diagnosis.fits.begin(), diagnosis.fits.end(), "9-bit multiplier"),
      1);
}

TEST(Diagnose, AUserCanAddAHypothesis) {
  const auto dilate = [](Trial& trial) {
    auto* conv = std::get_if<Conv2d>(&trial.call.op);
    if (conv != nullptr) {
      conv->dilation = {2, 2};
    }
    return conv != nullptr;
  };
  Hypotheses table = known_hypotheses();
  table.faults.push_back({"dilation", "dilation", "Do not dilate.", dilate});
  Trial faulty{conv_case()};
  dilate(faulty);
  Case call = conv_case();
  call.outputs = answered(faulty.call).outputs;
  EXPECT_EQ(check_case(call).diagnosis.cause, "attribute");
  EXPECT_EQ(check_case(call, {{}, {}, &table}).diagnosis.advice, "Do not dilate.");
}

TEST(Trace, GivesThePlansCodesAndTheyLieWithinAStepOfTheTruth) {
  for (const Case& call : computing_cases()) {
    const Trial trial{call};
    const Tracer tracer = *make_tracer(trial);
    const Truth truth = make_truth(call);
    for (std::int64_t i = 0; i < call.outputs[0].elements(); ++i) {
      ASSERT_NEAR(truth(i), call.outputs[0].get(i), 1) << name(call.op);
      if (tracer) {
        ASSERT_EQ(tracer(i).stage.bounds.clamp(tracer(i).unclamped), call.outputs[0].get(i))
            << name(call.op);
      }
    }
    const auto steps = explain(call, coordinates_of(5, call.outputs[0].info().shape))->steps;
    EXPECT_EQ(steps.back().value, steps[steps.size() - 2].value) << name(call.op);
    EXPECT_EQ(find_corner(call), "") << name(call.op);
  }
}

TEST(Explain, ShowsBothRoundingsAndTheClamp) {
  const Case call{
      FullyConnected{Activation::relu},
      {tensor_of(int8_info({1, 2}, 0.5F, 1), {3, 4}), tensor_of(int8_info({1, 2}, 0.5F), {2, -1}),
       tensor_of({DType::int32, {1}}, {4})},
      {Tensor(int8_info({1, 1}, 1, 10))}};
  std::map<std::string, std::string> steps;
  for (const Explanation::Step& step : explain(call, {0, 0}).value().steps) {
    steps[step.label] = step.value;
  }
  EXPECT_EQ(steps["weight tensor"], "2 -1");
  EXPECT_EQ(steps["accumulator"], "5");
  EXPECT_EQ(steps["high multiply, rounded"], "3");
  EXPECT_EQ(steps["rounded"], "2");
  EXPECT_EQ(steps["clamped to [10, 127]"], "12");
  EXPECT_EQ(steps["real result as a code"], "11.25");
  EXPECT_TRUE(test::refuses(explain(call, {0, 1}), "coordinate 1"));
}

TEST(Explain, ListsOnlyTheProductsInsideTheImage) {
  const Case call{
      Conv2d{{}, PaddingMode::same},
      {tensor_of(int8_info({1, 1, 1, 1}), {7}), tensor_of(int8_info({1, 1, 3, 1}), {1, 2, 3})},
      {Tensor(int8_info({1, 1, 1, 1}))}};
  const auto steps = explain(call, {0, 0, 0, 0})->steps;
  EXPECT_EQ(steps.at(0).value, "7 (real 7)");
  EXPECT_EQ(steps.at(1).value, "2 (real 2)");
}

TEST(Corners, AnEnginesOwnOverflowIsReported) {
  const Case wrapped{Conv2d{},
                     {tensor_of(int8_info({1, 1, 3, 1}), {100, -100, 1}),
                      tensor_of(int8_info({1, 1, 1, 1}), {100})},
                     {tensor_of(int8_info({1, 1, 3, 1}, 0x1p-17F), {-128, 127, 127})}};
  const CaseReport report = check_case(wrapped);
  EXPECT_NE(report.message.find("At [0, 0, 0, 0] the accumulator's left shift is beyond int32"),
            std::string::npos);
  EXPECT_EQ(report.verdict, Verdict::match);
  EXPECT_NE(report.message.find("the model overflows"), std::string::npos);
  Case neither = wrapped;
  neither.outputs = {tensor_of(wrapped.outputs[0].info(), {-128, -128, 127})};
  EXPECT_EQ(check_case(neither).verdict, Verdict::mismatch);
  EXPECT_NE(explain(wrapped, {0, 0, 1, 0})->corner, "");
  const Tensor ones = tensor_of(int8_info({2}), {1});
  EXPECT_NE(find_corner({Add{}, {ones, ones}, {Tensor(int8_info({2}, 0x1p-20F))}})
                .find("multiplier reaches 1"),
            std::string::npos);
  EXPECT_NE(find_corner({Quantize{}, {tensor_of({DType::float32, {2}}, {1, 3e9})}, {ones}})
                .find("At [1]"),
            std::string::npos);
}

TEST(Corners, TheWidePathEndsAtAMultiplierOf128) {
  const auto corner_at = [](float scale) {
    const Tensor one = tensor_of({DType::int16, {1, 1}, {1, 0}}, {1});
    return find_corner({FullyConnected{}, {one, tensor_of(int8_info({1, 1}, scale), {1})}, {one}});
  };
  EXPECT_EQ(corner_at(127), "");
  EXPECT_NE(corner_at(128).find("128 or more"), std::string::npos);
}

TEST(Corners, ASoftmaxRowOfTooManyEqualValuesIsReported) {
  Case call{Softmax{},
            {tensor_of(int8_info({2, 512}), {0})},
            {Tensor(int8_info({2, 512}, 1.0F / 256, -128))}};
  call.inputs[0].set(7, -1);
  EXPECT_NE(find_corner(call).find("row from [1, 0]"), std::string::npos);
  call.inputs[0].set(600, -1);
  EXPECT_EQ(find_corner(call), "");
}

TEST(Matcher, PassesTheRightOutputAndExplainsAWrongOne) {
  const Case call = conv_case();
  const OutputMatcher matcher = is_output_of(call.op, views_of(call.inputs));
  EXPECT_TRUE(matcher.MatchAndExplain(call.outputs[0].view(), nullptr));
  Case faulty = call;
  faulty.op = Conv2d{{2, 2}, PaddingMode::same_lower};
  std::ostringstream text;
  EXPECT_FALSE(matcher.MatchAndExplain(answered(faulty).outputs[0].view(), &text));
  EXPECT_NE(text.str().find("odd cell of padding on the other side"), std::string::npos)
      << text.str();
}

}  // namespace
}  // namespace qnpu
