// qnpu support: whether an NPU runs each case, or each operator of a model.
#include <algorithm>
#include <utility>

#include "commands/command.hpp"
#include "common.hpp"
#include "qnpu/backends/ethosn_support.hpp"
#include "qnpu/io/case_file.hpp"
#include "qnpu/io/json.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/model/channels_last.hpp"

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
  ethosn::Level level = ethosn::Level::supported;
  std::vector<std::string> reasons = {};
  std::vector<Shape> output_shapes = {};
};

std::vector<TensorInfo> infos_of(const std::vector<Tensor>& tensors) {
  const std::vector<AnyConstView> views = views_of(tensors);
  return {views.begin(), views.end()};
}

/// Lowers the line's level to that of `call`, and adds its reasons.
void judge(const Case& call, const ethosn::Hardware& hardware, SupportLine& line) {
  const auto operation =
      ethosn::to_operation(call.op, infos_of(call.inputs), infos_of(call.outputs));
  const ethosn::Verdict verdict = ethosn::support(operation, hardware);
  line.level = std::min(line.level, verdict.level);
  for (const Status& reason : verdict.reasons.list()) {
    line.reasons.push_back(reason.message());
  }
  line.output_shapes.clear();
  if (line.level != ethosn::Level::unsupported) {
    for (const ethosn::Tensor& output : operation->outputs) {
      line.output_shapes.push_back(Shape::from(output.shape));
    }
  }
}

class SupportReport {
 public:
  SupportReport(const ethosn::Hardware& hardware, bool json) : hardware_(hardware), json_(json) {}

  void add_cases(const Path& path) {
    for_each_case(path, {CaseData::none}, [&](const CaseEntry& entry) {
      SupportLine line{entry.name};
      if (entry.call) {
        judge(*entry.call, hardware_, line);
      } else {
        line = {entry.name, ethosn::Level::unsupported, {entry.error}};
        has_bad_input_ = true;
      }
      print(line);
    });
  }

  /// A compiler puts the channels last before it asks the NPU, and so does this.
  void add_model(const Model& model) {
    const Model compiled = detail::has_nchw_images(model) ? detail::ChannelsLast::of(model) : model;
    const std::vector<Tensor> tensors = tensors_of(compiled);
    auto given = model.layers.begin();
    SupportLine line;
    for (const Layer& asked : compiled.layers) {
      if (asked.label == detail::ChannelsLast::label) {
        continue;
      }
      const Layer& layer = *given++;
      if (layer.op) {
        judge(case_of(compiled, asked, tensors), hardware_, line);
      } else {
        line = {{}, ethosn::Level::unsupported, {layer.unsupported_reason}};
      }
      // An operator that takes two of qnpu's has one line.
      if (layer.outputs.empty() || !model.tensors[layer.outputs.front()].is_internal) {
        line.label = layer_title(layer);
        print(std::exchange(line, {}));
      }
    }
  }

  void add_unreadable(const std::string& message) {
    print_warning(message);
    has_bad_input_ = true;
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
    if (has_bad_input_) {
      return Exit::bad_input;
    }
    return estimated + unsupported == 0 ? Exit::ok : Exit::mismatch;
  }

 private:
  void print(const SupportLine& line) {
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
  bool has_bad_input_ = false;
  std::vector<ethosn::Level> levels_;
};

Exit print_support(const SupportArguments& arguments, const Settings& settings) {
  SupportReport report(arguments.hardware(), settings.json);
  for (const std::string& file : arguments.files) {
    try {
      if (is_model_file(file)) {
        report.add_model(read_model(file));
      } else {
        report.add_cases(file);
      }
    } catch (const BadInput& error) {
      report.add_unreadable(error.what());
    }
  }
  return report.finish();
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
      [arguments](const Settings& settings) { return print_support(*arguments, settings); },
      /*takes_engine=*/false};
}

}  // namespace qnpu::tool
