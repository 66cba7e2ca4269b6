#include "qnpu/io/model_check.hpp"

#include <algorithm>
#include <map>

#include "dumps/dump_options.hpp"
#include "dumps/named_dumps.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/model_file.hpp"

namespace qnpu::io {
namespace {

/// By the index of the tensor that the next frame reads.
using FrameState = std::map<std::size_t, Tensor>;

void restore_state(const FrameState& state, std::vector<Tensor>& values) {
  for (const auto& [index, tensor] : state) {
    values.at(index) = tensor;
  }
}

FrameState state_after(const Model& model, const std::vector<Tensor>& values) {
  FrameState state;
  for (const ModelState& link : model.states) {
    state[link.read] = values[link.written];
  }
  return state;
}

/// The dumps, and what was carried forward where there are none.
std::vector<Tensor> checked_values(const ModelDumps& dumps, const ModelReport& report) {
  std::vector<Tensor> values = dumps.values;
  for (const LayerReport& layer : report.layers) {
    const std::vector<std::size_t>& outputs = dumps.model.layers[layer.layer].outputs;
    const auto position = std::find(outputs.begin(), outputs.end(), layer.tensor) - outputs.begin();
    values[layer.tensor] = layer.call.outputs.at(static_cast<std::size_t>(position));
  }
  return values;
}

/// By the index of `model`'s tensors.
std::vector<Tensor> float_values(const Model& model, const Path& place, const Path& float_model,
                                 FileRemarks& remarks) {
  const Model named = float_model.empty() ? model : read_model(float_model);
  const DumpPairing pairing = pair_dumps(named, place, {});
  std::map<std::string, Path> by_name;
  for (std::size_t index = 0; index < named.tensors.size(); ++index) {
    by_name[named.tensors[index].name] = pairing.files[index];
  }
  std::vector<Tensor> values(model.tensors.size());
  std::size_t unused =
      pairing.unpaired.size() + named.tensors.size() -
      static_cast<std::size_t>(std::count(pairing.files.begin(), pairing.files.end(), Path()));
  const std::size_t given = unused;
  for (const Layer& layer : model.layers) {
    for (const std::size_t index : layer.outputs) {
      const ModelTensor& entry = model.tensors[index];
      const Path file = float_model.empty()  ? pairing.files[index]
                        : entry.name.empty() ? Path()
                                             : std::exchange(by_name[entry.name], {});
      const TensorInfo& info = entry.tensor.info();
      if (!file.empty()) {
        const DType dtype = info.quant.empty() ? info.dtype : DType::float32;
        values[index] = read_dump(file, {dtype, info.shape, {}, info.layout}).tensor;
        --unused;
      }
    }
  }
  if (unused == given) {
    refuse(place.string(), ": no float dump has the name of a layer's output");
  }
  if (unused > 0) {
    remarks.notes.push_back(joined(place.string(), ": ", unused, " of the ", given,
                                   " float dumps belong to no layer's output"));
  }
  return values;
}

/// All samples in turn, each free to choose among the releases unless the engine is pinned.
class SampleChecker {
 public:
  SampleChecker(const ModelCheck& check, const std::vector<Sample>& samples,
                const std::optional<Engine>& pinned)
      : check_(check), pinned_(pinned) {
    result.samples = samples[0].name.empty() ? 0 : samples.size();
    DumpSources floats = check.sources;
    floats.dumps = check.float_dumps;
    floats.map.clear();
    const std::vector<Sample> float_samples =
        floats.dumps.empty() ? samples : find_samples(check.model, floats);
    if (float_samples.size() != samples.size()) {
      refuse(check.float_dumps.string(), ": it must hold float dumps for each of the ",
             samples.size(), " samples, with their inputs or beside an --input folder");
    }
    for (std::size_t i = 0; i < samples.size(); ++i) {
      place_ = result.samples > 0 ? joined("sample ", i + 1, " of ", samples.size(), ", ") : "";
      add(samples[i], floats.dumps.empty() ? Path() : float_samples[i].sources.dumps);
    }
  }

  CheckedModel result;
  /// Those that the passing samples were held to.
  std::vector<Engine> engines;
  bool has_failed = false;

 private:
  ModelReport checked(const ModelDumps& dumps, bool diagnoses) const {
    CheckOptions options = check_.options;
    options.is_default_engine = !check_.engine && !pinned_;
    options.diagnoses = options.diagnoses && diagnoses;
    const auto on_layer = [&](const LayerReport& layer) {
      if (check_.progress) {
        check_.progress(
            joined(place_, "layer ", layer.layer + 1, " of ", dumps.model.layers.size()));
      }
    };
    return within(check_.model.string(), [&] {
      return require(check_model(dumps.model, dumps.values, options, on_layer));
    });
  }

  void add(const Sample& sample, const Path& float_dumps) {
    ModelDumps dumps = load_dumps(check_.model, sample.sources);
    Model& model = dumps.model;
    const Engine own = check_.engine.value_or(model.engine);
    model.engine = pinned_.value_or(check_.rounding ? own.with_rounding(*check_.rounding) : own);
    if (model.engine.in_double == UsesDouble::beside_bytes) {
      unfuse_groups(model, dumps.is_dumped);
    }
    restore_state(state_, dumps.values);
    // A layer's cause is looked for once, in the first sample that it fails.
    ModelReport report = checked(dumps, false);
    const bool is_misread = !has_failed && report.reproduced_by.empty() &&
                            check_.options.diagnoses &&
                            blames_dump_options(sample, model.engine, report);
    if (!is_misread && result.totals.has_new_mismatch(report)) {
      report = checked(dumps, true);
    }
    state_ =
        model.states.empty() ? FrameState() : state_after(model, checked_values(dumps, report));
    add_summary(report);
    for (LayerReport& layer : report.layers) {
      if (layer.report.verdict == Verdict::invalid) {
        layer.report.message = check_.model.string() + ": " + layer.report.message;
      } else if (layer.report.diagnosis.cause == "dump") {
        layer.report.message += " The file is " + dumps.files[layer.tensor].string() + ".";
      } else if (const std::string& error = dumps.errors[layer.tensor];
                 !error.empty() && layer.is_unsupported) {
        // The shape that the model states for it may be the very thing that is wrong.
        result.remarks.problems.push_back(error);
      } else if (!error.empty()) {
        layer.report = {Verdict::invalid, error, {}, {}, {}, {}};
      }
    }
    result.totals.add(sample.name, report, dumps.is_dumped);
    result.remarks.add(dumps.remarks);
    if (result.model.tensors.empty()) {
      result.model = model;
    }
    if (check_.accumulates) {
      model.engine = report.engine;
      accumulate(dumps, float_dumps);
    }
  }

  bool blames_dump_options(const Sample& sample, const Engine& engine, ModelReport& report) {
    CheckOptions options = check_.options;
    options.is_default_engine = !check_.engine && !pinned_;
    const std::optional<Diagnosis> found =
        other_dump_options(check_.model, sample.sources, engine, options, report);
    if (!found) {
      return false;
    }
    result.has_wrong_option = true;
    report.summary = {found->advice};
    for (LayerReport& layer : report.layers) {
      if (layer.report.verdict == Verdict::mismatch) {
        layer.report.diagnosis = *found;
        layer.report.message = summary_of(layer.report.outputs[0]) + " " + found->advice;
        layer.shares_cause_with = report.first_mismatch()->tensor;
      }
    }
    return true;
  }

  void add_summary(const ModelReport& report) {
    const bool fails = report.first_mismatch() != nullptr;
    if (fails && has_failed && report.reproduced_by != result.reproduced_by) {
      result.summary.clear();
      result.reproduced_by.clear();
      result.has_wrong_option = false;
    } else if (!has_failed) {
      result.summary = report.summary;
      result.has_wrong_option = result.has_wrong_option || !report.reproduced_by.empty();
      result.reproduced_by = report.reproduced_by;
    }
    has_failed = has_failed || fails;
    const auto is_same = [&](const Engine& known) { return known.rules == report.engine.rules; };
    if (!fails && std::none_of(engines.begin(), engines.end(), is_same)) {
      engines.push_back(report.engine);
    }
  }

  void accumulate(const ModelDumps& dumps, const Path& float_dumps) {
    const Model& model = dumps.model;
    std::vector<Tensor> given = dumps.values;
    restore_state(engine_state_, given);
    const std::vector<Tensor> own = carried_forward(model, given, check_.options.run);
    engine_state_ = state_after(model, own);
    const std::vector<Tensor> floats =
        float_dumps.empty() ? std::vector<Tensor>(own.size())
                            : float_values(model, float_dumps, check_.float_model, result.remarks);
    result.accumulated.resize(std::max(result.accumulated.size(), own.size()));
    for (const Layer& layer : model.layers) {
      for (const std::size_t index : layer.outputs) {
        // What only passed through is no result of the engine's.
        const bool is_computed = own[index].data() != dumps.values[index].data();
        result.accumulated[index].add(dumps.values[index], is_computed ? own[index] : Tensor(),
                                      floats[index]);
      }
    }
  }

  const ModelCheck& check_;
  std::optional<Engine> pinned_;
  std::string place_;
  /// As the dumps have it, and as the engine alone would.
  FrameState state_;
  FrameState engine_state_;
};

CheckedModel checked_under_one_release(const ModelCheck& check,
                                       const std::vector<Sample>& samples) {
  SampleChecker free_choice(check, samples, std::nullopt);
  if (free_choice.engines.size() < 2) {
    return std::move(free_choice.result);
  }
  CheckedModel result;
  for (Engine engine : free_choice.engines) {
    engine.name = engine.pinned_name;
    SampleChecker pinned(check, samples, engine);
    result = std::move(pinned.result);
    if (!pinned.has_failed) {
      result.summary = {joined("The dumps agree with ", engine.name, ".")};
      return result;
    }
  }
  // Each of the others has failed some sample too.
  result.reproduced_by.clear();
  result.has_wrong_option = false;
  result.summary = {
      "The samples agree with different releases, and no one release gives them all."};
  return result;
}

}  // namespace

CheckedModel check_model_files(const ModelCheck& check) {
  CheckedModel result = checked_under_one_release(check, find_samples(check.model, check.sources));
  check.sources.input_format.require_used();
  if (result.remarks.unpaired.empty()) {
    check.sources.dump_format.require_used();
  }
  return result;
}

}  // namespace qnpu::io
