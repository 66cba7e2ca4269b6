// The kernels of the GGUF types. A tile's codes pass through a byte each, so that the arithmetic
// knows nothing of the packing.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/kernels/formats/run_search.hpp"

namespace qnpu::simd::formats {

/// Moves the fields of a type's bit planes, some bytes at a time.
template <class Tier, const GgufType& Type>
struct Planes {
  static constexpr int width = Type.low.run >= 32 && sizeof(Bytes<Tier>) >= 32 ? 32 : 16;
  using Chunk = typename VectorOf<std::uint8_t, width>::Type;
  // x86 shifts no bytes.
  using Words = typename VectorOf<std::uint16_t, width / 2>::Type;

  template <int Bits>
  static QNPU_INLINE Chunk moved(const std::uint8_t* source, int from, int to) {
    Words words;
    std::memcpy(&words, source, width);
    words = from > to ? words >> (from - to) : words << (to - from);
    const auto field = static_cast<std::uint8_t>(((1 << Bits) - 1) << to);
    return reinterpret_cast<Chunk>(words) & field;
  }

  template <bool IsHigh>
  static QNPU_INLINE void pack_plane(const std::uint8_t* codes, std::uint8_t* block) {
    constexpr BitPlane plane = IsHigh ? Type.high : Type.low;
    constexpr int from = IsHigh ? Type.low.bits : 0;
    if constexpr (plane.bits == 1 && plane.run == 1) {
      QNPU_UNROLL
      for (int i = 0; i < Type.elements; i += 8) {
        std::uint64_t eight = 0;
        std::memcpy(&eight, codes + i, 8);
        // The product gathers one bit of each byte in its highest byte.
        block[plane.byte_of(i)] = static_cast<std::uint8_t>(
            (eight & 0x0101010101010101U << from) * (0x0102040810204080U >> from) >> 56);
      }
    } else if constexpr (plane.bits != 0) {
      constexpr int fields = 8 / plane.bits;
      QNPU_UNROLL
      for (int byte = 0; byte < Type.elements / fields; byte += width) {
        const int first = byte / plane.run * plane.run * fields + byte % plane.run;
        Chunk packed = {};
        QNPU_UNROLL
        for (int field = 0; field < fields; ++field) {
          packed |= moved<plane.bits>(codes + first + field * plane.run, from, field * plane.bits);
        }
        std::memcpy(block + plane.offset + byte, &packed, width);
      }
    }
  }

  static QNPU_INLINE void pack(const std::uint8_t* codes, std::uint8_t* blocks, int count) {
    for (std::int64_t j = 0; j < count; ++j) {
      pack_plane<false>(codes + j * Type.elements, blocks + j * Type.bytes);
      pack_plane<true>(codes + j * Type.elements, blocks + j * Type.bytes);
    }
  }

  /// As int8, less the code of 0.
  static QNPU_INLINE void unpack(const std::uint8_t* block, std::uint8_t* codes) {
    constexpr BitPlane low = Type.low;
    constexpr BitPlane high = Type.high;
    QNPU_UNROLL
    for (int i = 0; i < Type.elements; i += width) {
      Chunk code = moved<low.bits>(block + low.byte_of(i), low.shift_of(i), 0);
      if constexpr (high.bits == 1 && high.run == 1) {
        const auto pair = reinterpret_cast<Chunk>(Words{gguf::read_half(block + high.byte_of(i))});
        const Chunk bit = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
        const Chunk spread = pick<0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1>(pair, pair);
        code |= reinterpret_cast<Chunk>((spread & bit) == bit) & std::uint8_t{1 << low.bits};
      } else if constexpr (high.bits != 0) {
        code |= moved<high.bits>(block + high.byte_of(i), high.shift_of(i), low.bits);
      }
      code -= std::uint8_t{Type.zero};
      std::memcpy(codes + i, &code, width);
    }
  }
};

/// The scales of a tile of blocks of 32, and a byte for each code.
template <class Tier>
struct DirectTile {
  using Reals = Floats<Tier>;
  using Ints = Int32s<Tier>;
  static constexpr int blocks = tile / 32;

  alignas(64) std::uint8_t codes[tile];
  std::uint16_t scales[blocks];
  std::uint16_t minima[blocks];
  std::uint8_t exponents[blocks];
  float factors[blocks];
  float bases[blocks];

  /// False if the reciprocal of a scale may overflow.
  QNPU_INLINE bool set_scales(int j, Reals scale) {
    store_float16(Tier{}, scales + j, scale);
    over_unless_zero(Tier{}, Reals(1.0F), scale).store_unaligned(factors + j);
    return !any_tiny(Tier{}, sizes_of(Tier{}, scale), 4 << 23);
  }

  QNPU_INLINE Reals steps(Reals reals, std::int64_t i) const {
    return times(Tier{}, reals, Reals(factors[i >> 5]));
  }

  QNPU_INLINE bool by_magnitude(Tier tag, const FormatJob& job, const float* reals) {
    for (int j = 0; j < blocks; j += lanes<Tier>) {
      const Ints sizes = block_sizes(tag, reals + 32 * j, 32);
      const Reals magnitude = reinterpret<float>(sizes);
      if (any_above(tag, sizes, infinity_bits - 1) || any_tiny(tag, sizes, 16 << 23) ||
          !set_scales(j, divide(tag, magnitude, Reals(127.0F)))) {
        return false;
      }
      if (job.rules.division == Division::direct_reciprocal) {
        over_unless_zero(tag, Reals(127.0F), magnitude).store_unaligned(factors + j);
      }
    }
    if (job.rules.ties == Ties::even) {
      store_codes<std::int8_t>(tag, reals, codes, tile, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
        return round_to_int(tag, steps(load(tag, reals + i), i));
      });
    } else {
      store_codes<std::int8_t>(tag, reals, codes, tile, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
        return round_away_to_int(tag, steps(load(tag, reals + i), i));
      });
    }
    return true;
  }

  template <bool HasMinimum>
  QNPU_NOINLINE bool by_ends(Tier tag, const GgufType& type, const FormatJob& job,
                             const float* reals) {
    if (any_above(tag, largest_sizes(tag, reals, tile), 252 << 23)) {
      return false;
    }
    const int top = (1 << (type.low.bits + type.high.bits)) - 1;
    for (int j = 0; j < blocks; j += lanes<Tier>) {
      const float* first = reals + 32 * j;
      const BlockRanges<Tier> range(first, 32);
      const Ints low = sizes_of(tag, range.least);
      const Ints high = sizes_of(tag, range.greatest);
      Reals scale;
      if constexpr (HasMinimum) {
        const Reals least = first_where(tag, low == Ints(0), range.least, first, 32);
        store_float16(tag, minima + j, least);
        least.store_unaligned(bases + j);
        const Ints span = sizes_of(tag, difference(tag, range.greatest, least));
        scale = divide(tag, reinterpret<float>(span), Reals(static_cast<float>(top)));
      } else {
        Reals extreme = select_reals(tag, low > high, range.least, range.greatest);
        extreme = first_where(tag, low == high, extreme, first, 32);
        if (job.rules.negative_zero == NegativeZero::dropped) {
          extreme = select_reals(tag, (low | high) == Ints(0), reinterpret<float>(low), extreme);
        }
        scale = times(tag, opaque(tag, extreme), Reals(-1.0F / static_cast<float>(type.zero)));
      }
      if (!set_scales(j, scale)) {
        return false;
      }
    }
    const Reals lift(static_cast<float>(type.zero) + 0.5F);
    const Bytes<Tier> highest(static_cast<std::uint8_t>(top));
    store_codes<std::uint8_t>(
        tag, reals, codes, tile,
        [&](std::int64_t i) QNPU_INLINE_LAMBDA {
          const Reals real = load(tag, reals + i);
          return xsimd::to_int(
              plus(tag, steps(HasMinimum ? difference(tag, real, Reals(bases[i >> 5])) : real, i),
                   lift));
        },
        [&](Bytes<Tier> bytes) QNPU_INLINE_LAMBDA { return smaller(bytes, highest); });
    return true;
  }

  QNPU_INLINE bool by_power_of_two(Tier tag, const FormatJob& job, const float* reals) {
    for (int j = 0; j < blocks; j += lanes<Tier>) {
      if (!choose_mx_scales(tag, job, reals + 32 * j, exponents + j, factors + j)) {
        return false;
      }
    }
    const FloatCodes<Tier> codec(job.floats);
    store_codes<std::uint8_t>(tag, reals, codes, tile, [&](std::int64_t i) QNPU_INLINE_LAMBDA {
      return codec.template encode<true>(steps(load(tag, reals + i), i));
    });
    return true;
  }
};

template <class Tier, const GgufType& Type>
QNPU_INLINE bool encode_direct_tile(const FormatJob& job, const float* reals,
                                    std::uint8_t* blocks) {
  DirectTile<Tier> work;
  bool is_usual = false;
  if constexpr (Type.method == GgufMethod::magnitude) {
    is_usual = work.by_magnitude(Tier{}, job, reals);
  } else if constexpr (Type.method == GgufMethod::power_of_two) {
    is_usual = work.by_power_of_two(Tier{}, job, reals);
  } else {
    is_usual = work.template by_ends<Type.method == GgufMethod::range>(Tier{}, Type, job, reals);
  }
  for (std::int64_t j = 0; is_usual && j < work.blocks; ++j) {
    std::uint8_t* block = blocks + j * Type.bytes;
    if constexpr (Type.method == GgufMethod::power_of_two) {
      block[Type.scale_at] = work.exponents[j];
    } else {
      std::memcpy(block + Type.scale_at, work.scales + j, 2);
    }
    if constexpr (Type.minimum_at >= 0) {
      std::memcpy(block + Type.minimum_at, work.minima + j, 2);
    }
    Planes<Tier, Type>::pack(work.codes + 32 * j, block, 1);
  }
  return is_usual;
}

template <class Tier, const GgufType& Type>
QNPU_NOINLINE std::int64_t encode_gguf(const FormatJob& job, const float* reals, std::int64_t count,
                                       std::uint8_t* blocks) {
  constexpr int together = gguf::searched_together<SearchLanes<Tier>>(Type) * Type.sub_block;
  std::int64_t done = 0;
  for (; done < count; done += job.tile) {
    if constexpr (Type.is_searched()) {
      if (any_above(Tier{}, largest_sizes(Tier{}, reals + done, job.tile), infinity_bits - 1)) {
        break;
      }
      for (std::int64_t i = done; i < done + job.tile; i += together) {
        alignas(64) std::uint8_t codes[together];
        std::uint8_t* block = blocks + i / Type.elements * Type.bytes;
        search_in_lanes<Tier>(Type, reals + i, codes, block);
        Planes<Tier, Type>::pack(codes, block, together / Type.elements);
      }
    } else if (!encode_direct_tile<Tier, Type>(job, reals + done,
                                               blocks + done / Type.elements * Type.bytes)) {
      break;
    }
  }
  return done;
}

/// The products of a float16 and a list of int8. It writes whole registers.
template <int Count, class Tier>
QNPU_INLINE void scale_sub_blocks(Tier tag, const std::uint32_t* words, const std::uint8_t* half,
                                  float* products) {
  // In one store, since a load cannot take its bytes from several.
  using Quad QNPU_VECTOR(16) = std::uint32_t;
  const Quad whole = {words[0], words[1], words[2], words[3]};
  // GCC 12 crashes when it folds a part of it into the load.
  const auto* factors = hidden(reinterpret_cast<const std::int8_t*>(&whole));
  const Spilled halves(Uint16s<Tier>(gguf::read_half(half)));
  const Floats<Tier> shared = load_float16(tag, halves.lane);
  for (int k = 0; k < Count; k += lanes<Tier>) {
    times(tag, shared, xsimd::to_float(load_as_int32(tag, factors + k)))
        .store_unaligned(products + k);
  }
}

/// The factor and the addend of each sub-block of a tile. Both products are exact.
template <class Tier, const GgufType& Type>
QNPU_INLINE bool load_gguf_scales(Tier tag, const std::uint8_t* blocks, float* scales,
                                  float* addends) {
  constexpr int count = tile / Type.elements;
  constexpr int each = Type.sub_blocks();
  [[maybe_unused]] const auto gather = [&](int at, float* values) QNPU_INLINE_LAMBDA {
    std::uint16_t halves[16] = {};
    QNPU_UNROLL
    for (int j = 0; j < count; ++j) {
      std::memcpy(halves + j, blocks + j * Type.bytes + at, 2);
    }
    for (int j = 0; j < count; j += lanes<Tier>) {
      load_float16(tag, halves + j).store_unaligned(values + j);
    }
  };
  if constexpr (Type.method == GgufMethod::power_of_two) {
    std::uint8_t bytes[count];
    QNPU_UNROLL
    for (int j = 0; j < count; ++j) {
      bytes[j] = blocks[j * Type.bytes + Type.scale_at];
    }
    bool are_numbers = true;
    for (int j = 0; j < count; j += lanes<Tier>) {
      are_numbers &= load_mx_scales(tag, bytes + j, 0.5F, scales + j);
    }
    return are_numbers;
  } else if constexpr (each == 1) {
    gather(Type.scale_at, scales);
    if constexpr (Type.minimum_at >= 0) {
      gather(Type.minimum_at, addends);
    }
  } else {
    for (std::int64_t j = 0; j < count; ++j) {
      const std::uint8_t* block = blocks + j * Type.bytes;
      const gguf::SubScaleList subs = gguf::read_sub_scales(Type, block);
      scale_sub_blocks<each>(tag, subs.scales, block + Type.scale_at, scales + j * each);
      if constexpr (Type.minimum_at >= 0) {
        scale_sub_blocks<each>(tag, subs.minima, block + Type.minimum_at, addends + j * each);
      }
    }
  }
  return true;
}

template <class Tier, const GgufType& Type>
QNPU_NOINLINE std::int64_t decode_gguf(const std::uint8_t* blocks, std::int64_t count,
                                       float* reals) {
  using Reals = Floats<Tier>;
  constexpr Tier tag;
  constexpr bool is_in_place = Type.low.bits == 8;
  std::int64_t done = 0;
  for (; done < count; done += tile, blocks += tile / Type.elements * Type.bytes) {
    alignas(64) std::uint8_t codes[tile];
    alignas(64) float scales[32];
    alignas(64) float addends[32];
    if (!load_gguf_scales<Tier, Type>(tag, blocks, scales, addends)) {
      break;
    }
    for (std::int64_t j = 0; !is_in_place && j < tile / Type.elements; ++j) {
      Planes<Tier, Type>::unpack(blocks + j * Type.bytes, codes + j * Type.elements);
    }
    if constexpr (Type.method == GgufMethod::power_of_two ||
                  Type.method == GgufMethod::table_search) {
      const ByteTable<Tier, 1> table(reinterpret_cast<const std::uint8_t*>(Type.table));
      for (std::int64_t i = 0; i < tile; i += lanes_of<std::uint8_t, Tier>) {
        table(load(tag, codes + i)).store_unaligned(codes + i);
      }
    }
    for (std::int64_t j = 0; j < tile / Type.sub_block; ++j) {
      const std::uint8_t* steps =
          is_in_place ? blocks + j * Type.bytes + Type.low.offset : codes + j * Type.sub_block;
      const Reals scale = opaque(tag, Reals(scales[j]));
      QNPU_UNROLL
      for (int i = 0; i < Type.sub_block; i += lanes<Tier>) {
        Reals real = times(
            tag,
            xsimd::to_float(load_as_int32(tag, reinterpret_cast<const std::int8_t*>(steps + i))),
            scale);
        if constexpr (Type.method == GgufMethod::range) {
          real = plus(tag, real, Reals(addends[j]));
        } else if constexpr (Type.method == GgufMethod::range_search) {
          real = difference(tag, real, opaque(tag, Reals(addends[j])));
        }
        real.store_unaligned(reals + done + j * Type.sub_block + i);
      }
    }
  }
  return done;
}

template <const GgufType&... Types>
struct GgufKernels {
  template <class Tier>
  static QNPU_INLINE std::int64_t encode(const FormatJob& job, const float* reals,
                                         std::int64_t count, std::uint8_t* blocks) {
    std::int64_t done = 0;
    ((done = job.gguf == &Types ? encode_gguf<Tier, Types>(job, reals, count, blocks) : done), ...);
    return done;
  }

  template <class Tier>
  static QNPU_INLINE std::int64_t decode(const FormatJob& job, const std::uint8_t* blocks,
                                         std::int64_t count, float* reals) {
    std::int64_t done = 0;
    ((done = job.gguf == &Types ? decode_gguf<Tier, Types>(blocks, count, reals) : done), ...);
    return done;
  }
};

using AllGgufKernels =
    GgufKernels<gguf::q8_0, gguf::q4_0, gguf::q4_1, gguf::q5_0, gguf::q5_1, gguf::mxfp4,
                gguf::iq4_nl, gguf::q2_k, gguf::q3_k, gguf::q4_k, gguf::q5_k, gguf::q6_k>;

}  // namespace qnpu::simd::formats
