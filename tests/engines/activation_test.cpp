// What kernel libraries pass: an activation as two codes, and the width of an accumulator.
#include <gtest/gtest.h>

#include <string>

#include "qnpu/backends/ethosn.hpp"
#include "qnpu/check/check_case.hpp"
#include "support/recorded.hpp"
#include "support/status.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

static_assert(Add{Activation::relu}.activation == Activation::relu);
static_assert(Activation::none != Add{{-5, 5}}.activation);
static_assert(Add{{-5, 5}}.activation != Add{{-5, 6}}.activation);

TEST(ActivationCodes, ClampEveryOperatorThatHasAnActivation) {
  int clamped = 0;
  for (auto [label, call] : test::recorded_cases()) {
    auto* activation = find_attribute<FusedActivation>(call.op, "activation");
    if (activation == nullptr || *activation == Activation::relu6 ||
        is_float(call.outputs[0].info().dtype)) {
      continue;
    }
    *activation = Activation::none;
    const Result<std::vector<Tensor>> open = run_case(call);
    const Bounds codes = {7, 90};
    *activation = codes;
    const std::string text = io::case_text(label, call, std::nullopt, "");
    *activation = Activation::none;
    io::parse_cases(text, "case.json", {}, [&, &own = call](const io::CaseEntry& entry) {
      // The entry's lists, such as its multipliers, end with this call.
      Operator read = entry.call->op;
      *find_attribute<FusedActivation>(own.op, "activation") =
          *find_attribute<FusedActivation>(read, "activation");
    });
    const Result<std::vector<Tensor>> results = run_case(call);
    ASSERT_TRUE(open.ok() && results.ok()) << label << ' ' << results.status().message();
    const Tensor& result = results->at(0);
    for (std::int64_t i = 0; i < result.elements(); ++i) {
      ASSERT_EQ(result.get(i), codes.clamp(static_cast<std::int64_t>(open.value()[0].get(i))))
          << label;
    }
    ++clamped;
  }
  EXPECT_GT(clamped, 100);
}

TEST(ActivationCodes, AreHeldWithinTheTypeAndMustLeaveItACode) {
  const Tensor input = test::tensor_of({DType::int8, {2}, {1.0F, 0}}, {-100, 100});
  const auto doubled = [&](FusedActivation activation) {
    return run_case({Add{activation}, {input, input}, {Tensor(input.info())}});
  };
  EXPECT_EQ(doubled({-1000, 1000}).value().at(0).get(0), -128);
  EXPECT_TRUE(test::refuses(doubled({5, 4}), "bounds 5 and 4 let no int8 code through"));
  EXPECT_TRUE(test::refuses(doubled({200, 255}), "let no int8 code through"));
}

TEST(ActivationCodes, ReachEthosNAsTheyAre) {
  const TensorInfo info{DType::uint8, {1, 4, 4, 8}, {0.5F, 10}};
  const auto layer = backends::ethosn::to_operation(Relu{{3, 1000}}, {info}, {info});
  ASSERT_TRUE(layer.ok());
  EXPECT_EQ(layer->relu->lower, 3);
  EXPECT_EQ(layer->relu->upper, 255);
}

/// A quarter of a step: 1 by two roundings, and 0 by the one of the int64 path.
Case int16_layer(Accumulator accumulator, double result) {
  return {FullyConnected{{}, {}, accumulator},
          {test::tensor_of({DType::int16, {1, 1}, {0.25F, 0}}, {1}),
           test::tensor_of({DType::int8, {1, 1}, {1.0F, 0}}, {1})},
          {test::tensor_of({DType::int16, {1, 1}, {1.0F, 0}}, {result})}};
}

TEST(Accumulator, IsEitherWhereNoneIsNamed) {
  for (const auto& [result, width] : {std::pair(0, "int64"), std::pair(1, "int32")}) {
    const CaseReport report = check_case(int16_layer(Accumulator::unnamed, result));
    EXPECT_EQ(report.verdict, Verdict::match);
    EXPECT_EQ(report.accumulator, width);
    EXPECT_NE(report.message.find(width), std::string::npos);
  }
  EXPECT_EQ(check_case(int16_layer(Accumulator::unnamed, 2)).verdict, Verdict::mismatch);
}

TEST(Accumulator, ThatIsNamedIsTheOnlyOne) {
  EXPECT_EQ(check_case(int16_layer(Accumulator::int32, 1)).verdict, Verdict::match);
  EXPECT_EQ(check_case(int16_layer(Accumulator::int32, 0)).verdict, Verdict::mismatch);
  EXPECT_EQ(check_case(int16_layer(Accumulator::int64, 1)).verdict, Verdict::mismatch);
  Case call = int16_layer(Accumulator::int32, 0);
  call.inputs.push_back(test::tensor_of({DType::int64, {1}}, {0}));
  EXPECT_TRUE(test::refuses(run_case(call), "cannot take an int64 bias"));
}

}  // namespace
}  // namespace qnpu
