// XNNPACK on x86-64.
#pragma once

#include "qnpu/engines/rule.hpp"

namespace qnpu::rules {

inline constexpr RuleSettings xnnpack_settings = {
    MultiplierRule::q31, reciprocal_even, divide_biased, {f32, fp32_even}};

/// The calls that LiteRT's delegate takes.
// clang-format off
inline constexpr Rule delegated_rows[] = {
    {recorded, "quantize", "usual", {bytes, "!per_channel"}},
    {recorded, "dequantize", "usual", {bytes, "!per_channel"}},
    {recorded, "requantize", "rescale_fixed8", {bytes, "same_type !per_channel !extreme_scales"}, f32, single_round},
    {recorded, "add", "weighted", {bytes, "!extreme_scales"}, f32, single_round, 21},
    {recorded, "sub", "weighted", {bytes, "!extreme_scales"}, f32, single_round, 21},
    {recorded, "mul", "product", {bytes, "!extreme_scales"}, f32, fp32_even},
    {recorded, "conv2d", "integer", {bytes, "!narrow"}},
    {recorded, "depthwise_conv2d", "integer", {bytes, "!narrow"}},
    {recorded, "transpose_conv2d", "integer", {bytes, "!narrow !same_with_gaps"}},
    {recorded, "fully_connected", "integer", {uint8}},
    {recorded, "fully_connected", "integer", {int8, "centred_weights !ragged"}},
    {recorded, "matmul", "integer", {int8, "!sums centred_right"}},
    {recorded, "hybrid_conv2d", "asymmetric", {any, "!narrow"}},
    {recorded, "hybrid_transpose_conv2d", "asymmetric", {any, "!narrow"}},
    {recorded, "hybrid_fully_connected", "asymmetric", {any, "!ragged"}},
    {read,     "hybrid_matmul", "asymmetric", {any, "!narrow"}},
    {recorded, "max_pool2d", "maximum", {bytes, "!skips_cells"}},
    {recorded, "leaky_relu", "rescale_fixed8", {bytes, "!extreme_scales"}, f32, single_round},
    with_quantize(reciprocal_biased, {recorded, "sigmoid", "rounded_once", {bytes}}),
    with_quantize(reciprocal_biased, {recorded, "tanh", "rounded_once", {bytes}}),
    with_quantize(reciprocal_biased, {recorded, "elu", "reals", {int8}}),
    {recorded, "reduce_sum", "float_offset", {bytes}, f32, Rounding::fp32_even_biased},
    {recorded, "reduce_max", "codes", {bytes}},
    {recorded, "reduce_min", "codes", {bytes}},
    {recorded, "mean", "float_offset", {bytes}, f32, Rounding::fp32_even_biased},
    {recorded, "resize_bilinear", "q11", {bytes}},
};

/// The same arithmetic for other calls.
inline constexpr Rule xnnpack_rows[] = {
    {read,     "add", "weighted", {}, f32, single_round, 21},
    {read,     "sub", "weighted", {}, f32, single_round, 21},
    {read,     "mul", "product", {}, f32, fp32_even},
    {read,     "requantize", "rescale", {int32}},
    {read,     "conv2d", "integer"},
    {read,     "depthwise_conv2d", "integer"},
    {read,     "transpose_conv2d", "integer"},
    {read,     "fully_connected", "integer"},
    {read,     "max_pool2d", "maximum"},
};
// clang-format on
inline constexpr RuleTable xnnpack_undelegated = {xnnpack_rows};
inline constexpr RuleTable xnnpack = {delegated_rows, &xnnpack_undelegated};

}  // namespace qnpu::rules
