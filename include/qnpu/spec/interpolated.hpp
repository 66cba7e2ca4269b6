// TFLite's int16 curves: tables of knots, with straight lines between them.
#pragma once

#include <cmath>
#include <cstdint>

#include "qnpu/quant/rounding.hpp"

namespace qnpu::reference {

/// About 65536 x sigmoid(i / 24). They are up to a few steps off that formula, so they were read
/// back from TFLite's int16 tanh at the knots.
inline constexpr std::uint16_t sigmoid_knots[256] = {
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794,
    41432, 42064, 42688, 43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443,
    48964, 49475, 49975, 50464, 50942, 51409, 51865, 52311, 52745, 53169, 53581, 53983, 54374,
    54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433, 57724, 58007, 58280, 58544,
    58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110, 61279,
    61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990,
    63090, 63186, 63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030,
    64090, 64148, 64204, 64257, 64308, 64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652,
    64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900, 64926, 64950, 64974, 64997, 65019,
    65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208, 65221, 65234,
    65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360,
    65367, 65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433,
    65438, 65442, 65445, 65449, 65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476,
    65479, 65481, 65483, 65485, 65488, 65489, 65491, 65493, 65495, 65497, 65498, 65500, 65501,
    65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513, 65514, 65515, 65516,
    65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
    65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529,
    65529, 65530, 65530, 65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532,
    65532, 65532, 65532, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65534, 65534,
    65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535};

/// The sigmoid's upper half with `16 + bits` fraction bits, `position / 2^bits` knots along.
constexpr std::int64_t along_sigmoid_knots(std::int64_t position, int bits, std::int64_t beyond) {
  const std::int64_t knot = position >> bits;
  if (knot >= 255) {
    return beyond << bits;
  }
  const std::int64_t rise = sigmoid_knots[knot + 1] - sigmoid_knots[knot];
  return (std::int64_t{sigmoid_knots[knot]} << bits) + rise * (position - (knot << bits));
}

constexpr std::int64_t interpolated_sigmoid(Multiplier multiplier, std::int32_t steps) {
  const std::int64_t position = qnpu::requantize(steps, multiplier, Rounding::single_round);
  const std::int64_t upper = along_sigmoid_knots(position < 0 ? -position : position, 9, 65534);
  const std::int64_t rounded = shift_right(upper, 10, Direction::nearest_up);
  return position < 0 ? 32768 - rounded : rounded;
}

/// tanh(x) = 2 sigmoid(2x) - 1.
constexpr std::int64_t interpolated_tanh(Multiplier multiplier, std::int32_t steps) {
  const std::int64_t position = qnpu::requantize(steps, multiplier, Rounding::single_round);
  const std::int64_t upper = along_sigmoid_knots(position < 0 ? -position : position, 8, 65535);
  const std::int64_t rounded = shift_right(upper, 8, Direction::nearest_up) - 32768;
  return position < 0 ? -rounded : rounded;
}

/// A function from int16 to int16, as 512 straight pieces.
struct Int16Curve {
  std::int16_t knots[513];

  /// Samples `function` at `input_scale x (code - zero_point)`. Each knot is moved by half the
  /// error in the middle of its piece.
  template <class Real, class Function>
  void fill(Real input_scale, std::int32_t zero_point, Real output_scale, Function function) {
    using namespace detail;
    const auto real = [](std::int64_t whole) { return static_cast<Real>(whole); };
    const auto nearest = [](Real value) { return round_real(value, Direction::nearest_away); };
    const Real codes_per_unit = over(
        real(65536), minus(times(output_scale, real(32767)), times(output_scale, real(-32768))));
    const auto codes_at = [&](Real value) { return times(function(value), codes_per_unit); };
    const Real first = times(input_scale, real(-32768 - zero_point));
    const Real last = times(input_scale, real(32767 - zero_point));
    const Real step = over(minus(last, first), real(512));
    const auto start_of = [&](int piece) { return plus(first, times(real(piece), step)); };
    for (int i = 0; i < 512; ++i) {
      const std::int64_t sample = nearest(codes_at(start_of(i)));
      const std::int64_t on_line =
          nearest(over(plus(codes_at(start_of(i + 1)), real(sample)), real(2)));
      const std::int64_t on_curve = nearest(codes_at(plus(start_of(i), over(step, real(2)))));
      knots[i] =
          saturate<std::int16_t>(sample - divide(on_line - on_curve, 2, Direction::nearest_away));
    }
    knots[512] = saturate<std::int16_t>(nearest(codes_at(last)));
  }

  /// The argument saturates to int16. A piece that rises by more than int16 holds wraps.
  constexpr std::int32_t operator()(std::int64_t argument) const {
    const std::int32_t position = detail::saturate<std::int16_t>(argument) + 32768;
    const std::int32_t base = knots[position / 128];
    const auto rise = static_cast<std::int16_t>(knots[position / 128 + 1] - base);
    return static_cast<std::int16_t>(base + ((rise * (position % 128) + 64) >> 7));
  }
};

struct SoftmaxTables {
  /// exp on [-10, 0].
  Int16Curve exp;
  /// 1 / (1 + x) on [0, 1].
  Int16Curve inverse;

  /// The precision changes two knots of the inverse.
  void fill(ScalePrecision precision) {
    precision == ScalePrecision::f64 ? fill_in<double>() : fill_in<float>();
  }

 private:
  template <class Real>
  void fill_in() {
    using namespace detail;
    const Real unit = over(Real{2}, Real{65535});
    exp.fill(over(Real{10}, Real{65535}), 32767, unit, [](Real value) {
      return opaque(static_cast<Real>(opaque(std::exp(opaque(static_cast<double>(value))))));
    });
    inverse.fill(over(Real{1}, Real{65535}), -32768, unit,
                 [](Real value) { return over(Real{1}, plus(Real{1}, value)); });
  }
};

}  // namespace qnpu::reference
