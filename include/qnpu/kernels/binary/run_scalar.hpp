// add, sub and mul without vectors.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/common/scalar_stage.hpp"
#include "qnpu/spec/binary.hpp"

namespace qnpu::scalar {

/// One operand along the output's last axis. Its step is 0 where it repeats.
template <class In>
struct Row {
  const In* first;
  std::ptrdiff_t step;
};

template <class In, class Out>
QNPU_NOINLINE void binary_row(const BinaryParams& params, Row<In> left, Row<In> right, Out* output,
                              std::ptrdiff_t count) {
  const auto for_each = [=](auto code_of) {
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      output[i] = static_cast<Out>(code_of(left.first[i * left.step], right.first[i * right.step]));
    }
  };
  const std::int32_t left_zero = params.left.zero_point;
  const std::int32_t right_zero = params.right.zero_point;
  const OutputStage inner{params.inner_rounding, 0, {}, params.inner_formula};
  const bool ends_linearly = is_linear(params.stage, params.multiplier);
  // Lifted steps fit int32, and under multipliers of at most a half so does the sum of two terms.
  const auto suits = [&](Multiplier own) {
    return is_linear(inner, own) && (own.shift < 0 || own == Multiplier{1 << 30, 0});
  };
  if (params.form == BinaryForm::product && ends_linearly && sizeof(In) == 1) {
    for_each([=, last = LinearStage(params.stage, params.multiplier)](In first, In second) {
      return last((first - left_zero) * (second - right_zero));
    });
  } else if (params.form == BinaryForm::lifted && ends_linearly && suits(params.left.multiplier) &&
             suits(params.right.multiplier)) {
    for_each([=, last = LinearStage(params.stage, params.multiplier),
              left_term = LinearStage(inner, params.left.multiplier),
              right_term = LinearStage(inner, params.right.multiplier), unit = 1 << params.lift,
              sign = params.right.weight](In first, In second) {
      return last(static_cast<std::int32_t>(left_term.steps((first - left_zero) * unit) +
                                            right_term.steps((second - right_zero) * unit) * sign));
    });
  } else {
    for_each([&](In first, In second) { return reference::binary_code(params, first, second); });
  }
}

/// The output elements in `range`.
template <class In, class Out>
void binary(const BinaryParams& params, const In* left, const Shape& left_shape, const In* right,
            const Shape& right_shape, Out* output, Interval range) {
  const Shape& shape = params.shape;
  const bool broadcasts = left_shape != right_shape;
  for (std::int64_t first = range.begin, count = 0; first < range.end; first += count) {
    const auto row_of = [&](const In* codes, const Shape& own) {
      return broadcasts ? Row<In>{codes + broadcast_position(own, shape, first), own.last() != 1}
                        : Row<In>{codes + first, 1};
    };
    count = range.end - first;
    count = broadcasts ? detail::smaller(count, shape.last() - first % shape.last()) : count;
    binary_row(params, row_of(left, left_shape), row_of(right, right_shape), output + first,
               static_cast<std::ptrdiff_t>(count));
  }
}

}  // namespace qnpu::scalar
