// Axes and per-axis lists: negative axes, permutations, moves between layouts, narrowing.
// A `Range` is any range of integers, such as an engine's own shape type, or a braced list.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "qnpu/core/layout.hpp"
#include "qnpu/core/shape.hpp"

namespace qnpu {

/// A caller's extents as a checked `Shape`.
template <class Range = Dims>
constexpr Result<Shape> to_shape(const Range& extents) {
  const Shape shape = Dims::from(extents);
  QNPU_TRY(check_shape("shape", "the shape", shape));
  return shape;
}

/// Counts a negative axis from the end.
constexpr Result<int> normalize_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return invalid("axis", "the axis {} is outside a tensor of rank {}", axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

enum class Side : std::uint8_t { front, back };

/// Lengthens a shape, or any per-axis list, with `fill`.
template <class Range = Dims>
constexpr Result<Dims> pad_to_rank(const Range& values, int rank = 4, Side side = Side::front,
                                   std::int64_t fill = 1) {
  const Dims given = Dims::from(values);
  if (given.given_rank() > rank || rank > max_rank) {
    return invalid("shape", "a list of {} axes cannot be padded to rank {}", given.given_rank(),
                   rank);
  }
  Dims padded = Dims::filled(rank, fill);
  const int first = side == Side::front ? rank - given.rank() : 0;
  for (int axis = 0; axis < given.rank(); ++axis) {
    padded[first + axis] = given[axis];
  }
  return padded;
}

/// Checks that `axes` holds each axis once, and counts negative ones from the end.
template <class Range = Dims>
constexpr Result<Dims> to_permutation(const Range& axes, int rank) {
  Dims permutation = Dims::from(axes);
  QNPU_TRY(check_rank("permutation", "the permutation", permutation));
  if (permutation.rank() != rank) {
    return invalid("permutation", "the permutation has {} entries for {} axes", permutation.rank(),
                   rank);
  }
  bool seen[max_rank] = {};
  for (std::int64_t& entry : permutation) {
    QNPU_LET(axis, normalize_axis(entry, rank));
    if (seen[axis]) {
      return invalid("permutation", "the permutation names the axis {} twice", axis);
    }
    seen[axis] = true;
    entry = axis;
  }
  return permutation;
}

/// Entry i of the result is `values[permutation[i]]`, as in NumPy's transpose.
template <class Range = Dims, class Axes = Dims>
constexpr Result<Dims> permute(const Range& values, const Axes& permutation) {
  const Dims given = Dims::from(values);
  QNPU_LET(order, to_permutation(permutation, given.given_rank()));
  Dims permuted;
  for (const std::int64_t axis : order) {
    permuted.push_back(given[static_cast<int>(axis)]);
  }
  return permuted;
}

/// The permutation that turns a tensor in the layout `from` into one in `to`.
constexpr Result<Dims> permutation_between(Layout from, Layout to) {
  Dims permutation;
  bool same_axes = from != Layout::any && rank_of(from) == rank_of(to);
  for (const char* letter = name(to); *letter != '\0'; ++letter) {
    same_axes = same_axes && axis_of(from, *letter) >= 0;
    permutation.push_back(axis_of(from, *letter));
  }
  if (!same_axes) {
    return invalid("layout", "the layouts '{}' and '{}' do not have the same axes", name(from),
                   name(to));
  }
  return permutation;
}

/// Where an axis of `from`, which may be negative, lies in `to`.
constexpr Result<int> move_axis(std::int64_t axis, Layout from, Layout to) {
  QNPU_LET(positions, permutation_between(to, from));
  QNPU_LET(source, normalize_axis(axis, rank_of(from)));
  return static_cast<int>(positions[source]);
}

/// A shape, or any per-axis list, in the order of another layout.
template <class Range = Dims>
constexpr Result<Dims> move_list(const Range& values, Layout from, Layout to) {
  QNPU_LET(permutation, permutation_between(from, to));
  return permute(values, permutation);
}

/// An integer in a backend's narrower type.
template <class T, class Source>
constexpr Result<T> narrow(Source value) {
  if (!detail::fits<T>(value)) {
    return overflowed("narrow", "{} is outside the range {} to {}", static_cast<double>(value),
                      detail::lowest<T>, static_cast<double>(detail::highest<T>));
  }
  return static_cast<T>(value);
}

/// Exactly `Count` extents in a backend's narrower type.
template <class T, std::size_t Count, class Range = Dims>
constexpr Result<std::array<T, Count>> narrow_extents(const Range& extents) {
  std::array<T, Count> narrowed = {};
  std::size_t count = 0;
  for (const auto extent : extents) {
    QNPU_LET(value, narrow<T>(extent));
    if (count < Count) {
      narrowed[count] = value;
    }
    ++count;
  }
  if (count != Count) {
    return invalid("narrow", "there are {} extents, and there must be {}", count, Count);
  }
  return narrowed;
}

}  // namespace qnpu
