#include "qnpu/core/tensor.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "qnpu/core/isa.hpp"
#include "qnpu/core/validate.hpp"
#include "support/status.hpp"

namespace qnpu {
namespace {

using test::refuses;

static_assert(std::is_trivially_copyable_v<Status>);
static_assert(std::is_trivially_copyable_v<Result<Shape>>);
static_assert(std::is_trivially_copyable_v<TensorView<const float>>);
static_assert(std::is_trivially_copyable_v<AnyView>);
static_assert(std::is_same_v<TypeOf<DType::int16>, std::int16_t>);
static_assert(dtype_of<const std::uint8_t> == DType::uint8 && dtype_of<long long> == DType::int64);
static_assert(!check_shape("test", "it", {2, -1}).ok());
static_assert(axis_of(Layout::nchw, 'C') == 1 && axis_of(Layout::oi, 'H') == -1);

TEST(Status, FormatsNumbersAndTextAndTruncatesSafely) {
  const Status status = invalid("conv2d", "{} has {} of {}", "the input", -3, 0.5);
  EXPECT_EQ(status.message(), "conv2d: the input has -3 of 0.5");
  EXPECT_EQ(status.in("add").message(), "add: the input has -3 of 0.5");
  std::array<char, 10> small = {};
  EXPECT_EQ(status.format(small.data(), small.size()), 31U);
  EXPECT_STREQ(small.data(), "conv2d: t");
  EXPECT_EQ(Status{}.message(), "ok");
}

TEST(Names, RoundTrip) {
  for (int i = 0; i <= static_cast<int>(DType::boolean); ++i) {
    EXPECT_EQ(parse_dtype(name(static_cast<DType>(i))), static_cast<DType>(i));
  }
  for (int i = 0; i <= static_cast<int>(Layout::io); ++i) {
    EXPECT_EQ(parse_layout(name(static_cast<Layout>(i))), static_cast<Layout>(i));
  }
  EXPECT_EQ(parse_layout("1HWO"), Layout::one_hwo);
  EXPECT_EQ(parse_isa("neon-dot"), Isa::neon_dot);
  EXPECT_FALSE(parse_dtype("int7"));
  EXPECT_EQ(size_of(DType::bfloat16), 2);
  EXPECT_EQ(lowest_code(DType::int64), INT64_MIN);
  EXPECT_EQ(highest_code(DType::uint32), UINT32_MAX);
}

TEST(Shape, TooManyAxesOrElementsAreRefused) {
  EXPECT_TRUE(refuses(check_shape("test", "it", {1, 1, 1, 1, 1, 1, 1}), "7 axes"));
  EXPECT_TRUE(refuses(check_shape("test", "it", {INT64_MAX, INT64_MAX}), "2^56"));
  EXPECT_TRUE(refuses(check_shape("test", "it", {0, INT64_MAX}), "2^56"));
  EXPECT_TRUE(refuses(check_shape("test", "it", Dims::from(std::vector<std::uint64_t>{UINT64_MAX})),
                      "2^56"));
  EXPECT_EQ((Shape{1 << 20, 1 << 20}).elements(), std::int64_t{1} << 40);
  EXPECT_EQ(Shape{}.elements(), 1);
}

TEST(View, ReadsByStrides) {
  const std::array<std::int16_t, 6> values = {0, 1, 2, 3, 4, 5};
  const TensorView columns = TensorView(values, {3, 2}).with_strides({1, 3});
  EXPECT_EQ((columns[{2, 1}]), 5);
  EXPECT_FALSE(columns.is_dense());
  EXPECT_TRUE(refuses(check_dense_view("test", "it", columns, {3, 2}), "convert"));
}

TEST(View, ItsBufferIsChecked) {
  std::vector<float> values(6);
  EXPECT_TRUE(refuses(check_view("test", "it", TensorView(values, {7})),
                      "needs 7 elements, and its buffer holds 6"));
  EXPECT_TRUE(refuses(check_view("test", "it", TensorView(values, {2, 3}).with_strides({4, 1})),
                      "needs 7"));
  EXPECT_TRUE(refuses(check_view("test", "it", TensorView(values, {2, 3}).with_strides({1})),
                      "1 strides for 2 axes"));
  EXPECT_TRUE(
      refuses(check_view("test", "it", TensorView(values.data(), {3}).with_strides({INT64_MAX})),
              "address space"));
  EXPECT_TRUE(refuses(check_view("test", "it", TensorView<float>(nullptr, {1})), "null"));
  EXPECT_TRUE(check_view("test", "it", TensorView<float>(nullptr, {3, 0})).ok());
  EXPECT_TRUE(refuses(check_view("test", "it", AnyView(TensorView(values, {6})).as<std::int8_t>()),
                      "is float32, and must be int8"));
}

TEST(QuantParams, CompareByValue) {
  const std::array<float, 2> scales = {1, 2};
  const std::array<float, 2> same_scales = scales;
  const std::array<std::int32_t, 2> zero_points = {5, 5};
  EXPECT_EQ(QuantParams::per_channel(0, scales, zero_points),
            QuantParams::per_channel(0, same_scales, 5));
  EXPECT_NE(QuantParams::per_channel(0, scales), QuantParams::per_channel(1, scales));
  EXPECT_NE(QuantParams(1, 0), QuantParams(1, 1));
  EXPECT_NE(QuantParams(1, 0), QuantParams());
}

}  // namespace
}  // namespace qnpu
