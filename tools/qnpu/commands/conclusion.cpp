#include "commands/conclusion.hpp"

#include <algorithm>

#include "common.hpp"
#include "qnpu/io/json.hpp"
#include "report/junit.hpp"

namespace qnpu::tool {
namespace {

std::vector<std::string> problems_of(const Conclusion& conclusion,
                                     const ReportArguments& arguments) {
  std::vector<std::string> problems = conclusion.problems;
  if (const std::size_t count = conclusion.unpaired.size();
      count > 0 && !arguments.allow_unpaired) {
    problems.push_back(
        joined(count, count == 1 ? " dump was" : " dumps were",
               " not checked, for want of a partner; say --allow-unpaired to go without"));
  }
  const auto counts = [](const Finding& finding) {
    return finding.report.elements() > 0 || finding.report.verdict == Verdict::invalid;
  };
  if (std::none_of(conclusion.findings.begin(), conclusion.findings.end(), counts)) {
    problems.push_back("nothing was checked: " + conclusion.if_empty);
  }
  return problems;
}

const Finding* first_failure(const std::vector<Finding>& findings, bool allows_unsupported) {
  const auto found = std::find_if(findings.begin(), findings.end(), [&](const Finding& finding) {
    return finding.needs_attention() && !(finding.is_unsupported && allows_unsupported);
  });
  return found == findings.end() ? nullptr : &*found;
}

std::size_t count_with_status(const std::vector<Finding>& findings, std::string_view status) {
  return static_cast<std::size_t>(
      std::count_if(findings.begin(), findings.end(),
                    [&](const Finding& finding) { return finding.status() == status; }));
}

/// The largest difference that passed by the tolerance alone.
double largest_tolerated(const std::vector<Finding>& findings) {
  double largest = 0;
  for (const Finding& finding : findings) {
    largest =
        std::max(largest, finding.report.verdict == Verdict::match ? finding.max_abs_diff() : 0);
  }
  return largest;
}

/// Such as "84 tensors: 80 match, 1 mismatch, 3 skipped."
std::string tally_of(const Conclusion& conclusion) {
  const std::vector<Finding>& findings = conclusion.findings;
  std::vector<std::string> counts;
  for (const char* status : finding_statuses) {
    if (const std::size_t count = count_with_status(findings, status); count > 0) {
      counts.push_back(joined(count, " ", status));
    }
  }
  const std::size_t samples =
      findings.empty() || !findings[0].samples ? 0 : findings[0].samples->count;
  std::string text = joined(findings.size(), " ", conclusion.noun, findings.size() == 1 ? "" : "s",
                            samples > 1 ? joined(" in ", samples, " samples") : "",
                            counts.empty() ? "" : ": ", comma_list(counts), ".");
  if (const double largest = largest_tolerated(findings); largest > 0) {
    text += " The largest difference that the tolerance let through is " +
            (largest == detail::highest<double> ? "not finite" : number_text(largest, 4)) + ".";
  }
  return text;
}

void print_summary_line(const Conclusion& conclusion, const Finding* first,
                        const std::vector<std::string>& problems, Exit exit, bool as_json) {
  std::string message = (exit == Exit::ok ? "Passed. " : "Failed. ") + tally_of(conclusion);
  const std::string cause = first != nullptr ? first->report.diagnosis.cause : "";
  if (first != nullptr) {
    message += joined(" The first to fail is ", first->title(),
                      cause.empty() ? "" : ", cause: ", cause, ".");
    if (first->follows_gap && first->report.verdict == Verdict::mismatch) {
      message += " The fault may lie in an earlier layer that has no dump.";
    }
  }
  message += problems.empty() ? "" : " Not all was compared: " + problems[0];
  if (!as_json) {
    print_line(printable(message));
    return;
  }
  JsonObject line;
  line.add("passed", exit == Exit::ok).add("exit", static_cast<int>(exit));
  line.add("total", conclusion.findings.size());
  for (const char* status : finding_statuses) {
    line.add(status, count_with_status(conclusion.findings, status));
  }
  double largest = 0;
  for (const Finding& finding : conclusion.findings) {
    largest = std::max(largest, finding.max_abs_diff());
  }
  line.add("unpaired", conclusion.unpaired.size()).add("max_abs_diff", largest);
  line.add("first_bad", JsonText{first != nullptr ? json_line(*first) : "null"});
  print_line(line.add("problems", problems).add("message", message).text());
}

}  // namespace

void ReportArguments::declare(std::vector<Parameter>& parameters) {
  parameters.insert(
      parameters.end(),
      {output_option("--html", &html, "Also write the report as one page, with heat maps"),
       output_option("--junit", &junit, "Also write it as JUnit XML, which CI systems show"),
       {"--summary", &summary, "", "Print only one line, which sums it up"},
       {"--require-all", &require_all, "", "Fail where a tensor has no dump"},
       {"--allow-unpaired", &allow_unpaired, "", "Do not fail on a dump that pairs with nothing"}});
}

Exit conclude(const Conclusion& conclusion, const ReportArguments& arguments,
              const Settings& settings) {
  const std::vector<Finding>& findings = conclusion.findings;
  const std::vector<std::string> problems = problems_of(conclusion, arguments);
  const Finding* first = first_failure(findings, arguments.allow_unsupported);
  const bool is_incomplete = !problems.empty() || count_with_status(findings, "invalid") > 0;
  const Exit exit =
      is_incomplete ? Exit::bad_input : (first != nullptr ? Exit::mismatch : Exit::ok);
  print_warnings(conclusion.unpaired);
  print_warnings(problems);
  if (arguments.summary) {
    print_summary_line(conclusion, first, problems, exit, settings.json);
  } else if (!settings.json && conclusion.prints_tally) {
    print_line(tally_of(conclusion));
  }

  std::vector<std::string> lead = conclusion.lead;
  lead.push_back(tally_of(conclusion));
  for (const std::vector<std::string>* sentences : {&conclusion.unpaired, &problems}) {
    const std::vector<std::string> shown = first_few(*sentences);
    lead.insert(lead.end(), shown.begin(), shown.end());
  }
  transcribe(conclusion.title, lead, findings, conclusion.figures);
  OutputFiles files(settings.replace);
  if (!arguments.html.empty()) {
    files.add(arguments.html, html_page(conclusion.title, lead, findings, conclusion.figures));
  }
  if (!arguments.junit.empty()) {
    files.add(arguments.junit,
              junit_report(conclusion.title, findings, problems, arguments.allow_unsupported));
  }
  files.commit();
  return exit;
}

Exit reporting_refusal(const ReportArguments& arguments, const std::function<Exit()>& run) {
  try {
    return run();
  } catch (const BadInput& error) {
    if (arguments.junit.empty()) {
      throw;
    }
    print_warning(error.what());
    // Not all inputs are known by now, so only qnpu's own report is replaced.
    write_file(arguments.junit, junit_report("qnpu", {}, {error.what()}, false), Replace::own);
    return Exit::bad_input;
  }
}

}  // namespace qnpu::tool
