// The passes of a model's plan, each against the plan that keeps every tensor.
#include <cstring>

#include "ops/definition_support.hpp"
#include "qnpu/model/builder.hpp"
#include "qnpu/model/plan.hpp"

namespace qnpu {
namespace {

class ModelPasses : public testing::Test {
 protected:
  static TensorInfo bytes_info(const Shape& shape, float scale = 0.1F) {
    return {DType::int8, shape, {scale, 3}};
  }

  std::size_t input(const Shape& shape) {
    return builder.model.inputs.emplace_back(builder.add_tensor("", Tensor(bytes_info(shape))));
  }

  TensorIndices layer(const Operator& op, const TensorIndices& inputs, float scale = 0.1F) {
    const std::vector<Shape> shapes = *builder.shapes_for(op, inputs);
    TensorIndices outputs;
    for (const Shape& shape : shapes) {
      outputs.push_back(builder.add_tensor("", Tensor(bytes_info(shape, scale))));
    }
    EXPECT_TRUE(builder.add_layer({op, inputs, outputs, name(op)}).ok());
    return outputs;
  }

  /// Runs twice, so that states count, and returns the names of the steps.
  std::string steps_for(const TensorIndices& outputs) {
    Model& model = builder.model;
    model.outputs = outputs;
    plan = *ModelPlan::create(model);
    ModelPlan plain = *ModelPlan::create(model, {{}, /*keep_all=*/true});
    std::string steps;
    for (int run = 0; run < 2; ++run) {
      for (const std::size_t index : model.inputs) {
        const Tensor values = test::tight_random_tensor(builder.info(index), random);
        for (ModelPlan* each : {&plan, &plain}) {
          std::memcpy(each->mutable_view(index).data, values.data(),
                      static_cast<std::size_t>(values.bytes()));
        }
      }
      steps.clear();
      EXPECT_TRUE(plan.run([&](const Layer& step) { steps += step.label + ' '; }).ok());
      EXPECT_TRUE(plain.run().ok());
      for (const std::size_t index : outputs) {
        EXPECT_EQ(std::memcmp(plan.tensor(index).data(), plain.tensor(index).data(),
                              static_cast<std::size_t>(plain.tensor(index).bytes())),
                  0)
            << "tensor " << index << " in run " << run;
      }
    }
    return steps;
  }

  std::ptrdiff_t distance(std::size_t from, std::size_t to) const {
    return static_cast<const char*>(plan.tensor(to).data()) -
           static_cast<const char*>(plan.tensor(from).data());
  }

  ModelBuilder builder;
  ModelPlan plan;
  std::mt19937 random{3};
};

TEST_F(ModelPasses, WriteAConcatInPlaceAndReadASplitWhereItLies) {
  const std::size_t first = layer(Relu{}, {input({1, 3, 7})})[0];
  const std::size_t second = layer(Reshape{{1, 5, 7}}, layer(Relu{}, {input({35})}))[0];
  const std::size_t whole = layer(Concat{1}, {first, second})[0];
  const TensorIndices halves = layer(Split{1, SplitBy::sections, 2}, {whole});
  const std::size_t row = layer(Slice{{0, 1, 2}, {1, 1, 4}}, {halves[1]})[0];
  steps_for({first, second, whole, row, layer(Add{}, halves, 0.2F)[0]});
  EXPECT_EQ(distance(whole, first), 0);
  EXPECT_EQ(distance(whole, second), 21);
  EXPECT_EQ(distance(whole, row), 37);
}

TEST_F(ModelPasses, CopyWhatIsNoRunOfTheWholeOrIsInTwoPlaces) {
  const std::size_t one = layer(Relu{}, {input({2, 6})})[0];
  const std::size_t other = layer(Relu{}, {input({2, 6})})[0];
  const std::size_t coarse = layer(Relu{}, {input({2, 6})}, 0.3F)[0];
  const std::size_t row = layer(Slice{{1, 0}, {1, 6}}, {other})[0];
  steps_for({layer(Concat{1}, {one, other})[0], layer(Concat{0}, {one, one})[0],
             layer(Concat{0}, {one, coarse})[0], layer(Concat{0}, {row, one})[0],
             layer(Concat{0}, {one, other})[0], layer(Concat{0}, {other, one})[0],
             layer(Slice{{0, 1}, {2, 3}}, {one})[0], row});
}

TEST_F(ModelPasses, KeepTheOldStateInAnOutput) {
  const std::size_t state = builder.add_tensor("", Tensor(bytes_info({6})));
  const std::size_t old = layer(Reshape{{2, 3}}, {state})[0];
  builder.model.states = {{state, layer(Add{}, {state, input({6})})[0]}};
  steps_for({old});
}

TEST_F(ModelPasses, FoldTransposesIntoAMatMulAndRunConstantsOnce) {
  const Transpose swap{{0, 2, 1}};
  const std::size_t constant =
      builder.add_tensor("", test::tight_random_tensor(bytes_info({1, 5, 4}), random));
  const std::size_t left = layer(swap, {input({2, 9, 4})})[0];
  const std::size_t right = layer(swap, {input({2, 9, 5})})[0];
  const std::size_t product = layer(MatMul{false, true}, {left, right}, 4)[0];
  const std::size_t turned = layer(swap, layer(Relu{}, {constant}))[0];
  EXPECT_EQ(steps_for(layer(Add{}, {product, turned}, 4)), "matmul add ");
}

TEST_F(ModelPasses, RescaleAConcatWhoseChannelsChangeTheirScales) {
  const float scales[] = {0.05F, 0.2F};
  const std::size_t piece = layer(Relu{}, {input({1, 2})})[0];
  const std::size_t whole =
      builder.add_tensor("", Tensor({DType::int8, {1, 2}, QuantParams::per_channel(1, scales)}));
  builder.model.in_double = UsesDouble::unruled;
  ASSERT_TRUE(builder.add_layer({Concat{0}, {piece}, {whole}}).ok());
  steps_for({whole});
}

TEST_F(ModelPasses, TakeNoInputForAConstantWhenTheyChangeTheLayout) {
  const TensorInfo planes{DType::int8, {1, 4, 3, 3}, {0.1F, 3}, Layout::nchw};
  const std::size_t image = builder.add_tensor("", Tensor(planes));
  const std::size_t pooled = builder.add_tensor("", Tensor(planes));
  const std::size_t gains =
      builder.add_tensor("", test::tight_random_tensor(bytes_info({1, 4, 1, 1}), random));
  builder.model.inputs = {image, gains};
  ASSERT_TRUE(builder.add_layer({Pool2d{}, {image}, {pooled}}).ok());
  steps_for(layer(Mul{}, {pooled, gains}, 2));
}

}  // namespace
}  // namespace qnpu
