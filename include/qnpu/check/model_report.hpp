// What the check of a model found.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "qnpu/check/report.hpp"
#include "qnpu/model/model.hpp"

namespace qnpu {

/// The check of one operator output.
struct LayerReport {
  std::size_t layer = 0;
  std::size_t tensor = 0;
  /// Its `outputs` hold this tensor's comparison alone.
  CaseReport report;
  /// The layer as it was checked, with the dumps as its outputs: for `explain`, or a bug report.
  Case call = {};
  /// Tensors without a dump for which qnpu's own result was carried into this layer.
  std::vector<std::size_t> carried = {};
  /// qnpu has no such operator, or the engine has no arithmetic for it.
  bool is_unsupported = false;
  /// Where several layers have one cause: the tensor by which `ModelReport::summary` tells it.
  std::optional<std::size_t> shares_cause_with = std::nullopt;
};

struct ModelReport {
  /// In execution order.
  std::vector<LayerReport> layers;
  /// What the layers were held to: of the engines and releases that were allowed, the nearest.
  Engine engine = {};
  /// Where that one fails, the name of another engine that reproduces every dump, or empty.
  std::string reproduced_by = {};
  /// Sentences on the model as a whole, which a report should lead with.
  std::vector<std::string> summary = {};

  std::size_t count(Verdict verdict) const {
    std::size_t total = 0;
    for (const LayerReport& layer : layers) {
      total += layer.report.verdict == verdict ? 1 : 0;
    }
    return total;
  }

  /// Null where no layer mismatches.
  const LayerReport* first_mismatch() const {
    for (const LayerReport& layer : layers) {
      if (layer.report.verdict == Verdict::mismatch) {
        return &layer;
      }
    }
    return nullptr;
  }

  /// Checking nothing is no pass.
  bool passed() const {
    return count(Verdict::match) + count(Verdict::close) > 0 &&
           count(Verdict::mismatch) + count(Verdict::invalid) == 0;
  }
};

}  // namespace qnpu
