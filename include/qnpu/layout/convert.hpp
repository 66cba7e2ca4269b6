// The checked conversion from any strided view to any other.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/engines/options.hpp"
#include "qnpu/layout/few.hpp"
#include "qnpu/layout/named.hpp"
#include "qnpu/layout/operand.hpp"
#include "qnpu/layout/transfer.hpp"

namespace qnpu {
namespace detail {

/// How far one step along `axis` moves through a tensor's per-channel parameters.
constexpr std::int64_t channel_step(const TensorInfo& tensor, int axis) {
  if (!tensor.quant.is_per_channel()) {
    return 0;
  }
  if (tensor.layout == Layout::hwim) {
    return axis == 2 ? tensor.shape[3] : axis == 3 ? 1 : 0;
  }
  return axis == channel_axis(tensor) ? 1 : 0;
}

/// Builds the loops of a conversion from pairs of axes that hold the same index.
struct AxisPairs {
  const ViewInfo& from;
  const ViewInfo& to;
  LoopNest& nest;
  bool same_channels = true;

  /// One step of the loop is `from_steps` steps of the one axis and `to_steps` of the other.
  void add(std::int64_t count, int from_axis, int to_axis, std::int64_t from_steps = 1,
           std::int64_t to_steps = 1) {
    if (count == 1) {
      return;
    }
    const std::int64_t from_channel = channel_step(from, from_axis) * from_steps;
    const std::int64_t to_channel = channel_step(to, to_axis) * to_steps;
    same_channels = same_channels && (from_channel == to_channel || !from.quant.is_per_channel() ||
                                      !to.quant.is_per_channel());
    nest.add({count, saturating_multiply(from.strides[from_axis], from_steps),
              saturating_multiply(to.strides[to_axis], to_steps),
              is_float(to.dtype) ? from_channel : to_channel});
  }

  Status match() {
    if (from.layout == to.layout || from.layout == Layout::any || to.layout == Layout::any) {
      QNPU_TRY(check_same_shape(convert_name, "the destination", to.shape, from.shape));
      for (int axis = 0; axis < to.shape.rank(); ++axis) {
        add(to.shape[axis], axis, axis);
      }
      return {};
    }
    if (from.layout == Layout::hwim || to.layout == Layout::hwim) {
      return match_depthwise();
    }
    const Dims axes = matching_axes(from.layout, to.layout);
    if (axes.empty()) {
      return unmatched(convert_name, from.layout, to.layout);
    }
    if (to.layout == Layout::one_hwo) {
      QNPU_TRY(check_depthwise(convert_name, from, to.layout));
    }
    for (int axis = 0; axis < axes.rank(); ++axis) {
      const auto from_axis = static_cast<int>(axes[axis]);
      if (from.shape[from_axis] != to.shape[axis]) {
        return invalid(convert_name,
                       "the {} destination has extent {} on axis {}, and must have {}",
                       name(to.layout), to.shape[axis], axis, from.shape[from_axis]);
      }
      add(to.shape[axis], from_axis, axis);
    }
    return {};
  }

  QNPU_COLD Status match_depthwise() {
    const bool from_hwim = from.layout == Layout::hwim;
    const std::int64_t multiplier = from_hwim ? from.shape[3] : to.shape[3];
    QNPU_LET(expected, converted_info(from, to.layout, larger<std::int64_t>(multiplier, 1)));
    QNPU_TRY(check_same_shape(convert_name, "the destination", to.shape, expected.shape));
    const Shape& hwim = from_hwim ? from.shape : to.shape;
    for (int axis = 0; axis < 4; ++axis) {
      const int other = axis_of(from_hwim ? to.layout : from.layout, "HWOO"[axis]);
      const std::int64_t steps = axis == 2 ? multiplier : 1;
      if (from_hwim) {
        add(hwim[axis], axis, other, 1, steps);
      } else {
        add(hwim[axis], other, axis, steps, 1);
      }
    }
    return {};
  }
};

template <class View>
inline constexpr bool is_view = std::is_base_of_v<ViewInfo, View>;

}  // namespace detail

inline namespace QNPU_BUILD {

/// Copies a view into another, each a `TensorView` or a type-erased view, with any strides.
///
/// Where both name a layout, axes pair up by their letters; otherwise the shapes must be equal.
/// The types say what happens to the values in the same pass: float32 to an integer type quantizes
/// as `options.engine` does, the reverse dequantizes, and int8 to uint8 adds 128. float16 and
/// bfloat16 may stand for float32, and convert to it and to each other.
///
///     convert(TensorView(planes, {1, 3, 224, 224}, {}, Layout::nchw),
///             TensorView(pixels, {1, 224, 224, 3}, QuantParams(0.02F, -5), Layout::nhwc));
template <class From, class To,
          class = std::enable_if_t<detail::is_view<From> && detail::is_view<To>>>
Status convert(const From& from, const To& to, const Options& options) {
  static_assert(!std::is_const_v<std::remove_pointer_t<decltype(To::data)>>,
                "the destination must be writable");
  using namespace detail;
  if constexpr (std::is_void_v<ElementOf<From>> || std::is_void_v<ElementOf<To>> ||
                std::is_same_v<ElementOf<From>, ElementOf<To>>) {
    if (options.isa == Isa::best && converts_at_once<has_vector_kernels>(from, to)) {
      return {};
    }
  }
  QNPU_LET(isa, resolve_isa(convert_name, options.isa));
  Addresses read;
  Addresses written;
  QNPU_TRY(check_operand("the source", from, read));
  QNPU_TRY(check_operand("the destination", to, written));
  QNPU_TRY(check_operands_apart(read, written));
  LoopNest nest;
  AxisPairs pairs{from, to, nest};
  QNPU_TRY(pairs.match());
  ValueRule rule;
  QNPU_TRY(choose_value_rule(convert_name, from, to, pairs.same_channels, rule));
  if constexpr (std::is_void_v<ElementOf<From>> ||
                !std::is_same_v<ElementOf<From>, ElementOf<To>>) {
    QNPU_TRY(choose_rounding(options.engine, rule));
  }
  if (nest.elements() == 0) {
    return {};
  }
  QNPU_TRY(check_distinct(convert_name, "the destination", to));
  Transfer<ElementOf<From>, ElementOf<To>>(from.data, to.data, rule, isa, options.executor)
      .run(nest);
  return {};
}

template <class From, class To,
          class = std::enable_if_t<detail::is_view<From> && detail::is_view<To>>>
Status convert(const From& from, const To& to) {
  // It converts as the default engine does, whose rules the program then need not hold.
  static constexpr Options options = {Engine{}};
  return convert(from, to, options);
}

}  // namespace QNPU_BUILD
}  // namespace qnpu
