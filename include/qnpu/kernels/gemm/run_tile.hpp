// A few pixels times a panel of weights, one step at a time, for each kind of operands.
#pragma once

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/kernels/gemm/run_split_step.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd::gemm {

inline constexpr std::int32_t zero_starts[2 * most_lanes] = {};

/// Whether a tier multiplies bytes only in pairs, which is exact for some operands alone.
template <class Tier>
inline constexpr bool pairs_bytes = Traits<Tier>::sums_byte_pairs && !Traits<Tier>::dots_bytes;

/// The kind of operands with int8 weights that a tier has.
template <class Tier>
inline constexpr Operands narrow_operands = Traits<Tier>::dots_bytes ? Operands::bytes
                                            : pairs_bytes<Tier>      ? Operands::split_inputs
                                                                     : Operands::int16_by_bytes;

/// Whether those take int8 inputs, and not uint8.
template <class Tier>
inline constexpr bool has_signed_inputs = Traits<Tier>::signed_inputs || pairs_bytes<Tier>;

template <class Tier, Operands Kind>
inline constexpr GemmStep step_of = GemmStep::of(Kind, Traits<Tier>::dot_depth);

/// Of a tile of two batches. Unless the dot product states them, the sums fill half the registers.
template <class Tier, Operands Kind>
inline constexpr int tile_pixels =
    Kind == Operands::bytes ? Traits<Tier>::tile_pixels : Traits<Tier>::registers / 4;

template <class Tier>
inline constexpr int usual_tile_pixels = tile_pixels<Tier, narrow_operands<Tier>>;

template <class Tier>
QNPU_INLINE Int16s<Tier> load_int16s(Tier tag, const std::uint8_t* bytes) {
  return reinterpret<std::int16_t>(load(tag, bytes));
}

/// Where a step finds the operands that do not lie beside its others, in bytes.
struct StepOffsets {
  /// From a packed magnitude to its sign, with `Operands::split_inputs`.
  std::int64_t signs = 0;
  /// From the weights of one panel or one folded pair to the next's, for a tile that takes two.
  std::int64_t next_weights = 0;
};

/// The sums of `Rows` pixels and `Columns` batches of channels, in registers. Four batches are two
/// panels, of int8 weights.
template <class Tier, Operands Kind, int Rows, int Columns>
class Tile {
 public:
  static constexpr Operands kind = Kind;
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  static constexpr int panel_columns = Columns == 1 ? 1 : 2;
  static constexpr std::int64_t step_bytes =
      panel_columns * lanes * step_of<Tier, Kind>.weight_bytes;
  /// From one column's weights to the next's.
  static constexpr std::int64_t batch_bytes =
      step_bytes / panel_columns / (Kind == Operands::split_weights ? 2 : 1);
  /// The steps that `advance` takes.
  static constexpr std::int64_t stride = Kind == Operands::small_bytes ? 2 : 1;

  QNPU_INLINE explicit Tile(const std::int32_t* starts,
                            const std::int32_t* pixel_terms = zero_starts) {
    for_each_register<count>([&](int i) QNPU_INLINE_LAMBDA {
      sums_[i] = dot_sums(Tier{}, load(Tier{}, starts + column_of(i) * lanes));
      if constexpr (Kind == Operands::split_inputs) {
        sums_[i] = sums_[i] + dot_sums(Tier{}, Int32s<Tier>(pixel_terms[row_of(i)]));
      }
    });
    reorder();
  }

  QNPU_INLINE void advance(const std::uint8_t*& inputs, const std::ptrdiff_t* windows,
                           const std::uint8_t*& weights, StepOffsets offsets) {
    [[maybe_unused]] const auto offset_of = [=](int column) QNPU_INLINE_LAMBDA {
      return column % 2 * batch_bytes + column / 2 * offsets.next_weights;
    };
    [[maybe_unused]] const auto four_at = [&](int row, std::int64_t offset = 0) QNPU_INLINE_LAMBDA {
      return repeated(inputs + windows[row] + offset);
    };
    if constexpr (Kind == Operands::bytes) {
      for_each_register<count / together>([&](int product) QNPU_INLINE_LAMBDA {
        const int first = product * together;
        const std::uint8_t* pixels[together];
        for_each_register<together>([&](int i) QNPU_INLINE_LAMBDA {
          pixels[i] = inputs + windows[detail::smaller(row_of(first + i), Rows - 1)];
        });
        dot_bytes(Tier{}, sums_ + first, pixels, weights + offset_of(column_of(first)));
      });
    } else if constexpr (pairs_bytes<Tier> && Kind == Operands::int16) {
      advance_in_turn(inputs, windows, weights);
    } else if constexpr (Kind == Operands::split_weights) {
      dot_split_weights<Tier, Rows, Columns>(sums_, four_at, weights, batch_bytes,
                                             Columns * batch_bytes);
    } else if constexpr (Kind == Operands::split_inputs) {
      dot_split_inputs<Tier, Rows, Columns>(sums_, four_at, offsets.signs, weights, offset_of);
    } else {
      for_each_register<count>([&](int i) QNPU_INLINE_LAMBDA {
        sums_[i] = dot(sums_[i], inputs + windows[row_of(i)], weights + offset_of(column_of(i)));
      });
    }
    inputs += stride * step_of<Tier, Kind>.input_bytes;
    weights += stride * step_bytes;
  }

  QNPU_INLINE void add(const Tile& other) {
    for_each_register<count>([&](int i)
                                 QNPU_INLINE_LAMBDA { sums_[i] = sums_[i] + other.sums_[i]; });
  }

  /// Ends the tile's use: calls `take(sums_at)`, where `sums_at(row * Columns + column)` is a
  /// batch.
  template <class Take>
  QNPU_INLINE void finish(Take take) {
    reorder();
    take([&](int i) QNPU_INLINE_LAMBDA {
      const int row = i / Columns;
      return batch_of(sums_[(row / together * Columns + i % Columns) * together + row % together]);
    });
  }

 private:
  /// The pixels that one product takes. Their sums are neighbours, and a lone pixel is repeated.
  static constexpr int together = Kind == Operands::bytes ? Traits<Tier>::dot_pixels : 1;
  static constexpr int count = detail::round_up(Rows, together) * Columns;

  static QNPU_INLINE int row_of(int index) {
    return index / (together * Columns) * together + index % together;
  }
  static QNPU_INLINE int column_of(int index) { return index / together % Columns; }

  QNPU_INLINE void reorder() {
    if constexpr (together > 1) {
      for_each_register<count / together>(
          [&](int i) QNPU_INLINE_LAMBDA { reorder_sums(Tier{}, sums_ + i * together); });
    }
  }

  static QNPU_INLINE Int16s<Tier> int16s_at(const std::uint8_t* weights) {
    if constexpr (Kind == Operands::int16_by_bytes) {
      return load_as_int16(Tier{}, reinterpret_cast<const std::int8_t*>(weights));
    } else {
      return load_int16s(Tier{}, weights);
    }
  }

  static QNPU_INLINE Bytes<Tier> repeated(const std::uint8_t* four) {
    return reinterpret<std::uint8_t>(repeat_four_bytes(Tier{}, four));
  }

  static QNPU_INLINE DotSums<Tier> dot(DotSums<Tier> sums, const std::uint8_t* inputs,
                                       const std::uint8_t* weights) {
    constexpr Tier tag;
    if constexpr (Kind == Operands::small_bytes) {
      const auto pairs = [&](int step) QNPU_INLINE_LAMBDA {
        return dot_byte_pairs(tag, reinterpret<std::int8_t>(load(tag, weights + step * step_bytes)),
                              repeated(inputs + step * gemm_step_bytes));
      };
      return sums + dot_sums(tag, dot_int16_pairs(tag, pairs(0) + pairs(1), Int16s<Tier>(1)));
    } else {
      return dot_int16s(tag, sums, inputs, int16s_at(weights));
    }
  }

  /// Where a product and its sum are two instructions, a pixel's like instructions go together.
  /// That spreads them over the ports better than the compiler's own order does.
  QNPU_INLINE void advance_in_turn(const std::uint8_t* inputs, const std::ptrdiff_t* windows,
                                   const std::uint8_t* weights) {
    constexpr Tier tag;
    Int16s<Tier> panel[Columns];
    for_each_register<Columns>([&](int i) QNPU_INLINE_LAMBDA {
      panel[i] = in_turn(int16s_at(weights + i * batch_bytes));
    });
    for_each_register<Rows>([&](int row) QNPU_INLINE_LAMBDA {
      const auto pair = reinterpret<std::int16_t>(repeat_four_bytes(tag, inputs + windows[row]));
      Int32s<Tier> products[Columns];
      for_each_register<Columns>([&](int i) QNPU_INLINE_LAMBDA {
        products[i] = in_turn(dot_int16_pairs(tag, pair, panel[i]));
      });
      for_each_register<Columns>([&](int i) QNPU_INLINE_LAMBDA {
        DotSums<Tier>& sums = sums_[row * Columns + i];
        sums = sums + dot_sums(tag, products[i]);
      });
    });
  }

  DotSums<Tier> sums_[count];
};

/// Ends a tile's use.
template <class Sums>
QNPU_INLINE void store_tile(Sums& tile, std::int32_t* target) {
  tile.finish([&](auto sums_at) QNPU_INLINE_LAMBDA {
    for_each_register<Sums::rows * Sums::columns>(
        [&](int i) QNPU_INLINE_LAMBDA { sums_at(i).store_aligned(target + i * Sums::lanes); });
  });
}

}  // namespace qnpu::simd::gemm
