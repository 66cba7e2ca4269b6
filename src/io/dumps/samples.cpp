// Finds the samples in a folder of inputs, and the dumps of each.
#include <algorithm>
#include <map>

#include "qnpu/io/dump_list.hpp"
#include "qnpu/io/error.hpp"
#include "qnpu/io/model_dumps.hpp"
#include "qnpu/io/model_file.hpp"

namespace qnpu::io {
namespace {

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

/// The "TENSOR=" of an --input, or nothing, and the path that follows it.
std::pair<std::string, Path> split_input(const std::string& argument) {
  std::error_code ignored;
  const std::size_t start = std::filesystem::exists(argument, ignored) ? 0 : argument.find('=') + 1;
  return {argument.substr(0, start), argument.substr(start)};
}

/// As "TENSOR=FILE", the model's inputs that lie in a folder or an archive under their own names.
std::vector<std::string> inputs_in(const Model& model, const Path& place, const Path& map) {
  const DumpPairing pairing = pair_dumps(model, place, map);
  std::vector<std::string> inputs;
  for (const std::size_t index : model.inputs) {
    if (!pairing.files[index].empty()) {
      inputs.push_back(joined(index, "=", pairing.files[index].string()));
    }
  }
  return inputs;
}

/// Folders or archives side by side, each with a dump of every input.
std::vector<Sample> samples_among_dumps(const Path& path, const DumpSources& sources) {
  const std::vector<FoundDump> entries = list_entries(sources.dumps);
  const auto holds_several = [](const FoundDump& entry) {
    return is_folder(entry.path) || extension_of(entry.path) == ".npz";
  };
  if (entries.size() < 2 || !std::all_of(entries.begin(), entries.end(), holds_several)) {
    return {};
  }
  const Model model = read_model(path);
  std::vector<Sample> samples;
  std::size_t with_inputs = 0;
  for (const FoundDump& entry : entries) {
    with_inputs += inputs_in(model, entry.path, sources.map).size() == model.inputs.size() ? 1 : 0;
    samples.push_back({entry.key, sources});
    samples.back().sources.dumps = entry.path;
  }
  return with_inputs > 1 ? samples : std::vector<Sample>();
}

/// Where it has files, its folders are no inputs: they may hold the dumps.
std::vector<FoundDump> input_entries(const Path& folder) {
  std::vector<FoundDump> entries = list_entries(folder);
  const auto folders =
      std::stable_partition(entries.begin(), entries.end(),
                            [](const FoundDump& entry) { return !is_folder(entry.path); });
  entries.erase(folders == entries.begin() ? entries.end() : folders, entries.end());
  if (entries.empty()) {
    refuse("--input ", folder.string(), ": the folder holds no input");
  }
  return entries;
}

/// For each of `names`, its counterpart among the `entries` of `folder`.
std::map<std::string, Path> counterparts(const std::vector<FoundDump>& names,
                                         const std::vector<FoundDump>& entries,
                                         const Path& folder) {
  const MatchedDumps matched = match_dumps(names, entries, /*by_last_number=*/true);
  if (!matched.only_first.empty()) {
    refuse(matched.only_first[0].path.string(), ": nothing in ", folder.string(),
           " has its name or its number");
  }
  if (!matched.only_second.empty()) {
    refuse(matched.only_second[0].path.string(), ": no input has its name or its number");
  }
  std::map<std::string, Path> paths;
  for (const auto& [first, second] : matched.pairs) {
    paths[first.key] = second.path;
  }
  return paths;
}

void add_input(const Model& model, const std::string& tensor, const Path& path,
               DumpSources& sources) {
  std::vector<std::string> found;
  if (tensor.empty() && (is_folder(path) || extension_of(path) == ".npz")) {
    found = inputs_in(model, path, {});
  }
  if (found.empty()) {
    const std::vector<FoundDump> files = list_dumps(path);
    if (files.size() != 1) {
      refuse(path.string(), ": it holds ", files.size(),
             " files, and none is named as an input of the model");
    }
    found = {tensor + files[0].path.string()};
  }
  sources.inputs.insert(sources.inputs.end(), found.begin(), found.end());
}

}  // namespace

std::vector<Sample> find_samples(const Path& model, const DumpSources& sources) {
  const auto first_folder = std::find_if(
      sources.inputs.begin(), sources.inputs.end(),
      [](const std::string& argument) { return is_folder(split_input(argument).second); });
  if (first_folder == sources.inputs.end()) {
    std::vector<Sample> samples = sources.inputs.empty() && is_folder(sources.dumps)
                                      ? samples_among_dumps(model, sources)
                                      : std::vector<Sample>();
    if (samples.empty()) {
      samples.push_back({"", sources});
    }
    return samples;
  }
  const Model graph = read_model(model);
  const std::vector<FoundDump> names = input_entries(split_input(*first_folder).second);
  std::vector<Sample> samples;
  for (const FoundDump& entry : names) {
    samples.push_back({entry.key, sources});
    samples.back().sources.inputs.clear();
  }
  for (const std::string& argument : sources.inputs) {
    const auto [tensor, path] = split_input(argument);
    const auto paths = is_folder(path) ? counterparts(names, input_entries(path), path)
                                       : std::map<std::string, Path>();
    for (Sample& sample : samples) {
      if (paths.empty()) {
        sample.sources.inputs.push_back(argument);
      } else {
        add_input(graph, tensor, paths.at(sample.name), sample.sources);
      }
    }
  }
  if (!sources.dumps.empty()) {
    std::vector<FoundDump> entries = list_entries(sources.dumps);
    // Input files may lie beside the folders of their dumps.
    std::error_code ignored;
    if (!is_folder(names[0].path) &&
        std::filesystem::equivalent(sources.dumps, split_input(*first_folder).second, ignored) &&
        entries.size() > names.size()) {
      entries.erase(std::remove_if(entries.begin(), entries.end(),
                                   [](const FoundDump& entry) { return !is_folder(entry.path); }),
                    entries.end());
    }
    const std::map<std::string, Path> paths = counterparts(names, entries, sources.dumps);
    for (Sample& sample : samples) {
      sample.sources.dumps = paths.at(sample.name);
    }
  }
  return samples;
}

}  // namespace qnpu::io
