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
};

inline constexpr std::int32_t zero_starts[2 * most_lanes] = {};

/// The sums of `Rows` pixels and `Columns` batches of channels, in registers.
template <class Tier, Operands Kind, int Rows, int Columns>
class Tile {
 public:
  static constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  static constexpr std::int64_t step_bytes = Columns * lanes * step_weight_bytes(Kind);

  QNPU_INLINE explicit Tile(const std::int32_t* starts) {
    QNPU_UNROLL for (int i = 0; i < Rows * Columns; ++i) {
      sums_[i] = dot_sums(Tier{}, load(Tier{}, starts + i % Columns * lanes));
    }
  }

  QNPU_INLINE void step(const std::uint8_t* const* windows, std::ptrdiff_t offset,
                        const std::uint8_t* weights) {
    QNPU_UNROLL for (int i = 0; i < Rows * Columns; ++i) {
      sums_[i] = dot(sums_[i], windows[i / Columns] + offset,
                     weights + i % Columns * (step_bytes / Columns));
    }
  }

  QNPU_INLINE void add(const Tile& other) {
    QNPU_UNROLL for (int i = 0; i < Rows * Columns; ++i) {
      sums_[i] = sums_[i] + other.sums_[i];
    }
  }

  QNPU_INLINE void store(std::int32_t* target) const {
    QNPU_UNROLL for (int i = 0; i < Rows * Columns; ++i) {
      batch_of(sums_[i]).store_aligned(target + i * lanes);
    }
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

template <class Tier, Operands Kind, int Columns>
QNPU_INLINE void multiply_tile(const Product& product, std::int64_t first) {
  constexpr int rows = DotTraits<Tier>::rows;
  using Sums = Tile<Tier, Kind, rows, Columns>;
  const std::uint8_t* windows[rows];
  QNPU_UNROLL for (int i = 0; i < rows; ++i) {
    windows[i] = product.staged + product.windows[first + i];
  }
  Sums tile(product.starts);
  const std::uint8_t* weights = product.weights;
  for (std::int64_t run = 0; run < product.runs; ++run) {
    std::ptrdiff_t offset = product.run_offsets[run];
    const std::uint8_t* end = weights + product.steps_per_run * Sums::step_bytes;
    do {
      tile.step(windows, offset, weights);
      offset += gemm_step_bytes;
      weights += Sums::step_bytes;
    } while (weights != end);
  }
  tile.store(product.sums + first * Columns * Sums::lanes);
}

/// One pixel has too few sums to hide a product's latency, so four steps each add to their own.
template <class Tier, Operands Kind, int Columns>
QNPU_INLINE void multiply_pixel(const Product& product, std::int64_t pixel) {
  using Sums = Tile<Tier, Kind, 1, Columns>;
  const std::uint8_t* window = product.staged + product.windows[pixel];
  Sums ways[] = {Sums(product.starts), Sums(zero_starts), Sums(zero_starts), Sums(zero_starts)};
  const std::uint8_t* weights = product.weights;
  for (std::int64_t run = 0; run < product.runs; ++run) {
    std::ptrdiff_t offset = product.run_offsets[run];
    const auto step = [&](Sums& way) QNPU_INLINE_LAMBDA {
      way.step(&window, offset, weights);
      offset += gemm_step_bytes;
      weights += Sums::step_bytes;
    };
    std::int64_t left = product.steps_per_run;
    for (; left >= 4; left -= 4) {
      QNPU_UNROLL for (Sums& way : ways) {
        step(way);
      }
    }
    for (; left > 0; --left) {
      step(ways[0]);
    }
  }
  QNPU_UNROLL for (int i = 1; i < 4; ++i) {
    ways[0].add(ways[i]);
  }
  ways[0].store(product.sums + pixel * Columns * Sums::lanes);
}

template <class Tier, Operands Kind, int Columns>
QNPU_NOINLINE void multiply(const Product& given) {
  // A copy, which the stores cannot alias.
  const Product product = given;
  std::int64_t pixel = 0;
  for (; product.pixels - pixel > DotTraits<Tier>::rows / 2; pixel += DotTraits<Tier>::rows) {
    multiply_tile<Tier, Kind, Columns>(product, pixel);
  }
  for (; pixel < product.pixels; ++pixel) {
    multiply_pixel<Tier, Kind, Columns>(product, pixel);
  }
}

using Multiply = void (*)(const Product&);

template <class Tier, int Columns>
Multiply multiply_for(Operands operands) {
  constexpr Operands narrow =
      DotTraits<Tier>::has_bytes ? Operands::bytes : Operands::words_by_bytes;
  return operands == Operands::words ? multiply<Tier, Operands::words, Columns>
                                     : multiply<Tier, narrow, Columns>;
}

}  // namespace qnpu::simd::gemm
