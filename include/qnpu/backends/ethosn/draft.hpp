// An Ethos-N operation while it is being described: the steps and checks that operators share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "qnpu/backends/ethosn/tensors.hpp"
#include "qnpu/spec/move.hpp"
#include "qnpu/spec/rescale.hpp"

namespace qnpu::backends::ethosn::detail {

/// Goes on past an error wherever it can, so that all are reported together.
class Draft {
 protected:
  Draft(const char* subject, std::vector<TensorInfo> inputs, std::vector<TensorInfo> outputs)
      : subject_(subject), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}

  template <class... Values>
  void require(bool rule_holds, const char* text, Values... values) {
    errors_.check(rule_holds ? Status{} : unsupported(subject_, text, values...));
  }

  const TensorInfo& input() const { return inputs_.front(); }
  const TensorInfo& output() const { return outputs_.front(); }

  /// Checks the output's shape, and returns whether the operator itself is well formed.
  bool expect_output(const Result<Shape>& shape) {
    if (shape.ok()) {
      errors_.check(check_same_shape(subject_, "the output", output().shape, *shape));
    }
    return errors_.check(shape.status());
  }

  Padding padding_of(const Pad& pad) {
    const double zero_point = input().quant.zero_point();
    require(pad.fill.value_or(zero_point) == zero_point,
            "the pad's fill is {}, and must be the zero point {}", pad.fill.value_or(0),
            zero_point);
    const Pads pads{*pad_to_rank(pad.pads.before, 4, Side::back, 0),
                    *pad_to_rank(pad.pads.after, 4, Side::back, 0)};
    return pad.pads.before.rank() > 4 ? Padding{} : errors_.take(image_padding(pads).in(subject_));
  }

  /// `Range` is a `RealRange` or a `FusedActivation`.
  template <class Range>
  void clip_to(Range range) {
    if (is_8_bit(output().dtype) && check_info(subject_, "", output()).ok()) {
      const QuantParams& quant = output().quant;
      const Bounds bounds =
          activation_bounds(range, output().dtype, quant.scale(), quant.zero_point());
      result_.relu = {static_cast<std::int16_t>(bounds.low),
                      static_cast<std::int16_t>(bounds.high)};
    }
    needs_scales_ = true;
  }

  void fuse(FusedActivation activation) {
    if (activation != Activation::none) {
      errors_.check(check_activation_codes(subject_, activation, output().dtype));
      clip_to(activation);
    }
  }

  void set_window(Size2 window, Size2 stride, const Padding& padding) {
    result_.window = errors_.take(to_xy(window).in(subject_));
    result_.stride = errors_.take(to_xy(stride).in(subject_));
    result_.padding = errors_.take(to_borders(padding).in(subject_));
  }

  /// For an operator that computes, and so has an output quantization of its own.
  void computes(Kind kind) {
    result_.kind = kind;
    needs_scales_ = true;
    keeps_quantization_ = false;
  }

  /// The last step: checks the inputs that are left and the outputs, and adds them.
  void add_activations() {
    for (const TensorInfo& tensor : inputs_) {
      needs_scales_ = needs_scales_ || !tensor.quant.empty() || !output().quant.empty();
    }
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const char* role = inputs_.size() == 1 ? "the input"
                         : i == 0            ? "the first input"
                                             : "a later input";
      const Shape& shape = input_shapes_.empty() ? inputs_[i].shape : input_shapes_[i];
      result_.inputs.push_back(activation(role, inputs_[i], shape));
      errors_.check(check_dtype(subject_, role, inputs_[i].dtype, input().dtype));
    }
    const char* role = outputs_.size() == 1 ? "the output" : "an output";
    for (const TensorInfo& tensor : outputs_) {
      result_.outputs.push_back(
          activation(role, tensor, output_shapes_.empty() ? tensor.shape : output_shapes_[0]));
      require(tensor.dtype == input().dtype || result_.kind == Kind::requantize,
              "{} is {} and the input {}; only requantize changes the type", role,
              name(tensor.dtype), name(input().dtype));
      require(tensor.quant == input().quant || !keeps_quantization_,
              "{} must keep the input's scale {} and zero point {}", role, input().quant.scale(),
              input().quant.zero_point());
    }
  }

  const char* subject_;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  /// Where not empty, they stand in for the tensors' own shapes.
  std::vector<Shape> input_shapes_;
  std::vector<Shape> output_shapes_;
  bool keeps_quantization_ = true;
  Operation result_;
  Errors errors_;

 private:
  /// `shape` is how the library sees the tensor.
  Tensor activation(const char* role, const TensorInfo& info, const Shape& shape) {
    require(is_8_bit(info.dtype), "{} is {}, and must be int8 or uint8", role, name(info.dtype));
    require(layout_or(info.layout, Layout::nhwc) == Layout::nhwc, "{} is {}, and must be NHWC",
            role, name(info.layout));
    errors_.check(shape_of(subject_, role, info.shape).status());
    require(shape.empty() || shape[0] == 1, "{} has batch {}, and must have 1", role, shape[0]);
    errors_.check(check_per_tensor(subject_, role, info));
    errors_.check(needs_scales_ && is_integer(info.dtype) ? check_has_scale(subject_, role, info)
                                                          : Status{});
    return {*shape_of(subject_, role, shape), info.dtype, Format::nhwc,
            errors_.take(quantization_of(subject_, role, info, 3))};
  }

  bool needs_scales_ = false;
};

}  // namespace qnpu::backends::ethosn::detail
