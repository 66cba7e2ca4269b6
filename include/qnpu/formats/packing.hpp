// Where packed layouts put the codes of a matrix, and the 128x4 order of block scales.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "qnpu/core/integer.hpp"
#include "qnpu/core/shape.hpp"

namespace qnpu {

/// How a matrix of small codes lies in little-endian words, the first code in the lowest bits. The
/// last word of a row or column is filled up with zeros.
struct WordPacking {
  /// The axis whose neighbours share a word.
  int axis = 1;
  /// Whether the matrix of words is then transposed.
  bool is_transposed = false;
  int word_bytes = 4;
  /// Whether a word holds the even codes before the odd ones.
  bool has_evens_first = false;

  constexpr Shape words(std::int64_t rows, std::int64_t columns, int bits) const {
    (axis == 0 ? rows : columns) =
        detail::divide_up(axis == 0 ? rows : columns, 8 * word_bytes / bits);
    return is_transposed ? Shape{columns, rows} : Shape{rows, columns};
  }

  /// Calls `visit(word's bytes, first code, step to the next, count)` for each word, by position.
  /// It goes in squares, so that both sides stay in the cache.
  template <class Visit>
  void for_each_word(std::int64_t rows, std::int64_t columns, int bits, Visit visit) const {
    constexpr std::int64_t side = 16;
    const std::int64_t fields = 8 * word_bytes / bits;
    const Shape shape = words(rows, columns, bits);
    const std::int64_t high = shape[is_transposed ? 1 : 0];
    const std::int64_t wide = shape[is_transposed ? 0 : 1];
    for (std::int64_t top = 0; top < high; top += side) {
      for (std::int64_t column = 0; column < wide; ++column) {
        for (std::int64_t row = top; row < detail::smaller(top + side, high); ++row) {
          const std::int64_t word =
              (is_transposed ? column * high + row : row * wide + column) * word_bytes;
          if (axis == 0) {
            visit(word, row * fields * columns + column, columns,
                  detail::smaller(fields, rows - row * fields));
          } else {
            visit(word, row * columns + column * fields, 1,
                  detail::smaller(fields, columns - column * fields));
          }
        }
      }
    }
  }

  constexpr std::int64_t shift_of(std::int64_t field, int bits) const {
    return has_evens_first ? (field >> 1) * bits + (field & 1) * 4 * word_bytes : field * bits;
  }

  /// It stores `code + offset`. A negative sum spills into the higher fields, as in AutoGPTQ.
  void pack(const std::uint8_t* codes, std::int64_t rows, std::int64_t columns, int bits,
            int offset, std::uint8_t* packed) const {
    for_each_word(rows, columns, bits,
                  [&](std::int64_t at, std::int64_t first, std::int64_t step, std::int64_t count) {
                    std::uint32_t word = 0;
                    for (std::int64_t i = 0; i < count; ++i) {
                      word |= static_cast<std::uint32_t>(codes[first + i * step] + offset)
                              << shift_of(i, bits);
                    }
                    word_bytes == 1 ? void(packed[at] = static_cast<std::uint8_t>(word))
                                    : void(std::memcpy(packed + at, &word, 4));
                  });
  }

  /// The offset is taken off within the field's bits.
  void unpack(const std::uint8_t* packed, std::int64_t rows, std::int64_t columns, int bits,
              int offset, std::uint8_t* codes) const {
    for_each_word(rows, columns, bits,
                  [&](std::int64_t at, std::int64_t first, std::int64_t step, std::int64_t count) {
                    std::uint32_t word = packed[at];
                    if (word_bytes != 1) {
                      std::memcpy(&word, packed + at, 4);
                    }
                    for (std::int64_t i = 0; i < count; ++i) {
                      codes[first + i * step] = static_cast<std::uint8_t>(
                          ((word >> shift_of(i, bits)) - static_cast<std::uint32_t>(offset)) &
                          ((1U << bits) - 1));
                    }
                  });
  }
};

/// The order in which tensor cores read a matrix of one-byte scales: in tiles of 128 by 4.
struct Swizzle128x4 {
  std::int64_t rows = 0;
  std::int64_t columns = 0;

  /// With the padding.
  constexpr std::int64_t bytes() const {
    return detail::round_up(rows, 128) * detail::round_up(columns, 4);
  }

  constexpr std::int64_t position(std::int64_t row, std::int64_t column) const {
    return 512 * (row / 128 * detail::divide_up(columns, 4) + column / 4) + 16 * (row % 32) +
           4 * (row / 32 % 4) + column % 4;
  }

  /// The padding becomes zeros.
  void apply(const std::uint8_t* scales, std::uint8_t* swizzled) const {
    std::fill_n(swizzled, bytes(), std::uint8_t{0});
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        swizzled[position(row, column)] = scales[row * columns + column];
      }
    }
  }

  void undo(const std::uint8_t* swizzled, std::uint8_t* scales) const {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        scales[row * columns + column] = swizzled[position(row, column)];
      }
    }
  }
};

}  // namespace qnpu
