// relu, clip, leaky_relu, sigmoid, tanh and hard_swish.
#pragma once

#include <cstdint>

#include "qnpu/describe/unary.hpp"
#include "qnpu/ops/plan.hpp"
#include "qnpu/reference/unary.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// For an 8-bit input, a table that the reference fills. It runs in place too.
template <class In, class Out = In>
class UnaryPlan : public PlanBase {
 public:
  template <class Op>
  static Result<UnaryPlan> create(const Op& op, const TensorInfo& input, const TensorInfo& output,
                                  const Options& options = {},
                                  const Memory& /*memory*/ = Memory::heap()) {
    QNPU_TRY(detail::check_plan_types<In, Out>(op.name(), input, output));
    QNPU_LET(params, derive(op, input, output, options.engine));
    UnaryPlan plan;
    QNPU_TRY(
        plan.start(op.name(), resolve_isa(op.name(), options.isa), 2 * input.shape.elements()));
    plan.params_ = params;
    plan.shape_ = input.shape;
    if constexpr (sizeof(In) == 1) {
      for (int byte = 0; byte < 256; ++byte) {
        plan.table_[byte] = static_cast<Out>(reference::unary_code(params, static_cast<In>(byte)));
      }
    }
    return plan;
  }

  Status run(const TensorView<const In>& input, const TensorView<Out>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_run(input, shape_, output, shape_, scratch, part));
    QNPU_TRY(check_apart_or_in_place(subject_, "the input", input, output));
    const Interval range = part.of(shape_.elements(), memory_alignment);
    apply(input.data + range.begin, output.data + range.begin, range.size());
    return {};
  }

  /// The same on any `count` elements, unchecked.
  void apply(const In* input, Out* output, std::int64_t count) const {
    for (std::int64_t i = 0; i < count; ++i) {
      if constexpr (sizeof(In) == 1) {
        output[i] = table_[static_cast<std::uint8_t>(input[i])];
      } else {
        output[i] = static_cast<Out>(reference::unary_code(params_, input[i]));
      }
    }
  }

 private:
  UnaryParams params_;
  Shape shape_;
  Out table_[sizeof(In) == 1 ? 256 : 1] = {};
};

template <class In, class Out>
Status relu(const TensorView<In>& input, const TensorView<Out>& output, const Relu& op = {},
            const Options& options = {}) {
  using Plan = UnaryPlan<detail::Plain<In>, Out>;
  return detail::run_once(Plan::create(op, input, output, options), options, input, output);
}

template <class In, class Out>
Status clip(const TensorView<In>& input, const TensorView<Out>& output, const Clip& op,
            const Options& options = {}) {
  using Plan = UnaryPlan<detail::Plain<In>, Out>;
  return detail::run_once(Plan::create(op, input, output, options), options, input, output);
}

template <class In, class Out>
Status leaky_relu(const TensorView<In>& input, const TensorView<Out>& output, const LeakyRelu& op,
                  const Options& options = {}) {
  using Plan = UnaryPlan<detail::Plain<In>, Out>;
  return detail::run_once(Plan::create(op, input, output, options), options, input, output);
}

template <class In, class Out>
Status sigmoid(const TensorView<In>& input, const TensorView<Out>& output,
               const Options& options = {}) {
  using Plan = UnaryPlan<detail::Plain<In>, Out>;
  return detail::run_once(Plan::create(Sigmoid{}, input, output, options), options, input, output);
}

template <class In, class Out>
Status tanh(const TensorView<In>& input, const TensorView<Out>& output,
            const Options& options = {}) {
  using Plan = UnaryPlan<detail::Plain<In>, Out>;
  return detail::run_once(Plan::create(Tanh{}, input, output, options), options, input, output);
}

template <class In, class Out>
Status hard_swish(const TensorView<In>& input, const TensorView<Out>& output,
                  const Options& options = {}) {
  using Plan = UnaryPlan<detail::Plain<In>, Out>;
  return detail::run_once(Plan::create(HardSwish{}, input, output, options), options, input,
                          output);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
