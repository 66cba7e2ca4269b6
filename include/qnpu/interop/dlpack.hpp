// DLPack tensors as views, and views as DLPack tensors. No element is copied.
#pragma once

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

#include "qnpu/core/validate.hpp"

namespace qnpu {

constexpr DLDataType to_dlpack(DType dtype) {
  constexpr int boolean_code = 6;  // DLPack names it only from version 0.8.
  // The small floats, from version 1.1, in the order of their numbers.
  constexpr int first_small_float = 10;
  constexpr DType small_floats[] = {
      DType::float8_e4m3fn,  DType::float8_e4m3fnuz, DType::float8_e5m2,   DType::float8_e5m2fnuz,
      DType::float8_e8m0fnu, DType::float6_e2m3fn,   DType::float6_e3m2fn, DType::float4_e2m1fn};
  int code = dtype == DType::boolean    ? boolean_code
             : dtype == DType::bfloat16 ? int{kDLBfloat}
             : is_float(dtype)          ? int{kDLFloat}
             : is_signed(dtype)         ? int{kDLInt}
                                        : int{kDLUInt};
  for (int i = 0; i < static_cast<int>(std::size(small_floats)); ++i) {
    code = dtype == small_floats[i] ? first_small_float + i : code;
  }
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(bits_of(dtype)), 1};
}

constexpr Result<DType> from_dlpack(DLDataType type) {
  for (std::size_t i = 0; i < dtype_count; ++i) {
    const DLDataType known = to_dlpack(static_cast<DType>(i));
    if (known.code == type.code && known.bits == type.bits && type.bits >= 8 && type.lanes == 1) {
      return static_cast<DType>(i);
    }
  }
  return unsupported("from_dlpack", "qnpu has no type with the code {}, {} bits and {} lanes",
                     type.code, type.bits, type.lanes);
}

/// DLPack says nothing of quantization or of the axes' names, so those are given beside it.
inline Result<AnyView> from_dlpack(const DLTensor& tensor, const QuantParams& quant = {},
                                   Layout layout = Layout::any) {
  const char* subject = "from_dlpack";
  const DLDeviceType device = tensor.device.device_type;
  if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost &&
      device != kDLCUDAManaged) {
    return unsupported(subject, "the tensor is on device type {}, which is not the host's memory",
                       static_cast<int>(device));
  }
  if (tensor.ndim < 0 || tensor.ndim > max_rank) {
    return invalid(subject, "the tensor has {} axes, outside 0 to {}", tensor.ndim, max_rank);
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) {
    return invalid(subject, "the tensor's shape is a null pointer");
  }
  QNPU_LET(dtype, from_dlpack(tensor.dtype));
  TensorInfo info{dtype, {}, quant, layout};
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    info.shape.push_back(tensor.shape[axis]);
  }
  QNPU_TRY(check_info(subject, "the tensor", info));
  if (!detail::fits<std::ptrdiff_t>(tensor.byte_offset)) {
    return overflowed(subject, "the tensor's byte offset reaches beyond the address space");
  }
  auto* const first = static_cast<std::byte*>(tensor.data);
  AnyView view(first == nullptr ? nullptr : first + tensor.byte_offset, info);
  for (int axis = 0; axis < tensor.ndim && tensor.strides != nullptr; ++axis) {
    view.strides[axis] = tensor.strides[axis];
  }
  if (reinterpret_cast<std::uintptr_t>(view.data) %
          static_cast<unsigned>(detail::larger(size_of(dtype), 1)) !=
      0) {
    return invalid(subject, "the tensor's first element is not aligned for {}", name(dtype));
  }
  QNPU_TRY(check_view(subject, "the tensor", view));
  return view;
}

/// Holds the extents and strides that a `DLTensor` points to.
class DlpackTensor {
 public:
  DlpackTensor() = default;
  explicit DlpackTensor(const AnyConstView& view) : view_(view) {}

  /// Valid while this object stays where it is. DLPack has no const: a receiver must not write to
  /// a tensor that came from a const view.
  DLTensor get() & {
    return {const_cast<void*>(view_.data),
            {kDLCPU, 0},
            view_.shape.rank(),
            to_dlpack(view_.dtype),
            view_.shape.begin(),
            view_.strides.begin(),
            0};
  }

 private:
  AnyConstView view_;
};

template <class View, class = decltype(View::data)>
Result<DlpackTensor> to_dlpack(const View& view) {
  QNPU_TRY(check_shape("to_dlpack", "the view", view.shape));
  QNPU_TRY(check_view("to_dlpack", "the view", view));
  return DlpackTensor(view);
}

namespace detail {

template <class Managed, class View, class Owner>
Result<Managed*> managed_dlpack(const View& view, Owner owner) {
  struct Context {
    DlpackTensor tensor;
    Owner owner;
    Managed managed;
  };
  QNPU_LET(tensor, to_dlpack(view));
  auto* context = new (std::nothrow) Context{tensor, std::move(owner), {}};
  if (context == nullptr) {
    return Status(Code::out_of_memory, "to_dlpack", "cannot allocate {} bytes", sizeof(Context));
  }
  Managed& managed = context->managed;
  managed.dl_tensor = context->tensor.get();
  managed.manager_ctx = context;
  managed.deleter = [](Managed* self) { delete static_cast<Context*>(self->manager_ctx); };
  return &managed;
}

}  // namespace detail

/// The same on the heap, for a receiver that calls the deleter, as `numpy.from_dlpack` does.
/// `owner`, such as a `std::shared_ptr` to the elements, lives until then.
template <class View, class Owner = std::nullptr_t>
Result<DLManagedTensor*> to_managed_dlpack(const View& view, Owner owner = {}) {
  return detail::managed_dlpack<DLManagedTensor>(view, std::move(owner));
}

#ifdef DLPACK_MAJOR_VERSION

/// The same in the form of DLPack 1, which marks a const view as read-only.
template <class View, class Owner = std::nullptr_t>
Result<DLManagedTensorVersioned*> to_versioned_dlpack(const View& view, Owner owner = {}) {
  QNPU_LET(managed, detail::managed_dlpack<DLManagedTensorVersioned>(view, std::move(owner)));
  constexpr bool is_read_only = std::is_const_v<std::remove_pointer_t<decltype(View::data)>>;
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = is_read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return managed;
}

#endif

}  // namespace qnpu
