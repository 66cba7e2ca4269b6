// The descriptors of ethosn.hpp as the support library's own types, queries and layers. Needs
// `driver/support_library/include` of Arm's driver stack 25.03, libEthosNSupport and exceptions.
#pragma once

#include <ethosn_support_library/Support.hpp>
#include <ethosn_support_library/SupportQueries.hpp>

#include <memory>
#include <string>
#include <vector>

#include "qnpu/backends/ethosn.hpp"
#include "qnpu/backends/ethosn_support.hpp"

namespace qnpu::backends::ethosn {

namespace sdk = ::ethosn::support_library;

inline sdk::DataFormat to_sdk(Format format) {
  constexpr sdk::DataFormat formats[] = {sdk::DataFormat::NHWC, sdk::DataFormat::NCHW,
                                         sdk::DataFormat::HWIO, sdk::DataFormat::NHWCB,
                                         sdk::DataFormat::HWIM};
  return formats[static_cast<int>(format)];
}

inline Result<sdk::DataType> to_sdk(DType dtype) {
  QNPU_TRY(check_type("ethosn", "the tensor", dtype));
  if (dtype == DType::int32) {
    return sdk::DataType::INT32_QUANTIZED;
  }
  return dtype == DType::int8 ? sdk::DataType::INT8_QUANTIZED : sdk::DataType::UINT8_QUANTIZED;
}

inline sdk::QuantizationInfo to_sdk(const Quantization& quant) {
  sdk::QuantizationInfo info(quant.zero_point, sdk::QuantizationScales(quant.scales));
  if (quant.axis) {
    info.SetQuantizationDim(*quant.axis);
  }
  return info;
}

inline sdk::TensorInfo to_sdk(const Tensor& tensor) {
  return {tensor.shape, *to_sdk(tensor.dtype), to_sdk(tensor.format), to_sdk(tensor.quant)};
}

inline std::vector<sdk::TensorInfo> to_sdk(const std::vector<Tensor>& tensors) {
  std::vector<sdk::TensorInfo> infos;
  infos.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    infos.push_back(to_sdk(tensor));
  }
  return infos;
}

inline sdk::Padding to_sdk(const Borders& pads) {
  return {pads.top, pads.bottom, pads.left, pads.right};
}

inline sdk::Stride to_sdk(Xy stride) {
  return {stride.x, stride.y};
}

inline sdk::ReluInfo to_sdk(ReluBounds bounds) {
  return {bounds.lower, bounds.upper};
}

/// What `SupportQueries` and `CreateNetwork` take.
inline std::vector<char> capabilities(const Hardware& hardware = {}) {
  using Named = sdk::EthosNVariant;
  constexpr Named variants[] = {
      Named::ETHOS_N78_1TOPS_2PLE_RATIO, Named::ETHOS_N78_1TOPS_4PLE_RATIO,
      Named::ETHOS_N78_2TOPS_2PLE_RATIO, Named::ETHOS_N78_2TOPS_4PLE_RATIO,
      Named::ETHOS_N78_4TOPS_2PLE_RATIO, Named::ETHOS_N78_4TOPS_4PLE_RATIO,
      Named::ETHOS_N78_8TOPS_2PLE_RATIO};
  return sdk::GetFwAndHwCapabilities(variants[static_cast<int>(hardware.variant)],
                                     hardware.sram_bytes);
}

inline sdk::QuantizationInfo output_quantization(const Operation& op) {
  return to_sdk(op.outputs.front().quant);
}

inline sdk::ConvolutionInfo convolution_info(const Operation& op) {
  return {to_sdk(op.padding), to_sdk(op.stride), output_quantization(op)};
}

inline sdk::PoolingInfo pooling_info(const Operation& op) {
  const auto type = op.kind == Kind::max_pool ? sdk::PoolingType::MAX : sdk::PoolingType::AVG;
  return {op.window.x, op.window.y, op.stride.x, op.stride.y, to_sdk(op.padding), type};
}

inline sdk::RequantizeInfo requantize_info(const Operation& op) {
  sdk::RequantizeInfo info(output_quantization(op));
  info.m_OutputDataType = *to_sdk(op.outputs.front().dtype);
  return info;
}

inline sdk::ResizeInfo resize_info(const Operation& op) {
  const TensorShape& shape = op.outputs.front().shape;
  const auto algorithm = op.kind == Kind::resize_nearest ? sdk::ResizeAlgorithm::NEAREST_NEIGHBOUR
                                                         : sdk::ResizeAlgorithm::BILINEAR;
  return {algorithm, shape[1], shape[2], output_quantization(op)};
}

inline sdk::SplitInfo split_info(const Operation& op) {
  sdk::SplitInfo info(op.axis, {});
  for (const Tensor& output : op.outputs) {
    info.m_Sizes.push_back(output.shape[op.axis]);
  }
  return info;
}

/// The library's own answer, with the first reason that it gave for that level.
struct Answer {
  Level level = Level::supported;
  std::string reason;
};

namespace detail {

inline sdk::SupportedLevel query_kind(const sdk::SupportQueries& queries, const Operation& op,
                                      char* reason) {
  const std::vector<sdk::TensorInfo> inputs = to_sdk(op.inputs);
  std::vector<sdk::TensorInfo> outputs = to_sdk(op.outputs);
  const sdk::TensorInfo& input = inputs.front();
  sdk::TensorInfo* output = outputs.data();
  const sdk::TensorInfo weights = to_sdk(op.weights.info);
  const sdk::TensorInfo bias = to_sdk(op.bias.info);
  const sdk::QuantizationInfo quant = output_quantization(op);
  const sdk::ConvolutionInfo convolution = convolution_info(op);
  switch (op.kind) {
    case Kind::convolution:
      return queries.IsConvolutionSupported(bias, weights, convolution, input, output, reason);
    case Kind::depthwise_convolution:
      return queries.IsDepthwiseConvolutionSupported(bias, weights, convolution, input, output,
                                                     reason);
    case Kind::transpose_convolution:
      return queries.IsTransposeConvolutionSupported(bias, weights, convolution, input, output,
                                                     reason);
    case Kind::fully_connected:
      return queries.IsFullyConnectedSupported(bias, weights, {quant}, input, output, reason);
    case Kind::max_pool:
    case Kind::average_pool:
      return queries.IsPoolingSupported(pooling_info(op), input, output, reason);
    case Kind::mean_xy:
      return queries.IsMeanXySupported(input, output, reason);
    case Kind::addition:
      return queries.IsAdditionSupported(input, inputs.back(), quant, output, reason);
    case Kind::multiplication:
      return queries.IsMultiplicationSupported(input, inputs.back(), quant, output, reason);
    case Kind::relu:
      return queries.IsReluSupported(to_sdk(*op.relu), input, output, reason);
    case Kind::leaky_relu:
      return queries.IsLeakyReluSupported({op.alpha, quant}, input, output, reason);
    case Kind::sigmoid:
      return queries.IsSigmoidSupported(input, output, reason);
    case Kind::tanh:
      return queries.IsTanhSupported(input, output, reason);
    case Kind::requantize:
      return queries.IsRequantizeSupported(requantize_info(op), input, output, reason);
    case Kind::reshape:
      return queries.IsReshapeSupported(op.outputs.front().shape, input, output, reason);
    case Kind::concatenation:
      return queries.IsConcatenationSupported(inputs, {op.axis, quant}, output, reason);
    case Kind::split:
      return queries.IsSplitSupported(input, split_info(op), &outputs, reason);
    case Kind::transpose:
      return queries.IsTransposeSupported({op.permutation}, input, output, reason);
    case Kind::padding:
      return queries.IsStandalonePaddingSupported(to_sdk(op.padding), input, output, reason,
                                                  sdk::g_ReasonMaxLength);
    case Kind::depth_to_space:
      return queries.IsDepthToSpaceSupported(input, {op.block}, output, reason);
    case Kind::space_to_depth:
      return queries.IsSpaceToDepthSupported(input, {op.block}, output, reason);
    case Kind::resize_nearest:
    case Kind::resize_bilinear:
      return queries.IsResizeSupported(resize_info(op), input, output, reason);
  }
  return sdk::SupportedLevel::Unsupported;
}

}  // namespace detail

/// The lowest of the operator's query and those for its inputs, constants, outputs and fused relu.
inline Answer query(const sdk::SupportQueries& queries, const Operation& op) {
  Answer answer;
  char reason[sdk::g_ReasonMaxLength] = {};
  const auto note = [&](sdk::SupportedLevel given) {
    const bool estimates = given == sdk::SupportedLevel::EstimateOnly;
    const Level level = estimates ? Level::estimate_only : Level::unsupported;
    if (!given && level < answer.level) {
      answer = {level, reason};
    }
  };
  note(detail::query_kind(queries, op, reason));
  for (const Tensor& input : op.inputs) {
    note(queries.IsInputSupported(to_sdk(input), nullptr, reason));
  }
  if (takes_weights(op.kind)) {
    note(queries.IsConstantSupported(to_sdk(op.weights.info), reason));
    note(queries.IsConstantSupported(to_sdk(op.bias.info), reason));
  }
  for (const Tensor& output : op.outputs) {
    note(queries.IsOutputSupported(to_sdk(output), sdk::DataFormat::NHWC, reason));
    if (op.relu) {
      note(queries.IsReluSupported(to_sdk(*op.relu), to_sdk(output), nullptr, reason));
    }
  }
  return answer;
}

using Network = std::shared_ptr<sdk::Network>;
using Operands = std::vector<std::shared_ptr<sdk::Operand>>;

namespace detail {

inline sdk::TensorAndId<sdk::Operand> add_with_weights(const Network& network, const Operation& op,
                                                       sdk::Operand& input) {
  const auto constant = [&](const Constant& from) {
    return sdk::AddConstant(network, to_sdk(from.info), from.bytes.data()).tensor;
  };
  const auto bias = constant(op.bias);
  const auto weights = constant(op.weights);
  switch (op.kind) {
    case Kind::convolution:
      return sdk::AddConvolution(network, input, *bias, *weights, convolution_info(op));
    case Kind::depthwise_convolution:
      return sdk::AddDepthwiseConvolution(network, input, *bias, *weights, convolution_info(op));
    case Kind::transpose_convolution:
      return sdk::AddTransposeConvolution(network, input, *bias, *weights, convolution_info(op));
    default:
      return sdk::AddFullyConnected(network, input, *bias, *weights, {output_quantization(op)});
  }
}

/// Every kind but split, which has several outputs.
inline sdk::TensorAndId<sdk::Operand> add_kind(const Network& network, const Operation& op,
                                               const std::vector<sdk::Operand*>& inputs) {
  sdk::Operand& input = *inputs.front();
  switch (op.kind) {
    case Kind::max_pool:
    case Kind::average_pool:
      return sdk::AddPooling(network, input, pooling_info(op));
    case Kind::mean_xy:
      return sdk::AddMeanXy(network, input);
    case Kind::addition:
      return sdk::AddAddition(network, input, *inputs.back(), output_quantization(op));
    case Kind::multiplication:
      return sdk::AddMultiplication(network, input, *inputs.back(), output_quantization(op));
    case Kind::relu:
      return sdk::AddRelu(network, input, to_sdk(*op.relu));
    case Kind::leaky_relu:
      return sdk::AddLeakyRelu(network, input, {op.alpha, output_quantization(op)});
    case Kind::sigmoid:
      return sdk::AddSigmoid(network, input);
    case Kind::tanh:
      return sdk::AddTanh(network, input);
    case Kind::requantize:
      return sdk::AddRequantize(network, input, requantize_info(op));
    case Kind::reshape:
      return sdk::AddReshape(network, input, op.outputs.front().shape);
    case Kind::concatenation:
      return sdk::AddConcatenation(network, inputs, {op.axis, output_quantization(op)});
    case Kind::transpose:
      return sdk::AddTranspose(network, input, {op.permutation});
    case Kind::padding:
      return sdk::AddStandalonePadding(network, input, to_sdk(op.padding));
    case Kind::depth_to_space:
      return sdk::AddDepthToSpace(network, input, {op.block});
    case Kind::space_to_depth:
      return sdk::AddSpaceToDepth(network, input, {op.block});
    case Kind::resize_nearest:
    case Kind::resize_bilinear:
      return sdk::AddResize(network, input, resize_info(op));
    default:
      return add_with_weights(network, op, input);
  }
}

inline Status check_operands(const Operation& op, const Operands& inputs) {
  const char* subject = name(op.kind);
  if (inputs.empty() || inputs.size() != op.inputs.size()) {
    return invalid(subject, "was given {} operands for {} inputs", inputs.size(), op.inputs.size());
  }
  if (takes_weights(op.kind) && (op.weights.bytes.empty() || op.bias.bytes.empty())) {
    return invalid(subject, "was converted from descriptions, and a network needs the weights");
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) {
      return invalid(subject, "operand {} is null", i);
    }
    const sdk::TensorInfo given = sdk::GetTensorInfo(inputs[i]);
    const sdk::TensorInfo wanted = to_sdk(op.inputs[i]);
    if (given.m_DataType != wanted.m_DataType ||
        given.m_QuantizationInfo != wanted.m_QuantizationInfo ||
        Shape::from(given.m_Dimensions).elements() != Shape::from(wanted.m_Dimensions).elements()) {
      return invalid(subject, "operand {} differs from the input in type, quantization or size", i);
    }
  }
  return {};
}

}  // namespace detail

/// Adds the operator, its constants and its fused relu, and returns its outputs. An operand whose
/// extents lie on other axes, as before a fully connected layer, is reshaped first. The library
/// throws `NotSupportedException` for what it cannot take, so ask `support` or `query` before.
inline Result<Operands> add(const Network& network, const Operation& op, Operands inputs) {
  QNPU_TRY(detail::check_operands(op, inputs));
  std::vector<sdk::Operand*> operands;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (sdk::GetTensorInfo(inputs[i]).m_Dimensions != op.inputs[i].shape) {
      inputs[i] = sdk::AddReshape(network, *inputs[i], op.inputs[i].shape).tensor;
    }
    operands.push_back(inputs[i].get());
  }
  if (op.kind == Kind::split) {
    return sdk::AddSplit(network, *operands.front(), split_info(op)).tensors;
  }
  auto output = detail::add_kind(network, op, operands).tensor;
  if (op.relu && op.kind != Kind::relu) {
    output = sdk::AddRelu(network, *output, to_sdk(*op.relu)).tensor;
  }
  return Operands{output};
}

}  // namespace qnpu::backends::ethosn
