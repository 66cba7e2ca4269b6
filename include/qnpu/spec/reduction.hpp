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
    // The last reduced axis is a plain loop, as are those before it that continue it in memory.
    Shape outer = reduced;
    int axis = input.rank() - 1;
    while (axis >= 0 && reduced[axis] == 1) {
      --axis;
    }
    const std::int64_t step = axis >= 0 ? strides[axis] : 0;
    std::int64_t run = 1;
    for (; axis >= 0 && kept[axis] == 1; --axis) {
      run *= outer[axis];
      outer[axis] = 1;
    }
    Dims at = Dims::filled(input.rank(), 0);
    for (std::int64_t left = outer.elements(); left > 0; --left) {
      const std::int64_t start = first + offset_of(at, strides);
      for (std::int64_t i = 0; i < run; ++i) {
        visit(start + i * step);
      }
      next_coordinates(at, outer);
    }
  }
};

}  // namespace qnpu
