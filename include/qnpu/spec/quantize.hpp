// quantize, dequantize and requantize: per tensor, or per channel on any axis. The first two also
// take blocks.
//
// Every user of quant.hpp compiles this file, so its definitions are templates over `Operands`.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {
namespace ports {

inline constexpr PortTypes reals_to_quantize = {
    type_set<DType::float32, DType::float16, DType::bfloat16>, "float32, float16 or bfloat16"};
inline constexpr PortTypes integer_codes = {
    wide_codes.set | type_set<DType::uint16, DType::int4, DType::uint4, DType::int2, DType::uint2>,
    "int32, or an integer of 2, 4, 8 or 16 bits"};
inline constexpr PortTypes float_codes = {
    type_set<DType::float8_e4m3fn, DType::float8_e4m3fnuz, DType::float8_e5m2,
             DType::float8_e5m2fnuz, DType::float6_e2m3fn, DType::float6_e3m2fn,
             DType::float4_e2m1fn>,
    "a signed float of 4, 6 or 8 bits"};
inline constexpr PortTypes any_codes = {
    integer_codes.set | float_codes.set,
    "int32, an integer of 2, 4, 8 or 16 bits, or a signed float of 4, 6 or 8 bits"};

}  // namespace ports

constexpr Status check_float_codes(const char* subject, const TensorInfo& codes) {
  for (std::int64_t i = 0; is_float(codes.dtype) && i < codes.quant.zero_point_count(); ++i) {
    if (codes.quant.zero_point(i) != 0) {
      return invalid(subject, "codes of {} have the zero point {}, which must be 0",
                     name(codes.dtype), codes.quant.zero_point(i));
    }
  }
  return {};
}

/// A dense tensor as [outer, count, inner]. Per tensor, that is [1, 1, elements].
struct Channels {
  std::int64_t outer = 1;
  std::int64_t count = 1;
  std::int64_t inner = 0;

  constexpr std::int64_t elements() const { return outer * count * inner; }
  constexpr std::int64_t channel_of(std::int64_t position) const {
    return count == 1 ? 0 : position / inner % count;
  }
};

constexpr Channels channels_of(const TensorInfo& tensor) {
  const Shape& shape = tensor.shape;
  if (!tensor.quant.is_per_channel()) {
    return {1, 1, shape.elements()};
  }
  const bool spans_two_axes = tensor.layout == Layout::hwim;
  const int first = spans_two_axes ? 2 : channel_axis(tensor);
  const int stop = spans_two_axes ? 4 : first + 1;
  return {shape.product(0, first), shape.product(first, stop), shape.product(stop, shape.rank())};
}

/// What a rule may ask of quantize and dequantize. They need none, and it goes by the codes' type.
enum class RealsForm : std::uint8_t {
  usual,                    ///< by the `QuantizeRule`; or `(code - zero_point) x scale`
  first_channel,            ///< the same, with the first channel's scale and zero point for all
  in_double,                ///< quantize: the quotient in double, ties away from zero
  with_offset = in_double,  ///< dequantize: `code x scale + -zero_point x scale`, each in float32
};

inline constexpr Vocabulary quantize_words = {"usual first_channel in_double", "per_channel"};
inline constexpr Vocabulary dequantize_words = {"usual first_channel with_offset", "per_channel"};

/// Whether a ratio of scales lies outside 2^-8 to 2^7, beyond which XNNPACK has no multiplier.
constexpr bool is_extreme_slope(float slope) {
  return slope < 0x1p-8F || slope > 128;
}

/// What quantize and dequantize share. `quant` is the integer tensor's, and points to its lists.
struct QuantizeParams {
  Channels channels;
  QuantParams quant;
  Bounds bounds;
  QuantizeRule rule;
  RealsForm form = RealsForm::usual;

  /// With TFLite's arithmetic. `codes` is the input or the output.
  constexpr Status describe(const char* subject, const TensorInfo& input, const TensorInfo& output,
                            const TensorInfo& codes, Bounds code_bounds) {
    QNPU_TRY(check_elementwise(subject, input, output));
    channels = channels_of(codes);
    quant = codes.quant;
    bounds = code_bounds;
    return {};
  }

  static constexpr bool may_have_rule(const Engine& engine) {
    return !engine.own_rules.empty() || (detail::is_set(engine.rules) && engine.rules->converts);
  }

  /// Takes the engine's arithmetic for `quant`.
  constexpr Status follow(const Engine& engine, const char* op, DType code_type) {
    rule = engine.quantize;
    return may_have_rule(engine) ? follow_rule(engine, op, code_type) : Status{};
  }

  /// The position of an element's scale and zero point in their lists.
  constexpr std::int64_t index_of(std::int64_t position) const {
    const std::int64_t channel = channels.channel_of(position);
    const std::int64_t block = quant.block();
    if (block == 0) {
      return channel;
    }
    const std::int64_t outer = position / channels.inner / channels.count;
    return (outer * detail::divide_up(channels.count, block) + channel / block) * channels.inner +
           position % channels.inner;
  }

  constexpr std::int32_t quantized(float real, std::int64_t position, Bounds limits) const {
    return quantized_in(real, index_of(position), limits);
  }

  constexpr std::int32_t quantized_in(float real, std::int64_t channel, Bounds limits) const {
    using namespace detail;
    if (form == RealsForm::in_double && !is_nan(widen(real))) {
      const double steps = over(widen(real), widen(quant.scale(channel)));
      return limits.clamp(round_real(steps, Direction::nearest_away) + quant.zero_point(channel));
    }
    return quantize_code(real, quant.scale(channel), quant.zero_point(channel), limits, rule);
  }

  constexpr float dequantized(std::int64_t code, std::int64_t position) const {
    const std::int64_t channel = index_of(position);
    const float scale = quant.scale(channel);
    return form == RealsForm::with_offset
               ? detail::plus(dequantize_value(code, scale, 0),
                              dequantize_value(0, scale, quant.zero_point(channel)))
               : dequantize_value(code, scale, quant.zero_point(channel));
  }

 private:
  QNPU_NOINLINE constexpr Status follow_rule(const Engine& engine, const char* op,
                                             DType code_type) {
    const Result<Chosen> chosen =
        choose_rule(engine, op, Words(op).starts_as("quantize") ? quantize_words : dequantize_words,
                    code_type, {quant.scale_count() > 1});
    if (!chosen.ok()) {
      return chosen.status().code() == Code::unsupported ? Status{} : chosen.status();
    }
    rule = chosen->quantize;
    form = chosen->as<RealsForm>();
    if (form == RealsForm::first_channel) {
      channels = {1, 1, channels.elements()};
      quant = {quant.scale(), quant.zero_point()};
    }
    return {};
  }
};

struct Quantize {
  struct Params : QuantizeParams {
    template <class In>
    Step step(const In& in, std::int64_t position) const {
      return Step::of_code(quantized(static_cast<float>(in[0].value(position)), position, {}),
                           quant.zero_point(index_of(position)), bounds);
    }
    template <class In>
    double real(const In& in, std::int64_t position) const {
      return in[0].value(position);
    }
    template <class In, class Visit>
    void for_each_rescale(const In& /*in*/, Visit /*visit*/) const {}
  };

  static constexpr const char* name() { return "quantize"; }
  static constexpr Port inputs[] = {{"the input", ports::reals_to_quantize, Scales::unread}};
  static constexpr Port outputs[] = {{"the output", ports::integer_codes, Scales::blocks}};
  static constexpr Signature signature = {inputs, outputs, quantize_words};
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }

  template <class Derived = Params>
  static constexpr Result<Derived> derive(const TensorInfo& input, const TensorInfo& output,
                                          const Engine& engine) {
    Derived params;
    QNPU_TRY(params.describe(name(), input, output, output, bounds_of(output.dtype)));
    QNPU_TRY(params.follow(engine, name(), output.dtype));
    return params;
  }
};

struct Dequantize {
  struct Params : QuantizeParams {
    template <class In>
    void run(const In& in, Outputs out, Part part, void* /*scratch*/) const {
      const Interval range = part.of(channels.elements());
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        const auto value =
            is_float(in[0].info().dtype)
                ? detail::times(detail::to_float(in[0].value(i)), quant.scale(index_of(i)))
                : dequantized(in[0][i], i);
        write_value(out[0].dtype, out[0].data, i, detail::widen(value));
      }
    }
    static constexpr std::size_t scratch_bytes() { return 0; }
    static constexpr Exact real = {};
  };

  static constexpr const char* name() { return "dequantize"; }
  static constexpr Port inputs[] = {{"the input", ports::any_codes, Scales::blocks}};
  static constexpr Port outputs[] = {{"the output", ports::reals_to_quantize, Scales::unread}};
  static constexpr Signature signature = {inputs, outputs, dequantize_words};
  template <class List>
  void attributes(List& /*list*/) {}
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }

  template <class Derived = Params>
  static constexpr Result<Derived> derive(const TensorInfo& input, const TensorInfo& output,
                                          const Engine& engine) {
    Derived params;
    QNPU_TRY(check_float_codes(name(), input));
    QNPU_TRY(params.describe(name(), input, output, input, bounds_of(input.dtype)));
    QNPU_TRY(params.follow(engine, name(), input.dtype));
    return params;
  }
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

  constexpr double real_scale(std::int64_t channel) const {
    return given.empty() ? effective_scale(input.scale(channel), 1, output.scale(channel))
                         : given[channel].value();
  }

  constexpr OutputStage stage_of(std::int64_t channel) const {
    return {stage.rounding, output.zero_point(channel), stage.bounds, stage.formula};
  }

  template <class In>
  Step step(const In& in, std::int64_t position) const {
    const std::int64_t channel = channels.channel_of(position);
    return Step::rescaled(in[0].steps(position), multiplier(channel), stage_of(channel));
  }

  template <class In>
  double real(const In& in, std::int64_t position) const {
    const std::int64_t channel = channels.channel_of(position);
    const double unit = given.empty() ? detail::widen(input.scale(channel))
                                      : real_scale(channel) * detail::widen(output.scale(channel));
    return static_cast<double>(in[0].steps(position)) * unit;
  }

  template <class In, class Visit>
  void for_each_rescale(const In& in, Visit visit) const {
    const DType dtype = in[0].info().dtype;
    for (std::int64_t i = 0; i < channels.count; ++i) {
      const std::int64_t offset = input.zero_point(i);
      // One less below, since a type reaches that much further there.
      const std::int64_t bound =
          detail::larger(highest_code(dtype) - offset, offset - lowest_code(dtype) - 1);
      visit(Rescale{multiplier(i), stage_of(i), bound, real_scale(i)});
    }
  }
};

struct Requantize {
  /// A list of them follows the axis of a tensor whose scales are a list, even of one; or else the
  /// layout's channels, or the last axis.
  GivenMultipliers multipliers = {};

  static constexpr const char* name() { return "requantize"; }
  static constexpr Port inputs[] = {{"the input", ports::wide_codes, Scales::any}};
  static constexpr Port outputs[] = {{"the output", ports::wide_codes, Scales::any}};
  /// `rescale_fixed8` has multipliers by the rule `fixed8`.
  static constexpr Signature signature = {
      inputs, outputs, {"rescale rescale_fixed8", "same_type to_bytes per_channel extreme_scales"}};
  template <class List>
  void attributes(List& list) {
    multipliers.attributes(list);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }

  QNPU_NOINLINE constexpr Result<RequantizeParams> derive(const TensorInfo& input,
                                                          const TensorInfo& output,
                                                          const Engine& engine) const {
    // In place, since the copies would show in a short call.
    return {std::in_place,
            [&](RequantizeParams& params) { return describe(input, output, engine, params); }};
  }

 private:
  constexpr Status describe(const TensorInfo& input, const TensorInfo& output, const Engine& engine,
                            RequantizeParams& params) const {
    QNPU_TRY(check_elementwise(name(), input, output));
    Channels& channels = params.channels;
    channels = channels_of(input.quant.is_per_channel() ? input : output);
    if (input.quant.is_per_channel() && output.quant.is_per_channel()) {
      const std::int64_t written = channels_of(output).count;
      if (channel_axis(input) != channel_axis(output) || channels.count != written) {
        return invalid(name(), "the input has {} channels on axis {}, and the output {} on axis {}",
                       channels.count, channel_axis(input), written, channel_axis(output));
      }
    }
    if (multipliers.empty()) {
      QNPU_TRY(check_has_scale(name(), "the input", input));
      QNPU_TRY(check_has_scale(name(), "the output", output));
    } else {
      const Shape& shape = input.shape;
      if (multipliers.is_per_channel() && channels.count == 1) {
        const int last = shape.rank() - 1;
        const int named = axis_of(layout_or(input.layout, output.layout), 'C');
        const TensorInfo& listed = input.quant.is_list() ? input : output;
        const int axis =
            listed.quant.is_list() ? channel_axis(listed) : (named >= 0 ? named : last);
        if (axis < 0 || axis > last) {
          return invalid(name(), "there is no axis {} for the multipliers to follow", axis);
        }
        channels = {shape.product(0, axis), shape[axis], shape.product(axis + 1, shape.rank())};
      }
      QNPU_TRY(check_given(name(), multipliers, channels.count));
    }
    const float ratio = detail::over(input.quant.scale(), output.quant.scale());
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, input.dtype,
                               {input.dtype == output.dtype, is_8_bit(output.dtype),
                                channels.count > 1, is_extreme_slope(ratio)}));
    params.input = input.quant;
    params.output = output.quant;
    params.given = multipliers;
    params.precision = rule.precision;
    params.rule = rule.form == 0 ? rule.multiplier : MultiplierRule::fixed8;
    params.stage = output_stage(rule, output);
    return {};
  }
};

}  // namespace qnpu
