// softmax along the last axis.
#pragma once

#include <cstdint>

#include "qnpu/describe/unary.hpp"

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
