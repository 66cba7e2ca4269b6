// Which dump belongs to which of a model's tensors.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "qnpu/io/files.hpp"
#include "qnpu/model/model.hpp"

namespace qnpu::io {

struct DumpPairing {
  /// By tensor index; empty where there is no dump.
  std::vector<Path> files;
  /// A sentence for each dump that pairs with nothing.
  std::vector<std::string> unpaired;
};

struct MapEntry {
  /// An index or a name.
  std::string tensor;
  std::string file;
};

/// A JSON object, or lines of a tensor and a file.
std::vector<MapEntry> parse_map(std::string_view text);

/// `dumps` is a folder, searched to any depth, or a .npz archive. `map` may be empty. Dumps that it
/// does not name pair by their own names.
DumpPairing pair_dumps(const Model& model, const Path& dumps, const Path& map);

}  // namespace qnpu::io
