// The only switch on operator and data type: from run-time values to a typed plan.
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "qnpu/ops/any_plan.hpp"
#include "qnpu/ops/binary.hpp"
#include "qnpu/ops/conv.hpp"
#include "qnpu/ops/join.hpp"
#include "qnpu/ops/mean.hpp"
#include "qnpu/ops/move.hpp"
#include "qnpu/ops/pool.hpp"
#include "qnpu/ops/quantize.hpp"
#include "qnpu/ops/requantize.hpp"
#include "qnpu/ops/softmax.hpp"
#include "qnpu/ops/unary.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// Stands in for any operator of a family once its parameters are derived, so that a plan is
/// compiled for each pair of types and not for each operator too.
template <class Params, class... Tensors>
struct Derived {
  const char* subject;
  const Params& params;

  const char* name() const { return subject; }
  friend Result<Params> derive(const Derived& op, const Tensors&... /*tensors*/,
                               const Engine& /*engine*/) {
    return op.params;
  }
};

using DerivedUnary = Derived<UnaryParams, TensorInfo, TensorInfo>;
using DerivedBinary = Derived<BinaryParams, TensorInfo, TensorInfo, TensorInfo>;
using DerivedConv = Derived<ConvDerivation, TensorInfo, TensorInfo, TensorInfo, TensorInfo>;

class AnyPlanMaker {
 public:
  using Inputs = AnyPlan::Inputs;
  using Outputs = AnyPlan::Outputs;

  AnyPlanMaker(Inputs inputs, Outputs outputs, const Options& options)
      : inputs_(inputs),
        outputs_(outputs),
        input_(inputs[0]),
        output_(outputs[0]),
        bias_(inputs.size() > 2 ? inputs[2] : AnyConstView{}),
        options_(options) {}

  template <class Op>
  Status make(const Op& op) {
    const Engine& engine = options_.engine;
    if constexpr (has_weights<Op>) {
      QNPU_LET(params, derive(op, input_, inputs_[1], bias_, output_, engine));
      return make_typed(DerivedConv{op.name(), params});
    } else if constexpr (is_binary<Op>) {
      QNPU_LET(params, derive(op, input_, inputs_[1], output_, engine));
      return make_typed(DerivedBinary{op.name(), params});
    } else if constexpr (is_unary<Op>) {
      QNPU_LET(params, derive(op, input_, output_, engine));
      return make_typed(DerivedUnary{op.name(), params});
    } else if constexpr (is_move<Op>) {
      return keep<MovePlan>(untyped<MovePlan>, op, input_, output_);
    } else if constexpr (std::is_same_v<Op, Concat>) {
      return keep<ConcatPlan>(untyped<ConcatPlan>, op, inputs_, output_);
    } else if constexpr (std::is_same_v<Op, Split>) {
      return keep<SplitPlan>(untyped<SplitPlan>, op, input_, outputs_);
    } else {
      // The description says which tensor has a wrong type, as the switch on types cannot.
      QNPU_TRY(derive(op, input_, output_, engine).status());
      return make_typed(op);
    }
  }

  AnyPlan take() { return std::move(made_); }

 private:
  template <class Op, class Visitor>
  static Status with_type(const Op& op, const TensorInfo& tensor, Visitor&& visit) {
    if constexpr (is_one_of<Op, Quantize, Dequantize, Requantize>) {
      return visit_dtype<std::int8_t, std::uint8_t, std::int16_t, std::int32_t>(
          op.name(), tensor.dtype, visit);
    } else {
      return visit_dtype<std::int8_t, std::uint8_t, std::int16_t>(op.name(), tensor.dtype, visit);
    }
  }

  template <class Op>
  Status make_typed(const Op& op) {
    return with_type(
        op, std::is_same_v<Op, Quantize> ? output_.info() : input_.info(), [&](auto first) {
          using First = decltype(first);
          if constexpr (std::is_same_v<Op, Quantize>) {
            return keep_typed<QuantizePlan<First>, float, First>(op, input_, output_);
          } else if constexpr (std::is_same_v<Op, Dequantize>) {
            return keep_typed<DequantizePlan<First>, First, float>(op, input_, output_);
          } else if constexpr (std::is_same_v<Op, Pool2d>) {
            return keep_typed<PoolPlan<First>, First, First>(op, input_, output_);
          } else {
            return with_type(op, output_,
                             [&](auto second) { return make_for<First, decltype(second)>(op); });
          }
        });
  }

  template <class In, class Out, class Op>
  Status make_for(const Op& op) {
    if constexpr (std::is_same_v<Op, DerivedConv>) {
      return keep_typed<ConvPlan<In, Out>, In, Out>(op, input_, inputs_[1], bias_, output_);
    } else if constexpr (std::is_same_v<Op, DerivedBinary>) {
      return keep_typed<BinaryPlan<In, Out>, In, Out>(op, input_, inputs_[1], output_);
    } else if constexpr (std::is_same_v<Op, DerivedUnary>) {
      return keep_typed<UnaryPlan<In, Out>, In, Out>(op, input_, output_);
    } else if constexpr (std::is_same_v<Op, Requantize>) {
      return keep_typed<RequantizePlan<In, Out>, In, Out>(op, input_, output_);
    } else if constexpr (std::is_same_v<Op, Mean>) {
      return keep_typed<MeanPlan<In, Out>, In, Out>(op, input_, output_);
    } else {
      return keep_typed<SoftmaxPlan<In, Out>, In, Out>(op, input_, output_);
    }
  }

  template <class Plan, class In, class Out>
  static Status typed(const PlanBase& base, Inputs inputs, Outputs outputs, Buffer scratch,
                      Part part) {
    const auto& plan = static_cast<const Plan&>(base);
    if constexpr (std::is_same_v<Plan, BinaryPlan<In, Out>>) {
      return plan.run(inputs[0].as<In>(), inputs[1].as<In>(), outputs[0].as<Out>(), scratch, part);
    } else {
      return plan.run(inputs[0].as<In>(), outputs[0].as<Out>(), scratch, part);
    }
  }

  template <class Plan>
  static Status untyped(const PlanBase& base, Inputs inputs, Outputs outputs, Buffer scratch,
                        Part part) {
    const auto& plan = static_cast<const Plan&>(base);
    if constexpr (std::is_same_v<Plan, ConcatPlan>) {
      return plan.run(inputs, outputs[0], scratch, part);
    } else if constexpr (std::is_same_v<Plan, SplitPlan>) {
      return plan.run(inputs[0], outputs, scratch, part);
    } else {
      return plan.run(inputs[0], outputs[0], scratch, part);
    }
  }

  template <class Plan, class In, class Out, class... Arguments>
  Status keep_typed(const Arguments&... arguments) {
    return keep<Plan>(typed<Plan, In, Out>, arguments...);
  }

  /// The plan is made in its final place: moving one is more code than making it.
  template <class Plan, class... Arguments>
  Status keep(AnyPlan::Run run, const Arguments&... arguments) {
    auto* made = new Result<Plan>(Plan::create(arguments..., options_));
    const Block::Release release = [](void* plan) { delete static_cast<Result<Plan>*>(plan); };
    return adopt(made, release, made->value(), made->status(), run);
  }

  [[gnu::noinline]] Status adopt(void* made, Block::Release release, const PlanBase& plan,
                                 const Status& status, AnyPlan::Run run) {
    made_ = AnyPlan({std::shared_ptr<void>(made, release), &plan}, inputs_.size(), outputs_.size(),
                    run);
    return status;
  }

  Inputs inputs_;
  Outputs outputs_;
  const AnyConstView& input_;
  const AnyView& output_;
  AnyConstView bias_;
  const Options& options_;
  AnyPlan made_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail

namespace qnpu {
inline namespace QNPU_BUILD {

template <class Deferred>
Result<AnyPlan> AnyPlan::create(const Operator& op, Inputs inputs, Outputs outputs,
                                const Options& options) {
  QNPU_TRY(check_arity(op, inputs.size(), outputs.size()));
  detail::AnyPlanMaker maker(inputs, outputs, options);
  QNPU_TRY(std::visit([&](const auto& typed) { return maker.make(typed); }, op));
  return maker.take();
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
