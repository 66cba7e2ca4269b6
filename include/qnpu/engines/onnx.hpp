// ONNX's reference evaluator.
#pragma once

#include "qnpu/engines/rule.hpp"

namespace qnpu::rules {

inline constexpr RuleSettings onnx_settings = {
    MultiplierRule::q31, divide_even, divide_even, {f32, fp32_even, Formula::fp64_even_biased}};

// clang-format off
inline constexpr Rule onnx_rows[] = {
    {read,     "requantize", "rescale", {int32}},
    {recorded, "conv2d", "integer", {any, "!narrow"}},
    {recorded, "depthwise_conv2d", "integer", {any, "!narrow"}},
    {read,     "transpose_conv2d", "integer", {any, "!narrow"}},
    {recorded, "fully_connected", "integer", {any, "!narrow"}},
    {recorded, "max_pool2d", "maximum"},
};
// clang-format on
inline constexpr RuleTable onnx = {onnx_rows};

// clang-format off
inline constexpr Rule onnx_1_24_rows[] = {
    {recorded, "fully_connected", "integer", {any, "!narrow"}, f32, fp32_even, 0, Formula::fp64_even},
};
// clang-format on

inline constexpr RuleTable onnx_1_24 = {onnx_1_24_rows, &onnx};

}  // namespace qnpu::rules
