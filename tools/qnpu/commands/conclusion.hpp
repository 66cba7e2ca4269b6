// How `check` and `compare` end: the exit code, the last line, and the report's other forms.
#pragma once

#include <string>
#include <vector>

#include "commands/command.hpp"
#include "report/findings.hpp"

namespace qnpu::tool {

struct ReportArguments {
  std::string html;
  std::string junit;
  bool summary = false;
  bool require_all = false;
  bool allow_unpaired = false;
  bool allow_unsupported = false;

  /// All but `--allow-unsupported`, which is for a model.
  void declare(std::vector<Parameter>& parameters);
};

struct Conclusion {
  /// The command and its files.
  std::string title;
  /// What a finding is, such as "case".
  std::string noun;
  std::vector<Finding> findings;
  /// Sentences that lead the page.
  std::vector<std::string> lead = {};
  /// Dumps that belong to nothing, a sentence each.
  std::vector<std::string> unpaired = {};
  /// Whatever else was handed over or required, and could not be compared.
  std::vector<std::string> problems = {};
  /// Why nothing was compared, should that be so.
  std::string if_empty = "there are no elements";
  /// Markup for the page, before its table.
  std::string figures = {};
  /// False where the one finding says it all.
  bool prints_tally = true;
};

/// The exit code is 0 only if all that was handed over was compared and agreed.
Exit conclude(const Conclusion& conclusion, const ReportArguments& arguments,
              const Settings& settings);

/// Runs a command. If it refuses, `--junit` gets the refusal, and not an earlier run's verdict.
Exit reporting_refusal(const ReportArguments& arguments, const std::function<Exit()>& run);

}  // namespace qnpu::tool
