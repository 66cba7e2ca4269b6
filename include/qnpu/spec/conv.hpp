// The integers that an engine derives for an operator with weights.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/spec/conv_geometry.hpp"

namespace qnpu {

/// What differs between output channels.
struct ChannelParams {
  std::int64_t bias = 0;
  Multiplier multiplier;
  std::int32_t weight_zero_point = 0;
  /// With `ConvParams::adds_real_bias`: the sum is fma(real_bias, real_bias_scale, float(sum)).
  float real_bias = 0;
  float real_bias_scale = 0;
};

/// What all output channels share.
struct ConvParams {
  ConvGeometry geometry;
  DType weight_dtype = DType::int8;
  std::int32_t input_zero_point = 0;
  OutputStage stage;
  bool adds_real_bias = false;
};

/// A checked operator. It points to the caller's scale lists and multipliers.
struct ConvDerivation {
  ConvParams params;
  float input_scale = 1;
  QuantParams weights;
  float output_scale = 1;
  GivenMultipliers given;
  ScalePrecision precision = ScalePrecision::f64;
  MultiplierRule rule = MultiplierRule::q31_flush;
  bool reduces_multiplier = false;

  constexpr Multiplier multiplier(std::int64_t channel) const {
    const Multiplier full = given.empty() ? derive_multiplier(input_scale, weights.scale(channel),
                                                              output_scale, precision, rule)
                                          : given[channel];
    return reduces_multiplier ? reduce15(full) : full;
  }

  /// The number that `multiplier` stands for.
  constexpr double real_scale(std::int64_t channel) const {
    return given.empty() ? effective_scale(input_scale, weights.scale(channel), output_scale)
                         : given[channel].value();
  }

  /// `bias` is the view that was given to `derive`.
  ChannelParams channel(std::int64_t index, const AnyConstView& bias) const {
    using namespace detail;
    ChannelParams result{0, multiplier(index), weights.zero_point(index)};
    if (bias.data == nullptr || bias.elements() == 0) {
      return result;
    }
    if (bias.dtype == DType::int32) {
      result.bias = static_cast<const std::int32_t*>(bias.data)[index];
    } else if (bias.dtype == DType::int64) {
      result.bias = static_cast<const std::int64_t*>(bias.data)[index];
    } else {
      const float real = static_cast<const float*>(bias.data)[index];
      const float unit = times(input_scale, weights.scale(index));
      if (!params.adds_real_bias) {
        result.bias = round_real(times(real, over(1.0F, unit)), Direction::nearest_even);
      } else {
        result.real_bias = weights.is_list() ? over(real, unit) : real;
        result.real_bias_scale = weights.is_list() ? 1.0F : over(1.0F, unit);
        // Held within float32, so that no tier meets an infinity or a NaN.
        const double steps = times(widen(result.real_bias), widen(result.real_bias_scale));
        if (!is_finite(steps) || steps > 0x1p127 || steps < -0x1p127) {
          result.real_bias = is_zero(widen(real)) ? 0.0F : (real < 0 ? -0x1p127F : 0x1p127F);
          result.real_bias_scale = 1;
        }
      }
    }
    return result;
  }
};

namespace detail {

constexpr Status check_weights(const char* subject, const TensorInfo& weights,
                               const Filter& filter) {
  if (!is_8_bit(weights.dtype)) {
    return unsupported(subject, "weights are {}, and must be int8 or uint8", name(weights.dtype));
  }
  if (weights.quant.is_per_channel() && weights.layout != Layout::hwim &&
      channel_axis(weights) != filter.output_axis) {
    return invalid(subject,
                   "the weights' scales follow axis {}, and the output channels are axis {}",
                   weights.quant.axis(), filter.output_axis);
  }
  return check_info(subject, "the weight tensor", weights);
}

constexpr Status check_bias(const char* subject, const TensorInfo& bias, DType input,
                            std::int64_t channels, const Engine& engine) {
  QNPU_TRY(check_shape(subject, "the bias", bias.shape));
  if (bias.shape.elements() != channels) {
    return invalid(subject, "the bias has {} elements for {} output channels",
                   bias.shape.elements(), channels);
  }
  const bool suits = bias.dtype == DType::int32 ||
                     (bias.dtype == DType::int64 && input == DType::int16) ||
                     (bias.dtype == DType::float32 && engine.real_bias != RealBiasRule::none);
  if (!suits) {
    return unsupported(subject, "the engine {} has no rule for {} biases with {} activations",
                       engine.name, name(bias.dtype), name(input));
  }
  return {};
}

constexpr ScalePrecision product_precision(const Engine& engine, DType input, bool is_matrix,
                                           const QuantParams& weights) {
  if (input == DType::uint8) {
    return engine.uint8_product_precision;
  }
  return is_matrix && weights.scale_count() <= 1 ? engine.matrix_precision
                                                 : engine.product.precision;
}

/// The path for int64 accumulators rounds once, so a double scheme loses its first step.
constexpr Rounding rounded_once(Rounding rounding) {
  const bool twice = rounding == Rounding::double_round || rounding == Rounding::double_round_up;
  return twice ? Rounding::single_round : rounding;
}

[[gnu::noinline]] constexpr Result<ConvDerivation> derive_conv(
    const char* subject, const ConvGeometry& geometry, Activation activation,
    const GivenMultipliers& given, const TensorInfo& input, const TensorInfo& weights,
    const TensorInfo& bias, const TensorInfo& output, const Engine& engine) {
  QNPU_TRY(check_codes(subject, "the input", input));
  QNPU_TRY(check_weights(subject, weights, geometry.filter));
  QNPU_TRY(check_codes(subject, "the output", output));
  const bool has_bias = bias.shape != Shape{0};
  if (has_bias) {
    QNPU_TRY(check_bias(subject, bias, input.dtype, geometry.filter.outputs, engine));
  }
  const bool has_real_bias = has_bias && bias.dtype == DType::float32;
  if (given.empty() || has_real_bias) {
    QNPU_TRY(check_has_scale(subject, "the input", input));
    QNPU_TRY(check_has_scale(subject, "the weight tensor", weights));
  }
  QNPU_TRY(given.empty() ? check_has_scale(subject, "the output", output)
                         : check_given(subject, given, geometry.filter.outputs));
  QNPU_LET(stage, output_stage(subject, engine.product, activation, output, engine));
  const bool reduces = engine.reduces_wide_multiplier && input.dtype == DType::int16 &&
                       (!has_bias || bias.dtype == DType::int64);
  stage.rounding = reduces ? rounded_once(stage.rounding) : stage.rounding;
  const bool adds_real_bias = has_real_bias && engine.real_bias == RealBiasRule::added_in_float &&
                              stage.formula == Formula::scheme && is_float(stage.rounding);
  return ConvDerivation{{geometry, weights.dtype, input.quant.zero_point(), stage, adds_real_bias},
                        input.quant.scale(),
                        weights.quant,
                        output.quant.scale(),
                        given,
                        product_precision(engine, input.dtype, geometry.is_matrix, weights.quant),
                        engine.multiplier,
                        reduces && !is_float(stage.rounding)};
}

}  // namespace detail

/// The bias's buffer and, for a real-valued one, its elements.
inline Status check_bias_values(const char* subject, const AnyConstView& bias) {
  QNPU_TRY(check_dense_view(subject, "the bias", bias, bias.shape));
  const std::int64_t reals = bias.dtype == DType::float32 ? bias.elements() : 0;
  for (std::int64_t i = 0; i < reals; ++i) {
    const float real = static_cast<const float*>(bias.data)[i];
    if (!detail::is_finite(detail::widen(real))) {
      return invalid(subject, "the bias of channel {} is {}, and must be finite", i, real);
    }
  }
  return {};
}

/// Stands for a bias that is left out, as `AnyConstView{}` does.
inline constexpr TensorInfo no_bias = {DType::int32, {0}};

/// For `Conv2d`, `DepthwiseConv2d`, `TransposeConv2d` and `FullyConnected`.
template <class Op>
[[gnu::noinline]] constexpr Result<ConvDerivation> derive(const Op& op, const TensorInfo& input,
                                                          const TensorInfo& weights,
                                                          const TensorInfo& bias,
                                                          const TensorInfo& output,
                                                          const Engine& engine) {
  QNPU_LET(geometry, geometry_for(op, input, weights, output));
  return detail::derive_conv(op.name(), geometry, op.activation, op.multipliers, input, weights,
                             bias, output, engine);
}

}  // namespace qnpu

namespace qnpu::reference {

/// The input position that a tap meets along one axis, or -1 where it meets none.
constexpr std::int64_t source_of(std::int64_t output, std::int64_t tap, std::int64_t stride,
                                 std::int64_t dilation, std::int64_t before, std::int64_t extent,
                                 bool is_transposed) {
  std::int64_t source = output * stride + tap * dilation - before;
  if (is_transposed) {
    const std::int64_t spread = output + before - tap;
    source = spread % stride == 0 ? spread / stride : -1;
  }
  return source >= 0 && source < extent ? source : -1;
}

/// Calls `visit(input_offset, weight_offset)` for each tap of an output cell, with the offsets of
/// the group's first channel. The input offset is -1 in the padding.
template <class Visitor>
constexpr void for_each_tap(const ConvGeometry& geometry, const Cell& cell, Visitor&& visit) {
  const Filter& filter = geometry.filter;
  const Image& input = geometry.input;
  const std::int64_t first_channel = cell.channel / geometry.outputs_per_group() * filter.inputs;
  for (std::int64_t tap_row = 0; tap_row < filter.size.height; ++tap_row) {
    const std::int64_t row =
        source_of(cell.row, tap_row, geometry.stride.height, geometry.dilation.height,
                  geometry.padding.top, input.height, geometry.is_transposed);
    for (std::int64_t tap_column = 0; tap_column < filter.size.width; ++tap_column) {
      const std::int64_t column =
          source_of(cell.column, tap_column, geometry.stride.width, geometry.dilation.width,
                    geometry.padding.left, input.width, geometry.is_transposed);
      visit(row < 0 || column < 0 ? -1 : input.offset(cell.item, row, column, first_channel),
            filter.offset(cell.channel, tap_row, tap_column, 0));
    }
  }
}

/// The exact sum of products for one output cell, without the bias.
template <class In, class Weight>
constexpr std::int64_t sum_of_products(const ConvParams& params, std::int32_t weight_zero_point,
                                       const In* input, const Weight* weights, const Cell& cell) {
  const Filter& filter = params.geometry.filter;
  const std::int64_t channel_stride = params.geometry.input.channel_stride();
  std::int64_t sum = 0;
  for_each_tap(params.geometry, cell, [&](std::int64_t pixel, std::int64_t tap) {
    for (std::int64_t i = 0; pixel >= 0 && i < filter.inputs; ++i) {
      const std::int32_t value = input[pixel + i * channel_stride] - params.input_zero_point;
      const std::int32_t weight = weights[tap + i * filter.input_stride] - weight_zero_point;
      sum += std::int64_t{value} * weight;
    }
  });
  return sum;
}

/// From a sum of products to the output code: bias, rescale, clamp.
constexpr std::int32_t finish(const ConvParams& params, const ChannelParams& channel,
                              std::int64_t sum) {
  using namespace detail;
  const OutputStage& stage = params.stage;
  if (!params.adds_real_bias) {
    return stage(saturating_add(sum, channel.bias), channel.multiplier);
  }
  const float biased =
      fused_multiply_add(channel.real_bias, channel.real_bias_scale, to_float(sum));
  const float steps = times(biased, float_scale(channel.multiplier));
  return stage.bounds.clamp(round_steps(steps, stage.rounding, stage.zero_point));
}

/// Computes every channel of the output pixels in `pixels`, counted over batch, rows and columns.
template <class In, class Weight, class Out>
constexpr void conv(const ConvParams& params, const ChannelParams* channels, const In* input,
                    const Weight* weights, Out* output, Interval pixels) {
  const Image& image = params.geometry.output;
  for (std::int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    Cell cell{pixel / image.size().area(), pixel / image.width % image.height, pixel % image.width};
    for (; cell.channel < image.channels; ++cell.channel) {
      const ChannelParams& channel = channels[cell.channel];
      const std::int64_t sum =
          sum_of_products(params, channel.weight_zero_point, input, weights, cell);
      output[image.offset(cell.item, cell.row, cell.column, cell.channel)] =
          static_cast<Out>(finish(params, channel, sum));
    }
  }
}

}  // namespace qnpu::reference
