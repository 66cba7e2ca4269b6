// Tensors in HiAI's terms, and where a framework's axes lie on the device.
#pragma once

#include <cstdint>

#include "qnpu/core/validate.hpp"
#include "qnpu/layout/blocked.hpp"
#include "qnpu/shape/axes.hpp"

namespace qnpu::backends::hiai {

enum class Format : std::uint8_t { nchw, nhwc, nc1hwc0, hwcn, nc4hw4, nc8hw8, ncdhw, ndhwc };

/// HiAI has no field for quantization.
struct TensorDesc {
  Shape shape;
  Format format = Format::nchw;
  DType dtype = DType::float32;
};

/// All but `as_given` make every tensor rank-4 NCHW, and differ only below rank 4.
enum class Placement : std::uint8_t {
  as_given,
  nchw,                 ///< the DDK's rule: (a, b) is 1, a, b, 1 and (a, b, c) is 1, a, b, c
  nchw_channels_last,   ///< the last axis is the channels: 1, b, a, 1 and 1, c, a, b
  nchw_channels_first,  ///< ones are appended: a, b, 1, 1 and a, b, c, 1
};

struct AxisMap {
  /// For each of the tensor's axes, its place on the device.
  Dims places;
  int rank = 0;

  /// A list with one entry an axis, in the device's order. An added axis gets `fill`.
  constexpr Dims move(const Dims& values, std::int64_t fill) const {
    Dims moved = Dims::filled(rank, fill);
    for (int axis = 0; axis < places.rank(); ++axis) {
      moved[static_cast<int>(places[axis])] = values[axis];
    }
    return moved;
  }

  /// Whether the elements of a tensor of this shape stay in the same order.
  constexpr bool keeps_order(const Shape& shape) const {
    std::int64_t previous = -1;
    for (int axis = 0; axis < places.rank(); ++axis) {
      if (shape[axis] != 1 && places[axis] < previous) {
        return false;
      }
      previous = shape[axis] != 1 ? places[axis] : previous;
    }
    return true;
  }
};

/// A tensor of rank 4 that names no layout is NHWC. The DDK labels other ranks NCHW.
constexpr Result<Format> to_format(Layout layout, int rank) {
  switch (layout) {
    case Layout::any:
      return rank == 4 ? Format::nhwc : Format::nchw;
    case Layout::nchw:
    case Layout::oihw:
    case Layout::oi:
      return Format::nchw;
    case Layout::nhwc:
    case Layout::ohwi:
      return Format::nhwc;
    case Layout::hwio:
      return Format::hwcn;
    case Layout::ncdhw:
      return Format::ncdhw;
    case Layout::ndhwc:
      return Format::ndhwc;
    default:
      return unsupported("hiai", "there is no format {}; convert the data first", name(layout));
  }
}

constexpr Result<AxisMap> axis_map(const TensorInfo& tensor, Placement placement) {
  QNPU_TRY(check_info("hiai", "the tensor", tensor));
  const int rank = tensor.shape.rank();
  AxisMap map{{}, placement == Placement::as_given ? rank : 4};
  if (rank > map.rank) {
    return unsupported("hiai", "the tensor has rank {}, and NCHW has 4 axes", rank);
  }
  if (placement != Placement::as_given && rank == 4) {
    QNPU_LET(format, to_format(tensor.layout, rank));
    map.places = format == Format::nhwc   ? Dims{0, 2, 3, 1}
                 : format == Format::hwcn ? Dims{2, 3, 1, 0}
                                          : Dims{0, 1, 2, 3};
    return map;
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (placement == Placement::nchw_channels_last) {
      map.places.push_back(axis == rank - 1 ? 1 : axis + 2);
    } else {
      map.places.push_back(placement == Placement::nchw ? axis + 1 : axis);
    }
  }
  return map;
}

constexpr Result<TensorDesc> to_desc(const TensorInfo& tensor,
                                     Placement placement = Placement::as_given) {
  if (tensor.dtype == DType::bfloat16 || tensor.dtype > DType::boolean) {
    return unsupported("hiai", "there is no type {}", name(tensor.dtype));
  }
  QNPU_LET(map, axis_map(tensor, placement));
  QNPU_LET(format, to_format(tensor.layout, tensor.shape.rank()));
  return TensorDesc{map.move(tensor.shape, 1),
                    placement == Placement::as_given ? format : Format::nchw, tensor.dtype};
}

/// A blocked tensor is described by its logical N, C, H and W, not by five extents.
constexpr Result<TensorDesc> to_desc(const TensorInfo& tensor, BlockedLayout layout) {
  QNPU_LET(desc, to_desc(tensor, Placement::nchw));
  if (layout == BlockedLayout::nc1hwc0()) {
    desc.format = Format::nc1hwc0;
  } else if (layout == BlockedLayout::nc4hw4()) {
    desc.format = Format::nc4hw4;
  } else if (layout == BlockedLayout::channel_blocks(8)) {
    desc.format = Format::nc8hw8;
  } else {
    return unsupported("hiai", "the blocked formats are NC1HWC0, NC4HW4 and NC8HW8");
  }
  return desc;
}

}  // namespace qnpu::backends::hiai
