// Random tensors, and the comparison of each tier with the reference, for the window operators.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "ops/dice.hpp"
#include "qnpu/ops/plan.hpp"
#include "qnpu/shape/window.hpp"

namespace qnpu::window_test {

class Dice : public test::Dice {
 public:
  using test::Dice::Dice;

  template <class T>
  T code() {
    return static_cast<T>(between(detail::lowest<T>, detail::highest<T>));
  }

  /// Sometimes only the ends of the range, or one of them, which gives the largest sums.
  template <class T>
  std::vector<T> codes(std::int64_t count) {
    const bool only_ends = one_in(4);
    const T ends[] = {among({detail::lowest<T>, detail::highest<T>}),
                      among({detail::lowest<T>, detail::highest<T>})};
    std::vector<T> drawn(static_cast<std::size_t>(count));
    for (T& value : drawn) {
      value = only_ends ? ends[between(0, 1)] : code<T>();
    }
    return drawn;
  }

  /// From half of `top` to all of it. `top` itself is frequent, since powers of two make ties.
  float scale(float top) {
    return one_in(4) ? top : top * static_cast<float>(between(50000, 99999)) / 100000;
  }

  template <class T>
  QuantParams quant(float top) {
    return {scale(top), sizeof(T) == 2 && !one_in(4) ? 0 : code<T>()};
  }

  /// Counts on both sides of every tier's batch.
  std::int64_t channels() {
    return one_in(2) ? between(1, 140) : among<std::int64_t>({1, 1, 2, 3, 4, 8, 16, 32, 64, 128});
  }

  PaddingSpec padding() {
    if (one_in(2)) {
      return Padding{between(0, 4), between(0, 4), between(0, 4), between(0, 4)};
    }
    return among({PaddingMode::valid, PaddingMode::same, PaddingMode::same_lower});
  }

  FusedActivation activation() {
    if (one_in(5)) {
      const auto low = static_cast<std::int32_t>(between(-100, 100));
      return {low, std::max(low, 0) + static_cast<std::int32_t>(between(0, 150))};
    }
    return among({Activation::none, Activation::none, Activation::relu, Activation::relu6});
  }
};

inline Shape image_shape(Layout layout, std::int64_t batch, Size2 size, std::int64_t channels) {
  return layout == Layout::nchw ? Shape{batch, channels, size.height, size.width}
                                : Shape{batch, size.height, size.width, channels};
}

/// `cells` rows, whose columns hold every sum from the least to the greatest.
template <class T>
std::vector<T> codes_of_every_sum(std::int64_t cells) {
  std::vector<T> codes;
  for (std::int64_t cell = 0; cell < cells; ++cell) {
    for (std::int64_t sum = 0; sum <= 255 * cells; ++sum) {
      codes.push_back(static_cast<T>(detail::lowest<T> + (sum + cell) / cells));
    }
  }
  return codes;
}

/// Runs the parts last to first, each with fresh scratch of the exact size, so that one that writes
/// past its share spoils the result.
template <class Out, class Plan, class In>
std::vector<Out> output_of(const Plan& plan, const TensorView<In>& input, const Shape& shape,
                           int parts) {
  std::vector<Out> output(static_cast<std::size_t>(shape.elements()), Out{0x55});
  for (int part = parts - 1; part >= 0; --part) {
    std::vector<std::uint8_t> scratch(plan.scratch_bytes(), 0xa5);
    const Buffer buffer{scratch.data(), scratch.size()};
    EXPECT_TRUE(plan.run(input, TensorView(output, shape), buffer, {part, parts}).ok());
  }
  return output;
}

/// Whether every tier's plan from `create(isa)` runs in vectors, unless it `may_fall_back`, and
/// gives the reference's codes.
template <class Out, class In, class Create>
testing::AssertionResult tiers_agree(Create create, const TensorView<In>& input, const Shape& shape,
                                     int parts, bool may_fall_back = false) {
  std::vector<Out> expected;
  for (const Isa isa : all_isas) {
    if (!is_available(isa)) {
      continue;
    }
    const auto plan = create(isa);
    if (!plan.ok()) {
      return testing::AssertionFailure() << plan.status().message();
    }
    if (isa == Isa::reference) {
      expected = output_of<Out>(*plan, input, shape, 1);
      continue;
    }
    if (plan->isa() != isa && !may_fall_back) {
      return testing::AssertionFailure() << name(isa) << " fell back to the reference";
    }
    const std::vector<Out> actual = output_of<Out>(*plan, input, shape, parts);
    for (std::size_t i = 0; i < actual.size(); ++i) {
      if (actual[i] != expected[i]) {
        return testing::AssertionFailure()
               << name(isa) << " in " << parts << " parts: element " << i << " of "
               << testing::PrintToString(std::vector<std::int64_t>(shape.begin(), shape.end()))
               << " is " << int{actual[i]} << ", not " << int{expected[i]};
      }
    }
  }
  return testing::AssertionSuccess();
}

/// The engines, and each rounding scheme in TFLite's place.
inline Engine any_engine(Dice& dice) {
  if (dice.one_in(3)) {
    const auto scheme = dice.between(1, static_cast<std::int64_t>(std::size(all_roundings))) - 1;
    return Engine::tflite().with_rounding(all_roundings[scheme]);
  }
  return all_engines[dice.between(1, static_cast<std::int64_t>(std::size(all_engines))) - 1];
}

}  // namespace qnpu::window_test
