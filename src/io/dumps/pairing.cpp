#include "qnpu/io/pairing.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>

#include "dumps/dump_names.hpp"
#include "qnpu/io/dump.hpp"
#include "qnpu/io/dump_list.hpp"
#include "qnpu/io/error.hpp"

namespace qnpu::io {
namespace {

using Tensors = std::vector<std::size_t>;

/// The number in a key that is one of `prefixes`, perhaps a separator, and digits.
std::optional<std::size_t> number_after(std::string_view key,
                                        std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    std::string_view digits = key.substr(std::min(prefix.size(), key.size()));
    digits.remove_prefix(!prefix.empty() && digits.find_first_of("_-") == 0 ? 1 : 0);
    if (key.substr(0, prefix.size()) == prefix && !digits.empty() && digits.size() < 10 &&
        digits.find_first_not_of("0123456789") == std::string_view::npos) {
      return std::stoul(std::string(digits));
    }
  }
  return std::nullopt;
}

/// "3", "op_3" or "layer03".
std::optional<std::size_t> operator_number(std::string_view key) {
  return number_after(key, {"", "op", "operator", "layer", "node"});
}

/// Some of a model's tensors, by index and by name.
class TensorNames {
 public:
  void add(std::size_t index, const ModelTensor& tensor) {
    if (!tensor.is_internal && indices_.insert(index).second) {
      by_name_[tensor.name].push_back(index);
      for (const std::string& loose : loose_names(tensor.name)) {
        by_loose_name_[loose].push_back(index);
      }
    }
  }

  Tensors by_index(std::optional<std::size_t> index) const {
    return index && indices_.count(*index) > 0 ? Tensors{*index} : Tensors();
  }

  Tensors by_exact_name(const std::string& key) const {
    const auto exact = by_name_.find(key);
    return exact != by_name_.end() ? exact->second : Tensors();
  }

  Tensors by_name(const std::string& key) const {
    const auto loose = by_loose_name_.find(loose_name(key));
    return by_name_.count(key) > 0 || loose == by_loose_name_.end() ? by_exact_name(key)
                                                                    : loose->second;
  }

 private:
  std::set<std::size_t> indices_;
  std::map<std::string, Tensors> by_name_;
  std::map<std::string, Tensors> by_loose_name_;
};

class Pairer {
 public:
  Pairer(const Model& model, Numbering numbering, const Path& dumps)
      : model_(model), numbering_(numbering), named_(model, dumps) {
    pairing.files.resize(model.tensors.size());
    for (const std::size_t index : model.inputs) {
      computed_.add(index, model.tensors[index]);
    }
    for (const Layer& layer : model.layers) {
      for (const std::size_t index : layer.outputs) {
        computed_.add(index, model.tensors[index]);
      }
      // Of the layers that stand for one operator of the file, only the last has its outputs.
      if (layer.outputs.empty() || !model.tensors[layer.outputs[0]].is_internal) {
        operators_.push_back(&layer);
      }
    }
    for (std::size_t index = 0; index < model.tensors.size(); ++index) {
      if (model.tensors[index].tensor.has_data()) {
        constants_.add(index, model.tensors[index]);
      }
    }
  }

  void add_mapped(const MapEntry& line, const Path& dumps, const Path& map) {
    const MapEntry entry = resolved(line);
    if (const OtherName* label = named_.exactly(entry.tensor)) {
      add_named({mapped_file(entry.file, dumps, map), *label});
      set_aside(pairing.named.back().file);
      return;
    }
    const Tensors tensors = named_in_map(entry.tensor);
    const Path file = mapped_file(entry.file, dumps, map);
    if (tensors.size() > 1) {
      refuse("tensors ", tensors[0], " and ", tensors[1], " are both named ", excerpt(entry.tensor),
             "; use an index");
    }
    if (!tensors.empty()) {
      assign(tensors[0], file);
      mapped_tensors_.insert(tensors[0]);
      set_aside(file);
    } else if (!mapped_tensors_.empty() || !pairing.named.empty() ||
               entry.file.find('.') != std::string::npos) {
      // Only the first lines with no tensor and no file name pass, as titles.
      pairing.unpaired.push_back(joined(map.string(), ": ", excerpt(entry.tensor),
                                        " is no input or operator output of the model"));
    }
  }

  void set_aside(const Path& file) {
    if (!file.empty()) {
      set_aside_.insert(identity_of(file));
    }
  }

  /// A dump that is given alone, and names no tensor, is the model's only output.
  void add_found(const FoundDump& dump, bool is_alone) {
    if (!is_alone && !set_aside_.empty() && set_aside_.count(identity_of(dump.path)) > 0) {
      return;
    }
    if (named_.is_beside_snapshot(dump)) {
      if (!std::exchange(has_snapshot_, true)) {
        pairing.passed_over.push_back(dump.path.string() +
                                      ": of RKNN's snapshot, only the device's or else the " +
                                      "simulator's arrays are read");
      }
      return;
    }
    if (const std::optional<NamedDump> named = named_.find(dump)) {
      return add_named(*named);
    }
    Tensors tensors = candidates(dump.key, computed_);
    const std::string file = dump.path.string();
    if (tensors.empty() && !is_alone && !may_be_dump(dump.path)) {
      pairing.passed_over.push_back(file + ": it is taken for no dump, and is not read");
      return;
    }
    tensors = tensors.empty() ? by_position(Path(dump.key).filename().string()) : tensors;
    tensors = tensors.empty() && !is_alone ? candidates(dump.key, constants_) : tensors;
    if (tensors.empty() && is_alone && model_.outputs.size() == 1) {
      tensors = model_.outputs;
    }
    if (tensors.empty()) {
      pairing.unpaired.push_back(file + " pairs with no input or operator output of the model");
      pairing.has_numbered_stray =
          pairing.has_numbered_stray || dump.key.find_first_of("0123456789") != std::string::npos;
    } else if (tensors.size() > 1) {
      pairing.unpaired.push_back(joined(file, " fits tensors ", tensors[0], " and ", tensors[1],
                                        " alike; pair it in a --map"));
    } else if (mapped_tensors_.count(tensors[0]) > 0) {
      pairing.unpaired.push_back(
          joined(file, " is passed over for the map's dump of tensor ", tensors[0]));
    } else {
      assign(tensors[0], dump.path);
    }
  }

  DumpPairing pairing;

 private:
  void add_named(const NamedDump& dump) {
    pairing.named.push_back(dump);
    const auto& inputs = model_.inputs;
    const std::size_t tensor = dump.label.tensor;
    const bool may_stand = std::count(inputs.begin(), inputs.end(), tensor) == 0 ||
                           model_.tensors[tensor].name == dump.label.name;
    const std::size_t position = named_.position_of(dump.label.name);
    if (may_stand && (pairing.files[tensor].empty() ||
                      (latest_.count(tensor) > 0 && position > latest_[tensor]))) {
      pairing.files[tensor] = dump.file;
      latest_[tensor] = position;
    }
  }

  /// Its folder's links are followed, but not its own: two tensors may link to one file.
  static Path identity_of(const Path& file) {
    std::error_code ignored;
    const Path whole = std::filesystem::absolute(file_of(file), ignored);
    const std::string member = file.string().substr(file_of(file).string().size());
    return std::filesystem::weakly_canonical(whole.parent_path(), ignored) /
           (whole.filename().string() + member);
  }

  /// With the tensor first, and without any columns of remarks that follow the two.
  MapEntry resolved(const MapEntry& line) const {
    constexpr int most_words = 16;
    const auto is_tensor = [&](const std::string& key) {
      return named_.exactly(key) != nullptr || !named_in_map(key).empty();
    };
    std::optional<MapEntry> entry = line;
    for (int dropped = 0; entry && dropped < most_words; ++dropped) {
      if (is_tensor(entry->tensor)) {
        return *entry;
      }
      if (is_tensor(entry->file)) {
        return {entry->file, entry->tensor};
      }
      entry = map_line(entry->tensor);
    }
    return line;
  }

  /// A spreadsheet may have written 9 as 9.0 or 9E+00.
  static std::optional<std::size_t> index_in_cell(const std::string& cell) {
    char* end = nullptr;
    const double number = std::strtod(cell.c_str(), &end);
    const bool is_index = !cell.empty() && *end == '\0' && number >= 0 && number < 1e9 &&
                          number == std::trunc(number);
    return is_index ? std::optional(static_cast<std::size_t>(number)) : std::nullopt;
  }

  Tensors named_in_map(const std::string& key) const {
    Tensors found = computed_.by_index(index_in_cell(key));
    found = found.empty() ? computed_.by_exact_name(key) : found;
    found = found.empty() ? constants_.by_index(index_in_cell(key)) : found;
    return found.empty() ? constants_.by_exact_name(key) : found;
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

  /// "input" for the only one, or "input0", "input_1" and so on in the model's order; and the same
  /// for its outputs.
  Tensors by_position(const std::string& key) const {
    for (const auto& [word, list] :
         {std::pair("input", &model_.inputs), std::pair("output", &model_.outputs)}) {
      const std::size_t count = list->size();
      const std::size_t position =
          number_after(key, {word}).value_or(key == word && count == 1 ? 0 : count);
      if (position < count) {
        return {(*list)[position]};
      }
    }
    return {};
  }

  /// An operator's number may be followed by its name, as in "3_CONV_2D", or by which of its
  /// outputs is meant, as in "3_1".
  Tensors by_operator(const std::string& key) const {
    const std::size_t end =
        std::min(key.find_first_not_of("0123456789", key.find_first_of("0123456789")), key.size());
    const std::optional<std::size_t> number = operator_number(key.substr(0, end));
    const std::size_t first = numbering_ == Numbering::operators_from_1 ? 1 : 0;
    if (!number || *number < first || *number - first >= operators_.size()) {
      return {};
    }
    const Layer& layer = *operators_[*number - first];
    const std::string rest = key.substr(std::min(end + 1, key.size()));
    const bool is_first_output =
        end == key.size() || layout_spelling(rest) == layout_spelling(layer.label);
    const std::size_t output =
        is_first_output ? 0 : number_after(rest, {""}).value_or(layer.outputs.size());
    return output < layer.outputs.size() ? computed_.by_index(layer.outputs[output]) : Tensors();
  }

  /// Folders before the name, such as Result_0, are dropped one by one. Vela's test vectors are
  /// NAME/0.npy.
  Tensors candidates(const std::string& key, const TensorNames& names) const {
    for (std::size_t start = 0;; start = key.find('/', start) + 1) {
      const std::string rest = key.substr(start);
      const bool is_last = rest.find('/') == std::string::npos;
      Tensors found;
      if (is_last) {
        found = numbering_ == Numbering::tensors
                    ? names.by_index(number_after(rest, {"", "tensor", "t"}))
                    : by_operator(rest);
      }
      found = found.empty() ? names.by_name(rest) : found;
      if (found.empty() && ends_with(rest, "/0")) {
        found = names.by_name(rest.substr(0, rest.size() - 2));
      }
      if (!found.empty() || is_last) {
        return found;
      }
    }
  }

  void assign(std::size_t tensor, const Path& file) {
    if (!pairing.files[tensor].empty() && pairing.files[tensor] != file) {
      refuse("tensor ", tensor, " has two dumps, ", pairing.files[tensor].string(), " and ",
             file.string(), "; remove one");
    }
    pairing.files[tensor] = file;
  }

  const Model& model_;
  Numbering numbering_;
  NamedDumpFinder named_;
  bool has_snapshot_ = false;
  /// The position of the name whose dump a tensor has in `files`.
  std::map<std::size_t, std::size_t> latest_;
  TensorNames computed_;
  TensorNames constants_;
  std::vector<const Layer*> operators_;
  std::set<std::size_t> mapped_tensors_;
  std::set<Path> set_aside_;
};

}  // namespace

DumpPairing pair_dumps(const Model& model, const Path& dumps, const Path& map, Numbering numbering,
                       const std::vector<Path>& taken) {
  Pairer pairer(model, numbering, dumps);
  pairer.set_aside(map);
  for (const Path& file : taken) {
    pairer.set_aside(file);
  }
  if (!map.empty()) {
    within(map.string(), [&] {
      const std::vector<MapEntry> entries = parse_map(read_file(map, max_text_bytes).text());
      for (const MapEntry& entry : entries) {
        pairer.add_mapped(entry, dumps, map);
      }
    });
  }
  for (const FoundDump& dump : dumps.empty() ? std::vector<FoundDump>() : list_dumps(dumps)) {
    pairer.add_found(dump, dump.path == dumps);
  }
  return pairer.pairing;
}

}  // namespace qnpu::io
