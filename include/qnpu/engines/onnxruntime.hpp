// ONNX Runtime on x86-64, with sums that do not saturate. What has no row here it computes in
// float, between a DequantizeLinear and a QuantizeLinear.
#pragma once

#include "qnpu/engines/rule.hpp"

namespace qnpu::rules {

inline constexpr RuleSettings onnxruntime_settings = {
    MultiplierRule::q31, divide_even, divide_even, {f32, fp32_even}};

// clang-format off
inline constexpr Rule onnxruntime_rows[] = {
    {recorded, "add", "fused_floats"},
    {recorded, "mul", "product", {}, f32, Rounding::fp32_even_biased},
    {read,     "requantize", "rescale", {int32}},
    {recorded, "conv2d", "integer", {any, "!narrow"}},
    {recorded, "depthwise_conv2d", "integer", {any, "!narrow"}},
    // It has no such kernel, and computes in float.
    with_tail({1}, {recorded, "transpose_conv2d", "integer", {any, "!narrow"}}),
    {recorded, "fully_connected", "integer", {any, "!narrow"}},
    {recorded, "matmul", "integer", {bytes, "!sums"}},
    {recorded, "max_pool2d", "maximum"},
    {recorded, "avg_pool2d", "rescaled_sum", {any, "global"}},
    {recorded, "avg_pool2d", "sum_reals"},
    {recorded, "sigmoid", "rational"},
    {recorded, "concat", "reals"},
    {recorded, "relu", "reals"},
    {recorded, "clip", "reals"},
    {recorded, "leaky_relu", "reals"},
    {recorded, "softmax", "float_table", {bytes}},
    {recorded, "arg_max", "first"},
    {recorded, "arg_min", "first"},
    {recorded, "resize_nearest", "in_float"},
};
// clang-format on
inline constexpr RuleTable onnxruntime = {onnxruntime_rows};

inline constexpr Rule onnxruntime_1_32_rows[] = {{recorded, "softmax", "double_share", {bytes}}};
inline constexpr RuleTable onnxruntime_1_32 = {onnxruntime_1_32_rows, &onnxruntime};

}  // namespace qnpu::rules
