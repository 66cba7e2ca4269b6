// Whether a layer takes Winograd's method, and with which squares. Costs are in int16 products of
// one batch. They were fitted to the times of 6,000 random layers with each choice forced.
#pragma once

#include <cstdint>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/kernels/gemm/plan_fold.hpp"
#include "qnpu/kernels/gemm/plan_passes.hpp"
#include "qnpu/kernels/gemm/plan_weight_bounds.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// In double, since a cost need not fit int64.
template <class... Factors>
constexpr double product_of(Factors... factors) {
  return (static_cast<double>(factors) * ...);
}

/// One axis of a layer, over all its passes.
struct WinogradAxis {
  std::int64_t passes = 1;
  /// Of one pass.
  std::int64_t outputs = 0;
  std::int64_t subfilters = 1;
  /// The points that a square has beyond its side, in each subfilter and pass, added up.
  std::int64_t extra_points = 0;

  constexpr std::int64_t points(std::int64_t side) const {
    return passes * subfilters * side + extra_points;
  }
};

/// It has no outputs where the method does not apply.
constexpr WinogradAxis winograd_axis(const ConvGeometry& geometry, std::int64_t Size2::*along) {
  const std::int64_t taps = geometry.filter.size.*along;
  const std::int64_t stride = geometry.stride.*along;
  const std::int64_t outputs = geometry.output.size().*along;
  if (taps < 2 * stride || geometry.dilation.*along != 1) {
    return {};
  }
  // The passes of a transposed convolution share out its taps.
  if (geometry.is_transposed) {
    return {stride, taps <= 3 * stride ? outputs / stride : 0, 1, taps - stride};
  }
  const simd::GemmAxis axis = forward_axis(outputs, taps, stride, 1, 0);
  return {1, outputs, axis.subfilters(), axis.subfilters() * (axis.has_third_taps() ? 2 : 1)};
}

/// What a group costs without the method. About half of the taps in the padding are skipped.
constexpr double plain_cost(const simd::GemmLayer& layer) {
  const ConvGeometry& geometry = layer.params.geometry;
  // A transposed convolution has the windows of a plain one from its output to its input.
  const Size2 windows = (geometry.is_transposed ? geometry.input : geometry.output).size();
  const Size2 image = (geometry.is_transposed ? geometry.output : geometry.input).size();
  const auto meetings = [&](std::int64_t Size2::*along, std::int64_t padding) {
    return forward_axis(windows.*along, geometry.filter.size.*along, geometry.stride.*along, 1,
                        padding)
        .meetings(image.*along);
  };
  const double taps = (product_of(windows.area(), geometry.filter.size.area()) +
                       product_of(meetings(&Size2::height, geometry.padding.top),
                                  meetings(&Size2::width, geometry.padding.left))) /
                      2;
  double window = product_of(window_products(layer, simd::Operands::int16));
  if (layer.tier.pairs_bytes()) {
    window = smaller(window, product_of(window_products(layer, simd::Operands::split_weights),
                                        tuning::conv::split_step_quarters / 4.0));
  }
  const simd::GemmPass pass = describe_pass(layer, 0);
  return taps * product_of(geometry.output.batch, window) /
         product_of(pass.rows.taps, pass.columns.taps);
}

constexpr std::int64_t squares_of(const ConvGeometry& geometry, WinogradAxis rows,
                                  WinogradAxis columns, std::int64_t side) {
  return geometry.output.batch * divide_up(rows.outputs, side) * divide_up(columns.outputs, side);
}

/// What a group costs with squares of that side.
constexpr double winograd_cost(const simd::GemmLayer& layer, WinogradAxis rows,
                               WinogradAxis columns, std::int64_t side) {
  const std::int64_t steps = divide_up(layer.params.geometry.filter.inputs, 2);
  const std::int64_t batches = layer.slots_per_group / layer.tier.lanes;
  const std::int64_t squares = squares_of(layer.params.geometry, rows, columns, side);
  const std::int64_t passes = rows.passes * columns.passes;
  const std::int64_t transforms =
      rows.subfilters * columns.subfilters * divide_up(steps, layer.tier.lanes) + batches;
  const double weights = product_of(rows.points(side), columns.points(side), steps, batches);
  const double uses = product_of(squares + (layer.runs_once ? tuning::conv::weight_transform : 0)) +
                      product_of(side, side) / tuning::conv::cells_per_weight_load;
  return weights * uses +
         product_of(passes, squares, transforms, side * side * tuning::conv::cell_transform) +
         product_of(passes, divide_up(squares, simd::winograd_strip_squares), divide_up(batches, 2),
                    tuning::conv::winograd_strip);
}

/// Beside byte dot products, a point and its transforms cost as much as three taps.
constexpr bool squares_beat_bytes(const simd::GemmLayer& layer, WinogradAxis rows,
                                  WinogradAxis columns) {
  const ConvGeometry& geometry = layer.params.geometry;
  const Filter& filter = geometry.filter;
  const std::int64_t points = rows.points(4) * columns.points(4);
  const std::int64_t squares = squares_of(geometry, rows, columns, 4);
  const bool is_cached = 2 * points * filter.inputs * filter.outputs <= tuning::l2_bytes;
  // Bytes of few outputs are folded instead.
  return filter.inputs >= tuning::conv::inputs_beside_bytes &&
         geometry.outputs_per_group() > layer.tier.lanes &&
         squares >= tuning::conv::squares_beside_bytes &&
         product_of(3, points, larger(squares, is_cached ? 0 : tuning::conv::uncached_squares)) <=
             product_of(geometry.output.batch, rows.outputs, columns.outputs, filter.size.area());
}

/// Which squares would save work, if they are exact.
struct PayingSquares {
  bool of_two = false;
  bool of_four = false;
};

constexpr PayingSquares paying_squares(const simd::GemmLayer& layer) {
  const ConvGeometry& geometry = layer.params.geometry;
  // The offsets of a strip's transformed inputs must fit int32.
  const bool is_too_deep = geometry.filter.depth() > power_of_two(20);
  if (layer.tier.least_winograd_side == 0 || is_too_deep ||
      geometry.filter.inputs < tuning::conv::winograd_inputs ||
      (layer.runs_once && geometry.output.batch * geometry.output.size().area() <
                              tuning::conv::winograd_once_pixels)) {
    return {};
  }
  const WinogradAxis rows = winograd_axis(geometry, &Size2::height);
  const WinogradAxis columns = winograd_axis(geometry, &Size2::width);
  if (smaller(rows.outputs, columns.outputs) < 2) {
    return {};
  }
  if (layer.tier.narrow_operands == simd::Operands::bytes) {
    return {false, squares_beat_bytes(layer, rows, columns)};
  }
  const double plain = plain_cost(layer);
  const double by_two = winograd_cost(layer, rows, columns, 2);
  // Squares of 2x2 are only for passes of 3x3 taps.
  const bool two_pay =
      geometry.filter.size.area() == 9 * rows.passes * columns.passes && by_two < plain;
  return {two_pay, winograd_cost(layer, rows, columns, 4) < (two_pay ? by_two : plain)};
}

/// The side of the squares with which Winograd's method is exact for a layer of bytes and saves
/// the most work, or else 0.
inline std::int64_t winograd_side_for(const simd::GemmLayer& layer, const AnyConstView& weights) {
  const PayingSquares paying = paying_squares(layer);
  if (!paying.of_two && !paying.of_four) {
    return 0;
  }
  // Codes are packed as they are, with their zero point.
  const std::int64_t largest_code = is_signed(layer.input_dtype) ? 128 : 255;
  const std::int64_t largest_weight = weight_reach(layer.params, weights.quant).largest_magnitude;
  const auto sums_fit = [&](int bits) {
    return largest_code * layer.params.geometry.filter.depth() * largest_weight <
               power_of_two(bits) ||
           largest_code * largest_weight_sum(layer.params, weights) < power_of_two(bits);
  };
  // Squares of 4x4 grow the weights by up to 144, and leave sums six bits short. Those of 2x2
  // leave them two bits short.
  if (paying.of_four && 144 * largest_weight <= highest<std::int16_t> && sums_fit(25)) {
    return 4;
  }
  return paying.of_two && sums_fit(29) ? 2 : 0;
}

}  // namespace qnpu::detail
