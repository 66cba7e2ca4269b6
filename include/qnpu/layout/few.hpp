// The conversion of a few elements, where checking and planning would take most of the time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "qnpu/kernels/copy/plan.hpp"
#include "qnpu/layout/operand.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

constexpr bool is_same_plain(const QuantParams& from, const QuantParams& to) {
  return !to.is_list() && from.empty() == to.empty() && from.zero_point() == to.zero_point() &&
         !from.is_list() &&
         bit_cast<std::uint32_t>(from.scale()) == bit_cast<std::uint32_t>(to.scale());
}

/// Whether a plan would be quicker, for `count` elements that are read through `strides` in that
/// `order` of axes. It pays soonest for a plain matrix, or for many runs that it may merge.
template <bool HasKernels>
QNPU_INLINE bool repays_plan(const Shape& shape, const Strides& strides, const std::uint8_t* order,
                             std::int64_t count) {
  if (count <= tuning::copy::few_elements) {
    return false;
  }
  const int last = shape.given_rank() - 1;
  if (shape[last] >= tuning::copy::least_plain_run && strides[order[last]] == 1) {
    return count > tuning::copy::few_plain_runs * shape[last];
  }
  int loops = 1;
  for (int axis = 0; HasKernels && axis < last; ++axis) {
    const std::int64_t next = saturating_multiply(shape[axis + 1], strides[order[axis + 1]]);
    loops += shape[axis] > 1 && strides[order[axis]] != next ? 1 : 0;
  }
  return shape[last] == 1 ||
         (HasKernels && loops <= 2 && count > tuning::copy::few_matrix_elements);
}

/// Does a short copy that is plainly right, by a loop that ends before a plan would be made.
template <bool HasKernels, class From, class To>
bool converts_at_once(const From& from, const To& to) {
  const int rank = to.shape.given_rank();
  const std::int64_t count = plain_elements(to, to.shape);
  constexpr std::int64_t most =
      HasKernels ? tuning::copy::few_permuted_elements : tuning::copy::few_plain_elements;
  if (count == 0 || count > most || rank > 4 || from.dtype != to.dtype ||
      from.shape.given_rank() != rank || !is_same_plain(from.quant, to.quant) ||
      (to.layout != Layout::any && rank_of(to.layout) != rank)) {
    return false;
  }
  constexpr std::uint8_t orders[3][4] = {{0, 1, 2, 3}, {0, 2, 3, 1}, {0, 3, 1, 2}};
  const bool to_nhwc = from.layout == Layout::nchw && to.layout == Layout::nhwc;
  const bool to_nchw = from.layout == Layout::nhwc && to.layout == Layout::nchw;
  const auto& order = orders[to_nhwc ? 1 : (to_nchw ? 2 : 0)];
  if (repays_plan<HasKernels>(to.shape, from.strides, order, count)) {
    return false;
  }
  bool fits = to_nhwc || to_nchw || from.layout == to.layout;
  for (int axis = rank - 1; axis >= 0; --axis) {
    fits = fits && from.shape[order[axis]] == to.shape[axis];
  }
  const std::int64_t reach = plain_reach(from);
  const int size = size_of(pointed_dtype(to));
  if (!fits || reach == 0 || size == 0 || size > 4 ||
      addresses_from(from.data, reach, to.dtype).meets(addresses_from(to.data, count, to.dtype))) {
    return false;
  }
  const auto loop_at = [&](int place) QNPU_INLINE_LAMBDA -> NarrowLoop {
    const int axis = place - (4 - rank);
    if (axis < 0) {
      return {};
    }
    return NarrowLoop::of(to.shape[axis], from.strides[order[axis]] * size,
                          to.strides[axis] * size);
  };
  FourLoops loops = {loop_at(0), loop_at(1), loop_at(2), loop_at(3)};
  auto copy = size == 1 ? copy_box<1> : (size == 2 ? copy_box<2> : copy_box<4>);
  auto unit = static_cast<std::size_t>(size);
  if (loops[3].count >= tuning::copy::least_plain_run && loops[3].from == size) {
    unit *= static_cast<std::size_t>(loops[3].count);
    loops[3] = std::exchange(loops[2], {});
    copy = copy_box<0>;
  }
  if (optimizes_for_speed && 2 * count > tuning::copy::few_elements) {
    lengthen_rows(loops, 4);
  }
  copy(static_cast<const std::byte*>(static_cast<const void*>(from.data)),
       static_cast<std::byte*>(static_cast<void*>(to.data)), loops, unit);
  return true;
}

}  // namespace qnpu::detail
