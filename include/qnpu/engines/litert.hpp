// LiteRT, which is TensorFlow Lite under its later name: the reference kernels, the optimized ones
// on x86-64, and what its interpreter runs by default.
#pragma once

#include "qnpu/engines/tflite.hpp"
#include "qnpu/engines/xnnpack.hpp"

namespace qnpu::rules {

// clang-format off
inline constexpr Rule litert_1_3_rows[] = {
    {recorded, "fully_connected", "integer", {}, f64, Rounding::fp32_away, 0, Formula::fp64_away},
    {recorded, "neg", "codes"},
    {recorded, "sqrt", "truncated"},
    {recorded, "equal", "fixed_point", {int16}},
    {recorded, "reduce_sum", "fixed_point", {int8}, f64, double_round},
};
inline constexpr RuleTable litert_1_3 = {litert_1_3_rows, &tflite};

inline constexpr Rule litert_rows[] = {
    {recorded, "mul", "product", {}, f64, double_round},
    {recorded, "conv2d", "integer", {uint8}},
    {recorded, "depthwise_conv2d", "integer", {uint8}},
    {recorded, "transpose_conv2d", "integer", {uint8}},
    {recorded, "relu", "rescale", {}, f64, double_round},
    {recorded, "clip", "rescale", {}, f64, double_round},
    {recorded, "leaky_relu", "rescale_negated", {}, f64, double_round},
    {recorded, "matmul", "reduced", {int16, "!per_channel"}},
    {recorded, "matmul", "integer", {int8, "!sums !per_channel"}},
    {recorded, "abs", "fixed_point", {}, f64, double_round},
    {recorded, "rsqrt", "fixed_point", {bytes}, f64, double_round},
    {recorded, "softmax", "interpolated", {int16}, f64},
    {recorded, "div", "fixed_point", {}, f64, double_round},
    {recorded, "prelu", "fixed_point", {}, f64, double_round},
};
inline constexpr RuleTable litert = {litert_rows, &litert_1_3};

inline constexpr Rule litert_optimized_rows[] = {
    with_tail({8}, with_quantize(reciprocal_even, {recorded, "quantize", "usual", {bytes | int16, "!per_channel"}})),
    {recorded, "quantize", "in_double", {bytes | int16, "!per_channel"}},
    with_tail({8}, {recorded, "dequantize", "with_offset", {bytes | int16, "!per_channel"}}),
    with_tail({16}, {recorded, "requantize", "rescale", {bytes, "to_bytes !per_channel"}, f64, double_round_up}),
    with_tail({16}, {recorded, "add", "lifted_once", {int8 | int16, "!broadcast"}, f64, double_round}),
    with_tail({1}, {recorded, "add", "lifted_once", {int8, "!scalar_runs"}, f64, double_round}),
    with_tail({8}, {recorded, "add", "lifted_round_then_floor", {uint8, "!broadcast"}, f64, double_round}),
    with_tail({1}, {recorded, "add", "lifted_round_then_floor", {bytes}, f64, double_round}),
    {recorded, "conv2d", "integer", {any, "!wide !grouped"}, f64, double_round_up},
    with_tail({8, true}, {recorded, "depthwise_conv2d", "integer", {int8}, f64, double_round_up}),
    with_tail({16}, {recorded, "transpose_conv2d", "integer", {uint8}, f64, double_round_up}),
    with_tail({8, true}, {recorded, "transpose_conv2d", "integer", {any, "!wide"}, f64, double_round_up}),
    {recorded, "fully_connected", "integer", {any, "!wide"}, f64, double_round_up},
    {recorded, "leaky_relu", "rescale", {int16}, f64, double_round},
    {recorded, "reduce_sum", "float_offset", {bytes | int16}, f32, Rounding::fp32_away},
    {recorded, "hybrid_fully_connected", "by_range", {any, "blocks"}},
    {recorded, "local_response_norm", "centred"},
    {recorded, "log_softmax", "float_table"},
    {recorded, "sigmoid", "fixed_point", {int16, "power_of_two"}},
    {recorded, "tanh", "fixed_point", {int16, "power_of_two"}},
    {recorded, "softmax", "float_reciprocal", {bytes}},
    with_tail({16, true}, {recorded, "mean", "rounded_offset", {bytes, "pools_image"}, f32, double_round_up}),
    {recorded, "mean", "rounded_offset", {bytes, "pools_image"}, f32, double_round},
    {recorded, "resize_bilinear", "float_weights", {uint8}},
    {recorded, "resize_nearest", "q16", {bytes, "plain"}},
};
// clang-format on
inline constexpr RuleTable litert_optimized = {litert_optimized_rows, &litert};

inline constexpr RuleTable litert_default = {delegated_rows, &litert_optimized, &xnnpack_settings};

}  // namespace qnpu::rules
