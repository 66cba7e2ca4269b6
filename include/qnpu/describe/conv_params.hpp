// The integers that an engine derives for an operator with weights.
#pragma once

#include <cstdint>

#include "qnpu/describe/conv.hpp"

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
