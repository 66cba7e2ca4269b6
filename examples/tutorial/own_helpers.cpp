// An engine's own fully connected layer, on qnpu's helpers and then on its kernel.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <vector>

#include <qnpu/ops/conv.hpp>
#include <qnpu/quant.hpp>

using qnpu::MultiplyByQuantizedMultiplier;
using qnpu::QuantizeMultiplier;

constexpr std::size_t depth = 64;
constexpr std::size_t channels = 256;
using Codes = std::vector<std::int8_t>;

Codes own_layer(const Codes& input, const Codes& weights, double scale) {
  std::int32_t multiplier = 0;
  int shift = 0;
  QuantizeMultiplier(scale, &multiplier, &shift);
  Codes output(channels);
  for (std::size_t channel = 0; channel < channels; ++channel) {
    std::int32_t sum = 0;
    for (std::size_t i = 0; i < depth; ++i) {
      sum += input[i] * weights[channel * depth + i];
    }
    const std::int32_t code = MultiplyByQuantizedMultiplier(sum, multiplier, shift);
    output[channel] = static_cast<std::int8_t>(std::clamp(code, -128, 127));
  }
  return output;
}

qnpu::Status qnpu_layer(const Codes& input, const Codes& weights, Codes& output,
                        const qnpu::Engine& engine) {
  return qnpu::fully_connected(qnpu::TensorView(input, {1, depth}, {0.5F, 0}),
                               qnpu::TensorView(weights, {channels, depth}, {0.25F, 0}), {},
                               qnpu::TensorView(output, {1, channels}, {1.0F, 0}), {}, {engine});
}

Codes small_numbers(std::size_t count, std::size_t step) {
  Codes codes(count);
  for (std::size_t i = 0; i < count; ++i) {
    codes[i] = static_cast<std::int8_t>(static_cast<int>(i * i * step % 251 % 15) - 7);
  }
  return codes;
}

int main() {
  const Codes input = small_numbers(depth, 3);
  const Codes weights = small_numbers(channels * depth, 7);
  const Codes own = own_layer(input, weights, 0.5 * 0.25 / 1.0);
  for (const qnpu::Engine& engine : {qnpu::Engine::tflite(), qnpu::Engine::xnnpack()}) {
    Codes output(channels);
    if (const qnpu::Status status = qnpu_layer(input, weights, output, engine); !status) {
      std::puts(status.message().c_str());
      return 1;
    }
    int differing = 0;
    for (std::size_t i = 0; i < channels; ++i) {
      differing += output[i] != own[i] ? 1 : 0;
    }
    std::printf("%s: %d of %zu codes differ from the engine's own\n", engine.name, differing,
                channels);
  }
}
