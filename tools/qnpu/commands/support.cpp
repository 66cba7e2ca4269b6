// qnpu support: whether an NPU runs each case, or each operator of a model.
#include <algorithm>

#include "commands/command.hpp"
#include "io/case_file.hpp"
#include "io/error.hpp"
#include "io/json.hpp"
#include "qnpu/backends/ethosn_support.hpp"

namespace qnpu::tool {
namespace {

namespace ethosn = backends::ethosn;

struct SupportArguments {
  std::vector<std::string> files;
  std::string backend;
  std::string variant = name(ethosn::Hardware{}.variant);
  std::int64_t sram_kib = 0;

  ethosn::Hardware hardware() const {
    if (backend != "ethosn") {
      refuse("--backend: unknown backend ", excerpt(backend), "; only ethosn has support rules");
    }
    const std::optional<ethosn::Variant> chosen = ethosn::parse_variant(variant);
    if (!chosen) {
      refuse("--variant: unknown variant ", excerpt(variant), "; the variants are ",
             names_of(ethosn::all_variants));
    }
    return within("--sram-kib", [&] {
      const auto bytes = narrow<std::uint32_t>(detail::saturating_multiply(sram_kib, 1024));
      const ethosn::Hardware machine{*chosen, require(bytes)};
      require(ethosn::check_hardware(machine));
      return machine;
    });
  }
};

struct SupportLine {
  std::string label;
  ethosn::Level level = ethosn::Level::unsupported;
  std::vector<std::string> reasons = {};
  std::vector<Shape> output_shapes = {};
};

std::vector<TensorInfo> infos_of(const std::vector<Tensor>& tensors) {
  const std::vector<AnyConstView> views = views_of(tensors);
  return {views.begin(), views.end()};
}

class SupportReport {
 public:
  SupportReport(const ethosn::Hardware& hardware, bool json) : hardware_(hardware), json_(json) {}

  void add_case(const std::string& label, const Case& call) {
    const auto operation =
        ethosn::to_operation(call.op, infos_of(call.inputs), infos_of(call.outputs));
    const ethosn::Verdict verdict = ethosn::support(operation, hardware_);
    SupportLine line{label, verdict.level};
    for (const Status& reason : verdict.reasons.list()) {
      line.reasons.push_back(reason.message());
    }
    if (verdict.level != ethosn::Level::unsupported) {
      for (const ethosn::Tensor& output : operation->outputs) {
        line.output_shapes.push_back(Shape::from(output.shape));
      }
    }
    add(line);
  }

  /// Something that is not one of qnpu's operators.
  void add_unknown(const std::string& label, const std::string& reason) {
    add({label, ethosn::Level::unsupported, {reason}});
  }

  Exit finish() const {
    const auto count = [this](ethosn::Level level) {
      return std::count(levels_.begin(), levels_.end(), level);
    };
    const auto estimated = count(ethosn::Level::estimate_only);
    const auto unsupported = count(ethosn::Level::unsupported);
    if (!json_ && !levels_.empty()) {
      print_line(joined("Ethos-N78 ", name(hardware_.variant), ": ",
                        count(ethosn::Level::supported), " supported, ", estimated,
                        " estimate-only, ", unsupported, " unsupported"));
    }
    return estimated + unsupported == 0 ? Exit::ok : Exit::mismatch;
  }

 private:
  void add(const SupportLine& line) {
    levels_.push_back(line.level);
    std::optional<Shape> first;
    if (!line.output_shapes.empty()) {
      first = line.output_shapes.front();
    }
    if (json_) {
      JsonObject object;
      object.add("name", line.label).add("level", name(line.level)).add("output_shape", first);
      print_line(
          object.add("output_shapes", line.output_shapes).add("reasons", line.reasons).text());
      return;
    }
    std::string level = name(line.level);
    level.resize(sizeof("estimate-only "), ' ');
    print_line(level + printable(line.label) + (first ? " -> " + shape_text(*first) : ""));
    for (const std::string& reason : line.reasons) {
      print_line("  " + printable(reason));
    }
  }

  ethosn::Hardware hardware_;
  bool json_;
  std::vector<ethosn::Level> levels_;
};

/// Returns whether every case could be read.
bool report_support(const Path& path, SupportReport& report) {
  // MODEL
  bool is_well_formed = true;
  for_each_case(path, {CaseData::none}, [&](const CaseEntry& entry) {
    if (entry.call) {
      report.add_case(entry.name, *entry.call);
    } else {
      report.add_unknown(entry.name, entry.error);
      is_well_formed = false;
    }
  });
  return is_well_formed;
}

Exit print_support(const SupportArguments& arguments, const Settings& settings) {
  SupportReport report(arguments.hardware(), settings.json);
  bool is_well_formed = true;
  for (const std::string& file : arguments.files) {
    try {
      is_well_formed = report_support(file, report) && is_well_formed;
    } catch (const BadInput& error) {
      print_warning(error.what());
      is_well_formed = false;
    }
  }
  return std::max(report.finish(), is_well_formed ? Exit::ok : Exit::bad_input);
}

}  // namespace

Command support_command() {
  const auto arguments = std::make_shared<SupportArguments>();
  return {
      "support",
      "Say whether an NPU runs each case, or each operator of a model, and why not",
      {"qnpu support --backend ethosn model.tflite",
       "qnpu support --backend ethosn --variant 1tops-2ple --json cases.jsonl"},
      {{"files", &arguments->files, "FILE", "Case files, which need no data, or models", true},
       {"--backend", &arguments->backend, "NAME", "The NPU's software: ethosn", true},
       {"--variant", &arguments->variant, "NAME",
        "One of " + names_of(ethosn::all_variants) + " (" + arguments->variant + ")"},
       {"--sram-kib", &arguments->sram_kib, "N", "The SRAM's size, if not the variant's usual"}},
      [arguments](const Settings& settings) { return print_support(*arguments, settings); }};
}

}  // namespace qnpu::tool
