// XNNPACK on x86-64.
#pragma once

#include "qnpu/engines/rule.hpp"

namespace qnpu::rules {

// clang-format off
inline constexpr Rule xnnpack_rows[] = {
    {recorded, "add", "weighted", {}, f32, single_round, 21},
    {read,     "sub", "weighted", {}, f32, single_round, 21},
    {recorded, "mul", "product", {}, f32, fp32_even},
    {read,     "requantize", "rescale", {int32}},
    {recorded, "conv2d", "integer"},
    {recorded, "depthwise_conv2d", "integer"},
    {read,     "transpose_conv2d", "integer"},
    {recorded, "fully_connected", "integer"},
    {read,     "max_pool2d", "maximum"},
};
// clang-format on
inline constexpr RuleTable xnnpack = {xnnpack_rows};

}  // namespace qnpu::rules
