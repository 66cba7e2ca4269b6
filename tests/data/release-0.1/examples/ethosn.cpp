// Converts a convolution for Ethos-N, and asks whether the NPU runs it. No SDK is needed.
#include <cstdint>
#include <cstdio>
#include <vector>

#include <qnpu/backends/ethosn.hpp>
#include <qnpu/backends/ethosn_support.hpp>

namespace ethosn = qnpu::backends::ethosn;

int main() {
  const qnpu::TensorInfo input{qnpu::DType::int8, {1, 32, 32, 3}, {0.02F, -5}};
  const qnpu::TensorInfo output{qnpu::DType::int8, {1, 16, 16, 2}, {0.05F, -128}};
  const std::vector<std::int8_t> filter(54, 1);
  const std::vector<float> scales = {0.01F, 0.02F};
  const qnpu::TensorView weights(filter, {2, 3, 3, 3}, qnpu::QuantParams::per_channel(0, scales),
                                 qnpu::Layout::ohwi);

  qnpu::Conv2d conv{{2, 2}, qnpu::PaddingMode::same, qnpu::Activation::relu6};
  const auto layer = ethosn::to_layer(conv, input, weights, /*bias=*/{}, output);
  if (!layer) {
    std::puts(layer.errors().message().c_str());
    return 1;
  }
  const ethosn::Verdict verdict = ethosn::support(layer, {ethosn::Variant::tops2_ple4});
  std::printf("%s, with %zu bytes of HWIO weights\n", name(verdict.level),
              layer->weights.bytes.size());

  // All that is wrong with an operator comes at once.
  conv.dilation = {2, 2};
  const qnpu::TensorInfo batch{qnpu::DType::int16, {4, 32, 32, 3}, {0.02F, 0}};
  const auto refused = ethosn::to_operation(conv, {batch, weights}, {output});
  std::puts(refused.errors().message().c_str());
  return verdict.level == ethosn::Level::supported && !refused ? 0 : 1;
}
