// The kernels of the number formats, a tile at a time.
#pragma once

#include <cstdint>

#include "qnpu/kernels/formats/run_encode.hpp"
#include "qnpu/kernels/formats/run_gguf.hpp"

namespace qnpu::simd {
namespace formats {

/// Calls `take(blocks, first)` for each tile until it returns false.
template <class Tier, class Byte, class Take>
QNPU_NOINLINE std::int64_t each_tile(const FormatJob& job, detail::Blocks<Byte> blocks,
                                     std::int64_t count, Take take) {
  const std::int64_t shared = job.scaling == Scaling::none ? 0 : job.tile >> job.block_shift;
  std::int64_t done = 0;
  for (; done < count && take(blocks, done); done += job.tile) {
    blocks.codes += job.tile;
    blocks.scales += job.scaling < Scaling::mx ? 4 * shared : shared;
    blocks.zero_points += job.has_zero_points ? shared : 0;
  }
  return done;
}

template <class Tier>
QNPU_INLINE bool are_finite_codes(Tier tag, const FloatCodeJob& job, const std::uint8_t* codes,
                                  int count) {
  if (job.sign_position < 7) {
    return true;
  }
  // Where the sign alone is NaN, it is the one code that the flip takes to 255.
  const bool is_sign_alone = job.last_finite == 128;
  const Bytes<Tier> flip(is_sign_alone ? 127 : 0);
  const Bytes<Tier> mask(is_sign_alone ? 255 : 127);
  const Bytes<Tier> limit(is_sign_alone ? 254 : job.last_finite);
  Bytes<Tier> largest = limit;
  for (std::int64_t i = 0; i < count; i += lanes_of<std::uint8_t, Tier>) {
    largest = larger(largest, (load(tag, codes + i) ^ flip) & mask);
  }
  return xsimd::all(largest == limit);
}

/// `scaled(values, i)` of a tile of small floats.
template <class Tier, class Scaled>
QNPU_INLINE bool decode_floats(Tier tag, const FormatJob& job, const std::uint8_t* codes,
                               float* reals, Scaled scaled) {
  const FloatCodes<Tier> codec(job.floats);
  for (std::int64_t i = 0; i < tile; i += 2 * lanes<Tier>) {
    for_each_register<2>([&](int k) QNPU_INLINE_LAMBDA {
      const std::int64_t at = i + k * lanes<Tier>;
      scaled(codec.decode(load_as_int32(tag, codes + at)), at).store_unaligned(reals + at);
    });
  }
  return are_finite_codes(tag, job.floats, codes, tile);
}

template <bool ForEach, class Tier>
QNPU_INLINE bool decode_given(Tier tag, const FormatJob& job, const detail::BlocksIn& in,
                              float* reals) {
  const GivenScales<Tier, ForEach> given(job, in.scales, in.zero_points);
  const auto scaled = [&](Floats<Tier> values, std::int64_t i)
                          QNPU_INLINE_LAMBDA { return times(tag, values, given.scale(i)); };
  if (job.has_float_codes) {
    return decode_floats(tag, job, in.codes, reals, scaled);
  }
  const std::uint8_t* codes = in.codes;
  for (std::int64_t i = 0, count = job.tile; i < count; i += 2 * lanes<Tier>) {
    for_each_register<2>([&](int k) QNPU_INLINE_LAMBDA {
      const std::int64_t at = i + k * lanes<Tier>;
      scaled(xsimd::to_float(given.lifted(codes + at) - given.zero_point(at)), at)
          .store_unaligned(reals + at);
    });
  }
  return true;
}

template <class Tier>
QNPU_INLINE bool decode_mx(Tier tag, const FormatJob& job, const detail::BlocksIn& in,
                           float* reals) {
  float scales[tile / 32];
  for (int j = 0; j < tile / 32; j += lanes<Tier>) {
    if (!load_mx_scales(tag, in.scales + j,
                        job.has_float_codes ? 1 : 1.0F / (1 << detail::mx_int8_unit_bits),
                        scales + j)) {
      return false;
    }
  }
  const auto scaled = [&](Floats<Tier> values, std::int64_t i) QNPU_INLINE_LAMBDA {
    return times(tag, values, Floats<Tier>(scales[i >> 5]));
  };
  if (job.has_float_codes) {
    return decode_floats(tag, job, in.codes, reals, scaled);
  }
  const auto* codes = reinterpret_cast<const std::int8_t*>(in.codes);
  QNPU_UNROLL
  for (int i = 0; i < tile; i += lanes<Tier>) {
    scaled(xsimd::to_float(load_as_int32(tag, codes + i)), i).store_unaligned(reals + i);
  }
  return true;
}

template <class Tier>
QNPU_INLINE bool decode_nvfp4(Tier tag, const FormatJob& job, const detail::BlocksIn& in,
                              float* reals) {
  const FloatCodes<Tier> codec(job.nvfp4_scales);
  float steps[tile / 16];
  for (int j = 0; j < tile / 16; j += lanes<Tier>) {
    const Int32s<Tier> codes = load_as_int32(tag, in.scales + j);
    if (any_above(tag, codes & Int32s<Tier>(127), job.nvfp4_scales.last_finite)) {
      return false;
    }
    nvfp4_steps(tag, job, codec.decode(codes), in.tensor_scale).store_unaligned(steps + j);
  }
  return decode_floats(tag, job, in.codes, reals,
                       [&](Floats<Tier> values, std::int64_t i) QNPU_INLINE_LAMBDA {
                         return times(tag, values, Floats<Tier>(steps[i >> 4]));
                       });
}

template <class Tier>
QNPU_INLINE bool decode_cast(Tier tag, const FormatJob& job, const std::uint8_t* codes,
                             float* reals) {
  if (job.element == DType::float8_e8m0fnu) {
    bool are_numbers = true;
    for (int i = 0; i < tile; i += lanes<Tier>) {
      are_numbers &= load_mx_scales(tag, codes + i, 1, reals + i);
    }
    return are_numbers;
  }
  return decode_floats(tag, job, codes, reals,
                       [](Floats<Tier> values, std::int64_t) QNPU_INLINE_LAMBDA { return values; });
}

template <class Tier>
QNPU_INLINE bool encode_cast(Tier tag, const FormatJob& job, const float* reals,
                             std::uint8_t* codes) {
  if (job.element == DType::float8_e8m0fnu) {
    return encode_powers(tag, job, reals, codes);
  }
  return encode_floats(tag, job, reals, codes,
                       [&](std::int64_t i) QNPU_INLINE_LAMBDA { return load(tag, reals + i); });
}

}  // namespace formats

template <class Tier>
std::int64_t encode_tiles(const FormatJob& job, const float* reals, std::int64_t count,
                          detail::BlocksOut out) {
  using namespace formats;
  if (job.scaling == Scaling::gguf) {
    return AllGgufKernels::encode<Tier>(job, reals, count, out.codes);
  }
  return each_tile<Tier>(
      job, out, count,
      [&job, reals](const detail::BlocksOut blocks, std::int64_t first) QNPU_INLINE_LAMBDA {
        switch (job.scaling) {
          case Scaling::none:
            return encode_cast(Tier{}, job, reals + first, blocks.codes);
          case Scaling::given:
            return job.block_shift == 0 ? encode_given<true>(Tier{}, job, reals + first, blocks)
                                        : encode_given<false>(Tier{}, job, reals + first, blocks);
          case Scaling::mx:
            return encode_mx(Tier{}, job, reals + first, blocks);
          case Scaling::nvfp4:
            return encode_nvfp4(Tier{}, job, reals + first, blocks);
          default:
            return encode_by_range(Tier{}, job, reals + first, blocks);
        }
      });
}

template <class Tier>
std::int64_t decode_tiles(const FormatJob& job, detail::BlocksIn in, std::int64_t count,
                          float* reals) {
  using namespace formats;
  if (job.scaling == Scaling::gguf) {
    return AllGgufKernels::decode<Tier>(job, in.codes, count, reals);
  }
  return each_tile<Tier>(
      job, in, count,
      [&job, reals](const detail::BlocksIn blocks, std::int64_t first) QNPU_INLINE_LAMBDA {
        switch (job.scaling) {
          case Scaling::none:
            return decode_cast(Tier{}, job, blocks.codes, reals + first);
          case Scaling::mx:
            return decode_mx(Tier{}, job, blocks, reals + first);
          case Scaling::nvfp4:
            return decode_nvfp4(Tier{}, job, blocks, reals + first);
          default:
            return job.block_shift == 0 ? decode_given<true>(Tier{}, job, blocks, reals + first)
                                        : decode_given<false>(Tier{}, job, blocks, reals + first);
        }
      });
}

template <class Tier>
std::int64_t pack_codes(int bits, const std::uint8_t* codes, std::int64_t count,
                        std::uint8_t* packed) {
  constexpr Tier tag;
  constexpr std::int64_t width = lanes_of<std::uint8_t, Tier>;
  const auto pairs = [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    const Int16s<Tier> words = reinterpret<std::int16_t>(load(tag, codes + i));
    return (words | (words >> 4)) & Int16s<Tier>(255);
  };
  const auto quads = [&](std::int64_t i) QNPU_INLINE_LAMBDA {
    const Int32s<Tier> words = reinterpret<std::int32_t>(load(tag, codes + i));
    const Int32s<Tier> halves = words | (words >> 6);
    return (halves | (halves >> 12)) & Int32s<Tier>(255);
  };
  std::int64_t i = 0;
  for (; bits == 4 && i + 2 * width <= count; i += 2 * width) {
    narrow_to_bytes<std::uint8_t>(tag, pairs(i), pairs(i + width))
        .store_unaligned(packed + (i >> 1));
  }
  for (; bits == 2 && i + 4 * width <= count; i += 4 * width) {
    narrow_to_bytes<std::uint8_t>(tag, quads(i), quads(i + width), quads(i + 2 * width),
                                  quads(i + 3 * width))
        .store_unaligned(packed + (i >> 2));
  }
  return i;
}

template <class Tier>
std::int64_t unpack_codes(int bits, const std::uint8_t* packed, std::int64_t count,
                          std::uint8_t* codes) {
  constexpr Tier tag;
  constexpr std::int64_t width = lanes_of<std::uint8_t, Tier>;
  std::int64_t i = 0;
  for (; bits == 4 && i + width <= count; i += width) {
    const Int16s<Tier> pairs = load_as_int16(tag, packed + (i >> 1));
    reinterpret<std::uint8_t>((pairs | (pairs << 4)) & Int16s<Tier>(0x0f0f))
        .store_unaligned(codes + i);
  }
  for (; bits == 2 && i + width <= count; i += width) {
    const Int32s<Tier> quads = load_as_int32(tag, packed + (i >> 2));
    const Int32s<Tier> halves = quads | (quads << 12);
    reinterpret<std::uint8_t>((halves | (halves << 6)) & Int32s<Tier>(0x03030303))
        .store_unaligned(codes + i);
  }
  return i;
}

template <class Tier>
std::int32_t largest_size(const float* reals, std::int64_t count) {
  const Spilled sizes(formats::largest_sizes(Tier{}, reals, count));
  std::int32_t largest = 0;
  for (const std::int32_t size : sizes.lane) {
    largest = size > largest ? size : largest;
  }
  return largest;
}

}  // namespace qnpu::simd
