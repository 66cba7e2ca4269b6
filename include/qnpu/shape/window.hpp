// A window that slides over an image: strides, SAME and VALID padding, output extents.
#pragma once

#include <cstdint>

#include "qnpu/shape/padding.hpp"

namespace qnpu {

struct Size2 {
  std::int64_t height = 1;
  std::int64_t width = 1;

  constexpr std::int64_t area() const { return height * width; }

  friend constexpr bool operator==(Size2 one, Size2 other) {
    return one.height == other.height && one.width == other.width;
  }
  friend constexpr bool operator!=(Size2 one, Size2 other) { return !(one == other); }
};

/// `role` is "stride", "window" or "dilation".
constexpr Status check_positive(const char* role, Size2 size) {
  if (detail::smaller(size.height, size.width) < 1 ||
      detail::larger(size.height, size.width) > max_window_value) {
    return invalid("window", "the {} is {}x{}, and each must be from 1 to {}", role, size.height,
                   size.width, max_window_value);
  }
  return {};
}

/// A stride, window or dilation from one number, from (height, width), or from one number for each
/// axis of `layout`, which must be 1 for the batch and the channels.
template <class Range = Dims>
constexpr Result<Size2> size2_from(const Range& numbers, Layout layout = Layout::nhwc) {
  Dims values = Dims::from(numbers);
  if (values.rank() == 4) {
    QNPU_LET(nhwc, move_list(values, layout, Layout::nhwc));
    if (nhwc[0] != 1 || nhwc[3] != 1) {
      return invalid("window", "the batch has {} and the channels have {}, and both must have 1",
                     nhwc[0], nhwc[3]);
    }
    values = {nhwc[1], nhwc[2]};
  }
  if (values.rank() != 1 && values.rank() != 2) {
    return invalid("window", "there are {} numbers, and there must be 1, 2 or 4",
                   values.given_rank());
  }
  const Size2 size{values[0], values.last()};
  QNPU_TRY(check_positive("size", size));
  return size;
}

enum class PaddingMode : std::uint8_t {
  valid,
  same,        ///< the odd cell goes after
  same_lower,  ///< the odd cell goes before
  cells,       ///< as given
};

/// A mode, or explicit cells.
struct PaddingSpec {
  PaddingMode mode = PaddingMode::valid;
  Padding cells = {};

  constexpr PaddingSpec() = default;
  constexpr PaddingSpec(PaddingMode named) : mode(named) {}
  constexpr PaddingSpec(const Padding& given) : mode(PaddingMode::cells), cells(given) {}
};

struct Window {
  Size2 size = {};
  Size2 stride = {};
  Size2 dilation = {};

  /// The cells from the first tap to the last.
  constexpr Size2 reach() const {
    return {(size.height - 1) * dilation.height + 1, (size.width - 1) * dilation.width + 1};
  }
};

constexpr Status check_window(const Window& window, Size2 image) {
  if (detail::smaller(image.height, image.width) < 0 ||
      detail::larger(image.height, image.width) > max_elements) {
    return invalid("window", "the image is {}x{}, and each must be from 0 to 2^56", image.height,
                   image.width);
  }
  QNPU_TRY(check_positive("window", window.size));
  QNPU_TRY(check_positive("stride", window.stride));
  QNPU_TRY(check_positive("dilation", window.dilation));
  return check_positive("dilated window", window.reach());
}

namespace detail {

QNPU_CALL_FOR_SIZE constexpr std::int64_t same_total(std::int64_t extent, std::int64_t reach,
                                                     std::int64_t stride) {
  const std::int64_t total = (divide_up(extent, stride) - 1) * stride + reach - extent;
  return extent == 0 ? 0 : larger<std::int64_t>(total, 0);
}

constexpr Result<std::int64_t> output_extent(std::int64_t extent, std::int64_t before,
                                             std::int64_t after, std::int64_t reach,
                                             std::int64_t stride, bool ceil_mode) {
  const std::int64_t room = before + extent + after - reach + (ceil_mode ? stride - 1 : 0);
  if (room < 0 && extent > 0) {
    return invalid("window", "the window spans {} cells, and the padded image has only {}", reach,
                   before + extent + after);
  }
  const std::int64_t count = room < 0 ? 0 : room / stride + 1;
  const bool last_starts_beyond = ceil_mode && (count - 1) * stride >= before + extent;
  return last_starts_beyond ? count - 1 : count;
}

}  // namespace detail

/// The cells that `padding` stands for on this image.
constexpr Result<Padding> resolve_padding(const PaddingSpec& padding, Size2 image,
                                          const Window& window) {
  QNPU_TRY(check_window(window, image));
  if (padding.mode == PaddingMode::cells) {
    return checked(padding.cells);
  }
  if (padding.mode == PaddingMode::valid) {
    return Padding{};
  }
  const Size2 reach = window.reach();
  const std::int64_t rows = detail::same_total(image.height, reach.height, window.stride.height);
  const std::int64_t columns = detail::same_total(image.width, reach.width, window.stride.width);
  const std::int64_t odd_first = padding.mode == PaddingMode::same_lower ? 1 : 0;
  const std::int64_t top = (rows + odd_first) / 2;
  const std::int64_t left = (columns + odd_first) / 2;
  return Padding{top, left, rows - top, columns - left};
}

/// With `ceil_mode` a last window may overhang, unless it would start beyond the image.
constexpr Result<Size2> output_size(Size2 image, const Window& window,
                                    const PaddingSpec& padding = {}, bool ceil_mode = false) {
  QNPU_LET(cells, resolve_padding(padding, image, window));
  const Size2 reach = window.reach();
  QNPU_LET(height, detail::output_extent(image.height, cells.top, cells.bottom, reach.height,
                                         window.stride.height, ceil_mode));
  QNPU_LET(width, detail::output_extent(image.width, cells.left, cells.right, reach.width,
                                        window.stride.width, ceil_mode));
  return Size2{height, width};
}

/// The usual output of a transposed convolution: the image times the stride for SAME, and
/// otherwise all that its taps reach, less the padding.
constexpr Result<Size2> transposed_output_size(Size2 image, const Window& window,
                                               const PaddingSpec& padding = {}) {
  QNPU_LET(cells, resolve_padding(padding, image, window));
  Size2 size{detail::saturating_multiply(image.height, window.stride.height),
             detail::saturating_multiply(image.width, window.stride.width)};
  QNPU_TRY(check_window(window, size));
  if (padding.mode == PaddingMode::valid || padding.mode == PaddingMode::cells) {
    const Size2 reach = window.reach();
    const std::int64_t rows = reach.height - window.stride.height - cells.top - cells.bottom;
    const std::int64_t columns = reach.width - window.stride.width - cells.left - cells.right;
    size = {image.height == 0 ? 0 : size.height + rows,
            image.width == 0 ? 0 : size.width + columns};
  }
  if (size.height < 0 || size.width < 0) {
    return invalid("window", "the padding leaves an output of {}x{}", size.height, size.width);
  }
  return size;
}

}  // namespace qnpu
