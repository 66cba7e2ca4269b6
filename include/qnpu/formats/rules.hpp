// The choices in which libraries differ when they make the same format.
#pragma once

#include <cstdint>
#include <tuple>

#include "qnpu/formats/small_float.hpp"

namespace qnpu {

/// The exponent of an MX scale, from a block's largest magnitude `a`. The element type's largest
/// value is `top`, and has the exponent `p`.
enum class ScaleRule : std::uint8_t {
  floor,            ///< floor(log2(a)) - p
  ceil,             ///< ceil(log2(a)) - p
  even,             ///< as floor, after rounding `a` to the element's fraction bits
  up_from_1_75,     ///< as floor, after rounding `a` to one fraction bit
  rceil,            ///< ceil(log2(a / top))
  rceil_float_log,  ///< the same, with the logarithm rounded to float32 first
  floor_float_log,  ///< as floor, with the logarithm rounded to float32 first
  nearest,          ///< round(log2(a / top))
};

/// What becomes of a scale at the lower end of its type.
enum class TinyScale : std::uint8_t {
  clamps,
  wraps,           ///< the stored byte wraps around, and the codes use the true scale
  wraps_in_codes,  ///< the codes use the wrapped scale too
  acts_as_normal,  ///< MX codes use 2^-126 for the byte 0. An NVFP4 scale is at least 2^-6
  acts_as_one,     ///< MX codes use 1 for the byte 0
  zero_as_eighth,  ///< an NVFP4 scale of 0 becomes 0.125
};

enum class OverflowRule : std::uint8_t {
  saturates,
  saturates_if_finite,
  by_type,  ///< infinity, or else NaN, or else the largest value
  /// The same, but e4m3fn gives 448 from 480 up to 496, and e5m2 gives NaN below 65536.
  by_type_with_gaps,
};

/// The code of a NaN, in the types that have several.
enum class NanCode : std::uint8_t {
  quiet,          ///< the sign and the highest fraction bit
  payload,        ///< the sign and the highest bits of the fraction, or else its lowest bit
  quiet_payload,  ///< both of these
  filled,         ///< the sign, and every other bit set
  all_ones,
  zero_point,  ///< as `quiet`, but an integer gets its zero point, and not its lowest code
};

/// Which values get the code of -0.
enum class NegativeZero : std::uint8_t {
  kept,
  only_from_negatives,
  dropped,
  lost_to_zero_point,  ///< kept by a cast, and only from negatives under given scales
};

/// How a scale is applied.
enum class Division : std::uint8_t {
  exact,
  reciprocal,         ///< x * (1 / scale)
  direct_reciprocal,  ///< the same, with the reciprocal taken from the largest magnitude
  fused_reciprocal,   ///< the product and the following sum are rounded once
};

/// What a reader does with NVFP4's scale for the whole tensor.
enum class TensorScale : std::uint8_t { none, multiplies, divides };

/// What a format that chooses its scales makes of a block with an infinity or a NaN.
enum class NonFinite : std::uint8_t {
  refused,
  top_scale,    ///< an infinity gives the largest scale, and a NaN the scale NaN
  as_2_to_128,  ///< the same, but the scale rule reads an infinity as 2^128
};

/// The rounding of a cast to e8m0.
enum class PowerRounding : std::uint8_t { nearest, nearest_to_magnitude, up };

/// A format reads those that apply to it.
struct FormatRules {
  ScaleRule scale = ScaleRule::floor;
  /// Added to the exponent that `scale` gives.
  int scale_offset = 0;
  /// Added to the zero point that integer codes are made and read with.
  int zero_point_offset = 0;
  TinyScale tiny = TinyScale::clamps;
  Ties ties = Ties::even;
  OverflowRule overflow = OverflowRule::saturates;
  NanCode nan = NanCode::quiet;
  NegativeZero negative_zero = NegativeZero::kept;
  Division division = Division::exact;
  TensorScale tensor_scale = TensorScale::none;
  NonFinite non_finite = NonFinite::refused;
  PowerRounding power = PowerRounding::nearest;

  /// A copy in which each choice replaces the member of its type.
  template <class... Choices>
  constexpr FormatRules with(Choices... choices) const {
    FormatRules changed = *this;
    ((std::get<Choices&>(std::tie(changed.scale, changed.tiny, changed.ties, changed.overflow,
                                  changed.nan, changed.negative_zero, changed.division,
                                  changed.tensor_scale, changed.non_finite, changed.power)) =
          choices),
     ...);
    return changed;
  }
};

}  // namespace qnpu
