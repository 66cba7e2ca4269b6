// Adding, dropping and indexing axes, as every model format has operators for.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "models/graph.hpp"

namespace qnpu::io {

inline Shape with_unit_axis(const Shape& shape, std::int64_t axis) {
  Integers extents(shape.begin(), shape.end());
  extents.insert(extents.begin() + checked_axis(axis, shape.rank() + 1), 1);
  if (extents.size() > max_rank) {
    throw Unsupported(joined("its output has more than ", max_rank, " axes"));
  }
  return Dims::from(extents);
}

/// Without the axes of extent 1 among `axes`, or among all if that is empty.
inline Shape without_unit_axes(const Shape& shape, const Integers& axes) {
  Shape kept;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto is_this = [&](std::int64_t named) {
      return checked_axis(named, shape.rank()) == axis;
    };
    if (shape[axis] != 1 || (!axes.empty() && std::none_of(axes.begin(), axes.end(), is_this))) {
      kept.push_back(shape[axis]);
    }
  }
  return kept;
}

/// NumPy's indexing, as a slice and the shape that its result then takes.
class Indexing {
 public:
  explicit Indexing(const Shape& input) : input_(input) {}

  int axes_done() const { return slice.begin.rank(); }
  void add_whole_axis() { add_range(std::nullopt, std::nullopt, false); }

  void add_range(std::optional<std::int64_t> begin, std::optional<std::int64_t> end,
                 bool end_is_offset, std::int64_t step = 1) {
    if (step == 0) {
      refuse("a stride is 0");
    }
    const std::int64_t extent = next_extent();
    const std::int64_t lowest = step < 0 ? -1 : 0;
    const auto place = [&](std::int64_t index) {
      return std::clamp<std::int64_t>(index < 0 ? index + extent : index, lowest, lowest + extent);
    };
    const std::int64_t first = begin ? place(*begin) : (step < 0 ? extent - 1 : 0);
    const std::int64_t stop = end ? place(detail::saturating_add(*end, end_is_offset ? first : 0))
                                  : (step < 0 ? -1 : extent);
    const std::int64_t distance = step < 0 ? first - stop : stop - first;
    // A step beyond the axis takes one element, however long it is.
    step = std::clamp(step, -extent - 1, extent + 1);
    slice.begin.push_back(std::max<std::int64_t>(first, 0));
    slice.size.push_back(detail::divide_up(std::max<std::int64_t>(distance, 0), std::abs(step)));
    strides_.push_back(slice.size.last() > 1 ? step : 1);
    shape.push_back(slice.size.last());
  }

  void add_index(std::int64_t index) {
    const std::int64_t extent = next_extent();
    slice.begin.push_back(index < 0 ? index + extent : index);
    slice.size.push_back(1);
    strides_.push_back(1);
  }

  /// `slice` itself where every step is 1.
  Operator op() const {
    return strides_ == Dims::filled(strides_.given_rank(), 1)
               ? Operator(slice)
               : Operator(StridedSlice{slice.begin, slice.size, strides_});
  }

  Slice slice;
  Shape shape;

 private:
  std::int64_t next_extent() const { return input_[checked_axis(axes_done(), input_.rank())]; }

  Shape input_;
  Dims strides_;
};

}  // namespace qnpu::io
