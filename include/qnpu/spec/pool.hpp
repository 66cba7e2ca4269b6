// Max and average pooling.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/spec/image.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

enum class PoolKind : std::uint8_t { maximum, average };

struct Pool2d {
  PoolKind kind = PoolKind::maximum;
  Size2 window = {};
  Size2 stride = {};
  PaddingSpec padding = {};
  Activation activation = Activation::none;
  bool ceil_mode = false;
  bool count_include_pad = false;

  constexpr const char* name() const {
    return kind == PoolKind::maximum ? "max_pool2d" : "avg_pool2d";
  }
};

/// With `S` the sum of `code - zero_point` over the cells inside the image, and `n` their count:
enum class PoolForm : std::uint8_t {
  maximum,
  divide_codes,       ///< `(S + n x zero_point) / n` in integers
  sum_reals,          ///< dequantize, add in float32 in row-major order, divide, quantize biased
  scaled_sum,         ///< `float(S) x sum_scale`, ties to even
  reciprocal,         ///< `float(S) x (1 / n)`, ties to even
  reciprocal_biased,  ///< the same, with the zero point added before rounding
};

/// Which cells of a window an average counts.
enum class PoolCount : std::uint8_t { image, image_and_padding, whole_window };

struct PoolParams {
  Image input;
  Image output;
  Size2 window;
  Size2 stride;
  Padding padding;
  PoolForm form = PoolForm::maximum;
  PoolCount count = PoolCount::image;
  Direction direction = Direction::nearest_away;
  float input_scale = 1;
  std::int32_t input_zero_point = 0;
  float output_scale = 1;
  std::int32_t output_zero_point = 0;
  float sum_scale = 1;
  Bounds bounds;
};

/// The geometry alone, with the output in the input's layout.
[[gnu::noinline]] constexpr Result<PoolParams> geometry_of(const Pool2d& op,
                                                           const TensorInfo& input) {
  QNPU_LET(image, image_of(op.name(), "the input", input));
  const Window window{op.window, op.stride};
  QNPU_LET(padding, resolve_padding(op.padding, image.size(), window).in(op.name()));
  QNPU_LET(size, output_size(image.size(), window, padding, op.ceil_mode).in(op.name()));
  // Beyond that, the count times a zero point would leave int64.
  if (op.count_include_pad && op.window.area() > detail::power_of_two(40)) {
    return overflowed(op.name(), "the window counts {} cells, and the limit is 2^40",
                      op.window.area());
  }
  PoolParams params;
  params.input = image;
  params.output = {image.batch, size.height, size.width, image.channels, image.is_nchw};
  params.window = op.window;
  params.stride = op.stride;
  params.padding = padding;
  QNPU_TRY(check_shape(op.name(), "the output", params.output.shape()));
  return params;
}

constexpr Result<Shape> output_shape(const Pool2d& op, const TensorInfo& input) {
  QNPU_LET(params, geometry_of(op, input));
  return params.output.shape();
}

namespace detail {

constexpr PoolForm average_form(const Pool2d& op, const PoolParams& params, DType dtype,
                                AverageRule rule) {
  if (rule == AverageRule::divide_codes) {
    return PoolForm::divide_codes;
  }
  if (rule == AverageRule::sum_reals) {
    const bool is_global = op.window == params.input.size() && params.padding == Padding{};
    return is_global ? PoolForm::scaled_sum : PoolForm::sum_reals;
  }
  if (rule == AverageRule::reciprocal_by_type && dtype == DType::uint8 && !op.ceil_mode) {
    return PoolForm::scaled_sum;
  }
  const Image& input = params.input;
  const bool channels_last = !input.is_nchw || input.channels == 1 || input.size().area() == 1;
  return channels_last ? PoolForm::reciprocal : PoolForm::reciprocal_biased;
}

/// Converters leave scales that differ in their last bits, which TFLite accepts.
constexpr Status check_shared_quantization(const char* subject, const QuantParams& input,
                                           const QuantParams& output) {
  if (input.empty() || output.empty()) {
    return {};
  }
  const float gap =
      minus(larger(input.scale(), output.scale()), smaller(input.scale(), output.scale()));
  if (gap > 1e-6F || input.zero_point() != output.zero_point()) {
    return invalid(subject,
                   "the input has scale {} and zero point {}, the output {} and {}; this engine's "
                   "pool needs them equal",
                   input.scale(), input.zero_point(), output.scale(), output.zero_point());
  }
  return {};
}

}  // namespace detail

[[gnu::noinline]] constexpr Result<PoolParams> derive(const Pool2d& op, const TensorInfo& input,
                                                      const TensorInfo& output,
                                                      const Engine& engine) {
  using namespace detail;
  QNPU_TRY(check_codes(op.name(), "the input", input));
  QNPU_TRY(check_codes(op.name(), "the output", output));
  QNPU_TRY(check_dtype(op.name(), "the output", output.dtype, input.dtype));
  QNPU_LET(params, geometry_of(op, input));
  QNPU_LET(image, output_image(op.name(), output, params.output));
  params.output = image;
  // A tensor without a scale shares the other's.
  const TensorInfo& source = input.quant.empty() && !output.quant.empty() ? output : input;
  const TensorInfo& target = output.quant.empty() ? source : output;
  QNPU_LET(bounds, output_bounds(op.name(), op.activation, target, engine));
  params.bounds = bounds;
  params.input_scale = source.quant.scale();
  params.input_zero_point = source.quant.zero_point();
  params.output_scale = target.quant.scale();
  params.output_zero_point = target.quant.zero_point();
  const bool rescales = op.kind == PoolKind::average && engine.average == AverageRule::sum_reals;
  if (!rescales) {
    QNPU_TRY(check_shared_quantization(op.name(), input.quant, output.quant));
  }
  if (op.kind == PoolKind::average) {
    QNPU_TRY(check_engine_has(op.name(), engine, engine.average != AverageRule::none));
    params.form = average_form(op, params, input.dtype, engine.average);
    params.direction = engine.average_direction;
    if (op.count_include_pad) {
      params.count = rescales ? PoolCount::whole_window : PoolCount::image_and_padding;
    }
    params.sum_scale =
        over(params.input_scale, times(params.output_scale, to_float(op.window.area())));
  }
  return params;
}

}  // namespace qnpu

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
