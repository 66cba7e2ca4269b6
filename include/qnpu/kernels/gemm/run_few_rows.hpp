// One row or a few times a matrix. A small one would take longer to set the runner up than to
// multiply.
#pragma once

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/gemm/run_epilogue.hpp"
#include "qnpu/kernels/gemm/run_multiply.hpp"
#include "qnpu/kernels/gemm/run_pack_input.hpp"
#include "qnpu/kernels/gemm/run_split.hpp"

namespace qnpu::simd::gemm {

/// Writes up to a batch of bytes from their estimates, and says whether those can be trusted.
template <class Tier, bool BySign>
QNPU_INLINE bool estimate_row(const GemmLayer& layer, std::int64_t slot, const std::int32_t* sums,
                              std::uint8_t* output, std::int64_t count) {
  const Estimator<Tier, 4, BySign> estimator(layer.stages, slot);
  const auto estimates = estimator.estimate([&](int i) QNPU_INLINE_LAMBDA {
    return load(Tier{}, sums + i * lanes_of<std::int32_t, Tier>);
  });
  store_within(Tier{}, output, estimator.codes(estimates.wholes()), count);
  return !estimates.are_in_doubt();
}

/// Two panels at a time, since their bytes fill one batch.
template <class Tier>
QNPU_INLINE void multiply_lone_row(const GemmLayer& layer, Product product, Interval channels,
                                   std::uint8_t* output) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  constexpr std::int64_t panel = 2 * lanes;
  constexpr std::ptrdiff_t target = 0;
  const GemmPass& pass = *layer.passes;
  // An epilogue reads four batches from a panel's first.
  alignas(memory_alignment) std::int32_t sums[6 * lanes];
  std::ptrdiff_t doubted_target = 0;
  const std::int64_t slot_bytes = pass.steps() * layer.step().weight_bytes;
  for (std::int64_t first = channels.begin; first < channels.end; first += 2 * panel) {
    const std::int64_t end = detail::smaller(first + 2 * panel, channels.end);
    for (std::int64_t slot = first; slot < end; slot += panel) {
      product.weights = pass.weights + slot * slot_bytes;
      product.starts = pass.starts + slot;
      product.sums = sums + (slot - first);
      with_operands<Tier>(layer.operands, [&](auto kind) QNPU_INLINE_LAMBDA {
        end - slot > lanes ? multiply_pixel<Tier, decltype(kind)::value, 2>(product, 0)
                           : multiply_pixel<Tier, decltype(kind)::value, 1>(product, 0);
      });
    }
    if (layer.uses_estimates && end - first > panel + lanes &&
        (layer.stages.estimates_by_sign()
             ? estimate_row<Tier, true>(layer, first, sums, output + first, end - first)
             : estimate_row<Tier, false>(layer, first, sums, output + first, end - first))) {
      continue;
    }
    for (std::int64_t slot = first; slot < end; slot += panel) {
      const Strip strip{sums + (slot - first),
                        1,
                        slot,
                        detail::smaller(panel, end - slot),
                        output + slot * size_of(layer.output_dtype),
                        &target,
                        &doubted_target};
      (strip.channels > lanes ? epilogue_for<Tier, 2> : epilogue_for<Tier, 1>)(layer)(layer, strip);
    }
  }
}

template <class Tier>
QNPU_INLINE void multiply_rows(const GemmLayer& layer, Product product, Interval channels,
                               std::uint8_t* output) {
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const GemmPass& pass = *layer.passes;
  const Filter& filter = layer.params.geometry.filter;
  const std::int64_t code_size = size_of(layer.output_dtype);
  alignas(memory_alignment) std::int32_t sums[most_tile_pixels * 2 * lanes];
  std::ptrdiff_t targets[most_tile_pixels];
  std::ptrdiff_t doubted_targets[most_tile_pixels];
  for (std::int64_t row = 0; row < product.pixels; ++row) {
    targets[row] = static_cast<std::ptrdiff_t>(row * filter.outputs * code_size);
  }
  product.sums = sums;
  for (std::int64_t slot = channels.begin; slot < channels.end; slot += 2 * lanes) {
    const std::int64_t count = detail::smaller(2 * lanes, channels.end - slot);
    product.weights = pass.weights + slot * pass.steps() * layer.step().weight_bytes;
    product.starts = pass.starts + slot;
    (count > lanes ? multiply_for<Tier, 2> : multiply_for<Tier, 1>)(layer.operands)(product);
    (count > lanes ? epilogue_for<Tier, 2>
                   : epilogue_for<Tier, 1>)(layer)(layer, {sums, product.pixels, slot, count,
                                                           output + slot * code_size, targets,
                                                           doubted_targets});
  }
}

template <class Tier>
QNPU_NOINLINE void run_few_rows(const GemmLayer& layer, const std::uint8_t* input,
                                std::uint8_t* output, std::uint8_t* packed, Part part) {
  const GemmPass& pass = *layer.passes;
  const Filter& filter = layer.params.geometry.filter;
  Product product = product_of(pass);
  product.packed = packed;
  product.pixels = pass.block.count();
  const std::int64_t codes = product.pixels * filter.inputs;
  // The last step's excess, for the same reason as in `pack_block`.
  Bytes<Tier>(0).store_unaligned(packed +
                                 (layer.is_pointwise ? codes * packed_size(layer.operands) : 0));
  constexpr bool packs_bytes = packed_size(narrow_operands<Tier>) == 1;
  if (layer.reads_in_place && filter.inputs * packed_size(layer.operands) ==
                                  pass.steps_per_run * layer.step().input_bytes) {
    product.packed = input;
  } else if (packs_bytes && packed_size(layer.operands) == 1 && layer.is_pointwise) {
    const Bytes<Tier> flip(static_cast<std::uint8_t>(layer.flips_inputs ? 0x80 : 0));
    convert<std::uint8_t, false>(Tier{}, input, packed, codes, flip);
  } else if (!packs_bytes && layer.input_dtype == DType::int8 && layer.is_pointwise) {
    convert<std::int8_t, true>(Tier{}, input, packed, 2 * codes, {});
  } else {
    pack_input<Tier>(layer, pass, {0, 0, 0, pass.block}, input, packed);
  }
  std::int32_t windows[most_tile_pixels] = {};
  for (std::int64_t row = 1; row < product.pixels; ++row) {
    windows[row] = static_cast<std::int32_t>(row * filter.inputs * packed_size(layer.operands));
  }
  product.windows = windows;
  [[maybe_unused]] std::int32_t pixel_terms[most_tile_pixels] = {};
  if constexpr (pairs_bytes<Tier>) {
    if (layer.operands == Operands::split_inputs) {
      split_product<Tier>(product, packed, layer.packed_bytes, pixel_terms);
    }
  }
  const Interval channels = part.of(filter.outputs, 2 * lanes_of<std::int32_t, Tier>);
  if (product.pixels == 1) {
    multiply_lone_row<Tier>(layer, product, channels, output);
  } else {
    multiply_rows<Tier>(layer, product, channels, output);
  }
}

}  // namespace qnpu::simd::gemm
