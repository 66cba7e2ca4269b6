// Which dump belongs to which of a model's tensors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "qnpu/io/files.hpp"
#include "qnpu/model/model.hpp"

namespace qnpu::io {

/// What the number in a dump's name counts.
enum class Numbering : std::uint8_t { tensors, operators, operators_from_1 };

/// A dump that is paired by one of a tensor's several names.
struct NamedDump {
  Path file;
  OtherName label;
  /// Its tool leaves some tensors unrounded, whatever their names.
  bool may_be_unrounded = false;
};

struct DumpPairing {
  /// By tensor index; empty where there is no dump.
  std::vector<Path> files;
  /// A sentence for each dump that pairs with nothing.
  std::vector<std::string> unpaired;
  /// The same for files that are plainly no dumps.
  std::vector<std::string> passed_over;
  /// An unpaired dump has a number, which another numbering may explain.
  bool has_numbered_stray = false;
  /// In a model with `other_names`, where a tensor may have several. Of these, `files` has the one
  /// with the last name.
  std::vector<NamedDump> named = {};
};

struct MapEntry {
  /// An index or a name.
  std::string tensor;
  std::string file;
};

/// Nothing for a line of one word.
std::optional<MapEntry> map_line(std::string_view line);

/// A JSON object, or lines of a tensor and a file.
std::vector<MapEntry> parse_map(std::string_view text);

/// `dumps` is a folder, searched to any depth, or a .npz archive. `map` may be empty. Dumps that it
/// does not name pair by their own names, with inputs, operator outputs and constants. `taken` are
/// files that serve otherwise.
DumpPairing pair_dumps(const Model& model, const Path& dumps, const Path& map,
                       Numbering numbering = Numbering::tensors,
                       const std::vector<Path>& taken = {});

}  // namespace qnpu::io
