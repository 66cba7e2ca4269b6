#include "qnpu/backends/ckw.hpp"

#include "backends/helpers.hpp"

namespace qnpu::backends::ckw {
namespace {

using Five = std::array<std::int32_t, 5>;
constexpr std::int64_t two_to_31 = std::int64_t{1} << 31;

static_assert(to_shape({1, 4, 5, 3})->front() == 3);
static_assert(*to_binding(*to_tensor(codes({2, 4, 5, 3}), 0))->value(Component::stride3) == 60);

TEST(Ckw, ShapesRunInnermostFirstAndBack) {
  EXPECT_EQ(*to_shape({2, 4, 5, 3}), (Five{3, 5, 4, 2, 1}));
  EXPECT_EQ(*to_shape({2, 6, 4, 5, 3}), (Five{3, 5, 4, 6, 2}));
  EXPECT_EQ(*to_shape({}), (Five{1, 1, 1, 1, 1}));
  EXPECT_EQ(*from_shape({3, 5, 4, 2, 1}, 4), (Shape{2, 4, 5, 3}));
  EXPECT_TRUE(refused(from_shape({3, 5, 4, 2, 7}, 4), "dimension 4 has extent 7"));
  EXPECT_TRUE(refused(to_shape({3, 0}), "extent 0"));
  EXPECT_TRUE(refused(to_shape({3, -2}), "extent -2"));
}

struct ComputeLibraryShape : std::vector<std::size_t> {
  using vector::vector;
  static constexpr std::size_t num_max_dimensions = 6;
  std::size_t num_dimensions() const { return size(); }
};

TEST(Ckw, AComputeLibraryShapeKeepsItsOrderAndMayLackItsBatch) {
  const Shape shape = Shape::from(ComputeLibraryShape{3, 5, 4});
  EXPECT_EQ(shape, (Shape{4, 5, 3}));
  const Tensor tensor = *to_tensor(laid_out(codes(shape), Layout::nhwc), 0);
  EXPECT_EQ(tensor.shape, (Five{3, 5, 4, 1, 1}));
  EXPECT_EQ(from_tensor(tensor)->shape, (Shape{1, 4, 5, 3}));
  EXPECT_TRUE(refused(to_tensor(laid_out(codes({2, 2, 2, 2, 2}), Layout::nhwc), 0), "4 axes"));
}

TEST(Ckw, ExtentsBeyondInt32AreRefusedNotWrapped) {
  EXPECT_EQ(to_shape({two_to_31 - 1})->front(), two_to_31 - 1);
  for (const std::int64_t extent : {two_to_31, 2 * two_to_31 - 1, 2 * two_to_31 + 3}) {
    EXPECT_TRUE(refused(to_shape({extent}), "does not fit int32"));
  }
  const std::uint64_t all_ones[] = {~std::uint64_t{0}};
  EXPECT_TRUE(refused(to_shape(Shape::from(all_ones)), "does not fit int32"));
}

TEST(Ckw, ASixthExtentMustBeOne) {
  EXPECT_TRUE(refused(to_shape({7, 6, 5, 4, 3, 2}), "the sixth has extent 7"));
  EXPECT_EQ(*to_shape({1, 6, 5, 4, 3, 2}), (Five{2, 3, 4, 5, 6}));
}

TEST(Ckw, DynamicExtentsStayDynamicUntilBound) {
  const Tensor tensor = *to_tensor(codes({5, dynamic_extent, 3}), 0);
  EXPECT_EQ(tensor.shape, (Five{3, -1, 5, 1, 1}));
  EXPECT_TRUE(refused(to_binding(tensor), "with_extents"));
  EXPECT_EQ(to_binding(*with_extents(tensor, {5, 4, 3}))->strides, (Five{1, 3, 12, 0, 0}));
  EXPECT_TRUE(refused(with_extents(tensor, {6, 4, 3}), "declared as 5, and is bound as 6"));
}

TEST(Ckw, SymmetricAndSixteenBitTypesAreTheirStorageTypes) {
  const float scales[] = {0.5F, 0.25F};
  const TensorInfo tensors[] = {codes({2}),
                                {DType::int8, {2}, QuantParams::per_channel(0, scales)},
                                codes({2}, 0.5F, 0, DType::int16),
                                codes({2}, 0.5F, 40000, DType::uint16)};
  for (const TensorInfo& tensor : tensors) {
    ASSERT_TRUE(to_tensor(tensor, 0).ok());
    EXPECT_EQ(to_tensor(tensor, 0)->dtype, tensor.dtype);
  }
}

TEST(Ckw, TypesThatCkwLacksAreRefused) {
  for (const DType dtype :
       {DType::uint64, DType::int64, DType::bfloat16, DType::float64, DType::int4}) {
    EXPECT_TRUE(refused(to_tensor({dtype, {2}}, 0), name(dtype)));
  }
}

TEST(Ckw, ChannelsFirstLayoutsAreRefused) {
  EXPECT_TRUE(refused(to_tensor(laid_out(codes({1, 2, 3, 4}), Layout::nchw), 0), "NCHW"));
  EXPECT_TRUE(refused(to_tensor(laid_out(codes({1, 2, 3, 4, 5}), Layout::ncdhw), 0), "NCDHW"));
  EXPECT_EQ(to_tensor(codes({1, 2, 3, 4, 5}), 0)->layout, Layout::ndhwc);
}

template <class Info, class = void>
constexpr bool converts_without_id = false;
template <class Info>
constexpr bool converts_without_id<Info, std::void_t<decltype(to_tensor(Info{}))>> = true;

TEST(Ckw, TheIdIsRequiredAndRangeChecked) {
  static_assert(!converts_without_id<Tensor> && !converts_without_id<TensorInfo>);
  EXPECT_EQ(to_tensor(codes({2}), -3)->id, -3);
  EXPECT_TRUE(refused(to_tensor(codes({2}), two_to_31), "the id"));
}

TEST(Ckw, ProductsAndStridesBeyondInt32AreRefused) {
  EXPECT_TRUE(refused(to_tensor(codes({2, 65536, 65536}), 0), "8589934592 bytes"));
  Padding padding;
  padding.right = two_to_31 - 2;
  EXPECT_TRUE(refused(to_binding(*to_tensor(codes({2}), 0), padding), "2147483648 bytes"));
}

TEST(Ckw, QuantizationTravelsAlongsideAndFollowsItsAxis) {
  EXPECT_EQ(to_tensor(codes({2, 3}, 0.25F, -7), 0)->quant, QuantParams(0.25F, -7));
  const float scales[] = {0.5F, 0.25F};
  const Tensor tensor = *to_tensor({DType::int8, {2, 3}, QuantParams::per_channel(0, scales)}, 0);
  EXPECT_EQ(tensor.quant, QuantParams::per_channel(1, scales));
  const TensorInfo back = *from_tensor(tensor);
  EXPECT_EQ(back.shape, (Shape{1, 1, 2, 3}));
  EXPECT_EQ(back.quant, QuantParams::per_channel(2, scales));
}

// Recorded from arm_compute::TensorInfo of Compute Library v24.04.
TEST(Ckw, StridesAndOffsetsAreComputeLibrarys) {
  const struct {
    Shape shape;
    DType dtype;
    Padding padding;
    Five strides;
    std::int32_t offset;
    std::int32_t bytes;
  } rows[] = {{{2, 4, 5, 3}, DType::float32, {}, {4, 12, 60, 240, 0}, 0, 480},
              {{1, 4, 5, 3}, DType::float32, {}, {4, 12, 60, 0, 0}, 0, 240},
              {{1, 1, 5, 3}, DType::float32, {}, {4, 12, 0, 0, 0}, 0, 60},
              {{1, 1, 1, 3}, DType::float32, {}, {4, 12, 0, 0, 0}, 0, 12},
              {{1, 1, 1, 1}, DType::float32, {}, {4, 4, 0, 0, 0}, 0, 4},
              {{2, 1, 1, 3}, DType::uint8, {}, {1, 3, 3, 3, 0}, 0, 6},
              {{2, 6, 4, 5, 3}, DType::float16, {}, {2, 6, 30, 120, 720}, 0, 1440},
              {{2, 4, 5, 3}, DType::float32, {1, 4, 3, 2}, {4, 36, 324, 1296, 0}, 52, 2592},
              {{3}, DType::float32, {0, 0, 0, 1}, {4, 16, 0, 0, 0}, 0, 16}};
  for (const auto& row : rows) {
    const Binding binding = *to_binding(*to_tensor({row.dtype, row.shape}, 0), row.padding);
    EXPECT_EQ(binding.strides, row.strides);
    EXPECT_EQ(binding.offset_first_element, row.offset);
    EXPECT_EQ(binding.bytes, row.bytes);
  }
}

TEST(Ckw, EveryComponentHasItsValue) {
  const Binding binding = *to_binding(*to_tensor(codes({11, 7, 5, 3, 2}), 0), {1, 1, 0, 0});
  const std::int32_t expected[] = {4, 1, 3, 12, 60, 420, 2, 3, 5, 7, 11, 15, 35, 105};
  for (int i = 0; i < 14; ++i) {
    EXPECT_EQ(*binding.value(static_cast<Component>(i + 1)), expected[i]) << i;
  }
  EXPECT_FALSE(binding.value(Component::unknown).ok());
}

TEST(Ckw, AnImageNeedsEveryCondition) {
  const ImageLimits device{true, 16, 100, 30};
  const Tensor tensor = *to_tensor({DType::float16, {2, 3, 5, 12}}, 0);
  const Padding padding = padding_for_image(tensor, device);
  EXPECT_EQ(padding, (Padding{0, 0, 0, 52}));
  const Image2d image = *to_image(tensor, padding, device);
  EXPECT_EQ(image.width, 3);
  EXPECT_EQ(image.height, 30);
  EXPECT_EQ(image.row_pitch, 128);

  EXPECT_TRUE(refused(to_image(tensor, {}, device), "row pitch 24"));
  EXPECT_TRUE(refused(to_image(tensor, {1, 0, 0, 52}, device), "only right padding"));
  EXPECT_TRUE(refused(to_image(tensor, padding, {false, 16, 100, 30}), "cl_khr_image2d"));
  EXPECT_TRUE(refused(to_image(tensor, padding, {true, 0, 100, 30}), "pitch alignment"));
  EXPECT_TRUE(refused(to_image(tensor, padding, {true, 16, 2, 30}), "3 wide"));
  EXPECT_TRUE(refused(to_image(tensor, padding, {true, 16, 100, 29}), "30 high"));
  EXPECT_TRUE(refused(to_image(*to_tensor(codes({64}), 0), {}, device), "not int8"));
  EXPECT_TRUE(refused(to_image(*to_tensor({DType::float32, {6}}, 0), {}, device), "4 channels"));
}

}  // namespace
}  // namespace qnpu::backends::ckw
