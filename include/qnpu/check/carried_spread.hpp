// The verdict `close` for a float result that reaches its dump through further layers, such as a
// convolution in float that is then quantized, pooled and reshaped.
//
// A layer that keeps the order of values is run on the lowest and the highest of its inputs. Other
// float layers are followed by Monte Carlo arithmetic: in each of a few trials every inexact result
// moves up or down at random, and the layers after it show how much that matters.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <type_traits>
#include <variant>
#include <vector>

#include "qnpu/check/close.hpp"
#include "qnpu/model/model.hpp"

namespace qnpu::detail {

/// Smaller floats are codes.
inline bool is_computed_float(const Tensor& tensor) {
  return is_float(tensor.info().dtype) && bits_of(tensor.info().dtype) >= 16;
}

/// Whether the result jumps at some inputs, so that the least error may change it by a whole step.
inline bool has_jumps(const Case& call) {
  if (const auto* function = std::get_if<Function>(&call.op)) {
    return function->kind == FunctionKind::floor || function->kind == FunctionKind::ceil ||
           function->kind == FunctionKind::round || function->kind == FunctionKind::sign;
  }
  const auto* pair = std::get_if<Pairwise>(&call.op);
  return pair != nullptr
             ? gives_bool(pair->kind)
             : std::holds_alternative<Cast>(call.op) && !is_float(call.outputs[0].info().dtype);
}

/// Whether it only selects, clamps or rounds, so that its inputs' extremes give its own.
inline bool keeps_order(const Case& call, const Definition& definition) {
  if (const auto* pool = std::get_if<Pool2d>(&call.op)) {
    return pool->kind == PoolKind::maximum;
  }
  if (std::holds_alternative<Cast>(call.op) && !has_jumps(call)) {
    // An engine may leave out a cast to a narrower float, which therefore counts as arithmetic.
    return bits_of(call.outputs[0].info().dtype) >= bits_of(call.inputs[0].info().dtype);
  }
  const auto is_listed = [](const auto& typed) {
    return is_one_of<std::decay_t<decltype(typed)>, Concat, Split, Quantize, Dequantize, Relu,
                     Clip>;
  };
  return definition.has_source() || has_jumps(call) || std::visit(is_listed, call.op);
}

inline namespace QNPU_BUILD {

/// Follows the lowest and the highest value that each element could have, layer by layer.
class CarriedSpread {
 public:
  /// `call` is the layer on qnpu's own inputs, and its outputs are the results for those.
  Status add(const Layer& layer, const Case& call) {
    QNPU_LET(defined, define_case(call));
    const bool is_ordered = keeps_order(call, defined.definition);
    const bool computes_floats = !is_ordered && is_computed_float(call.outputs[0]);
    // Codes end the trials, or each quantizer would add its steps to the margin.
    if (computes_floats ||
        (is_ordered && reads_any(layer, trials_) && !std::holds_alternative<Quantize>(call.op))) {
      QNPU_TRY(run_variants(layer, call, trial_count, trials_));
    }
    if (is_ordered && reads_any(layer, extremes_)) {
      return pass_extremes(layer, call);
    }
    for (std::size_t output = 0; output < layer.outputs.size(); ++output) {
      const Tensor& result = call.outputs[output];
      QNPU_LET(spread, spread_of(call, output));
      if (computes_floats && is_computed_float(result)) {
        std::vector<Tensor>& trials = trials_[layer.outputs[output]];
        const std::vector<double> errors = own_errors(call, defined, result, spread);
        disturb(trials, errors);
        widen(spread, result, reads_any(layer, extremes_) ? trials : std::vector<Tensor>());
      }
      QNPU_TRY(spread.empty() ? Status{} : keep(layer.outputs[output], result, spread));
    }
    return {};
  }

  /// `expected`, with each of the dump's elements that the engine could have given too.
  Result<Tensor> nearest(std::size_t tensor, const Tensor& expected, const Tensor& dump) const {
    const auto found = extremes_.find(tensor);
    if (found == extremes_.end()) {
      return expected;
    }
    QNPU_LET(taken, expected.clone());
    for (std::int64_t i = 0; i < expected.elements(); ++i) {
      const double got = dump.get(i);
      if (is_within(got, {found->second[0].get(i), found->second[1].get(i)})) {
        taken.set(i, got);
      }
    }
    return taken;
  }

  /// The layers after a dump start from that dump, which is certain.
  void forget(std::size_t tensor) {
    extremes_.erase(tensor);
    trials_.erase(tensor);
  }

 private:
  /// Other values that a tensor might have had, by its index in the model.
  using Variants = std::map<std::size_t, std::vector<Tensor>>;

  static constexpr std::size_t trial_count = 6;

  static bool reads_any(const Layer& layer, const Variants& variants) {
    return std::any_of(layer.inputs.begin(), layer.inputs.end(),
                       [&](std::size_t input) { return variants.count(input) != 0; });
  }

  /// Runs the layer on the first variant of each input, then on the second, and so on.
  static Status run_variants(const Layer& layer, Case call, std::size_t count, Variants& variants) {
    for (std::size_t variant = 0; variant < count; ++variant) {
      for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
        if (const auto found = variants.find(layer.inputs[i]); found != variants.end()) {
          call.inputs[i] = found->second[variant];
        }
      }
      QNPU_LET(outputs, run_case(call));
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        variants[layer.outputs[i]].push_back(outputs[i]);
      }
    }
    return {};
  }

  Status pass_extremes(const Layer& layer, const Case& call) {
    QNPU_TRY(run_variants(layer, call, 2, extremes_));
    std::vector<Tensor>& extremes = extremes_[layer.outputs[0]];
    const auto trials = trials_.find(layer.outputs[0]);
    const bool adds_jumps = has_jumps(call) && trials != trials_.end();
    for (std::int64_t i = 0; i < extremes[0].elements(); ++i) {
      const double first = extremes[0].get(i);
      const double second = extremes[1].get(i);
      // A comparison may fall as its input rises.
      if (first > second) {
        extremes[0].set(i, second);
        extremes[1].set(i, first);
      }
      // So few trials often miss a jump that is within reach.
      if (adds_jumps && largest_change(trials->second, call.outputs[0], i) == 0) {
        trials->second[0].set(i, first);
        trials->second[1].set(i, second);
      }
    }
    return {};
  }

  /// How far the layer itself may move each float in a trial: by a last place, or for a result such
  /// as a sum by the typical part of its margin. An exact result does not move, and loses its
  /// margin.
  static std::vector<double> own_errors(const Case& call, const DefinedCase& defined,
                                        const Tensor& result, std::vector<Spread>& spread) {
    constexpr double typical_share = 1.0 / 16;
    const TypeRow& type = row_of(result.info().dtype);
    const double last_place = std::ldexp(1.0, 1 + type.exponent_bits - type.bits);
    const auto* params = defined.definition.params_if<DoubleParams>();
    const bool is_cast = std::holds_alternative<Cast>(call.op);
    const bool is_one_operation = params != nullptr && params->operation != FloatOperation::other;
    const bool has_spread = !spread.empty();
    std::vector<double> reals(static_cast<std::size_t>(result.elements()));
    if (params != nullptr) {
      params->fill(defined.operands(), {0, result.elements()}, reals.data());
    }
    spread.resize(reals.size());
    std::vector<double> errors(reals.size());
    for (std::size_t i = 0; i < errors.size(); ++i) {
      const auto position = static_cast<std::int64_t>(i);
      const double value = result.get(position);
      const double margin = is_one_operation ? 0 : (spread[i].high - spread[i].low) / 2;
      const bool is_exact = is_cast ? call.inputs[0].get(position) == value
                                    : params != nullptr && margin == 0 && reals[i] == value;
      const double error = larger(std::abs(value) * last_place, margin * typical_share);
      errors[i] = is_exact || !is_finite(error) ? 0 : error;
      spread[i] = is_exact || !has_spread ? Spread{value, value} : spread[i];
    }
    return errors;
  }

  void disturb(std::vector<Tensor>& trials, const std::vector<double>& errors) {
    for (Tensor& trial : trials) {
      for (std::int64_t i = 0; i < trial.elements(); ++i) {
        const double error = errors[static_cast<std::size_t>(i)];
        trial.set(i, trial.get(i) + (random_() % 2 == 0 ? error : -error));
      }
    }
  }

  static double largest_change(const std::vector<Tensor>& trials, const Tensor& result,
                               std::int64_t position) {
    double largest = 0;
    for (const Tensor& trial : trials) {
      const double change = std::abs(trial.get(position) - result.get(position));
      largest = is_finite(change) ? larger(largest, change) : largest;
    }
    return largest;
  }

  /// By four times an element's largest change, since so few trials may all fall short of the
  /// engine's. They may even cancel, so no change counts as less than the tensor's lower quartile.
  static void widen(std::vector<Spread>& spread, const Tensor& result,
                    const std::vector<Tensor>& trials) {
    std::vector<double> changes;
    std::vector<double> ranked;
    for (std::int64_t i = 0; i < result.elements(); ++i) {
      changes.push_back(largest_change(trials, result, i));
      if (!is_mask(result.get(i))) {
        ranked.push_back(changes.back());
      }
    }
    const auto quartile = ranked.begin() + (ranked.end() - ranked.begin()) / 4;
    std::nth_element(ranked.begin(), quartile, ranked.end());
    for (std::size_t i = 0; i < spread.size(); ++i) {
      const double margin = 4 * larger(changes[i], ranked.empty() ? 0 : *quartile);
      spread[i] = {spread[i].low - margin, spread[i].high + margin};
    }
  }

  Status keep(std::size_t tensor, const Tensor& result, const std::vector<Spread>& spread) {
    QNPU_LET(low, result.clone());
    QNPU_LET(high, result.clone());
    for (std::size_t i = 0; i < spread.size(); ++i) {
      low.set(static_cast<std::int64_t>(i), spread[i].low);
      high.set(static_cast<std::int64_t>(i), spread[i].high);
    }
    extremes_[tensor] = {low, high};
    return {};
  }

  /// The lowest values, and the highest.
  Variants extremes_;
  Variants trials_;
  std::minstd_rand random_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
