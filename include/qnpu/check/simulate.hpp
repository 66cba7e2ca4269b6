// What a trial's kernel would write.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <variant>
#include <vector>

#include "qnpu/check/compare.hpp"
#include "qnpu/check/output_layout.hpp"
#include "qnpu/check/trace.hpp"

namespace qnpu {
namespace detail {

inline std::int64_t low_bits(std::int64_t value, DType dtype) {
  // Unsigned, since the span of int64 does not fit in it.
  const auto low = static_cast<std::uint64_t>(lowest_code(dtype));
  const std::uint64_t span = static_cast<std::uint64_t>(highest_code(dtype)) - low;
  return static_cast<std::int64_t>(((static_cast<std::uint64_t>(value) - low) & span) + low);
}

/// The activation's own bounds, not yet held within the output's type.
inline Bounds open_bounds(const Case& call) {
  Operator op = call.op;
  const auto* fused = find_attribute<FusedActivation>(op, "activation");
  if (fused != nullptr && fused->has_codes()) {
    return fused->codes();
  }
  const auto* clip = std::get_if<Clip>(&op);
  const RealRange range =
      clip != nullptr ? clip->range : range_of(fused != nullptr ? *fused : FusedActivation());
  const QuantParams& quant = call.outputs[0].info().quant;
  return activation_bounds(range, DType::int32, quant.scale(), quant.zero_point(),
                           call.engine.activation);
}

/// From the unclamped code to the one that is stored.
inline std::int64_t stored_code(const Step& step, const Quirks& quirks, Bounds open, DType dtype) {
  const std::int64_t code =
      step.unclamped - (quirks.omits_output_zero_point ? step.stage.zero_point : 0);
  if (quirks.overflow == Overflow::wraps) {
    return low_bits(code, dtype);
  }
  Bounds bounds = step.stage.bounds;
  if (quirks.overflow == Overflow::wraps_after_activation) {
    bounds = open;
  } else if (quirks.overflow == Overflow::wraps_at_type_limits) {
    bounds.low = bounds.low == lowest_code(dtype) ? lowest<std::int32_t> : bounds.low;
    bounds.high = bounds.high == highest_code(dtype) ? highest<std::int32_t> : bounds.high;
  }
  return low_bits(bounds.clamp(code), dtype);
}

}  // namespace detail

inline namespace QNPU_BUILD {

/// Gives single elements cheaply, so that a wrong hypothesis is dropped after a few. It reads the
/// trial, which must outlive it.
class Simulation {
 public:
  Simulation() = default;

  static Result<Simulation> create(const Trial& trial, const RunOptions& options = {}) {
    QNPU_LET(tracer, make_tracer(trial));
    Simulation simulation;
    simulation.trial_ = &trial;
    simulation.options_ = options;
    simulation.tracer_ = tracer;
    if (trial.quirks.overflow == Overflow::wraps_after_activation) {
      simulation.open_bounds_ = detail::open_bounds(trial.call);
    }
    if (!tracer) {
      if (!trial.quirks.keeps_arithmetic()) {
        return unsupported(name(trial.call.op), "this operator has no such arithmetic to change");
      }
      QNPU_TRY(simulation.run_plans());
    } else if (trial.call.outputs.size() > 1) {
      QNPU_LET(outputs, run_case(trial.call, options));
      simulation.untraced_ = outputs;
    }
    return simulation;
  }

  /// Call it before asking for every element: the vector kernels then compute them, where they can.
  Status run_plans() {
    if (values_.empty() && trial_->quirks.keeps_arithmetic()) {
      QNPU_LET(values, run_case(trial_->call, options_));
      values_ = values;
    }
    return {};
  }

  /// The whole output, where `run_plans` gave the very bytes that the kernel would write.
  const Tensor* whole(std::size_t output) const {
    return values_.empty() ? nullptr : &values_[output];
  }

  double at(std::size_t output, std::int64_t position) const {
    const DType dtype = trial_->call.outputs[output].info().dtype;
    if (output > 0 && !untraced_.empty()) {
      return untraced_[output].get(position);
    }
    return values_.empty() ? static_cast<double>(detail::stored_code(
                                 tracer_(position), trial_->quirks, open_bounds_, dtype))
                           : values_[output].get(position);
  }

 private:
  const Trial* trial_ = nullptr;
  RunOptions options_;
  Tracer tracer_;
  Bounds open_bounds_;
  std::vector<Tensor> values_;
  /// A step is of the first output alone, so the others come from the plan.
  std::vector<Tensor> untraced_;
};

/// All that the trial's kernel would write.
inline Result<std::vector<Tensor>> simulate(const Trial& trial, const RunOptions& options = {}) {
  QNPU_LET(simulation, Simulation::create(trial, options));
  QNPU_TRY(simulation.run_plans());
  std::vector<Tensor> outputs;
  for (std::size_t output = 0; output < trial.call.outputs.size(); ++output) {
    if (const Tensor* whole = simulation.whole(output)) {
      outputs.push_back(*whole);
      continue;
    }
    QNPU_LET(tensor, Tensor::allocate(trial.call.outputs[output].info()));
    for (std::int64_t i = 0; i < tensor.elements(); ++i) {
      tensor.set(i, simulation.at(output, i));
    }
    outputs.push_back(tensor);
  }
  return outputs;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
