// Winograd's F(2x2, 3x3) in integers: 16 products for a square of four outputs, in place of 36.
//
// The weights' transform is doubled along each axis, so it has no halves, and the result is four
// times the sum, exactly. Transformed operands fit int16, so this serves the tiers that multiply
// words anyway.
#pragma once

#include "qnpu/simd/gemm/multiply.hpp"

namespace qnpu::simd::gemm {

/// Lists the squares of a block, and transforms the 4x4 staged pixels under each. Returns how many
/// there are.
template <class Tier>
QNPU_NOINLINE std::int64_t transform_inputs(const GemmLayer& layer, const GemmPass& pass,
                                            const GemmExtent& block, const GemmScratch& scratch) {
  const std::int64_t pixel_bytes = 2 * layer.params.geometry.input.channels;
  const std::int64_t row_bytes = pass.staged_row_bytes;
  const std::int64_t point_bytes = layer.winograd_point_bytes();
  const auto transform_line = [](Int16s<Tier>& first, Int16s<Tier>& second, Int16s<Tier>& third,
                                 Int16s<Tier>& fourth) QNPU_INLINE_LAMBDA {
    first = first - third;
    fourth = second - fourth;
    const Int16s<Tier> difference = third - second;
    second = second + third;
    third = difference;
  };
  const auto transform = [&](const std::uint8_t* source, std::uint8_t* target) QNPU_INLINE_LAMBDA {
    Int16s<Tier> cells[4][4];
    for_each_register<4>([&](int row) QNPU_INLINE_LAMBDA {
      Int16s<Tier>* line = cells[row];
      for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA {
        line[i] = reinterpret<std::int16_t>(load(Tier{}, source + i * pixel_bytes));
      });
      transform_line(line[0], line[1], line[2], line[3]);
      source = hidden(source + row_bytes);
    });
    for_each_register<4>([&](int column) QNPU_INLINE_LAMBDA {
      transform_line(cells[0][column], cells[1][column], cells[2][column], cells[3][column]);
      for_each_register<4>([&](int i) QNPU_INLINE_LAMBDA {
        reinterpret<std::uint8_t>(cells[i][column]).store_aligned(target);
        target = hidden(target + point_bytes);
      });
    });
  };

  std::int64_t count = 0;
  const auto spare = static_cast<std::int32_t>(block.count());
  const auto width = static_cast<std::int32_t>(block.columns);
  for (std::int64_t item = 0; item < block.items; ++item) {
    for (std::int64_t row = 0; row < block.rows; row += 2) {
      for (std::int64_t column = 0; column < width; column += 2, ++count) {
        const auto pixel = static_cast<std::int32_t>((item * block.rows + row) * width + column);
        const bool has_right = column + 1 < width;
        const bool has_below = row + 1 < block.rows;
        scratch.squares[count] = {{pixel, has_right ? pixel + 1 : spare,
                                   has_below ? pixel + width : spare,
                                   has_right && has_below ? pixel + width + 1 : spare}};
        const std::uint8_t* source = scratch.staged + scratch.windows[pixel];
        std::uint8_t* target = scratch.transformed + count * layer.winograd_square_bytes();
        for (std::int64_t i = 0; i < pixel_bytes; i += lanes_of<std::uint8_t, Tier>) {
          transform(source + i, target + i);
        }
      }
    }
  }
  return count;
}

/// From the products of some squares, [point][square][channel], to their pixels' sums.
template <class Tier>
QNPU_NOINLINE void transform_products(const std::int32_t* products, const WinogradSquare* squares,
                                      std::int64_t count, std::int64_t width,
                                      const std::int32_t* starts, std::int32_t* sums) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  constexpr std::int64_t point_pitch = winograd_strip_squares * 2 * lanes;
  using Lanes = typename DotSums<Tier>::Lanes;
  for (std::int64_t channel = 0; channel < width; channel += lanes) {
    const DotSums<Tier> start = dot_sums(tag, load(tag, starts + channel));
    for (std::int64_t square = 0; square < count; ++square) {
      const std::int32_t* own = products + square * width + channel;
      Lanes halves[2][4];
      for_each_register<4>([&](int column) QNPU_INLINE_LAMBDA {
        const auto at = [&](int row) QNPU_INLINE_LAMBDA {
          return dot_sums(tag, load(tag, own + (4 * column + row) * point_pitch)).lanes;
        };
        halves[0][column] = at(0) + at(1) + at(2);
        halves[1][column] = at(1) - at(2) - at(3);
      });
      for_each_register<4>([&](int cell) QNPU_INLINE_LAMBDA {
        const Lanes* half = halves[cell / 2];
        const DotSums<Tier> fourfold{cell % 2 == 0 ? half[0] + half[1] + half[2]
                                                   : half[1] - half[2] - half[3]};
        batch_of(dot_sums(tag, batch_of(fourfold) >> 2) + start)
            .store_aligned(sums + squares[square].pixels[cell] * width + channel);
      });
    }
  }
}

/// The sums of a whole block for the panel in `product`, which is `width` channels wide.
template <class Tier>
void multiply_squares(const GemmLayer& layer, Multiply multiply, const Product& product,
                      std::int64_t width, std::int64_t squares, const GemmScratch& scratch) {
  constexpr std::int64_t point_pitch = winograd_strip_squares * 2 * lanes_of<std::int32_t, Tier>;
  std::int32_t windows[winograd_strip_squares];
  for (std::int64_t i = 0; i < winograd_strip_squares; ++i) {
    windows[i] = static_cast<std::int32_t>(i * layer.winograd_square_bytes());
  }
  // The first window is at 0, as is the only run.
  Product point{nullptr, windows, 0, windows, 1, product.steps_per_run, nullptr, zero_starts};
  for (std::int64_t first = 0; first < squares; first += winograd_strip_squares) {
    point.pixels = detail::smaller(winograd_strip_squares, squares - first);
    for (std::int64_t i = 0; i < winograd_points; ++i) {
      point.staged = scratch.transformed + first * layer.winograd_square_bytes() +
                     i * layer.winograd_point_bytes();
      point.weights =
          product.weights + i * product.steps_per_run * width * step_weight_bytes(Operands::words);
      point.sums = scratch.products + i * point_pitch;
      multiply(point);
    }
    transform_products<Tier>(scratch.products, scratch.squares + first, point.pixels, width,
                             layer.is_wide ? zero_starts : product.starts, scratch.sums);
  }
}

}  // namespace qnpu::simd::gemm
