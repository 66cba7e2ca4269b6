#include "qnpu/io/pairing.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "qnpu/io/dump.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/held.hpp"
#include "qnpu/io/limits.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/io/model_inputs.hpp"
#include "qnpu/io/npz.hpp"

namespace qnpu::io {
namespace {

struct FoundDump {
  Path path;
  /// Its path within the folder or archive, without the extension.
  std::string key;
};

/// Tools replace the signs in a tensor's name to make a file name, and may keep or drop a ":0".
std::string loose_name(std::string text) {
  if (ends_with(text, ":0")) {
    text.resize(text.size() - 2);
  }
  const auto is_sign = [](unsigned char letter) {
    return letter < 128 && std::isalnum(letter) == 0;
  };
  std::replace_if(text.begin(), text.end(), is_sign, '_');
  return text;
}

void add_members(const Path& archive, std::vector<FoundDump>& found) {
  std::vector<std::string> members = Held::members_of(archive);
  if (members.empty()) {
    members = within(archive.string(), [&] { return NpzArchive(read_file(archive)).members(); });
  }
  for (const std::string& member : members) {
    found.push_back({archive.string() + ':' + member, member});
  }
}

std::vector<FoundDump> dumps_in(const Path& place) {
  namespace fs = std::filesystem;
  std::vector<FoundDump> found;
  std::error_code error;
  if (extension_of(place) == ".npz" && !fs::is_directory(place, error)) {
    add_members(place, found);
    return found;
  }
  if (fs::is_regular_file(place, error)) {
    return {{place, place.stem().string()}};
  }
  fs::recursive_directory_iterator entry(place, error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    const Path& path = entry->path();
    std::error_code ignored;
    if (path.filename().string()[0] == '.') {
      entry.disable_recursion_pending();
    } else if (extension_of(path) == ".npz") {
      add_members(path, found);
    } else if (!entry->is_directory(ignored)) {
      found.push_back({path, path.lexically_relative(place).replace_extension().generic_string()});
    }
    if (found.size() > max_entries) {
      refuse(place.string(), ": it exceeds the limit of ", max_entries, " files");
    }
  }
  if (error) {
    refuse(place.string(), ": cannot read it as a folder of dumps: ", error.message());
  }
  std::sort(found.begin(), found.end(),
            [](const FoundDump& one, const FoundDump& other) { return one.path < other.path; });
  return found;
}

class Pairer {
 public:
  explicit Pairer(const Model& model) : model_(model), can_pair_(model.tensors.size()) {
    pairing.files.resize(model.tensors.size());
    for (const std::size_t index : model.inputs) {
      allow(index);
    }
    for (const Layer& layer : model.layers) {
      for (const std::size_t index : layer.outputs) {
        allow(index);
      }
    }
  }

  void add_mapped(MapEntry entry, const Path& dumps, const Path& map, bool is_first) {
    if (!find_tensor(model_, entry.tensor) && find_tensor(model_, entry.file)) {
      std::swap(entry.tensor, entry.file);
    }
    const std::optional<std::size_t> tensor = find_tensor(model_, entry.tensor);
    const Path file = mapped_file(entry.file, dumps, map);
    if (tensor && can_pair_[*tensor]) {
      assign(*tensor, file);
      mapped_tensors_.insert(*tensor);
      mapped_files_.insert(file.lexically_normal());
    } else if (!is_first || tensor || entry.file.find('.') != std::string::npos) {
      // Only a first line with no tensor and no file name passes, as a header.
      pairing.unpaired.push_back(joined(map.string(), ": ", excerpt(entry.tensor),
                                        " is no input or operator output of the model"));
    }
  }

  /// A dump that is given alone, and names no tensor, is the model's only output.
  void add_found(const FoundDump& dump, bool is_alone) {
    if (mapped_files_.count(dump.path.lexically_normal()) > 0) {
      return;
    }
    std::vector<std::size_t> tensors = candidates(dump.key);
    if (tensors.empty() && is_alone && model_.outputs.size() == 1) {
      tensors = model_.outputs;
    }
    if (tensors.size() == 1 && mapped_tensors_.count(tensors[0]) == 0) {
      assign(tensors[0], dump.path);
      return;
    }
    pairing.unpaired.push_back(
        dump.path.string() +
        (tensors.empty() ? " pairs with no input or operator output of the model"
         : tensors.size() > 1
             ? joined(" fits tensors ", tensors[0], " and ", tensors[1],
                      " alike; pair it in a --map")
             : joined(" is passed over for the map's dump of tensor ", tensors[0])));
  }

  DumpPairing pairing;

 private:
  void allow(std::size_t index) {
    const std::string& label = model_.tensors[index].name;
    if (!model_.tensors[index].is_internal && !can_pair_[index]) {
      can_pair_[index] = true;
      by_name_[label].push_back(index);
      by_loose_name_[loose_name(label)].push_back(index);
      if (ends_with(label, ":0")) {
        by_loose_name_[loose_name(label) + "_0"].push_back(index);
      }
    }
  }

  /// In the archive or folder of dumps, or else beside the map.
  static Path mapped_file(const std::string& file, const Path& dumps, const Path& map) {
    std::error_code error;
    if (std::filesystem::is_regular_file(dumps, error)) {
      return dumps.string() + ':' + file;
    }
    const Path among_dumps = relative_path(dumps, file);
    const Path beside_map = relative_path(map.parent_path(), file);
    const bool is_beside =
        dumps.empty() || (!std::filesystem::exists(file_of(among_dumps), error) &&
                          std::filesystem::exists(file_of(beside_map), error));
    return is_beside ? beside_map : among_dumps;
  }

  /// "9", "0009", "tensor_9" or "t9".
  std::vector<std::size_t> by_index(std::string_view key) const {
    for (const std::string_view prefix : {"tensor_", "tensor-", "tensor", "t_", "t", ""}) {
      const std::string_view digits = key.substr(std::min(prefix.size(), key.size()));
      if (key.substr(0, prefix.size()) == prefix && !digits.empty() && digits.size() < 10 &&
          digits.find_first_not_of("0123456789") == std::string_view::npos) {
        const std::size_t index = std::stoul(std::string(digits));
        return index < can_pair_.size() && can_pair_[index] ? std::vector{index}
                                                            : std::vector<std::size_t>();
      }
    }
    return {};
  }

  std::vector<std::size_t> by_name(const std::string& key) const {
    if (const auto exact = by_name_.find(key); exact != by_name_.end()) {
      return exact->second;
    }
    const auto loose = by_loose_name_.find(loose_name(key));
    return loose != by_loose_name_.end() ? loose->second : std::vector<std::size_t>();
  }

  /// Folders before the name, such as Result_0, are dropped one by one. Vela's test vectors are
  /// NAME/0.npy.
  std::vector<std::size_t> candidates(const std::string& key) const {
    for (std::size_t start = 0;; start = key.find('/', start) + 1) {
      const std::string rest = key.substr(start);
      const bool is_last = rest.find('/') == std::string::npos;
      std::vector<std::size_t> found = is_last ? by_index(rest) : std::vector<std::size_t>();
      found = found.empty() ? by_name(rest) : found;
      if (found.empty() && ends_with(rest, "/0")) {
        found = by_name(rest.substr(0, rest.size() - 2));
      }
      if (!found.empty() || is_last) {
        return found;
      }
    }
  }

  void assign(std::size_t tensor, const Path& file) {
    if (!pairing.files[tensor].empty() && pairing.files[tensor] != file) {
      refuse("tensor ", tensor, " has two dumps, ", pairing.files[tensor].string(), " and ",
             file.string(), "; remove one, or choose in a --map");
    }
    pairing.files[tensor] = file;
  }

  const Model& model_;
  std::vector<bool> can_pair_;
  std::map<std::string, std::vector<std::size_t>> by_name_;
  std::map<std::string, std::vector<std::size_t>> by_loose_name_;
  std::set<std::size_t> mapped_tensors_;
  std::set<Path> mapped_files_;
};

}  // namespace

DumpPairing pair_dumps(const Model& model, const Path& dumps, const Path& map) {
  Pairer pairer(model);
  if (!map.empty()) {
    within(map.string(), [&] {
      const std::vector<MapEntry> entries = parse_map(read_file(map, max_text_bytes).text());
      for (const MapEntry& entry : entries) {
        pairer.add_mapped(entry, dumps, map, &entry == entries.data());
      }
    });
  }
  for (const FoundDump& dump : dumps.empty() ? std::vector<FoundDump>() : dumps_in(dumps)) {
    protect_file(file_of(dump.path));
    std::error_code error;
    if (map.empty() || !std::filesystem::equivalent(dump.path, map, error)) {
      pairer.add_found(dump, dump.path == dumps);
    }
  }
  constexpr std::size_t listed = 10;
  std::vector<std::string>& unpaired = pairer.pairing.unpaired;
  if (const std::size_t count = unpaired.size(); count > listed + 1) {
    unpaired.resize(listed);
    unpaired.push_back(joined(count - listed, " more dumps pair with nothing"));
  }
  return pairer.pairing;
}

}  // namespace qnpu::io
