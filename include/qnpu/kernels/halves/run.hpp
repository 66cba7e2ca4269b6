// Between float32 and float16 or bfloat16.
#pragma once

#include <cstdint>

#include "qnpu/kernels/halves/job.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd {
namespace halves {

/// Calls `body(first)` for pairs of registers that cover the elements. The first pair and the last
/// overlap their neighbours, so that the stores between them straddle no cache lines.
template <class Tier, class Element, class Body>
QNPU_INLINE void for_each_pair(const Element* target, std::int64_t count, Body body) {
  constexpr std::int64_t pair = 2 * lanes_of<float, Tier>;
  static_assert(pair <= least_halves);
  const auto position = reinterpret_cast<std::uintptr_t>(target) / sizeof(Element);
  std::int64_t i = pair - static_cast<std::int64_t>(position % pair);
  body(0);
  for (; i + 2 * pair < count; i += 2 * pair) {
    body(i);
    body(i + pair);
  }
  if (i + pair < count) {
    body(i);
  }
  body(count - pair);
}

template <class Tier>
QNPU_INLINE Floats<Tier> load_bfloat16(Tier tag, const std::uint16_t* source) {
  return reinterpret<float>(load_as_int32(tag, reinterpret_cast<const std::int16_t*>(source))
                            << 16);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> round_to_bfloat16(Tier, Floats<Tier> reals) {
  using Words = Batch<std::uint32_t, Tier>;
  const Words bits = reinterpret<std::uint32_t>(reals);
  return reinterpret<std::int32_t>(bits + Words(0x7fff) + ((bits >> 16) & Words(1))) >> 16;
}

}  // namespace halves

template <class Tier>
void widen_halves(DType half, const std::uint16_t* codes, std::int64_t count, float* reals) {
  constexpr std::int64_t step = lanes_of<float, Tier>;
  const auto widen_with = [=](auto widened) QNPU_INLINE_LAMBDA {
    halves::for_each_pair<Tier>(reals, count, [=](std::int64_t i) QNPU_INLINE_LAMBDA {
      widened(codes + i).store_unaligned(reals + i);
      widened(codes + i + step).store_unaligned(reals + i + step);
    });
  };
  if (half == DType::float16) {
    widen_with([](const std::uint16_t* at) QNPU_INLINE_LAMBDA { return load_float16(Tier{}, at); });
  } else {
    widen_with([](const std::uint16_t* at)
                   QNPU_INLINE_LAMBDA { return halves::load_bfloat16(Tier{}, at); });
  }
}

template <class Tier>
bool narrow_to_halves(DType half, NanCode nan, const float* reals, std::int64_t count,
                      std::uint16_t* codes) {
  using Ints = Int32s<Tier>;
  using Reals = Floats<Tier>;
  constexpr std::int64_t step = lanes_of<float, Tier>;
  if (half == DType::float16 && nan == NanCode::quiet_payload) {
    halves::for_each_pair<Tier>(codes, count, [=](std::int64_t i) QNPU_INLINE_LAMBDA {
      store_float16(Tier{}, codes + i, load(Tier{}, reals + i));
      store_float16(Tier{}, codes + i + step, load(Tier{}, reals + i + step));
    });
    return true;
  }
  // A sum carries a NaN along in one instruction a register.
  Reals sum(0.0F);
  const auto narrow_with = [&](auto store_pair) QNPU_INLINE_LAMBDA {
    halves::for_each_pair<Tier>(codes, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      const Reals first = load(Tier{}, reals + i);
      const Reals second = load(Tier{}, reals + i + step);
      store_pair(codes + i, first, second);
      sum = plus(Tier{}, sum, plus(Tier{}, first, second));
    });
  };
  if (half == DType::float16) {
    narrow_with([](std::uint16_t* at, Reals first, Reals second) QNPU_INLINE_LAMBDA {
      store_float16(Tier{}, at, first);
      store_float16(Tier{}, at + step, second);
    });
  } else {
    narrow_with([](std::uint16_t* at, Reals first, Reals second) QNPU_INLINE_LAMBDA {
      reinterpret<std::uint16_t>(narrow_to_int16(Tier{}, halves::round_to_bfloat16(Tier{}, first),
                                                 halves::round_to_bfloat16(Tier{}, second)))
          .store_unaligned(at);
    });
  }
  return !xsimd::any((reinterpret<std::int32_t>(sum) & Ints(0x7fffffff)) > Ints(0x7f800000));
}

}  // namespace qnpu::simd
