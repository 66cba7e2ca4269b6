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
#include "qnpu/ops/softmax.hpp"
#include "qnpu/ops/unary.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

class AnyPlanMaker {
 public:
  using Inputs = AnyPlan::Inputs;
  using Outputs = AnyPlan::Outputs;

  AnyPlanMaker(Inputs inputs, Outputs outputs, const Options& options)
      : inputs_(inputs), outputs_(outputs), options_(options) {}

  template <class Op>
  Status make(const Op& op) {
    if constexpr (is_move<Op>) {
      return keep(MovePlan::create(op, inputs_[0], outputs_[0], options_), untyped<MovePlan>);
    } else if constexpr (std::is_same_v<Op, Concat>) {
      return keep(ConcatPlan::create(op, inputs_, outputs_[0], options_), untyped<ConcatPlan>);
    } else if constexpr (std::is_same_v<Op, Split>) {
      return keep(SplitPlan::create(op, inputs_[0], outputs_, options_), untyped<SplitPlan>);
    } else if constexpr (std::is_same_v<Op, Quantize>) {
      return with_type<Op>(op, outputs_[0],
                           [&](auto out) { return make_as<float, decltype(out)>(op); });
    } else if constexpr (std::is_same_v<Op, Dequantize>) {
      return with_type<Op>(op, inputs_[0],
                           [&](auto in) { return make_as<decltype(in), float>(op); });
    } else if constexpr (std::is_same_v<Op, Pool2d>) {
      return with_type<Op>(op, inputs_[0],
                           [&](auto in) { return make_as<decltype(in), decltype(in)>(op); });
    } else {
      return with_type<Op>(op, inputs_[0], [&](auto in) {
        return with_type<Op>(op, outputs_[0],
                             [&](auto out) { return make_as<decltype(in), decltype(out)>(op); });
      });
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

  template <class In, class Out, class Op>
  Status make_as(const Op& op) {
    const AnyConstView& input = inputs_[0];
    const AnyView& output = outputs_[0];
    if constexpr (has_weights<Op>) {
      using Plan = ConvPlan<In, Out>;
      const AnyConstView bias = inputs_.size() > 2 ? inputs_[2] : AnyConstView{};
      return keep(Plan::create(op, input, inputs_[1], bias, output, options_),
                  typed<Plan, In, Out>);
    } else if constexpr (is_binary<Op>) {
      using Plan = BinaryPlan<In, Out>;
      return keep(Plan::create(op, input, inputs_[1], output, options_), typed<Plan, In, Out>);
    } else {
      using Plan = std::remove_pointer_t<decltype(plan_for<In, Out, Op>())>;
      return keep(Plan::create(op, input, output, options_), typed<Plan, In, Out>);
    }
  }

  template <class In, class Out, class Op>
  static auto plan_for() {
    if constexpr (std::is_same_v<Op, Quantize>) {
      return static_cast<QuantizePlan<Out>*>(nullptr);
    } else if constexpr (std::is_same_v<Op, Dequantize>) {
      return static_cast<DequantizePlan<In>*>(nullptr);
    } else if constexpr (std::is_same_v<Op, Requantize>) {
      return static_cast<RequantizePlan<In, Out>*>(nullptr);
    } else if constexpr (std::is_same_v<Op, Pool2d>) {
      return static_cast<PoolPlan<In>*>(nullptr);
    } else if constexpr (std::is_same_v<Op, Mean>) {
      return static_cast<MeanPlan<In, Out>*>(nullptr);
    } else if constexpr (std::is_same_v<Op, Softmax>) {
      return static_cast<SoftmaxPlan<In, Out>*>(nullptr);
    } else {
      return static_cast<UnaryPlan<In, Out>*>(nullptr);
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

  template <class Plan>
  Status keep(Result<Plan>&& plan, AnyPlan::Run call) {
    if (plan.ok()) {
      made_ =
          AnyPlan(std::make_shared<Plan>(std::move(*plan)), inputs_.size(), outputs_.size(), call);
    }
    return plan.status();
  }

  Inputs inputs_;
  Outputs outputs_;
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
