// Derives CMSIS-NN's arguments at compile time, so that only integers reach the firmware.
#include <cstdio>

#include <qnpu/backends/cmsis_nn.hpp>

namespace cmsis_nn = qnpu::backends::cmsis_nn;
using qnpu::DType;

constexpr qnpu::TensorInfo input{DType::int8, {1, 8, 8, 4}, {0.02F, -5}};
constexpr qnpu::TensorInfo hidden{DType::int8, {1, 8, 8, 4}, {0.05F, -128}};
constexpr qnpu::TensorInfo output{DType::int8, {1, 8, 8, 4}, {0.06F, -100}};
constexpr float scales[] = {0.01F, 0.02F, 0.015F, 0.03F};
constexpr qnpu::TensorInfo weights{
    DType::int8, {4, 3, 3, 4}, qnpu::QuantParams::per_channel(0, scales)};

constexpr qnpu::Conv2d same{{1, 1}, qnpu::PaddingMode::same, qnpu::Activation::relu};
constexpr auto conv = cmsis_nn::to_layer<4>(same, input, weights, qnpu::no_bias, hidden);
constexpr auto sum = cmsis_nn::to_arguments(qnpu::Add{}, input, hidden, output);
static_assert(conv.ok() && sum.ok());

int main() {
  std::printf("convolution, channel 0: multiplier %d, shift %d\n", conv->multiplier[0],
              conv->shift[0]);
  std::printf("add: out_mult %d, out_shift %d, left_shift %d\n", sum->out_mult, sum->out_shift,
              sum->left_shift);
}
