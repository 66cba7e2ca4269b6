// TensorFlow Lite's reference kernels.
#pragma once

#include "qnpu/engines/tflite_values.hpp"

namespace qnpu::rules {

// clang-format off
inline constexpr Rule tflite_rows[] = {
    {recorded, "add", "lifted", {}, f64, double_round},
    {recorded, "sub", "lifted", {}, f64, double_round},
    {recorded, "mul", "product", {}, f32, double_round},
    {recorded, "requantize", "rescale", {}, f64, double_round},
    {recorded, "conv2d", "reduced", {int16, "wide"}},
    {recorded, "conv2d", "integer", {uint8}, mixed},
    {recorded, "conv2d", "integer"},
    {recorded, "depthwise_conv2d", "reduced", {int16, "wide"}},
    {recorded, "depthwise_conv2d", "integer", {uint8}, mixed},
    {recorded, "depthwise_conv2d", "integer"},
    {recorded, "transpose_conv2d", "reduced", {int16, "wide"}},
    {recorded, "transpose_conv2d", "integer", {uint8}, mixed},
    {recorded, "transpose_conv2d", "integer"},
    {recorded, "fully_connected", "reduced", {int16, "wide !per_channel"}, mixed},
    {recorded, "fully_connected", "reduced", {int16, "wide"}},
    {recorded, "fully_connected", "integer", {uint8}, mixed},
    {recorded, "fully_connected", "integer", {any, "!per_channel"}, mixed},
    {recorded, "fully_connected", "integer"},
    {recorded, "matmul", "sum_of_codes", {int8, "sums"}},
    {recorded, "matmul", "reduced", {int16, "!per_channel"}, mixed},
    {recorded, "matmul", "integer", {int8, "!per_channel"}, mixed},
    {recorded, "hybrid_conv2d", "by_range"},
    {recorded, "hybrid_depthwise_conv2d", "by_range"},
    {recorded, "hybrid_transpose_conv2d", "by_range"},
    {recorded, "hybrid_fully_connected", "by_range", {any, "!blocks"}},
    {recorded, "hybrid_matmul", "by_range"},
    {recorded, "lstm", "fixed_point", {int8}, f32},
    {recorded, "float_lstm", "in_float"},
    {recorded, "svdf", "symmetric", {int8, "!byte_state"}, f32},
    {recorded, "float_svdf", "in_float"},
    {recorded, "float_rnn", "in_float"},
    {recorded, "fake_quantize", "nudged"},
    {recorded, "local_response_norm", "one_short"},
    {recorded, "non_max_suppression", "by_heap"},
    {recorded, "max_pool2d", "maximum"},
    {recorded, "avg_pool2d", "divide_away"},
    {recorded, "relu", "rescale", {}, f32, double_round},
    {recorded, "clip", "rescale", {}, f32, double_round},
    {recorded, "leaky_relu", "rescale", {}, f32, double_round},
    {recorded, "sigmoid", "interpolated", {int16}},
    {recorded, "sigmoid", "float_table"},
    {recorded, "tanh", "interpolated", {int16}},
    {recorded, "tanh", "float_table"},
    {recorded, "softmax", "interpolated", {int16}, mixed},
    {recorded, "softmax", "fixed_point", {int8 | uint8}},
    {recorded, "mean", "rescale", {}, f64, double_round},
    {recorded, "hard_swish", "fixed_point", {int8 | uint8}},
    {recorded, "concat", "copy", {int16}},
    {recorded, "concat", "scale_and_offset"},
    {recorded, "arg_max", "first"},
    {recorded, "arg_min", "first"},
    {recorded, "resize_bilinear", "in_float", {uint8}},
    {recorded, "resize_bilinear", "q10"},
    {recorded, "resize_nearest", "in_float"},
};
// clang-format on
inline constexpr RuleTable tflite = {tflite_rows, &tflite_values};

/// Built with TFLITE_SINGLE_ROUNDING.
// clang-format off
inline constexpr Rule tflite_single_rows[] = {
    {recorded, "softmax", "fixed_point_30", {int8 | uint8}},
    {read,     "resize_bilinear", "q10_up", {int8 | int16}},
};
// clang-format on
inline constexpr RuleTable tflite_single = {tflite_single_rows, &tflite};

}  // namespace qnpu::rules
