// Byte products whose sums go from the registers straight to codes. A shallow layer would
// otherwise spend as long on storing and loading its sums as on finding them.
#pragma once

#include "qnpu/kernels/gemm/run_epilogue.hpp"
#include "qnpu/kernels/gemm/run_folded.hpp"
#include "qnpu/kernels/gemm/run_multiply.hpp"
#include "qnpu/kernels/gemm/run_pairs.hpp"

namespace qnpu::simd::gemm {

/// Writes the strip's whole tiles, and returns their pixels.
template <class Tier, class Sums, bool HasOneRun, bool BySign>
QNPU_NOINLINE std::int64_t multiply_to_codes(const GemmLayer& layer, const Product& product,
                                             const Strip& strip) {
  using Writer = EstimateWriter<Tier, BySign, Sums::columns>;
  constexpr int rows = Sums::rows;
  static_assert(rows % Writer::pixels == 0);
  const std::int64_t pixels = strip.pixels / rows * rows;
  Writer writer(layer, strip);
  for_each_tile<Tier, Sums, HasOneRun>(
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

/// How a panel's pixels are multiplied: as many as it takes by `fused`, unless that is null.
struct PanelKernels {
  Multiply plain = nullptr;
  std::int64_t (*fused)(const GemmLayer&, const Product&, const Strip&) = nullptr;
};

template <class Tier, class Sums, bool HasOneRun>
PanelKernels with_fused(Multiply plain, [[maybe_unused]] const GemmLayer& layer) {
  if constexpr (packed_size(Sums::kind) == 1 && Sums::kind != Operands::split_inputs) {
    if (layer.fuses_epilogue()) {
      return {plain, layer.stages.estimates_by_sign()
                         ? multiply_to_codes<Tier, Sums, HasOneRun, true>
                         : multiply_to_codes<Tier, Sums, HasOneRun, false>};
    }
  }
  return {plain};
}

/// For a last panel that is folded.
template <class Tier>
PanelKernels folded_kernels(const GemmLayer& layer, const GemmPass& pass) {
  if constexpr (pairs_bytes<Tier>) {
    if (layer.operands == Operands::split_weights) {
      return {multiply_pairs<Tier>};
    }
  }
  if constexpr (has_folded_tiles(lanes_of<std::int32_t, Tier>)) {
    using ByTwo = FoldedTile<Tier, folded_operands(narrow_operands<Tier>), 2>;
    using ByFour = FoldedTile<Tier, ByTwo::kind, 4>;
    return pass.fold == 2 ? with_fused<Tier, ByTwo, false>(multiply_folded<Tier, ByTwo>, layer)
                          : with_fused<Tier, ByFour, false>(multiply_folded<Tier, ByFour>, layer);
  } else {
    return {};
  }
}

/// For panels of one batch or of two.
template <class Tier, int Columns>
PanelKernels panel_kernels(const GemmLayer& layer, const GemmPass& pass, Operands operands) {
  return with_operands<Tier>(operands, [&](auto kind) -> PanelKernels {
    constexpr Operands own = decltype(kind)::value;
    using Sums = Tile<Tier, own, tile_rows<Tier, own, Columns>, Columns>;
    const Multiply plain = multiply<Tier, own, Columns>;
    if (pass.runs == 0) {
      return {plain};
    }
    // Small bytes are one run.
    return Product(pass).has_one_run()
               ? with_fused<Tier, Sums, true>(plain, layer)
               : with_fused<Tier, Sums, own == Operands::small_bytes>(plain, layer);
  });
}

}  // namespace qnpu::simd::gemm
