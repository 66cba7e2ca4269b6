// Whether a layer is multiplied as run_few_rows.hpp says, and its list of rows for that.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qnpu/kernels/gemm/job.hpp"
#include "qnpu/simd/tuning.hpp"

namespace qnpu::detail {

static_assert(larger(tuning::conv::few_split_rows, tuning::conv::most_split_rows) <=
              simd::most_few_rows);
static_assert(simd::most_few_rows <= tuning::conv::fewest_block_pixels, "they are one block");

/// Once the operands are chosen.
constexpr bool has_few_rows(const simd::GemmLayer& layer) {
  const ConvGeometry& geometry = layer.params.geometry;
  const std::int64_t rows = geometry.output.batch * geometry.output.size().area();
  if (geometry.groups != 1 || rows == 1) {
    return geometry.groups == 1;
  }
  if (layer.operands == simd::Operands::split_inputs) {
    return layer.is_pointwise;
  }
  if (layer.operands == layer.tier.narrow_operands && layer.is_pointwise && rows == 2) {
    return true;
  }
  const std::int64_t weights = geometry.filter.depth() * layer.slots_per_group;
  return !geometry.is_transposed && layer.winograd_side == 0 && rows <= simd::most_few_rows &&
         weights <= tuning::conv::few_rows_products / rows;
}

inline void list_few_rows(const simd::GemmLayer& layer) {
  const Filter& filter = layer.params.geometry.filter;
  const simd::GemmPass& pass = *layer.passes;
  simd::FewRows& rows = *layer.few_rows;
  rows = {};
  std::int64_t i = 0;
  for (std::int64_t item = 0; item < pass.block.items; ++item) {
    for (std::int64_t row = 0; row < pass.block.rows; ++row) {
      for (std::int64_t column = 0; column < pass.block.columns; ++column, ++i) {
        rows.windows[i] =
            static_cast<std::int32_t>(pass.window_at(item, row, column, layer.pixel_bytes()));
        rows.targets[i] =
            static_cast<std::ptrdiff_t>(i * filter.outputs * size_of(layer.output_dtype));
      }
    }
  }
}

}  // namespace qnpu::detail
