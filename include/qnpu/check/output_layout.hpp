// The layout of an output that names none.
#pragma once

#include <cstddef>
#include <variant>

#include "qnpu/model/case.hpp"

namespace qnpu::detail {

/// Whether the operator can write NHWC from NCHW, and the reverse.
inline bool may_change_layout(const Operator& op) {
  return std::holds_alternative<Conv2d>(op) || std::holds_alternative<DepthwiseConv2d>(op) ||
         std::holds_alternative<TransposeConv2d>(op) || std::holds_alternative<Pool2d>(op);
}

/// Whether such an operator reads NCHW, and leaves its output's layout to follow from the shape.
inline bool leaves_layout_open(const Case& call) {
  return may_change_layout(call.op) && call.inputs[0].info().layout == Layout::nchw &&
         call.outputs[0].info().layout == Layout::any;
}

inline bool output_fits_nchw(const Case& call) {
  const Shape& shape = call.outputs[0].info().shape;
  // A transposed convolution takes its height and width from the output, read as NCHW.
  return std::holds_alternative<TransposeConv2d>(call.op) ||
         *infer_shape(call.op, views_of(call.inputs)) == shape;
}

/// An output's description, with the layout that the operator gives it when it names none.
inline TensorInfo output_info(const Case& call, std::size_t output) {
  TensorInfo info = call.outputs[output].info();
  const TensorInfo& input = call.inputs[0].info();
  const bool reorders =
      std::holds_alternative<Transpose>(call.op) || std::holds_alternative<Reshape>(call.op);
  if (leaves_layout_open(call) && !output_fits_nchw(call)) {
    info.layout = Layout::nhwc;
  } else if (info.layout == Layout::any && info.shape.rank() == input.shape.rank() && !reorders) {
    info.layout = input.layout;
  }
  return info;
}

/// A sentence where a valid case's output could be meant in either layout, and otherwise null.
inline const char* layout_doubt(const Case& call) {
  const Shape& shape = call.outputs[0].info().shape;
  if (!leaves_layout_open(call) || shape[1] < 2 || shape[1] != shape[2] || shape[1] != shape[3]) {
    return nullptr;
  }
  return "The output names no layout and its shape fits both, so it was taken as NCHW, like the "
         "input. If it is NHWC, give it that layout.";
}

}  // namespace qnpu::detail
