// XNNPACK's operator interface of 2022, as Debian 12 has it. TFLite's delegate has a current copy.
#include <xnnpack.h>

#include <memory>

#include "peers/peers.hpp"

namespace bench {
namespace {

constexpr std::int8_t lowest = -128;
constexpr std::int8_t highest = 127;

std::int8_t zero_point_of(const Tensor& tensor) {
  return static_cast<std::int8_t>(tensor.zero_point);
}
std::size_t to_size(std::int64_t extent) {
  return static_cast<std::size_t>(extent);
}
std::int8_t* codes(const Tensor& tensor) {
  return tensor.data<std::int8_t>();
}

// Each of these creates the operator and sets it up, and says whether XNNPACK took it.
bool unary(const Workload& workload, xnn_operator_t& handle) {
  const Tensor& input = workload.input();
  const Tensor& output = workload.output;
  const std::size_t count = input.count();
  if (input.per_channel() || output.per_channel()) {
    return false;
  }
  if (workload.op == Op::quantize) {
    return xnn_create_convert_nc_f32_qs8(count, count, count, output.scale(), zero_point_of(output),
                                         lowest, highest, 0, &handle) == xnn_status_success &&
           xnn_setup_convert_nc_f32_qs8(handle, 1, input.data<float>(), codes(output), nullptr) ==
               xnn_status_success;
  }
  if (workload.op == Op::dequantize) {
    return xnn_create_convert_nc_qs8_f32(count, count, count, input.scale(), zero_point_of(input),
                                         0, &handle) == xnn_status_success &&
           xnn_setup_convert_nc_qs8_f32(handle, 1, codes(input), output.data<float>(), nullptr) ==
               xnn_status_success;
  }
  return xnn_create_sigmoid_nc_qs8(count, count, count, zero_point_of(input), input.scale(),
                                   zero_point_of(output), output.scale(), lowest, highest, 0,
                                   &handle) == xnn_status_success &&
         xnn_setup_sigmoid_nc_qs8(handle, 1, codes(input), codes(output), nullptr) ==
             xnn_status_success;
}

bool binary(const Workload& workload, xnn_operator_t& handle) {
  const Tensor& left = workload.inputs[0];
  const Tensor& right = workload.inputs[1];
  const Tensor& output = workload.output;
  const std::vector<std::size_t> left_shape(left.shape.begin(), left.shape.end());
  const std::vector<std::size_t> right_shape(right.shape.begin(), right.shape.end());
  const bool adds = workload.op == Op::add;
  const auto create = adds ? xnn_create_add_nd_qs8 : xnn_create_multiply_nd_qs8;
  const auto setup = adds ? xnn_setup_add_nd_qs8 : xnn_setup_multiply_nd_qs8;
  return create(zero_point_of(left), left.scale(), zero_point_of(right), right.scale(),
                zero_point_of(output), output.scale(), lowest, highest, 0,
                &handle) == xnn_status_success &&
         setup(handle, left_shape.size(), left_shape.data(), right_shape.size(), right_shape.data(),
               codes(left), codes(right), codes(output), nullptr) == xnn_status_success;
}

bool convolution(const Workload& workload, xnn_operator_t& handle) {
  const Tensor& input = workload.input();
  const Tensor& weights = workload.inputs[1];
  const Tensor& output = workload.output;
  const Image from = workload.op == Op::fully_connected ? Image{1, input.shape[0], input.shape[1]}
                                                        : image_of(workload, input);
  const std::int64_t outputs = output.shape.back();
  const bool depthwise = workload.op == Op::depthwise_conv2d;
  const std::int64_t groups = depthwise ? from.channels : workload.groups;
  const auto window = static_cast<std::uint32_t>(workload.window);
  const auto stride = static_cast<std::uint32_t>(workload.stride);
  const std::uint32_t flags = (window > 1 ? XNN_FLAG_TENSORFLOW_SAME_PADDING : 0U) |
                              (depthwise ? XNN_FLAG_DEPTHWISE_CONVOLUTION : 0U);
  return xnn_create_convolution2d_nhwc_qc8(
             0, 0, 0, 0, window, window, stride, stride, 1, 1, static_cast<std::uint32_t>(groups),
             to_size(from.channels / groups), to_size(outputs / groups), to_size(from.channels),
             to_size(outputs), zero_point_of(input), input.scale(), weights.scales.data(),
             codes(weights), workload.inputs[2].data<std::int32_t>(), zero_point_of(output),
             output.scale(), lowest, highest, flags, &handle) == xnn_status_success &&
         xnn_setup_convolution2d_nhwc_qc8(handle, 1, to_size(from.height), to_size(from.width),
                                          codes(input), codes(output),
                                          nullptr) == xnn_status_success;
}

bool is_global(const Workload& workload) {
  return workload.op != Op::max_pool2d && workload.output.shape[1] * workload.output.shape[2] == 1;
}

// A windowed average exists only for uint8, so it reads `unsigned_input`.
bool pooling(const Workload& workload, const Tensor& unsigned_input, xnn_operator_t& handle) {
  const Tensor& input = workload.input();
  const Tensor& output = workload.output;
  const Image from = image_of(workload, input);
  const std::size_t height = to_size(from.height);
  const std::size_t width = to_size(from.width);
  const std::size_t channels = to_size(from.channels);
  const auto window = static_cast<std::uint32_t>(workload.window);
  const auto stride = static_cast<std::uint32_t>(workload.stride);
  const std::uint32_t flags = workload.padded ? XNN_FLAG_TENSORFLOW_SAME_PADDING : 0U;
  if (workload.op == Op::max_pool2d) {
    return xnn_create_max_pooling2d_nhwc_s8(0, 0, 0, 0, window, window, stride, stride, 1, 1,
                                            channels, channels, channels, lowest, highest, flags,
                                            &handle) == xnn_status_success &&
           xnn_setup_max_pooling2d_nhwc_s8(handle, 1, height, width, codes(input), codes(output),
                                           nullptr) == xnn_status_success;
  }
  if (is_global(workload)) {
    return xnn_create_global_average_pooling_nwc_qs8(channels, channels, channels,
                                                     zero_point_of(input), input.scale(),
                                                     zero_point_of(output), output.scale(), lowest,
                                                     highest, 0, &handle) == xnn_status_success &&
           xnn_setup_global_average_pooling_nwc_qs8(handle, 1, height * width, codes(input),
                                                    codes(output), nullptr) == xnn_status_success;
  }
  const auto zero_point = static_cast<std::uint8_t>(unsigned_input.zero_point);
  return xnn_create_average_pooling2d_nhwc_qu8(0, 0, 0, 0, window, window, stride, stride, channels,
                                               channels, channels, zero_point, input.scale(),
                                               zero_point, output.scale(), 0, 255, flags,
                                               &handle) == xnn_status_success &&
         xnn_setup_average_pooling2d_nhwc_qu8(
             handle, 1, height, width, unsigned_input.data<std::uint8_t>(),
             output.data<std::uint8_t>(), nullptr) == xnn_status_success;
}

bool prepare(const Workload& workload, const Tensor& unsigned_input, xnn_operator_t& handle) {
  switch (workload.op) {
    case Op::quantize:
    case Op::dequantize:
    case Op::sigmoid:
      return unary(workload, handle);
    case Op::add:
    case Op::mul:
      return binary(workload, handle);
    case Op::conv2d:
    case Op::depthwise_conv2d:
    case Op::fully_connected:
      return convolution(workload, handle);
    case Op::max_pool2d:
    case Op::avg_pool2d:
    case Op::mean:
      return pooling(workload, unsigned_input, handle);
    default:
      return false;
  }
}

void add_xnnpack(const Workload& workload, const Settings& /*settings*/, Contenders& contenders) {
  const Tensor& quantized = workload.op == Op::quantize ? workload.output : workload.input();
  if (quantized.type != Type::int8 || workload.nchw ||
      xnn_initialize(nullptr) != xnn_status_success) {
    return;
  }
  const bool runs_unsigned = workload.op == Op::avg_pool2d && !is_global(workload);
  const Tensor unsigned_input = runs_unsigned ? as_unsigned(workload.input()) : Tensor{};
  xnn_operator_t handle = nullptr;
  const bool taken = prepare(workload, unsigned_input, handle);
  if (handle == nullptr) {
    return;
  }
  const std::shared_ptr<xnn_operator> owner(handle, xnn_delete_operator);
  if (taken) {
    const auto run = [owner, unsigned_input] { xnn_run_operator(owner.get(), nullptr); };
    contenders.push_back({"xnnpack", run, Role::peer, runs_unsigned});
  }
}

const bool registered = register_peer({"xnnpack", "2022", add_xnnpack});

}  // namespace
}  // namespace bench
