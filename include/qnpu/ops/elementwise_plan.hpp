// What the plans share whose output has the shape of an input.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/ops/plan.hpp"

namespace qnpu::detail {

/// A count as the shape of a plain array. One that is too large is refused by `check_shape`.
constexpr Shape shape_of_array(std::size_t count) {
  return {fits<std::int64_t>(count) ? static_cast<std::int64_t>(count) : highest<std::int64_t>};
}

template <class In, class Out>
inline constexpr bool runs_in_place =
    std::conjunction_v<std::is_integral<In>, std::is_integral<Out>> && sizeof(In) == sizeof(Out);

/// Whether two arrays of `count` elements are apart, or are the same one and may be.
template <class In, class Out>
bool are_apart_or_in_place(const In* input, const Out* output, std::int64_t count) {
  return are_apart(input, count, output, count) ||
         (runs_in_place<In, Out> && static_cast<const void*>(input) == output);
}

template <class In, class Out>
Status check_dense_apart(const char* subject, const In* input, const Out* output,
                         std::int64_t count) {
  if (are_apart_or_in_place(input, output, count)) {
    return {};
  }
  constexpr bool are_codes = std::is_integral_v<In> && std::is_integral_v<Out>;
  return overlapping(subject, "the input", are_codes);
}

class ElementwisePlan : public PlanBase {
 protected:
  void set_shape(const Shape& shape) {
    shape_ = shape;
    elements_ = shape.elements();
  }

  /// The cuts between parts fall on cache lines.
  Interval share_of(Part part) const { return part.of(elements_, memory_alignment); }

  /// The checks of a run. They show in the time of a small tensor, so a run that is plainly right
  /// passes one short test, and only the others are looked at in full.
  template <class Input, class Output>
  Status check_views(const Input& input, const Output& output, Buffer scratch, Part part) const {
    if (is_plain_output(output, part) && is_plain_input(input, output)) {
      return {};
    }
    return explain_views(input, output, scratch, part);
  }

  template <class Output>
  bool is_plain_output(const Output& output, Part part) const {
    return isa_ != Isa::best && part.index >= 0 && part.index < part.count &&
           is_plainly_dense(output, shape_);
  }

  template <class In, class Out>
  bool is_plain_input(const TensorView<In>& input, const TensorView<Out>& output) const {
    return are_apart_or_in_place(input.data, output.data, elements_) &&
           is_plainly_dense(input, shape_);
  }

  /// Of the output.
  Shape shape_;
  std::int64_t elements_ = 0;

 private:
  template <class In, class Out>
  QNPU_COLD QNPU_NOINLINE Status explain_views(const TensorView<In>& input,
                                               const TensorView<Out>& output, Buffer scratch,
                                               Part part) const {
    QNPU_TRY(check_run(scratch, part));
    QNPU_TRY(explain_dense_view(subject_, "the input", input, input.data, dtype_of<In>, shape_));
    QNPU_TRY(
        explain_dense_view(subject_, "the output", output, output.data, dtype_of<Out>, shape_));
    return check_dense_apart(subject_, input.data, output.data, elements_);
  }
};

/// The body of their one-call forms, which need no scratch.
template <class Plan, class... Views>
Status run_elementwise(const Result<Plan>& plan, const Options& options, const Views&... views) {
  if (!plan.ok()) {
    return plan.status();
  }
  return run_parts(*plan, options.executor, parts_for(options.executor, plan->cost()), {},
                   views...);
}

}  // namespace qnpu::detail
