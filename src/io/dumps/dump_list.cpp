#include "qnpu/io/dump_list.hpp"

#include <algorithm>
#include <cctype>
#include <fstream>
#include <map>
#include <set>

#include "dumps/polygraphy.hpp"
#include "qnpu/io/dump.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/held.hpp"
#include "qnpu/io/npz.hpp"

namespace qnpu::io {
namespace {

constexpr const char* decimal_digits = "0123456789";

std::vector<Path> visible_entries(const Path& folder) {
  std::vector<Path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string()[0] != '.') {
      paths.push_back(entry->path());
    }
    if (paths.size() > max_entries) {
      refuse(folder.string(), ": it exceeds the limit of ", max_entries, " files");
    }
  }
  if (error) {
    refuse(folder.string(), ": cannot read it as a folder of dumps: ", error.message());
  }
  std::sort(paths.begin(), paths.end(), [](const Path& one, const Path& other) {
    return natural_less(one.string(), other.string());
  });
  return paths;
}

/// A compressed file keeps the key of what it holds, so that it is refused for what it is.
std::string key_of(Path path) {
  if (const std::set<std::string> packed = {".gz", ".xz", ".zst", ".bz2", ".lz4"};
      packed.count(extension_of(path)) > 0) {
    path.replace_extension();
  }
  return path.replace_extension().generic_string();
}

class DumpLister {
 public:
  explicit DumpLister(const Path& root) : root_(root) {}

  void add(const Path& path) {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) {
      // A link may lead to a folder that was already seen.
      if (visited_.insert(std::filesystem::canonical(path, ignored)).second) {
        for (const Path& entry : visible_entries(path)) {
          add(entry);
        }
      }
    } else if (extension_of(path) == ".npz") {
      add_members(path);
    } else if (path == root_ && !std::filesystem::exists(file_of(path), ignored)) {
      refuse(path.string(), ": there is no such folder or file of dumps");
    } else if (const Path file = file_of(path); file != path) {
      found.push_back({path, path.string().substr(file.string().size() + 1)});
    } else if (!add_polygraphy(path)) {
      found.push_back(
          {path, key_of(path == root_ ? path.filename() : path.lexically_relative(root_))});
    }
    if (found.size() + visited_.size() > max_entries + 1) {
      refuse(root_.string(), ": it exceeds the limit of ", max_entries, " files");
    }
  }

  std::vector<FoundDump> found;

 private:
  void add_members(const Path& archive) {
    std::vector<std::string> members = Held::members_of(archive);
    if (members.empty()) {
      members = within(archive.string(), [&] { return NpzArchive(read_file(archive)).members(); });
    }
    for (const std::string& member : members) {
      found.push_back({archive.string() + ':' + member, member});
    }
  }

  bool add_polygraphy(const Path& file) {
    if (extension_of(file) != ".json") {
      return false;
    }
    const auto* arrays = within(file.string(), [&] { return &polygraphy_arrays(file); });
    for (const auto& array : *arrays) {
      found.push_back({file.string() + ':' + array.first, array.first});
    }
    return !arrays->empty();
  }

  const Path& root_;
  std::set<Path> visited_;
};

/// By its start alone. Looking at that does not make the file an input.
bool is_prose(const Path& file) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) {
    return false;
  }
  char start[4096];
  std::ifstream stream(file, std::ios::binary);
  const std::string_view text(start,
                              static_cast<std::size_t>(stream.read(start, sizeof start).gcount()));
  const auto count = [&](int (*test)(int)) {
    return std::count_if(text.begin(), text.end(),
                         [&](unsigned char byte) { return test(byte) != 0; });
  };
  // A dump may have a label or a title, so only far more letters than digits make prose.
  const bool is_wordy =
      count(isalpha) > 4 * count(isdigit) && count(iscntrl) <= count(isspace) && count(isspace) > 0;
  return is_wordy || (extension_of(file) == ".json" && text.find("\":") != std::string_view::npos);
}

/// Without its leading zeros. Empty if the key ends in no digit.
std::string last_number(const std::string& key) {
  const std::string digits = key.substr(key.find_last_not_of(decimal_digits) + 1);
  return digits.empty() ? digits
                        : digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1));
}

/// Moves the dumps whose labels are equal, and name only one a side, into the pairs.
void match_by(MatchedDumps& matched, std::string (*label_of)(const std::string&)) {
  std::map<std::string, std::pair<std::vector<FoundDump>, std::vector<FoundDump>>> sides;
  for (const FoundDump& dump : std::exchange(matched.only_first, {})) {
    sides[label_of(dump.key)].first.push_back(dump);
  }
  for (const FoundDump& dump : std::exchange(matched.only_second, {})) {
    sides[label_of(dump.key)].second.push_back(dump);
  }
  for (const auto& [label, side] : sides) {
    const auto& [first, second] = side;
    if (!label.empty() && first.size() == 1 && second.size() == 1) {
      matched.pairs.push_back({first[0], second[0]});
    } else {
      matched.only_first.insert(matched.only_first.end(), first.begin(), first.end());
      matched.only_second.insert(matched.only_second.end(), second.begin(), second.end());
    }
  }
}

}  // namespace

bool natural_less(std::string_view one, std::string_view other) {
  // Of two numbers, that with more digits is the larger.
  const auto take_part = [](std::string_view& text) {
    const std::size_t digits = std::min(text.find_first_not_of(decimal_digits), text.size());
    std::string_view part = text.substr(0, std::max<std::size_t>(digits, 1));
    text.remove_prefix(part.size());
    part.remove_prefix(std::min(part.find_first_not_of('0'), part.size() - 1));
    return std::pair(digits > 0 ? part.size() : std::string_view::npos, part);
  };
  const bool is_less_as_text = one < other;
  while (!one.empty() && !other.empty()) {
    if (const auto own = take_part(one), others = take_part(other); own != others) {
      return own < others;
    }
  }
  return one.empty() && other.empty() ? is_less_as_text : one.empty();
}

std::vector<FoundDump> list_dumps(const Path& place) {
  DumpLister lister(place);
  lister.add(place);
  return lister.found;
}

std::vector<FoundDump> list_entries(const Path& folder) {
  std::vector<FoundDump> entries;
  for (const Path& path : visible_entries(folder)) {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) {
      entries.push_back({path, path.filename().string()});
    } else if (may_be_dump(path)) {
      entries.push_back({path, key_of(path.filename())});
    }
  }
  return entries;
}

bool may_be_dump(const Path& file) {
  static const std::set<std::string> other_files = {
      ".tflite", ".onnx", ".jsonl", ".yaml", ".yml", ".toml", ".md",    ".html",   ".xml", ".svg",
      ".png",    ".jpg",  ".jpeg",  ".pdf",  ".py",  ".sh",   ".ipynb", ".sha256", ".ini", ".db"};
  const std::string extension = extension_of(file_of(file));
  const bool may_be_prose =
      extension == ".txt" || extension == ".log" || extension == ".json" || extension.empty();
  return other_files.count(extension) == 0 && !(may_be_prose && is_prose(file));
}

MatchedDumps match_dumps(const std::vector<FoundDump>& first, const std::vector<FoundDump>& second,
                         bool by_last_number) {
  for (const std::vector<FoundDump>* side : {&first, &second}) {
    std::map<std::string, Path> seen;
    for (const FoundDump& dump : *side) {
      if (const auto [earlier, is_new] = seen.emplace(dump.key, dump.path); !is_new) {
        refuse(earlier->second.string(), " and ", dump.path.string(),
               " have the same name; remove one");
      }
    }
  }
  MatchedDumps matched{{}, first, second};
  match_by(matched, [](const std::string& key) { return key; });
  if (by_last_number) {
    match_by(matched, last_number);
  }
  std::sort(matched.pairs.begin(), matched.pairs.end(), [](const auto& one, const auto& other) {
    return natural_less(one.first.key, other.first.key);
  });
  return matched;
}

}  // namespace qnpu::io
