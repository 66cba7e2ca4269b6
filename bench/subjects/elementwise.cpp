#include "qnpu/ops/binary.hpp"
#include "qnpu/ops/quantize.hpp"
#include "qnpu/ops/requantize.hpp"
#include "qnpu/ops/softmax.hpp"
#include "qnpu/ops/unary.hpp"
#include "subjects/planned.hpp"

namespace bench {
namespace {

using qnpu::Options;
using std::int8_t;

// `one_call` takes the input, the output and the options.
template <class Plan, class In, class Out, class Operator, class OneCall>
Subject one_input(const Workload& workload, const Settings& settings, Operator op,
                  OneCall one_call) {
  const qnpu::TensorView<const In> input = typed<In>(workload.input());
  const qnpu::TensorView<Out> output = typed<Out>(workload.output);
  return planned_subject(
      settings, [=](const Options& options) { return Plan::create(op, input, output, options); },
      [=](const Options& options) { return one_call(input, output, options); }, input, output);
}

template <class Out>
Subject quantize(const Workload& workload, const Settings& settings) {
  return one_input<qnpu::QuantizePlan<Out>, float, Out>(
      workload, settings, qnpu::Quantize{},
      [](const auto&... arguments) { return qnpu::quantize(arguments...); });
}

Subject dequantize(const Workload& workload, const Settings& settings) {
  return one_input<qnpu::DequantizePlan<int8_t>, int8_t, float>(
      workload, settings, qnpu::Dequantize{},
      [](const auto&... arguments) { return qnpu::dequantize(arguments...); });
}

template <class In>
Subject requantize(const Workload& workload, const Settings& settings) {
  return one_input<qnpu::RequantizePlan<In, int8_t>, In, int8_t>(
      workload, settings, qnpu::Requantize{},
      [](const auto& input, const auto& output, const Options& options) {
        return qnpu::requantize(input, output, {}, options);
      });
}

Subject sigmoid(const Workload& workload, const Settings& settings) {
  return one_input<qnpu::UnaryPlan<int8_t, int8_t>, int8_t, int8_t>(
      workload, settings, qnpu::Sigmoid{},
      [](const auto&... arguments) { return qnpu::sigmoid(arguments...); });
}

Subject softmax(const Workload& workload, const Settings& settings) {
  return one_input<qnpu::SoftmaxPlan<int8_t, int8_t>, int8_t, int8_t>(
      workload, settings, qnpu::Softmax{},
      [](const auto& input, const auto& output, const Options& options) {
        return qnpu::softmax(input, output, {}, options);
      });
}

template <class Code>
Subject two_inputs(const Workload& workload, const Settings& settings) {
  using Plan = qnpu::BinaryPlan<Code, Code>;
  const qnpu::TensorView<const Code> left = typed<Code>(workload.inputs[0]);
  const qnpu::TensorView<const Code> right = typed<Code>(workload.inputs[1]);
  const qnpu::TensorView<Code> output = typed<Code>(workload.output);
  const bool adds = workload.op == Op::add;
  const auto create = [=](const Options& options) {
    return adds ? Plan::create(qnpu::Add{}, left, right, output, options)
                : Plan::create(qnpu::Mul{}, left, right, output, options);
  };
  const auto one_call = [=](const Options& options) {
    return adds ? qnpu::add(left, right, output, {}, options)
                : qnpu::mul(left, right, output, {}, options);
  };
  return planned_subject(settings, create, one_call, left, right, output);
}

Subject elementwise(const Workload& workload, const Settings& settings) {
  const Type input = workload.input().type;
  switch (workload.op) {
    case Op::quantize:
      return with_code_type(
          workload.output, [&](auto code) { return quantize<decltype(code)>(workload, settings); });
    case Op::dequantize:
      return dequantize(workload, settings);
    case Op::requantize:
      if (input == Type::int32) {
        return requantize<std::int32_t>(workload, settings);
      }
      return input == Type::int16 ? requantize<std::int16_t>(workload, settings)
                                  : requantize<int8_t>(workload, settings);
    case Op::sigmoid:
      return sigmoid(workload, settings);
    case Op::softmax:
      return softmax(workload, settings);
    default:
      return with_code_type(workload.output, [&](auto code) {
        return two_inputs<decltype(code)>(workload, settings);
      });
  }
}

const bool registered = register_subject(
    {Op::quantize, Op::dequantize, Op::requantize, Op::add, Op::mul, Op::sigmoid, Op::softmax},
    elementwise);

}  // namespace
}  // namespace bench
