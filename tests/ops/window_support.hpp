// Random tensors, and the comparison of each tier with the reference, for the window operators.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "qnpu/shape/window.hpp"
#include "support/tiers.hpp"

namespace qnpu::window_test {

using test::Dice;

/// The scale is from half of `top` to all of it. `top` itself is frequent, since powers of two make
/// ties.
template <class T>
QuantParams any_quant(Dice& dice, float top) {
  const float scale =
      dice.one_in(4) ? top : top * static_cast<float>(dice.between(50000, 99999)) / 100000;
  return {scale, dice.zero_point<T>()};
}

/// Counts on both sides of every tier's batch.
inline std::int64_t any_channels(Dice& dice) {
  return dice.one_in(2) ? dice.between(1, 140) : dice.among({1, 1, 2, 3, 4, 8, 16, 32, 64, 128});
}

inline PaddingSpec any_padding(Dice& dice, int most = 4) {
  if (dice.one_in(2)) {
    return Padding{dice.between(0, most), dice.between(0, most), dice.between(0, most),
                   dice.between(0, most)};
  }
  return dice.among({PaddingMode::valid, PaddingMode::same, PaddingMode::same_lower});
}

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

/// `tiers_agree` for a plan that must run in vectors, unless it `may_fall_back`.
template <class Out, class In, class Create>
testing::AssertionResult agree_in_vectors(Dice& dice, Create create,
                                          const TensorView<const In>& input, const Shape& shape,
                                          bool may_fall_back = false) {
  const auto run = [&](const auto& plan, const In* from, Out* to, Buffer scratch, Part part) {
    return plan.run({from, input.shape}, {to, shape}, scratch, part);
  };
  test::Tally tally;
  const std::vector<In> codes(input.data, input.data + input.elements());
  testing::AssertionResult outcome =
      test::tiers_agree<Out>(dice, tally, codes, shape.elements(), create, run);
  if (outcome && !may_fall_back && tally.in_vectors != tally.compared) {
    return testing::AssertionFailure() << "a tier fell back to the reference";
  }
  return outcome;
}

}  // namespace qnpu::window_test
