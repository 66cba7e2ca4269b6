// A tensor's description, and views of its elements. None of them owns memory.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/core/dtype.hpp"
#include "qnpu/core/layout.hpp"
#include "qnpu/core/quant_params.hpp"
#include "qnpu/core/shape.hpp"

namespace qnpu {

/// All that a plan needs to know of a tensor whose elements come later.
struct TensorInfo {
  DType dtype = DType::int8;
  Shape shape = {};
  QuantParams quant = {};
  Layout layout = Layout::any;
};

constexpr std::int64_t bytes_of(const TensorInfo& tensor) {
  return bytes_of(tensor.dtype, tensor.shape.elements());
}

/// The capacity of a view made from a bare pointer.
inline constexpr std::int64_t unknown_capacity = detail::highest<std::int64_t>;

/// A tensor's description and where its elements lie, without the pointer.
struct ViewInfo : TensorInfo {
  Strides strides = {};
  /// Elements from the pointer to the end of the buffer.
  std::int64_t capacity = unknown_capacity;

  constexpr ViewInfo() = default;
  constexpr ViewInfo(const TensorInfo& info, std::int64_t elements_held)
      : TensorInfo(info), strides(dense_strides(info.shape)), capacity(elements_held) {}
  /// Without a `TensorInfo` on the way, whose copy would wait for its stores.
  constexpr ViewInfo(DType type, const Shape& extents, const QuantParams& params, Layout axes)
      : TensorInfo{type, Shape::from(extents), params, axes}, strides(dense_strides(shape)) {}

  constexpr const TensorInfo& info() const { return *this; }
  constexpr std::int64_t elements() const { return shape.elements(); }

  /// Whether the elements lie in row-major order with no gaps.
  constexpr bool is_dense() const {
    std::int64_t step = 1;
    bool dense = true;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      dense = dense && (shape[axis] == 1 || strides[axis] == step);
      step = detail::saturating_multiply(step, shape[axis]);
    }
    return dense || step == 0;
  }
};

/// Elements of type `T`, which is const for an input. Row-major unless given other strides.
///
///     std::vector<std::int8_t> codes(12);
///     TensorView view(codes, {3, 4}, QuantParams(0.5F, -3));
template <class T>
struct TensorView : ViewInfo {
  T* data = nullptr;

  constexpr TensorView() : ViewInfo({dtype_of<T>, {0}}, 0) {}

  /// From a pointer, or from an array or container, whose size is then checked against the shape.
  template <class Buffer>
  constexpr TensorView(Buffer&& buffer, const Shape& extents, const QuantParams& params = {},
                       Layout axes = Layout::any)
      : ViewInfo(dtype_of<T>, extents, params, axes) {
    using Plain = std::remove_cv_t<std::remove_reference_t<Buffer>>;
    if constexpr (std::is_pointer_v<Plain> || std::is_null_pointer_v<Plain>) {
      data = buffer;
    } else {
      static_assert(std::is_lvalue_reference_v<Buffer>, "a view of a temporary would dangle");
      data = std::data(buffer);
      capacity = static_cast<std::int64_t>(std::size(buffer));
    }
  }

  constexpr TensorView(T* first, const ViewInfo& where) : ViewInfo(where), data(first) {}

  template <class Mutable,
            class = std::enable_if_t<std::is_same_v<const Mutable, T> && !std::is_const_v<Mutable>>>
  constexpr TensorView(const TensorView<Mutable>& other) : ViewInfo(other), data(other.data) {}

  /// The same elements at other steps, such as padded rows.
  constexpr TensorView with_strides(const Strides& steps) const {
    TensorView strided = *this;
    strided.strides = steps;
    return strided;
  }

  constexpr T& operator[](const Dims& coordinates) const {
    return data[offset_of(coordinates, strides)];
  }
};

template <class T>
TensorView(T* const&, const Shape&, const QuantParams& = {}, Layout = Layout::any) -> TensorView<T>;
template <class Buffer>
TensorView(Buffer&, const Shape&, const QuantParams& = {}, Layout = Layout::any)
    -> TensorView<std::remove_pointer_t<decltype(std::data(std::declval<Buffer&>()))>>;

/// A view whose element type is known only at run time. `Void` is `void` or `const void`.
template <class Void>
struct BasicAnyView : ViewInfo {
  Void* data = nullptr;

  /// No tensor, as for a bias that is left out.
  constexpr BasicAnyView() : ViewInfo({DType::int32, {0}}, 0) {}

  constexpr BasicAnyView(Void* first, const TensorInfo& described,
                         std::int64_t elements_held = unknown_capacity)
      : ViewInfo(described, elements_held), data(first) {}

  template <class View,
            class = std::enable_if_t<std::is_base_of_v<ViewInfo, View> &&
                                     std::is_convertible_v<decltype(View::data), Void*>>>
  constexpr BasicAnyView(const View& other) : ViewInfo(other), data(other.data) {}

  /// The typed view. It keeps `dtype`, so `check_view` refuses one of the wrong type.
  template <class T>
  auto as() const {
    using Element = std::conditional_t<std::is_const_v<Void>, const T, T>;
    return TensorView<Element>(static_cast<Element*>(data), static_cast<const ViewInfo&>(*this));
  }
};

using AnyView = BasicAnyView<void>;
using AnyConstView = BasicAnyView<const void>;

/// Calls `visit` with a zero of the C++ type of `dtype`, which must be among `Types`.
template <class... Types, class Visitor>
constexpr Status visit_dtype(const char* subject, DType dtype, Visitor&& visit) {
  Status status = unsupported(subject, "the type {} is not supported here", name(dtype));
  static_cast<void>(((dtype == dtype_of<Types> && (status = visit(Types{}), true)) || ...));
  return status;
}

/// The same, over the six types that kernels and dumps mostly have.
template <class Visitor>
constexpr Status visit_any_dtype(const char* subject, DType dtype, Visitor&& visit) {
  return visit_dtype<std::int8_t, std::uint8_t, std::int16_t, std::int32_t, std::int64_t, float>(
      subject, dtype, visit);
}

}  // namespace qnpu
