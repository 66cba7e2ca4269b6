#include "qnpu/ops/mean.hpp"
#include "qnpu/ops/pool.hpp"
#include "subjects/planned.hpp"

namespace bench {
namespace {

using qnpu::Options;

template <class Code>
Subject pool(const Workload& workload, const Settings& settings) {
  const qnpu::TensorView<const Code> input = typed<Code>(workload.input(), image_layout(workload));
  const qnpu::TensorView<Code> output = typed<Code>(workload.output, image_layout(workload));
  qnpu::Pool2d op;
  op.kind = workload.op == Op::max_pool2d ? qnpu::PoolKind::maximum : qnpu::PoolKind::average;
  op.window = {workload.window, workload.window};
  op.stride = {workload.stride, workload.stride};
  op.padding = workload.padded ? qnpu::PaddingMode::same : qnpu::PaddingMode::valid;
  const auto create = [=](const Options& options) {
    return qnpu::PoolPlan<Code>::create(op, input, output, options);
  };
  const auto one_call = [=](const Options& options) {
    return qnpu::pool2d(input, output, op, options);
  };
  return planned_subject(settings, create, one_call, input, output);
}

Subject mean(const Workload& workload, const Settings& settings) {
  using Code = std::int8_t;
  const qnpu::TensorView<const Code> input = typed<Code>(workload.input());
  const qnpu::TensorView<Code> output = typed<Code>(workload.output);
  const qnpu::Mean op{{1, 2}, true};
  const auto create = [=](const Options& options) {
    return qnpu::MeanPlan<Code, Code>::create(op, input, output, options);
  };
  const auto one_call = [=](const Options& options) {
    return qnpu::mean(input, output, op, options);
  };
  return planned_subject(settings, create, one_call, input, output);
}

Subject pool_or_mean(const Workload& workload, const Settings& settings) {
  if (workload.op == Op::mean) {
    return mean(workload, settings);
  }
  return with_code_type(workload.output,
                        [&](auto code) { return pool<decltype(code)>(workload, settings); });
}

const bool registered = register_subject({Op::max_pool2d, Op::avg_pool2d, Op::mean}, pool_or_mean);

}  // namespace
}  // namespace bench
