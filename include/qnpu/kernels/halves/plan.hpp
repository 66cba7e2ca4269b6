// float16 and bfloat16: as formats, and as the real numbers of an operation that works in float32.
#pragma once

#include <cstdint>

#include "qnpu/core/subnormals.hpp"
#include "qnpu/formats/cast.hpp"
#include "qnpu/kernels/halves/job.hpp"
#include "qnpu/simd/tier.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/halves/run.hpp"
#endif

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class Deferred = void>
void widen_halves(Isa isa, DType half, const void* halves, std::int64_t count, float* reals) {
  const auto* codes = static_cast<const std::uint16_t*>(halves);
  if (count >= simd::least_halves && has_kernels(isa)) {
    with_tier(isa,
              [&](auto tier) { simd::widen_halves<decltype(tier)>(half, codes, count, reals); });
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    reals[i] = cast_value(half, codes[i]);
  }
}

/// To the nearest, ties to even, and beyond the largest value to infinity.
template <class Deferred = void>
void narrow_to_halves(Isa isa, DType half, const float* reals, std::int64_t count, void* halves,
                      NanCode nan = NanCode::quiet_payload) {
  // A NaN sends only its own piece through the scalar loop.
  constexpr std::int64_t piece = 16384;
  auto* codes = static_cast<std::uint16_t*>(halves);
  for (std::int64_t first = 0; first < count; first += piece) {
    const std::int64_t length = smaller(piece, count - first);
    const bool has_kernel = length >= simd::least_halves && has_kernels(isa);
    bool is_done = false;
    if (has_kernel) {
      with_tier(isa, [&](auto tier) {
        is_done =
            simd::narrow_to_halves<decltype(tier)>(half, nan, reals + first, length, codes + first);
      });
    }
    if (is_done) {
      continue;
    }
    const KeepSubnormals guard;
    for (std::int64_t i = first; i < first + length; ++i) {
      if (!has_kernel || size_bits(reals[i]) > float_infinity) {
        const FormatRules rules = FormatRules().with(OverflowRule::by_type, nan);
        codes[i] = static_cast<std::uint16_t>(cast_code(half, rules, reals[i]));
      }
    }
  }
}

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
