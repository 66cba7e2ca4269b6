// qnpu compare: how two dumps differ, with no operator.
#include <algorithm>
#include <cfloat>

#include "commands/arguments.hpp"
#include "commands/conclusion.hpp"
#include "qnpu/io/dump_list.hpp"
#include "qnpu/io/dump_pair.hpp"
#include "report/findings.hpp"

namespace qnpu::tool {
namespace {

struct CompareArguments {
  std::string expected;
  std::string actual;
  std::string dtype;
  std::string shape;
  std::string layout;
  static constexpr double no_scale = HUGE_VAL;
  double scale = no_scale;
  std::int64_t zero_point = 0;
  ReportArguments report;
  ToleranceArguments tolerance;
  FormatArguments dump_format{"--dump"};
};

PairDescription described_pair(const CompareArguments& arguments) {
  PairDescription given;
  given.format = arguments.dump_format.format();
  if (!arguments.dtype.empty()) {
    given.dtype = unpacked_dtype_named(arguments.dtype);
  }
  if (!arguments.shape.empty()) {
    given.shape = within("--shape", [&] { return parse_dims(arguments.shape); });
  }
  if (!arguments.layout.empty() && arguments.layout != "NHWC" && arguments.layout != "NCHW") {
    refuse("--layout is ", excerpt(arguments.layout), ", and must be NHWC or NCHW");
  }
  given.layout = parse_layout(arguments.layout).value_or(Layout::any);
  if (arguments.scale == CompareArguments::no_scale) {
    if (given.format.is_real || arguments.zero_point != 0) {
      refuse(given.format.is_real ? "--dump-real" : "--zero-point", " needs --scale");
    }
    return given;
  }
  if (!(arguments.scale > 0 && arguments.scale <= FLT_MAX)) {
    refuse("--scale is ", arguments.scale, ", and must be a positive float32");
  }
  given.quant = {static_cast<float>(arguments.scale),
                 detail::saturate<std::int32_t>(arguments.zero_point)};
  return given;
}

/// A folder, or an archive of several arrays.
bool holds_several_dumps(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) ||
         (file_of(path) == path && extension_of(path) == ".npz" && list_dumps(path).size() > 1);
}

Finding compared_pair(const std::string& label, const Path& expected, const Path& actual,
                      const PairDescription& given, const Tolerance& tolerance) {
  const PairReport pair = compare_dumps(expected, actual, given, tolerance);
  Finding finding{label, pair.report};
  finding.shape = pair.shape;
  return finding;
}

/// Files pair by their paths within the folders, without their extensions.
void compare_folders(const CompareArguments& arguments, const PairDescription& given,
                     Conclusion& conclusion) {
  const Tolerance tolerance = arguments.tolerance.tolerance();
  const MatchedDumps matched = match_dumps(list_dumps(arguments.expected),
                                           list_dumps(arguments.actual), /*by_last_number=*/false);
  for (const auto& [expected, actual] : matched.pairs) {
    show_progress(joined("pair ", conclusion.findings.size() + 1, " of ", matched.pairs.size()));
    try {
      if (may_be_dump(expected.path) || may_be_dump(actual.path)) {
        conclusion.findings.push_back(
            compared_pair(expected.key, expected.path, actual.path, given, tolerance));
      }
    } catch (const BadInput& error) {
      conclusion.findings.push_back(
          {expected.key, {Verdict::invalid, error.what(), {}, {}, {}, {}}});
      print_warning(joined(error.what(), " (in ", excerpt(expected.key), ")"));
    }
  }
  const auto add_unpaired = [](const std::vector<FoundDump>& lone, const std::string& other,
                               std::vector<std::string>& sentences) {
    for (const FoundDump& dump : lone) {
      if (may_be_dump(dump.path)) {
        sentences.push_back(joined(dump.path.string(), " has no partner in ", other));
      }
    }
  };
  add_unpaired(matched.only_first, arguments.actual,
               arguments.report.require_all ? conclusion.problems : conclusion.unpaired);
  add_unpaired(matched.only_second, arguments.expected, conclusion.unpaired);
  conclusion.if_empty = "no two dumps with elements have the same name";
}

Exit compare_files(const CompareArguments& arguments, const Settings& settings) {
  PairDescription given = described_pair(arguments);
  Conclusion conclusion{
      joined("qnpu compare ", arguments.expected, " ", arguments.actual), "dump", {}};
  std::vector<Finding>& findings = conclusion.findings;
  given.is_one_of_many =
      holds_several_dumps(arguments.expected) && holds_several_dumps(arguments.actual);
  if (given.is_one_of_many) {
    compare_folders(arguments, given, conclusion);
  } else if (arguments.report.allow_unpaired) {
    refuse("--allow-unpaired is for two folders");
  } else {
    findings = {compared_pair(arguments.actual, arguments.expected, arguments.actual, given,
                              arguments.tolerance.tolerance())};
    conclusion.prints_tally = false;
  }
  const auto is_invalid = [](const Finding& finding) {
    return finding.report.verdict == Verdict::invalid;
  };
  if (!findings.empty() && std::none_of(findings.begin(), findings.end(), is_invalid)) {
    given.format.require_used();
  }
  for (const Finding& finding : findings) {
    const bool is_shown = settings.json || !given.is_one_of_many ||
                          (finding.is_worth_showing() && !is_invalid(finding));
    if (is_shown && !arguments.report.summary) {
      settings.json ? print_line(json_line(finding)) : print_finding(finding);
    }
  }
  return conclude(conclusion, arguments.report, settings);
}

}  // namespace

Command compare_command() {
  const auto arguments = std::make_shared<CompareArguments>();
  std::vector<Parameter> parameters = {
      {"expected", &arguments->expected, "FILE",
       "The dump, or folder of dumps, that is taken to be right", true},
      {"actual", &arguments->actual, "FILE", "The other; the --dump options describe it", true},
      {"--dtype", &arguments->dtype, "TYPE", "The tensor's type, where no file is .npy"},
      {"--shape", &arguments->shape, "N,H,W,C", "Its extents, where no file is .npy"},
      {"--layout", &arguments->layout, "NAME", "NHWC (the default) or NCHW"},
      {"--scale", &arguments->scale, "S", "Its scale; for floats, the size of one step"},
      {"--zero-point", &arguments->zero_point, "Z", "Its zero point (0)"}};
  arguments->report.declare(parameters);
  arguments->tolerance.declare(parameters);
  arguments->dump_format.declare(parameters);
  return {"compare",
          "Show how and where two dumps of one tensor differ, or two folders of them",
          {"qnpu compare expected.npy npu.bin --dump-layout NCHW",
           "qnpu compare a.raw b.txt --dtype int8 --shape 1,56,56,24 --tolerance 1",
           "qnpu compare expected/ npu/ --junit report.xml"},
          parameters,
          [arguments](const Settings& settings) {
            return reporting_refusal(arguments->report,
                                     [&] { return compare_files(*arguments, settings); });
          },
          /*takes_engine=*/false};
}

}  // namespace qnpu::tool
