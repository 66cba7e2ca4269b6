// softmax along the last axis.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/spec/fixed_point.hpp"
#include "qnpu/spec/interpolated.hpp"
#include "qnpu/spec/unary.hpp"

namespace qnpu {

/// From 8 bits, the output has the scale 1/256 (1/65536 for int16) and its lowest code as zero
/// point. From int16 it is int16, with the scale 1/32768 and the zero point 0.
struct Softmax {
  float beta = 1;
  static constexpr const char* name() { return "softmax"; }
};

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
};

[[gnu::noinline]] constexpr Result<SoftmaxParams> derive(const Softmax& op, const TensorInfo& input,
                                                         const TensorInfo& output,
                                                         const Engine& engine) {
  using namespace detail;
  QNPU_TRY(check_activations(op.name(), input, output, input.shape));
  QNPU_TRY(check_same_layout(op.name(), input, output));
  QNPU_TRY(check_engine_has(op.name(), engine, engine.has_softmax));
  if (!is_positive_normal(op.beta)) {
    return invalid(op.name(), "beta is {}, and must be positive and finite", op.beta);
  }
  SoftmaxParams params;
  params.depth = input.shape.last();
  params.rows = params.depth == 0 ? 0 : input.shape.elements() / params.depth;
  if (input.dtype == DType::int16) {
    QNPU_TRY(check_dtype(op.name(), "the output", output.dtype, DType::int16));
    QNPU_TRY(check_fixed_output(op.name(), output, 32768, 0));
    // The table of exponentials spans [-10, 0] in 65535 steps.
    const double scale =
        over(effective_scale(input.quant.scale(), op.beta, 1, engine.softmax_scale_precision),
             10.0 / 65535);
    params.multiplier = quantize_multiplier(scale, engine.multiplier);
    params.rounding = engine.inner_rounding;
    params.table_precision = engine.softmax_table_precision;
    return params;
  }
  QNPU_TRY(check_fixed_output(op.name(), output, std::int32_t{1} << (8 * size_of(output.dtype)),
                              bounds_of(output.dtype).low));
  const double scale = times(times(widen(op.beta), widen(input.quant.scale())), 0x1p26);
  params.multiplier = quantize_multiplier(smaller(scale, 1.0 * engine.softmax_scale_cap));
  params.radius = saturate<std::int32_t>(
      shift_right(std::int64_t{31} << 26, params.multiplier.shift, Direction::floor));
  return params;
}

}  // namespace qnpu

namespace qnpu::reference {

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

template <class In, class Out>
constexpr void softmax_row(const SoftmaxParams& params,
                           [[maybe_unused]] const SoftmaxTables* tables, const In* input,
                           Out* output) {
  std::int32_t largest = detail::lowest<In>;
  for (std::int64_t i = 0; i < params.depth; ++i) {
    largest = detail::larger<std::int32_t>(largest, input[i]);
  }
  std::int64_t sum = 0;
  if constexpr (sizeof(In) == 1) {
    for (std::int64_t i = 0; i < params.depth; ++i) {
      sum += softmax_term(softmax_power(params, largest - input[i]));
    }
    const SoftmaxScale scale = softmax_scale(sum, 8 * sizeof(Out));
    for (std::int64_t i = 0; i < params.depth; ++i) {
      const std::int32_t share = high_mul(scale.inverse, softmax_power(params, largest - input[i]));
      output[i] = detail::saturate<Out>(std::int64_t{rounding_divide_by_pot(share, scale.shift)} +
                                        detail::lowest<Out>);
    }
  } else {
    const auto power = [&](std::int64_t index) {
      const std::int32_t steps =
          qnpu::requantize(input[index] - largest, params.multiplier, params.rounding);
      return tables->exp(std::int64_t{steps} + 32767);
    };
    for (std::int64_t i = 0; i < params.depth; ++i) {
      sum += power(i);
    }
    const int length = detail::bit_length(static_cast<std::uint64_t>(sum));
    const std::int32_t inverse = softmax_inverse(*tables, sum, length);
    for (std::int64_t i = 0; i < params.depth; ++i) {
      output[i] = detail::saturate<Out>(
          shift_product(power(i), inverse, length - 1, Direction::nearest_up));
    }
  }
}

/// `tables` is needed for int16 input only.
template <class In, class Out>
constexpr void softmax(const SoftmaxParams& params, const SoftmaxTables* tables, const In* input,
                       Out* output, Interval rows) {
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    softmax_row(params, tables, input + row * params.depth, output + row * params.depth);
  }
}

}  // namespace qnpu::reference
