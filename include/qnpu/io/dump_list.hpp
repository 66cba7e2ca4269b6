// The dumps that a folder or an archive holds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "qnpu/io/files.hpp"

namespace qnpu::io {

struct FoundDump {
  Path path;
  /// Its path within the folder or archive, without the extension.
  std::string key;
};

/// Of a folder to any depth and through links, of a .npz archive, or one file. Hidden files are
/// left out. They come in natural order.
std::vector<FoundDump> list_dumps(const Path& place);

/// The files and folders directly in a folder, likewise, but only those that `may_be_dump`.
std::vector<FoundDump> list_entries(const Path& folder);

/// False for what lies beside dumps and is plainly none: a model, a script, a report, or prose.
bool may_be_dump(const Path& file);

/// Runs of digits compare as numbers, so "frame2" comes before "frame10".
bool natural_less(std::string_view one, std::string_view other);

struct MatchedDumps {
  struct Pair {
    FoundDump first;
    FoundDump second;
  };
  std::vector<Pair> pairs;
  std::vector<FoundDump> only_first;
  std::vector<FoundDump> only_second;
};

/// By equal keys, and the rest by the number that ends them, as in "input_3" and "Result_003", if
/// `by_last_number`. Two of one side with one key are refused.
MatchedDumps match_dumps(const std::vector<FoundDump>& first, const std::vector<FoundDump>& second,
                         bool by_last_number);

}  // namespace qnpu::io
