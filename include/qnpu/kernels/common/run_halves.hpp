// bfloat16 in registers. That of float16 is a primitive.
#pragma once

#include <cstdint>

#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {

template <class Tier>
QNPU_INLINE Floats<Tier> load_bfloat16(Tier tag, const std::uint16_t* source) {
  return reinterpret<float>(load_as_int32(tag, reinterpret_cast<const std::int16_t*>(source))
                            << 16);
}

/// To the nearest, ties to even. A NaN's lower half must be clear.
template <class Tier>
QNPU_INLINE void store_bfloat16(Tier tag, std::uint16_t* target, Floats<Tier> first,
                                Floats<Tier> second) {
  using Words = Batch<std::uint32_t, Tier>;
  const auto rounded = [](Floats<Tier> reals) QNPU_INLINE_LAMBDA {
    const Words bits = reinterpret<std::uint32_t>(reals);
    return reinterpret<std::int32_t>(bits + Words(0x7fff) + ((bits >> 16) & Words(1))) >> 16;
  };
  reinterpret<std::uint16_t>(narrow_to_int16(tag, rounded(first), rounded(second)))
      .store_unaligned(target);
}

}  // namespace qnpu::simd
