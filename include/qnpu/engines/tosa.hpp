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
    {recorded, "requantize", "rescale"},
    {recorded, "conv2d", "integer"},
    {recorded, "depthwise_conv2d", "integer"},
    {recorded, "transpose_conv2d", "integer"},
    {recorded, "fully_connected", "integer"},
    {recorded, "matmul", "sum", {any, "sums"}},
    {recorded, "matmul", "integer"},
    {recorded, "concat", "rescale"},
    {recorded, "max_pool2d", "maximum"},
    {recorded, "avg_pool2d", "fixed_reciprocal"},
    {recorded, "resize_bilinear", "exact"},
    {recorded, "resize_nearest", "exact"},
};
inline constexpr RuleTable tosa_narrow = {tosa_narrow_rows};

/// The sums of 48 bits, whose multipliers have 16.
inline constexpr Rule tosa_wide_rows[] = {
    {recorded, "conv2d", "reduced", {int16, "wide"}},
    {recorded, "depthwise_conv2d", "reduced", {int16, "wide"}},
    {recorded, "transpose_conv2d", "reduced", {int16, "wide"}},
    {recorded, "fully_connected", "reduced", {int16, "wide"}},
    {recorded, "matmul", "reduced", {int16, "!sums"}},
    {recorded, "resize_bilinear", "exact", {int16}},
};
// clang-format on
inline constexpr RuleTable tosa = {tosa_wide_rows, &tosa_narrow, &tosa_wide_settings};

}  // namespace qnpu::rules
