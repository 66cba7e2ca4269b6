#include "qnpu/io/model_dumps.hpp"

#include <algorithm>
#include <functional>

#include "dumps/named_dumps.hpp"
#include "qnpu/check/report.hpp"
#include "qnpu/io/error.hpp"

namespace qnpu::io {
namespace {

/// The files of one sample, under one numbering.
class DumpLoader {
 public:
  DumpLoader(const Path& model, const DumpSources& sources, Numbering numbering)
      : path_(model), sources_(sources), numbering_(numbering) {
    try {
      load();
    } catch (const BadInput& error) {
      refusal = error.what();
    }
  }

  /// Whether every numbered file is a readable dump of its tensor.
  bool fits() const {
    const auto is_set = [](const std::string& error) { return !error.empty(); };
    return refusal.empty() && !has_numbered_stray_ && dumps.remarks.problems.empty() &&
           std::none_of(dumps.errors.begin(), dumps.errors.end(), is_set);
  }

  bool has_every_output() const {
    const Model& model = dumps.model;
    return std::all_of(model.layers.begin(), model.layers.end(), [&](const Layer& layer) {
      return layer.outputs.empty() || model.tensors[layer.outputs[0]].is_internal ||
             dumps.is_dumped[layer.outputs[0]];
    });
  }

  ModelDumps dumps;
  std::string refusal;
  /// The refusal is that of an input that differs from its dump.
  bool has_other_input = false;

 private:
  void load() {
    LoadedModel loaded = load_model(path_, sources_.inputs, sources_.input_format);
    DumpPairing pairing = pair_dumps(loaded.model, sources_.dumps, sources_.map, numbering_);
    // An input that lies among the dumps needs no --input.
    std::vector<std::string> inputs = sources_.inputs;
    for (const std::size_t index : loaded.model.inputs) {
      if (!loaded.values[index].has_data() && !pairing.files[index].empty()) {
        inputs.push_back(joined(index, "=", pairing.files[index].string()));
      }
    }
    if (inputs.size() > sources_.inputs.size()) {
      const bool is_as_dumps = sources_.inputs.empty() && !sources_.input_format.declares_any();
      loaded =
          load_model(path_, inputs, is_as_dumps ? sources_.dump_format : sources_.input_format);
    }
    require_inputs(loaded);
    pairing = pair_dumps(loaded.model, sources_.dumps, sources_.map, numbering_, loaded.files);
    has_numbered_stray_ = pairing.has_numbered_stray;
    const std::size_t count = loaded.values.size();
    dumps = {std::move(loaded.model),
             std::move(loaded.values),
             std::vector<std::string>(count),
             std::vector<bool>(count),
             {loaded.notes, loaded.doubts, pairing.unpaired, {}}};
    dumps.remarks.add({pairing.passed_over, {}, {}, {}});
    dumps.files = pairing.files;
    for (const NamedDump& dump : pairing.named) {
      if (pairing.files[dump.label.tensor] == dump.file) {
        pairing.files[dump.label.tensor].clear();
      }
    }
    read_all(pairing.files);
    read_named(pairing.named);
  }

  void read_all(const std::vector<Path>& files) {
    const Model& model = dumps.model;
    // A custom operator's outputs often have no true shape in the model's file.
    std::vector<bool> is_unused(files.size());
    for (const Layer& layer : model.layers) {
      for (const std::size_t index : layer.inputs) {
        is_unused[index] = is_unused[index] && !layer.op;
      }
      for (const std::size_t index : layer.outputs) {
        is_unused[index] = !layer.op;
      }
    }
    for (std::size_t index = 0; index < files.size(); ++index) {
      dumps.is_dumped[index] = !files[index].empty();
      if (dumps.is_dumped[index] && !is_unused[index]) {
        const Tensor& own = model.tensors[index].tensor;
        read(index, files[index], own,
             [&] { return read_dump(files[index], own.info(), sources_.dump_format); });
      }
    }
  }

  void read_named(std::vector<NamedDump>& named) {
    NamedDumpReader reader(dumps.model, named, sources_.dump_format);
    for (const NamedDump& dump : named) {
      const std::size_t index = reader.tensor_of(dump);
      dumps.is_dumped[index] = true;
      dumps.files[index] = dumps.files[index].empty() ? dump.file : dumps.files[index];
      // After an unsupported operator, the file may not tell a tensor's shape.
      if (reader.has_shape(index)) {
        read(index, dump.file, reader.constant_of(dump), [&] { return reader.read(dump); });
      }
    }
  }

  /// A dump that cannot be read makes its own layer invalid, and the others are still checked.
  void read(std::size_t index, const Path& file, const Tensor& own,
            const std::function<Dump()>& reading) {
    const Tensor& known = own.has_data() ? own : dumps.values[index];
    Dump dump;
    try {
      dump = reading();
    } catch (const BadInput& error) {
      (known.has_data() ? dumps.remarks.problems.emplace_back() : dumps.errors[index]) =
          error.what();
      return;
    }
    for (const auto& [said, all] : {std::pair(&dump.note, &dumps.remarks.notes),
                                    std::pair(&dump.doubt, &dumps.remarks.doubts)}) {
      if (!said->empty()) {
        all->push_back(file.string() + ": " + *said);
      }
    }
    if (!known.has_data()) {
      dumps.values[index] = dump.tensor;
      return;
    }
    const Comparison found = require(compare(known.view(), dump.tensor.view()));
    const std::vector<std::size_t>& inputs = dumps.model.inputs;
    has_other_input = found.mismatches > 0 && std::count(inputs.begin(), inputs.end(), index) > 0;
    if (has_other_input) {
      refuse("--input differs from ", file.string(), ", the dump of that input (tensor ", index,
             "): ", summary_of(found), " Leave out --input to check on what the device was given.");
    }
    if (found.mismatches > 0) {
      dumps.remarks.problems.push_back(
          joined(file.string(), " differs from ",
                 own.has_data() ? "the model's constant, tensor " : "another dump of tensor ",
                 index, ": ", summary_of(found)));
    }
  }

  const Path& path_;
  const DumpSources& sources_;
  Numbering numbering_;
  bool has_numbered_stray_ = false;
};

}  // namespace

void FileRemarks::add(const FileRemarks& more) {
  for (const auto list : {&FileRemarks::notes, &FileRemarks::doubts, &FileRemarks::unpaired,
                          &FileRemarks::problems}) {
    (this->*list).insert((this->*list).end(), (more.*list).begin(), (more.*list).end());
  }
}

ModelDumps load_dumps(const Path& model, const DumpSources& sources) {
  DumpLoader loader(model, sources, sources.numbering.value_or(Numbering::tensors));
  if (!sources.numbering && !loader.fits()) {
    DumpLoader from_zero(model, sources, Numbering::operators);
    DumpLoader from_one(model, sources, Numbering::operators_from_1);
    DumpLoader& fitting = from_zero.fits() ? from_zero : from_one;
    if (from_zero.fits() && from_one.fits()) {
      loader.dumps.remarks.notes.emplace_back(
          "if the dumps are numbered by operator, say --numbered-by operator or operator-from-1");
    } else if (fitting.fits() && (!loader.has_other_input || fitting.has_every_output())) {
      fitting.dumps.remarks.notes.push_back(
          joined(sources.dumps.string(), ": the dumps' numbers fit the operators, counted from ",
                 from_zero.fits() ? 0 : 1, ", and not the tensors, so they were read that way"));
      return std::move(fitting.dumps);
    }
  }
  if (!loader.refusal.empty()) {
    refuse(loader.refusal);
  }
  return std::move(loader.dumps);
}

}  // namespace qnpu::io
