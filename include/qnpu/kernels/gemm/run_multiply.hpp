// The inner loops: a strip of pixels times a panel of weights.
#pragma once

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/gemm/run_folded.hpp"
#include "qnpu/kernels/gemm/run_tile.hpp"
#include "qnpu/simd/packets.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd::gemm {

struct Product {
  const std::uint8_t* packed = nullptr;
  /// Where each pixel's window starts in `packed`, and where each run starts in a window.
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
  /// The weights that are needed next. Each tile asks the cache for a share of them and moves this
  /// on: at its start, or where `prefetches_in_steps` during its steps.
  mutable std::uintptr_t upcoming = 0;
  std::int64_t upcoming_lines_per_tile = 0;
  std::uintptr_t upcoming_bytes_per_step = 0;
  /// What each pixel's sums also start from, where `needs_pixel_terms`.
  const std::int32_t* pixel_terms = nullptr;
  /// From a packed magnitude to its sign, with `Operands::split_bytes`.
  std::int64_t signs_offset = 0;

  constexpr bool has_one_run() const { return runs == 1 && *run_offsets == 0; }
};

/// With the runs of a pass.
QNPU_INLINE Product product_of(const GemmPass& pass) {
  Product product;
  product.run_offsets = pass.run_offsets;
  product.runs = pass.runs;
  product.steps_per_run = pass.steps_per_run;
  return product;
}

/// Small bytes stand in for int16, and use their list.
template <Operands Kind>
QNPU_INLINE std::ptrdiff_t window_of(const Product& product, std::int64_t pixel) {
  return product.windows[pixel] >> (Kind == Operands::small_bytes ? 1 : 0);
}

/// A step of so many products has time to spare for a prefetch.
template <class Tier>
inline constexpr bool prefetches_in_steps = lanes_of<std::int32_t, Tier> == 16;

/// Takes a number, since the address may lie past the weights.
template <class Tier>
QNPU_INLINE void prefetch(Tier, std::uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  detail::prefetch(address);
}

/// Has the product's tiles fetch `step_bytes` for each of its steps, unless that would take bursts
/// too long for the processor to track.
template <class Tier>
QNPU_INLINE void share_out_prefetches(Product& product, std::int64_t step_bytes) {
  const std::int64_t tiles = product.pixels / usual_tile_pixels<Tier>;
  if constexpr (prefetches_in_steps<Tier>) {
    product.upcoming_bytes_per_step = static_cast<std::uintptr_t>(
        detail::divide_up(step_bytes, detail::larger<std::int64_t>(tiles, 2)));
  } else if (tiles >= tuning::conv::least_prefetching_tiles) {
    const std::int64_t lines =
        product.runs * product.steps_per_run * step_bytes / memory_alignment / tiles;
    product.upcoming_lines_per_tile = lines > tuning::conv::most_prefetched_lines ? 0 : lines;
  } else {
    product.upcoming_lines_per_tile = 0;
  }
}

/// For one of many products whose weights follow each other: it fetches those a little further on.
template <class Tier>
QNPU_INLINE void prefetch_ahead(Product& product, std::int64_t step_bytes) {
  const std::int64_t lead =
      detail::larger(product.steps_per_run * step_bytes, tuning::conv::product_lead_bytes);
  product.upcoming =
      reinterpret_cast<std::uintptr_t>(product.weights) + static_cast<std::uintptr_t>(lead);
}

/// A panel of one batch needs more pixels for as many sums.
template <class Tier, Operands Kind, int Columns>
inline constexpr int tile_rows = Columns == 1 ? most_tile_pixels : tile_pixels<Tier, Kind>;

/// Calls `take(tile, first_pixel)` for some of a product's pixels, which are whole tiles.
template <class Tier, class Sums, bool HasOneRun, class Take>
QNPU_INLINE void for_each_tile(const Product& given, Interval pixels, Take take) {
  constexpr int rows = Sums::rows;
  // A copy, which the stores cannot alias.
  Product product = given;
  product.pixel_terms += Sums::kind == Operands::inner_product ? pixels.begin : 0;
  const std::int64_t run_bytes = product.steps_per_run * Sums::step_bytes;
  for (std::int64_t first = pixels.begin; first != pixels.end; first += rows) {
    for (std::int64_t i = product.upcoming_lines_per_tile;
         !prefetches_in_steps<Tier> && QNPU_UNLIKELY(i > 0); --i) {
      prefetch(Tier{}, product.upcoming);
      product.upcoming += memory_alignment;
    }
    std::ptrdiff_t windows[rows];
    for_each_register<rows>(
        [&](int i) QNPU_INLINE_LAMBDA { windows[i] = window_of<Sums::kind>(product, first + i); });
    Sums tile(product.starts, product.pixel_terms);
    product.pixel_terms += Sums::kind == Operands::inner_product ? rows : 0;
    const std::uint8_t* weights = product.weights;
    const std::int32_t* run = product.run_offsets;
    do {
      const std::uint8_t* inputs = product.packed + (HasOneRun ? 0 : *run);
      const std::uint8_t* end = weights + run_bytes;
      do {
        tile.advance(inputs, windows, weights);
        inputs = hidden(inputs);
        if constexpr (prefetches_in_steps<Tier> && Sums::columns == 2) {
          detail::prefetch<2>(product.upcoming);
          product.upcoming += product.upcoming_bytes_per_step;
        }
      } while (weights != end);
    } while (!HasOneRun && ++run != product.run_offsets + product.runs);
    take(tile, first);
  }
  given.upcoming = product.upcoming;
}

template <class Tier, class Sums, bool HasOneRun>
QNPU_NOINLINE void multiply_tiles(const Product& product, Interval pixels) {
  std::int32_t* const sums = product.sums;
  for_each_tile<Tier, Sums, HasOneRun>(
      product, pixels, [&](auto& tile, std::int64_t first) QNPU_INLINE_LAMBDA {
        store_tile(tile, sums + first * Sums::columns * Sums::lanes);
      });
}

/// One pixel has too few sums to hide a product's latency, so four steps each add to their own.
template <class Tier, Operands Kind, int Columns>
QNPU_NOINLINE void multiply_pixel(const Product& product, std::int64_t pixel) {
  using Sums = Tile<Tier, Kind, 1, Columns>;
  constexpr std::ptrdiff_t no_offset = 0;
  const std::int32_t* term = needs_pixel_terms(Kind) ? product.pixel_terms + pixel : nullptr;
  Sums ways[] = {Sums(product.starts, term), Sums(zero_starts), Sums(zero_starts),
                 Sums(zero_starts)};
  const std::uint8_t* weights = product.weights;
  for (std::int64_t run = 0; run < product.runs; ++run) {
    const std::uint8_t* inputs =
        product.packed + window_of<Kind>(product, pixel) + product.run_offsets[run];
    std::int64_t left = product.steps_per_run;
    for (; left >= 4 * Sums::stride; left -= 4 * Sums::stride) {
      if (Kind == narrow_operands<Tier> && pixel == 0) {
        for_each_register<4 * Sums::step_bytes / memory_alignment>([&](int i) QNPU_INLINE_LAMBDA {
          prefetch(Tier{}, reinterpret_cast<std::uintptr_t>(weights) +
                               static_cast<std::uintptr_t>(tuning::conv::weight_lead_bytes +
                                                           i * memory_alignment));
        });
      }
      for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA {
        ways[i].advance(inputs, &no_offset, weights, product.signs_offset);
      });
    }
    for (; left > 0; left -= Sums::stride) {
      ways[0].advance(inputs, &no_offset, weights, product.signs_offset);
    }
  }
  for_each_register<3>([&](int i) QNPU_INLINE_LAMBDA { ways[0].add(ways[i + 1]); });
  store_tile(ways[0], product.sums + pixel * Columns * Sums::lanes);
}

template <class Tier, Operands Kind, int Columns>
QNPU_NOINLINE void multiply(const Product& product) {
  std::int64_t tiled = 0;
  // Without byte dot products, int8 weights are only for layers of a few pixels.
  if constexpr (Kind != narrow_operands<Tier> || Traits<Tier>::dots_bytes) {
    constexpr int rows = tile_rows<Tier, Kind, Columns>;
    const std::int64_t pixels = product.runs == 0 ? 0 : product.pixels;
    constexpr bool has_short_tile = rows == 4 && Kind != Operands::bytes;
    // A last tile that would be half empty costs more than its pixels do one by one. Three pixels
    // may have a short tile of their own.
    tiled = (pixels + (has_short_tile ? 0 : rows / 2 - 1)) / rows * rows;
    if (tiled > 0 && (Kind == Operands::small_bytes || product.has_one_run())) {
      multiply_tiles<Tier, Tile<Tier, Kind, rows, Columns>, true>(product, {0, tiled});
    } else if (tiled > 0) {
      multiply_tiles<Tier, Tile<Tier, Kind, rows, Columns>, false>(product, {0, tiled});
    }
    if constexpr (has_short_tile) {
      if (pixels - tiled == rows - 1) {
        multiply_tiles<Tier, Tile<Tier, Kind, rows - 1, Columns>, false>(product, {tiled, pixels});
        tiled = pixels;
      }
    }
    // Half of sixteen sums still hide a product's latency.
    if constexpr (rows * Columns == 16 && !needs_pixel_terms(Kind)) {
      if (pixels - tiled > 1) {
        multiply_tiles<Tier, Tile<Tier, Kind, rows / 2, Columns>, false>(product,
                                                                         {tiled, tiled + rows / 2});
        tiled += rows / 2;
      }
    }
  }
  for (std::int64_t pixel = tiled; pixel < product.pixels; ++pixel) {
    multiply_pixel<Tier, Kind, Columns>(product, pixel);
  }
}

template <class Tier, int Fold>
using FoldedTileOf = FoldedTile<Tier, folded_operands(narrow_operands<Tier>), Fold>;

template <class Tier, int Fold>
void multiply_folded(const Product& product) {
  using Sums = FoldedTileOf<Tier, Fold>;
  multiply_tiles<Tier, Sums, false>(product, {0, detail::round_up(product.pixels, Sums::rows)});
}

using Multiply = void (*)(const Product&);

template <class Tier, int Columns>
Multiply multiply_for(Operands operands) {
  if constexpr (Traits<Tier>::adds_cheaply) {
    if (operands == Operands::inner_product) {
      return multiply<Tier, Operands::inner_product, Columns>;
    }
  }
  if constexpr (pairs_bytes<Tier>) {
    if (operands == Operands::small_bytes) {
      return multiply<Tier, Operands::small_bytes, Columns>;
    }
  }
  return operands == Operands::int16 ? multiply<Tier, Operands::int16, Columns>
                                     : multiply<Tier, narrow_operands<Tier>, Columns>;
}

}  // namespace qnpu::simd::gemm
