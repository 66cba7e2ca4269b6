// One output element at a time, from the operator's definition, with a trial's quirks applied.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "qnpu/check/trial.hpp"

namespace qnpu {

/// From a row-major position in the output to its step. It reads the trial, which must outlive it.
using Tracer = std::function<Step(std::int64_t)>;

namespace detail {

/// Applies the quirks of the last rescale.
inline Step with_quirks(Step step, const Quirks& quirks) {
  const bool wraps = quirks.overflow == Overflow::wraps_int32 && !step.is_wide;
  if (!step.has_multiplier || step.real_bias != 0 || (!wraps && quirks.multiplier_bits == 0)) {
    return step;
  }
  if (quirks.multiplier_bits != 0) {
    step.multiplier = renormalized(
        rounded_fraction(step.multiplier.value(), quirks.multiplier_bits, quirks.multiplier_cut));
  }
  Multiplier multiplier = step.multiplier;
  std::int64_t accumulator = step.accumulator();
  if (wraps) {
    const int left =
        is_float(step.stage.rounding) ? 0 : clamped<std::int32_t>(multiplier.shift, 0, 32);
    accumulator = static_cast<std::int32_t>(static_cast<std::uint64_t>(accumulator) << left);
    multiplier.shift -= left;
  }
  step.unclamped = step.stage.unclamped(accumulator, multiplier);
  return step;
}

/// What a sum gains where neighbouring products of uint8 and int8 are added in saturating int16.
class PairError {
 public:
  /// No pair reaches across the end of a run of that many products.
  PairError(DType input, std::int64_t run) : offset_(input == DType::int8 ? 128 : 0), run_(run) {}

  void add(std::int64_t code, std::int64_t weight) {
    const bool is_second = count_++ % run_ % 2 == 1;
    pair_ = (is_second ? pair_ : 0) + (code + offset_) * weight;
    error_ += is_second ? saturate<std::int16_t>(pair_) - pair_ : 0;
  }

  std::int64_t error() const { return error_; }

 private:
  std::int64_t offset_;
  std::int64_t run_;
  std::int64_t count_ = 0;
  std::int64_t pair_ = 0;
  std::int64_t error_ = 0;
};

/// What wrong padding and saturating pair sums add to the exact sum.
inline std::int64_t sum_error(const Quirks& quirks, const Operands& in, const ConvParams& params,
                              std::int32_t weight_zero_point, const Cell& cell) {
  const Elements input = in[0];
  const Filter& filter = params.geometry.filter;
  const std::int32_t pad_code = quirks.pad_code.value_or(params.input_zero_point);
  PairError pairs(input.info().dtype,
                  quirks.pairing == Pairing::channels ? filter.inputs : filter.depth());
  std::int64_t pad_error = 0;
  reference::for_each_tap(params.geometry, cell, [&](std::int64_t pixel, std::int64_t tap) {
    for (std::int64_t i = 0; i < filter.inputs; ++i) {
      const std::int64_t weight = in[1][tap + i * filter.input_stride];
      if (pixel < 0) {
        pad_error += (pad_code - params.input_zero_point) * (weight - weight_zero_point);
      }
      if (quirks.pairing != Pairing::none) {
        pairs.add(pixel < 0 ? pad_code : input[pixel + i * params.geometry.input.channel_stride()],
                  weight);
      }
    }
  });
  return pad_error + pairs.error();
}

/// A step with the faults that only a convolution's sum can have.
inline Step conv_step(const ConvDerivation& layer, const Operands& in, const Quirks& quirks,
                      std::int64_t position) {
  const Cell cell = cell_at(layer.params.geometry.output, position);
  const ChannelParams channel = layer.channel(cell.channel, in);
  std::int64_t sum = layer.sum(in, cell);
  if (quirks.pad_code || quirks.pairing != Pairing::none) {
    sum += sum_error(quirks, in, layer.params, channel.weight_zero_point, cell);
  }
  return layer.step_from(sum, channel);
}

/// A step with the faults that only a pool can have.
inline Step pool_step(const PoolParams& params, const Operands& in, const Quirks& quirks,
                      std::int64_t position) {
  const Cell cell = cell_at(params.output, position);
  const reference::PoolWindow window = reference::pool_window(params, cell.row, cell.column);
  const std::int64_t inside = window.rows.size() * window.columns.size();
  Step step = params.step(in, position);
  if (params.form == PoolForm::maximum) {
    if (quirks.pad_code && inside < params.window.area()) {
      step.unclamped = larger<std::int64_t>(step.unclamped, *quirks.pad_code);
    }
  } else if (window.count > 0 && (quirks.centres_average || quirks.pad_code)) {
    const std::int32_t zero_point = params.input_zero_point;
    step.sum = (window.count - inside) * (quirks.pad_code.value_or(zero_point) - zero_point);
    reference::for_each_code(params, window, in[0], cell,
                             [&](std::int32_t code) { step.sum += code - zero_point; });
    step.unclamped =
        quirks.centres_average
            ? divide(step.sum, window.count, params.direction) + params.output_zero_point
            : reference::average_of_sum(params, step.sum, window.count);
  }
  step.unclamped += std::int64_t{params.input_zero_point} * (1 - quirks.input_zero_point_factor);
  return step;
}

/// A step of quantize that rounds its quotient by `round`.
inline Step quantize_step(const Quantize::Params& params, const Operands& in,
                          std::int64_t (*round)(float), std::int64_t position) {
  Step step = params.step(in, position);
  const float scale =
      params.quant.scale(scale_index({DType::int8, in[0].info().shape, params.quant}, position));
  const float steps = over(to_float(in[0].value(position)), scale);
  if (!is_nan(widen(steps))) {
    const std::int32_t zero_point = step.stage.zero_point;
    step.unclamped =
        params.rule.biased ? round(plus(steps, to_float(zero_point))) : round(steps) + zero_point;
  }
  return step;
}

inline QuantParams with_scaled_zero_points(const QuantParams& quant, std::int32_t factor,
                                           ListStore& lists) {
  if (quant.zero_point_count() == 1) {
    return quant.with_zero_point(saturate<std::int32_t>(std::int64_t{quant.zero_point()} * factor));
  }
  std::vector<std::int32_t> scaled;
  for (std::int64_t i = 0; i < quant.zero_point_count(); ++i) {
    scaled.push_back(saturate<std::int32_t>(std::int64_t{quant.zero_point(i)} * factor));
  }
  return QuantParams::per_channel(quant.axis(), quant.scales(), quant.scale_count(),
                                  lists.keep(scaled).data(), quant.zero_point_count())
      .in_blocks(quant.block());
}

/// The case with each activation's zero point multiplied. That may leave its type, so the ports are
/// not checked again.
inline Status scale_zero_points(const Case& call, std::int32_t factor, DefinedCase& defined,
                                ListStore& lists) {
  const OperatorInfo& info = info_of(call.op);
  for (std::size_t i = 0; i < defined.inputs.size(); ++i) {
    QuantParams& quant = defined.inputs[i].quant;
    if (!port_at(info.signature.inputs, i).is(Port::constant)) {
      quant = with_scaled_zero_points(quant, factor, lists);
    }
  }
  const std::vector<AnyView> outputs = described_outputs(call);
  QNPU_LET(changed, info.define(address_of(call.op), defined.inputs, outputs, call.engine));
  defined.definition = changed;
  return {};
}

}  // namespace detail

/// The tracer is empty for an operator that is not defined by a `step`.
inline Result<Tracer> make_tracer(const Trial& trial) {
  const Quirks& quirks = trial.quirks;
  QNPU_LET(defined, define_case(trial.call));
  if (!defined.definition.has_step()) {
    return Tracer{};
  }
  for (const AnyConstView& input : defined.inputs) {
    QNPU_TRY(check_view(name(trial.call.op), "an input", input));
  }
  ListStore lists;
  if (quirks.input_zero_point_factor != 1 &&
      defined.definition.params_if<PoolParams>() == nullptr) {
    QNPU_TRY(detail::scale_zero_points(trial.call, quirks.input_zero_point_factor, defined, lists));
  }
  return Tracer([&quirks, own = std::move(defined), lists](std::int64_t position) {
    const Operands in = own.operands();
    if (const auto* pool = own.definition.params_if<PoolParams>()) {
      return detail::pool_step(*pool, in, quirks, position);
    }
    if (const auto* params = own.definition.params_if<Quantize::Params>();
        params != nullptr && quirks.quantize_rounding != nullptr) {
      return detail::quantize_step(*params, in, quirks.quantize_rounding, position);
    }
    const auto* layer = own.definition.params_if<ConvDerivation>();
    return detail::with_quirks(layer != nullptr ? detail::conv_step(*layer, in, quirks, position)
                                                : own.definition.step(in, position),
                               quirks);
  });
}

Result<Tracer> make_tracer(const Trial&&) = delete;

}  // namespace qnpu
