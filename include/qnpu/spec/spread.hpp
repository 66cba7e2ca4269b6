// Results that an engine does not fix to the bit, and the operators that are computed in double.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "qnpu/spec/operands.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu {

/// The lowest and the highest value that an engine could give for one element: codes, or floats.
struct Spread {
  double low = 0;
  double high = 0;
};

namespace detail {

/// An attention mask is added as -1e9 or the lowest float, and may be scaled a little after that.
constexpr bool is_mask(double real) {
  return real <= -0x1p26;
}

}  // namespace detail

/// How the output of a kernel that computes in float follows from the real result `r`, counted in
/// output steps. qnpu rounds `r` to the nearest, with ties to even. An engine may give whatever a
/// value within `M / 2^20` of it rounds to, where `M` is the tensor's largest `|r|`. Among floats,
/// a masked element counts toward its own `M` alone, or any value would pass beside it.
struct InDouble {
  TensorInfo output;
  /// A fused activation. It applies after `M` is taken.
  RealRange range = range_of(Activation::none);

  /// The element for a real result.
  double stored(double real, std::int64_t position) const {
    return rounded(held_steps(real, position), position, Direction::nearest_even);
  }

  /// `real(position)` is asked once for each element. `factor` multiplies `M`, for an operator
  /// that cancels digits, as a normalization does.
  template <class Real>
  void spread(Real real, Span<Spread> elements, double factor = 1) const {
    using namespace detail;
    double largest = 0;
    for (std::size_t i = 0; i < elements.size(); ++i) {
      const auto position = static_cast<std::int64_t>(i);
      const double value = real(position);
      const double size = std::abs(steps(value, position));
      const bool counts = is_finite(size) && !(is_float(output.dtype) && is_mask(value));
      largest = counts ? larger(largest, size) : largest;
      elements[i].low = held_steps(value, position);
    }
    for (std::size_t i = 0; i < elements.size(); ++i) {
      const auto position = static_cast<std::int64_t>(i);
      const double centre = elements[i].low;
      const double own =
          is_float(output.dtype) && is_finite(centre) && is_mask(centre) ? -centre : 0;
      const double margin = larger(largest, own) * factor * 0x1p-20;
      // A tie may go either way.
      elements[i] = {rounded(centre - margin, position, Direction::nearest_up, /*mirrors=*/true),
                     rounded(centre + margin, position, Direction::nearest_up)};
    }
  }

 private:
  double steps(double real, std::int64_t position) const {
    return is_float(output.dtype)
               ? real
               : real / detail::widen(output.quant.scale(scale_index(output, position)));
  }

  /// An open end of the range holds nothing back, not even an infinity.
  double held_steps(double real, std::int64_t position) const {
    using namespace detail;
    const bool is_held = (range.low > lowest<float> && real < widen(range.low)) ||
                         (range.high < highest<float> && real > widen(range.high));
    return steps(is_held ? within(range, real) : real, position);
  }

  double rounded(double count, std::int64_t position, Direction direction,
                 bool mirrors = false) const {
    if (is_float(output.dtype)) {
      std::uint64_t element = 0;
      write_value(output.dtype, &element, 0, count);
      return read_value(output.dtype, &element, 0);
    }
    const std::int64_t whole =
        mirrors ? -round_real(-count, direction) : round_real(count, direction);
    return static_cast<double>(
        detail::clamped(whole + output.quant.zero_point(scale_index(output, position)),
                        lowest_code(output.dtype), highest_code(output.dtype)));
  }
};

}  // namespace qnpu
