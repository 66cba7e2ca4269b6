// LiteRT, which is TensorFlow Lite under its later name: the reference kernels, the optimized ones
// on x86-64, and what its interpreter runs by default.
#pragma once

#include "qnpu/engines/tflite.hpp"
#include "qnpu/engines/xnnpack.hpp"

namespace qnpu::rules {

// clang-format off
inline constexpr Rule litert_1_3_rows[] = {
    {read,     "fully_connected", "integer", {}, f64, Rounding::fp32_away, 0, Formula::fp64_away},
};
inline constexpr RuleTable litert_1_3 = {litert_1_3_rows, &tflite};

inline constexpr Rule litert_rows[] = {
    {read,     "mul", "product", {}, f64, double_round},
    {read,     "conv2d", "integer", {uint8}},
    {read,     "depthwise_conv2d", "integer", {uint8}},
    {read,     "transpose_conv2d", "integer", {uint8}},
    {read,     "relu", "rescale", {}, f64, double_round},
    {read,     "clip", "rescale", {}, f64, double_round},
    {read,     "leaky_relu", "rescale", {}, f64, double_round},
};
inline constexpr RuleTable litert = {litert_rows, &litert_1_3};

inline constexpr Rule litert_optimized_rows[] = {
    {read,     "conv2d", "integer", {bytes}, f64, double_round_up},
    with_tail({8, true}, {read, "depthwise_conv2d", "integer", {int8}, f64, double_round_up}),
    {read,     "fully_connected", "integer", {bytes}, f64, double_round_up},
};
// clang-format on
inline constexpr RuleTable litert_optimized = {litert_optimized_rows, &litert};

inline constexpr RuleTable litert_default = {delegated_rows, &litert_optimized, &xnnpack_settings};

}  // namespace qnpu::rules
