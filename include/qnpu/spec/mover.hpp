// What the operators share that only pick and place elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/spec/contract.hpp"

namespace qnpu {

namespace ports {

constexpr Port data(const char* role) {
  return {role, any_type, Scales::any};
}

/// Positions, which may be computed by the model.
constexpr Port positions(const char* role) {
  return {role, {indices.set | type_set<DType::int16>, "int16, int32 or int64"}, Scales::unread};
}

}  // namespace ports

namespace detail {

/// `shape` is what the operator's `output_shape` gives, and `sources` are copied to the output.
QNPU_NOINLINE inline Status check_moved(const char* subject, const Result<Shape>& shape,
                                        std::initializer_list<const TensorInfo*> sources,
                                        const TensorInfo& output) {
  QNPU_TRY(shape.status());
  for (const TensorInfo* source : sources) {
    QNPU_TRY(check_dtype(subject, "the output", output.dtype, source->dtype));
  }
  return check_same_shape(subject, "the output", output.shape, *shape);
}

/// Appends the extents in [first, stop).
constexpr void append_extents(Shape& shape, const Shape& from, int first, int stop) {
  for (int axis = first; axis < stop; ++axis) {
    shape.push_back(from[axis]);
  }
}

constexpr Result<Shape> checked_output(const char* subject, const Shape& shape) {
  QNPU_TRY(check_shape(subject, "the output", shape));
  return shape;
}

constexpr Status check_single(const char* subject, const char* role, const TensorInfo& tensor) {
  return tensor.shape.elements() == 1 ? Status{}
                                      : invalid(subject, "{} has {} elements, and must have 1",
                                                role, tensor.shape.elements());
}

/// An index counted from the front, or -1 where it lies outside the axis.
constexpr std::int64_t index_within(std::int64_t index, std::int64_t extent) {
  return index < -extent || index >= extent ? -1 : (index < 0 ? index + extent : index);
}

/// The row-major place in `shape` that a tuple of indices names, or -1.
template <class Indices>
std::int64_t place_of_tuple(const Indices& indices, std::int64_t tuple, const Shape& shape) {
  std::int64_t place = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t index = index_within(indices[tuple * shape.rank() + axis], shape[axis]);
    if (index < 0) {
      return -1;
    }
    place = place * shape[axis] + index;
  }
  return place;
}

}  // namespace detail
}  // namespace qnpu
