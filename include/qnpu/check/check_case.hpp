// The whole check of one operator call: run, compare, diagnose.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "qnpu/check/corners.hpp"
#include "qnpu/check/diagnose.hpp"
#include "qnpu/check/report.hpp"
#include "qnpu/check/truth.hpp"

namespace qnpu {

struct CheckOptions {
  Tolerance tolerance = {};
  RunOptions run = {};
  /// Null stands for `known_hypotheses()`.
  const Hypotheses* hypotheses = nullptr;
};

inline namespace QNPU_BUILD {

/// Checks the case's outputs against `expected`, which `run_case` gave for it.
inline CaseReport check_outputs(const Case& call, const std::vector<Tensor>& expected,
                                const CheckOptions& options = {}) {
  const double float_step = std::holds_alternative<Dequantize>(call.op)
                                ? detail::widen(call.inputs[0].info().quant.scale())
                                : 1;
  CaseReport report;
  report.verdict = Verdict::match;
  for (std::size_t output = 0; output < expected.size(); ++output) {
    const AnyConstView wanted(expected[output].data(), detail::output_info(call, output));
    const Result<Comparison> found = compare(wanted, call.outputs[output].view(), float_step);
    if (!found) {
      return invalid_report(found.status());
    }
    report.outputs.push_back(*found);
    report.verdict = found->passes(options.tolerance) ? report.verdict : Verdict::mismatch;
  }
  report.corner = find_corner(call);
  if (report.verdict == Verdict::mismatch) {
    report.diagnosis = diagnose(
        call, expected, options.hypotheses != nullptr ? *options.hypotheses : known_hypotheses(),
        options.run);
    report.truth = compare_with_truth(call, expected[0]);
  }
  report.message = summary_of(report);
  return report;
}

/// Bad input gives the verdict `invalid`, with the reason as the message.
inline CaseReport check_case(const Case& call, const CheckOptions& options = {}) {
  const Result<std::vector<Tensor>> expected = run_case(call, options.run);
  return expected ? check_outputs(call, *expected, options) : invalid_report(expected.status());
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
