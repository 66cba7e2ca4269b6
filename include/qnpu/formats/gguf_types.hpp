// The block types of GGUF files: where their fields lie, and how their scales are chosen.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/core/compiler.hpp"

namespace qnpu {

/// Some bits of each code of a block. Consecutive elements go to `run` consecutive bytes, then to
/// the next higher field of the same bytes, and on to the next bytes when those are full.
struct BitPlane {
  int offset = 0;
  int bits = 0;
  int run = 1;

  constexpr int byte_of(int element) const {
    return offset + element / (run * 8 / bits) * run + element % run;
  }
  constexpr int shift_of(int element) const { return element / run * bits % 8; }
};

enum class GgufMethod : std::uint8_t {
  magnitude,     ///< the largest magnitude maps to 127
  extreme,       ///< the element of largest magnitude maps to the lowest code
  range,         ///< the least and the greatest element map to the ends of the codes
  power_of_two,  ///< as in MX
  range_search,  ///< trial ranges, each followed by a least-squares fit
  scale_search,  ///< trial scales, likewise
  code_descent,  ///< one code at a time is moved while the error falls
  table_search,  ///< trial scales for a table of values
};

/// How the integer scales and minima of the sub-blocks are stored.
enum class SubScales : std::uint8_t { none, nibble_pairs, six_bit_pairs, six_bits, bytes };

struct GgufType {
  int elements = 32;
  int bytes = 0;
  GgufMethod method = GgufMethod::extreme;
  /// The code's lower bits, and any further ones.
  BitPlane low;
  BitPlane high;
  /// The code that stands for 0.
  int zero = 0;
  /// The offsets of the scale and of the minimum. Each is a float16, but for a power of two.
  int scale_at = 0;
  int minimum_at = -1;
  int sub_block = 32;
  SubScales sub_scales = SubScales::none;
  int sub_scales_at = 0;
  /// The values of the 16 codes, where they are not evenly spaced.
  const std::int8_t* table = nullptr;

  constexpr int top_code() const { return (1 << (low.bits + high.bits)) - 1; }
  constexpr int sub_blocks() const { return elements / sub_block; }
  constexpr bool is_searched() const { return method >= GgufMethod::range_search; }
};

namespace gguf {

// A vector lookup loads 64 entries.
inline constexpr std::int8_t doubled_e2m1[64] = {0, 1,  2,  3,  4,  6,  8,  12,
                                                 0, -1, -2, -3, -4, -6, -8, -12};
inline constexpr std::int8_t non_linear[64] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                               1,    13,   25,  38,  53,  69,  89,  113};

// clang-format off
//                                 elements, bytes, method           low          high          zero scale minimum
inline constexpr GgufType q8_0   = { 32,  34, GgufMethod::magnitude,    { 2, 8, 32}, {}};
inline constexpr GgufType q4_0   = { 32,  18, GgufMethod::extreme,      { 2, 4, 16}, {},            8};
inline constexpr GgufType q4_1   = { 32,  20, GgufMethod::range,        { 4, 4, 16}, {},            0,   0,  2};
inline constexpr GgufType q5_0   = { 32,  22, GgufMethod::extreme,      { 6, 4, 16}, {  2, 1,  1}, 16};
inline constexpr GgufType q5_1   = { 32,  24, GgufMethod::range,        { 8, 4, 16}, {  4, 1,  1},  0,   0,  2};
inline constexpr GgufType mxfp4  = { 32,  17, GgufMethod::power_of_two, { 1, 4, 16}, {},            0,   0, -1,
                                     32, SubScales::none, 0, doubled_e2m1};
inline constexpr GgufType iq4_nl = { 32,  18, GgufMethod::table_search, { 2, 4, 16}, {},            0,   0, -1,
                                     32, SubScales::none, 0, non_linear};
inline constexpr GgufType q2_k   = {256,  84, GgufMethod::range_search, {16, 2, 32}, {},            0,  80, 82,
                                     16, SubScales::nibble_pairs, 0};
inline constexpr GgufType q3_k   = {256, 110, GgufMethod::code_descent, {32, 2, 32}, {  0, 1, 32},  4, 108, -1,
                                     16, SubScales::six_bits, 96};
inline constexpr GgufType q4_k   = {256, 144, GgufMethod::range_search, {16, 4, 32}, {},            0,   0,  2,
                                     32, SubScales::six_bit_pairs, 4};
inline constexpr GgufType q5_k   = {256, 176, GgufMethod::range_search, {48, 4, 32}, { 16, 1, 32},  0,   0,  2,
                                     32, SubScales::six_bit_pairs, 4};
inline constexpr GgufType q6_k   = {256, 210, GgufMethod::scale_search, { 0, 4, 64}, {128, 2, 32}, 32, 208, -1,
                                     16, SubScales::bytes, 192};
// clang-format on

/// The factors of a block's scale and of its minimum for one sub-block.
struct SubScale {
  int scale = 1;
  int minimum = 0;
};

// The kernels call these too, and must not share an out-of-line copy with other tiers.

struct SubScaleList {
  /// Four int8 each.
  std::uint32_t scales[4] = {};
  std::uint32_t minima[4] = {};

  QNPU_INLINE SubScale operator[](int j) const {
    return {(reinterpret_cast<const std::uint8_t*>(scales)[j] ^ 128) - 128,
            reinterpret_cast<const std::uint8_t*>(minima)[j]};
  }
};

/// It works on four bytes at a time.
QNPU_INLINE SubScaleList read_sub_scales(const GgufType& type, const std::uint8_t* block) {
  constexpr std::uint32_t each = 0x01010101;
  constexpr std::uint32_t nibbles = 15 * each;
  const auto word = [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    std::uint32_t four = 0;
    std::memcpy(&four, block + type.sub_scales_at + 4 * i, 4);
    return four;
  };
  const auto scales = [&](int i) QNPU_INLINE_LAMBDA -> std::uint32_t {
    switch (type.sub_scales) {
      case SubScales::nibble_pairs:
        return word(i) & nibbles;
      case SubScales::six_bit_pairs:
        return i == 0 ? word(0) & 63 * each : (word(2) & nibbles) | (word(0) >> 2 & 48 * each);
      case SubScales::six_bits: {
        const std::uint32_t lifted =
            (word(i % 2) >> i / 2 * 4 & nibbles) | (word(2) >> 2 * i & 3 * each) << 4;
        return (lifted + (128 - 32) * each) ^ 128 * each;
      }
      default:
        return type.sub_scales == SubScales::bytes ? word(i) : each;
    }
  };
  const auto minima = [&](int i) QNPU_INLINE_LAMBDA -> std::uint32_t {
    if (type.sub_scales == SubScales::six_bit_pairs) {
      return i == 0 ? word(1) & 63 * each : (word(2) >> 4 & nibbles) | (word(1) >> 2 & 48 * each);
    }
    return type.sub_scales == SubScales::nibble_pairs ? word(i) >> 4 & nibbles : 0;
  };
  return {{scales(0), scales(1), scales(2), scales(3)},
          {minima(0), minima(1), minima(2), minima(3)}};
}

/// Into bytes that start as zeros.
QNPU_INLINE void write_sub_scale(const GgufType& type, std::uint8_t* block, int j, SubScale sub) {
  std::uint8_t* bytes = block + type.sub_scales_at;
  const auto add = [bytes](int at, int bits)
                       QNPU_INLINE_LAMBDA { bytes[at] |= static_cast<std::uint8_t>(bits); };
  if (type.sub_scales == SubScales::six_bits) {
    add(j % 8, ((sub.scale + 32) & 15) << j / 8 * 4);
    add(8 + j % 4, (sub.scale + 32) >> 4 << j / 4 * 2);
  } else if (type.sub_scales != SubScales::six_bit_pairs) {
    add(j, sub.scale | sub.minimum * 16);
  } else if (j < 4) {
    add(j, sub.scale);
    add(j + 4, sub.minimum);
  } else {
    add(j + 4, (sub.scale & 15) | (sub.minimum & 15) << 4);
    add(j - 4, sub.scale >> 4 << 6);
    add(j, sub.minimum >> 4 << 6);
  }
}

QNPU_INLINE std::uint16_t read_half(const std::uint8_t* bytes) {
  return static_cast<std::uint16_t>(bytes[0] | bytes[1] << 8);
}

QNPU_INLINE void write_half(std::uint8_t* bytes, std::uint16_t half) {
  bytes[0] = static_cast<std::uint8_t>(half);
  bytes[1] = static_cast<std::uint8_t>(half >> 8);
}

inline int read_code(const GgufType& type, const std::uint8_t* block, int element) {
  const auto field = [&](const BitPlane& plane) {
    return block[plane.byte_of(element)] >> plane.shift_of(element) & ((1 << plane.bits) - 1);
  };
  return field(type.low) | (type.high.bits != 0 ? field(type.high) << type.low.bits : 0);
}

inline void write_code(const GgufType& type, std::uint8_t* block, int element, int code) {
  const auto set = [&](const BitPlane& plane, int value) {
    const int mask = ((1 << plane.bits) - 1) << plane.shift_of(element);
    std::uint8_t& byte = block[plane.byte_of(element)];
    byte = static_cast<std::uint8_t>((byte & ~mask) | (value << plane.shift_of(element) & mask));
  };
  set(type.low, code & 255);
  if (type.high.bits != 0) {
    set(type.high, code >> type.low.bits);
  }
}

}  // namespace gguf
}  // namespace qnpu
