#include "dumps/dump_names.hpp"

#include <algorithm>
#include <cctype>

#include "qnpu/io/error.hpp"

namespace qnpu::io {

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

std::vector<std::string> loose_names(const std::string& name) {
  const std::string loose = loose_name(name);
  return ends_with(name, ":0") ? std::vector{loose, loose + "_0"} : std::vector{loose};
}

NamedDumpFinder::NamedDumpFinder(const Model& model, const Path& dumps) {
  if (model.other_names.empty()) {
    return;
  }
  for (const OtherName& label : model.other_names) {
    add(label);
  }
  for (std::size_t index = 0; index < model.tensors.size(); ++index) {
    if (!model.tensors[index].is_internal) {
      add({model.tensors[index].name, index});
    }
  }
  read_snapshot(dumps);
}

void NamedDumpFinder::add(const OtherName& label) {
  by_name_.emplace(label.name, label);
  positions_.emplace(label.name, positions_.size());
  for (const std::string& loose : loose_names(label.name)) {
    by_loose_name_[loose].insert(label.name);
  }
}

void NamedDumpFinder::read_snapshot(const Path& dumps) {
  namespace fs = std::filesystem;
  constexpr const char* map_name = "map_name_to_file.txt";
  std::error_code ignored;
  const Path given = fs::weakly_canonical(dumps, ignored);
  for (const Path& folder : {given, given.parent_path(), given.parent_path().parent_path()}) {
    if (snapshot_.empty() && fs::is_directory(dumps, ignored) &&
        fs::is_regular_file(folder / map_name, ignored)) {
      snapshot_ = folder;
    }
  }
  if (snapshot_.empty()) {
    return;
  }
  counted_ = given;
  for (const char* source : {"simulator", "runtime"}) {
    counted_ =
        given == snapshot_ && fs::is_directory(given / source, ignored) ? given / source : counted_;
  }
  const Path map = snapshot_ / map_name;
  within(map.string(), [&] {
    const Bytes content = read_file(map, max_text_bytes);
    for (std::string_view text = utf8_text(content.text()); !text.empty();) {
      const std::string_view line = trimmed(take_line(text));
      const std::string file(line.substr(line.find_last_of(" \t") + 1));
      renamed_[Path(file).stem().string()] = line.substr(0, line.find_first_of(" \t"));
    }
  });
}

bool NamedDumpFinder::is_beside_snapshot(const FoundDump& dump) const {
  namespace fs = std::filesystem;
  if (snapshot_.empty()) {
    return false;
  }
  std::error_code ignored;
  const Path file = fs::weakly_canonical(dump.path.parent_path(), ignored) / dump.path.filename();
  const Path twin = file.filename().replace_extension(".npy");
  return *file.lexically_relative(counted_).begin() == ".." ||
         (extension_of(file) == ".txt" &&
          (file.parent_path() == snapshot_ || fs::exists(file.parent_path() / twin, ignored) ||
           fs::exists(file.parent_path() / "npy" / twin, ignored) ||
           fs::exists(file.parent_path().parent_path() / "npy" / twin, ignored)));
}

const OtherName* NamedDumpFinder::exactly(const std::string& label) const {
  const auto found = by_name_.find(label);
  return found != by_name_.end() ? &found->second : nullptr;
}

const OtherName* NamedDumpFinder::loosely(const std::string& key) const {
  if (const OtherName* exact = exactly(key)) {
    return exact;
  }
  const auto found = by_loose_name_.find(loose_name(key));
  return found != by_loose_name_.end() && found->second.size() == 1
             ? exactly(*found->second.begin())
             : nullptr;
}

std::optional<NamedDump> NamedDumpFinder::find(const FoundDump& dump) const {
  for (std::string rest = dump.key; !by_name_.empty(); rest.erase(0, rest.find('/') + 1)) {
    const auto listed = renamed_.find(rest);
    const OtherName* label = listed != renamed_.end() ? exactly(listed->second) : nullptr;
    // QNN's codes, and the outputs that ONNX Runtime's qdq_loss_debug adds.
    for (const std::string_view suffix : {"", "_native", "_ReshapedSavedOutput"}) {
      if (label == nullptr && ends_with(rest, suffix)) {
        const std::string stem = rest.substr(0, rest.size() - suffix.size());
        label = loosely(stem);
        // QNN makes an identifier of a name that starts with a digit.
        label = label == nullptr && stem[0] == '_' ? loosely(stem.substr(1)) : label;
      }
    }
    if (label != nullptr) {
      return NamedDump{dump.path, *label, !snapshot_.empty()};
    }
    if (rest.find('/') == std::string::npos) {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace qnpu::io
