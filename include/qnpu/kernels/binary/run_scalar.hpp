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

/// An operand's steps, lifted and rescaled. The larger scale's multiplier is exactly a half.
class LiftedTerm {
 public:
  constexpr LiftedTerm(const BinaryParams& params, const BinaryOperand& operand)
      : stage_({params.inner_rounding, 0, {}, params.inner_formula}, operand.multiplier),
        unit_(1 << params.lift),
        halves_(operand.multiplier == Multiplier{1 << 30, 0}) {}

  constexpr bool is_exact() const {
    return stage_.takes(halves_ ? 0 : detail::highest<std::int32_t>);
  }

  constexpr std::int32_t operator()(std::int32_t steps) const {
    return halves_ ? steps * unit_ >> 1 : stage_.steps(steps * unit_);
  }

 private:
  NarrowStage stage_;
  std::int32_t unit_;
  bool halves_;
};

template <class In, class Out>
QNPU_NOINLINE void binary_row(const BinaryParams& params, Row<In> left, Row<In> right, Out* output,
                              std::ptrdiff_t count) {
  const auto for_each = [=](auto code_of) QNPU_INLINE_LAMBDA {
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      output[i] = static_cast<Out>(code_of(left.first[i * left.step], right.first[i * right.step]));
    }
  };
  const std::int32_t left_zero = params.left.zero_point;
  const std::int32_t right_zero = params.right.zero_point;
  const NarrowStage last(params.stage, params.multiplier);
  if (params.form == BinaryForm::product && sizeof(In) == 1 && last.takes(255 * 255)) {
    return for_each([=](In first, In second) QNPU_INLINE_LAMBDA {
      return last((first - left_zero) * (second - right_zero));
    });
  }
  // Lifted steps fit int32, and under multipliers of at most a half so does the sum of two terms.
  const LiftedTerm left_term(params, params.left);
  const LiftedTerm right_term(params, params.right);
  if (params.form == BinaryForm::lifted && last.takes(detail::highest<std::int32_t>) &&
      left_term.is_exact() && right_term.is_exact()) {
    return for_each([&, sign = params.right.weight](In first, In second) QNPU_INLINE_LAMBDA {
      return last(left_term(first - left_zero) + right_term(second - right_zero) * sign);
    });
  }
  for_each([&](In first, In second) { return reference::binary_code(params, first, second); });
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
               narrow(count));
  }
}

}  // namespace qnpu::scalar
