// Strips whose sums may leave int32: deep layers of int16 inputs, and huge biases.
#pragma once

#include "qnpu/kernels/gemm/run_epilogue.hpp"
#include "qnpu/kernels/gemm/run_multiply.hpp"

namespace qnpu::simd::gemm {

/// The steps that cannot overflow an int32 sum, whatever the operands.
inline constexpr std::int64_t most_narrow_steps = 128;
static_assert(most_narrow_steps * 2 * 32768 * 255 <= detail::highest<std::int32_t>);

template <class Tier>
QNPU_INLINE void store_code(void* codes, std::int64_t index, DType dtype, std::int32_t code) {
  if (dtype == DType::int16) {
    static_cast<std::int16_t*>(codes)[index] = static_cast<std::int16_t>(code);
  } else {
    static_cast<std::uint8_t*>(codes)[index] = static_cast<std::uint8_t>(code);
  }
}

template <class Tier>
void add_to_totals(const std::int32_t* sums, std::int64_t count, std::int64_t* totals) {
  for (std::int64_t i = 0; i < count; ++i) {
    totals[i] += sums[i];
  }
}

/// Adds the product to `totals`, in pieces too shallow to overflow.
template <class Tier>
void multiply_wide(Multiply multiply, const Product& whole, std::int64_t width, GemmStep size,
                   std::int64_t* totals) {
  const std::int64_t runs_at_once = detail::larger<std::int64_t>(
      most_narrow_steps / detail::larger<std::int64_t>(whole.steps_per_run, 1), 1);
  Product piece = whole;
  piece.starts = zero_starts;
  for (std::int64_t run = 0; run < whole.runs; run += runs_at_once) {
    piece.run_offsets = whole.run_offsets + run;
    piece.runs = detail::smaller(runs_at_once, whole.runs - run);
    for (std::int64_t step = 0; step < whole.steps_per_run; step += most_narrow_steps) {
      piece.packed = whole.packed + step * size.input_bytes;
      piece.steps_per_run = detail::smaller(most_narrow_steps, whole.steps_per_run - step);
      piece.weights =
          whole.weights + (run * whole.steps_per_run + step) * width * size.weight_bytes;
      multiply(piece);
      // The pixels' terms count once.
      static constexpr std::int32_t no_terms[gemm_strip_pixels] = {};
      piece.pixel_terms = no_terms;
      add_to_totals<Tier>(whole.sums, whole.pixels * width, totals);
    }
  }
}

/// Adds the biases to the exact sums of products, and says whether all then fit the strip's.
template <class Tier>
bool narrow_sums(const ChannelParams* channels, const Strip& strip, std::int64_t width,
                 const std::int64_t* totals) {
  std::int32_t* sums = strip.sums;
  std::uint64_t biases[2 * most_lanes] = {};
  for (std::int64_t i = 0; i < strip.channels; ++i) {
    biases[i] = static_cast<std::uint64_t>(channels[i].bias);
  }
  std::uint64_t outside = 0;
  for (std::int64_t first = 0; first < strip.pixels * width; first += width) {
    for (std::int64_t i = 0; i < width; ++i) {
      const std::uint64_t sum = static_cast<std::uint64_t>(totals[first + i]) + biases[i];
      sums[first + i] = static_cast<std::int32_t>(sum);
      outside |= sum + (std::uint64_t{1} << 31);
    }
  }
  return outside >> 32 == 0;
}

template <class Tier>
void wide_epilogue(const GemmLayer& layer, const ChannelParams* channels, const Strip& strip,
                   std::int64_t width, const std::int64_t* totals) {
  for (std::int64_t pixel = 0; pixel < strip.pixels; ++pixel) {
    std::uint8_t* target = strip.output + strip.targets[pixel];
    for (std::int64_t i = 0; i < strip.channels; ++i) {
      store_code<Tier>(target, i, layer.output_dtype,
                       layer.scalar_epilogue(layer.params, channels[i], totals[pixel * width + i]));
    }
  }
}

}  // namespace qnpu::simd::gemm
