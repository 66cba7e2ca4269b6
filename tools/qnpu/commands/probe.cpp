#include "qnpu/accuracy/probe.hpp"

#include "commands/command.hpp"
#include "common.hpp"
#include "qnpu/io/case_file.hpp"
#include "qnpu/io/dump_writer.hpp"
#include "qnpu/io/json.hpp"
#include "qnpu/io/probe_model.hpp"

namespace qnpu::tool {
namespace {

Exit write_probe(const Path& folder, const Settings& settings) {
  Case probe = require(make_probe());
  probe.engine = settings.engine.value_or(probe.engine);
  const std::string case_path = (folder / "probe.json").string();
  const std::string output_path = (folder / "output.bin").string();
  OutputFiles files;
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
  print_line(joined("Wrote one int8 convolution to ", printable(folder.string()),
                    ", in three forms:\n",
                    "  probe.tflite, input.bin  a model, and its input as raw bytes\n",
                    "  probe.h                  C arrays, for firmware\n",
                    "  probe.json               the case\n",
                    "Run any of them on the device, and save the output (",
                    shape_text(probe.outputs[0].info().shape), ", raw or .npy) as\n  ",
                    printable(output_path), "\nThen run\n  qnpu check ", printable(case_path)));
  return Exit::ok;
}

}  // namespace

Command probe_command() {
  const auto folder = std::make_shared<std::string>("probe");
  return {
      "probe",
      "Write a small layer whose output shows a device's rounding and multiplier width",
      {"qnpu probe --out probe", "qnpu check probe/probe.json    (with probe/output.bin there)"},
      {{"--out", folder.get(), "DIR", "Where to write it (probe)"}},
      [folder](const Settings& settings) { return write_probe(*folder, settings); }};
}

}  // namespace qnpu::tool
