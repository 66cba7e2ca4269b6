#include "tflite/sparse.hpp"

#include <algorithm>
#include <numeric>

namespace qnpu::io {
namespace {

template <class List>
Integers entries_of(const void* list) {
  const auto values = copy_list(static_cast<const List*>(list)->values());
  return {values.begin(), values.end()};
}

Integers entries_of(schema::IndexList type, const void* list) {
  switch (list != nullptr ? type : schema::IndexList::NONE) {
    case schema::IndexList::Int32List:
      return entries_of<schema::Int32List>(list);
    case schema::IndexList::Uint16List:
      return entries_of<schema::Uint16List>(list);
    case schema::IndexList::Uint8List:
      return entries_of<schema::Uint8List>(list);
    default:
      refuse("a compressed level of it has no indices");
  }
}

/// An axis of the dense tensor, the blocks along one, or the elements within those.
struct SparseAxis {
  std::int64_t extent = 1;
  std::int64_t stride = 0;
};

/// In the order of the levels.
std::vector<SparseAxis> axes_of(const Shape& shape, const schema::Sparsity& sparsity) {
  const Integers order = integers_of(sparsity.order());
  const Integers blocked = integers_of(sparsity.blocked_axes());
  Integers each(static_cast<std::size_t>(shape.rank()) + blocked.size());
  std::iota(each.begin(), each.end(), 0);
  if (each.size() > std::size_t{2} * max_rank ||
      each.size() != count_of(sparsity.levels(), "levels") ||
      !std::is_permutation(order.begin(), order.end(), each.begin(), each.end())) {
    refuse("its sparse levels do not fit its ", shape.rank(), " axes");
  }
  std::vector<SparseAxis> axes(order.size());
  const auto level_of = [&](std::int64_t axis) {
    return static_cast<std::uint32_t>(std::find(order.begin(), order.end(), axis) - order.begin());
  };
  for (int axis = 0; axis < shape.rank(); ++axis) {
    axes[level_of(axis)] = {shape[axis], shape.product(axis + 1, shape.rank())};
  }
  for (std::size_t i = 0; i < blocked.size(); ++i) {
    SparseAxis& outer = axes[level_of(checked_axis(blocked[i], shape.rank()))];
    const std::uint32_t inner = level_of(shape.rank() + static_cast<std::int64_t>(i));
    const std::int64_t size = sparsity.levels()->Get(inner)->extent();
    if (size < 1 || outer.extent == 0 || outer.extent % size != 0) {
      refuse("its sparse blocks of ", size, " do not fill an axis of ", outer.extent);
    }
    axes[inner] = {size, outer.stride};
    outer = {outer.extent / size, outer.stride * size};
  }
  return axes;
}

/// From where each parent starts in the dense tensor, to where each of their children does.
Integers children_of(const Integers& parents, const schema::Level& level, SparseAxis axis) {
  Integers places;
  if (level.is_compressed() == 0) {
    for (const std::int64_t parent : parents) {
      for (std::int64_t i = 0; i < axis.extent; ++i) {
        places.push_back(parent + i * axis.stride);
      }
    }
    return places;
  }
  const Integers starts = entries_of(level.starts_type(), level.starts());
  const Integers indices = entries_of(level.indices_type(), level.indices());
  if (starts.size() != parents.size() + 1 || !std::is_sorted(starts.begin(), starts.end()) ||
      starts[0] != 0 || static_cast<std::size_t>(starts.back()) > indices.size()) {
    refuse("a compressed level of it does not divide its indices among ", parents.size(), " rows");
  }
  for (std::size_t row = 0; row < parents.size(); ++row) {
    for (std::int64_t i = starts[row]; i < starts[row + 1]; ++i) {
      const std::int64_t index = indices[static_cast<std::size_t>(i)];
      if (index < 0 || index >= axis.extent || i - starts[row] >= axis.extent) {
        refuse("its sparse index ", index, " does not fit an axis of ", axis.extent);
      }
      places.push_back(parents[row] + index * axis.stride);
    }
  }
  return places;
}

}  // namespace

Tensor made_dense(const Tensor& described, const schema::Sparsity& sparsity, const Bytes& values) {
  const TensorInfo& info = described.info();
  const std::vector<SparseAxis> axes = axes_of(info.shape, sparsity);
  Tensor dense = require(Tensor::allocate(info));
  if (dense.elements() == 0) {
    return dense;
  }
  Integers places = {0};
  for (std::uint32_t level = 0; level < axes.size(); ++level) {
    places = children_of(places, *sparsity.levels()->Get(level), axes[level]);
  }
  const TensorInfo list = {info.dtype, {static_cast<std::int64_t>(places.size())}};
  const Tensor stored =
      values.part(0, static_cast<std::uint64_t>(bytes_of(list)), "its buffer").as_tensor(list);
  std::memset(dense.data(), 0, static_cast<std::size_t>(dense.bytes()));
  std::int64_t next = 0;
  for (const std::int64_t place : places) {
    write_bits(info.dtype, dense.data(), place, read_bits(info.dtype, stored.data(), next++));
  }
  return dense;
}

}  // namespace qnpu::io
