// ONNX's reference evaluator.
#pragma once

#include "qnpu/engines/rule.hpp"

namespace qnpu::rules {

// clang-format off
inline constexpr Rule onnx_rows[] = {
    {read,     "requantize", "rescale", {int32}},
    {recorded, "conv2d", "integer"},
    {read,     "depthwise_conv2d", "integer"},
    {read,     "transpose_conv2d", "integer"},
    {recorded, "fully_connected", "integer"},
    {read,     "max_pool2d", "maximum"},
};
// clang-format on
inline constexpr RuleTable onnx = {onnx_rows};

}  // namespace qnpu::rules
