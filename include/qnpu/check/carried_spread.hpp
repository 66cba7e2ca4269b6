// The verdict `close` for a float result that reaches its dump through further layers, such as a
// convolution in float that is then quantized, pooled and reshaped.
#pragma once

#include <array>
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
inline namespace QNPU_BUILD {

/// Follows the lowest and the highest value that each element could have, layer by layer.
class CarriedSpread {
 public:
  /// `call` is the layer on qnpu's own inputs, and `results` are its outputs for those.
  Status add(const Layer& layer, const Case& call, const std::vector<Tensor>& results) {
    Case lowest = call;
    Case highest = call;
    bool is_unsure = false;
    for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
      if (const auto found = ends_.find(layer.inputs[i]); found != ends_.end()) {
        lowest.inputs[i] = found->second.low;
        highest.inputs[i] = found->second.high;
        is_unsure = true;
      }
    }
    QNPU_LET(defined, define_case(call));
    const bool only_selects = defined.definition.has_source() || keeps_order(call.op);
    QNPU_TRY(run_trials(layer, call, results, only_selects));
    if (is_unsure && only_selects) {
      QNPU_LET(lows, run_case(lowest));
      QNPU_LET(highs, run_case(highest));
      for (std::size_t i = 0; i < layer.outputs.size(); ++i) {
        ends_[layer.outputs[i]] = {lows[i], highs[i]};
      }
      return {};
    }
    QNPU_LET(spread, spread_of(call));
    if (is_unsure && is_computed_float(results[0])) {
      widen(layer.outputs[0], results[0], spread);
    }
    return spread.empty() ? Status{} : keep(layer.outputs[0], results[0], spread);
  }

  /// `expected`, with each of the dump's elements that the engine could have given too.
  Result<Tensor> nearest(std::size_t tensor, const Tensor& expected, const Tensor& dump) const {
    const auto found = ends_.find(tensor);
    if (found == ends_.end()) {
      return expected;
    }
    QNPU_LET(taken, expected.clone());
    for (std::int64_t i = 0; i < expected.elements(); ++i) {
      const double got = dump.get(i);
      if (!is_nan(got) && got >= found->second.low.get(i) && got <= found->second.high.get(i)) {
        taken.set(i, got);
      }
    }
    return taken;
  }

 private:
  struct Ends {
    Tensor low;
    Tensor high;
  };

  /// A tensor of floats, from runs that each disturbed the results before it in another way.
  using Trials = std::array<Tensor, 6>;

  /// Smaller floats are codes.
  static bool is_computed_float(const Tensor& tensor) {
    return is_float(tensor.info().dtype) && row_of(tensor.info().dtype).bits >= 16;
  }

  /// Whether it only selects, clamps or rounds, so that a larger input gives no smaller output.
  static bool keeps_order(const Operator& op) {
    const auto* pool = std::get_if<Pool2d>(&op);
    const auto is_listed = [](const auto& typed) {
      return is_one_of<std::decay_t<decltype(typed)>, Concat, Split, Quantize, Dequantize, Relu,
                       Clip>;
    };
    return pool != nullptr ? pool->kind == PoolKind::maximum : std::visit(is_listed, op);
  }

  /// Monte Carlo arithmetic: each float that the layer computes moves up or down at random, and the
  /// layers after it show how much that matters. Codes end the trials.
  Status run_trials(const Layer& layer, const Case& call, const std::vector<Tensor>& results,
                    bool only_selects) {
    for (std::size_t trial = 0; trial < Trials().size(); ++trial) {
      Case disturbed = call;
      bool is_disturbed = false;
      for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
        if (const auto found = trials_.find(layer.inputs[i]); found != trials_.end()) {
          disturbed.inputs[i] = found->second[trial];
          is_disturbed = true;
        }
      }
      if (!is_computed_float(results[0]) || (only_selects && !is_disturbed)) {
        break;
      }
      QNPU_LET(outputs, run_case(disturbed));
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (is_computed_float(outputs[i])) {
          trials_[layer.outputs[i]][trial] = only_selects ? outputs[i] : disturb(outputs[i]);
        }
      }
    }
    return {};
  }

  /// By a last place or two.
  const Tensor& disturb(Tensor& floats) {
    const TypeRow& type = row_of(floats.info().dtype);
    const double step = std::ldexp(1.0, 1 + type.exponent_bits - type.bits);
    for (std::int64_t i = 0; i < floats.elements(); ++i) {
      floats.set(i, floats.get(i) * (random_() % 2 == 0 ? 1 + step : 1 - step));
    }
    return floats;
  }

  /// Adds the usual margin, which one IEEE operation lacks, and four times the trials' largest
  /// change, since so few trials may all fall short of the engine's.
  void widen(std::size_t tensor, const Tensor& result, std::vector<Spread>& spread) const {
    std::vector<Spread> usual(static_cast<std::size_t>(result.elements()));
    InDouble{result.info()}.spread([&](std::int64_t i) { return result.get(i); }, usual);
    spread = spread.empty() ? usual : spread;
    for (std::size_t i = 0; i < spread.size(); ++i) {
      const auto position = static_cast<std::int64_t>(i);
      double change = 0;
      for (const Tensor& trial : trials_.at(tensor)) {
        const double own = std::abs(trial.get(position) - result.get(position));
        change = is_finite(own) ? larger(change, own) : change;
      }
      spread[i] = {smaller(spread[i].low, usual[i].low) - 4 * change,
                   larger(spread[i].high, usual[i].high) + 4 * change};
    }
  }

  Status keep(std::size_t tensor, const Tensor& result, const std::vector<Spread>& spread) {
    QNPU_LET(low, result.clone());
    QNPU_LET(high, result.clone());
    for (std::size_t i = 0; i < spread.size(); ++i) {
      low.set(static_cast<std::int64_t>(i), spread[i].low);
      high.set(static_cast<std::int64_t>(i), spread[i].high);
    }
    ends_[tensor] = {low, high};
    return {};
  }

  std::map<std::size_t, Ends> ends_;
  std::map<std::size_t, Trials> trials_;
  std::minstd_rand random_;
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
