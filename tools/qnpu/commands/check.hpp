// What the forms of `qnpu check` share: cases, a model, and archives of a number format.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/arguments.hpp"
#include "commands/conclusion.hpp"
#include "qnpu/check/check_case.hpp"
#include "report/findings.hpp"
#include "report/idle_rounding.hpp"

namespace qnpu::tool {

struct CheckArguments {
  std::vector<std::string> files;
  std::vector<std::string> inputs;
  std::string dumps;
  std::string map;
  std::string numbering;
  std::string tensor;
  std::string element;
  std::string export_file;
  std::string format;
  std::int64_t block = 0;
  bool accumulated = false;
  std::string float_dumps;
  std::string float_model;
  ReportArguments report;
  ToleranceArguments tolerance;
  FormatArguments dump_format{"--dump"};
  FormatArguments input_format{"--input"};
};

CaseReport invalid_because(const std::string& reason);

class CheckSession {
 protected:
  /// `noun` is what a finding stands for.
  CheckSession(const CheckArguments& arguments, const Settings& settings, const std::string& noun);

  /// The steps of the element that --explain names, if any.
  void add_explanation(const Case& call, Finding& finding) const;
  /// Refuses the options that only a model has a use for.
  void refuse_model_options() const;

  const CheckArguments& arguments_;
  const Settings& settings_;
  CheckOptions options_;
  DumpFormat dump_format_;
  std::optional<Dims> element_;
  Conclusion conclusion_;
  IdleRounding idle_rounding_;
};

Exit check_case_files(const CheckArguments& arguments, const Settings& settings);
Exit check_format_files(const CheckArguments& arguments, const Settings& settings);
Exit check_model_file(const CheckArguments& arguments, const Settings& settings);

}  // namespace qnpu::tool
