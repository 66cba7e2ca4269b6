// The vector kernels of softmax.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "qnpu/kernels/common/byte_map.hpp"
#include "qnpu/kernels/softmax/job.hpp"
#include "qnpu/kernels/softmax/run_estimate.hpp"
#include "qnpu/kernels/softmax/run_fixed_point.hpp"
#include "qnpu/simd/packets.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd {

template <class Tier>
void exponentiate(std::int32_t* values) {
  fill_batches<Tier>(values, 256, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    return exp_of_negative(Tier{}, load(Tier{}, values + i));
  });
}

template <class Vector>
QNPU_INLINE auto largest_lane(Vector batch) {
  auto largest = detail::lowest<typename Vector::value_type>;
  for (const auto lane : Spilled(batch).lane) {
    largest = detail::larger(largest, lane);
  }
  return largest;
}

template <class Tier, class In>
QNPU_INLINE In largest_code(const In* codes, std::int64_t count) {
  constexpr std::int64_t lanes = lanes_of<In, Tier>;
  if (count < lanes) {
    In largest = detail::lowest<In>;
    for (std::int64_t i = 0; i < count; ++i) {
      largest = detail::larger(largest, codes[i]);
    }
    return largest;
  }
  Batch<In, Tier> batch = load(Tier{}, codes + count - lanes);
  for (std::int64_t i = 0; i + lanes < count; i += lanes) {
    batch = larger(batch, load(Tier{}, codes + i));
  }
  return largest_lane(batch);
}

/// An 8-bit row's sum has 12 integer bits.
template <class Unsigned>
QNPU_INLINE Unsigned term_of(Unsigned power) {
  return (power + 2048) >> 12;
}

/// Writes the powers of up to a block of codes, and returns what they add to the sum. For int16 it
/// may overwrite up to a packet after them.
template <class Tier, class In>
QNPU_INLINE std::int64_t powers_pass(const PackedSoftmax& packed, const In* codes, In largest,
                                     std::int32_t* powers, std::int64_t count) {
  std::uint32_t sum = 0;
  if constexpr (sizeof(In) == 1) {
    const std::int32_t* table = packed.powers;
    const std::int64_t first = 255 - largest;
    QNPU_UNROLL_BY(4)
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int32_t power = table[first + codes[i]];
      powers[i] = power;
      sum += term_of(static_cast<std::uint32_t>(power));
    }
  } else {
    constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
    const Int32s<Tier> top(largest);
    fill_batches<Tier>(powers, count, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      const auto* first = codes + i;
      return load_as_int32(Tier{}, i + lanes <= count
                                       ? first
                                       : PaddedPacket<Tier, In>(first, count - i).elements) -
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

/// A block, and room for the batch or packet that overhangs it.
struct alignas(memory_alignment) SoftmaxBlock {
  static constexpr std::int64_t size = 1024;
  std::int32_t values[size + 4 * most_lanes];
};

template <class Tier, class In, class Out>
QNPU_INLINE void write_shares(const PackedSoftmax& packed, const std::int32_t* steps, Out* output,
                              std::int64_t count) {
  const std::int32_t zero_point = sizeof(In) == 1 ? packed.bounds.low : 0;
  const auto kernel = [&](std::int64_t, std::int64_t size, Out* to, const std::int32_t* from) {
    narrow_pass<Tier>(zero_point, packed.bounds, from, to, size);
  };
  for_whole_packets<Tier>(count, 0, kernel, output, steps);
}

/// As many rows as fill a block go through each pass together, so that their work overlaps.
inline constexpr std::int64_t most_short_rows = 64;

/// Writes the powers of some short rows of bytes, and their sums. `readable` codes lie from the
/// first on.
template <class Tier, class In>
QNPU_INLINE void look_up_rows(const PackedSoftmax& packed, const In* codes, std::int64_t rows,
                              std::int64_t readable, std::int32_t* powers, std::uint32_t* sums) {
  constexpr std::int64_t lanes = lanes_of<In, Tier>;
  const std::int64_t depth = packed.depth;
  const auto caps = batch_from<In, Tier>([&](std::size_t i) {
    return static_cast<std::int64_t>(i) < depth ? detail::highest<In> : detail::lowest<In>;
  });
  const std::int32_t* tables[most_short_rows];
  for (std::int64_t row = 0; row < rows; ++row) {
    const In* first = codes + row * depth;
    const bool in_one_batch = depth > 4 && depth < lanes && row * depth + lanes <= readable;
    tables[row] = packed.powers + 255 -
                  (in_one_batch ? largest_lane(smaller(load(Tier{}, first), caps))
                                : largest_code<Tier>(first, depth));
  }
  for (std::int64_t row = 0; row < rows; ++row, codes += depth, powers += depth) {
    const std::int32_t* table = tables[row];
    // Stores bound this loop, so each takes four powers.
    using Four = VectorOf<std::uint32_t, 4>::Type;
    const auto power = [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      return static_cast<std::uint32_t>(table[codes[i]]);
    };
    Four terms = {};
    std::int64_t at = 0;
    for (; at + 4 <= depth; at += 4) {
      const Four four = {power(at), power(at + 1), power(at + 2), power(at + 3)};
      std::memcpy(powers + at, &four, sizeof(four));
      terms += term_of(four);
    }
    std::uint32_t sum = terms[0] + terms[1] + terms[2] + terms[3];
    for (; at < depth; ++at) {
      const std::uint32_t one = hidden(power(at));
      powers[at] = static_cast<std::int32_t>(one);
      sum += term_of(one);
    }
    sums[row] = sum;
  }
}

/// Powers to steps, for short rows of bytes whose outputs have `bits` bits.
template <class Tier>
QNPU_INLINE void share_rows(const std::int32_t* powers, const std::uint32_t* sums,
                            std::int64_t rows, std::int64_t depth, int bits, std::int32_t* steps) {
  using Lanes = Int32s<Tier>;
  constexpr Tier tag;
  std::int32_t inverses[most_short_rows + most_lanes];
  std::int32_t shifts[most_short_rows];
  for (std::int64_t row = 0; row < rows; ++row) {
    const int length = detail::bit_length(sums[row]);
    inverses[row] = static_cast<std::int32_t>(sums[row] << (31 - length));
    shifts[row] = length + 10 - bits;
  }
  Lanes(1 << 30).store_unaligned(inverses + rows);
  fill_batches<Tier>(inverses, rows, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    return half_over(tag, load(tag, inverses + i));
  });
  // The first rounding's half goes into the product, and the second's into its high word.
  const Int64s<Tier> first_half(std::int64_t{1} << 30);
  for (std::int64_t row = 0; row < rows; ++row, powers += depth, steps += depth) {
    const Lanes inverse(inverses[row]);
    const std::int32_t shift = shifts[row];
    const Lanes second_half(1 << (shift - 1));
    fill_batches<Tier>(steps, depth, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      const Lanes high = multiply_high_unsigned(tag, load(tag, powers + i), inverse,
                                                WideLanes<Tier>{first_half, first_half});
      return shift_right_all(tag, high + second_half, shift);
    });
  }
}

/// The steps of some short rows of int16.
template <class Tier>
QNPU_INLINE void share_int16_rows(const PackedSoftmax& packed, const std::int16_t* codes,
                                  std::int64_t rows, std::int32_t* powers, std::int32_t* steps) {
  const std::int64_t depth = packed.depth;
  std::int64_t sums[most_short_rows];
  PackedMultiplier reciprocals[most_short_rows];
  for (std::int64_t row = 0; row < rows; ++row, codes += depth) {
    sums[row] = powers_pass<Tier>(packed, codes, largest_code<Tier>(codes, depth),
                                  powers + row * depth, depth);
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    reciprocals[row] = packed.reciprocal(sums[row], packed.context);
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    share_pass<Tier>(reciprocals[row], powers + row * depth, steps + row * depth, depth);
  }
}

template <class Tier, class In, class Out>
QNPU_NOINLINE void softmax_short_rows(const PackedSoftmax& packed, const In* input, Out* output,
                                      std::int64_t rows) {
  const std::int64_t depth = packed.depth;
  const std::int64_t at_once = detail::smaller(SoftmaxBlock::size / depth, most_short_rows);
  SoftmaxBlock powers;
  SoftmaxBlock steps;
  for (std::int64_t first = 0; first < rows; first += at_once) {
    const std::int64_t count = detail::smaller(rows - first, at_once);
    const In* codes = input + first * depth;
    // The last row's batches overhang it.
    Int32s<Tier>(0).store_unaligned(powers.values + count * depth);
    if constexpr (sizeof(In) == 1) {
      std::uint32_t sums[most_short_rows];
      look_up_rows<Tier>(packed, codes, count, (rows - first) * depth, powers.values, sums);
      share_rows<Tier>(powers.values, sums, count, depth, 8 * sizeof(Out), steps.values);
    } else {
      share_int16_rows<Tier>(packed, codes, count, powers.values, steps.values);
    }
    write_shares<Tier, In>(packed, steps.values, output + first * depth, count * depth);
  }
}

/// Writes as many of the first rows as suit an estimate, and returns how many.
template <class Tier, class In>
std::int64_t softmax_by_estimates(const PackedSoftmax& packed, const In* input,
                                  std::uint8_t* output, std::int64_t rows) {
  using Rows = EstimatedRows<Tier>;
  const std::int64_t depth = packed.depth;
  const std::int64_t whole = rows - rows % Rows::lanes;
  if (depth < 4 || depth > Rows::most_depth ||
      whole * depth < tuning::elementwise::least_estimated_codes) {
    return 0;
  }
  const Rows estimated(packed);
  if (!estimated.is_bounded(packed)) {
    return 0;
  }
  estimated.run(input, output, whole,
                [&](const In* codes, std::uint8_t* outputs, std::int64_t count) {
                  softmax_short_rows<Tier>(packed, codes, outputs, count);
                });
  return whole;
}

/// From bytes to bytes, a long row is a table: that of the 256 powers which it can hold.
template <class Tier, class In>
void softmax_by_table(const PackedSoftmax& packed, const In* input, std::uint8_t* output) {
  const std::int32_t* powers = packed.powers;
  const std::int64_t first = 255 - largest_code<Tier>(input, packed.depth);
  std::uint32_t terms[256];
  for (int i = 0; i < 256; ++i) {
    terms[i] = term_of(static_cast<std::uint32_t>(powers[i]));
  }
  std::int64_t sum = 0;
  QNPU_UNROLL_BY(4)
  for (std::int64_t i = 0; i < packed.depth; ++i) {
    sum += terms[first + input[i]];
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
  // Four lanes hold too little of the table.
  if constexpr (in_bytes && lanes_of<float, Tier> >= 8) {
    rows.begin += softmax_by_estimates<Tier>(packed, input + rows.begin * depth,
                                             output + rows.begin * depth, rows.size());
  }
  if (depth <= (in_bytes ? tuning::elementwise::longest_short_row : SoftmaxBlock::size)) {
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
