// The packed layouts that keep scales among the codes: Q4_0 and KleidiAI's.
#pragma once

#include <cstdint>

#include "qnpu/model/packed_layouts.hpp"

namespace qnpu::detail {

/// For each `nr` rows and each block there are the codes, `kr / 2` bytes
/// from each row in turn, with scales before or after them. Byte j of every 16 holds codes j and
/// j + 16. Q4_0 is the case of one row.
struct InterleavedRows {
  PackingKind kind;
  std::int64_t nr;
  std::int64_t piece;
  std::int64_t block;
  std::int64_t blocks;

  static constexpr InterleavedRows of(const PackedLayout& layout, std::int64_t inputs,
                                      std::int64_t group) {
    if (layout.kind == PackingKind::q4_0) {
      return {layout.kind, 1, 16, 32, inputs / 32};
    }
    const std::int64_t block =
        layout.kind == PackingKind::kleidiai_rows ? round_up(inputs, 32) : group;
    return {layout.kind, layout.nr, layout.kr / 2, block, divide_up(inputs, block)};
  }

  constexpr bool has_sums() const { return kind == PackingKind::kleidiai_rows; }
  constexpr std::uint8_t flip() const { return kind == PackingKind::q4_0 ? 0 : 0x88; }
  constexpr std::int64_t block_bytes() const { return nr * (block / 2 + (has_sums() ? 12 : 2)); }
  constexpr Shape shape(std::int64_t outputs) const {
    return {divide_up(outputs, nr), blocks * block_bytes()};
  }
  constexpr std::int64_t start(std::int64_t row, std::int64_t index) const {
    return (row / nr * blocks + index) * block_bytes();
  }
  constexpr std::int64_t scale_at(std::int64_t row, std::int64_t index) const {
    return start(row, index) + (has_sums() ? nr * (block / 2 + 4) + row % nr * 4 : row % nr * 2);
  }

  /// Calls `visit(byte's position, input of its lower code)`.
  template <class Visit>
  void for_each_byte(std::int64_t row, std::int64_t index, Visit visit) const {
    const std::int64_t first = start(row, index) + (has_sums() ? 0 : 2 * nr) + row % nr * piece;
    for (std::int64_t j = 0; j < block / 2; j += piece) {
      for (std::int64_t i = j; i < j + piece; ++i) {
        visit(first + j * nr + i - j, index * block + i + (i & -16));
      }
    }
  }
};

constexpr Status check_interleaving(const PackedLayout& layout) {
  if (layout.nr < 1 || layout.nr > 1024 || layout.kr < 2 || layout.kr > 32 || 32 % layout.kr != 0) {
    return invalid(
        layout.name,
        "nr is {} and kr is {}; nr must be from 1 to 1024, and kr even and a divisor of 32",
        layout.nr, layout.kr);
  }
  return {};
}

inline Result<Tensor> interleave_rows(const PackedLayout& layout, const GroupedWeights& weights) {
  QNPU_TRY(check_interleaving(layout));
  const std::int64_t inputs = weights.inputs();
  const InterleavedRows rows = InterleavedRows::of(layout, inputs, weights.group);
  QNPU_LET(packed, filled_bytes(rows.shape(weights.outputs()), 0));
  std::uint8_t* bytes = bytes_in(packed);
  for (std::int64_t row = 0; row < round_up(weights.outputs(), rows.nr); ++row) {
    const std::int64_t source = smaller(row, weights.outputs() - 1);
    const std::uint8_t* codes = bytes_in(weights.codes) + source * inputs;
    for (std::int64_t index = 0; index < rows.blocks; ++index) {
      std::int32_t sum = 0;
      rows.for_each_byte(row, index, [&](std::int64_t at, std::int64_t input) {
        const int low = input < inputs ? codes[input] : 8;
        const int high = input + 16 < inputs ? codes[input + 16] : 8;
        bytes[at] = static_cast<std::uint8_t>((low | high << 4) ^ rows.flip());
        sum += 16 * (low + high - 16);
      });
      const double scale =
          weights.scales.get(source * weights.groups() + index * rows.block / weights.group);
      std::uint8_t* place = bytes + rows.scale_at(row, index);
      write_value(rows.has_sums() ? DType::float32 : DType::float16, place, 0,
                  rows.has_sums() ? scale / 16 : scale);
      if (rows.has_sums()) {
        write_code(DType::int32, place - 4 * rows.nr, 0, sum);
      }
    }
  }
  return packed;
}

inline Result<GroupedWeights> separate_rows(const PackedLayout& layout, const Tensor& packed) {
  QNPU_TRY(check_interleaving(layout));
  const Shape& shape = packed.info().shape;
  const bool has_sums = layout.kind == PackingKind::kleidiai_rows;
  const std::int64_t nr = layout.kind == PackingKind::q4_0 ? 1 : layout.nr;
  const std::int64_t outputs = layout.outputs > 0 ? layout.outputs : shape[0] * nr;
  const std::int64_t row_bytes = packed.bytes() / round_up(outputs, nr);
  const std::int64_t group =
      layout.kind == PackingKind::kleidiai_blocks && layout.group > 0 ? layout.group : 32;
  const std::int64_t inputs = layout.inputs > 0 ? layout.inputs
                              : has_sums        ? 2 * (row_bytes - 12)
                                                : row_bytes / (group / 2 + 2) * group;
  if (inputs < 1 || group % 32 != 0 || (!has_sums && inputs % group != 0) ||
      InterleavedRows::of(layout, inputs, group).shape(outputs).elements() != packed.bytes()) {
    return invalid(layout.name, "{} bytes do not hold {} outputs in its blocks", packed.bytes(),
                   outputs);
  }
  const InterleavedRows rows = InterleavedRows::of(layout, inputs, group);
  QNPU_LET(codes, Tensor::allocate({DType::uint8, {outputs, inputs}}));
  QNPU_LET(zero_points, filled_bytes({outputs, rows.blocks}, 8));
  QNPU_LET(scales,
           Tensor::allocate({has_sums ? DType::float32 : DType::float16, {outputs, rows.blocks}}));
  const std::uint8_t* bytes = bytes_in(packed);
  for (std::int64_t row = 0; row < outputs; ++row) {
    for (std::int64_t index = 0; index < rows.blocks; ++index) {
      rows.for_each_byte(row, index, [&](std::int64_t at, std::int64_t input) {
        for (std::int64_t i = input; i < smaller(input + 17, inputs); i += 16) {
          bytes_in(codes)[row * inputs + i] =
              static_cast<std::uint8_t>((bytes[at] ^ rows.flip()) >> (i - input) / 4 & 15);
        }
      });
      const std::uint8_t* place = bytes + rows.scale_at(row, index);
      scales.set(row * rows.blocks + index,
                 read_value(scales.info().dtype, place, 0) * (has_sums ? 16 : 1));
      if (has_sums && !is_zero(read_value(DType::float32, place + 4 * nr, 0))) {
        return unsupported(layout.name, "output {} has a bias, which the other layouts cannot hold",
                           row);
      }
    }
  }
  return GroupedWeights{codes, zero_points, scales, has_sums ? inputs : group};
}

}  // namespace qnpu::detail
