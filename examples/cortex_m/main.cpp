// int8 add and a convolution on a microcontroller, with no heap.
#include <algorithm>
#include <cstdint>

#include <qnpu/ops.hpp>

#include "board.hpp"
#include "recorded.hpp"

namespace {

using qnpu::TensorView;

constexpr qnpu::Options cmsis_options() {
  qnpu::Options options{qnpu::Engine::cmsis_nn()};
  options.borrow_weights = true;  // they stay in flash
  return options;
}
constexpr qnpu::Options options = cmsis_options();

bool add_matches() {
  using namespace recorded;
  std::int8_t result[std::size(sum)];
  const TensorView first(left, left_shape, left_quant);
  const TensorView second(right, right_shape, right_quant);
  const TensorView output(result, sum_shape, sum_quant);

  unsigned char memory[512];
  const auto plan = qnpu::BinaryPlan<std::int8_t>::create(qnpu::Add{}, first, second, output,
                                                          options, {memory, sizeof memory});
  return plan.ok() && plan->run(first, second, output).ok() &&
         std::equal(std::begin(sum), std::end(sum), result);
}

bool convolution_matches() {
  using namespace recorded;
  std::int8_t result[std::size(features)];
  const TensorView input(image, image_shape, image_quant);
  const TensorView filter(weights, weights_shape,
                          qnpu::QuantParams::per_channel(0, weights_scales));
  const TensorView offsets(bias, bias_shape);
  const TensorView output(result, features_shape, features_quant);
  const qnpu::Conv2d layer{{1, 2}, qnpu::PaddingMode::same};

  unsigned char memory[512];
  const auto plan = qnpu::ConvPlan<std::int8_t>::create(layer, input, filter, offsets, output,
                                                        options, {memory, sizeof memory});
  return plan.ok() && plan->run(input, output).ok() &&
         std::equal(std::begin(features), std::end(features), result);
}

bool report(const char* name, bool matches) {
  print(name);
  print(matches ? ": the recorded bytes\n" : ": MISMATCH\n");
  return matches;
}

}  // namespace

bool run_application() {
  const bool add = report("add", add_matches());
  const bool convolution = report("conv2d", convolution_matches());
  return add && convolution;
}
