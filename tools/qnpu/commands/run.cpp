// qnpu run: computes the outputs of a case, or every tensor of a model.
#include <algorithm>
#include <chrono>

#include "commands/run.hpp"
#include "qnpu/check/output_layout.hpp"
#include "qnpu/io/case_file.hpp"
#include "qnpu/io/dump_writer.hpp"
#include "qnpu/io/json.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/model/text.hpp"
#include "report/idle_rounding.hpp"

namespace qnpu::tool {
namespace {

/// A case as a model of one layer, whose weights are constants.
Model model_of(const Case& call) {
  Model model{{}, {{call.op}}, {}, {}, call.engine, call.lists};
  for (const Tensor& input : call.inputs) {
    model.layers[0].inputs.push_back(model.tensors.size());
    model.tensors.push_back({"", input});
  }
  for (const Tensor& output : call.outputs) {
    model.outputs.push_back(model.tensors.size());
    model.tensors.push_back({"", output});
  }
  model.layers[0].outputs = model.outputs;
  return model;
}

std::string output_line(const std::string& title, const Tensor& tensor) {
  constexpr std::int64_t shown = 8;
  std::vector<std::string> values;
  std::int64_t largest = 0;
  for (std::int64_t i = 0; i < tensor.elements(); ++i) {
    largest = tensor.get(i) > tensor.get(largest) ? i : largest;
    if (i < shown) {
      values.push_back(number_text(tensor.get(i)));
    }
  }
  return joined(title, ": ", name(tensor.info().dtype), " ", shape_text(tensor.info().shape), " [",
                comma_list(values),
                tensor.elements() > shown ? joined(", ...], largest at ", largest) : "]");
}

class CaseRunner {
 public:
  CaseRunner(const RunArguments& arguments, const Settings& settings)
      : arguments_(arguments), settings_(settings) {}

  Exit run() {
    if (!arguments_.inputs.empty() || arguments_.input_format.is_given()) {
      refuse(arguments_.file, ": the --input options are for a model; a case describes its inputs");
    }
    if (arguments_.profile || arguments_.allow_unsupported) {
      refuse(arguments_.file, ": --profile and --allow-unsupported are for a model");
    }
    std::vector<CaseEntry> entries;
    for_each_case(arguments_.file, {CaseData::inputs, settings_.engine, settings_.rounding},
                  [&](const CaseEntry& entry) { entries.push_back(entry); });
    Exit outcome = Exit::ok;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      try {
        const Path out = arguments_.out;
        run_entry(entries[i], entries.size() > 1 ? out / std::to_string(i) : out);
      } catch (const BadInput& error) {
        print_warning(entries[i].place + ": " + error.what());
        outcome = Exit::bad_input;
      }
    }
    idle_rounding_.warn();
    return outcome;
  }

 private:
  void run_entry(const CaseEntry& entry, const Path& folder) {
    if (!entry.call) {
      refuse(entry.error);
    }
    const Model model = model_of(*entry.call);
    ModelPlan plan = require(ModelPlan::create(model, {{settings_.isa, settings_.executor}, true}));
    if (!entry.note.empty()) {
      print_warning(entry.note);
    }
    if (const char* doubt = detail::layout_doubt(*entry.call)) {
      print_warning(entry.place + ": " + doubt);
    }
    if (entry.rounding) {
      idle_rounding_.add(*entry.call);
    }
    const double best = best_microseconds(plan, arguments_.repeat);
    OutputFiles files(settings_.replace);
    for (std::size_t i = 0; i < model.outputs.size(); ++i) {
      const Tensor& output = plan.tensor(model.outputs[i]);
      if (!arguments_.out.empty()) {
        add_npy(files, folder / joined(i, ".npy"), output);
      }
      print_run_output(joined("output ", i), output, settings_);
    }
    files.commit();
    print_run_time(entry.name, best, arguments_.repeat, settings_);
  }

  const RunArguments& arguments_;
  const Settings& settings_;
  IdleRounding idle_rounding_;
};

}  // namespace

double best_microseconds(ModelPlan& plan, std::int64_t repeat) {
  using Clock = std::chrono::steady_clock;
  auto best = Clock::duration::max();
  for (std::int64_t i = 0; i < repeat; ++i) {
    plan.reset_state();
    const auto start = Clock::now();
    require(plan.run());
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double, std::micro>(best).count();
}

void print_run_output(const std::string& title, const Tensor& tensor, const Settings& settings) {
  if (!settings.json && tensor.has_data()) {
    print_line(output_line(title, tensor));
  }
}

void print_run_time(const std::string& label, double best, std::int64_t repeat,
                    const Settings& settings) {
  const char* isa = name(require(resolve_isa("--isa", settings.isa)));
  if (settings.json) {
    JsonObject line;
    line.add("name", label).add("best_us", best).add("repeat", repeat);
    print_line(line.add("isa", isa).text());
  } else {
    print_line(joined(printable(label), ": ", number_text(best, 6), " us on ", isa,
                      repeat > 1 ? joined(", best of ", repeat) : ""));
  }
}

Command run_command() {
  const auto arguments = std::make_shared<RunArguments>();
  std::vector<Parameter> parameters = {
      {"file", &arguments->file, "FILE", "A model or a case file", true},
      {"--input", &arguments->inputs, "[TENSOR=]FILE",
       "A model's input, or a folder of samples of it; once for each"},
      {"--out", &arguments->out, "DIR", "Write each operator output there as INDEX.npy"},
      {"--repeat", &arguments->repeat, "N", "Run this often, and report the best time (1)"},
      {"--profile", &arguments->profile, "", "Also show the time of each layer"},
      {"--allow-unsupported", &arguments->allow_unsupported, "",
       "Do not fail on an operator that is not supported"}};
  arguments->input_format.declare(parameters);
  return {"run",
          "Compute a model's tensors or a case's outputs, and time them",
          {"qnpu run model.tflite --input picture.npy --out expected",
           "qnpu run model.tflite --input picture.npy --repeat 100 --profile",
           "qnpu run case.json --out expected"},
          parameters,
          [arguments](const Settings& settings) {
            if (arguments->repeat < 1) {
              refuse("--repeat is ", arguments->repeat, ", and must be at least 1");
            }
            return is_model_file(arguments->file) ? run_model_file(*arguments, settings)
                                                  : CaseRunner(*arguments, settings).run();
          }};
}

}  // namespace qnpu::tool
