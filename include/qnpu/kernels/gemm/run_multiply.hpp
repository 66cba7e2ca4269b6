// The inner loops: a strip of pixels times a panel of weights.
#pragma once

#include <type_traits>

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/gemm/run_tile.hpp"
#include "qnpu/simd/packets.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::simd::gemm {

struct Product {
  /// Of one run.
  QNPU_INLINE explicit Product(std::int64_t steps)
      : run_offsets(zero_starts), runs(1), steps_per_run(steps) {}
  QNPU_INLINE explicit Product(const GemmPass& pass)
      : run_offsets(pass.run_offsets), runs(pass.runs), steps_per_run(pass.steps_per_run) {}

  const std::uint8_t* packed = nullptr;
  /// Where each pixel's window starts in `packed`, and where each run starts in a window.
  const std::int32_t* windows = nullptr;
  std::int64_t pixels = 0;
  const std::int32_t* run_offsets;
  std::int64_t runs;
  std::int64_t steps_per_run;
  const std::uint8_t* weights = nullptr;
  /// The steps of weights that are passed over after each run.
  std::int64_t skipped_steps = 0;
  /// What each channel's sum starts from.
  const std::int32_t* starts = nullptr;
  /// [pixel][channel], written up to the end of the last tile.
  std::int32_t* sums = nullptr;
  /// The weights that are needed next. Each tile asks the cache for a share of them and moves this
  /// on: at its start, or where `prefetches_in_steps` during its steps.
  mutable std::uintptr_t upcoming = 0;
  std::int64_t upcoming_lines_per_tile = 0;
  std::uintptr_t upcoming_bytes_per_step = 0;
  /// What each pixel's sums also start from, with `Operands::split_inputs`.
  const std::int32_t* pixel_terms = nullptr;
  StepOffsets offsets;
  /// For `multiply_pairs`.
  std::int64_t pairs = 0;

  constexpr bool has_one_run() const { return runs == 1 && *run_offsets == 0; }
};

/// A step of so many products has time to spare for a prefetch.
template <class Tier, Operands Kind>
inline constexpr bool prefetches_in_steps = lanes_of<std::int32_t, Tier> == 16 || is_split(Kind);

/// Takes a number, since the address may lie past the weights.
template <class Tier>
QNPU_INLINE void prefetch(Tier, std::uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  detail::prefetch(address);
}

/// For a few pixels, which take `Count` bytes of weights before the next call.
template <class Tier, std::int64_t Count>
QNPU_INLINE void prefetch_weights(const std::uint8_t* weights) {
  constexpr std::uintptr_t lead = lanes_of<std::int32_t, Tier> == 16
                                      ? tuning::conv::wide_weight_lead_bytes
                                      : tuning::conv::weight_lead_bytes;
  for_each_register<Count / memory_alignment>([&](int i) QNPU_INLINE_LAMBDA {
    prefetch(Tier{}, reinterpret_cast<std::uintptr_t>(weights + i * memory_alignment) + lead);
  });
}

/// Has the product's tiles fetch `step_bytes` for each of its steps. Those that do so at their
/// start fetch nothing where that would take bursts too long for the processor to track.
template <class Tier>
QNPU_INLINE void share_out_prefetches(Product& product, std::int64_t step_bytes) {
  const std::int64_t tiles = product.pixels / usual_tile_pixels<Tier>;
  if constexpr (prefetches_in_steps<Tier, narrow_operands<Tier>>) {
    product.upcoming_bytes_per_step = static_cast<std::uintptr_t>(
        detail::divide_up(step_bytes, detail::larger<std::int64_t>(tiles, 2)));
  }
  if constexpr (!prefetches_in_steps<Tier, Operands::int16>) {
    const std::int64_t bytes = product.runs * product.steps_per_run * step_bytes;
    const std::int64_t lines =
        tiles >= tuning::conv::least_prefetching_tiles ? bytes / memory_alignment / tiles : 0;
    product.upcoming_lines_per_tile = lines > tuning::conv::most_prefetched_lines ? 0 : lines;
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
  product.pixel_terms += Sums::kind == Operands::split_inputs ? pixels.begin : 0;
  const std::int64_t run_bytes = product.steps_per_run * Sums::step_bytes;
  for (std::int64_t first = pixels.begin; first != pixels.end; first += rows) {
    for (std::int64_t i = product.upcoming_lines_per_tile;
         !prefetches_in_steps<Tier, Sums::kind> && QNPU_UNLIKELY(i > 0); --i) {
      prefetch(Tier{}, product.upcoming);
      product.upcoming += memory_alignment;
    }
    std::ptrdiff_t windows[rows];
    for_each_register<rows>([&](int i)
                                QNPU_INLINE_LAMBDA { windows[i] = product.windows[first + i]; });
    Sums tile(product.starts, product.pixel_terms);
    product.pixel_terms += Sums::kind == Operands::split_inputs ? rows : 0;
    const std::uint8_t* weights = product.weights;
    const std::int32_t* run = product.run_offsets;
    do {
      const std::uint8_t* inputs = product.packed + (HasOneRun ? 0 : *run);
      const std::uint8_t* end = weights + run_bytes;
      do {
        tile.advance(inputs, windows, weights, product.offsets);
        inputs = hidden(inputs);
        if constexpr (prefetches_in_steps<Tier, Sums::kind> && Sums::columns == 2) {
          detail::prefetch<2>(product.upcoming);
          product.upcoming += product.upcoming_bytes_per_step;
        }
      } while (weights != end);
      weights += HasOneRun ? 0 : product.skipped_steps * Sums::step_bytes;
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
QNPU_INLINE Tile<Tier, Kind, 1, Columns> pixel_tile(const Product& product, std::int64_t pixel,
                                                    bool prefetches) {
  using Sums = Tile<Tier, Kind, 1, Columns>;
  constexpr std::ptrdiff_t no_offset = 0;
  const std::int32_t* term = Kind == Operands::split_inputs ? product.pixel_terms + pixel : nullptr;
  Sums ways[] = {Sums(product.starts, term), Sums(zero_starts), Sums(zero_starts),
                 Sums(zero_starts)};
  const std::uint8_t* weights = product.weights;
  for (std::int64_t run = 0; run < product.runs; ++run) {
    const std::uint8_t* inputs = product.packed + product.windows[pixel] + product.run_offsets[run];
    std::int64_t left = product.steps_per_run;
    for (; left >= 4 * Sums::stride; left -= 4 * Sums::stride) {
      if (Kind == narrow_operands<Tier> && prefetches) {
        prefetch_weights<Tier, 4 * Sums::step_bytes>(weights);
      }
      for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA {
        ways[i].advance(inputs, &no_offset, weights, product.offsets);
      });
    }
    for (; left > 0; left -= Sums::stride) {
      ways[0].advance(inputs, &no_offset, weights, product.offsets);
    }
    weights += product.skipped_steps * Sums::step_bytes;
  }
  for_each_register<3>([&](int i) QNPU_INLINE_LAMBDA { ways[0].add(ways[i + 1]); });
  return ways[0];
}

template <class Tier, Operands Kind, int Columns>
QNPU_NOINLINE void multiply(const Product& product) {
  std::int64_t tiled = 0;
  // Weights that are widened as they are loaded are only for layers of a few pixels.
  if constexpr (Kind != Operands::int16_by_bytes) {
    constexpr int rows = tile_rows<Tier, Kind, Columns>;
    const std::int64_t pixels = product.runs == 0 ? 0 : product.pixels;
    constexpr bool has_short_tile = rows == 4 && Kind != Operands::bytes;
    // A last tile that would be half empty costs more than its pixels do one by one. Three pixels
    // may have a short tile of their own.
    tiled = (pixels + (has_short_tile ? 0 : rows / 2 - 1)) / rows * rows;
    // Two of those are also faster than a whole tile and half of one.
    tiled -= has_short_tile && pixels > rows && pixels - tiled == 2 ? rows : 0;
    if (tiled > 0 && (Kind == Operands::small_bytes || product.has_one_run())) {
      multiply_tiles<Tier, Tile<Tier, Kind, rows, Columns>, true>(product, {0, tiled});
    } else if (tiled > 0) {
      multiply_tiles<Tier, Tile<Tier, Kind, rows, Columns>, false>(product, {0, tiled});
    }
    if constexpr (has_short_tile) {
      if (pixels - tiled >= rows - 1) {
        multiply_tiles<Tier, Tile<Tier, Kind, rows - 1, Columns>, false>(product, {tiled, pixels});
        tiled = pixels;
      }
    }
    // Half of sixteen sums still hide a dot product's latency, and split products wait for none.
    // Half of eight pay only if they are mostly used.
    constexpr bool is_efficient = rows * Columns == 16 || is_split(Kind);
    if constexpr (is_efficient || (rows == 8 && Kind == Operands::bytes)) {
      if (pixels - tiled > (is_efficient ? 1 : 2)) {
        multiply_tiles<Tier, Tile<Tier, Kind, rows / 2, Columns>, false>(product,
                                                                         {tiled, tiled + rows / 2});
        tiled += rows / 2;
      }
    }
  }
  for (std::int64_t pixel = tiled; pixel < product.pixels; ++pixel) {
    auto tile = pixel_tile<Tier, Kind, Columns>(product, pixel, pixel == 0);
    store_tile(tile, product.sums + pixel * Columns * tile.lanes);
  }
}

/// Returns `choose(kind)`, for the operands as a constant.
template <class Tier, class Choose>
QNPU_INLINE auto with_operands(Operands operands, Choose choose) {
  if constexpr (pairs_bytes<Tier>) {
    if (operands == Operands::split_weights) {
      return choose(std::integral_constant<Operands, Operands::split_weights>{});
    }
    if (operands == Operands::small_bytes) {
      return choose(std::integral_constant<Operands, Operands::small_bytes>{});
    }
  }
  return operands == Operands::int16
             ? choose(std::integral_constant<Operands, Operands::int16>{})
             : choose(std::integral_constant<Operands, narrow_operands<Tier>>{});
}

using Multiply = void (*)(const Product&);

template <class Tier, int Columns>
Multiply multiply_for(Operands operands) {
  return with_operands<Tier>(operands, [](auto kind) -> Multiply {
    return multiply<Tier, decltype(kind)::value, Columns>;
  });
}

}  // namespace qnpu::simd::gemm
