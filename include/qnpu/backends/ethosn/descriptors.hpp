// What Ethos-N's support library needs to know of a tensor and an operator, as plain values.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "qnpu/core/dtype.hpp"

namespace qnpu::backends::ethosn {

namespace detail {
using namespace qnpu::detail;
}

enum class Format : std::uint8_t { nhwc, nchw, hwio, nhwcb, hwim };

using TensorShape = std::array<std::uint32_t, 4>;

/// One zero point serves all channels.
struct Quantization {
  std::int32_t zero_point = 0;
  std::vector<float> scales = {1.0F};
  /// The dimension that several scales follow.
  std::optional<std::uint32_t> axis;
};

struct Tensor {
  TensorShape shape = {};
  DType dtype = DType::uint8;
  Format format = Format::nhwc;
  Quantization quant;
};

/// Weights or a bias, with the bytes in the order of `info.format`. There are none where the
/// operator was converted from descriptions alone, which is enough for a query.
struct Constant {
  Tensor info;
  std::vector<std::uint8_t> bytes;
};

/// In the support library's order, which is not that of `qnpu::Padding`.
struct Borders {
  std::uint32_t top = 0;
  std::uint32_t bottom = 0;
  std::uint32_t left = 0;
  std::uint32_t right = 0;

  friend constexpr bool operator==(const Borders& one, const Borders& other) {
    return one.top == other.top && one.bottom == other.bottom && one.left == other.left &&
           one.right == other.right;
  }
  friend constexpr bool operator!=(const Borders& one, const Borders& other) {
    return !(one == other);
  }
};

/// A stride or a window: x runs along the width and y along the height.
struct Xy {
  std::uint32_t x = 1;
  std::uint32_t y = 1;

  friend constexpr bool operator==(Xy one, Xy other) {
    return one.x == other.x && one.y == other.y;
  }
  friend constexpr bool operator!=(Xy one, Xy other) { return !(one == other); }
};

/// As codes of the tensor that they clip.
struct ReluBounds {
  std::int16_t lower = 0;
  std::int16_t upper = 255;
};

enum class Kind : std::uint8_t {
  convolution,
  depthwise_convolution,
  transpose_convolution,
  fully_connected,
  max_pool,
  average_pool,
  mean_xy,
  addition,
  multiplication,
  relu,
  leaky_relu,
  sigmoid,
  tanh,
  requantize,
  reshape,
  concatenation,
  split,
  transpose,
  padding,
  depth_to_space,
  space_to_depth,
  resize_nearest,
  resize_bilinear,
};

/// The name of qnpu's operator, as errors show it.
constexpr const char* name(Kind kind) {
  constexpr const char* names[] = {"conv2d",
                                   "depthwise_conv2d",
                                   "transpose_conv2d",
                                   "fully_connected",
                                   "max_pool2d",
                                   "avg_pool2d",
                                   "mean",
                                   "add",
                                   "mul",
                                   "relu",
                                   "leaky_relu",
                                   "sigmoid",
                                   "tanh",
                                   "requantize",
                                   "reshape",
                                   "concat",
                                   "split",
                                   "transpose",
                                   "pad",
                                   "depth_to_space",
                                   "space_to_depth",
                                   "resize_nearest",
                                   "resize_bilinear"};
  return detail::name_at(names, kind);
}

constexpr bool takes_weights(Kind kind) {
  return kind <= Kind::fully_connected;
}

/// One operator of a network. A field that its kind does not use keeps its default.
struct Operation {
  Kind kind = Kind::relu;
  /// The activations. The sizes of a split, a reshape and a resize are those of its outputs.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  Constant weights;
  Constant bias;
  Borders padding;
  Xy stride;
  /// A pool's window, or a convolution's kernel.
  Xy window;
  /// Of concatenation and split.
  std::uint32_t axis = 0;
  std::uint32_t block = 0;
  std::array<std::uint32_t, 4> permutation = {0, 1, 2, 3};
  float alpha = 0;
  /// A relu's own bounds. On another kind, a fused activation: a relu that follows it.
  std::optional<ReluBounds> relu;
};

}  // namespace qnpu::backends::ethosn
