// Walks a model's layers under one engine, and carries forward what has no dump.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "qnpu/check/carried_spread.hpp"
#include "qnpu/check/check_case.hpp"
#include "qnpu/check/model_report.hpp"
#include "qnpu/check/simulate.hpp"
#include "qnpu/model/text.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

class LayerWalk {
 public:
  LayerWalk(const Model& model, const std::vector<Tensor>& dumps, const CheckOptions& options,
            const Engine& engine)
      : model_(model),
        engine_(engine.with_double(model.in_double)),
        dumps_(dumps),
        options_(options),
        values_(tensors_of(model)),
        carriers_(values_.size()) {
    for (std::size_t index = 0; index < values_.size(); ++index) {
      if (dumps[index].has_data() && !values_[index].has_data()) {
        values_[index] = dumps[index].described_as(values_[index].info());
      }
    }
    for (const ModelState& state : model.states) {
      values_[state.read] = dumps[state.read].has_data()
                                ? dumps[state.read].described_as(values_[state.read].info())
                                : *initial_state(values_[state.read]);
    }
  }

  std::vector<LayerReport> check(std::size_t index) {
    const Layer& layer = model_.layers[index];
    LayerReport shared{index, 0, {}, case_of(model_, layer, values_)};
    shared.call.engine = engine_of(layer);
    for (const std::size_t input : layer.inputs) {
      if (carriers_[input]) {
        shared.carried.push_back(input);
      }
    }
    run(layer, shared);
    std::vector<LayerReport> reports(layer.outputs.size(), shared);
    for (std::size_t i = 0; i < reports.size(); ++i) {
      reports[i].tensor = layer.outputs[i];
      if (!shared.report.outputs.empty()) {
        narrow_to_output(reports[i], i);
      }
    }
    return reports;
  }

  /// Whether a layer from the last dumps up to this one has codes. Where none has, all engines
  /// compute alike.
  bool depends_on_engine(std::size_t last) const {
    const std::vector<std::size_t> stretch = stretch_to(last);
    return std::any_of(stretch.begin(), stretch.end(), [&](std::size_t i) { return has_codes(i); });
  }

 private:
  bool has_codes(std::size_t index) const {
    const auto is_coded = [&](std::size_t tensor) {
      const TensorInfo& info = values_[tensor].info();
      return !is_absent(info) && (!info.quant.empty() || is_8_bit(info.dtype));
    };
    const Layer& layer = model_.layers[index];
    return std::any_of(layer.inputs.begin(), layer.inputs.end(), is_coded) ||
           std::any_of(layer.outputs.begin(), layer.outputs.end(), is_coded);
  }

  Engine engine_of(const Layer& layer) const {
    return layer.ran_in_float ? engine_.with_double(UsesDouble::always) : engine_;
  }

  /// Fills the report for the layer as a whole, and carries forward what has no dump.
  void run(const Layer& layer, LayerReport& result) {
    CaseReport& report = result.report;
    if (!layer.op) {
      result.is_unsupported = true;
      report.message = "The operator " + layer.label + " is not supported" +
                       (layer.unsupported_reason.empty() ? "" : ": " + layer.unsupported_reason) +
                       ".";
      return;
    }
    for (const std::size_t input : layer.inputs) {
      if (!values_[input].has_data() && values_[input].elements() != 0) {
        report.message = "Its input, tensor " + std::to_string(input) +
                         ", has no dump and could not be computed.";
        return;
      }
    }
    const Result<std::vector<Tensor>> expected = run_case(result.call, options_.run);
    if (!expected) {
      report = invalid_report(expected.status());
      result.is_unsupported = expected.status().code() == Code::unsupported;
      report.verdict = result.is_unsupported ? Verdict::skipped : Verdict::invalid;
      return;
    }
    for (std::size_t i = 0; i < layer.outputs.size(); ++i) {
      if (const std::size_t output = layer.outputs[i]; !dumps_[output].has_data()) {
        values_[output] = result.call.outputs[i] = (*expected)[i];
        carriers_[output] = result.layer;
      }
    }
    report = result.carried.empty() || engine_.in_double == UsesDouble::never
                 ? check_dumped(layer, result.call, *expected, options_)
                 : check_with_carried_spread(result.layer, result.call, *expected);
    if (report.verdict == Verdict::mismatch && engine_.in_double == UsesDouble::beside_bytes) {
      take_fused_constants(layer, result);
    }
    if (report.verdict == Verdict::mismatch && !report.diagnosis.found() &&
        !result.carried.empty() && options_.diagnoses) {
      if (Diagnosis earlier = diagnose_stretch(stretch_to(result.layer)); earlier.found()) {
        earlier.evidence = report.diagnosis.evidence;
        report.diagnosis = earlier;
      }
    }
  }

  /// Checks the layer again with `Model::fused_constants`, and keeps that report if it passes.
  void take_fused_constants(const Layer& layer, LayerReport& result) const {
    for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
      const auto fused = model_.fused_constants.find(layer.inputs[i]);
      if (fused == model_.fused_constants.end()) {
        continue;
      }
      Case call = result.call;
      call.inputs[i] = values_[fused->second];
      if (const Result<std::vector<Tensor>> expected = run_case(call, options_.run)) {
        if (CaseReport report = check_dumped(layer, call, *expected, without_diagnosis());
            passes(report.verdict)) {
          result.call = call;
          result.report = report;
        }
      }
    }
  }

  CheckOptions without_diagnosis() const {
    CheckOptions options = options_;
    options.diagnoses = false;
    return options;
  }

  /// An earlier layer without a dump may have more than one right result.
  CaseReport check_with_carried_spread(std::size_t index, const Case& call,
                                       const std::vector<Tensor>& expected) {
    const Layer& layer = model_.layers[index];
    CaseReport alone = check_dumped(layer, call, expected, without_diagnosis());
    if (alone.verdict != Verdict::mismatch) {
      return alone;
    }
    CaseReport report = check_dumped(layer, call, nearest_carried(index, call, expected), options_);
    for (std::size_t i = 0; i < report.outputs.size(); ++i) {
      if (alone.outputs[i].mismatches > 0 &&
          (report.outputs[i].mismatches == 0 || report.outputs[i].is_close)) {
        report.outputs[i] = alone.outputs[i];
        report.outputs[i].is_close = true;
      }
    }
    return report;
  }

  /// `expected`, with each of the dumps' elements that the layers up to this one could give too.
  std::vector<Tensor> nearest_carried(std::size_t last, const Case& checked,
                                      std::vector<Tensor> expected) {
    for (const std::size_t index : stretch_to(last)) {
      const Layer& layer = model_.layers[index];
      Case call = case_of(model_, layer, values_);
      call.engine = engine_of(layer);
      call.outputs = index == last ? expected : call.outputs;
      const bool has_spread = !in_spread_.insert(index).second || spread_.add(layer, call);
      for (std::size_t i = 0; i < layer.outputs.size(); ++i) {
        const std::size_t tensor = layer.outputs[i];
        if (has_spread && index == last) {
          const Result<Tensor> nearest = spread_.nearest(tensor, expected[i], checked.outputs[i]);
          expected[i] = nearest ? *nearest : expected[i];
        }
        if (!has_spread || dumps_[tensor].has_data()) {
          spread_.forget(tensor);
        }
      }
    }
    return expected;
  }

  /// A state without a dump holds qnpu's own result, which no fault would reproduce, so it is left
  /// out of the diagnosis.
  CaseReport check_dumped(const Layer& layer, Case call, std::vector<Tensor> expected,
                          const CheckOptions& options) const {
    const Ports ports = info_of(call.op).signature.outputs;
    while (expected.size() > 1 && port_at(ports, expected.size() - 1).is(Port::optional) &&
           !dumps_[layer.outputs[expected.size() - 1]].has_data()) {
      expected.pop_back();
      call.outputs.pop_back();
    }
    CaseReport report = check_outputs(call, expected, options);
    report.outputs.resize(report.outputs.empty() ? 0 : layer.outputs.size());
    return report;
  }

  /// The layers from the last dumps up to this one, in execution order.
  std::vector<std::size_t> stretch_to(std::size_t last) const {
    std::set<std::size_t> layers = {last};
    for (auto next = layers.rbegin(); next != layers.rend(); ++next) {
      for (const std::size_t input : model_.layers[*next].inputs) {
        if (carriers_[input]) {
          layers.insert(*carriers_[input]);
        }
      }
    }
    return {layers.begin(), layers.end()};
  }

  void narrow_to_output(LayerReport& result, std::size_t output) const {
    CaseReport& report = result.report;
    if (!dumps_[result.tensor].has_data()) {
      CaseReport skipped;
      skipped.message = "No dump; qnpu's own result is carried forward." +
                        (report.corner.empty() ? "" : " " + report.corner);
      skipped.corner = report.corner;
      skipped.engine = report.engine;
      skipped.release = report.release;
      report = skipped;
      return;
    }
    report.outputs = {Comparison(report.outputs[output])};
    if (const Verdict own = verdict_of(report.outputs[0], options_.tolerance); passes(own)) {
      report.verdict = own;
      report.diagnosis = {};
      report.truth.reset();
      report.arithmetic.clear();
    }
    report.message = summary_of(report);
    for (const std::size_t input : result.carried) {
      report.message += " Its input, tensor " + std::to_string(input) +
                        ", has no dump, so qnpu's own result stood in.";
    }
    if (!result.carried.empty() && report.verdict == Verdict::mismatch &&
        !report.diagnosis.found()) {
      report.message += " The fault may lie in an earlier layer.";
    }
  }

  /// Whether the layers give the last one's dumps with `change(layer, trial)` applied to each.
  template <class Change>
  bool stretch_fits(const std::vector<std::size_t>& stretch, Change change) const {
    std::map<std::size_t, Tensor> recomputed;
    bool changed = false;
    for (const std::size_t index : stretch) {
      const Layer& layer = model_.layers[index];
      Trial trial{case_of(model_, layer, values_)};
      for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
        if (const auto found = recomputed.find(layer.inputs[i]); found != recomputed.end()) {
          trial.call.inputs[i] = found->second;
        }
      }
      trial.call.engine = engine_of(layer);
      if (Trial faulty = trial; has_codes(index) && change(index, faulty)) {
        trial = faulty;
        changed = true;
      }
      if (!changed) {
        continue;
      }
      const Result<std::vector<Tensor>> outputs = simulate(trial, options_.run);
      for (std::size_t i = 0; i < layer.outputs.size(); ++i) {
        const std::size_t output = layer.outputs[i];
        if (!outputs || (dumps_[output].has_data() && !equal((*outputs)[i], dumps_[output]))) {
          return false;
        }
        recomputed[output] = (*outputs)[i];
      }
    }
    return changed;
  }

  /// Layers between two dumps may share another rounding, and a fused one may hold a fault.
  Diagnosis diagnose_stretch(const std::vector<std::size_t>& stretch) const {
    constexpr std::size_t most_fused = 3;
    const Hypotheses& table = hypotheses_of(options_);
    Diagnosis diagnosis;
    std::set<std::string> tried;
    for (const Hypothesis& rounding : table.roundings) {
      if (tried.insert(rounding.name).second &&
          stretch_fits(stretch, [&](std::size_t, Trial& trial) { return rounding.apply(trial); })) {
        diagnosis.add(rounding.cause, rounding.name,
                      "Over the " + std::to_string(stretch.size()) +
                          " layers since the last dump: " + rounding.advice);
      }
    }
    for (std::size_t i = 0; stretch.size() <= most_fused && i + 1 < stretch.size(); ++i) {
      const std::string place = "tensor " + std::to_string(model_.layers[stretch[i]].outputs[0]);
      for (const Hypothesis& fault : table.faults) {
        if (stretch_fits(stretch, [&](std::size_t layer, Trial& trial) {
              return layer == stretch[i] && fault.apply(trial);
            })) {
          diagnosis.add(fault.cause, fault.name + " in " + place,
                        "In the earlier layer that writes " + place + ": " + fault.advice);
        }
      }
    }
    return diagnosis;
  }

  static bool equal(const Tensor& one, const Tensor& other) {
    bool same = one.info().dtype == other.info().dtype && one.elements() == other.elements();
    if (same) {
      for_each_difference(one.view(), other.view(), [&](auto...) { same = false; });
    }
    return same;
  }

  const Model& model_;
  Engine engine_;
  const std::vector<Tensor>& dumps_;
  CheckOptions options_;
  std::vector<Tensor> values_;
  /// For a tensor that has no dump and was carried forward, the layer that computed it.
  std::vector<std::optional<std::size_t>> carriers_;
  /// Stretches overlap, so each layer is added to it once.
  CarriedSpread spread_;
  std::set<std::size_t> in_spread_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
