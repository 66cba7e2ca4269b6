// The vector kernels of softmax.
#pragma once

#include <cstdint>
#include <type_traits>

#include "qnpu/simd/byte_map_kernels.hpp"
#include "qnpu/simd/softmax.hpp"

namespace qnpu::simd {

template <class Tier, class In>
QNPU_INLINE In largest_code(const In* codes, std::int64_t count) {
  constexpr std::int64_t lanes = lanes_of<In, Tier>;
  In largest = detail::lowest<In>;
  if (count < lanes) {
    for (std::int64_t i = 0; i < count; ++i) {
      largest = detail::larger(largest, codes[i]);
    }
    return largest;
  }
  Batch<In, Tier> batch = load(Tier{}, codes + count - lanes);
  for (std::int64_t i = 0; i + lanes < count; i += lanes) {
    batch = larger(batch, load(Tier{}, codes + i));
  }
  for (const In lane : Spilled(batch).lane) {
    largest = detail::larger(largest, lane);
  }
  return largest;
}

/// An 8-bit row's sum has 12 integer bits.
template <class Tier>
QNPU_INLINE std::uint32_t term_of(std::int32_t power) {
  return (static_cast<std::uint32_t>(power) + 2048) >> 12;
}

/// Writes the powers of up to a block of codes, and returns what they add to the sum. For int16 it
/// may overwrite up to a group after them.
template <class Tier, class In>
QNPU_INLINE std::int64_t powers_pass(const PackedSoftmax& packed, const In* codes, In largest,
                                     std::int32_t* powers, std::int64_t count) {
  std::uint32_t sum = 0;
  if constexpr (sizeof(In) == 1) {
    const std::int32_t* table = packed.powers;
    const std::int64_t first = 255 - largest;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int32_t power = table[first + codes[i]];
      powers[i] = power;
      sum += term_of<Tier>(power);
    }
  } else {
    constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
    const Int32s<Tier> top(largest);
    fill_batches<Tier>(powers, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      const auto* first = codes + i;
      return load_as_int32(Tier{}, i + lanes <= count
                                       ? first
                                       : PaddedGroup<Tier, In>(first, count - i).elements) -
             top;
    });
    rescale_pass<Tier>(packed.stage, packed.multiplier, powers, powers, count);
    const std::int16_t* knots = packed.knots;
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int32_t position = detail::larger(powers[i], -65535) + 65535;
      const std::int16_t* knot = knots + (position >> 7);
      powers[i] = knot[0] + (((knot[1] - knot[0]) * (position & 127) + 64) >> 7);
      sum += static_cast<std::uint32_t>(powers[i]);
    }
  }
  return sum;
}

/// Powers to steps, in whole batches. int16 powers are raised so that the result is a high word.
template <class Tier>
QNPU_INLINE void share_pass(const PackedMultiplier& reciprocal, const std::int32_t* powers,
                            std::int32_t* steps, std::int64_t count) {
  const Multipliers<Tier> lanes(reciprocal);
  fill_batches<Tier>(steps, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    const Int32s<Tier> raised = shift_left_all(Tier{}, load(Tier{}, powers + i), reciprocal.lift);
    const auto high = multiply_high_unsigned(Tier{}, raised, lanes.factor, lanes.bias);
    return shift_right_all(Tier{}, high, reciprocal.shift);
  });
}

/// A block, and room for the batch or group that overhangs it.
struct alignas(memory_alignment) SoftmaxBlock {
  static constexpr std::int64_t size = 1024;
  std::int32_t values[size + 4 * most_lanes];
};

template <class Tier, class In, class Out>
QNPU_INLINE void write_shares(const PackedSoftmax& packed, const std::int32_t* steps, Out* output,
                              std::int64_t count) {
  const std::int32_t zero_point = sizeof(In) == 1 ? packed.bounds.low : 0;
  const auto kernel = [&](std::int64_t, std::int64_t size, Out* to, const std::int32_t* from) {
    finish_pass<Tier>(zero_point, packed.bounds, from, to, size);
  };
  for_whole_groups<Tier>(count, 0, kernel, output, steps);
}

/// As many rows as fill a block, one pass after the other, so that their reciprocals overlap.
template <class Tier, class In, class Out>
void softmax_short_rows(const PackedSoftmax& packed, const In* input, Out* output,
                        std::int64_t rows) {
  constexpr std::int64_t most_rows = 64;
  const std::int64_t depth = packed.depth;
  const std::int64_t at_once = detail::smaller(SoftmaxBlock::size / depth, most_rows);
  SoftmaxBlock powers;
  SoftmaxBlock steps;
  std::int64_t sums[most_rows];
  PackedMultiplier reciprocals[most_rows];
  for (std::int64_t first = 0; first < rows; first += at_once) {
    const std::int64_t count = detail::smaller(rows - first, at_once);
    for (std::int64_t row = 0; row < count; ++row) {
      const In* codes = input + (first + row) * depth;
      sums[row] = powers_pass<Tier>(packed, codes, largest_code<Tier>(codes, depth),
                                    powers.values + row * depth, depth);
    }
    Int32s<Tier>(0).store_unaligned(powers.values + count * depth);
    for (std::int64_t row = 0; row < count; ++row) {
      reciprocals[row] = packed.reciprocal(sums[row], packed.context);
    }
    for (std::int64_t row = 0; row < count; ++row) {
      share_pass<Tier>(reciprocals[row], powers.values + row * depth, steps.values + row * depth,
                       depth);
    }
    write_shares<Tier, In>(packed, steps.values, output + first * depth, count * depth);
  }
}

/// From bytes to bytes, a long row is a table: that of the 256 powers which it can hold.
template <class Tier, class In>
void softmax_by_table(const PackedSoftmax& packed, const In* input, std::uint8_t* output) {
  const std::int32_t* powers = packed.powers;
  const std::int64_t first = 255 - largest_code<Tier>(input, packed.depth);
  std::int64_t sum = 0;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < packed.depth; ++i) {
    sum += term_of<Tier>(powers[first + input[i]]);
  }
  const PackedMultiplier reciprocal = packed.reciprocal(sum, packed.context);
  Int32Block steps;
  // The bytes from 128 up are int8's negative codes.
  share_pass<Tier>(reciprocal, powers + first, steps.values, 128);
  share_pass<Tier>(reciprocal, powers + first + static_cast<In>(128), steps.values + 128, 128);
  ByteMap map;
  write_shares<Tier, In>(packed, steps.values, map.table, 256);
  map_bytes<Tier>(map, reinterpret_cast<const std::uint8_t*>(input), output, packed.depth);
}

/// The powers of a row that is longer than a block are looked up twice.
template <class Tier, class In, class Out>
void softmax_long_row(const PackedSoftmax& packed, const In* input, Out* output) {
  const In largest = largest_code<Tier>(input, packed.depth);
  SoftmaxBlock block = {};
  const auto for_each_block = [&](auto visit) {
    for (std::int64_t first = 0; first < packed.depth; first += SoftmaxBlock::size) {
      const std::int64_t count = detail::smaller(packed.depth - first, SoftmaxBlock::size);
      visit(first, count, powers_pass<Tier>(packed, input + first, largest, block.values, count));
    }
  };
  std::int64_t sum = 0;
  for_each_block([&](std::int64_t, std::int64_t, std::int64_t terms) { sum += terms; });
  const PackedMultiplier reciprocal = packed.reciprocal(sum, packed.context);
  for_each_block([&](std::int64_t first, std::int64_t count, std::int64_t) {
    share_pass<Tier>(reciprocal, block.values, block.values, count);
    write_shares<Tier, In>(packed, block.values, output + first, count);
  });
}

template <class Tier, class In, class Out>
void softmax(const PackedSoftmax& packed, const In* input, Out* output, Interval rows) {
  constexpr bool in_bytes = sizeof(In) == 1 && sizeof(Out) == 1;
  const std::int64_t depth = packed.depth;
  if (depth <= (in_bytes ? 512 : SoftmaxBlock::size)) {
    softmax_short_rows<Tier>(packed, input + rows.begin * depth, output + rows.begin * depth,
                             rows.size());
    return;
  }
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    if constexpr (in_bytes) {
      softmax_by_table<Tier>(packed, input + row * depth, output + row * depth);
    } else {
      softmax_long_row<Tier>(packed, input + row * depth, output + row * depth);
    }
  }
}

}  // namespace qnpu::simd
