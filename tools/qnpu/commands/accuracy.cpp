#include "commands/accuracy.hpp"

#include "common.hpp"
#include "qnpu/io/files.hpp"
#include "report/markup.hpp"

namespace qnpu::tool {
namespace {

Exit run_accuracy(const AccuracyArguments& arguments, const Settings& settings) {
  if (!arguments.model.empty() &&
      arguments.model.find_first_not_of("0123456789.e-") == std::string::npos) {
    refuse(arguments.model, " is no model; for a scale, say --scale ", arguments.model);
  }
  if (arguments.weights.empty() && (!arguments.formats.empty() || !arguments.tensors.empty())) {
    refuse("--format and --tensors need --formats WEIGHTS");
  }
  const AccuracyStudy study = !arguments.weights.empty() ? study_formats(arguments, settings)
                              : arguments.model.empty()  ? study_scales(arguments, settings)
                                                         : study_model(arguments, settings);
  OutputFiles files(settings.replace);
  if (!arguments.csv.empty()) {
    files.add(arguments.csv, csv_of(study.records));
  }
  if (!arguments.svg.empty()) {
    files.add(arguments.svg, svg_of(study.plot));
  }
  files.commit();
  if (Transcript* transcript = Transcript::current()) {
    for (const Record& record : study.records) {
      transcript->records.push_back(record.json());
    }
    transcript->html = "<pre>" + escaped(study.text) + "</pre>" + svg_of(study.plot);
  }
  if (!settings.json) {
    print_line(study.text);
    return study.outcome;
  }
  for (const Record& record : study.records) {
    print_line(record.json());
  }
  return study.outcome;
}

}  // namespace

std::vector<Metric> accuracy_metrics() {
  return {
      {"misrounded",
       {"misrounded_share", "share", Shown::percent},
       {"Share not correctly rounded", true, true}},
      {"max-error", {"max_error", "max\nerror", Shown::steps}, {"Largest error, in steps"}},
      {"mean-error", {"mean_error", "mean\nerror", Shown::signed_steps}, {"Mean error, in steps"}},
      {"rms-error", {"rms_error", "RMS\nerror", Shown::steps}, {"RMS error, in steps"}},
      {"drift", {"drift", "drift", Shown::signed_steps}, {"Drift in magnitude, in steps"}}};
}

Metric metric_named(const std::string& text, const std::vector<Metric>& metrics) {
  std::vector<std::string> names;
  for (const Metric& metric : metrics) {
    if (text.empty() || text == metric.name) {
      return metric;
    }
    names.emplace_back(metric.name);
  }
  refuse("--metric: unknown figure ", excerpt(text), "; here they are ", comma_list(names));
}

void add_accuracy(Record& record, const std::optional<Accuracy>& accuracy) {
  const Accuracy counts = accuracy.value_or(Accuracy{});
  record.add("accumulators", counts.accumulators).add("misrounded", counts.misrounded);
  for (const auto& [key, figure] :
       {std::pair("misrounded_share", &Accuracy::misrounded_share),
        std::pair("max_error", &Accuracy::max_error),
        std::pair("mean_error", &Accuracy::mean_error),
        std::pair("rms_error", &Accuracy::rms_error), std::pair("drift", &Accuracy::drift)}) {
    record.add_real(key, accuracy ? std::optional(counts.*figure) : std::nullopt);
  }
  record.add("ties", counts.ties.total).add("tie_rule", counts.ties.rule());
}

Command accuracy_command() {
  const auto typed = std::make_shared<AccuracyArguments>();
  Command command{
      "accuracy",
      "Compare the rounding schemes at a scale or on a model, or number formats on weights",
      {"qnpu accuracy --scale 0.3", "qnpu accuracy --scale 0.003 --against double_round",
       "qnpu accuracy --sweep 1e-5:1 --spread 0.01 --csv scales.csv --svg scales.svg",
       "qnpu accuracy --scale 0.003 --bits 8:31 --rounding single_round",
       "qnpu accuracy model.tflite --input input.npy --svg layers.svg",
       "qnpu accuracy --formats model.safetensors --svg formats.svg"},
      {{"model", &typed->model, "MODEL", "A .tflite file, in place of a scale"},
       {"--input", &typed->inputs, "[TENSOR=]FILE",
        "The model's input, once for each (seeded noise)"},
       {"--scale", &typed->scales, "S", "input x weights / output; may be repeated"},
       {"--sweep", &typed->sweep, "LOW:HIGH[:N]", "N scales in equal ratios (25)"},
       {"--dtype", &typed->dtype, "TYPE", "The output: int8, uint8 or int16 (int8)"},
       {"--zero-point", &typed->zero_point, "Z", "The output's zero point (0)"},
       {"--rule", &typed->rule, "NAME", "How the multiplier is made (q31, or the engine's)"},
       {"--bits", &typed->bits, "N|LOW:HIGH", "A multiplier of 8 to 31 bits, in place of a rule"},
       {"--truncated", &typed->truncated, "", "Cut those bits off, and do not round them"},
       {"--spread", &typed->spread, "SHARE", "Average over 200 scales this near, such as 0.01"},
       {"--against", &typed->against, "SCHEME[:RULE|:BITS]",
        "Also count disagreements with this, or with an engine"},
       {"--metric", &typed->metric, "NAME",
        "What a sweep's table and a plot show: misrounded, max-error, mean-error, rms-error, "
        "drift; for a model also differing, alone, max-difference, rms-difference"},
       {"--formats", &typed->weights, "WEIGHTS",
        "Compare the number formats on a .npy, .npz or .safetensors file"},
       {"--format", &typed->formats, "NAME[:ENGINE]", "Only this format; may be repeated"},
       {"--tensors", &typed->tensors, "TEXT", "Only the tensors whose names hold this"},
       output_option("--csv", &typed->csv, "Write every figure"),
       output_option("--svg", &typed->svg, "Write a plot")},
      [typed](const Settings& settings) { return run_accuracy(*typed, settings); }};
  typed->input_format.declare(command.parameters);
  command.is_about_formats = [typed] { return !typed->weights.empty(); };
  return command;
}

}  // namespace qnpu::tool
