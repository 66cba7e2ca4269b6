#include <gtest/gtest.h>

#include <cstddef>
#include <cstring>
#include <string>
#include <vector>

#include "qnpu/check.hpp"
#include "support/status.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

using test::int8_info;

enum Index : std::size_t {
  source,
  padded,
  kernel,
  convolved,
  summed,
  flat,
  first_half,
  second_half
};

/// pad, conv2d, a residual add, reshape and split.
Model small_model() {
  const TensorInfo image = int8_info({1, 6, 6, 4}, 0.1F, 20);
  Model model;
  model.tensors = {{"source", Tensor(image)},
                   {"padded", Tensor(int8_info({1, 8, 8, 4}, 0.1F, 20))},
                   {"kernel", test::random_tensor(int8_info({4, 3, 3, 4}, 0.01F), 1)},
                   {"convolved", Tensor(int8_info(image.shape, 0.7F))},
                   {"summed", Tensor(int8_info(image.shape, 0.9F))},
                   {"flat", Tensor(int8_info({144}, 0.9F))},
                   {"first", Tensor(int8_info({72}, 0.9F))},
                   {"second", Tensor(int8_info({72}, 0.9F))}};
  model.layers = {{Pad{{{0, 1, 1, 0}, {0, 1, 1, 0}}}, {source}, {padded}},
                  {Conv2d{}, {padded, kernel}, {convolved}},
                  {Add{}, {convolved, source}, {summed}},
                  {Reshape{{-1}}, {summed}, {flat}},
                  {Split{0, SplitBy::sections, 2}, {flat}, {first_half, second_half}}};
  model.inputs = {source};
  model.outputs = {first_half, second_half};
  return model;
}

/// Every tensor but the constants, from running the layers one by one.
std::vector<Tensor> dumps_of(const Model& model) {
  std::vector<Tensor> values = tensors_of(model);
  values[source] = test::random_tensor(values[source].info(), 2);
  for (const Layer& layer : model.layers) {
    const std::vector<Tensor> outputs = *run_case(case_of(model, layer, values));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      values[layer.outputs[i]] = outputs[i];
    }
  }
  values[kernel] = {};
  return values;
}

std::string verdicts_of(const ModelReport& report) {
  std::string verdicts;
  for (const LayerReport& layer : report.layers) {
    verdicts += std::string(verdicts.empty() ? "" : " ") + name(layer.report.verdict);
  }
  return verdicts;
}

TEST(ModelPlan, FoldingAndReusingMemoryChangeNothing) {
  for (const bool zero_fill : {false, true}) {
    Model model = small_model();
    model.layers[0].op = Pad{{{0, 1, 1, 0}, {0, 1, 1, 0}}, zero_fill ? 0 : 20};
    const std::vector<Tensor> expected = dumps_of(model);
    for (const bool keep_all : {false, true}) {
      Result<ModelPlan> plan = ModelPlan::create(model, {{}, keep_all});
      ASSERT_TRUE(test::succeeds(plan));
      std::memcpy(plan->mutable_view(source).data, expected[source].data(), 144);
      ASSERT_TRUE(plan->run().ok() && plan->run().ok());
      for (const std::size_t index :
           keep_all ? std::vector<std::size_t>{padded, convolved, summed, flat} : model.outputs) {
        EXPECT_EQ(test::values_of(plan->tensor(index)), test::values_of(expected[index])) << index;
      }
    }
  }
}

TEST(ModelPlan, AnInputsStoredElementsAreNotUsed) {
  Model model = small_model();
  std::vector<Tensor> expected = dumps_of(model);
  expected[kernel] = model.tensors[kernel].tensor;
  model.tensors[kernel].tensor = test::tensor_of(expected[kernel].info(), {0});
  model.inputs.push_back(kernel);
  Result<ModelPlan> plan = ModelPlan::create(model);
  for (const std::size_t index : model.inputs) {
    std::memcpy(plan->mutable_view(index).data, expected[index].data(), 144);
  }
  ASSERT_TRUE(test::succeeds(plan->run()));
  EXPECT_EQ(test::values_of(plan->tensor(first_half)), test::values_of(expected[first_half]));
  EXPECT_TRUE(check_model(model, expected)->passed());
}

TEST(ModelPlan, ABadGraphIsRefusedWithItsLayer) {
  Model model = small_model();
  model.layers[2].op = Softmax{};
  std::size_t failed = 0;
  EXPECT_TRUE(test::refuses(ModelPlan::create(model, {}, &failed), "softmax: there are 2 inputs"));
  EXPECT_EQ(failed, 2U);
  model = small_model();
  model.inputs.clear();
  EXPECT_TRUE(test::refuses(ModelPlan::create(model), "tensor 0 is read"));
  std::swap(model.layers[0], model.layers[1]);
  EXPECT_TRUE(test::refuses(ModelPlan::create(model), "tensor 1 is written after"));
  model.layers[0].inputs[0] = 99;
  EXPECT_TRUE(test::refuses(ModelPlan::create(model), "no tensor 99"));
}

TEST(CheckModel, AnErrorDoesNotCascade) {
  Model faulty = small_model();
  faulty.layers[1].op = Conv2d{{}, {}, Activation::relu};
  const ModelReport report = *check_model(small_model(), dumps_of(faulty));
  EXPECT_EQ(verdicts_of(report), "match mismatch match match match match");
  EXPECT_EQ(report.first_mismatch()->tensor, convolved);
  EXPECT_FALSE(report.passed());
  EXPECT_TRUE(check_model(faulty, dumps_of(faulty))->passed());
}

TEST(CheckModel, AFaultIsFoundInALayerWithoutADump) {
  Model faulty = small_model();
  faulty.layers[0].op = Pad{{{0, 1, 1, 0}, {0, 1, 1, 0}}, 0};
  std::vector<Tensor> dumps = dumps_of(faulty);
  dumps[padded] = {};
  const ModelReport report = *check_model(small_model(), dumps);
  EXPECT_EQ(verdicts_of(report), "skipped mismatch match match match match");
  EXPECT_EQ(report.layers[1].carried, std::vector<std::size_t>{padded});
  EXPECT_EQ(report.layers[1].report.diagnosis.cause, "pad-value");
}

TEST(CheckModel, AnotherRoundingIsFoundFromTheOutputsAlone) {
  Model faulty = small_model();
  faulty.engine = faulty.engine.with_rounding(Rounding::truncate);
  std::vector<Tensor> dumps = dumps_of(faulty);
  dumps[padded] = dumps[convolved] = dumps[summed] = dumps[flat] = {};
  const ModelReport report = *check_model(small_model(), dumps);
  EXPECT_EQ(verdicts_of(report), "skipped skipped skipped skipped mismatch mismatch");
  EXPECT_EQ(report.layers[4].report.diagnosis.fits, std::vector<std::string>{"truncate"});
  EXPECT_NE(report.layers[4].report.message.find("Over the 5 layers"), std::string::npos);
}

TEST(CheckModel, CheckingResumesAtTheDumpAfterAnUnsupportedOperator) {
  Model model = small_model();
  std::vector<Tensor> dumps = dumps_of(model);
  model.layers[1] = {std::nullopt, {padded, kernel}, {convolved}, "CUSTOM"};
  dumps[convolved] = {};
  const ModelReport report = *check_model(model, dumps);
  EXPECT_EQ(verdicts_of(report), "match skipped skipped match match match");
  EXPECT_TRUE(report.layers[1].is_unsupported);
  EXPECT_EQ(report.layers[1].report.message, "The operator CUSTOM is not supported.");
}

TEST(CheckModel, CheckingNothingIsNoPass) {
  const Model model = small_model();
  std::vector<Tensor> dumps(model.tensors.size());
  dumps[source] = dumps_of(model)[source];
  EXPECT_FALSE(check_model(model, dumps)->passed());
  dumps[flat] = test::tensor_of(int8_info({3}), {0});
  EXPECT_TRUE(test::refuses(check_model(model, dumps), "must hold 144 elements"));
}

}  // namespace
}  // namespace qnpu
