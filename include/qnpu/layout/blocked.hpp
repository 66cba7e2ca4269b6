// Layouts that cut a four-axis activation into blocks, and pad the last block of each axis.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "qnpu/core/validate.hpp"

namespace qnpu {

struct BlockedLayout {
  enum class Kind : std::uint8_t { channel_blocks, nc1hwc0, nhcwb16, nhwcb };

  static constexpr int max_width = 1 << 20;

  Kind kind = Kind::channel_blocks;
  /// Channels a block, for `Kind::channel_blocks`.
  int width = 4;

  /// N, C / width, H, W, C % width: oneDNN's nChw8c, or Rockchip's NC1HWC2.
  static constexpr BlockedLayout channel_blocks(int channels) {
    return {Kind::channel_blocks, channels};
  }
  /// MNN.
  static constexpr BlockedLayout nc4hw4() { return channel_blocks(4); }
  /// HiAI: blocks of 32 channels for 8-bit types, and of 16 for the others.
  static constexpr BlockedLayout nc1hwc0() { return {Kind::nc1hwc0, 0}; }
  /// Ethos-U: N, H, C / 16, W, C % 16.
  static constexpr BlockedLayout nhcwb16() { return {Kind::nhcwb16, 0}; }
  /// Ethos-N: bricks of 4 x 4 x 16 in groups of 8 x 8 x 16.
  static constexpr BlockedLayout nhwcb() { return {Kind::nhwcb, 0}; }

  constexpr int channels_per_block(DType dtype) const {
    if (kind == Kind::channel_blocks) {
      return width;
    }
    return kind == Kind::nc1hwc0 && size_of(dtype) == 1 ? 32 : 16;
  }

  /// The multiple that height and width are padded to.
  constexpr int pixels_per_side() const { return kind == Kind::nhwcb ? 8 : 1; }

  friend constexpr bool operator==(BlockedLayout left, BlockedLayout right) {
    return left.kind == right.kind &&
           (left.kind != Kind::channel_blocks || left.width == right.width);
  }
  friend constexpr bool operator!=(BlockedLayout left, BlockedLayout right) {
    return !(left == right);
  }
};

namespace detail {

/// By `BlockedLayout::Kind`. Channel blocks have their width in their name.
inline constexpr const char* blocked_names[] = {"NCxHWx", "NC1HWC0", "NHCWB16", "NHWCB"};

/// Removes `prefix` and the number after it from `text`. Gives 0 if they are not there.
constexpr int take_width(std::string_view& text, std::string_view prefix) {
  if (text.substr(0, prefix.size()) != prefix) {
    return 0;
  }
  text.remove_prefix(prefix.size());
  int width = 0;
  for (; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1)) {
    width = smaller(10 * width + (text[0] - '0'), BlockedLayout::max_width + 1);
  }
  return width <= BlockedLayout::max_width ? width : 0;
}

}  // namespace detail

/// "NHWCB", "NHCWB16", "NC1HWC0", or for channel blocks "NC4HW4", "NC8HW8" and so on.
inline std::string name(BlockedLayout layout) {
  if (layout.kind != BlockedLayout::Kind::channel_blocks) {
    return detail::name_at(detail::blocked_names, layout.kind);
  }
  const std::string width = std::to_string(layout.width);
  return "NC" + width + "HW" + width;
}

/// Reads what `name` writes, and oneDNN's spelling "nChw8c".
constexpr std::optional<BlockedLayout> parse_blocked_layout(std::string_view text) {
  const auto kind = detail::find_name<BlockedLayout::Kind>(detail::blocked_names, text);
  if (kind && *kind != BlockedLayout::Kind::channel_blocks) {
    return BlockedLayout{*kind, 0};
  }
  std::string_view rest = text;
  if (const int width = detail::take_width(rest, "nChw"); width != 0 && rest == "c") {
    return BlockedLayout::channel_blocks(width);
  }
  const int width = detail::take_width(text, "NC");
  if (width != 0 && detail::take_width(text, "HW") == width && text.empty()) {
    return BlockedLayout::channel_blocks(width);
  }
  return std::nullopt;
}

namespace detail {

/// Where NHWC's axis lies in an activation that is NHWC, NCHW or, with no layout named, NHWC.
constexpr int activation_axis(Layout layout, int nhwc_axis) {
  constexpr int in_nchw[] = {0, 2, 3, 1};
  return layout == Layout::nchw ? in_nchw[nhwc_axis] : nhwc_axis;
}

constexpr Status check_activation_axes(const char* subject, const char* role, const Shape& shape,
                                       Layout given) {
  const Layout layout = layout_or(given, Layout::nhwc);
  if (layout != Layout::nhwc && layout != Layout::nchw) {
    return invalid(subject, "{} is {}, and a blocked layout needs NHWC or NCHW", role,
                   name(layout));
  }
  if (shape.given_rank() != 4) {
    return invalid(subject, "{} has rank {}, and a blocked layout needs 4 axes", role,
                   shape.given_rank());
  }
  return {};
}

/// A checked tensor in a blocked layout. Its axes are numbered as in NHWC.
struct BlockedGeometry {
  enum Axis { batch, height, width, channel };

  BlockedLayout::Kind kind = BlockedLayout::Kind::channel_blocks;
  std::int64_t block = 1;
  /// The extents with their padding.
  Shape padded = {};

  /// For a tensor whose shape is checked, and whose axes lie in `order`.
  constexpr Status set(const char* subject, const char* role, const TensorInfo& tensor,
                       Layout order, BlockedLayout layout) {
    QNPU_TRY(check_activation_axes(subject, role, tensor.shape, order));
    kind = layout.kind;
    block = layout.channels_per_block(tensor.dtype);
    if (block < 1 || block > BlockedLayout::max_width) {
      return invalid(subject, "{} has blocks of {} channels, outside 1 to {}", role, block,
                     BlockedLayout::max_width);
    }
    const auto extent = [&](int axis) { return tensor.shape[activation_axis(order, axis)]; };
    const std::int64_t side = layout.pixels_per_side();
    padded = {extent(batch), round_up(extent(height), side), round_up(extent(width), side),
              round_up(extent(channel), block)};
    return check_shape(subject, role, padded);
  }

  /// An element's offset is the sum of this over its four coordinates.
  constexpr std::int64_t offset(int axis, std::int64_t index) const {
    const std::int64_t row = padded[width] * padded[channel];
    if (axis == batch) {
      return index * padded[height] * row;
    }
    if (kind == BlockedLayout::Kind::nhwcb) {
      if (axis == height) {
        return index / 8 * 8 * row + index / 4 % 2 * 256 + index % 4 * 4;
      }
      if (axis == width) {
        return index / 8 * 64 * padded[channel] + index / 4 % 2 * 512 + index % 4;
      }
      return index / 16 * 1024 + index % 16 * 16;
    }
    const bool by_row = kind == BlockedLayout::Kind::nhcwb16;
    if (axis == channel) {
      const std::int64_t pixels = by_row ? padded[width] : padded[height] * padded[width];
      return index / block * pixels * block + index % block;
    }
    return index * (axis == width ? block : by_row ? row : padded[width] * block);
  }
};

constexpr Result<BlockedGeometry> blocked_geometry(const TensorInfo& tensor, BlockedLayout layout) {
  constexpr const char* subject = "blocked layout";
  QNPU_TRY(check_shape(subject, "the tensor", tensor.shape));
  BlockedGeometry geometry;
  QNPU_TRY(geometry.set(subject, "the tensor", tensor, tensor.layout, layout));
  return geometry;
}

}  // namespace detail

/// The elements, padding included, of an NHWC or NCHW tensor once it is blocked.
constexpr Result<std::int64_t> blocked_elements(const TensorInfo& tensor, BlockedLayout layout) {
  QNPU_LET(geometry, detail::blocked_geometry(tensor, layout));
  return geometry.padded.elements();
}

constexpr Result<std::int64_t> blocked_bytes(const TensorInfo& tensor, BlockedLayout layout) {
  QNPU_LET(elements, blocked_elements(tensor, layout));
  return elements * size_of(tensor.dtype);
}

/// The row-major extents of the blocked buffer, such as N, C1, H, W, C0. NHWCB gives
/// N, H / 8, W / 8, C / 16 and the 1024 elements of a group.
constexpr Result<Shape> blocked_shape(const TensorInfo& tensor, BlockedLayout layout) {
  QNPU_LET(geometry, detail::blocked_geometry(tensor, layout));
  const Shape& padded = geometry.padded;
  const std::int64_t blocks = padded[3] / geometry.block;
  if (layout.kind == BlockedLayout::Kind::nhwcb) {
    return Shape{padded[0], padded[1] / 8, padded[2] / 8, blocks, 1024};
  }
  if (layout.kind == BlockedLayout::Kind::nhcwb16) {
    return Shape{padded[0], padded[1], blocks, padded[2], geometry.block};
  }
  return Shape{padded[0], blocks, padded[1], padded[2], geometry.block};
}

/// A buffer in a blocked layout. `view` gives its pointer, capacity and quantization, and the
/// tensor's own NHWC or NCHW extents, without padding.
template <class View>
struct Blocked {
  View view;
  BlockedLayout layout;
  /// What `convert` writes into the padding, as a value of the buffer's type. The vendors'
  /// converters leave 0 there, not the zero point.
  double fill = 0;
};

///     convert(image, blocked(TensorView(buffer, image.shape), BlockedLayout::nhwcb()));
template <class View>
constexpr Blocked<View> blocked(const View& view, BlockedLayout layout, double fill = 0) {
  return {view, layout, fill};
}

}  // namespace qnpu
