// The kernels of the operators in double, and of dynamic quantization, against their definitions.
#include <cmath>
#include <limits>

#include "definition_support.hpp"
#include "qnpu/kernels/reals/plan.hpp"
#include "support/tensors.hpp"

namespace qnpu::test {
namespace {

class InDoubleKernels : public testing::Test {
 protected:
  void SetUp() override {
    if (!simd::can_estimate_reals) {
      GTEST_SKIP() << "with these compiler flags the definitions run";
    }
  }

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution<std::int64_t>(low, high)(random);
  }

  /// Its codes span about -8 to 8. Half of the scales are powers of two, which give ties.
  TensorInfo described(const Shape& shape, Layout layout = Layout::any) {
    constexpr DType types[] = {DType::float32, DType::float32, DType::int8,
                               DType::uint8,   DType::int16,   DType::uint16};
    const DType dtype = types[between(0, 5)];
    const float scale = std::ldexp(between(0, 1) == 0 ? 1.0F : 1.37F, 4 - bits_of(dtype));
    const auto middle = static_cast<std::int32_t>(is_signed(dtype) ? 0 : highest_code(dtype) / 2);
    const QuantParams quant(scale, middle + static_cast<std::int32_t>(between(-9, 9)));
    return {dtype, shape, is_float(dtype) ? QuantParams() : quant, layout};
  }

  /// One float tensor in four has extreme values in it.
  Tensor filled(const TensorInfo& info) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    constexpr double extremes[] = {0, -0.0, 1e-40, -1e-20, 90, -800, 3e38, infinity, -infinity};
    Tensor tensor = tight_random_tensor(info, random);
    const bool has_extremes = between(0, 3) == 0;
    for (std::int64_t i = 0; is_float(info.dtype) && i < tensor.elements(); ++i) {
      tensor.set(i, has_extremes && between(0, 40) == 0
                        ? extremes[between(0, 8)]
                        : std::normal_distribution<double>(0.3, 3)(random));
    }
    return tensor;
  }

  static Shape shape_of(const Operator& op, const std::vector<Tensor>& inputs) {
    const std::vector<AnyConstView> views = views_of(inputs);
    return infer_shapes(op, views).value().at(0);
  }

  void expect_definition(const Operator& op, const std::vector<Tensor>& inputs,
                         Layout layout = Layout::any) {
    const Shape shape = shape_of(op, inputs);
    const Engine engine = Engine::onnxruntime().with_double(UsesDouble::always);
    EXPECT_TRUE(kernels_follow_definition({op, inputs, {Tensor(described(shape, layout))}, engine},
                                          random));
  }

  TensorInfo image(std::int64_t channels, Layout layout) {
    const Image drawn{between(1, 2), between(4, 7), between(4, 9), channels,
                      layout == Layout::nchw};
    return described(drawn.shape(), layout);
  }

  std::mt19937 random{7};
};

TEST_F(InDoubleKernels, FunctionsOfOneElement) {
  std::vector<Operator> operators = {Relu{},    Clip{{-1.5F, 2}}, LeakyRelu{0.1F},
                                     Sigmoid{}, Tanh{},           HardSwish{}};
  for (const FunctionKind kind : {FunctionKind::square, FunctionKind::exp, FunctionKind::erf,
                                  FunctionKind::gelu, FunctionKind::gelu_tanh}) {
    operators.emplace_back(Function(kind));
  }
  operators.emplace_back(Function(FunctionKind::hard_sigmoid, 0.2F));
  for (int turn = 0; turn < 16; ++turn) {
    for (const Operator& op : operators) {
      expect_definition(op, {filled(described({between(1, 1100)}))});
    }
  }
}

TEST_F(InDoubleKernels, FunctionsOfTwoBroadcast) {
  for (int turn = 0; turn < 24; ++turn) {
    for (const Operator& op :
         std::vector<Operator>{Add{Activation::relu6}, Sub{}, Mul{}, Pairwise{PairwiseKind::div},
                               Pairwise{PairwiseKind::maximum}, Pairwise{PairwiseKind::prelu},
                               Pairwise{PairwiseKind::squared_difference}}) {
      const Shape whole = {between(1, 3), between(1, 20), between(1, 30)};
      Shape shapes[] = {whole, whole};
      for (int axis = 0; axis < whole.rank(); ++axis) {
        shapes[between(0, 3) == 0 ? 0 : 1][axis] = between(0, 1) == 0 ? 1 : whole[axis];
      }
      expect_definition(op, {filled(described(shapes[0])), filled(described(shapes[1]))});
    }
  }
}

TEST_F(InDoubleKernels, Rows) {
  for (int turn = 0; turn < 24; ++turn) {
    const Shape shape = {between(1, 3), between(1, 5), between(1, 70)};
    const Tensor input = filled(described(shape));
    expect_definition(Softmax{}, {input});
    expect_definition(Mean{{turn % 3}, true}, {input});
    expect_definition(Reduce{ReduceKind::sum, {1, 2}}, {input});
    const Shape list = turn % 2 == 0 ? Shape{shape[2]} : Shape{shape[1], 1};
    expect_definition(LayerNorm{between(1, 2), 1e-5F, turn % 4 != 0},
                      {input, filled(described(list)), filled(described(list))});
  }
  expect_definition(Reduce{ReduceKind::sum, {1, 2}}, {filled(described({3, 1, 1}))});
}

TEST_F(InDoubleKernels, Products) {
  for (int turn = 0; turn < 24; ++turn) {
    const std::int64_t rows = between(1, 30);
    const std::int64_t depth = between(1, 20);
    const std::int64_t columns = between(1, 35);
    const MatMul op{turn % 4 == 1, turn % 3 == 1};
    const Shape left = turn % 4 == 1 ? Shape{2, depth, rows} : Shape{2, rows, depth};
    const Shape right = turn % 3 == 1 ? Shape{3, 1, columns, depth} : Shape{depth, columns};
    expect_definition(op, {filled(described(left)), filled(described(right))});

    const Layout layout = turn % 2 == 0 ? Layout::nhwc : Layout::nchw;
    const std::int64_t groups = between(1, 3);
    const std::int64_t inputs = between(1, 3);
    const std::int64_t outputs = groups * (turn % 3 == 0 ? 1 : between(2, 18));
    const Conv2d conv{{1, between(1, 2)}, PaddingMode::same, Activation::relu, {2, 1}, groups};
    expect_definition(
        conv,
        {filled(image(groups * inputs, layout)),
         filled(described({outputs, inputs, 2, 3}, Layout::oihw)), filled(described({outputs}))},
        layout);
  }
}

TEST_F(InDoubleKernels, ProductsOfBytes) {
  for (int turn = 0; turn < 32; ++turn) {
    const std::int64_t groups = between(1, 3);
    const std::int64_t inputs = between(1, 5);
    const std::int64_t outputs = groups * between(1, 12);
    TensorInfo codes = image(groups * inputs, Layout::nhwc);
    codes.dtype = turn % 2 == 0 ? DType::uint8 : DType::int8;
    codes.quant = {turn % 4 < 2 ? 0.0625F : 0.07F, static_cast<int>(between(0, 127))};
    const DType taps = turn % 3 == 0 ? DType::int4 : (turn % 3 == 1 ? DType::int8 : DType::uint8);
    const QuantParams quant(0x1p-8F, taps == DType::uint8 ? 128 : 0);
    expect_definition(
        Conv2d{{between(1, 2), 1}, PaddingMode::same, Activation::none, {1, 2}, groups},
        {filled(codes), filled({taps, {outputs, inputs, 2, 3}, quant, Layout::oihw}),
         filled(described({outputs}))},
        Layout::nhwc);
  }
}

TEST_F(InDoubleKernels, Windows) {
  for (int turn = 0; turn < 24; ++turn) {
    const Layout layout = turn % 2 == 0 ? Layout::nhwc : Layout::nchw;
    const Tensor input = filled(image(between(1, 19), layout));
    for (const PoolKind kind : {PoolKind::maximum, PoolKind::average}) {
      expect_definition(Pool2d{kind, {2, 3}, {2, 1}, PaddingMode::same}, {input}, layout);
    }
    expect_definition(ResizeBilinear{{between(1, 9), 8}, false, turn % 3 == 0}, {input}, layout);
  }
}

TEST_F(InDoubleKernels, Uint16CodesAndBack) {
  for (int turn = 0; turn < 16; ++turn) {
    const TensorInfo reals{DType::float32, {between(1, 2500)}};
    const QuantParams quant(turn % 2 == 0 ? 0x1p-13F : 3e-4F, static_cast<int>(between(0, 65535)));
    const TensorInfo codes{DType::uint16, reals.shape, quant};
    const Engine engine = turn % 3 == 0 ? Engine::tflite() : Engine::onnxruntime();
    EXPECT_TRUE(
        kernels_follow_definition({Quantize{}, {filled(reals)}, {Tensor(codes)}, engine}, random));
    EXPECT_TRUE(kernels_follow_definition(
        {Dequantize{}, {filled(codes)}, {Tensor(reals)}, Engine::onnxruntime()}, random));
  }
}

TEST_F(InDoubleKernels, DynamicQuantization) {
  for (int turn = 0; turn < 32; ++turn) {
    const Shape shape = {between(1, 300)};
    const Case call{DynamicQuantize{},
                    {filled({DType::float32, shape})},
                    {Tensor({DType::uint8, shape}), Tensor({DType::float32, Shape{}}),
                     Tensor({DType::uint8, Shape{}})}};
    EXPECT_TRUE(kernels_follow_definition(call, random));

    const std::int64_t groups = between(1, 3);
    const DType codes = turn % 4 < 2 ? DType::int8 : DType::uint8;
    const DType weights = turn % 2 == 0 ? DType::int8 : DType::uint8;
    const ConvInteger op{{between(1, 2), between(1, 3)},
                         Padding{between(0, 2), between(0, 7), 1, 2},
                         {1, between(1, 2)},
                         groups};
    const std::vector<Tensor> inputs = {
        filled({codes, {2, 2 * groups, 5, between(5, 9)}, {}, Layout::nchw}),
        filled(
            {weights, {groups * (turn % 3 == 0 ? 1 : between(2, 9)), 2, 2, 3}, {}, Layout::oihw}),
        filled({codes, Shape{}}), filled({weights, Shape{}})};
    const Shape sums = shape_of(op, inputs);
    EXPECT_TRUE(kernels_follow_definition({op, inputs, {Tensor({DType::int32, sums})}}, random));
  }
}

TEST_F(InDoubleKernels, WeightsWithAChannelMultiplierHaveAScaleForEachOutput) {
  const float scales[] = {0.01F, 0.02F, 0.03F, 0.04F, 0.05F, 0.06F};
  for (int turn = 0; turn < 8; ++turn) {
    expect_definition(
        DepthwiseConv2d{},
        {filled(image(3, Layout::nhwc)),
         filled({DType::int8, {2, 2, 3, 2}, QuantParams::per_channel(2, scales), Layout::hwim}),
         tensor_of({DType::int32, {6}}, {90, -70})},
        Layout::nhwc);
  }
}

TEST_F(InDoubleKernels, FloatsWithAScaleCountInItEverywhere) {
  expect_definition(MatMul{}, {filled({DType::float32, {5, 9}, {0.5F, 0}}),
                               filled({DType::float32, {9, 7}, {0.25F, 0}})});
}

}  // namespace
}  // namespace qnpu::test
