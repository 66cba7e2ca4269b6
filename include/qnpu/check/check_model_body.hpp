// The verdict on a whole model: which engine its dumps are held to, and what its layers share.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "qnpu/check/check_model.hpp"
#include "qnpu/check/layer_walk.hpp"
#include "qnpu/check/model_causes.hpp"
#include "qnpu/check/model_engines.hpp"

namespace qnpu {

namespace detail {
inline namespace QNPU_BUILD {

/// How far an engine is from the dumps. Less is nearer.
struct Distance {
  std::size_t failed_tensors = 0;
  std::int64_t elements = 0;
  /// Some tensor fails that every engine computes alike.
  bool fails_in_any_engine = false;

  void add(const LayerReport& layer) {
    const Verdict verdict = layer.report.verdict;
    const bool fails = layer.is_unsupported || !(passes(verdict) || verdict == Verdict::skipped);
    failed_tensors += fails ? 1 : 0;
    elements += layer.report.mismatches();
  }
  bool operator<(const Distance& other) const {
    return std::tie(failed_tensors, elements) < std::tie(other.failed_tensors, other.elements);
  }
};

/// Chooses the engine, and checks the model against it.
class ModelVerdict {
 public:
  ModelVerdict(const Model& model, const std::vector<Tensor>& dumps, const CheckOptions& options,
               const std::function<void(const LayerReport&)>& progress)
      : model_(model),
        dumps_(dumps),
        options_(options),
        progress_(progress),
        accepted_(accepted_engines(model.engine, options.is_default_engine)) {}

  ModelReport run() {
    // While no other engine could do better there is nothing to choose, so a right model is
    // computed once.
    result_.engine = model_.engine;
    if (!walk(dumps_, /*diagnoses=*/false, /*stops_early=*/true)) {
      const bool fails = choose_engine();
      const bool diagnoses = options_.diagnoses && fails && result_.reproduced_by.empty();
      walk(diagnoses ? mended_dumps() : dumps_, diagnoses, /*stops_early=*/false);
      if (diagnoses) {
        result_.summary = shared_causes(result_.layers);
      }
    }
    if (result_.passed() && (options_.is_default_engine || releases_of(model_.engine).size() > 1)) {
      result_.summary.push_back("The dumps agree with " + release_text(result_.engine) + ".");
    }
    return std::move(result_);
  }

 private:
  static std::string release_text(const Engine& engine) {
    const std::string first(release_in(engine.pinned_name));
    const std::string last = engine.last_release;
    return std::string(bare_name(engine.name)) + (first.empty() ? "" : " " + first) +
           (last == first ? "" : " to " + last);
  }

  /// Operators that qnpu lacks are the same for every engine, and do not count.
  void add_to(Distance& distance, const LayerReport& report) const {
    if (model_.layers[report.layer].op) {
      distance.add(report);
    }
  }

  /// Fills the reports. With `stops_early` it returns false once an engine has to be chosen.
  bool walk(const std::vector<Tensor>& dumps, bool diagnoses, bool stops_early) {
    CheckOptions options = options_;
    options.diagnoses = diagnoses;
    options.neighbours = &neighbours_;
    neighbours_.clear();
    const std::size_t heard = result_.layers.size();
    result_.layers.clear();
    LayerWalk checker(model_, dumps, options, result_.engine);
    Distance distance;
    for (std::size_t layer = 0; layer < model_.layers.size(); ++layer) {
      for (LayerReport& report : checker.check(layer)) {
        add_to(distance, report);
        if (stops_early &&
            (distance.failed_tensors > 0 || (distance.elements > 0 && accepted_.size() > 1))) {
          return false;
        }
        amend(report);
        if (progress_ && result_.layers.size() >= heard) {
          progress_(report);
        }
        result_.layers.push_back(std::move(report));
      }
      remember_neighbours(layer, dumps);
    }
    return true;
  }

  /// The dumps, with the right tensor in place of each that is damaged.
  std::vector<Tensor> mended_dumps() {
    LayerWalk checker(model_, dumps_, only_counting(options_), result_.engine);
    std::vector<LayerReport> reports;
    for (std::size_t layer = 0; layer < model_.layers.size(); ++layer) {
      for (LayerReport& report : checker.check(layer)) {
        reports.push_back(std::move(report));
      }
    }
    damaged_ = DamagedDumps(model_, dumps_, reports, options_).found();
    std::vector<Tensor> mended = dumps_;
    for (const auto& [tensor, damage] : damaged_) {
      mended[tensor] = damage.right;
    }
    return mended;
  }

  /// A buffer is reused for the tensors that came shortly before.
  void remember_neighbours(std::size_t layer, const std::vector<Tensor>& dumps) {
    constexpr std::size_t most = 8;
    for (const std::size_t tensor : model_.layers[layer].outputs) {
      if (dumps[tensor].has_data()) {
        neighbours_.insert(neighbours_.begin(),
                           {"tensor " + std::to_string(tensor), dumps[tensor]});
        neighbours_.resize(smaller(neighbours_.size(), most));
      }
    }
  }

  /// Tells a layer what the model as a whole has shown about it.
  void amend(LayerReport& layer) const {
    CaseReport& report = layer.report;
    const std::string& other = result_.reproduced_by;
    if (const auto damage = damaged_.find(layer.tensor); damage != damaged_.end()) {
      layer = damage->second.report;
      const Tensor& right = damage->second.right;
      report.outputs = {
          *compare(right.view(), dumps_[layer.tensor].described_as(right.info()).view())};
      report.diagnosis.add(
          "dump", "dump",
          "The kernel is right and this dump is damaged, since the dump of tensor " +
              std::to_string(damage->second.witness) +
              " follows from the right values: dump it again.");
      report.message = summary_of(report.outputs[0]) + " " + report.diagnosis.advice;
    } else if (report.verdict == Verdict::mismatch && !other.empty()) {
      report.diagnosis = {};
      report.diagnosis.add("rounding", other, "That is the arithmetic of " + other + ".");
      // The first bad layer also says in what the two engines differ.
      if (result_.first_mismatch() == nullptr && options_.diagnoses) {
        for (const std::string& fit : fits_of(layer.call)) {
          add_once(report.diagnosis.fits, fit);
        }
      }
      report.message = summary_of(report);
    }
  }

  std::vector<std::string> fits_of(const Case& call) const {
    const Result<std::vector<Tensor>> expected = run_case(call, options_.run);
    return expected ? check_outputs(call, *expected, options_).diagnosis.fits
                    : std::vector<std::string>();
  }

  /// It gives up once more than `most_failures` tensors have failed.
  Distance distance_of(const Engine& engine, std::size_t most_failures) const {
    LayerWalk checker(model_, dumps_, only_counting(options_), engine);
    Distance distance;
    for (std::size_t i = 0; i < model_.layers.size() && distance.failed_tensors <= most_failures;
         ++i) {
      for (const LayerReport& report : checker.check(i)) {
        add_to(distance, report);
        distance.fails_in_any_engine |=
            report.report.verdict == Verdict::mismatch && !checker.depends_on_engine(i);
      }
    }
    return distance;
  }

  /// The first of the nearest engines, among those that fail at most `most_failures` tensors.
  std::optional<std::pair<Engine, Distance>> nearest(const std::vector<Engine>& engines,
                                                     std::size_t most_failures) const {
    std::optional<std::pair<Engine, Distance>> best;
    for (const Engine& engine : engines) {
      const Distance distance = distance_of(engine, most_failures);
      if (distance.failed_tensors <= most_failures && (!best || distance < best->second)) {
        best = {engine, distance};
        most_failures = distance.failed_tensors;
      }
      if (best && !(Distance{} < best->second)) {
        break;
      }
    }
    return best;
  }

  /// Returns whether some tensor fails under the engine that it chose.
  bool choose_engine() {
    const auto own = nearest(accepted_, model_.tensors.size());
    if (!own) {
      return true;
    }
    result_.engine = own->first;
    const auto other = own->second.failed_tensors > 0 && !own->second.fails_in_any_engine
                           ? nearest(engines_near(model_.engine), 0)
                           : std::nullopt;
    if (other) {
      const std::string known = other->first.name;
      result_.reproduced_by = known;
      result_.summary.push_back("The engine " + known + " reproduces every dump, and " +
                                model_.engine.name + " does not: pass --engine " + known + ".");
    }
    return own->second.failed_tensors > 0;
  }

  const Model& model_;
  const std::vector<Tensor>& dumps_;
  const CheckOptions& options_;
  const std::function<void(const LayerReport&)>& progress_;
  std::vector<Engine> accepted_;
  ModelReport result_;
  std::map<std::size_t, DamagedDumps::Damage> damaged_;
  std::vector<Neighbour> neighbours_;
};

}  // namespace QNPU_BUILD
}  // namespace detail

inline namespace QNPU_BUILD {

QNPU_CHECKER_API Result<ModelReport> check_model(
    const Model& model, const std::vector<Tensor>& dumps, const CheckOptions& options,
    const std::function<void(const LayerReport&)>& progress) {
  QNPU_TRY(check_graph(model));
  if (dumps.size() != model.tensors.size()) {
    return invalid("check_model", "there are {} dumps for {} tensors", dumps.size(),
                   model.tensors.size());
  }
  for (std::size_t index = 0; index < dumps.size(); ++index) {
    const Tensor& wanted = model.tensors[index].tensor;
    const Tensor& dump = dumps[index];
    if (dump.has_data() &&
        (dump.info().dtype != wanted.info().dtype || dump.elements() != wanted.elements())) {
      return invalid("check_model", "the dump of tensor {} must hold {} elements of {}", index,
                     wanted.elements(), name(wanted.info().dtype));
    }
  }
  return detail::ModelVerdict(model, dumps, options, progress).run();
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
