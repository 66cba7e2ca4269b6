// Adding, dropping and indexing axes, as every model format has operators for.
#pragma once

#include <algorithm>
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

/// NumPy's indexing with unit steps, as a slice and the shape that its result then takes.
class Indexing {
 public:
  explicit Indexing(const Shape& input) : input_(input) {}

  int axes_done() const { return slice.begin.rank(); }
  void add_whole_axis() { add_range(std::nullopt, std::nullopt, false); }

  void add_range(std::optional<std::int64_t> begin, std::optional<std::int64_t> end,
                 bool end_is_offset) {
    const std::int64_t extent = next_extent();
    const auto place = [&](std::int64_t index) {
      return std::clamp<std::int64_t>(index < 0 ? index + extent : index, 0, extent);
    };
    const std::int64_t first = place(begin.value_or(0));
    const std::int64_t stop =
        end ? place(detail::saturating_add(*end, end_is_offset ? first : 0)) : extent;
    slice.begin.push_back(first);
    slice.size.push_back(std::max<std::int64_t>(stop - first, 0));
    shape.push_back(slice.size.last());
  }

  void add_index(std::int64_t index) {
    const std::int64_t extent = next_extent();
    slice.begin.push_back(index < 0 ? index + extent : index);
    slice.size.push_back(1);
  }

  Slice slice;
  Shape shape;

 private:
  std::int64_t next_extent() const { return input_[checked_axis(axes_done(), input_.rank())]; }

  Shape input_;
};

}  // namespace qnpu::io
