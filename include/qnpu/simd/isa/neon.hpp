// The primitives in AArch64's NEON.
#pragma once

#include "qnpu/simd/isa/generic.hpp"

namespace qnpu::simd {

namespace neon {

QNPU_INLINE uint8x8_t load_four_bytes(const void* source) {
  std::uint32_t word = 0;
  std::memcpy(&word, source, sizeof(word));
  return vreinterpret_u8_u32(vdup_n_u32(word));
}

template <class Tier>
QNPU_INLINE int32x4_t high_words(int64x2_t low, int64x2_t high, WideLanes<Tier> bias) {
  return vaddhn_high_s64(vaddhn_s64(low, vzip1q_s64(bias.even, bias.odd)), high,
                         vzip2q_s64(bias.even, bias.odd));
}

/// A plain load into lane 0. The products pick their lane, so nothing needs repeating.
QNPU_INLINE int32x2_t load_first_lane(const void* source) {
  std::int32_t word = 0;
  std::memcpy(&word, source, sizeof(word));
  int32x2_t lanes;
  __asm__("" : "=w"(lanes) : "0"(word));
  return lanes;
}

}  // namespace neon

template <class Tier>
QNPU_INLINE Int16s<Tier> load_as_int16(On<tier::Neon, Tier>, const std::uint8_t* codes) {
  return vreinterpretq_s16_u16(vmovl_u8(vld1_u8(codes)));
}

template <class Tier>
QNPU_INLINE Int16s<Tier> load_as_int16(On<tier::Neon, Tier>, const std::int8_t* codes) {
  return vmovl_s8(vld1_s8(codes));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Neon, Tier>, const std::uint8_t* codes) {
  return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(neon::load_four_bytes(codes)))));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Neon, Tier>, const std::int8_t* codes) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u8(neon::load_four_bytes(codes)))));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> load_as_int32(On<tier::Neon, Tier>, const std::int16_t* codes) {
  return vmovl_s16(vld1_s16(codes));
}

template <class Tier>
QNPU_INLINE Int16s<Tier> pack_int16(On<tier::Neon, Tier>, Int32s<Tier> first, Int32s<Tier> second) {
  return vqmovn_high_s32(vqmovn_s32(first), second);
}

template <class Tier>
QNPU_INLINE Int8s<Tier> pack_int8(On<tier::Neon, Tier>, Int16s<Tier> first, Int16s<Tier> second) {
  return vqmovn_high_s16(vqmovn_s16(first), second);
}

template <class Tier>
QNPU_INLINE Bytes<Tier> pack_uint8(On<tier::Neon, Tier>, Int16s<Tier> first, Int16s<Tier> second) {
  return vqmovun_high_s16(vqmovun_s16(first), second);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> shift_left_each(On<tier::Neon, Tier>, Int32s<Tier> value,
                                         Int32s<Tier> counts) {
  return vshlq_s32(value, counts);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> select_by_sign(On<tier::Neon, Tier>, Int32s<Tier> test,
                                        Int32s<Tier> negative, Int32s<Tier> otherwise) {
  return vbslq_s32(vcltzq_s32(test), negative, otherwise);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> multiply_high(On<tier::Neon, Tier>, Int32s<Tier> value,
                                       Int32s<Tier> factor, WideLanes<Tier> bias) {
  return neon::high_words(vmull_s32(vget_low_s32(value), vget_low_s32(factor)),
                          vmull_high_s32(value, factor), bias);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> multiply_high_unsigned(On<tier::Neon, Tier>, Int32s<Tier> value,
                                                Int32s<Tier> factor, WideLanes<Tier> bias) {
  const uint32x4_t left = vreinterpretq_u32_s32(value);
  const uint32x4_t right = vreinterpretq_u32_s32(factor);
  return neon::high_words(vreinterpretq_s64_u64(vmull_u32(vget_low_u32(left), vget_low_u32(right))),
                          vreinterpretq_s64_u64(vmull_high_u32(left, right)), bias);
}

template <class Tier>
QNPU_INLINE Floats<Tier> load_float16(On<tier::Neon, Tier>, const std::uint16_t* source) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(source)));
}

template <class Tier>
QNPU_INLINE void store_float16(On<tier::Neon, Tier>, std::uint16_t* target, Floats<Tier> value) {
  vst1_u16(target, vreinterpret_u16_f16(vcvt_f16_f32(value)));
}

template <class Tier>
QNPU_INLINE Floats<Tier> divide(On<tier::Neon, Tier>, Floats<Tier> dividend, Floats<Tier> divisor) {
  float32x4_t quotient;
  __asm__("fdiv %0.4s, %1.4s, %2.4s" : "=w"(quotient) : "w"(dividend.data), "w"(divisor.data));
  return quotient;
}

template <class Tier>
QNPU_INLINE Floats<Tier> fused_multiply_add(On<tier::Neon, Tier>, Floats<Tier> left,
                                            Floats<Tier> right, Floats<Tier> addend) {
  return opaque(Tier{}, vfmaq_f32(addend, left, right));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> round_to_int(On<tier::Neon, Tier>, Floats<Tier> value) {
  return vcvtnq_s32_f32(value);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> scale_in_double(On<tier::Neon, Tier>, Int32s<Tier> value,
                                         Floats<Tier> factor, double addend) {
  const auto half = [addend](int32x2_t values, float32x2_t factors) QNPU_INLINE_LAMBDA {
    float64x2_t product = vmulq_f64(vcvtq_f64_s64(vmovl_s32(values)), vcvt_f64_f32(factors));
    __asm__("" : "+w"(product));
    return vqmovn_s64(vcvtnq_s64_f64(vaddq_f64(product, vdupq_n_f64(addend))));
  };
  return vcombine_s32(half(vget_low_s32(value), vget_low_f32(factor)),
                      half(vget_high_s32(value), vget_high_f32(factor)));
}

template <int Half, class Tier>
QNPU_INLINE Int8s<Tier> zip_half(On<tier::Neon, Tier>, Int8s<Tier> first, Int8s<Tier> second) {
  return Half == 0 ? vzip1q_s8(first, second) : vzip2q_s8(first, second);
}

template <int Half, class Tier>
QNPU_INLINE Int16s<Tier> zip_half(On<tier::Neon, Tier>, Int16s<Tier> first, Int16s<Tier> second) {
  return Half == 0 ? vzip1q_s16(first, second) : vzip2q_s16(first, second);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> dot_int16_pairs(On<tier::Neon, Tier>, Int16s<Tier> left,
                                         Int16s<Tier> right) {
  return vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)),
                    vmull_high_s16(left, right));
}

template <class Tier>
QNPU_INLINE Int16s<Tier> zip_upper_halves(On<tier::Neon, Tier>, Int32s<Tier> even,
                                          Int32s<Tier> odd) {
  return vtrn2q_s16(vreinterpretq_s16_s32(even), vreinterpretq_s16_s32(odd));
}

template <class Tier>
QNPU_INLINE Int16s<Tier> multiply_high_int16(On<tier::Neon, Tier>, Int16s<Tier> left,
                                             Int16s<Tier> right) {
  return vuzp2q_s16(vreinterpretq_s16_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right))),
                    vreinterpretq_s16_s32(vmull_high_s16(left, right)));
}

template <class Tier>
QNPU_INLINE bool any_lower_half_below(On<tier::Neon, Tier>, const Int32s<Tier> (&batches)[4],
                                      Int32s<Tier> limit) {
  const auto lower = [&](int first) QNPU_INLINE_LAMBDA {
    return vuzp1q_u16(vreinterpretq_u16_s32(batches[first]),
                      vreinterpretq_u16_s32(batches[first + 1]));
  };
  return vminvq_u16(vminq_u16(lower(0), lower(2))) < vgetq_lane_s32(limit, 0);
}

template <class Tier>
QNPU_INLINE Int16s<Tier> multiply_q15(On<tier::Neon, Tier>, Int16s<Tier> value,
                                      Int16s<Tier> factor) {
  return vqrdmulhq_s16(value, factor);
}

template <class Tier>
QNPU_INLINE Uint16s<Tier> multiply_high_uint16(On<tier::Neon, Tier>, Uint16s<Tier> left,
                                               Uint16s<Tier> right) {
  return vuzp2q_u16(vreinterpretq_u16_u32(vmull_u16(vget_low_u16(left), vget_low_u16(right))),
                    vreinterpretq_u16_u32(vmull_high_u16(left, right)));
}

template <class Tier>
QNPU_INLINE Int32s<Tier> add_anywhere(On<tier::Neon, Tier>, Int32s<Tier> sums, Int16s<Tier> codes) {
  return vpadalq_s16(sums, codes);
}

template <class Tier>
QNPU_INLINE Int32s<Tier> add_anywhere(On<tier::Neon, Tier>, Int32s<Tier> sums, Bytes<Tier> codes) {
  return vpadalq_s16(sums, vreinterpretq_s16_u16(vpaddlq_u8(codes)));
}

template <class Tier>
QNPU_INLINE bool any_lower_byte_below(On<tier::Neon, Tier>, Int16s<Tier> first, Int16s<Tier> second,
                                      std::int16_t limit) {
  return vminvq_u8(vuzp1q_u8(vreinterpretq_u8_s16(first), vreinterpretq_u8_s16(second))) < limit;
}

template <class Tier>
QNPU_INLINE Int8s<Tier> upper_bytes(On<tier::Neon, Tier>, Int16s<Tier> first, Int16s<Tier> second) {
  return vuzp2q_s8(vreinterpretq_s8_s16(first), vreinterpretq_s8_s16(second));
}

template <class Tier>
QNPU_INLINE DotSums<Tier> dot_int16s(On<tier::Neon, Tier>, DotSums<Tier> sums, const void* inputs,
                                     Int16s<Tier> weights) {
  const int16x4_t pair = vreinterpret_s16_s32(neon::load_first_lane(inputs));
  const int32x4_t pairs = vreinterpretq_s32_s16(weights);
  const int32x4_t first = vmlal_lane_s16(batch_of(sums), vmovn_s32(pairs), pair, 0);
  return dot_sums(Tier{}, vmlal_lane_s16(first, vshrn_n_s32(pairs, 16), pair, 1));
}

template <class Tier>
QNPU_INLINE void pair_up(On<tier::Neon, Tier>, Int16s<Tier>& first, Int16s<Tier>& second) {
  const int64x2_t left = vreinterpretq_s64_s16(first);
  const int64x2_t right = vreinterpretq_s64_s16(second);
  first = vreinterpretq_s16_s64(vzip1q_s64(left, right));
  second = vreinterpretq_s16_s64(vzip2q_s64(left, right));
}

template <class Tier>
QNPU_INLINE DotSums<Tier> dot_pairs(On<tier::Neon, Tier>, DotSums<Tier> sums, Int16s<Tier> inputs,
                                    Int16s<Tier> weights) {
  const int32x4_t first = vmlal_s16(batch_of(sums), vget_low_s16(inputs), vget_low_s16(weights));
  return dot_sums(Tier{}, vmlal_high_s16(first, inputs, weights));
}

template <class Tier, int Quarters>
struct NeonByteTable {
  static constexpr LookupCost cost = LookupCost::per_quarter;

  QNPU_INLINE explicit NeonByteTable(const std::uint8_t* table) {
    QNPU_UNROLL
    for (std::ptrdiff_t i = 0; i < Quarters; ++i) {
      quarters_[i] = vld1q_u8_x4(table + 64 * i);
    }
  }

  /// An index beyond a quarter gives 0.
  QNPU_INLINE Bytes<Tier> operator()(Bytes<Tier> indices) const {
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

/// The generic zips compile to single instructions here.
template <class Tier>
struct NeonShuffle : GenericShuffle<Tier> {
  using Vector = typename GenericShuffle<Tier>::Vector;
  using Mask = uint8x16_t;

  static constexpr bool permutes = true;

  static QNPU_INLINE Vector load_pattern(const std::uint8_t* lane) {
    return reinterpret_cast<Vector>(vld1q_u8(lane));
  }
  static QNPU_INLINE Mask load_mask(const std::uint8_t* lane) { return vld1q_u8(lane); }

  static QNPU_INLINE Vector permute(Vector vector, Vector indices) {
    return reinterpret_cast<Vector>(vqtbl1q_u8(native(vector), native(indices)));
  }
  static QNPU_INLINE Vector select(Mask mask, Vector where_set, Vector elsewhere) {
    return reinterpret_cast<Vector>(vbslq_u8(mask, native(where_set), native(elsewhere)));
  }

 private:
  static QNPU_INLINE uint8x16_t native(Vector vector) {
    return reinterpret_cast<uint8x16_t>(vector);
  }
};

template <class Tier>
struct Traits<Tier, tier::Neon> : Traits<Tier, tier::Generic> {
  using Arch = xsimd::neon64;
  static constexpr int registers = 32;
  template <int Quarters>
  using ByteTable = NeonByteTable<Tier, Quarters>;
  using TileShuffle = NeonShuffle<Tier>;
  using SmallShuffle = NeonShuffle<Tier>;
  using NarrowShuffle = NeonShuffle<Tier>;
  using ChannelShuffle = NeonShuffle<Tier>;
  /// NEON multiplies and widens half a batch at a time.
  static constexpr bool pairs_lie_apart = true;
};

}  // namespace qnpu::simd
