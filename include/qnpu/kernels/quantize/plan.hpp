// The kernels of quantize, dequantize and requantize, whose jobs plan themselves.
#pragma once

#include "qnpu/kernels/common/byte_map.hpp"
#include "qnpu/kernels/common/stored.hpp"
#include "qnpu/kernels/quantize/job.hpp"
#include "qnpu/kernels/quantize/run_scalar.hpp"
#include "qnpu/simd/tier.hpp"

#ifdef QNPU_INLINE_KERNELS
#include "qnpu/kernels/common/run_byte_map.hpp"
#include "qnpu/kernels/quantize/run.hpp"
#include "qnpu/kernels/quantize/run_short.hpp"
#endif

namespace qnpu::simd {
inline namespace QNPU_BUILD {

/// Whether some kernel of this build reads estimates when it writes `Out`.
template <class Out>
inline constexpr bool quantize_may_estimate =
#ifdef QNPU_INLINE_KERNELS
    Traits<tier::NativeVectors>::estimates_quotients &&
#endif
    sizeof(Out) == 1;

}  // namespace QNPU_BUILD
}  // namespace qnpu::simd
