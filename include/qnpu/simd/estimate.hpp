// Cheap estimates of an 8-bit result, and the test that tells when one can be trusted.
//
// An estimate is a number in 16.16 fixed point whose whole part is the code, less `origin`. It is
// made to lie above the exact value by less than a window, so where its fraction is at least that
// window the two have the same whole part. About one lane in 8,000 is nearer to a tie than that,
// and its packet of lanes is computed exactly instead.
#pragma once

#include <cstdint>

#include "qnpu/simd/packed_stage.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

/// All of int8 needs no clamp beyond a saturating pack.
constexpr bool is_all_of_int8(Bounds bounds) {
  return bounds.low == -128 && bounds.high == 127;
}

/// The code that a whole part of 0 stands for. A pack to int8 then clamps at the lower bound.
constexpr std::int32_t origin_of(Bounds bounds) {
  return bounds.low + 128;
}

/// Exceeds the error of `FloatEstimate` and of the engine's own float steps, in units of 2^-16.
/// Steps that are not clamped are under 2^24 units, so the input and the factor are each off by
/// less than 1, and the offset, the product, the sum and the conversion by at most 1/2. Where the
/// engine itself rounds twice in float32, its input and the offset add no error.
inline constexpr std::int32_t float_estimate_error = 4;
inline constexpr std::int32_t float_estimate_window = 2 * float_estimate_error;

/// With a larger one, ties are too rare to cost much.
inline constexpr int largest_simple_denominator = 1024;

/// For a value that fits int32.
constexpr double nearest_whole(double value) {
  return static_cast<std::int32_t>(value < 0 ? value - 0.5 : value + 0.5);
}

struct Fraction {
  int numerator = 0;
  int denominator = 0;
};

/// The convergents of the continued fraction of a value from 0 to 1, by Euclid's algorithm. They
/// fall on either side of it in turn, and `remainder` is `|value * denominator - numerator|` for
/// the later one.
struct Convergents {
  double remainder;
  double divisor = 1;
  Fraction earlier{1, 0};
  Fraction later{0, 1};

  /// The next term, or `most` where that is less.
  constexpr int term(int most) const {
    return divisor >= remainder * most ? most : static_cast<int>(divisor / remainder);
  }

  /// Less than the whole term gives a fraction between `earlier` and the next convergent.
  constexpr void advance(int times) {
    *this = {divisor - times * remainder,
             remainder,
             later,
             {earlier.numerator + times * later.numerator,
              earlier.denominator + times * later.denominator}};
  }
};

/// The denominator of a simple fraction that is `value` but for float32's rounding, or else 0.
constexpr int simple_denominator(double value) {
  if (value < 0.5 / largest_simple_denominator || value > 0x1p16) {
    return 0;
  }
  for (Convergents fractions{value - static_cast<std::int32_t>(value)};
       fractions.later.denominator <= largest_simple_denominator;
       fractions.advance(fractions.term(65536))) {
    if (fractions.remainder <= value * fractions.later.denominator * 0x1p-22) {
      return fractions.later.denominator;
    }
  }
  return 0;
}

/// A stage as `floor(accumulator * slope + offset)` in real numbers, before the zero point.
struct RealAffine {
  double slope = 0;
  double offset = 0;
  double negative_offset = 0;

  /// Not for `preshift16`, which is not affine. The float schemes also round on the way.
  static constexpr RealAffine of(const PackedStage& stage, const PackedMultiplier& multiplier) {
    if (stage.in_floats() || multiplier.factor == 0) {
      return {detail::widen(detail::bit_cast<float>(multiplier.factor)), 0.5, 0.5};
    }
    const double unit = detail::two_to_the(-32 - multiplier.shift);
    return {multiplier.factor * detail::two_to_the(multiplier.lift - 32 - multiplier.shift),
            static_cast<double>(multiplier.bias) * unit,
            static_cast<double>(multiplier.negative_bias) * unit};
  }

  /// The same 8-bit results, for an estimate that will serve `elements` accumulators. A slope near
  /// a fraction m/n puts one result in n at a tie. Where all those of a sign go the same way, this
  /// formula passes midway between them and their neighbours, so that none is in doubt.
  static constexpr RealAffine clear_of_ties(const PackedStage& stage,
                                            const PackedMultiplier& multiplier,
                                            std::int64_t elements) {
    const RealAffine affine = of(stage, multiplier);
    // With a longer shift, the sums below would have more digits than a double.
    const bool applies = elements >= tuning::elementwise::estimate_elements && !stage.in_floats() &&
                         multiplier.shift <= 9;
    const int parts = applies ? simple_denominator(affine.slope) : 0;
    if (parts == 0) {
      return affine;
    }
    const double numerator = nearest_whole(affine.slope * parts);
    const double drift = affine.slope * parts - numerator;
    // From here on, both formulas are clamped.
    const double last = nearest_whole(258 / affine.slope) + 1;
    // Which of a step's parts the offset and the drift reach; -1 if that is not always the same.
    const auto part_of = [&](double start, double step) {
      const double nearest = start * parts + step;
      const double furthest = start * parts + step * last;
      const int part = static_cast<int>(nearest);
      const bool stays = nearest >= 0 && furthest >= part && furthest < part + 1 && part < parts;
      return stays ? part : -1;
    };
    const int part = part_of(affine.offset, drift);
    const int negative_part = part_of(affine.negative_offset, -drift);
    if (part < 0 || negative_part < 0) {
      return affine;
    }
    return {numerator / parts, (part + 0.5) / parts, (negative_part + 0.5) / parts};
  }
};

/// `value * factor + offset`, in float32. The default is 0, which is never trusted.
struct FloatEstimate {
  float factor = 0;
  float offset = 0;
  /// In place of `offset` for a negative value.
  float negative_offset = 0;

  static constexpr FloatEstimate of(const RealAffine& affine, std::int32_t zero_point,
                                    Bounds bounds) {
    if (affine.slope > 0x1p100 || affine.slope < -0x1p100 ||
        bounds.clamp(zero_point) != zero_point) {
      return {};
    }
    const double base = (zero_point - origin_of(bounds)) * 65536.0 + float_estimate_error;
    return {static_cast<float>(affine.slope * 65536),
            static_cast<float>(affine.offset * 65536 + base),
            static_cast<float>(affine.negative_offset * 65536 + base)};
  }
};

}  // namespace qnpu::simd
