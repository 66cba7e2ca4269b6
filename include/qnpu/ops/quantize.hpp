// quantize, dequantize and requantize of whole tensors.
#pragma once

#include <cstdint>

#include "qnpu/describe/quantize.hpp"
#include "qnpu/ops/plan.hpp"
#include "qnpu/reference/quantize.hpp"

namespace qnpu {
inline namespace QNPU_BUILD {

/// float32 to int8, uint8, int16 or int32.
template <class Out>
class QuantizePlan : public PlanBase {
 public:
  static Result<QuantizePlan> create(Quantize op, const TensorInfo& input, const TensorInfo& output,
                                     const Options& options = {},
                                     const Memory& memory = Memory::heap()) {
    QNPU_TRY(detail::check_plan_types<float, Out>(op.name(), input, output));
    QNPU_LET(params, derive(op, input, output, options.engine));
    QuantizePlan plan;
    QNPU_TRY(
        plan.start(op.name(), resolve_isa(op.name(), options.isa), 4 * input.shape.elements()));
    detail::OwnedQuant lists;
    QNPU_TRY(plan.carve(memory, [&](Carver& carver) { lists.lay_out(carver, params.quant); }));
    plan.params_ = params;
    plan.params_.quant = lists.copy(params.quant);
    plan.shape_ = input.shape;
    return plan;
  }

  Status run(const TensorView<const float>& input, const TensorView<Out>& output,
             Buffer scratch = {}, Part part = {}) const {
    QNPU_TRY(check_run(input, shape_, output, shape_, scratch, part));
    QNPU_TRY(check_apart(subject_, "the input", input, output));
    reference::quantize(params_, input.data, output.data,
                        part.of(shape_.elements(), memory_alignment));
    return {};
  }

 private:
  QuantizeParams params_;
  Shape shape_;
};

/// int8, uint8, int16 or int32 to float32.
template <class In>
class DequantizePlan : public PlanBase {
 public:
  static Result<DequantizePlan> create(Dequantize op, const TensorInfo& input,
                                       const TensorInfo& output, const Options& options = {},
                                       const Memory& memory = Memory::heap()) {
    QNPU_TRY(detail::check_plan_types<In, float>(op.name(), input, output));
    QNPU_LET(params, derive(op, input, output, options.engine));
    DequantizePlan plan;
    QNPU_TRY(
        plan.start(op.name(), resolve_isa(op.name(), options.isa), 4 * input.shape.elements()));
    detail::OwnedQuant lists;
    QNPU_TRY(plan.carve(memory, [&](Carver& carver) { lists.lay_out(carver, params.quant); }));
    plan.params_ = params;
    plan.params_.quant = lists.copy(params.quant);
    plan.shape_ = input.shape;
    return plan;
  }

  Status run(const TensorView<const In>& input, const TensorView<float>& output,
             Buffer scratch = {}, Part part = {}) const {
    QNPU_TRY(check_run(input, shape_, output, shape_, scratch, part));
    QNPU_TRY(check_apart(subject_, "the input", input, output));
    reference::dequantize(params_, input.data, output.data,
                          part.of(shape_.elements(), memory_alignment));
    return {};
  }

 private:
  QuantizeParams params_;
  Shape shape_;
};

/// Between any two of int8, uint8, int16 and int32.
template <class In, class Out>
class RequantizePlan : public PlanBase {
 public:
  static Result<RequantizePlan> create(const Requantize& op, const TensorInfo& input,
                                       const TensorInfo& output, const Options& options = {},
                                       const Memory& memory = Memory::heap()) {
    QNPU_TRY(detail::check_plan_types<In, Out>(op.name(), input, output));
    QNPU_LET(params, derive(op, input, output, options.engine));
    RequantizePlan plan;
    QNPU_TRY(
        plan.start(op.name(), resolve_isa(op.name(), options.isa), 4 * input.shape.elements()));
    detail::OwnedQuant input_lists;
    detail::OwnedQuant output_lists;
    QNPU_TRY(plan.carve(memory, [&](Carver& carver) {
      input_lists.lay_out(carver, params.input);
      output_lists.lay_out(carver, params.output);
      plan.multipliers_ = carver.take<Multiplier>(params.channels.count);
    }));
    for (std::int64_t channel = 0; channel < params.channels.count; ++channel) {
      plan.multipliers_[channel] = params.multiplier(channel);
    }
    plan.params_ = params;
    plan.params_.input = input_lists.copy(params.input);
    plan.params_.output = output_lists.copy(params.output);
    plan.params_.given = {};
    plan.shape_ = input.shape;
    return plan;
  }

  Status run(const TensorView<const In>& input, const TensorView<Out>& output, Buffer scratch = {},
             Part part = {}) const {
    QNPU_TRY(check_run(input, shape_, output, shape_, scratch, part));
    QNPU_TRY(check_apart_or_in_place(subject_, "the input", input, output));
    reference::requantize(params_, multipliers_, input.data, output.data,
                          part.of(shape_.elements(), memory_alignment));
    return {};
  }

 private:
  RequantizeParams params_;
  Multiplier* multipliers_ = nullptr;
  Shape shape_;
};

template <class Out>
Status quantize(const TensorView<const float>& input, const TensorView<Out>& output,
                const Options& options = {}) {
  return detail::run_once(QuantizePlan<Out>::create({}, input, output, options), options, input,
                          output);
}

template <class In>
Status dequantize(const TensorView<In>& input, const TensorView<float>& output,
                  const Options& options = {}) {
  using Plan = DequantizePlan<detail::Plain<In>>;
  return detail::run_once(Plan::create({}, input, output, options), options, input, output);
}

template <class In, class Out>
Status requantize(const TensorView<In>& input, const TensorView<Out>& output,
                  const Requantize& op = {}, const Options& options = {}) {
  using Plan = RequantizePlan<detail::Plain<In>, Out>;
  return detail::run_once(Plan::create(op, input, output, options), options, input, output);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
