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

CheckSession::CheckSession(const CheckArguments& arguments, const Settings& settings,
                           const std::string& noun)
    : arguments_(arguments),
      settings_(settings),
      options_{arguments.tolerance.tolerance(), {settings.isa, settings.executor}},
      dump_format_(arguments.dump_format.format()),
      conclusion_{"qnpu check " + comma_list(arguments.files), noun, {}} {
  if (arguments.report.summary && !arguments.element.empty() && arguments.report.html.empty()) {
    refuse("--summary prints one line, which has no room for --explain");
  }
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

void CheckSession::refuse_model_options() const {
  for (const auto& [option, is_given] :
       {std::pair("--input and its options",
                  !arguments_.inputs.empty() || arguments_.input_format.is_given()),
        std::pair("--dumps, --map and --numbered-by",
                  !(arguments_.dumps + arguments_.map + arguments_.numbering).empty()),
        std::pair("--tensor and --export", !(arguments_.tensor + arguments_.export_file).empty()),
        std::pair(
            "--accumulated and its options",
            arguments_.accumulated || !(arguments_.float_dumps + arguments_.float_model).empty()),
        std::pair("--allow-unsupported and --allow-unpaired",
                  arguments_.report.allow_unsupported || arguments_.report.allow_unpaired)}) {
    if (is_given) {
      refuse(arguments_.files[0], ": it is no model, which ", option, " need");
    }
  }
}

Command check_command() {
  const auto arguments = std::make_shared<CheckArguments>();
  std::vector<Parameter> parameters = {
      {"files", &arguments->files, "FILE", "Case files, one model, or .npz archives with --format",
       true},
      {"--format", &arguments->format, "NAME", "The archives' number format or packed layout"},
      {"--block", &arguments->block, "N", "The elements that share a scale in it (its own)"},
      {"--input", &arguments->inputs, "[TENSOR=]FILE",
       "A model's input, or a folder of samples of it; once for each"},
      {"--dumps", &arguments->dumps, "DIR", "The layers' dumps, named by tensor index or name"},
      {"--map", &arguments->map, "FILE", "Lines of a tensor and its dump's file"},
      {"--numbered-by", &arguments->numbering, "WHAT",
       "What the dumps' numbers count: tensor, operator or operator-from-1"},
      {"--explain", &arguments->element, "N,H,W,C",
       "Show each step of one element, or of the `first` that differs"},
      output_option("--export", &arguments->export_file, "Write a model's layer as a case file"),
      {"--tensor", &arguments->tensor, "TENSOR",
       "The layer to explain or export (the first that mismatches)"},
      {"--accumulated", &arguments->accumulated, "",
       "Also show how the error grows when it is carried from layer to layer"},
      {"--float-dumps", &arguments->float_dumps, "DIR",
       "A float model's dumps, to measure it against"},
      {"--float-model", &arguments->float_model, "FILE",
       "The model whose tensors those are named after"},
      {"--allow-unsupported", &arguments->report.allow_unsupported, "",
       "Do not fail on an operator that is not supported"}};
  arguments->report.declare(parameters);
  arguments->tolerance.declare(parameters);
  arguments->dump_format.declare(parameters);
  arguments->input_format.declare(parameters);
  return {"check",
          "Check a kernel's outputs, or a model's layer dumps, and name the cause of a mismatch",
          {"qnpu check conv.json --explain first",
           "qnpu check kernel.npz --format mxfp4 --engine torchao",
           "qnpu check model.tflite --input picture.npy --dumps npu/ --html report.html",
           "qnpu check model.tflite --input picture.npy --dumps npu/ --tensor 9 --export bug.json",
           "qnpu check model.tflite --input pictures/ --dumps npu/ --junit report.xml --summary"},
          parameters,
          [arguments](const Settings& settings) {
            const std::vector<std::string>& files = arguments->files;
            if (!arguments->format.empty()) {
              return reporting_refusal(arguments->report,
                                       [&] { return check_format_files(*arguments, settings); });
            }
            if (arguments->block != 0 || extension_of(files[0]) == ".npz") {
              refuse(files[0], ": say which number format it holds, with --format");
            }
            const auto model = std::find_if(files.begin(), files.end(), is_model_file);
            if (model != files.end() && files.size() > 1) {
              refuse(*model, ": a model is checked alone; its inputs and dumps follow --input and",
                     " --dumps");
            }
            return reporting_refusal(arguments->report, [&] {
              return model != files.end() ? check_model_file(*arguments, settings)
                                          : check_case_files(*arguments, settings);
            });
          },
          true,
          [arguments] { return !arguments->format.empty(); }};
}

}  // namespace qnpu::tool
