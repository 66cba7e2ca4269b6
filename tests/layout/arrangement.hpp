// Random strided arrangements of a shape, in buffers with not a byte to spare.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <string>
#include <vector>

#include "qnpu/core/validate.hpp"
#include "qnpu/simd/tier.hpp"
#include "support/dice.hpp"

namespace qnpu::layout_test {

using test::Dice;
using Memory = std::vector<std::uint8_t>;

inline std::vector<Isa> available_tiers() {
  std::vector<Isa> tiers;
  std::copy_if(std::begin(all_isas), std::end(all_isas), std::back_inserter(tiers), is_available);
  return tiers;
}

inline Memory random_bytes(Dice& dice, std::int64_t count) {
  Memory bytes(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < bytes.size(); i += 8) {
    const std::uint64_t bits = dice();
    std::memcpy(&bytes[i], &bits, std::min<std::size_t>(8, bytes.size() - i));
  }
  return bytes;
}

/// Extents of every order of magnitude, with at most `most` elements.
inline Shape random_shape(Dice& dice, int rank, std::int64_t most) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    shape.push_back(dice.between(1, std::min(most, std::int64_t{2} << dice.between(1, 8))));
    most /= shape[axis];
  }
  std::shuffle(shape.begin(), shape.end(), dice);
  return shape;
}

struct Arrangement {
  Strides strides;
  /// In elements: where the first one lies in the buffer, and how many that holds.
  std::int64_t first = 0;
  std::int64_t size = 0;

  Arrangement(const Shape& shape, const Strides& steps) : strides(steps) {
    ViewInfo view({DType::int8, shape}, unknown_capacity);
    view.strides = steps;
    const Reach reach = reach_of(view);
    first = -reach.first;
    size = reach.stop - reach.first;
  }

  std::size_t index(const Dims& coordinates) const {
    return static_cast<std::size_t>(first + offset_of(coordinates, strides));
  }
};

enum class Oddities { none, gaps_and_reversals, repeats_too };

inline Arrangement random_arrangement(Dice& dice, const Shape& shape, Oddities oddities) {
  std::vector<int> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (dice.between(0, 3) != 0) {
    std::shuffle(order.begin(), order.end(), dice);
  }
  const auto rarely = [&] { return oddities != Oddities::none && dice.between(0, 7) == 0; };
  Strides strides = shape;
  std::int64_t step = 1;
  for (const int axis : order) {
    step += rarely() ? dice.between(1, 7) : 0;
    strides[axis] = rarely() ? -step : step;
    if (oddities == Oddities::repeats_too && rarely()) {
      strides[axis] = 0;
    } else {
      step *= shape[axis];
    }
  }
  return {shape, strides};
}

inline std::string text_of(const Dims& dims) {
  std::string text;
  for (const std::int64_t value : dims) {
    text += " " + std::to_string(value);
  }
  return text;
}

}  // namespace qnpu::layout_test
