// Short lists of integers, one an axis: shapes, strides, permutations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "qnpu/core/integer.hpp"
#include "qnpu/core/status.hpp"

namespace qnpu {

inline constexpr int max_rank = 6;

namespace detail {

/// Compute Library's `Dimensions`, known by members that no other shape type has.
template <class Range, class = void>
inline constexpr bool runs_innermost_first = false;
template <class Range>
inline constexpr bool runs_innermost_first<
    Range, std::void_t<decltype(&Range::num_dimensions), decltype(Range::num_max_dimensions)>> =
    true;

}  // namespace detail

/// Up to `max_rank` integers, stored inline. A longer list keeps its first entries and remembers
/// its length, so that `check_rank` can refuse it.
class Dims {
 public:
  using value_type = std::int64_t;

  constexpr Dims() = default;
  constexpr Dims(std::initializer_list<std::int64_t> values) {
    for (const std::int64_t value : values) {
      push_back(value);
    }
  }

  /// From any range of integers, such as an engine's own shape type. Those of Arm's Compute Library
  /// run innermost first, and are turned round.
  template <class Range>
  static constexpr Dims from(const Range& values) {
    Dims dims;
    for (const auto value : values) {
      dims.push_back(detail::fits<std::int64_t>(value) ? static_cast<std::int64_t>(value)
                                                       : detail::highest<std::int64_t>);
    }
    if constexpr (detail::runs_innermost_first<Range>) {
      const Dims given = dims;
      for (int axis = 0; axis < dims.rank(); ++axis) {
        dims[axis] = given[dims.rank() - 1 - axis];
      }
    }
    return dims;
  }

  /// Keeps the length of an overlong list, which iterating over it would lose. It copies entry by
  /// entry, since a wider load of a list that was just written would wait for its stores.
  static constexpr Dims from(const Dims& values) {
    if constexpr (!detail::optimizes_for_speed) {
      return values;
    }
    Dims dims;
    QNPU_UNROLL
    for (int axis = 0; axis < max_rank; ++axis) {
      dims.values_[axis] = values.values_[axis];
    }
    dims.given_ = values.given_;
    return dims;
  }

  static constexpr Dims filled(int count, std::int64_t value) {
    Dims dims;
    for (int i = 0; i < count; ++i) {
      dims.push_back(value);
    }
    return dims;
  }

  constexpr void push_back(std::int64_t value) {
    if (given_ < max_rank) {
      values_[given_] = value;
    }
    ++given_;
  }

  constexpr int rank() const { return detail::smaller(given_, max_rank); }
  /// How many entries were given, which may exceed `max_rank`.
  constexpr int given_rank() const { return given_; }
  constexpr std::size_t size() const { return static_cast<std::size_t>(rank()); }
  constexpr bool empty() const { return given_ == 0; }

  constexpr std::int64_t& operator[](int axis) { return values_[axis]; }
  constexpr const std::int64_t& operator[](int axis) const { return values_[axis]; }
  /// The last entry, and 1 for a scalar.
  constexpr std::int64_t last() const { return empty() ? 1 : values_[rank() - 1]; }

  constexpr std::int64_t* begin() { return values_; }
  constexpr std::int64_t* end() { return values_ + rank(); }
  constexpr const std::int64_t* begin() const { return values_; }
  constexpr const std::int64_t* end() const { return values_ + rank(); }

  /// The product of the entries in [first, stop). It saturates, and `check_shape` refuses that.
  /// Out of line, like other loops here, because a copy at each call shows in the time to compile.
  QNPU_NOINLINE constexpr std::int64_t product(int first, int stop) const {
    std::int64_t total = 1;
    for (int axis = detail::larger(first, 0); axis < detail::smaller(stop, max_rank); ++axis) {
      total = detail::saturating_multiply(total, values_[axis]);
    }
    return total;
  }
  constexpr std::int64_t elements() const { return product(0, rank()); }

  friend constexpr bool operator==(const Dims& left, const Dims& right) {
    bool same = left.given_ == right.given_;
    for (int axis = 0; same && axis < left.rank(); ++axis) {
      same = left[axis] == right[axis];
    }
    return same;
  }
  friend constexpr bool operator!=(const Dims& left, const Dims& right) { return !(left == right); }

 private:
  std::int64_t values_[max_rank] = {};
  int given_ = 0;
};

/// Extents, slowest axis first.
using Shape = Dims;
/// Steps in elements, one an axis.
using Strides = Dims;

/// Leaves room to count in bytes, and to add a few counts, without overflow.
inline constexpr std::int64_t max_elements = detail::power_of_two(56);

constexpr Status check_rank(const char* subject, const char* role, const Dims& dims) {
  if (dims.given_rank() > max_rank) {
    return invalid(subject, "{} has {} axes, and the limit is {}", role, dims.given_rank(),
                   max_rank);
  }
  return {};
}

constexpr Status check_shape(const char* subject, const char* role, const Shape& shape) {
  QNPU_TRY(check_rank(subject, role, shape));
  // Zero extents are left out, so that the strides of an empty tensor cannot overflow either.
  std::int64_t volume = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] < 0) {
      return invalid(subject, "{} has the negative extent {} on axis {}", role, shape[axis], axis);
    }
    volume = detail::saturating_multiply(volume, detail::larger<std::int64_t>(shape[axis], 1));
  }
  if (volume > max_elements) {
    return overflowed(subject, "the extents of {} multiply to more than 2^56", role);
  }
  return {};
}

constexpr Status check_same_shape(const char* subject, const char* role, const Shape& actual,
                                  const Shape& expected) {
  if (actual.given_rank() != expected.given_rank()) {
    return invalid(subject, "{} has rank {}, and must have rank {}", role, actual.given_rank(),
                   expected.given_rank());
  }
  for (int axis = 0; axis < actual.rank(); ++axis) {
    if (actual[axis] != expected[axis]) {
      return invalid(subject, "{} has extent {} on axis {}, and must have {}", role, actual[axis],
                     axis, expected[axis]);
    }
  }
  return {};
}

/// Row-major strides with no gaps.
QNPU_NOINLINE constexpr Strides dense_strides(const Shape& shape) {
  Strides strides = shape;
  std::int64_t step = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = step;
    step = detail::saturating_multiply(step, detail::larger<std::int64_t>(shape[axis], 1));
  }
  return strides;
}

/// The coordinates of the element at a row-major position, which must exist.
constexpr Dims coordinates_of(std::int64_t position, const Shape& shape) {
  Dims coordinates = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    coordinates[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return coordinates;
}

constexpr std::int64_t offset_of(const Dims& coordinates, const Strides& strides) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < coordinates.rank(); ++axis) {
    offset += coordinates[axis] * strides[axis];
  }
  return offset;
}

/// Steps to the next element in row-major order. After the last it wraps and returns false.
constexpr bool next_coordinates(Dims& coordinates, const Shape& shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (++coordinates[axis] < shape[axis]) {
      return true;
    }
    coordinates[axis] = 0;
  }
  return false;
}

}  // namespace qnpu
