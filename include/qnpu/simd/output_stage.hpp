// `OutputStage` on batches of int32 accumulators: the same codes, for any kernel to end with.
#pragma once

#include <type_traits>

#include "qnpu/simd/batch.hpp"
#include "qnpu/simd/packed_stage.hpp"

namespace qnpu::simd {

/// Adds the zero point to rounded steps, clamps and narrows.
template <class Tier>
class Narrower {
 public:
  QNPU_INLINE Narrower(std::int32_t zero_point, Bounds bounds)
      : zero_point_(zero_point),
        least_steps_(detail::saturate<std::int32_t>(std::int64_t{bounds.low} - zero_point)),
        most_steps_(detail::saturate<std::int32_t>(std::int64_t{bounds.high} - zero_point)),
        above_low_(detail::saturate<std::int16_t>(std::int64_t{zero_point} - bounds.low)),
        span_(static_cast<std::uint8_t>(std::int64_t{bounds.high} - bounds.low)),
        low_(static_cast<std::uint8_t>(bounds.low)) {}

  QNPU_INLINE Int32s<Tier> codes(Int32s<Tier> steps) const {
    return clamped(steps, least_steps_, most_steps_) + zero_point_;
  }

  QNPU_INLINE Int16s<Tier> int16s(Int32s<Tier> first, Int32s<Tier> second) const {
    return narrow_to_int16(Tier{}, codes(first), codes(second));
  }

  /// The bytes of int8 or uint8 codes, whichever the bounds describe, in order.
  QNPU_INLINE Bytes<Tier> bytes(Int32s<Tier> first, Int32s<Tier> second, Int32s<Tier> third,
                                Int32s<Tier> fourth) const {
    return order_packed_twice(Tier{}, packed_bytes(first, second, third, fourth));
  }

  /// The same in the order that the tier's packs leave.
  QNPU_INLINE Bytes<Tier> packed_bytes(Int32s<Tier> first, Int32s<Tier> second, Int32s<Tier> third,
                                       Int32s<Tier> fourth) const {
    return packed_bytes(pack_int16(Tier{}, first, second), pack_int16(Tier{}, third, fourth));
  }

  /// Counting from the lower bound makes the pack's saturation the lower clamp.
  QNPU_INLINE Bytes<Tier> packed_bytes(Int16s<Tier> first, Int16s<Tier> second) const {
    const Bytes<Tier> above_low = pack_uint8(Tier{}, add_saturated(Tier{}, first, above_low_),
                                             add_saturated(Tier{}, second, above_low_));
    return smaller(above_low, span_) + low_;
  }

 private:
  Int32s<Tier> zero_point_;
  Int32s<Tier> least_steps_;
  Int32s<Tier> most_steps_;
  Int16s<Tier> above_low_;
  Bytes<Tier> span_;
  Bytes<Tier> low_;
};

/// A multiplier for each lane. The compiler drops the loads that a form does not use.
template <class Tier>
struct Multipliers {
  Int32s<Tier> factor;
  Int32s<Tier> shift;
  Int32s<Tier> lift;
  WideLanes<Tier> bias;
  WideLanes<Tier> negative_bias;

  /// The same one in every lane.
  QNPU_INLINE explicit Multipliers(const PackedMultiplier& multiplier)
      : factor(multiplier.factor),
        shift(multiplier.shift),
        lift(multiplier.lift),
        bias{Int64s<Tier>(multiplier.bias), Int64s<Tier>(multiplier.bias)},
        negative_bias{Int64s<Tier>(multiplier.negative_bias),
                      Int64s<Tier>(multiplier.negative_bias)} {}

  /// Those from `slot` on, which is even.
  QNPU_INLINE Multipliers(const MultiplierTable& table, std::int64_t slot)
      : factor(load(Tier{}, table.factor + slot)),
        shift(load(Tier{}, table.shift + slot)),
        lift(load(Tier{}, table.lift + slot)),
        bias{load(Tier{}, table.bias[0] + (slot >> 1)), load(Tier{}, table.bias[1] + (slot >> 1))},
        negative_bias{load(Tier{}, table.negative_bias[0] + (slot >> 1)),
                      load(Tier{}, table.negative_bias[1] + (slot >> 1))} {}
};

/// `value` times the double with these two words, to the nearest with ties away; it saturates at
/// 2^29. Twice the product, cut off, tells a tie, so there is no sum that a compiler could fuse.
/// The lanes are a plain loop, which compilers turn into the tier's own conversions.
template <class Tier>
QNPU_INLINE Int32s<Tier> scale_away_in_double(Int32s<Tier> value, Int32s<Tier> high,
                                              Int32s<Tier> low) {
  const auto halves_of = [](std::int32_t lane, std::int32_t upper, std::int32_t lower) {
    const std::uint64_t bits =
        std::uint64_t{static_cast<std::uint32_t>(upper)} << 32 | static_cast<std::uint32_t>(lower);
    const double twice = detail::fabs(static_cast<double>(lane)) * detail::bit_cast<double>(bits);
    return static_cast<std::int32_t>(twice < 0x1p30 ? twice : 0x1p30);
  };
  const Int32s<Tier> one_in_exponent(1 << 20);
  const auto halves = map_lanes<std::int32_t, Tier>(halves_of, value, high + one_in_exponent, low);
  return with_sign_of(Tier{}, (halves + Int32s<Tier>(1)) >> 1, value);
}

/// `Form` is the stage's own, or `general`.
///
///     const VectorStage<Tier, Form> stage(packed);
///     const Int32s<Tier> codes = stage(accumulators, Multipliers<Tier>(table, channel));
///
/// To store bytes, pass the `steps` of four batches to `bytes`, which clamps them all at once.
template <class Tier, StageForm Form = StageForm::general>
class VectorStage : public Narrower<Tier> {
 public:
  QNPU_INLINE explicit VectorStage(const PackedStage& packed)
      : Narrower<Tier>(packed.late_zero_point(), packed.stage().bounds),
        early_zero_point_(packed.early_zero_point()),
        in_floats_(packed.in_floats()),
        formula_(packed.stage().formula),
        ties_away_(packed.stage().rounding == Rounding::fp32_away),
        preshifts_(packed.preshifts()) {}

  QNPU_INLINE Int32s<Tier> operator()(Int32s<Tier> accumulators,
                                      const Multipliers<Tier>& multipliers) const {
    return this->codes(steps(accumulators, multipliers));
  }

  /// The rounded product, for the functions of `Narrower`.
  QNPU_INLINE Int32s<Tier> steps(Int32s<Tier> accumulators,
                                 const Multipliers<Tier>& multipliers) const {
    constexpr Tier tag;
    if constexpr (Form == StageForm::one_bias) {
      const auto high = multiply_high(tag, accumulators, multipliers.factor, multipliers.bias);
      return shift_right_each(tag, high, multipliers.shift);
    } else if constexpr (Form == StageForm::mirrored) {
      const auto high = multiply_high_unsigned(tag, magnitudes(tag, accumulators),
                                               multipliers.factor, multipliers.bias);
      return with_sign_of(tag, shift_right_each(tag, high, multipliers.shift), accumulators);
    } else if constexpr (Form == StageForm::floats) {
      return steps(xsimd::to_float(accumulators), multipliers);
    } else {
      return general_steps(accumulators, multipliers);
    }
  }

  /// For an fp32 scheme whose accumulator is already a float, such as a sum with a real bias.
  QNPU_INLINE Int32s<Tier> steps(Floats<Tier> accumulators,
                                 const Multipliers<Tier>& multipliers) const {
    constexpr Tier tag;
    const Floats<Tier> limit(0x1p30F);
    const Floats<Tier> product = times(tag, accumulators, reinterpret<float>(multipliers.factor));
    const Floats<Tier> sum = plus(tag, product, Floats<Tier>(early_zero_point_));
    if (Form == StageForm::general && ties_away_) {
      return round_away_to_int(tag, clamped(sum, -limit, limit));
    }
    return round_to_int(tag, smaller(sum, limit));
  }

 private:
  QNPU_INLINE Int32s<Tier> general_steps(Int32s<Tier> accumulators,
                                         const Multipliers<Tier>& multipliers) const {
    constexpr Tier tag;
    if (in_floats_) {
      if (formula_ == Formula::fp64_even_biased || formula_ == Formula::fp64_even) {
        return scale_in_double(tag, accumulators, reinterpret<float>(multipliers.factor),
                               static_cast<std::int32_t>(early_zero_point_));
      }
      if (formula_ == Formula::fp64_away) {
        return scale_away_in_double<Tier>(accumulators, multipliers.shift, multipliers.lift);
      }
      return steps(xsimd::to_float(accumulators), multipliers);
    }
    const Int32s<Tier> most =
        shift_right_each(tag, Int32s<Tier>(detail::highest<std::int32_t>), multipliers.lift);
    const Int32s<Tier> lifted =
        shift_left_each(tag, clamped(accumulators, ~most, most), multipliers.lift);
    if (preshifts_) {
      const auto high = multiply_high(tag, lifted, Int32s<Tier>(1 << 30), multipliers.bias);
      const auto narrow = clamped(shift_right_each(tag, high, multipliers.shift),
                                  Int32s<Tier>(-32768), Int32s<Tier>(32767));
      return (narrow * multipliers.factor + Int32s<Tier>(1 << 14)) >> 15;
    }
    const auto high = select_by_sign(
        tag, lifted, multiply_high(tag, lifted, multipliers.factor, multipliers.negative_bias),
        multiply_high(tag, lifted, multipliers.factor, multipliers.bias));
    return shift_right_each(tag, high, multipliers.shift);
  }

  float early_zero_point_;
  bool in_floats_;
  Formula formula_;
  bool ties_away_;
  bool preshifts_;
};

template <StageForm Form>
using FormTag = std::integral_constant<StageForm, Form>;

/// Calls `run(FormTag)` with `form` if it is one of `Fast`, and otherwise with `general`. A kernel
/// lists the forms that are worth an instance of their own.
template <StageForm... Fast, class Run>
QNPU_INLINE void with_form(StageForm form, Run&& run) {
  if (!((form == Fast && (run(FormTag<Fast>{}), true)) || ...)) {
    run(FormTag<StageForm::general>{});
  }
}

}  // namespace qnpu::simd
