// How the axes of two named layouts correspond, and what a tensor looks like after a conversion.
#pragma once

#include <cstdint>

#include "qnpu/core/validate.hpp"

namespace qnpu {
namespace detail {

/// The axis of `layout` that holds the same index as `letter` of another layout, or -1. The 1 of
/// 1HWO counts a group's input channels, as the I of OIHW does.
constexpr int matching_axis(Layout layout, char letter) {
  if (letter != 'I' && letter != '1') {
    return axis_of(layout, letter);
  }
  return layout == Layout::one_hwo ? 0 : axis_of(layout, 'I');
}

/// HWIM is HWIO with one input channel a group, and its O cut into I and M.
constexpr TensorInfo hwim_as_hwio(const TensorInfo& tensor) {
  const Shape& shape = tensor.shape;
  const Shape joined = {shape[0], shape[1], 1, shape.product(2, 4)};
  return {tensor.dtype, joined, tensor.quant.with_axis(3), Layout::hwio};
}

/// For each axis of `to`, its place in `from`, and empty where they name other axes. Neither may be
/// HWIM.
constexpr Dims matching_axes(Layout from, Layout to) {
  Dims axes;
  const char* const others = name(from);
  for (const char* letter = name(to); *letter != '\0'; ++letter) {
    const int axis = matching_axis(from, *letter);
    if (axis < 0) {
      return {};
    }
    axes.push_back(axis);
  }
  return others[axes.rank()] == '\0' ? axes : Dims{};
}

constexpr Status unmatched(const char* subject, Layout from, Layout to) {
  return invalid(subject, "{} and {} do not name the same axes", name(from), name(to));
}

constexpr Status check_depthwise(const char* subject, const TensorInfo& weights, Layout to) {
  const int axis = matching_axis(weights.layout, 'I');
  if (axis >= 0 && weights.shape[axis] != 1) {
    return invalid(subject, "{} holds depthwise weights, and these have {} input channels a group",
                   name(to), weights.shape[axis]);
  }
  return {};
}

}  // namespace detail

/// The same tensor in another layout: its extents reordered, and per-channel parameters on the
/// axis that they followed. HWIM also needs the channel `multiplier`, which the others do not show.
QNPU_COLD constexpr Result<TensorInfo> converted_info(const TensorInfo& tensor, Layout layout,
                                                      std::int64_t multiplier = 1) {
  const char* subject = "convert";
  QNPU_TRY(check_info(subject, "the source", tensor));
  if (layout == tensor.layout) {
    return tensor;
  }
  if (tensor.layout == Layout::any || layout == Layout::any) {
    return invalid(subject, "both layouts must be named to reorder the axes");
  }
  const TensorInfo source = tensor.layout == Layout::hwim ? detail::hwim_as_hwio(tensor) : tensor;
  const Dims axes =
      detail::matching_axes(source.layout, layout == Layout::hwim ? Layout::hwio : layout);
  if (axes.empty()) {
    return detail::unmatched(subject, tensor.layout, layout);
  }
  if (layout == Layout::hwim || layout == Layout::one_hwo) {
    QNPU_TRY(detail::check_depthwise(subject, source, layout));
  }
  TensorInfo converted{source.dtype, source.shape, source.quant, layout};
  for (int axis = 0; axis < axes.rank(); ++axis) {
    const auto before = static_cast<int>(axes[axis]);
    converted.shape[axis] = source.shape[before];
    if (source.quant.is_list() && before == channel_axis(source)) {
      converted.quant = source.quant.with_axis(axis);
    }
  }
  if (layout == Layout::hwim) {
    const std::int64_t outputs = converted.shape[3];
    if (multiplier < 1 || outputs % multiplier != 0) {
      return invalid(subject, "the multiplier {} does not divide {} output channels", multiplier,
                     outputs);
    }
    if (converted.quant.is_per_channel() && converted.quant.axis() != 3) {
      return invalid(subject, "the parameters of HWIM must follow the output channels");
    }
    converted.shape[2] = outputs / multiplier;
    converted.shape[3] = multiplier;
  }
  return converted;
}

}  // namespace qnpu
