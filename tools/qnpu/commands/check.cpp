#include <algorithm>
#include <cmath>
#include <cstring>

#include "commands/command.hpp"
#include "io/case_file.hpp"
#include "io/error.hpp"
#include "io/json.hpp"

namespace qnpu::tool {
namespace {

Exit check_entry(const CaseEntry& entry, const Settings& settings) {
  std::string message = entry.error;
  std::int64_t mismatches = 0;
  double largest = 0;
  if (entry.call) {
    const auto outputs = run_case(*entry.call, {settings.isa, settings.executor});
    message = outputs ? "" : outputs.status().message();
    for (std::size_t i = 0; i < outputs->size(); ++i) {
      for (std::int64_t j = 0; j < (*outputs)[i].elements(); ++j) {
        const double expected = (*outputs)[i].get(j);
        const double actual = entry.call->outputs[i].get(j);
        mismatches += expected != actual && !(std::isnan(expected) && std::isnan(actual));
        largest = std::max(largest, std::fabs(expected - actual));
      }
    }
  }
  const char* verdict = !message.empty() ? "invalid" : mismatches > 0 ? "mismatch" : "match";
  if (settings.json) {
    JsonObject line;
    line.add("name", entry.name).add("verdict", verdict).add("mismatches", mismatches);
    print_line(line.add("max_abs_diff", largest).add("message", message).text());
  } else if (!message.empty() || mismatches > 0) {
    print_line(printable(joined(entry.name, ": ", verdict, " ", mismatches, " ", message)));
  }
  return !message.empty() ? Exit::bad_input : mismatches > 0 ? Exit::mismatch : Exit::ok;
}

}  // namespace

Command check_command() {
  const auto files = std::make_shared<std::vector<std::string>>();
  return {"check",
          "Check a kernel's outputs against an engine's exact arithmetic",
          {"qnpu check cases.jsonl"},
          {{"files", files.get(), "FILE", "Case files", true}},
          [files](const Settings& settings) {
            Exit worst = Exit::ok;
            const CaseReading reading{CaseData::all, settings.engine, settings.rounding};
            for (const std::string& file : *files) {
              for_each_case(file, reading, [&](const CaseEntry& entry) {
                worst = std::max(worst, check_entry(entry, settings));
              });
            }
            return worst;
          }};
}

}  // namespace qnpu::tool
