// slice, reshape, transpose, pad, depth_to_space and space_to_depth, for any element type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#include "qnpu/layout/convert.hpp"
#include "qnpu/ops/plan.hpp"
#include "qnpu/spec/move.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// It is made for the strides of the two views, and runs on views with those strides. Only `Pad`
/// takes memory.
class MovePlan : public PlanBase {
 public:
  template <class Op>
  static Result<MovePlan> create(const Op& op, const ViewInfo& input, const ViewInfo& output,
                                 const Options& options = {},
                                 [[maybe_unused]] const Memory& memory = Memory::heap()) {
    // Strides that pass here cannot overflow an offset. The pointers come with the run.
    QNPU_TRY(check_shape(op.name(), "the input", input.shape));
    QNPU_TRY(check_shape(op.name(), "the output", output.shape));
    QNPU_TRY(detail::check_buffer(op.name(), "the input", input, &input));
    QNPU_TRY(detail::check_buffer(op.name(), "the output", output, &output));
    QNPU_TRY(check_whole_bytes(op.name(), input.dtype));
    QNPU_LET(copy, derive_copy(op, input, output));
    QNPU_TRY(detail::check_distinct(op.name(), "the output", output));
    MovePlan plan;
    plan.dtype_ = input.dtype;
    const std::int64_t bytes = output.elements() * size_of(input.dtype);
    QNPU_TRY(plan.start(op.name(), resolve_isa(op.name(), options.isa), bytes));
    plan.input_ = {input.shape, input.strides};
    plan.output_ = {output.shape, output.strides};
    plan.body_ = plan.plan_of(copy);
    if constexpr (std::is_same_v<Op, Pad>) {
      QNPU_TRY(plan.add_borders(op, input, options.engine, memory));
    }
    return plan;
  }

  Status run(const AnyConstView& input, const AnyView& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_run(scratch, part));
    QNPU_TRY(check_planned("the input", input, input_));
    QNPU_TRY(check_planned("the output", output, output_));
    QNPU_TRY(check_apart(subject_, "the input", input, output));
    if (pixels_ != nullptr) {
      pixels_->run(*this, input.data, output.data, part);
    } else {
      body_.run(input.data, output.data, part);
    }
    for (int i = 0; i < border_count_; ++i) {
      borders_[i].run(fill_, output.data, part);
    }
    return {};
  }

 private:
  struct Planned {
    Shape shape;
    Strides strides;
  };

  /// A few channels with padding after them, which go as planes in place of the body.
  struct PaddedPixels {
    detail::LoopNest nest;
    detail::PlaneLoop planes;
    void (*run)(const MovePlan& plan, const void* from, void* to, Part part);
  };

  static detail::LoopNest nest_of(const Copy& copy) {
    detail::LoopNest nest = detail::nest_of(copy.shape, copy.from, copy.to);
    nest.from = copy.from_offset;
    nest.to = copy.to_offset;
    return nest;
  }

  // These are templates so that only a call of `create` compiles the kernels.

  template <class Plan = CopyPlan>
  Plan plan_of(const Copy& copy) const {
    return {nest_of(copy), size_of(dtype_), isa_};
  }

  template <class Staging = detail::BufferedConversion<>>
  static void run_pixels(const MovePlan& plan, const void* from, void* to, Part part) {
    const detail::LoopNest share = detail::share_of(plan.pixels_->nest, part);
    detail::PlaneLoop planes = plan.pixels_->planes;
    planes.fill = plan.fill_;
    const detail::ValueRule unchanged{detail::ValueChange::none, plan.dtype_, plan.dtype_};
    if (share.elements() > 0) {
      Staging(share, planes, unchanged, {}, plan.isa_).run(from, to);
    }
  }

  bool pads_few_channels(const Pads& pads) const {
    const int last = input_.shape.rank() - 1;
    return last > 0 && isa_ != Isa::reference && pads.before[last] == 0 && pads.after[last] > 0 &&
           input_.shape[last] > 0 && output_.shape[last] <= detail::PlaneLoop::most &&
           output_.strides[last] == 1 &&
           detail::PlaneLoop::pays(input_.shape[last], size_of(dtype_),
                                   input_.shape.product(0, last));
  }

  /// Two slabs an axis, each within the rows that the earlier axes left.
  template <class Op>
  Status add_borders(const Op& op, const TensorInfo& input, const Engine& engine,
                     const Memory& memory) {
    QNPU_LET(fill, op.fill_for(input, engine));
    write_value(dtype_, fill_, 0, fill);
    const int rank = input.shape.rank();
    const bool in_planes = pads_few_channels(op.pads);
    const int slab_axes = in_planes ? rank - 1 : rank;
    int slabs = 0;
    for (int axis = 0; axis < slab_axes; ++axis) {
      slabs += (op.pads.before[axis] > 0 ? 1 : 0) + (op.pads.after[axis] > 0 ? 1 : 0);
    }
    PaddedPixels* pixels = nullptr;
    QNPU_TRY(carve(memory, [&](Carver& carver) {
      borders_ = carver.take<CopyPlan>(slabs);
      pixels = carver.take<PaddedPixels>(in_planes ? 1 : 0);
    }));
    Copy slab{output_.shape, Dims::filled(rank, 0), output_.strides};
    const auto add_slab = [&](int axis, std::int64_t thickness) {
      slab.shape[axis] = thickness;
      if (thickness > 0) {
        new (borders_ + border_count_++) CopyPlan(plan_of(slab));
      }
    };
    for (int axis = 0; axis < slab_axes; ++axis) {
      const std::int64_t start = slab.to_offset + op.pads.before[axis] * output_.strides[axis];
      add_slab(axis, op.pads.before[axis]);
      slab.to_offset = start + input.shape[axis] * output_.strides[axis];
      add_slab(axis, op.pads.after[axis]);
      slab.shape[axis] = input.shape[axis];
      slab.to_offset = start;
    }
    if (in_planes) {
      const detail::Loop channels{input.shape.last(), input_.strides.last(), 1, 0};
      slab.shape[rank - 1] = 1;
      slab.from = input_.strides;
      pixels_ =
          new (pixels) PaddedPixels{nest_of(slab), {channels, output_.shape.last()}, &run_pixels<>};
    }
    return {};
  }

  template <class View>
  Status check_planned(const char* role, const View& view, const Planned& planned) const {
    QNPU_TRY(check_dtype(subject_, role, view.dtype, dtype_));
    QNPU_TRY(check_same_shape(subject_, role, view.shape, planned.shape));
    if (view.strides != planned.strides) {
      return invalid(subject_, "{} has other strides than the plan was made for", role);
    }
    return check_view(subject_, role, view);
  }

  Planned input_;
  Planned output_;
  DType dtype_ = DType::int8;
  CopyPlan body_;
  const PaddedPixels* pixels_ = nullptr;
  CopyPlan* borders_ = nullptr;
  int border_count_ = 0;
  alignas(8) unsigned char fill_[8] = {};
};

// Templates for the same reason.

template <class Plan = MovePlan>
Status slice(const AnyConstView& input, const AnyView& output, const Slice& op,
             const Options& options = {}) {
  return detail::run_once(Plan::create(op, input, output, options), options, input, output);
}

template <class Plan = MovePlan>
Status reshape(const AnyConstView& input, const AnyView& output, const Reshape& op,
               const Options& options = {}) {
  return detail::run_once(Plan::create(op, input, output, options), options, input, output);
}

template <class Plan = MovePlan>
Status transpose(const AnyConstView& input, const AnyView& output, const Transpose& op,
                 const Options& options = {}) {
  return detail::run_once(Plan::create(op, input, output, options), options, input, output);
}

template <class Plan = MovePlan>
Status pad(const AnyConstView& input, const AnyView& output, const Pad& op,
           const Options& options = {}) {
  return detail::run_once(Plan::create(op, input, output, options), options, input, output);
}

template <class Plan = MovePlan>
Status depth_to_space(const AnyConstView& input, const AnyView& output, const DepthToSpace& op,
                      const Options& options = {}) {
  return detail::run_once(Plan::create(op, input, output, options), options, input, output);
}

template <class Plan = MovePlan>
Status space_to_depth(const AnyConstView& input, const AnyView& output, const SpaceToDepth& op,
                      const Options& options = {}) {
  return detail::run_once(Plan::create(op, input, output, options), options, input, output);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
