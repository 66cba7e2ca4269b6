#include "qnpu/accuracy/probe.hpp"

#include "commands/command.hpp"
#include "common.hpp"
#include "qnpu/io/case_file.hpp"
#include "qnpu/io/dump_writer.hpp"
#include "qnpu/io/engine_file.hpp"
#include "qnpu/io/json.hpp"
#include "qnpu/io/probe_model.hpp"

namespace qnpu::tool {
namespace {

CaseEntry only_case_in(const Path& path, const CaseReading& reading) {
  CaseEntry only;
  for_each_case(path, reading, [&](const CaseEntry& entry) {
    if (!entry.call || only.call) {
      refuse(entry.place, ": ", entry.call ? "the file must hold only one case" : entry.error);
    }
    only = entry;
  });
  return only;
}

Case answered_probe(const Path& path) {
  const std::optional<Case> call = only_case_in(path, {}).call;
  if (!call || !is_probe(*call)) {
    refuse(path.string(), ": it is not the case that qnpu probe wrote");
  }
  return *call;
}

Exit write_layer_probe(const Path& layer, const Path& folder, const Settings& settings) {
  const CaseEntry entry =
      only_case_in(layer, {CaseData::inputs, settings.engine, settings.rounding});
  const Case probe =
      within(layer.string(), [&] { return require(make_probe_for(entry.call.value_or(Case{}))); });
  if (probe.outputs.size() != 1) {
    refuse(layer.string(), ": a probe is for a layer with one output");
  }
  const std::string case_path = (folder / "probe.json").string();
  const std::string output_path = (folder / "output.bin").string();
  OutputFiles files(settings.replace);
  files.add(case_path,
            case_text("probe for " + entry.name, probe, entry.rounding,
                      "Save the device's output as output.bin beside this file.", "output.bin"));
  std::vector<std::string> inputs;
  std::string listed;
  for (std::size_t i = 0; i < probe.inputs.size(); ++i) {
    if (detail::is_redrawn(probe, i)) {
      inputs.push_back((folder / joined("input", i, ".bin")).string());
      add_raw(files, inputs.back(), probe.inputs[i]);
      listed += joined("  ", printable(inputs.back()), " (",
                       shape_text(probe.inputs[i].info().shape), ")\n");
    }
  }
  files.commit();
  const Shape& shape = probe.outputs[0].info().shape;
  print_line(settings.json
                 ? JsonObject()
                       .add("case", case_path)
                       .add("inputs", inputs)
                       .add("output", output_path)
                       .add("output_shape", shape)
                       .text()
                 : joined("Wrote new inputs for the same layer, as raw bytes:\n", listed,
                          "Run the layer on them, in several runs if the device's batch is fixed, "
                          "and save the output\n(",
                          shape_text(shape), ", raw or .npy) as\n  ", printable(output_path),
                          "\nThen run\n  qnpu check ", printable(case_path)));
  return Exit::ok;
}

/// The probe shows the rescale of a convolution. All else is taken from the chosen engine.
Exit write_engine(const Path& case_path, const Path& folder, const Settings& settings) {
  if (settings.rounding) {
    refuse("--identify finds the rounding scheme, so it has no use for --rounding");
  }
  const Identification found = require(identify_arithmetic(answered_probe(case_path)));
  if (found.fits.empty()) {
    refuse("the device's arithmetic is none of the known ones; qnpu check ", case_path.string(),
           " says how it differs");
  }
  const Engine base = settings.engine.value_or(Engine::tflite());
  Engine engine = found.fits[0].in_engine(base);
  engine.name = "probed";
  const std::string path = (folder / "engine.json").string();
  write_file(path, engine_text(engine) + '\n', settings.replace);
  const std::string arithmetic = describe_arithmetic(found.fits[0]);
  print_line(settings.json
                 ? JsonObject().add("engine", path).add("arithmetic", arithmetic).text()
                 : joined("The device's arithmetic is ", arithmetic, ".\nWrote ", base.name,
                          " with that rescale; to check against it, pass\n  --engine ",
                          printable(path)));
  return Exit::ok;
}

Exit write_probe(const Path& folder, const Settings& settings) {
  Case probe = require(make_probe());
  probe.engine = settings.engine.value_or(probe.engine);
  const std::string case_path = (folder / "probe.json").string();
  const std::string output_path = (folder / "output.bin").string();
  OutputFiles files(settings.replace);
  // The case holds no output, so that it cannot pass before a device has run it.
  files.add(case_path,
            case_text("probe", probe, settings.rounding,
                      "Save the device's output as output.bin beside this file.", "output.bin"));
  files.add(folder / "probe.tflite", probe_tflite(probe));
  add_raw(files, folder / "input.bin", probe.inputs[0]);
  files.add(folder / "probe.h", probe_header(probe));
  files.commit();
  if (settings.json) {
    JsonObject line;
    line.add("case", case_path).add("model", (folder / "probe.tflite").string());
    line.add("input", (folder / "input.bin").string()).add("header", (folder / "probe.h").string());
    line.add("output", output_path).add("output_shape", probe.outputs[0].info().shape);
    print_line(line.text());
    return Exit::ok;
  }
  print_line(
      joined("Wrote one int8 convolution to ", printable(folder.string()), ", in three forms:\n",
             "  probe.tflite, input.bin  a model, and its input as raw bytes\n",
             "  probe.h                  C arrays, for firmware\n",
             "  probe.json               the case\n",
             "Run any of them on the device, and save the output (",
             shape_text(probe.outputs[0].info().shape), ", raw or .npy) as\n  ",
             printable(output_path), "\nThen run\n  qnpu check ", printable(case_path),
             "\nor, for an engine file with the device's arithmetic,\n  qnpu probe --identify ",
             printable(case_path)));
  return Exit::ok;
}

}  // namespace

Command probe_command() {
  struct Arguments {
    std::string folder;
    std::string answered;
    std::string layer;
  };
  const auto arguments = std::make_shared<Arguments>();
  return {"probe",
          "Write a small layer whose output shows a device's rounding and multiplier width",
          {"qnpu probe --out probe", "qnpu check probe/probe.json    (with probe/output.bin there)",
           "qnpu probe --identify probe/probe.json", "qnpu probe --for bug.json --out probe"},
          {{"--out", &arguments->folder, "DIR",
            "Where to write (probe, or beside the case to identify)"},
           {"--identify", &arguments->answered, "CASE",
            "Write engine.json for the device whose output this probe's case names"},
           {"--for", &arguments->layer, "CASE",
            "Write new inputs for this layer, which settle what its own leave open"}},
          [arguments](const Settings& settings) {
            const auto& [folder, answered, layer] = *arguments;
            if (!layer.empty() && !answered.empty()) {
              refuse("--for writes a probe and --identify reads one; give one of them");
            }
            if (!layer.empty()) {
              return write_layer_probe(layer, folder.empty() ? "probe" : folder, settings);
            }
            if (answered.empty()) {
              return write_probe(folder.empty() ? "probe" : folder, settings);
            }
            return write_engine(
                answered, folder.empty() ? Path(answered).parent_path() : Path(folder), settings);
          }};
}

}  // namespace qnpu::tool
