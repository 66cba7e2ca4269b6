// The conversion of a few elements, where checking and planning would take most of the time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/copy/plan.hpp"
#include "qnpu/layout/operand.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

/// Runs four loops whose steps count elements, of which the last is the longest.
template <std::size_t Size>
void gather_few(const void* from, void* to, const Loop (&loops)[4]) {
  constexpr auto size = std::int64_t{Size};
  const auto [items, planes, rows, run] = loops;
  for (std::int64_t item = 0; item < items.count; ++item) {
    for (std::int64_t plane = 0; plane < planes.count; ++plane) {
      std::int64_t source = (item * items.from + plane * planes.from) * size;
      std::int64_t target = (item * items.to + plane * planes.to) * size;
      for (std::int64_t left = rows.count; left > 0; --left) {
        copy_run<Size>(static_cast<const std::byte*>(from) + source,
                       static_cast<std::byte*>(to) + target,
                       NarrowLoop({run.count, run.from * size, run.to * size, 0}), Size);
        source += rows.from * size;
        target += rows.to * size;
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
  int longest = rank - 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    fits = fits && from.shape[order[axis]] == to.shape[axis];
    longest = to.shape[axis] > to.shape[longest] ? axis : longest;
  }
  const std::int64_t reach = plain_reach(from);
  const int size = size_of(pointed_dtype(to));
  if (!fits || reach == 0 || size == 0 || size > 4 ||
      addresses_from(from.data, reach, to.dtype).meets(addresses_from(to.data, count, to.dtype))) {
    return false;
  }
  const auto loop_at = [&](int place) QNPU_INLINE_LAMBDA -> Loop {
    const int usual = place - (4 - rank);
    if (usual < 0) {
      return {1, 0, 0, 0};
    }
    const int axis = place == 3 ? longest : usual + (usual >= longest ? 1 : 0);
    return {to.shape[axis], from.strides[order[axis]], to.strides[axis], 0};
  };
  const auto gather = size == 1 ? gather_few<1> : (size == 2 ? gather_few<2> : gather_few<4>);
  gather(from.data, to.data, {loop_at(0), loop_at(1), loop_at(2), loop_at(3)});
  return true;
}

}  // namespace qnpu::detail
