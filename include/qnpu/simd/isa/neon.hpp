// The primitives of generic.hpp in AArch64's NEON, for the tiers with and without dot products.
#pragma once

#include "qnpu/simd/isa/generic.hpp"

#if defined(QNPU_NATIVE_NEON) || defined(QNPU_NATIVE_NEON_DOT)
namespace qnpu::simd {
namespace neon {

using Tier = tier::Native;

QNPU_INLINE uint8x8_t load_four_bytes(const void* source) {
  std::uint32_t word = 0;
  std::memcpy(&word, source, sizeof(word));
  return vreinterpret_u8_u32(vdup_n_u32(word));
}

QNPU_INLINE int32x4_t high_words(int64x2_t low, int64x2_t high, WideLanes<Tier> bias) {
  return vaddhn_high_s64(vaddhn_s64(low, vzip1q_s64(bias.even, bias.odd)), high,
                         vzip2q_s64(bias.even, bias.odd));
}

}  // namespace neon

QNPU_INLINE Int16s<neon::Tier> load_as_int16(neon::Tier, const std::uint8_t* codes) {
  return vreinterpretq_s16_u16(vmovl_u8(vld1_u8(codes)));
}
QNPU_INLINE Int16s<neon::Tier> load_as_int16(neon::Tier, const std::int8_t* codes) {
  return vmovl_s8(vld1_s8(codes));
}
QNPU_INLINE Int32s<neon::Tier> load_as_int32(neon::Tier, const std::uint8_t* codes) {
  return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(neon::load_four_bytes(codes)))));
}
QNPU_INLINE Int32s<neon::Tier> load_as_int32(neon::Tier, const std::int8_t* codes) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u8(neon::load_four_bytes(codes)))));
}
QNPU_INLINE Int32s<neon::Tier> load_as_int32(neon::Tier, const std::int16_t* codes) {
  return vmovl_s16(vld1_s16(codes));
}

QNPU_INLINE Int16s<neon::Tier> pack_int16(neon::Tier, Int32s<neon::Tier> first,
                                          Int32s<neon::Tier> second) {
  return vqmovn_high_s32(vqmovn_s32(first), second);
}
QNPU_INLINE Int8s<neon::Tier> pack_int8(neon::Tier, Int16s<neon::Tier> first,
                                        Int16s<neon::Tier> second) {
  return vqmovn_high_s16(vqmovn_s16(first), second);
}
QNPU_INLINE Bytes<neon::Tier> pack_uint8(neon::Tier, Int16s<neon::Tier> first,
                                         Int16s<neon::Tier> second) {
  return vqmovun_high_s16(vqmovun_s16(first), second);
}

QNPU_INLINE Int32s<neon::Tier> shift_left_each(neon::Tier, Int32s<neon::Tier> value,
                                               Int32s<neon::Tier> counts) {
  return vshlq_s32(value, counts);
}

QNPU_INLINE Int32s<neon::Tier> select_by_sign(neon::Tier, Int32s<neon::Tier> test,
                                              Int32s<neon::Tier> negative,
                                              Int32s<neon::Tier> otherwise) {
  return vbslq_s32(vcltzq_s32(test), negative, otherwise);
}

QNPU_INLINE Int32s<neon::Tier> multiply_high(neon::Tier, Int32s<neon::Tier> value,
                                             Int32s<neon::Tier> factor,
                                             WideLanes<neon::Tier> bias) {
  return neon::high_words(vmull_s32(vget_low_s32(value), vget_low_s32(factor)),
                          vmull_high_s32(value, factor), bias);
}
QNPU_INLINE Int32s<neon::Tier> multiply_high_unsigned(neon::Tier, Int32s<neon::Tier> value,
                                                      Int32s<neon::Tier> factor,
                                                      WideLanes<neon::Tier> bias) {
  const uint32x4_t left = vreinterpretq_u32_s32(value);
  const uint32x4_t right = vreinterpretq_u32_s32(factor);
  return neon::high_words(vreinterpretq_s64_u64(vmull_u32(vget_low_u32(left), vget_low_u32(right))),
                          vreinterpretq_s64_u64(vmull_high_u32(left, right)), bias);
}

QNPU_INLINE Floats<neon::Tier> divide(neon::Tier, Floats<neon::Tier> dividend,
                                      Floats<neon::Tier> divisor) {
  float32x4_t quotient;
  __asm__("fdiv %0.4s, %1.4s, %2.4s" : "=w"(quotient) : "w"(dividend.data), "w"(divisor.data));
  return quotient;
}

QNPU_INLINE Floats<neon::Tier> fused_multiply_add(neon::Tier tag, Floats<neon::Tier> left,
                                                  Floats<neon::Tier> right,
                                                  Floats<neon::Tier> addend) {
  return opaque(tag, vfmaq_f32(addend, left, right));
}

QNPU_INLINE Int32s<neon::Tier> round_to_int(neon::Tier, Floats<neon::Tier> value) {
  return vcvtnq_s32_f32(value);
}

QNPU_INLINE Int32s<neon::Tier> scale_in_double(neon::Tier, Int32s<neon::Tier> value,
                                               Floats<neon::Tier> factor, double addend) {
  const auto half = [addend](int32x2_t values, float32x2_t factors) QNPU_INLINE_LAMBDA {
    float64x2_t product = vmulq_f64(vcvtq_f64_s64(vmovl_s32(values)), vcvt_f64_f32(factors));
    __asm__("" : "+w"(product));
    return vqmovn_s64(vcvtnq_s64_f64(vaddq_f64(product, vdupq_n_f64(addend))));
  };
  return vcombine_s32(half(vget_low_s32(value), vget_low_f32(factor)),
                      half(vget_high_s32(value), vget_high_f32(factor)));
}

}  // namespace qnpu::simd
#endif
