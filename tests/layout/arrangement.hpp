// Random strided arrangements of a shape, in buffers with not a byte to spare.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "qnpu/core/validate.hpp"
#include "qnpu/simd/tier.hpp"

namespace qnpu::layout_test {

using Random = std::mt19937_64;
using Memory = std::vector<std::uint8_t>;

inline std::int64_t pick(Random& random, std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(high - low + 1));
}

inline std::vector<Isa> available_tiers() {
  std::vector<Isa> tiers;
  std::copy_if(std::begin(all_isas), std::end(all_isas), std::back_inserter(tiers), is_available);
  return tiers;
}

inline Memory random_bytes(Random& random, std::int64_t count) {
  Memory bytes(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < bytes.size(); i += 8) {
    const std::uint64_t bits = random();
    std::memcpy(&bytes[i], &bits, std::min<std::size_t>(8, bytes.size() - i));
  }
  return bytes;
}

/// Extents of every order of magnitude, with at most `most` elements.
inline Shape random_shape(Random& random, int rank, std::int64_t most) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    shape.push_back(pick(random, 1, std::min(most, std::int64_t{2} << pick(random, 1, 8))));
    most /= shape[axis];
  }
  std::shuffle(shape.begin(), shape.end(), random);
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

inline Arrangement random_arrangement(Random& random, const Shape& shape, Oddities oddities) {
  std::vector<int> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (pick(random, 0, 3) != 0) {
    std::shuffle(order.begin(), order.end(), random);
  }
  const auto rarely = [&] { return oddities != Oddities::none && pick(random, 0, 7) == 0; };
  Strides strides = shape;
  std::int64_t step = 1;
  for (const int axis : order) {
    step += rarely() ? pick(random, 1, 7) : 0;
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
