#include "commands/command.hpp"
#include "common.hpp"
#include "qnpu/io/engine_file.hpp"
#include "qnpu/io/format_archive.hpp"
#include "qnpu/io/json.hpp"
#include "qnpu/io/names.hpp"
#include "qnpu/simd/tier.hpp"
#include "qnpu/version.hpp"

namespace qnpu::tool {
namespace {

Exit print_info(const Settings& settings) {
  if (settings.engine || settings.rounding) {
    print_line(engine_text(settings.engine_or(), /*on_one_line=*/settings.json));
    return Exit::ok;
  }
  std::vector<std::string> tiers;
  for (const Isa isa : all_isas) {
    if (is_available(isa)) {
      tiers.emplace_back(name(isa));
    }
  }
  const std::vector<std::string> engines = engine_names();
  std::vector<std::string> roundings;
  for (const Rounding rounding : all_roundings) {
    roundings.emplace_back(name(rounding));
  }
  JsonObject formats;
  for (const std::string& format : format_names()) {
    formats.add(format, engines_of_format(format));
  }
  std::vector<std::string> layouts;
  for (const PackedLayout& layout : all_packed_layouts) {
    layouts.emplace_back(layout.name);
  }
  const char* isa = name(require(resolve_isa("--isa", settings.isa)));
  if (settings.json) {
    JsonObject line;
    line.add("version", version).add("isa", isa).add("available", tiers);
    print_line(line.add("engines", engines)
                   .add("roundings", roundings)
                   .add("formats", formats)
                   .add("packed_layouts", layouts)
                   .text());
    return Exit::ok;
  }
  print_line(joined("version    ", version));
  print_line(joined("isa        ", isa));
  print_line("available  " + comma_list(tiers));
  print_line("engines    " + comma_list(engines));
  print_line("roundings  " + comma_list(roundings));
  print_line("packed     " + comma_list(layouts));
  print_line("formats, each with its engines, of which the first is the default:");
  for (std::string format : format_names()) {
    const std::string makers = comma_list(engines_of_format(format));
    format.resize(17, ' ');
    print_line(joined("  ", format, makers));
  }
  return Exit::ok;
}

}  // namespace

Command info_command() {
  return {"info",
          "Show the version, the tiers that this processor runs, the engines and the formats",
          {"qnpu info --json", "qnpu info --engine tflite > my_npu.json"},
          {},
          print_info};
}

}  // namespace qnpu::tool
