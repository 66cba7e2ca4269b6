// Max and average pooling, as plain loops.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/describe/pool.hpp"

namespace qnpu::reference {

/// The part of one output cell's window that lies inside the image, and the average's divisor.
struct PoolWindow {
  Interval rows;
  Interval columns;
  std::int64_t count = 0;
};

constexpr PoolWindow pool_window(const PoolParams& params, std::int64_t row, std::int64_t column) {
  using detail::clamped;
  using detail::smaller;
  const Image& input = params.input;
  const std::int64_t top = row * params.stride.height - params.padding.top;
  const std::int64_t left = column * params.stride.width - params.padding.left;
  const std::int64_t bottom = top + params.window.height;
  const std::int64_t right = left + params.window.width;
  PoolWindow window{
      {clamped<std::int64_t>(top, 0, input.height), clamped<std::int64_t>(bottom, 0, input.height)},
      {clamped<std::int64_t>(left, 0, input.width), clamped<std::int64_t>(right, 0, input.width)},
      params.window.area()};
  if (params.count == PoolCount::image) {
    window.count = window.rows.size() * window.columns.size();
  } else if (params.count == PoolCount::image_and_padding) {
    window.count = (smaller(bottom, input.height + params.padding.bottom) - top) *
                   (smaller(right, input.width + params.padding.right) - left);
  }
  return window;
}

/// Calls `visit(code)` for each cell of the window, in row-major order.
template <class T, class Visitor>
constexpr void for_each_code(const PoolParams& params, const PoolWindow& window, const T* input,
                             const Cell& cell, Visitor&& visit) {
  for (std::int64_t row = window.rows.begin; row < window.rows.end; ++row) {
    for (std::int64_t column = window.columns.begin; column < window.columns.end; ++column) {
      visit(std::int32_t{input[params.input.offset(cell.item, row, column, cell.channel)]});
    }
  }
}

/// An average from the sum of `code - zero_point`, before the clamp. For all forms but `sum_reals`.
constexpr std::int64_t average_of_sum(const PoolParams& params, std::int64_t sum,
                                      std::int64_t count) {
  using namespace detail;
  if (params.form == PoolForm::divide_codes) {
    const std::int64_t codes =
        saturating_add(sum, saturating_multiply(count, params.input_zero_point));
    return divide(codes, count, params.direction);
  }
  const float scale =
      params.form == PoolForm::scaled_sum ? params.sum_scale : over(1.0F, to_float(count));
  const bool biased = params.form == PoolForm::reciprocal_biased;
  return round_steps(times(to_float(sum), scale),
                     biased ? Rounding::fp32_even_biased : Rounding::fp32_even,
                     params.output_zero_point);
}

/// A window that lies wholly in the padding gives the lowest code, or the zero point.
template <class T>
constexpr std::int32_t pool_code(const PoolParams& params, const T* input, const Cell& cell) {
  using namespace detail;
  const PoolWindow window = pool_window(params, cell.row, cell.column);
  if (params.form == PoolForm::maximum) {
    std::int32_t largest = lowest<T>;
    for_each_code(params, window, input, cell,
                  [&](std::int32_t code) { largest = larger(largest, code); });
    return params.bounds.clamp(largest);
  }
  if (window.count <= 0) {
    return params.bounds.clamp(params.output_zero_point);
  }
  if (params.form == PoolForm::sum_reals) {
    float sum = 0;
    for_each_code(params, window, input, cell, [&](std::int32_t code) {
      sum = plus(sum, dequantize_value(code, params.input_scale, params.input_zero_point));
    });
    const float steps = over(over(sum, to_float(window.count)), params.output_scale);
    return params.bounds.clamp(
        round_steps(steps, Rounding::fp32_even_biased, params.output_zero_point));
  }
  std::int64_t sum = 0;
  for_each_code(params, window, input, cell,
                [&](std::int32_t code) { sum += code - params.input_zero_point; });
  return params.bounds.clamp(average_of_sum(params, sum, window.count));
}

/// The output elements in `range`.
template <class T>
constexpr void pool(const PoolParams& params, const T* input, T* output, Interval range) {
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    output[i] = static_cast<T>(pool_code(params, input, cell_at(params.output, i)));
  }
}

}  // namespace qnpu::reference
