// A user's smallest program. scripts/compile-time also measures this file.
#include <qnpu/quant.hpp>

constexpr qnpu::Multiplier quarter = qnpu::quantize_multiplier(0.25);
static_assert(qnpu::requantize(1, quarter) == 1);

int main() {
  // Long enough to reach the vector loop of every tier.
  constexpr int count = 200;
  float reals[count];
  std::int8_t codes[count];
  for (int i = 0; i < count; ++i) {
    reals[i] = 0.5F * static_cast<float>(i - 100);
  }

  const qnpu::TensorView output(codes, {count}, qnpu::QuantParams(0.5F, 3));
  bool right = qnpu::quantize(qnpu::TensorView(reals, {count}), output).ok();
  for (int i = 0; right && i < count; ++i) {
    right = codes[i] == i - 97;
  }
  return right ? 0 : 1;
}
