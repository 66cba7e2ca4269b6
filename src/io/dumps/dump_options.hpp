// Finds the option under which a model's dumps should have been read.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "qnpu/check/check_model.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/model_dumps.hpp"

namespace qnpu::io {

/// A format, and what the user must change to get it.
struct OtherFormat {
  DumpFormat format;
  const char* cause = "";
  std::string change;
};

inline std::vector<OtherFormat> other_formats(DumpFormat given, const LayerReport& first) {
  given.use = std::make_shared<FormatUse>();
  const std::string option = given.option != nullptr ? given.option : "--dump";
  const TensorInfo& output = first.call.outputs[0].info();
  std::vector<OtherFormat> types = {{given, "", ""}};
  if (given.dtype) {
    types.push_back({given, "signedness", "leave out " + option + "-type"});
    types.back().format.dtype.reset();
  } else if (is_8_bit(output.dtype)) {
    const DType other = output.dtype == DType::int8 ? DType::uint8 : DType::int8;
    types.push_back({given, "signedness", joined("pass ", option, "-type ", name(other))});
    types.back().format.dtype = other;
  }
  std::vector<OtherFormat> formats(types.begin() + 1, types.end());
  for (const std::string layout :
       {"", "NCHW", "NHWC", "NC4HW4", "NC8HW8", "NC16HW16", "NC32HW32"}) {
    for (OtherFormat other : types) {
      if (output.shape.rank() != 4 || (layout.empty() && !given.has_order())) {
        continue;
      }
      other.format.layout = Layout::any;
      other.format.blocked.reset();
      other.format.channel_multiple = 0;
      if (!layout.empty()) {
        other.format.set_layout(layout);
      }
      other.cause = other.format.blocked ? "misplaced" : "output-layout";
      other.change +=
          joined(other.change.empty() ? "" : " and ", layout.empty() ? "leave out " : "pass ",
                 option, "-layout", layout.empty() ? "" : " ", layout);
      formats.push_back(other);
    }
  }
  return formats;
}

/// The first bad layer alone refutes most formats, so it is asked before the whole model.
inline bool passes_as_read(ModelDumps dumps, const Engine& engine, const CheckOptions& options,
                           const LayerReport& first) {
  if (std::any_of(dumps.errors.begin(), dumps.errors.end(),
                  [](const std::string& error) { return !error.empty(); })) {
    return false;
  }
  dumps.model.engine = engine;
  Model start = dumps.model;
  start.layers.resize(first.layer + 1);
  start.states.clear();
  for (const Model* model : {dumps.model.states.empty() ? &start : &dumps.model, &dumps.model}) {
    const Result<ModelReport> report = check_model(*model, dumps.values, options);
    if (!report || !report->passed()) {
      return false;
    }
  }
  return true;
}

/// Where most of the first bad layer differs, it reads the dumps in other types and layouts. If one
/// of those makes the model pass, this gives the cause, and the change of options as the advice.
inline std::optional<Diagnosis> other_dump_options(const Path& model, const DumpSources& sources,
                                                   const Engine& engine,
                                                   const CheckOptions& options,
                                                   const ModelReport& report) {
  const LayerReport* first = report.first_mismatch();
  if (first == nullptr || 8 * first->report.mismatches() < first->report.elements()) {
    return std::nullopt;
  }
  CheckOptions quick = options;
  quick.diagnoses = false;
  for (const OtherFormat& other : other_formats(sources.dump_format, *first)) {
    DumpSources changed = sources;
    changed.dump_format = other.format;
    try {
      if (passes_as_read(load_dumps(model, changed), engine, quick, *first)) {
        Diagnosis diagnosis;
        diagnosis.add(other.cause, other.cause,
                      "Every dump matches when it is read in another way: " + other.change + ".");
        return diagnosis;
      }
    } catch (const BadInput&) {
      // The files do not have that format.
    }
  }
  return std::nullopt;
}

}  // namespace qnpu::io
