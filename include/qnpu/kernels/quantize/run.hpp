// The vector kernels of quantize, dequantize and requantize.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/kernels/common/run_quantize.hpp"
#include "qnpu/kernels/common/stored.hpp"
#include "qnpu/kernels/quantize/job.hpp"
#include "qnpu/kernels/quantize/run_channels.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

template <class Tier, class Out>
QNPU_NOINLINE void quantize_exactly(const PackedQuantize& packed, const ChannelCursor<Tier>& cursor,
                                    const float* input, Out* output, std::int64_t count) {
  const QuantizeRule rule = packed.rule;
  for (std::int64_t done = 0, size = 0; done < count; done += size) {
    const ChannelCursor<Tier> here = cursor.after(done);
    const ChannelLanes<Tier> constants(here);
    size = here.unbroken(detail::smaller(count - done, block_size));
    Int32Block steps;
    fill_batches<Tier>(steps.values, size, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      constexpr int bits = sizeof(Out) == 4 ? 31 : 30;
      return quantize_batch<bits>(Tier{}, load(Tier{}, input + done + i), constants.scale(i),
                                  constants.zero_point(i), rule);
    });
    narrow_pass<Tier>(0, packed.bounds, steps.values, output + done, size);
  }
}

/// To int16 with one scale, as far as no value is huge or NaN. No estimate has enough digits
/// here, but the clamps and the test for NaN can go.
template <class Tier, bool Reciprocal, bool TiesToEven>
QNPU_NOINLINE std::int64_t quantize_ordinary(const ChannelValues& values, const float* input,
                                             std::int16_t* output, std::int64_t count) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<float, Tier>;
  const Floats<Tier> scale(values.scale);
  const Floats<Tier> reciprocal = divide(tag, Floats<Tier>(1.0F), scale);
  const Int32s<Tier> zero_point(values.zero_point);
  std::int64_t done = 0;
  for (; done < count; done += packet_of<Tier>) {
    Int32s<Tier> sizes(0);
    const auto codes = [&](std::int64_t offset) QNPU_INLINE_LAMBDA {
      const Floats<Tier> reals = load(tag, input + done + offset);
      const Floats<Tier> steps =
          Reciprocal ? times(tag, reals, reciprocal) : divide(tag, reals, scale);
      sizes = larger(
          sizes, reinterpret<std::int32_t>(steps) & Int32s<Tier>(detail::highest<std::int32_t>));
      return round_few_steps(tag, steps, TiesToEven) + zero_point;
    };
    narrow_to_int16(tag, codes(0), codes(lanes)).store_unaligned(output + done);
    narrow_to_int16(tag, codes(2 * lanes), codes(3 * lanes))
        .store_unaligned(output + done + 2 * lanes);
    // By their bits, NaN and infinity are above 2^30 too.
    if (xsimd::any(sizes > Int32s<Tier>(0x4e800000))) {
      break;
    }
  }
  return done;
}

/// The `count` elements from `first`, exactly. The bounds are all of int8 or of uint8.
template <class Tier, class Packed>
QNPU_NOINLINE void quantize_bytes(const Packed& packed, const ChannelCursor<Tier>& cursor,
                                  const float* input, std::uint8_t* output, std::int64_t first,
                                  std::int64_t count) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<float, Tier>;
  // Half a packet at a time is as fast as a whole one, and every file that quantizes compiles this.
  constexpr std::int64_t half = 2 * lanes;
  // One channel's constants are read as a short table, which keeps a choice out of the loop.
  float own_scales[half];
  std::int32_t own_zero_points[half];
  const float* scales = own_scales;
  const std::int32_t* zero_points = own_zero_points;
  std::int64_t period = half;
  std::int64_t slot = 0;
  if (const SlotTable* table = cursor.table; table != nullptr) {
    scales = table->scale;
    zero_points = table->zero_point;
    period = table->period;
    slot = cursor.after(first).slot;
  } else {
    for (std::int64_t i = 0; i < half; ++i) {
      own_scales[i] = cursor.values->scale;
      own_zero_points[i] = cursor.values->zero_point;
    }
  }
  const auto rule = packed.rule;
  const bool is_signed = packed.bounds.low < 0;

  for (std::int64_t done = first; done < first + count; done += half) {
    Floats<Tier> reals[] = {load(tag, input + done), load(tag, input + done + lanes)};
    const Floats<Tier> divisors[] = {load(tag, scales + slot), load(tag, scales + slot + lanes)};
    Int32s<Tier> codes[] = {load(tag, zero_points + slot), load(tag, zero_points + slot + lanes)};
    quantize_batches<10, Tier>(reals, divisors, codes, rule);
    const Int16s<Tier> both = pack_int16(tag, codes[0], codes[1]);
    const Bytes<Tier> twice = is_signed ? reinterpret<std::uint8_t>(pack_int8(tag, both, both))
                                        : pack_uint8(tag, both, both);
    store_piece<half, 0>(tag, output + done, order_packed_twice(tag, twice), half);
    slot += half;
    slot -= slot >= period ? period : 0;
  }
}

/// Repairs a lone tie without leaving the loop. Two near each other suggest data on a grid.
template <class Tier>
struct RepairLoneTies {
  static constexpr std::int64_t least_gap =
      tuning::elementwise::packets_between_ties * packet_of<Tier>;

  const PackedQuantize& packed;
  const ChannelCursor<Tier>& cursor;
  const float* input;
  std::uint8_t* output;
  std::int64_t last = -least_gap;

  QNPU_INLINE bool operator()(std::int64_t position) {
    if (position - last < least_gap) {
      return false;
    }
    last = position;
    quantize_bytes(packed, cursor, input, output, position, packet_of<Tier>);
    return true;
  }
};

/// Returns how far it came.
template <class Tier>
QNPU_INLINE std::int64_t estimate_bytes(const PackedQuantize& packed,
                                        const ChannelCursor<Tier>& cursor, const float* input,
                                        std::uint8_t* output, std::int64_t count) {
  return run_estimates(cursor, packed.bounds, input, output, count,
                       RepairLoneTies<Tier>{packed, cursor, input, output});
}

/// The elements from `start`, where ties have turned out to be frequent.
template <class Tier>
QNPU_NOINLINE void quantize_among_ties(const PackedQuantize& packed,
                                       const ChannelCursor<Tier>& cursor, const float* input,
                                       std::uint8_t* output, std::int64_t start,
                                       std::int64_t count) {
  estimate_or_exact<Tier>(
      count - start,
      [&](std::int64_t done, std::int64_t size) QNPU_INLINE_LAMBDA {
        const std::int64_t first = start + done;
        return estimate_bytes(packed, cursor.after(first), input + first, output + first, size);
      },
      [&](std::int64_t done, std::int64_t size) QNPU_INLINE_LAMBDA {
        quantize_bytes(packed, cursor, input, output, start + done, size);
      });
}

template <class Tier, class Packed>
QNPU_INLINE void quantize_packets(const Packed& packed, const ChannelCursor<Tier>& cursor,
                                  const float* input, std::uint8_t* output, std::int64_t count) {
  if constexpr (!Traits<Tier>::estimates_quotients) {
    quantize_bytes(packed, cursor, input, output, 0, count);
  } else if (const std::int64_t done = estimate_bytes(packed, cursor, input, output, count);
             done < count) {
    quantize_among_ties(packed, cursor, input, output, done, count);
  }
}

template <class Tier>
QNPU_INLINE void quantize_packets(const PackedQuantize& packed, const ChannelCursor<Tier>& cursor,
                                  const float* input, std::int16_t* output, std::int64_t count) {
  const QuantizeRule rule = packed.rule;
  if (cursor.table != nullptr || rule.biased || (rule.reciprocal && !rule.ties_to_even)) {
    return quantize_exactly(packed, cursor, input, output, count);
  }
  const auto to_even =
      rule.reciprocal ? quantize_ordinary<Tier, true, true> : quantize_ordinary<Tier, false, true>;
  const auto ordinary = rule.ties_to_even ? to_even : quantize_ordinary<Tier, false, false>;
  estimate_or_exact<Tier>(
      count,
      [&](std::int64_t first, std::int64_t size) {
        return ordinary(*cursor.values, input + first, output + first, size);
      },
      [&](std::int64_t first, std::int64_t size) {
        quantize_exactly(packed, cursor, input + first, output + first, size);
      });
}

template <class Tier>
QNPU_INLINE void quantize_packets(const PackedQuantize& packed, const ChannelCursor<Tier>& cursor,
                                  const float* input, std::int32_t* output, std::int64_t count) {
  quantize_exactly(packed, cursor, input, output, count);
}

template <class Tier, class Out, class Packed>
void quantize(const Packed& packed, const float* input, Out* output, Interval range) {
  walk_channels<Tier, Traits<Tier>::estimates_quotients>(
      packed.channels, input, output, range,
      [&](const ChannelCursor<Tier>& cursor, std::int64_t count, Out* to, const float* from)
          QNPU_INLINE_LAMBDA { quantize_packets(packed, cursor, from, to, count); });
}

template <class Tier, class In>
QNPU_INLINE Floats<Tier> dequantize_batch(const In* codes, Floats<Tier> scale,
                                          Int32s<Tier> zero_point) {
  if constexpr (sizeof(In) == 4) {
    using Wide = Doubles<Tier>;
    return (Wide(load(Tier{}, codes)) - Wide(zero_point)).to_floats() * scale;
  } else {
    return xsimd::to_float(load_as_int32(Tier{}, codes) - zero_point) * scale;
  }
}

/// For batches of 16 bytes, which widen a step at a time. A byte under the upper bits of 1.5 x 2^23
/// is a float that is so much more, so unpacking does the conversion too.
template <class Tier, bool BySlot, class In>
QNPU_INLINE void dequantize_by_unpacking(const ChannelCursor<Tier>& cursor, const In* input,
                                         float* output, std::int64_t count) {
  constexpr Tier tag;
  constexpr std::uint8_t flip = std::is_signed_v<In> ? 128 : 0;
  ChannelLanes<Tier> constants(cursor, BySlot);
  const Floats<Tier> origin(
      static_cast<float>((3 << 22) + flip + (BySlot ? 0 : cursor.values->zero_point)));
  for (std::int64_t done = 0; done < count; done += packet_of<Tier>, constants.next_packet()) {
    Bytes<Tier> halves[] = {load(tag, as_stored(input + done)) ^ Bytes<Tier>(flip),
                            Bytes<Tier>(std::uint8_t{0})};
    zip(tag, halves[0], halves[1]);
    QNPU_UNROLL
    for (int half = 0; half < 2; ++half) {
      Int16s<Tier> quarters[] = {reinterpret<std::int16_t>(halves[half]),
                                 Int16s<Tier>(std::int16_t{0x4b40})};
      zip(tag, quarters[0], quarters[1]);
      QNPU_UNROLL
      for (int i = 0; i < 2; ++i) {
        const std::int64_t at = 8 * half + 4 * i;
        const Int32s<Tier> bits = reinterpret<std::int32_t>(quarters[i]);
        const auto raised = reinterpret<float>(BySlot ? bits - constants.zero_point(at) : bits);
        times(tag, raised - origin, constants.scale(at)).store_unaligned(output + done + at);
      }
    }
  }
}

template <class Tier, bool Streams, bool BySlot, class In>
QNPU_NOINLINE void dequantize_packets(const ChannelCursor<Tier>& cursor, const In* input,
                                      float* output, std::int64_t count) {
  if constexpr (packet_of<Tier> == 16 && sizeof(In) == 1 && !Streams) {
    return dequantize_by_unpacking<Tier, BySlot>(cursor, input, output, count);
  }
  ChannelLanes<Tier> constants(cursor, BySlot);
  QNPU_UNROLL_BY(2)
  for (std::int64_t done = 0; done < count; done += packet_of<Tier>, constants.next_packet()) {
    QNPU_UNROLL_BY(4)
    for (std::int64_t i = 0; i < packet_of<Tier>; i += lanes_of<float, Tier>) {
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
  const bool by_slot = packed.table() != nullptr;
  const auto cached = by_slot ? dequantize_packets<Tier, false, true, In>
                              : dequantize_packets<Tier, false, false, In>;
  const auto streamed = by_slot ? dequantize_packets<Tier, true, true, In>
                                : dequantize_packets<Tier, true, false, In>;
  const auto kernel = [&](const ChannelCursor<Tier>& cursor, std::int64_t count, float* to,
                          const In* from) {
    // The stores are the whole cost. In a long run they start on a cache line, and its two edges
    // overlap them.
    constexpr std::int64_t edge = packet_of<Tier>;
    const auto address = reinterpret_cast<std::uintptr_t>(to);
    const auto skew = static_cast<std::int64_t>((0 - address) % memory_alignment / sizeof(float));
    if (count < tuning::elementwise::aligned_float_packets * edge || address % sizeof(float) != 0 ||
        (skew == 0 && !streams)) {
      return cached(cursor, from, to, count);
    }
    const std::int64_t last = count - edge;
    cached(cursor, from, to, edge);
    (streams ? streamed : cached)(cursor.after(skew), from + skew, to + skew, last);
    cached(cursor.after(last), from + last, to + last, edge);
  };
  walk_channels<Tier>(packed, input, output, range, kernel);
  if (streams) {
    finish_streams(Tier{});
  }
}

/// The codes less their zero points, saturated.
template <class Tier, class In>
QNPU_NOINLINE void centre_pass(const ChannelCursor<Tier>& cursor, const In* input,
                               std::int32_t* steps, std::int64_t count) {
  const ChannelLanes<Tier> constants(cursor);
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

template <class Tier>
QNPU_NOINLINE void add_zero_points_pass(const ChannelCursor<Tier>& cursor, std::int32_t* steps,
                                        std::int64_t count) {
  const ChannelLanes<Tier> constants(cursor);
  const Int32s<Tier> limit(65536);
  fill_batches<Tier>(steps, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    return clamped(load(Tier{}, steps + i), -limit, limit) + constants.output_zero_point(i);
  });
}

template <class Tier, class In, class Out>
void requantize(const PackedRequantize& packed, const In* input, Out* output, Interval range) {
  const auto exact = [&](const ChannelCursor<Tier>& cursor, std::int64_t count, Out* to,
                         const In* from) QNPU_NOINLINE {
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
      if constexpr (sizeof(Out) == 1) {
        if (packed.stage.form() == StageForm::floats && here.table == nullptr &&
            !packed.has_several_zero_points) {
          float_stage_pass<Tier>(packed.stage, here.values->multiplier, accumulators, to + done,
                                 size);
          continue;
        }
      }
      if (here.table != nullptr) {
        rescale_pass<Tier>(packed.stage, here.table->multipliers.from(here.slot), accumulators,
                           steps.values, size);
      } else {
        rescale_pass<Tier>(packed.stage, here.values->multiplier, accumulators, steps.values, size);
      }
      if (packed.has_several_zero_points) {
        add_zero_points_pass<Tier>(here, steps.values, size);
      }
      narrow_pass<Tier>(packed.stage.late_zero_point(), packed.output_bounds, steps.values,
                        to + done, size);
    }
  };
  const auto kernel = [&](const ChannelCursor<Tier>& cursor, std::int64_t count, Out* to,
                          const In* from) QNPU_INLINE_LAMBDA {
    if constexpr (sizeof(Out) == 1) {
      estimate_or_exact<Tier>(
          count,
          [&](std::int64_t first, std::int64_t size) {
            return run_estimates(cursor.after(first), packed.output_bounds, from + first,
                                 to + first, size, StopThere{});
          },
          [&](std::int64_t first, std::int64_t size) {
            exact(cursor.after(first), size, to + first, from + first);
          });
    } else {
      exact(cursor, count, to, from);
    }
  };
  walk_channels<Tier>(packed.channels, input, output, range, kernel);
}

}  // namespace qnpu::simd
