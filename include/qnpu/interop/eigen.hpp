// Eigen's matrices, maps and tensors as views, and views as Eigen maps. Nothing is copied.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/core/validate.hpp"

#include "qnpu/core/hide_min_max.inc"

#include <Eigen/Core>
#include <unsupported/Eigen/CXX11/Tensor>

#include "qnpu/core/restore_min_max.inc"

namespace qnpu {
namespace detail {

template <>
struct StoredType<Eigen::half> : StoredType<Half> {};
template <>
struct StoredType<Eigen::bfloat16> : StoredType<BFloat16> {};

template <class T>
inline constexpr bool is_tensor_map = false;
template <class Plain, int Alignment, template <class> class Pointer>
inline constexpr bool is_tensor_map<Eigen::TensorMap<Plain, Alignment, Pointer>> = true;

template <class T>
inline constexpr bool is_owning_tensor = false;
template <class Scalar, int Rank, int Order, class Index>
inline constexpr bool is_owning_tensor<Eigen::Tensor<Scalar, Rank, Order, Index>> = true;
template <class Scalar, class Sizes, int Order, class Index>
inline constexpr bool is_owning_tensor<Eigen::TensorFixedSize<Scalar, Sizes, Order, Index>> = true;

/// The strides of a tensor with no gaps.
constexpr Strides eigen_strides(const Shape& shape, bool is_row_major) {
  Strides strides = dense_strides(shape);
  for (int axis = 0; axis < shape.rank() && !is_row_major; ++axis) {
    strides[axis] = shape.product(0, axis);
  }
  return strides;
}

template <class T, class Plain>
using ConstLike = std::conditional_t<std::is_const_v<T>, const Plain, Plain>;

}  // namespace detail

/// A view whose index [i, j, ...] is Eigen's (i, j, ...), in either storage order. It takes what
/// has its elements in memory: a matrix, array, map, block or transpose, or a tensor or tensor map.
/// What is a vector at compile time has rank 1.
template <class Source>
auto from_eigen(Source&& source, const QuantParams& quant = {}, Layout layout = Layout::any) {
  using Plain = std::decay_t<Source>;
  static_assert(std::is_lvalue_reference_v<Source> ||
                    !(detail::is_owning_tensor<Plain> ||
                      std::is_base_of_v<Eigen::PlainObjectBase<Plain>, Plain>),
                "a view of a temporary would dangle");
  Shape shape;
  Strides strides;
  if constexpr (detail::is_tensor_map<Plain> || detail::is_owning_tensor<Plain>) {
    static_assert(Plain::NumIndices <= max_rank);
    for (int axis = 0; axis < int{Plain::NumIndices}; ++axis) {
      shape.push_back(source.dimensions()[static_cast<std::size_t>(axis)]);
    }
    strides = detail::eigen_strides(shape, int{Plain::Layout} == Eigen::RowMajor);
  } else if constexpr (Plain::IsVectorAtCompileTime) {
    shape = {source.size()};
    strides = {source.innerStride()};
  } else {
    shape = {source.rows(), source.cols()};
    strides = {source.rowStride(), source.colStride()};
  }
  return TensorView(source.data(), shape, quant, layout).with_strides(strides);
}

// Assigning one Eigen map to another copies elements, so a `Result` holds these in their place.

template <class T, int Order>
struct EigenMatrix {
  using Steps = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  using Plain = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic, Order>;
  using Map = Eigen::Map<detail::ConstLike<T, Plain>, Eigen::Unaligned, Steps>;

  T* data = nullptr;
  Eigen::Index rows = 0;
  Eigen::Index columns = 0;
  Eigen::Index row_stride = 0;
  Eigen::Index column_stride = 0;

  Map map() const {
    return Map(data, rows, columns,
               Order == Eigen::RowMajor ? Steps(row_stride, column_stride)
                                        : Steps(column_stride, row_stride));
  }
};

template <class T, int Rank, int Order>
struct EigenTensor {
  using Plain = Eigen::Tensor<std::remove_const_t<T>, Rank, Order>;
  using Map = Eigen::TensorMap<detail::ConstLike<T, Plain>>;

  T* data = nullptr;
  Eigen::DSizes<Eigen::Index, Rank> extents;

  Map map() const { return Map(data, extents); }
};

/// A view of rank 2 with any strides, or of rank 1 as one column.
///
///     to_eigen_matrix(view)->map().colwise().maxCoeff()
template <int Order = Eigen::RowMajor, class T>
Result<EigenMatrix<T, Order>> to_eigen_matrix(const TensorView<T>& view) {
  const char* subject = "to_eigen_matrix";
  QNPU_TRY(check_shape(subject, "the view", view.shape));
  QNPU_TRY(check_view(subject, "the view", view));
  const int rank = view.shape.rank();
  if (rank != 1 && rank != 2) {
    return invalid(subject, "the view has rank {}, and must have rank 1 or 2", rank);
  }
  const auto index = [](std::int64_t value) { return detail::saturate<Eigen::Index>(value); };
  return EigenMatrix<T, Order>{view.data, index(view.shape[0]),
                               rank == 2 ? index(view.shape[1]) : 1, index(view.strides[0]),
                               index(view.strides[rank - 1])};
}

/// A view with no gaps, whose strides are those of `Order`. Eigen's tensor maps have no others.
template <int Rank, int Order = Eigen::RowMajor, class T>
Result<EigenTensor<T, Rank, Order>> to_eigen_tensor(const TensorView<T>& view) {
  const char* subject = "to_eigen_tensor";
  QNPU_TRY(check_shape(subject, "the view", view.shape));
  QNPU_TRY(check_view(subject, "the view", view));
  if (view.shape.rank() != Rank) {
    return invalid(subject, "the view has rank {}, and must have rank {}", view.shape.rank(), Rank);
  }
  const Strides wanted = detail::eigen_strides(view.shape, Order == Eigen::RowMajor);
  EigenTensor<T, Rank, Order> tensor{view.data, {}};
  for (int axis = 0; axis < Rank; ++axis) {
    if (view.shape[axis] > 1 && view.elements() > 0 && view.strides[axis] != wanted[axis]) {
      return invalid(subject, "the view has the stride {} on axis {}, and a {} tensor has {}",
                     view.strides[axis], axis,
                     Order == Eigen::RowMajor ? "row-major" : "column-major", wanted[axis]);
    }
    if constexpr (Rank > 0) {
      tensor.extents[static_cast<std::size_t>(axis)] =
          detail::saturate<Eigen::Index>(view.shape[axis]);
    }
  }
  return tensor;
}

}  // namespace qnpu
