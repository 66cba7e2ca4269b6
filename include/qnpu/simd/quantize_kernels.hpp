// The vector kernels of quantize, dequantize and requantize.
#pragma once

#include <cstdint>

#include "qnpu/simd/channel_walk.hpp"
#include "qnpu/simd/quantize.hpp"

namespace qnpu::simd {

/// `quantize_code` on a batch, as steps for a `Finisher` whose zero point is 0. With `Wide`, for
/// int32 codes, the zero point must be 0.
template <bool Wide = false, class Tier>
QNPU_INLINE Int32s<Tier> quantize_batch(Tier tag, Floats<Tier> reals, Floats<Tier> scale,
                                        Int32s<Tier> zero_point, QuantizeRule rule) {
  const Floats<Tier> quotient = rule.reciprocal
                                    ? times(tag, reals, divide(tag, Floats<Tier>(1.0F), scale))
                                    : divide(tag, reals, scale);
  // NaN becomes 0 by its bits, which no compiler flag folds away.
  const Int32s<Tier> bits = reinterpret<std::int32_t>(quotient);
  const Int32s<Tier> size = bits & Int32s<Tier>(detail::highest<std::int32_t>);
  const Int32s<Tier> number = bits & ((size - Int32s<Tier>(0x7f800001)) >> 31);
  Floats<Tier> steps = clamped(reinterpret<float>(number), Floats<Tier>(Wide ? -0x1p31F : -0x1p30F),
                               Floats<Tier>(Wide ? 0x1.fffffep30F : 0x1p30F));
  if (rule.biased) {
    steps = plus(tag, steps, xsimd::to_float(zero_point));
    zero_point = Int32s<Tier>(0);
  }
  const Int32s<Tier> rounded =
      rule.ties_to_even ? round_to_int(tag, steps) : round_away_to_int(tag, steps);
  if constexpr (Wide) {
    // From 2^31 up, the code is 127 above the last float that int32 holds.
    const Int32s<Tier> below = (larger(number, Int32s<Tier>(0)) - Int32s<Tier>(0x4f000000)) >> 31;
    return rounded | (~below & Int32s<Tier>(127));
  } else {
    return rounded + zero_point;
  }
}

template <class Tier, class Cursor, class Out>
QNPU_NOINLINE void quantize_exactly(const PackedQuantize& packed, Cursor cursor, const float* input,
                                    Out* output, std::int64_t count) {
  const QuantizeRule rule = packed.rule;
  for (std::int64_t done = 0, size = 0; done < count; done += size) {
    const Cursor here = cursor.after(done);
    const typename Cursor::Lanes constants(here);
    size = here.unbroken(detail::smaller(count - done, block_size));
    Int32Block steps;
    fill_batches<Tier>(steps.values, size, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      return quantize_batch<sizeof(Out) == 4>(Tier{}, load(Tier{}, input + done + i),
                                              constants.scale(i), constants.zero_point(i), rule);
    });
    finish_pass<Tier>(0, packed.bounds, steps.values, output + done, size);
  }
}

template <class Tier, class Out>
void quantize(const PackedQuantize& packed, const float* input, Out* output, Interval range) {
  walk_with_estimates<Tier>(packed.channels, packed.bounds, input, output, range,
                            [&](auto cursor, std::int64_t count, Out* to, const float* from) {
                              quantize_exactly<Tier>(packed, cursor, from, to, count);
                            });
}

template <class Tier, class In>
QNPU_INLINE Floats<Tier> dequantize_batch(const In* codes, Floats<Tier> scale,
                                          Int32s<Tier> zero_point) {
  if constexpr (sizeof(In) == 4) {
    using Wide = Doubles<Tier>;
    return ((Wide(load(Tier{}, codes)) - Wide(zero_point)) * Wide(scale)).to_floats();
  } else {
    return xsimd::to_float(load_as_int32(Tier{}, codes) - zero_point) * scale;
  }
}

template <class Tier, bool Streams, class Cursor, class In>
QNPU_NOINLINE void dequantize_groups(Cursor cursor, const In* input, float* output,
                                     std::int64_t count) {
  typename Cursor::Lanes constants(cursor);
  for (std::int64_t done = 0; done < count; done += group_of<Tier>, constants.next_group()) {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < group_of<Tier>; i += lanes_of<float, Tier>) {
      const Floats<Tier> reals =
          dequantize_batch<Tier>(input + done + i, constants.scale(i), constants.zero_point(i));
      if constexpr (Streams) {
        stream(Tier{}, output + done + i, reinterpret<std::uint8_t>(reals));
      } else {
        reals.store_unaligned(output + done + i);
      }
    }
  }
}

template <class Tier, class In>
void dequantize(const PackedChannels& packed, const In* input, float* output, Interval range) {
  const bool streams = outgrows_cache(packed.channels().elements() * std::int64_t{sizeof(float)});
  const auto kernel = [streams](auto cursor, std::int64_t count, float* to, const In* from) {
    constexpr std::int64_t group = group_of<Tier>;
    // The stores are the whole cost. In a long run they start on a cache line, and the first and
    // last groups overlap the others.
    const auto address = reinterpret_cast<std::uintptr_t>(to);
    const auto skew = static_cast<std::int64_t>((0 - address) % memory_alignment / sizeof(float));
    if (count < 16 * group || address % sizeof(float) != 0 || (skew == 0 && !streams)) {
      dequantize_groups<Tier, false>(cursor, from, to, count);
      return;
    }
    const std::int64_t edge = detail::larger<std::int64_t>(group, most_lanes);
    dequantize_groups<Tier, false>(cursor, from, to, edge);
    if (streams) {
      dequantize_groups<Tier, true>(cursor.after(skew), from + skew, to + skew, count - edge);
      finish_streams(Tier{});
    } else {
      dequantize_groups<Tier, false>(cursor.after(skew), from + skew, to + skew, count - edge);
    }
    const std::int64_t last = count - edge;
    dequantize_groups<Tier, false>(cursor.after(last), from + last, to + last, edge);
  };
  walk_channels<Tier>(packed, input, output, range, kernel);
}

/// The codes less their zero points, saturated.
template <class Tier, class Cursor, class In>
QNPU_NOINLINE void centre_pass(Cursor cursor, const In* input, std::int32_t* steps,
                               std::int64_t count) {
  const typename Cursor::Lanes constants(cursor);
  fill_batches<Tier>(steps, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    const Int32s<Tier> zero_point = constants.zero_point(i);
    Int32s<Tier> codes = load_codes<Tier>(input + i);
    if constexpr (sizeof(In) == 4) {
      const Int32s<Tier> zero(0);
      codes = clamped(codes, Int32s<Tier>(detail::lowest<In>) + larger(zero_point, zero),
                      Int32s<Tier>(detail::highest<In>) + smaller(zero_point, zero));
    }
    return codes - zero_point;
  });
}

template <class Tier, class Cursor>
QNPU_NOINLINE void add_zero_points_pass(Cursor cursor, std::int32_t* steps, std::int64_t count) {
  const typename Cursor::Lanes constants(cursor);
  const Int32s<Tier> limit(65536);
  fill_batches<Tier>(steps, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    return clamped(load(Tier{}, steps + i), -limit, limit) + constants.output_zero_point(i);
  });
}

template <class Tier, class In, class Out>
void requantize(const PackedRequantize& packed, const In* input, Out* output, Interval range) {
  const auto exact = [&](auto cursor, std::int64_t count, Out* to, const In* from) {
    for (std::int64_t done = 0, size = 0; done < count; done += size) {
      const auto here = cursor.after(done);
      size = here.unbroken(detail::smaller(count - done, block_size));
      Int32Block steps;
      const std::int32_t* accumulators = steps.values;
      if (sizeof(In) == 4 && !packed.has_input_zero_point) {
        accumulators = reinterpret_cast<const std::int32_t*>(from + done);
      } else {
        centre_pass<Tier>(here, from + done, steps.values, size);
      }
      rescale_pass<Tier>(packed.stage, here.multipliers(), accumulators, steps.values, size);
      if (packed.has_several_zero_points) {
        add_zero_points_pass<Tier>(here, steps.values, size);
      }
      finish_pass<Tier>(packed.stage.late_zero_point(), packed.output_bounds, steps.values,
                        to + done, size);
    }
  };
  walk_with_estimates<Tier>(packed.channels, packed.output_bounds, input, output, range, exact);
}

}  // namespace qnpu::simd
