// An output stage and its multipliers in the form that vector code reads. Needs no xsimd.
//
// Every integer scheme is `(accumulator * mantissa + bias[accumulator < 0]) >> bits` in 64 bits, so
// the schemes differ in data and share their code.
#pragma once

#include <cstdint>

#include "qnpu/core/memory.hpp"
#include "qnpu/quant/rounding.hpp"

namespace qnpu::simd {

/// The code that a stage needs, cheapest first.
enum class StageForm : std::uint8_t {
  one_bias,  ///< the sign changes nothing: ties go up, or negative results are clamped away
  mirrored,  ///< rounds the magnitude and restores the sign
  floats,    ///< `fp32_even` and `fp32_even_biased`
  general,   ///< any stage, whatever its own form
  none,      ///< vector code would not be exact: run the reference
};

/// One multiplier. An integer scheme is `((accumulator << lift) * factor + bias) >> (32 + shift)`.
struct PackedMultiplier {
  /// The mantissa, or the bits of a float32 scale.
  std::int32_t factor = 0;
  /// For `Formula::fp64_away` these two are the high and the low word of its scale.
  std::int32_t shift = 0;
  std::int32_t lift = 0;
  std::int64_t bias = 0;
  std::int64_t negative_bias = 0;
};

/// No tier has more int32 lanes.
inline constexpr std::int64_t most_lanes = 16;

/// A multiplier for each of several slots, stored so that consecutive slots load as batches.
/// A slot is usually a channel, but a kernel may order and repeat channels as it likes.
struct MultiplierTable {
  std::int32_t* factor = nullptr;
  std::int32_t* shift = nullptr;
  std::int32_t* lift = nullptr;
  /// Of the even slots, and of the odd ones.
  std::int64_t* bias[2] = {};
  std::int64_t* negative_bias[2] = {};

  /// The slots are padded to whole batches.
  static MultiplierTable carve(Carver& carver, std::int64_t slots) {
    const std::int64_t padded = detail::round_up(slots, most_lanes);
    return {carver.take<std::int32_t>(padded),
            carver.take<std::int32_t>(padded),
            carver.take<std::int32_t>(padded),
            {carver.take<std::int64_t>(padded / 2), carver.take<std::int64_t>(padded / 2)},
            {carver.take<std::int64_t>(padded / 2), carver.take<std::int64_t>(padded / 2)}};
  }

  void set(std::int64_t slot, const PackedMultiplier& multiplier) const {
    factor[slot] = multiplier.factor;
    shift[slot] = multiplier.shift;
    lift[slot] = multiplier.lift;
    bias[slot % 2][slot / 2] = multiplier.bias;
    negative_bias[slot % 2][slot / 2] = multiplier.negative_bias;
  }

  /// The table that starts at `slot`, which may be odd.
  MultiplierTable from(std::int64_t slot) const {
    const std::int64_t next = slot + 1;
    return {factor + slot,
            shift + slot,
            lift + slot,
            {bias[slot % 2] + slot / 2, bias[next % 2] + next / 2},
            {negative_bias[slot % 2] + slot / 2, negative_bias[next % 2] + next / 2}};
  }

  PackedMultiplier at(std::int64_t slot) const {
    return {factor[slot], shift[slot], lift[slot], bias[slot % 2][slot / 2],
            negative_bias[slot % 2][slot / 2]};
  }
};

/// An integer scheme as `(accumulator * mantissa + bias) >> bits`.
struct LinearScheme {
  std::int64_t mantissa = 0;
  int bits = 32;
  std::int64_t bias = 0;
  std::int64_t negative_bias = 0;

  /// For a mantissa from 0 to 2^31 and a shift of at most 30.
  static constexpr LinearScheme of(Multiplier multiplier, Rounding rounding, Formula formula) {
    using detail::power_of_two;
    const int bits = 31 - detail::larger<std::int32_t>(multiplier.shift, -32);
    if (formula == Formula::floor) {
      return {multiplier.mantissa, bits, 0, 0};
    }
    if (formula == Formula::round_then_floor) {
      const std::int64_t bias = power_of_two(detail::smaller(bits, 31) - 1);
      return {multiplier.mantissa, bits, bias, bias};
    }
    if (multiplier.mantissa == 0 || multiplier.shift < -32) {
      return {};
    }
    const std::int64_t half = power_of_two(bits - 1);
    const std::int64_t first_half = multiplier.shift < 0 ? power_of_two(30) : 0;
    switch (rounding) {
      case Rounding::single_round_away:
        return {multiplier.mantissa, bits, half, half - 1};
      case Rounding::double_round:
        return {multiplier.mantissa, bits, half + first_half, half - first_half};
      case Rounding::double_round_up:
        return {multiplier.mantissa, bits, half + first_half, half + first_half};
      case Rounding::truncate:
        return {multiplier.mantissa, bits, 0, half - 1 + half};
      default:
        return {multiplier.mantissa, bits, half, half};
    }
  }

  /// The bias that gives a negative accumulator's result from its magnitude.
  constexpr std::int64_t mirrored_bias() const {
    const std::int64_t half = detail::power_of_two(bits - 1);
    return half - 1 + half - negative_bias;
  }

  /// The least magnitude whose sum with `bias` is a multiple of 2^bits; the largest uint64 if none.
  constexpr std::uint64_t first_tie() const {
    if (mantissa == 0) {
      return detail::highest<std::uint64_t>;
    }
    const int zeros = detail::trailing_zeros(mantissa);
    if (zeros >= bits || bias % detail::power_of_two(zeros) != 0) {
      return detail::highest<std::uint64_t>;
    }
    // Newton's iteration for the inverse of an odd number doubles its correct bits, from three.
    const auto odd = static_cast<std::uint64_t>(mantissa >> zeros);
    std::uint64_t inverse = odd;
    for (int i = 0; i < 5; ++i) {
      inverse *= 2 - odd * inverse;
    }
    const std::uint64_t mask = (std::uint64_t{1} << (bits - zeros)) - 1;
    return (0 - static_cast<std::uint64_t>(bias >> zeros)) * inverse & mask;
  }
};

/// Packs the multipliers of one output stage, and learns from them which form can run it.
///
///     PackedStage packed(stage);
///     packed.pack(table, channels, [&](std::int64_t channel) { return multipliers[channel]; });
///     if (packed.form() == StageForm::none) { /* use the reference */ }
class PackedStage {
 public:
  PackedStage() = default;
  /// No accumulator's magnitude exceeds `accumulator_bound`. It matters only for outputs wider
  /// than 16 bits and for scales with few digits, so the default is rarely worse.
  constexpr explicit PackedStage(OutputStage stage,
                                 std::int64_t accumulator_bound = detail::power_of_two(31))
      : stage_(stage),
        bound_(accumulator_bound),
        real_zero_point_(is_biased() ? static_cast<float>(stage.zero_point) : 0),
        exact_(accumulator_bound <= detail::power_of_two(31) &&
               detail::magnitude(stage.zero_point) <= std::uint64_t{1} << 24) {}

  /// Promises, before any `pack`, that every accumulator is a multiple of 2^bits, up to 2^20.
  constexpr void assume_zero_bits(int bits) { zero_bits_ = bits; }

  /// For a kernel without the mirrored form, whose proof is the slowest part of `pack`.
  constexpr void forgo_mirrors() { mirrors_ = false; }

  /// For the fp32 schemes: what is added before rounding. A biased one then adds no zero point.
  constexpr void set_real_zero_point(float real) { real_zero_point_ = real; }
  constexpr float early_zero_point() const { return real_zero_point_; }

  constexpr const OutputStage& stage() const { return stage_; }

  /// Holds for all the multipliers packed so far.
  QNPU_INLINE constexpr StageForm form() const {
    if (!exact_) {
      return StageForm::none;
    }
    if (in_floats()) {
      const bool to_even =
          stage_.formula == Formula::scheme && stage_.rounding != Rounding::fp32_away;
      return to_even ? StageForm::floats : StageForm::general;
    }
    if (lifts_ || preshifts() || !(one_bias_ || mirrors_)) {
      return StageForm::general;
    }
    return one_bias_ ? StageForm::one_bias : StageForm::mirrored;
  }

  QNPU_INLINE constexpr bool in_floats() const {
    return is_in_double(stage_.formula) ||
           (stage_.formula == Formula::scheme && is_float(stage_.rounding));
  }
  constexpr bool preshifts() const {
    return stage_.formula == Formula::scheme && stage_.rounding == Rounding::preshift16;
  }
  /// Whether the zero point is added before rounding.
  constexpr bool is_biased() const {
    return stage_.formula == Formula::fp64_even_biased ||
           (stage_.formula == Formula::scheme && stage_.rounding == Rounding::fp32_even_biased);
  }

  /// The zero point that is left to add to the steps.
  constexpr std::int32_t late_zero_point() const { return is_biased() ? 0 : stage_.zero_point; }

  constexpr PackedMultiplier pack(Multiplier multiplier) {
    if (in_floats()) {
      exact_ = exact_ && saturates_harmlessly(multiplier);
      PackedMultiplier packed{detail::bit_cast<std::int32_t>(float_scale(multiplier))};
      if (stage_.formula == Formula::fp64_away) {
        const auto bits = detail::bit_cast<std::uint64_t>(multiplier.value());
        exact_ = exact_ && multiplier.mantissa >= 0 && multiplier.shift < 900;
        packed.shift = static_cast<std::int32_t>(bits >> 32);
        packed.lift = static_cast<std::int32_t>(bits);
      }
      return packed;
    }
    if (!preshifts()) {
      return pack_integer(multiplier, stage_.rounding);
    }
    // The first step is a rounding shift, and the factor is that of the second.
    const Multiplier narrow = quantize_multiplier(multiplier.value(), MultiplierRule::q15);
    PackedMultiplier packed =
        pack_integer({detail::power_of_two(30), narrow.shift + 1}, Rounding::single_round);
    packed.factor = packed.factor == 0 ? 0 : static_cast<std::int32_t>(narrow.mantissa >> 16);
    return packed;
  }

  /// Fills a table from `multiplier_at(slot)`, and its padding with zeros.
  template <class MultiplierAt>
  void pack(const MultiplierTable& table, std::int64_t slots, MultiplierAt multiplier_at) {
    for (std::int64_t slot = 0; slot < detail::round_up(slots, most_lanes); ++slot) {
      table.set(slot, slot < slots ? pack(multiplier_at(slot)) : PackedMultiplier{});
    }
  }

 private:
  /// Vector code saturates somewhere past 2^27 steps: is that clamped away, or never reached?
  constexpr bool saturates_harmlessly(Multiplier multiplier) const {
    constexpr std::int64_t limit = detail::power_of_two(26);
    if (stage_.bounds.low >= -limit && stage_.bounds.high <= limit) {
      return true;
    }
    const std::int64_t most = detail::round_once(bound_, multiplier, Direction::nearest_away);
    return detail::magnitude(most) <= std::uint64_t{limit} * 4;
  }

  /// Whether rounding magnitudes gives every negative result that the clamp lets through.
  constexpr bool mirrors(LinearScheme scheme) const {
    if (scheme.mantissa == 0 || scheme.mirrored_bias() == scheme.bias) {
      return true;
    }
    if (scheme.mirrored_bias() != scheme.bias - 1) {
      return false;
    }
    scheme.mantissa <<= zero_bits_;
    const std::uint64_t tie = scheme.first_tie();
    if (tie > static_cast<std::uint64_t>(bound_ >> zero_bits_)) {
      return true;
    }
    const std::uint64_t sum =
        tie * static_cast<std::uint64_t>(scheme.mantissa) + static_cast<std::uint64_t>(scheme.bias);
    return static_cast<std::int64_t>(sum >> scheme.bits) >
           std::int64_t{stage_.zero_point} - stage_.bounds.low;
  }

  constexpr PackedMultiplier pack_integer(Multiplier multiplier, Rounding rounding) {
    if (multiplier.mantissa < 0 || multiplier.mantissa > detail::power_of_two(31) ||
        multiplier.shift > 28) {
      exact_ = false;
      return {};
    }
    LinearScheme scheme = LinearScheme::of(multiplier, rounding, stage_.formula);
    if (stage_.bounds.low < stage_.zero_point) {
      one_bias_ = one_bias_ && scheme.bias == scheme.negative_bias;
      mirrors_ = mirrors_ && mirrors(scheme);
    }
    if (scheme.mantissa == detail::power_of_two(31)) {
      scheme = {scheme.mantissa / 2, scheme.bits - 1, scheme.bias / 2, scheme.negative_bias / 2};
    }
    // The result is the product's high word. The mantissa is raised to get it there as far as it
    // has room, and then the accumulator.
    const int missing = detail::larger(32 - scheme.bits, 0);
    const int room = 31 - detail::bit_length(static_cast<std::uint64_t>(scheme.mantissa));
    const int raised = detail::smaller(missing, room);
    if (raised < missing) {
      lifts_ = true;
      exact_ = exact_ && saturates_harmlessly(multiplier);
    }
    return {static_cast<std::int32_t>(scheme.mantissa << raised), scheme.bits + missing - 32,
            missing - raised, scheme.bias << missing, scheme.negative_bias << missing};
  }

  OutputStage stage_;
  std::int64_t bound_ = 0;
  float real_zero_point_ = 0;
  int zero_bits_ = 0;
  bool exact_ = false;
  bool one_bias_ = true;
  bool mirrors_ = true;
  bool lifts_ = false;
};

}  // namespace qnpu::simd
