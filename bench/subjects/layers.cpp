#include "qnpu/ops/conv.hpp"
#include "subjects/planned.hpp"

namespace bench {
namespace {

template <class Code, class Operator>
Subject convolution(const Workload& workload, const Settings& settings, const Operator& op) {
  const qnpu::Layout layout =
      workload.op == Op::fully_connected ? qnpu::Layout::any : image_layout(workload);
  const qnpu::TensorView<const Code> input = typed<Code>(workload.input(), layout);
  const qnpu::AnyConstView weights = view_of(workload.inputs[1]);
  const qnpu::AnyConstView bias = view_of(workload.inputs[2]);
  const qnpu::TensorView<Code> output = typed<Code>(workload.output, layout);
  const auto create = [=](const qnpu::Options& options) {
    return qnpu::ConvPlan<Code, Code>::create(op, input, weights, bias, output, options);
  };
  const auto one_call = [=](const qnpu::Options& options) {
    return qnpu::convolve(input, weights, bias, output, op, options);
  };
  return planned_subject(settings, create, one_call, input, output);
}

Subject layer(const Workload& workload, const Settings& settings) {
  const qnpu::Size2 stride{workload.stride, workload.stride};
  constexpr qnpu::PaddingMode same = qnpu::PaddingMode::same;
  return with_code_type(workload.output, [&](auto code) {
    using Code = decltype(code);
    switch (workload.op) {
      case Op::depthwise_conv2d:
        return convolution<Code>(workload, settings, qnpu::DepthwiseConv2d{stride, same});
      case Op::transpose_conv2d:
        return convolution<Code>(workload, settings, qnpu::TransposeConv2d{stride, same});
      case Op::fully_connected:
        return convolution<Code>(workload, settings, qnpu::FullyConnected{});
      default:
        qnpu::Conv2d op{stride, same};
        op.groups = workload.groups;
        return convolution<Code>(workload, settings, op);
    }
  });
}

const bool registered = register_subject(
    {Op::conv2d, Op::depthwise_conv2d, Op::transpose_conv2d, Op::fully_connected}, layer);

}  // namespace
}  // namespace bench
