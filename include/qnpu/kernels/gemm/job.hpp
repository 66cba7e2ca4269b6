// The matrix multiply behind conv2d, transpose_conv2d and fully_connected.
#pragma once

#include <cstdint>

#include "qnpu/core/executor.hpp"
#include "qnpu/kernels/gemm/layer.hpp"
#include "qnpu/simd/tier.hpp"

namespace qnpu::simd {

template <class Tier>
GemmTier gemm_tier();

/// Fills a pass's weights, corrections and starts. Returns the largest magnitude that a sum can
/// reach with its bias.
template <class Tier>
std::int64_t pack_gemm_pass(const GemmLayer& layer, const GemmPass& pass, const void* weights);

/// Readies a packed pass of one group for `Operands::folded_words`.
template <class Tier>
void fold_gemm_pass(const GemmLayer& layer, const GemmPass& pass);

template <class Tier>
void run_gemm(const GemmLayer& layer, const void* input, void* output, const GemmScratch& scratch,
              Part part);

template <class Tier>
void run_direct(const DirectLayer& layer, const void* input, void* output, std::int16_t* staged,
                Part part);

}  // namespace qnpu::simd

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/gemm/direct.hpp"
#include "qnpu/kernels/gemm/pack.hpp"
#include "qnpu/kernels/gemm/pixel_terms.hpp"
#include "qnpu/kernels/gemm/run.hpp"
#endif
