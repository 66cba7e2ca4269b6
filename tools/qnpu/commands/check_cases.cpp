// `qnpu check CASES`: a verdict for each case.
#include "commands/check.hpp"
#include "qnpu/io/case_file.hpp"

namespace qnpu::tool {
namespace {

class CaseSession : CheckSession {
 public:
  CaseSession(const CheckArguments& arguments, const Settings& settings)
      : CheckSession(arguments, settings, "case") {}

  Exit run() {
    refuse_model_options();
    const CaseReading reading{CaseData::all, settings_.engine, settings_.rounding, dump_format_};
    for (const std::string& file : arguments_.files) {
      try {
        for_each_case(file, reading, [&](const CaseEntry& entry) { add(check_entry(entry)); });
      } catch (const BadInput& error) {
        add({file, invalid_because(error.what())});
      }
    }
    idle_rounding_.warn();
    if (!has_invalid_) {
      dump_format_.require_used();
    }
    return conclude(conclusion_, arguments_.report, settings_);
  }

 private:
  Finding check_entry(const CaseEntry& entry) {
    Finding finding{entry.name, invalid_because(entry.error), entry.place};
    if (entry.call) {
      finding.op = name(entry.call->op);
      finding.shape = entry.call->outputs[0].info().shape;
      finding.report = check_case(*entry.call, options_);
    }
    if (entry.rounding && finding.report.verdict != Verdict::invalid) {
      idle_rounding_.add(*entry.call);
    }
    try {
      if (finding.report.verdict != Verdict::invalid) {
        add_explanation(*entry.call, finding);
      }
    } catch (const BadInput& error) {
      finding.report = invalid_because(error.what());
    }
    std::string& message = finding.report.message;
    if (finding.report.verdict == Verdict::invalid) {
      message = entry.place + ": " + message;
    } else if (!entry.note.empty()) {
      message += " (" + entry.note + ")";
    }
    if (finding.report.verdict == Verdict::mismatch && !entry.doubt.empty()) {
      message += " (" + entry.doubt + ")";
    }
    const CaseReport& report = finding.report;
    finding.has_remark = !entry.note.empty() || report.accumulator == "int32" ||
                         (entry.call && report.engine != entry.call->engine.name);
    return finding;
  }

  void add(Finding finding) {
    const bool is_invalid = finding.report.verdict == Verdict::invalid;
    has_invalid_ = has_invalid_ || is_invalid;
    if (!arguments_.report.summary &&
        (settings_.json || (finding.is_worth_showing() && !is_invalid))) {
      settings_.json ? print_line(json_line(finding)) : print_finding(finding);
    }
    if (is_invalid) {
      const std::string& message = finding.report.message;
      const bool is_named = message.compare(0, finding.name.size(), finding.name) != 0;
      print_warning(is_named ? message + " (in " + excerpt(finding.name) + ")" : message);
    }
    conclusion_.findings.push_back(std::move(finding));
    show_progress(joined("checked ", conclusion_.findings.size(), " cases"));
  }

  bool has_invalid_ = false;
};

}  // namespace

Exit check_case_files(const CheckArguments& arguments, const Settings& settings) {
  return CaseSession(arguments, settings).run();
}

}  // namespace qnpu::tool
