// TOSA, as its reference model computes it. TOSA knows no scales, so a layer here is the operator
// and the RESCALE after it. That has the mode SINGLE_ROUND; `with_rounding` gives DOUBLE_ROUND as
// `double_round`, and INEXACT_ROUND as `fp32_even`.
#pragma once

#include "qnpu/engines/rule.hpp"

namespace qnpu::rules {

inline constexpr RuleSettings tosa_settings = {MultiplierRule::tosa32, {}, {}, {f64, single_round}};
inline constexpr RuleSettings tosa_wide_settings = {
    MultiplierRule::tosa16, {}, {}, {f64, single_round}};

// clang-format off
inline constexpr Rule tosa_narrow_rows[] = {
    {read,     "requantize", "rescale"},
    {read,     "conv2d", "integer"},
    {read,     "depthwise_conv2d", "integer"},
    {read,     "transpose_conv2d", "integer"},
    {read,     "fully_connected", "integer"},
    {read,     "matmul", "sum", {any, "sums"}},
    {read,     "matmul", "integer"},
    {read,     "max_pool2d", "maximum"},
    {read,     "avg_pool2d", "fixed_reciprocal"},
    {read,     "resize_bilinear", "exact"},
    {read,     "resize_nearest", "exact"},
};
inline constexpr RuleTable tosa_narrow = {tosa_narrow_rows};

/// The sums of 48 bits, whose multipliers have 16.
inline constexpr Rule tosa_wide_rows[] = {
    {read,     "conv2d", "reduced", {int16, "wide"}},
    {read,     "depthwise_conv2d", "reduced", {int16, "wide"}},
    {read,     "transpose_conv2d", "reduced", {int16, "wide"}},
    {read,     "fully_connected", "reduced", {int16, "wide"}},
    {read,     "matmul", "reduced", {int16, "!sums"}},
    {read,     "resize_bilinear", "exact", {int16}},
};
// clang-format on
inline constexpr RuleTable tosa = {tosa_wide_rows, &tosa_narrow, &tosa_wide_settings};

}  // namespace qnpu::rules
