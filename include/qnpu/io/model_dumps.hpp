// A model with its inputs and its layers' dumps, for one input or for a folder of them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "qnpu/io/model_inputs.hpp"
#include "qnpu/io/pairing.hpp"

namespace qnpu::io {

struct DumpSources {
  /// As `load_model` takes them. A folder holds that input for each sample.
  std::vector<std::string> inputs = {};
  Path dumps = {};
  Path map = {};
  DumpFormat input_format = {};
  DumpFormat dump_format = {};
  /// By default by tensor, unless only one numbering by operator fits every file.
  std::optional<Numbering> numbering = std::nullopt;
};

/// One run of the model.
struct Sample {
  /// Empty where there is no folder of samples.
  std::string name;
  DumpSources sources;
};

/// In natural order, which for a model with state is the order of the frames. It refuses an input
/// without dumps, where any are given, and dumps without an input.
std::vector<Sample> find_samples(const Path& model, const DumpSources& sources);

/// What the user should know of the files, a sentence each.
struct FileRemarks {
  std::vector<std::string> notes;
  /// Readings that may not be the ones meant, to be told where something mismatches.
  std::vector<std::string> doubts;
  /// Dumps that belong to no tensor.
  std::vector<std::string> unpaired;
  /// Dumps of inputs and constants that cannot be read, or that differ from the model's own.
  std::vector<std::string> problems;

  void add(const FileRemarks& more);
};

struct ModelDumps {
  Model model;
  /// By tensor index: the inputs and the dumps, and why a dump could not be read.
  std::vector<Tensor> values;
  std::vector<std::string> errors;
  std::vector<bool> is_dumped;
  FileRemarks remarks;
  /// By tensor index.
  std::vector<Path> files = {};
};

/// For one sample. It refuses an input that differs from its own dump.
ModelDumps load_dumps(const Path& model, const DumpSources& sources);

}  // namespace qnpu::io
