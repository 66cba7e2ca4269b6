// Byte dot products whose sums go from the registers straight to codes. A shallow layer would
// otherwise spend as long on storing and loading its sums as on finding them.
#pragma once

#include "qnpu/kernels/gemm/run_epilogue.hpp"
#include "qnpu/kernels/gemm/run_multiply.hpp"

namespace qnpu::simd::gemm {

/// Writes the strip's whole tiles, and returns their pixels.
template <class Tier, int Columns, bool HasOneRun, bool BySign>
QNPU_NOINLINE std::int64_t multiply_to_codes(const GemmLayer& layer, const Product& product,
                                             const Strip& strip) {
  using Writer = EstimateWriter<Tier, BySign, Columns>;
  constexpr int rows = tile_rows<Tier, Operands::bytes, Columns>;
  static_assert(rows % Writer::pixels == 0);
  const std::int64_t pixels = strip.pixels / rows * rows;
  Writer writer(layer, strip);
  for_each_tile<Tier, Operands::bytes, rows, Columns, HasOneRun>(
      product, {0, pixels}, [&](auto& tile, std::int64_t first) QNPU_INLINE_LAMBDA {
        tile.finish([&](auto sums_at) QNPU_INLINE_LAMBDA {
          for_each_register<rows / Writer::pixels>([&](int group) QNPU_INLINE_LAMBDA {
            writer.write([&](int i) QNPU_INLINE_LAMBDA { return sums_at(4 * group + i); },
                         first + group * Writer::pixels);
          });
        });
      });
  writer.settle(layer);
  return pixels;
}

using FusedMultiply = std::int64_t (*)(const GemmLayer&, const Product&, const Strip&);

/// Null where the sums need more than their estimates.
template <class Tier, int Columns>
FusedMultiply fused_multiply_for([[maybe_unused]] const GemmLayer& layer,
                                 [[maybe_unused]] const Product& product) {
  if constexpr (Traits<Tier>::dots_bytes) {
    static constexpr FusedMultiply kernels[2][2] = {{multiply_to_codes<Tier, Columns, false, false>,
                                                     multiply_to_codes<Tier, Columns, false, true>},
                                                    {multiply_to_codes<Tier, Columns, true, false>,
                                                     multiply_to_codes<Tier, Columns, true, true>}};
    if (layer.fuses_epilogue() && product.runs != 0) {
      return kernels[product.has_one_run() ? 1 : 0][layer.stages.estimates_by_sign() ? 1 : 0];
    }
  }
  return nullptr;
}

}  // namespace qnpu::simd::gemm
