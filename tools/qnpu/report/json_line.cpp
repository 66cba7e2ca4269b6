#include "common.hpp"
#include "qnpu/io/json.hpp"
#include "report/accumulation.hpp"
#include "report/findings.hpp"

namespace qnpu::tool {
namespace {

JsonObject comparison_object(const Comparison& found) {
  std::vector<JsonObject> first;
  for (const Difference& difference : found.first) {
    first.emplace_back().add("at", difference.coordinates);
    first.back().add("expected", difference.expected).add("actual", difference.actual);
  }
  JsonObject object;
  object.add("elements", found.elements).add("mismatches", found.mismatches);
  if (const Place& place = found.place; found.mismatches > 0) {
    object.add("box", JsonObject().add("from", place.low).add("to", place.high));
    object.add("bytes", std::vector<std::int64_t>{place.first_byte, place.last_byte});
  }
  return object.add("pattern", name(found.pattern))
      .add("histogram", found.histogram)
      .add("first", first);
}

JsonObject error_object(const RealError& error) {
  return JsonObject()
      .add("rms", error.rms)
      .add("largest", error.largest)
      .add("nearer", error.nearer);
}

}  // namespace

std::string json_line(const Finding& finding) {
  const CaseReport& report = finding.report;
  JsonObject line;
  line.add("name", finding.name);
  if (finding.tensor) {
    line.add("tensor", finding.tensor).add("shape", finding.shape);
    line.add("unsupported", finding.is_unsupported);
  }
  if (!finding.op.empty()) {
    line.add("op", finding.op);
  }
  line.add("verdict", name(report.verdict)).add("mismatches", finding.mismatches());
  const double largest = finding.max_abs_diff();
  if (largest < 0x1p53 && largest == static_cast<double>(static_cast<std::int64_t>(largest))) {
    line.add("max_abs_diff", static_cast<std::int64_t>(largest));
  } else {
    line.add("max_abs_diff", largest);
  }
  const Diagnosis& diagnosis = report.diagnosis;
  line.add("cause", diagnosis.cause.empty() ? std::nullopt : std::optional(diagnosis.cause));
  line.add("causes", diagnosis.causes);
  line.add("fits", diagnosis.fits).add("message", report.message);
  for (const auto& [key, text] :
       {std::pair("engine", &report.engine), std::pair("release", &report.release),
        std::pair("accumulator", &report.accumulator)}) {
    if (!text->empty()) {
      line.add(key, *text);
    }
  }
  if (report.mismatches() > 0) {
    std::vector<JsonObject> outputs;
    outputs.reserve(report.outputs.size());
    for (const Comparison& output : report.outputs) {
      outputs.push_back(comparison_object(output));
    }
    line.add("outputs", outputs);
  }
  if (report.truth) {
    line.add("engine_error", error_object(report.truth->expected));
    line.add("kernel_error", error_object(report.truth->actual));
  }
  if (finding.samples) {
    line.add("samples", finding.samples->compared).add("failed_samples", finding.samples->failed);
  }
  if (finding.accumulated) {
    line.add("accumulated", JsonText{accumulation_json(*finding.accumulated)});
  }
  if (!finding.explanation.empty()) {
    line.add("explanation", finding.explanation);
  }
  return line.text();
}

}  // namespace qnpu::tool
