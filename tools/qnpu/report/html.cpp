// The page of --html. It has no script, and every text in it goes through `element`.
#include <algorithm>

#include "common.hpp"
#include "report/findings.hpp"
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
h1, h2, p, .name { overflow-wrap: anywhere; }
.rows { overflow-x: auto; } table { border-collapse: collapse; width: 100%; font-size: 14px; }
th, td { text-align: left; padding: .2em .6em; border-bottom: 1px solid #8884; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.name { min-width: 12em; } .skipped, figcaption { color: #808080; }
.match, .close { color: var(--good); } .mismatch { color: var(--bad); font-weight: 600; }
.invalid, .unsupported { color: var(--odd); font-weight: 600; } a { color: inherit; }
section { border-top: 2px solid #8886; margin-top: 2em; }
.maps { display: flex; flex-wrap: wrap; gap: 1em 2em; align-items: flex-start; }
figure { margin: 0; max-width: 320px; } figcaption { font-size: 13px; }
svg { display: block; max-width: 100%; background: #8882; fill: var(--bad); }
.plots svg { height: auto; margin-bottom: 1em; fill: #333; } .rows pre { white-space: pre; }
pre { white-space: pre-wrap; font-size: 13px; }
</style>
)";

std::string element(const std::string& tag, std::string_view text, const std::string& style = {}) {
  return '<' + tag + (style.empty() ? "" : " class=\"" + style + '"') + '>' + escaped(text) + "</" +
         tag + '>';
}

/// One path for each shade keeps a map of 128 x 128 cells small.
std::string heat_figure(const HeatMap& map, std::int64_t columns, const std::string& caption) {
  constexpr std::int64_t shades = 8;
  constexpr std::int64_t side = 320;
  if (map.counts.empty()) {
    return {};
  }
  const auto cells = static_cast<std::int64_t>(map.counts.size());
  const std::int64_t rows = detail::divide_up(cells, columns);
  const std::int64_t most = *std::max_element(map.counts.begin(), map.counts.end());
  std::vector<std::string> paths(shades);
  for (std::int64_t i = 0; i < cells; ++i) {
    if (const std::int64_t count = map.counts[static_cast<std::size_t>(i)]; count > 0) {
      paths[static_cast<std::size_t>((count * shades - 1) / most)] +=
          'M' + std::to_string(i % columns) + ' ' + std::to_string(i / columns) + "h1v1h-1z";
    }
  }
  const std::int64_t cell = std::clamp<std::int64_t>(side / std::max(rows, columns), 2, 32);
  std::string figure = joined(R"(<figure><svg role="img" aria-label=")", escaped(caption),
                              R"(" shape-rendering="crispEdges" viewBox="0 0 )", columns, " ", rows,
                              "\" width=\"", columns * cell, "\" height=\"", rows * cell, "\">");
  for (std::size_t shade = 0; shade < paths.size(); ++shade) {
    if (!paths[shade].empty()) {
      figure += joined("<path opacity=\"", static_cast<double>(shade + 3) / (shades + 2), "\" d=\"",
                       paths[shade], "\"/>");
    }
  }
  const std::string bin = map.bin > 1 ? joined(", ", map.bin, " to a cell's side") : "";
  return figure + "</svg>" +
         element("figcaption", joined(caption, bin, ". Strongest: ", most, " differing.")) +
         "</figure>";
}

std::string maps_of(const Comparison& found) {
  const std::int64_t channels = found.by_channel.columns;
  const std::int64_t per_row = std::min<std::int64_t>(channels, channels > 256 ? 64 : 16);
  return "<div class=\"maps\">" +
         heat_figure(found.by_position, found.by_position.columns, "By row and column") +
         heat_figure(found.by_channel, per_row, joined("By channel, ", per_row, " to a row")) +
         "</div>\n";
}

std::string table_row(const Finding& finding, std::size_t number) {
  const CaseReport& report = finding.report;
  const bool differs = report.mismatches() > 0;
  std::string verdict = element("span", finding.status(), finding.status());
  if (finding.is_worth_showing()) {
    verdict = joined("<a href=\"#row", number, "\">", verdict, "</a>");
  }
  return "<tr>" + element("td", joined(finding.tensor.value_or(number + 1)), "number") +
         element("td", finding.op) + element("td", finding.name, "name") +
         element("td", finding.shape.empty() ? "" : shape_text(finding.shape)) + "<td>" + verdict +
         "</td>" + element("td", differs ? joined(finding.mismatches()) : "", "number") +
         element("td", differs ? number_text(finding.max_abs_diff(), 4) : "", "number") +
         element("td", report.diagnosis.cause) + "</tr>\n";
}

std::string section_of(const Finding& finding, std::size_t number) {
  const std::string title =
      finding.tensor ? joined("Tensor ", *finding.tensor, " (", finding.op, ")") : finding.name;
  std::string section = joined("<section id=\"row", number, "\">") + element("h2", title) +
                        element("p", finding.report.message);
  for (const Comparison& output : finding.report.outputs) {
    section += output.mismatches > 0 ? maps_of(output) : "";
  }
  for (const std::vector<std::string>& lines : {details_of(finding.report), finding.explanation}) {
    std::string block;
    for (const std::string& line : lines) {
      block += escaped(line) + '\n';
    }
    section += lines.empty() ? "" : "<pre>" + block + "</pre>";
  }
  return section + "</section>\n";
}

}  // namespace

std::string html_page(const std::string& title, const std::vector<std::string>& lead,
                      const std::vector<Finding>& findings, const std::string& figures) {
  std::string page = page_head + element("title", title) + "</head><body>\n" + element("h1", title);
  for (const std::string& sentence : lead) {
    page += element("p", sentence) + '\n';
  }
  page += figures;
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
