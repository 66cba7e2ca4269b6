#include "ops/definition_support.hpp"
#include "qnpu/model/text.hpp"
#include "support/status.hpp"
#include "support/tensors.hpp"

namespace qnpu {
namespace {

/// An engine that takes every type, with one scheme.
Engine engine_for_products(Rounding rounding) {
  static constexpr Rule rows[] = {{rules::read, "matmul", "sum", {rules::any, "sums"}},
                                  {rules::read, "matmul", "reduced", {rules::int16}},
                                  {rules::read, "matmul", "integer"}};
  Engine engine;
  engine.own_rules = rows;
  return engine.with_rounding(rounding);
}

Shape matrices(Shape batches, std::int64_t rows, std::int64_t columns, bool transposes) {
  batches.push_back(transposes ? columns : rows);
  batches.push_back(transposes ? rows : columns);
  return batches;
}

TEST(MatMul, KernelsFollowTheDefinition) {
  std::mt19937 random(5);
  const auto among = [&](std::vector<std::int64_t> values) {
    return values[random() % values.size()];
  };
  const Shape batches[] = {{}, {2}, {2, 1}, {1}};
  for (int round = 0; round < 250; ++round) {
    const auto left_type = static_cast<DType>(random() % 3);
    const auto right_type = static_cast<DType>(random() % 3);
    const bool is_wide = left_type == DType::int16 || right_type == DType::int16;
    const auto zero_point = [&](DType dtype) {
      const bool is_plain = is_wide || random() % 3 == 0;
      const auto offset = static_cast<std::int32_t>(is_plain ? 0 : random() % 256);
      return is_plain ? (dtype == DType::uint8 ? 128 : 0) : offset - (is_signed(dtype) ? 128 : 0);
    };
    const MatMul op{random() % 2 == 0, random() % 2 == 0};
    const std::int64_t rows = among({1, 2, 5, 9, 27});
    // So large a right side takes other products on avx2.
    const bool is_large = round % 9 == 0;
    const std::int64_t columns = is_large ? 70 : among({1, 7, 16, 33, 70});
    const std::int64_t depth =
        is_large ? among({256, 259}) : among({1, 3, 8, 21, 64, rows < 5 ? 301 : 70});
    const TensorInfo left{left_type,
                          matrices(batches[random() % 4], rows, depth, op.transpose_left),
                          {0.5F, is_wide ? 0 : zero_point(left_type)}};
    TensorInfo right{right_type,
                     matrices(batches[random() % 4], depth, columns, op.transpose_right),
                     {0.01F, zero_point(right_type)}};
    std::vector<float> scales;
    std::vector<std::int32_t> zero_points;
    for (std::int64_t i = 0; i < columns; ++i) {
      scales.push_back(0.01F + 0.001F * static_cast<float>(i));
      zero_points.push_back(zero_point(right_type));
    }
    if (round % 4 == 0) {
      const int axis = right.shape.rank() - (op.transpose_right ? 2 : 1);
      right.quant = QuantParams::per_channel(axis, scales, zero_points);
    }
    const auto output_type = static_cast<DType>(random() % 4);
    const float scale =
        std::ldexp(3.1F, bits_of(left_type) + bits_of(right_type) - bits_of(output_type) - 8);
    const TensorInfo output{
        output_type, *op.output_shape(left, right), {scale, output_type == DType::int32 ? 0 : 3}};
    const Case call{
        op,
        {test::tight_random_tensor(left, random), test::tight_random_tensor(right, random)},
        {Tensor(output)},
        engine_for_products(all_roundings[round % 2 == 0 ? 2 : random() % 9])};
    ASSERT_TRUE(test::kernels_follow_definition(call, random))
        << round << ' ' << list_text(left.shape) << list_text(right.shape);
  }
}

TEST(Hybrid, KernelsFollowTheDefinition) {
  std::mt19937 random(7);
  const auto among = [&](std::vector<std::int64_t> values) {
    return values[random() % values.size()];
  };
  const auto reals = [&](const Shape& shape, int lowest) {
    Tensor tensor = test::tight_random_tensor({DType::float32, shape}, random);
    for (std::int64_t i = 0; i < tensor.elements(); ++i) {
      tensor.set(i, (lowest + static_cast<int>(random() % 509)) / 8.0);
    }
    return tensor;
  };
  for (int round = 0; round < 160; ++round) {
    const std::int64_t depth = among({1, 3, 16, 37});
    const std::int64_t side = among({1, 3});
    const std::int64_t outputs = round % 4 == 1 ? depth * among({1, 1, 3}) : among({1, 9, 40});
    const bool is_asymmetric = random() % 2 == 0;
    Conv2d conv{{among({1, 2}), among({1, 3})}, PaddingMode::same, Activation::relu};
    conv.dilation = {among({1, 2}), among({1, 2})};
    const MatMul product{/*transpose_left=*/round % 12 == 3};
    const std::pair<Operator, Shape> layers[] = {
        {Hybrid<Conv2d>{conv, is_asymmetric}, {outputs, side, side, depth}},
        {Hybrid<DepthwiseConv2d>{{conv.stride, conv.padding}, is_asymmetric},
         {1, side, 3, outputs}},
        {Hybrid<FullyConnected>{{}, is_asymmetric}, {outputs, depth}},
        {Hybrid<MatMul>{product, is_asymmetric}, {depth, outputs}}};
    const auto& [op, filter] = layers[round % 4];
    const Shape image =
        product.transpose_left ? Shape{2, depth, 5} : Shape{among({1, 3}), 5, 4, depth};
    const DType weights = round % 5 == 0 ? DType::int4 : DType::int8;
    Case call{op,
              {reals(image, static_cast<int>(among({-254, -30, 0}))),
               test::tight_random_tensor({weights, filter, {0.013F, 0}}, random)},
              {},
              round % 8 < 4 ? Engine::litert() : Engine::litert_default()};
    if (round % 4 != 3) {
      call.inputs.push_back(reals({outputs}, -254));
    }
    const std::vector<AnyConstView> views = views_of(call.inputs);
    call.outputs = {Tensor({DType::float32, *infer_shape(op, views)})};
    ASSERT_TRUE(test::kernels_follow_definition(call, random)) << round;
  }
}

TEST(MatMul, TakesVectorsAndZeroPointsByRow) {
  const std::vector<float> scales = {1, 1};
  const std::vector<std::int32_t> zero_points = {1, 4};
  const Tensor left = test::tensor_of(
      {DType::uint8, {2, 3}, QuantParams::per_channel(0, scales, zero_points)}, {1, 2, 3, 4, 5, 6});
  const Tensor right = test::tensor_of({DType::int8, {3}, {1, -1}}, {0, 9, 99});
  const Engine engine = engine_for_products(Rounding::double_round);
  const Tensor sums =
      run_case({MatMul{}, {left, right}, {Tensor({DType::int32, {2}})}, engine})->at(0);
  EXPECT_EQ(sums.get(0), 210);
  EXPECT_EQ(sums.get(1), 210);
  EXPECT_TRUE(test::refuses(run_case({MatMul{}, {right, left}, {sums}, engine}),
                            "rows have 3 elements, and the right's columns 2"));
}

}  // namespace
}  // namespace qnpu
