// What only a whole model shows: a dump that is damaged, and a cause that many layers share.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/check/check_case.hpp"
#include "qnpu/check/model_report.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

/// A kernel's wrong result reaches the next layer. If the next dump follows from the right tensor,
/// and not from this dump, the device had the right tensor and only the dump is wrong.
class DamagedDumps {
 public:
  struct Damage {
    /// The tensor as the device must have had it.
    Tensor right;
    /// A later tensor whose dump shows that.
    std::size_t witness = 0;
    LayerReport report = {};
  };

  /// `reports` need no diagnoses.
  DamagedDumps(const Model& model, const std::vector<Tensor>& dumps,
               const std::vector<LayerReport>& reports, const CheckOptions& options)
      : model_(model),
        dumps_(dumps),
        options_(only_counting(options)),
        readers_(model.tensors.size()),
        by_tensor_(model.tensors.size()) {
    for (std::size_t index = 0; index < model.layers.size(); ++index) {
      for (const std::size_t input : model.layers[index].inputs) {
        readers_[input].push_back(index);
      }
    }
    for (const LayerReport& report : reports) {
      by_tensor_[report.tensor] = &report;
    }
    for (const LayerReport& report : reports) {
      if (report.report.verdict == Verdict::mismatch && cleared_.count(report.tensor) == 0) {
        examine(report);
      }
    }
  }

  /// By tensor.
  const std::map<std::size_t, Damage>& found() const { return found_; }

 private:
  using Values = std::map<std::size_t, Tensor>;

  /// The layer as it was checked, with the mended and the changed inputs.
  Case call_of(std::size_t index, const Values& changed) const {
    const Layer& layer = model_.layers[index];
    Case call = by_tensor_[layer.outputs[0]]->call;
    for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
      if (const auto own = changed.find(layer.inputs[i]); own != changed.end()) {
        call.inputs[i] = own->second;
      } else if (const auto mended = found_.find(layer.inputs[i]); mended != found_.end()) {
        call.inputs[i] = mended->second.right;
      }
    }
    return call;
  }

  void examine(const LayerReport& suspect) {
    // Layers without dumps are followed only this far, so that the time stays linear.
    constexpr int most_layers = 16;
    const std::vector<std::size_t>& own = model_.layers[suspect.layer].outputs;
    const Result<std::vector<Tensor>> results = run_case(call_of(suspect.layer, {}), options_.run);
    if (!results) {
      return;
    }
    const Tensor right = (*results)[static_cast<std::size_t>(
        std::find(own.begin(), own.end(), suspect.tensor) - own.begin())];
    Values changed = {{suspect.tensor, right}};
    std::set<std::size_t> waiting(readers_[suspect.tensor].begin(), readers_[suspect.tensor].end());
    std::vector<std::size_t> witnesses;
    for (int count = 0; count < most_layers && !waiting.empty(); ++count) {
      const std::size_t index = waiting.extract(waiting.begin()).value();
      const Layer& layer = model_.layers[index];
      if (!layer.op || layer.outputs.empty()) {
        continue;
      }
      Case call = call_of(index, changed);
      const Result<std::vector<Tensor>> outputs = run_case(call, options_.run);
      for (std::size_t i = 0; outputs && i < layer.outputs.size(); ++i) {
        if (const std::size_t output = layer.outputs[i]; !dumps_[output].has_data()) {
          changed[output] = call.outputs[i] = (*outputs)[i];
          waiting.insert(readers_[output].begin(), readers_[output].end());
        }
      }
      const bool follows = outputs && passes(check_outputs(call, *outputs, options_).verdict);
      for (const std::size_t output : layer.outputs) {
        const Verdict before = by_tensor_[output]->report.verdict;
        if (passes(before) && !follows) {
          return;
        }
        if (before == Verdict::mismatch && follows) {
          witnesses.push_back(output);
        }
      }
    }
    if (!witnesses.empty()) {
      cleared_.insert(witnesses.begin(), witnesses.end());
      found_[suspect.tensor] = {right, witnesses[0], suspect};
    }
  }

  const Model& model_;
  const std::vector<Tensor>& dumps_;
  CheckOptions options_;
  std::vector<std::vector<std::size_t>> readers_;
  std::vector<const LayerReport*> by_tensor_;
  /// Tensors that mismatched only because of a damaged input.
  std::set<std::size_t> cleared_;
  std::map<std::size_t, Damage> found_;
};

}  // namespace QNPU_BUILD

/// A sentence for each fault that fits several layers. It also settles the layers in which too
/// little differs to name that fault on their own.
inline std::vector<std::string> shared_causes(std::vector<LayerReport>& layers) {
  constexpr std::size_t most_sentences = 3;
  std::vector<LayerReport*> open;
  for (LayerReport& layer : layers) {
    if (layer.report.verdict == Verdict::mismatch) {
      open.push_back(&layer);
    }
  }
  const std::size_t bad = open.size();
  std::vector<std::string> sentences;
  while (sentences.size() < most_sentences) {
    std::map<std::string, std::size_t> counts;
    for (const LayerReport* layer : open) {
      for (const std::string& fit : layer->report.diagnosis.fits) {
        ++counts[fit];
      }
    }
    // The example must lead with the fault, for its advice to be about it.
    const LayerReport* example = nullptr;
    const auto count_of = [&](const LayerReport* layer) {
      return layer != nullptr && layer->report.diagnosis.found()
                 ? counts[layer->report.diagnosis.fits[0]]
                 : 0;
    };
    for (const LayerReport* layer : open) {
      example = count_of(layer) > count_of(example) ? layer : example;
    }
    if (count_of(example) < 2) {
      break;
    }
    const Diagnosis shared = example->report.diagnosis;
    const std::string& name = shared.fits[0];
    const auto rest =
        std::stable_partition(open.begin(), open.end(), [&](const LayerReport* layer) {
          return is_listed(layer->report.diagnosis.fits, name) ||
                 is_listed(layer->report.diagnosis.unproven, name);
        });
    for (auto layer = open.begin(); layer != rest; ++layer) {
      (*layer)->shares_cause_with = example->tensor;
      if (CaseReport& report = (*layer)->report; !report.diagnosis.found()) {
        report.diagnosis.unproven.clear();
        report.diagnosis.add(
            shared.cause, name,
            "It fits " + name + ", as tensor " + std::to_string(example->tensor) + " does.");
        report.message = summary_of(report);
      }
    }
    const auto count = static_cast<std::size_t>(rest - open.begin());
    sentences.push_back((count == bad ? "All " : std::to_string(count) + " of the ") +
                        std::to_string(bad) + " bad layers have one cause, " +
                        (shared.cause == "rounding" ? "rounding by " : "") + name + ". In tensor " +
                        std::to_string(example->tensor) + ": " + shared.advice);
    open.erase(open.begin(), rest);
  }
  return sentences;
}

}  // namespace qnpu::detail
