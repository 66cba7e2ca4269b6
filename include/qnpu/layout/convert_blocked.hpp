// `convert` to, from and between blocked layouts.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/layout/blocked_boxes.hpp"

namespace qnpu {
namespace detail {

inline Result<FillValue> fill_value(double fill, DType dtype) {
  FillValue value;
  if (bit_cast<std::uint64_t>(fill) == 0) {
    return value;
  }
  QNPU_TRY(visit_any_dtype(convert_name, dtype, [&](auto element) -> Status {
    if constexpr (std::is_integral_v<decltype(element)>) {
      const bool in_range = !is_nan(fill) && fill >= static_cast<double>(lowest_code(dtype)) &&
                            fill < static_cast<double>(highest_code(dtype)) + 1;
      element = static_cast<decltype(element)>(in_range ? fill : 0);
      if (!in_range || static_cast<double>(element) != fill) {
        return invalid(convert_name, "the fill value {} is not a value of {}", fill, name(dtype));
      }
    } else {
      element = to_float(fill);
    }
    std::memcpy(value.bytes, &element, sizeof element);
    return {};
  }));
  return value;
}

template <class View>
const View& view_of(const View& view) {
  return view;
}
template <class View>
const View& view_of(const Blocked<View>& buffer) {
  return buffer.view;
}

/// Checks a side, and says which memory it touches.
template <class View>
Status check_side(const char* role, const View& view, BlockedSide& side, Addresses& touched) {
  QNPU_TRY(check_operand(role, view, touched));
  side.view = &view;
  return check_activation_axes(convert_name, role, view.shape, view.layout);
}

template <class View>
Status check_side(const char* role, const Blocked<View>& buffer, BlockedSide& side,
                  Addresses& touched) {
  const View& view = buffer.view;
  if (plain_reach(view) == 0) {
    QNPU_TRY(check_info(convert_name, role, view));
    QNPU_TRY(check_dtype(convert_name, role, view.dtype, pointed_dtype(view)));
  }
  QNPU_TRY(side.geometry.set(convert_name, role, view, side.order, buffer.layout));
  if (view.strides.given_rank() != 4 || !view.is_dense()) {
    return invalid(convert_name, "{} is blocked, and cannot have strides of its own", role);
  }
  const std::int64_t elements = side.geometry.padded.elements();
  QNPU_TRY(check_reach(convert_name, role, view, view.data, {0, elements}));
  touched = addresses_from(view.data, elements, view.dtype);
  side.view = &view;
  side.is_blocked = true;
  return {};
}

template <class View>
inline constexpr bool is_blocked = false;
template <class View>
inline constexpr bool is_blocked<Blocked<View>> = true;

/// Whether per-channel parameters follow the same axis. The extents must agree too.
inline Result<bool> match_sides(const BlockedSide& from, const BlockedSide& to) {
  bool same_channels = true;
  for (int axis = 0; axis < 4; ++axis) {
    if (from.extent(axis) != to.extent(axis)) {
      return invalid(convert_name, "the destination has extent {} on axis {}, and must have {}",
                     to.extent(axis), activation_axis(to.order, axis), from.extent(axis));
    }
    same_channels = same_channels && from.channel_step(axis) == to.channel_step(axis);
  }
  return same_channels || !from.view->quant.is_per_channel() || !to.view->quant.is_per_channel();
}

}  // namespace detail

inline namespace QNPU_BUILD {

/// The same where either side or both are `blocked(...)`. A blocked destination is written whole,
/// with its `fill` in the padding; the padding of a blocked source is ignored.
template <class From, class To,
          class = std::enable_if_t<detail::is_blocked<From> || detail::is_blocked<To>>,
          class = void>
Status convert(const From& from, const To& to, const Options& options = {}) {
  using namespace detail;
  QNPU_LET(isa, resolve_isa(convert_name, options.isa));
  const auto& from_view = view_of(from);
  const auto& to_view = view_of(to);
  BlockedSide source{nullptr, layout_or(from_view.layout, to_view.layout)};
  BlockedSide target{nullptr, layout_or(to_view.layout, from_view.layout)};
  Addresses read;
  Addresses written;
  QNPU_TRY(check_side("the source", from, source, read));
  QNPU_TRY(check_side("the destination", to, target, written));
  QNPU_TRY(check_operands_apart(read, written));
  QNPU_LET(same_channels, match_sides(source, target));
  ValueRule rule;
  QNPU_TRY(choose_value_rule(convert_name, from_view, to_view, same_channels, rule));
  QNPU_TRY(choose_rounding(options.engine, rule));
  FillValue fill;
  if constexpr (is_blocked<To>) {
    QNPU_LET(value, fill_value(to.fill, to_view.dtype));
    fill = value;
  }
  if (to_view.elements() == 0) {
    return {};
  }
  QNPU_TRY(check_distinct(convert_name, "the destination", to_view));
  using Mover = Transfer<ElementOf<std::decay_t<decltype(from_view)>>,
                         ElementOf<std::decay_t<decltype(to_view)>>>;
  const Mover transfer(from_view.data, to_view.data, rule, isa, options.executor);
  BlockedConversion<Mover>(source, target, transfer, fill).run();
  return {};
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
