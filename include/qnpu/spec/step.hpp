// What an operator's definition gives for one output element.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/quant/rounding.hpp"

namespace qnpu {

/// How one output code comes about.
struct Step {
  /// Before the clamp, with the zero point added.
  std::int64_t unclamped = 0;
  /// Its rounding counts only with a multiplier.
  OutputStage stage = {};
  /// The sum of products, of terms or of cells, where the operator forms one.
  bool has_sum = false;
  std::int64_t sum = 0;
  std::int64_t bias = 0;
  /// A bias that is added in float32, in units of the sum.
  float real_bias = 0;
  bool has_multiplier = false;
  Multiplier multiplier = {};
  /// An average's count of cells.
  std::int64_t divisor = 0;
  /// The engine keeps this accumulator in 64 bits.
  bool is_wide = false;

  /// For a formula that has no accumulator to show.
  static constexpr Step of_code(std::int64_t unclamped_code, std::int32_t zero_point = 0,
                                Bounds bounds = {}) {
    return {unclamped_code, {Rounding::fp32_away, zero_point, bounds}};
  }

  static constexpr Step rescaled(std::int64_t total, Multiplier factor, const OutputStage& last,
                                 std::int64_t offset = 0) {
    Step step{0, last};
    step.has_sum = step.has_multiplier = true;
    step.sum = total;
    step.bias = offset;
    step.multiplier = factor;
    step.unclamped = last.unclamped(step.accumulator(), factor);
    return step;
  }

  constexpr std::int64_t accumulator() const { return detail::saturating_add(sum, bias); }
  constexpr std::int32_t code() const { return stage.bounds.clamp(unclamped); }
};

/// The input element that an output element is a copy of.
struct Source {
  /// Negative where the element is `fill`.
  std::int64_t position = 0;
  std::size_t input = 0;
  double fill = 0;
};

/// As a definition's `real`, it says that nothing is rounded, so there is no other true result.
struct Exact {};

/// One multiplier that an operator applies by a rounding scheme.
struct Rescale {
  Multiplier multiplier;
  OutputStage stage;
  /// No accumulator is larger in magnitude.
  std::int64_t bound = 0;
  /// The real number that the multiplier stands for.
  double scale = multiplier.value();
  bool is_wide = false;
  /// Its result is not yet an output code.
  bool is_inner = false;

  static constexpr Rescale inner(Multiplier factor, Rounding rounding) {
    Rescale rescale{factor, {rounding}};
    rescale.is_inner = true;
    return rescale;
  }
};

}  // namespace qnpu
