// The descriptors of ckw.hpp to and from CKW's own types. Needs `compute_kernel_writer/include` of
// Compute Library v23.08 to v25.02, and libckw.
#pragma once

#include <ckw/TensorInfo.h>
#include <ckw/types/TensorComponentType.h>
#include <ckw/types/TensorStorageType.h>

#include <cstddef>
#include <utility>

#include "qnpu/backends/ckw.hpp"

namespace qnpu::backends::ckw {
namespace detail {

// By name, since the numbers have changed between revisions of CKW.
inline constexpr std::pair<DType, ::ckw::DataType> dtypes[] = {
    {DType::float32, ::ckw::DataType::Fp32},  {DType::float16, ::ckw::DataType::Fp16},
    {DType::int32, ::ckw::DataType::Int32},   {DType::int16, ::ckw::DataType::Int16},
    {DType::int8, ::ckw::DataType::Int8},     {DType::uint32, ::ckw::DataType::Uint32},
    {DType::uint16, ::ckw::DataType::Uint16}, {DType::uint8, ::ckw::DataType::Uint8},
    {DType::boolean, ::ckw::DataType::Bool}};

inline constexpr std::pair<Layout, ::ckw::TensorDataLayout> layouts[] = {
    {Layout::nhwc, ::ckw::TensorDataLayout::Nhwc}, {Layout::ndhwc, ::ckw::TensorDataLayout::Ndhwc}};

inline constexpr std::pair<Storage, ::ckw::TensorStorageType> storages[] = {
    {Storage::unknown, ::ckw::TensorStorageType::Unknown},
    {Storage::buffer, ::ckw::TensorStorageType::BufferUint8Ptr},
    {Storage::image_read_only, ::ckw::TensorStorageType::Texture2dReadOnly},
    {Storage::image_write_only, ::ckw::TensorStorageType::Texture2dWriteOnly}};

inline constexpr std::pair<Component, ::ckw::TensorComponentType> components[] = {
    {Component::unknown, ::ckw::TensorComponentType::Unknown},
    {Component::offset_first_element, ::ckw::TensorComponentType::OffsetFirstElement},
    {Component::stride0, ::ckw::TensorComponentType::Stride0},
    {Component::stride1, ::ckw::TensorComponentType::Stride1},
    {Component::stride2, ::ckw::TensorComponentType::Stride2},
    {Component::stride3, ::ckw::TensorComponentType::Stride3},
    {Component::stride4, ::ckw::TensorComponentType::Stride4},
    {Component::dim0, ::ckw::TensorComponentType::Dim0},
    {Component::dim1, ::ckw::TensorComponentType::Dim1},
    {Component::dim2, ::ckw::TensorComponentType::Dim2},
    {Component::dim3, ::ckw::TensorComponentType::Dim3},
    {Component::dim4, ::ckw::TensorComponentType::Dim4},
    {Component::dim1_x_dim2, ::ckw::TensorComponentType::Dim1xDim2},
    {Component::dim2_x_dim3, ::ckw::TensorComponentType::Dim2xDim3},
    {Component::dim1_x_dim2_x_dim3, ::ckw::TensorComponentType::Dim1xDim2xDim3}};

/// The partner of `key` in a table of pairs, read in either direction.
template <class To, class From, class Pair, std::size_t Count>
constexpr Result<To> partner(const Pair (&table)[Count], From key, const char* what) {
  for (const Pair& pair : table) {
    if (std::get<From>(pair) == key) {
      return std::get<To>(pair);
    }
  }
  return unsupported("ckw", "the {} numbered {} has no counterpart", what, key);
}

}  // namespace detail

constexpr Result<::ckw::DataType> to_sdk(DType dtype) {
  QNPU_TRY(check_dtype(dtype));
  return detail::partner<::ckw::DataType>(detail::dtypes, dtype, "data type");
}
constexpr Result<DType> from_sdk(::ckw::DataType dtype) {
  return detail::partner<DType>(detail::dtypes, dtype, "data type");
}

constexpr Result<::ckw::TensorDataLayout> to_sdk(Layout layout) {
  QNPU_LET(known, to_layout(layout, rank_of(layout)));
  return detail::partner<::ckw::TensorDataLayout>(detail::layouts, known, "layout");
}
constexpr Result<Layout> from_sdk(::ckw::TensorDataLayout layout) {
  return detail::partner<Layout>(detail::layouts, layout, "layout");
}

constexpr Result<::ckw::TensorStorageType> to_sdk(Storage storage) {
  return detail::partner<::ckw::TensorStorageType>(detail::storages, storage, "storage type");
}
constexpr Result<Storage> from_sdk(::ckw::TensorStorageType storage) {
  return detail::partner<Storage>(detail::storages, storage, "storage type");
}

constexpr Result<::ckw::TensorComponentType> to_sdk(Component component) {
  return detail::partner<::ckw::TensorComponentType>(detail::components, component, "component");
}
constexpr Result<Component> from_sdk(::ckw::TensorComponentType component) {
  return detail::partner<Component>(detail::components, component, "component");
}

inline Result<::ckw::TensorInfo> to_sdk(const Tensor& tensor) {
  QNPU_LET(dtype, to_sdk(tensor.dtype));
  QNPU_LET(layout, to_sdk(tensor.layout));
  return ::ckw::TensorInfo(dtype, tensor.shape, layout, tensor.id);
}

/// CKW's `TensorInfo` validates nothing, so this does. `quant` is what travelled alongside.
inline Result<Tensor> from_sdk(const ::ckw::TensorInfo& info, const QuantParams& quant = {}) {
  QNPU_LET(dtype, from_sdk(info.data_type()));
  QNPU_LET(layout, from_sdk(info.data_layout()));
  QNPU_LET(described, from_tensor({dtype, info.shape(), layout, info.id(), quant}));
  return to_tensor(described, info.id());
}

/// The number to bind for one of a kernel's arguments.
constexpr Result<std::int32_t> value_of(const Binding& binding,
                                        ::ckw::TensorComponentType component) {
  QNPU_LET(known, from_sdk(component));
  return binding.value(known);
}

}  // namespace qnpu::backends::ckw
