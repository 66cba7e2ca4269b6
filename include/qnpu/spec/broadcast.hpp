// NumPy's broadcasting, as a definition sees it.
#pragma once

#include <cstdint>

#include "qnpu/shape/rearrange.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

/// The position in an input of the element that meets an output's.
constexpr std::int64_t broadcast_position(const Shape& input, const Shape& output,
                                          std::int64_t position) {
  if (input == output) {
    return position;
  }
  std::int64_t offset = 0;
  std::int64_t step = 1;
  for (int axis = input.rank() - 1, own = output.rank() - 1; axis >= 0 && own >= 0; --axis, --own) {
    offset += input[axis] != 1 ? position % output[own] * step : 0;
    position /= output[own];
    step *= input[axis];
  }
  return offset;
}

QNPU_NOINLINE constexpr Status check_broadcast(const char* subject, const TensorInfo& left,
                                               const TensorInfo& right, const TensorInfo& output) {
  QNPU_TRY(check_same_layout(subject, left, right));
  QNPU_TRY(check_same_layout(subject, left.layout != Layout::any ? left : right, output));
  if (left.shape == output.shape && right.shape == output.shape) {
    return {};
  }
  QNPU_LET(shape, broadcast_shapes(left.shape, right.shape).in(subject));
  return check_same_shape(subject, "the output", output.shape, shape);
}

}  // namespace qnpu
