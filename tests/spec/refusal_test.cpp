// Bad input gets an error that names the operator, the value and the rule.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <vector>

#include "support/status.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

using test::int8_info;
using test::refuses;

Status attempt(const Operator& op, const std::vector<TensorInfo>& inputs,
               const std::vector<TensorInfo>& outputs, const Engine& engine = Engine::tflite()) {
  Case call{op, {}, {}, engine};
  for (const TensorInfo& input : inputs) {
    call.inputs.push_back(test::tensor_of(input, {1}));
  }
  for (const TensorInfo& output : outputs) {
    call.outputs.emplace_back(output);
  }
  return run_case(call).status();
}

const TensorInfo image = int8_info({1, 4, 4, 8});
const TensorInfo filter = int8_info({8, 1, 1, 8});

/// Operators that read and write tensors like `image`.
std::vector<std::pair<Operator, std::vector<TensorInfo>>> image_operators() {
  return {{Requantize{}, {image}},
          {Conv2d{}, {image, filter}},
          {DepthwiseConv2d{}, {image, int8_info({1, 1, 1, 8})}},
          {TransposeConv2d{}, {image, filter}},
          {FullyConnected{}, {image, int8_info({8, 8})}},
          {Pool2d{}, {image}},
          {Pool2d{PoolKind::average}, {image}},
          {Add{}, {image, image}},
          {Sub{}, {image, image}},
          {Mul{}, {image, image}},
          {Relu{}, {image}},
          {Clip{}, {image}},
          {LeakyRelu{}, {image}},
          {Sigmoid{}, {image}},
          {Tanh{}, {image}},
          {HardSwish{}, {image}},
          {Mean{}, {image}},
          {Concat{}, {image}},
          {Split{}, {image}},
          {Reshape{{-1, 4, 4, 8}}, {image}},
          {Transpose{{0, 1, 2, 3}}, {image}},
          {DepthToSpace{1}, {image}},
          {SpaceToDepth{1}, {image}}};
}

TEST(Refusal, OperatorsThatKeepTheLayoutSaySo) {
  const TensorInfo nhwc = int8_info(image.shape, 1, 0, Layout::nhwc);
  const TensorInfo nchw = int8_info(image.shape, 1, 0, Layout::nchw);
  EXPECT_TRUE(refuses(attempt(Concat{}, {nhwc}, {nchw}), "NHWC and NCHW differ"));
  EXPECT_TRUE(refuses(attempt(Split{}, {nhwc}, {nchw}), "NCHW and NHWC differ"));
  EXPECT_TRUE(refuses(attempt(DepthToSpace{2}, {nhwc}, {nchw}), "must be NHWC as the input is"));
  EXPECT_TRUE(refuses(attempt(SpaceToDepth{2}, {nchw}, {nhwc}), "must be NCHW as the input is"));
}

TEST(Refusal, AWrongTypeIsNamedWithItsTensor) {
  const TensorInfo reals{DType::float32, image.shape};
  for (const Operator& op : std::vector<Operator>{Pool2d{}, Mean{}, Softmax{}, Requantize{}}) {
    EXPECT_TRUE(refuses(attempt(op, {reals}, {image}), "the input is float32")) << name(op);
    EXPECT_TRUE(refuses(attempt(op, {image}, {reals}), "the output is float32")) << name(op);
  }
  EXPECT_TRUE(
      refuses(attempt(Concat{}, {{DType::int32, {1}, {1, 0}}}, {{DType::int32, {1}, {2, 0}}}),
              "int32 cannot be rescaled"));
}

TEST(Refusal, EveryOperatorChecksEveryScaleAndZeroPoint) {
  for (const auto& [op, inputs] : image_operators()) {
    SCOPED_TRACE(name(op));
    ASSERT_TRUE(test::succeeds(attempt(op, inputs, {image})));
    for (std::size_t which = 0; which <= inputs.size(); ++which) {
      const auto with = [&, &op = op, &inputs = inputs](const QuantParams& quant) {
        std::vector<TensorInfo> changed = inputs;
        TensorInfo output = image;
        (which < inputs.size() ? changed[which] : output).quant = quant;
        return attempt(op, changed, {output});
      };
      for (const std::uint32_t bits : {0U, 0xbf800000U, 0x7f800000U, 0x7fc00000U, 1U}) {
        const Status status = with({detail::bit_cast<float>(bits), 0});
        EXPECT_TRUE(refuses(status, "must be positive, finite"));
        EXPECT_STREQ(status.subject(), name(op));
      }
      EXPECT_TRUE(refuses(with({1, 128}), "zero point 128, outside the range of int8"));
    }
  }
}

TEST(Refusal, EveryOperatorChecksItsOutputShapeAndItsTensorCount) {
  for (const auto& [op, inputs] : image_operators()) {
    SCOPED_TRACE(name(op));
    EXPECT_TRUE(refuses(attempt(op, inputs, {int8_info({1, 4, 4, 9})}), "must have"));
    EXPECT_TRUE(refuses(attempt(op, {}, {image}), "0 inputs"));
    EXPECT_TRUE(refuses(attempt(op, inputs, {}), "0 outputs"));
    EXPECT_EQ(infer_shape(op, inputs)->elements(), image.shape.elements());
  }
}

TEST(Refusal, EveryOperatorChecksItsBuffersAndLeavesTheOutputAlone) {
  for (const auto& [op, infos] : image_operators()) {
    SCOPED_TRACE(name(op));
    const std::vector<std::int8_t> ones(128, 1);
    std::vector<std::int8_t> memory(129, 7);
    std::vector<AnyConstView> inputs;
    for (const TensorInfo& info : infos) {
      inputs.emplace_back(ones.data(), info);
    }
    std::array<AnyView, 1> outputs = {AnyView(memory.data(), image, 127)};
    EXPECT_TRUE(
        refuses(run_operator(op, inputs, outputs), "needs 128 elements, and its buffer holds 127"));
    outputs[0].capacity = 128;
    inputs[0].data = memory.data() + 1;
    EXPECT_TRUE(refuses(run_operator(op, inputs, outputs), "overlaps"));
    EXPECT_EQ(memory, std::vector<std::int8_t>(129, 7));
  }
}

TEST(Refusal, EmptyTensorsAreValid) {
  for (auto [op, inputs] : image_operators()) {
    for (TensorInfo& input : inputs) {
      input.shape[0] = input.shape == image.shape ? 0 : input.shape[0];
    }
    EXPECT_TRUE(test::succeeds(attempt(op, inputs, {inputs[0]}))) << name(op);
  }
}

TEST(Refusal, Convolutions) {
  const std::array<float, 3> scales = {1, 1, 1};
  const std::array<std::int32_t, 3> three = {1, 1, 1};
  const std::array<std::int32_t, 1> negative = {-70};
  const TensorInfo three_scales{DType::int8, filter.shape, QuantParams::per_channel(0, scales)};
  const TensorInfo wrong_axis{DType::int8, filter.shape, QuantParams::per_channel(3, scales)};
  EXPECT_EQ(attempt(Conv2d{}, {image, int8_info({8, 1, 1, 16})}, {image}).message(),
            "conv2d: weights have 16 input channels, input has 8 (groups 1)");
  EXPECT_TRUE(
      refuses(attempt(Conv2d{{0, 1}}, {image, filter}, {image}), "conv2d: the stride is 0x1"));
  EXPECT_TRUE(
      refuses(attempt(Conv2d{{}, {}, {}, {1, 0}}, {image, filter}, {image}), "dilation is 1x0"));
  EXPECT_TRUE(
      refuses(attempt(Conv2d{{}, {}, {}, {}, 3}, {image, filter}, {image}), "into 3 groups"));
  EXPECT_TRUE(refuses(
      attempt(Conv2d{{}, Padding{INT32_MAX, INT32_MAX, 0, 0}}, {image, filter}, {image}), "2^56"));
  EXPECT_TRUE(
      refuses(attempt(Conv2d{}, {image, three_scales}, {image}), "3 scales for 8 channels"));
  EXPECT_TRUE(refuses(attempt(Conv2d{}, {image, wrong_axis}, {image}), "follow axis 3"));
  EXPECT_TRUE(refuses(attempt(Conv2d{}, {image, filter, {DType::int32, {7}}}, {image}),
                      "7 elements for 8"));
  EXPECT_TRUE(
      refuses(attempt(Conv2d{}, {image, filter, {DType::float32, {8}}}, {image}), "float32 bias"));
  EXPECT_TRUE(refuses(
      attempt(Conv2d{}, {image, int8_info({1, 1, 8, 1}, 1, 0, Layout::hwim)}, {image}), "HWIM"));
  EXPECT_TRUE(
      refuses(attempt(Conv2d{}, {{DType::int8, image.shape}, filter}, {image}), "needs a scale"));
  EXPECT_TRUE(refuses(attempt(Conv2d{{}, {}, {}, {}, 1, {three, three}}, {image, filter}, {image}),
                      "3 multipliers"));
  EXPECT_TRUE(
      refuses(attempt(Requantize{{negative, negative}}, {image}, {image}), "multiplier -70"));
  EXPECT_TRUE(
      refuses(attempt(Requantize{{{three.data(), 1}, negative}}, {image}, {image}), "shift -70"));
  EXPECT_TRUE(refuses(attempt(FullyConnected{}, {image, int8_info({8, 7})}, {image}),
                      "rows of the weights' 7"));
}

TEST(Refusal, OtherOperators) {
  const TensorInfo coarse = int8_info(image.shape, 2);
  EXPECT_TRUE(
      refuses(attempt(Add{}, {image, int8_info({3})}, {image}), "add: the extents 8 and 3"));
  EXPECT_TRUE(refuses(attempt(Pool2d{}, {image}, {coarse}), "needs them equal"));
  EXPECT_TRUE(
      refuses(attempt(Pool2d{PoolKind::maximum, {5, 1}}, {image}, {image}), "spans 5 cells"));
  EXPECT_TRUE(refuses(attempt(Softmax{}, {image}, {image}), "1/256 and -128"));
  const Pool2d vast{PoolKind::average, {1 << 30, 1 << 30}, {}, PaddingMode::same, {}, false, true};
  EXPECT_TRUE(refuses(attempt(vast, {image}, {image}), "the limit is 2^40"));
  EXPECT_TRUE(refuses(attempt(Softmax{0}, {image}, {image}), "beta is 0"));
  EXPECT_TRUE(refuses(attempt(Clip{{1, -1}}, {image}, {image}), "not a range"));
  EXPECT_TRUE(
      refuses(attempt(HardSwish{}, {image}, {int8_info(image.shape, 1e-3F)}), "under 128 times"));
  EXPECT_TRUE(refuses(attempt(Mean{{4}}, {image}, {image}), "mean: the axis 4"));
  EXPECT_TRUE(
      refuses(attempt(Concat{0}, {image, int8_info({1, 4, 5, 8})}, {image}), "extent 5 on axis 2"));
  EXPECT_TRUE(
      refuses(attempt(Split{3, SplitBy::sections, 2}, {image}, {image}), "1 outputs for 2 pieces"));
  EXPECT_TRUE(refuses(attempt(DepthToSpace{3}, {image}, {image}), "8 channels"));
  EXPECT_TRUE(refuses(attempt(SpaceToDepth{3}, {image}, {image}), "4x4"));
  EXPECT_TRUE(
      refuses(attempt(Pad{{{0}, {0}}, 300}, {int8_info({1})}, {int8_info({1})}), "fill 300"));
  EXPECT_TRUE(refuses(attempt(Relu{}, {int8_info(image.shape, 1, 0, Layout::nchw)},
                              {int8_info(image.shape, 1, 0, Layout::nhwc)}),
                      "convert"));
}

TEST(Refusal, ARealBiasMustBeFinite) {
  const Tensor one = test::tensor_of(int8_info({1, 1}), {1});
  const Tensor bias =
      test::tensor_of({DType::float32, {1}}, {detail::bit_cast<float>(0x7f800000U)});
  EXPECT_TRUE(
      refuses(run_case({FullyConnected{}, {one, one, bias}, {one}, Engine::pytorch_fbgemm()}),
              "bias of channel 0 is inf"));
}

TEST(Refusal, AnEngineNeverBorrowsAnothersArithmetic) {
  const Status status = attempt(Tanh{}, {image}, {image}, Engine::onnx());
  EXPECT_EQ(status.code(), Code::unsupported);
  EXPECT_EQ(status.message(), "tanh: the engine onnx has no arithmetic for this operator");
  EXPECT_TRUE(refuses(attempt(Sub{}, {image, image}, {image}, Engine::onnx()), "no arithmetic"));
  EXPECT_TRUE(refuses(attempt(Concat{}, {image}, {int8_info(image.shape, 2)}, Engine::xnnpack()),
                      "different quantization"));
}

TEST(Refusal, AListOfScalesMustReachAsFarAsItIsRead) {
  const float two[] = {1, 2};
  const auto listed = [&](DType dtype, const Shape& shape) {
    return TensorInfo{dtype, shape, QuantParams::per_channel(1, two)};
  };
  const TensorInfo row{DType::float32, {1, 8}};
  EXPECT_TRUE(refuses(attempt(LayerNorm{}, {listed(DType::float32, {1, 8}), row}, {row}),
                      "2 scales for 8 channels"));
  const TensorInfo matrix{DType::float32, {8, 8}};
  EXPECT_TRUE(refuses(
      attempt(FloatRnn{},
              {listed(DType::float32, {1, 8}), matrix, matrix, {DType::float32, {8}}, row}, {row}),
      "2 scales for 8 channels"));
  const float six[] = {1, 2, 3, 4, 5, 6};
  EXPECT_TRUE(
      refuses(attempt(Requantize{},
                      {{DType::int8, {1, 1, 3, 2}, QuantParams::per_channel(3, six), Layout::hwim}},
                      {{DType::int8, {1, 1, 3, 2}, QuantParams::per_channel(3, two)}}),
              "6 channels"));
  // The bias has no scale, and would count in that of each of the 8 outputs.
  EXPECT_FALSE(attempt(FullyConnected{},
                       {{DType::float32, {1, 2}}, listed(DType::int8, {8, 2}), {DType::int32, {8}}},
                       {row})
                   .ok());
}

}  // namespace
}  // namespace qnpu
