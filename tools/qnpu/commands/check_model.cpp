// `qnpu check MODEL`: each layer against its dump, for one input or a folder of them.
#include <algorithm>

#include "commands/check.hpp"
#include "qnpu/io/case_file.hpp"
#include "qnpu/io/model_check.hpp"
#include "report/accumulation.hpp"

namespace qnpu::tool {
namespace {

std::optional<Numbering> numbering_named(const std::string& text) {
  constexpr const char* names[] = {"tensor", "operator", "operator-from-1"};
  const auto* found = std::find(std::begin(names), std::end(names), text);
  if (found == std::end(names) && !text.empty()) {
    refuse("--numbered-by is ", excerpt(text), ", and must be tensor, operator or operator-from-1");
  }
  return text.empty() ? std::nullopt : std::optional(static_cast<Numbering>(found - names));
}

/// Such as "tensors 3, 4 and 9", and of many only the first.
std::string tensors_text(const std::vector<std::size_t>& tensors) {
  constexpr std::size_t listed = 8;
  std::vector<std::string> indices;
  for (std::size_t i = 0; i < std::min(tensors.size(), listed); ++i) {
    indices.push_back(std::to_string(tensors[i]));
  }
  return joined(tensors.size() == 1 ? "tensor " : "tensors ", comma_list(indices),
                tensors.size() > listed ? joined(" and ", tensors.size() - listed, " more") : "");
}

class ModelSession : CheckSession {
 public:
  ModelSession(const CheckArguments& arguments, const Settings& settings)
      : CheckSession(arguments, settings, "tensor"), file_(arguments.files[0]) {}

  Exit run() {
    checked_ = check_model_files(asked_check());
    const LayerTotals* chosen = chosen_layer();
    for (const LayerTotals& layer : checked_.totals.layers()) {
      if (is_shown(layer)) {
        conclusion_.findings.push_back(finding_of(layer));
        if (&layer == chosen) {
          add_explanation(layer.worst.call, conclusion_.findings.back());
        }
      }
    }
    add_gaps();
    add_remarks();
    if (settings_.rounding) {
      idle_rounding_.add(checked_.model);
      idle_rounding_.warn();
    }
    if (arguments_.accumulated) {
      conclusion_.figures = accumulation_markup(conclusion_.findings);
    }
    print_report();
    if (chosen != nullptr && !arguments_.export_file.empty()) {
      const LayerReport& layer = chosen->worst;
      const std::string label = joined(Path(file_).filename().string(), " tensor ", layer.tensor);
      write_file(arguments_.export_file,
                 case_text(label, layer.call, settings_.rounding, layer.report.message),
                 settings_.replace);
    }
    return conclude(conclusion_, arguments_.report, settings_);
  }

 private:
  ModelCheck asked_check() const {
    if (arguments_.dumps.empty() && arguments_.map.empty()) {
      refuse(file_, ": a model is checked against its layers' dumps; give --dumps DIR");
    }
    if (!arguments_.tensor.empty() && arguments_.element.empty() &&
        arguments_.export_file.empty()) {
      refuse("--tensor chooses the layer for --explain or --export, and neither is given");
    }
    if (!arguments_.float_model.empty() && arguments_.float_dumps.empty()) {
      refuse("--float-model names the tensors of --float-dumps, which is not given");
    }
    if (!arguments_.float_dumps.empty() && !arguments_.accumulated) {
      refuse("--float-dumps is for --accumulated, which is not given");
    }
    ModelCheck check{file_};
    check.sources = {arguments_.inputs, arguments_.dumps,
                     arguments_.map,    arguments_.input_format.format(),
                     dump_format_,      numbering_named(arguments_.numbering)};
    check.engine = settings_.engine;
    check.rounding = settings_.rounding;
    check.options = options_;
    check.accumulates = arguments_.accumulated;
    check.float_dumps = arguments_.float_dumps;
    check.float_model = arguments_.float_model;
    check.progress = show_progress;
    return check;
  }

  /// Engines show neither a step within an operator, nor usually a state or a loop's result that
  /// nothing reads.
  bool is_unseen(const LayerTotals& layer) const {
    const Model& model = checked_.model;
    const std::size_t tensor = layer.worst.tensor;
    if (model.tensors.at(tensor).is_internal) {
      return true;
    }
    const std::optional<Operator>& op = model.layers.at(layer.worst.layer).op;
    if (!op || layer.undumped < std::max<std::size_t>(checked_.samples, 1)) {
      return false;
    }
    const auto has_it = [&](const std::vector<std::size_t>& list) {
      return std::count(list.begin(), list.end(), tensor) > 0;
    };
    return std::any_of(model.states.begin(), model.states.end(),
                       [&](const ModelState& state) { return state.written == tensor; }) ||
           (std::holds_alternative<ControlFlow>(*op) && !has_it(model.outputs) &&
            std::none_of(model.layers.begin(), model.layers.end(),
                         [&](const Layer& reader) { return has_it(reader.inputs); }));
  }

  /// A step within one of the file's operators has a row only if that operator fails there.
  bool is_shown(const LayerTotals& layer) const {
    return !is_unseen(layer) || layer.worst.report.verdict == Verdict::invalid ||
           layer.worst.is_unsupported;
  }

  /// The layer to explain or export: that of --tensor, or else the first that mismatches.
  const LayerTotals* chosen_layer() const {
    const bool is_named = !arguments_.tensor.empty();
    const std::optional<std::size_t> tensor = find_tensor(checked_.model, arguments_.tensor);
    for (const LayerTotals& totals : checked_.totals.layers()) {
      const LayerReport& layer = totals.worst;
      if (is_named ? layer.tensor != tensor : layer.report.verdict != Verdict::mismatch) {
        continue;
      }
      if (layer.is_unsupported || !layer.call.outputs[0].has_data()) {
        refuse("--tensor ", arguments_.tensor, ": ", layer.report.message);
      }
      return &totals;
    }
    if (is_named) {
      refuse("--tensor: no operator of ", file_, " writes ", excerpt(arguments_.tensor));
    }
    if (element_ || !arguments_.export_file.empty()) {
      print_warning("no layer mismatches; choose one to explain or export with --tensor");
    }
    return nullptr;
  }

  Finding finding_of(const LayerTotals& totals) const {
    const LayerReport& layer = totals.worst;
    const ModelTensor& entry = checked_.model.tensors[layer.tensor];
    Finding finding{entry.name, layer.report, "", checked_.model.layers.at(layer.layer).label};
    finding.tensor = layer.tensor;
    finding.shape = entry.tensor.info().shape;
    finding.is_unsupported = layer.is_unsupported;
    finding.follows_gap = !layer.carried.empty();
    finding.repeats_cause = layer.shares_cause_with.value_or(layer.tensor) != layer.tensor ||
                            (checked_.has_wrong_option && first_mismatch() != nullptr);
    std::string& message = finding.report.message;
    if (layer.is_unsupported && totals.undumped == 0) {
      message += " Its dump is passed through unchecked.";
    }
    if (checked_.samples > 0) {
      finding.samples = {checked_.samples, totals.compared, totals.failed, totals.mismatches,
                         totals.max_abs_diff};
      const std::string count = totals.failed.empty()
                                    ? ""
                                    : joined("It fails in ", totals.failed.size(), " of ",
                                             checked_.samples, " samples. ");
      message = joined(count, "In sample ", excerpt(totals.worst_sample), ": ", message);
    }
    if (arguments_.accumulated) {
      finding.accumulated = checked_.accumulated[layer.tensor];
    }
    return finding;
  }

  const Finding* first_mismatch() const {
    const std::vector<Finding>& findings = conclusion_.findings;
    const auto first = std::find_if(findings.begin(), findings.end(), [](const Finding& found) {
      return found.report.verdict == Verdict::mismatch;
    });
    return first != findings.end() ? &*first : nullptr;
  }

  void add_remarks() {
    const FileRemarks& remarks = checked_.remarks;
    const Finding* first = first_mismatch();
    const auto is_invalid = [](const Finding& found) {
      return found.report.verdict == Verdict::invalid;
    };
    const bool has_unread =
        !conclusion_.unpaired.empty() || !conclusion_.problems.empty() ||
        std::any_of(conclusion_.findings.begin(), conclusion_.findings.end(), is_invalid);
    if (has_unread && first == nullptr) {
      checked_.summary.clear();  // It would say that the dumps agree.
    }
    std::vector<std::string> notes = first_few(remarks.notes);
    std::vector<std::string>& lead = conclusion_.lead = checked_.summary;
    if (first != nullptr) {
      const std::vector<std::string> doubts = first_few(remarks.doubts);
      notes.insert(notes.end(), doubts.begin(), doubts.end());
    }
    if (first != nullptr && !checked_.has_wrong_option) {
      lead.push_back(joined("The first bad layer is tensor ", *first->tensor, " (", first->op,
                            "). ", first->report.message));
    }
    std::for_each(notes.begin(), notes.end(), print_warning);
    lead.insert(lead.end(), notes.begin(), notes.end());
    if (!unchecked_outputs_.empty()) {
      lead.push_back(unchecked_outputs_);
    }
  }

  /// What went unchecked.
  void add_gaps() {
    conclusion_.unpaired = checked_.remarks.unpaired;
    conclusion_.problems = checked_.remarks.problems;
    const Model& model = checked_.model;
    std::vector<std::size_t> undumped;
    std::vector<std::size_t> uncompared;
    std::vector<std::size_t> outputs;
    std::string unsupported;
    bool has_dump = false;
    for (const LayerTotals& layer : checked_.totals.layers()) {
      const std::size_t tensor = layer.worst.tensor;
      const bool is_missing = layer.undumped > 0 && !is_unseen(layer);
      if (is_missing) {
        undumped.push_back(tensor);
      }
      if (layer.uncompared > 0) {
        uncompared.push_back(tensor);
      }
      if (layer.compared < std::max<std::size_t>(checked_.samples, 1) &&
          std::count(model.outputs.begin(), model.outputs.end(), tensor) > 0) {
        outputs.push_back(tensor);
      }
      if (layer.worst.is_unsupported && unsupported.empty()) {
        unsupported = model.layers[layer.worst.layer].label;
      }
      has_dump = has_dump || layer.undumped == 0;
    }
    conclusion_.if_empty =
        unsupported.empty() || (!has_dump && !conclusion_.unpaired.empty())
            ? "no dump belongs to an operator's output. Name a dump by its tensor's index or name, "
              "or give a --map"
            : joined("the operator ", unsupported,
                     " is not supported, and no other has both its input and its dump");
    if (!outputs.empty()) {
      unchecked_outputs_ =
          joined("The model's output went unchecked: ", tensors_text(outputs), ".");
    }
    if (arguments_.report.require_all && !undumped.empty()) {
      conclusion_.problems.push_back("--require-all: a dump is missing for " +
                                     tensors_text(undumped));
    }
    // Otherwise the unsupported operator before them has failed the check already.
    if (!uncompared.empty() && (arguments_.report.allow_unsupported || unsupported.empty())) {
      conclusion_.problems.push_back(joined(
          "the dump of ", tensors_text(uncompared),
          " could not be compared; give the dumps of the unsupported operator's outputs too"));
    }
    for (const Layer& layer : model.layers) {
      // Rows are outputs, so it needs one of its own.
      if (layer.outputs.empty()) {
        Finding finding{layer.label, {}, "", layer.label};
        finding.report.message = "The operator " + layer.label + " is not supported.";
        finding.is_unsupported = true;
        conclusion_.findings.push_back(finding);
      }
    }
  }

  void print_report() const {
    const std::vector<Finding>& findings = conclusion_.findings;
    if (settings_.json || arguments_.report.summary) {
      for (std::size_t i = 0; i < findings.size() && !arguments_.report.summary; ++i) {
        print_line(json_line(findings[i]));
      }
      print_warnings(first_mismatch() != nullptr ? checked_.summary : std::vector<std::string>());
      if (!unchecked_outputs_.empty()) {
        print_warning(unchecked_outputs_);
      }
    } else {
      print_for_people();
    }
    for (const Finding& finding : findings) {
      if (finding.report.verdict == Verdict::invalid) {
        print_warning(joined(finding.report.message, " (tensor ", *finding.tensor, ")"));
      }
    }
  }

  void print_for_people() const {
    // Causes that layers share follow the table that shows them.
    const bool leads = checked_.has_wrong_option || first_mismatch() == nullptr;
    const auto print_summary = [&] {
      for (const std::string& sentence : checked_.summary) {
        print_paragraph(sentence, 0);
        print_line("");
      }
    };
    if (leads) {
      print_summary();
    }
    if (!checked_.has_wrong_option || !arguments_.element.empty()) {
      print_layers();
    }
    if (!leads) {
      print_summary();
    }
    if (arguments_.accumulated) {
      print_line(accumulation_table(conclusion_.findings) + '\n');
    }
    if (!unchecked_outputs_.empty()) {
      print_line(unchecked_outputs_);
    }
  }

  /// The first bad layer, the table, and then what the table's rows leave unsaid.
  void print_layers() const {
    const Finding* first = first_mismatch();
    if (first != nullptr) {
      print_line("First bad layer:");
      print_finding(*first);
    }
    print_layer_table(conclusion_.findings);
    bool has_skipped = false;
    for (const Finding& finding : conclusion_.findings) {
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
  CheckedModel checked_;
  /// A sentence, or nothing.
  std::string unchecked_outputs_;
};

}  // namespace

Exit check_model_file(const CheckArguments& arguments, const Settings& settings) {
  return ModelSession(arguments, settings).run();
}

}  // namespace qnpu::tool
