// float16 and bfloat16 as the real numbers of another operation, which works in float32.
#pragma once

#include <cstdint>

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
  std::int64_t done = 0;
  with_tier(isa, [&](auto tier) {
    done = simd::widen_halves<decltype(tier)>(half, codes, count, reals);
  });
  for (; done < count; ++done) {
    reals[done] = cast_value(half, codes[done]);
  }
}

template <class Deferred = void>
void narrow_to_halves(Isa isa, DType half, const float* reals, std::int64_t count, void* halves) {
  constexpr FormatRules rules = FormatRules().with(OverflowRule::by_type, NanCode::quiet_payload);
  auto* codes = static_cast<std::uint16_t*>(halves);
  std::int64_t done = 0;
  with_tier(isa, [&](auto tier) {
    done = simd::narrow_to_halves<decltype(tier)>(half, reals, count, codes);
  });
  for (; done < count; ++done) {
    codes[done] = static_cast<std::uint16_t>(cast_code(half, rules, reals[done]));
  }
}

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
