// One of qnpu's operators as an Ethos-N operation, from the descriptions of its tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "qnpu/backends/ethosn/draft.hpp"
#include "qnpu/spec/table.hpp"

namespace qnpu::backends::ethosn {
namespace detail {

/// Has a `describe` for each operator that Ethos-N knows.
class Translator : Draft {
 public:
  Translator(const Operator& op, std::vector<TensorInfo> inputs, std::vector<TensorInfo> outputs)
      : Draft(name(op), std::move(inputs), std::move(outputs)), op_(op) {}

  Converted<Operation> translate(const std::optional<Pad>& preceding) {
    if (!errors_.check(check_arity(op_, inputs_.size(), outputs_.size()))) {
      return {{}, errors_};
    }
    if (preceding) {
      fold(*preceding);
    }
    std::visit([this](const auto& typed) { describe(typed); }, op_);
    if (is_known_) {
      add_activations();
    }
    return {std::move(result_), errors_};
  }

 private:
  void fold(const Pad& pad) {
    require(std::holds_alternative<Conv2d>(op_) || std::holds_alternative<DepthwiseConv2d>(op_),
            "a preceding pad folds only into conv2d and depthwise_conv2d");
    if (errors_.check(output_shape(pad, input()).status())) {
      folded_ = padding_of(pad);
    }
  }

  // Operators with weights.

  template <class Op>
  void describe_sliding(Op op, bool is_depthwise) {
    require(op.dilation == Size2{}, "the dilation is {}x{}, and must be 1", op.dilation.height,
            op.dilation.width);
    if (folded_ != Padding{}) {
      TensorInfo padded = input();
      padded.shape[1] += folded_.top + folded_.bottom;
      padded.shape[2] += folded_.left + folded_.right;
      const Padding own = geometry_of(op, padded, inputs_[1])->padding;
      require(own == Padding{},
              "it has padding of its own and a preceding pad, and can have only one");
      op.padding = Padding{own.top + folded_.top, own.left + folded_.left,
                           own.bottom + folded_.bottom, own.right + folded_.right};
    }
    const Result<ConvGeometry> geometry =
        describe_weighted(op, is_depthwise ? Kind::depthwise_convolution : Kind::convolution);
    if (geometry.ok()) {
      set_window(geometry->filter.size, op.stride, geometry->padding);
    }
  }

  void describe(const Conv2d& op) {
    const bool is_depthwise = op.groups > 1 && op.groups == input().shape.last();
    require(op.groups == 1 || is_depthwise, "groups is {}, and must be 1 or the input's channels",
            op.groups);
    describe_sliding(op, is_depthwise);
  }

  void describe(const DepthwiseConv2d& op) { describe_sliding(op, true); }

  void describe(const TransposeConv2d& op) {
    const Result<ConvGeometry> geometry = describe_weighted(op, Kind::transpose_convolution);
    if (!geometry.ok()) {
      return;
    }
    // The output's size is the caller's choice, so the padding after is what that leaves uncovered.
    const Window window{geometry->filter.size, op.stride};
    const Size2 full = errors_.take(transposed_output_size(geometry->input.size(), window));
    Padding padding = geometry->padding;
    padding.bottom = full.height - padding.top - geometry->output.height;
    padding.right = full.width - padding.left - geometry->output.width;
    const bool is_covered = padding.bottom >= 0 && padding.right >= 0;
    require(is_covered, "the output reaches past the kernel's last tap");
    set_window(window.size, op.stride, is_covered ? padding : Padding{});
  }

  void describe(const FullyConnected& op) {
    const Result<ConvGeometry> geometry = describe_weighted(op, Kind::fully_connected);
    const std::int64_t rows = geometry.ok() ? geometry->input.width : 1;
    input_shapes_ = {{rows, 1, 1, geometry->input.channels}};
    output_shapes_ = {{rows, 1, 1, geometry->output.channels}};
  }

  /// Takes the weights and the bias out of the inputs.
  template <class Op>
  Result<ConvGeometry> describe_weighted(const Op& op, Kind kind) {
    computes(kind);
    refuse_multipliers(op.multipliers);
    fuse(op.activation);
    const TensorInfo weights = inputs_[1];
    const TensorInfo bias = inputs_.size() > 2 ? inputs_[2] : no_bias;
    inputs_.resize(1);
    const Result<ConvGeometry> geometry = geometry_for(op, input(), weights, output());
    if (errors_.check(geometry.status())) {
      require(geometry->input.elements() > 0 && geometry->output.elements() > 0,
              "the input or the output is empty");
    }
    if (const Result<Filter> filter = op.filter(weights); filter.ok()) {
      add_weights(weights, *filter);
      add_bias(bias, filter->outputs);
    }
    return geometry;
  }

  void add_weights(const TensorInfo& weights, const Filter& filter) {
    const char* role = "the weight tensor";
    errors_.check(check_weights(subject_, weights, filter));
    errors_.check(check_has_scale(subject_, role, weights));
    const bool is_depthwise = result_.kind == Kind::depthwise_convolution;
    const std::int64_t inputs =
        is_depthwise ? larger<std::int64_t>(input().shape.last(), 1) : filter.inputs;
    const Shape shape = {filter.size.height, filter.size.width, inputs,
                         is_depthwise ? filter.outputs / inputs : filter.outputs};
    result_.weights.info = {
        errors_.take(shape_of(subject_, role, shape)), weights.dtype,
        is_depthwise ? Format::hwim : Format::hwio,
        errors_.take(quantization_of(subject_, role, weights, is_depthwise ? 2 : 3))};
  }

  void add_bias(const TensorInfo& bias, std::int64_t channels) {
    const char* role = "the bias";
    if (bias.shape != no_bias.shape) {
      errors_.check(check_dtype(subject_, role, bias.dtype, DType::int32));
      require(bias.shape.elements() == channels, "the bias has {} elements for {} output channels",
              bias.shape.elements(), channels);
    }
    Quantization quant = errors_.take(quantization_of(subject_, role, bias, 3));
    if (bias.quant.scale_count() == 0) {
      quant.scales = result_.weights.info.quant.scales;
      for (float& scale : quant.scales) {
        scale = times(input().quant.scale(), scale);
      }
      quant.axis = quant.scales.size() > 1 ? std::optional<std::uint32_t>(3) : std::nullopt;
    }
    result_.bias.info = {errors_.take(shape_of(subject_, role, {1, 1, 1, channels})), DType::int32,
                         Format::nhwc, quant};
  }

  void refuse_multipliers(const GivenMultipliers& given) {
    require(given.empty(), "Ethos-N derives its multipliers from the scales, and takes no others");
  }

  // Pools.

  void describe(const Pool2d& op) {
    result_.kind = op.kind == PoolKind::maximum ? Kind::max_pool : Kind::average_pool;
    fuse(op.activation);
    if (!expect_output(output_shape(op, input()))) {
      return;
    }
    const PoolParams pool = *geometry_of(op, input());
    // The library rounds down, so the padding after must leave room for just the last window.
    const auto fitted = [](std::int64_t given, std::int64_t overhang, std::int64_t stride) {
      return larger<std::int64_t>(clamped(given, overhang, overhang + stride - 1), 0);
    };
    const Size2 covered = *transposed_output_size(pool.output.size(), {op.window, op.stride});
    Padding padding = pool.padding;
    padding.bottom =
        fitted(padding.bottom, covered.height - padding.top - pool.input.height, op.stride.height);
    padding.right =
        fitted(padding.right, covered.width - padding.left - pool.input.width, op.stride.width);
    set_window(op.window, op.stride, padding);
    require(op.kind == PoolKind::maximum || !op.count_include_pad || padding == Padding{},
            "count_include_pad is set, and Ethos-N's average never counts padding");
  }

  void describe(const Mean& op) {
    result_.kind = Kind::mean_xy;
    const Shape& shape = input().shape;
    if (expect_output(output_shape(op, input()))) {
      Dims flags = Dims::filled(qnpu::detail::larger(shape.rank(), 4), 0);
      for (const std::int64_t axis : op.axes) {
        flags[*normalize_axis(axis, shape.rank())] = 1;
      }
      require(flags == Dims{0, 1, 1, 0}, "the axes must be the height and the width, 1 and 2");
      output_shapes_ = {{1, 1, 1, shape.rank() == 4 ? shape[3] : 1}};
    }
  }

  // Operators on each element.

  template <class Op>
  void describe_binary(const Op& op, Kind kind) {
    computes(kind);
    fuse(op.activation);
    const Result<Shape> shape = output_shape(op, inputs_[0], inputs_[1]);
    if (expect_output(shape)) {
      input_shapes_ = {*pad_to_rank(inputs_[0].shape, shape->rank()),
                       *pad_to_rank(inputs_[1].shape, shape->rank())};
    }
  }
  void describe(const Add& op) { describe_binary(op, Kind::addition); }
  void describe(const Mul& op) { describe_binary(op, Kind::multiplication); }

  void describe(const Relu& op) {
    describe(Clip{});
    fuse(op.activation);
  }
  void describe(const Clip& op) {
    result_.kind = Kind::relu;
    const RealRange range = op.range;
    require(!is_nan(widen(range.low)) && !is_nan(widen(range.high)) && range.low <= range.high,
            "the bounds {} and {} are not a range", range.low, range.high);
    clip_to(range);
    expect_output(input().shape);
  }

  void describe(const LeakyRelu& op) {
    computes(Kind::leaky_relu);
    result_.alpha = op.alpha;
    require(is_finite(widen(op.alpha)), "alpha is {}, and must be finite", op.alpha);
    expect_output(input().shape);
  }

  void describe_curve(Kind kind, float steps_per_unit, std::int32_t uint8_zero_point) {
    computes(kind);
    const QuantParams fixed(over(1.0F, steps_per_unit),
                            uint8_zero_point - (input().dtype == DType::int8 ? 128 : 0));
    require(output().quant == fixed, "the output must have the scale 1/{} and the zero point {}",
            steps_per_unit, fixed.zero_point());
    expect_output(input().shape);
  }
  void describe(Sigmoid /*op*/) { describe_curve(Kind::sigmoid, 256, 0); }
  void describe(Tanh /*op*/) { describe_curve(Kind::tanh, 128, 128); }

  void describe(const Requantize& op) {
    computes(Kind::requantize);
    refuse_multipliers(op.multipliers);
    expect_output(input().shape);
  }

  // Operators that move data.

  void describe(const Reshape& op) {
    result_.kind = Kind::reshape;
    expect_output(output_shape(op, input()));
  }

  void describe(const Concat& op) {
    result_.kind = Kind::concatenation;
    keeps_quantization_ = false;
    if (expect_output(output_shape(op, inputs_))) {
      result_.axis = static_cast<std::uint32_t>(*normalize_axis(op.axis, input().shape.rank()));
    }
  }

  void describe(const Split& op) {
    result_.kind = Kind::split;
    result_.axis = static_cast<std::uint32_t>(errors_.take(op.checked_axis(input(), outputs_)));
  }

  void describe(const Transpose& op) {
    result_.kind = Kind::transpose;
    const int rank = input().shape.rank();
    if (expect_output(output_shape(op, input())) && rank <= 4) {
      const Dims order = *to_permutation(op.perm, rank);
      for (int axis = 0; axis < rank; ++axis) {
        result_.permutation[static_cast<std::size_t>(axis)] =
            static_cast<std::uint32_t>(order[axis]);
      }
    }
  }

  void describe(const Pad& op) {
    result_.kind = Kind::padding;
    require(input().shape.elements() != 0, "the input is empty");
    if (expect_output(output_shape(op, input()))) {
      result_.padding = *to_borders(padding_of(op));
    }
  }

  template <class Op>
  void describe_blocks(const Op& op, Kind kind) {
    result_.kind = kind;
    result_.block = static_cast<std::uint32_t>(op.block);
    require(op.order == BlockOrder::dcr, "the mode is CRD, and must be DCR");
    expect_output(output_shape(op, input()));
  }
  void describe(const DepthToSpace& op) { describe_blocks(op, Kind::depth_to_space); }
  void describe(const SpaceToDepth& op) { describe_blocks(op, Kind::space_to_depth); }

  void describe(const ResizeNearest& op) {
    result_.kind = Kind::resize_nearest;
    expect_output(output_shape(op, input()));
  }
  void describe(const ResizeBilinear& op) {
    result_.kind = Kind::resize_bilinear;
    expect_output(output_shape(op, input()));
  }

  template <class Op>
  void describe(const Op& /*op*/) {
    is_known_ = false;
    require(false, "Ethos-N has no such operator");
  }

  const Operator& op_;
  Padding folded_;
  bool is_known_ = true;
};

}  // namespace detail

/// `inputs` holds the weights and any bias after the input, in any layout that qnpu reads; only
/// their descriptions are used. With a `preceding` pad, the input is the pad's.
///
///     to_operation(Pool2d{PoolKind::maximum, {2, 2}, {2, 2}}, {input}, {output});
inline Converted<Operation> to_operation(const Operator& op, std::vector<TensorInfo> inputs,
                                         std::vector<TensorInfo> outputs,
                                         const std::optional<Pad>& preceding = std::nullopt) {
  return detail::Translator(op, std::move(inputs), std::move(outputs)).translate(preceding);
}

}  // namespace qnpu::backends::ethosn
