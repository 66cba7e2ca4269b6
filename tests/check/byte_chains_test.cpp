#include "qnpu/model/byte_chains.hpp"

#include <gtest/gtest.h>

#include "qnpu/model/plan.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

/// x * sigmoid(x) plus a constant, and then plus x's transpose, which is no function of one byte.
Model gated_model(const Engine& engine) {
  const auto image = [](float scale, std::int32_t zero_point) {
    return Tensor(test::int8_info({1, 9, 9, 5}, scale, zero_point));
  };
  Model model;
  model.tensors = {{"x", image(0.06F, 7)},
                   {"gate", image(0x1p-8F, -128)},
                   {"gated", image(0.031F, -119)},
                   {"offset", test::tensor_of(test::int8_info({1}, 0.02F), {33})},
                   {"moved", image(0.04F, -100)},
                   {"turned", image(0.06F, 7)},
                   {"sum", image(0.09F, -20)}};
  model.layers = {{Sigmoid{}, {0}, {1}},
                  {Mul{}, {0, 1}, {2}},
                  {Add{}, {2, 3}, {4}},
                  {Transpose{{0, 2, 1, 3}}, {0}, {5}},
                  {Add{}, {4, 5}, {6}}};
  model.inputs = {0};
  model.outputs = {6};
  model.engine = engine;
  return model;
}

std::vector<double> output_of_gated(const Model& model, bool keep_all) {
  ModelPlan plan = *ModelPlan::create(model, {{}, keep_all});
  const AnyView input = plan.mutable_view(0);
  for (std::int64_t i = 0; i < input.elements(); ++i) {
    write_code(input.dtype, input.data, i, i % 256 - 128);
  }
  EXPECT_TRUE(plan.run().ok());
  std::vector<double> codes;
  for (const std::size_t index : model.outputs) {
    for (std::int64_t i = 0; i < input.elements(); ++i) {
      codes.push_back(plan.tensor(index).get(i));
    }
  }
  return codes;
}

TEST(ByteChains, BecomeOneTableWithEachEnginesBytes) {
  for (const Engine& engine : {Engine::tflite(), Engine::xnnpack(), Engine::onnxruntime()}) {
    const Model model = gated_model(engine);
    const Model fused = detail::ByteChains::as_tables(model);
    ASSERT_EQ(fused.layers.size(), 3U) << engine.name;
    EXPECT_STREQ(name(*fused.layers[0].op), "table");
    EXPECT_EQ(output_of_gated(model, false), output_of_gated(model, true)) << engine.name;
  }
}

TEST(ByteChains, KeepATensorThatIsAnOutput) {
  Model model = gated_model(Engine::tflite());
  model.outputs.push_back(1);
  EXPECT_EQ(detail::ByteChains::as_tables(model).layers.size(), 4U);
  EXPECT_EQ(output_of_gated(model, false), output_of_gated(model, true));
}

}  // namespace
}  // namespace qnpu
