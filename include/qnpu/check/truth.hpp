// The real-valued result in double, against which both sides of a mismatch are measured.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "qnpu/check/report.hpp"
#include "qnpu/model/case.hpp"

namespace qnpu {

/// From a row-major position in the output to its unrounded code: the real result over the output's
/// scale, plus its zero point, held within the activation's and the type's range.
using Truth = std::function<double(std::int64_t)>;

/// For a case that `run_case` accepts, which must outlive the result. Empty where the operator has
/// nothing to round, or its output has no scale to count steps in.
inline Truth make_truth(const Case& call) {
  const Result<DefinedCase> defined = define_case(call);
  if (!defined || defined->definition.is_exact()) {
    return {};
  }
  const TensorInfo& output = call.outputs[0].info();
  if (output.quant.empty() && !call.inputs[0].info().quant.empty() && !is_float(output.dtype)) {
    return {};
  }
  return [&output, own = *defined](std::int64_t position) {
    using namespace detail;
    const double real = own.definition.real(own.operands(), position);
    if (is_float(output.dtype)) {
      return real;
    }
    const std::int64_t index = scale_index(output, position);
    const double steps = is_nan(real) ? 0 : real / widen(output.quant.scale(index));
    return clamped(steps + output.quant.zero_point(index),
                   static_cast<double>(lowest_code(output.dtype)),
                   static_cast<double>(highest_code(output.dtype)));
  };
}

/// How near `expected` and the case's own first output come to the real-valued result.
inline std::optional<TruthComparison> compare_with_truth(const Case& call, const Tensor& expected) {
  constexpr std::int64_t most = 1024;
  const Truth truth = make_truth(call);
  const Tensor& actual = call.outputs[0];
  if (!truth || actual.elements() == 0) {
    return std::nullopt;
  }
  TruthComparison result;
  // An odd step visits every channel in turn.
  const std::int64_t step = (actual.elements() / most) | 1;
  result.measured = detail::divide_up(actual.elements(), step);
  for (std::int64_t position = 0; position < actual.elements(); position += step) {
    const double real = truth(position);
    for (const auto& [side, error] :
         {std::pair(&expected, &result.expected), std::pair(&actual, &result.actual)}) {
      const double distance = std::abs(side->get(position) - real);
      error->rms += distance * distance / static_cast<double>(result.measured);
      error->largest = detail::larger(error->largest, distance);
    }
  }
  result.expected.rms = std::sqrt(result.expected.rms);
  result.actual.rms = std::sqrt(result.actual.rms);
  std::int64_t seen = 0;
  detail::for_each_difference(
      expected.view(), actual.view(),
      [&](std::int64_t position, double wanted, double got, double) {
        if (seen++ < most) {
          const double real = truth(position);
          result.expected.nearer += std::abs(wanted - real) < std::abs(got - real) ? 1 : 0;
          result.actual.nearer += std::abs(got - real) < std::abs(wanted - real) ? 1 : 0;
        }
      });
  return result;
}

}  // namespace qnpu
