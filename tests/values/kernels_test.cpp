// The kernels of the functions, the pairwise operators, the reductions and the gathers.
#include "ops/definition_support.hpp"
#include "qnpu/model/text.hpp"
#include "support/status.hpp"

namespace qnpu {
namespace {

class ValueKernels : public testing::Test {
 protected:
  template <class T>
  T among(std::initializer_list<T> values) {
    return values.begin()[random() % values.size()];
  }

  /// Scales of one digit give ties.
  TensorInfo codes(DType dtype, const Shape& shape, float factor = 1) {
    const float scale = among({0.5F, 0.25F, 0.02F, 0.03F, 0.0137F, 0.211F}) * factor;
    if (dtype == DType::int16) {
      return {dtype, shape, {scale / 256, 0}};
    }
    return {dtype, shape, {scale, bounds_of(dtype).low + static_cast<int>(random() % 256)}};
  }

  DType code_type() { return among({DType::int8, DType::uint8, DType::int16}); }
  Shape some_shape() {
    return {among<std::int64_t>({1, 3}), among<std::int64_t>({2, 5}),
            among<std::int64_t>({1, 3, 16, 65, 300})};
  }
  Shape broadcast_of(const Shape& shape) {
    return among<Shape>({shape, shape, {shape[2]}, {shape[0], shape[1], 1}, {}});
  }

  Tensor filled(const TensorInfo& info) { return test::tight_random_tensor(info, random); }

  /// Whole numbers from `low` up to `stop`, times `unit`.
  Tensor numbers(const TensorInfo& info, int low, int stop, double unit = 1) {
    Tensor tensor = filled(info);
    for (std::int64_t i = 0; i < tensor.elements(); ++i) {
      tensor.set(i, unit * (low + static_cast<int>(random() % static_cast<unsigned>(stop - low))));
    }
    return tensor;
  }

  testing::AssertionResult follows(const Operator& op, const std::vector<Tensor>& inputs,
                                   TensorInfo output, const Engine& engine = Engine::litert()) {
    std::vector<AnyConstView> views = views_of(inputs);
    output.shape = *infer_shape(op, views);
    return test::kernels_follow_definition({op, inputs, {Tensor(output)}, engine}, random)
           << ' ' << name(inputs[0].info().dtype) << ' ' << list_text(output.shape);
  }

  std::mt19937 random{5};
};

TEST_F(ValueKernels, FunctionsAreTables) {
  for (const FunctionKind kind :
       {FunctionKind::abs, FunctionKind::neg, FunctionKind::sqrt, FunctionKind::rsqrt,
        FunctionKind::exp, FunctionKind::log, FunctionKind::gelu, FunctionKind::gelu_tanh}) {
    for (const DType dtype : {DType::int8, DType::uint8, DType::int16}) {
      const Shape shape = dtype == DType::int16 ? Shape{16500} : some_shape();
      EXPECT_TRUE(follows(Function{kind}, {filled(codes(dtype, shape))}, codes(dtype, shape)));
    }
  }
}

TEST_F(ValueKernels, PairsOfCodes) {
  using Kind = PairwiseKind;
  for (int round = 0; round < 300; ++round) {
    const Kind kind =
        among({Kind::maximum, Kind::minimum, Kind::squared_difference, Kind::squared_difference,
               Kind::prelu, Kind::prelu, Kind::equal, Kind::not_equal, Kind::less, Kind::less_equal,
               Kind::greater, Kind::greater_equal});
    const DType dtype =
        kind == Kind::squared_difference ? among({DType::int8, DType::uint8}) : code_type();
    const Shape shape = some_shape();
    const DType second = kind == Kind::prelu && dtype == DType::int16 ? DType::int8 : dtype;
    const TensorInfo output = gives_bool(kind) ? TensorInfo{DType::boolean} : codes(dtype, {}, 8);
    const Engine engine = Engine::litert().with_rounding(
        among({Rounding::double_round, Rounding::single_round, Rounding::fp32_even}));
    ASSERT_TRUE(follows(Pairwise{kind},
                        {filled(codes(dtype, shape)), filled(codes(second, broadcast_of(shape)))},
                        output, engine));
  }
}

TEST_F(ValueKernels, SquaredDistancesFromEachRowsMean) {
  for (int round = 0; round < 24; ++round) {
    const DType dtype = among({DType::int8, DType::uint8});
    const Tensor rows = filled(codes(dtype, {9, among<std::int64_t>({64, 97, 192})}));
    const Tensor means = filled(codes(dtype, {9, 1}, 0.02F));
    const float scale = rows.info().quant.scale();
    ASSERT_TRUE(follows(Pairwise{PairwiseKind::squared_difference}, {rows, means},
                        codes(dtype, {}, 900 * scale * scale)));
  }
}

TEST_F(ValueKernels, ShiftedSumsAndQuotients) {
  for (const Engine& engine : {Engine::litert(), Engine::tflite_micro()}) {
    for (const PairwiseKind kind : {PairwiseKind::shifted_add, PairwiseKind::shifted_sub}) {
      const TensorInfo coarse{DType::int16, {700}, {0x1p-12F, 0}};
      const TensorInfo fine{DType::int16, {700}, {0x1p-14F, 0}};
      EXPECT_TRUE(follows(Pairwise{kind, Activation::relu6}, {filled(fine), filled(coarse)}, coarse,
                          engine));
    }
  }
  const Tensor dividend = filled(codes(DType::int8, {130, 130}));
  EXPECT_TRUE(follows(Pairwise{PairwiseKind::div}, {dividend, filled(codes(DType::int8, {130}))},
                      codes(DType::int8, {})));
}

TEST_F(ValueKernels, AFloatThatUnderflowsKeepsItsSignThroughARelu) {
  const TensorInfo info{DType::float32, {20}};
  const Tensor tiny = numbers(info, -9, 9, 1e-30);
  EXPECT_TRUE(follows(Mul{Activation::relu}, {tiny, numbers(info, 1, 9, 1e-30)}, info));
  EXPECT_TRUE(follows(Pairwise{PairwiseKind::div, Activation::relu6},
                      {tiny, numbers(info, 1, 9, 1e30)}, info));
}

TEST_F(ValueKernels, PlainIntegersWrapAndFloatsRoundOnce) {
  using Kind = PairwiseKind;
  for (int round = 0; round < 60; ++round) {
    const Shape shape = some_shape();
    const Activation activation = among({Activation::none, Activation::relu, Activation::relu6});
    const Pairwise whole = among<Pairwise>({{Kind::integer_add, activation},
                                            {Kind::integer_sub},
                                            {Kind::integer_mul},
                                            {Kind::maximum},
                                            {Kind::less}});
    ASSERT_TRUE(
        follows(whole, {filled({DType::int32, broadcast_of(shape)}), filled({DType::int32, shape})},
                {gives_bool(whole.kind) ? DType::boolean : DType::int32}));
    const Tensor reals = numbers({DType::float32, shape}, 0, 999, 0.013);
    const Tensor others = numbers({DType::float32, broadcast_of(shape)}, -999, 0, 0.007);
    ASSERT_TRUE(
        follows(among<Operator>({Add{activation}, Sub{}, Mul{activation}, Pairwise{Kind::div}}),
                {reals, others}, {DType::float32}));
    ASSERT_TRUE(follows(Function{FunctionKind::sqrt}, {reals}, {DType::float32}));
    ASSERT_TRUE(follows(Cast{}, {filled({among({code_type(), DType::int32}), shape})},
                        {among({DType::int32, DType::float32})}));
  }
}

TEST_F(ValueKernels, AlongAxes) {
  for (int round = 0; round < 90; ++round) {
    const TensorInfo input = codes(code_type(), some_shape());
    const Reduce reduce{among({ReduceKind::sum, ReduceKind::maximum, ReduceKind::minimum}),
                        among<Dims>({{2}, {1}, {0, 1}, {1, 2}})};
    ASSERT_TRUE(follows(reduce, {filled(input)}, codes(input.dtype, {}, 9)));
  }
}

TEST_F(ValueKernels, RowsOfBytes) {
  for (int round = 0; round < 120; ++round) {
    const std::int64_t length = among({1, 2, 3, 16, 29, 65, 300});
    const TensorInfo info = codes(among({DType::int8, DType::uint8}),
                                  {length < 20 ? 150 : 5, length}, among({0.01F, 1.0F, 40.0F}));
    // Codes near the zero point give the shortest lengths.
    const int centre = std::min(info.quant.zero_point(), bounds_of(info.dtype).high - 2);
    const Tensor input = round % 3 == 0 ? numbers(info, centre, centre + 3) : filled(info);
    const Bounds bounds = bounds_of(info.dtype);
    for (const Engine& engine : {Engine::litert(), Engine::litert_optimized()}) {
      ASSERT_TRUE(follows(LogSoftmax{}, {input}, {info.dtype, {}, {0x1p-4F, bounds.high}}, engine));
    }
    ASSERT_TRUE(follows(L2Normalize{}, {input}, {info.dtype, {}, {0x1p-7F, bounds.low + 128}}));
  }
}

TEST_F(ValueKernels, PickedRuns) {
  for (int round = 0; round < 60; ++round) {
    const Shape shape = some_shape();
    const TensorInfo info{among({DType::int8, DType::int16, DType::int32, DType::int64}), shape};
    const Tensor input = filled(info);
    // Some indices are negative, and some lie outside.
    const Tensor indices = numbers({among({DType::int32, DType::int64}), {shape[0], 4, 2}}, -3, 5);
    const auto batch = among<std::int64_t>({0, 1});
    ASSERT_TRUE(follows(Gather{among<std::int64_t>({1, 2}), batch}, {input, indices}, info));
    ASSERT_TRUE(follows(GatherNd{batch}, {input, indices}, info));
    ASSERT_TRUE(follows(Tile{{2, among<std::int64_t>({1, 3}), among<std::int64_t>({1, 2})}},
                        {input}, info));
    const Pads pads{{0, 3, among<std::int64_t>({0, 2})}, {1, 1, 0}};
    ASSERT_TRUE(follows(MirrorPad{pads, static_cast<EdgeMode>(round % 4)}, {input}, info));
    ASSERT_TRUE(follows(UpdateSlice{},
                        {input, filled({info.dtype, {1, 2, 1 + shape[2] / 2}}),
                         numbers({DType::int32, {3}}, -1, 9)},
                        info));
    const Tensor tests = numbers({DType::boolean, among<Shape>({shape, {shape[1], 1}})}, 0, 2);
    ASSERT_TRUE(follows(
        Select{}, {tests, filled({DType::int8, broadcast_of(shape)}), filled({DType::int8, shape})},
        {DType::int8}));
  }
}

TEST(Cast, RoundsAWideIntegerOnce) {
  // Just above a tie of float32, by less than a double holds.
  constexpr std::int64_t integer = (std::int64_t{1} << 60) + (std::int64_t{1} << 36) + 1;
  const std::int64_t integers[] = {integer, -integer};
  float reals[2] = {};
  ASSERT_TRUE(run_operator(Cast{}, {TensorView(integers, {2})}, {TensorView(reals, {2})}).ok());
  EXPECT_EQ(reals[0], 0x1p60F + 0x1p37F);
  EXPECT_EQ(reals[1], -reals[0]);
}

TEST(Cast, ReachesTheUpperHalfOfUint64) {
  const float reals[] = {0x1p63F, 0x1.8p63F, 0x1p64F, -1};
  std::vector<std::uint64_t> integers(4);
  ASSERT_TRUE(run_operator(Cast{}, {TensorView(reals, {4})}, {TensorView(integers, {4})}).ok());
  constexpr std::uint64_t quarter = std::uint64_t{1} << 62;
  EXPECT_EQ(integers, (std::vector<std::uint64_t>{2 * quarter, 3 * quarter, ~std::uint64_t{0}, 0}));
}

TEST(Searches, RefuseIndicesThatTheirTypeCannotHold) {
  const auto planned = [](const Operator& op, std::int64_t length,
                          const std::vector<AnyView>& outputs) {
    const AnyConstView input[] = {{nullptr, TensorInfo{DType::int8, {length}}}};
    return AnyPlan::create(op, input, outputs).status();
  };
  const AnyView value(nullptr, TensorInfo{DType::int8, {1}});
  const auto indices = [](const Shape& shape) {
    return AnyView(nullptr, TensorInfo{DType::int16, shape});
  };
  for (const std::int64_t length : {32768, 32769}) {
    for (const Status& status : {planned(TopK{}, length, {value, indices({1})}),
                                 planned(Unique{1}, length, {value, indices({length})}),
                                 planned(NonZero{1}, length, {indices({1, 1})})}) {
      EXPECT_TRUE(length == 32768 ? test::succeeds(status)
                                  : test::refuses(status, "reach 32768, which int16 cannot hold"));
    }
  }
}

}  // namespace
}  // namespace qnpu
