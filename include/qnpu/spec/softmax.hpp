// softmax along the last axis.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/core/memory.hpp"
#include "qnpu/spec/unary.hpp"

namespace qnpu {

struct SoftmaxParams {
  std::int64_t rows = 0;
  std::int64_t depth = 0;
  /// From a code's distance to the row's largest, to the exponential's fixed-point argument.
  Multiplier multiplier;
  /// 8-bit: codes further than this below the row's largest count as nothing.
  std::int32_t radius = 0;
  /// int16: the scheme that applies the multiplier.
  Rounding rounding = Rounding::double_round;
  ScalePrecision table_precision = ScalePrecision::f64;
  float beta = 1;
  bool is_int16 = false;
  /// For the form `float_table`, and otherwise 0: `beta x scale`.
  float exponent_step = 0;
  /// For that form: the output steps that a share of 1 has, and the output's zero point.
  float steps_per_unit = 0;
  std::int32_t zero_point = 0;
  /// For the form `double_share`, which is otherwise the same.
  bool divides_in_double = false;
  /// For the form `float_reciprocal`, which has an `exponent_step` too, and otherwise 0.
  float output_scale = 0;

  constexpr bool has_float_table() const { return exponent_step > 0; }

  std::size_t scratch_bytes() const {
    if (has_float_table()) {
      return 256 * sizeof(float) + memory_alignment;
    }
    return is_int16 ? sizeof(reference::SoftmaxTables) + memory_alignment : 0;
  }
  void run(const Operands& in, Outputs out, Part part, void* scratch) const;

  double real(const Operands& in, std::int64_t position) const {
    const double own = in[0].real(position);
    double sum = 0;
    for (std::int64_t i = position - position % depth, stop = i + depth; i < stop; ++i) {
      sum += std::exp(detail::smaller((in[0].real(i) - own) * detail::widen(beta), 600.0));
    }
    return 1 / sum;
  }

  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit visit) const {
    if (is_int16) {
      visit(Rescale::inner(multiplier, rounding));
    }
  }
};

/// From 8 bits, the output has the scale 1/256 (1/65536 for int16) and its lowest code as zero
/// point. From int16 it is int16, with the scale 1/32768 and the zero point 0.
struct Softmax {
  float beta = 1;

  /// The forms: for 8 bits, with `beta x scale x 2^26` held within 31 or 30 bits; and for int16,
  /// with tables that are computed in double or in float32. `float_table` is for 8 bits and any
  /// output scale: float32 powers and their sum, and a share counts `floor(1 / scale)` steps.
  /// `double_share` computes those steps in double. `float_reciprocal` multiplies such powers by `1
  /// / (sum x scale)`, with ties away from zero.
  enum class Form : std::uint8_t {
    fixed_point,
    fixed_point_30,
    float_table,
    double_share,
    float_reciprocal,
    interpolated,
    interpolated_f32,
  };

  static constexpr const char* name() { return "softmax"; }
  static constexpr Signature signature = {
      ports::scaled_input,
      ports::scaled_output,
      {"fixed_point fixed_point_30 float_table double_share float_reciprocal interpolated "
       "interpolated_f32",
       ""}};
  template <class List>
  void attributes(List& list) {
    list.optional("beta", beta);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }
  static constexpr Result<Shape> output_shape(const TensorInfo& input) {
    return same_shape(name(), input);
  }

  QNPU_NOINLINE constexpr Result<SoftmaxParams> derive(const TensorInfo& input,
                                                       const TensorInfo& output,
                                                       const Engine& engine) const {
    using namespace detail;
    QNPU_TRY(check_elementwise(name(), input, output));
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, input.dtype));
    const auto form = rule.as<Form>();
    if (!is_positive_normal(beta)) {
      return invalid(name(), "beta is {}, and must be positive and finite", beta);
    }
    SoftmaxParams params;
    params.depth = input.shape.last();
    params.rows = params.depth == 0 ? 0 : input.shape.elements() / params.depth;
    params.beta = beta;
    params.is_int16 = input.dtype == DType::int16;
    if (params.is_int16 != (form >= Form::interpolated)) {
      return invalid(name(), "the rule of the engine {} is not for {} input", engine.name,
                     qnpu::name(input.dtype));
    }
    if (form == Form::float_table || form == Form::double_share || form == Form::float_reciprocal) {
      params.divides_in_double = form == Form::double_share;
      params.exponent_step = larger(times(beta, input.quant.scale()), 0x1p-126F);
      params.steps_per_unit =
          to_float(round_real(over(1.0F, output.quant.scale()), Direction::floor));
      params.zero_point = output.quant.zero_point();
      if (form == Form::float_reciprocal) {
        QNPU_TRY(check_fixed_output(name(), output, std::int32_t{1} << (8 * size_of(output.dtype)),
                                    bounds_of(output.dtype).low));
        params.output_scale = output.quant.scale();
      }
      return params;
    }
    if (params.is_int16) {
      QNPU_TRY(check_dtype(name(), "the output", output.dtype, DType::int16));
      QNPU_TRY(check_fixed_output(name(), output, 32768, 0));
      // The table of exponentials spans [-10, 0] in 65535 steps.
      const double scale =
          over(effective_scale(input.quant.scale(), beta, 1, rule.precision), 10.0 / 65535);
      params.multiplier = quantize_multiplier(scale, engine.multiplier);
      params.rounding = engine.inner_rounding;
      params.table_precision =
          form == Form::interpolated ? ScalePrecision::f64 : ScalePrecision::f32;
      return params;
    }
    QNPU_TRY(check_fixed_output(name(), output, std::int32_t{1} << (8 * size_of(output.dtype)),
                                bounds_of(output.dtype).low));
    const double scale = times(times(widen(beta), widen(input.quant.scale())), 0x1p26);
    const double cap = (form == Form::fixed_point ? 0x1p31 : 0x1p30) - 1;
    params.multiplier = quantize_multiplier(smaller(scale, cap));
    params.radius = saturate<std::int32_t>(
        shift_right(std::int64_t{31} << 26, params.multiplier.shift, Direction::floor));
    return params;
  }
};

namespace reference {

/// 8-bit input: exp as Q0.31 of a code that lies `distance` below the row's largest.
constexpr std::int32_t softmax_power(const SoftmaxParams& params, std::int32_t distance) {
  if (distance > params.radius) {
    return 0;
  }
  return exp_of_negative(qnpu::requantize(-distance, params.multiplier), 5);
}

/// What one power adds to the row's sum, which has 12 integer bits.
constexpr std::int32_t softmax_term(std::int32_t power) {
  return rounding_divide_by_pot(power, 12);
}

/// The reciprocal of a row's sum: an output is `high_mul(inverse, power) / 2^shift` above the
/// lowest code.
struct SoftmaxScale {
  std::int32_t inverse = 0;
  int shift = 0;
};

constexpr SoftmaxScale softmax_scale(std::int64_t sum, int output_bits) {
  const int length = detail::bit_length(static_cast<std::uint64_t>(sum));
  const std::int64_t normalized = shift_right(sum, length - 32, Direction::floor);
  return {one_over_one_plus(static_cast<std::int32_t>(normalized - detail::power_of_two(31))),
          length + 11 - output_bits};
}

/// int16 input: the reciprocal of a row's sum, which has `length` bits.
constexpr std::int32_t softmax_inverse(const SoftmaxTables& tables, std::int64_t sum, int length) {
  // The sum scaled into [1, 2) with 16 fraction bits; the table's middle is 1.5.
  return tables.inverse(shift_right(sum, length - 17, Direction::nearest_up) - 98304);
}

/// Calls `store(position, code)` for each element of the row that starts at `first`. `tables` is
/// null for 8-bit input.
template <class Codes, class Store>
constexpr void softmax_row(const SoftmaxParams& params, const SoftmaxTables* tables,
                           const Codes& input, DType output, std::int64_t first, Store store) {
  const std::int64_t stop = first + params.depth;
  const Bounds bounds = bounds_of(output);
  const auto code = [&](std::int64_t position) {
    return static_cast<std::int32_t>(input[position]);
  };
  std::int32_t largest = detail::lowest<std::int32_t>;
  for (std::int64_t i = first; i < stop; ++i) {
    largest = detail::larger(largest, code(i));
  }
  std::int64_t sum = 0;
  if (tables == nullptr) {
    // A power takes long, so those of a short row are kept for its shares.
    constexpr std::int64_t most_kept = 32;
    std::int32_t kept[most_kept] = {};
    for (std::int64_t i = stop - 1; i >= first; --i) {
      std::int32_t& power = kept[(i - first) & (most_kept - 1)];
      power = softmax_power(params, largest - code(i));
      sum += softmax_term(power);
    }
    const SoftmaxScale scale = softmax_scale(sum, bits_of(output));
    for (std::int64_t i = first; i < stop; ++i) {
      const std::int32_t power =
          i - first < most_kept ? kept[i - first] : softmax_power(params, largest - code(i));
      const std::int32_t share = high_mul(scale.inverse, power);
      store(i, bounds.clamp(std::int64_t{rounding_divide_by_pot(share, scale.shift)} + bounds.low));
    }
    return;
  }
  const auto power = [&](std::int64_t position) {
    const std::int32_t steps =
        qnpu::requantize(code(position) - largest, params.multiplier, params.rounding);
    return tables->exp(std::int64_t{steps} + 32767);
  };
  for (std::int64_t i = first; i < stop; ++i) {
    sum += power(i);
  }
  const int length = detail::bit_length(static_cast<std::uint64_t>(sum));
  const std::int32_t inverse = softmax_inverse(*tables, sum, length);
  for (std::int64_t i = first; i < stop; ++i) {
    store(i, bounds.clamp(shift_product(power(i), inverse, length - 1, Direction::nearest_up)));
  }
}

template <class Codes, class Store>
constexpr void softmax(const SoftmaxParams& params, const SoftmaxTables* tables, const Codes& input,
                       DType output, Interval rows, Store store) {
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    softmax_row(params, tables, input, output, row * params.depth, store);
  }
}

/// 256 powers, by a code's distance below the row's largest. ONNX Runtime raises them as far as
/// their sum stays within float32, which decides their last bits.
inline void fill_float_powers(const SoftmaxParams& params, float* powers) {
  using namespace detail;
  const double step = widen(params.exponent_step);
  const float room = over(highest<float>, to_float(larger<std::int64_t>(params.depth, 1)));
  const double lift = over(minus(widen(to_float(opaque(std::log(widen(room))))), 5.0), step);
  for (int distance = 0; distance < 256; ++distance) {
    const double exponent = params.output_scale > 0
                                ? widen(times(params.exponent_step, to_float(-distance)))
                                : times(plus(-1.0 * distance, lift), step);
    powers[distance] = to_float(opaque(std::exp(exponent)));
  }
}

template <class Codes, class Store>
void softmax_by_floats(const SoftmaxParams& params, const float* powers, const Codes& input,
                       DType output, Interval rows, Store store) {
  using namespace detail;
  const Bounds bounds = bounds_of(output);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const std::int64_t first = row * params.depth;
    const std::int64_t stop = first + params.depth;
    std::int64_t largest = lowest<std::int32_t>;
    for (std::int64_t i = first; i < stop; ++i) {
      largest = larger<std::int64_t>(largest, input[i]);
    }
    float sum = 0;
    for (std::int64_t i = first; i < stop; ++i) {
      sum = plus(sum, powers[largest - input[i]]);
    }
    for (std::int64_t i = first; i < stop; ++i) {
      const float power = powers[largest - input[i]];
      if (params.divides_in_double) {
        const double share = over(times(widen(power), widen(params.steps_per_unit)), widen(sum));
        store(i, bounds.clamp(round_real(share, Direction::nearest_even) + params.zero_point));
        continue;
      }
      const bool divides = params.output_scale == 0;
      const float steps = divides ? over(times(power, params.steps_per_unit), sum)
                                  : times(power, over(1.0F, times(sum, params.output_scale)));
      // For uint8 LiteRT adds a half in float32, which also raises the number just below a half.
      const bool rises = !divides && output == DType::uint8 && steps == 0x1.fffffep-2F;
      store(i, bounds.clamp(round_steps(rises ? 1 : steps, /*ties_to_even=*/divides) +
                            params.zero_point));
    }
  }
}

}  // namespace reference

inline void SoftmaxParams::run(const Operands& in, Outputs out, Part part, void* scratch) const {
  const AnyView& output = out[0];
  const auto store = [&](std::int64_t position, std::int32_t code) {
    write_code(output.dtype, output.data, position, code);
  };
  if (has_float_table()) {
    auto* powers = Carver(scratch).take<float>(256);
    reference::fill_float_powers(*this, powers);
    return reference::softmax_by_floats(*this, powers, in[0], output.dtype, part.of(rows), store);
  }
  auto* tables = is_int16 ? Carver(scratch).take<reference::SoftmaxTables>(1) : nullptr;
  if (is_int16) {
    tables->fill(table_precision);
  }
  reference::softmax(*this, tables, in[0], output.dtype, part.of(rows), store);
}

}  // namespace qnpu
