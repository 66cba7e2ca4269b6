// The verdict `close`: which differing elements the engine itself could have given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "qnpu/check/compare.hpp"
#include "qnpu/check/output_layout.hpp"
#include "qnpu/model/case.hpp"

namespace qnpu::detail {

/// Null where the call needs no rule, or is refused.
inline const Rule* deciding_rule(Case call) {
  const Rule* found = nullptr;
  call.engine.deciding_rule = &found;
  return define_case(call) ? found : nullptr;
}

inline Tail tail_of(const Case& call) {
  const Rule* found = deciding_rule(call);
  return found != nullptr ? found->tail : Tail{};
}

inline bool is_in_tail(Tail tail, const TensorInfo& output, std::int64_t position) {
  const Grid grid(output);
  const std::int64_t count = tail.of_channels ? grid.channels : output.shape.elements();
  const std::int64_t index = tail.of_channels ? grid.channel(position) : position;
  return tail.block == 1 || index >= count - count % tail.block;
}

/// Whether the engine may run in float a call that qnpu computes by an integer rule.
inline bool may_run_in_float(const Case& call) {
  Operator op = call.op;
  const FusedActivation* activation = find_attribute<FusedActivation>(op, "activation");
  return call.engine.in_double == UsesDouble::beside_bytes &&
         (!is_8_bit(call.inputs[0].info().dtype) ||
          call.outputs[0].info().dtype != call.inputs[0].info().dtype ||
          (activation != nullptr && activation->has_codes()) || tail_of(call).block == 1);
}

inline bool is_within(double value, Spread spread) {
  return !is_nan(value) && !is_nan(spread.low) && value >= spread.low && value <= spread.high;
}

/// What the engine could give for each element of an output. Empty where that is one value.
inline Result<std::vector<Spread>> spread_of(Case call, std::size_t output = 0) {
  call.engine = may_run_in_float(call) ? call.engine.with_double(UsesDouble::always) : call.engine;
  QNPU_LET(defined, define_case(call));
  return defined.definition.spread(defined.operands(), call.outputs[output].elements(), output);
}

inline namespace QNPU_BUILD {

/// `expected`, which is the output at `which`, with each of the kernel's elements that the engine
/// could have given too. It has no data where the engine has one result.
inline Result<Tensor> nearest_possible(const Case& call, const Tensor& expected,
                                       const RunOptions& options, std::size_t which = 0) {
  QNPU_LET(spread, spread_of(call, which));
  const Tail tail = which == 0 ? tail_of(call) : Tail{};
  if (spread.empty() && tail.block == 0) {
    return Tensor();
  }
  Tensor in_tail;
  if (tail.block != 0) {
    Case other = call;
    other.engine.is_in_tail = true;
    QNPU_LET(outputs, run_case(other, options));
    in_tail = outputs[0];
  }
  const TensorInfo output = output_info(call, which);
  QNPU_LET(nearest, expected.clone());
  for_each_difference(expected.view(), call.outputs[which].view(),
                      [&](std::int64_t position, double /*wanted*/, double got, double /*gap*/) {
                        const auto index = static_cast<std::size_t>(position);
                        if ((!spread.empty() && is_within(got, spread[index])) ||
                            (tail.block != 0 && is_in_tail(tail, output, position) &&
                             same_value(got, in_tail.get(position)))) {
                          nearest.set(position, got);
                        }
                      });
  return nearest;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
