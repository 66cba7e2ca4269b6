// XNNPACK on x86-64.
#pragma once

#include "qnpu/engines/rule.hpp"

namespace qnpu::rules {

inline constexpr RuleSettings xnnpack_settings = {
    MultiplierRule::q31, reciprocal_even, divide_biased, {f32, fp32_even}};

/// The calls that LiteRT's delegate takes.
// clang-format off
inline constexpr Rule delegated_rows[] = {
    {recorded, "add", "weighted", {bytes}, f32, single_round, 21},
    {read,     "sub", "weighted", {bytes}, f32, single_round, 21},
    {recorded, "mul", "product", {bytes}, f32, fp32_even},
    {recorded, "conv2d", "integer", {bytes}},
    {recorded, "depthwise_conv2d", "integer", {bytes}},
    {read,     "transpose_conv2d", "integer", {bytes}},
    {recorded, "fully_connected", "integer", {bytes}},
    {read,     "max_pool2d", "maximum", {bytes}},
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
