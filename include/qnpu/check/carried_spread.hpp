// The verdict `close` for a float result that reaches its dump through further layers, such as a
// convolution in float that is then quantized, pooled and reshaped.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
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
    if (is_unsure && (defined.definition.has_source() || keeps_order(call.op))) {
      QNPU_LET(lows, run_case(lowest));
      QNPU_LET(highs, run_case(highest));
      for (std::size_t i = 0; i < layer.outputs.size(); ++i) {
        ends_[layer.outputs[i]] = {lows[i], highs[i]};
      }
      return {};
    }
    QNPU_LET(spread, spread_of(call));
    if (is_unsure && !spread.empty() && is_float(results[0].info().dtype)) {
      widen_to_margin(results[0], spread);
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

  /// Whether it only selects, clamps or rounds, so that a larger input gives no smaller output.
  static bool keeps_order(const Operator& op) {
    const auto* pool = std::get_if<Pool2d>(&op);
    const auto is_listed = [](const auto& typed) {
      return is_one_of<std::decay_t<decltype(typed)>, Concat, Split, Quantize, Dequantize, Relu,
                       Clip>;
    };
    return pool != nullptr ? pool->kind == PoolKind::maximum : std::visit(is_listed, op);
  }

  /// One IEEE operation has next to no margin of its own, but its inputs had one.
  static void widen_to_margin(const Tensor& result, std::vector<Spread>& spread) {
    std::vector<Spread> usual(spread.size());
    InDouble{result.info()}.spread([&](std::int64_t i) { return result.get(i); }, usual);
    for (std::size_t i = 0; i < spread.size(); ++i) {
      spread[i] = {smaller(spread[i].low, usual[i].low), larger(spread[i].high, usual[i].high)};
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
};

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
