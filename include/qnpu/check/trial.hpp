// A kernel as a hypothesis imagines it: a changed case, and what no valid description can say.
#pragma once

#include <cstdint>
#include <optional>

#include "qnpu/model/case.hpp"

namespace qnpu {

/// Which neighbouring products a kernel adds in saturating int16.
enum class Pairing : std::uint8_t {
  none,
  channels,   ///< input channels 0 and 1, 2 and 3, ... of each tap
  flattened,  ///< neighbours along taps and channels together, so taps where there is one channel
};

enum class Overflow : std::uint8_t {
  saturates,
  wraps,                   ///< keeps the output type's low bits, with no clamp at all
  wraps_after_activation,  ///< the same after the activation's own bounds
  wraps_at_type_limits,    ///< the same, and a bound that is the type's own limit is skipped
  wraps_int32,             ///< the accumulator and its left shift wrap, as the engines' own do
};

struct Quirks {
  /// Times the zero point of each activation input: 0 ignores it, -1 negates it.
  std::int32_t input_zero_point_factor = 1;
  bool omits_output_zero_point = false;
  /// The code in padded cells, where it is not the zero point in use.
  std::optional<std::int32_t> pad_code = std::nullopt;
  /// An average removes the zero point before it divides.
  bool centres_average = false;
  Pairing pairing = Pairing::none;
  /// The last multiplier is cut to this many bits; 0 leaves it.
  int multiplier_bits = 0;
  Direction multiplier_cut = Direction::nearest_away;
  Overflow overflow = Overflow::saturates;
  /// How quantize rounds its quotient, in place of the engine's way.
  std::int64_t (*quantize_rounding)(float) = nullptr;

  /// Whether the library's own plans compute the values.
  bool keeps_arithmetic() const {
    return input_zero_point_factor == 1 && !omits_output_zero_point && !pad_code &&
           !centres_average && pairing == Pairing::none && multiplier_bits == 0 &&
           overflow == Overflow::saturates && quantize_rounding == nullptr;
  }
};

struct Trial {
  Case call;
  Quirks quirks = {};
};

}  // namespace qnpu
