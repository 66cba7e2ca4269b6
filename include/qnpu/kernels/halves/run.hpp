// Between float32 and float16 or bfloat16.
#pragma once

#include <cstdint>

#include "qnpu/kernels/common/run_halves.hpp"
#include "qnpu/kernels/halves/job.hpp"

namespace qnpu::simd {

template <class Tier>
std::int64_t widen_halves(DType half, const std::uint16_t* halves, std::int64_t count,
                          float* reals) {
  constexpr std::int64_t step = lanes_of<float, Tier>;
  std::int64_t i = 0;
  for (; half == DType::float16 && i + step <= count; i += step) {
    load_float16(Tier{}, halves + i).store_unaligned(reals + i);
  }
  for (; i + step <= count; i += step) {
    load_bfloat16(Tier{}, halves + i).store_unaligned(reals + i);
  }
  return i;
}

template <class Tier>
std::int64_t narrow_to_halves(DType half, const float* reals, std::int64_t count,
                              std::uint16_t* halves) {
  using Ints = Int32s<Tier>;
  constexpr std::int64_t step = lanes_of<float, Tier>;
  std::int64_t i = 0;
  for (; half == DType::float16 && i + step <= count; i += step) {
    store_float16(Tier{}, halves + i, load(Tier{}, reals + i));
  }
  const auto without_carry = [&](std::int64_t at) QNPU_INLINE_LAMBDA {
    const Ints bits = reinterpret<std::int32_t>(load(Tier{}, reals + at));
    const auto is_nan = (bits & Ints(0x7fffffff)) > Ints(0x7f800000);
    return reinterpret<float>(
        xsimd::select(is_nan, (bits & Ints(-0x10000)) | Ints(0x400000), bits));
  };
  for (; i + 2 * step <= count; i += 2 * step) {
    store_bfloat16(Tier{}, halves + i, without_carry(i), without_carry(i + step));
  }
  return i;
}

}  // namespace qnpu::simd
