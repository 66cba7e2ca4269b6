// What the kernels of the number formats are told. They take whole tiles of usual numbers, and
// leave the rest to the definition: NaN, scales at the ends of their range, and rules that no
// library has. The types of 16 bits have the kernels of halves/.
#pragma once

#include <cstdint>

#include "qnpu/formats/format.hpp"
#include "qnpu/formats/scales.hpp"

namespace qnpu::simd {

/// A small float type in the terms of float32's bits.
struct FloatCodeJob {
  int dropped_bits = 0;
  int sign_position = 0;
  std::int32_t least_normal = 0;
  /// Larger magnitudes become this one: the largest value, or the one whose code follows it.
  std::int32_t cap = 0;
  /// Negative numbers up to this magnitude lose their sign; -1 if none does.
  std::int32_t signless = -1;
  /// Codes whose lower bits lie above this are not finite; 128 stands for that code alone.
  std::uint8_t last_finite = 0;

  static constexpr FloatCodeJob of(DType element, const FormatRules& rules) {
    const SmallFloat codec(element);
    const bool saturates =
        rules.overflow == OverflowRule::saturates || codec.specials() == Specials::none;
    const bool has_one_zero = codec.specials() == Specials::unsigned_zero;
    FloatCodeJob job;
    job.dropped_bits = 23 - codec.fraction_bits();
    job.sign_position = bits_of(element) - 1;
    job.least_normal = static_cast<std::int32_t>(codec.as_float_bits(1U << codec.fraction_bits()));
    job.cap =
        static_cast<std::int32_t>(codec.as_float_bits(codec.largest_code() + (saturates ? 0 : 1)));
    if (has_one_zero || rules.negative_zero == NegativeZero::dropped) {
      job.signless = job.least_normal - ((codec.fraction_bits() + 1) << 23);
    } else if (rules.negative_zero == NegativeZero::only_from_negatives) {
      job.signless = 0;
    }
    job.last_finite = static_cast<std::uint8_t>(has_one_zero ? 128 : codec.largest_code());
    return job;
  }
};

struct FormatJob {
  /// The kernels choose the scales of so many blocks at once.
  static constexpr std::int64_t blocks_together = 16;
  static constexpr std::int64_t least_tile = 512;
  /// Two registers of the longest sub-blocks.
  static constexpr std::int64_t search_tile = 2 * least_tile;
  static constexpr std::int64_t most_tile = 4096;

  Scaling scaling = Scaling::none;
  DType element = DType::uint8;
  const GgufType* gguf = nullptr;
  FormatRules rules;
  bool has_float_codes = false;
  bool has_zero_points = false;
  /// A block has 2 to this power of elements. With given scales it may be 0.
  int block_shift = 0;
  /// The elements that the kernels take at a time.
  std::int64_t tile = least_tile;
  FloatCodeJob floats;
  FloatCodeJob nvfp4_scales;
  detail::ExponentRule exponent;
  /// Integer codes are computed from 0 up to `top`, and signed ones then have `flip` inverted.
  std::uint8_t top = 0;
  std::uint8_t flip = 0;
  /// Elements, over any given scale, of a larger magnitude than these bits are not usual.
  std::int32_t usual_up_to = detail::float_infinity;
  bool encodes = false;
  bool decodes = false;

  constexpr explicit FormatJob(const Format& format)
      : scaling(format.scaling),
        element(format.gguf == &gguf::mxfp4 ? DType::float4_e2m1fn : format.element),
        gguf(format.gguf),
        rules(format.rules),
        has_float_codes(is_float(element)),
        has_zero_points(format.has_zero_points()),
        block_shift(detail::bit_length(static_cast<std::uint64_t>(format.block)) - 1) {
    if (bits_of(element) > 8) {
      return;
    }
    if (has_float_codes) {
      floats = FloatCodeJob::of(element, rules);
    } else {
      top = static_cast<std::uint8_t>((1 << bits_of(element)) - 1);
      flip = static_cast<std::uint8_t>(-lowest_code(element));
    }
    if (scaling == Scaling::mx || gguf == &gguf::mxfp4) {
      exponent = detail::exponent_rule(element, rules);
    } else if (gguf != nullptr && gguf->is_searched()) {
      tile = search_tile;
    } else if (scaling == Scaling::nvfp4) {
      nvfp4_scales = FloatCodeJob::of(DType::float8_e4m3fn, {});
    } else if (scaling == Scaling::range || scaling == Scaling::symmetric) {
      tile = detail::clamped(blocks_together * format.block, least_tile, most_tile);
    }
    if (rules.overflow == OverflowRule::by_type_with_gaps && has_float_codes) {
      usual_up_to = floats.cap - (1 << floats.dropped_bits);
    }
    decodes = format.block == detail::power_of_two(block_shift) && has_usual_blocks(format.block) &&
              rules.zero_point_offset == 0;
    encodes = decodes && has_usual_rules() && rules.overflow != OverflowRule::saturates_if_finite;
  }

 private:
  constexpr bool has_usual_blocks(std::int64_t block) const {
    switch (scaling) {
      case Scaling::none:
      case Scaling::gguf:
        return true;
      case Scaling::given:
        return block == 1 || (block >= 16 && block <= tile);
      case Scaling::mx:
        return block == 32;
      case Scaling::nvfp4:
        return block == 16;
      default:
        return block >= 16 && block * blocks_together <= tile;
    }
  }

  constexpr bool has_usual_rules() const {
    const bool is_even = rules.ties == Ties::even;
    if (scaling == Scaling::range || scaling == Scaling::symmetric) {
      return rules.ties == Ties::away && rules.division == Division::reciprocal;
    }
    if (scaling != Scaling::gguf) {
      return is_even && (scaling != Scaling::given || rules.division == Division::exact);
    }
    if (gguf->method == GgufMethod::magnitude) {
      return (is_even || rules.ties == Ties::away) && rules.division != Division::exact;
    }
    if (gguf->method == GgufMethod::power_of_two) {
      return rules.ties == Ties::toward_zero;
    }
    return rules.ties == Ties::up && rules.division == Division::reciprocal;
  }
};

// Each takes a multiple of the tile, and returns how many elements came before an unusual tile.

template <class Tier>
std::int64_t encode_tiles(const FormatJob& job, const float* reals, std::int64_t count,
                          detail::BlocksOut out);
template <class Tier>
std::int64_t decode_tiles(const FormatJob& job, detail::BlocksIn in, std::int64_t count,
                          float* reals);

// Between a byte for each code and codes of 4 or 2 bits, the first in the lowest. Each returns how
// many it took, which is a multiple of 8.

template <class Tier>
std::int64_t pack_codes(int bits, const std::uint8_t* codes, std::int64_t count,
                        std::uint8_t* packed);
template <class Tier>
std::int64_t unpack_codes(int bits, const std::uint8_t* packed, std::int64_t count,
                          std::uint8_t* codes);

/// The bits of the largest magnitude among a multiple of 32 elements.
template <class Tier>
std::int32_t largest_size(const float* reals, std::int64_t count);

}  // namespace qnpu::simd
