// One row or a few times a matrix. A small one would take longer to set the runner up than to
// multiply.
#pragma once

#include <cstring>

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/gemm/run_epilogue.hpp"
#include "qnpu/kernels/gemm/run_multiply.hpp"
#include "qnpu/kernels/gemm/run_pack_input.hpp"
#include "qnpu/kernels/gemm/run_split.hpp"

namespace qnpu::simd {
namespace gemm {

/// Returns where the rows lie, in the type that the dot product takes.
template <class Tier, Operands Kind>
QNPU_INLINE const std::uint8_t* pack_rows(const GemmLayer& layer, const std::uint8_t* input,
                                          std::uint8_t* packed) {
  const GemmPass& pass = *layer.passes;
  const std::int64_t row_bytes = layer.params.geometry.filter.inputs * packed_size(Kind);
  const std::int64_t bytes = pass.block.columns * row_bytes;
  if (pass.reads_in_place && row_bytes % step_of<Tier, Kind>.input_bytes == 0) {
    return input;
  }
  // The last step's excess, for the same reason as in `pack_block`.
  Bytes<Tier>(0).store_unaligned(packed + (layer.is_pointwise ? bytes : 0));
  if (layer.is_pointwise && (packed_size(Kind) == 1 || layer.input_dtype == DType::int8)) {
    const Bytes<Tier> flip(static_cast<std::uint8_t>(layer.flips_inputs ? 0x80 : 0));
    convert<std::int8_t, packed_size(Kind) == 2>(Tier{}, input, packed, bytes, flip);
  } else {
    pack_input<Tier>(layer, pass, {0, 0, 0, pass.block}, input, packed);
  }
  return packed;
}

/// Writes a panel's bytes from their estimates, and says whether all of those can be trusted.
template <class Tier, Operands Kind, int Columns>
QNPU_INLINE bool estimate_panel(const GemmLayer& layer, const Product& product,
                                const Strip& strip) {
  constexpr int written = Pieces<Tier, 1, Columns>::pixels;
  // A byte dot product needs more sums to hide its latency.
  constexpr int rows = Kind == Operands::bytes ? 4 : written;
  const Pieces<Tier, 1, Columns> pieces(strip);
  const Estimator<Tier, Columns, true> estimator(layer.stages, strip.slot);
  bool is_trusted = true;
  const auto write = [&](auto sums_at, std::int64_t first, std::int64_t count) QNPU_INLINE_LAMBDA {
    const auto estimates = estimator.estimate(sums_at);
    is_trusted = is_trusted && !estimates.are_in_doubt();
    pieces.store(estimator.codes(estimates.wholes()), first, count);
  };
  const std::int64_t tiled = (strip.pixels + rows - 2) & -rows;
  for_each_tile<Tier, Tile<Tier, Kind, rows, Columns>, false>(
      product, {0, tiled}, [&](auto& tile, std::int64_t first) QNPU_INLINE_LAMBDA {
        tile.finish([&](auto sums_at) QNPU_INLINE_LAMBDA {
          for_each_register<rows / written>([&](int group) QNPU_INLINE_LAMBDA {
            const std::int64_t row = first + group * written;
            if (row < strip.pixels) {
              write([&](int i) QNPU_INLINE_LAMBDA { return sums_at(4 * group + i); }, row,
                    strip.pixels - row);
            }
          });
        });
      });
  if (tiled < strip.pixels) {
    pixel_tile<Tier, Kind, Columns>(product, tiled, true)
        .finish([&](auto sums_at) QNPU_INLINE_LAMBDA {
          write([&](int i) QNPU_INLINE_LAMBDA { return sums_at(i % Columns); }, tiled, 1);
        });
  }
  return is_trusted;
}

/// Writes a panel's codes by way of its sums. The arguments are copies, so that the caller's own
/// can stay in registers.
template <class Tier>
QNPU_NOINLINE void finish_panel(const GemmLayer& layer, Product product, Strip strip) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  alignas(memory_alignment) std::int32_t sums[FewRows::listed * 2 * lanes];
  std::ptrdiff_t doubted_targets[most_few_rows];
  product.sums = strip.sums = sums;
  strip.doubted_targets = doubted_targets;
  const bool is_double = strip.channels > lanes;
  (is_double ? multiply_for<Tier, 2> : multiply_for<Tier, 1>)(layer.operands)(product);
  (is_double ? epilogue_for<Tier, 2> : epilogue_for<Tier, 1>)(layer)(layer, strip);
}

/// The sums of two panels, for the rows of a few.
template <class Tier>
using TwoPanelSums = std::int32_t[2][FewRows::listed * 2 * lanes_of<std::int32_t, Tier>];

template <class Tier, Operands Kind, int Rows>
QNPU_INLINE void multiply_two_panels(const Product& product, std::int64_t row,
                                     TwoPanelSums<Tier>& sums) {
  using Sums = Tile<Tier, Kind, Rows, 4>;
  const std::ptrdiff_t windows[] = {product.windows[row], product.windows[row + 1]};
  const StepOffsets offsets{product.offsets.signs, product.steps_per_run * Sums::step_bytes};
  Sums tile(product.starts, Kind == Operands::split_inputs ? product.pixel_terms + row : nullptr);
  const std::uint8_t* inputs = product.packed;
  const std::uint8_t* weights = product.weights;
  do {
    prefetch_weights<Tier, Sums::step_bytes>(weights);
    prefetch_weights<Tier, Sums::step_bytes>(weights + offsets.next_weights);
    tile.advance(inputs, windows, weights, offsets);
    inputs = hidden(inputs);
    weights = hidden(weights);
  } while (weights != product.weights + offsets.next_weights);
  tile.finish([&](auto sums_at) QNPU_INLINE_LAMBDA {
    for_each_register<4 * Rows>([&](int i) QNPU_INLINE_LAMBDA {
      sums_at(i).store_aligned(sums[i / 2 % 2] + (2 * (row + i / 4) + i % 2) * Sums::lanes);
    });
  });
}

/// A tile of one or two rows has too little work for its loads, so it takes two panels.
template <class Tier, Operands Kind>
QNPU_NOINLINE void finish_two_panels(const GemmLayer& layer, Product product, Strip strip) {
  constexpr std::int64_t panel = 2 * lanes_of<std::int32_t, Tier>;
  alignas(memory_alignment) TwoPanelSums<Tier> sums;
  for (std::int64_t row = 0; row + 1 < product.pixels; row += 2) {
    multiply_two_panels<Tier, Kind, 2>(product, row, sums);
  }
  if constexpr (Kind == Operands::split_inputs) {
    if (product.pixels % 2 != 0) {
      multiply_two_panels<Tier, Kind, 1>(product, product.pixels - 1, sums);
    }
  }
  std::ptrdiff_t doubted_targets[FewRows::listed];
  strip.doubted_targets = doubted_targets;
  for (std::int32_t* own : sums) {
    strip.sums = own;
    epilogue_for<Tier, 2>(layer)(layer, strip);
    strip.slot += panel;
    strip.output += panel * size_of(layer.output_dtype);
  }
}

template <class Tier, Operands Kind>
QNPU_NOINLINE void multiply_few_rows(const GemmLayer& layer, const std::uint8_t* input,
                                     std::uint8_t* output, std::uint8_t* packed, Part part) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const GemmPass& pass = *layer.passes;
  Product product(pass);
  product.packed = pack_rows<Tier, Kind>(layer, input, packed);
  product.windows = layer.few_rows->windows;
  Strip strip;
  strip.pixels = product.pixels = pass.block.count();
  strip.targets = layer.few_rows->targets;
  [[maybe_unused]] std::int32_t pixel_terms[FewRows::listed];
  if constexpr (Kind == Operands::split_inputs) {
    std::memset(pixel_terms + product.pixels, 0, most_tile_pixels * sizeof(*pixel_terms));
    split_product<Tier>(product, packed, layer.packed_bytes, pixel_terms);
  }
  const std::int64_t slot_bytes = pass.steps() * step_of<Tier, Kind>.weight_bytes;
  const std::int64_t code_size = layer.output_dtype == DType::int16 ? 2 : 1;
  [[maybe_unused]] const bool goes_by_twos =
      (Kind == Operands::split_inputs ? strip.pixels > 1 : strip.pixels == 2) &&
      layer.is_pointwise && pass.steps_per_run >= tuning::conv::two_panel_steps;
  const Interval channels = part.of(layer.params.geometry.filter.outputs, 2 * lanes);
  for (strip.slot = channels.begin; strip.slot < channels.end; strip.slot += 2 * lanes) {
    strip.channels = detail::smaller(2 * lanes, channels.end - strip.slot);
    strip.output = output + strip.slot * code_size;
    product.weights = pass.weights + strip.slot * slot_bytes;
    product.starts = pass.starts + strip.slot;
    product.upcoming = reinterpret_cast<std::uintptr_t>(product.weights);
    if constexpr (Kind == narrow_operands<Tier> && packed_size(Kind) == 1) {
      if (goes_by_twos && channels.end - strip.slot >= 4 * lanes) {
        finish_two_panels<Tier, Kind>(layer, product, strip);
        strip.slot += 2 * lanes;
        continue;
      }
    }
    if (QNPU_UNLIKELY(!layer.uses_estimates ||
                      !(strip.channels > lanes
                            ? estimate_panel<Tier, Kind, 2>(layer, product, strip)
                            : estimate_panel<Tier, Kind, 1>(layer, product, strip)))) {
      finish_panel<Tier>(layer, product, strip);
    }
  }
}

}  // namespace gemm

template <class Tier>
FewRowsKernel few_rows_kernel(Operands operands) {
  return gemm::with_operands<Tier>(operands, [](auto kind) -> FewRowsKernel {
    // Only blocks are ever small bytes.
    constexpr Operands given = decltype(kind)::value;
    constexpr Operands own = given == Operands::small_bytes ? Operands::int16 : given;
    return gemm::multiply_few_rows<Tier, own>;
  });
}

}  // namespace qnpu::simd
