// Turns blocks that lie along the lanes into one block for each lane, and codes into bytes.
#pragma once

#include <cstdint>
#include <utility>

#include "qnpu/kernels/formats/job.hpp"
#include "qnpu/simd/batch.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd::formats {

template <class Tier>
inline constexpr int lanes = static_cast<int>(lanes_of<float, Tier>);
inline constexpr int tile = FormatJob::least_tile;
inline constexpr std::int32_t infinity_bits = detail::float_infinity;

template <int... Index, class Vector>
QNPU_INLINE Vector pick(Vector first, Vector second) {
  return QNPU_SHUFFLE(Vector, first, second, Index...);
}

template <int Distance, class Vector, int... Lane>
QNPU_INLINE void exchange(Vector& low, Vector& high, std::integer_sequence<int, Lane...>) {
  constexpr int count = sizeof...(Lane);
  using Lanes = typename VectorOf<std::int32_t, count>::Type;
  using Register = typename Vector::register_type;
  const auto first = reinterpret_cast<Lanes>(low.data);
  const auto second = reinterpret_cast<Lanes>(high.data);
  low = reinterpret_cast<Register>(
      pick<((Lane & Distance) != 0 ? count + Lane - Distance : Lane)...>(first, second));
  high = reinterpret_cast<Register>(
      pick<((Lane & Distance) != 0 ? count + Lane : Lane + Distance)...>(first, second));
}

/// One stage of a transposition: the lanes of `low` whose index has the bit `Distance` change
/// places with those of `high` that lack it.
template <int Distance, class Vector>
QNPU_INLINE void exchange(Vector& low, Vector& high) {
  exchange<Distance>(low, high, std::make_integer_sequence<int, Vector::size>{});
}

template <int Distance = 1, class Vector>
QNPU_INLINE void transpose(Vector* rows) {
  if constexpr (Distance < Vector::size) {
    QNPU_UNROLL
    for (int i = 0; i < static_cast<int>(Vector::size); ++i) {
      if ((i & Distance) == 0) {
        exchange<Distance>(rows[i], rows[i + Distance]);
      }
    }
    transpose<2 * Distance>(rows);
  }
}

/// Lane j is `combine` over all that `read` gives of block j.
template <class Tier, int Distance = 1, class Read, class Combine>
QNPU_INLINE auto fold_blocks(const float* reals, std::int64_t block, Read read, Combine combine) {
  if constexpr (Distance == lanes<Tier>) {
    auto folded = read(reals);
    for (std::int64_t i = lanes<Tier>; i < block; i += lanes<Tier>) {
      folded = combine(folded, read(reals + i));
    }
    return folded;
  } else {
    auto low = fold_blocks<Tier, 2 * Distance>(reals, block, read, combine);
    auto high = fold_blocks<Tier, 2 * Distance>(reals + Distance * block, block, read, combine);
    exchange<Distance>(low, high);
    return combine(low, high);
  }
}

/// Magnitudes as integers, which order the infinities and NaN above all others.
template <class Tier>
QNPU_INLINE Int32s<Tier> sizes_of(Tier, Floats<Tier> reals) {
  return reinterpret<std::int32_t>(reals) & Int32s<Tier>(detail::highest<std::int32_t>);
}

template <class Tier>
QNPU_INLINE bool any_above(Tier, Int32s<Tier> sizes, std::int32_t limit) {
  return xsimd::any(sizes > Int32s<Tier>(limit));
}

/// Whether any lane lies from 1 up to `limit`.
template <class Tier>
QNPU_INLINE bool any_tiny(Tier, Int32s<Tier> sizes, std::int32_t limit) {
  return xsimd::any((sizes > Int32s<Tier>(0)) & (sizes < Int32s<Tier>(limit + 1)));
}

/// Some lane holds the largest size.
template <class Tier>
QNPU_INLINE Int32s<Tier> largest_sizes(Tier tag, const float* reals, std::int64_t count) {
  Int32s<Tier> even(0);
  Int32s<Tier> odd(0);
  for (std::int64_t i = 0; i < count; i += 2 * lanes<Tier>) {
    even = larger(even, sizes_of(tag, load(tag, reals + i)));
    odd = larger(odd, sizes_of(tag, load(tag, reals + i + lanes<Tier>)));
  }
  return larger(even, odd);
}

/// The largest size of each of a register's worth of blocks.
template <class Tier>
QNPU_INLINE Int32s<Tier> block_sizes(Tier tag, const float* reals, std::int64_t block) {
  return fold_blocks<Tier>(
      reals, block,
      [tag](const float* at) QNPU_INLINE_LAMBDA { return sizes_of(tag, load(tag, at)); },
      [](Int32s<Tier> left, Int32s<Tier> right) QNPU_INLINE_LAMBDA { return larger(left, right); });
}

/// The ends of each of a register's worth of blocks of finite numbers. A zero has either sign.
template <class Tier>
struct BlockRanges {
  Floats<Tier> least;
  Floats<Tier> greatest;

  QNPU_INLINE BlockRanges(const float* reals, std::int64_t block) {
    using Reals = Floats<Tier>;
    const auto read = [](const float* at) QNPU_INLINE_LAMBDA { return load(Tier{}, at); };
    least = fold_blocks<Tier>(reals, block, read, [](Reals left, Reals right) QNPU_INLINE_LAMBDA {
      return smaller(left, right);
    });
    greatest = fold_blocks<Tier>(reals, block, read,
                                 [](Reals left, Reals right)
                                     QNPU_INLINE_LAMBDA { return larger(left, right); });
  }
};

/// In each lane whose `size` is not negative, puts the first element of its block with that size.
template <class Tier>
QNPU_NOINLINE Floats<Tier> take_first(Tier tag, Floats<Tier> values, Int32s<Tier> size,
                                      const float* reals, std::int64_t block) {
  Spilled found(values);
  const Spilled wanted(size);
  for (int j = 0; j < lanes<Tier>; ++j) {
    for (std::int64_t i = j * block; wanted.lane[j] >= 0; ++i) {
      if ((detail::bit_cast<std::int32_t>(reals[i]) & detail::highest<std::int32_t>) ==
          wanted.lane[j]) {
        found.lane[j] = reals[i];
        break;
      }
    }
  }
  return load(tag, found.lane);
}

/// The same for the lanes of a mask, which are few.
template <class Tier, class Mask>
QNPU_INLINE Floats<Tier> first_where(Tier tag, Mask mask, Floats<Tier> values, const float* reals,
                                     std::int64_t block) {
  return xsimd::any(mask)
             ? take_first(tag, values,
                          select_integers(Tier{}, mask, sizes_of(tag, values), Int32s<Tier>(-1)),
                          reals, block)
             : values;
}

template <class Tier, class Mask>
QNPU_INLINE Floats<Tier> select_reals(Tier, Mask mask, Floats<Tier> chosen,
                                      Floats<Tier> otherwise) {
  return reinterpret<float>(select_integers(Tier{}, mask, reinterpret<std::int32_t>(chosen),
                                            reinterpret<std::int32_t>(otherwise)));
}

template <class Tier>
QNPU_INLINE Floats<Tier> difference(Tier tag, Floats<Tier> left, Floats<Tier> right) {
  return opaque(tag, left - right);
}

template <class Tier>
QNPU_INLINE Floats<Tier> over_unless_zero(Tier tag, Floats<Tier> dividend, Floats<Tier> divisor) {
  return select_reals(tag, sizes_of(tag, divisor) == Int32s<Tier>(0), Floats<Tier>(0.0F),
                      divide(tag, dividend, divisor));
}

/// Stores `finish(bytes)` of the saturated `codes_at(i)` for every element of a tile. Meanwhile it
/// asks for the `reals` of a later tile.
template <class Code, class Tier, class CodesAt, class Finish>
QNPU_INLINE void store_codes(Tier tag, const float* reals, std::uint8_t* codes, std::int64_t count,
                             CodesAt codes_at, Finish finish) {
  constexpr int step = lanes<Tier>;
  for (std::int64_t i = 0; i < count; i += 4 * step) {
    QNPU_UNROLL
    for (int line = 0; line < 4 * step; line += 16) {
      detail::prefetch(reinterpret_cast<std::uintptr_t>(reals + i + line) +
                       tuning::formats::prefetch_bytes);
    }
    const auto bytes = narrow_to_bytes<Code>(tag, codes_at(i), codes_at(i + step),
                                             codes_at(i + 2 * step), codes_at(i + 3 * step));
    finish(reinterpret<std::uint8_t>(bytes)).store_unaligned(codes + i);
  }
}

template <class Code, class Tier, class CodesAt>
QNPU_INLINE void store_codes(Tier tag, const float* reals, std::uint8_t* codes, std::int64_t count,
                             CodesAt codes_at) {
  store_codes<Code>(tag, reals, codes, count, codes_at,
                    [](Bytes<Tier> bytes) QNPU_INLINE_LAMBDA { return bytes; });
}

/// Stores the lowest byte of each lane, which holds no other bits.
template <class Tier>
QNPU_INLINE void store_lane_bytes(Tier tag, std::uint8_t* target, Int32s<Tier> values) {
  const Spilled bytes(narrow_to_bytes<std::uint8_t>(tag, values, values, values, values));
  std::memcpy(target, bytes.lane, lanes<Tier>);
}

/// The codec of the floats of 8 bits and fewer.
template <class Tier>
class FloatCodes {
 public:
  using Ints = Int32s<Tier>;

  QNPU_INLINE explicit FloatCodes(const FloatCodeJob& job)
      : dropped_(job.dropped_bits),
        sign_shift_(31 - job.sign_position),
        least_normal_(job.least_normal),
        cap_(job.cap),
        lift_((job.dropped_bits << 23) - (job.least_normal >> job.dropped_bits)),
        signless_(job.signless),
        sign_(1 << job.sign_position),
        size_mask_((1 << job.sign_position) - 1),
        rebias_(job.least_normal - (1 << 23)) {}

  /// Not for NaN. Adding a power of two whose last bit is worth one step rounds to the nearest
  /// step, and leaves their count in the lowest bits. The addend holds the code's exponent there
  /// too.
  template <bool TiesTowardZero = false>
  QNPU_INLINE Ints encode(Floats<Tier> reals) const {
    const Ints bits = reinterpret<std::int32_t>(reals);
    Ints size = smaller(sizes_of(Tier{}, reals), cap_);
    if constexpr (TiesTowardZero) {
      // A tie is even, and moves down. Nothing else crosses or reaches one.
      size = (larger(size, Ints(1 << 24)) - Ints(1)) | Ints(1);
    }
    const Ints exponent = larger(size & Ints(infinity_bits), least_normal_);
    const Ints addend = exponent + shift_right_all(Tier{}, exponent, dropped_) + lift_;
    const Ints sum = reinterpret<std::int32_t>(
        plus(Tier{}, reinterpret<float>(size), reinterpret<float>(addend)));
    const Ints code = sum & Ints(255);
    return select_integers(Tier{}, (bits ^ Ints(detail::lowest<std::int32_t>)) > signless_,
                           code | sign_, code);
  }

  /// For finite codes. Read as a normal number, a subnormal code is too large, and no other is
  /// larger than twice itself less the least normal number.
  QNPU_INLINE Floats<Tier> decode(Ints codes) const {
    const Ints normal = shift_left_all(Tier{}, codes & size_mask_, dropped_) + rebias_;
    const Floats<Tier> subnormal = difference(Tier{}, reinterpret<float>(normal + Ints(1 << 23)),
                                              reinterpret<float>(least_normal_));
    const Ints sign =
        shift_left_all(Tier{}, codes, sign_shift_) & Ints(detail::lowest<std::int32_t>);
    return reinterpret<float>(
        reinterpret<std::int32_t>(smaller(reinterpret<float>(normal), subnormal)) | sign);
  }

 private:
  int dropped_;
  int sign_shift_;
  Ints least_normal_;
  Ints cap_;
  Ints lift_;
  Ints signless_;
  Ints sign_;
  Ints size_mask_;
  Ints rebias_;
};

/// The e8m0 scales of a register's worth of blocks of 32, and their reciprocals. False if one lies
/// at an end of the range, or so near a power of two that a rounded logarithm may reach it.
template <class Tier>
QNPU_INLINE bool choose_mx_scales(Tier tag, const FormatJob& job, const float* reals,
                                  std::uint8_t* bytes, float* factors) {
  using Ints = Int32s<Tier>;
  const detail::ExponentRule& rule = job.exponent;
  const Ints sizes = block_sizes(tag, reals, 32);
  Ints source = smaller(sizes, Ints(infinity_bits));
  if (rule.divisor > 1) {
    source = reinterpret<std::int32_t>(
        divide(tag, reinterpret<float>(source), Floats<Tier>(rule.divisor)));
  }
  const Ints exponent = ((source + Ints(rule.carry)) >> 23) - Ints(rule.lower_by);
  const auto is_used = sizes > Ints(0);
  auto is_unusual = is_used & ((exponent < Ints(2)) | (exponent > Ints(240)) |
                               (source < Ints(1 << 23)) | (sizes > Ints(250 << 23)));
  if (job.rules.scale == ScaleRule::rceil_float_log ||
      job.rules.scale == ScaleRule::floor_float_log) {
    const Ints fraction =
        (job.rules.scale == ScaleRule::rceil_float_log ? source : Ints(0) - source) &
        Ints(0x7fffff);
    is_unusual = is_unusual | ((fraction > Ints(0)) & (fraction < Ints(128)));
  }
  const Ints byte = select_integers(Tier{}, is_used, exponent, Ints(0));
  store_lane_bytes(tag, bytes, byte);
  const int unit_bits = job.has_float_codes ? 0 : detail::mx_int8_unit_bits;
  const Ints inverse =
      Ints(254 + unit_bits) - select_integers(Tier{}, is_used, exponent, Ints(127));
  reinterpret<float>(inverse << 23).store_unaligned(factors);
  return !xsimd::any(is_unusual | (inverse > Ints(254)));
}

/// False if one is NaN.
template <class Tier>
QNPU_INLINE bool load_mx_scales(Tier tag, const std::uint8_t* bytes, float unit, float* scales) {
  const Int32s<Tier> exponent = load_as_int32(tag, bytes);
  const Int32s<Tier> bits = larger(exponent << 23, Int32s<Tier>(1 << 22));
  times(tag, reinterpret<float>(bits), Floats<Tier>(unit)).store_unaligned(scales);
  return !any_above(tag, exponent, 254);
}

}  // namespace qnpu::simd::formats
