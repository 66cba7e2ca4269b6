// `qnpu run MODEL`: every tensor that can be computed, for one input or a folder of them.
#include <algorithm>
#include <chrono>
#include <cstring>
#include <iomanip>
#include <map>
#include <numeric>

#include "commands/run.hpp"
#include "qnpu/io/dump_writer.hpp"
#include "qnpu/io/model_dumps.hpp"
#include "qnpu/model/computable.hpp"
#include "report/idle_rounding.hpp"
#include "report/records.hpp"

namespace qnpu::tool {
namespace {

/// A row for each step of the plan, with its best time. Layers that were fused have one.
std::vector<Record> profile_of(ModelPlan& plan, std::int64_t repeat) {
  using Clock = std::chrono::steady_clock;
  std::vector<const Layer*> steps;
  require(plan.run([&](const Layer& layer) { steps.push_back(&layer); }));
  std::vector<double> best(steps.size(), HUGE_VAL);
  for (std::int64_t i = 0; i < repeat; ++i) {
    plan.reset_state();
    steps.clear();
    Clock::time_point start = Clock::now();
    require(plan.run([&](const Layer& layer) {
      const std::chrono::duration<double, std::micro> taken = Clock::now() - start;
      best.at(steps.size()) = std::min(best.at(steps.size()), taken.count());
      steps.push_back(&layer);
      start = Clock::now();
    }));
  }
  const double total = std::accumulate(best.begin(), best.end(), 0.0);
  std::vector<Record> rows(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const std::size_t tensor = steps[i]->outputs.at(0);
    const Shape& shape = plan.tensor(tensor).info().shape;
    rows[i].add("tensor", static_cast<std::int64_t>(tensor)).add("op", steps[i]->label);
    rows[i].add("shape", {list_text(shape)}, shape_text(shape));
    rows[i].add_real("us", best[i]).add_real("share", total > 0 ? best[i] / total : 0);
  }
  return rows;
}

/// The table by layer, and then by operator, the slowest first.
void print_profile(const std::vector<Record>& layers) {
  struct Sum {
    std::string op;
    std::int64_t count = 0;
    double time = 0;
    double share = 0;
  };
  std::map<std::string, Sum> by_op;
  std::vector<Record> rows;
  const auto with_time = [](Record row, double time, double share) {
    row.add("time", joined(std::fixed, std::setprecision(1), time));
    return row.add("part", joined(std::fixed, std::setprecision(1), 100 * share, '%'));
  };
  for (const Record& layer : layers) {
    const double time = layer["us"].number.value_or(0);
    const double share = layer["share"].number.value_or(0);
    Sum& sum = by_op[layer["op"].text];
    sum = {layer["op"].text, sum.count + 1, sum.time + time, sum.share + share};
    rows.push_back(with_time(layer, time, share));
  }
  const Column time{"time", "us", Shown::count};
  const Column share{"part", "share", Shown::count};
  print_line(table_of(rows, {{"tensor", "tensor", Shown::count},
                             {"op", "operator"},
                             {"shape", "shape"},
                             time,
                             share}) +
             '\n');
  std::multimap<double, Sum, std::greater<>> by_time;
  for (const auto& entry : by_op) {
    by_time.emplace(entry.second.time, entry.second);
  }
  rows.clear();
  for (const auto& [total, sum] : by_time) {
    rows.push_back(
        with_time(Record().add("op", sum.op).add("layers", sum.count), total, sum.share));
  }
  print_line(table_of(rows, {{"op", "operator"}, {"layers", "layers", Shown::count}, time, share}) +
             '\n');
}

class ModelRunner {
 public:
  ModelRunner(const RunArguments& arguments, const Settings& settings)
      : arguments_(arguments), settings_(settings), files_(settings.replace) {}

  Exit run() {
    DumpSources sources;
    sources.inputs = arguments_.inputs;
    sources.input_format = arguments_.input_format.format();
    const std::vector<Sample> samples = find_samples(arguments_.file, sources);
    for (const Sample& sample : samples) {
      if (samples.size() > 1) {
        show_progress(joined("sample ", &sample - samples.data() + 1, " of ", samples.size()));
      }
      if (!run_sample(sample, &sample == samples.data())) {
        return Exit::mismatch;
      }
    }
    sources.input_format.require_used();
    files_.commit();
    return has_unsupported_ && !arguments_.allow_unsupported ? Exit::mismatch : Exit::ok;
  }

 private:
  /// False if no layer can be computed.
  bool run_sample(const Sample& sample, bool is_first) {
    LoadedModel loaded =
        load_model(arguments_.file, sample.sources.inputs, sample.sources.input_format);
    loaded.model.engine = settings_.engine_or(loaded.model.engine);
    ComputablePart part = computable_part(loaded.model);
    Model& model = part.model;
    if (is_first) {
      warn_of_gaps(loaded.model, part);
    }
    if (has_unsupported_ && model.layers.empty()) {
      return false;
    }
    require_inputs(loaded);
    print_warnings(loaded.notes);
    print_warnings(loaded.doubts);
    for (const auto& [index, tensor] : state_) {
      model.tensors.at(index).tensor = tensor;
    }
    if (!arguments_.out.empty()) {
      add_every_tensor(model, loaded.values, Path(arguments_.out) / sample.name);
    }
    ModelPlan plan = filled_plan(model, loaded.values, /*keep_all=*/false);
    const double best = best_microseconds(plan, arguments_.repeat);
    if (arguments_.profile) {
      print_steps(profile_of(plan, arguments_.repeat));
    }
    for (const ModelState& state : model.states) {
      state_[state.read] = require(plan.tensor(state.read).clone());
    }
    for (const std::size_t index : model.outputs) {
      const std::string label =
          model.other_names.empty() ? "" : " " + excerpt(model.tensors[index].name);
      print_run_output(joined("tensor ", index, label), plan.tensor(index), settings_);
    }
    print_run_time(sample.name.empty() ? arguments_.file : sample.name, best, arguments_.repeat,
                   settings_);
    return true;
  }

  void warn_of_gaps(const Model& whole, const ComputablePart& part) {
    std::vector<std::string> sentences;
    for (const Layer& layer : part.unsupported) {
      const std::string& reason = layer.unsupported_reason;
      sentences.push_back(joined(arguments_.file, ": ", layer_title(layer), " is not supported",
                                 reason.empty() ? "" : ": ", reason));
    }
    std::for_each(sentences.begin(), sentences.end(), print_warning);
    has_unsupported_ = !sentences.empty();
    if (has_unsupported_) {
      print_warning(joined(arguments_.file, ": ", part.model.layers.size(), " of its ",
                           whole.layers.size(), " layers can be computed"));
    }
    if (settings_.rounding) {
      IdleRounding idle_rounding;
      idle_rounding.add(part.model);
      idle_rounding.warn();
    }
  }

  ModelPlan filled_plan(const Model& model, const std::vector<Tensor>& values,
                        bool keep_all) const {
    std::size_t failed = model.layers.size();
    Result<ModelPlan> plan =
        ModelPlan::create(model, {{settings_.isa, settings_.executor}, keep_all}, &failed);
    if (!plan) {
      refuse(arguments_.file,
             failed < model.layers.size() ? ": " + layer_title(model.layers[failed]) : "", ": ",
             plan.status().message());
    }
    for (const std::size_t index : model.inputs) {
      std::memcpy(plan->mutable_view(index).data, values[index].data(),
                  static_cast<std::size_t>(values[index].bytes()));
    }
    return std::move(plan).value();
  }

  void add_every_tensor(const Model& model, const std::vector<Tensor>& values, const Path& folder) {
    ModelPlan plan = filled_plan(model, values, /*keep_all=*/true);
    require(plan.run());
    // A bare number would read as a name, where the model has names like that.
    const bool is_numbered =
        std::any_of(model.tensors.begin(), model.tensors.end(), [](const ModelTensor& entry) {
          return !entry.name.empty() &&
                 entry.name.find_first_not_of("0123456789") == std::string::npos;
        });
    const char* prefix = is_numbered && !model.other_names.empty() ? "tensor_" : "";
    for (const Layer& layer : model.layers) {
      for (const std::size_t index : layer.outputs) {
        if (!model.tensors[index].is_internal) {
          add_npy(files_, folder / joined(prefix, index, ".npy"), plan.tensor(index));
        }
      }
    }
  }

  void print_steps(const std::vector<Record>& steps) const {
    if (!settings_.json) {
      print_profile(steps);
      return;
    }
    for (const Record& step : steps) {
      print_line(step.json());
    }
  }

  const RunArguments& arguments_;
  const Settings& settings_;
  OutputFiles files_;
  bool has_unsupported_ = false;
  /// What the next frame starts from, by tensor index.
  std::map<std::size_t, Tensor> state_;
};

}  // namespace

Exit run_model_file(const RunArguments& arguments, const Settings& settings) {
  return ModelRunner(arguments, settings).run();
}

}  // namespace qnpu::tool
