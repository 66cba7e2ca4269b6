// One step of a tile whose weights or inputs are split, as run_split.hpp says.
//
// Its speed is set by the number of its instructions, loads included, and by their order. Like
// instructions go together, four at a time, which is a twentieth faster than the compiler's order.
// Eight sums then leave too few registers for the weights. The source says which are read again for
// each row, since the compiler would spill a sum instead.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "qnpu/simd/batch.hpp"

namespace qnpu::simd::gemm {

/// Adds to each lane of `sums[i]` four products: of `magnitudes_at(i)`, and of the int8
/// `flipped_at(i)`, which are inverted where the other factor is negative.
template <class Tier, int Count, class FlippedAt, class MagnitudesAt>
QNPU_INLINE void dot_split(DotSums<Tier>* sums, FlippedAt flipped_at, MagnitudesAt magnitudes_at) {
  constexpr Tier tag;
  Int8s<Tier> codes[Count];
  Int16s<Tier> pairs[Count];
  Int32s<Tier> products[Count];
  for_each_register<Count>([&](int i) QNPU_INLINE_LAMBDA {
    codes[i] = in_turn(reinterpret<std::int8_t>(flipped_at(i)));
  });
  for_each_register<Count>([&](int i) QNPU_INLINE_LAMBDA {
    pairs[i] = in_turn(dot_byte_pairs(tag, codes[i], magnitudes_at(i)));
  });
  for_each_register<Count>([&](int i) QNPU_INLINE_LAMBDA {
    products[i] = in_turn(dot_int16_pairs(tag, pairs[i], Int16s<Tier>(1)));
  });
  for_each_register<Count>(
      [&](int i) QNPU_INLINE_LAMBDA { sums[i] = sums[i] + dot_sums(tag, products[i]); });
}

/// A batch for each column, `offset_of(column)` bytes after `weights`. The first `Reread` ones are
/// loaded at each use, and the others once.
template <class Tier, int Columns, int Reread, class OffsetOf>
QNPU_INLINE auto column_batches(const std::uint8_t*& weights, OffsetOf offset_of) {
  std::array<Bytes<Tier>, Columns> held;
  for_each_register<Columns - Reread>([&](int i) QNPU_INLINE_LAMBDA {
    const int column = Reread + i;
    held[static_cast<std::size_t>(column)] = in_register(load(Tier{}, weights + offset_of(column)));
  });
  return [&weights, offset_of, held](int column) QNPU_INLINE_LAMBDA {
    if (column >= Reread) {
      return held[static_cast<std::size_t>(column)];
    }
    weights = hidden(weights);
    return load(Tier{}, weights + offset_of(column));
  };
}

/// `sums` are [row][column]. A column's magnitudes lie `column_bytes` after those before, and its
/// signs `signs_offset` after them.
template <class Tier, int Rows, int Columns, class CodesAt>
QNPU_INLINE void dot_split_weights(DotSums<Tier>* sums, CodesAt codes_at,
                                   const std::uint8_t*& weights, std::int64_t column_bytes,
                                   std::int64_t signs_offset) {
  constexpr int count = Rows * Columns;
  constexpr int together = count % 4 == 0 ? 4 : Columns;
  const auto magnitudes_at = column_batches<Tier, Columns, 0>(
      weights, [=](int column) QNPU_INLINE_LAMBDA { return column * column_bytes; });
  constexpr int reread = Rows == 1 ? Columns : (count == 8 ? Columns - 1 : 0);
  const auto signs_at = column_batches<Tier, Columns, reread>(
      weights, [=](int column) QNPU_INLINE_LAMBDA { return column * column_bytes + signs_offset; });
  for_each_register<count / together>([&](int group) QNPU_INLINE_LAMBDA {
    dot_split<Tier, together>(
        sums + group * together,
        [&](int i) QNPU_INLINE_LAMBDA {
          return codes_at((group * together + i) / Columns) ^ signs_at(i % Columns);
        },
        [&](int i) QNPU_INLINE_LAMBDA { return magnitudes_at(i % Columns); });
  });
}

/// `split_at(row, offset)` is a row's magnitudes, or at `signs_offset` its signs. A column's
/// weights lie at `offset_of(column)`.
template <class Tier, int Rows, int Columns, class SplitAt, class OffsetOf>
QNPU_INLINE void dot_split_inputs(DotSums<Tier>* sums, SplitAt split_at, std::int64_t signs_offset,
                                  const std::uint8_t*& weights, OffsetOf offset_of) {
  constexpr int reread = Rows == 1 ? Columns : (Columns == 4 ? 2 : 0);
  const auto weights_at = column_batches<Tier, Columns, reread>(weights, offset_of);
  for_each_register<Rows>([&](int row) QNPU_INLINE_LAMBDA {
    const Bytes<Tier> magnitudes = split_at(row, 0);
    const Bytes<Tier> signs = split_at(row, signs_offset);
    dot_split<Tier, Columns>(
        sums + row * Columns, [&](int i) QNPU_INLINE_LAMBDA { return weights_at(i) ^ signs; },
        [&](int) QNPU_INLINE_LAMBDA { return magnitudes; });
  });
}

}  // namespace qnpu::simd::gemm
