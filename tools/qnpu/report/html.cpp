// The page of --html. It has no script, and every text in it goes through `element`.
#include <algorithm>

#include "common.hpp"
#include "report/findings.hpp"
#include "report/html_figures.hpp"
#include "report/markup.hpp"

namespace qnpu::tool {
namespace {

constexpr const char* page_head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --bad: #d6332a; --good: #23914a; --odd: #b87400; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.4em; } h2 { font-size: 1.1em; margin-bottom: .3em; }
h3 { font-size: 1em; margin: 1em 0 .3em; } summary { cursor: pointer; color: #808080; }
h1, h2, p { overflow-wrap: anywhere; }
.rows { overflow-x: auto; } table { border-collapse: collapse; width: 100%; font-size: 14px; }
th, td { text-align: left; padding: .2em .6em; border-bottom: 1px solid #8884; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.name div { max-width: 20em; overflow: hidden; white-space: nowrap; text-overflow: ellipsis;
  direction: rtl; text-align: left; }
.skipped, .note, figcaption { color: #808080; }
.match, .close { color: var(--good); } .mismatch { color: var(--bad); font-weight: 600; }
.invalid, .unsupported { color: var(--odd); font-weight: 600; } a { color: inherit; }
section { border-top: 2px solid #8886; margin-top: 2em; }
.maps { display: flex; flex-wrap: wrap; gap: 1em 2em; align-items: flex-start; }
figure { margin: 0; max-width: 100%; } figcaption { font-size: 13px; padding-left: 58px; }
.maps svg { background: none; } .maps text { font-size: 12px; fill: #808080; }
.frame { fill: #8882; } .diagonal { stroke: #8886; } .dots.wrong { stroke: var(--bad); }
.dots { stroke: #808080; stroke-width: 4; stroke-linecap: round; opacity: .75; }
svg { display: block; max-width: 100%; background: #8882; fill: var(--bad); }
.plots svg { height: auto; margin-bottom: 1em; fill: #333; } .rows pre { white-space: pre; }
pre { white-space: pre-wrap; font-size: 13px; }
</style>
)";

std::string element(const std::string& tag, std::string_view text, const std::string& style = {}) {
  return '<' + tag + (style.empty() ? "" : " class=\"" + style + '"') + '>' + escaped(text) + "</" +
         tag + '>';
}

std::string figures_of(const CaseReport& report) {
  const auto group = [](const char* heading, const std::string& figures) {
    return figures.empty() ? ""
                           : element("h3", heading) + "<div class=\"maps\">" + figures + "</div>\n";
  };
  std::string maps;
  for (const Comparison& output : report.outputs) {
    maps += output.mismatches > 0 ? heat_figures(output) : "";
  }
  std::string channels;
  for (const ValuePairs& pairs : report.diagnosis.evidence.channels) {
    channels += scatter_figure(pairs, "expected", "actual");
  }
  std::string weights;
  for (const ValuePairs& pairs : report.diagnosis.evidence.weights) {
    weights += scatter_figure(pairs, "given", "recovered");
  }
  return group("Where it differs", maps) + group("Expected against actual", channels) +
         group("Recovered against given weights", weights);
}

/// A long name keeps its end, which tells tensors apart, and shows in full under the pointer.
std::string name_cell(const std::string& name) {
  return "<td class=\"name\" title=\"" + escaped(name) + "\"><div>" + element("bdi", name) +
         "</div></td>";
}

/// Such as "Checked against litert 2.4, onnx."
std::string engines_text(const std::vector<Finding>& findings) {
  std::vector<std::string> engines;
  for (const Finding& finding : findings) {
    const CaseReport& report = finding.report;
    const std::string engine = report.engine.substr(0, report.engine.find('@')) +
                               (report.release.empty() ? "" : " ") + report.release;
    if (!engine.empty() && std::count(engines.begin(), engines.end(), engine) == 0) {
      engines.push_back(engine);
    }
  }
  return engines.empty() ? "" : "Checked against " + comma_list(engines) + ".";
}

std::string table_row(const Finding& finding, std::size_t number) {
  const CaseReport& report = finding.report;
  const bool differs = report.mismatches() > 0;
  const bool is_open = report.verdict == Verdict::mismatch && report.diagnosis.causes.empty();
  std::string verdict = element("span", finding.status(), finding.status());
  if (finding.is_worth_showing()) {
    verdict = joined("<a href=\"#row", number, "\">", verdict, "</a>");
  }
  return "<tr>" + element("td", joined(finding.tensor.value_or(number + 1)), "number") +
         element("td", finding.op) + name_cell(finding.name) +
         element("td", finding.shape.empty() ? "" : shape_text(finding.shape)) + "<td>" + verdict +
         "</td>" + element("td", differs ? joined(finding.mismatches()) : "", "number") +
         element("td", differs ? number_text(finding.max_abs_diff(), 4) : "", "number") +
         element("td", is_open ? "not found" : comma_list(report.diagnosis.causes)) + "</tr>\n";
}

std::string section_of(const Finding& finding, std::size_t number) {
  const std::string title =
      finding.tensor ? joined("Tensor ", *finding.tensor, " (", finding.op, ")") : finding.name;
  std::string section = joined("<section id=\"row", number, "\">") + element("h2", title) +
                        (finding.tensor ? element("p", finding.name, "note") : "");
  if (finding.repeats_cause) {
    section += "<details>" +
               element("summary", "The same cause: " + comma_list(finding.report.diagnosis.causes));
  }
  section += element("p", finding.report.message) + figures_of(finding.report);
  for (const std::vector<std::string>& lines : {details_of(finding.report), finding.explanation}) {
    std::string block;
    for (const std::string& line : lines) {
      block += escaped(line) + '\n';
    }
    section += lines.empty() ? "" : "<pre>" + block + "</pre>";
  }
  return section + (finding.repeats_cause ? "</details>" : "") + "</section>\n";
}

}  // namespace

std::string html_page(const std::string& title, const std::vector<std::string>& lead,
                      const std::vector<Finding>& findings, const std::string& figures) {
  std::string page = page_head + element("title", title) + "</head><body>\n" + element("h1", title);
  for (const std::string& sentence : lead) {
    page += element("p", sentence) + '\n';
  }
  page += element("p", engines_text(findings), "note") + figures;
  const bool has_tensors = !findings.empty() && findings[0].tensor;
  page += "<div class=\"rows\"><table><tr>" + element("th", has_tensors ? "Tensor" : "", "number");
  for (const char* heading : {"Operator", "Name", "Shape", "Verdict"}) {
    page += element("th", heading);
  }
  page += element("th", "Differing", "number") + element("th", "Largest", "number") +
          element("th", "Cause") + "</tr>\n";
  std::string sections;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    page += table_row(findings[i], i);
    sections += findings[i].is_worth_showing() ? section_of(findings[i], i) : "";
  }
  return page + "</table></div>\n" + sections + "</body></html>\n";
}

}  // namespace qnpu::tool
