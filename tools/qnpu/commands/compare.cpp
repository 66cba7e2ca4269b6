// qnpu compare: how two dumps differ, with no operator.
#include "commands/arguments.hpp"
#include "qnpu/io/elements.hpp"
#include "qnpu/io/limits.hpp"
#include "report/findings.hpp"

namespace qnpu::tool {
namespace {

struct CompareArguments {
  std::string expected;
  std::string actual;
  std::string dtype;
  std::string shape;
  std::string layout;
  double scale = 0;
  std::int64_t zero_point = 0;
  std::string html;
  ToleranceArguments tolerance;
  FormatArguments dump_format{"--dump"};
};

/// The computable type that holds a file's values.
DType working_type(const Stored& stored) {
  const DType dtype = stored.values.info().dtype;
  if (dtype <= DType::float32) {
    return dtype;
  }
  const bool is_whole_text =
      stored.form == Stored::Form::numbers && !first_misfit(stored.values, DType::int64);
  return is_float(dtype) && !is_whole_text ? DType::float32 : DType::int64;
}

DType common_type(const Stored& first, const Stored& second) {
  using Form = Stored::Form;
  for (const Stored* stored : {&first, &second}) {
    if (stored->form == Form::array) {
      return working_type(*stored);
    }
  }
  for (const Stored* stored : {&first, &second}) {
    if (stored->form == Form::bytes || stored->form == Form::hex) {
      refuse("neither file states the type of its elements; give --dtype");
    }
  }
  return is_float(working_type(first)) || is_float(working_type(second)) ? DType::float32
                                                                         : DType::int64;
}

Shape common_shape(const Stored& first, const Stored& second, DType dtype,
                   bool second_is_as_first) {
  if (first.form == Stored::Form::array) {
    return first.values.info().shape;
  }
  if (second.form == Stored::Form::array && second_is_as_first) {
    return second.values.info().shape;
  }
  const bool is_bytes =
      first.form == Stored::Form::bytes ||
      (first.form == Stored::Form::hex && !first_misfit(first.values, DType::uint8));
  return {first.values.elements() / (is_bytes ? size_of(dtype) : 1)};
}

TensorInfo compared_info(const CompareArguments& arguments, const Stored& first,
                         const Stored& second) {
  TensorInfo info;
  info.dtype =
      arguments.dtype.empty() ? common_type(first, second) : unpacked_dtype_named(arguments.dtype);
  const bool has_own_order = !arguments.dump_format.layout.empty();
  info.shape = arguments.shape.empty()
                   ? common_shape(first, second, info.dtype, !has_own_order)
                   : within("--shape", [&] { return parse_dims(arguments.shape); });
  if (has_own_order && info.shape.rank() != 4) {
    refuse("--dump-layout needs four axes, and the shape is ", shape_text(info.shape),
           "; give --shape");
  }
  if (!arguments.layout.empty() && arguments.layout != "NHWC" && arguments.layout != "NCHW") {
    refuse("--layout is ", excerpt(arguments.layout), ", and must be NHWC or NCHW");
  }
  info.layout = parse_layout(arguments.layout).value_or(Layout::any);
  if (arguments.scale != 0) {
    info.quant = {static_cast<float>(arguments.scale),
                  detail::saturate<std::int32_t>(arguments.zero_point)};
  } else if (arguments.dump_format.is_real) {
    refuse("--dump-real needs the --scale and --zero-point to quantize with");
  }
  require(check_info("compare", "the tensor", info));
  return info;
}

Exit compare_dumps(const CompareArguments& arguments, const Settings& settings) {
  const Stored first = read_stored(arguments.expected);
  const Stored second = read_stored(arguments.actual);
  const TensorInfo info = compared_info(arguments, first, second);
  const DumpFormat format = arguments.dump_format.format();
  const Dump expected = within(arguments.expected, [&] { return conform(first, info); });
  const Dump actual = within(arguments.actual, [&] { return conform(second, info, format); });
  if (info.shape.elements() == 0) {
    refuse(arguments.expected, ": it holds no elements, so nothing is compared");
  }
  Finding finding{arguments.actual};
  finding.shape = info.shape;
  CaseReport& report = finding.report;
  const double step = static_cast<double>(info.quant.scale());
  report.outputs = {require(compare(expected.tensor.view(), actual.tensor.view(), step))};
  const bool passes = report.outputs[0].passes(arguments.tolerance.tolerance());
  report.verdict = passes ? Verdict::match : Verdict::mismatch;
  report.message = passes ? summary_of(report) : summary_of(report.outputs[0]);
  for (const std::string& note : {expected.note, actual.note}) {
    report.message += note.empty() ? "" : " (" + note + ")";
  }
  settings.json ? print_line(json_line(finding)) : print_finding(finding);
  if (!arguments.html.empty()) {
    const std::string title = joined("qnpu compare ", arguments.expected, " ", arguments.actual);
    write_file(arguments.html, html_page(title, {}, {finding}), settings.replace);
  }
  return passes ? Exit::ok : Exit::mismatch;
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
          [arguments](const Settings& settings) { return compare_dumps(*arguments, settings); },
          /*takes_engine=*/false};
}

}  // namespace qnpu::tool
