// Whether the differences of two tensors lie in one place: a box, a range of memory, or a period.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "qnpu/core/shape.hpp"

namespace qnpu {

/// What all differing elements have in common.
struct Place {
  /// The corners of the smallest box around them.
  Dims low;
  Dims high;
  /// The first and the last position, and the bytes from the one to the end of the other.
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t first_byte = 0;
  std::int64_t last_byte = 0;
  /// They lie at only `lanes` of the positions in each run of `period`, which is otherwise 0.
  std::int64_t period = 0;
  std::int64_t lanes = 0;

  std::int64_t box_elements() const {
    std::int64_t count = 1;
    for (int axis = 0; axis < low.rank(); ++axis) {
      count *= high[axis] - low[axis] + 1;
    }
    return count;
  }
};

namespace detail {

/// It takes positions in rising order.
class PlaceFinder {
 public:
  explicit PlaceFinder(const Shape& shape) : shape_(shape) {}

  void add(std::int64_t position) {
    if (count_++ == 0) {
      place_.low = place_.high = at_ = coordinates_of(position, shape_);
      place_.first = place_.last = position;
    }
    const int last_axis = shape_.rank() - 1;
    if (last_axis >= 0 && at_[last_axis] + position - place_.last < shape_[last_axis]) {
      at_[last_axis] += position - place_.last;
      widen_box(last_axis);
    } else {
      at_ = coordinates_of(position, shape_);
      widen_box(0);
    }
    step_ = step_ == 1 ? 1 : std::gcd(step_, position - place_.last);
    place_.last = position;
    is_hit_[static_cast<std::size_t>(position) % longest_period] = true;
  }

  /// Of the periods, it takes the shortest in which at most half of the lanes are hit, and each
  /// often.
  Place place() const {
    Place place = place_;
    std::array<bool, longest_period> is_hit = is_hit_;
    for (std::size_t period = longest_period; period >= 2; period /= 2) {
      std::int64_t lanes = 0;
      for (std::size_t i = 0; i < period; ++i) {
        lanes += is_hit[i] ? 1 : 0;
      }
      const auto length = static_cast<std::int64_t>(period);
      const bool is_as_tight = place.period == 0 || lanes * place.period <= place.lanes * length;
      if (2 * lanes <= length && count_ >= 4 * lanes + 8 && is_as_tight) {
        place.period = length;
        place.lanes = lanes;
      }
      for (std::size_t i = 0; i < period / 2; ++i) {
        is_hit[i] = is_hit[i] || is_hit[i + period / 2];
      }
    }
    if (count_ >= 8 && step_ > larger<std::int64_t>(1, place.period)) {
      place.period = step_;
      place.lanes = 1;
    }
    return place;
  }

 private:
  static constexpr std::size_t longest_period = 1024;

  void widen_box(int first_axis) {
    for (int axis = first_axis; axis < shape_.rank(); ++axis) {
      place_.low[axis] = smaller(place_.low[axis], at_[axis]);
      place_.high[axis] = larger(place_.high[axis], at_[axis]);
    }
  }

  Shape shape_;
  Place place_;
  Dims at_;
  std::int64_t count_ = 0;
  std::int64_t step_ = 0;
  std::array<bool, longest_period> is_hit_ = {};
};

}  // namespace detail
}  // namespace qnpu
