// conv2d, depthwise_conv2d, transpose_conv2d and fully_connected.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/spec/conv_params.hpp"

namespace qnpu {

struct TransposeConv2d;

template <class Op, class = void>
inline constexpr bool has_weights = false;
template <class Op>
inline constexpr bool has_weights<Op, std::void_t<decltype(&Op::filter)>> = true;

/// Stands for a bias that is left out, as `AnyConstView{}` does.
inline constexpr TensorInfo no_bias = no_tensor;

/// The geometry with the output that follows from input and weights, in the input's layout.
template <class Op>
constexpr Result<ConvGeometry> geometry_of(const Op& op, const TensorInfo& input,
                                           const TensorInfo& weights) {
  return op.geometry(input, weights);
}

/// The geometry for this very output, whose shape it checks.
template <class Op>
constexpr Result<ConvGeometry> geometry_for(const Op& op, const TensorInfo& input,
                                            const TensorInfo& weights, const TensorInfo& output) {
  if constexpr (std::is_same_v<Op, TransposeConv2d>) {
    QNPU_LET(chosen, image_of(op.name(), "the output", output, input.layout));
    const Size2 size = chosen.size();
    return detail::fitted(op.name(), op.geometry(input, weights, &size), output);
  } else {
    return detail::fitted(op.name(), op.geometry(input, weights), output);
  }
}

namespace detail {

/// The last attributes of every operator with weights.
template <class Op, class List>
void output_stage_attributes(Op& op, List& list) {
  list.optional("activation", op.activation);
  op.multipliers.attributes(list);
  list.optional("accumulator", op.accumulator, accumulator_names);
}

}  // namespace detail

/// Weights are OHWI (the default), HWIO, OIHW or IOHW, with I the channels of one group.
struct Conv2d {
  Size2 stride = {};
  PaddingSpec padding = {};
  FusedActivation activation = Activation::none;
  Size2 dilation = {};
  std::int64_t groups = 1;
  GivenMultipliers multipliers = {};
  Accumulator accumulator = Accumulator::unnamed;

  static constexpr const char* name() { return "conv2d"; }
  static constexpr Signature signature = detail::weighted_signature;
  template <class List>
  void attributes(List& list) {
    list.optional("stride", stride);
    list.optional("padding", padding);
    list.optional("dilation", dilation);
    list.optional("groups", groups);
    detail::output_stage_attributes(*this, list);
  }
  static constexpr std::int64_t terms(Inputs inputs) { return filter(inputs[1])->depth(); }

  static constexpr Layout usual_layout(const Shape& /*weights*/) { return Layout::ohwi; }
  static constexpr Result<Filter> filter(const TensorInfo& weights) {
    return detail::filter_in(name(), weights, usual_layout(weights.shape));
  }

  constexpr Result<ConvGeometry> geometry(const TensorInfo& input,
                                          const TensorInfo& weights) const {
    QNPU_LET(image, image_of(name(), "the input", input));
    QNPU_LET(taps, filter(weights));
    return detail::sliding_geometry(*this, image, taps, groups);
  }

  constexpr Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& weights) const {
    return detail::shape_of(geometry(input, weights));
  }
  constexpr Result<ConvDerivation> derive(const TensorInfo& input, const TensorInfo& weights,
                                          const TensorInfo& bias, const TensorInfo& output,
                                          const Engine& engine) const {
    return detail::derive_conv(name(), geometry_for(*this, input, weights, output), activation,
                               multipliers, accumulator, input, weights, bias, output, engine);
  }
};

/// Weights are 1HWO (the default), HWIM, or any layout of `Conv2d` with an I of 1.
struct DepthwiseConv2d {
  Size2 stride = {};
  PaddingSpec padding = {};
  FusedActivation activation = Activation::none;
  Size2 dilation = {};
  GivenMultipliers multipliers = {};
  Accumulator accumulator = Accumulator::unnamed;

  static constexpr const char* name() { return "depthwise_conv2d"; }
  static constexpr Signature signature = detail::weighted_signature;
  template <class List>
  void attributes(List& list) {
    list.optional("stride", stride);
    list.optional("padding", padding);
    list.optional("dilation", dilation);
    detail::output_stage_attributes(*this, list);
  }
  static constexpr std::int64_t terms(Inputs inputs) { return filter(inputs[1])->depth(); }

  static constexpr Layout usual_layout(const Shape& weights) {
    return weights.rank() == 4 && weights[0] != 1 ? Layout::ohwi : Layout::one_hwo;
  }
  static constexpr Result<Filter> filter(const TensorInfo& weights) {
    return detail::filter_in(name(), weights, usual_layout(weights.shape), /*is_depthwise=*/true);
  }

  constexpr Result<ConvGeometry> geometry(const TensorInfo& input,
                                          const TensorInfo& weights) const {
    QNPU_LET(image, image_of(name(), "the input", input));
    QNPU_LET(taps, filter(weights));
    if (weights.layout == Layout::hwim && weights.shape[2] != image.channels) {
      return invalid(name(), "weights have {} input channels, input has {}", weights.shape[2],
                     image.channels);
    }
    if (image.channels == 0 && taps.outputs == 0) {
      taps.inputs = 0;
    }
    return detail::sliding_geometry(*this, image, taps,
                                    detail::larger<std::int64_t>(image.channels, 1));
  }

  constexpr Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& weights) const {
    return detail::shape_of(geometry(input, weights));
  }
  constexpr Result<ConvDerivation> derive(const TensorInfo& input, const TensorInfo& weights,
                                          const TensorInfo& bias, const TensorInfo& output,
                                          const Engine& engine) const {
    return detail::derive_conv(name(), geometry_for(*this, input, weights, output), activation,
                               multipliers, accumulator, input, weights, bias, output, engine);
  }
};

/// The output's height and width are the caller's choice. Explicit padding crops the top and left.
struct TransposeConv2d {
  Size2 stride = {};
  PaddingSpec padding = {};
  FusedActivation activation = Activation::none;
  GivenMultipliers multipliers = {};
  Accumulator accumulator = Accumulator::unnamed;

  static constexpr const char* name() { return "transpose_conv2d"; }
  static constexpr Signature signature = detail::weighted_signature;
  template <class List>
  void attributes(List& list) {
    list.optional("stride", stride);
    list.optional("padding", padding);
    detail::output_stage_attributes(*this, list);
  }
  static constexpr std::int64_t terms(Inputs inputs) { return filter(inputs[1])->depth(); }

  static constexpr Layout usual_layout(const Shape& /*weights*/) { return Layout::ohwi; }
  static constexpr Result<Filter> filter(const TensorInfo& weights) {
    return detail::filter_in(name(), weights, usual_layout(weights.shape));
  }

  constexpr Result<ConvGeometry> geometry(const TensorInfo& input, const TensorInfo& weights,
                                          const Size2* chosen = nullptr) const {
    QNPU_LET(image, image_of(name(), "the input", input));
    QNPU_LET(taps, filter(weights));
    QNPU_TRY(detail::check_groups(name(), image, taps, 1));
    const Window window{taps.size, stride};
    QNPU_LET(size, chosen != nullptr
                       ? Result<Size2>(*chosen)
                       : transposed_output_size(image.size(), window, padding).in(name()));
    QNPU_LET(cells, resolve_padding(padding, size, window).in(name()));
    const Image output{image.batch, size.height, size.width, taps.outputs, image.is_nchw};
    QNPU_TRY(check_shape(name(), "the output", output.shape()));
    return ConvGeometry{image, output, taps, stride, {}, cells, 1, true};
  }

  constexpr Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& weights) const {
    return detail::shape_of(geometry(input, weights));
  }
  constexpr Result<ConvDerivation> derive(const TensorInfo& input, const TensorInfo& weights,
                                          const TensorInfo& bias, const TensorInfo& output,
                                          const Engine& engine) const {
    const Result<ConvGeometry> found = geometry_for(*this, input, weights, output);
    const Size2 window = found->filter.size;
    const bool has_gaps = window.height < stride.height || window.width < stride.width;
    return detail::derive_conv(name(), found, activation, multipliers, accumulator, input, weights,
                               bias, output, engine, has_gaps && padding.mode == PaddingMode::same);
  }
};

/// The input is read as rows of I. Weights are OI (the default) or IO. The output is [rows, O], or
/// keeps the input's leading axes.
struct FullyConnected {
  FusedActivation activation = Activation::none;
  GivenMultipliers multipliers = {};
  Accumulator accumulator = Accumulator::unnamed;

  static constexpr const char* name() { return "fully_connected"; }
  static constexpr Signature signature = detail::weighted_signature;
  template <class List>
  void attributes(List& list) {
    detail::output_stage_attributes(*this, list);
  }
  static constexpr std::int64_t terms(Inputs inputs) { return filter(inputs[1])->depth(); }

  static constexpr Layout usual_layout(const Shape& /*weights*/) { return Layout::oi; }
  static constexpr Result<Filter> filter(const TensorInfo& weights) {
    return detail::filter_in(name(), weights, usual_layout(weights.shape));
  }

  static constexpr Result<ConvGeometry> geometry(const TensorInfo& input,
                                                 const TensorInfo& weights) {
    QNPU_TRY(check_shape(name(), "the input", input.shape));
    QNPU_LET(taps, filter(weights));
    const std::int64_t elements = input.shape.elements();
    if (taps.inputs == 0 ? input.shape.last() != 0 : elements % taps.inputs != 0) {
      return invalid(name(), "the input's {} elements are not whole rows of the weights' {}",
                     elements, taps.inputs);
    }
    const std::int64_t rows =
        taps.inputs == 0 ? input.shape.product(0, input.shape.rank() - 1) : elements / taps.inputs;
    const Image output{1, 1, rows, taps.outputs};
    QNPU_TRY(check_shape(name(), "the output", output.shape()));
    return ConvGeometry{{1, 1, rows, taps.inputs}, output, taps, {}, {}, {}, 1, false, true};
  }

  constexpr Result<Shape> output_shape(const TensorInfo& input, const TensorInfo& weights) const {
    return detail::shape_of(geometry(input, weights));
  }
  constexpr Result<ConvDerivation> derive(const TensorInfo& input, const TensorInfo& weights,
                                          const TensorInfo& bias, const TensorInfo& output,
                                          const Engine& engine) const {
    return detail::derive_conv(name(), geometry_for(*this, input, weights, output), activation,
                               multipliers, accumulator, input, weights, bias, output, engine);
  }
};

}  // namespace qnpu
