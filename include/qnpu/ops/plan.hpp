// What all plans share.
//
//     static Result<Plan> create(op, inputs..., output, const Options& = {}, Memory = heap);
//     Status run(inputs..., output, Buffer scratch = {}, Part = {}) const;
//
// `create` checks the operator and derives all that does not depend on the activations; nothing it
// was given need outlive it. `run` takes only pointers and shapes from its views, allocates nothing
// and keeps no state. After an error the output is untouched. A plan's `prepare` is the rest of
// `create` once the parameters are derived, and is there for `AnyPlan`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "qnpu/core/memory.hpp"
#include "qnpu/core/validate.hpp"
#include "qnpu/engines/options.hpp"
#include "qnpu/simd/tier.hpp"

namespace qnpu {

class PlanBase {
 public:
  /// The tier that runs. It is `reference` where no vector kernel is exact for the parameters.
  Isa isa() const { return isa_; }
  /// The memory that the plan holds beside the object itself.
  std::size_t bytes() const { return block_.buffer().bytes; }
  /// The scratch that each concurrent `run` needs.
  std::size_t scratch_bytes() const { return scratch_bytes_; }
  /// The work of a whole run, for `parts_for`.
  std::int64_t cost() const { return cost_; }

 protected:
  /// The plan that `prepare(plan)` makes. One that fails does not run.
  template <class Plan, class Prepare>
  static Result<Plan> made_by(Prepare prepare) {
    return {std::in_place, [&](Plan& plan) {
              const Status status = prepare(plan);
              plan.isa_ = status.ok() ? plan.isa_ : Isa::best;
              return status;
            }};
  }

  /// `tier` comes from `resolve_isa`, which depends on the build as this class does not.
  Status start(const char* subject, const Result<Isa>& tier, std::int64_t cost) {
    subject_ = subject;
    isa_ = *tier;
    cost_ = cost;
    return tier.status();
  }

  /// Takes the plan's one block, as `Memory::carve` does.
  template <class LayOut>
  Status carve(const Memory& memory, LayOut&& lay_out) {
    block_ = {};
    return memory.carve(subject_, block_, lay_out);
  }

  Status check_run(Buffer scratch, Part part) const {
    if (isa_ == Isa::best) {
      return invalid("run", "the plan was not made by create, or create failed");
    }
    QNPU_TRY(check_part(subject_, part));
    return check_scratch(subject_, scratch, scratch_bytes_);
  }

  /// The checks of a run from one dense tensor to another that lies apart from it.
  template <class Input, class Output>
  Status check_run(const Input& input, const Shape& input_shape, const Output& output,
                   const Shape& output_shape, Buffer scratch, Part part) const {
    QNPU_TRY(check_run(scratch, part));
    const std::int64_t read = detail::plain_elements(input, input_shape);
    const std::int64_t written = detail::plain_elements(output, output_shape);
    if (read != 0 && written != 0 && detail::are_apart(input.data, read, output.data, written)) {
      return {};
    }
    return explain_run(input, input_shape, output, output_shape);
  }

  const char* subject_ = "";
  Isa isa_ = Isa::best;
  std::size_t scratch_bytes_ = 0;
  std::int64_t cost_ = 0;

 private:
  template <class Input, class Output>
  QNPU_COLD QNPU_NOINLINE Status explain_run(const Input& input, const Shape& input_shape,
                                             const Output& output,
                                             const Shape& output_shape) const {
    QNPU_TRY(check_dense_view(subject_, "the input", input, input_shape));
    QNPU_TRY(check_dense_view(subject_, "the output", output, output_shape));
    const bool is_empty = input.elements() == 0 || output.elements() == 0;
    return is_empty ||
                   detail::are_apart(input.data, input.elements(), output.data, output.elements())
               ? Status{}
               : detail::overlapping(subject_, "the input", false);
  }

  Block block_;
};

/// Runs a whole plan as `parts` parts on the executor. `scratch` holds `scratch_bytes()` for each.
template <class Plan, class... Views>
Status run_parts(const Plan& plan, Executor* executor, int parts, Buffer scratch,
                 const Views&... views) {
  if (parts == 1) {
    return plan.run(views..., scratch, Part{});
  }
  const std::size_t bytes = scratch.bytes / static_cast<std::size_t>(parts);
  // Every part makes the same checks before it writes, so the first speaks for all.
  Status status;
  for_each_part(executor, parts, [&](Part part) {
    auto* own =
        static_cast<unsigned char*>(scratch.data) + bytes * static_cast<std::size_t>(part.index);
    const Status outcome = plan.run(views..., Buffer{own, bytes}, part);
    if (part.index == 0) {
      status = outcome;
    }
  });
  return status;
}

/// The same with scratch from the heap, in as many parts as pay.
template <class Plan, class... Views>
Status run_plan(const Plan& plan, Executor* executor, const Views&... views) {
  const int parts = parts_for(executor, plan.cost());
  // A page between the parts keeps one core's prefetcher out of another's scratch.
  const std::size_t gap = parts > 1 && plan.scratch_bytes() > 0 ? 4096 : 0;
  const std::size_t bytes = (plan.scratch_bytes() + gap) * static_cast<std::size_t>(parts);
  QNPU_LET(block, Memory::heap().acquire("run", bytes));
  return run_parts(plan, executor, parts, block.buffer(), views...);
}

namespace detail {

/// The body of every one-call form.
template <class Plan, class... Views>
Status run_once(const Result<Plan>& plan, const Options& options, const Views&... views) {
  return plan.ok() ? run_plan(*plan, options.executor, views...) : plan.status();
}

/// For checked, dense views. One that lies beyond all the earlier ones needs no search, so the many
/// pieces of a split are quick.
inline Status check_outputs_apart(const char* subject, Span<const AnyView> outputs) {
  Addresses earlier{highest<std::uintptr_t>, 0};
  for (std::size_t i = 0; outputs.size() > 1 && i < outputs.size(); ++i) {
    const Addresses own = addresses_of(outputs[i], outputs[i].data);
    if (own.first == own.stop) {
      continue;
    }
    for (std::size_t j = 0; own.meets(earlier) && j < i; ++j) {
      // Only one that starts before this ends can meet it.
      if (reinterpret_cast<std::uintptr_t>(outputs[j].data) < own.stop &&
          overlap(outputs[j], outputs[i])) {
        return invalid(subject, "the outputs {} and {} overlap", j, i);
      }
    }
    earlier = {smaller(earlier.first, own.first), larger(earlier.stop, own.stop)};
  }
  return {};
}

template <class T>
using Plain = std::remove_const_t<T>;

/// A plan is typed, and the tensors that it is made for must be of its types.
template <class In, class Out>
constexpr Status check_plan_types(const char* subject, const TensorInfo& input,
                                  const TensorInfo& output) {
  QNPU_TRY(check_dtype(subject, "the input", input.dtype, dtype_of<In>));
  return check_dtype(subject, "the output", output.dtype, dtype_of<Out>);
}

/// A plan's own copy of per-channel lists.
class OwnedQuant {
 public:
  void lay_out(Carver& carver, const QuantParams& quant) {
    const bool needs_lists = quant.is_per_channel();
    scales_ = carver.take<float>(needs_lists ? quant.scale_count() : 0);
    zero_points_ = carver.take<std::int32_t>(needs_lists ? quant.zero_point_count() : 0);
  }

  /// Copies the lists of `quant`, and points it at the copies.
  void adopt(QuantParams& quant) const {
    if (!quant.is_per_channel()) {
      if (quant.is_list()) {
        quant = {quant.scale(), quant.zero_point()};
      }
      return;
    }
    for (std::int64_t i = 0; i < quant.scale_count(); ++i) {
      scales_[i] = quant.scale(i);
    }
    for (std::int64_t i = 0; i < quant.zero_point_count(); ++i) {
      zero_points_[i] = quant.zero_point(i);
    }
    quant = QuantParams::per_channel(quant.axis(), scales_, quant.scale_count(), zero_points_,
                                     quant.zero_point_count());
  }

 private:
  float* scales_ = nullptr;
  std::int32_t* zero_points_ = nullptr;
};

}  // namespace detail
}  // namespace qnpu
