// Real numbers to one tile of a format that keeps its scales apart from its codes. Each function
// returns false for an unusual tile.
#pragma once

#include <cstdint>

#include "qnpu/kernels/formats/run_lanes.hpp"

namespace qnpu::simd::formats {

/// Passes real numbers on, and notes their largest size.
template <class Tier>
struct SizeWatch {
  Int32s<Tier> largest = Int32s<Tier>(0);

  QNPU_INLINE Floats<Tier> operator()(Floats<Tier> reals) {
    largest = larger(largest, sizes_of(Tier{}, reals));
    return reals;
  }
  QNPU_INLINE bool stayed_within(std::int32_t limit) const {
    return !any_above(Tier{}, largest, limit);
  }
};

/// Positive normal numbers, on which all libraries but for their direction agree.
template <class Tier>
QNPU_INLINE bool encode_powers(Tier tag, const FormatJob& job, const float* reals,
                               std::uint8_t* codes) {
  using Ints = Int32s<Tier>;
  const Ints carry(job.rules.power == PowerRounding::up ? 0x7fffff : 0x400000);
  Ints least(infinity_bits);
  SizeWatch<Tier> watch;
  store_codes<std::uint8_t>(tag, reals, codes, tile, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    const Ints bits = reinterpret<std::int32_t>(watch(load(tag, reals + i)));
    least = smaller(least, bits);
    return (smaller(bits, Ints(infinity_bits)) + carry) >> 23;
  });
  return watch.stayed_within(254 << 23) && !xsimd::any(least < Ints(1 << 23));
}

template <class Tier, class StepsAt>
QNPU_INLINE bool encode_floats(Tier tag, const FormatJob& job, const float* reals,
                               std::uint8_t* codes, StepsAt steps_at) {
  const FloatCodes<Tier> codec(job.floats);
  SizeWatch<Tier> watch;
  store_codes<std::uint8_t>(tag, reals, codes, tile, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    return codec.encode(watch(steps_at(i)));
  });
  return watch.stayed_within(job.usual_up_to);
}

/// A tile's given scales and zero points, for every element or for every block.
template <class Tier, bool ForEach>
class GivenScales {
 public:
  QNPU_INLINE GivenScales(const FormatJob& job, const std::uint8_t* scales,
                          const std::uint8_t* zero_points)
      : scales_(reinterpret_cast<const float*>(scales)),
        zero_points_(zero_points),
        shift_(job.block_shift),
        top_(job.top),
        flip_(job.flip) {
    const std::int64_t count = ForEach ? 0 : job.tile >> shift_;
    const int middle = job.scaling == Scaling::symmetric ? (job.top + 1) / 2 : 0;
    for (std::int64_t j = 0; j < count; ++j) {
      lifted_[j] = job.has_zero_points ? (zero_points[j] & job.top) ^ job.flip : middle;
    }
  }

  QNPU_INLINE Floats<Tier> scale(std::int64_t i) const {
    return ForEach ? load(Tier{}, scales_ + i) : Floats<Tier>(scales_[i >> shift_]);
  }
  /// Counted from the lowest code.
  QNPU_INLINE Int32s<Tier> zero_point(std::int64_t i) const {
    return ForEach ? lifted(zero_points_ + i) : Int32s<Tier>(lifted_[i >> shift_]);
  }
  QNPU_INLINE Int32s<Tier> lifted(const std::uint8_t* codes) const {
    return (load_as_int32(Tier{}, codes) & top_) ^ flip_;
  }

 private:
  const float* scales_;
  const std::uint8_t* zero_points_;
  int shift_;
  Int32s<Tier> top_;
  Int32s<Tier> flip_;
  std::int32_t lifted_[tile / 16];
};

template <bool ForEach, class Tier>
QNPU_INLINE bool encode_given(Tier tag, const FormatJob& job, const float* reals,
                              const detail::BlocksOut& out) {
  const GivenScales<Tier, ForEach> given(job, out.scales, out.zero_points);
  const auto steps_at = [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    return divide(tag, load(tag, reals + i), given.scale(i));
  };
  if (job.has_float_codes) {
    return encode_floats(tag, job, reals, out.codes, steps_at);
  }
  const Bytes<Tier> top(job.top);
  const Bytes<Tier> flip(job.flip);
  SizeWatch<Tier> watch;
  store_codes<std::uint8_t>(
      tag, reals, out.codes, tile,
      [&](std::int64_t i) QNPU_INLINE_LAMBDA {
        return round_to_int(tag, smaller(watch(steps_at(i)), Floats<Tier>(1024.0F))) +
               given.zero_point(i);
      },
      [&](Bytes<Tier> bytes) QNPU_INLINE_LAMBDA { return smaller(bytes, top) ^ flip; });
  return watch.stayed_within(infinity_bits);
}

/// MatMulNBits' quantizer. What it rounds is clamped at 0, so ties go up.
template <class Tier>
QNPU_INLINE bool encode_by_range(Tier tag, const FormatJob& job, const float* reals,
                                 const detail::BlocksOut& out) {
  using Reals = Floats<Tier>;
  const Reals nearly_half = reinterpret<float>(Int32s<Tier>(0x3effffff));
  const int shift = job.block_shift;
  const std::int64_t block = std::int64_t{1} << shift;
  float factors[tile / 16];
  float zero_points[tile / 16];
  if (any_above(tag, largest_sizes(tag, reals, job.tile), 252 << 23)) {
    return false;
  }
  for (std::int64_t j = 0; j < job.tile >> shift; j += lanes<Tier>) {
    const BlockRanges<Tier> range(reals + j * block, block);
    Reals scale;
    Reals zero_point(static_cast<float>((job.top + 1) >> 1));
    if (job.scaling == Scaling::symmetric) {
      const Int32s<Tier> low = sizes_of(tag, range.least);
      const Int32s<Tier> high = sizes_of(tag, range.greatest);
      const Reals extreme = first_where(tag, (low | high) == Int32s<Tier>(0),
                                        select_reals(tag, high > low, range.greatest, range.least),
                                        reals + j * block, block);
      scale = divide(tag, extreme, -zero_point);
    } else {
      const Reals below = reinterpret<float>(sizes_of(tag, smaller(range.least, Reals(0.0F))));
      const Reals span = plus(tag, larger(range.greatest, Reals(0.0F)), below);
      scale =
          divide(tag, reinterpret<float>(sizes_of(tag, span)), Reals(static_cast<float>(job.top)));
      const Int32s<Tier> code =
          smaller(xsimd::to_int(plus(tag, over_unless_zero(tag, below, scale), nearly_half)),
                  Int32s<Tier>(job.top));
      store_lane_bytes(tag, out.zero_points + j, code);
      zero_point = xsimd::to_float(code);
    }
    if (any_tiny(tag, sizes_of(tag, scale), 4 << 23)) {
      return false;
    }
    scale.store_unaligned(reinterpret_cast<float*>(out.scales) + j);
    over_unless_zero(tag, Reals(1.0F), scale).store_unaligned(factors + j);
    zero_point.store_unaligned(zero_points + j);
  }
  const Bytes<Tier> top(job.top);
  store_codes<std::uint8_t>(
      tag, reals, out.codes, job.tile,
      [&](std::int64_t i) QNPU_INLINE_LAMBDA {
        const Reals steps = times(tag, load(tag, reals + i), Reals(factors[i >> shift]));
        return xsimd::to_int(
            plus(tag, plus(tag, steps, Reals(zero_points[i >> shift])), nearly_half));
      },
      [&](Bytes<Tier> bytes) QNPU_INLINE_LAMBDA { return smaller(bytes, top); });
  return true;
}

template <class Tier>
QNPU_INLINE bool encode_mx(Tier tag, const FormatJob& job, const float* reals,
                           const detail::BlocksOut& out) {
  float factors[tile / 32];
  for (std::int64_t j = 0; j < tile / 32; j += lanes<Tier>) {
    if (!choose_mx_scales(tag, job, reals + 32 * j, out.scales + j, factors + j)) {
      return false;
    }
  }
  const auto steps_at = [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    return times(tag, load(tag, reals + i), Floats<Tier>(factors[i >> 5]));
  };
  if (job.has_float_codes) {
    const FloatCodes<Tier> codec(job.floats);
    store_codes<std::uint8_t>(tag, reals, out.codes, tile, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      return codec.encode(steps_at(i));
    });
  } else {
    store_codes<std::int8_t>(tag, reals, out.codes, tile, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      return round_to_int(tag, steps_at(i));
    });
  }
  return job.usual_up_to == infinity_bits;
}

/// What a reader multiplies the elements of NVFP4's blocks by.
template <class Tier>
QNPU_INLINE Floats<Tier> nvfp4_steps(Tier tag, const FormatJob& job, Floats<Tier> scales,
                                     float tensor_scale) {
  const Floats<Tier> overall(tensor_scale);
  return job.rules.tensor_scale == TensorScale::divides ? divide(tag, scales, overall)
                                                        : times(tag, scales, overall);
}

template <class Tier>
QNPU_INLINE bool encode_nvfp4(Tier tag, const FormatJob& job, const float* reals,
                              const detail::BlocksOut& out) {
  using Reals = Floats<Tier>;
  using Ints = Int32s<Tier>;
  const FormatRules& rules = job.rules;
  const bool divides = rules.tensor_scale == TensorScale::divides;
  const bool is_exact = rules.division == Division::exact;
  const Reals overall(out.tensor_scale);
  const FloatCodes<Tier> scale_codec(job.nvfp4_scales);
  float factors[tile / 16];
  for (std::int64_t j = 0; j < tile / 16; j += lanes<Tier>) {
    const Ints sizes = block_sizes(tag, reals + 16 * j, 16);
    const Reals step = divide(tag, reinterpret<float>(sizes), Reals(detail::e2m1_top));
    Ints code =
        scale_codec.encode(divides ? times(tag, step, overall) : divide(tag, step, overall));
    if (rules.tiny == TinyScale::acts_as_normal) {
      code = larger(code, Ints(0x08));
    } else if (rules.tiny == TinyScale::zero_as_eighth) {
      code = select_integers(Tier{}, code == Ints(0), Ints(0x20), code);
    }
    store_lane_bytes(tag, out.scales + j, code);
    const Reals scale = scale_codec.decode(code);
    Reals factor =
        is_exact
            ? nvfp4_steps(tag, job, scale, out.tensor_scale)
            : over_unless_zero(tag, divides ? overall : divide(tag, Reals(1.0F), overall), scale);
    const auto vanishes = sizes_of(tag, factor) == Ints(0);
    if (any_above(tag, larger(sizes, sizes_of(tag, factor)), infinity_bits - 1) ||
        (rules.negative_zero == NegativeZero::kept && xsimd::any(vanishes))) {
      return false;
    }
    // A scale of 0 gives codes of 0.
    factor = is_exact ? select_reals(tag, vanishes, reinterpret<float>(Ints(infinity_bits)), factor)
                      : factor;
    factor.store_unaligned(factors + j);
  }
  const FloatCodes<Tier> codec(job.floats);
  store_codes<std::uint8_t>(tag, reals, out.codes, tile, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    const Reals real = load(tag, reals + i);
    const Reals factor(factors[i >> 4]);
    return codec.encode(is_exact ? divide(tag, real, factor) : times(tag, real, factor));
  });
  return true;
}

}  // namespace qnpu::simd::formats
