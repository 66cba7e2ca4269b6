// Which rounding scheme and multiplier width reproduce a device's output for the probe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "qnpu/check/requantizer.hpp"
#include "qnpu/check/trace.hpp"

namespace qnpu {

namespace detail {

// The probe's activation scales, by which it is known. The output's is a power of two, so that
// every order of computing `input x weights / output` in float32 gives one result. The input's
// is 2^23 + 2^12 + 1 in its last place, which divides 2^46 + 1: a weight scale can then make the
// product a power of two to 46 bits, for exact ties, and any other fills all 31 bits.
inline constexpr float probe_input_scale = 0x801001p-28F;
inline constexpr float probe_output_scale = 0x1p-6F;

/// For an operator that has weights and takes its multipliers from scales.
inline Result<ConvDerivation> derive_from_scales(const Case& call) {
  QNPU_LET(defined, define_case(call));
  const auto* layer = defined.definition.params_if<ConvDerivation>();
  if (layer == nullptr || !layer->given.empty()) {
    return unsupported(name(call.op), "only a layer with weights and scales shows its arithmetic");
  }
  return *layer;
}

}  // namespace detail

/// All that the probe tells apart: the nine schemes and a plain shift, each with a multiplier of
/// every width, rounded or truncated; and the arithmetic of ONNX's reference evaluator.
inline std::vector<Arithmetic> known_arithmetics() {
  std::vector<Arithmetic> known;
  const auto add_widths = [&](Arithmetic arithmetic) {
    known.push_back(arithmetic);
    for (const bool truncates : {false, true}) {
      arithmetic.truncates = truncates;
      // The probe's scales give the same 31 bits, whether they are rounded or truncated.
      const int widest = detail::smaller(arithmetic.useful_bits() - (truncates ? 0 : 1), 30);
      for (arithmetic.bits = widest; arithmetic.bits >= Arithmetic::least_bits; --arithmetic.bits) {
        known.push_back(arithmetic);
      }
    }
  };
  for (const Rounding rounding : all_roundings) {
    add_widths({rounding});
  }
  add_widths({Rounding::truncate, MultiplierRule::q31, 0, false, Formula::floor});
  known.push_back(
      {Rounding::fp32_even_biased, MultiplierRule::q31, 0, false, Formula::fp64_even_biased});
  return known;
}

/// As in `Diagnosis::fits`: "single_round", or "16-bit multiplier + single_round".
inline std::string hypothesis_name(const Arithmetic& arithmetic) {
  return (arithmetic.bits == 0 ? "" : arithmetic.multiplier_name() + " multiplier + ") +
         arithmetic.scheme_name();
}

/// In words, such as "single_round with a 16-bit multiplier".
inline std::string describe_arithmetic(const Arithmetic& arithmetic) {
  const std::string scheme = arithmetic.scheme_name();
  if (arithmetic.bits == 0 && arithmetic.has_float_scale()) {
    const bool narrows = arithmetic.rounding == Rounding::preshift16;
    return scheme + (narrows ? " with a 15-bit multiplier" : " with a float32 scale");
  }
  const int bits = arithmetic.bits == 0 ? mantissa_bits(arithmetic.rule) : arithmetic.bits;
  const bool starts_with_vowel = bits == 8 || bits == 11 || bits == 18;
  const char* manner = bits == 24 ? ", or a scale computed in float32" : "";
  return scheme + (starts_with_vowel ? " with an " : " with a ") + std::to_string(bits) +
         (arithmetic.truncates ? "-bit truncated multiplier" : "-bit multiplier") +
         (arithmetic.truncates ? "" : manner);
}

/// Whether the case came from `make_probe`, even if its layout or signedness was changed since.
inline bool is_probe(const Case& call) {
  return call.inputs.size() == 3 && call.outputs.size() == 1 &&
         call.inputs[0].info().quant.scale() == detail::probe_input_scale &&
         call.outputs[0].info().quant.scale() == detail::probe_output_scale;
}

struct Identification {
  /// Those of `known_arithmetics` that give every element. For the probe, at most one does.
  std::vector<Arithmetic> fits;
  /// The first that gets the fewest elements wrong, and how many.
  Arithmetic nearest;
  std::int64_t nearest_mismatches = 0;
};

/// For a convolution or fully connected layer with scales, whose output is a device's.
inline Result<Identification> identify_arithmetic(const Case& call) {
  // The sums are the same in every engine.
  Trial trial{call};
  trial.call.engine = Engine::tflite();
  QNPU_LET(layer, detail::derive_from_scales(trial.call));
  QNPU_LET(tracer, make_tracer(trial));
  const Tensor& output = call.outputs[0];
  QNPU_TRY(check_view(name(call.op), "the output", output.view()));
  const auto channels = static_cast<std::size_t>(layer.params.geometry.filter.outputs);
  struct Reading {
    std::int64_t accumulator;
    std::int32_t code;
  };
  std::vector<std::vector<Reading>> readings(channels);
  for (std::int64_t position = 0; position < output.elements(); ++position) {
    const Cell cell = cell_at(layer.params.geometry.output, position);
    readings[static_cast<std::size_t>(cell.channel)].push_back(
        {tracer(position).accumulator(), static_cast<std::int32_t>(output.get(position))});
  }
  Identification found;
  found.nearest_mismatches = output.elements() + 1;
  for (const Arithmetic& arithmetic : known_arithmetics()) {
    OutputStage stage = layer.params.stage;
    stage.rounding = arithmetic.rounding;
    stage.formula = arithmetic.formula;
    std::int64_t wrong = 0;
    for (std::size_t i = 0; i < channels && wrong <= found.nearest_mismatches; ++i) {
      const Multiplier multiplier =
          arithmetic.multiplier(layer.real_scale(static_cast<std::int64_t>(i)));
      for (const Reading& reading : readings[i]) {
        wrong += stage(reading.accumulator, multiplier) != reading.code ? 1 : 0;
      }
    }
    if (wrong == 0) {
      found.fits.push_back(arithmetic);
    }
    if (wrong < found.nearest_mismatches) {
      found.nearest = arithmetic;
      found.nearest_mismatches = wrong;
    }
  }
  return found;
}

}  // namespace qnpu
