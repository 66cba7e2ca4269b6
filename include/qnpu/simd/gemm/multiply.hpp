// The inner loops: a strip of pixels times a panel of weights.
#pragma once

#include "qnpu/simd/gemm/layer.hpp"
#include "qnpu/simd/isa/dot_neon.hpp"
#include "qnpu/simd/isa/dot_x86.hpp"

namespace qnpu::simd::gemm {

struct Product {
  const std::uint8_t* staged = nullptr;
  /// Where each pixel's window starts in `staged`, and where each run starts in a window.
  const std::int32_t* windows = nullptr;
  std::int64_t pixels = 0;
  const std::int32_t* run_offsets = nullptr;
  std::int64_t runs = 0;
  std::int64_t steps_per_run = 0;
  const std::uint8_t* weights = nullptr;
  /// What each channel's sum starts from.
  const std::int32_t* starts = nullptr;
  /// [pixel][channel], written up to the end of the last tile.
  std::int32_t* sums = nullptr;
  /// The weights that are needed next, which each tile asks the cache for a share of.
  std::uintptr_t upcoming = 0;
  std::int64_t upcoming_lines_per_tile = 0;
};

inline constexpr std::int32_t zero_starts[2 * most_lanes] = {};

/// The sums of `Rows` pixels and `Columns` batches of channels, in registers.
template <class Tier, Operands Kind, int Rows, int Columns>
class Tile {
 public:
  static constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  static constexpr std::int64_t step_bytes = Columns * lanes * step_weight_bytes(Kind);

  QNPU_INLINE explicit Tile(const std::int32_t* starts) {
    for_each_register<Rows * Columns>([&](int i) QNPU_INLINE_LAMBDA {
      sums_[i] = dot_sums(Tier{}, load(Tier{}, starts + i % Columns * lanes));
    });
  }

  QNPU_INLINE void step(const std::uint8_t* inputs, const std::ptrdiff_t* windows,
                        const std::uint8_t* weights) {
    for_each_register<Rows * Columns>([&](int i) QNPU_INLINE_LAMBDA {
      sums_[i] = dot(sums_[i], inputs + windows[i / Columns],
                     weights + i % Columns * (step_bytes / Columns));
    });
  }

  QNPU_INLINE void add(const Tile& other) {
    for_each_register<Rows * Columns>(
        [&](int i) QNPU_INLINE_LAMBDA { sums_[i] = sums_[i] + other.sums_[i]; });
  }

  QNPU_INLINE void store(std::int32_t* target) const {
    for_each_register<Rows * Columns>(
        [&](int i) QNPU_INLINE_LAMBDA { batch_of(sums_[i]).store_aligned(target + i * lanes); });
  }

 private:
  static QNPU_INLINE DotSums<Tier> dot(DotSums<Tier> sums, const void* inputs,
                                       const void* weights) {
    constexpr Tier tag;
    const auto* bytes = static_cast<const std::int8_t*>(weights);
    if constexpr (Kind == Operands::bytes) {
      return dot_bytes(tag, sums, inputs, load(tag, bytes));
    } else if constexpr (Kind == Operands::words) {
      return dot_words(tag, sums, inputs, reinterpret<std::int16_t>(load(tag, bytes)));
    } else {
      return dot_words(tag, sums, inputs, load_as_int16(tag, bytes));
    }
  }

  DotSums<Tier> sums_[Rows * Columns];
};

/// The first `pixels` of a product, in whole tiles.
template <class Tier, Operands Kind, int Columns, bool HasOneRun>
QNPU_INLINE void multiply_tiles(const Product& given, std::int64_t pixels) {
  constexpr int rows = DotTraits<Tier>::rows;
  using Sums = Tile<Tier, Kind, rows, Columns>;
  // A copy, which the stores cannot alias.
  Product product = given;
  const std::int64_t run_bytes = product.steps_per_run * Sums::step_bytes;
  for (const std::int32_t* last = product.windows + pixels; product.windows != last;
       product.windows += rows) {
    for (std::int64_t i = product.upcoming_lines_per_tile; __builtin_expect(i > 0, 0); --i) {
      __builtin_prefetch(reinterpret_cast<const void*>(product.upcoming), 0,
                         2);  // NOLINT(performance-no-int-to-ptr)
      product.upcoming += memory_alignment;
    }
    std::ptrdiff_t windows[rows];
    for_each_register<rows>([&](int i) QNPU_INLINE_LAMBDA { windows[i] = product.windows[i]; });
    Sums tile(product.starts);
    const std::uint8_t* weights = product.weights;
    const std::int32_t* run = product.run_offsets;
    do {
      const std::uint8_t* inputs = product.staged + (HasOneRun ? 0 : *run);
      const std::uint8_t* end = weights + run_bytes;
      do {
        tile.step(inputs, windows, weights);
        inputs = as_given(inputs + gemm_step_bytes);
        weights += Sums::step_bytes;
      } while (weights != end);
    } while (!HasOneRun && ++run != product.run_offsets + product.runs);
    tile.store(product.sums);
    product.sums += rows * Columns * Sums::lanes;
  }
}

/// One pixel has too few sums to hide a product's latency, so four steps each add to their own.
template <class Tier, Operands Kind, int Columns>
QNPU_NOINLINE void multiply_pixel(const Product& product, std::int64_t pixel) {
  using Sums = Tile<Tier, Kind, 1, Columns>;
  constexpr std::ptrdiff_t no_offset = 0;
  Sums ways[] = {Sums(product.starts), Sums(zero_starts), Sums(zero_starts), Sums(zero_starts)};
  const std::uint8_t* weights = product.weights;
  for (std::int64_t run = 0; run < product.runs; ++run) {
    const std::uint8_t* inputs = product.staged + product.windows[pixel] + product.run_offsets[run];
    const auto step = [&](Sums& way) QNPU_INLINE_LAMBDA {
      way.step(inputs, &no_offset, weights);
      inputs += gemm_step_bytes;
      weights += Sums::step_bytes;
    };
    std::int64_t left = product.steps_per_run;
    for (; left >= 4; left -= 4) {
      for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA { step(ways[i]); });
    }
    for (; left > 0; --left) {
      step(ways[0]);
    }
  }
  for_each_register<3>([&](int i) QNPU_INLINE_LAMBDA { ways[0].add(ways[i + 1]); });
  ways[0].store(product.sums + pixel * Columns * Sums::lanes);
}

template <class Tier, Operands Kind, int Columns>
QNPU_NOINLINE void multiply(const Product& product) {
  constexpr std::int64_t rows = DotTraits<Tier>::rows;
  // A last tile that would be half empty costs more than its pixels do one by one.
  const std::int64_t tiled = product.runs == 0 ? 0 : (product.pixels + rows / 2 - 1) / rows * rows;
  if (product.runs == 1 && *product.run_offsets == 0) {
    multiply_tiles<Tier, Kind, Columns, true>(product, tiled);
  } else {
    multiply_tiles<Tier, Kind, Columns, false>(product, tiled);
  }
  for (std::int64_t pixel = tiled; pixel < product.pixels; ++pixel) {
    multiply_pixel<Tier, Kind, Columns>(product, pixel);
  }
}

using Multiply = void (*)(const Product&);

/// The kind of operands that a tier has beside `words`.
template <class Tier>
inline constexpr Operands narrow_operands =
    DotTraits<Tier>::has_bytes ? Operands::bytes : Operands::words_by_bytes;

template <class Tier, int Columns>
Multiply multiply_for(Operands operands) {
  return operands == Operands::words ? multiply<Tier, Operands::words, Columns>
                                     : multiply<Tier, narrow_operands<Tier>, Columns>;
}

}  // namespace qnpu::simd::gemm
