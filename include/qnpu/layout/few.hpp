// The conversion of a few elements, where checking and planning would take most of the time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "qnpu/layout/operand.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// Fills a dense destination of four axes. The source's `steps` count elements.
template <std::size_t Size>
void gather_few(const void* from, void* to, const std::int64_t* counts, const std::int64_t* steps) {
  auto* target = static_cast<std::byte*>(to);
  const std::int64_t rows = counts[2];
  const std::int64_t columns = counts[3];
  const std::int64_t row_step = steps[2] * std::int64_t{Size};
  const std::int64_t step = steps[3] * std::int64_t{Size};
  for (std::int64_t item = 0; item < counts[0]; ++item) {
    for (std::int64_t plane = 0; plane < counts[1]; ++plane) {
      const std::int64_t first = (item * steps[0] + plane * steps[1]) * std::int64_t{Size};
      for (std::int64_t row = 0; row < rows; ++row) {
        const std::byte* source = static_cast<const std::byte*>(from) + first + row * row_step;
        std::int64_t column = 0;
        for (; column + 2 <= columns; column += 2, target += 2 * Size) {
          std::memcpy(target, source + column * step, Size);
          std::memcpy(target + Size, source + (column + 1) * step, Size);
        }
        if (column < columns) {
          std::memcpy(target, source + column * step, Size);
          target += Size;
        }
      }
    }
  }
}

constexpr bool is_same_plain(const QuantParams& from, const QuantParams& to) {
  return !to.is_list() && from.empty() == to.empty() && from.zero_point() == to.zero_point() &&
         !from.is_list() &&
         bit_cast<std::uint32_t>(from.scale()) == bit_cast<std::uint32_t>(to.scale());
}

/// Does a short copy that is plainly right, by a loop that ends before a plan would be made.
template <class From, class To>
bool converts_at_once(const From& from, const To& to) {
  const int rank = to.shape.given_rank();
  const std::int64_t count = plain_elements(to, to.shape);
  if (count == 0 || count > tuning::copy::few_elements || rank > 4 || from.dtype != to.dtype ||
      from.shape.given_rank() != rank || !is_same_plain(from.quant, to.quant) ||
      (to.layout != Layout::any && rank_of(to.layout) != rank)) {
    return false;
  }
  constexpr std::uint8_t orders[3][4] = {{0, 1, 2, 3}, {0, 2, 3, 1}, {0, 3, 1, 2}};
  const bool to_nhwc = from.layout == Layout::nchw && to.layout == Layout::nhwc;
  const bool to_nchw = from.layout == Layout::nhwc && to.layout == Layout::nchw;
  const auto& order = orders[to_nhwc ? 1 : (to_nchw ? 2 : 0)];
  bool fits = to_nhwc || to_nchw || from.layout == to.layout;
  std::int64_t counts[4] = {1, 1, 1, 1};
  std::int64_t steps[4] = {};
  for (int axis = 0; axis < rank; ++axis) {
    fits = fits && from.shape[order[axis]] == to.shape[axis];
    counts[4 - rank + axis] = to.shape[axis];
    steps[4 - rank + axis] = from.strides[order[axis]];
  }
  const std::int64_t reach = plain_reach(from);
  const int size = size_of(pointed_dtype(to));
  if (!fits || reach == 0 || (size != 1 && size != 4) ||
      addresses_from(from.data, reach, to.dtype).meets(addresses_from(to.data, count, to.dtype))) {
    return false;
  }
  (size == 1 ? gather_few<1> : gather_few<4>)(from.data, to.data, counts, steps);
  return true;
}

}  // namespace qnpu::detail
