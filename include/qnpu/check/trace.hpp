// One output element at a time, from the reference's own steps, with a trial's quirks applied.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "qnpu/check/trial.hpp"
#include "qnpu/spec/binary.hpp"
#include "qnpu/spec/conv.hpp"
#include "qnpu/spec/mean.hpp"
#include "qnpu/spec/pool.hpp"
#include "qnpu/spec/unary.hpp"

namespace qnpu {

/// How one output code came about.
struct Trace {
  /// Before the clamp, with the zero point added.
  std::int64_t unclamped = 0;
  /// Its rounding counts only with a multiplier.
  OutputStage stage = {};
  /// The sum of products, of terms or of cells, where the operator forms one.
  std::optional<std::int64_t> sum = std::nullopt;
  std::optional<Multiplier> multiplier = std::nullopt;
  std::int64_t bias = 0;
  float real_bias = 0;
  /// An average's count of cells.
  std::int64_t divisor = 0;
  /// The engine keeps this accumulator in 64 bits.
  bool is_wide = false;

  std::int64_t accumulator() const { return detail::saturating_add(sum.value_or(0), bias); }
};

/// From a row-major position in the output to its trace. It reads the trial, which must outlive it.
using Tracer = std::function<Trace(std::int64_t)>;

namespace detail {

/// An element of an int8, uint8, int16 or int32 tensor.
inline std::int32_t code_at(const Tensor& tensor, std::int64_t position) {
  switch (tensor.info().dtype) {
    case DType::int8:
      return static_cast<const std::int8_t*>(tensor.data())[position];
    case DType::uint8:
      return static_cast<const std::uint8_t*>(tensor.data())[position];
    case DType::int16:
      return static_cast<const std::int16_t*>(tensor.data())[position];
    default:
      return static_cast<const std::int32_t*>(tensor.data())[position];
  }
}

/// Calls `visit` with a typed pointer to a checked activation tensor.
template <class Visitor>
auto with_codes(const Tensor& tensor, Visitor&& visit) {
  if (tensor.info().dtype == DType::int16) {
    return visit(static_cast<const std::int16_t*>(tensor.data()));
  }
  return tensor.info().dtype == DType::int8
             ? visit(static_cast<const std::int8_t*>(tensor.data()))
             : visit(static_cast<const std::uint8_t*>(tensor.data()));
}

inline Multiplier cut_multiplier(Multiplier multiplier, const Quirks& quirks) {
  if (quirks.multiplier_bits == 0) {
    return multiplier;
  }
  return renormalized(
      rounded_fraction(multiplier.value(), quirks.multiplier_bits, quirks.multiplier_cut));
}

/// Ends a trace whose sum, bias, multiplier and stage are set.
inline Trace rescaled(Trace trace, const Quirks& quirks) {
  Multiplier multiplier = cut_multiplier(trace.multiplier.value_or(Multiplier{}), quirks);
  trace.multiplier = multiplier;
  std::int64_t accumulator = trace.accumulator();
  if (quirks.overflow == Overflow::wraps_int32 && !trace.is_wide) {
    const int left =
        is_float(trace.stage.rounding) ? 0 : clamped<std::int32_t>(multiplier.shift, 0, 32);
    accumulator = static_cast<std::int32_t>(static_cast<std::uint64_t>(accumulator) << left);
    multiplier.shift -= left;
  }
  trace.unclamped = trace.stage.unclamped(accumulator, multiplier);
  return trace;
}

/// Calls `visit(input_position, weight_position)` for each product of an output cell. The input
/// position is -1 in the padding.
template <class Visitor>
void for_each_product(const ConvGeometry& geometry, const Cell& cell, Visitor&& visit) {
  const std::int64_t channel_stride = geometry.input.channel_stride();
  reference::for_each_tap(geometry, cell, [&](std::int64_t pixel, std::int64_t tap) {
    for (std::int64_t i = 0; i < geometry.filter.inputs; ++i) {
      visit(pixel < 0 ? -1 : pixel + i * channel_stride, tap + i * geometry.filter.input_stride);
    }
  });
}

inline std::int64_t exact_sum(const Case& call, const ConvParams& params,
                              std::int32_t weight_zero_point, const Cell& cell) {
  return with_codes(call.inputs[0], [&](const auto* input) {
    const auto sum_as = [&](auto type) {
      const auto* weights = static_cast<const decltype(type)*>(call.inputs[1].data());
      return reference::sum_of_products(params, weight_zero_point, input, weights, cell);
    };
    return params.weight_dtype == DType::int8 ? sum_as(std::int8_t{}) : sum_as(std::uint8_t{});
  });
}

/// What wrong padding and saturating pair sums add to the exact sum.
inline std::int64_t sum_error(const Trial& trial, const ConvParams& params,
                              std::int32_t weight_zero_point, const Cell& cell) {
  const Quirks& quirks = trial.quirks;
  const Tensor& input = trial.call.inputs[0];
  const Filter& filter = params.geometry.filter;
  const std::int32_t pad_code = quirks.pad_code.value_or(params.input_zero_point);
  const std::int32_t to_unsigned = input.info().dtype == DType::int8 ? 128 : 0;
  const std::int64_t run = quirks.pairing == Pairing::channels ? filter.inputs : filter.depth();
  std::int64_t error = 0;
  std::int64_t index = 0;
  std::int64_t pair = 0;
  for_each_product(params.geometry, cell, [&](std::int64_t source, std::int64_t tap) {
    const std::int64_t weight = code_at(trial.call.inputs[1], tap);
    if (source < 0) {
      error += (pad_code - params.input_zero_point) * (weight - weight_zero_point);
    }
    if (quirks.pairing != Pairing::none) {
      const bool is_second = index++ % run % 2 == 1;
      pair = (is_second ? pair : 0) +
             ((source < 0 ? pad_code : code_at(input, source)) + to_unsigned) * weight;
      error += is_second ? saturate<std::int16_t>(pair) - pair : 0;
    }
  });
  return error;
}

inline AnyConstView bias_of(const Case& call) {
  return call.inputs.size() > 2 ? call.inputs[2].view() : AnyConstView{};
}

inline Tracer conv_tracer(const Trial& trial, ConvDerivation derivation) {
  derivation.params.input_zero_point *= trial.quirks.input_zero_point_factor;
  return [&trial, derivation, bias = bias_of(trial.call)](std::int64_t position) {
    const ConvParams& params = derivation.params;
    const Cell cell = cell_at(params.geometry.output, position);
    const ChannelParams channel = derivation.channel(cell.channel, bias);
    std::int64_t sum = exact_sum(trial.call, params, channel.weight_zero_point, cell);
    if (trial.quirks.pad_code || trial.quirks.pairing != Pairing::none) {
      sum += sum_error(trial, params, channel.weight_zero_point, cell);
    }
    Trace trace{0,
                params.stage,
                sum,
                channel.multiplier,
                channel.bias,
                channel.real_bias * channel.real_bias_scale,
                0,
                trial.call.inputs[0].info().dtype == DType::int16 &&
                    (bias.dtype == DType::int64 || bias.elements() == 0)};
    if (!params.adds_real_bias) {
      return rescaled(trace, trial.quirks);
    }
    ConvParams unbounded = params;
    unbounded.stage.bounds = {};
    trace.unclamped = reference::finish(unbounded, channel, sum);
    return trace;
  };
}

/// The positions in both inputs of an element of a broadcast output.
inline std::pair<std::int64_t, std::int64_t> operand_positions(const Case& call,
                                                               std::int64_t position) {
  const Shape& shape = call.outputs[0].info().shape;
  const Dims at = coordinates_of(position, shape);
  const auto in_input = [&](std::size_t input) {
    const Shape& own = call.inputs[input].info().shape;
    return own == shape ? position : offset_of(at, broadcast_strides(own, shape.rank()));
  };
  return {in_input(0), in_input(1)};
}

inline Tracer tracer_of(const Trial& trial, BinaryParams params) {
  params.left.zero_point *= trial.quirks.input_zero_point_factor;
  params.right.zero_point *= trial.quirks.input_zero_point_factor;
  if (params.form == BinaryForm::fused_floats) {
    // This form holds the zero points in its offset.
    derive_fused_floats(params, trial.call.inputs[0].info().shape,
                        trial.call.outputs[0].info().shape);
  }
  return [&trial, params](std::int64_t position) {
    const auto [first, second] = operand_positions(trial.call, position);
    const std::int32_t left = code_at(trial.call.inputs[0], first);
    const std::int32_t right = code_at(trial.call.inputs[1], second);
    if (params.form == BinaryForm::reals || params.form == BinaryForm::fused_floats) {
      BinaryParams unbounded = params;
      unbounded.stage.bounds = {};
      return Trace{reference::binary_code(unbounded, left, right), params.stage};
    }
    return rescaled(
        {0, params.stage, reference::binary_accumulator(params, left, right), params.multiplier},
        trial.quirks);
  };
}

inline Tracer tracer_of(const Trial& trial, UnaryParams params) {
  params.input_zero_point *= trial.quirks.input_zero_point_factor;
  return [&trial, params](std::int64_t position) {
    const std::int32_t code = code_at(trial.call.inputs[0], position);
    if (params.form != UnaryForm::rescale) {
      UnaryParams unbounded = params;
      unbounded.stage.bounds = {};
      return Trace{reference::unary_code(unbounded, code), params.stage};
    }
    const std::int32_t steps = code - params.input_zero_point;
    return rescaled(
        {0, params.stage, steps, steps >= 0 ? params.multiplier : params.second_multiplier},
        trial.quirks);
  };
}

inline Tracer tracer_of(const Trial& trial, const RequantizeParams& params) {
  return [&trial, params](std::int64_t position) {
    const std::int64_t channel = params.channels.channel_of(position);
    const std::int64_t zero_point =
        std::int64_t{params.input.zero_point(channel)} * trial.quirks.input_zero_point_factor;
    OutputStage stage = params.stage;
    stage.zero_point = params.output.zero_point(channel);
    return rescaled({0, stage, code_at(trial.call.inputs[0], position) - zero_point,
                     params.multiplier(channel)},
                    trial.quirks);
  };
}

inline Tracer tracer_of(const Trial& trial, const QuantizeParams& params) {
  return [&trial, params](std::int64_t position) {
    const std::int64_t channel = params.channels.channel_of(position);
    const float real = static_cast<const float*>(trial.call.inputs[0].data())[position];
    const std::int32_t zero_point = params.quant.zero_point(channel);
    return Trace{quantize_code(real, params.quant.scale(channel), zero_point, {}, params.rule),
                 {Rounding::fp32_away, zero_point, params.bounds}};
  };
}

inline Tracer tracer_of(const Trial& trial, MeanParams params) {
  params.input_zero_point *= trial.quirks.input_zero_point_factor;
  return [&trial, params](std::int64_t position) {
    const std::int64_t sum = with_codes(trial.call.inputs[0], [&](const auto* input) {
      return reference::mean_sum(params, input, position);
    });
    return rescaled({0, params.stage, sum, params.multiplier}, trial.quirks);
  };
}

inline Tracer tracer_of(const Trial& trial, const PoolParams& params) {
  return [&trial, params](std::int64_t position) {
    const Quirks& quirks = trial.quirks;
    const Cell cell = cell_at(params.output, position);
    const reference::PoolWindow window = reference::pool_window(params, cell.row, cell.column);
    const std::int64_t inside = window.rows.size() * window.columns.size();
    PoolParams unbounded = params;
    unbounded.bounds = {};
    Trace trace{0, {Rounding::double_round, params.output_zero_point, params.bounds}};
    std::int64_t sum = 0;
    trace.unclamped = with_codes(trial.call.inputs[0], [&](const auto* input) {
      reference::for_each_code(params, window, input, cell,
                               [&](std::int32_t code) { sum += code - params.input_zero_point; });
      return reference::pool_code(unbounded, input, cell);
    });
    if (params.form == PoolForm::maximum) {
      if (quirks.pad_code && inside < params.window.area()) {
        trace.unclamped = larger<std::int64_t>(trace.unclamped, *quirks.pad_code);
      }
    } else if (window.count > 0) {
      sum += (window.count - inside) *
             (quirks.pad_code.value_or(params.input_zero_point) - params.input_zero_point);
      trace.sum = sum;
      trace.divisor = window.count;
      if (quirks.centres_average) {
        trace.unclamped = divide(sum, window.count, params.direction) + params.output_zero_point;
      } else if (quirks.pad_code) {
        trace.unclamped = reference::average_of_sum(params, sum, window.count);
      }
    }
    trace.unclamped += std::int64_t{params.input_zero_point} * (1 - quirks.input_zero_point_factor);
    return trace;
  };
}

/// The real numbers that an operator's activation lets through.
template <class Op>
auto real_range(const Op& op, int /*preferred*/) -> decltype(range_of(op.activation)) {
  return range_of(op.activation);
}
inline RealRange real_range(const Clip& op, int /*preferred*/) {
  return op.range;
}
template <class Op>
RealRange real_range(const Op& /*op*/, long /*otherwise*/) {
  return range_of(Activation::none);
}

/// The parameters that the engine derives for a case whose operator is `op`.
template <class Op>
auto derive_case(const Op& op, const Case& call) {
  const TensorInfo& input = call.inputs[0].info();
  const TensorInfo& output = call.outputs[0].info();
  if constexpr (has_weights<Op>) {
    return derive(op, input, call.inputs[1].info(), bias_of(call), output, call.engine);
  } else if constexpr (is_binary<Op>) {
    return derive(op, input, call.inputs[1].info(), output, call.engine);
  } else {
    return derive(op, input, output, call.engine);
  }
}

template <class Op>
inline constexpr bool is_traced = has_weights<Op> || is_binary<Op> || is_unary<Op> ||
                                  is_one_of<Op, Quantize, Requantize, Mean, Pool2d>;

}  // namespace detail

/// The tracer is empty for softmax, dequantize and the operators that only move data.
inline Result<Tracer> make_tracer(const Trial& trial) {
  const Case& call = trial.call;
  QNPU_TRY(check_arity(call.op, call.inputs.size(), call.outputs.size()));
  return std::visit(
      [&](const auto& op) -> Result<Tracer> {
        using Op = std::decay_t<decltype(op)>;
        if constexpr (!detail::is_traced<Op>) {
          return Tracer{};
        } else {
          QNPU_LET(params, detail::derive_case(op, call));
          for (const Tensor& input : call.inputs) {
            QNPU_TRY(check_view(op.name(), "an input", input.view()));
          }
          if constexpr (has_weights<Op>) {
            return detail::conv_tracer(trial, params);
          } else {
            return detail::tracer_of(trial, params);
          }
        }
      },
      call.op);
}

Result<Tracer> make_tracer(const Trial&&) = delete;

}  // namespace qnpu
