// Max and average pooling.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/spec/image.hpp"
#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

/// With `S` the sum of `code - zero_point` over the cells inside the image, and `n` their count:
enum class PoolForm : std::uint8_t {
  maximum,
  divide_codes,       ///< `(S + n x zero_point) / n` in integers
  sum_reals,          ///< dequantize, add in float32 in row-major order, divide, quantize biased
  scaled_sum,         ///< `float(S) x sum_scale`, ties to even
  reciprocal,         ///< `float(S) x (1 / n)`, ties to even
  reciprocal_biased,  ///< the same, with the zero point added before rounding
  fixed_reciprocal,   ///< `S` times a 31-bit multiplier just above `1 / n`, ties up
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
  /// The type's lowest code.
  std::int32_t lowest = 0;
  RealRange range;

  Step step(const Operands& in, std::int64_t position) const;
  double real(const Operands& in, std::int64_t position) const;
  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit /*visit*/) const {}
};

namespace reference {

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
template <class Codes, class Visitor>
constexpr void for_each_code(const PoolParams& params, const PoolWindow& window, const Codes& input,
                             const Cell& cell, Visitor&& visit) {
  for (std::int64_t row = window.rows.begin; row < window.rows.end; ++row) {
    for (std::int64_t column = window.columns.begin; column < window.columns.end; ++column) {
      visit(static_cast<std::int32_t>(
          input[params.input.offset(cell.item, row, column, cell.channel)]));
    }
  }
}

/// TOSA's multiplier for `1 / count`.
constexpr Multiplier fixed_reciprocal(std::int64_t count) {
  using namespace detail;
  const int bits = smaller(bit_length(static_cast<std::uint64_t>(count - 1)), 32);
  return {(power_of_two(30) + 1) * power_of_two(bits) / count, 1 - bits};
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
  if (params.form == PoolForm::fixed_reciprocal) {
    return round_once(sum, fixed_reciprocal(count), Direction::nearest_up) +
           params.output_zero_point;
  }
  const float scale =
      params.form == PoolForm::scaled_sum ? params.sum_scale : over(1.0F, to_float(count));
  const bool biased = params.form == PoolForm::reciprocal_biased;
  return round_steps(times(to_float(sum), scale),
                     biased ? Rounding::fp32_even_biased : Rounding::fp32_even,
                     params.output_zero_point);
}

template <class Codes>
constexpr std::int64_t average_of_reals(const PoolParams& params, const PoolWindow& window,
                                        const Codes& input, const Cell& cell) {
  using namespace detail;
  float sum = 0;
  for_each_code(params, window, input, cell, [&](std::int32_t code) {
    sum = plus(sum, dequantize_value(code, params.input_scale, params.input_zero_point));
  });
  const float steps = over(over(sum, to_float(window.count)), params.output_scale);
  return round_steps(steps, Rounding::fp32_even_biased, params.output_zero_point);
}

/// A window that lies wholly in the padding gives the lowest code, or the zero point.
template <class Codes>
constexpr Step pool_step(const PoolParams& params, const Codes& input, const Cell& cell) {
  using namespace detail;
  const PoolWindow window = pool_window(params, cell.row, cell.column);
  Step step = Step::of_code(params.output_zero_point, params.output_zero_point, params.bounds);
  const auto for_each = [&](auto visit) { for_each_code(params, window, input, cell, visit); };
  if (params.form == PoolForm::maximum) {
    std::int32_t largest = params.lowest;
    for_each([&](std::int32_t code) { largest = larger(largest, code); });
    step.unclamped = largest;
  } else if (window.count > 0) {
    step.divisor = window.count;
    step.has_sum = params.form != PoolForm::sum_reals;
    if (step.has_sum) {
      for_each([&](std::int32_t code) { step.sum += code - params.input_zero_point; });
    }
    step.unclamped = step.has_sum ? average_of_sum(params, step.sum, window.count)
                                  : average_of_reals(params, window, input, cell);
  }
  return step;
}

}  // namespace reference

inline Step PoolParams::step(const Operands& in, std::int64_t position) const {
  return reference::pool_step(*this, in[0], cell_at(output, position));
}

inline double PoolParams::real(const Operands& in, std::int64_t position) const {
  const Step found = step(in, position);
  const Cell cell = cell_at(output, position);
  double steps = static_cast<double>(found.unclamped - input_zero_point);
  if (form != PoolForm::maximum) {
    steps = 0;
    reference::for_each_code(*this, reference::pool_window(*this, cell.row, cell.column), in[0],
                             cell, [&](std::int32_t code) { steps += code - input_zero_point; });
    steps /= static_cast<double>(detail::larger<std::int64_t>(found.divisor, 1));
  }
  return within(range, steps * detail::widen(input_scale));
}

namespace detail {

/// What each of the forms of a rule stands for.
struct PoolFormula {
  PoolForm form;
  Direction direction = Direction::nearest_away;
  /// The output may have other quantization, and padding that counts is the whole window.
  bool rescales = false;
};

inline constexpr Words pool_forms =
    "maximum divide_away divide_up divide_even divide_toward_zero divide_floor sum_reals "
    "rescaled_sum scaled_sum reciprocal reciprocal_biased fixed_reciprocal";
inline constexpr PoolFormula pool_formulas[] = {{PoolForm::maximum},
                                                {PoolForm::divide_codes, Direction::nearest_away},
                                                {PoolForm::divide_codes, Direction::nearest_up},
                                                {PoolForm::divide_codes, Direction::nearest_even},
                                                {PoolForm::divide_codes, Direction::toward_zero},
                                                {PoolForm::divide_codes, Direction::floor},
                                                {PoolForm::sum_reals, {}, /*rescales=*/true},
                                                {PoolForm::scaled_sum, {}, /*rescales=*/true},
                                                {PoolForm::scaled_sum},
                                                {PoolForm::reciprocal},
                                                {PoolForm::reciprocal_biased},
                                                {PoolForm::fixed_reciprocal}};

/// Converters leave scales that differ in their last bits, which TFLite accepts.
constexpr Status check_shared_quantization(const char* subject, const QuantParams& input,
                                           const QuantParams& output, bool any_zero_point = false) {
  if (input.empty() || output.empty()) {
    return {};
  }
  const float gap =
      minus(larger(input.scale(), output.scale()), smaller(input.scale(), output.scale()));
  if (gap > 1e-6F || (!any_zero_point && input.zero_point() != output.zero_point())) {
    return invalid(subject,
                   "the input has scale {} and zero point {}, the output {} and {}; this engine's "
                   "pool does not rescale, so its specification needs them equal",
                   input.scale(), input.zero_point(), output.scale(), output.zero_point());
  }
  return {};
}

}  // namespace detail

enum class PoolKind : std::uint8_t { maximum, average };

struct Pool2d {
  PoolKind kind = PoolKind::maximum;
  Size2 window = {};
  Size2 stride = {};
  PaddingSpec padding = {};
  FusedActivation activation = Activation::none;
  bool ceil_mode = false;
  bool count_include_pad = false;

  static constexpr const char* names[] = {"max_pool2d", "avg_pool2d"};
  constexpr const char* name() const { return detail::name_at(names, kind); }
  static constexpr Signature signature = {
      ports::coded_input,
      ports::coded_output,
      {detail::pool_forms, "global ceil_mode channels_first skips_cells"}};
  template <class List>
  void attributes(List& list) {
    list.required("window", window);
    list.optional("stride", stride);
    list.optional("padding", padding);
    list.optional("activation", activation);
    list.optional("ceil_mode", ceil_mode);
    list.optional("count_include_pad", count_include_pad);
  }
  constexpr std::int64_t terms(Inputs inputs) const {
    return detail::smaller(detail::saturating_multiply(window.height, window.width),
                           inputs[0].elements());
  }

  /// The geometry alone, with the output in the input's layout.
  QNPU_NOINLINE constexpr Result<PoolParams> geometry(const TensorInfo& input) const {
    QNPU_LET(image, image_of(name(), "the input", input));
    const Window sliding{window, stride};
    QNPU_LET(cells, resolve_padding(padding, image.size(), sliding).in(name()));
    QNPU_LET(size, output_size(image.size(), sliding, cells, ceil_mode).in(name()));
    // Beyond that, the count times a zero point would leave int64.
    if (count_include_pad && window.area() > detail::power_of_two(40)) {
      return overflowed(name(), "the window counts {} cells, and the limit is 2^40", window.area());
    }
    PoolParams params;
    params.input = image;
    params.output = {image.batch, size.height, size.width, image.channels, image.is_nchw};
    params.window = window;
    params.stride = stride;
    params.padding = cells;
    QNPU_TRY(check_shape(name(), "the output", params.output.shape()));
    return params;
  }

  constexpr Result<Shape> output_shape(const TensorInfo& input) const {
    QNPU_LET(params, geometry(input));
    return params.output.shape();
  }

  QNPU_NOINLINE constexpr Result<PoolParams> derive(const TensorInfo& input,
                                                    const TensorInfo& output,
                                                    const Engine& engine) const {
    using namespace detail;
    QNPU_TRY(check_dtype(name(), "the output", output.dtype, input.dtype));
    QNPU_LET(params, geometry(input));
    QNPU_LET(image, output_image(name(), output, params.output));
    params.output = image;
    // A tensor without a scale shares the other's.
    const TensorInfo& source = input.quant.empty() && !output.quant.empty() ? output : input;
    const TensorInfo& target = output.quant.empty() ? source : output;
    params.input_scale = source.quant.scale();
    params.input_zero_point = source.quant.zero_point();
    params.output_scale = target.quant.scale();
    params.output_zero_point = target.quant.zero_point();
    params.lowest = bounds_of(input.dtype).low;
    params.range = range_of(activation, target);
    const Image& from = params.input;
    const bool is_global = window == from.size() && params.padding == Padding{};
    const bool channels_first = from.is_nchw && from.channels != 1 && from.size().area() != 1;
    const bool skips_cells = stride.height > window.height || stride.width > window.width;
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, input.dtype,
                               {is_global, ceil_mode, channels_first, skips_cells}));
    QNPU_LET(bounds, output_bounds(name(), rule, activation, target));
    params.bounds = bounds;
    const PoolFormula& formula = pool_formulas[rule.form];
    if ((formula.form == PoolForm::maximum) != (kind == PoolKind::maximum)) {
      return invalid(name(), "the rule of the engine {} is for the other kind of pool",
                     engine.name);
    }
    if (!formula.rescales) {
      QNPU_TRY(check_shared_quantization(name(), input.quant, output.quant,
                                         formula.form == PoolForm::fixed_reciprocal));
    }
    params.form = formula.form;
    params.direction = formula.direction;
    if (kind == PoolKind::average && count_include_pad) {
      params.count = formula.rescales ? PoolCount::whole_window : PoolCount::image_and_padding;
    }
    params.sum_scale =
        over(params.input_scale, times(params.output_scale, to_float(window.area())));
    return params;
  }
};

constexpr Result<PoolParams> geometry_of(const Pool2d& op, const TensorInfo& input) {
  return op.geometry(input);
}

}  // namespace qnpu
