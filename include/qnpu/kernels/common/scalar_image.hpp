// How the convolutions and pools without vectors walk an image.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "qnpu/kernels/common/scalar_stage.hpp"
#include "qnpu/spec/image.hpp"

namespace qnpu::scalar {

/// An image's size, and the step along each of its axes.
struct ImageSteps {
  std::ptrdiff_t height;
  std::ptrdiff_t width;
  std::ptrdiff_t channel;
  std::ptrdiff_t column;
  std::ptrdiff_t row;
  std::ptrdiff_t item;

  /// An empty image may have extents of any size, so the products are unsigned.
  constexpr explicit ImageSteps(const Image& image)
      : height(narrow(image.height)),
        width(narrow(image.width)),
        channel(image.is_nchw ? times(height, width) : 1),
        column(image.is_nchw ? 1 : narrow(image.channels)),
        row(times(width, column)),
        item(times(times(height, width), narrow(image.channels))) {}

  /// Rows become columns.
  void turn() {
    std::swap(height, width);
    std::swap(row, column);
  }

 private:
  static constexpr std::ptrdiff_t times(std::ptrdiff_t left, std::ptrdiff_t right) {
    return static_cast<std::ptrdiff_t>(static_cast<std::size_t>(left) *
                                       static_cast<std::size_t>(right));
  }
};

/// A pixel of an image that has some.
struct PixelCursor {
  std::ptrdiff_t column;
  std::ptrdiff_t row;
  std::ptrdiff_t item;

  /// `pixel` is counted over batch, rows and columns.
  constexpr PixelCursor(const ImageSteps& image, std::ptrdiff_t pixel)
      : column(pixel % image.width),
        row(pixel / image.width % image.height),
        item(pixel / image.width / image.height) {}

  /// By at most the rest of the row.
  constexpr void advance(const ImageSteps& image, std::ptrdiff_t pixels) {
    column += pixels;
    if (column == image.width) {
      column = 0;
      if (++row == image.height) {
        row = 0;
        ++item;
      }
    }
  }

  /// Of its first channel.
  constexpr std::ptrdiff_t offset(const ImageSteps& image) const {
    return item * image.item + row * image.row + column * image.column;
  }
};

/// Neighbouring output pixels of a row whose windows have one shape.
struct Pixels {
  /// So many stay in the cache from one channel to the next.
  static constexpr std::ptrdiff_t most = 32;

  std::ptrdiff_t count = 1;
  std::ptrdiff_t input_step = 0;
  std::ptrdiff_t output_step = 0;

  /// From a whole window with `room` columns of the image to its right, and at most `left`.
  constexpr void extend(std::ptrdiff_t room, std::int64_t stride, std::ptrdiff_t column_step,
                        std::ptrdiff_t left) {
    if (stride <= room) {
      count = detail::smaller(detail::smaller(room / narrow(stride) + 1, left), most);
      input_step = narrow(stride) * column_step;
    }
  }
};

}  // namespace qnpu::scalar
