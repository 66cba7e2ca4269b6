// Checks a kernel from GoogleTest. Pass 0 as the last argument of the kernel to see a diagnosis.
#include <gmock/gmock.h>

#include <cstdint>
#include <numeric>
#include <qnpu/interop/gtest.hpp>
#include <vector>

#include "example_kernel.hpp"

TEST(MyKernel, GivesTflitesBytes) {
  std::vector<std::int8_t> pixels(100);
  std::vector<std::int8_t> taps(72);
  std::iota(pixels.begin(), pixels.end(), -50);
  std::iota(taps.begin(), taps.end(), -30);
  const std::vector<std::int32_t> offsets = {100, -200};
  std::vector<std::int8_t> result(50);
  const qnpu::TensorView input(pixels, {1, 5, 5, 4}, {0.05F, -20});
  const qnpu::TensorView weights(taps, {2, 3, 3, 4}, {0.01F, 0});
  const qnpu::TensorView bias(offsets, {2});
  const qnpu::TensorView output(result, {1, 5, 5, 2}, {0.2F, 3});

  const qnpu::Conv2d op{{1, 1}, qnpu::PaddingMode::same};
  example::convolve(op, input, weights, bias.data, output, input.quant.zero_point());
  EXPECT_THAT(output, qnpu::is_output_of(op, {input, weights, bias}));
}
