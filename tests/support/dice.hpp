// Seeded choices that are the same with every standard library.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <type_traits>
#include <vector>

#include "qnpu/core/integer.hpp"
#include "qnpu/engines/engine.hpp"
#include "qnpu/quant/activation.hpp"

namespace qnpu::test {

/// `--gtest_random_seed=N` gives other cases.
class Dice : public std::mt19937_64 {
 public:
  explicit Dice(std::uint64_t first)
      : std::mt19937_64(first + 1000 * static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed))) {}

  std::int32_t bits() { return static_cast<std::int32_t>((*this)()); }

  template <class Low, class High>
  auto between(Low low, High high) {
    const auto count = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) + 1;
    const std::uint64_t drawn = static_cast<std::uint64_t>(low) + (*this)() % count;
    return static_cast<std::common_type_t<Low, High>>(drawn);
  }

  bool one_in(std::int64_t count) { return between(1, count) == 1; }

  template <class T, std::size_t Count>
  T among(const T (&choices)[Count]) {
    return choices[(*this)() % Count];
  }

  /// Around 2^low to 2^high. One in three has few digits, which makes ties.
  float scale(int low, int high) {
    const int digits = one_in(3) ? between(0, 2) : 23;
    const int mantissa = (1 << digits) + between(0, (1 << digits) - 1);
    return std::ldexp(static_cast<float>(mantissa), between(low, high) - digits);
  }

  /// Of every magnitude, with the two ends of the type more often than the others.
  template <class Code>
  Code code() {
    if (one_in(16)) {
      return one_in(2) ? detail::lowest<Code> : detail::highest<Code>;
    }
    const auto any = static_cast<Code>(bits());
    return static_cast<Code>(sizeof(Code) == 1 ? any
                                               : any >> between(0, 8 * int{sizeof(Code)} - 4));
  }

  template <class Code>
  std::vector<Code> codes(std::int64_t count) {
    std::vector<Code> drawn(static_cast<std::size_t>(count));
    for (Code& element : drawn) {
      element = code<Code>();
    }
    return drawn;
  }

  /// Uniform, or else only the ends of the range or one of them, which gives the largest sums.
  template <class Code>
  std::vector<Code> addends(std::int64_t count) {
    constexpr Code low = detail::lowest<Code>;
    constexpr Code high = detail::highest<Code>;
    const bool only_ends = one_in(4);
    const Code ends[] = {among({low, high}), among({low, high})};
    std::vector<Code> drawn(static_cast<std::size_t>(count));
    for (Code& element : drawn) {
      element = only_ends ? among(ends) : between(low, high);
    }
    return drawn;
  }

  /// Wide types mostly have none.
  template <class Code>
  std::int32_t zero_point() {
    return sizeof(Code) > 1 && !one_in(4) ? 0 : code<Code>();
  }

  /// At times two codes of its own.
  FusedActivation activation() {
    if (one_in(5)) {
      const int low = between(-100, 100);
      return {low, detail::larger(low, 0) + between(0, 150)};
    }
    return among({Activation::none, Activation::none, Activation::relu, Activation::relu6});
  }

  /// An engine of the table, or TFLite with any scheme.
  Engine engine() {
    return one_in(2) ? among(all_engines) : Engine::tflite().with_rounding(among(all_roundings));
  }

  /// The same, at times with a formula of its own for the last rescale.
  Engine engine_or_formula() {
    const Formula formula =
        among({Formula::floor, Formula::round_then_floor, Formula::fp64_even_biased,
               Formula::fp64_away, Formula::fp64_even});
    return one_in(12) ? Engine::tflite()
                            .with_rounding(among(all_roundings))
                            .with_last_rounding(Rounding::double_round, formula)
                      : engine();
  }
};

}  // namespace qnpu::test
