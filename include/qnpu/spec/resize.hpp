// resize_bilinear and resize_nearest. Both work on the codes, whatever the scales say.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/spec/image.hpp"
#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

/// Where the output's cells lie in the input, along one axis.
struct ResizeAxis {
  std::int64_t input = 0;
  std::int64_t output = 0;
  bool align_corners = false;
  bool half_pixel_centers = false;

  /// With aligned corners the ratio is that of the distances from the first cell to the last.
  constexpr std::int64_t dropped() const { return align_corners && output > 1 ? 1 : 0; }
  constexpr float scale() const {
    return detail::over(detail::to_float(input - dropped()), detail::to_float(output - dropped()));
  }
  constexpr std::int64_t inside(std::int64_t cell) const {
    return detail::clamped<std::int64_t>(cell, 0, input - 1);
  }

  /// The two cells around a place, and how far that lies beyond the first.
  template <class Fraction>
  struct Taps {
    std::int64_t lower = 0;
    std::int64_t upper = 0;
    Fraction fraction = 0;
  };

  /// With the ratio and the fraction in units of 1/1024. Where the rounded ratio leads beyond the
  /// image, and TFLite reads beyond it, this takes the last cell.
  constexpr Taps<std::int32_t> taps_in_q10(std::int64_t cell) const {
    const std::int64_t cells = output - dropped();
    const std::int64_t ratio = (1024 * (input - dropped()) + cells / 2) / cells;
    const std::int64_t place =
        detail::larger<std::int64_t>(cell * ratio + (half_pixel_centers ? ratio / 2 - 512 : 0), 0);
    return {inside(place / 1024), inside((place + 1023) / 1024),
            static_cast<std::int32_t>(place % 1024)};
  }

  /// The fraction is negative before the first cell.
  constexpr Taps<float> taps_in_float(std::int64_t cell) const {
    using namespace detail;
    const float place = half_pixel_centers ? minus(times(plus(to_float(cell), 0.5F), scale()), 0.5F)
                                           : times(to_float(cell), scale());
    const std::int64_t lower = inside(round_real(place, Direction::floor));
    return {lower, inside(-round_real(-place, Direction::floor)), minus(place, to_float(lower))};
  }

  constexpr Taps<double> true_taps(std::int64_t cell) const {
    const double half = half_pixel_centers ? 0.5 : 0;
    const double ratio =
        static_cast<double>(input - dropped()) / static_cast<double>(output - dropped());
    const double place = (static_cast<double>(cell) + half) * ratio - half;
    const std::int64_t below = round_real(place, Direction::floor);
    return {inside(below), inside(below + 1), place - static_cast<double>(below)};
  }

  constexpr std::int64_t nearest(std::int64_t cell) const {
    using namespace detail;
    const float place = times(plus(to_float(cell), half_pixel_centers ? 0.5F : 0.0F), scale());
    return inside(round_real(place, align_corners ? Direction::nearest_away : Direction::floor));
  }
};

struct ResizeGeometry {
  Image input;
  Image output;
  ResizeAxis rows;
  ResizeAxis columns;

  template <class Op>
  static constexpr Result<ResizeGeometry> of(const Op& op, const TensorInfo& tensor) {
    QNPU_LET(image, image_of(op.name(), "the input", tensor));
    QNPU_TRY(check_positive("size", op.size).in(op.name()));
    if (image.height == 0 || image.width == 0) {
      return invalid(op.name(), "the input is {}x{}, and has nothing to resize", image.height,
                     image.width);
    }
    const Image resized{image.batch, op.size.height, op.size.width, image.channels, image.is_nchw};
    QNPU_TRY(check_shape(op.name(), "the output", resized.shape()));
    if (!detail::fits<std::int32_t>(detail::larger(image.height, image.width))) {
      return overflowed(op.name(), "the input is {}x{}, and the limit is 2^31", image.height,
                        image.width);
    }
    return ResizeGeometry{image,
                          resized,
                          {image.height, resized.height, op.align_corners, op.half_pixel_centers},
                          {image.width, resized.width, op.align_corners, op.half_pixel_centers}};
  }

  constexpr Status check_output(const char* subject, const TensorInfo& from,
                                const TensorInfo& to) const {
    QNPU_TRY(check_dtype(subject, "the output", to.dtype, from.dtype));
    QNPU_TRY(
        check_same_layout(subject, {from.dtype, {}, {}, layout_or(from.layout, Layout::nhwc)}, to));
    return check_same_shape(subject, "the output", to.shape, output.shape());
  }
};

struct BilinearParams : ResizeGeometry {
  enum class Form : std::uint8_t {
    q10,       ///< integer weights of 10 bits an axis, and ties away from zero
    q10_up,    ///< the same with ties up
    in_float,  ///< float32 weights and sums; then 0.5 is added and the fraction cut off
  };
  Form form = Form::q10;
  Bounds bounds;

  /// Calls `add(code, row_weight, column_weight)` for the four taps, in the order of TFLite's sum.
  template <class Fraction, class Add>
  void for_each_tap(const Elements& codes, const Cell& cell, const ResizeAxis::Taps<Fraction>& row,
                    const ResizeAxis::Taps<Fraction>& column, Fraction one, Add add) const {
    const auto rest = [one](Fraction fraction) {
      if constexpr (std::is_integral_v<Fraction>) {
        return one - fraction;
      } else {
        return detail::minus(one, fraction);
      }
    };
    for (const bool right : {false, true}) {
      for (const bool below : {false, true}) {
        add(codes[input.offset(cell.item, below ? row.upper : row.lower,
                               right ? column.upper : column.lower, cell.channel)],
            below ? row.fraction : rest(row.fraction),
            right ? column.fraction : rest(column.fraction));
      }
    }
  }

  Step step(const Operands& in, std::int64_t position) const {
    using namespace detail;
    const Cell cell = cell_at(output, position);
    if (form == Form::in_float) {
      float sum = 0;
      for_each_tap(in[0], cell, rows.taps_in_float(cell.row), columns.taps_in_float(cell.column),
                   1.0F, [&](std::int64_t code, float down, float across) {
                     sum = plus(sum, times(times(to_float(code), down), across));
                   });
      return Step::of_code(round_real(plus(sum, 0.5F), Direction::toward_zero), 0, bounds);
    }
    Step step = Step::of_code(0, 0, bounds);
    for_each_tap(in[0], cell, rows.taps_in_q10(cell.row), columns.taps_in_q10(cell.column),
                 std::int32_t{1024},
                 [&](std::int64_t code, std::int32_t down, std::int32_t across) {
                   step.sum += code * down * across;
                 });
    step.has_sum = true;
    step.divisor = power_of_two(20);
    step.unclamped = shift_right(
        step.sum, 20, form == Form::q10 ? Direction::nearest_away : Direction::nearest_up);
    return step;
  }

  double real(const Operands& in, std::int64_t position) const {
    const Cell cell = cell_at(output, position);
    double sum = 0;
    for_each_tap(in[0], cell, rows.true_taps(cell.row), columns.true_taps(cell.column), 1.0,
                 [&](std::int64_t code, double down, double across) {
                   sum += static_cast<double>(code) * down * across;
                 });
    const QuantParams& own = in[0].info().quant;
    return (sum - own.zero_point()) * detail::widen(own.scale());
  }

  template <class Visit>
  void for_each_rescale(const Operands& /*in*/, Visit /*visit*/) const {}
};

struct NearestParams : ResizeGeometry {
  Source source(const Operands& /*in*/, std::int64_t position) const {
    const Cell cell = cell_at(output, position);
    return {input.offset(cell.item, rows.nearest(cell.row), columns.nearest(cell.column),
                         cell.channel)};
  }
  static constexpr Exact real = {};
};

struct ResizeBilinear {
  /// Of the output.
  Size2 size = {};
  bool align_corners = false;
  bool half_pixel_centers = false;

  static constexpr const char* name() { return "resize_bilinear"; }
  static constexpr Signature signature = {
      ports::coded_input, ports::coded_output, {"q10 q10_up in_float", ""}};
  template <class List>
  void attributes(List& list) {
    list.required("size", size);
    list.optional("align_corners", align_corners);
    list.optional("half_pixel_centers", half_pixel_centers);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 4; }

  constexpr Result<Shape> output_shape(const TensorInfo& input) const {
    QNPU_LET(geometry, ResizeGeometry::of(*this, input));
    return geometry.output.shape();
  }

  constexpr Result<BilinearParams> derive(const TensorInfo& input, const TensorInfo& output,
                                          const Engine& engine) const {
    QNPU_LET(geometry, ResizeGeometry::of(*this, input));
    QNPU_TRY(geometry.check_output(name(), input, output));
    if (align_corners && half_pixel_centers) {
      return invalid(name(), "align_corners and half_pixel_centers cannot both be set");
    }
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, input.dtype));
    return BilinearParams{geometry, rule.as<BilinearParams::Form>(), bounds_of(output.dtype)};
  }
};

struct ResizeNearest {
  /// Of the output.
  Size2 size = {};
  bool align_corners = false;
  bool half_pixel_centers = false;

  static constexpr const char* name() { return "resize_nearest"; }
  static constexpr Signature signature = {ports::any_input, ports::any_output, {"in_float", ""}};
  template <class List>
  void attributes(List& list) {
    list.required("size", size);
    list.optional("align_corners", align_corners);
    list.optional("half_pixel_centers", half_pixel_centers);
  }
  static constexpr std::int64_t terms(Inputs /*inputs*/) { return 1; }

  constexpr Result<Shape> output_shape(const TensorInfo& input) const {
    QNPU_LET(geometry, ResizeGeometry::of(*this, input));
    return geometry.output.shape();
  }

  constexpr Result<NearestParams> derive(const TensorInfo& input, const TensorInfo& output,
                                         const Engine& engine) const {
    QNPU_LET(geometry, ResizeGeometry::of(*this, input));
    QNPU_TRY(geometry.check_output(name(), input, output));
    QNPU_TRY(choose_rule(engine, name(), signature.words, input.dtype).status());
    return NearestParams{geometry};
  }
};

}  // namespace qnpu
