// What the loops without vectors share. They count and compute in the pointer's own width,
// since a microcontroller is slow in 64 bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "qnpu/core/isa.hpp"
#include "qnpu/quant/rounding.hpp"

namespace qnpu::scalar {

/// Compilers make vector code of a loop with a constant count, even at -O2.
inline constexpr int block = 16;

/// For an extent or an offset within a tensor that lies in memory.
constexpr std::ptrdiff_t narrow(std::int64_t value) {
  return static_cast<std::ptrdiff_t>(value);
}

/// `stage(accumulator, multiplier)`, for the accumulators that it `takes`. With a float32 scheme,
/// or another that `NarrowScheme` does not have, those are none.
template <bool Has64Bits>
class BasicNarrowStage {
 public:
  /// It takes nothing before `set`.
  constexpr explicit BasicNarrowStage(const OutputStage& stage = {})
      : zero_point_(stage.zero_point), bounds_(stage.bounds) {
    const Rounding rounding = stage.rounding;
    const bool is_scheme = stage.formula == Formula::scheme;
    const bool rounds_twice =
        is_scheme && (rounding == Rounding::double_round || rounding == Rounding::double_round_up);
    const bool rounds_first = rounds_twice || stage.formula == Formula::round_then_floor;
    right_ = {rounds_first ? 1 << 30 : 0,
              rounds_twice && rounding == Rounding::double_round ? -1 : 0, is_scheme ? 1 : 0};
    is_known_ = (rounds_first || stage.formula == Formula::floor ||
                 (is_scheme && rounding == Rounding::single_round)) &&
                zero_point_ > -(1 << 30) && zero_point_ < 1 << 30;
  }

  constexpr BasicNarrowStage(const OutputStage& stage, Multiplier multiplier)
      : BasicNarrowStage(stage) {
    set(multiplier);
  }

  QNPU_CALL_FOR_SIZE constexpr void set(Multiplier multiplier) {
    mantissa_ = static_cast<std::int32_t>(multiplier.mantissa);
    early_bits_ = ~multiplier.shift;
    scheme_ = right_;
    lift_ = 0;
    if (QNPU_UNLIKELY(early_bits_ < 0)) {
      // A left shift is made first, with one bit more for the one rounding to take back.
      lift_ = detail::smaller<std::int32_t>(multiplier.shift, 30) + 1;
      early_bits_ = 0;
      scheme_ = {0, 0, right_.first_half != 0 ? 1 : right_.last_half};
    }
    const bool fits = is_known_ && static_cast<std::uint64_t>(multiplier.mantissa) >> 31 == 0 &&
                      early_bits_ <= 30;
    taken_ = fits ? detail::highest<std::uint32_t> >> lift_ : 0;
    if constexpr (Has64Bits) {
      const int bits = 32 + (early_bits_ & 31);
      wide_ = {mantissa_ * detail::power_of_two(lift_),
               scheme_.first_half + (std::int64_t{scheme_.last_half} << (bits - 1)),
               scheme_.away & detail::lowest<std::int32_t>, bits};
    }
  }

  /// Where it takes a number, it takes all of a smaller magnitude.
  QNPU_INLINE constexpr bool takes(std::int64_t accumulator) const {
    return static_cast<std::uint64_t>(accumulator) + taken_ / 2 < taken_;
  }

  /// Before the zero point and the clamp.
  constexpr std::int32_t steps(std::int32_t accumulator) const {
    if constexpr (Has64Bits) {
      const std::int64_t product = accumulator * wide_.factor;
      const std::int64_t bias = wide_.bias + (wide_.negative_change & product >> 63);
      return static_cast<std::int32_t>((product + bias) >> wide_.bits);
    }
    return scheme_(static_cast<std::int32_t>(static_cast<std::uint32_t>(accumulator) << lift_),
                   mantissa_, early_bits_);
  }

  constexpr std::int32_t operator()(std::int32_t accumulator) const {
    return detail::clamped(steps(accumulator) + zero_point_, bounds_.low, bounds_.high);
  }

  /// The same without `set`, for a multiplier that shifts to the right and that it takes.
  QNPU_INLINE constexpr std::int32_t operator()(std::int32_t accumulator,
                                                Multiplier multiplier) const {
    const auto mantissa = static_cast<std::int32_t>(multiplier.mantissa);
    return detail::clamped(right_(accumulator, mantissa, ~multiplier.shift) + zero_point_,
                           bounds_.low, bounds_.high);
  }

 private:
  /// The same as one product and one shift.
  struct Wide {
    std::int64_t factor = 0;
    std::int64_t bias = 0;
    std::int64_t negative_change = 0;
    int bits = 0;
  };
  struct Nothing {};

  std::int32_t zero_point_;
  Bounds bounds_;
  /// For a shift to the right, and for this multiplier.
  detail::NarrowScheme right_;
  detail::NarrowScheme scheme_;
  bool is_known_ = false;
  std::int32_t mantissa_ = 0;
  std::int32_t early_bits_ = 0;
  std::int32_t lift_ = 0;
  /// How many accumulators around 0 it takes.
  std::uint32_t taken_ = 0;
  std::conditional_t<Has64Bits, Wide, Nothing> wide_;
};

using NarrowStage = BasicNarrowStage<sizeof(void*) >= 8>;

}  // namespace qnpu::scalar
