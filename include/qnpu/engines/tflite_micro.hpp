// TensorFlow Lite Micro's reference kernels.
#pragma once

#include "qnpu/engines/tflite_values.hpp"

namespace qnpu::rules {

// clang-format off
inline constexpr Rule tflite_micro_rows[] = {
    {recorded, "add", "lifted", {}, f64, double_round},
    {recorded, "sub", "lifted", {}, f32, double_round},
    {recorded, "mul", "product", {}, f64, double_round},
    {recorded, "requantize", "rescale", {}, f64, double_round},
    {recorded, "conv2d", "reduced", {int16, "wide"}},
    {read,     "conv2d", "integer", {uint8}, mixed},
    {recorded, "conv2d", "integer"},
    {recorded, "depthwise_conv2d", "reduced", {int16, "wide"}},
    {read,     "depthwise_conv2d", "integer", {uint8}, mixed},
    {recorded, "depthwise_conv2d", "integer"},
    {recorded, "transpose_conv2d", "reduced", {int16, "wide"}},
    {read,     "transpose_conv2d", "integer", {uint8}, mixed},
    {recorded, "transpose_conv2d", "integer"},
    {read,     "fully_connected", "reduced", {int16, "wide !per_channel"}, mixed},
    {read,     "fully_connected", "reduced", {int16, "wide"}},
    {read,     "fully_connected", "integer", {uint8}, mixed},
    {read,     "fully_connected", "integer", {any, "!per_channel"}, mixed},
    {read,     "fully_connected", "integer"},
    {recorded, "matmul", "reduced", {int16, "!per_channel"}, mixed},
    {recorded, "matmul", "integer", {int8, "!per_channel"}, mixed},
    {recorded, "lstm", "saturating", {int8 | int16, "plain"}, mixed},
    {recorded, "float_lstm", "in_float", {any, "!hybrid plain"}},
    {recorded, "svdf", "asymmetric", {}, f32},
    {recorded, "float_svdf", "in_float", {any, "!hybrid"}},
    {recorded, "max_pool2d", "maximum"},
    {recorded, "avg_pool2d", "divide_away"},
    {recorded, "relu", "clamp_codes", {any, "relu6"}, f32, double_round},
    {read,     "relu", "rescale", {}, f32, double_round},
    {read,     "clip", "rescale", {}, f32, double_round},
    {read,     "leaky_relu", "rescale", {}, f32, double_round},
    {recorded, "sigmoid", "interpolated", {int16}},
    {recorded, "sigmoid", "fixed_point", {int8}},
    {read,     "sigmoid", "float_table"},
    {recorded, "tanh", "interpolated", {int16}},
    {recorded, "tanh", "fixed_point", {int8}},
    {read,     "tanh", "float_table"},
    {recorded, "softmax", "interpolated_f32", {int16}, f64},
    {recorded, "softmax", "fixed_point", {int8 | uint8}},
    {recorded, "mean", "rescale", {}, f64, double_round},
    {recorded, "hard_swish", "fixed_point", {int8 | uint8}},
    {recorded, "concat", "copy", {int16}},
    {read,     "concat", "scale_and_offset"},
    {recorded, "arg_max", "first"},
    {recorded, "arg_min", "first"},
    {recorded, "resize_bilinear", "q10", {int8 | int16}},
    {recorded, "resize_nearest", "in_float"},
};
// clang-format on
inline constexpr RuleTable tflite_micro = {tflite_micro_rows, &tflite_micro_values};

// clang-format off
inline constexpr Rule tflite_micro_2026_10_rows[] = {
    {recorded, "dequantize", "first_channel", {any, "per_channel"}},
    {recorded, "integer_add", "unclamped", {int32}},
    {recorded, "sub", "lifted", {}, f64, double_round},
    {recorded, "fully_connected", "reduced", {int16, "wide"}},
    {recorded, "fully_connected", "integer", {int8 | int16}},
    {recorded, "relu", "rescale", {any, "!relu6"}, f64, double_round},
    {recorded, "leaky_relu", "rescale_negated", {}, f64, double_round},
    {recorded, "matmul", "reduced", {int16, "!per_channel"}},
    {recorded, "matmul", "integer", {int8, "!sums !per_channel"}},
    {read,     "pad", "code_zero", {any, "space_to_batch"}},
};
// clang-format on
inline constexpr RuleTable tflite_micro_2026_10 = {tflite_micro_2026_10_rows, &tflite_micro};

}  // namespace qnpu::rules
