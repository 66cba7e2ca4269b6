// What the two forms of `qnpu check` share: cases, and a model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/arguments.hpp"
#include "qnpu/check/check_case.hpp"
#include "report/findings.hpp"
#include "report/idle_rounding.hpp"

namespace qnpu::tool {

struct CheckArguments {
  std::vector<std::string> files;
  std::vector<std::string> inputs;
  std::string dumps;
  std::string map;
  std::string html;
  std::string tensor;
  std::string element;
  std::string export_file;
  ToleranceArguments tolerance;
  FormatArguments dump_format{"--dump"};
  FormatArguments input_format{"--input"};
};

CaseReport invalid_because(const std::string& reason);

class CheckSession {
 protected:
  CheckSession(const CheckArguments& arguments, const Settings& settings);

  /// The steps of the element that --explain names, if any.
  void add_explanation(const Case& call, Finding& finding) const;
  Exit outcome() const;
  void write_page(const std::vector<std::string>& lead) const;

  const CheckArguments& arguments_;
  const Settings& settings_;
  CheckOptions options_;
  DumpFormat dump_format_;
  std::optional<Dims> element_;
  std::vector<Finding> findings_;
  IdleRounding idle_rounding_;
};

Exit check_case_files(const CheckArguments& arguments, const Settings& settings);
Exit check_model_file(const CheckArguments& arguments, const Settings& settings);

}  // namespace qnpu::tool
