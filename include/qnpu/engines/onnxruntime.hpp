// ONNX Runtime on x86-64, with sums that do not saturate.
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
    {recorded, "conv2d", "integer"},
    {read,     "depthwise_conv2d", "integer"},
    {read,     "transpose_conv2d", "integer"},
    {recorded, "fully_connected", "integer"},
    {recorded, "max_pool2d", "maximum"},
    {recorded, "avg_pool2d", "rescaled_sum", {any, "global"}},
    {recorded, "avg_pool2d", "sum_reals"},
    {recorded, "sigmoid", "rational"},
    {recorded, "concat", "reals"},
};
// clang-format on
inline constexpr RuleTable onnxruntime = {onnxruntime_rows};

}  // namespace qnpu::rules
