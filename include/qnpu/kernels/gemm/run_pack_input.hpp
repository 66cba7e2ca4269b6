// Copies a block's input to scratch, with its padding, in the type that the dot product takes.
#pragma once

#include <cstring>

#include "qnpu/kernels/common/run_gather.hpp"
#include "qnpu/kernels/gemm/run_blocks.hpp"

namespace qnpu::simd::gemm {

/// Fills `bytes` of packed memory from codes that are widened to int16, or else copied with an
/// exclusive or. Writes up to a batch too much, and reads nothing too much.
template <class Code, bool Widens, class Tier>
QNPU_INLINE void convert(Tier tag, const std::uint8_t* source, std::uint8_t* target,
                         std::int64_t bytes, Bytes<Tier> flip) {
  constexpr std::int64_t width = lanes_of<std::uint8_t, Tier>;
  const auto batch_at = [&](const std::uint8_t* codes) QNPU_INLINE_LAMBDA {
    if constexpr (Widens) {
      return reinterpret<std::uint8_t>(load_as_int16(tag, reinterpret_cast<const Code*>(codes)));
    } else {
      return load(tag, codes) ^ flip;
    }
  };
  constexpr int halving = Widens ? 1 : 0;
  if (bytes < width) {
    const Spilled codes(load_partial(tag, source, (bytes & (width - 1)) >> halving));
    batch_at(codes.lane).store_unaligned(target);
    return;
  }
  for (std::int64_t i = 0; i < (bytes - width) >> halving; i += width >> halving) {
    batch_at(source + i).store_unaligned(target + (i << halving));
  }
  batch_at(source + ((bytes - width) >> halving)).store_unaligned(target + bytes - width);
}

template <class Tier, class Code, bool Widens>
QNPU_NOINLINE void pack_block(const GemmLayer& layer, const GemmPass& pass, const Block& block,
                              const std::uint8_t* input, std::uint8_t* packed) {
  constexpr Tier tag;
  const Image image = layer.params.geometry.input;
  const std::int64_t pixel_bytes = layer.pixel_bytes();
  const std::int64_t code_size = size_of(layer.input_dtype);
  const Bytes<Tier> flip(static_cast<std::uint8_t>(layer.flips_inputs ? 0x80 : 0));
  const Bytes<Tier> padding =
      repeated_code(tag, layer.packed_zero_point, packed_size(layer.operands));

  const std::int64_t first = pass.columns.input_first + block.column * pass.columns.stride;
  const std::int64_t span = pass.packed_columns(block.extent.columns);
  const std::int64_t before = detail::clamped<std::int64_t>(-first, 0, span);
  const std::int64_t end = detail::clamped<std::int64_t>(image.width - first, before, span);
  const std::int64_t rows = pass.packed_rows(block.extent.rows);
  const std::int64_t row_bytes = pass.packed_row_bytes;
  for (std::int64_t item = block.item; item < block.item + block.extent.items; ++item) {
    std::int64_t window_row = pass.rows.input_first + block.row * pass.rows.stride;
    std::int64_t tap = 0;
    for (std::int64_t i = 0; i < rows; ++i, packed += row_bytes) {
      const std::int64_t row = window_row + tap * pass.rows.dilation;
      if (row < 0 || row >= image.height || end == before) {
        fill(tag, packed, span * pixel_bytes, padding);
      } else if (pass.columns_per_output != pass.columns.stride) {
        const std::int64_t step = image.channels * code_size;
        const std::uint8_t* source =
            input + ((item * image.height + row) * image.width + first) * step;
        for (std::int64_t column = 0; column < span; ++column) {
          convert<Code, Widens>(tag, source + column * pass.columns.stride * step,
                                packed + column * pixel_bytes, pixel_bytes, flip);
        }
      } else {
        const std::int64_t pixel = (item * image.height + row) * image.width + first + before;
        fill(tag, packed, before * pixel_bytes, padding);
        convert<Code, Widens>(tag, input + pixel * image.channels * code_size,
                              packed + before * pixel_bytes, (end - before) * pixel_bytes, flip);
        fill(tag, packed + end * pixel_bytes, (span - end) * pixel_bytes, padding);
      }
      // Last steps reach past their run, where the weights are 0. A memory checker would not know.
      padding.store_unaligned(packed + span * pixel_bytes);
      if (++tap == pass.rows_per_output) {
        tap = 0;
        window_row += pass.rows.stride;
      }
    }
  }
}

/// Where a block's windows are in the input itself. A last step may reach past its run, so a
/// block that ends with the input may have to be copied.
template <class Tier>
const std::uint8_t* find_in_place(const GemmLayer& layer, const GemmPass& pass, const Block& block,
                                  const std::uint8_t* input, std::uint8_t* packed) {
  const std::int64_t pixel_bytes = layer.pixel_bytes();
  const std::int64_t first = pass.window_at(block.item, block.row, block.column, pixel_bytes) +
                             pass.rows.input_first * pass.packed_row_bytes +
                             pass.columns.input_first * pixel_bytes;
  const std::int64_t bytes = pass.packed_bytes(block.extent, pixel_bytes);
  const std::int64_t run_bytes =
      pass.taps_per_run * layer.params.geometry.filter.inputs * packed_size(layer.operands);
  const std::int64_t excess = -run_bytes & (pass.fold * layer.step().input_bytes - 1);
  if (first + bytes + excess <= layer.params.geometry.input.batch * pass.packed_item_bytes) {
    return input + first;
  }
  Bytes<Tier>(0).store_unaligned(packed + bytes);
  std::memcpy(packed, input + first, static_cast<std::size_t>(bytes));
  return packed;
}

template <class Tier>
void pack_input(const GemmLayer& layer, const GemmPass& pass, const Block& block,
                const std::uint8_t* input, std::uint8_t* packed) {
  if (size_of(layer.input_dtype) == packed_size(layer.operands)) {
    pack_block<Tier, std::uint8_t, false>(layer, pass, block, input, packed);
  } else if (layer.input_dtype == DType::int8) {
    pack_block<Tier, std::int8_t, true>(layer, pass, block, input, packed);
  } else {
    pack_block<Tier, std::uint8_t, true>(layer, pass, block, input, packed);
  }
}

}  // namespace qnpu::simd::gemm
