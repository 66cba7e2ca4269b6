// The rules of TensorFlow Lite's and TFLite Micro's reference kernels for the functions of one and
// of two elements, and for those along axes.
#pragma once

#include "qnpu/engines/rule.hpp"

namespace qnpu::rules {

// clang-format off
/// It has no int8 `reduce_sum`, since that kernel reads and writes its codes as uint8.
inline constexpr Rule tflite_values_rows[] = {
    {recorded, "abs", "fixed_point", {}, f32, double_round},
    {recorded, "rsqrt", "interpolated", {int16}},
    {recorded, "rsqrt", "fixed_point", {}, mixed, double_round},
    {recorded, "exp", "interpolated", {int16}},
    {recorded, "exp", "float_table"},
    {recorded, "log", "interpolated", {int16}},
    {recorded, "log", "float_table"},
    {recorded, "elu", "float_table", {bytes}},
    {recorded, "gelu", "interpolated", {int16}},
    {recorded, "gelu", "float_table"},
    {recorded, "gelu_tanh", "interpolated", {int16}},
    {recorded, "gelu_tanh", "float_table"},
    {recorded, "shifted_add", "fixed_point", {int16}},
    {recorded, "shifted_sub", "fixed_point", {int16}},
    {recorded, "div", "fixed_point", {}, f32, double_round},
    {recorded, "maximum", "codes"},
    {recorded, "minimum", "codes"},
    {recorded, "squared_difference", "fixed_point", {bytes}, f64, double_round},
    {recorded, "prelu", "fixed_point", {}, f32, double_round},
    {recorded, "equal", "codes", {int16}},
    {recorded, "equal", "fixed_point"},
    {recorded, "not_equal", "fixed_point"},
    {recorded, "less", "codes", {int16}},
    {recorded, "less", "fixed_point"},
    {recorded, "less_equal", "codes", {int16}},
    {recorded, "less_equal", "fixed_point"},
    {recorded, "greater", "codes", {int16}},
    {recorded, "greater", "fixed_point"},
    {recorded, "greater_equal", "codes", {int16}},
    {recorded, "greater_equal", "fixed_point"},
    {recorded, "reduce_sum", "fixed_point", {uint8 | int16}, f64, double_round},
    {recorded, "reduce_prod", "fixed_point", {}, f64, single_round},
    {recorded, "reduce_max", "codes"},
    {recorded, "reduce_min", "codes"},
    {recorded, "log_softmax", "fixed_point"},
    {recorded, "l2_normalize", "lifted", {uint8}, f64, double_round},
    {recorded, "l2_normalize", "fixed_point", {}, f64, double_round},
};
inline constexpr RuleTable tflite_values = {tflite_values_rows};

inline constexpr Rule tflite_micro_values_rows[] = {
    {recorded, "abs", "fixed_point", {}, f64, double_round},
    {recorded, "rsqrt", "fixed_point", {}, f64, double_round},
    {recorded, "elu", "float_table", {int8}},
    {recorded, "shifted_add", "lifted", {int16}, f64, double_round},
    {recorded, "shifted_sub", "lifted", {int16}, f64, double_round},
    {recorded, "div", "fixed_point", {}, f64, double_round},
    {recorded, "maximum", "codes"},
    {recorded, "minimum", "codes"},
    {recorded, "squared_difference", "fixed_point", {}, f64, double_round},
    {recorded, "prelu", "fixed_point", {}, f64, double_round},
    {recorded, "equal", "fixed_point", {bytes}},
    {recorded, "not_equal", "fixed_point", {bytes}},
    {recorded, "less", "fixed_point", {bytes}},
    {recorded, "less_equal", "fixed_point", {bytes}},
    {recorded, "greater", "fixed_point", {bytes}},
    // The wheel of 2026.10 leaves its multipliers unset, so it has no result to record.
    {read,     "greater", "fixed_point", {int16}},
    {recorded, "greater_equal", "fixed_point", {bytes}},
    {recorded, "reduce_sum", "fixed_point", {}, f64, double_round},
    {recorded, "reduce_max", "codes"},
    {recorded, "reduce_min", "codes"},
    {recorded, "log_softmax", "fixed_point"},
    {recorded, "l2_normalize", "fixed_point", {int8}, f64, double_round},
};
// clang-format on
inline constexpr RuleTable tflite_micro_values = {tflite_micro_values_rows};

}  // namespace qnpu::rules
