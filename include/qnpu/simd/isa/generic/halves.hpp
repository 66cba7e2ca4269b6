// The generic conversions between float32 and float16.
#pragma once

#include "qnpu/simd/isa/generic/floats.hpp"
#include "qnpu/simd/isa/generic/integers.hpp"

namespace qnpu::simd {

/// A NaN keeps its payload and becomes quiet.
template <class Tier>
QNPU_INLINE Floats<Tier> load_float16(On<tier::Generic, Tier>, const std::uint16_t* source) {
  using Ints = Int32s<Tier>;
  const Ints half = load_as_int32(Tier{}, reinterpret_cast<const std::int16_t*>(source));
  const Ints size = half & Ints(0x7fff);
  const Ints normal = (size << 13) + Ints(112 << 23);
  const auto subnormal = times(Tier{}, xsimd::to_float(size), Floats<Tier>(0x1p-24F));
  const Ints special = (normal + Ints(112 << 23)) | (((Ints(0x7c00) - size) >> 31) & Ints(1 << 22));
  const Ints finite =
      select_integers(Tier{}, size < Ints(0x400), reinterpret<std::int32_t>(subnormal), normal);
  return reinterpret<float>(select_integers(Tier{}, size < Ints(0x7c00), finite, special) |
                            (half & Ints(detail::lowest<std::int32_t>)));
}

/// To the nearest, ties to even. A NaN keeps the top of its payload and becomes quiet.
template <class Tier>
QNPU_INLINE void store_float16(On<tier::Generic, Tier>, std::uint16_t* target, Floats<Tier> value) {
  using Ints = Int32s<Tier>;
  const Ints bits = reinterpret<std::int32_t>(value);
  const Ints size = bits & Ints(detail::highest<std::int32_t>);
  const Ints held = (xsimd::min)(size, Ints(0x47800000));
  const Ints normal = (held - Ints((112 << 23) - 0xfff) + ((held >> 13) & Ints(1))) >> 13;
  // The last bit of a half is worth as much as that of a subnormal float16.
  const Ints subnormal =
      reinterpret<std::int32_t>(plus(Tier{}, reinterpret<float>(held), Floats<Tier>(0.5F))) -
      Ints(0x3f000000);
  const Ints number = select_integers(Tier{}, size < Ints(113 << 23), subnormal, normal);
  const Ints half = select_integers(Tier{}, size > Ints(0x7f800000),
                                    ((size >> 13) & Ints(0x3ff)) | Ints(0x7e00), number) |
                    ((bits >> 16) & Ints(-0x8000));
  const Spilled packed(order_packed(Tier{}, pack_int16(Tier{}, half, half)));
  std::memcpy(target, packed.lane, sizeof(packed.lane) / 2);
}

}  // namespace qnpu::simd
