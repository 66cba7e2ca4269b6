// The small types in the operators and in convert.
#include "formats/support.hpp"
#include "qnpu/interop/eigen.hpp"
#include "qnpu/ops.hpp"

namespace qnpu {
namespace {

Tensor converted(const Tensor& from, const TensorInfo& info, Isa isa = Isa::best) {
  Tensor to = *Tensor::allocate(info);
  EXPECT_TRUE(test::succeeds(convert(from.view(), to.mutable_view(), test::on_tier(isa))));
  return to;
}

Tensor in_type(const Tensor& from, DType dtype) {
  TensorInfo info = from.info();
  info.dtype = dtype;
  Tensor to = *Tensor::allocate(info);
  for (std::int64_t i = 0, count = to.elements(); i < count; ++i) {
    to.set(i, from.get(i));
  }
  return to;
}

Tensor run_on_every_tier(const Operator& op, const Tensor& input, const TensorInfo& output) {
  std::vector<Isa> tiers = test::vector_tiers();
  tiers.insert(tiers.begin(), Isa::reference);
  std::vector<Tensor> results;
  for (const Isa isa : tiers) {
    results.push_back(*Tensor::allocate(output));
    const AnyConstView inputs[] = {input.view()};
    const AnyView outputs[] = {results.back().mutable_view()};
    const auto plan = AnyPlan::create(op, inputs, outputs, {Engine::onnxruntime(), isa});
    EXPECT_TRUE(test::succeeds(plan));
    EXPECT_EQ(plan->isa(), isa);
    for (const int index : {1, 0}) {
      EXPECT_TRUE(test::succeeds(plan->run(inputs, outputs, {}, {index, 2})));
    }
    EXPECT_TRUE(test::same_array(results.back(), results.front()))
        << name(op) << " on " << name(isa);
  }
  return results.front();
}

TEST(SmallCodes, HaveKernelsForEveryGroupingOfScales) {
  test::Dice dice(1);
  for (int trial = 0; trial < 60; ++trial) {
    const DType element = dice.among({DType::int4, DType::uint4, DType::int2, DType::uint2,
                                      DType::int8, DType::float8_e4m3fn, DType::float8_e5m2fnuz,
                                      DType::float6_e2m3fn, DType::float4_e2m1fn});
    const DType real = element == DType::int8
                           ? DType::float16
                           : dice.among({DType::float32, DType::float16, DType::bfloat16});
    const Shape shape = {dice.between(1, 9), dice.between(1, 20),
                         dice.one_in(2) ? 64 : dice.between(1, 70)};
    const int axis = dice.between(0, 2);
    const int block = dice.among({0, 0, 5, 32, 32});
    Shape grouped = block == 0 ? Shape{1, 1, 1} : shape;
    grouped[axis] =
        block == 0 && dice.one_in(3) ? 1 : detail::divide_up(shape[axis], std::max(block, 1));
    std::vector<float> scales;
    std::vector<std::int32_t> zero_points;
    for (std::int64_t i = 0; i < grouped.elements(); ++i) {
      scales.push_back(dice.scale(-9, 0));
      zero_points.push_back(is_float(element) ? 0
                                              : static_cast<int>(dice.between(
                                                    lowest_code(element), highest_code(element))));
    }
    Tensor reals = in_type(test::normal_reals(dice, shape), real);
    reals.set(0, dice.among({NAN, INFINITY, -0.0F}));
    SCOPED_TRACE(std::string(name(element)) + " in trial " + std::to_string(trial));
    const Operator op = is_float(element) ? Operator(QuantizeFloat{dice.one_in(2)}) : Quantize{};
    const Tensor codes = run_on_every_tier(
        op, reals,
        {element, shape, QuantParams::per_channel(axis, scales, zero_points).in_blocks(block)});
    run_on_every_tier(Dequantize{}, codes, {real, shape});
  }
}

TEST(Halves, ConvertAsTheirValuesDo) {
  test::Dice dice(2);
  for (int trial = 0; trial < 40; ++trial) {
    const DType half = dice.one_in(2) ? DType::float16 : DType::bfloat16;
    const Shape shape = {dice.between(1, 2), dice.between(1, 40), dice.between(1, 20),
                         dice.between(1, 30)};
    const bool turns = dice.one_in(2);
    const Shape other = turns ? Shape{shape[0], shape[2], shape[3], shape[1]} : shape;
    const Layout layout = turns ? Layout::nhwc : Layout::nchw;
    std::vector<float> scales(static_cast<std::size_t>(shape[1]));
    std::generate(scales.begin(), scales.end(), [&] { return dice.scale(-7, -2); });
    const QuantParams quant = dice.one_in(2) ? QuantParams(0.03F, 5)
                                             : QuantParams::per_channel(turns ? 3 : 1, scales, -3);
    const TensorInfo plain{DType::float32, shape, {}, Layout::nchw};
    const Tensor halves = in_type(test::normal_reals(dice, shape).described_as(plain), half);
    const DType to = dice.among({DType::int8, DType::int16, DType::float32,
                                 half == DType::float16 ? DType::bfloat16 : DType::float16});
    const TensorInfo target{to, other, is_float(to) ? QuantParams() : quant, layout};
    const Tensor wide = in_type(halves, DType::float32);
    const Tensor expected = is_float(to)
                                ? in_type(converted(wide, {DType::float32, other, {}, layout}), to)
                                : converted(wide, target);
    const Tensor back = in_type(
        converted(is_float(to) ? in_type(expected, DType::float32) : expected, plain), half);
    for (const Isa isa : {Isa::reference, Isa::best}) {
      EXPECT_TRUE(test::same_array(converted(halves, target, isa), expected)) << trial;
      EXPECT_TRUE(test::same_array(converted(expected, halves.info(), isa), back)) << trial;
    }
  }
}

TEST(Halves, OfEigenAreQuantizedInPlaceOfFloats) {
  Eigen::Matrix<Eigen::half, 3, 1> reals(Eigen::half(1.0F), Eigen::half(-2.5F),
                                         Eigen::half(500.0F));
  std::int8_t codes[3] = {};
  const TensorView quantized(codes, {3}, QuantParams(0.5F, 1));
  ASSERT_TRUE(test::succeeds(quantize(from_eigen(reals), quantized)));
  EXPECT_EQ(std::vector<int>(codes, codes + 3), (std::vector<int>{3, -4, 127}));
  Eigen::Matrix<Eigen::bfloat16, 3, 1> back;
  ASSERT_TRUE(test::succeeds(dequantize(quantized, from_eigen(back))));
  EXPECT_EQ(static_cast<float>(back[2]), 63);
}

}  // namespace
}  // namespace qnpu
