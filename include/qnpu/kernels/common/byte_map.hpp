// A function from bytes to bytes, as its vector kernels take it. Needs no xsimd.
#pragma once

#include <cstdint>

#include "qnpu/simd/estimate.hpp"

namespace qnpu::simd {

/// A rescale of bytes in 16-bit lanes, with `code` the byte as int8 after `flip`:
///
///     sum = code * gain + (code < pivot ? negative_trim : trim) * trim_gain
///     whole part = ((sum * factor >> 16) + offset) >> shift
struct AffineBytes {
  std::uint8_t flip = 0;
  std::uint8_t gain = 0;
  std::uint8_t trim_gain = 1;
  std::int8_t pivot = 0;
  std::int8_t trim = 0;
  std::int8_t negative_trim = 0;
  std::int16_t factor = 0;
  std::int16_t offset = 0;
  std::int16_t shift = 0;
  Bounds bounds = {};
};

/// Any function from a byte to a byte, and the cheapest way that is known to compute it.
struct ByteMap {
  enum class Method : std::uint8_t {
    table,
    flip,  ///< an XOR with the first entry
    affine,
  };

  std::uint8_t table[256];
  Method method = Method::table;
  AffineBytes affine = {};
};

struct EveryByte {
  std::uint8_t bytes[256] = {};
  constexpr EveryByte() {
    for (int i = 0; i < 256; ++i) {
      bytes[i] = static_cast<std::uint8_t>(i);
    }
  }
};

/// A table is filled by mapping these.
inline constexpr EveryByte every_byte;

/// The rescale that a table may turn out to be.
struct AffineHint {
  RealAffine affine;
  bool is_signed = true;
  std::int32_t input_zero_point = 0;
  std::int32_t output_zero_point = 0;
  Bounds bounds;
  /// Whether the map will serve enough bytes to repay a longer search for a shorter formula.
  bool is_thorough = false;
};

/// Sets the method of a filled table. An affine formula is taken only if it gives all 256 entries.
template <class Tier>
void simplify(ByteMap& map, const AffineHint* hint);

template <class Tier>
void map_bytes(const ByteMap& map, const std::uint8_t* input, std::uint8_t* output,
               std::int64_t count);

template <class Tier>
void flip_bits(std::uint8_t bits, const std::uint8_t* input, std::uint8_t* output,
               std::int64_t count);

}  // namespace qnpu::simd
