// qnpu run: computes the outputs of a case, or every tensor of a model.
#include <algorithm>
#include <chrono>
#include <cstring>

#include "commands/arguments.hpp"
#include "qnpu/check/output_layout.hpp"
#include "qnpu/io/case_file.hpp"
#include "qnpu/io/dump_writer.hpp"
#include "qnpu/io/json.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/io/model_inputs.hpp"
#include "qnpu/model/plan.hpp"
#include "qnpu/model/text.hpp"
#include "report/idle_rounding.hpp"

namespace qnpu::tool {
namespace {

struct RunArguments {
  std::string file;
  std::vector<std::string> inputs;
  std::string out;
  std::int64_t repeat = 1;
  FormatArguments input_format{"--input"};
};

/// A case as a model of one layer, whose weights are constants.
LoadedModel model_of(const Case& call) {
  LoadedModel loaded{{{}, {{call.op}}, {}, {}, call.engine, call.lists}, {}, {}};
  Model& model = loaded.model;
  for (const Tensor& input : call.inputs) {
    model.layers[0].inputs.push_back(model.tensors.size());
    model.tensors.push_back({"", input});
  }
  for (const Tensor& output : call.outputs) {
    model.outputs.push_back(model.tensors.size());
    model.tensors.push_back({"", output});
  }
  model.layers[0].outputs = model.outputs;
  return loaded;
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

class Runner {
 public:
  Runner(const RunArguments& arguments, const Settings& settings)
      : arguments_(arguments), settings_(settings) {}

  Exit run_model() {
    LoadedModel loaded =
        load_model(arguments_.file, arguments_.inputs, arguments_.input_format.format());
    const Model& model = loaded.model;
    loaded.model.engine = settings_.engine_or();
    if (report_unsupported(model)) {
      return Exit::mismatch;
    }
    require_inputs(loaded);
    std::for_each(loaded.notes.begin(), loaded.notes.end(), print_warning);
    std::size_t failed = model.layers.size();
    Result<ModelPlan> plan = filled_plan(loaded, false, &failed);
    if (!plan) {
      const bool has_layer = failed < model.layers.size();
      print_warning(joined(arguments_.file,
                           has_layer ? ": " + layer_title(model.layers[failed]) : "", ": ",
                           plan.status().message()));
      return plan.status().code() == Code::unsupported ? Exit::mismatch : Exit::bad_input;
    }
    if (settings_.rounding) {
      idle_rounding_.add(model);
      idle_rounding_.warn();
    }
    const double best = best_microseconds(*plan);
    if (!arguments_.out.empty()) {
      write_every_tensor(loaded);
    }
    for (const std::size_t index : model.outputs) {
      print_output(joined("tensor ", index), plan->tensor(index));
    }
    print_timing(arguments_.file, best);
    return Exit::ok;
  }

  Exit run_cases() {
    if (!arguments_.inputs.empty() || arguments_.input_format.is_given()) {
      refuse(arguments_.file, ": the --input options are for a model; a case describes its inputs");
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
  bool report_unsupported(const Model& model) const {
    bool found = false;
    for (const Layer& layer : model.layers) {
      if (!layer.op) {
        const std::string& reason = layer.unsupported_reason;
        print_warning(joined(arguments_.file, ": ", layer_title(layer), " is not supported",
                             reason.empty() ? "" : ": ", reason));
        found = true;
      }
    }
    return found;
  }

  Result<ModelPlan> filled_plan(const LoadedModel& loaded, bool keep_all,
                                std::size_t* failed = nullptr) const {
    Result<ModelPlan> plan =
        ModelPlan::create(loaded.model, {{settings_.isa, settings_.executor}, keep_all}, failed);
    for (std::size_t i = 0; plan && i < loaded.model.inputs.size(); ++i) {
      const std::size_t index = loaded.model.inputs[i];
      const Tensor& input = loaded.values[index];
      std::memcpy(plan->mutable_view(index).data, input.data(),
                  static_cast<std::size_t>(input.bytes()));
    }
    return plan;
  }

  double best_microseconds(ModelPlan& plan) const {
    using Clock = std::chrono::steady_clock;
    auto best = Clock::duration::max();
    for (std::int64_t i = 0; i < arguments_.repeat; ++i) {
      const auto start = Clock::now();
      require(plan.run());
      best = std::min(best, Clock::now() - start);
    }
    return std::chrono::duration<double, std::micro>(best).count();
  }

  void write_every_tensor(const LoadedModel& loaded) const {
    OutputFiles files(settings_.replace);
    ModelPlan plan = require(filled_plan(loaded, true));
    require(plan.run());
    for (const Layer& layer : loaded.model.layers) {
      for (const std::size_t index : layer.outputs) {
        if (!loaded.model.tensors[index].is_internal) {
          add_npy(files, Path(arguments_.out) / joined(index, ".npy"), plan.tensor(index));
        }
      }
    }
    files.commit();
  }

  void run_entry(const CaseEntry& entry, const Path& folder) {
    if (!entry.call) {
      refuse(entry.error);
    }
    const LoadedModel loaded = model_of(*entry.call);
    ModelPlan plan = require(filled_plan(loaded, true));
    if (!entry.note.empty()) {
      print_warning(entry.note);
    }
    if (const char* doubt = detail::layout_doubt(*entry.call)) {
      print_warning(entry.place + ": " + doubt);
    }
    if (entry.rounding) {
      idle_rounding_.add(*entry.call);
    }
    const double best = best_microseconds(plan);
    OutputFiles files(settings_.replace);
    for (std::size_t i = 0; i < loaded.model.outputs.size(); ++i) {
      const Tensor& output = plan.tensor(loaded.model.outputs[i]);
      if (!arguments_.out.empty()) {
        add_npy(files, folder / joined(i, ".npy"), output);
      }
      print_output(joined("output ", i), output);
    }
    files.commit();
    print_timing(entry.name, best);
  }

  void print_output(const std::string& title, const Tensor& tensor) const {
    if (!settings_.json && tensor.has_data()) {
      print_line(output_line(title, tensor));
    }
  }

  void print_timing(const std::string& label, double best) const {
    const char* isa = name(require(resolve_isa("--isa", settings_.isa)));
    if (settings_.json) {
      JsonObject line;
      line.add("name", label).add("best_us", best).add("repeat", arguments_.repeat);
      print_line(line.add("isa", isa).text());
    } else {
      print_line(joined(printable(label), ": ", number_text(best, 6), " us on ", isa,
                        arguments_.repeat > 1 ? joined(", best of ", arguments_.repeat) : ""));
    }
  }

  const RunArguments& arguments_;
  const Settings& settings_;
  IdleRounding idle_rounding_;
};

}  // namespace

Command run_command() {
  const auto arguments = std::make_shared<RunArguments>();
  std::vector<Parameter> parameters = {
      {"file", &arguments->file, "FILE", "A .tflite model or a case file", true},
      {"--input", &arguments->inputs, "[TENSOR=]FILE", "A model's input; once for each"},
      {"--out", &arguments->out, "DIR", "Write each operator output there as INDEX.npy"},
      {"--repeat", &arguments->repeat, "N", "Run this often, and report the best time (1)"}};
  arguments->input_format.declare(parameters);
  return {"run",
          "Compute a model's tensors or a case's outputs, and time them",
          {"qnpu run model.tflite --input picture.npy --out expected",
           "qnpu run model.tflite --input picture.npy --repeat 100 --threads 2",
           "qnpu run case.json --out expected"},
          parameters,
          [arguments](const Settings& settings) {
            if (arguments->repeat < 1) {
              refuse("--repeat is ", arguments->repeat, ", and must be at least 1");
            }
            Runner runner(*arguments, settings);
            return is_model_file(arguments->file) ? runner.run_model() : runner.run_cases();
          }};
}

}  // namespace qnpu::tool
