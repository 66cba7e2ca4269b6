// What the vector kernels of the unary operators take, where no table serves. Needs no xsimd.
#pragma once

#include <cstdint>

#include "qnpu/simd/packed_stage.hpp"
#include "qnpu/spec/unary.hpp"

namespace qnpu::simd {

/// `UnaryForm::rescale`, with a stage for each sign of the input.
struct PackedSlopes {
  struct Side {
    PackedStage stage;
    PackedMultiplier multiplier;
    /// The multiplier's sign, which goes to the input.
    std::int32_t sign = 1;

    static constexpr Side of(const OutputStage& stage, Multiplier multiplier) {
      Side side{PackedStage(stage, 65536), {}, multiplier.mantissa < 0 ? -1 : 1};
      side.multiplier = side.stage.pack({multiplier.mantissa * side.sign, multiplier.shift});
      // `preshift16` rounds before it multiplies, so there the sign cannot move.
      if (side.sign < 0 && side.stage.preshifts()) {
        side.stage = {};
      }
      return side;
    }
  };

  std::int32_t zero_point = 0;
  Side positive;
  Side negative;
  bool has_two_slopes = false;

  static constexpr PackedSlopes of(const UnaryParams& params) {
    const Side first = Side::of(params.stage, params.multiplier);
    const bool differ = params.multiplier != params.second_multiplier;
    return {params.input_zero_point, first,
            differ ? Side::of(params.stage, params.second_multiplier) : first, differ};
  }

  constexpr bool is_exact() const {
    return positive.stage.form() != StageForm::none && negative.stage.form() != StageForm::none;
  }
};

/// What int16 codes go through where the operator is no rescale.
struct PackedCurve {
  /// `real_identity` and `scale_and_offset` quantize `(code - zero_point) x scale + offset`.
  std::int32_t zero_point = 0;
  float scale = 1;
  float offset = 0;
  float output_scale = 1;
  QuantizeRule rule;
  OutputStage output;

  /// The interpolated curves rescale the code to a position among 256 knots.
  const std::uint16_t* knots = nullptr;
  bool is_tanh = false;
  PackedStage stage;
  PackedMultiplier multiplier;

  /// Returns whether there is an exact kernel for the form.
  constexpr bool pack(const UnaryParams& params, const std::uint16_t* sigmoid_knots) {
    using namespace detail;
    output = params.stage;
    if (params.form == UnaryForm::scale_and_offset) {
      scale = detail::times(params.input_scale, over(1.0F, params.output_scale));
      offset = detail::times(to_float(-params.input_zero_point), scale);
      rule.reciprocal = true;
      return true;
    }
    zero_point = params.input_zero_point;
    scale = params.input_scale;
    output_scale = params.output_scale;
    rule = params.quantize;
    is_tanh = params.form == UnaryForm::interpolated_tanh;
    if (!is_tanh && params.form != UnaryForm::interpolated_sigmoid) {
      return params.form == UnaryForm::real_identity;
    }
    knots = sigmoid_knots;
    stage = PackedStage({Rounding::single_round, 0, {-(1 << 20), 1 << 20}});
    // The mantissa has 15 bits, and the stage expects 31.
    const int missing = detail::larger(31 - bit_length(magnitude(params.multiplier.mantissa)), 0);
    multiplier =
        stage.pack({params.multiplier.mantissa << missing, params.multiplier.shift - missing});
    return stage.form() != StageForm::none;
  }
};

/// A table of bytes that is symmetric about one code and flat far from it, as those of sigmoid and
/// tanh are. So half of it serves, or a quarter. That saves shuffles where a lookup's cost grows
/// with the table. It is taken only if it gives all 256 entries, and otherwise the whole table is.
/// Inputs and outputs are int8 after `flip`.
struct MirroredTable {
  /// Of `lower` that are used. 0 where the table is not of this kind.
  int quarters = 0;
  std::uint8_t flip = 0;
  std::int8_t centre = 0;
  /// Of the outputs on the two sides, unless one of them saturates.
  std::int8_t sum = 0;
  /// The outputs below the centre, by their distance from it.
  std::uint8_t lower[128] = {};
};

/// Does nothing and returns false on a tier where the whole table is as fast.
template <class Tier>
bool map_mirrored(const MirroredTable& table, const std::uint8_t* input, std::uint8_t* output,
                  std::int64_t count);

/// `Out` is uint8 for both 8-bit types.
template <class Tier, class In, class Out>
void rescale_by_sign(const PackedSlopes& slopes, const In* input, Out* output, std::int64_t count);

template <class Tier, class Out>
void follow_curve(const PackedCurve& curve, const std::int16_t* input, Out* output,
                  std::int64_t count);

}  // namespace qnpu::simd
