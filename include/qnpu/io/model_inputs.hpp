// A model together with the inputs that the user gave for it.
#pragma once

#include <string>
#include <vector>

#include "qnpu/io/dump.hpp"
#include "qnpu/model/model.hpp"

namespace qnpu::io {

struct LoadedModel {
  Model model;
  /// By tensor index. Only the inputs that were given have data.
  std::vector<Tensor> values;
  /// What the user should know of how the files were read.
  std::vector<std::string> notes;
  /// The same, for where something mismatches.
  std::vector<std::string> doubts = {};
  /// For each input its file, or an empty path.
  std::vector<Path> files = {};
};

/// Each of `inputs` is FILE, in the order of the model's inputs, or TENSOR=FILE with an index or a
/// name. A .npy file settles the extents that the model leaves open.
LoadedModel load_model(const Path& path, const std::vector<std::string>& inputs,
                       const DumpFormat& format);

/// Refuses a model that still lacks the values of an input.
void require_inputs(const LoadedModel& loaded);

/// The tensor with this index or name.
std::optional<std::size_t> find_tensor(const Model& model, std::string_view key);

}  // namespace qnpu::io
