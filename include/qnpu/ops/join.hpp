// concat and split, for any element type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <tuple>

#include "qnpu/kernels/copy/plan.hpp"
#include "qnpu/ops/plan.hpp"
#include "qnpu/ops/unary.hpp"
#include "qnpu/spec/join.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// The pieces of a dense tensor along an axis, each [outer, its own width] in elements.
class PiecesPlan : public PlanBase {
 protected:
  struct Piece {
    Shape shape;
    std::int64_t offset = 0;
    std::int64_t width = 0;
    CopyPlan copy;
  };

  template <class Tensors>
  void cut(const Tensors& tensors, const TensorInfo& whole, int axis, bool into_whole) {
    whole_ = {whole.dtype, whole.shape};
    outer_ = whole.shape.product(0, axis);
    width_ = whole.shape.product(axis, whole.shape.rank());
    std::int64_t offset = 0;
    Piece* piece = pieces_;
    for (const TensorInfo& tensor : tensors) {
      const std::int64_t width = tensor.shape.product(axis, tensor.shape.rank());
      const Strides own{width, 1};
      const Strides shared{width_, 1};
      new (piece++) Piece{tensor.shape, offset, width,
                          CopyPlan::make({outer_, width}, into_whole ? own : shared,
                                         into_whole ? shared : own, size_of(whole.dtype), isa_)};
      offset += width;
    }
    count_ = std::size(tensors);
  }

  template <class Views, class Whole>
  Status check_views(const Views& views, const char* role, const Whole& whole,
                     const char* whole_role) const {
    if (views.size() != count_) {
      return invalid(subject_, "there are {} tensors, and the plan has {}", views.size(), count_);
    }
    QNPU_TRY(check_dtype(subject_, whole_role, whole.dtype, whole_.dtype));
    QNPU_TRY(check_dense_view(subject_, whole_role, whole, whole_.shape));
    for (std::size_t i = 0; i < count_; ++i) {
      QNPU_TRY(check_dtype(subject_, role, views[i].dtype, whole_.dtype));
      QNPU_TRY(check_dense_view(subject_, role, views[i], pieces_[i].shape));
      QNPU_TRY(check_apart(subject_, "an input", views[i], whole));
    }
    return {};
  }

  Piece* pieces_ = nullptr;
  std::size_t count_ = 0;
  TensorInfo whole_;
  std::int64_t outer_ = 0;
  std::int64_t width_ = 0;
};

class ConcatPlan : public PiecesPlan {
 public:
  /// `inputs` is any range of `TensorInfo` or of views.
  template <class Tensors>
  static Result<ConcatPlan> create(const Concat& op, const Tensors& inputs,
                                   const TensorInfo& output, const Options& options = {},
                                   const Memory& memory = Memory::heap()) {
    QNPU_LET(axis, op.checked_axis(inputs, output));
    QNPU_TRY(check_whole_bytes(op.name(), output.dtype));
    ConcatPlan plan;
    const std::int64_t bytes = output.shape.elements() * size_of(output.dtype);
    QNPU_TRY(plan.start(op.name(), resolve_isa(op.name(), options.isa), bytes));
    const auto count = static_cast<std::int64_t>(std::size(inputs));
    bool rescales = false;
    for (const TensorInfo& input : inputs) {
      rescales = rescales || needs_rescale(input, output);
    }
    QNPU_TRY(plan.carve(memory, [&](Carver& carver) {
      plan.pieces_ = carver.take<Piece>(count);
      auto* slots = carver.take<Rescale>(rescales ? count : 0);
      plan.rescales_ = rescales ? slots : nullptr;
    }));
    plan.cut(inputs, output, axis, true);
    for (std::size_t i = 0; rescales && i < plan.count_; ++i) {
      QNPU_TRY((new (plan.rescales_ + i) Rescale)->prepare(inputs[i], output, options));
    }
    return plan;
  }

  Status run(Span<const AnyConstView> inputs, const AnyView& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_run(scratch, part));
    QNPU_TRY(check_views(inputs, "an input", output, "the output"));
    const int size = size_of(whole_.dtype);
    for (std::size_t i = 0; i < count_; ++i) {
      const Piece& piece = pieces_[i];
      if (piece.copy.bytes() == 0) {
        continue;
      }
      const auto* from = static_cast<const unsigned char*>(inputs[i].data);
      auto* to = static_cast<unsigned char*>(output.data) + piece.offset * size;
      if (rescales_ == nullptr || !rescales_[i].needed) {
        piece.copy.run(from, to, part);
        continue;
      }
      const Interval rows = part.of(outer_);
      for (std::int64_t row = rows.begin; row < rows.end; ++row) {
        rescales_[i].apply(whole_.dtype, from + row * piece.width * size, to + row * width_ * size,
                           piece.width);
      }
    }
    return {};
  }

 private:
  /// These plans hold no memory, so they need no destruction.
  struct Rescale {
    bool needed = false;
    UnaryPlan<std::int8_t> int8;
    UnaryPlan<std::uint8_t> uint8;
    UnaryPlan<std::int16_t> int16;

    template <class T>
    UnaryPlan<T>& of(T /*type*/) {
      return std::get<UnaryPlan<T>&>(std::tie(int8, uint8, int16));
    }

    Status prepare(const TensorInfo& input, TensorInfo output, const Options& options) {
      needed = needs_rescale(input, output);
      output.shape = input.shape;
      return !needed ? Status{}
                     : visit_dtype<std::int8_t, std::uint8_t, std::int16_t>(
                           "concat", output.dtype, [&](auto type) {
                             auto plan = UnaryPlan<decltype(type)>::create(
                                 ConcatRescale{}, input, output, options, {nullptr, 0});
                             of(type) = std::move(*plan);
                             return plan.status();
                           });
    }

    void apply(DType dtype, const void* from, void* to, std::int64_t count) {
      static_cast<void>(
          visit_dtype<std::int8_t, std::uint8_t, std::int16_t>("concat", dtype, [&](auto type) {
            using T = decltype(type);
            of(type).apply(static_cast<const T*>(from), static_cast<T*>(to), count);
            return Status{};
          }));
    }
  };

  Rescale* rescales_ = nullptr;
};

class SplitPlan : public PiecesPlan {
 public:
  /// `outputs` is any indexable range of `TensorInfo` or of views.
  template <class Tensors>
  static Result<SplitPlan> create(const Split& op, const TensorInfo& input, const Tensors& outputs,
                                  const Options& options = {},
                                  const Memory& memory = Memory::heap()) {
    QNPU_LET(axis, op.checked_axis(input, outputs));
    QNPU_TRY(check_whole_bytes(op.name(), input.dtype));
    SplitPlan plan;
    const std::int64_t bytes = input.shape.elements() * size_of(input.dtype);
    QNPU_TRY(plan.start(op.name(), resolve_isa(op.name(), options.isa), bytes));
    const auto count = static_cast<std::int64_t>(std::size(outputs));
    QNPU_TRY(plan.carve(memory, [&](Carver& carver) { plan.pieces_ = carver.take<Piece>(count); }));
    plan.cut(outputs, input, axis, false);
    return plan;
  }

  Status run(const AnyConstView& input, Span<const AnyView> outputs, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_run(scratch, part));
    QNPU_TRY(check_views(outputs, "an output", input, "the input"));
    QNPU_TRY(detail::check_outputs_apart(subject_, outputs));
    for (std::size_t i = 0; i < count_; ++i) {
      if (pieces_[i].copy.bytes() > 0) {
        const std::int64_t start = pieces_[i].offset * size_of(whole_.dtype);
        pieces_[i].copy.run(static_cast<const unsigned char*>(input.data) + start, outputs[i].data,
                            part);
      }
    }
    return {};
  }
};

// Templates, so that only a call compiles the kernels.

template <class Plan = ConcatPlan>
Status concat(Span<const AnyConstView> inputs, const AnyView& output, const Concat& op,
              const Options& options = {}) {
  return detail::run_once(Plan::create(op, inputs, output, options), options, inputs, output);
}

template <class Plan = SplitPlan>
Status split(const AnyConstView& input, Span<const AnyView> outputs, const Split& op,
             const Options& options = {}) {
  return detail::run_once(Plan::create(op, input, outputs, options), options, input, outputs);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
