// The checks of one model on several inputs, summed up by layer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "qnpu/check/check_model.hpp"

namespace qnpu {

/// One operator output over all samples.
struct LayerTotals {
  /// Of the sample that fared worst, or the first of those.
  LayerReport worst;
  std::string worst_sample;
  std::size_t compared = 0;
  /// Samples without a dump of it, and with one that could not be compared.
  std::size_t undumped = 0;
  std::size_t uncompared = 0;
  /// The names of the samples where it mismatches or is invalid.
  std::vector<std::string> failed = {};
  std::int64_t mismatches = 0;
  double max_abs_diff = 0;
};

class SampleTotals {
 public:
  /// `is_dumped` has an entry for each tensor.
  void add(const std::string& sample, const ModelReport& report,
           const std::vector<bool>& is_dumped) {
    for (const LayerReport& layer : report.layers) {
      const auto [row, is_new] = rows_.emplace(layer.tensor, layers_.size());
      if (is_new) {
        layers_.push_back({layer, sample});
      }
      LayerTotals& totals = layers_[row->second];
      if (badness(layer.report) > badness(totals.worst.report)) {
        totals.worst = layer;
        totals.worst_sample = sample;
      }
      const Verdict verdict = layer.report.verdict;
      const bool is_skipped = verdict == Verdict::skipped;
      totals.compared += passes(verdict) || verdict == Verdict::mismatch ? 1 : 0;
      totals.undumped += is_dumped[layer.tensor] ? 0 : 1;
      totals.uncompared += is_dumped[layer.tensor] && is_skipped && !layer.is_unsupported ? 1 : 0;
      if (!is_skipped && !passes(verdict)) {
        totals.failed.push_back(sample);
      }
      totals.mismatches += layer.report.mismatches();
      totals.max_abs_diff = detail::larger(totals.max_abs_diff, layer.report.max_abs_diff());
    }
  }

  /// Whether a layer mismatches in `report` that has not failed so far.
  bool has_new_mismatch(const ModelReport& report) const {
    bool found = false;
    for (const LayerReport& layer : report.layers) {
      const auto row = rows_.find(layer.tensor);
      found = found || (layer.report.verdict == Verdict::mismatch &&
                        (row == rows_.end() || layers_[row->second].failed.empty()));
    }
    return found;
  }

  /// In execution order.
  const std::vector<LayerTotals>& layers() const { return layers_; }

 private:
  static std::pair<int, double> badness(const CaseReport& report) {
    if (passes(report.verdict)) {
      return {1, report.max_abs_diff()};
    }
    return {report.verdict == Verdict::skipped ? 0 : (report.verdict == Verdict::mismatch ? 2 : 3),
            0};
  }

  std::vector<LayerTotals> layers_;
  std::map<std::size_t, std::size_t> rows_;
};

}  // namespace qnpu
