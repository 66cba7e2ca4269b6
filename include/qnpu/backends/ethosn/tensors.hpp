// Types, formats, quantization, tensors, padding and strides in Ethos-N's terms.
#pragma once

#include <cstdint>

#include "qnpu/backends/errors.hpp"
#include "qnpu/backends/ethosn/descriptors.hpp"
#include "qnpu/core/validate.hpp"
#include "qnpu/shape/window.hpp"

namespace qnpu::backends::ethosn {

constexpr Status check_type(const char* subject, const char* role, DType dtype) {
  if (!is_8_bit(dtype) && dtype != DType::int32) {
    return unsupported(subject, "{} is {}, and Ethos-N has only int8, uint8 and int32", role,
                       name(dtype));
  }
  return {};
}

/// A tensor that names no layout is NHWC.
constexpr Result<Format> to_format(Layout layout) {
  switch (layout_or(layout, Layout::nhwc)) {
    case Layout::nhwc:
      return Format::nhwc;
    case Layout::nchw:
      return Format::nchw;
    case Layout::hwio:
      return Format::hwio;
    case Layout::hwim:
      return Format::hwim;
    default:
      return unsupported("ethosn", "there is no format {}", name(layout));
  }
}

/// `padding_from` reads a framework's list of one, two or four numbers.
constexpr Result<Borders> to_borders(const Padding& padding) {
  QNPU_TRY(checked(padding).status());
  const auto cells = [](std::int64_t count) { return static_cast<std::uint32_t>(count); };
  return Borders{cells(padding.top), cells(padding.bottom), cells(padding.left),
                 cells(padding.right)};
}

/// A stride or a window. `size2_from` reads a framework's list.
constexpr Result<Xy> to_xy(Size2 size) {
  QNPU_TRY(check_positive("size", size));
  return Xy{static_cast<std::uint32_t>(size.width), static_cast<std::uint32_t>(size.height)};
}

namespace detail {

/// Ones are appended up to rank 4. The library counts elements in 32 bits, and would wrap.
constexpr Result<TensorShape> shape_of(const char* subject, const char* role, const Shape& shape) {
  QNPU_TRY(check_shape(subject, role, shape));
  if (shape.rank() > 4) {
    return unsupported(subject, "{} has rank {}, and the limit is 4", role, shape.rank());
  }
  if (!fits<std::uint32_t>(shape.elements())) {
    return overflowed(subject, "{} has {} elements, and the limit is 2^32 - 1", role,
                      shape.elements());
  }
  return narrow_extents<std::uint32_t, 4>(*pad_to_rank(shape, 4, Side::back)).in(subject);
}

/// Several scales follow `dimension`.
inline Result<Quantization> quantization_of(const char* subject, const char* role,
                                            const TensorInfo& tensor, std::uint32_t dimension) {
  QNPU_TRY(check_info(subject, role, tensor));
  const QuantParams& given = tensor.quant;
  for (std::int64_t i = 1; i < given.zero_point_count(); ++i) {
    if (given.zero_point(i) != given.zero_point()) {
      return unsupported(subject, "{} has the zero points {} and {}, and one must serve all", role,
                         given.zero_point(), given.zero_point(i));
    }
  }
  Quantization quant{given.zero_point(), {given.scale()}, {}};
  if (given.scale_count() > 1) {
    quant.scales.assign(given.scales(), given.scales() + given.scale_count());
    quant.axis = dimension;
  }
  return quant;
}

}  // namespace detail

/// A tensor as it lies, such as a network's input. One with no scale gets 1 and the zero point 0.
inline Converted<Tensor> to_tensor(const TensorInfo& info) {
  const char* subject = "ethosn";
  const char* role = "the tensor";
  const auto dimension =
      static_cast<std::uint32_t>(info.layout == Layout::hwim ? 2 : channel_axis(info));
  Errors errors;
  errors.check(check_type(subject, role, info.dtype));
  const Tensor tensor{errors.take(detail::shape_of(subject, role, info.shape)), info.dtype,
                      errors.take(to_format(info.layout)),
                      errors.take(detail::quantization_of(subject, role, info, dimension))};
  if (tensor.quant.axis && info.layout == Layout::hwim && info.shape[3] != 1) {
    errors.check(
        unsupported(subject, "per-channel HWIM weights need multiplier 1, not {}", info.shape[3]));
  }
  return {tensor, errors};
}

}  // namespace qnpu::backends::ethosn
