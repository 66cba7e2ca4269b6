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
#include "qnpu/check/close.hpp"
#include "qnpu/check/corners.hpp"
#include "qnpu/check/diagnose.hpp"
#include "qnpu/check/identify.hpp"
#include "qnpu/check/output_layout.hpp"
#include "qnpu/check/report.hpp"
#include "qnpu/check/session_options.hpp"
#include "qnpu/check/truth.hpp"
#include "qnpu/check/wrapped.hpp"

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
  if (!found) {
    return;
  }
  if (found->fits.empty()) {
    // The probe is made of ties, so a cause that is fitted to single steps on it is chance.
    if (report.diagnosis.found() && report.outputs[0].max_abs_diff > 1) {
      return;
    }
    report.diagnosis = {};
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
  diagnosis.causes.assign(diagnosis.cause.empty() ? 0 : 1, diagnosis.cause);
  report.arithmetic = diagnosis.advice = text + ".";
  report.diagnosis = diagnosis;
}

inline Result<Comparison> compare_output(const Case& call, std::size_t output,
                                         const Tensor& expected, const CheckOptions& options) {
  const double float_step =
      std::holds_alternative<Dequantize>(call.op) ? widen(call.inputs[0].info().quant.scale()) : 1;
  const auto against = [&](const Tensor& wanted) {
    return compare({wanted.data(), output_info(call, output)}, call.outputs[output].view(),
                   float_step, options.locates);
  };
  QNPU_LET(found, against(expected));
  if (found.mismatches == 0) {
    return found;
  }
  QNPU_LET(nearest, nearest_possible(call, expected, options.run, output));
  if (!nearest.has_data()) {
    return found;
  }
  QNPU_LET(beyond, against(nearest));
  found.is_close = beyond.mismatches == 0;
  return found.is_close ? found : beyond;
}

/// The verdict and the comparisons, without a word on them.
inline CaseReport compare_outputs(const Case& call, const std::vector<Tensor>& expected,
                                  const CheckOptions& options) {
  CaseReport report;
  report.verdict = Verdict::match;
  report.engine = call.engine.name;
  report.release = release_in(call.engine.pinned_name);
  for (std::size_t output = 0; output < expected.size(); ++output) {
    Result<Comparison> found = compare_output(call, output, expected[output], options);
    if (!found) {
      return invalid_report(found.status());
    }
    found->has_step =
        !is_float(expected[output].info().dtype) || std::holds_alternative<Dequantize>(call.op);
    report.outputs.push_back(*found);
    const Verdict own = verdict_of(*found, options.tolerance);
    report.verdict = own == Verdict::match || !passes(report.verdict) ? report.verdict : own;
  }
  return report;
}

/// The member of an int16 layer that has no bias and leaves its accumulator's width open, or null.
inline Accumulator* open_accumulator(Case& call) {
  const bool has_bias = call.inputs.size() > 2 && !is_absent(call.inputs[2].info());
  return std::visit(
      [&](auto& op) -> Accumulator* {
        if constexpr (has_weights<std::decay_t<decltype(op)>>) {
          if (op.accumulator == Accumulator::unnamed && !has_bias &&
              call.inputs[0].info().dtype == DType::int16) {
            return &op.accumulator;
          }
        }
        return nullptr;
      },
      call.op);
}

inline bool is_equal(const CaseReport& report) {
  return report.verdict == Verdict::match && report.mismatches() == 0;
}

inline bool is_better(const CaseReport& report, const CaseReport& than) {
  return passes(report.verdict) &&
         (!passes(than.verdict) || report.mismatches() < than.mismatches());
}

/// One way to compute a call, and how the kernel's output compares with it.
struct Attempt {
  Case call;
  std::vector<Tensor> expected;
  CaseReport report;
};

/// Where the engine overflows, its wrapped values are right too.
inline CaseReport compare_either(const Case& call, const std::vector<Tensor>& expected,
                                 const CheckOptions& options) {
  CaseReport report = compare_outputs(call, expected, options);
  if (report.verdict == Verdict::invalid) {
    return report;
  }
  report.corner = find_corner(call);
  if (report.corner.empty() || is_equal(report)) {
    return report;
  }
  const std::string event = first_corner(call, *define_case(call)).event;
  const Result<Tensor> first = wrapped_output(call, expected[0]);
  if (event.empty() || !first) {
    return report;
  }
  std::vector<Tensor> wrapped = expected;
  wrapped[0] = *first;
  CaseReport other = compare_outputs(call, wrapped, options);
  other.corner =
      event + ": the model overflows, and the kernel wraps just as the engine's own code does.";
  return is_better(other, report) ? other : report;
}

/// Where the accumulator is open, it tries the other width too.
inline Attempt attempt(const Case& call, const std::vector<Tensor>& expected,
                       const CheckOptions& options) {
  Attempt wide{call, expected, compare_either(call, expected, options)};
  if (open_accumulator(wide.call) == nullptr) {
    return wide;
  }
  wide.report.accumulator = "int64";
  if (is_equal(wide.report)) {
    return wide;
  }
  Case narrow = call;
  *open_accumulator(narrow) = Accumulator::int32;
  const Result<std::vector<Tensor>> outputs = run_case(narrow, options.run);
  CaseReport report = outputs ? compare_either(narrow, *outputs, options) : CaseReport{};
  report.accumulator = "int32";
  return is_better(report, wide.report) ? Attempt{narrow, *outputs, report} : wide;
}

/// Adds the diagnosis and the message.
inline CaseReport explained(const Attempt& tried, const CheckOptions& options) {
  const Case& call = tried.call;
  CaseReport report = tried.report;
  if (report.verdict == Verdict::invalid) {
    return report;
  }
  if (report.verdict == Verdict::mismatch && options.diagnoses) {
    report.diagnosis =
        diagnose(call, tried.expected, hypotheses_of(options), options.run,
                 options.neighbours != nullptr ? *options.neighbours : std::vector<Neighbour>());
    name_session_option(call, tried.expected[0], report.diagnosis);
    report.truth = compare_with_truth(call, tried.expected[0]);
  }
  if (is_probe(call)) {
    read_probe(call, options.run, report);
  }
  report.message = summary_of(report);
  if (const char* doubt = layout_doubt(call); doubt != nullptr && report.mismatches() > 0) {
    report.message += std::string(" ") + doubt;
  }
  return report;
}

}  // namespace QNPU_BUILD
}  // namespace detail

inline namespace QNPU_BUILD {

QNPU_CHECKER_API CaseReport check_outputs(const Case& call, const std::vector<Tensor>& expected,
                                          const CheckOptions& options) {
  return detail::explained(detail::attempt(call, expected, options), options);
}

QNPU_CHECKER_API CaseReport check_case(const Case& call, const CheckOptions& options) {
  std::optional<detail::Attempt> best;
  Case own = call;
  for (const Engine& release : releases_of(call.engine)) {
    own.engine = release;
    const Result<std::vector<Tensor>> expected = run_case(own, options.run);
    detail::Attempt tried = expected ? detail::attempt(own, *expected, options)
                                     : detail::Attempt{own, {}, invalid_report(expected.status())};
    if (!best || detail::is_better(tried.report, best->report)) {
      best = std::move(tried);
    }
    if (detail::is_equal(best->report)) {
      break;
    }
  }
  CaseReport report = detail::explained(*best, options);
  if (passes(report.verdict) && report.engine != call.engine.name) {
    report.message += " That is the arithmetic of " + report.engine + ".";
  }
  return report;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
