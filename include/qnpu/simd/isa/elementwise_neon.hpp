// The primitives of elementwise_generic.hpp in AArch64's NEON.
#pragma once

#include "qnpu/simd/isa/elementwise_generic.hpp"
#include "qnpu/simd/isa/neon.hpp"

#if defined(QNPU_NATIVE_NEON) || defined(QNPU_NATIVE_NEON_DOT)
namespace qnpu::simd {

template <int Half>
QNPU_INLINE Int8s<neon::Tier> zip_half(neon::Tier, Int8s<neon::Tier> first,
                                       Int8s<neon::Tier> second) {
  return Half == 0 ? vzip1q_s8(first, second) : vzip2q_s8(first, second);
}
template <int Half>
QNPU_INLINE Int16s<neon::Tier> zip_half(neon::Tier, Int16s<neon::Tier> first,
                                        Int16s<neon::Tier> second) {
  return Half == 0 ? vzip1q_s16(first, second) : vzip2q_s16(first, second);
}

QNPU_INLINE Int32s<neon::Tier> dot_int16_pairs(neon::Tier, Int16s<neon::Tier> left,
                                               Int16s<neon::Tier> right) {
  return vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)),
                    vmull_high_s16(left, right));
}

QNPU_INLINE Int32s<neon::Tier> add_int16_dots(neon::Tier tag, Int32s<neon::Tier> sums,
                                              Int16s<neon::Tier> left, Int16s<neon::Tier> right) {
  return sums + dot_int16_pairs(tag, left, right);
}

QNPU_INLINE Int16s<neon::Tier> pack_upper_halves(neon::Tier, Int32s<neon::Tier> first,
                                                 Int32s<neon::Tier> second) {
  return vuzp2q_s16(vreinterpretq_s16_s32(first), vreinterpretq_s16_s32(second));
}

QNPU_INLINE Int16s<neon::Tier> zip_upper_halves(neon::Tier, Int32s<neon::Tier> even,
                                                Int32s<neon::Tier> odd) {
  return vtrn2q_s16(vreinterpretq_s16_s32(even), vreinterpretq_s16_s32(odd));
}

QNPU_INLINE Int16s<neon::Tier> multiply_high_int16(neon::Tier tag, Int16s<neon::Tier> left,
                                                   Int16s<neon::Tier> right) {
  return pack_upper_halves(tag, vmull_s16(vget_low_s16(left), vget_low_s16(right)),
                           vmull_high_s16(left, right));
}

QNPU_INLINE bool any_lower_half_below(neon::Tier, const Int32s<neon::Tier> (&batches)[4],
                                      Int32s<neon::Tier> limit) {
  const auto lower = [&](int first) QNPU_INLINE_LAMBDA {
    return vuzp1q_u16(vreinterpretq_u16_s32(batches[first]),
                      vreinterpretq_u16_s32(batches[first + 1]));
  };
  return vminvq_u16(vminq_u16(lower(0), lower(2))) < vgetq_lane_s32(limit, 0);
}

template <int Quarters>
struct ByteTable<neon::Tier, Quarters> {
  static constexpr LookupCost cost = LookupCost::per_quarter;

  QNPU_INLINE explicit ByteTable(const std::uint8_t* table) {
    QNPU_UNROLL
    for (std::ptrdiff_t i = 0; i < Quarters; ++i) {
      quarters_[i] = vld1q_u8_x4(table + 64 * i);
    }
  }

  /// An index beyond a quarter gives 0.
  QNPU_INLINE Bytes<neon::Tier> operator()(Bytes<neon::Tier> indices) const {
    uint8x16_t values = vqtbl4q_u8(quarters_[0], indices);
    QNPU_UNROLL
    for (int i = 1; i < Quarters; ++i) {
      values |=
          vqtbl4q_u8(quarters_[i], indices.data ^ vdupq_n_u8(static_cast<std::uint8_t>(64 * i)));
    }
    return values;
  }

 private:
  uint8x16x4_t quarters_[Quarters];
};

}  // namespace qnpu::simd
#endif
