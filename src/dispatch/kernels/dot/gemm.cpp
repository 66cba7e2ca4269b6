// The matrix multiply, for the tier that this file is compiled for.
#include "qnpu/kernels/gemm/run.hpp"
#include "qnpu/kernels/gemm/run_direct.hpp"
#include "qnpu/kernels/gemm/run_edge_starts.hpp"
#include "qnpu/kernels/gemm/run_few_rows.hpp"
#include "qnpu/kernels/gemm/run_matrix.hpp"
#include "qnpu/kernels/gemm/run_pack_weights.hpp"

namespace qnpu::simd {

template GemmTier gemm_tier<tier::Native>();
template std::int64_t pack_gemm_pass<tier::Native>(const GemmLayer&, const GemmPass&, const void*);
template void pack_edge_starts<tier::Native>(const GemmLayer&, const GemmPass&);
template void run_gemm<tier::Native>(const GemmLayer&, const void*, void*, const GemmScratch&,
                                     Part);
template FewRowsKernel few_rows_kernel<tier::Native>(Operands);
template void run_direct<tier::Native>(const DirectLayer&, const void*, void*, std::int16_t*, Part);

template void pack_matrix<tier::Native>(const MatrixFormat&, const MatrixLines&,
                                        const PackedMatrix&, const MatrixScratch&);
template void multiply_matrix<tier::Native>(const MatrixFormat&, const MatrixLines&,
                                            const PackedMatrix&, const MatrixScratch&);
template void rescale_matrix<tier::Native>(const MatrixStage&, const std::int32_t*, std::int64_t,
                                           Size2, void*);

}  // namespace qnpu::simd
