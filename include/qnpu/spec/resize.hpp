// resize_bilinear and resize_nearest. Both work on the codes, whatever the scales say.
#pragma once

#include <cstdint>
#include <numeric>
#include <type_traits>

#include "qnpu/spec/image.hpp"
#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

/// How a nearest resize computes a cell's place.
enum class NearestForm : std::uint8_t {
  in_float,
  q16,  ///< by a ratio with 16 bits after the point, raised by one; it has no option
  exact,
};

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

  /// With the place in float32, and the fraction in units of 1/2048.
  constexpr Taps<std::int32_t> taps_in_q11(std::int64_t cell) const {
    using namespace detail;
    const float start = half_pixel_centers ? minus(times(0.5F, scale()), 0.5F) : 0;
    const float place =
        clamped(plus(times(to_float(cell), scale()), start), 0.0F, to_float(input - 1));
    const std::int64_t lower = inside(round_real(place, Direction::floor));
    const float fraction = times(minus(place, to_float(lower)), 2048.0F);
    return {lower, inside(lower + 1),
            static_cast<std::int32_t>(round_real(fraction, Direction::nearest_even))};
  }

  /// A place is `(cell x step + offset) / unit`, in the lowest terms: TOSA's `scale` and `offset`.
  struct Ratio {
    std::int64_t unit = 1;
    std::int64_t step = 0;
    std::int64_t offset = 0;
  };

  constexpr Ratio ratio() const {
    const std::int64_t to = output - dropped();
    const std::int64_t from = input - dropped();
    const std::int64_t offset = half_pixel_centers ? from - to : 0;
    const std::int64_t common = std::gcd(2 * std::gcd(from, to), offset);
    return {2 * to / common, 2 * from / common, offset / common};
  }

  /// With the fraction in the units of `ratio`.
  constexpr Taps<std::int32_t> exact_taps(std::int64_t cell) const {
    const Ratio own = ratio();
    const std::int64_t place = detail::larger<std::int64_t>(cell * own.step + own.offset, 0);
    return {inside(place / own.unit), inside(place / own.unit + 1),
            static_cast<std::int32_t>(place % own.unit)};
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

  constexpr std::int64_t nearest(std::int64_t cell,
                                 NearestForm form = NearestForm::in_float) const {
    using namespace detail;
    if (form == NearestForm::q16) {
      return inside(saturating_multiply(cell, input * 65536 / output + 1) / 65536);
    }
    if (form == NearestForm::exact) {
      const std::int64_t to = output - dropped();
      const std::int64_t halves =
          saturating_multiply(2 * cell + (half_pixel_centers ? 1 : 0), input - dropped());
      return inside(saturating_add(halves, align_corners ? to : 0) / (2 * to));
    }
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
    q10,            ///< integer weights of 10 bits an axis, and ties away from zero
    q10_up,         ///< the same with ties up
    in_float,       ///< float32 weights and sums; then 0.5 is added and the fraction cut off
    float_weights,  ///< the same, but each tap's two weights are multiplied first
    q11,            ///< integer weights of 11 bits an axis, and ties up
    exact,          ///< exact integer weights; then the stage divides by their sum
  };
  Form form = Form::q10;
  Bounds bounds;
  /// For `exact`.
  OutputStage stage = {};
  Multiplier multiplier = {};

  constexpr bool is_in_float() const {
    return form == Form::in_float || form == Form::float_weights;
  }

  /// For the other forms: the weight that stands for 1, and a cell's taps.
  constexpr std::int32_t unit(const ResizeAxis& axis) const {
    return form == Form::exact ? static_cast<std::int32_t>(axis.ratio().unit)
                               : (form == Form::q11 ? 2048 : 1024);
  }
  constexpr ResizeAxis::Taps<std::int32_t> taps(const ResizeAxis& axis, std::int64_t cell) const {
    return form == Form::exact
               ? axis.exact_taps(cell)
               : (form == Form::q11 ? axis.taps_in_q11(cell) : axis.taps_in_q10(cell));
  }

  /// Calls `add(code, row_weight, column_weight)` for the four taps, in the order of the form's
  /// sum.
  template <class Fraction, class Add>
  void for_each_tap(const Elements& codes, const Cell& cell, const ResizeAxis::Taps<Fraction>& row,
                    const ResizeAxis::Taps<Fraction>& column, Add add) const {
    const auto rest = [&]([[maybe_unused]] const ResizeAxis& axis, Fraction fraction) {
      if constexpr (std::is_integral_v<Fraction>) {
        return unit(axis) - fraction;
      } else {
        return detail::minus(Fraction{1}, fraction);
      }
    };
    for (const bool outer : {false, true}) {
      for (const bool inner : {false, true}) {
        const bool right = form == Form::float_weights ? inner : outer;
        const bool below = form == Form::float_weights ? outer : inner;
        add(codes[input.offset(cell.item, below ? row.upper : row.lower,
                               right ? column.upper : column.lower, cell.channel)],
            below ? row.fraction : rest(rows, row.fraction),
            right ? column.fraction : rest(columns, column.fraction));
      }
    }
  }

  Step step(const Operands& in, std::int64_t position) const {
    using namespace detail;
    const Cell cell = cell_at(output, position);
    if (is_in_float()) {
      float sum = 0;
      for_each_tap(in[0], cell, rows.taps_in_float(cell.row), columns.taps_in_float(cell.column),
                   [&](std::int64_t code, float down, float across) {
                     sum = plus(sum, form == Form::in_float
                                         ? times(times(to_float(code), down), across)
                                         : times(to_float(code), times(down, across)));
                   });
      return Step::of_code(round_real(plus(sum, 0.5F), Direction::toward_zero), 0, bounds);
    }
    Step step = Step::of_code(0, 0, bounds);
    for_each_tap(in[0], cell, taps(rows, cell.row), taps(columns, cell.column),
                 [&](std::int64_t code, std::int32_t down, std::int32_t across) {
                   step.sum += code * down * across;
                 });
    if (form == Form::exact) {
      return Step::rescaled(step.sum, multiplier, stage);
    }
    const int bits = form == Form::q11 ? 22 : 20;
    step.has_sum = true;
    step.divisor = power_of_two(bits);
    step.unclamped = shift_right(
        step.sum, bits, form == Form::q10 ? Direction::nearest_away : Direction::nearest_up);
    return step;
  }

  double real(const Operands& in, std::int64_t position) const {
    const Cell cell = cell_at(output, position);
    double sum = 0;
    for_each_tap(in[0], cell, rows.true_taps(cell.row), columns.true_taps(cell.column),
                 [&](std::int64_t code, double down, double across) {
                   sum += static_cast<double>(code) * down * across;
                 });
    const QuantParams& own = in[0].info().quant;
    return (sum - own.zero_point()) * detail::widen(own.scale());
  }

  template <class Visit>
  void for_each_rescale(const Operands& in, Visit visit) const {
    if (form == Form::exact) {
      const std::int64_t whole = std::int64_t{unit(rows)} * unit(columns);
      const DType dtype = in[0].info().dtype;
      visit(Rescale{multiplier, stage, whole * (highest_code(dtype) + 1),
                    1 / static_cast<double>(whole), !is_8_bit(dtype)});
    }
  }
};

struct NearestParams : ResizeGeometry {
  NearestForm form = NearestForm::in_float;

  Source source(const Operands& /*in*/, std::int64_t position) const {
    const Cell cell = cell_at(output, position);
    return {input.offset(cell.item, rows.nearest(cell.row, form),
                         columns.nearest(cell.column, form), cell.channel)};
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
      ports::coded_input, ports::coded_output, {"q10 q10_up in_float float_weights q11 exact", ""}};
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
    BilinearParams params{geometry, rule.as<BilinearParams::Form>(), bounds_of(output.dtype)};
    if (params.form == BilinearParams::Form::exact) {
      const std::int64_t down = geometry.rows.ratio().unit;
      const std::int64_t across = geometry.columns.ratio().unit;
      if (detail::larger(down, across) > 2048) {
        return invalid(name(),
                       "its weights count in {}ths and {}ths, and the engine {} allows 2048ths",
                       down, across, engine.name);
      }
      params.stage = {rule.rounding, 0, params.bounds, rule.formula};
      params.multiplier = quantize_multiplier(detail::over(1.0, static_cast<double>(down * across)),
                                              rule.multiplier);
    }
    return params;
  }
};

struct ResizeNearest {
  /// Of the output.
  Size2 size = {};
  bool align_corners = false;
  bool half_pixel_centers = false;

  static constexpr const char* name() { return "resize_nearest"; }
  static constexpr Signature signature = {
      ports::any_input, ports::any_output, {"in_float q16 exact", "plain"}};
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
    const bool is_plain = !align_corners && !half_pixel_centers;
    QNPU_LET(rule, choose_rule(engine, name(), signature.words, input.dtype, {is_plain}));
    return NearestParams{geometry, rule.as<NearestForm>()};
  }
};

}  // namespace qnpu
