// What a rounding scheme does to a model: to each layer's own multipliers, and to one input.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <variant>
#include <vector>

#include "qnpu/accuracy/accuracy.hpp"
#include "qnpu/check/compare.hpp"
#include "qnpu/model/model.hpp"

namespace qnpu {

/// One multiplier of a layer, and the real scale that it stands for.
struct LayerRescale {
  double scale = 0;
  Multiplier multiplier;
  OutputStage stage;
};

/// How a layer's outputs differ from those of the model's own engine, in output steps.
struct Divergence {
  std::int64_t elements = 0;
  std::int64_t differing = 0;
  double max_difference = 0;
  double rms_difference = 0;

  double share() const {
    return elements == 0 ? 0 : static_cast<double>(differing) / static_cast<double>(elements);
  }
};

struct LayerAccuracy {
  /// How many of the layer's multipliers `accuracy` averages over.
  std::int64_t multipliers = 0;
  /// Empty for a layer that does not end in a rescale.
  std::optional<Accuracy> accuracy;
  /// With the scheme in this layer only. Empty where the layer cannot run.
  std::optional<Divergence> alone;
  /// With the scheme in every layer.
  std::optional<Divergence> carried;
  /// Why the layer did not run.
  Status status;
};

/// The multipliers of an operator's last rescale: none, one, or one a channel. Descriptions of the
/// tensors are enough. Except for requantize and the operators with weights, the multiplier's own
/// value stands for the scale.
inline Result<std::vector<LayerRescale>> rescales_of(const Case& call) {
  QNPU_LET(defined, define_case(call));
  std::vector<LayerRescale> rescales;
  for (const Rescale& rescale : defined.definition.rescales(defined.operands())) {
    if (!rescale.is_inner) {
      rescales.push_back({rescale.scale, rescale.multiplier, rescale.stage});
    }
  }
  return rescales;
}

namespace detail {

/// An int16 staircase has 256 times the stairs, so a few evenly spaced channels stand for all.
inline void measure_rescales(const Case& call, Executor* executor, LayerAccuracy& layer) {
  constexpr std::size_t most_int16_channels = 4;
  const std::vector<LayerRescale> rescales = rescales_of(call).value();
  if (rescales.empty()) {
    return;
  }
  const DType dtype = call.outputs[0].info().dtype;
  const std::size_t count =
      is_8_bit(dtype) ? rescales.size() : smaller(rescales.size(), most_int16_channels);
  std::vector<std::optional<Accuracy>> measured(count);
  const auto total = static_cast<std::int64_t>(count);
  for_each_part(executor, parts_for(executor, total * 65536), [&](Part part) {
    for (std::int64_t i = part.of(total).begin; i < part.of(total).end; ++i) {
      const auto index = static_cast<std::size_t>(i);
      const auto& [scale, multiplier, stage] = rescales[index * rescales.size() / count];
      // A multiplier of 0, or an int32 output, has no staircase to measure.
      if (const auto accuracy = measure_accuracy({scale, dtype, stage.zero_point, stage.bounds},
                                                 {multiplier, stage.rounding, stage.formula})) {
        measured[index] = *accuracy;
      }
    }
  });
  std::vector<Accuracy> parts;
  for (const std::optional<Accuracy>& accuracy : measured) {
    if (accuracy) {
      parts.push_back(*accuracy);
    }
  }
  layer.multipliers = static_cast<std::int64_t>(parts.size());
  layer.accuracy = parts.empty() ? std::nullopt : std::optional(average_of(parts));
}

inline Divergence divergence_of(const Case& base, const std::vector<Tensor>& outputs) {
  const bool is_real = std::holds_alternative<Dequantize>(base.op);
  const double step = is_real ? widen(base.inputs[0].info().quant.scale()) : 1;
  Divergence found;
  double squares = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    found.elements += outputs[i].elements();
    const auto count = [&](std::int64_t, double, double, double difference) {
      const double size = std::fabs(difference / step);
      ++found.differing;
      found.max_difference = larger(found.max_difference, size);
      squares += size * size;
    };
    for_each_difference(base.outputs[i].view(), outputs[i].view(), count);
  }
  found.rms_difference =
      std::sqrt(squares / static_cast<double>(larger<std::int64_t>(found.elements, 1)));
  return found;
}

}  // namespace detail

inline namespace QNPU_BUILD {

/// An entry for each layer, with `rounding` in place of the engine's own. `inputs` go with
/// `model.inputs`. A layer that cannot run leaves those after it with `accuracy` alone.
inline Result<std::vector<LayerAccuracy>> measure_model_accuracy(const Model& model,
                                                                 const std::vector<Tensor>& inputs,
                                                                 Rounding rounding,
                                                                 const RunOptions& options = {}) {
  QNPU_TRY(check_graph(model));
  if (inputs.size() != model.inputs.size()) {
    return invalid("accuracy", "there are {} inputs, and the model takes {}", inputs.size(),
                   model.inputs.size());
  }
  std::vector<Tensor> base = tensors_of(model);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo& info = model.tensors[model.inputs[i]].tensor.info();
    QNPU_TRY(check_dtype("accuracy", "an input", inputs[i].info().dtype, info.dtype));
    QNPU_TRY(check_dense_view("accuracy", "an input", inputs[i].view(), info.shape));
    base[model.inputs[i]] = inputs[i].described_as(info);
  }
  for (const ModelState& state : model.states) {
    QNPU_LET(initial, initial_state(base[state.read]));
    base[state.read] = initial;
  }
  std::vector<Tensor> changed = base;
  const Engine engine = engine_of(model).with_rounding(rounding);
  const auto with_scheme = [&](const Layer& layer, const std::vector<Tensor>& values) {
    Case call = case_of(model, layer, values);
    call.engine = engine;
    return call;
  };
  const auto measure = [&](const Layer& layer, LayerAccuracy& result) -> Status {
    if (!layer.op) {
      return unsupported("accuracy", "qnpu does not have this layer's operator");
    }
    Case call = with_scheme(layer, base);
    detail::measure_rescales(call, options.executor, result);
    QNPU_LET(expected, run_case(case_of(model, layer, base), options));
    QNPU_LET(alone, run_case(call, options));
    QNPU_LET(carried, run_case(with_scheme(layer, changed), options));
    call.outputs = expected;
    result.alone = detail::divergence_of(call, alone);
    result.carried = detail::divergence_of(call, carried);
    for (std::size_t i = 0; i < layer.outputs.size(); ++i) {
      base[layer.outputs[i]] = expected[i];
      changed[layer.outputs[i]] = carried[i];
    }
    return {};
  };
  std::vector<LayerAccuracy> layers(model.layers.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    layers[i].status = measure(model.layers[i], layers[i]);
  }
  return layers;
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
