// Bisection for a parameter with which each code moves in one direction.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "qnpu/check/estimate/observed.hpp"

namespace qnpu::detail::estimate {

/// The direction that a code, or a value that it depends on, must go: its sign tells which. Where a
/// stuck bit leaves a code on either side, the direction is to the nearer one, and is only a guess.
inline constexpr int guessed_direction = 1;
inline constexpr int sure_direction = 2;

inline int direction_to(const Reading& reading, std::int32_t code) {
  if (reading.agrees(code)) {
    return 0;
  }
  const Index shown = reading.code - Index{code};
  const Index other = reading.with_hidden_flipped() - Index{code};
  const int size = (shown > 0) == (other > 0) ? sure_direction : guessed_direction;
  return (std::abs(other) < std::abs(shown) ? other : shown) > 0 ? size : -size;
}

/// Bisects for the value of a parameter under which each of `count` elements is right. `side(value,
/// i)` is 0 where element `i` is, and otherwise the direction that the value must go. A wrong value
/// is left at its first sure direction, so this takes only a few passes over the elements.
template <class Side>
std::optional<Index> bisect(Index low, Index high, Index count, Side side) {
  for (Index at = 0; low <= high;) {
    const Index value = low + (high - low) / 2;
    int direction = 0;
    for (Index seen = 0; seen < count; ++seen, at = at + 1 < count ? at + 1 : 0) {
      const int own = side(value, at);
      direction = own != 0 ? own : direction;
      if (std::abs(direction) == sure_direction) {
        break;
      }
    }
    if (direction == 0) {
      return value;
    }
    (direction > 0 ? low : high) = value + (direction > 0 ? 1 : -1);
  }
  return std::nullopt;
}

/// A factor from 2^-16 to 2^16, in steps that are finer than a multiplier's.
inline constexpr Index factor_reach = power_of_two(37);
inline double factor_of(Index value) {
  return std::exp2(real(value) * 0x1p-33);
}

}  // namespace qnpu::detail::estimate
