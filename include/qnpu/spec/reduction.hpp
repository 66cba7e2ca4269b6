// A reduction over any axes: which input elements stand behind each output element.
#pragma once

#include <cstdint>

#include "qnpu/shape/axes.hpp"

namespace qnpu {

struct Reduction {
  Shape input;
  /// The input's extents, with 1 on the reduced axes.
  Shape kept;
  /// The input's extents, with 1 on the other axes.
  Shape reduced;
  Shape output;

  /// An axis may be negative, and may be named twice.
  QNPU_NOINLINE static constexpr Result<Reduction> of(const char* subject, const Shape& shape,
                                                      const Dims& axes, bool keep_dims) {
    QNPU_TRY(check_shape(subject, "the input", shape));
    QNPU_TRY(check_rank(subject, "the list of axes", axes));
    bool is_reduced[max_rank] = {};
    for (const std::int64_t given : axes) {
      QNPU_LET(axis, normalize_axis(given, shape.rank()).in(subject));
      is_reduced[axis] = true;
    }
    Reduction over{shape, shape, shape, {}};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      (is_reduced[axis] ? over.kept : over.reduced)[axis] = 1;
      if (!is_reduced[axis] || keep_dims) {
        over.output.push_back(over.kept[axis]);
      }
    }
    return over;
  }

  constexpr std::int64_t count() const { return reduced.elements(); }

  /// Calls `visit(input_position)` for each element behind an output's, in row-major order.
  template <class Visit>
  constexpr void for_each(std::int64_t position, Visit visit) const {
    const Strides strides = dense_strides(input);
    const std::int64_t first = offset_of(coordinates_of(position, kept), strides);
    Dims at = Dims::filled(input.rank(), 0);
    for (std::int64_t left = count(); left > 0; --left) {
      visit(first + offset_of(at, strides));
      next_coordinates(at, reduced);
    }
  }
};

}  // namespace qnpu
