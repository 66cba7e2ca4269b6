// The nodes of hiai.hpp as the DDK's own tensors, operators and graph. Needs the DDK's `graph/`
// headers and libhiai_ir. They leak the macros INPUT, OUTPUT, ATTR and others, so include this
// last.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "qnpu/backends/hiai.hpp"

// clang-format off
#include <graph/graph.h>
#include <graph/op/all_ops.h>
// clang-format on

namespace qnpu::backends::hiai {

inline ge::DataType to_sdk(DType dtype) {
  constexpr ge::DataType types[] = {ge::DT_INT8,   ge::DT_UINT8,   ge::DT_INT16,     ge::DT_INT32,
                                    ge::DT_INT64,  ge::DT_FLOAT,   ge::DT_UINT16,    ge::DT_UINT32,
                                    ge::DT_UINT64, ge::DT_FLOAT16, ge::DT_UNDEFINED, ge::DT_DOUBLE,
                                    ge::DT_BOOL};
  return dtype <= DType::boolean ? types[static_cast<int>(dtype)] : ge::DT_UNDEFINED;
}

inline ge::Format to_sdk(Format format) {
  constexpr ge::Format formats[] = {ge::FORMAT_NCHW,  ge::FORMAT_NHWC,   ge::FORMAT_NC1HWC0,
                                    ge::FORMAT_HWCN,  ge::FORMAT_NC4HW4, ge::FORMAT_NC8HW8,
                                    ge::FORMAT_NCDHW, ge::FORMAT_NDHWC};
  return formats[static_cast<int>(format)];
}

inline ge::Shape to_sdk(const Shape& shape) {
  return ge::Shape(std::vector<std::int64_t>(shape.begin(), shape.end()));
}

inline ge::TensorDesc to_sdk(const TensorDesc& desc) {
  return ge::TensorDesc(to_sdk(desc.shape), to_sdk(desc.format), to_sdk(desc.dtype));
}

inline ge::TensorPtr to_sdk(const Constant& constant) {
  return std::make_shared<ge::Tensor>(to_sdk(constant.desc), constant.bytes.data(),
                                      constant.bytes.size());
}

/// One output of an operator. A split has several, so the operator alone does not say which.
struct Output {
  ge::Operator producer;
  std::uint32_t index = 0;
  TensorDesc desc;
};

/// Keeps the operators alive, as the DDK links them only weakly, and keeps their names distinct.
class GraphBuilder {
 public:
  /// Adds the node and its constants, and returns its outputs.
  Result<std::vector<Output>> add(const Node& node, const std::vector<Output>& inputs = {}) {
    QNPU_TRY(check_inputs(node, inputs));
    QNPU_TRY(claim_names(node));
    ge::Operator added = make(node);
    std::int32_t slot = 0;
    for (const Output& input : inputs) {
      added.SetInput(slot++, input.producer, static_cast<std::int32_t>(input.index));
    }
    for (std::size_t i = 0; node.kind != Kind::constant && i < node.constants.size(); ++i) {
      operators_.push_back(make_constant(node.constants[i]));
      added.SetInput(slot++, operators_.back(), 0);
    }
    if (node.kind == Kind::data) {
      graph_inputs_.push_back(added);
    }
    operators_.push_back(added);
    if (node.convolution.activation != Activation::none) {
      operators_.push_back(make_activation(node).set_input_x(added));
    }
    std::vector<Output> outputs;
    for (const TensorDesc& desc : node.outputs) {
      outputs.push_back({operators_.back(), static_cast<std::uint32_t>(outputs.size()), desc});
    }
    return outputs;
  }

  /// The DDK marks whole operators as a graph's outputs.
  ge::Graph build(const std::string& graph_name, std::vector<ge::Operator> outputs) {
    ge::Graph graph(graph_name);
    graph.SetInputs(graph_inputs_).SetOutputs(outputs);
    return graph;
  }

 private:
  static constexpr std::int64_t eight_bits = 1;

  static Status check_inputs(const Node& node, const std::vector<Output>& inputs) {
    if (node.outputs.empty()) {
      return invalid("hiai", "the node is empty, as after a conversion that failed");
    }
    if (inputs.size() != node.inputs.size()) {
      return invalid("hiai", "the node has {} inputs, and was given {}", node.inputs.size(),
                     inputs.size());
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      QNPU_TRY(check_dtype("hiai", "an input", inputs[i].desc.dtype, node.inputs[i].dtype));
      QNPU_TRY(check_same_shape("hiai", "an input", inputs[i].desc.shape, node.inputs[i].shape));
    }
    return {};
  }

  Status claim_names(const Node& node) {
    std::set<std::string> wanted = {node.name};
    for (const Constant& constant : node.constants) {
      wanted.insert(constant.name);
    }
    if (node.convolution.activation != Activation::none) {
      wanted.insert(activation_name(node));
    }
    for (const std::string& one : wanted) {
      if (names_.count(one) != 0) {
        return invalid("hiai", "the name of the node, or of one of its constants, is taken");
      }
    }
    names_.merge(wanted);
    return {};
  }

  static std::string activation_name(const Node& node) { return node.name + "_activation"; }

  static ::hiai::op::Activation make_activation(const Node& node) {
    // By `Activation`: the DDK's modes for ReLU, ReLU6 and ReLU1.
    constexpr std::int64_t modes[] = {0, 1, 14, 7};
    return ::hiai::op::Activation(activation_name(node))
        .set_attr_mode(modes[static_cast<int>(node.convolution.activation)]);
  }

  static ge::Operator make_constant(const Constant& constant) {
    return ::hiai::op::Const(constant.name).set_attr_value(to_sdk(constant));
  }

  template <class Convolution>
  static Convolution make_convolution(const Node& node) {
    const ConvolutionAttributes& attributes = node.convolution;
    return Convolution(node.name)
        .set_attr_strides(attributes.strides)
        .set_attr_dilations(attributes.dilations)
        .set_attr_pads(attributes.pads)
        .set_attr_pad_mode(attributes.pad_mode)
        .set_attr_x_quant_type(eight_bits)
        .set_attr_x_quant_scale(attributes.x_quant_scale)
        .set_attr_x_quant_offset(attributes.x_quant_offset)
        .set_attr_filter_quant_type(eight_bits)
        .set_attr_filter_quant_scales(attributes.filter_quant_scales);
  }

  static ge::Operator make_matmul(const Node& node) {
    return ::hiai::op::QuantizedMatMul(node.name)
        .set_attr_transpose_x1(node.transpose_left)
        .set_attr_transpose_x2(node.transpose_right)
        .set_attr_x1_quant_type(eight_bits)
        .set_attr_x1_quant_scale(node.convolution.x_quant_scale)
        .set_attr_x1_quant_offset(node.convolution.x_quant_offset)
        .set_attr_x2_quant_type(eight_bits)
        .set_attr_x2_quant_scales(node.convolution.filter_quant_scales);
  }

  template <class Resize>
  static Resize make_resize(const Node& node) {
    return Resize(node.name)
        .set_attr_align_corners(node.align_corners)
        .set_attr_half_pixel_centers(node.half_pixel_centers);
  }

  static ge::Operator make(const Node& node) {
    namespace op = ::hiai::op;
    const auto inputs = static_cast<unsigned>(node.inputs.size());
    const auto outputs = static_cast<unsigned>(node.outputs.size());
    switch (node.kind) {
      case Kind::data: {
        op::Data data(node.name);
        data.update_input_desc_x(to_sdk(node.outputs.front()));
        return ge::Operator(data);
      }
      case Kind::constant:
        return make_constant(node.constants.front());
      case Kind::slice:
        return op::Slice(node.name);
      case Kind::permute:
        return op::Permute(node.name).set_attr_order(to_sdk(node.order).GetDims());
      case Kind::concat_d:
        return op::ConcatD(node.name)
            .create_dynamic_input_x(inputs)
            .set_attr_concat_dim(node.axis)
            .set_attr_N(inputs);
      case Kind::split_d:
        return op::SplitD(node.name)
            .create_dynamic_output_y(outputs)
            .set_attr_split_dim(node.axis)
            .set_attr_num_split(outputs);
      case Kind::split_v:
        return op::SplitV(node.name).create_dynamic_output_y(outputs).set_attr_num_split(outputs);
      case Kind::reshape:
        return op::Reshape(node.name);
      case Kind::quantized_convolution:
        return make_convolution<op::QuantizedConvolution>(node).set_attr_groups(
            node.convolution.groups);
      case Kind::quantized_convolution_depthwise:
        return make_convolution<op::QuantizedConvolutionDepthwise>(node);
      case Kind::quantized_matmul:
        return make_matmul(node);
      case Kind::strided_slice:
        return op::StridedSlice(node.name);
      case Kind::tile:
        return op::Tile(node.name);
      case Kind::broadcast_to:
        return op::BroadcastTo(node.name);
      case Kind::mirror_pad:
        return op::MirrorPad(node.name).set_attr_mode(node.mode);
      case Kind::gather:
        return op::GatherV2D(node.name).set_attr_axis(node.axis);
      case Kind::top_k:
        return op::TopK(node.name);
      case Kind::arg_max:
        return op::ArgMaxExt2(node.name).set_attr_keep_dims(node.keep_dims);
      case Kind::reduce_max:
        return op::ReduceMax(node.name).set_attr_keep_dims(node.keep_dims);
      case Kind::reduce_min:
        return op::ReduceMin(node.name).set_attr_keep_dims(node.keep_dims);
      case Kind::resize_bilinear:
        return make_resize<op::ResizeBilinearV2>(node);
      case Kind::resize_nearest:
        return make_resize<op::ResizeNearestNeighborV2>(node);
    }
    return {};
  }

  std::vector<ge::Operator> operators_;
  std::vector<ge::Operator> graph_inputs_;
  std::set<std::string> names_;
};

}  // namespace qnpu::backends::hiai
