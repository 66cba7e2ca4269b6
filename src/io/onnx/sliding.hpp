// What the operators on images share. One spatial axis is read as an image of one row.
#pragma once

#include <algorithm>

#include "onnx/node.hpp"

namespace qnpu::io::onnx {

inline Shape with_two_axes(const Shape& shape) {
  if (shape.rank() != 3 && shape.rank() != 4) {
    throw Unsupported(joined("it has ", shape.rank() - 2, " spatial axes, and qnpu takes 1 or 2"));
  }
  return shape.rank() == 4 ? shape : Shape{shape[0], shape[1], 1, shape[2]};
}

/// The window's attributes, and the step from the node's tensors to images and back.
class Sliding {
 public:
  explicit Sliding(Node& node)
      : node_(node), shape_(with_two_axes(node.shape())), is_row_(node.shape().rank() == 3) {
    layout_ = node.integer("channels_last", 0) != 0 ? Layout::nhwc : Layout::nchw;
    if (is_row_ && layout_ == Layout::nhwc) {
      throw Unsupported("it has one spatial axis, and its channels last");
    }
  }

  Size2 image() const {
    return require(image_of("model", "the input", {{}, shape_, {}, layout_})).size();
  }

  Size2 size(const char* key, std::int64_t otherwise = 1) const {
    const Integers list = listed(key, 1, otherwise);
    return {list[0], list[1]};
  }

  PaddingSpec padding() const {
    const std::string mode = node_.text("auto_pad", "NOTSET");
    if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
      return mode == "SAME_UPPER" ? PaddingMode::same : PaddingMode::same_lower;
    }
    const Integers cells = mode == "VALID" ? Integers(4) : listed("pads", 2, 0);
    return Padding{cells[0], cells[1], cells[2], cells[3]};
  }

  TensorInfo weights(Layout layout) const {
    if (node_.shape(1).rank() != node_.shape().rank()) {
      refuse("its weights are ", shape_text(node_.shape(1)), " for an input of ",
             shape_text(node_.shape()));
    }
    return {node_.info(1).dtype, with_two_axes(node_.shape(1)), {}, layout};
  }

  void write(const Operator& op, Indices from, std::size_t to,
             const std::optional<Shape>& output = std::nullopt) const {
    Graph& graph = node_.graph;
    const TensorInfo source = graph.info(from[0]);
    from[0] = node_.described(from[0], {source.dtype, shape_, source.quant, layout_});
    const std::size_t result = is_row_ ? graph.add_internal(to, {}) : to;
    node_.write(op, from, {result}, output);
    if (const Shape wide = graph.info(result).shape; is_row_) {
      node_.write(Reshape{{wide[0], wide[1], wide[3]}}, {result}, {to});
    }
  }

 private:
  /// `count` numbers for each of the two axes.
  Integers listed(const char* key, std::size_t count, std::int64_t otherwise) const {
    Integers list = node_.integers(key);
    if (list.empty()) {
      list.resize(2 * count, otherwise);
      return list;
    }
    if (list.size() != count * (is_row_ ? 1 : 2) ||
        std::any_of(list.begin(), list.end(),
                    [](std::int64_t number) { return number < 0 || number > max_window_value; })) {
      refuse("its ", key, " must be ", count, " for each spatial axis, from 0 to ",
             max_window_value);
    }
    if (is_row_) {
      list = count == 1 ? Integers{otherwise, list[0]} : Integers{0, list[0], 0, list[1]};
    }
    return list;
  }

  Node& node_;
  Shape shape_;
  bool is_row_;
  Layout layout_ = Layout::nchw;
};

}  // namespace qnpu::io::onnx
