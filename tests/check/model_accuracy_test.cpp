#include "qnpu/accuracy/model.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

namespace qnpu {
namespace {

/// Every int8 code through two layers: times 1/4, then times 2 in one channel and 3/8 in another.
class TwoLayers : public ::testing::Test {
 protected:
  TwoLayers() {
    const std::int8_t ones[] = {1, 1};
    const float scales[] = {2, 0.375F};
    const std::int32_t zero_points[] = {0};
    const TensorInfo filter{DType::int8, {2, 1}, QuantParams::per_channel(0, scales, zero_points)};
    model.tensors = {{"input", Tensor({DType::int8, {256, 1}, {1, 0}})},
                     {"quarter", Tensor({DType::int8, {256, 1}, {4, 0}})},
                     {"weights", Tensor::copy_of({ones, filter, 2}).value()},
                     {"output", Tensor({DType::int8, {256, 2}, {4, 5}})}};
    model.layers = {{Requantize{}, {0}, {1}}, {FullyConnected{}, {1, 2}, {3}}};
    model.inputs = {0};
    model.outputs = {3};
    input = Tensor::allocate(model.tensors[0].tensor.info()).value();
    for (int i = 0; i < 256; ++i) {
      input.set(i, i - 128);
    }
  }

  Model model;
  Tensor input;
};

TEST_F(TwoLayers, EachLayerIsMeasuredWithItsOwnMultipliers) {
  const auto layers = measure_model_accuracy(model, {input}, Rounding::double_round).value();
  ASSERT_EQ(layers.size(), 2U);
  EXPECT_EQ(layers[0].accuracy->misrounded, 127);
  const Accuracy second = *measure_accuracy({0.375, DType::int8, 5}, Rounding::double_round);
  EXPECT_EQ(layers[1].multipliers, 2);
  EXPECT_EQ(layers[1].accuracy->misrounded_share, second.misrounded_share / 2);
  EXPECT_EQ(layers[1].carried->differing, 0);
}

TEST_F(TwoLayers, ADifferenceIsCarriedToTheNextLayer) {
  const auto layers = measure_model_accuracy(model, {input}, Rounding::single_round).value();
  // Double rounding takes 1/4 up and -1/2 down: 32 codes of each kind.
  EXPECT_EQ(layers[0].carried->differing, 64);
  EXPECT_EQ(layers[0].carried->rms_difference, 0.5);
  EXPECT_EQ(layers[1].alone->max_difference, 1);
  EXPECT_EQ(layers[1].carried->max_difference, 2);
  EXPECT_GT(layers[1].carried->differing, layers[1].alone->differing);
}

TEST_F(TwoLayers, ALayerAfterAnUnknownOperatorKeepsItsAccuracy) {
  model.layers[0].op.reset();
  const auto layers = measure_model_accuracy(model, {input}, Rounding::truncate).value();
  EXPECT_EQ(layers[0].status.code(), Code::unsupported);
  EXPECT_TRUE(layers[1].accuracy.has_value());
  EXPECT_FALSE(layers[1].carried.has_value());
}

TEST_F(TwoLayers, AWrongInputIsRefused) {
  EXPECT_FALSE(measure_model_accuracy(model, {}, Rounding::truncate).ok());
  EXPECT_FALSE(measure_model_accuracy(model, {model.tensors[2].tensor}, Rounding::truncate).ok());
}

TEST_F(TwoLayers, ALayerThatTheFormatDefinesOnRealsRunsInAnyEngine) {
  model.layers[0].op = Tanh{};
  model.engine = Engine::onnx();
  model.in_double = UsesDouble::unruled;
  const auto layers = measure_model_accuracy(model, {input}, Rounding::truncate).value();
  EXPECT_TRUE(layers[0].status.ok()) << layers[0].status.message();
}

TEST_F(TwoLayers, AStateStartsAtItsZeroPoint) {
  model.tensors.push_back({"state", Tensor(model.tensors[1].tensor.info())});
  model.layers[0] = {Add{}, {0, 4}, {1}};
  model.states = {{4, 1}};
  const auto layers = measure_model_accuracy(model, {input}, Rounding::truncate).value();
  EXPECT_TRUE(layers[0].status.ok()) << layers[0].status.message();
}

}  // namespace
}  // namespace qnpu
