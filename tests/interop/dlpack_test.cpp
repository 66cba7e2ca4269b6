#include "qnpu/interop/dlpack.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <vector>

#include "support/status.hpp"

namespace qnpu {
namespace {

TEST(Dlpack, EveryTypeComesBackAsItself) {
  for (int i = 0; i <= static_cast<int>(DType::boolean); ++i) {
    EXPECT_EQ(*from_dlpack(to_dlpack(static_cast<DType>(i))), static_cast<DType>(i));
  }
  EXPECT_EQ(*from_dlpack(DLDataType{kDLUInt, 8, 1}), DType::uint8);
  EXPECT_EQ(*from_dlpack(DLDataType{kDLBfloat, 16, 1}), DType::bfloat16);
  EXPECT_TRUE(test::refuses(from_dlpack(DLDataType{kDLInt, 4, 1}), "4 bits"));
  EXPECT_TRUE(test::refuses(from_dlpack(DLDataType{kDLFloat, 32, 4}), "4 lanes"));
}

TEST(Dlpack, ATensorIsViewedAtItsOffsetAndStrides) {
  std::int16_t values[] = {0, 1, 2, 3, 4, 5, 6};
  std::int64_t shape[] = {2, 3};
  std::int64_t strides[] = {1, 2};
  DLTensor tensor{values, {kDLCPU, 0}, 2, {kDLInt, 16, 1}, shape, nullptr, 2};
  EXPECT_EQ((from_dlpack(tensor)->as<std::int16_t>()[{1, 0}]), 4);
  tensor.strides = strides;
  EXPECT_EQ((from_dlpack(tensor)->as<std::int16_t>()[{1, 2}]), 6);

  const auto changed = [&](auto change) {
    DLTensor copy = tensor;
    change(copy);
    return from_dlpack(copy);
  };
  using test::refuses;
  EXPECT_TRUE(refuses(changed([](DLTensor& bad) { bad.device.device_type = kDLCUDA; }), "device"));
  EXPECT_TRUE(refuses(changed([](DLTensor& bad) { bad.ndim = 7; }), "7 axes"));
  EXPECT_TRUE(refuses(changed([](DLTensor& bad) { bad.shape = nullptr; }), "null"));
  EXPECT_TRUE(refuses(changed([](DLTensor& bad) { bad.data = nullptr; }), "null"));
  EXPECT_TRUE(refuses(changed([](DLTensor& bad) { bad.byte_offset = 1; }), "aligned"));
  EXPECT_TRUE(refuses(from_dlpack(tensor, {}, Layout::nhwc), "NHWC has 4 axes"));
}

TEST(Dlpack, AManagedTensorKeepsItsOwnerUntilItIsDeleted) {
  const auto values = std::make_shared<std::vector<float>>(8);
  const auto view = TensorView(*values, {2, 3}).with_strides({4, 1});
  DLManagedTensor* managed = *to_managed_dlpack(view, values);
  EXPECT_EQ(values.use_count(), 2);
  const AnyView back = *from_dlpack(managed->dl_tensor);
  EXPECT_EQ(back.data, values->data());
  EXPECT_EQ(back.dtype, DType::float32);
  EXPECT_EQ(back.shape, view.shape);
  EXPECT_EQ(back.strides, view.strides);
  managed->deleter(managed);
  EXPECT_EQ(values.use_count(), 1);
  EXPECT_TRUE(test::refuses(to_dlpack(view.with_strides({6, 1})), "buffer holds 8"));
}

#ifdef DLPACK_MAJOR_VERSION
TEST(Dlpack, AVersionedTensorIsReadOnlyWhereItsViewIsConst) {
  float values[4] = {};
  DLManagedTensorVersioned* writable = *to_versioned_dlpack(TensorView<float>(values, {4}));
  DLManagedTensorVersioned* constant = *to_versioned_dlpack(TensorView<const float>(values, {4}));
  EXPECT_EQ(writable->version.major, 1U);
  EXPECT_EQ(writable->flags, 0U);
  EXPECT_EQ(constant->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  EXPECT_EQ(constant->dl_tensor.data, values);
  writable->deleter(writable);
  constant->deleter(constant);
}
#endif

}  // namespace
}  // namespace qnpu
