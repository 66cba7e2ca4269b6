// slice, reshape, transpose, pad, depth_to_space and space_to_depth, for any element type.
#pragma once

#include <cstdint>

#include "qnpu/describe/move.hpp"
#include "qnpu/layout/copy.hpp"
#include "qnpu/ops/plan.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// It is made for the strides of the two views, and runs on views with those strides.
class MovePlan : public PlanBase {
 public:
  template <class Op>
  static Result<MovePlan> create(const Op& op, const ViewInfo& input, const ViewInfo& output,
                                 const Options& options = {},
                                 const Memory& /*memory*/ = Memory::heap()) {
    QNPU_LET(copy, derive_copy(op, input, output));
    MovePlan plan;
    plan.size_ = size_of(input.dtype);
    QNPU_TRY(
        plan.start(op.name(), resolve_isa(op.name(), options.isa), output.elements() * plan.size_));
    plan.input_ = input;
    plan.output_ = output;
    plan.body_ = plan.step_of(copy);
    if constexpr (std::is_same_v<Op, Pad>) {
      QNPU_TRY(plan.add_borders(op));
    }
    return plan;
  }

  Status run(const AnyConstView& input, const AnyView& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_run(scratch, part));
    QNPU_TRY(check_planned("the input", input, input_));
    QNPU_TRY(check_planned("the output", output, output_));
    QNPU_TRY(check_apart(subject_, "the input", input, output));
    run_step(body_, input.data, output.data, part);
    for (int i = 0; i < border_count_; ++i) {
      run_step(borders_[i], fill_, output.data, part);
    }
    return {};
  }

 private:
  struct Step {
    CopyPlan copy;
    std::int64_t from_offset = 0;
    std::int64_t to_offset = 0;
  };

  Step step_of(const Copy& copy) const {
    return {CopyPlan::make(copy.shape, copy.from, copy.to, size_, isa_), copy.from_offset,
            copy.to_offset};
  }

  void run_step(const Step& step, const void* from, void* to, Part part) const {
    if (step.copy.bytes() > 0) {
      step.copy.run(static_cast<const unsigned char*>(from) + step.from_offset * size_,
                    static_cast<unsigned char*>(to) + step.to_offset * size_, part);
    }
  }

  /// Two slabs an axis, each within the rows that the earlier axes left.
  Status add_borders(const Pad& op) {
    QNPU_LET(fill, fill_value(op, input_));
    QNPU_TRY(visit_any_dtype(subject_, input_.dtype, [&](auto zero) {
      const auto element = static_cast<decltype(zero)>(fill);
      __builtin_memcpy(fill_, &element, sizeof(element));
      return Status{};
    }));
    const int rank = input_.shape.rank();
    Copy slab{output_.shape, Dims::filled(rank, 0), output_.strides};
    for (int axis = 0; axis < rank; ++axis) {
      const std::int64_t start = slab.to_offset + op.pads.before[axis] * output_.strides[axis];
      slab.shape[axis] = op.pads.before[axis];
      borders_[border_count_++] = step_of(slab);
      slab.shape[axis] = op.pads.after[axis];
      slab.to_offset = start + input_.shape[axis] * output_.strides[axis];
      borders_[border_count_++] = step_of(slab);
      slab.shape[axis] = input_.shape[axis];
      slab.to_offset = start;
    }
    return {};
  }

  template <class View>
  Status check_planned(const char* role, const View& view, const ViewInfo& planned) const {
    QNPU_TRY(check_dtype(subject_, role, view.dtype, planned.dtype));
    QNPU_TRY(check_same_shape(subject_, role, view.shape, planned.shape));
    if (view.strides != planned.strides) {
      return invalid(subject_, "{} has other strides than the plan was made for", role);
    }
    return check_view(subject_, role, view);
  }

  ViewInfo input_;
  ViewInfo output_;
  int size_ = 1;
  Step body_;
  Step borders_[2 * max_rank];
  int border_count_ = 0;
  alignas(8) unsigned char fill_[8] = {};
};

inline Status slice(const AnyConstView& input, const AnyView& output, const Slice& op,
                    const Options& options = {}) {
  return detail::run_once(MovePlan::create(op, input, output, options), options, input, output);
}

inline Status reshape(const AnyConstView& input, const AnyView& output, const Reshape& op,
                      const Options& options = {}) {
  return detail::run_once(MovePlan::create(op, input, output, options), options, input, output);
}

inline Status transpose(const AnyConstView& input, const AnyView& output, const Transpose& op,
                        const Options& options = {}) {
  return detail::run_once(MovePlan::create(op, input, output, options), options, input, output);
}

inline Status pad(const AnyConstView& input, const AnyView& output, const Pad& op,
                  const Options& options = {}) {
  return detail::run_once(MovePlan::create(op, input, output, options), options, input, output);
}

inline Status depth_to_space(const AnyConstView& input, const AnyView& output,
                             const DepthToSpace& op, const Options& options = {}) {
  return detail::run_once(MovePlan::create(op, input, output, options), options, input, output);
}

inline Status space_to_depth(const AnyConstView& input, const AnyView& output,
                             const SpaceToDepth& op, const Options& options = {}) {
  return detail::run_once(MovePlan::create(op, input, output, options), options, input, output);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
