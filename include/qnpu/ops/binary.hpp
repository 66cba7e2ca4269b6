// add, sub and mul, with broadcasting.
#pragma once

#include <cstdint>

#include "qnpu/kernels/binary/plan.hpp"
#include "qnpu/ops/elementwise_plan.hpp"
#include "qnpu/spec/binary.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// The output may be an input of the same shape.
template <class In, class Out = In>
class BinaryPlan : public detail::ElementwisePlan {
 public:
  /// `Op` is `Add`, `Sub` or `Mul`.
  template <class Op>
  static Result<BinaryPlan> create(const Op& op, const TensorInfo& left, const TensorInfo& right,
                                   const TensorInfo& output, const Options& options = {},
                                   const Memory& /*memory*/ = Memory::heap()) {
    return make(op, left, right, output, options, false);
  }

  /// The one-call forms, which search for a cheaper formula only where one run repays it.
  template <class Op>
  static Status run_once(const Op& op, const TensorView<const In>& left,
                         const TensorView<const In>& right, const TensorView<Out>& output,
                         const Options& options) {
    return detail::run_elementwise(make(op, left, right, output, options, true), options, left,
                                   right, output);
  }

  Status run(const TensorView<const In>& left, const TensorView<const In>& right,
             const TensorView<Out>& output, Buffer scratch = {}, Part part = {}) const {
    if (!detail::optimizes_for_speed || broadcasts_ || !is_plain_output(output, part) ||
        !is_plain_input(left, output) || !is_plain_input(right, output)) {
      QNPU_TRY(check_run(scratch, part));
      QNPU_TRY(check_dense_view(subject_, "the input", left, left_));
      QNPU_TRY(check_dense_view(subject_, "the output", output, shape_));
      QNPU_TRY(check_dense_view(subject_, "the second input", right, right_));
      QNPU_TRY(check_apart_from("the first input", left, output));
      QNPU_TRY(check_apart_from("the second input", right, output));
    }
    const Interval range = share_of(part);
    if (!kernel_.run(isa_, left.data, right.data, output.data, range)) {
      scalar::binary(params_, left.data, left_, right.data, right_, output.data, range);
    }
    return {};
  }

  Status prepare(const char* subject, const BinaryParams& params, const Shape& left,
                 const Shape& right, const Options& options, bool runs_once = false) {
    QNPU_TRY(start(subject, resolve_isa(subject, options.isa), 4 * params.shape.elements()));
    params_ = params;
    left_ = left;
    right_ = right;
    broadcasts_ = left != right;
    set_shape(params.shape);
    if (has_kernels(isa_) &&
        !kernel_.choose(params, left, right, dtype_of<In>, sizeof(Out) == 1, runs_once)) {
      isa_ = Isa::reference;
    }
    return {};
  }

 private:
  template <class Op>
  static Result<BinaryPlan> make(const Op& op, const TensorInfo& left, const TensorInfo& right,
                                 const TensorInfo& output, const Options& options, bool runs_once) {
    return made_by<BinaryPlan>([&](BinaryPlan& plan) -> Status {
      QNPU_TRY(detail::check_plan_types<In, Out>(op.name(), left, output));
      QNPU_LET(params, derive(op, left, right, output, options.engine));
      return plan.prepare(op.name(), params, left.shape, right.shape, options, runs_once);
    });
  }

  /// For dense views.
  Status check_apart_from(const char* role, const TensorView<const In>& input,
                          const TensorView<Out>& output) const {
    const std::int64_t count = input.elements();
    const bool is_allowed =
        count == elements_
            ? detail::are_apart_or_in_place(input.data, output.data, count)
            : elements_ == 0 || detail::are_apart(input.data, count, output.data, elements_);
    return is_allowed ? Status{} : detail::overlapping(subject_, role, true);
  }

  BinaryParams params_;
  Shape left_;
  Shape right_;
  bool broadcasts_ = false;
  detail::BinaryKernel kernel_;
};

template <class Left, class Right, class Out>
Status add(const TensorView<Left>& left, const TensorView<Right>& right,
           const TensorView<Out>& output, const Add& op = {}, const Options& options = {}) {
  return BinaryPlan<detail::Plain<Left>, Out>::run_once(op, left, right, output, options);
}

template <class Left, class Right, class Out>
Status sub(const TensorView<Left>& left, const TensorView<Right>& right,
           const TensorView<Out>& output, const Sub& op = {}, const Options& options = {}) {
  return BinaryPlan<detail::Plain<Left>, Out>::run_once(op, left, right, output, options);
}

template <class Left, class Right, class Out>
Status mul(const TensorView<Left>& left, const TensorView<Right>& right,
           const TensorView<Out>& output, const Mul& op = {}, const Options& options = {}) {
  return BinaryPlan<detail::Plain<Left>, Out>::run_once(op, left, right, output, options);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
