#include <gtest/gtest.h>

#include <cstddef>
#include <string>
#include <vector>

#include "qnpu/check.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

/// Three fully connected layers in a row. Layer `i` writes tensor `2i + 2`.
Model dense_chain() {
  Model model;
  model.tensors = {{"input", Tensor(test::int8_info({300, 4}, 0.1F, 5))}};
  for (std::size_t i = 0; i < 3; ++i) {
    model.tensors.push_back({"weights", test::random_tensor(test::int8_info({4, 4}, 0.0061F),
                                                            static_cast<unsigned>(i))});
    model.tensors.push_back({"output", Tensor(test::int8_info({300, 4}, 0.1F, -3))});
    model.layers.push_back({FullyConnected{}, {2 * i, 2 * i + 1}, {2 * i + 2}, "FULLY_CONNECTED"});
  }
  model.inputs = {0};
  model.outputs = {6};
  return model;
}

/// Each layer is computed by its own engine.
std::vector<Tensor> chain_dumps(const std::vector<Engine>& engines) {
  const Model model = dense_chain();
  std::vector<Tensor> values = tensors_of(model);
  values[0] = test::random_tensor(values[0].info(), 7);
  for (std::size_t i = 0; i < model.layers.size(); ++i) {
    Case call = case_of(model, model.layers[i], values);
    call.engine = engines[i % engines.size()];
    values[2 * i + 2] = (*run_case(call))[0];
  }
  return values;
}

ModelReport check_unnamed(const std::vector<Tensor>& dumps) {
  CheckOptions options;
  options.is_default_engine = true;
  return *check_model(dense_chain(), dumps, options);
}

TEST(ModelVerdict, WithNoEngineNamedTfliteOrLitertPassesAndIsSaid) {
  for (const Engine& engine : {Engine::tflite(), Engine::litert()}) {
    const ModelReport report = check_unnamed(chain_dumps({engine}));
    EXPECT_TRUE(report.passed());
    EXPECT_EQ(report.layers.at(0).report.engine, engine.name);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, engine.name, report.summary.at(0));
  }
  EXPECT_FALSE(check_model(dense_chain(), chain_dumps({Engine::litert()}))->passed());
}

TEST(ModelVerdict, OneEngineMustServeAllLayers) {
  const ModelReport report = check_unnamed(chain_dumps({Engine::litert(), Engine::tflite()}));
  EXPECT_EQ(report.count(Verdict::mismatch), 1U);
  EXPECT_EQ(report.reproduced_by, "");
}

TEST(ModelVerdict, AnEngineThatReproducesEveryDumpLeadsTheReport) {
  std::size_t heard = 0;
  Model model = dense_chain();
  model.engine = Engine::litert();
  const std::vector<Tensor> dumps = chain_dumps({Engine::cmsis_nn()});
  const ModelReport report = *check_model(model, dumps, {}, [&](const LayerReport&) { ++heard; });
  EXPECT_FALSE(report.passed());
  EXPECT_EQ(heard, 3U);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "--engine " + report.reproduced_by,
                      report.summary.at(0));
  model.engine = parse_engine(report.reproduced_by).value_or(model.engine);
  EXPECT_TRUE(check_model(model, dumps)->passed());
}

TEST(ModelVerdict, ADamagedDumpIsToldFromAFaultyKernel) {
  std::vector<Tensor> dumps = chain_dumps({Engine::tflite()});
  for (std::int64_t i = 100; i < 164; ++i) {
    dumps[4].set(i, 0);
  }
  const ModelReport damaged = check_unnamed(dumps);
  EXPECT_EQ(damaged.count(Verdict::mismatch), 1U);
  EXPECT_EQ(damaged.layers.at(1).report.diagnosis.cause, "dump");
  Case last = damaged.layers.at(2).call;
  last.inputs[0] = dumps[4];
  dumps[6] = (*run_case(last))[0];
  const ModelReport faulty = check_unnamed(dumps);
  EXPECT_EQ(faulty.count(Verdict::mismatch), 1U);
  EXPECT_EQ(faulty.layers.at(1).report.diagnosis.cause, "unwritten");
}

TEST(ModelVerdict, ACauseThatLayersShareIsSaidOnce) {
  const ModelReport report =
      check_unnamed(chain_dumps({Engine::tflite().with_rounding(Rounding::truncate)}));
  ASSERT_EQ(report.summary.size(), 1U);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "All 3 bad layers have one cause, rounding by truncate",
                      report.summary[0]);
}

}  // namespace
}  // namespace qnpu
