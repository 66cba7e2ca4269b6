// The kernels of float16 and bfloat16, for the tier that this file is compiled for.
#include "qnpu/kernels/halves/run.hpp"

namespace qnpu::simd {

template void widen_halves<tier::Native>(DType, const std::uint16_t*, std::int64_t, float*);
template bool narrow_to_halves<tier::Native>(DType, NanCode, const float*, std::int64_t,
                                             std::uint16_t*);

}  // namespace qnpu::simd
