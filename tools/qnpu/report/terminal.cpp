#include <algorithm>
#include <cstdio>

#include "common.hpp"
#include "report/findings.hpp"
#include "report/print.hpp"

namespace qnpu::tool {
namespace {

/// The name of a fault starts with its cause, and that of a rounding does not.
std::string cause_cell(const Diagnosis& diagnosis) {
  const std::string& fit = diagnosis.fits[0];
  return fit.rfind(diagnosis.cause, 0) == 0 ? fit : comma_list(diagnosis.causes) + ": " + fit;
}

}  // namespace

void print_paragraph(const std::string& paragraph, std::size_t indent) {
  const std::size_t width = 100 - indent;
  const std::string shown = printable(paragraph);
  for (std::string_view text = shown; !text.empty();) {
    std::size_t cut = text.size() <= width ? text.size() : text.rfind(' ', width);
    cut = cut == std::string_view::npos ? std::min(text.find(' '), text.size()) : cut;
    print_line(std::string(indent, ' ').append(text.substr(0, cut)));
    text.remove_prefix(std::min(cut + 1, text.size()));
  }
}

std::string Finding::title() const {
  if (tensor) {
    return joined("tensor ", *tensor, " (", op, ", ", shape_text(shape), ") ", excerpt(name));
  }
  return place.empty() || place == name ? name : name + " (" + place + ")";
}

void print_finding(const Finding& finding) {
  const std::string cause = comma_list(finding.report.diagnosis.causes);
  print_line(printable(
      joined(finding.title(), ": ", finding.status(), cause.empty() ? "" : ", cause: ", cause)));
  print_paragraph(finding.report.message, 2);
  for (const std::string& line : details_of(finding.report)) {
    print_paragraph(line, 4);
  }
  for (const std::string& line : finding.explanation) {
    print_paragraph(line, &line == finding.explanation.data() ? 2 : 4);
  }
  print_line("");
}

void print_layer_table(const std::vector<Finding>& findings) {
  const bool has_samples = !findings.empty() && findings[0].samples;
  const auto print_row = [&](const std::vector<std::string>& cells) {
    char row[256];
    std::snprintf(row, sizeof row, "%6s  %-18s %-16s %-11s %9s %7s  %-*s%s", cells[0].c_str(),
                  cells[1].c_str(), cells[2].c_str(), cells[3].c_str(), cells[4].c_str(),
                  cells[5].c_str(), has_samples ? 16 : 0, has_samples ? cells[6].c_str() : "",
                  cells[7].c_str());
    const std::string line = printable(row);
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  };
  print_row({"tensor", "operator", "shape", "verdict", "differing", "largest", "failed samples",
             "cause"});
  for (const Finding& finding : findings) {
    const CaseReport& report = finding.report;
    const bool differs = finding.mismatches() > 0;
    const std::string failed =
        finding.samples ? joined(finding.samples->failed.size(), " of ", finding.samples->compared)
                        : "";
    const Diagnosis& diagnosis = report.diagnosis;
    const char* no_cause = report.verdict == Verdict::mismatch ? "not found" : "";
    print_row({finding.tensor ? joined(*finding.tensor) : "", finding.op, shape_text(finding.shape),
               finding.status(), differs ? joined(finding.mismatches()) : "",
               differs ? number_text(finding.max_abs_diff(), 4) : "", failed,
               diagnosis.cause.empty() ? no_cause : cause_cell(diagnosis)});
  }
  print_line("");
}

void transcribe(const std::string& title, const std::vector<std::string>& lead,
                const std::vector<Finding>& findings, const std::string& figures) {
  if (Transcript* transcript = Transcript::current()) {
    for (const Finding& finding : findings) {
      transcript->records.push_back(json_line(finding));
    }
    transcript->html = html_page(title, lead, findings, figures);
  }
}

}  // namespace qnpu::tool
