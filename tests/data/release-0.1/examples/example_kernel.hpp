// A convolution as a kernel engineer might write it, for the examples to check.
#pragma once

#include <cstdint>

#include <qnpu/describe/conv.hpp>
#include <qnpu/quant.hpp>

namespace example {

using Input = qnpu::TensorView<const std::int8_t>;

/// NHWC with OHWI weights. `pad_code` fills the cells outside the image; it should be the input's
/// zero point.
inline void convolve(const qnpu::Conv2d& op, const Input& input, const Input& weights,
                     const std::int32_t* bias, const qnpu::TensorView<std::int8_t>& output,
                     std::int32_t pad_code) {
  const qnpu::Padding padding = qnpu::geometry_of(op, input, weights)->padding;
  const std::int32_t output_zero_point = output.quant.zero_point();
  const qnpu::Bounds bounds =
      qnpu::activation_bounds(op.activation, output.dtype, output.quant.scale(), output_zero_point);
  const qnpu::Shape taps{weights.shape[1], weights.shape[2], weights.shape[3]};
  qnpu::Dims at{0, 0, 0, 0};
  do {
    const std::int64_t channel = at[3];
    std::int32_t sum = bias[channel];
    qnpu::Dims tap{0, 0, 0};
    do {
      const std::int64_t row = at[1] * op.stride.height + tap[0] - padding.top;
      const std::int64_t column = at[2] * op.stride.width + tap[1] - padding.left;
      const bool inside =
          row >= 0 && row < input.shape[1] && column >= 0 && column < input.shape[2];
      const std::int32_t code = inside ? input[{at[0], row, column, tap[2]}] : pad_code;
      sum += (code - input.quant.zero_point()) * weights[{channel, tap[0], tap[1], tap[2]}];
    } while (qnpu::next_coordinates(tap, taps));
    const qnpu::Multiplier multiplier = qnpu::derive_multiplier(
        input.quant.scale(), weights.quant.scale(channel), output.quant.scale());
    output[at] = static_cast<std::int8_t>(
        bounds.clamp(qnpu::requantize(sum, multiplier) + output_zero_point));
  } while (qnpu::next_coordinates(at, output.shape));
}

}  // namespace example
