// PyTorch's two quantized back ends.
#pragma once

#include "qnpu/engines/rule.hpp"

namespace qnpu::rules {

inline constexpr RuleSettings pytorch_settings = {
    MultiplierRule::q31, reciprocal_even, divide_even, {f32, fp32_even}};

// clang-format off
inline constexpr Rule fbgemm_rows[] = {
    {read,     "add", "reals"},
    {recorded, "mul", "product", {int8, "!highest_zero_point"}, f32, fp32_even},
    {recorded, "mul", "product", {}, f32_reciprocal, fp32_even},
    {read,     "requantize", "rescale", {int32}},
    {recorded, "conv2d", "float_bias"},
    {read,     "depthwise_conv2d", "float_bias"},
    {read,     "transpose_conv2d", "float_bias"},
    {recorded, "fully_connected", "float_bias"},
    {recorded, "max_pool2d", "maximum"},
    {recorded, "avg_pool2d", "reciprocal_biased", {any, "channels_first"}},
    {recorded, "avg_pool2d", "reciprocal"},
    {recorded, "sigmoid", "reals"},
    {recorded, "concat", "reals"},
};
// clang-format on
inline constexpr RuleTable fbgemm = {fbgemm_rows};

// clang-format off
inline constexpr Rule qnnpack_rows[] = {
    {read,     "add", "reals", {uint8, "broadcast"}},
    {recorded, "add", "weighted", {uint8}, f32, Rounding::single_round_away, 22},
    {recorded, "add", "weighted", {}, f32, single_round, 21},
    {recorded, "mul", "product", {int8, "!highest_zero_point"}, f32, fp32_even},
    {recorded, "mul", "product", {}, f32_reciprocal, fp32_even},
    {read,     "requantize", "rescale", {int32}},
    {recorded, "conv2d", "rounded_bias", {uint8}, f32_reciprocal},
    {recorded, "conv2d", "rounded_bias"},
    {read,     "depthwise_conv2d", "rounded_bias", {uint8}, f32_reciprocal},
    {read,     "depthwise_conv2d", "rounded_bias"},
    {read,     "transpose_conv2d", "rounded_bias", {uint8}, f32_reciprocal},
    {read,     "transpose_conv2d", "rounded_bias"},
    {recorded, "fully_connected", "rounded_bias", {uint8}, f32_reciprocal},
    {recorded, "fully_connected", "rounded_bias"},
    {recorded, "max_pool2d", "maximum"},
    {recorded, "avg_pool2d", "scaled_sum", {uint8, "!ceil_mode"}},
    {recorded, "avg_pool2d", "reciprocal_biased", {any, "channels_first"}},
    {recorded, "avg_pool2d", "reciprocal"},
    {recorded, "sigmoid", "reals"},
    {recorded, "concat", "reals"},
};
// clang-format on
inline constexpr RuleTable qnnpack = {qnnpack_rows};

}  // namespace qnpu::rules
