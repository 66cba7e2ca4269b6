// Compiles only if the functions with TFLite's names follow its build flag.
#define TFLITE_SINGLE_ROUNDING 1

#include "qnpu/quant/rounding.hpp"

namespace {

// A quarter, which only two roundings take up to 1.
static_assert(qnpu::MultiplyByQuantizedMultiplier(1, 1 << 30, -1) == 0);
static_assert(qnpu::requantize(1, {1 << 30, -1}) == 1);

constexpr int shift_for(double scale) {
  std::int32_t mantissa = 0;
  int shift = 0;
  qnpu::QuantizeMultiplier(scale, &mantissa, &shift);
  return shift;
}
static_assert(shift_for(0x1p40) == 30);

}  // namespace
