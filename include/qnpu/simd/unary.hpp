// What the vector kernels of the unary operators take. Needs no xsimd.
#pragma once

#include <cstdint>

#include "qnpu/describe/unary.hpp"
#include "qnpu/simd/estimate.hpp"

namespace qnpu::simd {

/// A rescale of bytes in 16-bit lanes, with `code` the byte as int8 after `flip`:
///
///     sum = code * gain + (code < pivot ? negative_trim : trim)
///     whole part = ((sum * factor >> 16) + offset) >> shift
struct ByteLine {
  std::uint8_t flip = 0;
  std::uint8_t gain = 0;
  std::int8_t pivot = 0;
  std::int8_t trim = 0;
  std::int8_t negative_trim = 0;
  std::int16_t factor = 0;
  std::int16_t offset = 0;
  std::int16_t shift = 0;
  Bounds bounds;
};

/// Any function from a byte to a byte, and the cheapest way that is known to compute it.
struct ByteMap {
  enum class Method : std::uint8_t {
    table,
    flip,  ///< an XOR with the first entry
    line,
  };

  std::uint8_t table[256];
  Method method = Method::table;
  ByteLine line = {};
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
struct LineHint {
  RealLine line;
  bool is_signed = true;
  std::int32_t input_zero_point = 0;
  std::int32_t output_zero_point = 0;
  Bounds bounds;
};

/// `UnaryForm::rescale`, with a stage for each sign of the input.
struct PackedSlopes {
  struct Side {
    PackedStage stage;
    PackedMultiplier multiplier;
    /// The multiplier's sign, which goes to the input.
    std::int32_t sign = 1;

    static constexpr Side of(const OutputStage& stage, Multiplier multiplier) {
      Side side{PackedStage(stage, 65536), {}, multiplier.mantissa < 0 ? -1 : 1};
      side.multiplier = side.stage.pack({multiplier.mantissa * side.sign, multiplier.shift});
      // `preshift16` rounds before it multiplies, so there the sign cannot move.
      if (side.sign < 0 && side.stage.preshifts()) {
        side.stage = {};
      }
      return side;
    }
  };

  std::int32_t zero_point = 0;
  Side positive;
  Side negative;
  bool has_two_slopes = false;

  static constexpr PackedSlopes of(const UnaryParams& params) {
    const Side first = Side::of(params.stage, params.multiplier);
    const bool differ = params.multiplier != params.second_multiplier;
    return {params.input_zero_point, first,
            differ ? Side::of(params.stage, params.second_multiplier) : first, differ};
  }

  constexpr bool is_exact() const {
    return positive.stage.form() != StageForm::none && negative.stage.form() != StageForm::none;
  }
};

/// Sets the method of a filled table. A line is taken only if it gives all 256 entries.
template <class Tier>
void simplify(ByteMap& map, const LineHint* hint);

template <class Tier>
void map_bytes(const ByteMap& map, const std::uint8_t* input, std::uint8_t* output,
               std::int64_t count);

template <class Tier>
void flip_bits(std::uint8_t bits, const std::uint8_t* input, std::uint8_t* output,
               std::int64_t count);

/// `Out` is uint8 for both 8-bit types.
template <class Tier, class In, class Out>
void rescale_by_sign(const PackedSlopes& slopes, const In* input, Out* output, std::int64_t count);

}  // namespace qnpu::simd
