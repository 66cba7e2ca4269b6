// Puts the steps of the check of one call together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "qnpu/check/check_case.hpp"
#include "qnpu/check/corners.hpp"
#include "qnpu/check/diagnose.hpp"
#include "qnpu/check/identify.hpp"
#include "qnpu/check/output_layout.hpp"
#include "qnpu/check/report.hpp"
#include "qnpu/check/truth.hpp"

namespace qnpu {

namespace detail {
inline namespace QNPU_BUILD {

inline std::vector<std::string> engines_giving_output(Case call, const RunOptions& options) {
  std::vector<std::string> names;
  for (const Engine& engine : all_engines) {
    call.engine = engine;
    const Result<std::vector<Tensor>> outputs = run_case(call, options);
    if (outputs && std::memcmp((*outputs)[0].data(), call.outputs[0].data(),
                               static_cast<std::size_t>(call.outputs[0].bytes())) == 0) {
      names.emplace_back(engine.name);
    }
  }
  return names;
}

/// The probe is run to learn the device's arithmetic, so that is said whatever the verdict.
inline void read_probe(const Case& call, const RunOptions& options, CaseReport& report) {
  const Result<Identification> found = identify_arithmetic(call);
  if (!found || (found->fits.empty() && report.diagnosis.found())) {
    return;
  }
  if (found->fits.empty()) {
    report.arithmetic = "The device's arithmetic is none of the known ones.";
    // Two schemes differ in far fewer elements than this. Beyond it, nothing is near.
    if (4 * found->nearest_mismatches < call.outputs[0].elements()) {
      report.arithmetic += " The nearest is " + describe_arithmetic(found->nearest) +
                           ", which gets " + std::to_string(found->nearest_mismatches) + " wrong.";
    }
    return;
  }
  Diagnosis diagnosis{report.verdict == Verdict::mismatch ? "rounding" : "", {}, {}};
  std::string text;
  for (const Arithmetic& arithmetic : found->fits) {
    text += text.empty() ? "The device's arithmetic is " : "; or ";
    text += describe_arithmetic(arithmetic);
    diagnosis.fits.push_back(hypothesis_name(arithmetic));
  }
  const char* separator = ", as in ";
  for (const std::string& engine : engines_giving_output(call, options)) {
    text += std::exchange(separator, ", ") + engine;
    diagnosis.fits.push_back(engine);
  }
  report.arithmetic = diagnosis.advice = text + ".";
  report.diagnosis = diagnosis;
}

}  // namespace QNPU_BUILD
}  // namespace detail

inline namespace QNPU_BUILD {

QNPU_CHECKER_API CaseReport check_outputs(const Case& call, const std::vector<Tensor>& expected,
                                          const CheckOptions& options) {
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
  if (is_probe(call)) {
    detail::read_probe(call, options.run, report);
  }
  report.message = summary_of(report);
  if (const char* doubt = detail::layout_doubt(call); doubt != nullptr && report.mismatches() > 0) {
    report.message += std::string(" ") + doubt;
  }
  return report;
}

QNPU_CHECKER_API CaseReport check_case(const Case& call, const CheckOptions& options) {
  const Result<std::vector<Tensor>> expected = run_case(call, options.run);
  return expected ? check_outputs(call, *expected, options) : invalid_report(expected.status());
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
