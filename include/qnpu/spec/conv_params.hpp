// The arithmetic of the operators with weights: what an engine derives, and their definition.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/spec/conv_geometry.hpp"
#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

/// The width of a layer's sums, by which engines choose between two rescales of int16 layers.
/// Unnamed it is the bias's, and without a bias int64 for int16 input; the checker then takes
/// either.
enum class Accumulator : std::uint8_t { unnamed, int32, int64 };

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
  /// As a plan reads them: it unpacks narrower ones to int8.
  DType weight_dtype = DType::int8;
  std::int32_t input_zero_point = 0;
  OutputStage stage;
  bool adds_real_bias = false;
};

namespace reference {

/// The exact sum of products for one output cell, without the bias.
template <class Codes, class Weights>
constexpr std::int64_t sum_of_products(const ConvParams& params, std::int32_t weight_zero_point,
                                       const Codes& input, const Weights& weights,
                                       const Cell& cell) {
  const Filter& filter = params.geometry.filter;
  const std::int64_t channel_stride = params.geometry.input.channel_stride();
  std::int64_t sum = 0;
  for_each_tap(params.geometry, cell, [&](std::int64_t pixel, std::int64_t tap) {
    for (std::int64_t i = 0; pixel >= 0 && i < filter.inputs; ++i) {
      const auto value = input[pixel + i * channel_stride] - params.input_zero_point;
      const auto weight = weights[tap + i * filter.input_stride] - weight_zero_point;
      sum += std::int64_t{value} * weight;
    }
  });
  return sum;
}

constexpr std::int64_t with_real_bias(const OutputStage& stage, const ChannelParams& channel,
                                      std::int64_t sum) {
  using namespace detail;
  const float biased =
      fused_multiply_add(channel.real_bias, channel.real_bias_scale, to_float(sum));
  return round_steps(times(biased, float_scale(channel.multiplier)), stage.rounding,
                     stage.zero_point);
}

/// From a sum of products to the output code: bias, rescale, clamp.
constexpr std::int32_t finish(const ConvParams& params, const ChannelParams& channel,
                              std::int64_t sum) {
  const OutputStage& stage = params.stage;
  return params.adds_real_bias
             ? stage.bounds.clamp(with_real_bias(stage, channel, sum))
             : stage(detail::saturating_add(sum, channel.bias), channel.multiplier);
}

}  // namespace reference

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
  /// The accumulator has 64 bits.
  bool is_wide = false;
  RealRange range;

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

  ChannelParams channel(std::int64_t index, const Operands& in) const {
    const bool is_known = in.has(2) && in[2].data() != nullptr;
    return channel(index, is_known ? AnyConstView(in[2].data(), in[2].info()) : AnyConstView{});
  }

  std::int64_t sum(const Operands& in, const Cell& cell) const {
    const std::int32_t zero_point = weights.zero_point(cell.channel);
    const auto* codes = in[0].plain<std::int8_t>();
    const auto* taps = in[1].plain<std::int8_t>();
    return codes != nullptr && taps != nullptr
               ? reference::sum_of_products(params, zero_point, codes, taps, cell)
               : reference::sum_of_products(params, zero_point, in[0], in[1], cell);
  }

  Step step_from(std::int64_t total, const ChannelParams& own) const {
    Step step = Step::rescaled(total, own.multiplier, params.stage, own.bias);
    step.is_wide = is_wide;
    if (params.adds_real_bias) {
      step.real_bias = own.real_bias * own.real_bias_scale;
      step.unclamped = reference::with_real_bias(params.stage, own, total);
    }
    return step;
  }

  Step step(const Operands& in, std::int64_t position) const {
    const Cell cell = cell_at(params.geometry.output, position);
    return step_from(sum(in, cell), channel(cell.channel, in));
  }

  double real(const Operands& in, std::int64_t position) const {
    using detail::widen;
    const Cell cell = cell_at(params.geometry.output, position);
    const double scales = widen(input_scale) * widen(weights.scale(cell.channel));
    const double unit = given.empty() ? scales : given[cell.channel].value() * widen(output_scale);
    const double bias =
        in.has(2) ? in[2].value(cell.channel) / (is_float(in[2].info().dtype) ? scales : 1) : 0;
    return within(range, (static_cast<double>(sum(in, cell)) + bias) * unit);
  }

  template <class Visit>
  void for_each_rescale(const Operands& in, Visit visit) const {
    using namespace detail;
    const Filter& filter = params.geometry.filter;
    const std::int64_t products =
        saturating_multiply(filter.depth(), 255 * most_steps(in[0].info()));
    const bool varies = weights.is_per_channel() || given.is_per_channel();
    std::int64_t bias = 0;
    for (std::int64_t i = 0; i < filter.outputs; ++i) {
      const ChannelParams own = channel(i, in);
      bias = larger(varies ? 0 : bias, larger(own.bias, saturating_multiply(own.bias, -1)));
      if (varies || i + 1 == filter.outputs) {
        visit(Rescale{own.multiplier, params.stage, saturating_add(products, bias), real_scale(i),
                      is_wide});
      }
    }
  }
};

namespace detail {

inline constexpr const char* accumulator_names[] = {"unnamed", "int32", "int64"};

enum class ConvForm : std::uint8_t {
  integer,       ///< the stage on the sum and an integer bias
  reduced,       ///< the same with a 15-bit multiplier and one rounding, for 64-bit accumulators
  float_bias,    ///< as `integer`, but a real bias is added in float32 before the multiply
  rounded_bias,  ///< as `integer`, but a real bias is rounded to an integer first
};

inline constexpr PortTypes weight_types = {ports::bytes.set | type_set<DType::int4, DType::int2>,
                                           "int8, uint8, int4 or int2"};
inline constexpr Port weights_port = {"the weight tensor", weight_types, Scales::unread,
                                      Port::constant};
inline constexpr Port weighted_inputs[] = {
    ports::coded_input[0],
    weights_port,
    {"the bias", ports::any_type, Scales::unread, Port::optional | Port::constant}};
/// The condition `ragged`: narrow weights whose rows end within a byte, or int2 ones with one
/// scale.
constexpr bool is_ragged(const TensorInfo& weights) {
  return weights.shape.last() * bits_of(weights.dtype) % 8 != 0 ||
         (weights.dtype == DType::int2 && weights.quant.scale_count() != weights.shape[0]);
}

/// `centred_weights`: their zero point is 0. `same_with_gaps`: a transposed convolution has "same"
/// padding, and a stride beyond its window. `narrow`: the weights have under 8 bits.
inline constexpr Signature weighted_signature = {
    weighted_inputs,
    ports::coded_output,
    {"integer reduced float_bias rounded_bias",
     "wide per_channel centred_weights same_with_gaps grouped narrow ragged"}};

constexpr Status check_weights(const char* subject, const TensorInfo& weights,
                               const Filter& filter) {
  QNPU_TRY(check_port_type(subject, weights_port, weights.dtype));
  if (weights.quant.is_per_channel() && weights.layout != Layout::hwim &&
      channel_axis(weights) != filter.output_axis) {
    return invalid(subject,
                   "the weights' scales follow axis {}, and the output channels are axis {}",
                   weights.quant.axis(), filter.output_axis);
  }
  return check_info(subject, "the weight tensor", weights);
}

constexpr Status check_bias(const char* subject, const TensorInfo& bias, DType input,
                            std::int64_t channels, ConvForm form, const Engine& engine) {
  if (bias.shape.elements() != channels) {
    return invalid(subject, "the bias has {} elements for {} output channels",
                   bias.shape.elements(), channels);
  }
  const bool suits = bias.dtype == DType::int32 ||
                     (bias.dtype == DType::int64 && input == DType::int16) ||
                     (bias.dtype == DType::float32 && form >= ConvForm::float_bias);
  if (!suits) {
    return unsupported(subject, "the engine {} has no rule for {} biases with {} activations",
                       engine.name, name(bias.dtype), name(input));
  }
  return {};
}

/// An integer bias is added to the sum as it is, so any scale that it states must be the sum's.
/// Converters round the product in several ways, hence the slack of 1%.
constexpr Status check_bias_scales(const char* subject, const TensorInfo& bias,
                                   const TensorInfo& input, const TensorInfo& weights) {
  const QuantParams& own = bias.quant;
  if (is_float(bias.dtype) || own.empty() || input.quant.empty() || weights.quant.empty()) {
    return {};
  }
  const std::int64_t channels = larger(own.scale_count(), weights.quant.scale_count());
  if (smaller(own.scale_count(), weights.quant.scale_count()) > 1 &&
      own.scale_count() != weights.quant.scale_count()) {
    return invalid(subject, "the bias has {} scales, and the weights {}", own.scale_count(),
                   weights.quant.scale_count());
  }
  for (std::int64_t i = 0; i < channels; ++i) {
    const double wanted = effective_scale(input.quant.scale(), weights.quant.scale(i), 1);
    const double stated = widen(own.scale(i));
    if (stated < 0.99 * wanted || stated > 1.01 * wanted) {
      return invalid(subject,
                     "the bias has the scale {} in channel {}, and must have the input's times the "
                     "weights', {}",
                     own.scale(i), i, wanted);
    }
  }
  return {};
}

constexpr Result<bool> has_wide_accumulator(const char* subject, Accumulator accumulator,
                                            const TensorInfo& input, const TensorInfo& bias) {
  const bool has_wide_bias = !is_absent(bias) && bias.dtype == DType::int64;
  if (accumulator == Accumulator::unnamed) {
    return input.dtype == DType::int16 && (is_absent(bias) || has_wide_bias);
  }
  if (accumulator == Accumulator::int64 && input.dtype != DType::int16) {
    return invalid(subject, "an int64 accumulator is for int16 input, not {}", name(input.dtype));
  }
  if (accumulator == Accumulator::int32 && has_wide_bias) {
    return invalid(subject, "the accumulator is int32, and cannot take an int64 bias");
  }
  return accumulator == Accumulator::int64;
}

/// The path for int64 accumulators rounds once, so a double scheme loses its first step.
constexpr Rounding rounded_once(Rounding rounding) {
  const bool twice = rounding == Rounding::double_round || rounding == Rounding::double_round_up;
  return twice ? Rounding::single_round : rounding;
}

QNPU_NOINLINE constexpr Result<ConvDerivation> derive_conv(
    const char* subject, const Result<ConvGeometry>& found, FusedActivation activation,
    const GivenMultipliers& given, Accumulator accumulator, const TensorInfo& input,
    const TensorInfo& weights, const TensorInfo& bias, const TensorInfo& output,
    const Engine& engine, bool is_same_with_gaps = false) {
  QNPU_TRY(found.status());
  const ConvGeometry& geometry = *found;
  QNPU_TRY(check_weights(subject, weights, geometry.filter));
  const bool has_bias = !is_absent(bias);
  QNPU_LET(is_wide, has_wide_accumulator(subject, accumulator, input, bias));
  QNPU_LET(rule, choose_rule(engine, subject, weighted_signature.words, input.dtype,
                             {is_wide, weights.quant.scale_count() > 1,
                              weights.quant.zero_point() == 0, is_same_with_gaps,
                              geometry.groups > 1, is_packed(weights.dtype), is_ragged(weights)}));
  const auto form = rule.as<ConvForm>();
  if (has_bias) {
    QNPU_TRY(check_bias(subject, bias, input.dtype, geometry.filter.outputs, form, engine));
    QNPU_TRY(check_bias_scales(subject, bias, input, weights));
  }
  const bool has_real_bias = has_bias && bias.dtype == DType::float32;
  if (given.empty() || has_real_bias) {
    QNPU_TRY(check_has_scale(subject, "the input", input));
    QNPU_TRY(check_has_scale(subject, "the weight tensor", weights));
  }
  QNPU_TRY(given.empty() ? check_has_scale(subject, "the output", output)
                         : check_given(subject, given, geometry.filter.outputs));
  QNPU_LET(stage, output_stage(subject, rule, activation, output));
  const bool reduces = form == ConvForm::reduced;
  stage.rounding = reduces ? rounded_once(stage.rounding) : stage.rounding;
  const bool adds_real_bias = has_real_bias && form == ConvForm::float_bias &&
                              stage.formula == Formula::scheme && is_float(stage.rounding);
  const DType unpacked = is_packed(weights.dtype) ? DType::int8 : weights.dtype;
  return ConvDerivation{{geometry, unpacked, input.quant.zero_point(), stage, adds_real_bias},
                        input.quant.scale(),
                        weights.quant,
                        output.quant.scale(),
                        given,
                        rule.precision,
                        rule.multiplier,
                        reduces && !is_float(stage.rounding),
                        is_wide,
                        range_of(activation, output)};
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

}  // namespace qnpu
