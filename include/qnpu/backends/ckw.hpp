// Tensors for Arm's Compute Kernel Writer, and the values that its kernels need at bind time.
// It needs no SDK: ckw_sdk.hpp turns these descriptors into CKW's own types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "qnpu/core/validate.hpp"
#include "qnpu/shape/window.hpp"

namespace qnpu::backends::ckw {

/// An extent that is known only at bind time, in a `Shape` and in a `TensorShape` alike.
inline constexpr std::int32_t dynamic_extent = -1;

inline constexpr int dimensions = 5;

/// Innermost first: C, W, H, N, 1 for NHWC and C, W, H, D, N for NDHWC.
using TensorShape = std::array<std::int32_t, dimensions>;

enum class Storage : std::uint8_t { unknown, buffer, image_read_only, image_write_only };

/// What a kernel can ask of a tensor. Strides and the offset are in bytes.
enum class Component : std::uint8_t {
  unknown,
  offset_first_element,
  stride0,
  stride1,
  stride2,
  stride3,
  stride4,
  dim0,
  dim1,
  dim2,
  dim3,
  dim4,
  dim1_x_dim2,
  dim2_x_dim3,
  dim1_x_dim2_x_dim3,
};

struct Tensor {
  DType dtype = DType::int8;
  TensorShape shape = {};
  /// `Layout::nhwc` or `Layout::ndhwc`.
  Layout layout = Layout::nhwc;
  /// 0 or more names a user's tensor, and a negative id a virtual one.
  std::int32_t id = -1;
  /// CKW has no field for it, so it travels alongside. Its axis indexes `shape`.
  QuantParams quant = {};
};

constexpr Status check_dtype(DType dtype) {
  if (size_of(dtype) > 4 || is_packed(dtype) || dtype == DType::bfloat16 ||
      (is_float(dtype) && bits_of(dtype) < 16)) {
    return unsupported("ckw", "there is no type {}", name(dtype));
  }
  return {};
}

/// CKW's name for a layout whose channels are innermost.
constexpr Result<Layout> to_layout(Layout layout, int rank) {
  switch (layout) {
    case Layout::any:
      return rank > 4 ? Layout::ndhwc : Layout::nhwc;
    case Layout::ndhwc:
      return Layout::ndhwc;
    case Layout::nhwc:
    case Layout::ohwi:
    case Layout::one_hwo:
    case Layout::oi:
      return Layout::nhwc;
    default:
      return unsupported("ckw", "there is no layout {}; convert the data to channels-last",
                         name(layout));
  }
}

/// From extents that run slowest first. `Shape::from` takes an engine's own shape type, also
/// Compute Library's.
constexpr Result<TensorShape> to_shape(const Shape& shape) {
  QNPU_TRY(check_rank("ckw", "the shape", shape));
  TensorShape reversed = {1, 1, 1, 1, 1};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t extent = shape[axis];
    const int dimension = shape.rank() - 1 - axis;
    if (extent < 1 && extent != dynamic_extent) {
      return invalid("ckw", "extent {} on axis {} must be positive, or -1 if dynamic", extent,
                     axis);
    }
    if (!qnpu::detail::fits<std::int32_t>(extent)) {
      return overflowed("ckw", "extent {} on axis {} does not fit int32", extent, axis);
    }
    if (dimension < dimensions) {
      reversed[static_cast<std::size_t>(dimension)] = static_cast<std::int32_t>(extent);
    } else if (extent != 1) {
      return unsupported("ckw", "there are five dimensions, and the sixth has extent {}", extent);
    }
  }
  return reversed;
}

/// Back to `rank` extents, slowest first. The dimensions that this drops must be 1.
constexpr Result<Shape> from_shape(const TensorShape& shape, int rank) {
  if (rank < 0 || rank > dimensions) {
    return invalid("ckw", "rank {} must be from 0 to 5", rank);
  }
  Shape extents;
  for (int dimension = dimensions - 1; dimension >= 0; --dimension) {
    const std::int32_t extent = shape[static_cast<std::size_t>(dimension)];
    if (dimension < rank) {
      extents.push_back(extent);
    } else if (extent != 1) {
      return invalid("ckw", "dimension {} has extent {}, which rank {} would lose", dimension,
                     extent, rank);
    }
  }
  QNPU_TRY(to_shape(extents).status());
  return extents;
}

/// A tensor in memory, as Compute Library lays it out.
struct Binding {
  TensorShape shape = {};
  std::array<std::int32_t, dimensions> strides = {};
  std::int32_t offset_first_element = 0;
  /// The whole buffer, padding included.
  std::int32_t bytes = 0;

  constexpr Result<std::int32_t> value(Component component) const {
    const auto index_from = [component](Component first) {
      return static_cast<std::size_t>(component) - static_cast<std::size_t>(first);
    };
    if (component >= Component::stride0 && component <= Component::stride4) {
      return strides[index_from(Component::stride0)];
    }
    if (component >= Component::dim0 && component <= Component::dim4) {
      return shape[index_from(Component::dim0)];
    }
    switch (component) {
      case Component::offset_first_element:
        return offset_first_element;
      case Component::dim1_x_dim2:
        return shape[1] * shape[2];
      case Component::dim2_x_dim3:
        return shape[2] * shape[3];
      case Component::dim1_x_dim2_x_dim3:
        return shape[1] * shape[2] * shape[3];
      default:
        return invalid("ckw", "an unknown component has no value");
    }
  }
};

/// `padding` is in elements: left and right on dimension 0, top and bottom on dimension 1.
/// Kernels compute addresses in `int`, so the buffer may hold at most 2^31 - 1 bytes.
constexpr Result<Binding> to_binding(const Tensor& tensor, const Padding& padding = {}) {
  using namespace qnpu::detail;
  if (smaller(smaller(padding.top, padding.bottom), smaller(padding.left, padding.right)) < 0) {
    return invalid("ckw", "the padding (top {}, left {}, bottom {}, right {}) has a negative side",
                   padding.top, padding.left, padding.bottom, padding.right);
  }
  Shape padded = Shape::from(tensor.shape);
  int rank = 0;
  for (int i = 0; i < dimensions; ++i) {
    if (padded[i] < 1) {
      return invalid("ckw", "dimension {} has extent {}; set dynamic ones with with_extents", i,
                     padded[i]);
    }
    rank = padded[i] > 1 ? i + 1 : rank;
  }
  padded[0] = saturating_add(padded[0], saturating_add(padding.left, padding.right));
  padded[1] = saturating_add(padded[1], saturating_add(padding.top, padding.bottom));
  const std::int64_t element = size_of(tensor.dtype);
  const std::int64_t bytes = saturating_multiply(padded.elements(), element);
  if (!fits<std::int32_t>(bytes)) {
    return overflowed("ckw", "the tensor takes {} bytes, and a kernel addresses 2^31 - 1", bytes);
  }
  Binding binding;
  binding.shape = tensor.shape;
  binding.bytes = static_cast<std::int32_t>(bytes);
  binding.offset_first_element =
      static_cast<std::int32_t>((padding.top * padded[0] + padding.left) * element);
  // Compute Library leaves 0 in the strides of outer dimensions whose extent is 1.
  for (int i = 0; i < larger(rank, 2); ++i) {
    binding.strides[static_cast<std::size_t>(i)] =
        static_cast<std::int32_t>(padded.product(0, i) * element);
  }
  return binding;
}

/// `info.shape` may hold `dynamic_extent`. The id has no default, as 0 names a real tensor.
constexpr Result<Tensor> to_tensor(const TensorInfo& info, std::int64_t id) {
  QNPU_TRY(check_dtype(info.dtype));
  QNPU_LET(shape, to_shape(info.shape));
  QNPU_LET(layout, to_layout(info.layout, info.shape.rank()));
  if (!qnpu::detail::fits<std::int32_t>(id)) {
    return overflowed("ckw", "the id {} does not fit int32", id);
  }
  // The checks of size and quantization take each dynamic extent at the least that it can be.
  TensorInfo least = info;
  for (int axis = 0; axis < least.shape.rank(); ++axis) {
    if (least.shape[axis] == dynamic_extent) {
      const bool has_scales = info.quant.is_per_channel() && axis == channel_axis(info);
      least.shape[axis] = has_scales ? info.quant.scale_count() : 1;
    }
  }
  // Compute Library drops outer extents of 1, so a shape may have fewer axes than its layout.
  if (info.layout != Layout::any && info.shape.rank() < rank_of(info.layout)) {
    least.layout = Layout::any;
  }
  QNPU_TRY(check_info("ckw", "the tensor", least));
  QNPU_TRY(to_binding({info.dtype, *to_shape(least.shape)}).status());
  const int dimension =
      info.quant.is_per_channel() ? info.shape.rank() - 1 - channel_axis(info) : 0;
  return Tensor{info.dtype, shape, layout, static_cast<std::int32_t>(id),
                info.quant.with_axis(dimension)};
}

/// Back to qnpu's description, of rank 4 for NHWC and 5 for NDHWC.
constexpr Result<TensorInfo> from_tensor(const Tensor& tensor) {
  const int rank = rank_of(tensor.layout);
  QNPU_LET(shape, from_shape(tensor.shape, rank));
  const int axis = tensor.quant.is_per_channel() ? rank - 1 - tensor.quant.axis() : 0;
  return TensorInfo{tensor.dtype, shape, tensor.quant.with_axis(axis), tensor.layout};
}

/// The tensor with its dynamic extents taken from `actual`, which must agree on the others.
constexpr Result<Tensor> with_extents(Tensor tensor, const Shape& actual) {
  QNPU_LET(shape, to_shape(actual));
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (tensor.shape[i] != dynamic_extent && tensor.shape[i] != shape[i]) {
      return invalid("ckw", "dimension {} was declared as {}, and is bound as {}", i,
                     tensor.shape[i], shape[i]);
    }
  }
  tensor.shape = shape;
  return tensor;
}

/// What `clGetDeviceInfo` says of images.
struct ImageLimits {
  /// The extension `cl_khr_image2d_from_buffer`.
  bool image_from_buffer = false;
  /// `CL_DEVICE_IMAGE_PITCH_ALIGNMENT`, in pixels.
  std::uint32_t pitch_alignment = 0;
  std::int64_t max_width = 0;
  std::int64_t max_height = 0;
};

/// An image2d of RGBA pixels over a tensor's buffer.
struct Image2d {
  std::int32_t width = 0;
  std::int32_t height = 0;
  std::int32_t row_pitch = 0;
};

inline constexpr int elements_per_pixel = 4;

/// The right padding that brings a row to the device's pitch alignment.
constexpr Padding padding_for_image(const Tensor& tensor, const ImageLimits& device) {
  using namespace qnpu::detail;
  const std::int64_t row = larger<std::int64_t>(tensor.shape[0], 0);
  const auto pixels = larger<std::int64_t>(device.pitch_alignment, 1);
  Padding padding;
  padding.right = round_up(row, elements_per_pixel * pixels) - row;
  return padding;
}

/// The image, or the condition that keeps this tensor in a plain buffer.
constexpr Result<Image2d> to_image(const Tensor& tensor, const Padding& padding,
                                   const ImageLimits& device) {
  if (!device.image_from_buffer || device.pitch_alignment == 0) {
    return unsupported("ckw", "an image needs cl_khr_image2d_from_buffer and a pitch alignment");
  }
  if (tensor.dtype != DType::float32 && tensor.dtype != DType::float16) {
    return unsupported("ckw", "an image holds float32 or float16, not {}", name(tensor.dtype));
  }
  QNPU_LET(binding, to_binding(tensor, padding));
  if (tensor.shape[0] % elements_per_pixel != 0) {
    return unsupported("ckw", "an image needs a multiple of 4 channels, not {}", tensor.shape[0]);
  }
  if (padding.left != 0 || padding.top != 0 || padding.bottom != 0) {
    return unsupported("ckw", "an image has no offset and one pitch, so only right padding");
  }
  const std::int64_t pitch_unit =
      std::int64_t{device.pitch_alignment} * elements_per_pixel * size_of(tensor.dtype);
  if (binding.strides[1] % pitch_unit != 0) {
    return unsupported("ckw", "the row pitch {} is no multiple of {} bytes; use padding_for_image",
                       binding.strides[1], pitch_unit);
  }
  const Image2d image{tensor.shape[0] / elements_per_pixel, binding.bytes / binding.strides[1],
                      binding.strides[1]};
  if (image.width > device.max_width || image.height > device.max_height) {
    return unsupported("ckw", "the image is {} wide and {} high, and the device allows {} by {}",
                       image.width, image.height, device.max_width, device.max_height);
  }
  return image;
}

}  // namespace qnpu::backends::ckw
