#include "report/junit.hpp"

#include <map>

#include "report/markup.hpp"

namespace qnpu::tool {
namespace {

/// JUnit's element for what became of it, which is empty for a pass.
std::string junit_outcome(const Finding& finding, bool allows_unsupported) {
  const Verdict verdict = finding.report.verdict;
  if (verdict == Verdict::invalid) {
    return "error";
  }
  if (verdict == Verdict::mismatch || (finding.is_unsupported && !allows_unsupported)) {
    return "failure";
  }
  return passes(verdict) ? "" : "skipped";
}

}  // namespace

std::string junit_report(const std::string& title, const std::vector<Finding>& findings,
                         const std::vector<std::string>& problems, bool allows_unsupported) {
  std::string tests;
  std::map<std::string, std::size_t> counts;
  const auto add_test = [&](const std::string& label, const std::string& outcome,
                            const std::string& message, const std::vector<std::string>& details) {
    ++counts[outcome];
    tests += joined(R"(    <testcase classname=")", escaped(title), R"(" name=")", escaped(label),
                    "\">");
    if (!outcome.empty()) {
      tests += joined('<', outcome, R"( message=")", escaped(message), "\">", escaped(message));
      for (const std::string& line : details) {
        tests += '\n' + escaped(line);
      }
      tests += "</" + outcome + '>';
    }
    tests += "</testcase>\n";
  };
  for (const Finding& finding : findings) {
    add_test(finding.title(), junit_outcome(finding, allows_unsupported), finding.report.message,
             details_of(finding.report));
  }
  for (const std::string& problem : problems) {
    add_test(joined("everything is compared (", &problem - problems.data() + 1, ")"), "error",
             problem, {});
  }
  const std::string totals =
      joined(R"( name=")", escaped(title), R"(" tests=")", findings.size() + problems.size(),
             R"(" failures=")", counts["failure"], R"(" errors=")", counts["error"],
             R"(" skipped=")", counts["skipped"], "\">\n");
  return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites" + totals + "  <testsuite" +
         totals + tests + "  </testsuite>\n</testsuites>\n";
}

}  // namespace qnpu::tool
