// `qnpu accuracy MODEL`: each layer under each scheme.
#include "commands/accuracy.hpp"
#include "common.hpp"
#include "qnpu/accuracy/model.hpp"
#include "qnpu/io/model_file.hpp"
#include "qnpu/io/model_inputs.hpp"

namespace qnpu::tool {
namespace {

std::vector<Metric> model_metrics() {
  std::vector<Metric> metrics = {
      {"differing",
       {"differing_share", "", Shown::percent},
       {"Share of outputs that differ", false, true}},
      {"alone",
       {"alone_share", "", Shown::percent},
       {"Share that differs through this layer alone", true, true}},
      {"max-difference", {"max_difference", "", Shown::real}, {"Largest difference, in steps"}},
      {"rms-difference", {"rms_difference", "", Shown::steps}, {"RMS difference, in steps"}}};
  const std::vector<Metric> of_multipliers = accuracy_metrics();
  metrics.insert(metrics.end(), of_multipliers.begin(), of_multipliers.end());
  return metrics;
}

void refuse_scale_options(const AccuracyArguments& typed) {
  for (const auto& [option, is_given] :
       {std::pair("--scale", !typed.scales.empty()), std::pair("--sweep", !typed.sweep.empty()),
        std::pair("--dtype", !typed.dtype.empty()), std::pair("--rule", !typed.rule.empty()),
        std::pair("--zero-point", !typed.zero_point.empty()),
        std::pair("--bits", !typed.bits.empty()), std::pair("--truncated", typed.truncated),
        std::pair("--spread", !typed.spread.empty()),
        std::pair("--against", !typed.against.empty())}) {
    if (is_given) {
      refuse(option, " does not go with a model, whose layers have their own multipliers");
    }
  }
}

/// Codes from their whole range, or reals from -1 to 1. Other integers are tokens or masks, which
/// are sure to take 0 and 1.
Tensor noise_for(const TensorInfo& info) {
  Tensor noise = require(Tensor::allocate(info));
  detail::SplitMix dice;
  const bool has_codes = is_activation_type(info.dtype) || info.dtype == DType::uint16;
  const DType codes =
      has_codes ? info.dtype : (is_float(info.dtype) ? DType::int8 : DType::boolean);
  for (std::int64_t i = 0; i < noise.elements(); ++i) {
    const std::int64_t code =
        lowest_code(codes) + dice.below(highest_code(codes) - lowest_code(codes) + 1);
    noise.set(i, static_cast<double>(code) / (is_float(info.dtype) ? 128 : 1));
  }
  return noise;
}

std::vector<Tensor> study_inputs(const LoadedModel& loaded, bool uses_noise) {
  if (!uses_noise) {
    require_inputs(loaded);
  }
  std::for_each(loaded.notes.begin(), loaded.notes.end(), print_warning);
  std::vector<Tensor> inputs;
  for (const std::size_t index : loaded.model.inputs) {
    inputs.push_back(uses_noise ? noise_for(loaded.model.tensors[index].tensor.info())
                                : loaded.values[index]);
  }
  return inputs;
}

Record layer_record(const Model& model, const Layer& layer, std::int64_t position,
                    Rounding rounding, const LayerAccuracy& found) {
  Record record;
  record.add("rounding", name(rounding)).add("layer", position);
  record.add("op", layer.op ? name(*layer.op) : layer.label);
  record.add("tensor", static_cast<std::int64_t>(layer.outputs[0]));
  record.add("name", model.tensors[layer.outputs[0]].name);
  record.add("multipliers", found.multipliers);
  add_accuracy(record, found.accuracy);
  const Divergence carried = found.carried.value_or(Divergence{});
  const auto if_run = [&](double figure) {
    return found.carried ? std::optional(figure) : std::nullopt;
  };
  record.add("elements", carried.elements).add("differing", carried.differing);
  record.add_real("differing_share", if_run(carried.share()));
  record.add_real("alone_share", if_run(found.alone.value_or(Divergence{}).share()));
  record.add_real("max_difference", if_run(carried.max_difference));
  record.add_real("rms_difference", if_run(carried.rms_difference));
  return record;
}

/// Names the first layer that did not run; those after it usually follow from that.
Exit warn_of_first_failure(const Model& model, const std::vector<LayerAccuracy>& layers) {
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (const Layer& layer = model.layers[i]; !layers[i].status) {
      print_warning(joined(layer_title(layer), " and those that read it did not run: ",
                           layer.unsupported_reason.empty() ? layers[i].status.message()
                                                            : layer.unsupported_reason));
      return layers[i].status.code() == Code::unsupported ? Exit::mismatch : Exit::bad_input;
    }
  }
  return Exit::ok;
}

}  // namespace

AccuracyStudy study_model(const AccuracyArguments& arguments, const Settings& settings) {
  refuse_scale_options(arguments);
  const Metric metric = metric_named(arguments.metric, model_metrics());
  const DumpFormat format = arguments.input_format.format();
  LoadedModel loaded = load_model(arguments.model, arguments.inputs, format);
  format.require_used();
  Model& model = loaded.model;
  model.engine = settings.engine.value_or(model.engine);
  const std::vector<Tensor> inputs = study_inputs(loaded, arguments.inputs.empty());
  std::vector<Rounding> schemes(std::begin(all_roundings), std::end(all_roundings));
  schemes = settings.rounding ? std::vector{*settings.rounding} : schemes;
  std::vector<std::vector<LayerAccuracy>> measured;
  measured.reserve(schemes.size());
  for (const Rounding rounding : schemes) {
    show_progress(joined("scheme ", measured.size() + 1, " of ", schemes.size()));
    measured.push_back(require(
        measure_model_accuracy(model, inputs, rounding, {settings.isa, settings.executor})));
  }

  const std::string conditions = joined(
      Path(arguments.model).filename().string(), ", beside ", model.engine.name, ", on ",
      arguments.inputs.empty() ? "seeded noise" : Path(arguments.inputs[0]).filename().string());
  AccuracyStudy study{{},
                      {},
                      {metric.axis.label + ", by layer", conditions, {"Layer"}, metric.axis},
                      warn_of_first_failure(model, measured[0])};
  for (std::size_t layer = 0; layer < model.layers.size(); ++layer) {
    const std::vector<std::size_t>& outputs = model.layers[layer].outputs;
    if (outputs.empty() || model.tensors[outputs[0]].is_internal) {
      continue;
    }
    const auto position = static_cast<std::int64_t>(study.records.size() / schemes.size());
    for (std::size_t i = 0; i < schemes.size(); ++i) {
      study.records.push_back(
          layer_record(model, model.layers[layer], position, schemes[i], measured[i][layer]));
      if (const std::optional<double> figure = study.records.back()[metric.column.key].number) {
        study.plot.add(name(schemes[i]), {static_cast<double>(position), *figure});
      }
    }
  }
  const auto table_for = [&](const Metric& shown) {
    return joined("\n\n", shown.axis.label, "\n\n",
                  cross_table_of(study.records, {{"layer", "layer", Shown::count}, {"op", "op"}},
                                 "rounding", shown.column));
  };
  study.text = printable(conditions) +
               (arguments.metric.empty() ? table_for(accuracy_metrics()[0]) : "") +
               table_for(metric);
  return study;
}

}  // namespace qnpu::tool
