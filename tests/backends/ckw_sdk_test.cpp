#include "qnpu/backends/ckw_sdk.hpp"

#include <ckw/Kernel.h>
#include <ckw/KernelArgument.h>
#include <ckw/KernelWriter.h>
#include <ckw/TensorOperand.h>
#include <ckw/TensorSampler.h>
#include <ckw/TileInfo.h>
#include <ckw/TileOperand.h>
#include <ckw/types/TargetArchitecture.h>
#include <ckw/types/TargetLanguage.h>

#include <map>

#include "backends/helpers.hpp"

namespace qnpu::backends::ckw {
namespace {

namespace sdk = ::ckw;

std::unique_ptr<sdk::KernelWriter> make_writer() {
  return sdk::KernelWriter::create_instance(sdk::TargetArchitecture::GpuArmMaliValhall,
                                            sdk::TargetLanguage::OpenCL);
}

sdk::TensorSampler sampler_for(Storage storage) {
  return {*to_sdk(storage), sdk::TensorSamplerFormat::Dim0_Dim1_Dim2,
          sdk::TensorSamplerAddressModeX::None, sdk::TensorSamplerAddressModeY::None,
          sdk::TensorSamplerAddressModeZ::None};
}

/// A kernel that copies four channels.
std::unique_ptr<sdk::Kernel> write_copy(const Tensor& from, Storage storage, const Tensor& to) {
  const auto writer = make_writer();
  const auto source = writer->declare_tensor_argument("source", *to_sdk(from));
  const auto target = writer->declare_tensor_argument("target", *to_sdk(to));
  const auto tile = writer->declare_tile("tile", sdk::TileInfo(*to_sdk(from.dtype), 1, 4));
  const auto at = writer->declare_tile("at", sdk::TileInfo(sdk::DataType::Int32));
  writer->op_get_global_id(at, 0);
  sdk::TensorSampler reading = sampler_for(storage);
  sdk::TensorSampler writing = sampler_for(Storage::buffer);
  writer->op_load(tile, source, reading, at, at, at, at);
  writer->op_store(target, tile, writing, at, at, at, at);
  return writer->emit_kernel("copy");
}

TEST(CkwSdk, TensorsGoThereAndBack) {
  const Tensor tensor = *to_tensor(codes({2, dynamic_extent, 5, 3}, 0.25F, 9, DType::uint8), 7);
  const sdk::TensorInfo info = *to_sdk(tensor);
  EXPECT_EQ(info.data_type(), sdk::DataType::Uint8);
  EXPECT_EQ(info.data_layout(), sdk::TensorDataLayout::Nhwc);
  EXPECT_EQ(info.shape(), (sdk::TensorShape{3, 5, sdk::kDynamicTensorDimensionValue, 2, 1}));
  EXPECT_EQ(info.id(), 7);
  const Tensor back = *from_sdk(info, tensor.quant);
  EXPECT_EQ(back.shape, tensor.shape);
  EXPECT_EQ(back.dtype, tensor.dtype);
  EXPECT_EQ(back.id, 7);
  EXPECT_EQ(back.quant, tensor.quant);
  EXPECT_TRUE(refused(from_sdk(sdk::TensorInfo()), "no counterpart"));
  EXPECT_TRUE(refused(to_sdk(Layout::nchw), "NCHW"));
  EXPECT_TRUE(refused(from_sdk(static_cast<sdk::TensorStorageType>(5)), "no counterpart"));
}

TEST(CkwSdk, EachTypeIsWrittenAsItsOpenClType) {
  const std::map<DType, std::string> spellings = {
      {DType::float32, "float4"}, {DType::float16, "half4"}, {DType::int32, "int4"},
      {DType::int16, "short4"},   {DType::int8, "char4"},    {DType::uint32, "uint4"},
      {DType::uint16, "ushort4"}, {DType::uint8, "uchar4"}};
  for (const auto& [dtype, spelling] : spellings) {
    const TensorInfo info{dtype, {2, 4, 5, 8}};
    const auto kernel = write_copy(*to_tensor(info, 0), Storage::buffer, *to_tensor(info, 1));
    EXPECT_TRUE(mentions(kernel->source_code(), "\n" + spelling + " "));
    EXPECT_EQ(*from_sdk(*to_sdk(dtype)), dtype);
  }
}

TEST(CkwSdk, AKernelsArgumentsAllGetTheirValues) {
  const TensorInfo info{DType::float32, {2, 4, 5, 8}};
  const Tensor tensors[] = {*to_tensor(info, 0), *to_tensor(info, 1)};
  const auto kernel = write_copy(tensors[0], Storage::image_read_only, tensors[1]);
  EXPECT_TRUE(mentions(kernel->source_code(), "read_imagef"));
  std::map<int, Storage> storages;
  std::map<std::pair<int, Component>, std::int32_t> values;
  for (const sdk::KernelArgument& argument : kernel->arguments()) {
    if (argument.type() == sdk::KernelArgument::Type::TensorStorage) {
      storages[argument.id()] = *from_sdk(argument.tensor_storage_type());
    } else {
      const auto component = argument.tensor_component_type();
      values[{argument.id(), *from_sdk(component)}] =
          *value_of(*to_binding(tensors[argument.id()]), component);
    }
  }
  EXPECT_EQ(storages, (decltype(storages){{0, Storage::image_read_only}, {1, Storage::buffer}}));
  EXPECT_EQ(values.at({0, Component::dim1}), 5);
  EXPECT_EQ(values.at({0, Component::dim2}), 4);
  EXPECT_EQ(values.at({1, Component::stride1}), 32);
  EXPECT_EQ(values.at({1, Component::stride2}), 160);
  EXPECT_EQ(values.at({1, Component::stride3}), 640);
}

TEST(CkwSdk, EachComponentIsTheOneThatTheWriterAsksFor) {
  using Operand = sdk::TensorOperand;
  const std::pair<Component, sdk::TileOperand (Operand::*)()> accessors[] = {
      {Component::offset_first_element, &Operand::offset_first_element_in_bytes},
      {Component::stride0, &Operand::stride0},
      {Component::stride1, &Operand::stride1},
      {Component::stride2, &Operand::stride2},
      {Component::stride3, &Operand::stride3},
      {Component::stride4, &Operand::stride4},
      {Component::dim0, &Operand::dim0},
      {Component::dim1, &Operand::dim1},
      {Component::dim2, &Operand::dim2},
      {Component::dim3, &Operand::dim3},
      {Component::dim4, &Operand::dim4},
      {Component::dim1_x_dim2, &Operand::dim1_dim2},
      {Component::dim2_x_dim3, &Operand::dim2_dim3},
      {Component::dim1_x_dim2_x_dim3, &Operand::dim1_dim2_dim3}};
  for (const auto& [component, accessor] : accessors) {
    const auto writer = make_writer();
    Operand tensor = writer->declare_tensor_argument("tensor", *to_sdk(*to_tensor(codes({3}), 0)));
    (tensor.*accessor)();
    const auto kernel = writer->emit_kernel("empty");
    ASSERT_EQ(kernel->arguments().size(), 1U);
    EXPECT_EQ(kernel->arguments().front().tensor_component_type(), *to_sdk(component));
  }
}

}  // namespace
}  // namespace qnpu::backends::ckw
