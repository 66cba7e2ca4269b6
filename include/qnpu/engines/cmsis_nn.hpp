// CMSIS-NN, with its arguments derived as TensorFlow Lite Micro derives them.
#pragma once

#include "qnpu/engines/rule.hpp"

namespace qnpu::rules {

// clang-format off
inline constexpr Rule cmsis_nn_rows[] = {
    {recorded, "add", "lifted", {}, f64, double_round},
    {read,     "sub", "lifted", {}, f64, double_round},
    {recorded, "mul", "product", {}, f64, double_round},
    {read,     "requantize", "rescale", {}, f64, double_round},
    {recorded, "conv2d", "reduced", {int16, "wide"}},
    {read,     "conv2d", "integer", {uint8}, mixed},
    {recorded, "conv2d", "integer"},
    {recorded, "depthwise_conv2d", "reduced", {int16, "wide"}},
    {read,     "depthwise_conv2d", "integer", {uint8}, mixed},
    {recorded, "depthwise_conv2d", "integer"},
    {read,     "transpose_conv2d", "reduced", {int16, "wide"}},
    {read,     "transpose_conv2d", "integer", {uint8}, mixed},
    {read,     "transpose_conv2d", "integer"},
    {recorded, "fully_connected", "reduced", {int16, "wide !per_channel"}, mixed},
    {read,     "fully_connected", "reduced", {int16, "wide"}},
    {read,     "fully_connected", "integer", {uint8}, mixed},
    {recorded, "fully_connected", "integer", {any, "!per_channel"}, mixed},
    {recorded, "fully_connected", "integer"},
    {recorded, "matmul", "reduced", {int16, "!per_channel"}, mixed},
    {recorded, "matmul", "integer", {int8, "!per_channel"}, mixed},
    {recorded, "lstm", "interpolated", {int8 | int16, "plain"}, mixed},
    {recorded, "svdf", "symmetric", {}, f32},
    {recorded, "max_pool2d", "maximum"},
    {recorded, "avg_pool2d", "divide_away"},
    {read,     "softmax", "interpolated_f32", {int16}, f64},
    {recorded, "softmax", "fixed_point", {int8 | uint8}},
    {recorded, "maximum", "codes", {int8}},
    {recorded, "minimum", "codes", {int8}},
};
// clang-format on
inline constexpr RuleTable cmsis_nn = {cmsis_nn_rows};

}  // namespace qnpu::rules
