#include "qnpu/io/model_inputs.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "qnpu/io/dump_list.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/model_file.hpp"

namespace qnpu::io {
namespace {

std::string input_list(const Model& model) {
  std::vector<std::string> entries;
  for (const std::size_t index : model.inputs) {
    const auto& [label, tensor, is_internal] = model.tensors[index];
    entries.push_back(joined(index, " ", excerpt(label), " ", name(tensor.info().dtype), " ",
                             shape_text(tensor.info().shape)));
  }
  return comma_list(entries);
}

/// A lone archive of several arrays, as "TENSOR=FILE:NAME" for each that is named as an input.
std::vector<std::string> with_members(const Model& model,
                                      const std::vector<std::string>& arguments) {
  std::error_code ignored;
  const bool is_lone_file =
      arguments.size() == 1 && std::filesystem::is_regular_file(arguments[0], ignored);
  const std::vector<FoundDump> members =
      is_lone_file ? list_dumps(arguments[0]) : std::vector<FoundDump>();
  std::vector<std::string> named;
  for (const std::size_t index : model.inputs) {
    for (const FoundDump& member : members) {
      if (members.size() > 1 && member.key == model.tensors[index].name) {
        named.push_back(joined(index, "=", member.path.string()));
      }
    }
  }
  return named.empty() ? arguments : named;
}

/// Files that are each named after an input of their own, as "TENSOR=FILE". A name such as input1
/// counts them, and so says no more than their order does.
std::vector<std::string> with_file_names(const Model& model,
                                         const std::vector<std::string>& arguments) {
  std::vector<std::string> named;
  std::set<std::string> taken;
  for (const std::size_t index : model.inputs) {
    const std::string& label = model.tensors[index].name;
    const auto file = std::find_if(arguments.begin(), arguments.end(), [&](const Path& path) {
      std::error_code ignored;
      return path.stem() == label && std::filesystem::is_regular_file(path, ignored);
    });
    if (file != arguments.end() &&
        label.substr(0, label.find_last_not_of("0123456789") + 1) != "input" &&
        taken.insert(label).second) {
      named.push_back(joined(index, "=", *file));
    }
  }
  return named.size() > 1 && named.size() == arguments.size() ? named : arguments;
}

/// For each input of the model its file, or an empty path.
std::vector<Path> assign_inputs(const Model& model, const std::vector<std::string>& arguments) {
  std::vector<Path> files(model.inputs.size());
  std::vector<Path> unnamed;
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.find('=');
    std::error_code error;
    if (equals == std::string::npos || std::filesystem::exists(file_of(argument), error)) {
      unnamed.emplace_back(argument);
      continue;
    }
    const auto tensor = find_tensor(model, argument.substr(0, equals));
    const auto input = std::find(model.inputs.begin(), model.inputs.end(), tensor);
    const auto position = static_cast<std::size_t>(input - model.inputs.begin());
    if (input == model.inputs.end() || !files[position].empty()) {
      refuse("--input ", argument, ": that is no file, and names no further input among ",
             input_list(model));
    }
    files[position] = argument.substr(equals + 1);
  }
  for (const Path& file : unnamed) {
    const auto free = std::find(files.begin(), files.end(), Path());
    if (free == files.end()) {
      refuse("--input is given ", arguments.size(), " times, and the model's inputs are ",
             input_list(model));
    }
    *free = file;
  }
  return files;
}

}  // namespace

std::optional<std::size_t> find_tensor(const Model& model, std::string_view key) {
  std::size_t index = 0;
  const auto parsed = std::from_chars(key.data(), key.data() + key.size(), index);
  if (parsed.ec == std::errc() && parsed.ptr == key.data() + key.size() &&
      index < model.tensors.size() && !model.tensors[index].is_internal) {
    return index;
  }
  std::optional<std::size_t> found;
  for (index = 0; index < model.tensors.size() && !key.empty(); ++index) {
    if (model.tensors[index].name != key || model.tensors[index].is_internal) {
      continue;
    }
    if (found) {
      refuse("tensors ", *found, " and ", index, " are both named ", excerpt(key),
             "; use an index");
    }
    found = index;
  }
  for (const OtherName& other : model.other_names) {
    found = !found && other.name == key ? other.tensor : found;
  }
  return found;
}

LoadedModel load_model(const Path& path, const std::vector<std::string>& inputs,
                       const DumpFormat& format) {
  LoadedModel loaded{read_model(path), {}, {}};
  Model& model = loaded.model;
  const std::vector<Path> files =
      assign_inputs(model, with_members(model, with_file_names(model, inputs)));
  std::vector<Stored> stored(files.size());
  InputShapes shapes(files.size());
  bool is_reshaped = false;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const Tensor& input = model.tensors[model.inputs[i]].tensor;
    stored[i] = files[i].empty() ? Stored{} : read_stored(files[i], input.bytes());
    if (stored[i].form == Stored::Form::array && !format.has_order()) {
      shapes[i] = stored[i].values.info().shape;
      is_reshaped = is_reshaped || shapes[i] != input.info().shape;
    }
  }
  if (is_reshaped) {
    model = read_model(path, shapes);
  }
  loaded.values.resize(model.tensors.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (files[i].empty()) {
      continue;
    }
    const TensorInfo& info = model.tensors[model.inputs[i]].tensor.info();
    const Dump dump = within(files[i].string(), [&] { return conform(stored[i], info, format); });
    loaded.values[model.inputs[i]] = dump.tensor;
    if (!dump.note.empty()) {
      loaded.notes.push_back(files[i].string() + ": " + dump.note);
    }
    if (!dump.doubt.empty()) {
      loaded.doubts.push_back(files[i].string() + ": " + dump.doubt);
    }
  }
  if (may_need_input_values(model)) {
    for (const std::size_t index : model.inputs) {
      shapes.values.push_back(loaded.values[index]);
    }
    model = read_model(path, shapes);
    loaded.values.resize(model.tensors.size());
  }
  loaded.files = files;
  return loaded;
}

void require_inputs(const LoadedModel& loaded) {
  for (const std::size_t index : loaded.model.inputs) {
    if (!loaded.values[index].has_data()) {
      refuse("tensor ", index, " needs an --input; the model's inputs are ",
             input_list(loaded.model));
    }
  }
}

}  // namespace qnpu::io
