// quantize, dequantize and requantize: per tensor, or per channel on any axis.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/core/executor.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

struct Quantize {
  static constexpr const char* name() { return "quantize"; }
};

struct Dequantize {
  static constexpr const char* name() { return "dequantize"; }
};

struct Requantize {
  /// A list of them follows the axis of a tensor whose scales are a list, even of one; or else the
  /// layout's channels, or the last axis.
  GivenMultipliers multipliers = {};
  static constexpr const char* name() { return "requantize"; }
};

/// A dense tensor as [outer, count, inner]. Per tensor, that is [1, 1, elements].
struct Channels {
  std::int64_t outer = 1;
  std::int64_t count = 1;
  std::int64_t inner = 0;

  constexpr std::int64_t elements() const { return outer * count * inner; }
  constexpr std::int64_t channel_of(std::int64_t position) const {
    return position / inner % count;
  }
};

constexpr Channels channels_of(const TensorInfo& tensor) {
  const Shape& shape = tensor.shape;
  int first = 0;
  int stop = 0;
  if (tensor.quant.is_per_channel()) {
    const bool spans_two_axes = tensor.layout == Layout::hwim;
    first = spans_two_axes ? 2 : channel_axis(tensor);
    stop = spans_two_axes ? 4 : first + 1;
  }
  return {shape.product(0, first), shape.product(first, stop), shape.product(stop, shape.rank())};
}

/// For quantize and dequantize. `quant` is the integer tensor's, and points to its lists.
struct QuantizeParams {
  Channels channels;
  QuantParams quant;
  Bounds bounds;
  QuantizeRule rule;
};

struct RequantizeParams {
  Channels channels;
  QuantParams input;
  QuantParams output;
  GivenMultipliers given;
  ScalePrecision precision = ScalePrecision::f64;
  MultiplierRule rule = MultiplierRule::q31_flush;
  /// With channel 0's zero point.
  OutputStage stage;

  constexpr Multiplier multiplier(std::int64_t channel) const {
    return given.empty()
               ? derive_multiplier(input.scale(channel), 1, output.scale(channel), precision, rule)
               : given[channel];
  }
};

namespace detail {

constexpr Status check_code_type(const char* subject, const char* role, DType dtype) {
  if (!is_activation_type(dtype) && dtype != DType::int32) {
    return unsupported(subject, "{} is {}, and must be int8, uint8, int16 or int32", role,
                       name(dtype));
  }
  return {};
}

constexpr Status check_convertible(const char* subject, const char* role, const TensorInfo& codes) {
  QNPU_TRY(check_code_type(subject, role, codes.dtype));
  return check_info(subject, role, codes);
}

constexpr Status check_elementwise(const char* subject, const TensorInfo& input,
                                   const TensorInfo& output) {
  QNPU_TRY(check_same_layout(subject, input, output));
  return check_same_shape(subject, "the output", output.shape, input.shape);
}

/// `derive` for quantize and dequantize. A caller that knows the types passes them as constants,
/// and their checks then cost it no code.
template <class Op>
constexpr Status derive_reals(DType input_dtype, DType output_dtype, const TensorInfo& input,
                              const TensorInfo& output, const Engine& engine,
                              QuantizeParams& params) {
  constexpr bool quantizes = std::is_same_v<Op, Quantize>;
  const char* role = quantizes ? "the output" : "the input";
  const TensorInfo& codes = quantizes ? output : input;
  const DType code_type = quantizes ? output_dtype : input_dtype;
  QNPU_TRY(check_dtype(Op::name(), quantizes ? "the input" : "the output",
                       quantizes ? input_dtype : output_dtype, DType::float32));
  QNPU_TRY(check_code_type(Op::name(), role, code_type));
  QNPU_TRY(check_info(Op::name(), role, codes));
  QNPU_TRY(check_has_scale(Op::name(), role, codes));
  QNPU_TRY(check_elementwise(Op::name(), input, output));
  params.channels = channels_of(codes);
  params.quant = codes.quant;
  params.bounds = bounds_of(code_type);
  params.rule = engine.quantize;
  return {};
}

}  // namespace detail

template <class Op,
          class = std::enable_if_t<std::is_same_v<Op, Quantize> || std::is_same_v<Op, Dequantize>>>
constexpr Result<QuantizeParams> derive(Op /*op*/, const TensorInfo& input,
                                        const TensorInfo& output, const Engine& engine) {
  QuantizeParams params;
  QNPU_TRY(detail::derive_reals<Op>(input.dtype, output.dtype, input, output, engine, params));
  return params;
}

[[gnu::noinline]] constexpr Result<RequantizeParams> derive(const Requantize& op,
                                                            const TensorInfo& input,
                                                            const TensorInfo& output,
                                                            const Engine& engine) {
  QNPU_TRY(detail::check_convertible(op.name(), "the input", input));
  QNPU_TRY(detail::check_convertible(op.name(), "the output", output));
  QNPU_TRY(detail::check_elementwise(op.name(), input, output));
  Channels channels = channels_of(input.quant.is_per_channel() ? input : output);
  if (input.quant.is_per_channel() && output.quant.is_per_channel() &&
      channel_axis(input) != channel_axis(output)) {
    return invalid(op.name(), "the input's channel axis is {} and the output's is {}",
                   channel_axis(input), channel_axis(output));
  }
  if (op.multipliers.empty()) {
    QNPU_TRY(check_has_scale(op.name(), "the input", input));
    QNPU_TRY(check_has_scale(op.name(), "the output", output));
  } else {
    const Shape& shape = input.shape;
    if (op.multipliers.is_per_channel() && channels.count == 1) {
      const int last = shape.rank() - 1;
      const int named = axis_of(layout_or(input.layout, output.layout), 'C');
      const TensorInfo& listed = input.quant.is_list() ? input : output;
      const int axis = listed.quant.is_list() ? channel_axis(listed) : (named >= 0 ? named : last);
      if (axis < 0 || axis > last) {
        return invalid(op.name(), "there is no axis {} for the multipliers to follow", axis);
      }
      channels = {shape.product(0, axis), shape[axis], shape.product(axis + 1, shape.rank())};
    }
    QNPU_TRY(check_given(op.name(), op.multipliers, channels.count));
  }
  // An engine with no such operator still has a rule for its own int32 accumulators.
  const bool as_product = !engine.requantize.defined && input.dtype == DType::int32;
  const RescaleRule& rule = as_product ? engine.product : engine.requantize;
  QNPU_LET(stage, output_stage(op.name(), rule, Activation::none, output, engine));
  return RequantizeParams{channels,       input.quant,       output.quant, op.multipliers,
                          rule.precision, engine.multiplier, stage};
}

}  // namespace qnpu

namespace qnpu::reference {

template <class Out>
constexpr void quantize(const QuantizeParams& params, const float* input, Out* output,
                        Interval range) {
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    const std::int64_t channel = params.channels.channel_of(i);
    output[i] = static_cast<Out>(quantize_code(input[i], params.quant.scale(channel),
                                               params.quant.zero_point(channel), params.bounds,
                                               params.rule));
  }
}

template <class In>
constexpr void dequantize(const QuantizeParams& params, const In* input, float* output,
                          Interval range) {
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    const std::int64_t channel = params.channels.channel_of(i);
    output[i] =
        dequantize_value(input[i], params.quant.scale(channel), params.quant.zero_point(channel));
  }
}

/// `multipliers` holds `params.multiplier(channel)` for each channel.
template <class In, class Out>
constexpr void requantize(const RequantizeParams& params, const Multiplier* multipliers,
                          const In* input, Out* output, Interval range) {
  OutputStage stage = params.stage;
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    const std::int64_t channel = params.channels.channel_of(i);
    stage.zero_point = params.output.zero_point(channel);
    const std::int64_t steps = std::int64_t{input[i]} - params.input.zero_point(channel);
    output[i] = static_cast<Out>(stage(steps, multipliers[channel]));
  }
}

}  // namespace qnpu::reference
