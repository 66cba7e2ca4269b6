// Each operator's real results, for tensors of any type.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

#include "qnpu/spec/in_double.hpp"
#include "qnpu/spec/operator.hpp"

namespace qnpu {
namespace detail {

/// `function(real)` of each element.
template <class Function>
Result<Reals> mapped_reals(const char* subject, Inputs inputs, const TensorInfo& output,
                           Function function, RealRange range = range_of(Activation::none)) {
  QNPU_TRY(check_elementwise(subject, inputs[0], output));
  return Reals::each(
      [function](const Operands& in, std::int64_t i) { return function(in[0].real(i)); }, range);
}

inline Result<Reals> paired_reals(const char* subject, Inputs inputs, const TensorInfo& output,
                                  double (*function)(double, double), FloatOperation operation,
                                  FusedActivation activation = Activation::none) {
  QNPU_TRY(check_broadcast(subject, inputs[0], inputs[1], output));
  return Reals::each(
             [function, shape = output.shape](const Operands& in, std::int64_t i) {
               return function(in[0].real(broadcast_position(in[0].info().shape, shape, i)),
                               in[1].real(broadcast_position(in[1].info().shape, shape, i)));
             },
             range_of(activation, output))
      .as(operation)
      .rounded_once(output);
}

/// The sum of `count` products of real numbers, each side from its first position by its step.
inline double real_dot(const Elements& left, std::int64_t left_at, std::int64_t left_step,
                       const Elements& right, std::int64_t right_at, std::int64_t right_step,
                       std::int64_t count, bool of_sizes = false) {
  const float* lefts = left.info().quant.empty() ? left.plain<float>() : nullptr;
  const float* rights = right.info().quant.empty() ? right.plain<float>() : nullptr;
  double sum = 0;
  for (std::int64_t i = 0; i < count; ++i, left_at += left_step, right_at += right_step) {
    const double term = (lefts != nullptr ? widen(lefts[left_at]) : left.real(left_at)) *
                        (rights != nullptr ? widen(rights[right_at]) : right.real(right_at));
    sum += of_sizes ? std::abs(term) : term;
  }
  return sum;
}

/// Sums of `count` products. `sum(in, position, of_sizes)` adds them, or else their magnitudes. A
/// float sum's error follows the second, whatever cancels, and grows as the root of the count.
template <class Sum>
Reals reals_of_sums(Sum sum, std::int64_t count, const TensorInfo& output, RealRange range) {
  Reals reals = Reals::each(
      [sum](const Operands& in, std::int64_t position) { return sum(in, position, false); }, range);
  const std::int64_t elements = is_float(output.dtype) ? output.shape.elements() : 0;
  reals.margin_factor = [sum, count, elements](const Operands& in) {
    double largest = 0;
    double sizes = 0;
    for (std::int64_t i = 0; i < elements; ++i) {
      const double size = sum(in, i, true);
      largest = is_finite(size) ? larger(largest, std::abs(sum(in, i, false))) : largest;
      sizes = is_finite(size) ? larger(sizes, size) : sizes;
    }
    return largest > 0 ? sizes / largest * (1 + std::sqrt(static_cast<double>(count)) / 16) : 1;
  };
  return reals;
}

/// One sum of a convolution with weights of a byte, which is exact in integers and far quicker
/// there. Empty for an input of another type, and where an explanation watches what is read.
inline std::optional<double> real_sum_of_codes(const ConvGeometry& geometry, const Operands& in,
                                               const Cell& cell) {
  const QuantParams& input = in[0].info().quant;
  const QuantParams& weights = in[1].info().quant;
  const ConvParams params{geometry, in[1].info().dtype, input.zero_point(), {}};
  std::optional<double> real;
  const auto add_up = [&](auto* codes, auto* taps) {
    if (codes != nullptr && taps != nullptr) {
      const std::int64_t sum =
          reference::sum_of_products(params, weights.zero_point(cell.channel), codes, taps, cell);
      real = static_cast<double>(sum) * widen(input.scale()) * widen(weights.scale(cell.channel));
    }
  };
  const auto with_taps = [&](auto* codes) {
    add_up(codes, in[1].plain<std::int8_t>());
    add_up(codes, in[1].plain<std::uint8_t>());
  };
  with_taps(in[0].plain<std::int8_t>());
  with_taps(in[0].plain<std::uint8_t>());
  with_taps(in[0].plain<std::int16_t>());
  with_taps(in[0].plain<std::uint16_t>());
  return real;
}

inline Result<PoolParams> real_pool_geometry(const Pool2d& op, const TensorInfo& input,
                                             const TensorInfo& output) {
  QNPU_LET(found, op.geometry(input));
  QNPU_LET(image, output_image(op.name(), output, found.output));
  found.output = image;
  found.count = op.count_include_pad ? PoolCount::image_and_padding : PoolCount::image;
  return found;
}

template <class Op>
Result<ResizeGeometry> real_resize_geometry(const Op& op, const TensorInfo& input,
                                            const TensorInfo& output) {
  QNPU_LET(found, ResizeGeometry::of(op, input));
  QNPU_TRY(found.check_output(op.name(), {output.dtype, {}, {}, input.layout}, output));
  return found;
}

/// Whether all of an output channel's weights share their scale.
inline bool has_column_scales(const TensorInfo& weights, const Filter& filter) {
  return !weights.quant.is_per_channel() ||
         (weights.quant.block() == 0 &&
          (weights.layout == Layout::hwim || channel_axis(weights) == filter.output_axis));
}

/// An integer bias without a scale counts in the product of the input's and the weights'.
inline double real_bias(const Operands& in, std::int64_t channel) {
  if (!in.has(2)) {
    return 0;
  }
  const bool has_unit = is_float(in[2].info().dtype) || !in[2].info().quant.empty();
  return in[2].real(channel) *
         (has_unit ? 1
                   : widen(in[0].info().quant.scale()) * widen(in[1].info().quant.scale(channel)));
}

}  // namespace detail

inline Result<Reals> reals_of(const Add& op, Inputs inputs, const TensorInfo& output) {
  const auto sum = [](double left, double right) { return left + right; };
  return detail::paired_reals(op.name(), inputs, output, sum, FloatOperation::add, op.activation);
}

inline Result<Reals> reals_of(const Sub& op, Inputs inputs, const TensorInfo& output) {
  const auto difference = [](double left, double right) { return left - right; };
  return detail::paired_reals(op.name(), inputs, output, difference, FloatOperation::subtract,
                              op.activation);
}

inline Result<Reals> reals_of(const Mul& op, Inputs inputs, const TensorInfo& output) {
  const auto product = [](double left, double right) { return left * right; };
  return detail::paired_reals(op.name(), inputs, output, product, FloatOperation::multiply,
                              op.activation);
}

inline Result<Reals> reals_of(const Relu& op, Inputs inputs, const TensorInfo& output) {
  return detail::mapped_reals(
      op.name(), inputs, output, [](double real) { return real; }, range_of(op.activation, output));
}

inline Result<Reals> reals_of(const Clip& op, Inputs inputs, const TensorInfo& output) {
  if (!(op.range.low <= op.range.high)) {
    return invalid(op.name(), "the bounds {} and {} are not a range", op.range.low, op.range.high);
  }
  return detail::mapped_reals(
      op.name(), inputs, output, [](double real) { return real; }, op.range);
}

inline Result<Reals> reals_of(const LeakyRelu& op, Inputs inputs, const TensorInfo& output) {
  return detail::mapped_reals(op.name(), inputs, output, [op](double real) {
    return detail::leaky_relu_of(real, detail::widen(op.alpha));
  });
}

inline Result<Reals> reals_of(const Sigmoid& op, Inputs inputs, const TensorInfo& output) {
  return detail::mapped_reals(op.name(), inputs, output,
                              [](double real) { return 1 / (1 + std::exp(-real)); });
}

inline Result<Reals> reals_of(const Tanh& op, Inputs inputs, const TensorInfo& output) {
  return detail::mapped_reals(op.name(), inputs, output,
                              [](double real) { return std::tanh(real); });
}

inline Result<Reals> reals_of(const HardSwish& op, Inputs inputs, const TensorInfo& output) {
  return detail::mapped_reals(op.name(), inputs, output,
                              [](double real) { return detail::hard_swish_of(real, 0); });
}

inline Result<Reals> reals_of(const Softmax& op, Inputs inputs, const TensorInfo& output) {
  QNPU_TRY(check_elementwise(op.name(), inputs[0], output));
  const auto fill = [depth = output.shape.last(), beta = detail::widen(op.beta)](
                        const Operands& in, Interval range, double* results) {
    double largest = 0;
    double sum = 0;
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      if (const std::int64_t first = i - i % depth; i == first || i == range.begin) {
        largest = in[0].real(first) * beta;
        sum = 0;
        for (std::int64_t k = first; k < first + depth; ++k) {
          largest = detail::larger(largest, in[0].real(k) * beta);
        }
        for (std::int64_t k = first; k < first + depth; ++k) {
          sum += std::exp(in[0].real(k) * beta - largest);
        }
      }
      *results++ = std::exp(in[0].real(i) * beta - largest) / sum;
    }
  };
  return Reals{fill}.with_margin(is_float(output.dtype) ? summation_margin(output.shape.last())
                                                        : 1);
}

inline Result<Reals> reals_of(const Mean& op, Inputs inputs, const TensorInfo& output) {
  return reals_of(Reduce{ReduceKind::integer_mean, op.axes, op.keep_dims}, inputs, output)
      .in(op.name());
}

inline Result<Reals> reals_of(const Concat& op, Inputs inputs, const TensorInfo& output) {
  QNPU_LET(shape, op.joined_shape(inputs));
  QNPU_TRY(check_same_shape(op.name(), "the output", output.shape, shape));
  QNPU_LET(along, detail::check_pieces(op.name(), op.axis, "an input", inputs, output));
  const auto real = [axis = along, width = shape.product(along, shape.rank())](
                        const Operands& in, std::int64_t position) {
    std::int64_t offset = position % width;
    for (std::size_t i = 0;; ++i) {
      const Shape& piece = in[i].info().shape;
      const std::int64_t own = piece.product(axis, piece.rank());
      if (offset < own) {
        return in[i].real(position / width * own + offset);
      }
      offset -= own;
    }
  };
  return Reals::each(real).rounded_once(output);
}

inline Result<Reals> reals_of(const Pool2d& op, Inputs inputs, const TensorInfo& output) {
  QNPU_LET(found, detail::real_pool_geometry(op, inputs[0], output));
  const auto real = [params = found, kind = op.kind](const Operands& in, std::int64_t position) {
    const Cell cell = cell_at(params.output, position);
    const reference::PoolWindow window = reference::pool_window(params, cell.row, cell.column);
    double sum = 0;
    double largest = -std::numeric_limits<double>::infinity();
    for (std::int64_t row = window.rows.begin; row < window.rows.end; ++row) {
      for (std::int64_t column = window.columns.begin; column < window.columns.end; ++column) {
        const double value = in[0].real(params.input.offset(cell.item, row, column, cell.channel));
        sum += value;
        largest = detail::larger(largest, value);
      }
    }
    const auto count = static_cast<double>(detail::larger<std::int64_t>(window.count, 1));
    return kind == PoolKind::maximum ? largest : sum / count;
  };
  const Reals reals = Reals::each(real, range_of(op.activation, output));
  const std::int64_t cells = detail::smaller(op.window.area(), found.input.size().area());
  return op.kind == PoolKind::maximum ? reals.rounded_once(output)
                                      : reals.with_margin_of_input(summation_margin(cells), output);
}

inline Result<Reals> reals_of(const ResizeBilinear& op, Inputs inputs, const TensorInfo& output) {
  QNPU_LET(found, detail::real_resize_geometry(op, inputs[0], output));
  const Reals reals = Reals::each([geometry = found](const Operands& in, std::int64_t position) {
    const Cell cell = cell_at(geometry.output, position);
    const auto rows = geometry.rows.true_taps(cell.row);
    const auto columns = geometry.columns.true_taps(cell.column);
    const auto across = [&](std::int64_t row) {
      const auto at = [&](std::int64_t column) {
        return in[0].real(geometry.input.offset(cell.item, row, column, cell.channel));
      };
      return at(columns.lower) * (1 - columns.fraction) + at(columns.upper) * columns.fraction;
    };
    // A sum starts from 0, so that it is never -0.
    return 0 + across(rows.lower) * (1 - rows.fraction) + across(rows.upper) * rows.fraction;
  });
  // Engines find a pixel's place in float32, so its error grows with the image.
  const auto extents = static_cast<double>(found.input.height + found.input.width);
  return reals.with_margin_of_input(1 + extents / 4, output);
}

inline Result<Reals> reals_of(const ResizeNearest& op, Inputs inputs, const TensorInfo& output) {
  QNPU_LET(found, detail::real_resize_geometry(op, inputs[0], output));
  const auto real = [cells = NearestParams{found}](const Operands& in, std::int64_t position) {
    return in[0].real(cells.source(in, position).position);
  };
  return Reals::each(real).rounded_once(output);
}

inline Result<Reals> reals_of(const MatMul& op, Inputs inputs, const TensorInfo& output) {
  QNPU_LET(found, op.geometry(inputs[0], inputs[1]));
  QNPU_TRY(check_same_shape(op.name(), "the output", output.shape, found.output()));
  if (!op.multipliers.empty()) {
    return invalid(op.name(), "in double it takes no multipliers");
  }
  const auto sum = [geometry = found](const Operands& in, std::int64_t position, bool of_sizes) {
    const MatMulGeometry::Lines at = geometry.lines_at(position);
    return detail::real_dot(in[0], at.left, geometry.left.depth_stride, in[1], at.right,
                            geometry.right.depth_stride, geometry.left.depth, of_sizes);
  };
  return detail::reals_of_sums(sum, found.left.depth, output, range_of(Activation::none));
}

template <class Op, class = std::enable_if_t<
                        is_one_of<Op, Conv2d, DepthwiseConv2d, TransposeConv2d, FullyConnected>>>
Result<Reals> reals_of(const Op& op, Inputs inputs, const TensorInfo& output) {
  QNPU_LET(found, geometry_for(op, inputs[0], inputs[1], output));
  const TensorInfo bias = input_at(inputs, 2);
  if (!op.multipliers.empty() ||
      (!is_absent(bias) && bias.shape.elements() != found.filter.outputs)) {
    return invalid(op.name(), "in double it takes no multipliers, and one bias a channel");
  }
  const bool has_sum_scales =
      !inputs[0].quant.is_per_channel() && detail::has_column_scales(inputs[1], found.filter);
  if (!has_sum_scales && !is_absent(bias) && !is_float(bias.dtype) && bias.quant.empty()) {
    return invalid(op.name(), "the bias needs a scale, since a channel's products have several");
  }
  const bool has_codes = has_sum_scales && is_8_bit(inputs[1].dtype);
  const auto real = [geometry = found, has_codes](const Operands& in, std::int64_t position,
                                                  bool of_sizes) {
    const Cell cell = cell_at(geometry.output, position);
    if (const std::optional<double> exact =
            has_codes && !of_sizes ? detail::real_sum_of_codes(geometry, in, cell) : std::nullopt) {
      return *exact + detail::real_bias(in, cell.channel);
    }
    double sum = 0;
    reference::for_each_tap(geometry, cell, [&](std::int64_t pixel, std::int64_t tap) {
      sum += detail::real_dot(in[0], pixel, geometry.input.channel_stride(), in[1], tap,
                              geometry.filter.input_stride, pixel < 0 ? 0 : geometry.filter.inputs,
                              of_sizes);
    });
    const double offset = detail::real_bias(in, cell.channel);
    return sum + (of_sizes ? std::abs(offset) : offset);
  };
  Reals reals =
      detail::reals_of_sums(real, found.filter.depth(), output, range_of(op.activation, output));
  // A quantized group has the usual margin.
  return has_codes && is_8_bit(inputs[0].dtype) ? reals.with_margin(1) : reals;
}

}  // namespace qnpu
