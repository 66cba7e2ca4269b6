// From an operator to its plan: a typed one where its family has one, and otherwise the one that
// runs its definition.
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>

#include "qnpu/ops/any_plan.hpp"
#include "qnpu/ops/binary.hpp"
#include "qnpu/ops/control.hpp"
#include "qnpu/ops/conv.hpp"
#include "qnpu/ops/definition_plan.hpp"
#include "qnpu/ops/join.hpp"
#include "qnpu/ops/kernel_table.hpp"
#include "qnpu/ops/mean.hpp"
#include "qnpu/ops/move.hpp"
#include "qnpu/ops/pool.hpp"
#include "qnpu/ops/quantize.hpp"
#include "qnpu/ops/real_kernels.hpp"
#include "qnpu/ops/requantize.hpp"
#include "qnpu/ops/softmax.hpp"
#include "qnpu/ops/unary.hpp"
#include "qnpu/spec/in_double_forms.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// A template, so that a family's plans are compiled only where one of its operators is planned.
template <class Deferred = void>
class AnyPlanMaker {
 public:
  AnyPlanMaker(const char* subject, Inputs inputs, Outputs outputs, const Options& options)
      : subject_(subject), inputs_(inputs), outputs_(outputs), options_(options) {}

  template <class Op>
  Status make(const Op& op) {
    if constexpr (has_reals<Op>) {
      return by_rules_or_in_double(
          options_.engine, inputs_, outputs_, [&] { return make_by_rules(op); },
          [&] { return make_in_double(op); });
    } else {
      return make_by_rules(op);
    }
  }

  AnyPlan take() { return std::move(made_); }

 private:
  template <class Op>
  Status make_by_rules(const Op& op) {
    QNPU_TRY(check_ports(subject_, Op::signature, inputs_, outputs_));
    using Params = ParamsOf<Op>;
    if constexpr (is_one_of<Params, Copy, PadParams, ConcatParams, SplitParams>) {
      return is_packed(input().dtype) ? make_defined(op) : make_move(op);
    } else if constexpr (has_typed_plan<Params>(0)) {
      QNPU_LET(params, derive_call(op, inputs_, outputs_, options_.engine, 0));
      return make_typed(params);
    } else {
      return make_defined(op);
    }
  }

  const AnyConstView& input() const { return inputs_[0]; }
  const AnyView& output() const { return outputs_[0]; }

  // The families with typed plans, by what their operators derive.

  Status make_typed(const ConvDerivation& params) {
    return with_types([&](auto in, auto out) {
      return prepared<ConvPlan<decltype(in), decltype(out)>>(in, out, params, input(), inputs_[1],
                                                             input_at(inputs_, 2), output(),
                                                             options_, Memory::heap());
    });
  }

  Status make_typed(const BinaryParams& params) {
    return with_types([&](auto in, auto out) {
      return prepared<BinaryPlan<decltype(in), decltype(out)>>(in, out, params, input().shape,
                                                               inputs_[1].shape, options_);
    });
  }

  Status make_typed(const UnaryParams& params) {
    return with_types([&](auto in, auto out) {
      return prepared<UnaryPlan<decltype(in), decltype(out)>>(in, out, params, input().shape,
                                                              options_);
    });
  }

  Status make_typed(const MeanParams& params) {
    return with_types([&](auto in, auto out) {
      return prepared<MeanPlan<decltype(in), decltype(out)>>(in, out, params, options_);
    });
  }

  Status make_typed(const SoftmaxParams& params) {
    return with_types([&](auto in, auto out) {
      return prepared<SoftmaxPlan<decltype(in), decltype(out)>>(in, out, params, input().shape,
                                                                options_, Memory::heap());
    });
  }

  Status make_typed(const PoolParams& params) {
    return with_type(input(), [&](auto in) {
      return prepared<PoolPlan<decltype(in)>>(in, in, params, options_, Memory::heap());
    });
  }

  static bool has_typed_reals(const TensorInfo& reals, const TensorInfo& codes) {
    return reals.dtype == DType::float32 && contains(ports::wide_codes.set, codes.dtype) &&
           codes.quant.block() == 0;
  }

  Status make_typed(const Quantize::Params& /*params*/) {
    if (!has_typed_reals(input(), output())) {
      return make_defined(Quantize{});
    }
    return with_type<std::int32_t>(output(), [&](auto out) {
      using Plan = QuantizePlan<decltype(out)>;
      return created<Plan>(typed<Plan, float, decltype(out)>, Quantize{}, input(), output());
    });
  }

  Status make_typed(const Dequantize::Params& /*params*/) {
    if (!has_typed_reals(output(), input())) {
      return make_defined(Dequantize{});
    }
    return with_type<std::int32_t>(input(), [&](auto in) {
      using Plan = DequantizePlan<decltype(in)>;
      return created<Plan>(typed<Plan, decltype(in), float>, Dequantize{}, input(), output());
    });
  }

  Status make_typed(const RequantizeParams& params) {
    return with_types<std::int32_t>([&](auto in, auto out) {
      using Plan = RequantizePlan<decltype(in), decltype(out)>;
      return created<Plan>(typed<Plan, decltype(in), decltype(out)>, Requantize{params.given},
                           input(), output());
    });
  }

  Status make_typed(const ControlParams& params) {
    return created<ControlPlan>(untyped<ControlPlan>, params);
  }

  template <class Params, class Self = AnyPlanMaker>
  static constexpr auto has_typed_plan(int)
      -> decltype(std::declval<Self&>().make_typed(std::declval<const Params&>()), true) {
    return true;
  }
  template <class Params>
  static constexpr bool has_typed_plan(long) {
    return false;
  }

  template <class Op>
  Status make_move(const Op& op) {
    if constexpr (std::is_same_v<Op, Concat>) {
      return created<ConcatPlan>(untyped<ConcatPlan>, op, inputs_, output());
    } else if constexpr (std::is_same_v<Op, Split>) {
      return created<SplitPlan>(untyped<SplitPlan>, op, input(), outputs_);
    } else {
      return created<MovePlan>(untyped<MovePlan>, op, input(), output());
    }
  }

  template <class Op>
  Status make_defined(Op op) {
    auto* plan = new DefinitionPlan;
    adopt(plan, release<DefinitionPlan>, *plan, untyped<DefinitionPlan>);
    QNPU_TRY(plan->prepare(subject_, &op, operator_info<Op>, inputs_, outputs_, options_));
    offer<ParamsOf<Op>>(*plan, op);
    return {};
  }

  template <class Op>
  Status make_in_double(Op op) {
    QNPU_TRY(check_arity(subject_, Op::signature, inputs_.size(), outputs_.size()));
    auto* plan = new DefinitionPlan;
    adopt(plan, release<DefinitionPlan>, *plan, untyped<DefinitionPlan>);
    const OperatorInfo info{Op::signature, Erased<Op>::attributes, Erased<Op>::terms, nullptr,
                            define_reals<Op>};
    QNPU_TRY(plan->prepare(subject_, &op, info, inputs_, outputs_, options_));
    offer<DoubleParams>(*plan, op);
    return {};
  }

  template <class Params, class Op>
  void offer(DefinitionPlan& plan, [[maybe_unused]] const Op& op) const {
    offer_listed<Params>(plan, Kernels{});
    if constexpr (has_vector_kernels && std::is_same_v<Params, DoubleParams>) {
      offer_real_kernels(plan, op, plan.inputs(), output());
    }
  }

  template <class Params, class... Listed>
  static void offer_listed([[maybe_unused]] DefinitionPlan& plan,
                           KernelList<Listed...> /*kernels*/) {
    (offer_one<Params, Listed>(plan), ...);
  }

  template <class Params, class Kernel>
  static void offer_one([[maybe_unused]] DefinitionPlan& plan) {
    if constexpr (has_vector_kernels && std::is_same_v<typename Kernel::Params, Params>) {
      plan.offer<Kernel>();
    }
  }

  template <class... Wider, class Visitor>
  Status with_type(const TensorInfo& tensor, Visitor visit) const {
    return visit_dtype<std::int8_t, std::uint8_t, std::int16_t, Wider...>(subject_, tensor.dtype,
                                                                          visit);
  }

  template <class... Wider, class Visitor>
  Status with_types(Visitor visit) const {
    return with_type<Wider...>(input(), [&](auto in) {
      return this->with_type<Wider...>(output(), [&](auto out) { return visit(in, out); });
    });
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
    } else if constexpr (is_one_of<Plan, DefinitionPlan, ControlPlan>) {
      return plan.run(inputs, outputs, scratch, part);
    } else {
      return plan.run(inputs[0], outputs[0], scratch, part);
    }
  }

  // A plan is made in its final place: moving one is more code than making it.

  template <class Plan, class In, class Out, class... Arguments>
  Status prepared(In /*type*/, Out /*type*/, const Arguments&... arguments) {
    auto* plan = new Plan;
    adopt(plan, release<Plan>, *plan, typed<Plan, In, Out>);
    return plan->prepare(subject_, arguments...);
  }

  template <class Plan, class... Arguments>
  Status created(AnyPlan::Run run, const Arguments&... arguments) {
    auto* made = new Result<Plan>(Plan::create(arguments..., options_));
    adopt(made, release<Result<Plan>>, made->value(), run);
    return made->status();
  }

  template <class Made>
  static void release(void* made) {
    delete static_cast<Made*>(made);
  }

  QNPU_NOINLINE void adopt(void* made, Block::Release deleter, const PlanBase& plan,
                           AnyPlan::Run run) {
    made_ = AnyPlan({std::shared_ptr<void>(made, deleter), &plan}, inputs_.size(), outputs_.size(),
                    run);
  }

  const char* subject_;
  Inputs inputs_;
  Outputs outputs_;
  const Options& options_;
  AnyPlan made_;
};

template <class Op>
Result<AnyPlan> make_any_plan(const Op& op, Inputs inputs, Outputs outputs,
                              const Options& options) {
  if constexpr (std::is_same_v<Op, Operator>) {
    AnyPlanMaker<> maker(name(op), inputs, outputs, options);
    QNPU_TRY(std::visit([&](const auto& typed) { return maker.make(typed); }, op));
    return maker.take();
  } else {
    AnyPlanMaker<> maker(op.name(), inputs, outputs, options);
    QNPU_TRY(maker.make(op));
    return maker.take();
  }
}

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail

#ifndef QNPU_LINKED_OPERATORS
namespace qnpu {
inline namespace QNPU_BUILD {

template <class Op>
Result<AnyPlan> AnyPlan::create(const Op& op, Inputs inputs, Outputs outputs,
                                const Options& options) {
  return detail::make_any_plan(op, inputs, outputs, options);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
#endif
