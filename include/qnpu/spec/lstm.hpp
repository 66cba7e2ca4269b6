// lstm and float_lstm: a long short-term memory over a sequence, or for one step.
//
// The input is [batch, time, depth], [time, batch, depth] with `time_major`, or [batch, depth].
// lstm_geometry.hpp lists the other tensors. The outputs are the hidden state after each step, and
// then the two states for the next call.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "qnpu/spec/conv_params.hpp"
#include "qnpu/spec/lstm_params.hpp"

namespace qnpu {

inline Status check_lstm_clips(const char* subject, float cell_clip, float projection_clip) {
  const auto is_right = [](float clip) {
    return !detail::is_nan(detail::widen(clip)) && clip >= 0;
  };
  return is_right(cell_clip) && is_right(projection_clip)
             ? Status{}
             : invalid(subject, "the clips are {} and {}, and must be positive, or 0 for none",
                       cell_clip, projection_clip);
}

struct Lstm {
  bool time_major = false;
  /// Real bounds, and 0 for none.
  float cell_clip = 0;
  float projection_clip = 0;
  /// With norms: the scale of each gate's sum before its norm.
  Span<const float> gate_scales = {};
  /// Of the output gate times the cell's tanh. Without a projection they default to the state's.
  std::optional<double> hidden_scale = std::nullopt;
  std::int64_t hidden_zero_point = 0;

  static constexpr const char* name() { return "lstm"; }
  static constexpr PortTypes int16 = {type_set<DType::int16>, "int16"};
  static constexpr lstm::PortLists lists =
      lstm::ports_of({{"", {type_set<DType::int8, DType::int16>, "int8 or int16"}, Scales::one},
                      {"", {type_set<DType::int8>, "int8"}, Scales::one},
                      {"", int16, Scales::one},
                      {"", ports::indices, Scales::unread},
                      {"", int16, Scales::one}});
  static constexpr Signature signature = {
      lists.inputs, lists.outputs, {"fixed_point interpolated saturating", "plain"}};
  template <class List>
  void attributes(List& list) {
    list.optional("time_major", time_major);
    list.optional("cell_clip", cell_clip);
    list.optional("projection_clip", projection_clip);
    list.optional("gate_scales", gate_scales);
    list.optional("hidden_scale", hidden_scale);
    list.optional("hidden_zero_point", hidden_zero_point);
  }
  static std::int64_t terms(Inputs inputs) { return LstmGeometry::terms(inputs); }

  Result<std::vector<Shape>> output_shapes(Inputs inputs) const {
    QNPU_LET(found, LstmGeometry::of(name(), signature.inputs, inputs, time_major));
    return found.shapes(inputs);
  }

  Result<LstmParams> derive(Inputs inputs, Outputs outputs, const Engine& engine) const {
    QNPU_LET(found, LstmGeometry::of(name(), signature.inputs, inputs, time_major));
    QNPU_TRY(found.check_outputs(name(), signature.outputs, inputs, outputs));
    QNPU_TRY(check(found, inputs, outputs[0]));
    const DType dtype = inputs[lstm::input].dtype;
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, dtype, {found.is_plain()}));
    LstmParams params;
    params.geometry = found;
    params.form = rule.as<LstmForm>();
    params.input_zero_point = inputs[lstm::input].quant.zero_point();
    params.state_zero_point = inputs[lstm::hidden_state].quant.zero_point();
    params.in_reals = {found, detail::widen(cell_clip), detail::widen(projection_clip)};
    params.inner_stage = {rule.rounding, 0, bounds_of(DType::int16), rule.formula};
    QNPU_TRY(derive_cell(params, rule, inputs[lstm::cell_state].quant.scale()));
    derive_gates(params, rule, inputs);
    derive_output(params, rule, inputs, outputs[0]);
    return params;
  }

 private:
  Status check(const LstmGeometry& found, Inputs inputs, const TensorInfo& output) const {
    const DType dtype = inputs[lstm::input].dtype;
    QNPU_TRY(check_lstm_clips(name(), cell_clip, projection_clip));
    QNPU_TRY(check_dtype(name(), "the hidden state", inputs[lstm::hidden_state].dtype, dtype));
    QNPU_TRY(check_dtype(name(), "the output", output.dtype, dtype));
    for (std::size_t i = 1; i < inputs.size(); ++i) {
      if (i != lstm::hidden_state && inputs[i].quant.zero_point() != 0) {
        return unsupported(name(), "{} has a zero point, which no engine has arithmetic for",
                           signature.inputs[i].role);
      }
    }
    if (gate_scales.size() != (found.has_norms ? std::size_t{lstm::gate_count} : 0)) {
      return invalid(name(), "there are {} gate_scales; norms need 4, and other gates none",
                     gate_scales.size());
    }
    for (std::size_t gate = found.first_gate(); gate < gate_scales.size(); ++gate) {
      QNPU_TRY(check_scale(name(), "a gate", gate_scales[gate]));
    }
    if (found.has_peepholes && found.width > found.cells) {
      return unsupported(
          name(), "with a projection wider than its cells, engines read past their peepholes");
    }
    if (!hidden_scale) {
      return found.has_projection || hidden_zero_point != 0
                 ? invalid(name(), "a projection or a hidden_zero_point needs a hidden_scale")
                 : Status{};
    }
    if (hidden_zero_point < lowest_code(dtype) || hidden_zero_point > highest_code(dtype)) {
      return invalid(name(), "the hidden_zero_point {} is no code of {}", hidden_zero_point,
                     qnpu::name(dtype));
    }
    return check_scale(name(), "the hidden_scale", detail::to_float(*hidden_scale));
  }

  /// The bounds that a clip leaves. Engines cut it to a code, and take no account of a zero point.
  static Bounds clip_bounds(float clip, float scale, DType dtype, bool keeps_zero) {
    const auto code = static_cast<std::int32_t>(detail::smaller(
        round_real(detail::over(clip, scale), Direction::toward_zero), highest_code(dtype)));
    return code > 0 || (keeps_zero && clip > 0) ? Bounds{-code, code} : bounds_of(dtype);
  }

  Status derive_cell(LstmParams& params, const Chosen& rule, float scale) const {
    const bool shifts = params.form == LstmForm::fixed_point;
    const double exponent = std::log2(detail::widen(scale));
    const auto power = static_cast<int>(round_real(exponent, Direction::nearest_away));
    if (std::abs(exponent - power) >= 1e-3 || power < -30 || power > (shifts ? -9 : -1)) {
      return unsupported(name(),
                         "the cell state's scale {} must be a power of two from 2^-30 to 2^{}",
                         scale, shifts ? -9 : -1);
    }
    if (shifts && power < -15 && params.geometry.is_coupled) {
      return unsupported(name(),
                         "with coupled gates and a cell scale under 2^-15 the engine reads memory "
                         "that it never set");
    }
    params.cell_integer_bits = 15 + power;
    params.cell_bounds = clip_bounds(cell_clip, scale, DType::int16, !shifts);
    if (params.form == LstmForm::interpolated) {
      params.cell_bounds.low = -params.cell_bounds.high;  // Its kernel always clips.
    }
    params.cell_stage = params.inner_stage;
    params.kept = {1 << 30, -14};
    params.admitted =
        derive_multiplier(0x1p-15F, 0x1p-15F, scale, ScalePrecision::f64, rule.multiplier);
    if (shifts) {
      params.cell_stage = {Rounding::single_round_away, 0, bounds_of(DType::int16)};
      params.admitted = {1 << 30, -29 - power};
    }
    return {};
  }

  void derive_gates(LstmParams& params, const Chosen& rule, Inputs inputs) const {
    using namespace detail;
    const auto scale_at = [&](std::size_t position) {
      return input_at(inputs, position).quant.scale();
    };
    // The sums of int16 input have 64 bits.
    const bool reduces = inputs[lstm::input].dtype == DType::int16 && !is_float(rule.rounding);
    params.sum_stage = params.inner_stage;
    params.sum_stage.rounding = reduces ? rounded_once(rule.rounding) : rule.rounding;
    for (std::size_t gate = params.geometry.first_gate(); gate < lstm::gate_count; ++gate) {
      const float sum_scale = gate_scales.empty() ? 0x1p-12F : gate_scales[gate];
      const auto multiplier = [&](float codes, std::size_t weights) {
        const Multiplier full =
            derive_multiplier(codes, scale_at(weights), sum_scale, rule.precision, rule.multiplier);
        return reduces ? reduce15(full) : full;
      };
      const float norm_scale = scale_at(lstm::norms + gate);
      LstmParams::Gate& own = params.gates[gate];
      own.input = multiplier(scale_at(lstm::input), lstm::input_weights + gate);
      own.recurrent = multiplier(scale_at(lstm::hidden_state), lstm::recurrent_weights + gate);
      own.peephole =
          multiplier(to_float(two_to_the(params.cell_integer_bits - 15)), lstm::peephole_of(gate));
      own.norm = quantize_multiplier(widen(norm_scale), rule.multiplier);
      own.norm.shift += 12;
      own.least_variance = larger<std::int32_t>(
          1,
          saturate<std::int32_t>(round_real(times(10000.0F, norm_scale), Direction::toward_zero)));
      params.in_reals.bias_units[gate] =
          params.geometry.has_norms
              ? widen(norm_scale) / 1024
              : widen(scale_at(lstm::input)) * widen(scale_at(lstm::input_weights + gate));
    }
  }

  void derive_output(LstmParams& params, const Chosen& rule, Inputs inputs,
                     const TensorInfo& output) const {
    using namespace detail;
    const QuantParams& state = inputs[lstm::hidden_state].quant;
    const bool projects = params.geometry.has_projection;
    // Only the first form looks at the hidden scale of an LSTM without a projection.
    const bool has_own = hidden_scale && (projects || params.form == LstmForm::fixed_point);
    const float scale = has_own ? to_float(hidden_scale.value_or(1)) : state.scale();
    const auto zero_point =
        static_cast<std::int32_t>(has_own ? hidden_zero_point : state.zero_point());
    params.shown = derive_multiplier(0x1p-15F, 0x1p-15F, scale, rule.precision, rule.multiplier);
    // Before a projection the engine subtracts the zero point, and so clamps at other values.
    params.shown_stage = {rule.rounding, projects ? -zero_point : zero_point,
                          bounds_of(output.dtype), rule.formula};
    const float weight_scale = inputs[lstm::projection].quant.scale();
    params.projection =
        derive_multiplier(scale, weight_scale, state.scale(), rule.precision, rule.multiplier);
    params.projection_stage = {
        rule.rounding, state.zero_point(),
        clip_bounds(projection_clip, output.quant.scale(), output.dtype, false), rule.formula};
    params.in_reals.bias_units[lstm::gate_count] = widen(scale) * widen(weight_scale);
  }
};

struct FloatLstmParams {
  RealLstm lstm;

  std::size_t scratch_bytes() const { return carved_bytes(lstm); }

  void run(const Operands& in, Outputs out, Part part, void* scratch) const {
    Carver carver(scratch);
    const RealLstm::Rows rows = lstm.carve(carver);
    const Interval items = part.of(lstm.geometry.batch);
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      lstm.run_item(in, item, rows, StoreFloats{out});
    }
  }

  double real(const Operands& in, std::int64_t position) const { return lstm.output(in, position); }
  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit /*visit*/) const {}

  bool spread(const Operands& in, Span<Spread> elements, std::size_t output = 0) const {
    spread_of_recurrence(elements, output, [&](auto emit) { lstm.run_all(in, emit); });
    return true;
  }
};

/// With integer weights it is hybrid: each vector is quantized to int8 before it meets a matrix.
struct FloatLstm {
  bool time_major = false;
  float cell_clip = 0;
  float projection_clip = 0;
  bool asymmetric = false;

  static constexpr const char* name() { return "float_lstm"; }
  static constexpr Port real = {"", ports::float32, Scales::any};
  static constexpr Port weights = {"", real_weight_types, Scales::at_most_one};
  static constexpr lstm::PortLists lists = lstm::ports_of({real, weights, weights, real, real});
  static constexpr Signature signature = {
      lists.inputs, lists.outputs, {"in_float", "hybrid plain"}};
  template <class List>
  void attributes(List& list) {
    list.optional("time_major", time_major);
    list.optional("cell_clip", cell_clip);
    list.optional("projection_clip", projection_clip);
    list.optional("asymmetric", asymmetric);
  }
  static std::int64_t terms(Inputs inputs) { return LstmGeometry::terms(inputs); }

  Result<std::vector<Shape>> output_shapes(Inputs inputs) const {
    QNPU_LET(found, LstmGeometry::of(name(), signature.inputs, inputs, time_major));
    return found.shapes(inputs);
  }

  Result<FloatLstmParams> derive(Inputs inputs, Outputs outputs, const Engine& engine) const {
    QNPU_LET(found, LstmGeometry::of(name(), signature.inputs, inputs, time_major));
    QNPU_TRY(found.check_outputs(name(), signature.outputs, inputs, outputs));
    QNPU_TRY(check_lstm_clips(name(), cell_clip, projection_clip));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      QNPU_TRY(check_real_weights(name(), signature.inputs[i].role, inputs[i]));
    }
    const TensorInfo& matrix = inputs[lstm::input_weights + lstm::output_gate];
    QNPU_TRY(choose_rule(engine, name(), signature.words, DType::float32,
                         {!is_float(matrix.dtype), found.is_plain()})
                 .status());
    return FloatLstmParams{{found,
                            detail::widen(cell_clip),
                            detail::widen(projection_clip),
                            {RealProduct::kind_for(matrix, asymmetric)}}};
  }
};

}  // namespace qnpu
