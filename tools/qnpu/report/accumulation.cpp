#include "report/accumulation.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "qnpu/io/files.hpp"
#include "report/markup.hpp"
#include "report/plot.hpp"
#include "report/records.hpp"

namespace qnpu::tool {
namespace {

struct Sides {
  Similarity AccumulatedError::*member;
  /// What its keys start with.
  const char* key;
  const char* text;
};

constexpr Sides compared_sides[] = {
    {&AccumulatedError::dump_to_engine, "", "dump vs engine"},
    {&AccumulatedError::dump_to_float, "float_", "dump vs float"},
    {&AccumulatedError::engine_to_float, "engine_float_", "engine vs float"}};

/// Null where those sides were not compared.
const Similarity* similarity_of(const Finding& finding, const Sides& sides) {
  const Similarity* sums = finding.accumulated ? &(*finding.accumulated.*sides.member) : nullptr;
  return sums != nullptr && !sums->empty() ? sums : nullptr;
}

}  // namespace

std::string accumulation_json(const AccumulatedError& error) {
  JsonObject object;
  for (const Sides& sides : compared_sides) {
    if (const Similarity& sums = error.*sides.member; !sums.empty()) {
      object.add(joined(sides.key, "snr_db"), sums.snr_db());
      object.add(joined(sides.key, "cosine"), sums.cosine());
    }
  }
  return object.text();
}

std::string accumulation_table(const std::vector<Finding>& findings) {
  std::vector<Column> columns = {{"tensor", "tensor", Shown::count}, {"op", "operator"}};
  for (const Sides& sides : compared_sides) {
    const auto has_them = [&](const Finding& finding) {
      return similarity_of(finding, sides) != nullptr;
    };
    if (std::any_of(findings.begin(), findings.end(), has_them)) {
      columns.push_back({joined(sides.key, "snr"), joined(sides.text, "\nSNR, dB"), Shown::count});
      columns.push_back({joined(sides.key, "cosine"), "cosine", Shown::count});
    }
  }
  std::vector<Record> rows;
  for (const Finding& finding : findings) {
    Record row;
    row.add("tensor", joined(finding.tensor.value_or(0))).add("op", finding.op);
    for (const Sides& sides : compared_sides) {
      if (const Similarity* sums = similarity_of(finding, sides)) {
        const double snr = sums->snr_db();
        row.add(joined(sides.key, "snr"),
                snr == HUGE_VAL ? "equal" : joined(std::fixed, std::setprecision(1), snr));
        row.add(joined(sides.key, "cosine"),
                joined(std::fixed, std::setprecision(6), sums->cosine()));
      }
    }
    if (row.fields().size() > 2) {
      rows.push_back(row);
    }
  }
  return "Accumulated from the input on, with each side's errors carried forward:\n" +
         table_of(rows, columns);
}

std::string accumulation_markup(const std::vector<Finding>& findings) {
  constexpr double highest_snr = 100;
  Plot snr{"Signal-to-noise ratio, by layer",
           "Equal tensors are drawn at 100 dB",
           {"Layer"},
           {"SNR, dB"}};
  Plot cosine{"Cosine similarity, by layer", "", {"Layer"}, {"Cosine"}};
  for (const Sides& sides : compared_sides) {
    for (std::size_t i = 0; i < findings.size(); ++i) {
      const Similarity* sums = similarity_of(findings[i], sides);
      if (sums != nullptr && std::isfinite(sums->cosine())) {
        const auto layer = static_cast<double>(i + 1);
        snr.add(sides.text, {layer, std::clamp(sums->snr_db(), -highest_snr, highest_snr)});
        cosine.add(sides.text, {layer, sums->cosine()});
      }
    }
  }
  std::string markup = "<h2>Accumulated error</h2>\n<div class=\"plots\">" + svg_of(snr, "snr") +
                       svg_of(cosine, "cosine") + "</div>\n<div class=\"rows\"><pre>";
  const std::string table = accumulation_table(findings);
  for (std::string_view rest = table; !rest.empty();) {
    markup += escaped(take_line(rest)) + '\n';
  }
  return markup + "</pre></div>\n<h2>Each layer on its own inputs</h2>\n";
}

}  // namespace qnpu::tool
