// What the operators with windows share. One spatial axis is read as an image of one row.
#pragma once

#include <array>

#include "models/slide.hpp"
#include "onnx/node.hpp"

namespace qnpu::io::onnx {

/// The window's attributes, and the step from the node's tensors to images and back.
class Sliding {
 public:
  /// Along the depth, the height and the width.
  using Slides = std::array<Slide, 3>;

  explicit Sliding(Node& node);

  bool is_volume() const { return axes_ == 3; }
  bool has_channels_last() const { return layout_ == Layout::nhwc; }
  std::int64_t channels() const { return node_.shape()[has_channels_last() ? 3 : 1]; }

  // These leave out the depth.

  Size2 image() const { return {extents_[1], extents_[2]}; }
  Size2 size(const char* key) const;
  PaddingSpec padding() const;

  /// Of the second input, with the depth merged into the second axis.
  TensorInfo weights(Layout layout) const;
  /// For a window with the spatial extents of `filter`.
  Slides slides(const Shape& filter) const;
  Slides transposed_slides(const Shape& filter) const;
  /// A filter with the extents of the attribute `kernel_shape`.
  Shape kernel() const;

  /// For one or two spatial axes.
  void write(const Operator& op, Indices from, std::size_t to,
             const std::optional<Shape>& output = std::nullopt) const;

 private:
  using Triple = std::array<std::int64_t, 3>;

  /// An attribute has `parts` lists with a number for each spatial axis, and this is one of them.
  Triple listed(const char* key, std::int64_t otherwise, int parts = 1, int part = 0) const;
  /// With the attributes as they stand, and no outputs yet.
  Slides stated_slides(const Shape& filter) const;

  Node& node_;
  int axes_;
  Layout layout_;
  Triple extents_ = {};
};

/// The tensor with one more cell at the end of `axis`, which stands for 0.
std::size_t with_blank_cell(const Node& node, std::size_t tensor, int axis);

}  // namespace qnpu::io::onnx
