// The whole check of a model's file against its dumps, for one input or for a folder of them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "qnpu/check/accumulated.hpp"
#include "qnpu/check/samples.hpp"
#include "qnpu/io/model_dumps.hpp"

namespace qnpu::io {

struct ModelCheck {
  Path model;
  DumpSources sources = {};
  /// These replace the model's own.
  std::optional<Engine> engine = std::nullopt;
  std::optional<Rounding> rounding = std::nullopt;
  CheckOptions options = {};
  bool accumulates = false;
  /// A float model's dumps. They are named after its tensors, if its file is given, or else after
  /// those of `model`.
  Path float_dumps = {};
  Path float_model = {};
  std::function<void(const std::string&)> progress = {};
};

struct CheckedModel {
  /// As it was read for the first sample.
  Model model;
  /// Zero for a single input that lies in no folder of samples.
  std::size_t samples = 0;
  SampleTotals totals = {};
  /// As in `ModelReport`, where they hold for all samples.
  std::string reproduced_by = {};
  std::vector<std::string> summary = {};
  /// The summary names an option that makes every layer match, so no layer is to blame.
  bool has_wrong_option = false;
  FileRemarks remarks = {};
  /// By tensor index, if it was asked for.
  std::vector<AccumulatedError> accumulated = {};
};

/// One release of the engine must satisfy all samples. A model with state takes them as its frames.
CheckedModel check_model_files(const ModelCheck& check);

}  // namespace qnpu::io
