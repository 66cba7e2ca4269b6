// The shapes of reshape, slice, split and broadcasting.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/shape/axes.hpp"

namespace qnpu {

/// `wanted` with its one -1 filled in. A 0 is a literal extent.
template <class Range = Dims, class Wanted = Dims>
constexpr Result<Shape> resolve_reshape(const Range& extents, const Wanted& wanted) {
  QNPU_LET(input, to_shape(extents).in("reshape"));
  Shape shape = Dims::from(wanted);
  int open_axis = -1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == -1) {
      if (open_axis >= 0) {
        return invalid("reshape", "the axes {} and {} are both -1", open_axis, axis);
      }
      open_axis = axis;
      shape[axis] = 1;
    }
  }
  QNPU_TRY(check_shape("reshape", "the new shape", shape));
  if (open_axis >= 0) {
    if (shape.elements() == 0 || input.elements() % shape.elements() != 0) {
      return invalid("reshape", "-1 has no value: {} elements do not divide into groups of {}",
                     input.elements(), shape.elements());
    }
    shape[open_axis] = input.elements() / shape.elements();
  }
  if (shape.elements() != input.elements()) {
    return invalid("reshape", "the new shape has {} elements, and the input has {}",
                   shape.elements(), input.elements());
  }
  return shape;
}

/// A block of a tensor.
struct Box {
  Dims begin;
  Shape size;
};

/// Counts a negative begin from the end, and extends a size of -1 to the end.
template <class Range = Dims, class Begins = Dims, class Sizes = Dims>
constexpr Result<Box> resolve_slice(const Range& extents, const Begins& begins,
                                    const Sizes& sizes) {
  QNPU_LET(shape, to_shape(extents).in("slice"));
  Box box{Dims::from(begins), Dims::from(sizes)};
  if (box.begin.given_rank() != shape.rank() || box.size.given_rank() != shape.rank()) {
    return invalid("slice", "there are {} begins and {} sizes for {} axes", box.begin.given_rank(),
                   box.size.given_rank(), shape.rank());
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    std::int64_t& begin = box.begin[axis];
    std::int64_t& size = box.size[axis];
    if (begin < -shape[axis] || begin > shape[axis]) {
      return invalid("slice", "the begin {} is outside axis {}, of extent {}", begin, axis,
                     shape[axis]);
    }
    begin += begin < 0 ? shape[axis] : 0;
    if (size < -1 || size > shape[axis] - begin) {
      return invalid("slice", "the size {} from {} does not fit axis {}, of extent {}", size, begin,
                     axis, shape[axis]);
    }
    size = size == -1 ? shape[axis] - begin : size;
  }
  return box;
}

// The three ways to split an extent. Each checks all its pieces first, then calls
// `visit(Interval)` for each, and returns their number.

template <class Visitor>
constexpr Result<std::int64_t> split_by_sections(std::int64_t extent, std::int64_t sections,
                                                 Visitor&& visit) {
  if (sections < 1 || extent < 0 || extent % sections != 0) {
    return invalid("split", "the extent {} does not divide into {} sections", extent, sections);
  }
  for (std::int64_t i = 0; i < sections; ++i) {
    visit(Interval{extent / sections * i, extent / sections * (i + 1)});
  }
  return sections;
}

/// One size may be -1, for the rest.
template <class Range, class Visitor>
constexpr Result<std::int64_t> split_by_sizes(std::int64_t extent, const Range& sizes,
                                              Visitor&& visit) {
  std::int64_t total = 0;
  bool has_rest = false;
  for (const auto given : sizes) {
    QNPU_LET(size, narrow<std::int64_t>(given).in("split"));
    if (size < -1 || (size == -1 && has_rest)) {
      return invalid("split", "the size {} is negative, and only one size may be -1", size);
    }
    has_rest = has_rest || size == -1;
    total = detail::saturating_add(total, size == -1 ? 0 : size);
  }
  if (has_rest ? total > extent : total != extent) {
    return invalid("split", "the sizes add up to {}, and the extent is {}", total, extent);
  }
  std::int64_t count = 0;
  Interval piece;
  for (const auto given : sizes) {
    const auto size = static_cast<std::int64_t>(given);
    piece = {piece.end, piece.end + (size == -1 ? extent - total : size)};
    visit(piece);
    ++count;
  }
  return count;
}

/// The indices are cut points; a negative one counts from the end.
template <class Range, class Visitor>
constexpr Result<std::int64_t> split_by_indices(std::int64_t extent, const Range& indices,
                                                Visitor&& visit) {
  const auto position = [extent](std::int64_t index) { return index < 0 ? index + extent : index; };
  std::int64_t previous = 0;
  for (const auto given : indices) {
    QNPU_LET(index, narrow<std::int64_t>(given).in("split"));
    if (extent < 0 || position(index) < previous || position(index) > extent) {
      return invalid("split", "the index {} must lie between the one before, {}, and the extent {}",
                     index, previous, extent);
    }
    previous = position(index);
  }
  std::int64_t count = 1;
  Interval piece;
  for (const auto given : indices) {
    piece = {piece.end, position(static_cast<std::int64_t>(given))};
    visit(piece);
    ++count;
  }
  visit(Interval{piece.end, extent});
  return count;
}

namespace detail {

/// The extent that a shape has on `axis` once it is padded to `rank` axes.
constexpr std::int64_t padded_extent(const Shape& shape, int rank, int axis) {
  const int own = axis - (rank - shape.rank());
  return own < 0 ? 1 : shape[own];
}

}  // namespace detail

/// NumPy's rule: shapes are aligned at their ends, and an extent of 1 stretches.
template <class Left = Dims, class Right = Dims>
constexpr Result<Shape> broadcast_shapes(const Left& left_extents, const Right& right_extents) {
  const Shape left = Dims::from(left_extents);
  const Shape right = Dims::from(right_extents);
  QNPU_TRY(check_shape("broadcast", "the shape", left));
  QNPU_TRY(check_shape("broadcast", "the shape", right));
  Shape shape = left.rank() > right.rank() ? left : right;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t one = detail::padded_extent(left, shape.rank(), axis);
    const std::int64_t other = detail::padded_extent(right, shape.rank(), axis);
    if (one != other && one != 1 && other != 1) {
      return invalid("broadcast", "the extents {} and {} on axis {} do not broadcast", one, other,
                     axis);
    }
    shape[axis] = one == 1 ? other : one;
  }
  QNPU_TRY(check_shape("broadcast", "the shape", shape));
  return shape;
}

/// The strides that read a dense tensor as if stretched to `rank` axes: 0 where its extent is 1.
constexpr Strides broadcast_strides(const Shape& shape, int rank) {
  if (shape.given_rank() > rank || rank > max_rank) {
    return {};
  }
  Strides strides = Dims::filled(rank, 0);
  std::int64_t step = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (const std::int64_t extent = detail::padded_extent(shape, rank, axis); extent != 1) {
      strides[axis] = step;
      step = detail::saturating_multiply(step, detail::larger<std::int64_t>(extent, 1));
    }
  }
  return strides;
}

}  // namespace qnpu
