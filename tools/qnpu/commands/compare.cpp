// qnpu compare: how two dumps differ, with no operator.
#include <cfloat>

#include "commands/arguments.hpp"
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
  std::string html;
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

Exit compare_files(const CompareArguments& arguments, const Settings& settings) {
  const PairDescription given = described_pair(arguments);
  const PairReport pair =
      compare_dumps(arguments.expected, arguments.actual, given, arguments.tolerance.tolerance());
  given.format.require_used();
  Finding finding{arguments.actual, pair.report};
  finding.shape = pair.shape;
  settings.json ? print_line(json_line(finding)) : print_finding(finding);
  if (!arguments.html.empty()) {
    const std::string title = joined("qnpu compare ", arguments.expected, " ", arguments.actual);
    write_file(arguments.html, html_page(title, {}, {finding}), settings.replace);
  }
  return passes(pair.report.verdict) ? Exit::ok : Exit::mismatch;
}

}  // namespace

Command compare_command() {
  const auto arguments = std::make_shared<CompareArguments>();
  std::vector<Parameter> parameters = {
      {"expected", &arguments->expected, "FILE", "The dump that is taken to be right", true},
      {"actual", &arguments->actual, "FILE", "The other; the --dump options describe it", true},
      {"--dtype", &arguments->dtype, "TYPE", "The tensor's type, where no file is .npy"},
      {"--shape", &arguments->shape, "N,H,W,C", "Its extents, where no file is .npy"},
      {"--layout", &arguments->layout, "NAME", "NHWC (the default) or NCHW"},
      {"--scale", &arguments->scale, "S", "Its scale; for floats, the size of one step"},
      {"--zero-point", &arguments->zero_point, "Z", "Its zero point (0)"},
      output_option("--html", &arguments->html,
                    "Also write the report as one page, with heat maps")};
  arguments->tolerance.declare(parameters);
  arguments->dump_format.declare(parameters);
  return {"compare",
          "Show how and where two dumps of one tensor differ",
          {"qnpu compare expected.npy npu.bin --dump-layout NCHW",
           "qnpu compare a.raw b.txt --dtype int8 --shape 1,56,56,24 --tolerance 1"},
          parameters,
          [arguments](const Settings& settings) { return compare_files(*arguments, settings); },
          /*takes_engine=*/false};
}

}  // namespace qnpu::tool
