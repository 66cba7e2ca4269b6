// A batch of images, whichever of NHWC and NCHW holds it.
#pragma once

#include <cstdint>

#include "qnpu/core/validate.hpp"
#include "qnpu/shape/window.hpp"

namespace qnpu {

struct Image {
  std::int64_t batch = 0;
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t channels = 0;
  bool is_nchw = false;

  constexpr Size2 size() const { return {height, width}; }
  constexpr std::int64_t elements() const { return batch * height * width * channels; }

  constexpr Shape shape() const {
    return is_nchw ? Shape{batch, channels, height, width} : Shape{batch, height, width, channels};
  }

  constexpr std::int64_t channel_stride() const { return is_nchw ? height * width : 1; }

  constexpr std::int64_t offset(std::int64_t item, std::int64_t row, std::int64_t column,
                                std::int64_t channel) const {
    return is_nchw ? ((item * channels + channel) * height + row) * width + column
                   : ((item * height + row) * width + column) * channels + channel;
  }
};

/// One element of an `Image`.
struct Cell {
  std::int64_t item = 0;
  std::int64_t row = 0;
  std::int64_t column = 0;
  std::int64_t channel = 0;
};

/// The cell at an offset in memory.
constexpr Cell cell_at(const Image& image, std::int64_t offset) {
  const Dims at = coordinates_of(offset, image.shape());
  return image.is_nchw ? Cell{at[0], at[2], at[3], at[1]} : Cell{at[0], at[1], at[2], at[3]};
}

/// `unstated` is the layout of a tensor that names none.
QNPU_NOINLINE constexpr Result<Image> image_of(const char* subject, const char* role,
                                               const TensorInfo& tensor,
                                               Layout unstated = Layout::nhwc) {
  QNPU_TRY(check_shape(subject, role, tensor.shape));
  const Shape& shape = tensor.shape;
  if (shape.rank() != 4) {
    return invalid(subject, "{} has rank {}, and must have rank 4", role, shape.rank());
  }
  const Layout layout = layout_or(tensor.layout, layout_or(unstated, Layout::nhwc));
  if (layout == Layout::nchw) {
    return Image{shape[0], shape[2], shape[3], shape[1], true};
  }
  if (layout != Layout::nhwc) {
    return invalid(subject, "{} is {}, and must be NHWC or NCHW", role, name(layout));
  }
  return Image{shape[0], shape[1], shape[2], shape[3], false};
}

/// `output` as an image with the extents of `expected`. Unless it names a layout it has the
/// input's, or NHWC where only that fits its shape.
QNPU_NOINLINE constexpr Result<Image> output_image(const char* subject, const TensorInfo& output,
                                                   Image expected) {
  const Shape as_nhwc{expected.batch, expected.height, expected.width, expected.channels};
  const bool only_nhwc_fits = output.shape == as_nhwc && output.shape != expected.shape();
  const Layout unstated = expected.is_nchw && !only_nhwc_fits ? Layout::nchw : Layout::nhwc;
  QNPU_LET(image, image_of(subject, "the output", output, unstated));
  expected.is_nchw = image.is_nchw;
  QNPU_TRY(check_same_shape(subject, "the output", output.shape, expected.shape()));
  return image;
}

}  // namespace qnpu
