// `qnpu check MODEL`: each layer against its dump.
#include "qnpu/check/check_model.hpp"

#include <algorithm>

#include "commands/check.hpp"
#include "qnpu/io/case_file.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/io/model_inputs.hpp"
#include "qnpu/io/pairing.hpp"

namespace qnpu::tool {
namespace {

class ModelSession : CheckSession {
 public:
  ModelSession(const CheckArguments& arguments, const Settings& settings)
      : CheckSession(arguments, settings), file_(arguments.files[0]) {}

  Exit run() {
    if (arguments_.dumps.empty() && arguments_.map.empty()) {
      refuse(file_, ": a model is checked against its layers' dumps; give --dumps DIR");
    }
    load();
    const Model& model = loaded_.model;
    options_.is_default_engine = !settings_.engine;
    const auto on_layer = [&](const LayerReport& layer) {
      show_progress(joined("checked layer ", layer.layer + 1, " of ", model.layers.size()));
    };
    const ModelReport report = within(
        file_, [&] { return require(check_model(model, loaded_.values, options_, on_layer)); });
    const LayerReport* chosen = chosen_layer(report);
    for (const LayerReport& layer : report.layers) {
      if (!model.tensors[layer.tensor].is_internal || layer.report.verdict == Verdict::invalid) {
        findings_.push_back(finding_of(layer));
      }
      if (&layer == chosen) {
        add_explanation(layer.call, findings_.back());
      }
    }
    print_report(report);
    if (settings_.rounding) {
      idle_rounding_.add(model);
      idle_rounding_.warn();
    }
    if (chosen != nullptr && !arguments_.export_file.empty()) {
      const std::string label = joined(Path(file_).filename().string(), " tensor ", chosen->tensor);
      write_file(arguments_.export_file,
                 case_text(label, chosen->call, settings_.rounding, chosen->report.message),
                 settings_.replace);
    }
    if (report.count(Verdict::match) + report.count(Verdict::close) +
            report.count(Verdict::mismatch) ==
        0) {
      print_warning(file_ + ": nothing was checked: no dump belongs to an operator that could be" +
                    " computed. Name a dump by its tensor's index or name, or give a --map");
      return Exit::bad_input;
    }
    return outcome();
  }

 private:
  void load() {
    loaded_ = load_model(file_, arguments_.inputs, arguments_.input_format.format());
    loaded_.model.engine = settings_.engine_or();
    DumpPairing pairing = pair_dumps(loaded_.model, arguments_.dumps, arguments_.map);
    // An input that lies among the dumps needs no --input.
    std::vector<std::string> inputs = arguments_.inputs;
    for (const std::size_t index : loaded_.model.inputs) {
      if (!loaded_.values[index].has_data() && !pairing.files[index].empty()) {
        inputs.push_back(joined(index, "=", pairing.files[index].string()));
      }
      pairing.files[index].clear();
    }
    if (inputs.size() > arguments_.inputs.size()) {
      const DumpFormat format = arguments_.input_format.format();
      loaded_ = load_model(file_, inputs, arguments_.inputs.empty() ? dump_format_ : format);
      loaded_.model.engine = settings_.engine_or();
    }
    require_inputs(loaded_);
    read_dumps(pairing.files);
    for (const Layer& layer : loaded_.model.layers) {
      // It gets no row, since rows are outputs.
      if (layer.outputs.empty()) {
        loaded_.notes.push_back(joined(file_, ": ", layer.label, " is not supported"));
      }
    }
    loaded_.notes.insert(loaded_.notes.end(), pairing.unpaired.begin(), pairing.unpaired.end());
    std::for_each(loaded_.notes.begin(), loaded_.notes.end(), print_warning);
  }

  /// A dump that cannot be read makes its own layer invalid, and the others are still checked.
  void read_dumps(const std::vector<Path>& files) {
    dump_errors_.resize(loaded_.values.size());
    for (std::size_t index = 0; index < std::min(files.size(), loaded_.values.size()); ++index) {
      const TensorInfo& info = loaded_.model.tensors[index].tensor.info();
      if (files[index].empty() || is_packed(info.dtype)) {
        continue;
      }
      try {
        const Dump dump = read_dump(files[index], info, dump_format_);
        loaded_.values[index] = dump.tensor;
        if (!dump.note.empty()) {
          loaded_.notes.push_back(files[index].string() + ": " + dump.note);
        }
      } catch (const BadInput& error) {
        dump_errors_[index] = error.what();
      }
    }
  }

  /// The layer to explain or export: that of --tensor, or else the first that mismatches.
  const LayerReport* chosen_layer(const ModelReport& report) const {
    if (arguments_.tensor.empty()) {
      if (report.first_mismatch() == nullptr && (element_ || !arguments_.export_file.empty())) {
        print_warning("no layer mismatches; choose one to explain or export with --tensor");
      }
      return report.first_mismatch();
    }
    const std::optional<std::size_t> tensor = find_tensor(loaded_.model, arguments_.tensor);
    for (const LayerReport& layer : report.layers) {
      if (layer.tensor != tensor) {
        continue;
      }
      if (layer.is_unsupported || !layer.call.outputs[0].has_data()) {
        refuse("--tensor ", arguments_.tensor, ": ", layer.report.message);
      }
      return &layer;
    }
    refuse("--tensor: no operator of ", file_, " writes ", excerpt(arguments_.tensor));
  }

  Finding finding_of(const LayerReport& layer) const {
    const auto& [label, tensor, is_internal] = loaded_.model.tensors[layer.tensor];
    Finding finding{label, layer.report, "", loaded_.model.layers[layer.layer].label};
    finding.tensor = layer.tensor;
    finding.shape = tensor.info().shape;
    finding.is_unsupported = layer.is_unsupported;
    if (layer.report.verdict == Verdict::invalid) {
      finding.report.message = file_ + ": " + layer.report.message;
    } else if (!dump_errors_[layer.tensor].empty()) {
      finding.report = invalid_because(dump_errors_[layer.tensor]);
      finding.is_unsupported = false;
    }
    return finding;
  }

  void print_report(const ModelReport& report) const {
    const auto first = std::find_if(findings_.begin(), findings_.end(), [](const Finding& found) {
      return found.report.verdict == Verdict::mismatch;
    });
    const std::string counts = tally(findings_, "tensor") + ".";
    std::vector<std::string> lead = report.summary;
    lead.push_back(counts);
    if (first != findings_.end() && report.reproduced_by.empty()) {
      lead.push_back(joined("The first bad layer is tensor ", *first->tensor, " (", first->op,
                            "). ", first->report.message));
    }
    if (settings_.json) {
      for (const Finding& finding : findings_) {
        print_line(json_line(finding));
      }
      if (!report.passed()) {
        std::for_each(report.summary.begin(), report.summary.end(), print_warning);
      }
    } else {
      for (const std::string& sentence : report.summary) {
        print_line(printable(sentence) + '\n');
      }
      if (report.reproduced_by.empty() || !arguments_.element.empty()) {
        print_for_people(first != findings_.end() ? &*first : nullptr);
      }
      print_line(counts);
    }
    for (const Finding& finding : findings_) {
      if (finding.report.verdict == Verdict::invalid) {
        print_warning(joined(finding.report.message, " (tensor ", *finding.tensor, ")"));
      }
    }
    lead.insert(lead.end(), loaded_.notes.begin(), loaded_.notes.end());
    write_page(lead);
  }

  /// The first bad layer, the table, and then what the table's rows leave unsaid.
  void print_for_people(const Finding* first) const {
    if (first != nullptr) {
      print_line("First bad layer:");
      print_finding(*first);
    }
    print_layer_table(findings_);
    bool has_skipped = false;
    for (const Finding& finding : findings_) {
      const CaseReport& report = finding.report;
      const bool is_told = report.verdict == Verdict::invalid ||
                           (report.verdict == Verdict::mismatch && report.diagnosis.found() &&
                            report.arithmetic.empty() && finding.explanation.empty());
      if (&finding != first && finding.is_worth_showing() && !is_told) {
        print_finding(finding);
      }
      has_skipped = has_skipped || finding.status() == std::string_view("skipped");
    }
    if (has_skipped) {
      print_line("Where a tensor has no dump, qnpu's own result was carried forward.");
    }
  }

  std::string file_;
  LoadedModel loaded_;
  /// By tensor index.
  std::vector<std::string> dump_errors_;
};

}  // namespace

Exit check_model_file(const CheckArguments& arguments, const Settings& settings) {
  return ModelSession(arguments, settings).run();
}

}  // namespace qnpu::tool
