// Winograd's method for a window of 3x3: 16 products for a square of 2x2 outputs, in place of 36,
// or 36 for one of 4x4, in place of 144. A larger window is cut into such subfilters, whose inputs
// count as further channels. Transformed operands fit int16, and `winograd_side_for` bounds the
// depth so that no sum loses a bit. Any other layer takes plain products.
#pragma once

#include <cstring>

#include "qnpu/kernels/gemm/run_multiply.hpp"
#include "qnpu/kernels/gemm/run_winograd_transforms.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd::gemm {

/// Transforms the rows of `load_at(row, column)`, and then the first `Kept` columns of the result.
/// Calls `store_at(row, column, cell)` for the first `Kept` cells of each.
template <class Cell, int Points, int Kept, class Transform, class LoadAt, class StoreAt>
QNPU_INLINE void transform_square(Transform transform, LoadAt load_at, StoreAt store_at) {
  Cell rows[Points][Points];
  for_each_register<Points>([&](int row) QNPU_INLINE_LAMBDA {
    for_each_register<Points>([&](int i) QNPU_INLINE_LAMBDA { rows[row][i] = load_at(row, i); });
    transform(rows[row]);
  });
  for_each_register<Kept>([&](int column) QNPU_INLINE_LAMBDA {
    Cell cells[Points];
    for_each_register<Points>([&](int i) QNPU_INLINE_LAMBDA { cells[i] = rows[i][column]; });
    transform(cells);
    for_each_register<Kept>([&](int i) QNPU_INLINE_LAMBDA { store_at(i, column, cells[i]); });
  });
}

/// Lists the block's pixels that each square's outputs are, by column. One past the last stands
/// for those outside. Returns how many squares there are.
template <class Tier, int Side>
std::int64_t list_squares(const GemmExtent& block, std::int32_t* pixels) {
  const std::int64_t spare = block.count();
  const GemmExtent own = block;
  std::int64_t count = 0;
  for (std::int64_t item = 0; item < own.items; ++item) {
    for (std::int64_t top = 0; top < own.rows; top += Side) {
      for (std::int64_t left = 0; left < own.columns; left += Side, ++count) {
        for_each_register<Side * Side>([&](int cell) QNPU_INLINE_LAMBDA {
          const std::int64_t row = top + cell % Side;
          const std::int64_t column = left + cell / Side;
          const std::int64_t pixel = (item * own.rows + row) * own.columns + column;
          *pixels++ =
              static_cast<std::int32_t>(row < own.rows && column < own.columns ? pixel : spare);
        });
      }
    }
  }
  return count;
}

/// Transforms the packed pixels under each square for one subfilter, whose first tap of its group
/// is at `packed`. Its points go by column.
template <class Tier, int Side>
QNPU_NOINLINE void transform_subfilter(const GemmLayer& layer, const GemmPass& pass,
                                       const std::uint8_t* packed, std::int64_t squares,
                                       const GemmScratch& scratch, std::uint8_t* transformed) {
  constexpr int points = Side + 2;
  const std::int64_t pixel_bytes = 2 * layer.params.geometry.input.channels * pass.columns.stride;
  const std::int64_t group_bytes = 2 * layer.params.geometry.filter.inputs;
  const std::int64_t row_bytes = pass.packed_row_bytes * pass.rows.stride;
  const std::int64_t point_bytes = layer.winograd_point_bytes;
  const std::int64_t square_bytes = layer.winograd_square_bytes();
  for (std::int64_t square = 0; square < squares; ++square, transformed += square_bytes) {
    const std::uint8_t* window = packed + scratch.windows[scratch.squares[square * Side * Side]];
    for (std::int64_t i = 0; i < group_bytes; i += lanes_of<std::uint8_t, Tier>) {
      // Pointers that step keep the compiler from holding an offset for every cell.
      const std::uint8_t* source = window + i;
      std::uint8_t* target = transformed + i;
      transform_square<Int16s<Tier>, points, points>(
          [](auto& cells) QNPU_INLINE_LAMBDA { WinogradTransforms<Tier, Side>::inputs(cells); },
          [&](int row, int column) QNPU_INLINE_LAMBDA {
            source = row > 0 && column == 0 ? hidden(source + row_bytes) : source;
            return reinterpret<std::int16_t>(load_once(Tier{}, source + column * pixel_bytes));
          },
          [&](int, int, Int16s<Tier> cell) QNPU_INLINE_LAMBDA {
            reinterpret<std::uint8_t>(cell).store_unaligned(target);
            target = hidden(target + point_bytes);
          });
    }
  }
}

template <class Tier, int Side>
void transform_inputs(const GemmLayer& layer, const GemmPass& pass, const std::uint8_t* packed,
                      std::int64_t squares, const GemmScratch& scratch) {
  const ConvGeometry& geometry = layer.params.geometry;
  std::uint8_t* transformed = scratch.transformed;
  for (std::int64_t row = 0; row < pass.rows.subfilters(); ++row) {
    for (std::int64_t column = 0; column < pass.columns.subfilters(); ++column) {
      const std::int64_t first =
          pass.rows.subfilter_tap(row, 0) * pass.packed_row_bytes +
          pass.columns.subfilter_tap(column, 0) * 2 * geometry.input.channels;
      transform_subfilter<Tier, Side>(layer, pass, packed + first, squares, scratch, transformed);
      transformed += detail::divide_up(geometry.filter.inputs, 2) * gemm_step_bytes;
    }
  }
}

/// From the products of some squares, [point][square][channel], to their pixels' sums.
template <class Tier, int Side>
QNPU_NOINLINE void transform_products(const std::int32_t* products, const std::int32_t* squares,
                                      std::int64_t count, std::int64_t width,
                                      const std::int32_t* starts, std::int32_t* sums) {
  using Transforms = WinogradTransforms<Tier, Side>;
  using Lanes = typename Transforms::Lanes;
  constexpr Tier tag;
  constexpr int points = Side + 2;
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  for (std::int64_t square = 0; square < count; ++square, squares += Side * Side) {
    for (std::int64_t channel = 0; channel < width; channel += lanes) {
      const DotSums<Tier> start = dot_sums(tag, load(tag, starts + channel));
      const std::int32_t* own = products + square * width + channel;
      transform_square<Lanes, points, Side>(
          [](auto& cells) QNPU_INLINE_LAMBDA { Transforms::outputs(cells); },
          [&](int row, int column) QNPU_INLINE_LAMBDA {
            const std::int64_t point = column * points + row;
            return dot_sums(tag, load(tag, own + point * winograd_product_pitch(lanes))).lanes;
          },
          [&](int row, int column, Lanes cell) QNPU_INLINE_LAMBDA {
            batch_of(dot_sums(tag, Transforms::sums(cell)) + start)
                .store_aligned(sums + squares[column * Side + row] * width + channel);
          });
    }
  }
}

/// The sums of a whole block for the panel in `product`, which is `width` channels wide.
template <class Tier, int Side>
void multiply_squares(const GemmLayer& layer, const GemmPass& pass, Multiply multiply,
                      const Product& product, std::int64_t width, std::int64_t squares,
                      const GemmScratch& scratch) {
  constexpr int points = Side + 2;
  constexpr std::int64_t pitch = winograd_product_pitch(lanes_of<std::int32_t, Tier>);
  const std::int64_t square_bytes = layer.winograd_square_bytes();
  std::int32_t windows[winograd_strip_squares];
  for (std::int64_t i = 0; i < winograd_strip_squares; ++i) {
    windows[i] = static_cast<std::int32_t>(i * square_bytes);
  }
  Product point(product.steps_per_run);
  point.windows = windows;
  point.starts = zero_starts;
  const std::int64_t weight_bytes = product.steps_per_run * width * gemm_step_bytes;
  for (std::int64_t first = 0; first < squares; first += winograd_strip_squares) {
    point.pixels = detail::smaller(winograd_strip_squares, squares - first);
    // The first strip brings the panel into the cache for the others.
    share_out_prefetches<Tier>(point, first == 0 ? width * gemm_step_bytes : 0);
    for (std::int64_t i = 0; i < product.runs; ++i) {
      point.packed = scratch.transformed + first * square_bytes + i * layer.winograd_point_bytes;
      point.weights = product.weights + i * weight_bytes;
      prefetch_ahead<Tier>(point, width * gemm_step_bytes);
      point.sums = scratch.products + i * pitch;
      // An axis's last point holds its third tap alone.
      if ((!pass.rows.has_third_taps() && i % points == points - 1) ||
          (!pass.columns.has_third_taps() && i / points == points - 1)) {
        std::memset(point.sums, 0,
                    static_cast<std::size_t>(point.pixels * width) * sizeof(std::int32_t));
      } else {
        multiply(point);
      }
    }
    transform_products<Tier, Side>(scratch.products, scratch.squares + first * Side * Side,
                                   point.pixels, width,
                                   layer.is_wide ? zero_starts : product.starts, scratch.sums);
  }
}

/// The three steps, for one size of square.
template <class Tier>
struct WinogradSteps {
  decltype(&list_squares<Tier, 2>) list = nullptr;
  decltype(&transform_inputs<Tier, 2>) transform = nullptr;
  decltype(&multiply_squares<Tier, 2>) multiply = nullptr;

  static WinogradSteps of([[maybe_unused]] std::int64_t side) {
    constexpr int least = Traits<Tier>::least_winograd_side;
    if constexpr (least == 0) {
      return {};
    } else {
      return side == least ? of_side<least>() : of_side<4>();
    }
  }

  template <int Side>
  static WinogradSteps of_side() {
    return {list_squares<Tier, Side>, transform_inputs<Tier, Side>, multiply_squares<Tier, Side>};
  }
};

}  // namespace qnpu::simd::gemm
