#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <vector>

#include "qnpu/check.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

/// The input's own values, as an operator that is computed in double.
struct IdentityInDouble {
  InDouble in_double;
  static double real(const Operands& in, std::int64_t position) { return in[0].value(position); }
};

/// For each element: the lowest value, qnpu's own, and the highest.
std::vector<std::vector<double>> results_in_double(const std::vector<double>& reals,
                                                   TensorInfo output,
                                                   Activation activation = Activation::none) {
  const auto count = static_cast<std::int64_t>(reals.size());
  output.shape = {count};
  const AnyConstView inputs[] = {{reals.data(), {DType::float64, {count}}}};
  const Definition definition = Definition::of(IdentityInDouble{{output, range_of(activation)}});
  Tensor result = *Tensor::allocate(output);
  const AnyView outputs[] = {{result.data(), output}};
  definition.run(Operands(inputs), outputs);
  std::vector<std::vector<double>> all;
  for (const Spread& spread : definition.spread(Operands(inputs), count)) {
    all.push_back({spread.low, result.get(static_cast<std::int64_t>(all.size())), spread.high});
  }
  return all;
}

TEST(InDouble, LetsOnlyCodesNearATieGoEitherWay) {
  // The largest is 1024 steps, so the margin is 1/1024 of a step.
  const std::vector<std::vector<double>> wanted = {{127, 127, 127}, {5, 5, 6}, {5, 6, 6},
                                                   {6, 6, 6},       {0, 1, 1}, {3, 3, 3}};
  EXPECT_EQ(results_in_double(
                {512, 1.25, 1.2504, 1.2506, -1.25, std::numeric_limits<double>::quiet_NaN()},
                {DType::int8, {}, {0.5F, 3}}),
            wanted);
}

TEST(InDouble, TakesTheMarginBeforeTheActivation) {
  const std::vector<std::vector<double>> wanted = {{0, 0, 0}, {2, 3, 3}};
  EXPECT_EQ(results_in_double({-1024, 2.5005}, {DType::int8, {}, {1.0F, 0}}, Activation::relu),
            wanted);
}

TEST(InDouble, GivesFloatsAMarginByTheLargestFiniteOne) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::vector<std::vector<double>> wanted = {{1024 - 0x1p-10, 1024, 1024 + 0x1p-10},
                                                   {-0x1p-10, 0, 0x1p-10},
                                                   {infinity, infinity, infinity}};
  EXPECT_EQ(results_in_double({1024, 0, infinity}, {DType::float32, {}}), wanted);
}

/// Every element is -1.5 steps, which the vector loop rounds to -1 and the tail to -2.
Case depthwise_of_ties(const Engine& engine) {
  const Shape shape = {1, 1, 1, 10};
  Case call{DepthwiseConv2d{}, {}, {}, engine};
  for (const auto& [scale, code] :
       {std::pair(0.25F, -6), std::pair(1.0F, 1), std::pair(1.0F, -1)}) {
    Tensor tensor = *Tensor::allocate({DType::int8, shape, {scale, 0}});
    for (std::int64_t i = 0; i < tensor.elements(); ++i) {
      tensor.set(i, std::int64_t{code});
    }
    (call.inputs.size() < 2 ? call.inputs : call.outputs).push_back(tensor);
  }
  return call;
}

TEST(Close, IsForTheTailsOwnResultInTheTailAlone) {
  const auto verdict_with = [](std::int64_t position, std::int64_t code) {
    Case call = depthwise_of_ties(Engine::litert_optimized());
    call.outputs[0].set(position, code);
    return check_case(call).verdict;
  };
  EXPECT_EQ(verdict_with(9, -1), Verdict::match);
  EXPECT_EQ(verdict_with(8, -2), Verdict::close);
  EXPECT_EQ(verdict_with(7, -2), Verdict::mismatch);
  EXPECT_EQ(verdict_with(8, -3), Verdict::mismatch);
  EXPECT_EQ(verdict_with(8, 0), Verdict::mismatch);
}

TEST(Close, ElementsAreNotCountedInAMismatch) {
  Case call = depthwise_of_ties(Engine::litert_optimized());
  call.outputs[0].set(9, -2.0);
  call.outputs[0].set(0, 5.0);
  EXPECT_EQ(check_case(call).mismatches(), 1);
}

TEST(Close, IsNeverForAKernelWithOneResult) {
  EXPECT_EQ(check_case(depthwise_of_ties(Engine::litert())).verdict, Verdict::mismatch);
}

/// The difference of a product and its rounded self is 0, unless the engine fuses the two steps.
TEST(Close, FollowsRoundingErrorsThroughFloatsThatHaveNoDump) {
  const TensorInfo floats{DType::float32, {50}};
  Model model;
  model.tensors.assign(4, {"floats", Tensor(floats)});
  model.layers = {{Mul{}, {0, 0}, {2}, "Mul"}, {Sub{}, {2, 1}, {3}, "Sub"}};
  model.inputs = {0, 1};
  model.outputs = {3};
  model.engine = Engine::onnxruntime();
  model.in_double = UsesDouble::beside_bytes;
  std::vector<Tensor> dumps = {*Tensor::allocate(floats), *Tensor::allocate(floats), Tensor(),
                               *Tensor::allocate(floats)};
  for (std::int64_t i = 0; i < 50; ++i) {
    dumps[0].set(i, 1 + static_cast<double>(i) / 101);
    const double square = dumps[0].get(i) * dumps[0].get(i);
    dumps[1].set(i, square);
    dumps[3].set(i, square - dumps[1].get(i));
  }
  EXPECT_EQ(check_model(model, dumps)->layers.at(1).report.verdict, Verdict::close);
  dumps[3].set(7, 1e-5);
  EXPECT_EQ(check_model(model, dumps)->layers.at(1).report.mismatches(), 1);
}

template <class Value>
Tensor floats_of(const Shape& shape, Value value, DType dtype = DType::float32) {
  Tensor tensor = *Tensor::allocate({dtype, shape});
  for (std::int64_t i = 0; i < tensor.elements(); ++i) {
    tensor.set(i, value(static_cast<double>(i)));
  }
  return tensor;
}

/// The verdict on `last(first(left, right))`, where only the last result has a dump.
Verdict verdict_after(const Operator& first, const Tensor& left, const Tensor& right,
                      const Operator& last, const Tensor& dump) {
  Model model;
  for (const Tensor& tensor : {left, right, dump, dump}) {
    model.tensors.push_back({"floats", Tensor(tensor.info())});
  }
  model.layers = {{first, {0, 1}, {2}, "first"}, {last, {2}, {3}, "last"}};
  model.inputs = {0, 1};
  model.outputs = {3};
  model.engine = Engine::onnxruntime();
  model.in_double = UsesDouble::beside_bytes;
  return check_model(model, {left, right, Tensor(), dump})->layers.at(1).report.verdict;
}

TEST(Close, AMaskWidensNoOtherElementsMargin) {
  const Tensor scores = floats_of({2}, [](double i) { return 1 + i; });
  const Tensor mask = floats_of({2}, [](double i) { return i * -3e38; });
  const auto masked = [](double first) {
    return floats_of({2}, [=](double i) { return i == 0 ? first : -3e38; });
  };
  const Engine engine = Engine::onnxruntime().with_double(UsesDouble::beside_bytes);
  EXPECT_EQ(check_case({Add{}, {scores, mask}, {masked(1)}, engine}).verdict, Verdict::match);
  EXPECT_EQ(check_case({Add{}, {scores, mask}, {masked(1.001)}, engine}).verdict,
            Verdict::mismatch);
  EXPECT_EQ(verdict_after(Add{}, scores, mask, LeakyRelu{1}, masked(1.001)), Verdict::mismatch);
}

TEST(Close, AnExactResultHasNoMarginToRoundAcross) {
  const auto verdict = [](double shortfall) {
    return verdict_after(Pairwise{Pairwise::Kind::div},
                         floats_of({20}, [](double i) { return 2 * i + 2; }),
                         floats_of({20}, [](double) { return 2; }), Function{FunctionKind::floor},
                         floats_of({20}, [=](double i) { return i + 1 - shortfall; }));
  };
  EXPECT_EQ(verdict(0), Verdict::match);
  EXPECT_EQ(verdict(1), Verdict::mismatch);
}

/// The sum 1 + 2^-10 - 1 may be off by a last place of its large terms, and not only by its own.
TEST(Close, CarriesTheErrorOfASumThatCancels) {
  const Tensor rows = floats_of({2, 2}, [](double i) { return i == 1 ? -1 + 0x1p-10 : 1; });
  const auto verdict = [&](double error) {
    return verdict_after(
        MatMul{}, rows, floats_of({2, 1}, [](double) { return 1; }), Function{FunctionKind::log},
        floats_of({2, 1}, [=](double i) { return std::log(i == 0 ? 0x1p-10 + error : 2); }));
  };
  EXPECT_EQ(verdict(0x1p-23), Verdict::close);
  EXPECT_EQ(verdict(0x1p-17), Verdict::mismatch);
}

/// ONNX Runtime dequantizes the mask to minus infinity, and quantizes 0 times that to the code 0.
TEST(Close, AGroupThatOverflowsFloat32IsACorner) {
  const TensorInfo mask{DType::uint16, {3}, {5.192376e33F, 65535}};
  const auto tensor_of = [](const TensorInfo& info, const std::vector<double>& codes) {
    Tensor tensor = *Tensor::allocate(info);
    for (std::int64_t i = 0; i < tensor.elements(); ++i) {
      tensor.set(i, codes[static_cast<std::size_t>(i)]);
    }
    return tensor;
  };
  const auto check = [&](const std::vector<double>& codes) {
    return check_case(
        {Mul{},
         {tensor_of({DType::uint16, {3}, {0.5F, 0}}, {0, 2, 0}), tensor_of(mask, {0, 0, 9})},
         {tensor_of(mask, codes)},
         Engine::onnxruntime().with_double(UsesDouble::beside_bytes)});
  };
  EXPECT_EQ(check({65535, 0, 65535}).verdict, Verdict::match);
  EXPECT_EQ(check({0, 0, 65535}).verdict, Verdict::match);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "beyond float32", check({0, 0, 65535}).corner);
  EXPECT_EQ(check({0, 0, 0}).verdict, Verdict::mismatch);
}

}  // namespace
}  // namespace qnpu
