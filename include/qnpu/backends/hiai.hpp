// Operators for Huawei's HiAI DDK, as plain, validated nodes. It needs no SDK: hiai_sdk.hpp turns
// the nodes into a graph. Attributes are given in the framework's own axes, and moved as
// `Options::placement` moves the data.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "qnpu/backends/constants.hpp"
#include "qnpu/backends/hiai/indexing.hpp"
#include "qnpu/backends/hiai/node.hpp"
#include "qnpu/spec/operator.hpp"

namespace qnpu::backends::hiai {

/// An input of the graph.
inline Converted<Node> to_data(const std::string& node_name, const TensorInfo& tensor,
                               const Options& options = {}) {
  detail::Draft draft(Kind::data, "data", node_name, options);
  draft.documented_types(tensor.dtype, {DType::int8, DType::uint8, DType::int32, DType::int64,
                                        DType::float64, DType::boolean});
  draft.node.outputs.push_back(draft.desc(tensor));
  return draft.finish();
}

/// Emits only 0 <= offset, 1 <= size and offset + size <= extent.
inline Converted<Node> to_node(const std::string& node_name, const Slice& op,
                               const TensorInfo& input, const Options& options = {}) {
  detail::Draft draft(Kind::slice, op.name(), node_name, options);
  draft.documented_types(input.dtype, {DType::uint8, DType::int32, DType::boolean});
  const AxisMap map = draft.add_input(input);
  const Result<Box> box = resolve_slice(input.shape, op.begin, op.size);
  if (draft.errors.check(box.status())) {
    draft.add_output(input, box->size);
    draft.add_integers("_offsets", map.move(box->begin, 0));
    draft.add_integers("_size", map.move(box->size, 1));
  }
  return draft.finish();
}

namespace detail {

inline Result<Dims> constant_list(const char* role, const AnyConstView& list) {
  const char* subject = Slice::name();
  if (list.data == nullptr) {
    return unsupported(subject, "{} is not a constant, and HiAI needs one", role);
  }
  if (list.shape.given_rank() != 1 || list.shape[0] < 0 || list.shape[0] > max_rank) {
    return invalid(subject, "{} must be a list with one entry an axis", role);
  }
  QNPU_TRY(check_view(subject, role, list));
  Dims values;
  QNPU_TRY(visit_dtype<std::int32_t, std::int64_t>(subject, list.dtype, [&](auto zero) {
    for (std::int64_t i = 0; i < list.shape[0]; ++i) {
      values.push_back(list.as<decltype(zero)>()[{i}]);
    }
    return Status{};
  }));
  return values;
}

}  // namespace detail

/// A slice whose begin and size are int32 or int64 tensors. One that is computed at run time has
/// no data, and is an error.
inline Converted<Node> to_slice(const std::string& node_name, const TensorInfo& input,
                                const AnyConstView& begin, const AnyConstView& size,
                                const Options& options = {}) {
  Errors errors;
  const Slice op{errors.take(detail::constant_list("begin", begin)),
                 errors.take(detail::constant_list("size", size))};
  return errors.empty() ? to_node(node_name, op, input, options) : Converted<Node>({}, errors);
}

inline Converted<Node> to_node(const std::string& node_name, const Transpose& op,
                               const TensorInfo& input, const Options& options = {}) {
  detail::Draft draft(Kind::permute, op.name(), node_name, options);
  draft.documented_types(input.dtype, {DType::uint8, DType::int32, DType::int64, DType::boolean});
  const AxisMap map = draft.add_input(input);
  const Result<Shape> shape = output_shape(op, input);
  if (draft.errors.check(shape.status()) && draft.errors.empty()) {
    draft.add_output(input, *shape);
    draft.node.order = map.move(*permute(map.places, op.perm), -1);
    for (int axis = 0; axis < map.rank; ++axis) {
      draft.node.order[axis] = draft.node.order[axis] < 0 ? axis : draft.node.order[axis];
    }
  }
  return draft.finish();
}

inline Converted<Node> to_node(const std::string& node_name, const Concat& op,
                               const std::vector<TensorInfo>& inputs, const Options& options = {}) {
  detail::Draft draft(Kind::concat_d, op.name(), node_name, options);
  AxisMap map;
  for (const TensorInfo& input : inputs) {
    draft.documented_types(input.dtype, {DType::int8, DType::uint8, DType::int32, DType::boolean});
    map = draft.add_input(input);
    draft.errors.check(check_dtype(op.name(), "an input", input.dtype, inputs.front().dtype));
    draft.require(*to_format(input.layout, input.shape.rank()) ==
                      *to_format(inputs.front().layout, input.shape.rank()),
                  "the inputs differ in layout");
    draft.require(!qnpu::detail::quantization_differs(input, inputs.front()),
                  "the inputs differ in quantization, and HiAI only copies codes");
  }
  const Result<Shape> shape = output_shape(op, inputs);
  if (draft.errors.check(shape.status()) && draft.errors.empty()) {
    draft.add_output(inputs.front(), *shape);
    draft.node.axis = map.places[*normalize_axis(op.axis, shape->rank())];
  }
  return draft.finish();
}

/// Equal pieces make a `SplitD`, and others a `SplitV`.
inline Converted<Node> to_node(const std::string& node_name, const Split& op,
                               const TensorInfo& input, const Options& options = {}) {
  detail::Draft draft(Kind::split_d, op.name(), node_name, options);
  const AxisMap map = draft.add_input(input);
  const int axis = *normalize_axis(op.axis, input.shape.rank());
  std::vector<std::int64_t> sizes;
  const auto add_piece = [&](const Shape& shape) {
    draft.add_output(input, shape);
    sizes.push_back(shape[axis]);
    draft.node.kind = sizes.back() == sizes.front() ? draft.node.kind : Kind::split_v;
  };
  draft.errors.check(op.for_each_shape(input, add_piece).status());
  draft.node.axis = map.places[axis];
  if (draft.node.kind == Kind::split_d) {
    draft.documented_types(input.dtype, {DType::int8, DType::uint8, DType::int32, DType::boolean});
  } else {
    draft.documented(input.dtype == DType::float32,
                     "HiAI does not document {} data for unequal pieces; slice it instead",
                     name(input.dtype));
    draft.add_integers("_size_splits", sizes);
    draft.add_integers("_split_dim", Dims{draft.node.axis}, /*is_scalar=*/true);
  }
  return draft.finish();
}

inline Converted<Node> to_node(const std::string& node_name, const Reshape& op,
                               const TensorInfo& input, const Options& options = {}) {
  detail::Draft draft(Kind::reshape, op.name(), node_name, options);
  draft.documented_types(input.dtype, {DType::int32, DType::int64, DType::boolean});
  const AxisMap map = draft.add_input(input);
  const Result<Shape> shape = output_shape(op, input);
  if (draft.errors.check(shape.status())) {
    const TensorInfo output = draft.add_output(input, *shape);
    draft.require(
        map.keeps_order(input.shape) && axis_map(output, options.placement)->keeps_order(*shape),
        "this placement reorders the elements, so a reshape would mix them up; permute first");
    draft.add_integers("_shape", draft.node.outputs.front().shape);
  }
  return draft.finish();
}

namespace detail {

template <class Op>
void describe_convolution(Draft& draft, const Op& op, const ConvGeometry& geometry,
                          const TensorInfo& input, const QuantParams& weights) {
  ConvolutionAttributes& attributes = draft.node.convolution;
  const Padding& padding = geometry.padding;
  attributes.strides = {op.stride.height, op.stride.width};
  attributes.dilations = {op.dilation.height, op.dilation.width};
  attributes.pads = {padding.top, padding.bottom, padding.left, padding.right};
  attributes.groups = geometry.groups;
  // The depthwise operator documents only SAME and VALID. The general one takes the rest.
  const bool is_same = op.padding.mode == PaddingMode::same;
  if (std::is_same_v<Op, DepthwiseConv2d> && (is_same || padding == Padding{})) {
    draft.node.kind = Kind::quantized_convolution_depthwise;
    attributes.pad_mode = is_same ? "SAME" : "VALID";
  }
  draft.require(!op.activation.has_codes(),
                "the activation is two codes, and HiAI's output is real; name the activation");
  attributes.activation = op.activation;
  attributes.x_quant_scale = input.quant.scale();
  attributes.x_quant_offset = input.quant.zero_point() - lowest_code(input.dtype);
  for (std::int64_t i = 0; i < geometry.filter.outputs; ++i) {
    attributes.filter_quant_scales.push_back(weights.scale(i));
  }
  const auto reals = [&draft](Image image) {
    image.is_nchw = true;
    return draft.desc({DType::float32, image.shape(), {}, Layout::nchw});
  };
  draft.node.inputs = {reals(geometry.input)};
  draft.node.outputs = {reals(geometry.output)};
}

inline void check_filter(Draft& draft, const TensorInfo& weights, const Filter& filter) {
  draft.errors.check(check_dtype(draft.subject, "the weight tensor", weights.dtype, DType::int8));
  draft.errors.check(check_has_scale(draft.subject, "the weight tensor", weights));
  draft.errors.check(check_weights(draft.subject, weights, filter));
  bool is_symmetric = true;
  for (std::int64_t i = 0; i < weights.quant.zero_point_count(); ++i) {
    is_symmetric = is_symmetric && weights.quant.zero_point(i) == 0;
  }
  draft.require(is_symmetric, "the weights have a zero point, and HiAI's filter has none");
}

}  // namespace detail

inline namespace QNPU_BUILD {

/// A constant with a copy of the elements, in the order that the placement gives them.
inline Converted<Node> to_constant(const std::string& node_name, const AnyConstView& tensor,
                                   const Options& options = {}) {
  detail::Draft draft(Kind::constant, "const", node_name, options);
  draft.documented_types(tensor.dtype, {DType::int8, DType::int32, DType::boolean});
  const TensorDesc desc = draft.desc(tensor);
  if (draft.errors.empty() && draft.errors.check(check_view("const", "the tensor", tensor))) {
    AnyConstView placed(tensor.data, {desc.dtype, desc.shape}, tensor.capacity);
    placed.strides = axis_map(tensor, options.placement)->move(tensor.strides, 0);
    draft.node.constants = {
        {node_name, desc, draft.errors.take(dense_bytes("const", "the tensor", placed))}};
    draft.node.outputs = {desc};
  }
  return draft.finish();
}

/// A `Conv2d` or `DepthwiseConv2d`. On the device it reads and writes float32 NCHW: `input` gives
/// the shape, and the quantization that HiAI applies to those floats. Leave a bias out as `{}`.
template <class Op, class = std::enable_if_t<is_one_of<Op, Conv2d, DepthwiseConv2d>>>
Converted<Node> to_node(const std::string& node_name, const Op& op, const TensorInfo& input,
                        const AnyConstView& weights, const AnyConstView& bias) {
  detail::Draft draft(Kind::quantized_convolution, op.name(), node_name, {});
  Errors& errors = draft.errors;
  errors.check(check_port(op.name(), ports::scaled_input[0], input));
  draft.require(is_8_bit(input.dtype), "the input is {}, and must be 8-bit", name(input.dtype));
  draft.require(op.multipliers.empty(), "HiAI takes scales, not multipliers");
  const Result<ConvGeometry> geometry = geometry_of(op, input, weights);
  if (!errors.check(geometry.status())) {
    return draft.finish();
  }
  const Filter& filter = geometry->filter;
  detail::check_filter(draft, weights, filter);
  errors.check(check_view(op.name(), "the weight tensor", weights));
  const bool has_bias = bias.shape != no_bias.shape;
  if (has_bias) {
    errors.check(check_shape(op.name(), "the bias", bias.shape));
    errors.check(detail::check_bias(op.name(), bias, input.dtype, filter.outputs,
                                    detail::ConvForm::integer, Engine{"hiai"}));
  }
  if (errors.empty()) {
    detail::describe_convolution(draft, op, *geometry, input, weights.quant);
    const Shape shape = {filter.outputs, filter.inputs, filter.size.height, filter.size.width};
    draft.node.constants.push_back({node_name + "_filter",
                                    {shape, Format::nchw, DType::int8},
                                    errors.take(weight_bytes(op, weights, Layout::oihw))});
    if (has_bias) {
      draft.node.constants.push_back({node_name + "_bias",
                                      {{filter.outputs}, Format::nchw, DType::int32},
                                      errors.take(dense_bytes(op.name(), "the bias", bias))});
    }
  }
  return draft.finish();
}

/// A matrix by a constant one. As with a convolution, the device reads and writes float32.
inline Converted<Node> to_node(const std::string& node_name, const MatMul& op,
                               const TensorInfo& left, const AnyConstView& right) {
  detail::Draft draft(Kind::quantized_matmul, op.name(), node_name, {});
  Errors& errors = draft.errors;
  errors.check(check_port(op.name(), {"the left input", ports::bytes, Scales::one}, left));
  errors.check(check_port(op.name(), {"the right input", ports::bytes, Scales::one}, right));
  draft.require(right.dtype == DType::int8 && right.quant.zero_point() == 0,
                "the right input must be int8 with no zero point");
  draft.require(left.shape.rank() == 2 && right.shape.rank() == 2, "each input must be a matrix");
  draft.require(op.multipliers.empty(), "HiAI takes scales, not multipliers");
  const Shape shape = errors.take(output_shape(op, left, right));
  if (errors.empty()) {
    draft.add_input({DType::float32, left.shape});
    draft.add_output({DType::float32, left.shape}, shape);
    draft.node.transpose_left = op.transpose_left;
    draft.node.transpose_right = op.transpose_right;
    draft.node.convolution.x_quant_scale = left.quant.scale();
    draft.node.convolution.x_quant_offset = left.quant.zero_point() - lowest_code(left.dtype);
    draft.node.convolution.filter_quant_scales = {right.quant.scale()};
    draft.node.constants = {{node_name + "_right",
                             {right.shape, Format::nchw, DType::int8},
                             errors.take(dense_bytes(op.name(), "the right input", right))}};
  }
  return draft.finish();
}

}  // namespace QNPU_BUILD
}  // namespace qnpu::backends::hiai
