// PyTorch's two quantized back ends.
#pragma once

#include "qnpu/engines/rule.hpp"

namespace qnpu::rules {

inline constexpr RuleSettings pytorch_settings = {
    MultiplierRule::q31, reciprocal_even, divide_even, {f32, fp32_even}};

// clang-format off
inline constexpr Rule fbgemm_rows[] = {
    with_tail({1}, {recorded, "add", "reals"}),
    {recorded, "add", "fused_reals"},
    {recorded, "mul", "product", {int8, "!highest_zero_point"}, f32, fp32_even},
    {recorded, "mul", "product", {}, f32_reciprocal, fp32_even},
    {read,     "requantize", "rescale", {int32}},
    {recorded, "conv2d", "float_bias"},
    {read,     "depthwise_conv2d", "float_bias"},
    {recorded, "transpose_conv2d", "float_bias"},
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
    with_tail({1}, {recorded, "add", "reals", {uint8, "broadcast"}}),
    {read,     "add", "fused_reals", {uint8, "broadcast"}},
    {recorded, "add", "weighted", {uint8}, f32, Rounding::single_round_away, 22},
    {recorded, "add", "weighted", {}, f32, single_round, 21},
    {recorded, "mul", "product", {int8, "!highest_zero_point"}, f32, fp32_even},
    {recorded, "mul", "product", {}, f32_reciprocal, fp32_even},
    {read,     "requantize", "rescale", {int32}},
    {recorded, "conv2d", "rounded_bias", {uint8}, f32_reciprocal},
    {recorded, "conv2d", "rounded_bias"},
    {read,     "depthwise_conv2d", "rounded_bias", {uint8}, f32_reciprocal},
    {read,     "depthwise_conv2d", "rounded_bias"},
    {recorded, "transpose_conv2d", "rounded_bias", {uint8}, f32_reciprocal},
    {recorded, "transpose_conv2d", "rounded_bias"},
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

// Later releases change the kernels that both back ends share, and no longer call XNNPACK for int8.
// clang-format off
inline constexpr Rule pytorch_2_16_rows[] = {
    {recorded, "add", "fused_reals"},
    {recorded, "mul", "product", {}, f32_reciprocal, fp32_even},
};

inline constexpr Rule pytorch_2_14_rows[] = {
    with_tail({1}, {recorded, "add", "fused_reals"}),
    {recorded, "add", "reals"},
};

/// Its scalar code adds the zero point before it rounds.
inline constexpr Rule pytorch_2_13_rows[] = {
    with_quantize(reciprocal_biased, {recorded, "quantize", "usual", {any, "per_channel"}}),
    with_quantize(reciprocal_fused, {recorded, "quantize", "usual"}),
    with_tail({1}, {recorded, "add", "fused_reals"}),
    with_quantize(reciprocal_biased, {recorded, "add", "reals"}),
    with_tail({16, true}, {recorded, "avg_pool2d", "reciprocal", {any, "!channels_first"}}),
    {recorded, "avg_pool2d", "reciprocal_biased"},
    with_quantize(reciprocal_fused, {recorded, "concat", "reals"}),
};

/// What QNNPACK itself still computes of these operators.
inline constexpr Rule qnnpack_own_rows[] = {
    {recorded, "add", "weighted", {uint8, "!broadcast"}, f32, Rounding::single_round_away, 22},
    {recorded, "avg_pool2d", "scaled_sum", {uint8, "!ceil_mode"}},
};
// clang-format on

inline constexpr RuleTable fbgemm_2_16 = {pytorch_2_16_rows, &fbgemm};
inline constexpr RuleTable fbgemm_2_14 = {pytorch_2_14_rows, &fbgemm_2_16};
inline constexpr RuleTable fbgemm_2_13 = {pytorch_2_13_rows, &fbgemm_2_16};
inline constexpr RuleTable shared_with_qnnpack_2_16 = {pytorch_2_16_rows, &qnnpack};
inline constexpr RuleTable shared_with_qnnpack_2_14 = {pytorch_2_14_rows,
                                                       &shared_with_qnnpack_2_16};
inline constexpr RuleTable shared_with_qnnpack_2_13 = {pytorch_2_13_rows,
                                                       &shared_with_qnnpack_2_16};
inline constexpr RuleTable qnnpack_2_16 = {qnnpack_own_rows, &shared_with_qnnpack_2_16};
inline constexpr RuleTable qnnpack_2_14 = {qnnpack_own_rows, &shared_with_qnnpack_2_14};
inline constexpr RuleTable qnnpack_2_13 = {qnnpack_own_rows, &shared_with_qnnpack_2_13};

}  // namespace qnpu::rules
