// Quantizes whole blocks of the K-quants and of IQ4_NL: the scales that gguf_search.hpp finds for
// the sub-blocks are themselves quantized, and the codes then follow them.
#pragma once

#include <cstdint>
#include <cstring>

#include "qnpu/formats/gguf_search.hpp"

namespace qnpu::gguf {

/// Stores a block's scales as integers under one float16, and its minima likewise.
template <class Real>
void store_range_scales(const GgufType& type, const float* scales, const float* minima,
                        std::uint8_t* block) {
  using namespace detail;
  const bool is_narrow = type.sub_scales == SubScales::nibble_pairs;
  const auto quantize = [&](const float* values, int at, int* codes) {
    const float top = is_narrow ? 15 : 63;
    float largest = 0;
    for (int j = 0; j < type.sub_blocks(); ++j) {
      largest = !is_nan(widen(values[j])) && values[j] > largest ? opaque(values[j]) : largest;
    }
    const float factor = largest > 0 ? over(top, largest) : 0;
    for (int j = 0; j < type.sub_blocks(); ++j) {
      codes[j] = smaller(nearest_integer(times(factor, values[j])) & 255, is_narrow ? 255 : 63);
    }
    write_half(block + at, Real::to_half(over(largest, top)));
  };
  int scale_codes[16];
  int minimum_codes[16];
  quantize(scales, type.scale_at, scale_codes);
  quantize(minima, type.minimum_at, minimum_codes);
  for (int j = 0; j < type.sub_blocks(); ++j) {
    write_sub_scale(type, block, j, {scale_codes[j], minimum_codes[j]});
  }
}

/// The same for signed scales. False if the whole block is to stay zeros.
template <class Real>
bool store_signed_scales(const GgufType& type, const float* scales, std::uint8_t* block) {
  using namespace detail;
  const bool is_bytes = type.sub_scales == SubScales::bytes;
  float extreme = 0;
  for (int j = 0; j < type.sub_blocks(); ++j) {
    const double scale = widen(scales[j]);
    extreme = !is_nan(scale) && magnitude_bits(scale) > magnitude_bits(widen(extreme)) ? scales[j]
                                                                                       : extreme;
  }
  if (is_bytes ? magnitude_bits(widen(extreme)) < magnitude_bits(widen(negligible))
               : detail::is_zero(widen(extreme))) {
    return !is_bytes;
  }
  const float factor = over(is_bytes ? -128.0F : -32.0F, extreme);
  write_half(block + type.scale_at, Real::to_half(over(1.0F, factor)));
  for (int j = 0; j < type.sub_blocks(); ++j) {
    const int code = nearest_integer(times(factor, scales[j]));
    write_sub_scale(type, block, j,
                    {is_bytes ? smaller(code, 127) : clamped(((code & 255) ^ 128) - 128, -32, 31)});
  }
  return true;
}

/// The sub-blocks that are searched together: those of one block, or one in each lane.
template <class Real>
constexpr int searched_together(const GgufType& type) {
  return detail::larger(type.sub_blocks(), Real::lanes);
}

/// Quantizes `searched_together` sub-blocks. It writes a byte for each code, and the scales into
/// `blocks`, whose other bytes it clears.
template <class Real>
void search_blocks(const GgufType& type, const float* reals, std::uint8_t* codes,
                   std::uint8_t* blocks) {
  constexpr int most = detail::larger(16, Real::lanes);
  const int count = searched_together<Real>(type);
  const int each = type.sub_blocks();
  SubBlock<Real> subs[most / Real::lanes];
  float scales[most];
  float minima[most];
  for (int j = 0; j < count; j += Real::lanes) {
    SubBlock<Real>& sub = subs[j / Real::lanes];
    sub.count = type.sub_block;
    Real::load_rows(reals + j * sub.count, sub.count, sub.reals);
    search(type, sub);
    sub.scale.store(scales + j);
    sub.minimum.store(minima + j);
  }
  float is_kept[most];
  for (int first = 0; first < count; first += each) {
    std::uint8_t* block = blocks + first / each * type.bytes;
    std::memset(block, 0, static_cast<unsigned>(type.bytes));
    bool keeps = true;
    if (type.sub_scales == SubScales::none) {
      // Where the sums overflowed, this is the NaN of x86.
      const bool is_nan = detail::is_nan(detail::widen(scales[first]));
      write_half(block + type.scale_at,
                 is_nan ? std::uint16_t{0xfe00} : Real::to_half(scales[first]));
    } else if (type.minimum_at >= 0) {
      store_range_scales<Real>(type, scales + first, minima + first, block);
    } else {
      keeps = store_signed_scales<Real>(type, scales + first, block);
    }
    const float scale = each > 1 ? Real::from_half(read_half(block + type.scale_at)) : 0;
    const float minimum =
        type.minimum_at >= 0 ? Real::from_half(read_half(block + type.minimum_at)) : 0;
    const SubScaleList list = read_sub_scales(type, block);
    for (int j = 0; j < each; ++j) {
      const SubScale stored = list[j];
      scales[first + j] = detail::times(scale, static_cast<float>(stored.scale));
      minima[first + j] = detail::times(minimum, static_cast<float>(stored.minimum));
      is_kept[first + j] = keeps ? 1 : 0;
    }
  }
  // The codes follow the scales as they were stored, unless one has become 0.
  for (int j = 0; j < count; j += Real::lanes) {
    SubBlock<Real>& sub = subs[j / Real::lanes];
    const Real scale = Real::load(scales + j);
    const Real minimum = Real::load(minima + j);
    const Real kept = Real::load(is_kept + j);
    const auto vanished = is_zero(scale);
    for (int i = 0; each > 1 && i < sub.count; ++i) {
      const Real code =
          nearest((sub.reals[i] + minimum) / scale, -type.zero, type.top_code() - type.zero);
      sub.codes[i] =
          select(vanished, sub.codes[i] * kept, code + Real(static_cast<float>(type.zero)));
    }
    Real::store_rows(sub.codes, sub.count, codes + j * sub.count);
  }
}

}  // namespace qnpu::gguf
