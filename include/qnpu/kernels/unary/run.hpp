// The vector kernels of the unary operators: mirrored tables, rescales with a slope a sign, and
// int16 curves.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/kernels/common/run_quantize.hpp"
#include "qnpu/kernels/unary/job.hpp"
#include "qnpu/simd/packets.hpp"

namespace qnpu::simd {

/// `Reverses` counts steps downward, so that from a centre of at least 0 they never reach -128.
template <class Tier, int Quarters, bool Flips, bool Reverses = false>
QNPU_NOINLINE void look_up_mirrored(const MirroredTable& table, const std::uint8_t* input,
                                    std::uint8_t* output, std::int64_t count) {
  const ByteTable<Tier, Quarters> lower(table.lower);
  const Bytes<Tier> flip(Flips ? 128 : 0);
  const Int8s<Tier> centre(table.centre);
  const Int8s<Tier> sum(table.sum);
  const auto values = [&](std::int64_t at) QNPU_INLINE_LAMBDA {
    const auto codes = reinterpret<std::int8_t>(load(Tier{}, input + at) ^ flip);
    const Int8s<Tier> steps = Reverses ? xsimd::ssub(centre, codes) : xsimd::ssub(codes, centre);
    const auto distances = reinterpret<std::uint8_t>(xsimd::abs(steps));
    const auto below = reinterpret<std::int8_t>(
        lower(Quarters == 1 ? smaller(distances, Bytes<Tier>(63)) : distances));
    const Int8s<Tier> above = xsimd::ssub(sum, below);
    const Int8s<Tier> mirrored =
        select_by_sign(Tier{}, steps, Reverses ? above : below, Reverses ? below : above);
    return reinterpret<std::uint8_t>(mirrored) ^ flip;
  };
  write_packets<Tier>(count, values, output, input);
}

template <class Tier, bool Flips>
QNPU_INLINE auto mirrored_kernel_for(const MirroredTable& table) {
  if (table.quarters == 1) {
    return look_up_mirrored<Tier, 1, Flips>;
  }
  return table.centre < 0 ? look_up_mirrored<Tier, 2, Flips>
                          : look_up_mirrored<Tier, 2, Flips, true>;
}

template <class Tier>
bool map_mirrored([[maybe_unused]] const MirroredTable& table,
                  [[maybe_unused]] const std::uint8_t* input, [[maybe_unused]] std::uint8_t* output,
                  [[maybe_unused]] std::int64_t count) {
  constexpr bool pays = ByteTable<Tier>::cost == LookupCost::per_quarter;
  if constexpr (pays) {
    const auto look_up = table.flip != 0 ? mirrored_kernel_for<Tier, true>(table)
                                         : mirrored_kernel_for<Tier, false>(table);
    const auto kernel = [&](std::int64_t, std::int64_t size, std::uint8_t* to,
                            const std::uint8_t* from) { look_up(table, from, to, size); };
    for_whole_packets<Tier>(count, 0, kernel, output, input);
  }
  return pays;
}

/// Calls `block(size, output, input)` on whole packets, up to `block_size` elements at a time.
template <class Tier, class In, class Out, class Block>
QNPU_INLINE void for_each_block(const In* input, Out* output, std::int64_t count, Block block) {
  const auto kernel = [&](std::int64_t, std::int64_t size, Out* to, const In* from) QNPU_NOINLINE {
    for (std::int64_t done = 0; done < size; done += block_size) {
      block(detail::smaller(size - done, block_size), to + done, from + done);
    }
  };
  for_whole_packets<Tier>(count, 0, kernel, output, input);
}

template <class Tier, class In, class Out>
void rescale_by_sign(const PackedSlopes& slopes, const In* input, Out* output, std::int64_t count) {
  const Int32s<Tier> zero_point(slopes.zero_point);
  const auto block = [&](std::int64_t size, Out* to, const In* from) {
    const auto centred = [&](std::int64_t i)
                             QNPU_INLINE_LAMBDA { return load_codes<Tier>(from + i) - zero_point; };
    const auto rescale = [&](const PackedSlopes::Side& side, std::int32_t* steps) {
      const Int32s<Tier> negates(side.sign < 0 ? -1 : 0);
      fill_batches<Tier>(steps, size, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
        return (centred(i) ^ negates) - negates;
      });
      rescale_pass<Tier>(side.stage, side.multiplier, steps, steps, size);
    };
    Int32Block steps;
    rescale(slopes.positive, steps.values);
    if (slopes.has_two_slopes) {
      Int32Block negative;
      rescale(slopes.negative, negative.values);
      fill_batches<Tier>(steps.values, size, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
        return select_by_sign(Tier{}, centred(i), load(Tier{}, negative.values + i),
                              load(Tier{}, steps.values + i));
      });
    }
    const PackedStage& stage = slopes.positive.stage;
    narrow_pass<Tier>(stage.late_zero_point(), stage.stage().bounds, steps.values, to, size);
  };
  for_each_block<Tier>(input, output, count, block);
}

/// TFLite's int16 sigmoid and tanh, from positions to steps.
template <class Tier>
QNPU_INLINE void interpolate_pass(const PackedCurve& curve, std::int32_t* values,
                                  std::int64_t count) {
  constexpr Tier tag;
  const int bits = curve.is_tanh ? 8 : 9;
  const Int32s<Tier> end(255 << bits);
  const auto distance = [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    return smaller(magnitudes(tag, load(tag, values + i)), end);
  };
  // Each lane gets its two knots, the first in its lower half. Past the last, the curve is flat.
  Int32Block pairs;
  fill_batches<Tier>(pairs.values, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    return smaller(shift_right_all(tag, distance(i), bits), Int32s<Tier>(254));
  });
  const std::uint16_t* knots = curve.knots;
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(pairs.values + i, knots + pairs.values[i], sizeof(std::int32_t));
    // Keeps the compiler from making this a gather instruction, which QEMU 7.2 can get wrong.
    detail::keep_loop_scalar();
  }
  const Int32s<Tier> beyond(curve.is_tanh ? -1 : ~0x10001);
  const int dropped = curve.is_tanh ? 8 : 10;
  const Int32s<Tier> middle(curve.is_tanh ? 32768 : 0);
  const Int32s<Tier> mirror(curve.is_tanh ? 0 : 32768);
  const Int32s<Tier> lower(0xffff);
  fill_batches<Tier>(values, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    const Int32s<Tier> pair =
        select_by_sign(tag, distance(i) - end, load(tag, pairs.values + i), beyond);
    const Int32s<Tier> rise = ((pair >> 16) & lower) - (pair & lower);
    const Int32s<Tier> height = shift_left_all(tag, pair & lower, bits) +
                                rise * (distance(i) & Int32s<Tier>((1 << bits) - 1));
    const Int32s<Tier> steps =
        shift_right_all(tag, height + Int32s<Tier>(1 << (dropped - 1)), dropped) - middle;
    return select_by_sign(tag, load(tag, values + i), mirror - steps, steps);
  });
}

template <class Tier, class Out>
void follow_curve(const PackedCurve& curve, const std::int16_t* input, Out* output,
                  std::int64_t count) {
  constexpr Tier tag;
  for_each_block<Tier>(
      input, output, count, [&](std::int64_t size, Out* to, const std::int16_t* from) {
        const Int32s<Tier> zero_point(curve.zero_point);
        const auto centred = [&](std::int64_t i) QNPU_INLINE_LAMBDA {
          return load_as_int32(tag, from + i) - zero_point;
        };
        Int32Block steps;
        if (curve.knots != nullptr) {
          fill_batches<Tier>(steps.values, size, centred);
          rescale_pass<Tier>(curve.stage, curve.multiplier, steps.values, steps.values, size);
          interpolate_pass<Tier>(curve, steps.values, size);
          return narrow_pass<Tier>(curve.output.zero_point, curve.output.bounds, steps.values, to,
                                   size);
        }
        fill_batches<Tier>(steps.values, size, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
          const Floats<Tier> product =
              times(tag, xsimd::to_float(centred(i)), Floats<Tier>(curve.scale));
          return quantize_batch(tag, plus(tag, product, Floats<Tier>(curve.offset)),
                                Floats<Tier>(curve.output_scale),
                                Int32s<Tier>(curve.output.zero_point), curve.rule);
        });
        narrow_pass<Tier>(0, curve.output.bounds, steps.values, to, size);
      });
}

}  // namespace qnpu::simd
