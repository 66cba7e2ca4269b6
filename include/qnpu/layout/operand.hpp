// The checks of a conversion's two views.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/core/validate.hpp"

namespace qnpu::detail {

inline constexpr const char* convert_name = "convert";

template <class View>
using ElementOf = std::remove_const_t<std::remove_pointer_t<decltype(View::data)>>;

/// Each axis must step over all that the axes with shorter steps span.
constexpr Status check_distinct(const char* subject, const char* role, const ViewInfo& view) {
  if (view.is_dense()) {
    return {};
  }
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    if (view.shape[axis] == 1) {
      continue;
    }
    const std::uint64_t step = magnitude(view.strides[axis]);
    std::uint64_t span = 0;
    for (int other = 0; other < view.shape.rank(); ++other) {
      const std::uint64_t other_step = magnitude(view.strides[other]);
      if (other != axis && other_step <= step) {
        span += other_step * static_cast<std::uint64_t>(view.shape[other] - 1);
      }
    }
    if (span >= step) {
      return invalid(subject, "{} has the stride {} on axis {}, so its elements may coincide", role,
                     view.strides[axis], axis);
    }
  }
  return {};
}

/// The elements that a view reaches over, if one quick pass shows that it would pass `check_info`
/// and `check_view`, and otherwise 0. It is for small tensors, where the checks would show.
template <class View>
std::int64_t plain_reach(const View& view) {
  const int rank = view.shape.given_rank();
  if (rank > max_rank || view.strides.given_rank() != rank || view.data == nullptr ||
      view.dtype != pointed_dtype(view) || !has_plain_parameters(view) ||
      (view.layout != Layout::any && rank_of(view.layout) != rank)) {
    return 0;
  }
  // Nothing can wrap before one of these numbers has passed the bound.
  constexpr std::uint64_t bound = 1 << 24;
  std::uint64_t elements = 1;
  std::uint64_t reach = 1;
  std::uint64_t all_bits = 0;
  for (int axis = 0; axis < rank; ++axis) {
    const std::uint64_t last = static_cast<std::uint64_t>(view.shape[axis]) - 1;
    const auto stride = static_cast<std::uint64_t>(view.strides[axis]);
    elements *= last + 1;
    reach += last * stride;
    all_bits |= last | stride | elements | reach;
  }
  const auto stop = static_cast<std::int64_t>(reach);
  return all_bits < bound && stop <= view.capacity ? stop : 0;
}

inline Addresses addresses_from(const void* data, std::int64_t elements, DType dtype) {
  const auto first = reinterpret_cast<std::uintptr_t>(data);
  return {first, first + static_cast<std::uintptr_t>(elements * size_of(dtype))};
}

template <class View>
QNPU_COLD QNPU_NOINLINE Status check_operand_fully(const char* role, const View& view,
                                                   Addresses& touched) {
  QNPU_TRY(check_info(convert_name, role, view));
  QNPU_TRY(check_view(convert_name, role, view));
  touched = addresses_of(view, view.data);
  return {};
}

/// Checks a view, and says which memory it touches.
template <class View>
Status check_operand(const char* role, const View& view, Addresses& touched) {
  const std::int64_t reach = plain_reach(view);
  if (reach == 0) {
    return check_operand_fully(role, view, touched);
  }
  touched = addresses_from(view.data, reach, view.dtype);
  return {};
}

constexpr Status check_operands_apart(Addresses read, Addresses written) {
  return read.meets(written) ? overlapping(convert_name, "the source", false) : Status{};
}

}  // namespace qnpu::detail
