// A tensor as the lines that run along one of its axes.
#pragma once

#include <cstdint>

#include "qnpu/shape/axes.hpp"

namespace qnpu {

/// The tensor as [outer, count, inner]: each line has `count` elements, `inner` apart.
struct Lines {
  std::int64_t outer = 0;
  std::int64_t count = 0;
  std::int64_t inner = 0;

  static constexpr Result<Lines> of(const char* subject, const Shape& shape, std::int64_t axis) {
    QNPU_TRY(check_shape(subject, "the input", shape));
    QNPU_LET(along, normalize_axis(axis, shape.rank()).in(subject));
    return Lines{shape.product(0, along), shape[along], shape.product(along + 1, shape.rank())};
  }

  /// Empty lines do not count.
  constexpr std::int64_t total() const { return count > 0 ? outer * inner : 0; }
  constexpr std::int64_t start_of(std::int64_t line) const {
    return line / inner * count * inner + line % inner;
  }
  constexpr std::int64_t line_of(std::int64_t position) const {
    return position / (count * inner) * inner + position % inner;
  }
};

}  // namespace qnpu
