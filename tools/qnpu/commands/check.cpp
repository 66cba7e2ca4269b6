// qnpu check: a kernel's outputs against an engine's arithmetic, for cases or for a whole model.
#include "commands/check.hpp"

#include <algorithm>

#include "qnpu/check/explain.hpp"
#include "qnpu/io/model_file.hpp"

namespace qnpu::tool {

CaseReport invalid_because(const std::string& reason) {
  CaseReport report;
  report.verdict = Verdict::invalid;
  report.message = reason;
  return report;
}

CheckSession::CheckSession(const CheckArguments& arguments, const Settings& settings)
    : arguments_(arguments),
      settings_(settings),
      options_{arguments.tolerance.tolerance(), {settings.isa, settings.executor}},
      dump_format_(arguments.dump_format.format()) {
  if (!arguments.element.empty() && arguments.element != "first") {
    element_ = within("--explain", [&] { return parse_dims(arguments.element); });
  }
}

void CheckSession::add_explanation(const Case& call, Finding& finding) const {
  const std::vector<Comparison>& outputs = finding.report.outputs;
  const bool differs = !outputs.empty() && !outputs[0].first.empty();
  if (arguments_.element.empty() || (!element_ && !differs)) {
    return;
  }
  const Dims at = element_ ? *element_ : outputs[0].first[0].coordinates;
  const Explanation explanation = require(explain(call, at, options_.run));
  finding.explanation = {"Element " + list_text(at) + ":"};
  for (const Explanation::Step& step : explanation.steps) {
    finding.explanation.push_back(step.label + ": " + step.value);
  }
  if (!explanation.corner.empty()) {
    finding.explanation.push_back(explanation.corner);
  }
}

Exit CheckSession::outcome() const {
  Exit worst = Exit::ok;
  for (const Finding& finding : findings_) {
    if (finding.report.verdict == Verdict::invalid) {
      return Exit::bad_input;
    }
    worst = finding.needs_attention() ? Exit::mismatch : worst;
  }
  return worst;
}

void CheckSession::write_page(const std::vector<std::string>& lead) const {
  const std::string title = "qnpu check " + comma_list(arguments_.files);
  transcribe(title, lead, findings_);
  if (!arguments_.html.empty()) {
    write_file(arguments_.html, html_page(title, lead, findings_), settings_.replace);
  }
}

Command check_command() {
  const auto arguments = std::make_shared<CheckArguments>();
  std::vector<Parameter> parameters = {
      {"files", &arguments->files, "FILE", "Case files, or one .tflite model", true},
      {"--input", &arguments->inputs, "[TENSOR=]FILE", "A model's input; once for each"},
      {"--dumps", &arguments->dumps, "DIR", "The layers' dumps, named by tensor index or name"},
      {"--map", &arguments->map, "FILE", "Lines of a tensor and its dump's file"},
      output_option("--html", &arguments->html,
                    "Also write the report as one page, with heat maps"),
      {"--explain", &arguments->element, "N,H,W,C",
       "Show each step of one element, or of the `first` that differs"},
      output_option("--export", &arguments->export_file, "Write a model's layer as a case file"),
      {"--tensor", &arguments->tensor, "TENSOR",
       "The layer to explain or export (the first that mismatches)"}};
  arguments->tolerance.declare(parameters);
  arguments->dump_format.declare(parameters);
  arguments->input_format.declare(parameters);
  return {"check",
          "Check a kernel's outputs, or a model's layer dumps, and name the cause of a mismatch",
          {"qnpu check conv.json --explain first",
           "qnpu check model.tflite --input picture.npy --dumps npu/ --html report.html",
           "qnpu check model.tflite --input picture.npy --dumps npu/ --tensor 9 --export bug.json"},
          parameters,
          [arguments](const Settings& settings) {
            const std::vector<std::string>& files = arguments->files;
            const auto model = std::find_if(files.begin(), files.end(), is_model_file);
            if (model != files.end() && files.size() > 1) {
              refuse(*model, ": a model is checked alone; its inputs and dumps follow --input and",
                     " --dumps");
            }
            return model != files.end() ? check_model_file(*arguments, settings)
                                        : check_case_files(*arguments, settings);
          }};
}

}  // namespace qnpu::tool
