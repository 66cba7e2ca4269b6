// `qnpu check FILE.npz --format F`: a verdict for each archive of a number format or packed layout.
#include "qnpu/check/check_format.hpp"

#include "commands/check.hpp"
#include "qnpu/check/check_packing.hpp"
#include "qnpu/io/format_archive.hpp"

namespace qnpu::tool {
namespace {

class FormatSession : CheckSession {
 public:
  FormatSession(const CheckArguments& arguments, const Settings& settings)
      : CheckSession(arguments, settings, "archive") {}

  Exit run() {
    refuse_model_options();
    if (!arguments_.element.empty() || arguments_.dump_format.is_given() ||
        options_.tolerance.steps || options_.tolerance.share) {
      refuse(
          "--format compares bytes as they are, and takes no --explain, --tolerance or --dump "
          "options");
    }
    const std::function<CaseReport(const FormatArrays&)> check = checker();
    for (const std::string& file : arguments_.files) {
      Finding finding{file};
      try {
        finding.report = within(file, [&] { return check(read_format_archive(file)); });
      } catch (const BadInput& error) {
        finding.report = invalid_because(error.what());
        print_warning(error.what());
      }
      if (!arguments_.report.summary &&
          (settings_.json || finding.report.verdict != Verdict::invalid)) {
        settings_.json ? print_line(json_line(finding)) : print_finding(finding);
      }
      conclusion_.findings.push_back(finding);
    }
    conclusion_.prints_tally = arguments_.files.size() > 1;
    return conclude(conclusion_, arguments_.report, settings_);
  }

 private:
  std::function<CaseReport(const FormatArrays&)> checker() const {
    const std::string& named = arguments_.format;
    const std::string& engine = settings_.library;
    Result<PackedLayout> layout = find_packed_layout(named);
    if (layout || named == "swizzle_128x4") {
      layout->spills = named == "gptq" && engine == "auto-gptq";
      if (!engine.empty() && !layout->spills) {
        refuse(named, " is a layout, and the only engine of one is auto-gptq, for gptq");
      }
      layout->group = arguments_.block;
      return [layout](const FormatArrays& arrays) {
        return require(layout ? check_packed_weights(*layout, arrays) : check_swizzle(arrays));
      };
    }
    format_named(named, engine);
    return [this](const FormatArrays& arrays) {
      refuse_misspelt_arrays(arrays);
      Format format =
          format_named(arguments_.format, settings_.library, arrays.count("scales") != 0);
      format.block = arguments_.block != 0 ? arguments_.block : format.block;
      return require(check_format(format, arrays, {{}, settings_.isa, settings_.executor}));
    };
  }
};

}  // namespace

Exit check_format_files(const CheckArguments& arguments, const Settings& settings) {
  return FormatSession(arguments, settings).run();
}

}  // namespace qnpu::tool
