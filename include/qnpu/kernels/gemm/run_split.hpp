// Exact byte products, on a tier whose own saturate the sum of each pair.
//
// One side is split into magnitudes and signs: for a negative a, a * b is |a| * ~b + |a|. No
// magnitude exceeds 128, so no pair of products is saturated. The last term is the split side's
// alone, and goes into what the sums start from. That is one instruction more than the saturating
// product takes, but not one that multiplies.
//
// The weights are split once, by the plan. A layer of few pixels splits its inputs instead, so that
// each weight stays one byte. Inputs of int16 take products of int16.
#pragma once

#include "qnpu/kernels/gemm/run_multiply.hpp"
#include "qnpu/simd/batch.hpp"

namespace qnpu::simd::gemm {

/// Leaves the magnitudes of a batch of int8 codes in their place, and their signs, as 0 or -1,
/// `signs_offset` further on.
template <class Tier>
QNPU_INLINE void split_batch(Tier tag, std::uint8_t* batch, std::int64_t signs_offset) {
  const Int8s<Tier> codes = reinterpret<std::int8_t>(load(tag, batch));
  const Int8s<Tier> signs = clamped(codes, Int8s<Tier>(-1), Int8s<Tier>(0));
  reinterpret<std::uint8_t>((codes ^ signs) - signs).store_aligned(batch);
  reinterpret<std::uint8_t>(signs).store_aligned(batch + signs_offset);
}

/// For each four bytes of a split batch, the sum of the magnitudes of the negative ones.
template <class Tier>
QNPU_INLINE Int32s<Tier> negative_magnitudes(Tier tag, const std::uint8_t* batch,
                                             std::int64_t signs_offset) {
  const auto signs = reinterpret<std::int8_t>(load(tag, batch + signs_offset));
  return dot_int16_pairs(tag, dot_byte_pairs(tag, signs, load(tag, batch)), Int16s<Tier>(-1));
}

template <class Tier>
void split_inputs(std::uint8_t* packed, std::int64_t bytes) {
  for (std::int64_t i = 0; i < bytes; i += lanes_of<std::uint8_t, Tier>) {
    split_batch(Tier{}, packed + i, bytes);
  }
}

/// Writes what each pixel's sums must also start from, once the inputs are split.
template <class Tier>
QNPU_NOINLINE void find_pixel_terms(const Product& given, std::int32_t* terms) {
  constexpr Tier tag;
  constexpr std::int64_t lanes = lanes_of<std::int32_t, Tier>;
  const Product product = given;
  const std::int64_t whole_steps = product.steps_per_run / lanes * lanes;
  const auto left = static_cast<std::int32_t>(product.steps_per_run - whole_steps);
  const auto steps = batch_from<std::int32_t, Tier>([](std::size_t i) { return i; });
  const Int32s<Tier> is_left = (steps - Int32s<Tier>(left)) >> 31;
  for (std::int64_t pixel = 0; pixel < product.pixels; ++pixel) {
    Int32s<Tier> sums(0);
    for (std::int64_t run = 0; run < product.runs; ++run) {
      const std::uint8_t* inputs =
          product.packed + product.windows[pixel] + product.run_offsets[run];
      const auto terms_at = [&](std::int64_t step) QNPU_INLINE_LAMBDA {
        return negative_magnitudes(tag, inputs + step * gemm_step_bytes, product.offsets.signs);
      };
      for (std::int64_t step = 0; step < whole_steps; step += lanes) {
        sums += terms_at(step);
      }
      if (left != 0) {
        sums += terms_at(whole_steps) & is_left;
      }
    }
    terms[pixel] = static_cast<std::int32_t>(sum_of_lanes(tag, sums));
  }
}

/// Both, for a product of one group whose inputs are the `bytes` at `packed`.
template <class Tier>
QNPU_INLINE void split_product(Product& product, std::uint8_t* packed, std::int64_t bytes,
                               std::int32_t* terms) {
  split_inputs<Tier>(packed, bytes);
  product.offsets.signs = bytes;
  product.pixel_terms = terms;
  find_pixel_terms<Tier>(product, terms);
}

/// Splits the int8 weights of the batch of channels from `slot`, whose first step is at `weights`,
/// and adds their terms to what the sums start from.
template <class Tier>
void split_weights(const GemmPass& pass, std::int64_t slot, std::uint8_t* weights,
                   std::int64_t step_pitch) {
  constexpr Tier tag;
  Int32s<Tier> total(0);
  for (std::int64_t left = pass.steps(); left > 0; --left, weights += step_pitch) {
    split_batch(tag, weights, step_pitch / 2);
    total += negative_magnitudes(tag, weights, step_pitch / 2);
  }
  std::int32_t* starts = pass.starts + slot;
  batch_of(dot_sums(tag, load(tag, starts)) + dot_sums(tag, total)).store_aligned(starts);
  std::int64_t* correction = pass.corrections + slot;
  const Spilled totals(total);
  for (const std::int32_t term : totals.lane) {
    *correction++ += term;
  }
}

}  // namespace qnpu::simd::gemm
