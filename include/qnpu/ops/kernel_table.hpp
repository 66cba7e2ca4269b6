// The vector kernels of the operators that have no typed plan. A kernel is a class with:
//
//     using Params = ...;  // what the operators that it serves derive
//     bool prepare(const Params&, Inputs, Outputs, Isa);  // false where it is not exact
//     std::size_t scratch_bytes() const;
//     std::int64_t cost() const;  // as `parts_for` takes it
//     void run(const Operands& in, Outputs out, Part, void* scratch) const;
//
// What `prepare` is given outlives the kernel. Of several for one `Params`, the first that accepts
// runs. It is a template so that only a plan of its operators compiles it. Take the outputs' scales
// from `prepare`, since those of `run` may have none.
#pragma once

#include "qnpu/kernels/arg_extreme/plan.hpp"
#include "qnpu/kernels/hybrid/plan.hpp"
#include "qnpu/kernels/lookup/plan.hpp"
#include "qnpu/kernels/matmul/plan.hpp"
#include "qnpu/kernels/pick/plan.hpp"
#include "qnpu/kernels/recurrent/plan.hpp"
#include "qnpu/kernels/resize/plan.hpp"
#include "qnpu/kernels/values/plan.hpp"
#include "qnpu/ops/dynamic_kernels.hpp"
#include "qnpu/ops/linear_kernel.hpp"
#include "qnpu/ops/sum_kernel.hpp"
#include "qnpu/ops/uint16_kernel.hpp"

namespace qnpu::detail {
inline namespace QNPU_BUILD {

template <class... Kernels>
struct KernelList {};

// clang-format off
using Kernels = KernelList<
    ArgExtremeKernel<>,
    LinearKernel<Quantize>, LinearKernel<QuantizeFloat>, LinearKernel<Dequantize>,
    Uint16Kernel<Quantize>, Uint16Kernel<Dequantize>,
    PairExtremeKernel<>, SquaredRowsKernel<>, PairwiseKernel<>, PairTableKernel<>,
    FunctionKernel<>, FloatKernel<>, CastKernel<>, SelectKernel<>,
    SumKernel<>, ExtremeKernel<>, LogSoftmaxKernel<>, L2NormalizeKernel<>,
    GatherKernel<>, RepeatKernel<>, UpdateSliceKernel<>,
    LookupKernel<>, DynamicQuantizeKernel<>, ConvIntegerKernel<>,
    MatMulKernel<>, IntegerMatMulKernel<>, HybridKernel<>, LstmKernel<>, SvdfKernel<>,
    ResizeKernel<BilinearParams>, ResizeKernel<NearestParams>>;
// clang-format on

}  // namespace QNPU_BUILD
}  // namespace qnpu::detail
